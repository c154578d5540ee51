"""Hazards and risks of competing events. Each name is imported on first use, to start quickly."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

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
    "run": "session",
    "predict": "session",
    "evaluate_files": "session",
    "retrain": "session",
    "read_cohort": "cohort.reading",
    "read_elsa": "elsa.extraction",
    "simulate_elsa": "elsa.generator",
    "simulate": "simulation.draw",
    "evaluate": "evaluation.scores",
    "compare": "evaluation.scores",
    "Refitting": "evaluation.intervals",
    "verdicts": "evaluation.verdict",
    "augment": "evaluation.curves",
    "calibration_curves": "evaluation.curves",
    "roc_curves": "evaluation.curves",
    "cox_analysis": "evaluation.regression",
    "InputError": "errors",
    "FitError": "errors",
    "RangeWarning": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hazardformer' has no attribute {name!r}")
    return getattr(import_module(f"hazardformer.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
