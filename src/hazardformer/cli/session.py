"""The jobs of the command line, which Python can call too: pipelines run on a user's files.

Each takes settings by their group in `conf/base/parameters.yml`, such as `seed=1` or
`cohort={"time": "years"}`, and returns a summary as text. A table of people or visits may be a
file, or a pandas or polars frame.
"""

from pathlib import Path
from typing import Any

from hazardformer.cli.running import run_pipeline
from hazardformer.common.errors import InputError
from hazardformer.common.jobs import stoppable
from hazardformer.common.writing import MODEL_FILES, Output
from hazardformer.io.writers import beside
from hazardformer.production.settings import with_remembered
from hazardformer.report.files import NAMES

File = str | Path
Table = Any  # a file or a frame
_MARK = "predictions.csv-IS-CONFIDENTIAL.txt"
_WARNING = """\
Do not send this whole folder on. predictions.csv and confidential/ have a row for each person.
report.html, figures/ and tables/ are made for sharing.
"""


def run(cohort: Table, /, out: File, env: str = "base", **settings: Any) -> str:
    """Fit, validate and compare the models, and write the report and the models to `out`."""
    models = {"models": "models", "best_model": "model"}
    return _into_folder("__default__", Path(out), _with_files(settings, cohort=cohort), models, env)


def evaluate_files(outcomes: File, risks: File, /, out: File, **settings: Any) -> str:
    """Score a file of anyone's risks, and write the report to `out`."""
    if not (isinstance(outcomes, File) and isinstance(risks, File)):
        raise InputError("Give two files. `evaluate` and `compare` score what is in memory.")
    return _into_folder(
        "evaluation", Path(out), _with_files(settings, cohort=outcomes, risks=risks), {}
    )


def predict(model: File, people: Table, /, out: File, **settings: Any) -> str:
    """Write the risks of people to `out`, from a saved model or a store."""
    settings, places = _with_files(settings, model=model, cohort=people), beside(Path(out))
    _protect(settings, list(places.values()))
    settings["prediction"] = settings.get("prediction", {}) | {"file": Path(out).name}
    notes = run_pipeline("prediction", _with_files(settings, predictions=Path(out).parent))
    written = [f"{name.title()}: {path}" for name, path in sorted(places.items()) if path.exists()]
    return "\n".join(filter(None, [notes, *written]))


def validate(model: File, cohort: Table, /, out: File, **settings: Any) -> str:
    """Score a saved model or a store on a new cohort, and write the report to `out`."""
    settings = _with_files(settings, model=model, cohort=cohort)
    recalibrate = dict(settings.get("questions") or {}).get("recalibrate")
    return _into_folder(
        "validation", Path(out), settings, {"recalibrated": "model"} if recalibrate else {}
    )


def retrain(cohort: Table, /, store: File, **settings: Any) -> str:
    """Train a candidate, keep it in `store`, and put it in use if it is no worse."""
    settings = with_remembered(Path(store), settings)
    return run_pipeline("retraining", _with_files(settings, cohort=cohort, store=store))


def _with_files(settings: dict[str, Any], **files: Table) -> dict[str, Any]:
    given = (settings.get("files") or {}) | files
    return settings | {
        "files": {
            key: Path(file).absolute() if isinstance(file, File) else file
            for key, file in given.items()
            if file is not None
        }
    }


def _into_folder(
    pipeline: str, out: Path, settings: dict[str, Any], models: dict[str, str], env: str = "base"
) -> str:
    """Run a pipeline, and only then put its files in `out`. `models` has their folders there."""
    names = ["report.html", "metrics.csv"]
    names += [f"{folder}/{name}" for folder, own in NAMES.items() for name in own]
    names += ["predictions.csv", _MARK] * (pipeline != "evaluation")
    folders = [f"{folder}/*" if key == "models" else folder for key, folder in models.items()]
    names += [f"{folder}/{name}" for folder in folders for name in MODEL_FILES]
    output = Output(out, tuple(names))
    earlier = output.ours()
    if "models" not in models and any(name.startswith("models/") for name in earlier):
        raise InputError(
            f"{out} holds the output of a run, whose report would be lost. Choose another --out."
        )
    _protect(settings, [out / name for name in earlier])
    output.check()
    with stoppable(), output.writing() as draft:
        places = {key: draft / folder for key, folder in models.items()}
        settings = _with_files(settings, reports=draft, predictions=draft, **places)
        summary = run_pipeline(pipeline, settings, env)
        if (draft / "predictions.csv").exists():
            (draft / _MARK).write_text(_WARNING)
    return f"{summary}\n\nReport: {out / 'report.html'}"


def _protect(settings: dict[str, Any], outputs: list[Path]) -> None:
    """Refuse to replace an input, even one that we wrote."""
    inputs = {path.resolve() for path in settings["files"].values() if isinstance(path, Path)}
    for path in outputs:
        if (path.parent if path.name in MODEL_FILES else path).resolve() in inputs:
            raise InputError(
                f"{path} is an input, and the output would replace it. Choose another --out."
            )
