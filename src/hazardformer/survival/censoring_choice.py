"""Which covariates go into the model of censoring."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hazardformer.common.errors import FitError, listed
from hazardformer.survival.censoring import CensoringTerms, CoxCensoring, lost
from hazardformer.survival.censoring_tests import FEWEST_CENSORED, ScoreTests, coded, sampled_rows
from hazardformer.survival.outcomes import DESIGN, Outcomes
from hazardformer.survival.reach import fare_otherwise, out_of_reach
from hazardformer.survival.risk_sets import RiskSets

_FALSE_ALARMS = 0.01  # over all the covariates
_TO_ENTER = 0.05
_MOST_TERMS = 50
_WEIGHT_TOLERANCE = 0.2  # of the mean weight, which should be 1
_LEFT_OUT = 1e-12  # a weight that counts for nothing, and keeps the person's row


@dataclass(frozen=True)
class CensoringChoice:
    """The `covariates` of the Cox model and their terms. Without any, weights are marginal.

    `decisive` covariates are left out because they rule out being followed to the last time, as
    the year of entry does under one closing date. `surplus` ones found too few censorings.
    If those who cannot be followed so long fare otherwise, only the rest are `scored`, and
    `selecting` names the covariates that tell them apart.
    """

    terms: CensoringTerms | None = None
    covariates: list[str] = field(default_factory=list)
    decisive: list[str] = field(default_factory=list)
    surplus: list[str] = field(default_factory=list)
    scored: np.ndarray | None = None
    selecting: list[str] = field(default_factory=list)

    def weighted(self, outcomes: Outcomes) -> Outcomes:
        """Return the outcomes, in which those who are not scored have no weight to speak of."""
        if self.scored is None:
            return outcomes
        return replace(outcomes, weight=outcomes.weights * np.maximum(self.scored, _LEFT_OUT))

    @property
    def selection(self) -> str:
        """Say who is scored, unless that is everyone."""
        if self.scored is None:
            return ""
        share, names = self.scored.mean(), listed(self.selecting)
        return (
            f"Scores are of the {share:.0%} of people who, by {names}, could be followed to the "
            "last time. The rest fare otherwise, and would bias them. An earlier last horizon "
            "takes in more people."
        )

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
        ] + [self.selection] * (self.scored is not None)


def choose_censoring(
    X: pd.DataFrame, outcomes: Outcomes, last: float, tested: bool = False
) -> CensoringChoice:
    """Choose among the columns of `X` and the time of entry, for weights up to the time `last`.

    With `tested`, there is a model only if censoring clearly depends on one of them, and it
    takes those that add to stronger ones. As nobody chose that model, its weights are trimmed.
    """
    X, outcomes = candidates(X, outcomes), outcomes.since_entry()
    choice = _choose(X, outcomes, last, tested)
    blocks = _blocks(X, choice.decisive, lost(outcomes, last).mean())
    cut = {name: out_of_reach(block, outcomes, last) for name, block in blocks.items()}
    scored = ~np.any([np.zeros(len(X), bool), *cut.values()], axis=0)
    known = choice.terms.x if choice.terms else np.empty((len(X), 0))
    if scored.all() or not fare_otherwise(~scored, outcomes, known):
        return choice
    choice = _choose(X[scored], outcomes[scored], last, tested)
    if choice.terms:
        x = np.zeros((len(X), choice.terms.x.shape[1]))
        x[scored] = choice.terms.x
        choice = replace(choice, terms=replace(choice.terms, x=x))
    return replace(choice, scored=scored, selecting=[name for name in cut if cut[name].any()])


def _blocks(X: pd.DataFrame, names: list[str], share_lost: float) -> dict[str, np.ndarray]:
    blocks = coded(X[[c for c in X if c in names or f"{c} (missing)" in names]], share_lost)
    return {name: blocks[name] for name in names if name in blocks}


def _choose(X: pd.DataFrame, outcomes: Outcomes, last: float, tested: bool) -> CensoringChoice:
    share, rows = lost(outcomes, last).mean(), sampled_rows(len(outcomes))
    some, blocks = outcomes[rows], coded(X.iloc[rows], share)
    tests = ScoreTests(blocks, some, last)
    alone = {name: tests.test([name]) for name in tests.names}
    order = sorted(alone, key=lambda name: (alone[name].p, -alone[name].chisq))
    decisive = [name for name in order if out_of_reach(blocks[name], some, last).any()]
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
            x = np.hstack(list(_blocks(X, names, share).values()))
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
