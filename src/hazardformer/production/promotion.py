"""Whether a candidate replaces the model in use."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import Field, PositiveInt

from hazardformer.common.labels import StudyLabels
from hazardformer.common.privacy import is_small
from hazardformer.common.strict import Strict
from hazardformer.validation.verdict import Verdict

CANDIDATE = "candidate"
IN_USE = "in_use"
_FEWEST_EVENTS_FOR_AUC = 5  # with fewer, one person can move the AUC by a fifth
_LARGE_FALL_IN_AUC = 10  # times the margin: too large to risk, even if it may be chance


class Retraining(Strict):
    """The settings of retraining. `conf/base/parameters.yml` explains each."""

    model: str
    held_out_share: float | None = Field(None, gt=0, lt=1)
    margin: float = Field(0.01, ge=0, lt=1)
    fewest_events: PositiveInt = 30
    accept: bool = False
    change_settings: bool = False


@dataclass(frozen=True)
class Decision:
    """Whether a candidate is promoted, and why.

    `verdict` compares the candidate with the model in use. `best` has the numbers of the earlier
    versions that are best on some score. Later candidates are compared with those too.
    """

    promoted: bool
    reason: str
    verdict: Verdict | None = None
    best: tuple[int, ...] = ()


def decide(
    verdicts: Mapping[int, Verdict], people: int, rules: Retraining, labels: StudyLabels
) -> Decision:
    """Decide on a candidate by its `verdicts` against each version, the one in use first."""
    verdict = next(iter(verdicts.values()))
    hidden = is_small(verdict.events, labels.smallest_cell)
    events = "very few" if hidden else f"{verdict.events:,}"
    of_cause = "" if verdict.cause is None else f" of {labels.cause(verdict.cause)}"
    finding = (
        f"On {people:,} held-out people with {events} events{of_cause}, the candidate's integrated "
        f"Brier score{of_cause and ' for that cause'} is {verdict.difference}."
    )
    objection = _against_model_in_use(verdict, rules, labels)
    objection = objection or _against_earlier_versions(verdicts, rules, labels)
    conclusion = objection or f"It is no worse, within {_the_margin(rules)}."
    promoted = not objection
    return Decision(promoted, f"{finding} {conclusion}", verdict, _best(verdicts, promoted))


def _against_model_in_use(verdict: Verdict, rules: Retraining, labels: StudyLabels) -> str:
    """Say why the candidate is not shown to be as good as the model in use, if it is not."""
    if verdict.events < rules.fewest_events:
        return f"That is too few events to tell. At least {rules.fewest_events} are needed."
    may_exceed_margin = verdict.upper > rules.margin
    if may_exceed_margin and verdict.lower > 0:
        return f"It is worse, perhaps by more than {_the_margin(rules)}."
    for cause in verdict.causes:
        harm = _harm(cause, rules.margin)
        if harm:
            return f"It is worse for {labels.cause(cause.cause)}: {harm}."
    if may_exceed_margin:
        return f"The interval is too wide to show that it is no worse, within {_the_margin(rules)}."
    return ""


def _against_earlier_versions(
    verdicts: Mapping[int, Verdict], rules: Retraining, labels: StudyLabels
) -> str:
    """Say how several small losses would add up to a large one, if they would.

    This never stops a candidate that is better than the model in use on every score.
    """
    (_, current), *earlier = verdicts.items()
    for number, verdict in earlier:
        opening = f"Small losses would add up: against version {number}"
        if current.change > 0 and verdict.change > 0 and verdict.upper > rules.margin:
            return f"{opening} it is {verdict.difference}, perhaps beyond {_the_margin(rules)}."
        for cause_now, cause in zip(current.causes, verdict.causes, strict=True):
            harm = _harm(cause, rules.margin)
            if harm and max(_losses(cause_now)) > 0:
                return f"{opening}, for {labels.cause(cause.cause)}, {harm}."
    return ""


def _harm(cause: Verdict, margin: float) -> str:
    """Say how a cause is clearly worse, if it is. For a rare cause, only the AUC shows that."""
    auc = cause.auc if cause.events >= _FEWEST_EVENTS_FOR_AUC else None
    if auc and (auc.upper < -margin or auc.value < -_LARGE_FALL_IN_AUC * margin):
        return f"its AUC is {-auc.value:.3f} lower"
    if cause.lower > 0 and cause.change > cause.margin and not cause.too_few:
        return f"its Brier score is {cause.difference}"
    return ""


def _losses(verdict: Verdict) -> list[float]:
    """Return what the candidate loses in Brier score and in AUC: overall, then for each cause."""
    overall = [verdict.change, -verdict.auc.value if verdict.auc else 0]
    return overall + [loss for cause in verdict.causes for loss in _losses(cause)]


def _best(verdicts: Mapping[int, Verdict], promoted: bool) -> tuple[int, ...]:
    """Return the versions that are best on some score, and beat a promoted candidate on it."""
    numbers = np.array(list(verdicts))
    losses = np.array([_losses(verdict) for verdict in verdicts.values()])  # (versions, scores)
    leaders = numbers[losses.argmax(axis=0)]
    if promoted:
        leaders = leaders[losses.max(axis=0) > 0]
    return tuple(np.unique(leaders).tolist())


def _the_margin(rules: Retraining) -> str:
    return f"the margin of {100 * rules.margin:g}%"
