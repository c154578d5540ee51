"""Every metric of every model, one at a time, so that memory holds only a few influences."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from hazardformer.evaluation.metric import Metric, Prediction, Target
from hazardformer.evaluation.metrics.brier import brier
from hazardformer.evaluation.metrics.brier_null import brier_null
from hazardformer.evaluation.metrics.c_td import C_TD, c_td
from hazardformer.evaluation.metrics.censoring_survival import (
    CENSORING_SURVIVAL,
    censoring_survival,
)
from hazardformer.evaluation.metrics.integrated_brier import INTEGRATED_BRIER, Integrals
from hazardformer.evaluation.metrics.mean_integrated_brier import MEAN_INTEGRATED_BRIER
from hazardformer.evaluation.metrics.net_benefit import NET_BENEFIT, THRESHOLDS, net_benefit
from hazardformer.evaluation.sample import Estimate, Horizon, Sample, Undefined

NO_COVARIATES = "no covariates"
MAIN = MEAN_INTEGRATED_BRIER.name
T = TypeVar("T")


class Key(NamedTuple):
    """Which figure. `cause` counts from 1, and is 0 for a figure over all causes."""

    metric: Metric
    cause: int = 0
    time: float | None = None
    threshold: float | None = None


Row = tuple[Key, dict[str, Estimate | Undefined]]


def estimates(
    sample: Sample,
    risks: Mapping[str, np.ndarray],
    times: np.ndarray,
    wanted: Collection[Metric],
    decision_times: Collection[float] = (),
) -> Iterator[Row]:
    """Yield each figure for all models together. Risks are (people, causes, times), unsorted."""
    causes = range(1, next(iter(risks.values())).shape[1] + 1)
    integrals = (
        Integrals(times) if {INTEGRATED_BRIER, MEAN_INTEGRATED_BRIER} & set(wanted) else None
    )
    by_time = {name: _time_first(risk, sample.order) for name, risk in risks.items()}
    for j, time in enumerate(times.tolist()):
        at = Horizon(sample, time)
        if CENSORING_SURVIVAL in wanted:
            yield Key(CENSORING_SURVIVAL, 0, time), dict.fromkeys(risks, censoring_survival(at))
        for cause in causes:
            target = Target(at, cause)
            now = {name: Prediction(target, risk[cause - 1, j]) for name, risk in by_time.items()}
            for metric in wanted:
                if metric.score:
                    yield Key(metric, cause, time), _attempt(metric.score, now)
            if integrals:
                scores = {name: prediction.once(brier) for name, prediction in now.items()}
                integrals.add(cause, j, scores | {NO_COVARIATES: target.once(brier_null)})
            for threshold in THRESHOLDS.tolist() if time in decision_times else ():
                gain = partial(net_benefit, threshold=threshold)
                yield Key(NET_BENEFIT, cause, time, threshold), _attempt(gain, now)
    names = {name: name for name in (*risks, NO_COVARIATES)}
    if integrals and INTEGRATED_BRIER in wanted:
        for cause in causes:
            yield Key(INTEGRATED_BRIER, cause), _attempt(partial(integrals.mean, [cause]), names)
    if integrals and MEAN_INTEGRATED_BRIER in wanted:
        yield Key(MEAN_INTEGRATED_BRIER), _attempt(partial(integrals.mean, causes), names)
    for cause in causes if C_TD in wanted else ():
        own = {name: risk[cause - 1].T for name, risk in by_time.items()}
        yield Key(C_TD, cause), _attempt(partial(c_td, sample, cause, times=times), own)


def _time_first(risk: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Reorder to (causes, times, sorted people), a block at a time to stay in the cache."""
    flipped = np.empty((*risk.shape[1:], len(risk)))
    for start in range(0, len(risk), 1024):
        flipped[..., start : start + 1024] = risk[order[start : start + 1024]].transpose(1, 2, 0)
    return flipped


def _attempt(
    score: Callable[[T], Estimate], models: Mapping[str, T]
) -> dict[str, Estimate | Undefined]:
    results: dict[str, Estimate | Undefined] = {}
    for name, own in models.items():
        try:
            results[name] = score(own)
        except Undefined as reason:
            results[name] = type(reason)(str(reason))  # without the traceback and its arrays
    return results
