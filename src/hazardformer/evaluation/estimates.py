"""Every metric of every model, one at a time, so that memory holds only a few influences."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from hazardformer.evaluation import benefit, brier, calibration, discrimination
from hazardformer.evaluation.sample import Estimate, Horizon, Sample, Undefined
from hazardformer.evaluation.times import FEWEST_TIMES

NO_COVARIATES = "no covariates"
MAIN = "mean_integrated_brier"
METRICS = (
    "brier", "brier_null", "ipa", "integrated_brier", MAIN, "auc", "c_index", "c_td", "oe_ratio",
    "calibration_intercept", "calibration_slope", "aalen_johansen", "censoring_survival",
)  # fmt: skip


class Key(NamedTuple):
    """Which figure. `cause` counts from 1, and is 0 for a figure over all causes."""

    metric: str
    cause: int = 0
    time: float | None = None
    threshold: float | None = None


Row = tuple[Key, dict[str, Estimate | Undefined]]


def estimates(
    sample: Sample,
    risks: Mapping[str, np.ndarray],
    times: np.ndarray,
    wanted: Collection[str],
    decision_times: Collection[float] = (),
) -> Iterator[Row]:
    """Yield each figure for all models together. Risks are (people, causes, times), unsorted."""
    causes = range(1, next(iter(risks.values())).shape[1] + 1)
    integrals = _Integrals(times) if {"integrated_brier", MAIN} & set(wanted) else None
    by_time = {name: _time_first(risk, sample.order) for name, risk in risks.items()}
    for j, time in enumerate(times.tolist()):
        at = Horizon(sample, time)
        if "censoring_survival" in wanted:
            yield Key("censoring_survival", 0, time), dict.fromkeys(risks, at.censoring_survival())
        for cause in causes:
            now = {name: risk[cause - 1, j] for name, risk in by_time.items()}
            recipes = _recipes(at, cause, now)
            for metric in filter(wanted.__contains__, recipes):
                yield Key(metric, cause, time), _attempt(recipes[metric], risks)
            if integrals:
                scores = {name: recipes["brier"](name) for name in risks}
                integrals.add(cause, j, scores | {NO_COVARIATES: recipes["brier_null"]("")})
            for threshold in benefit.THRESHOLDS.tolist() if time in decision_times else ():
                gain = partial(benefit.net_benefit, at, cause, threshold=threshold)
                yield (
                    Key("net_benefit", cause, time, threshold),
                    {n: gain(r) for n, r in now.items()},
                )
    if integrals:
        yield from (row for row in integrals.rows() if row[0].metric in wanted)
    for cause in causes if "c_td" in wanted else ():
        yield Key("c_td", cause), _attempt(partial(_c_td, sample, cause, by_time, times), risks)


def _time_first(risk: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Reorder to (causes, times, sorted people), a block at a time to stay in the cache."""
    flipped = np.empty((*risk.shape[1:], len(risk)))
    for start in range(0, len(risk), 1024):
        flipped[..., start : start + 1024] = risk[order[start : start + 1024]].transpose(1, 2, 0)
    return flipped


def _recipes(
    at: Horizon, cause: int, risk: dict[str, np.ndarray]
) -> dict[str, Callable[[str], Estimate]]:
    """Say how each metric at one time follows from a model's name. Shared parts are done once."""
    score = cache(lambda name: brier.brier(at, cause, risk[name]))
    rank = cache(lambda name: discrimination.rank_within_folds(at, cause, risk[name]))
    null = cache(lambda: brier.brier_null(at, cause))
    observed = cache(lambda: at.incidence(cause))
    pseudo = cache(lambda: calibration.pseudo_values(at, cause))
    return {
        "brier": score,
        "brier_null": lambda _: null(),
        "ipa": lambda name: brier.ipa(score(name), null()),
        "auc": lambda name: discrimination.auc(at, cause, rank(name)),
        "c_index": lambda name: discrimination.c_index(at, cause, rank(name)),
        "oe_ratio": lambda name: calibration.oe_ratio(observed(), risk[name]),
        "calibration_intercept": lambda name: calibration.calibration_intercept(
            pseudo(), risk[name]
        ),
        "calibration_slope": lambda name: calibration.calibration_slope(at, pseudo(), risk[name]),
        "aalen_johansen": lambda _: observed(),
    }


def _attempt(
    recipe: Callable[[str], Estimate], models: Collection[str]
) -> dict[str, Estimate | Undefined]:
    results: dict[str, Estimate | Undefined] = {}
    for name in models:
        try:
            results[name] = recipe(name)
        except Undefined as reason:
            results[name] = Undefined(str(reason))  # without the traceback and its arrays
    return results


def _check_times(times: np.ndarray) -> None:
    if len(times) < FEWEST_TIMES:
        raise Undefined(f"it needs risks at {FEWEST_TIMES} or more times")


def _c_td(
    sample: Sample, cause: int, by_time: dict[str, np.ndarray], times: np.ndarray, name: str
) -> Estimate:
    _check_times(times)
    return discrimination.c_td(sample, cause, by_time[name][cause - 1].T, times)


class _Integrals:
    """Running means of the Brier score over time. An array holds a value, then its influences."""

    def __init__(self, times: np.ndarray) -> None:
        self._times, self._shares = times, brier.time_shares(times)
        self._sums: dict[int, dict[str, np.ndarray]] = defaultdict(dict)

    def add(self, cause: int, step: int, scores: dict[str, Estimate]) -> None:
        for name, (value, influence) in scores.items():
            term = self._shares[step] * np.append(value, [] if influence is None else influence)
            self._sums[cause][name] = self._sums[cause].get(name, 0) + term

    def rows(self) -> Iterator[Row]:
        for cause, sums in self._sums.items():
            yield Key("integrated_brier", cause), _attempt(partial(self._mean, [cause]), sums)
        yield Key(MAIN), _attempt(partial(self._mean, list(self._sums)), self._sums[1])

    def _mean(self, causes: list[int], name: str) -> Estimate:
        _check_times(self._times)
        mean = np.mean([self._sums[cause][name] for cause in causes], axis=0)
        return Estimate(float(mean[0]), mean[1:] if len(mean) > 1 else None)
