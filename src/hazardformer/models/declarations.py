"""What a model's class declares: its name, its parameters and the designs that it honours."""

import inspect
from collections.abc import Hashable
from typing import Any, ClassVar, Literal, Self, cast

from sklearn.base import BaseEstimator, clone

from hazardformer.common.model_traits import ModelTraits
from hazardformer.common.strict import Strict
from hazardformer.models.parameters import SEED, schema_of
from hazardformer.survival.outcomes import Outcomes

Design = Literal["entry", "weight", "cluster"]
EVERY_DESIGN: frozenset[Design] = frozenset({"entry", "weight", "cluster"})


class Declared(BaseEstimator):
    """An estimator whose constructor's annotations are the schema of its parameters. It may set:

    name
        Its key in configuration and saved files. By default the class's own, never a parent's.
    designs
        Which of `entry`, `weight` and `cluster` in the training outcomes `_fit` honours.
    uses_covariates
        False if it predicts the same for any covariates.
    label, label_in_sentence
        What reports call it, alone and inside a sentence. By default its name.
    colour, dash
        How figures draw it, as Matplotlib takes them. By default the next free colour.
    simplicity
        Of two models that predict as well, the one with the higher number is recommended.
        0, the default, claims no simplicity.
    has_free_baseline
        True if each step has its own baseline hazard, which the other steps do not influence.
    """

    name: ClassVar[str]
    designs: ClassVar[frozenset[Design]] = frozenset({"cluster"})
    uses_covariates: ClassVar[bool] = True
    has_free_baseline: ClassVar[bool] = False
    label: ClassVar[str]
    label_in_sentence: ClassVar[str]
    colour: ClassVar[str]
    dash: ClassVar[str | tuple]
    simplicity: ClassVar[int]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        name = vars(cls).get("name", cls.__name__)
        cls.name = ""  # until the name is known to be free
        for origin in Declared.classes_named(name):
            if origin.startswith(f"{__package__}.") and origin != cls._origin():
                raise TypeError(f"The name {name!r} belongs to {origin}. Choose another.")
        cls.name = name

    @classmethod
    def classes_named(cls, name: str) -> dict[str, type[Self]]:
        """Return the imported subclasses of this name, by their paths."""
        named = vars(cls).get("name") == name and not inspect.isabstract(cls)
        found = {cls._origin(): cls} if named else {}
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
        """Return the schema of the constructor's parameters, but for `random_state`."""
        return schema_of(cast(Hashable, cls))

    @classmethod
    def unsupported(cls, outcomes: Outcomes) -> list[str]:
        """Name what in the design of these outcomes the model cannot allow for."""
        parts = [
            ("entry", outcomes.entry, "delayed entry"),
            ("weight", outcomes.weight, "sampling weights"),
            ("cluster", outcomes.cluster, "clusters"),
        ]
        return [words for key, own, words in parts if own is not None and key not in cls.designs]

    def with_seed(self, seed: int) -> Self:
        """Return an unfitted copy with this `random_state`, if the model has one."""
        return clone(self).set_params(**({SEED: seed} if SEED in self.get_params() else {}))
