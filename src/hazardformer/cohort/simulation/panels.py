"""Panels drawn from known hazards: people fall ill and die between their visits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import exprel

from hazardformer.cohort.cohort import Cohort
from hazardformer.survival.panel import DEATH

FOLLOW_UP = 10.0  # years from each person's entry
ILLNESSES = ("dementia", "stroke")
_GROWTH = 0.08  # of every log hazard, a year
_ONSET_RATES = (0.02, 0.012)
_DEATH_RATE = 0.02
_DEATH_RATES_WHEN_ILL = (0.09, 0.13)
_YEARS_BETWEEN_VISITS = 2.0
_VISIT_JITTER = 0.2  # as a share of the time between visits
_ATTENDANCE = 0.85
_LATEST_ENTRY = 8.0


@dataclass(frozen=True)
class SimulatedPanel:
    """A panel, with the truth that its visits hide.

    Attributes
    ----------
    cohort : Cohort
        What a study would see.
    true_y : DataFrame
        The outcomes of the same people if every onset were seen when it happened.
    rates : ndarray of shape (people, causes)
        Each hazard of the well at time 0, in the order of `cohort.causes`.
    """

    cohort: Cohort
    true_y: pd.DataFrame
    rates: np.ndarray

    def true_risk(self, times: list[float] | np.ndarray, landmark: float = 0.0) -> np.ndarray:
        """Return the risks (people, causes, times) of those well at a landmark after their entry.

        The times count from that landmark.
        """
        start = landmark + np.asarray(self.true_y.get("entry", 0.0)).reshape(-1, 1)
        clock = _clock(start + np.asarray(times, float)) - _clock(start)
        total = self.rates.sum(1, keepdims=True)
        return (self.rates / total)[..., None] * -np.expm1(-total * clock)[:, None]


def simulate_panel(
    people: int,
    seed: int | list[int] = 0,
    *,
    curved: bool = False,
    illnesses: int = 1,
    dropout: float = 0.05,
    death_by_wave: bool = False,
    delayed_entry: bool = False,
) -> SimulatedPanel:
    """Draw people who are followed for ten years, with visits about two years apart.

    All hazards rise by 8% a year. `x1` and `x2` are normal, and `x3` does nothing. `fatal` triples
    both hazards of death and leaves onset alone. `watched` only doubles the number of visits.
    Unless effects are `curved`, the log hazard ratios of `x1` and `x2` are 0.5 and 0 for dementia,
    0 and 0.5 for stroke, 0.3 and 0.3 for death when well, and 0.2 and 0 for death when ill.

    People miss 15% of visits, and stop coming at the yearly rate `dropout`. Deaths come from a
    register, to the day or, with `death_by_wave`, only as between two planned visits. With
    `delayed_entry`, people enter well at times up to 8.
    """
    random = np.random.default_rng(seed)
    ids = pd.RangeIndex(1, people + 1, name="id")
    X = pd.DataFrame(random.normal(size=(people, 3)), ids, ["x1", "x2", "x3"])
    X[["fatal", "watched"]] = random.integers(2, size=(people, 2))
    names = np.array([*ILLNESSES[:illnesses], DEATH], object)
    when_well, when_ill = _rates(X, curved, illnesses)
    entry = random.uniform(0, _LATEST_ENTRY, people) * delayed_entry
    closing = entry + FOLLOW_UP

    latent = _draw_times(when_well, entry[:, None], random)
    first, state = latent.min(1), latent.argmin(1)
    falls_ill = state < illnesses
    rate_after = when_ill[np.arange(people), state.clip(max=illnesses - 1)]
    death = np.where(falls_ill, _draw_times(rate_after, first, random), first)
    died = death <= closing

    leaves = entry + random.exponential(size=people) / max(dropout, np.finfo(float).eps)
    planned = entry[:, None] + _plan_visits(X["watched"].to_numpy(), random)
    attended = random.uniform(size=planned.shape) < _ATTENDANCE
    attended &= planned < np.minimum(np.minimum(death, leaves), closing)[:, None]
    last_well = np.where(attended & (planned < first[:, None]), planned, entry[:, None]).max(1)
    first_ill = np.where(attended & (planned >= first[:, None]), planned, np.inf).min(1)
    seen_ill = np.isfinite(first_ill)

    end = last_alive = np.minimum(death, closing)
    if death_by_wave:
        is_later = planned >= death[:, None]
        end = np.where(is_later, planned, np.inf).min(1).clip(max=closing)
        last_alive = np.where(died, np.where(is_later, entry[:, None], planned).max(1), end)
    y = pd.DataFrame(
        {
            "time": np.where(seen_ill, first_ill, end),
            "event": np.where(seen_ill, names[state], np.where(died, names[-1:], 0)),
            "last_well": last_well,
            "end": end,
            "died": died,
        },
        ids,
    )
    if death_by_wave:
        y["last_alive"] = last_alive
    true_y = pd.DataFrame(
        {"time": np.minimum(first, closing), "event": np.where(first <= closing, names[state], 0)},
        ids,
    )
    if delayed_entry:
        y["entry"] = true_y["entry"] = entry
    cohort = Cohort(X, y, name="simulated panel")
    return SimulatedPanel(cohort, true_y, when_well[:, np.argsort(names)])


def _rates(X: pd.DataFrame, curved: bool, illnesses: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rates at time 0: of each illness and then death, and of death after each."""
    x1, x2 = X["x1"].to_numpy(), X["x2"].to_numpy()
    on_onset = [0.5 * x1, 0.5 * x2]
    on_death = 0.3 * x1 + 0.3 * x2
    if curved:
        on_onset = [1.2 * abs(x1) - 1 + 0.5 * np.tanh(2 * x1 * x2), np.sin(2 * x2)]
        on_death = 1 - 2 * np.exp(-(x2**2)) + 0.3 * x1
    tripled = 3.0 ** X["fatal"].to_numpy()
    onset = (_ONSET_RATES * np.exp(np.column_stack(on_onset)))[:, :illnesses]
    when_well = np.column_stack([onset, _DEATH_RATE * np.exp(on_death) * tripled])
    return when_well, np.outer(np.exp(0.2 * x1) * tripled, _DEATH_RATES_WHEN_ILL[:illnesses])


def _clock(time: np.ndarray) -> np.ndarray:
    """Return the cumulative hazard of a rate that starts at 1."""
    return time * exprel(_GROWTH * time)


def _draw_times(rates: np.ndarray, start: np.ndarray, random: np.random.Generator) -> np.ndarray:
    clock = _clock(start) + random.exponential(size=rates.shape) / rates
    return np.log1p(_GROWTH * clock) / _GROWTH


def _plan_visits(watched: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return the times since entry of planned visits: (people, visits)."""
    number = np.arange(1, 2 * FOLLOW_UP / _YEARS_BETWEEN_VISITS + 1)
    shape = (len(watched), len(number))
    spacing = _YEARS_BETWEEN_VISITS / (1 + watched[:, None])
    return spacing * (number + random.uniform(-_VISIT_JITTER, _VISIT_JITTER, shape))
