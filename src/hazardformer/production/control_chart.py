"""A risk-adjusted Shewhart-CUSUM chart of one cause's events, with a point for each accepted file.

Poisson limits find a collapse or a surge in one file. Two cumulative sums (CUSUM) find a smaller
change that lasts. Each adds up the log-likelihood ratio of a rate that is R times that expected::

    sum = max(0, sum + observed * log(R) - (R - 1) * expected),    R = 1/2 or 2

For example, 10 events where 30 are expected add -6.9 + 15 = 8.1 to the sum for R = 1/2.
"""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel
from scipy.stats import poisson

from hazardformer.production.follow_up import AddedEvents

Direction = Literal["fewer", "more"]

FALSE_ALARM_RATE = 1e-5  # of each test: a refusal stops a scheduled job, so it must be rare
SUDDEN_RATIO = 3  # no season, and no ordinary change in reporting, moves a count this far
_LASTING_RATIO = 2
_CUSUM_LIMIT = 10  # a sound chart passes it less than once in exp(10) = 22,000 files
# One file alone cannot reach the limit: its events may only be late.
_LARGEST_STEP = 2 / 3 * _CUSUM_LIMIT
_WARNING_LIMIT = _CUSUM_LIMIT / 2
_MEMORY = 200  # expected events, over which the usual ratio follows a gradual change
# Shares of the events known before.
_MOST_REPORTED_LATE = 0.1
_MOST_OVERTURNED = 0.03
_FEW_EVENTS = 5  # which may always be overturned


class Chart(BaseModel):
    """The two cumulative sums, and the `usual` ratio of observed to expected events.

    Any ratio between 1 and the usual one counts as expected.
    """

    usual: float = 1.0
    deficit: float = 0.0
    excess: float = 0.0

    @classmethod
    def starting(cls, observed: float, expected: float) -> Self:
        """Start a chart, for which the ratio of these counts is usual."""
        return cls(usual=_kept((max(observed, 0) + 1) / (expected + 1)))

    def sudden_change(self, events: AddedEvents) -> Direction | None:
        """Tell whether one file's events lie beyond the Poisson limits.

        The unknown events of the people who left add variance. It is added to the count and to
        its mean alike.
        """
        least, most = self._expected(events)
        observed = events.observed
        if observed < 0:
            observed = min(observed + _MOST_OVERTURNED * events.known + _FEW_EVENTS, 0)
        # One event more is expected, as a model gives no hazard where training had no events.
        means = np.array(
            [least / SUDDEN_RATIO, SUDDEN_RATIO * (most + 1) + _MOST_REPORTED_LATE * events.known]
        )
        count = (observed + events.gone) / events.design_effect
        low, high = (means + events.gone) / events.design_effect
        if count < poisson.ppf(FALSE_ALARM_RATE, low):
            return "fewer"
        return "more" if count > poisson.isf(FALSE_ALARM_RATE, high) else None

    def after(self, events: AddedEvents) -> "Chart":
        """Add a file. The usual ratio moves towards the file's, unless a sum gives a warning."""
        least, most = self._expected(events)
        observed = max(events.observed, 0)

        def added(total: float, expected: float, ratio: float) -> float:
            step = (observed + events.gone) * np.log(ratio) - (ratio - 1) * (expected + events.gone)
            return _kept(max(total + min(step / events.design_effect, _LARGEST_STEP), 0))

        deficit = added(self.deficit, least, 1 / _LASTING_RATIO)
        excess = added(self.excess, most, _LASTING_RATIO)
        usual = self.usual
        if max(deficit, excess) <= _WARNING_LIMIT:
            usual = (observed + _MEMORY * usual) / (events.expected + _MEMORY)
        return Chart(usual=_kept(usual), deficit=deficit, excess=excess)

    @property
    def lasting_change(self) -> Direction | None:
        """The direction whose sum has passed the limit."""
        return self._above(_CUSUM_LIMIT)

    @property
    def warning(self) -> Direction | None:
        """The direction whose sum is over half way to the limit."""
        return self._above(_WARNING_LIMIT)

    def _above(self, limit: float) -> Direction | None:
        if max(self.deficit, self.excess) <= limit:
            return None
        return "fewer" if self.deficit > self.excess else "more"

    def _expected(self, events: AddedEvents) -> tuple[float, float]:
        """Return the range of expected events. Often, only event-free people can withdraw."""
        return events.least * min(self.usual, 1), events.most * max(self.usual, 1) + events.gone


def _kept(value: float) -> float:
    """Round what the store keeps, so that it gives no exact count away."""
    return float(f"{value:.3g}")
