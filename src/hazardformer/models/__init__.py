"""The models, by their names in configuration and output."""

from hazardformer.models.aalen_johansen import AalenJohansen
from hazardformer.models.base import HazardModel
from hazardformer.models.cox import CauseSpecificCox
from hazardformer.models.deephit import DeepHit
from hazardformer.models.paper_transformer import PaperTransformer
from hazardformer.models.pydts import PyDTS
from hazardformer.models.transformer import HazardTransformer

MODELS: dict[str, type[HazardModel]] = {
    "transformer": HazardTransformer,
    "paper_transformer": PaperTransformer,
    "deephit": DeepHit,
    "cox": CauseSpecificCox,
    "pydts": PyDTS,
    "aalen_johansen": AalenJohansen,
}


def model_key(model: HazardModel) -> str:
    """Return the name under which a model's class is listed."""
    return next(name for name, kind in MODELS.items() if isinstance(model, kind))
