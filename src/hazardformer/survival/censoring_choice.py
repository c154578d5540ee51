"""Which covariates go into the model of censoring."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hazardformer.common.errors import FitError, listed
from hazardformer.survival.censoring import CensoringTerms, CoxCensoring, lost
from hazardformer.survival.censoring_tests import FEWEST_CENSORED, ScoreTests, coded, sampled_rows
from hazardformer.survival.outcomes import DESIGN, Outcomes
from hazardformer.survival.risk_sets import RiskSets

_FALSE_ALARMS = 0.01  # over all the covariates
_TO_ENTER = 0.05
_MOST_TERMS = 50
_WEIGHT_TOLERANCE = 0.2  # of the mean weight, which should be 1
_LOCKSTEP = 0.75  # a rank correlation that takes a hazard ratio over 7 for a standard deviation


@dataclass(frozen=True)
class CensoringChoice:
    """The `covariates` of the Cox model and their terms. Without any, weights are marginal.

    `decisive` covariates are left out because they rule out being followed to the last time, as
    the year of entry does under one closing date. `surplus` ones found too few censorings.
    """

    terms: CensoringTerms | None = None
    covariates: list[str] = field(default_factory=list)
    decisive: list[str] = field(default_factory=list)
    surplus: list[str] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        reasons = [
            (
                self.decisive,
                "some values rule out being followed to the last time, as a late entry does "
                "under one closing date",
            ),
            (self.surplus, "there is no room for more terms, at one for every ten people censored"),
        ]
        return [
            f"{listed(names)}: left out of the model of censoring, as {why}."
            for names, why in reasons
            if names
        ]


def choose_censoring(
    X: pd.DataFrame, outcomes: Outcomes, last: float, tested: bool = False
) -> CensoringChoice:
    """Choose among the columns of `X` and the time of entry, for weights up to the time `last`.

    With `tested`, there is a model only if censoring clearly depends on one of them, and it
    takes those that add to stronger ones. As nobody chose that model, its weights are trimmed.
    """
    X, outcomes = candidates(X, outcomes), outcomes.since_entry()
    share, rows = lost(outcomes, last).mean(), sampled_rows(len(outcomes))
    some, blocks = outcomes[rows], coded(X.iloc[rows], share)
    tests = ScoreTests(blocks, some, last)
    alone = {name: tests.test([name]) for name in tests.names}
    order = sorted(alone, key=lambda name: (alone[name].p, -alone[name].chisq))
    decisive = [name for name in order if _rules_out_follow_up(blocks[name], some, last)]
    order = [name for name in order if name not in decisive]
    room = min(lost(outcomes, last).sum() // FEWEST_CENSORED, _MOST_TERMS)

    def is_clear(name: str) -> bool:
        """The time of entry is suspect beforehand, so its test is not one among many."""
        return alone[name].p * (1 if name == "entry" else len(order)) < _FALSE_ALARMS

    while order and (not tested or any(map(is_clear, order))):
        names: list[str] = []
        surplus, used = [], 0
        for name in order:
            added = tests.test([name], given=names)
            if added.df <= 0 or (tested and added.p > _TO_ENTER):
                continue
            if used + blocks[name].shape[1] > room:
                surplus.append(name)
            else:
                names.append(name)
                used += blocks[name].shape[1]
        if not names:
            return CensoringChoice(decisive=decisive, surplus=surplus)
        if _weights_add_up(
            CensoringTerms(np.hstack([blocks[n] for n in names]), last, tested), some
        ):
            if len(rows) < len(X):
                needed = [c for c in X if c in names or f"{c} (missing)" in names]
                blocks = coded(X[needed], share)
            x = np.hstack([blocks[name] for name in names])
            return CensoringChoice(CensoringTerms(x, last, tested), names, decisive, surplus)
        decisive.append(names[0])
        order.remove(names[0])
    return CensoringChoice(decisive=decisive)


def candidates(X: pd.DataFrame, outcomes: Outcomes) -> pd.DataFrame:
    """Return the columns that are no part of the outcomes, and the time of entry."""
    design = zip(DESIGN, (outcomes.entry, outcomes.weight, outcomes.cluster), strict=True)
    own = ["id", "time", "duration", "event", *(name for name, a in design if a is not None)]
    table = X.rename(columns=str).drop(columns=own, errors="ignore").infer_objects()
    return table if outcomes.entry is None else table.assign(entry=outcomes.entry)


def _rules_out_follow_up(block: np.ndarray, outcomes: Outcomes, last: float) -> bool:
    """Tell whether nobody past some value reaches the last time, though those just short do.

    Such a cliff is the mark of a closing date. A steep effect on dropping out is a slope instead:
    next to those who never reach the last time are people who seldom do. A closing date that is
    blurred makes a slope too, but then the value all but gives the time of censoring.
    """
    event_free = (outcomes.event == 0) | (outcomes.time > last)
    censored = outcomes.event == 0
    ranks = pd.DataFrame(block[censored]).rank()
    with np.errstate(all="ignore"):
        lockstep = ranks.corrwith(pd.Series(outcomes.time[censored]).rank()).abs().max() > _LOCKSTEP
    block, reached = block[event_free], ~lost(outcomes, last)[event_free]
    if not reached.any():
        return False
    reference = [(block <= 0).all(1).astype(float)] * (block.shape[1] > 1)
    for x in [*block.T, *(-block.T), *reference]:
        edge = x[reached].max()
        if (beyond := (x > edge).sum()) < FEWEST_CENSORED:
            continue
        # With whole years, the closing date may cut through the year at the edge.
        below = np.sort(x[x < edge])[::-1][: max(beyond // 4, 30)]
        near = (x < edge) & (x >= below[-1]) if len(below) else x == edge
        rate = max(reached[near].mean(), reached[near | (x == edge)].mean())
        if lockstep or (
            rate * beyond >= FEWEST_CENSORED and rate > 0.6 * reached[x <= edge].mean()
        ):
            return True
    return False


def _weights_add_up(terms: CensoringTerms, outcomes: Outcomes) -> bool:
    """Tell whether those with a known outcome stand in for everyone, as they do if all could."""
    sets = RiskSets(outcomes)
    try:
        model = CoxCensoring(outcomes, sets, terms)
    except FitError:
        return False
    index = sets.passed(terms.last)
    passed = np.where(outcomes.event > 0, np.minimum(sets.position, index), index)
    weights = ~lost(outcomes, terms.last) / model.survival(passed)
    mean = np.average(weights, weights=outcomes.weight)
    error = np.linalg.norm(outcomes.weights * (weights - mean)) / outcomes.weights.sum()
    return bool(abs(mean - 1) < max(_WEIGHT_TOLERANCE, 0 if terms.trimmed else 2 * error))
