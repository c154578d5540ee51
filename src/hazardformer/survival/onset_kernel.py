"""The compiled loop of `illness_death`: the forward-backward algorithm for one person.

Time is measured in steps, and `hazard` (transitions, steps) is constant within each. The first and
the last step extend outwards. The living states are well, numbered 0, and each illness.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy import ndarray

from hazardformer.common.compiled import compiled

NEVER_SEEN_ILL = -1
_LEAST_LIKELIHOOD = 1e-300
_NEARLY_EQUAL = (
    1e-3  # cumulative hazards this close take a series, as their difference would cancel
)
_inlined = njit(forceinline=True, error_model="numpy")


class Observations(NamedTuple):
    """What was seen of each person, and which rows of the hazards are which transition."""

    times: ndarray  # (people, 5): entry, last well, diagnosis, last alive, end
    illness: ndarray  # the number of the illness that was diagnosed, or NEVER_SEEN_ILL
    died: ndarray
    start: ndarray  # (people, states): the chance of each at entry
    onsets: ndarray  # the row of each illness. Those of death after each illness come last
    deaths: ndarray  # the row of death when well, or none

    def of(self, rows: ndarray) -> "Observations":
        """Return those of some people."""
        own = (self.times, self.illness, self.died, self.start)
        times, illness, died, start = (array[rows] for array in own)
        return Observations(times, illness, died, start, self.onsets, self.deaths)


@compiled(nogil=True, error_model="numpy")
def expect_all(
    seen: Observations, rows: ndarray, hazard: ndarray, events: ndarray, exposure: ndarray
) -> tuple[ndarray, ndarray]:
    """Return these rows' log-likelihoods and posterior chances of being well at entry.

    It also adds their expected events and exposure to the arrays that it is given.
    `hazard` and `events` are (rows, transitions, steps), and `exposure` is (rows, states, steps).
    """
    states, steps = exposure.shape[1:]
    forward = np.empty((steps + 3, states))  # the chance of each state as each piece begins
    stay = np.empty((steps + 2, states))  # the chance of not leaving each state in each piece
    pieces = np.empty((steps + 2, 3))  # each piece's step, its width, and the hazard of the well
    backward = np.empty(states)  # the likelihood of what follows, from each state
    log_likelihood = np.zeros(len(rows))
    well_at_entry = np.ones(len(rows))
    causes = hazard.shape[1] - len(seen.onsets)
    for i, row in enumerate(rows):
        entry, last_well, diagnosis, last_alive, end = seen.times[row]
        illness = seen.illness[row]
        own = (hazard[i], events[i], exposure[i])
        work = (forward, stay, pieces, backward)

        time = entry
        while time < last_well:
            step, until = _piece(time, last_well, steps)
            exposure[i, 0, step] += until - time
            for cause in range(causes):
                log_likelihood[i] -= hazard[i, cause, step] * (until - time)
            time = until

        for state in range(states):
            forward[0, state] = seen.start[row, state]
        if illness != NEVER_SEEN_ILL:
            if last_well == diagnosis:
                step = _step_ending(diagnosis, steps)
                events[i, seen.onsets[illness], step] += 1
                log_likelihood[i] += math.log(hazard[i, seen.onsets[illness], step])
            else:
                _only(backward, 1 + illness)
                log_likelihood[i] += _span(seen, own, work, time, diagnosis, diagnosis, False)
                well_at_entry[i] = forward[0, 0] * backward[0]
            _only(forward[0], 1 + illness)
            time = diagnosis
        backward[:] = 1
        log_likelihood[i] += _span(seen, own, work, time, last_alive, end, seen.died[row])
        if illness == NEVER_SEEN_ILL:
            well_at_entry[i] = forward[0, 0] * backward[0]
    return log_likelihood, well_at_entry


@_inlined
def _span(
    seen: Observations,
    own: tuple,
    work: tuple,
    time: float,
    last_alive: float,
    end: float,
    died: bool,
) -> float:
    """Return the log-likelihood from `forward[0]` to `backward`, or to a death, and add to `own`.

    In a piece of width w, let a be the hazard of an illness, l that of leaving the well state, and
    c that of death after the illness. Then a times `through` is the chance of falling ill and
    surviving, where::

        through = integral from 0 to w of exp(-l u - c (w - u)) du
    """
    hazard, events, exposure = own
    forward, stay, pieces, backward = work
    states, steps = exposure.shape
    causes = len(hazard) - (states - 1)

    count = alive_pieces = 0
    while time < end:
        is_alive = time < last_alive
        step, until = _piece(time, last_alive if is_alive else end, steps)
        width = until - time
        leaving = 0.0
        for cause in range(causes):
            leaving += hazard[cause, step]
        pieces[count, 0], pieces[count, 1], pieces[count, 2] = step, width, leaving
        stay[count, 0] = math.exp(-leaving * width) if forward[count, 0] else 0.0
        forward[count + 1, 0] = forward[count, 0] * stay[count, 0]
        for ill in range(1, states):
            dying = hazard[causes + ill - 1, step]
            stay[count, ill] = math.exp(-dying * width)
            through, _ = _through(width, leaving, dying, stay[count, 0], stay[count, ill])
            falling_ill = forward[count, 0] * hazard[seen.onsets[ill - 1], step] * through
            forward[count + 1, ill] = forward[count, ill] * stay[count, ill] + falling_ill
        count += 1
        alive_pieces += is_alive
        time = until

    # While a death may happen, `backward` is what each state has beyond the value of being `dead`.
    likelihood = _LEAST_LIKELIHOOD
    dead = 0.0
    if died and alive_pieces < count:
        for state in range(states):
            likelihood += forward[alive_pieces, state] - forward[count, state]
        likelihood = max(likelihood, _LEAST_LIKELIHOOD)
        dead = 1 / likelihood
        backward[:] = -dead
    else:
        step = _step_ending(end, steps)
        if died:
            backward[0] = hazard[seen.deaths[0], step] if len(seen.deaths) else 0.0
            for ill in range(1, states):
                backward[ill] = hazard[causes + ill - 1, step]
        for state in range(states):
            likelihood += forward[count, state] * backward[state]
        for state in range(states):
            backward[state] /= likelihood
            if died and (state or len(seen.deaths)):
                transition = causes + state - 1 if state else seen.deaths[0]
                events[transition, step] += forward[count, state] * backward[state]

    for piece in range(count - 1, -1, -1):
        step, width, leaving = int(pieces[piece, 0]), pieces[piece, 1], pieces[piece, 2]
        if dead and piece < alive_pieces:
            for state in range(states):
                backward[state] += dead
            dead = 0.0
        well = forward[piece, 0]
        # The time spent well that ends in a death within the span, whenever in it.
        doomed = -dead * well * math.expm1(-leaving * width) / leaving if dead else 0.0
        backward[0] *= stay[piece, 0]
        exposure[0, step] += doomed + well * width * backward[0]
        for death in seen.deaths:
            events[death, step] += hazard[death, step] * doomed
        for ill in range(1, states):
            onset = hazard[seen.onsets[ill - 1], step]
            dying = hazard[causes + ill - 1, step]
            through, moment = _through(width, leaving, dying, stay[piece, 0], stay[piece, ill])
            falling_ill = well * onset * backward[ill]
            deaths = dead * (forward[piece, ill] - forward[piece + 1, ill]) + onset * doomed
            events[seen.onsets[ill - 1], step] += falling_ill * through + onset * doomed
            events[causes + ill - 1, step] += deaths
            exposure[0, step] += falling_ill * moment
            backward[0] += onset * through * backward[ill]
            backward[ill] *= stay[piece, ill]
            already_ill = forward[piece, ill] * width * backward[ill]
            newly_ill = falling_ill * (width * through - moment)
            exposure[ill, step] += already_ill + newly_ill + deaths / dying
    backward[0] += dead
    return math.log(likelihood)


@_inlined
def _through(
    width: float, leaving: float, dying: float, stay_well: float, stay_ill: float
) -> tuple[float, float]:
    """Return the integral `through`, and the same with a factor u."""
    z = (leaving - dying) * width
    if abs(z) < _NEARLY_EQUAL:
        scale = width * stay_ill
        return scale * (1 - z / 2 + z * z / 6), width * scale * (1 / 2 - z / 3 + z * z / 8)
    inverse = width / z
    through = (stay_ill - stay_well) * inverse
    return through, (through - width * stay_well) * inverse


@_inlined
def _piece(time: float, limit: float, steps: int) -> tuple[int, float]:
    """Return the step that follows a time, and where it ends, or the limit if that is sooner."""
    step = min(max(int(time), 0), steps - 1)
    return step, limit if step == steps - 1 else min(step + 1.0, limit)


@_inlined
def _step_ending(time: float, steps: int) -> int:
    return min(max(math.ceil(time) - 1, 0), steps - 1)


@_inlined
def _only(chances: ndarray, state: int) -> None:
    chances[:] = 0
    chances[state] = 1
