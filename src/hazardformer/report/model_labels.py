"""How the report names and draws a model: as its class declares, or by its role in a comparison."""

from collections.abc import Iterable
from dataclasses import replace

from hazardformer.common.model_traits import ModelTraits
from hazardformer.evaluation.estimates import NO_COVARIATES
from hazardformer.models import traits_of
from hazardformer.plotting.palette import INK, Look, model_looks
from hazardformer.production.promotion import CANDIDATE, IN_USE
from hazardformer.validation.external import RECALIBRATED
from hazardformer.validation.further_analyses import PLAIN_COX

TRUTH = "truth"
UNPENALISED = "unpenalised_cox"
_ROLES = {
    CANDIDATE: ModelTraits("Candidate", "the candidate", "#d55e00"),
    IN_USE: ModelTraits("Model in use", "the model in use", "#0072b2", "dashed"),
    RECALIBRATED: ModelTraits("Recalibrated", "the recalibrated model"),
    PLAIN_COX: ModelTraits("Plain Cox", "plain Cox"),
    TRUTH: ModelTraits("Truth", "the truth", INK.colour),
    UNPENALISED: ModelTraits("Unpenalised Cox", "unpenalised Cox", "#56b4e9"),
    NO_COVARIATES: ModelTraits("No covariates", "using no covariates", uses_covariates=False),
}
_EMPHASISED_WIDTH = 1.8


def traits(name: str) -> ModelTraits:
    """Return how to name and draw a model, a role, or risks that were predicted elsewhere."""
    return _ROLES.get(name) or traits_of(str(name))


def model_label(name: str) -> str:
    """Return a model's name, for a table or a legend."""
    return traits(name).label


def model_in_sentence(name: str) -> str:
    """Return a model's name, for the middle of a sentence."""
    return traits(name).label_in_sentence


def model_as_subject(name: str) -> str:
    """Return a model's name, for a sentence in which it does something."""
    own = traits(name)
    return own.label_in_sentence if own.uses_covariates else "the model with no covariates"


def looks(names: Iterable[str], emphasised: str | None = None) -> dict[str, Look]:
    """Return the look of each model's lines. Those of the `emphasised` model are thicker."""
    found = model_looks({name: traits(name) for name in names})
    if emphasised in found:
        found[emphasised] = replace(found[emphasised], width=_EMPHASISED_WIDTH)
    return found
