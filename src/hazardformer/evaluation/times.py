"""When to score."""

from dataclasses import dataclass

import numpy as np

from hazardformer.common.labels import IN_A_YEAR
from hazardformer.survival.outcomes import FEW_TIMES, Outcomes, check_horizons

EVEN_TIMES = 20
FEWEST_TIMES = 5


@dataclass(frozen=True)
class Schedule:
    """The times that users asked about, and all at which models are scored, since entry."""

    horizons: np.ndarray
    times: np.ndarray

    @classmethod
    def plan(
        cls, scored: Outcomes, horizons: list[float], follow_up: float, unit: str | None = None
    ) -> "Schedule":
        """Check or choose horizons that the people scored and the models' `follow_up` reach."""
        scored = scored.since_entry()
        last = min(follow_up, scored.time.max())
        chosen = (
            np.unique(check_horizons(horizons, last))
            if horizons
            else default_horizons(scored, last, unit)
        )
        return cls(chosen, evaluation_times(scored, chosen))


def default_horizons(
    outcomes: Outcomes, limit: float = np.inf, unit: str | None = None
) -> np.ndarray:
    """Return up to three round times, ending while a tenth of the people, or 20, remain.

    Days, weeks or months that reach three years give whole years.
    """
    outcomes, people = outcomes.since_entry(), len(outcomes)
    remaining = max(people // 10, min(20, people // 2), 1)
    time = np.sort(outcomes.time)
    last, earlier = time[-remaining] or time[-1], time[(time > 0) & (time < time[-remaining])]
    if 0 < (time > last).sum() < remaining // 2 and len(earlier):
        last = earlier[-1]  # follow-up all but ends there, and a few would stand in for the rest
    last = min(last, limit)
    horizons = last * np.array([0.25, 0.5, 1])
    if len(observed := _few_times(outcomes)):
        return np.unique(observed[np.searchsorted(observed, horizons)].clip(max=last))
    year = IN_A_YEAR.get(str(unit).casefold(), np.inf)
    if last >= 3 * year:
        return year * np.unique(np.floor(horizons / year).clip(1))
    digit = 10 ** (np.floor(np.log10(horizons)) - 1)
    return np.unique([float(f"{t:.2g}") for t in np.floor(horizons / digit + 1e-9) * digit]).clip(
        max=last
    )


def evaluation_times(outcomes: Outcomes, horizons: np.ndarray) -> np.ndarray:
    """Return the horizons, and evenly spaced times up to the last: whole ones, if times are."""
    last = horizons.max()
    first, times = last / EVEN_TIMES, np.empty(0)
    if last <= FEW_TIMES and (outcomes.time % 1 == 0).all():
        wave = np.gcd.reduce(outcomes.time.astype(int))
        first, times = wave if 0 < wave < last else first, np.arange(max(wave, 1), last)
    if len(times) + 1 < FEWEST_TIMES:
        even = [float(f"{time:.10g}") for time in np.linspace(first, last, EVEN_TIMES)[:-1]]
        times = np.append(times, even)
    return np.union1d(times, horizons)


def _few_times(outcomes: Outcomes) -> np.ndarray:
    """Return the positive times if they come in waves, and else none."""
    times = np.unique(outcomes.time[outcomes.time > 0])
    return times if len(times) <= min(FEW_TIMES, len(outcomes) / 2) else times[:0]
