"""Hazards and risks of competing events. Each name is imported on first use, to start quickly."""

from importlib import import_module
from typing import Any

from hazardformer.common import VERSION as __version__  # noqa: F401

_HOMES = {
    "AalenJohansen": "models",
    "CauseSpecificCox": "models",
    "DeepHit": "models",
    "HazardTransformer": "models",
    "PaperTransformer": "models",
    "PyDTS": "models",
    "load": "production.store",
    "versions": "production.store",
    "rollback": "production.store",
    "run": "cli.session",
    "predict": "cli.session",
    "evaluate_files": "cli.session",
    "retrain": "cli.session",
    "read_cohort": "cohort.reading",
    "read_elsa": "cohort.elsa.extraction",
    "simulate_elsa": "cohort.elsa.generator",
    "simulate": "cohort.simulation.draw",
    "evaluate": "evaluation.scores",
    "compare": "evaluation.scores",
    "Refitting": "evaluation.intervals",
    "verdicts": "evaluation.verdict",
    "augment": "evaluation.curves",
    "calibration_curves": "evaluation.curves",
    "roc_curves": "evaluation.curves",
    "cox_analysis": "explanation.cox_analysis",
    "InputError": "common.errors",
    "FitError": "common.errors",
    "RangeWarning": "common.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hazardformer' has no attribute {name!r}")
    return getattr(import_module(f"hazardformer.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
