"""The jobs of the command line, which Python can call too: pipelines run on a user's files.

Each takes settings by their group in `conf/base/parameters.yml`, such as `seed=1` or
`cohort={"time": "years"}`, and returns a summary as text.
"""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hazardformer.common.errors import InputError
from hazardformer.common.writing import beside, publish, staging, written_before

File = str | Path


def run(cohort: File, /, out: File, env: str = "base", **settings: Any) -> str:
    """Fit, validate and compare the models, and write the report and the models to `out`."""
    return _into_folder("__default__", Path(out), _with_files(settings, cohort=cohort), env)


def evaluate_files(outcomes: File, risks: File, /, out: File, **settings: Any) -> str:
    """Score a file of anyone's risks, and write the report to `out`."""
    if Path(out) / "predictions.csv" in written_before(Path(out)):
        raise InputError(
            f"{out} holds the output of a run, whose report would be lost. Choose another --out."
        )
    return _into_folder(
        "evaluation", Path(out), _with_files(settings, cohort=outcomes, risks=risks)
    )


def predict(model: File, people: File, /, out: File, **settings: Any) -> str:
    """Write the risks of a file of people to `out`, from a saved model or a store."""
    settings = _with_files(settings, model=model, cohort=people)
    _protect(settings, list(beside(Path(out)).values()))
    settings["prediction"] = settings.get("prediction", {}) | {"file": Path(out).name}
    return _run("prediction", _with_files(settings, predictions=Path(out).parent))


def retrain(cohort: File, /, store: File, **settings: Any) -> str:
    """Train a candidate, keep it in `store`, and put it in use if it is no worse."""
    return _run("retraining", _with_files(settings, cohort=cohort, store=store))


def _with_files(settings: dict[str, Any], **files: File) -> dict[str, Any]:
    given = (settings.get("files") or {}) | files
    return settings | {"files": {key: str(Path(p).absolute()) for key, p in given.items() if p}}


def _into_folder(pipeline: str, out: Path, settings: dict[str, Any], env: str = "base") -> str:
    """Run a pipeline, and only then put its files in `out`."""
    _protect(settings, [out / "metrics.csv", out / "predictions.csv", *written_before(out)])
    with staging(out) as draft:
        places = {"models": draft / "models", "best_model": draft / "model"}
        summary = _run(
            pipeline, _with_files(settings, reports=draft, predictions=draft, **places), env
        )
        _protect(settings, [out / path.relative_to(draft) for path in draft.rglob("*")])
        publish(draft, out)
    return f"{summary}\n\nReport: {out / 'report.html'}"


def _protect(settings: dict[str, Any], outputs: list[Path]) -> None:
    inputs = {Path(path).resolve() for path in settings["files"].values()}
    for path in outputs:
        if path.resolve() in inputs:
            raise InputError(
                f"{path} is an input, and the output would replace it. Choose another --out."
            )


def _run(pipeline: str, settings: dict[str, Any], env: str = "base") -> str:
    os.environ["KEDRO_DISABLE_TELEMETRY"] = "1"
    with _own_logging(), TemporaryDirectory() as project:
        from kedro.framework.project import configure_project
        from kedro.framework.session import KedroSession
        from kedro.io import DatasetError

        configure_project("hazardformer")
        runtime = _each_text(_uninterpolated, settings)
        try:
            with KedroSession.create(project, False, env, runtime) as session:
                return str(session.run(pipeline_names=[pipeline])["summary"].load())  # type: ignore[call-arg]
        except DatasetError as error:
            cause: BaseException | None = error
            while isinstance(cause, DatasetError):
                cause = cause.__cause__
            if isinstance(cause, InputError | OSError):
                raise cause from None
            raise


@contextmanager
def _own_logging() -> Iterator[None]:
    """Keep Kedro quiet, and undo how it takes over logging and tracebacks as it is imported."""
    root = logging.getLogger()
    before = (root.handlers[:], root.level, sys.excepthook, root.manager.disable)
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        root.handlers, root.level, sys.excepthook = before[:3]
        logging.disable(before[3])


def _uninterpolated(text: str) -> str:
    """Escape ${...}, which the configuration would otherwise look up."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _each_text(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(change, inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(change, inner) for inner in value]
    return change(value) if isinstance(value, str) else value
