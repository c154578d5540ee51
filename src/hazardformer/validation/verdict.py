"""Which model predicts better, overall and for each cause, and which one to use."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import pandas as pd
from scipy.special import ndtri

from hazardformer.common.cells import joined
from hazardformer.common.errors import InputError, listed
from hazardformer.common.labels import StudyLabels
from hazardformer.evaluation.estimates import MAIN, NO_COVARIATES
from hazardformer.evaluation.intervals import Z
from hazardformer.evaluation.tabulation import Scores
from hazardformer.models import DEFAULT_MODEL, STANDARD_MODEL, traits_of
from hazardformer.survival.outcomes import Cause

Finding = Literal["better", "narrowly better", "worse", "mixed", "as good", "cannot tell"]

DEFAULT_MARGIN = 0.01  # a relative difference in the Brier score that is of no practical use
_LEAST_SCORE = 1e-300  # keeps a denominator above 0
FEWEST_EVENTS = 20  # with fewer, the normal intervals behind a verdict cannot be trusted
AUC_MARGIN = 0.01  # a smaller difference in AUC is of no practical use
_ERROR_RATE = 0.05  # of all the causes' intervals together
# Covariates can remove a share of a cause's Brier score that is about proportional to its risk.
# So below this score (a risk of about 10% by the last time) the margin shrinks in proportion.
_SCORE_OF_A_COMMON_CAUSE = 0.05
_NEEDS_TWO_DECIMALS = 0.002  # as a percentage with one decimal, a smaller change could read as 0

_HAS_A_WINNER = ("better", "worse")
_WITHIN_THE_MARGIN = ("as good", "narrowly better")
_HEADLINES = {
    "better": "{model} beats {reference}",
    "narrowly better": "{model} beats {reference}, but so narrowly that {reference} is as good",
    "worse": "{reference} beats {model}",
    "mixed": "neither {model} nor {reference} is better for every cause",
    "as good": "{reference} is as good as {model}",
    "cannot tell": "the data cannot tell whether {model} beats {reference}",
}


def named(model: str) -> str:
    """Return a model's name, for inside a sentence."""
    return "using no covariates" if model == NO_COVARIATES else traits_of(model).label_in_sentence


