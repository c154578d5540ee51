"""The people being scored, and their inverse probability of censoring weights (IPCW)."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hazardformer.survival.aalen_johansen import AalenJohansenCurve
from hazardformer.survival.censoring import MarginalCensoring, censorings_passed
from hazardformer.survival.censoring_model import CensoringModel
from hazardformer.survival.near_ties import snap
from hazardformer.survival.outcomes import Outcomes, rescaled
from hazardformer.survival.risk_sets import RiskSets


class Estimate(NamedTuple):
    """A value, and its influence function, from which its standard error follows.

    A person's influence is n * w * d(value)/dw, where w is their weight and n the number of people.
    """

    value: float
    influence: np.ndarray | None = None


class Undefined(ArithmeticError):
    """A metric has no value on these people. The message says why."""


class NoSpread(Undefined):
    """A metric has no value because everyone has the same risk, as in a model of no covariates."""


class Sample:
    """People sorted by their time since entry, events first, with a model of their censoring.

    Parameters
    ----------
    outcomes : Outcomes
    fold : ndarray, optional
        Each person's fold of cross-validation.
    errors : bool
        Whether standard errors are wanted. Only then do estimates have an `influence`.
    censoring : CensoringModel, optional
        By default the weights are marginal.
    times : ndarray, optional
        The times to be scored. A follow-up time that nearly equals one of them is set to it.

    Attributes
    ----------
    order : ndarray
        The row of the given outcomes at each place of the sample. All other arrays are sorted.
    outcomes, followed : Outcomes
        `outcomes` are on their own time scale, such as age, and `followed` count from entry.
        Sampling weights have a mean of 1.
    tie_group : ndarray
        Equal for people who leave at the same time and in the same way, and rising with time.
    event_weight : ndarray
        The weight after an event of any cause, and 0 for those who are censored.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        fold: np.ndarray | None = None,
        errors: bool = True,
        censoring: CensoringModel | None = None,
        times: np.ndarray | None = None,
    ) -> None:
        assert outcomes.panel is None, "a panel's onsets are not known: use `sample_of`"
        if outcomes.weight is not None:
            outcomes = replace(outcomes, weight=rescaled(outcomes.weight))
        followed = outcomes.since_entry()
        if times is not None:
            followed = followed.snapped_to(times)
        self.n = len(outcomes)
        self.errors = errors
        self.order = np.lexsort((followed.event == 0, followed.time))
        self.outcomes = outcomes[self.order]
        self.followed = followed[self.order]
        self.time = self.followed.time
        self.event = self.followed.event
        self.weight = self.followed.weights
        self.risk_sets = RiskSets(self.followed)
        self.tie_group = 2 * self.risk_sets.position + (self.event == 0)
        self.fold = np.zeros(self.n, int)
        if fold is not None:
            self.fold = np.unique(fold, return_inverse=True)[1][self.order]

        self.marginal = MarginalCensoring(self.followed, self.risk_sets)
        self.modelled = censoring is not None and bool(censoring.covariates)
        self.censoring = (
            censoring[self.order].estimate(self.followed, self.risk_sets)
            if censoring is not None and self.modelled
            else self.marginal
        )
        before_own_time = self.censoring.survival(self.risk_sets.position)
        self.event_weight = self.weight * (self.event > 0) / before_own_time

    @cached_property
    def folds(self) -> list[np.ndarray | slice]:
        """The rows of each fold. People are ranked only within a fold."""
        count = self.fold.max() + 1
        if count == 1:
            return [slice(None)]
        return [np.flatnonzero(self.fold == fold) for fold in range(count)]

    @cached_property
    def curve(self) -> AalenJohansenCurve:
        """The Aalen-Johansen estimate over the time since entry."""
        return AalenJohansenCurve(self.followed)

    @cached_property
    def curve_by_age(self) -> AalenJohansenCurve:
        """The Aalen-Johansen estimate on the outcomes' own scale."""
        return AalenJohansenCurve(self.outcomes)

    @cached_property
    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct times of entry, and the place of each person's among them."""
        return np.unique(np.asarray(self.outcomes.entry), return_inverse=True)

    def estimated_cases(self, cause: int) -> float:
        """Return how many people a panel's estimate of a cause rests on. Elsewhere it is no limit.

        A panel's deaths without a diagnosis may nearly all be put down to unseen illness.
        """
        return np.inf

    def at(self, time: float) -> "Horizon":
        """Return the sample at one of the times that are scored."""
        return Horizon(self, time)

    def mean(self, values: np.ndarray) -> Estimate:
        """Estimate the mean of values that are known for everyone."""
        value = float(self.weight @ values) / self.n
        return Estimate(value, self.weight * (values - value) if self.errors else None)


