"""Tables of scores with their intervals: the one implementation behind every interface."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed
from hazardformer.evaluation.checks import checked
from hazardformer.evaluation.estimates import METRICS, NO_COVARIATES, Key, Row, estimates
from hazardformer.evaluation.intervals import CORRECTED, Refitting, limits, paired, variance
from hazardformer.evaluation.sample import Estimate, Sample
from hazardformer.survival.outcomes import Cause, Outcomes

Intervals = Literal["influence", "bootstrap"] | None
COLUMNS = ["model", "metric", "cause", "time", "value", "lower", "upper"]
RESAMPLES = 200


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
        Why figures were left out.
    """

    metrics: pd.DataFrame
    differences: pd.DataFrame
    net_benefit: pd.DataFrame
    net_benefit_differences: pd.DataFrame
    notes: list[str]


def evaluate(
    y: Any,
    risk: Any,
    times: Any,
    causes: Sequence[Cause] | None = None,
    metrics: Collection[str] = METRICS,
    intervals: Intervals = "influence",
) -> pd.DataFrame:
    """Score predicted risks, from any model, against censored outcomes.

    Parameters
    ----------
    y : DataFrame
        Columns `time` and `event`, where 0 is censored.
    risk : array (people, causes, times)
        Cumulative incidence, in the order of `y`.
    times : array
        The times of the last axis.
    causes : list, optional
        The labels of the second axis. By default those of `y`, sorted.
    metrics : list of str
        Which metrics to compute.
    intervals : "influence", "bootstrap" or None
        How to find the 95% intervals.

    Returns
    -------
    DataFrame
        metric, cause, time, value, lower, upper. A figure without a value is left out, and a
        warning says why.
    """
    scores = compare(y, {"model": risk}, times, causes, metrics, intervals, decision_times=())
    for note in scores.notes:
        warnings.warn(note, stacklevel=2)
    return scores.metrics[COLUMNS[1:]]


def compare(
    y: Any,
    risks: Mapping[str, Any],
    times: Any,
    causes: Sequence[Cause] | None = None,
    metrics: Collection[str] = METRICS,
    intervals: Intervals = "influence",
    decision_times: Collection[float] | None = None,
    refitting: Refitting | None = None,
    seed: int = 0,
) -> Scores:
    """Score several models, named by the keys of `risks`, and their paired differences.

    Arguments are as for `evaluate`. Decision curves come at `decision_times`, by default the
    last time. `refitting` describes cross-validated risks, and `seed` fixes the bootstrap.
    """
    if unknown := set(metrics) - set(METRICS):
        raise InputError(f"There is no metric {listed(unknown)}. Choose from {', '.join(METRICS)}.")
    if intervals not in ("influence", "bootstrap", None):
        raise InputError("`intervals` must be 'influence', 'bootstrap' or None.")
    outcomes, arrays, times = checked(y, risks, times, causes)
    refitting = refitting or Refitting()
    fold, deciding = refitting.fold, times[-1:] if decision_times is None else decision_times
    sample = Sample(outcomes, fold, errors=intervals == "influence")

    def resampled(rows: np.ndarray) -> Iterable[Row]:
        drawn = Sample(outcomes[rows], None if fold is None else fold[rows], errors=False)
        return estimates(drawn, {n: r[rows] for n, r in arrays.items()}, times, metrics, deciding)

    resamples = _bootstrap(resampled, sample.n, seed) if intervals == "bootstrap" else None
    rows = estimates(sample, arrays, times, metrics, deciding)
    return tabulate(rows, sample, refitting.inflation, resamples)


def _bootstrap(
    score: Callable[[np.ndarray], Iterable[Row]], people: int, seed: int
) -> dict[Key, list[dict[str, float]]]:
    random, values = np.random.default_rng(seed), defaultdict(list)
    for _ in range(RESAMPLES):
        for key, results in score(random.integers(people, size=people)):
            values[key].append({n: e.value for n, e in results.items() if isinstance(e, Estimate)})
    return values


def tabulate(
    rows: Iterable[Row],
    sample: Sample,
    inflation: float,
    resamples: dict[Key, list[dict[str, float]]] | None = None,
) -> Scores:
    """Reduce estimates to tables, dropping each influence as soon as it is used."""
    own, pairs, gaps = [], [], defaultdict(list)
    cases_so_far = np.pad(sample.table.events.cumsum(1), ((1, 0), (1, 0)))
    for key, results in rows:
        found = {name: result for name, result in results.items() if isinstance(result, Estimate)}
        for name in results.keys() - found.keys() - {NO_COVARIATES}:
            gaps[key.metric, str(results[name])].append((name, key))
        influences = [
            estimate.influence for estimate in found.values() if estimate.influence is not None
        ]
        if resamples is not None:
            variances = paired(
                pd.DataFrame(resamples[key], columns=list(found)).astype(float).cov().to_numpy()
            )
        elif sample.errors and influences:
            variances = variance(np.stack(influences), sample.fold)
            variances *= sample.n / max(sample.n - (key.metric in CORRECTED), 1)
        else:
            variances = np.full((len(found), len(found)), np.nan)
        se, names = np.sqrt(inflation * variances), list(found)
        cases = cases_so_far[key.cause, -1 if key.time is None else sample.table.passed(key.time)]
        own += [
            (n, *key, found[n].value, se[i, i], cases)
            for i, n in enumerate(names)
            if n != NO_COVARIATES
        ]
        if key.metric not in ("brier_null", "aalen_johansen", "censoring_survival"):
            pairs += [
                (a, b, *key, found[a].value - found[b].value, se[i, j], cases)
                for (i, a), (j, b) in combinations(enumerate(names), 2)
            ]
    metrics, benefit = _frames(own, ["model"], sample.outcomes)
    differences, gains = _frames(pairs, ["model", "reference"], sample.outcomes)
    notes = [_note(*gap, where, sample.outcomes.causes) for gap, where in gaps.items()]
    return Scores(metrics, differences, benefit, gains, notes)


def _frames(
    records: list[tuple], names: list[str], outcomes: Outcomes
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table of metrics and that of net benefit."""
    table = pd.DataFrame(records, columns=[*names, *Key._fields, "value", "se", "cases"])
    table = limits(
        table.astype(dict.fromkeys(["time", "value", "se"], float)),
        len(outcomes),
        difference=len(names) > 1,
    )
    table = table.sort_values([*names, "metric", "cause", "time"], kind="stable")
    table["cause"] = np.array([None, *outcomes.causes], object)[table["cause"].to_numpy(int)]
    curves = table["metric"] == "net_benefit"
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