class Change(NamedTuple):
    """A paired difference and its limits."""

    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Verdict:
    """How `model` compares with `reference`. As text, it is the finding and its evidence.

    Attributes
    ----------
    finding : str
        "better", "narrowly better", "worse", "mixed", "as good" or "cannot tell".
    change, lower, upper : float
        The difference in the integrated Brier score, and its limits, as shares of the reference's
        score. Below 0 the model is the better.
    margin : float
        The share within which two models are equally good.
    events : int
        The number of people, or clusters, with an event by the last time.
    cause : label or None
        The cause that is judged, or None for all causes together.
    causes : tuple of Verdict
        In the verdict over all causes, the verdict on each.
    auc : Change or None
        The difference in AUC at the last time.
    level : float
        The level of the intervals. For one of several causes, it has Bonferroni's correction.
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

    def __str__(self) -> str:
        return " ".join(self.sentences())

    @property
    def too_few(self) -> bool:
        """Whether there are too few events to name a winner, whatever the interval."""
        return self.events < FEWEST_EVENTS

    @property
    def may_matter(self) -> bool:
        """Whether the model's gain is beyond the margin, even if it may be chance."""
        return self.change < -self.margin and not self.too_few

    @property
    def is_close(self) -> bool:
        """Whether the two are as good, or cannot be told apart and seem to differ little."""
        seems_close = self.too_few or abs(self.change) <= self.margin
        return self.finding in _WITHIN_THE_MARGIN or (self.finding == "cannot tell" and seems_close)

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
        smallest = min(abs(self.change), abs(self.lower), abs(self.upper))
        return ".2%" if smallest < _NEEDS_TWO_DECIMALS else ".1%"

    def sentences(self, labels: StudyLabels | None = None) -> tuple[str, str]:
        """Return the finding, and the evidence for it."""
        cause_name = (labels or StudyLabels()).cause
        model = named(self.model)
        deciding = self._deciding_causes
        words = _HEADLINES[self.finding].format(model=model, reference=named(self.reference))
        if self.cause is not None:
            words = f"for {cause_name(self.cause)}, {words}"
        elif any(verdict.finding == self.finding for verdict in deciding):
            words += f" for {joined(cause_name(verdict.cause) for verdict in deciding)}"
        headline = f"{words[0].upper()}{words[1:]}."
        if self.too_few:
            return headline, (
                f"There are fewer than {FEWEST_EVENTS} events by the last time. If people are in "
                "clusters, all events of one cluster count as one."
            )
        subject = f"prediction error (Brier score) of {model}"
        if not deciding:
            return headline, f"The {subject} {self._evidence}"
        evidence = [f"For {cause_name(v.cause)}, the {subject} {v._evidence}" for v in deciding]
        return headline, " ".join([*evidence, f"Over all causes, its error {self._evidence}"])

    @property
    def _evidence(self) -> str:
        """The rest of a sentence on the error, and another on a clear difference in AUC."""
        error = f"is {self.difference}."
        if self.finding in _WITHIN_THE_MARGIN:
            error = f"is {self.difference}, within the margin of {100 * self.margin:.2g}%."
        auc = self.auc
        if auc is None:
            return error
        excludes_zero = auc.lower > 0 or auc.upper < 0
        is_clear = excludes_zero and abs(auc.value) > AUC_MARGIN
        if not is_clear:
            return error
        side = "lower" if auc.value < 0 else "higher"
        limits = _limits(auc.lower, auc.upper, ".3f")
        return f"{error} Its AUC is {abs(auc.value):.3f} {side} ({limits})."

    @property
    def _deciding_causes(self) -> list["Verdict"]:
        """The causes that made the finding differ from that of the mean over causes.

        They are those for which one model wins. If there are none, they are those for which the
        model's gain `may_matter`.
        """
        by_mean = _finding(Change(self.change, self.lower, self.upper), self.margin, self.events)
        if self.cause is not None or len(self.causes) < 2 or by_mean == self.finding:
            return []
        with_winner = [verdict for verdict in self.causes if verdict.finding in _HAS_A_WINNER]
        return with_winner or [verdict for verdict in self.causes if verdict.may_matter]


class Recommendation(NamedTuple):
    """The model to use, and a sentence that says why."""

    model: str
    reason: str


def verdicts(
    scores: Scores, margin: float = DEFAULT_MARGIN, cause: Cause | None = None
) -> list[Verdict]:
    """Say in plain words how the models compare, by their integrated Brier scores.

    The questions are whether the best rival and the Transformer beat Cox, and whether Cox beats
    using no covariates. Without Cox, they are asked of the best two models.

    Parameters
    ----------
    scores : Scores
        The result of `compare`. Built-in models are known by their names, such as "cox".
    margin : float, default 0.01
        Two models are equally good if the interval of their difference lies within this share of
        the reference's score.
    cause : label, optional
        The cause of interest, which is then judged alone. By default, all causes count.

    Returns
    -------
    list of Verdict
        Each has the `model`, the `reference`, the `finding`, and the relative `change` with its
        `lower` and `upper` limits. As text, it is two or more sentences.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from hazardformer import compare, verdicts
    >>> random = np.random.default_rng(0)
    >>> rate = random.lognormal(-2, 1, 500)
    >>> y = pd.DataFrame({"time": random.exponential(1 / rate), "event": 1})
    >>> risk = (1 - np.exp(-5 * rate)).reshape(500, 1, 1)
    >>> (verdict,) = verdicts(compare(y, {"my score": risk}, times=[5]))
    >>> verdict.finding
    'better'
    >>> verdict.sentences()[0]
    "'my score' beats using no covariates."
    """
    ranked = list(main_scores(scores, cause))
    null_model = next(
        (name for name in ranked if not traits_of(name).uses_covariates), NO_COVARIATES
    )
    ranked = [name for name in ranked if name != null_model]
    if STANDARD_MODEL in ranked:
        rivals = [name for name in ranked if name != STANDARD_MODEL]
        pairs = [(name, STANDARD_MODEL) for name in rivals if name in (rivals[0], DEFAULT_MODEL)]
        pairs.append((STANDARD_MODEL, null_model))
    else:
        pairs = []
        if len(ranked) > 1:
            pairs.append((ranked[0], ranked[1]))
        if ranked:
            pairs.append((ranked[0], null_model))
    return [paired_verdict(scores, model, other, margin, cause) for model, other in pairs]