class Horizon:
    """A sample at one time t: who has had an event, and everyone's weight.

    A weight is the sampling weight times 1 / G(T-) after an event at T, times 1 / G(t) for someone
    still followed, and 0 for someone censored. Where follow-up ends at t, those censored at t count
    as still followed, and G(t-) takes the place of G(t).

    Attributes
    ----------
    times_passed, censorings_passed : int
        The number of distinct follow-up times up to t, and how many of them count for G. The
        second is one fewer where follow-up ends at t.
    ended : ndarray
        Who has had an event or is censored.
    """

    def __init__(self, sample: Sample, time: float) -> None:
        sets = sample.risk_sets
        self.sample = sample
        self.time = time
        self.times_passed = int(sets.passed(time))
        self.censorings_passed = censorings_passed(sample.followed, sets, time)
        passed = np.where(sample.event > 0, self.times_passed, self.censorings_passed)
        self.ended = sets.position < passed
        followed = sample.weight / sample.censoring.survival(self.censorings_passed)
        self.weight = np.where(self.ended, sample.event_weight, followed)

    @property
    def known(self) -> np.ndarray:
        """Whose outcome is known: all who are not censored by now."""
        return self.weight > 0

    @cached_property
    def null_risks(self) -> np.ndarray:
        """Each cause's observed risk. Under delayed entry, each person's is from their own age."""
        sample = self.sample
        if sample.outcomes.entry is None:
            kinds = 1 + len(sample.outcomes.causes)
            return np.bincount(sample.event * self.ended, self.weight, kinds)[1:] / sample.n
        entries, place = sample.entries
        curve = sample.curve_by_age
        return curve.between(entries, snap(entries + self.time, curve.sets.times))[:, place]

    def cases(self, cause: int) -> np.ndarray:
        """Tell who is known to have had this cause by now."""
        return self.ended & (self.sample.event == cause)

    def status(self, cause: int) -> np.ndarray:
        """Return each person's chance of being a case. Only in a panel is it between 0 and 1."""
        return self.cases(cause)

    def through_status(self, cause: int, slopes: np.ndarray) -> np.ndarray | float:
        """Return the influence that estimating `status` has on the mean of `slopes * status`.

        It is 0 unless the sample is a panel.
        """
        return 0.0

    def through_censoring(self, terms: np.ndarray, exact: bool = False) -> np.ndarray:
        """Return the influence that estimating G has on the mean of `terms`, which are weighted."""
        return self.sample.censoring.influence(terms, self._weighed_at, exact)

    @cached_property
    def _weighed_at(self) -> np.ndarray:
        """When each person's G is taken, as a number of distinct times passed."""
        return np.where(self.ended, self.sample.risk_sets.position, self.censorings_passed)

    def mean(self, values: np.ndarray, exact: bool = False) -> Estimate:
        """Estimate the mean that `values` would have had without censoring."""
        sample = self.sample
        value = float(self.weight @ values) / sample.n
        if not sample.errors:
            return Estimate(value)
        terms = self.weight * values
        return Estimate(value, terms - value * sample.weight + self.through_censoring(terms, exact))

    def expected(
        self, cause: int, if_case: ArrayLike, if_control: ArrayLike, exact: bool = False
    ) -> Estimate:
        """Estimate the mean of a value that depends on whether each person is a case."""
        return self.mean(np.where(self.cases(cause), if_case, if_control), exact)

    def incidence(self, cause: int) -> Estimate:
        """Return the observed risk. Under marginal weights it is the Aalen-Johansen estimate."""
        value, influence = self.expected(cause, 1, 0, exact=True)
        return Estimate(min(value, 1), influence)

    def incidence_among(self, cause: int, chosen: np.ndarray) -> Estimate:
        """Return the observed risk in a subgroup. Marginal weights are estimated within it."""
        sample = self.sample
        if sample.modelled:
            value, influence = ratio(self.expected(cause, chosen, 0), sample.mean(chosen))
            return Estimate(min(value, 1), influence)
        among = Sample(sample.followed[chosen], errors=sample.errors)
        value, among_influence = Horizon(among, self.time).incidence(cause)
        if among_influence is None:
            return Estimate(value)
        influence = np.zeros(sample.n)
        influence[chosen] = among_influence * sample.n / among.n
        return Estimate(value, influence)


def ratio(numerator: Estimate, denominator: Estimate) -> Estimate:
    """Divide two estimates. The influence follows by the delta method."""
    value = numerator.value / denominator.value
    if numerator.influence is None or denominator.influence is None:
        return Estimate(value)
    influence = (numerator.influence - value * denominator.influence) / denominator.value
    return Estimate(value, influence)
