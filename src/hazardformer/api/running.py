"""Running a pipeline inside someone else's program.

A process can have only one Kedro project, and a Kedro session sets up its logging. Both may belong
to the calling program. So this module uses Kedro's loader, catalog and runner without a session.
"""

import logging
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from hazardformer.common.errors import WORKER_REPLACED, InputError
from hazardformer.common.jobs import stoppable
from hazardformer.common.scratch import scratch
from hazardformer.common.strict import overridden
from hazardformer.models import MODELS
from hazardformer.resources import CONF, QUIET_LOGGING

_MAY_BE_FRAMES = {"cohort", "visits", "validation", "validation_visits"}
_SCRATCH_FOLDERS = ("layers", "checkpoints", "recalibrated")
_LOGGING_VARIABLE = "KEDRO_LOGGING_CONFIG"
_FIELD = "{name}"  # the placeholder in every pattern of the catalog
_RESOLVERS_LOCK = threading.Lock()


def run_pipeline(name: str, settings: dict[str, Any], env: str = "base") -> str:
    """Run a pipeline and return its summary. What passes between its nodes is deleted afterwards.

    `settings` replace those of the packaged environment `env`. Each of their `files` is an
    absolute `Path`, or a data frame.
    """
    if not (CONF / env).is_dir():
        raise InputError(f"There is no environment {env!r}.")
    paths = {key: str(file) for key, file in settings["files"].items() if isinstance(file, Path)}
    frames = {key: file for key, file in settings["files"].items() if key not in paths}
    if not frames.keys() <= _MAY_BE_FRAMES:
        raise InputError(f"Give a path for {', '.join(sorted(frames.keys() - _MAY_BE_FRAMES))}.")

    with stoppable(), _quiet_kedro(), scratch(Path(gettempdir())) as folder:
        # Kedro sets up logging as it is imported, so it is imported only here.
        from kedro.io import DataCatalog, DatasetError, MemoryDataset

        from hazardformer.pipelines.assembly import create_pipelines
        from hazardformer.pipelines.runner import check_outputs, checked_parameters, default_runner

        paths = {key: str(folder / key) for key in _SCRATCH_FOLDERS} | paths
        # The user's values do not pass through the loader, which would read ${...} in them.
        chosen = overridden(_load("parameters", env, {}), settings | {"files": paths})
        unused = _unused_models(name, chosen) - settings.keys()  # a user's settings are checked
        chosen = {group: value for group, value in chosen.items() if group not in unused}
        pipelines = create_pipelines(built_in=MODELS.keys() - unused)
        pipeline = pipelines[name]
        parameters = checked_parameters(chosen, pipelines.values())

        places = {"files": {key: _literal(path) for key, path in parameters["files"]}}
        catalog = DataCatalog.from_config(
            _expand_patterns(_load("catalog", env, places), pipeline.datasets())
        )
        in_memory = {f"{key}_file": frame for key, frame in frames.items()}
        for dataset in pipeline.inputs():
            if dataset.startswith("params:"):
                group, _, key = dataset.removeprefix("params:").partition(".")
                in_memory[dataset] = getattr(parameters[group], key) if key else parameters[group]
        for dataset, value in in_memory.items():
            catalog[dataset] = MemoryDataset(value, copy_mode="assign")

        check_outputs(pipeline, catalog)
        try:
            outputs = default_runner(parameters["compute"]).run(pipeline, catalog)
        except DatasetError as error:
            # Kedro wraps what a dataset raises. Errors that a user can act on are unwrapped.
            cause: BaseException | None = error
            while isinstance(cause, DatasetError):
                cause = cause.__cause__
            raise cause if isinstance(cause, InputError | OSError) else error from None
        return str(outputs["summary"].load())


def _unused_models(pipeline: str, chosen: dict[str, Any]) -> set[str]:
    """Name the built-in models that a pipeline will not fit. They are slow to import."""
    study = chosen["study"]
    if pipeline == "retraining" or not isinstance(study, dict) or study.get("variants"):
        return set()
    fitted = chosen["models"] if pipeline == "__default__" else []
    return {name for name in MODELS if name not in fitted} if isinstance(fitted, list) else set()


def _load(part: str, env: str, runtime_params: dict[str, Any]) -> dict[str, Any]:
    """Return the `parameters` or the `catalog` of the packaged configuration."""
    from kedro.config import OmegaConfigLoader
    from omegaconf.basecontainer import BaseContainer

    from hazardformer.pipelines.configuration import CONFIG_LOADER_ARGS, RESOLVER_WARNING

    warnings.filterwarnings("ignore", RESOLVER_WARNING)
    ours = CONFIG_LOADER_ARGS["custom_resolvers"]
    # The loader adds and removes OmegaConf's resolvers, which the whole process shares. OmegaConf
    # has no public way to put them back.
    with _RESOLVERS_LOCK:
        before = BaseContainer._resolvers
        BaseContainer._resolvers = {name: r for name, r in before.items() if name not in ours}
        try:
            return OmegaConfigLoader(CONF, env, runtime_params, **CONFIG_LOADER_ARGS)[part]
        finally:
            BaseContainer._resolvers = before


def _expand_patterns(catalog: dict[str, Any], datasets: set[str]) -> dict[str, Any]:
    """Replace each pattern of the catalog (a dataset factory) by the datasets that match it.

    Otherwise Kedro would read any braces in a user's path as the pattern's placeholders.
    """
    entries = {}
    for key, entry in catalog.items():
        if not key.endswith(_FIELD):
            entries[key] = entry
            continue
        prefix = key.removesuffix(_FIELD)
        before, _, after = entry["filepath"].rpartition(_FIELD)
        for dataset in datasets - catalog.keys():
            if dataset.startswith(prefix):
                path = before + dataset.removeprefix(prefix) + after
                entries[dataset] = deepcopy(entry) | {"filepath": path}
    return entries


def _literal(text: str | None) -> str | None:
    """Escape `${`, and any backslashes before it, so that OmegaConf leaves a path as it is."""
    return text and re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


@contextmanager
def _quiet_kedro() -> Iterator[None]:
    """Keep Kedro quiet, and keep its import from changing the caller's logging and warnings."""
    loggers = [logging.getLogger("kedro"), logging.getLogger("hazardformer")]
    levels = [logger.level for logger in loggers]
    configured = os.environ.get(_LOGGING_VARIABLE)
    os.environ[_LOGGING_VARIABLE] = str(QUIET_LOGGING)
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", WORKER_REPLACED)
            yield
    finally:
        if configured is None:
            del os.environ[_LOGGING_VARIABLE]
        else:
            os.environ[_LOGGING_VARIABLE] = configured
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
