"""Every metric of every model, one at a time, so that memory holds only a few influences."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from hazardformer.evaluation.metric import Metric, Prediction, Target
from hazardformer.evaluation.metrics.brier import brier
from hazardformer.evaluation.metrics.brier_null import null_score
from hazardformer.evaluation.metrics.c_td import C_TD, c_td
from hazardformer.evaluation.metrics.censoring_survival import (
    CENSORING_SURVIVAL,
    censoring_survival,
)
from hazardformer.evaluation.metrics.integrated_brier import INTEGRATED_BRIER, Integrals
from hazardformer.evaluation.metrics.mean_integrated_brier import MEAN_INTEGRATED_BRIER
from hazardformer.evaluation.metrics.net_benefit import NET_BENEFIT, THRESHOLDS, net_benefit
from hazardformer.evaluation.sample import Estimate, Sample, Undefined

NO_COVARIATES = "no covariates"  # the name of the observed risk, where it serves as a model
MAIN = MEAN_INTEGRATED_BRIER.name  # the endpoint that decides between models
_PEOPLE_IN_CACHE = 1024  # transposing this many at a time is faster than all at once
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
    integrates = INTEGRATED_BRIER in wanted or MEAN_INTEGRATED_BRIER in wanted
    integrals = Integrals(times)
    by_time = {name: _people_last(risk, sample.order) for name, risk in risks.items()}
    for j, time in enumerate(times.tolist()):
        at = sample.at(time)
        if CENSORING_SURVIVAL in wanted:
            yield Key(CENSORING_SURVIVAL, 0, time), dict.fromkeys(risks, censoring_survival(at))
        for cause in causes:
            target = Target(at, cause)
            now = {name: Prediction(target, risk[cause - 1, j]) for name, risk in by_time.items()}
            for metric in wanted:
                if metric.score:
                    yield Key(metric, cause, time), _for_each_model(metric.score, now)
            if integrates:
                scores = {name: brier(prediction) for name, prediction in now.items()}
                integrals.add(cause, j, scores | {NO_COVARIATES: target.once(null_score)})
            if time in decision_times:
                for threshold in THRESHOLDS.tolist():
                    benefits = _for_each_model(partial(net_benefit, threshold=threshold), now)
                    yield Key(NET_BENEFIT, cause, time, threshold), benefits

    names = [*risks, NO_COVARIATES]
    if INTEGRATED_BRIER in wanted:
        for cause in causes:
            yield Key(INTEGRATED_BRIER, cause), {n: integrals.mean([cause], n) for n in names}
    if MEAN_INTEGRATED_BRIER in wanted:
        yield Key(MEAN_INTEGRATED_BRIER), {name: integrals.mean(causes, name) for name in names}
    if C_TD in wanted:
        for cause in causes:
            curves = {name: risk[cause - 1].T for name, risk in by_time.items()}
            concordance = partial(c_td, sample, cause, times=times)
            yield Key(C_TD, cause), _for_each_model(concordance, curves)


def _people_last(risk: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Reorder to (causes, times, sorted people)."""
    reordered = np.empty((*risk.shape[1:], len(risk)))
    for start in range(0, len(risk), _PEOPLE_IN_CACHE):
        block = slice(start, start + _PEOPLE_IN_CACHE)
        reordered[..., block] = risk[order[block]].transpose(1, 2, 0)
    return reordered


def _for_each_model(
    score: Callable[[T], Estimate], models: Mapping[str, T]
) -> dict[str, Estimate | Undefined]:
    """Score each model, or keep the reason why it has no value."""
    results: dict[str, Estimate | Undefined] = {}
    for name, predicted in models.items():
        try:
            results[name] = score(predicted)
        except Undefined as reason:
            results[name] = type(reason)(str(reason))  # without the traceback and its arrays
    return results
