"""The base classes of models, and the built-in models by their names.

Each class is imported when it is first used, so that a linear model never loads torch or Numba.
"""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from hazardformer.common.model_traits import ModelTraits

if TYPE_CHECKING:
    from hazardformer.models.aalen_johansen import AalenJohansen
    from hazardformer.models.base import RiskModel
    from hazardformer.models.boosting import GradientBoosting
    from hazardformer.models.cox import CauseSpecificCox
    from hazardformer.models.deephit import DeepHit
    from hazardformer.models.differentiable import DifferentiableModel
    from hazardformer.models.fine_gray import FineGray
    from hazardformer.models.hazard_model import HazardModel, IntervalModel
    from hazardformer.models.paper_transformer import PaperTransformer
    from hazardformer.models.pydts import PyDTS
    from hazardformer.models.transformer import HazardTransformer

__all__ = [
    "DEFAULT_MODEL",
    "EXPLAINED_MODELS",
    "MODELS",
    "STANDARD_MODEL",
    "USUAL_MODELS",
    "AalenJohansen",
    "CauseSpecificCox",
    "DeepHit",
    "DifferentiableModel",
    "FineGray",
    "GradientBoosting",
    "HazardModel",
    "HazardTransformer",
    "IntervalModel",
    "PaperTransformer",
    "PyDTS",
    "RiskModel",
    "traits_of",
]

STANDARD_MODEL = "cox"  # the model that the others are asked to beat
DEFAULT_MODEL = "transformer"  # the one that the verdict always compares with the standard
# What `run` fits unless it is told. The three others are the paper's, which are slow.
USUAL_MODELS = (DEFAULT_MODEL, STANDARD_MODEL, "fine_gray", "boosting", "aalen_johansen")
EXPLAINED_MODELS = (DEFAULT_MODEL, STANDARD_MODEL, "deephit")  # in the report's figures, in order

# A built-in model's name is also the name of its module.
_BUILT_IN = {
    "transformer": "HazardTransformer",
    "paper_transformer": "PaperTransformer",
    "deephit": "DeepHit",
    "cox": "CauseSpecificCox",
    "fine_gray": "FineGray",
    "boosting": "GradientBoosting",
    "pydts": "PyDTS",
    "aalen_johansen": "AalenJohansen",
}
_MODULE_OF_CLASS = {
    "RiskModel": "base",
    "HazardModel": "hazard_model",
    "IntervalModel": "hazard_model",
    "DifferentiableModel": "differentiable",
} | {class_name: module for module, class_name in _BUILT_IN.items()}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF_CLASS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF_CLASS[name]}"), name)


class _BuiltInModels(Mapping[str, "type[RiskModel]"]):
    """The built-in classes by their names. Listing the names imports none of them."""

    def __getitem__(self, name: str) -> "type[RiskModel]":
        return __getattr__(_BUILT_IN[name])

    def __contains__(self, name: object) -> bool:
        return name in _BUILT_IN

    def __iter__(self) -> Iterator[str]:
        return iter(_BUILT_IN)

    def __len__(self) -> int:
        return len(_BUILT_IN)


MODELS = _BuiltInModels()


def classes_named(name: str) -> "dict[str, type[RiskModel]]":
    """Return the built-in class of this name, or else any imported ones, by their paths."""
    base = MODELS[name] if name in MODELS else __getattr__("RiskModel")
    return base.classes_named(name)


def traits_of(name: str) -> ModelTraits:
    """Return what the class of this name declares, or the defaults if there is no such class."""
    classes = list(classes_named(name).values())
    return classes[-1].traits() if classes else ModelTraits.of_outside_model(name)
