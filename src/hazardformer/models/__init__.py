"""The base classes of models, and the built-in models by their names."""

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
    "MODELS",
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
]

_BUILT_IN = (
    HazardTransformer,
    PaperTransformer,
    DeepHit,
    CauseSpecificCox,
    FineGray,
    GradientBoosting,
    PyDTS,
    AalenJohansen,
)
MODELS: dict[str, type[RiskModel]] = {model.name: model for model in _BUILT_IN}
