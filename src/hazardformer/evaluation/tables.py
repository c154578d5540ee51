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
    effective_number,
    multiplier,
    paired,
    symmetric,
    variance,
)
from hazardformer.evaluation.metrics.net_benefit import NET_BENEFIT
from hazardformer.evaluation.sample import Estimate, NoSpread, Sample
from hazardformer.survival.outcomes import Cause

COLUMNS = ["model", "metric", "cause", "time", "value", "lower", "upper"]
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
        Why figures, or covariates of censoring, were left out, and any doubt about the input.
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


def tabulate(
    rows: Iterable[Row], sample: Sample, refitting: Refitting, resamples: Resamples | None = None
) -> Scores:
    """Reduce estimates to tables, dropping each influence as soon as it is used."""
    own, pairs, gaps = [], [], defaultdict(list)
    for key, results in rows:
        found = {name: result for name, result in results.items() if isinstance(result, Estimate)}
        for name in results.keys() - found.keys() - {NO_COVARIATES}:
            if len(results) == 1 or not isinstance(results[name], NoSpread):
                gaps[key.metric.name, str(results[name])].append((name, key))
        if not found:
            continue
        se, names = np.sqrt(_variances(key, found, sample, refitting, resamples)), list(found)
        cases = _cases(key, sample) if key.metric.ranks else np.inf
        own += [
            (n, *key, found[n].value, se[i, i], cases)
            for i, n in enumerate(names)
            if n != NO_COVARIATES
        ]
        if key.metric.best is not None:
            pairs += [
                (a, b, *key, found[a].value - found[b].value, se[i, j], cases)
                for (i, a), (j, b) in combinations(enumerate(names), 2)
            ]
    metrics, benefit = _frames(own, ["model"], sample)
    differences, gains = _frames(pairs, ["model", "reference"], sample)
    notes = [_note(*gap, where, sample.outcomes.causes) for gap, where in gaps.items()]
    return Scores(metrics, differences, benefit, gains, notes)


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
    corrected = key.metric.bessel and outcomes.weight is None and outcomes.cluster is None
    variances = inflation * variance(influence, outcomes) * sample.n / max(sample.n - corrected, 1)
    if len(sample.folds) == 1:
        return variances
    if key.metric.ranks:  # each pair is in the influences of both its people
        influence = influence / 2
    elif key.metric.best in (0, 1):  # a fold with more events leaves fewer for its model to expect
        influence = influence / refitting.inflation
    return np.maximum(variances, between_folds(influence, sample.fold))


def _cases(key: Key, sample: Sample) -> float:
    """Return the effective number of cases behind a figure."""
    reached = slice(None if key.time is None else np.searchsorted(sample.time, key.time, "right"))
    return effective_number(sample.weight[reached][sample.event[reached] == key.cause])


def _frames(
    records: list[tuple], names: list[str], sample: Sample
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table of metrics and that of net benefit."""
    table = pd.DataFrame(records, columns=[*names, *Key._fields, "value", "se", "cases"])
    table = table.astype(dict.fromkeys(["time", "value", "se", "cases"], float))
    value, se, cases = (table[name].to_numpy() for name in ("value", "se", "cases"))
    metrics, table["metric"] = set(table["metric"]), [metric.name for metric in table["metric"]]
    z, size = multiplier(sample.outcomes, cases), np.minimum(cases, effective_number(sample.weight))
    bounds = symmetric(value, se, z, size)
    for metric in metrics if names == ["model"] else ():
        own = table["metric"].to_numpy() == metric.name
        bounds[:, own] = metric.interval(value[own], se[own], z[own], size[own]).clip(*metric.range)
    table = table.assign(lower=np.minimum(bounds[0], value), upper=np.maximum(bounds[1], value))
    table = table.astype({"metric": object}).sort_values(
        [*names, "metric", "cause", "time"], kind="stable"
    )
    table["cause"] = np.array([None, *sample.outcomes.causes], object)[table["cause"].to_numpy(int)]
    curves = table["metric"] == NET_BENEFIT.name
    columns = [*names, *COLUMNS[1:], "se"]
    benefit = table.loc[curves, [*names, "cause", "time", "threshold", *columns[-4:]]]
    return table.loc[~curves, columns].reset_index(drop=True), benefit.reset_index(drop=True)


def _note(metric: str, reason: str, where: list[tuple[str, Key]], causes: list[Cause]) -> str:
    models = sorted({name for name, _ in where} - {"model"})
    which = sorted({key.cause for _, key in where} - {0})
    times = sorted({key.time for _, key in where if key.time is not None})
    places = [
        f" of {listed(models, 6)}" * bool(models),
        f" for cause {listed(causes[cause - 1] for cause in which)}" * bool(which),
        f" at time {listed(f'{time:g}' for time in times)}" * bool(times),
    ]
    return f"{metric}{''.join(places)} is left out: {reason}."
