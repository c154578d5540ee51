"""The verdict in plain words, from paired differences of the main endpoint."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from hazardformer.common.labels import MODEL_NAMES
from hazardformer.evaluation.estimates import MAIN, NO_COVARIATES
from hazardformer.evaluation.tables import Scores

Finding = Literal["better", "narrowly better", "worse", "as good", "cannot tell"]

_NAMES = {
    "transformer": "the Transformer",
    "paper_transformer": "the paper's Transformer",
    "aalen_johansen": "using no covariates",
    NO_COVARIATES: "using no covariates",
}
_WORDS = {
    "better": "{model} beats {reference}",
    "narrowly better": "{model} beats {reference}, but so narrowly that {reference} is as good",
    "worse": "{reference} beats {model}",
    "as good": "{reference} is as good as {model}",
    "cannot tell": "the data cannot tell whether {model} beats {reference}",
}


def named(model: str) -> str:
    """Return a model's name, for inside a sentence."""
    return _NAMES.get(model) or MODEL_NAMES.get(model, f"'{model}'")


@dataclass(frozen=True)
class Verdict:
    """How `model` compares with `reference`. `change` and its limits are shares of the latter."""

    model: str
    reference: str
    finding: Finding
    change: float
    lower: float
    upper: float
    margin: float

    def sentences(self) -> tuple[str, str]:
        """Return the finding, and the evidence for it."""
        model, reference = named(self.model), named(self.reference)
        words = _WORDS[self.finding].format(model=model, reference=reference)
        within = f", within the margin of {100 * self.margin:g}%" * ("as good" in words)
        return f"{words[0].upper()}{words[1:]}.", (
            f"The prediction error (integrated Brier score) of {model} is "
            f"{self.difference}{within}."
        )

    @property
    def difference(self) -> str:
        """The change and its interval, in words."""
        style = self.style
        limits = f"{self.lower:+{style}} to {self.upper:+{style}}".replace("-", "\N{MINUS SIGN}")
        side = "lower" if self.change < 0 else "higher"
        return f"{abs(self.change):{style}} {side} (95% interval of the change {limits})"

    @property
    def style(self) -> str:
        """A format that shows a small change, and on which side of 0 its limits are."""
        return ".2%" if min(map(abs, (self.change, self.lower, self.upper))) < 0.002 else ".1%"

    def __str__(self) -> str:
        return " ".join(self.sentences())


def paired_verdict(scores: Scores, model: str, reference: str, margin: float = 0.01) -> Verdict:
    """Compare two models. They are "as good" if the whole interval lies within the margin."""
    pairs = scores.differences.query("metric == @MAIN").set_index(["model", "reference"])
    pairs = pairs[["value", "lower", "upper"]]
    if (model, reference) in pairs.index:
        change, lower, upper = pairs.loc[model, reference]
    else:
        change, upper, lower = -pairs.loc[reference, model]
    size = max(main_scores(scores)[model] - change, 1e-300)
    change, lower, upper = change / size, lower / size, upper / size
    finding: Finding = "better" if upper < 0 else "worse" if lower > 0 else "cannot tell"
    if -margin <= lower and upper <= margin:
        finding = "narrowly better" if upper < 0 else "as good"
    return Verdict(model, reference, finding, change, lower, upper, margin)


def main_scores(scores: Scores) -> dict[str, float]:
    """Return each model's integrated Brier score, averaged over causes, best first."""
    main = scores.metrics[scores.metrics["metric"] == MAIN].sort_values("value")
    return dict(zip(main["model"], main["value"], strict=True))


def verdicts(scores: Scores, margin: float = 0.01) -> list[Verdict]:
    """Ask whether the Transformer beats Cox, and Cox no covariates. Else ask it of the best two."""
    ranked = list(main_scores(scores))
    floor = "aalen_johansen" if "aalen_johansen" in ranked else NO_COVARIATES
    ranked = [name for name in ranked if name != floor]
    if "cox" in ranked:
        rivals = (
            ["transformer"] if "transformer" in ranked else [n for n in ranked if n != "cox"][:1]
        )
        questions = [*((rival, "cox") for rival in rivals), ("cox", floor)]
    else:
        questions = [*pairwise(ranked[:2]), *((n, floor) for n in ranked[:1])]
    return [paired_verdict(scores, model, reference, margin) for model, reference in questions]
