"""Who could not have been followed to a time, as late entrants under one closing date."""

import numpy as np
import pandas as pd

from hazardformer.survival.censoring import lost
from hazardformer.survival.censoring_tests import FEWEST_CENSORED
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes

_LOCKSTEP = 0.75  # a rank correlation that takes a hazard ratio over 7 for a standard deviation
_TREND = 0.04  # their share of the people, times the lower limit of their log hazard ratio


def out_of_reach(block: np.ndarray, outcomes: Outcomes, last: float) -> np.ndarray:
    """Tell who is past a value of these terms from which nobody reaches the time `last`.

    It counts only as a cliff, where those just short of it do reach. A steep effect on dropping
    out is a slope instead: next to those who never reach are people who seldom do. A closing date
    that is blurred makes a slope too, but then the value all but gives the time of censoring.
    """
    censored, found = outcomes.event == 0, np.zeros(len(outcomes), bool)
    event_free = censored | (outcomes.time > last)
    reached = ~lost(outcomes, last)[event_free]
    if not reached.any():
        return found
    ranks, times = pd.DataFrame(block[censored]).rank(), pd.Series(outcomes.time[censored]).rank()
    with np.errstate(all="ignore"):
        lockstep = ranks.corrwith(times).abs().max() > _LOCKSTEP
    reference = [(block <= 0).all(1).astype(float)] * (block.shape[1] > 1)
    for values in [*block.T, *(-block.T), *reference]:
        x = values[event_free]
        edge = x[reached].max()
        if (beyond := (x > edge).sum()) < FEWEST_CENSORED:
            continue
        # With whole years, the closing date may cut through the year at the edge.
        below = np.sort(x[x < edge])[::-1][: max(beyond // 4, 30)]
        near = (x < edge) & (x >= below[-1]) if len(below) else x == edge
        rate = max(reached[near].mean(), reached[near | (x == edge)].mean())
        cliff = rate * beyond >= FEWEST_CENSORED and rate > 0.6 * reached[x <= edge].mean()
        if cliff or lockstep:
            found |= values > edge
    return found


def fare_otherwise(some: np.ndarray, outcomes: Outcomes, known: np.ndarray) -> bool:
    """Tell whether some people's hazard of any cause is so unlike the others' as to bias scores.

    Their events would count, but only the others could stand in for those who have none. What
    the terms `known` to the model of censoring explain does not count.
    """
    share = np.average(some, weights=outcomes.weight)
    for cause in np.unique(outcomes.event[outcomes.event > 0]).tolist():
        fit = PartialLikelihood(np.column_stack([some, known]).astype(float), outcomes, cause)
        least = abs(fit.maximise(ridge=1e-3)[0]) - 2 * np.sqrt(fit.variance[0, 0])
        if share * least > _TREND:
            return True
    return False
