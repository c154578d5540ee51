"""The people being scored, and their weights at each time."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hazardformer.survival.aalen_johansen import AalenJohansenCurve
from hazardformer.survival.censoring import CensoringTerms, CoxCensoring, MarginalCensoring, lost
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets


class Estimate(NamedTuple):
    """A value, and each person's influence on it: n w times its derivative in their weight w."""

    value: float
    influence: np.ndarray | None = None


class Undefined(ArithmeticError):
    """A metric has no value on these people. The message says why."""


class NoSpread(Undefined):
    """A metric has no value for a model that gives everyone the same risk, as some mean to."""


class Sample:
    """People sorted by their time since entry, events first, with a model of their censoring.

    `outcomes` are on their own scale, and `followed` on that of time since entry. Sampling
    weights have a mean of 1. Without `errors`, estimates need have no influences.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        fold: np.ndarray | None = None,
        errors: bool = True,
        terms: CensoringTerms | None = None,
    ) -> None:
        if outcomes.weight is not None:
            outcomes = replace(outcomes, weight=outcomes.weight / outcomes.weight.mean())
        self.order = np.lexsort((outcomes.event == 0, outcomes.since_entry().time))
        self.outcomes, self.errors, self.n = outcomes[self.order], errors, len(outcomes)
        self.followed = followed = self.outcomes.since_entry()
        self.time, self.event, self.weight = followed.time, followed.event, followed.weights
        self.table = table = RiskSets(followed)
        self.fold = (
            np.zeros(self.n, int)
            if fold is None
            else np.unique(fold, return_inverse=True)[1][self.order]
        )
        self.group = 2 * table.position + (self.event == 0)  # who leaves together
        self.leaves = (self.event > 0) | lost(followed)
        self.marginal, self.modelled = MarginalCensoring(followed, table), terms is not None
        self.censoring = (
            self.marginal if terms is None else CoxCensoring(followed, table, terms[self.order])
        )
        self.event_weight = self.weight * (self.event > 0) / self.censoring.survival(table.position)

    @cached_property
    def scored(self) -> np.ndarray:
        """Who has any weight to speak of: all but those whom a `CensoringChoice` leaves out."""
        return self.weight > 1e-9

    @cached_property
    def folds(self) -> list[np.ndarray | slice]:
        """The rows of each fold, within which alone people are ranked."""
        count = self.fold.max() + 1
        return (
            [slice(None)] if count == 1 else [np.flatnonzero(self.fold == k) for k in range(count)]
        )

    @cached_property
    def curve(self) -> AalenJohansenCurve:
        """The Aalen-Johansen estimate over the time since entry."""
        return AalenJohansenCurve(self.followed)

    @cached_property
    def curve_by_age(self) -> AalenJohansenCurve:
        """The same on the outcomes' own scale."""
        return AalenJohansenCurve(self.outcomes)

    @cached_property
    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct times of entry, which in order are quick to look up, and each person's."""
        return np.unique(np.asarray(self.outcomes.entry), return_inverse=True)

    def mean(self, values: np.ndarray) -> Estimate:
        """Estimate the mean of values that are known for everyone."""
        value = float(self.weight @ values) / self.n
        return Estimate(value, self.weight * (values - value) if self.errors else None)


class Horizon:
    """A sample at one time: who has had an event, and everyone's weight.

    That is their sampling weight over G(T-) after an event, over G(t) if they are still
    followed, and 0 if they are censored.
    """

    def __init__(self, sample: Sample, time: float) -> None:
        self.sample, self.time = sample, time
        self.index = int(sample.table.passed(time))
        self.ended = (sample.time <= time) & sample.leaves
        followed = sample.weight / sample.censoring.survival(self.index)
        self.weight = np.where(self.ended, sample.event_weight, followed)

    @property
    def known(self) -> np.ndarray:
        """Who counts: neither censored by now, nor left out of the scores."""
        return (self.weight > 0) & self.sample.scored

    @cached_property
    def null_risks(self) -> np.ndarray:
        """Each cause's observed risk: under delayed entry, each person's from their own age."""
        sample = self.sample
        if sample.outcomes.entry is None:
            kinds = 1 + len(sample.outcomes.causes)
            return np.bincount(sample.event * self.ended, self.weight, kinds)[1:] / sample.n
        entries, place = sample.entries
        return sample.curve_by_age.between(entries, (entries + self.time) * (1 + 1e-12))[:, place]

    def cases(self, cause: int) -> np.ndarray:
        """Tell who has had this cause by now."""
        return self.ended & (self.sample.event == cause)

    def through_censoring(self, terms: np.ndarray, exact: bool = False) -> np.ndarray:
        """Return the influence, through G, on the mean of terms that each hold their weight."""
        passed = np.where(self.ended, self.sample.table.position, self.index)
        return self.sample.censoring.influence(terms, passed, exact)

    def mean(self, values: np.ndarray, exact: bool = False) -> Estimate:
        """Estimate the mean that `values` would have had without censoring."""
        sample = self.sample
        value = float(self.weight @ values) / sample.n
        if not sample.errors:
            return Estimate(value)
        terms = self.weight * values
        return Estimate(value, terms - value * sample.weight + self.through_censoring(terms, exact))

    def share(self, who: np.ndarray, among: np.ndarray) -> Estimate:
        """Estimate the share that some people would have had among others, without censoring."""
        part, whole = self.mean(who & among), self.mean(among)
        value = part.value / whole.value
        if part.influence is None or whole.influence is None:
            return Estimate(value)
        return Estimate(value, (part.influence - value * whole.influence) / whole.value)

    def incidence(self, cause: int) -> Estimate:
        """Return the observed risk: under marginal weights, the Aalen-Johansen estimate."""
        value, influence = self.mean(self.cases(cause), exact=True)
        return Estimate(min(value, 1), influence)

    def incidence_among(self, cause: int, chosen: np.ndarray) -> Estimate:
        """Return the observed risk of the chosen. Marginal weights are estimated among them."""
        sample = self.sample
        share = sample.weight @ chosen / sample.n
        if sample.modelled:
            total, influence = self.mean(self.cases(cause) & chosen)
            value = total / share
            if influence is not None:
                influence = (influence - value * sample.weight * (chosen - share)) / share
            return Estimate(min(value, 1), influence)
        among = Sample(sample.followed[chosen], errors=sample.errors)
        value, own = Horizon(among, self.time).incidence(cause)
        if own is None:
            return Estimate(value)
        influence = np.zeros(sample.n)
        influence[chosen] = own * sample.n / among.n
        return Estimate(value, influence)
