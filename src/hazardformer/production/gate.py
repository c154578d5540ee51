"""Whether a candidate replaces the model in use."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import Field, PositiveInt

from hazardformer.common.labels import Wording
from hazardformer.common.privacy import is_small
from hazardformer.common.strict import Strict
from hazardformer.evaluation.verdict import Verdict

CANDIDATE, IN_USE = "candidate", "in_use"
_FEWEST_FOR_AUC = 5  # events
_LARGE_FALL = 10  # margins of AUC, which are not risked even if chance could explain them


class Retraining(Strict):
    """`conf/base/parameters.yml` explains each setting."""

    model: str = "transformer"
    held_out_share: float | None = Field(None, gt=0, lt=1)
    margin: float = Field(0.01, ge=0, lt=1)
    fewest_events: PositiveInt = 30
    accept: bool = False
    change_settings: bool = False


@dataclass(frozen=True)
class Decision:
    """`verdict` is against the model in use. Later candidates must also match the `best`."""

    promoted: bool
    reason: str
    verdict: Verdict | None = None
    best: tuple[int, ...] = ()


def decide(
    verdicts: Mapping[int, Verdict], people: int, rules: Retraining, wording: Wording
) -> Decision:
    """Judge a candidate by its `verdicts` against the model in use, and then earlier versions."""
    verdict, *_ = verdicts.values()
    events = verdict.events
    shown = "very few" if is_small(events, wording.smallest_cell) else f"{events:,}"
    found = (
        f"On {people:,} held-out people with {shown} events, the candidate's integrated Brier "
        f"score is {verdict.difference}."
    )
    objection = _objection(verdicts, rules, wording)
    outcome = objection or f"It is no worse, within the margin of {100 * rules.margin:g}%."
    return Decision(not objection, f"{found} {outcome}", verdict, _best(verdicts, not objection))


def _objection(verdicts: Mapping[int, Verdict], rules: Retraining, wording: Wording) -> str:
    """Say why the model in use stays, if it does."""
    (_, now), *earlier = verdicts.items()
    margin = f"the margin of {100 * rules.margin:g}%"
    if now.events < rules.fewest_events:
        return f"That is too few events to tell: it takes {rules.fewest_events}."
    if now.upper > rules.margin and now.lower > 0:
        return f"It is worse, perhaps by more than {margin}."
    for cause in now.causes:
        if harm := _harm(cause, rules.margin):
            return f"It is worse for {wording.cause(cause.cause)}: {harm}."
    if now.upper > rules.margin:
        return f"The events are too few to tell that it is no worse, within {margin}."
    # Earlier versions bar only a further step down: a step up is welcome, however small.
    for number, then in earlier:
        adding_up = f"Small losses would add up: against version {number}"
        if now.change > 0 and then.upper > rules.margin and then.change > 0:
            return f"{adding_up} it is {then.difference}, perhaps beyond {margin}."
        for step, cause in zip(now.causes, then.causes, strict=True):
            if max(_losses(step)) > 0 and (harm := _harm(cause, rules.margin)):
                return f"{adding_up}, for {wording.cause(cause.cause)}, {harm}."
    return ""


def _harm(cause: Verdict, margin: float) -> str:
    """Say how a cause is clearly worse, if it is. A rare one shows that in its AUC alone."""
    auc = cause.auc if cause.events >= _FEWEST_FOR_AUC else None
    if auc and (auc.upper < -margin or auc.value < -_LARGE_FALL * margin):
        return f"its AUC is {-auc.value:.3f} lower"
    if cause.lower > 0 and cause.change > cause.margin and not cause.too_few:
        return f"its Brier score is {cause.difference}"
    return ""


def _losses(verdict: Verdict) -> list[float]:
    """Return what the candidate loses in Brier score and AUC, and then in those of each cause."""
    own = [verdict.change, -verdict.auc.value if verdict.auc else 0]
    return own + [loss for cause in verdict.causes for loss in _losses(cause)]


def _best(verdicts: Mapping[int, Verdict], promoted: bool) -> tuple[int, ...]:
    """Return the versions that lead in some score, unless a promoted candidate does."""
    losses = np.array([_losses(verdict) for verdict in verdicts.values()])
    leaders = losses.argmax(0)[(losses.max(0) > 0) | (not promoted)]
    return tuple(np.unique(np.array(list(verdicts))[leaders]).tolist())