def recommend(
    scores: Scores, margin: float = DEFAULT_MARGIN, cause: Cause | None = None
) -> Recommendation:
    """Name the model with the lowest prediction error, unless a simpler one is as good.

    Parameters
    ----------
    scores : Scores
        The result of `compare`. Built-in models are known by their names, such as "cox", and their
        classes say how simple they are.
    margin : float, default 0.01
        As for `verdicts`.
    cause : label, optional
        The cause of interest, which is then judged alone. By default, all causes count.

    Returns
    -------
    Recommendation
        The name of the `model`, and the `reason` as a sentence.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from hazardformer import compare, recommend
    >>> random = np.random.default_rng(0)
    >>> rate = random.lognormal(-2, 1, 500)
    >>> y = pd.DataFrame({"time": random.exponential(1 / rate), "event": 1})
    >>> risk = (1 - np.exp(-5 * rate)).reshape(500, 1, 1)
    >>> recommend(compare(y, {"new": risk, "old": risk / 2}, times=[5]))
    Recommendation(model='new', reason='It has the lowest prediction error.')
    """
    ranked = list(main_scores(scores, cause))
    if len(ranked) == 1:
        return Recommendation(ranked[0], "It is the only model that was scored.")
    best, reason = _most_accurate(scores, ranked, margin, cause)
    simplicity = {name: traits_of(name).simplicity for name in ranked}
    simpler_models = [name for name in ranked if simplicity[name] > simplicity[best]]
    for simpler in sorted(simpler_models, key=lambda name: -simplicity[name]):
        verdict = paired_verdict(scores, best, simpler, margin, cause)
        if verdict.finding in _WITHIN_THE_MARGIN:
            return Recommendation(simpler, f"It is as good as {named(best)}, and simpler.")
        if verdict.is_close and traits_of(simpler).uses_covariates:
            return Recommendation(
                simpler, f"It is simpler than {named(best)}, which is not shown to be better."
            )
    return Recommendation(best, reason)


def main_rows(scores: Scores, cause: Cause | None = None) -> pd.DataFrame:
    """Return the rows of the integrated Brier score: of one cause, or averaged over all."""
    rows = _rows(scores.metrics, MAIN if cause is None else "integrated_brier", cause)
    if cause is not None and rows.empty:
        raise InputError(f"There is no cause {cause!r}. The causes are {listed(scores.events)}.")
    return rows


def main_scores(scores: Scores, cause: Cause | None = None) -> dict[str, float]:
    """Return each model's value in `main_rows`, the best first."""
    main = main_rows(scores, cause).sort_values("value")
    return dict(zip(main["model"], main["value"], strict=True))


def paired_verdict(
    scores: Scores,
    model: str,
    reference: str,
    margin: float = DEFAULT_MARGIN,
    cause: Cause | None = None,
) -> Verdict:
    """Compare two models by their integrated Brier scores, over all causes and for each.

    The finding is that of the mean over causes, with two exceptions. A clear winner for any cause
    is the winner overall, or the finding is "mixed" if winners disagree. And if the model may gain
    more than the margin for some cause, the mean is judged without a margin.

    A `cause` of interest is judged alone, so its interval needs no correction for other causes.
    """
    if cause is not None:
        alone = _verdict_on_cause(scores, model, reference, margin, cause, causes=1)
        return replace(alone, causes=(alone,))
    labels = _rows(scores.metrics, "integrated_brier", None)["cause"].unique().tolist()
    causes = tuple(
        _verdict_on_cause(scores, model, reference, margin, each, len(labels)) for each in labels
    )
    if len(causes) == 1:
        return replace(causes[0], cause=None, causes=causes)
    change, _ = _relative_change(scores, model, reference, MAIN)
    events = sum(scores.events.values())
    finding = _finding(change, margin, events)
    winners = {finding, *(verdict.finding for verdict in causes)}.intersection(_HAS_A_WINNER)
    if winners:
        finding = "mixed" if len(winners) > 1 else winners.pop()
    elif any(verdict.may_matter for verdict in causes):  # so the reference is not as good
        finding = _finding(change, 0, events)
    return Verdict(model, reference, finding, *change, margin, events, causes=causes)


