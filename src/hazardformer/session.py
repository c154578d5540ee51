"""Running a pipeline on a user's files, away from any project folder."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hazardformer.atomic import publish, staging, written_before
from hazardformer.errors import InputError


def run_into_folder(pipeline: str, out: Path, parameters: dict[str, Any], env: str = "base") -> str:
    """Run a pipeline, and only then put its files in `out`. Return its summary."""
    if pipeline == "evaluation" and out / "predictions.csv" in written_before(out):
        raise InputError(
            f"{out} holds the output of a run, whose report would be lost. Choose another --out."
        )
    inputs = _inputs(parameters)
    _protect(inputs, [out / "metrics.csv", out / "predictions.csv", *written_before(out)])
    with staging(out) as draft:
        places = {"reports": "", "predictions": "", "models": "models", "best_model": "model"}
        summary = _run(pipeline, env, draft, parameters, places)["summary"].load()
        _protect(inputs, [out / path.relative_to(draft) for path in draft.rglob("*")])
        publish(draft, out)
    return str(summary)


def run_into_file(pipeline: str, out: Path, parameters: dict[str, Any]) -> None:
    """Run the pipeline that writes risks, and only then move them to `out`."""
    _protect(_inputs(parameters), [out])
    with staging(out.parent) as draft:
        _run(pipeline, "base", draft, parameters, {"predictions": ""})
        (draft / "risks.csv").replace(out)


def _inputs(parameters: dict[str, Any]) -> set[Path]:
    return {Path(path).resolve() for path in parameters["files"].values()}


def _protect(inputs: set[Path], outputs: list[Path]) -> None:
    for path in outputs:
        if path.resolve() in inputs:
            raise InputError(
                f"{path} is an input, and the output would replace it. Choose another --out."
            )


def _run(
    pipeline: str, env: str, folder: Path, parameters: dict[str, Any], places: dict[str, str]
) -> dict[str, Any]:
    os.environ["KEDRO_DISABLE_TELEMETRY"] = "1"
    logging.disable(logging.ERROR)
    # Kedro takes over logging as it is imported, so only a run imports it.
    from kedro.framework.project import configure_project
    from kedro.framework.session import KedroSession

    files = {key: str(Path(path).absolute()) for key, path in parameters["files"].items()}
    files |= {key: str(folder.absolute() / place) for key, place in places.items()}
    configure_project("hazardformer")
    runtime = _each_text(lambda text: text.replace("${", r"\${"), parameters | {"files": files})
    try:
        with KedroSession.create(
            folder, save_on_close=False, env=env, runtime_params=runtime
        ) as session:
            return session.run(pipeline_names=[pipeline])  # type: ignore[call-arg]
    finally:
        logging.disable(logging.NOTSET)


def _each_text(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(change, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_each_text(change, inner) for inner in value]
    return change(value) if isinstance(value, str) else value
