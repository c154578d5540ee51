"""The likelihood of a panel, in which people may fall ill and die between two visits.

Someone is last seen well at L, first seen ill at R or never, and dies (d = 1) or is last known to
be alive at T. S0 is the chance of still being well, and S1(u, t) that of living from an onset at u
until t. With the hazards h01 of onset, h02 of death when well and h12 of death when ill::

    I(a, b)         = integral from a to b of S0(u) h01(u) S1(u, T) du  *  h12(T)^d
    seen ill:         I(L, R)
    never seen ill:   I(L, T) + S0(T) h02(T)^d

S0 starts at 1 at entry. With several illnesses, the last line sums over them (Joly et al. 2002).

Arrays have the shape (people, transitions, steps). The *transitions* are the causes, which leave
the well state, and then death after each illness. Importing this module loads Numba.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hazardformer.survival.onset_kernel import NEVER_SEEN_ILL, Observations, expect_all
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.panel import DEATH

LEAST_HAZARD = 1e-10  # in a step: keeps logarithms and quotients finite


class Expected(NamedTuple):
    """The E-step of EM: each person's unseen events and time at risk, given what was seen.

    All count from entry, without sampling weights.

    Attributes
    ----------
    log_likelihood : ndarray of shape (people,)
    events : ndarray of shape (people, transitions, steps)
        The chance that the person made each transition in each step.
    exposure : ndarray of shape (people, transitions, steps)
        Their expected time at risk of it.
    well_at_entry : ndarray of shape (people,)
        The chance that they were well at entry. It is 1 unless they may be `already_ill`.
    """

    log_likelihood: np.ndarray
    events: np.ndarray
    exposure: np.ndarray
    well_at_entry: np.ndarray


@dataclass(frozen=True)
class IllnessDeath:
    """The likelihood of a panel, for hazards that are constant in each step.

    Attributes
    ----------
    outcomes : Outcomes
        With a `panel`.
    edges : ndarray
        The finite limits of the steps, one more than their number. The first step's hazards also
        hold before it, and the last step's after it.
    already_ill : ndarray of shape (people, illnesses), optional
        The chance of being ill at entry, for those who were last seen well before it. It is 0 by
        default: see `allowing_for_earlier_onset`.
    """

    outcomes: Outcomes
    edges: np.ndarray
    already_ill: np.ndarray | None = None

    def expected(self, rates: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Expected:
        """Return the log-likelihood of some rows, with their expected events and time at risk.

        `rates` are these rows' hazards per unit of time, or one set (transitions, steps) for all.
        The derivative of the log-likelihood by a log rate is ``events - rates * exposure``.
        """
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self.outcomes)))
        widths = np.diff(self.edges)
        hazard = np.multiply(rates, widths, out=np.empty((len(rows), *rates.shape[-2:])))
        np.maximum(hazard, LEAST_HAZARD, out=hazard)
        events = np.zeros(hazard.shape)
        exposure = np.zeros((len(rows), self.observations.start.shape[1], len(widths)))
        log_likelihood, well = expect_all(self.observations, rows, hazard, events, exposure)
        exposure = np.multiply(exposure, widths, out=exposure).take(self.origins, axis=1)
        return Expected(log_likelihood - self._log_widths[rows], events, exposure, well)

    @cached_property
    def origins(self) -> np.ndarray:
        """The state that each transition leaves: 0 for well, and k for the k-th illness."""
        from_well = [0] * len(self.outcomes.causes)
        from_illness = range(1, len(self.outcomes.illnesses) + 1)
        return np.array([*from_well, *from_illness])

    @property
    def unknown_at_entry(self) -> np.ndarray:
        """Who was last seen well before their entry, as happens at a landmark."""
        entry, last_well = self.observations.times[:, :2].T
        return last_well < entry

    def allowing_for_earlier_onset(self, rates: np.ndarray) -> "IllnessDeath":
        """Give those who are `unknown_at_entry` the chance of being ill that these rates imply.

        It is conditional on being well at their last visit, and alive at entry. The likelihood
        then takes it as known.
        """
        outcomes = self.outcomes
        rows = np.flatnonzero(self.unknown_at_entry)
        if not len(rows):
            return self
        assert outcomes.panel is not None
        entry = np.zeros(len(outcomes)) if outcomes.entry is None else outcomes.entry
        # Follow each person from their last visit until entry, when they are alive but not seen.
        # Their expected onsets in that time are the chances of being ill at entry.
        alive = replace(
            outcomes.panel, last_alive=entry, end=entry, died=np.zeros_like(entry, bool)
        )
        until_entry = replace(
            outcomes, time=entry, event=0 * outcomes.event, entry=alive.last_well, panel=alive
        )
        own = rates if rates.ndim == 2 else rates[rows]
        events = IllnessDeath(until_entry, self.edges).expected(own, rows).events
        already_ill = np.zeros((len(outcomes), len(outcomes.illnesses)))
        already_ill[rows] = events[:, self.observations.onsets].sum(2)
        return replace(self, already_ill=already_ill)

    @cached_property
    def observations(self) -> Observations:
        """The outcomes as the kernel takes them, with times in steps."""
        outcomes = self.outcomes
        panel = outcomes.panel
        assert panel is not None
        is_illness = np.array([cause != DEATH for cause in outcomes.causes])
        number = np.where(is_illness, is_illness.cumsum() - 1, NEVER_SEEN_ILL)
        illness = np.append(NEVER_SEEN_ILL, number)[outcomes.event]
        entry = np.zeros(len(outcomes)) if outcomes.entry is None else outcomes.entry
        last_alive = np.maximum(panel.last_alive, entry)
        times = np.column_stack([entry, panel.last_well, outcomes.time, last_alive, panel.end])
        ill = self.already_ill
        if ill is None:
            ill = np.zeros((len(outcomes), is_illness.sum()))
        return Observations(
            self._in_steps(times),
            illness,
            np.array(panel.died, bool),
            np.column_stack([(1 - ill.sum(1)).clip(min=0), ill]),
            np.flatnonzero(is_illness),
            np.flatnonzero(~is_illness),
        )

    def _step_of(self, times: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], times)

    def _in_steps(self, times: np.ndarray) -> np.ndarray:
        step = self._step_of(times)
        return step + (times - self.edges[step]) / np.diff(self.edges)[step]

    @cached_property
    def _log_widths(self) -> np.ndarray:
        """The log Jacobian that turns densities of exact times from per step to per time unit."""
        outcomes, seen = self.outcomes, self.observations
        assert outcomes.panel is not None
        _, last_well, diagnosis, last_alive, end = seen.times.T
        log_width = np.log(np.diff(self.edges))
        exact_onset = (seen.illness != NEVER_SEEN_ILL) & (last_well == diagnosis)
        of_onset = exact_onset * log_width[self._step_of(outcomes.time)]
        exact_death = seen.died & (last_alive == end)
        return of_onset + exact_death * log_width[self._step_of(outcomes.panel.end)]
