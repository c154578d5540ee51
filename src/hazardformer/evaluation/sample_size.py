"""The number of people that it takes to develop a prediction model, by Riley's criteria."""

import math
from typing import NamedTuple

import numpy as np

from hazardformer.evaluation.intervals import Z
from hazardformer.survival.outcomes import Cause, Outcomes

SHRINKAGE = 0.9  # criterion 1: the predictors' effects need shrinking by at most a tenth
OPTIMISM = 0.05  # criterion 2: of Nagelkerke's R-squared
RISK_MARGIN = 0.05  # criterion 3: of the overall risk
ASSUMED_R2 = 0.15  # Nagelkerke's, as Riley et al. (2020) advise where no earlier model tells


class PeopleNeeded(NamedTuple):
    """The fewest people for little `shrinkage`, little `optimism`, and a precise `overall_risk`."""

    shrinkage: int
    optimism: int
    overall_risk: int

    @property
    def for_all(self) -> int:
        """The fewest people who meet all three criteria."""
        return max(self)


class SampleSize(NamedTuple):
    """The `people` of a cohort, and those `needed` for each cause with so many `parameters`."""

    people: int
    parameters: int
    needed: dict[Cause, PeopleNeeded]

    def most_parameters(self, cause: Cause) -> int:
        """Return how many parameters the cohort supports, by the first two criteria."""
        needed = self.needed[cause]
        return self.people * self.parameters // max(needed.shrinkage, needed.optimism)

    @property
    def too_small_for(self) -> list[Cause]:
        """The causes that need more people than the cohort has."""
        return [cause for cause, own in self.needed.items() if own.for_all > self.people]


def people_needed(
    parameters: int, rate: float, mean_follow_up: float, horizon: float, r2: float | None = None
) -> PeopleNeeded:
    """Apply Riley's three criteria for a time to an event.

    With p parameters and Cox and Snell's R2, a shrinkage factor S is expected from::

        n = p / ((S - 1) log(1 - R2 / S))

    people. The first criterion sets S = 0.9. The second sets S = R2 / (R2 + 0.05 max R2). The third
    asks that the 95% interval of the overall risk by the horizon, under a constant hazard, lies
    within 0.05 of the estimate.

    Parameters
    ----------
    parameters : int
        The number of candidate predictor parameters.
    rate : float
        The events for each unit of person-time.
    mean_follow_up, horizon : float
        In the same unit of time.
    r2 : float, optional
        The model's expected R2 of Cox and Snell. By default, 15% of the highest possible.

    References
    ----------
    Riley RD, Snell KIE, Ensor J, et al. Minimum sample size for developing a multivariable
    prediction model: Part II, binary and time-to-event outcomes. Stat Med 2019;38:1276-1296.

    Riley RD, Ensor J, Snell KIE, et al. Calculating the sample size required for developing a
    clinical prediction model. BMJ 2020;368:m441.

    Examples
    --------
    >>> people_needed(30, rate=0.065, mean_follow_up=2.07, horizon=2, r2=0.051).for_all
    5143
    """
    events_each = rate * mean_follow_up
    highest_r2 = -math.expm1(2 * events_each * (math.log(events_each) - 1))
    expected = ASSUMED_R2 * highest_r2 if r2 is None else r2

    def for_shrinkage(factor: float) -> int:
        return math.ceil(parameters / ((factor - 1) * math.log1p(-expected / factor)))

    # Risk is concave in the rate, so its lower limit is the further one.
    rate_margin = rate + math.log(math.exp(-rate * horizon) + RISK_MARGIN) / horizon
    return PeopleNeeded(
        shrinkage=for_shrinkage(SHRINKAGE),
        optimism=for_shrinkage(expected / (expected + OPTIMISM * highest_r2)),
        overall_risk=math.ceil(rate / mean_follow_up * (Z / rate_margin) ** 2),
    )


def sample_size(outcomes: Outcomes, parameters: int, horizon: float) -> SampleSize:
    """Apply the criteria to each cause that has events. Weights and clusters are not used."""
    follow_up = outcomes.as_diagnosed().since_entry().time
    events = np.bincount(outcomes.event, minlength=len(outcomes.causes) + 1)[1:]
    needed = {
        cause: people_needed(parameters, count / follow_up.sum(), follow_up.mean(), horizon)
        for cause, count in zip(outcomes.causes, events, strict=True)
        if count and parameters and follow_up.any()
    }
    return SampleSize(len(outcomes), parameters, needed)
