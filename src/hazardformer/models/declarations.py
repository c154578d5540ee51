"""What a model's class declares: its name, look, parameters and the designs it allows for."""

import inspect
from collections.abc import Hashable
from typing import Any, ClassVar, Literal, Self, cast

from sklearn.base import BaseEstimator, clone

from hazardformer.common.model_traits import ModelTraits
from hazardformer.common.strict import Strict
from hazardformer.models import MODELS
from hazardformer.models.parameters import SEED, schema_of
from hazardformer.survival.outcomes import Outcomes

Design = Literal["entry", "weight", "cluster", "panel"]
EVERY_DESIGN: frozenset[Design] = frozenset({"entry", "weight", "cluster"})
_DESIGN_IN_WORDS = {
    "entry": "delayed entry",
    "weight": "sampling weights",
    "cluster": "clusters",
    "panel": "illness that is seen only at visits",
}


class EstimatorMetadata(BaseEstimator):
    """An estimator whose class describes itself, by the attributes that `RiskModel` lists.

    Its constructor's annotations are the schema of its parameters.
    """

    name: ClassVar[str]
    designs: ClassVar[frozenset[Design]] = frozenset({"cluster"})
    uses_covariates: ClassVar[bool] = True
    has_free_baseline: ClassVar[bool] = False
    effects_vary_with_time: ClassVar[bool] = False
    label: ClassVar[str]
    label_in_sentence: ClassVar[str]
    colour: ClassVar[str]
    dash: ClassVar[str | tuple]
    simplicity: ClassVar[int]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        name = vars(cls).get("name", cls.__name__)
        cls.name = ""  # until the name is known to be free
        if name in MODELS and not cls.__module__.startswith(f"{__package__}."):
            raise TypeError(f"The name {name!r} belongs to a built-in model. Choose another.")
        cls.name = name

    @classmethod
    def classes_named(cls, name: str) -> dict[str, type[Self]]:
        """Return the imported subclasses of this name, by their paths."""
        found = {}
        if vars(cls).get("name") == name and not inspect.isabstract(cls):
            found[cls._origin()] = cls
        for child in cls.__subclasses__():
            found |= child.classes_named(name)
        return found

    @classmethod
    def traits(cls) -> ModelTraits:
        """Return how to name, draw and rank this class. It inherits none of that from a parent."""
        own = vars(cls)
        label = own.get("label", cls.name)
        return ModelTraits(
            label=label,
            label_in_sentence=own.get("label_in_sentence", own.get("label", f"'{label}'")),
            colour=own.get("colour"),
            dash=own.get("dash", "solid"),
            simplicity=own.get("simplicity", 0),
            uses_covariates=cls.uses_covariates,
        )

    @classmethod
    def _origin(cls) -> str:
        return f"{cls.__module__}.{cls.__qualname__}"

    @classmethod
    def parameter_schema(cls) -> type[Strict]:
        """Return the schema of the constructor's parameters, but for its seed and horizon."""
        return schema_of(cast(Hashable, cls))

    @classmethod
    def unsupported(cls, outcomes: Outcomes) -> list[str]:
        """Name what in the design of these outcomes the model cannot allow for."""
        return [
            words
            for design, words in _DESIGN_IN_WORDS.items()
            if getattr(outcomes, design) is not None and design not in cls.designs
        ]

    def with_seed(self, seed: int) -> Self:
        """Return an unfitted copy with this `random_state`, if the model has one."""
        unfitted = clone(self)
        return unfitted.set_params(**{SEED: seed}) if SEED in self.get_params() else unfitted
