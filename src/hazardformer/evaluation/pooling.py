"""Scores at several landmarks, and over all of them together.

Each landmark l has its own people, censoring weights and score S[l]. The pooled score is::

    S = sum of W[l] S[l] / sum of W[l],   W[l] = sum over the people i of u[l, i]

For a Brier score, u is a person's sampling weight times the number of times that the landmark is
scored at, so every prediction counts once. For an AUC, u is the sampling weight of a case. A
person's influences at all landmarks are added up, so each person is one unit in an interval.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.estimates import NO_COVARIATES, Key, Row, estimates
from hazardformer.evaluation.metrics import METRICS
from hazardformer.evaluation.metrics.auc import AUC
from hazardformer.evaluation.metrics.brier import BRIER
from hazardformer.evaluation.metrics.brier_null import BRIER_NULL
from hazardformer.evaluation.metrics.integrated_brier import INTEGRATED_BRIER
from hazardformer.evaluation.metrics.ipa import IPA
from hazardformer.evaluation.metrics.mean_integrated_brier import MEAN_INTEGRATED_BRIER
from hazardformer.evaluation.sample import Estimate, ratio
from hazardformer.evaluation.tabulation import PooledScores, tabulate

_OVER_ALL_TIMES = (INTEGRATED_BRIER, MEAN_INTEGRATED_BRIER)
_AT_HORIZONS = (BRIER, BRIER_NULL, IPA, AUC, METRICS["oe_ratio"], METRICS["calibration_slope"])


def pool(by_landmark: Mapping[float, Assessment]) -> PooledScores:
    """Score each landmark, and all together. Everyone must be among those of the earliest."""
    earliest = by_landmark[min(by_landmark)]
    means = _WeightedMeans(earliest)
    tables = []
    notes = []
    has_event = np.zeros((len(earliest.risks.causes), earliest.sample.n), bool)
    estimated = np.zeros(len(has_event))
    for landmark, part in sorted(by_landmark.items()):
        places = means.places(part)
        last = part.sample.at(part.risks.times[-1])
        rows = list(_estimates(part))
        for key, results in rows:
            if key.metric in _OVER_ALL_TIMES:
                means.add(key, results, places, len(part.risks.times))
            elif key.metric is AUC and key.time == last.time:
                means.add(Key(AUC, key.cause), results, places, last.status(key.cause))
        for cause, marks in enumerate(has_event, start=1):
            marks[places] |= last.cases(cause)
            estimated[cause - 1] += part.sample.estimated_cases(cause)
        table = _with_counts(tabulate(rows, part.sample, part.refitting).metrics, part)
        tables.append(table.assign(landmark=float(landmark))[["landmark", *table.columns]])
        notes.append(part.censoring.assumption)

    scores = tabulate(means.rows(), earliest.sample, earliest.refitting)
    units_with_event = np.count_nonzero(earliest.sample.outcomes.by_cluster(has_event), axis=1)
    units_with_event = np.minimum(units_with_event, estimated).round().astype(int)
    return PooledScores(
        metrics=scores.metrics,
        differences=scores.differences,
        net_benefit=scores.net_benefit,
        net_benefit_differences=scores.net_benefit_differences,
        notes=list(dict.fromkeys(filter(None, notes))),
        events=dict(zip(map(str, earliest.risks.causes), units_with_event.tolist(), strict=True)),
        by_landmark=pd.concat(tables, ignore_index=True),
    )


class _WeightedMeans:
    """Collects the landmarks' estimates, with influences in the order of one sample of everyone."""

    def __init__(self, everyone: Assessment) -> None:
        self._ids = everyone.y.index[everyone.sample.order]
        self._weight = everyone.sample.weight
        # For each figure and model: the sums of W S and of W, each followed by its influences.
        self._sums: dict[Key, dict[str, np.ndarray]] = defaultdict(dict)

    def places(self, part: Assessment) -> np.ndarray:
        """Return where the people of a landmark's sample are among everyone."""
        return self._ids.get_indexer(part.y.index[part.sample.order])

    def add(self, key: Key, results: Mapping, places: np.ndarray, counts: int | np.ndarray) -> None:
        """Take one landmark's estimates, in which each person `counts` so many times."""
        everyone = len(self._ids)
        weight = self._weight[places] * counts
        total = weight.sum() / everyone
        for name, result in results.items():
            if isinstance(result, Estimate):
                sums = self._sums[key].setdefault(name, np.zeros((2, 1 + everyone)))
                sums[:, 0] += total * result.value, total
                sums[0, 1 + places] += weight.mean() * result.influence + weight * result.value
                sums[1, 1 + places] += weight

    def rows(self) -> Iterator[Row]:
        """Yield the pooled estimates."""
        for key, by_model in self._sums.items():
            yield key, {name: _ratio_of(*sums) for name, sums in by_model.items()}


def _estimates(part: Assessment) -> Iterator[Row]:
    """Yield the scores over all times, and those at the horizons and at the last time."""
    risks = part.risks
    yield from estimates(part.sample, risks.by_model, risks.times, _OVER_ALL_TIMES)
    shown = np.isin(risks.times, [*part.horizons, risks.times[-1]])
    by_model = {name: risk[..., shown] for name, risk in risks.by_model.items()}
    # The Brier scores of each time and model, summed over the causes.
    errors: dict[float | None, dict[str, np.ndarray]] = defaultdict(dict)
    for key, results in estimates(part.sample, by_model, risks.times[shown], _AT_HORIZONS):
        if key.metric in (BRIER, BRIER_NULL):
            own = results if key.metric is BRIER else {NO_COVARIATES: next(iter(results.values()))}
            for name, result in own.items():
                assert isinstance(result, Estimate)
                term = np.append(result.value, np.asarray(result.influence))
                errors[key.time][name] = errors[key.time].get(name, 0) + term
        if key.metric is not BRIER_NULL:
            yield key, results
    for time, sums in errors.items():
        null = sums.pop(NO_COVARIATES)
        if null[0] > 0:
            yield (
                Key(IPA, 0, time),
                {name: _ratio_of(null - own, null) for name, own in sums.items()},
            )


def _ratio_of(numerator: np.ndarray, denominator: np.ndarray) -> Estimate:
    """Divide two estimates, each given as a value followed by its influences."""
    return ratio(*(Estimate(float(own[0]), own[1:]) for own in (numerator, denominator)))


def _with_counts(metrics: pd.DataFrame, part: Assessment) -> pd.DataFrame:
    """Add the number of `people`, and of `events` of each row's cause, or of any, by its time."""
    sample = part.sample
    codes = {cause: [code] for code, cause in enumerate(part.risks.causes, start=1)}
    any_cause = list(range(1, len(codes) + 1))
    rows = metrics.assign(time=metrics["time"].fillna(part.risks.times[-1]))
    events = np.zeros(len(rows), int)
    for cause, own in [*codes.items(), (None, any_cause)]:
        chosen = (rows["cause"].isna() if cause is None else rows["cause"] == cause).to_numpy()
        event_times = sample.time[np.isin(sample.event, own)]
        events[chosen] = np.searchsorted(event_times, rows["time"][chosen], "right")
    return rows.assign(people=sample.n, events=events)
