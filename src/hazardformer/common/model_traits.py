"""What a model's class declares for readers. The layers below `models` are handed it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelTraits:
    """How to name, draw and rank a model. `RiskModel` describes each field."""

    label: str
    label_in_sentence: str
    colour: str | None = None
    dash: str | tuple = "solid"
    simplicity: int = 0
    uses_covariates: bool = True

    @classmethod
    def of_outside_model(cls, name: str) -> "ModelTraits":
        """Return the traits of risks that come with a name, but from no class of ours."""
        return cls(label=name, label_in_sentence=f"'{name}'")