def _most_accurate(
    scores: Scores, ranked: list[str], margin: float, cause: Cause | None
) -> Recommendation:
    """Return the model with the lowest score, unless another wins a cause from it."""
    best, *others = ranked
    for other in others:
        if paired_verdict(scores, other, best, margin, cause).finding == "better":
            reason = "It is better for one cause, and not clearly worse overall."
            return Recommendation(other, reason)
    if paired_verdict(scores, best, others[0], margin, cause).finding == "cannot tell":
        caveat = f"though it is not shown to beat {named(others[0])}"
        return Recommendation(best, f"It has the lowest prediction error, {caveat}.")
    return Recommendation(best, "It has the lowest prediction error.")


def _verdict_on_cause(
    scores: Scores, model: str, reference: str, margin: float, cause: Cause, causes: int
) -> Verdict:
    """Judge one of several causes. A rare cause's Brier score moves little, so its AUC counts."""
    level = 1 - _ERROR_RATE / causes
    events = scores.events[str(cause)]
    change, reference_score = _relative_change(scores, model, reference, "integrated_brier", cause)
    change = _at_level(change, level)
    margin *= min(1, reference_score / _SCORE_OF_A_COMMON_CAUSE)
    finding = _finding(change, margin, events)
    auc = _paired_change(scores, model, reference, "auc", cause)
    if auc is not None:
        auc = _at_level(auc, level)
    if auc is not None and events >= FEWEST_EVENTS and finding not in _HAS_A_WINNER:
        if auc.lower > AUC_MARGIN:
            finding = "better" if change.value < 0 else "cannot tell"
        elif auc.upper < -AUC_MARGIN:
            finding = "worse" if change.value > 0 else "cannot tell"
    return Verdict(
        model, reference, finding, *change, margin, events, cause=cause, auc=auc, level=level
    )


def _finding(change: Change, margin: float, events: int) -> Finding:
    if events < FEWEST_EVENTS:
        return "cannot tell"
    if -margin <= change.lower and change.upper <= margin:
        return "narrowly better" if change.upper < 0 else "as good"
    if change.upper < 0:
        return "better"
    return "worse" if change.lower > 0 else "cannot tell"


def _paired_change(
    scores: Scores, model: str, reference: str, metric: str, cause: Cause | None
) -> Change | None:
    """Return the model less the reference, at the last time, if they were compared."""
    for row in _rows(scores.differences, metric, cause)[::-1].itertuples():
        if (row.model, row.reference) == (model, reference):
            return Change(row.value, row.lower, row.upper)
        if (row.model, row.reference) == (reference, model):
            return Change(-row.value, -row.upper, -row.lower)
    return None


def _relative_change(
    scores: Scores, model: str, reference: str, metric: str, cause: Cause | None = None
) -> tuple[Change, float]:
    """Return the change as a share of the reference's score, and that score."""
    change = _paired_change(scores, model, reference, metric, cause)
    if change is None:
        raise KeyError((model, reference))
    model_score = _rows(scores.metrics, metric, cause).set_index("model")["value"][model]
    reference_score = max(model_score - change.value, _LEAST_SCORE)
    return Change(*(part / reference_score for part in change)), reference_score


def _rows(table: pd.DataFrame, metric: str, cause: Cause | None) -> pd.DataFrame:
    rows = table[table["metric"] == metric]
    return rows if cause is None else rows[rows["cause"] == cause]


def _at_level(change: Change, level: float) -> Change:
    """Widen a 95% interval to another level."""
    factor = ndtri((1 + level) / 2) / Z
    return Change(*(change.value + factor * (part - change.value) for part in change))


def _limits(lower: float, upper: float, style: str) -> str:
    return f"{lower:+{style}} to {upper:+{style}}".replace("-", "\N{MINUS SIGN}")
