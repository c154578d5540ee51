"""The times at which models are scored."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hazardformer.common.labels import IN_A_YEAR
from hazardformer.survival.censoring_model import fit_censoring
from hazardformer.survival.near_ties import snap
from hazardformer.survival.outcomes import Outcomes, check_horizons

EVEN_TIMES = 20  # enough for the trapezoid rule on a curve as smooth as the Brier score's
_HORIZON_SHARES = np.array([0.25, 0.5, 1])  # of the longest default horizon
# A curve is unreliable once fewer than about a tenth of the people remain (Pocock et al. 2002).
_SHARE_REMAINING = 0.1
_FEWEST_REMAINING = 20
_EVENTS_TO_VALIDATE = 100  # the usual minimum for validating a model (Collins et al. 2016)
_FEWEST_WHOLE_YEARS = 3  # so that three horizons can differ


@dataclass(frozen=True)
class Schedule:
    """The `horizons` that are reported, and all `times` that are scored. Both count from entry."""

    horizons: np.ndarray
    times: np.ndarray

    @classmethod
    def plan(
        cls,
        scored: Outcomes,
        horizons: list[float],
        follow_up: float,
        unit: str | None = None,
        predictors: pd.DataFrame | None = None,
    ) -> "Schedule":
        """Check or choose horizons that the people scored and the models' `follow_up` reach.

        `predictors` are what the censoring of these people may depend on.
        """
        last = min(follow_up, last_seen(scored.since_entry()).max())
        if horizons:
            chosen = np.unique(check_horizons(horizons, last))
        else:
            chosen = default_horizons(scored, last, unit, predictors)
        return cls(chosen, evaluation_times(scored.since_entry(), chosen))


def default_horizons(
    outcomes: Outcomes,
    limit: float = np.inf,
    unit: str | None = None,
    predictors: pd.DataFrame | None = None,
) -> np.ndarray:
    """Return up to three round times that the cohort can support, none beyond `limit`.

    At the last, enough people are still at risk. Going by the `predictors` of censoring, nearly
    everyone could also have been followed so long (positivity).
    """
    followed = outcomes.since_entry()
    last = min(last_with_enough_at_risk(followed), limit)
    if predictors is not None and outcomes.panel is None:
        model = fit_censoring(predictors, outcomes, np.array([last]))
        supported = min(model.follow_up_limits.values(), default=last)
        last = max(supported, _first_with_enough_events(followed, last)) or last
    horizons = last * _HORIZON_SHARES
    waves = followed.waves[(followed.waves > 0) & (snap(followed.waves, last) <= last)]
    if len(waves):
        return np.unique(waves[np.searchsorted(waves, horizons).clip(max=len(waves) - 1)])
    year = IN_A_YEAR.get(str(unit).casefold(), np.inf)
    if last >= _FEWEST_WHOLE_YEARS * year:
        return year * np.unique(np.floor(horizons / year).clip(1))
    return np.unique(_down_to_two_digits(horizons)).clip(max=last)


def evaluation_times(outcomes: Outcomes, horizons: np.ndarray) -> np.ndarray:
    """Return the horizons, and before the last one the waves or else evenly spaced times."""
    last = horizons.max()
    if outcomes.in_waves:
        times = outcomes.waves
    else:
        even = last * np.arange(1, EVEN_TIMES) / EVEN_TIMES
        times = np.array([float(f"{time:.10g}") for time in even])
        if (outcomes.time % 1 == 0).all():  # nothing is recorded between whole numbers
            times = np.floor(times)
    times = snap(times, horizons)
    return np.union1d(times[(times > 0) & (times < last)], horizons)


def last_seen(outcomes: Outcomes) -> np.ndarray:
    """Return until when each person's first event could be seen. In a panel, that needs a visit."""
    if outcomes.panel is None or not outcomes.illnesses:
        return outcomes.time
    is_illness = np.array([False, *(cause in outcomes.illnesses for cause in outcomes.causes)])
    return np.where(is_illness[outcomes.event], outcomes.time, outcomes.panel.last_well.clip(0))


def last_with_enough_at_risk(outcomes: Outcomes) -> float:
    """Return the last time at which enough people are still event-free and followed."""
    people = len(outcomes)
    remaining = max(int(people * _SHARE_REMAINING), min(_FEWEST_REMAINING, people // 2), 1)
    time = np.sort(last_seen(outcomes))
    return float(time[-remaining] or time[-1])


def _first_with_enough_events(outcomes: Outcomes, last: float) -> float:
    """Return the time by which there are enough events to score, or half of those by `last`."""
    times = np.sort(outcomes.time[(outcomes.event > 0) & (outcomes.time <= last)])
    return float(times[min(_EVENTS_TO_VALIDATE, len(times) // 2)]) if len(times) else last


def _down_to_two_digits(times: np.ndarray) -> list[float]:
    second_digit = 10 ** (np.floor(np.log10(times)) - 1)
    rounded = np.floor((times / second_digit).round(9)) * second_digit
    return [float(f"{time:.2g}") for time in rounded]
