"""From estimates to tables with intervals."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd

from hazardformer.common.errors import listed
from hazardformer.evaluation.estimates import NO_COVARIATES, Key, Row
from hazardformer.evaluation.intervals import (
    Refitting,
    between_folds,
    multiplier,
    paired,
    symmetric,
    variance,
)
from hazardformer.evaluation.metric import Metric
from hazardformer.evaluation.metrics.net_benefit import NET_BENEFIT
from hazardformer.evaluation.sample import Estimate, NoSpread, Sample
from hazardformer.survival.outcomes import Cause, effective_size

COLUMNS = ["model", "metric", "cause", "time", "value", "lower", "upper"]
UNNAMED_MODEL = "model"  # the name of risks that come without one
Resamples = dict[Key, list[dict[str, float]]]


@dataclass(frozen=True)
class Scores:
    """The result of `compare`.

    Attributes
    ----------
    metrics : DataFrame
        model, metric, cause, time, value, lower, upper and the standard error `se`.
    differences : DataFrame
        The same for `model` minus `reference`, paired on the same people.
    net_benefit, net_benefit_differences : DataFrame
        The decision curves, with a column `threshold`.
    notes : list of str
        Why any figure is left out, what the scores assume, and any doubt about the input.
    events : dict
        The number of people, or clusters, with each cause by the last time. Keys are text.
    censoring : list of str
        The covariates of the model of censoring. Without any, weights are marginal.
    """

    metrics: pd.DataFrame
    differences: pd.DataFrame
    net_benefit: pd.DataFrame
    net_benefit_differences: pd.DataFrame
    notes: list[str]
    events: dict[str, int] = field(default_factory=dict)
    censoring: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PooledScores(Scores):
    """The integrated Brier scores, and the AUC at the last time, over all landmarks together.

    `by_landmark` has each `landmark`'s own metrics, and the `people` and `events` behind each. A
    score over all times has the last of them as its `time`.
    """

    by_landmark: pd.DataFrame = field(default_factory=pd.DataFrame)


def tabulate(
    rows: Iterable[Row], sample: Sample, refitting: Refitting, resamples: Resamples | None = None
) -> Scores:
    """Reduce estimates to tables, dropping each influence as soon as it is used."""
    own_records = []
    pair_records = []
    left_out = defaultdict(list)
    for key, results in rows:
        found = {}
        for name, result in results.items():
            if isinstance(result, Estimate):
                found[name] = result
            elif len(results) == 1 or not isinstance(result, NoSpread):
                # Among several models, one without covariates is meant to have no spread.
                left_out[key.metric.name, str(result)].append((name, key))
        if not found:
            continue
        se = np.sqrt(_variances(key, found, sample, refitting, resamples))
        cases = _effective_cases(key, sample) if key.metric.ranks else np.inf
        if key.cause:
            cases = min(cases, sample.estimated_cases(key.cause))
        for i, (name, estimate) in enumerate(found.items()):
            if name != NO_COVARIATES:
                own_records.append((name, *key, estimate.value, se[i, i], cases))
        if key.metric.best is not None:
            for (i, a), (j, b) in combinations(enumerate(found), 2):
                pair_records.append((a, b, *key, found[a].value - found[b].value, se[i, j], cases))
    metrics, benefit = _tables(own_records, sample, are_differences=False)
    differences, benefit_differences = _tables(pair_records, sample, are_differences=True)
    causes = sample.outcomes.causes
    notes = [_note(metric, reason, where, causes) for (metric, reason), where in left_out.items()]
    return Scores(metrics, differences, benefit, benefit_differences, notes)


def _variances(
    key: Key,
    found: dict[str, Estimate],
    sample: Sample,
    refitting: Refitting,
    resamples: Resamples | None,
) -> np.ndarray:
    """Return the models' variances on the diagonal, and elsewhere those of their differences."""
    outcomes = sample.outcomes
    inflation = refitting.factors(list(found), [None, *outcomes.causes][key.cause])
    if resamples is not None:
        values = pd.DataFrame(resamples[key], columns=list(found)).astype(float)
        return inflation * paired(values.cov().to_numpy())
    if not sample.errors:
        return inflation * np.nan
    influence = np.array([estimate.influence for estimate in found.values()])
    variances = inflation * variance(influence, outcomes)
    if key.metric.bessel and outcomes.is_simple_sample and sample.n > 1:
        variances *= sample.n / (sample.n - 1)
    if len(sample.folds) == 1:
        return variances
    if key.metric.ranks:  # each pair is in the influences of both its people
        influence = influence / 2
    elif key.metric.is_calibration:
        # A fold with more events leaves fewer for its model to expect.
        influence = influence / refitting.inflation
    return np.maximum(variances, between_folds(influence, sample.fold))


def _effective_cases(key: Key, sample: Sample) -> float:
    """Return the effective number of cases behind a figure."""
    end = None if key.time is None else np.searchsorted(sample.time, key.time, "right")
    return effective_size(sample.weight[:end][sample.event[:end] == key.cause])


def _tables(
    records: list[tuple], sample: Sample, are_differences: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table of metrics and that of net benefit."""
    models = ["model", "reference"] if are_differences else ["model"]
    table = pd.DataFrame(records, columns=[*models, *Key._fields, "value", "se", "cases"])
    table = table.astype(dict.fromkeys(["time", "value", "se", "cases"], float))
    metrics = set(table["metric"])
    table["metric"] = pd.Series([metric.name for metric in table["metric"]], dtype=object)
    # A difference always gets a symmetric interval.
    table["lower"], table["upper"] = _limits(table, sample, () if are_differences else metrics)
    table = table.sort_values([*models, "metric", "cause", "time"], kind="stable")
    labels = np.array([None, *sample.outcomes.causes], object)
    table["cause"] = labels[table["cause"].to_numpy(int)]

    is_benefit = table["metric"] == NET_BENEFIT.name
    figures = ["value", "lower", "upper", "se"]
    scores = table.loc[~is_benefit, [*models, "metric", "cause", "time", *figures]]
    benefit = table.loc[is_benefit, [*models, "cause", "time", "threshold", *figures]]
    return scores.reset_index(drop=True), benefit.reset_index(drop=True)


def _limits(
    table: pd.DataFrame, sample: Sample, metrics: Iterable[Metric]
) -> tuple[np.ndarray, np.ndarray]:
    """Return 95% limits: of their own kind for these `metrics`, and symmetric for the rest."""
    value, se, cases = (table[name].to_numpy() for name in ("value", "se", "cases"))
    z = multiplier(sample.outcomes, cases)
    size = np.minimum(cases, sample.outcomes.effective_size)
    limits = symmetric(value, se, z, size)
    for metric in metrics:
        own = table["metric"].to_numpy() == metric.name
        limits[:, own] = metric.interval(value[own], se[own], z[own], size[own]).clip(*metric.range)
    return np.minimum(limits[0], value), np.maximum(limits[1], value)


def _note(metric: str, reason: str, where: list[tuple[str, Key]], causes: list[Cause]) -> str:
    """Say for which models, causes and times a metric is left out, and why."""
    models = sorted({name for name, _ in where} - {UNNAMED_MODEL})
    codes = sorted({key.cause for _, key in where} - {0})
    times = sorted({key.time for _, key in where if key.time is not None})
    subject = metric
    if models:
        subject += f" of {listed(models, 6)}"
    if codes:
        subject += f" for cause {listed(causes[code - 1] for code in codes)}"
    if times:
        subject += f" at time {listed(f'{time:g}' for time in times)}"
    return f"{subject} is left out: {reason}."
