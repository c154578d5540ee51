"""The one rule for whether times are grouped in waves, such as yearly examinations."""

import numpy as np

# With more distinct times than this, treating them as continuous loses next to nothing.
MOST_WAVES = 60
# In waves, a further event should fall at a time already seen with at least this chance.
_CHANCE_OF_A_TIE = 0.9
# As a share of the spacing: how far from a regular schedule rounding error can move a time.
_OFF_SCHEDULE = 1e-6


def find_waves(time: np.ndarray, has_event: np.ndarray, most: int = MOST_WAVES) -> np.ndarray:
    """Return the times of the waves, or none if time is continuous.

    Times are in waves if they all lie on a regular schedule of at most `most` times, or if there
    are at most that many event times and nearly all events share theirs. Neither test depends on
    the unit of time. The first holds for every subset of people, and so for every fold.
    """
    distinct = np.unique(time)
    if len(distinct) <= most and _is_regular(distinct, most):
        return distinct
    event_times, events = np.unique(time[has_event], return_counts=True)
    # Good and Turing's estimate. One more untied event keeps a few chance ties from counting.
    chance_of_a_new_time = ((events == 1).sum() + 1) / (events.sum() + 1)
    if len(event_times) > most or 1 - chance_of_a_new_time < _CHANCE_OF_A_TIE:
        return distinct[:0]
    # People may be censored between waves, on any day.
    return distinct if len(distinct) <= most else np.union1d(event_times, distinct[-1])


def _is_regular(distinct: np.ndarray, most: int) -> bool:
    """Tell whether sorted times are all among `most` or fewer evenly spaced ones."""
    if len(distinct) < 2:
        return True
    share_of_span = (distinct - distinct[0]) / (distinct[-1] - distinct[0])
    places = np.arange(1, most)[:, None] * share_of_span
    return bool((abs(places - places.round()) < _OFF_SCHEDULE).all(1).any())
