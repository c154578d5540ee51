"""Which model predicts better, overall and for each cause, and which one to use."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import pandas as pd
from scipy.special import ndtri

from hazardformer.common.cells import joined
from hazardformer.common.labels import MODEL_NAMES, Wording
from hazardformer.evaluation.estimates import MAIN, NO_COVARIATES
from hazardformer.evaluation.intervals import Z
from hazardformer.evaluation.tables import Scores
from hazardformer.survival.outcomes import Cause

Finding = Literal["better", "narrowly better", "worse", "mixed", "as good", "cannot tell"]

FEWEST_EVENTS = 20
AUC_MARGIN = 0.01
# Covariates can remove a share of a cause's Brier score that is about proportional to its risk,
# so below this score (a risk of about 10% by the last time) the margin shrinks in proportion.
_COMMON_SCORE = 0.05
_SIMPLEST_FIRST = ("aalen_johansen", "cox", "fine_gray", "pydts")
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
    "mixed": "neither {model} nor {reference} is better for every cause",
    "as good": "{reference} is as good as {model}",
    "cannot tell": "the data cannot tell whether {model} beats {reference}",
}


def named(model: str) -> str:
    """Return a model's name, for inside a sentence."""
    return _NAMES.get(model) or MODEL_NAMES.get(model, f"'{model}'")


class Change(NamedTuple):
    """A paired difference and its limits."""

    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Verdict:
    """How `model` compares with `reference`, for one `cause` or over all of them.

    `change` and its limits are shares of the reference's Brier score, and `auc` is the
    difference in AUC at the last time. The verdict over all holds those of its `causes`, whose
    intervals have a `level` at which they are together wrong 5% of the time.
    """

    model: str
    reference: str
    finding: Finding
    change: float
    lower: float
    upper: float
    margin: float
    events: int
    cause: Cause | None = None
    causes: tuple["Verdict", ...] = ()
    auc: Change | None = None
    level: float = 0.95

    @property
    def too_few(self) -> bool:
        """Whether there are too few events to name a winner, whatever the interval."""
        return self.events < FEWEST_EVENTS

    @property
    def may_matter(self) -> bool:
        """Whether the model's gain is beyond the margin, even if it may be chance."""
        return self.change < -self.margin and not self.too_few

    def sentences(self, wording: Wording | None = None) -> tuple[str, str]:
        """Return the finding, and the evidence for it."""
        name, model = (wording or Wording()).cause, named(self.model)
        words = _WORDS[self.finding].format(model=model, reference=named(self.reference))
        if self.cause is not None:
            words = f"for {name(self.cause)}, {words}"
        elif self.finding in [v.finding for v in self._deciding]:
            words += f" for {joined(name(v.cause) for v in self._deciding)}"
        headline = f"{words[0].upper()}{words[1:]}."
        if self.too_few:
            return headline, f"There are fewer than {FEWEST_EVENTS} events by the last time."
        subject = f"prediction error (Brier score) of {model}"
        if not self._deciding:
            return headline, f"The {subject} {self._evidence}"
        evidence = [f"For {name(v.cause)}, the {subject} {v._evidence}" for v in self._deciding]
        return headline, " ".join([*evidence, f"Over all causes, its error {self._evidence}"])

    @property
    def _evidence(self) -> str:
        """The rest of a sentence on the error, and another on a clear difference in AUC."""
        as_good = self.finding in ("as good", "narrowly better")
        within = f", within the margin of {100 * self.margin:.2g}%" * as_good
        error = f"is {self.difference}{within}."
        value, lower, upper = self.auc or (0, 0, 0)
        if not (abs(value) > AUC_MARGIN and lower * upper > 0):
            return error
        side = "lower" if value < 0 else "higher"
        return f"{error} Its AUC is {abs(value):.3f} {side} ({_limits(lower, upper, '.3f')})."

    @property
    def difference(self) -> str:
        """The change and its interval, in words."""
        side = "lower" if self.change < 0 else "higher"
        return (
            f"{abs(self.change):{self.style}} {side} ({100 * self.level:.3g}% interval of the "
            f"change {_limits(self.lower, self.upper, self.style)})"
        )

    @property
    def style(self) -> str:
        """A format that shows a small change, and on which side of 0 its limits are."""
        return ".2%" if min(map(abs, (self.change, self.lower, self.upper))) < 0.002 else ".1%"

    @property
    def _deciding(self) -> list["Verdict"]:
        """The causes that overrule the mean over causes: those with a winner, or else a gain."""
        by_mean = _finding(Change(self.change, self.lower, self.upper), self.margin, self.events)
        if len(self.causes) < 2 or by_mean == self.finding:
            return []
        won = [v for v in self.causes if v.finding in ("better", "worse")]
        return won or [v for v in self.causes if v.may_matter]

    def __str__(self) -> str:
        return " ".join(self.sentences())


def paired_verdict(scores: Scores, model: str, reference: str, margin: float = 0.01) -> Verdict:
    """Compare two models by their integrated Brier scores, over all causes and for each."""
    rows = scores.metrics[scores.metrics["metric"] == "integrated_brier"]
    labels = rows["cause"].unique().tolist()
    causes = tuple(_of_cause(scores, model, reference, margin, c, len(labels)) for c in labels)
    if len(causes) == 1:
        return replace(causes[0], cause=None, causes=causes)
    change, _ = _relative(scores, model, reference, MAIN)
    events = sum(scores.events.values())
    finding = _finding(change, margin, events)
    findings = {finding, *(verdict.finding for verdict in causes)}
    if decided := findings & {"better", "worse"}:
        finding = "mixed" if len(decided) > 1 else decided.pop()
    elif any(verdict.may_matter for verdict in causes):  # so the reference is not as good
        finding = _finding(change, 0, events)
    return Verdict(model, reference, finding, *change, margin, events, causes=causes)


