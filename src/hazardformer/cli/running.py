"""Running a pipeline inside someone else's program.

A Kedro session would configure the one project that a process can have, its logging and its
OmegaConf resolvers, all of which may be the host's. So this hands Kedro's runner the same
pipelines, catalog and parameters without one.
"""

import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import yaml

from hazardformer.common.errors import WORKER_REPLACED, InputError
from hazardformer.common.jobs import stoppable
from hazardformer.common.scratch import scratch
from hazardformer.resources import CONF, QUIET_LOGGING

_MAY_BE_FRAMES = ("cohort", "visits", "validation", "validation_visits")


def run_pipeline(name: str, settings: dict[str, Any], env: str = "base") -> str:
    """Return the pipeline's summary. What passes between its nodes is deleted afterwards."""
    files = {k: str(file) for k, file in settings["files"].items() if isinstance(file, Path)}
    frames = {k: file for k, file in settings["files"].items() if k not in files}
    if others := frames.keys() - set(_MAY_BE_FRAMES):
        raise InputError(f"Give a path for {', '.join(sorted(others))}.")
    with stoppable(), _as_a_guest(), scratch(Path(gettempdir())) as layers:
        from kedro.io import DataCatalog, DatasetError, MemoryDataset

        from hazardformer.pipelines.registry import create_pipelines
        from hazardformer.pipelines.runner import check_outputs, checked, default_runner

        pipelines = create_pipelines()
        own = {key: str(layers / key) for key in ("layers", "checkpoints", "recalibrated")}
        parameters = checked(
            _parameters(env, settings | {"files": own | files}), pipelines.values()
        )
        catalog = DataCatalog.from_config(_catalog(parameters))
        given = {f"{key}_file": frame for key, frame in frames.items()}
        for dataset in (d for d in pipelines[name].inputs() if d.startswith("params:")):
            group, _, key = dataset.removeprefix("params:").partition(".")
            given[dataset] = getattr(parameters[group], key) if key else parameters[group]
        for dataset, value in given.items():
            catalog[dataset] = MemoryDataset(value, "assign")
        check_outputs(pipelines[name], catalog)
        try:
            outputs = default_runner(parameters["compute"]).run(pipelines[name], catalog)
        except DatasetError as error:
            cause: BaseException | None = error
            while isinstance(cause, DatasetError):
                cause = cause.__cause__
            raise cause if isinstance(cause, InputError | OSError) else error from None
        return str(outputs["summary"].load())


def _parameters(env: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Lay the settings over those of the packaged environment."""
    if not (CONF / env).is_dir():
        raise InputError(f"There is no environment {env!r}.")
    paths = [path for part in ("base", env) for path in sorted((CONF / part).glob("parameters*"))]
    parameters: dict[str, Any] = {}
    for layer in [*(yaml.safe_load(path.read_bytes()) or {} for path in paths), settings]:
        parameters = _merged(parameters, layer)
    return parameters


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _merged(under.get(key), value) for key, value in over.items()}


def _catalog(parameters: dict[str, Any]) -> dict[str, Any]:
    from omegaconf import OmegaConf

    def literal(text: str | None) -> str | None:
        return text and re.sub(r"(\\*)\$\{", r"\1\1\\${", text)

    entries = yaml.safe_load((CONF / "base/catalog.yml").read_bytes())
    entries["_files"] = {key: literal(path) for key, path in parameters["files"]}
    entries["_risks"] = literal(parameters["prediction"].file)
    resolved: Any = OmegaConf.to_container(OmegaConf.create(entries), resolve=True)
    return {name: entry for name, entry in resolved.items() if not name.startswith("_")}


@contextmanager
def _as_a_guest() -> Iterator[None]:
    """Keep Kedro quiet, and keep its import from changing the host's logging and warnings."""
    variable, loggers = (
        "KEDRO_LOGGING_CONFIG",
        list(map(logging.getLogger, ("kedro", "hazardformer"))),
    )
    chosen, levels = os.environ.get(variable), [logger.level for logger in loggers]
    os.environ[variable] = str(QUIET_LOGGING)
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", WORKER_REPLACED)
            yield
    finally:
        del os.environ[variable]
        os.environ.update({} if chosen is None else {variable: chosen})
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