def main_scores(scores: Scores) -> dict[str, float]:
    """Return each model's integrated Brier score, averaged over causes, best first."""
    main = scores.metrics[scores.metrics["metric"] == MAIN].sort_values("value")
    return dict(zip(main["model"], main["value"], strict=True))


def verdicts(scores: Scores, margin: float = 0.01) -> list[Verdict]:
    """Ask whether the best rival and the Transformer beat Cox, and Cox no covariates.

    Without Cox, ask it of the best two.
    """
    ranked = list(main_scores(scores))
    floor = "aalen_johansen" if "aalen_johansen" in ranked else NO_COVARIATES
    ranked = [name for name in ranked if name != floor]
    if "cox" in ranked:
        rivals = [name for name in ranked if name != "cox"]
        asked = [name for name in rivals if name in (rivals[0], "transformer")]
        questions = [*((rival, "cox") for rival in asked), ("cox", floor)]
    else:
        questions = [*pairwise(ranked[:2]), *((n, floor) for n in ranked[:1])]
    return [paired_verdict(scores, model, reference, margin) for model, reference in questions]


class Recommendation(NamedTuple):
    """The model to use, and a sentence that says why."""

    model: str
    reason: str


def recommend(scores: Scores, margin: float = 0.01) -> Recommendation:
    """Name the model with the lowest score, unless a simpler one loses nothing that matters."""
    best, *others = ranked = list(main_scores(scores))
    if not others:
        return Recommendation(best, "It is the only model that was scored.")
    reason = "It has the lowest prediction error."
    if paired_verdict(scores, best, others[0], margin).finding == "cannot tell":
        reason = f"{reason[:-1]}, though it is not shown to beat {named(others[0])}."
    for other in others:
        if paired_verdict(scores, other, best, margin).finding == "better":
            best, reason = other, "It is better for one cause, and not clearly worse overall."
            break
    for simpler in (name for name in _SIMPLEST_FIRST if name in ranked):
        if simpler == best:
            break
        verdict = paired_verdict(scores, best, simpler, margin)
        if verdict.finding in ("as good", "narrowly better"):
            return Recommendation(simpler, f"It is as good as {named(best)}, and simpler.")
        close = verdict.too_few or abs(verdict.change) <= verdict.margin
        if verdict.finding == "cannot tell" and close and simpler != "aalen_johansen":
            return Recommendation(
                simpler, f"It is simpler than {named(best)}, which is not shown to be better."
            )
    return Recommendation(best, reason)


def _of_cause(
    scores: Scores, model: str, reference: str, margin: float, cause: Cause, among: int
) -> Verdict:
    """Judge one cause `among` several. A rare one's Brier score is blunt, so its AUC counts too."""
    level, events = 1 - 0.05 / among, scores.events[str(cause)]
    change, size = _relative(scores, model, reference, "integrated_brier", cause)
    change, margin = _widened(change, level), margin * min(1, size / _COMMON_SCORE)
    finding = _finding(change, margin, events)
    auc = _paired(scores, model, reference, "auc", cause)
    auc = auc and _widened(auc, level)
    if auc and events >= FEWEST_EVENTS and finding not in ("better", "worse"):
        if auc.lower > AUC_MARGIN:
            finding = "better" if change.value < 0 else "cannot tell"
        elif auc.upper < -AUC_MARGIN:
            finding = "worse" if change.value > 0 else "cannot tell"
    return Verdict(model, reference, finding, *change, margin, events, cause, (), auc, level)


def _finding(change: Change, margin: float, events: int) -> Finding:
    if events < FEWEST_EVENTS:
        return "cannot tell"
    if -margin <= change.lower and change.upper <= margin:
        return "narrowly better" if change.upper < 0 else "as good"
    return "better" if change.upper < 0 else "worse" if change.lower > 0 else "cannot tell"


def _paired(
    scores: Scores, model: str, reference: str, metric: str, cause: Cause | None
) -> Change | None:
    """Return the model less the reference, at the last time, if they were compared."""
    for row in _rows(scores.differences, metric, cause)[::-1].itertuples():
        if (row.model, row.reference) == (model, reference):
            return Change(row.value, row.lower, row.upper)
        if (row.model, row.reference) == (reference, model):
            return Change(-row.value, -row.upper, -row.lower)
    return None


def _relative(
    scores: Scores, model: str, reference: str, metric: str, cause: Cause | None = None
) -> tuple[Change, float]:
    """Return the change as a share of the reference's score, and that score."""
    if (change := _paired(scores, model, reference, metric, cause)) is None:
        raise KeyError((model, reference))
    own = _rows(scores.metrics, metric, cause).set_index("model")["value"]
    size = max(own[model] - change.value, 1e-300)
    return Change(*(part / size for part in change)), size


def _rows(table: pd.DataFrame, metric: str, cause: Cause | None) -> pd.DataFrame:
    return table[(table["metric"] == metric) & (cause is None or table["cause"] == cause)]


def _widened(change: Change, level: float) -> Change:
    factor = ndtri((1 + level) / 2) / Z
    return Change(*(change.value + factor * (part - change.value) for part in change))


def _limits(lower: float, upper: float, style: str) -> str:
    return f"{lower:+{style}} to {upper:+{style}}".replace("-", "\N{MINUS SIGN}")
