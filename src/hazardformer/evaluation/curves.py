"""Tables behind the plots: each person's weight, ROC curves and calibration curves."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from hazardformer.evaluation.benefit import incidence_among
from hazardformer.evaluation.checks import checked
from hazardformer.evaluation.intervals import limits, variance
from hazardformer.evaluation.sample import Horizon, Sample
from hazardformer.survival.outcomes import Cause, Outcomes
from hazardformer.survival.risk_sets import RiskSets

Causes = Sequence[Cause] | None


def augment(y: Any, risk: Any, times: Any, causes: Causes = None) -> pd.DataFrame:
    """Return each person's risk, outcome and censoring weight, for each cause and time.

    Arguments are as for `evaluate`. `outcome` is 1 for a case, 0 for a control, and missing
    for someone censored by then, whose weight is 0. `id` is that column of `y`, or its index.
    """
    frame = pd.DataFrame(y)
    ids = np.asarray(frame.get("id", frame.index))

    def table(at: Horizon, cause: int, now: np.ndarray) -> pd.DataFrame:
        outcome = pd.arrays.IntegerArray(at.cases(cause).astype(np.int8), at.weight == 0)
        back = np.empty(len(now), int)
        back[at.sample.order] = np.arange(len(now))
        columns = {"risk": now[back], "outcome": outcome[back], "weight": at.weight[back]}
        return pd.DataFrame({"id": ids} | columns)

    return _for_each(table, y, risk, times, causes)[
        ["id", "cause", "time", "risk", "outcome", "weight"]
    ]


def roc_curves(
    y: Any, risk: Any, times: Any, causes: Causes = None, fold: np.ndarray | None = None
) -> pd.DataFrame:
    """Return sensitivity against the false positive rate, in steps of 1%, averaged over folds."""
    rates = np.linspace(0, 1, 101)

    def table(at: Horizon, cause: int, now: np.ndarray) -> pd.DataFrame:
        curves, shares = [], []
        for rows in at.sample.folds:
            case, weight = at.cases(cause)[rows], at.weight[rows]
            if pairs := weight[case].sum() * weight[~case].sum():
                curves.append(
                    np.interp(rates, *roc_curve(case, now[rows], sample_weight=weight)[:2])
                )
                shares.append(pairs)
        mean = np.average(curves, axis=0, weights=shares) if curves else np.nan
        return pd.DataFrame({"false_positive_rate": rates, "sensitivity": mean}).dropna()

    return _for_each(table, y, risk, times, causes, fold)


def calibration_curves(y: Any, risk: Any, times: Any, causes: Causes = None) -> pd.DataFrame:
    """Return the mean predicted and the observed (Aalen-Johansen) risk in up to ten groups."""

    def table(at: Horizon, cause: int, now: np.ndarray) -> pd.DataFrame:
        count = int(np.clip(len(now) // 50, 2, 10))
        group, records = np.searchsorted(np.quantile(now, np.arange(1, count) / count), now), []
        for chosen in (group == k for k in np.unique(group)):
            value, influence = incidence_among(at, cause, chosen)
            se = np.sqrt(variance(np.array([influence])).item())
            records.append((chosen.sum(), now[chosen].mean(), value, se))
        groups = pd.DataFrame(records, columns=["people", "predicted", "value", "se"])
        groups = limits(groups.assign(metric="aalen_johansen", cases=0), len(now) // len(groups))
        return groups.drop(columns=["metric", "cases", "se"]).rename(columns={"value": "observed"})

    return _for_each(table, y, risk, times, causes)


def incidence_curves(outcomes: Outcomes, times: np.ndarray) -> pd.DataFrame:
    """Return the Aalen-Johansen estimate of each cause, counted from 1, with its interval.

    The variance is the delta method's, which takes one pass for all times.
    """
    life, parts = RiskSets(outcomes), []
    n, ended, before = life.at_risk.astype(float), life.events.sum(0), life.survival[:-1]
    spread, at = ended / (n * np.maximum(n - ended, 1)), life.passed(times)

    def total(terms: np.ndarray) -> np.ndarray:
        return np.append(0, terms.cumsum())[at]

    for k, (events, curve) in enumerate(zip(life.events, life.incidence, strict=True)):
        own, value, then = before * events / n**2, curve[at], curve[1:]
        variance = value**2 * total(spread) - 2 * value * total(spread * then + own)
        variance += total(spread * then**2 + own * (2 * then + before * (n - events) / n))
        parts.append(
            pd.DataFrame(
                {"cause": k + 1, "time": times, "value": value, "se": np.sqrt(variance.clip(0))}
            )
        )
    table = limits(pd.concat(parts).assign(metric="aalen_johansen", cases=0), len(outcomes))
    return table.drop(columns=["metric", "cases"])


def follow_up(sample: Sample, times: np.ndarray) -> pd.DataFrame:
    """Return the number at risk, the censoring survival, and the weights over time."""
    records = [
        (at.time, sample.G[at.index], np.count_nonzero(at.weight), at.weight.sum(), at.weight.max())
        for at in (Horizon(sample, time) for time in times)
    ]
    names = ["time", "censoring_survival", "people_scored", "sum_of_weights", "largest_weight"]
    table = pd.DataFrame(records, columns=names)
    table.insert(1, "at_risk", sample.table.number_at_risk(times))
    return table


def _for_each(
    table: Callable[[Horizon, int, np.ndarray], pd.DataFrame],
    y: Any,
    risk: Any,
    times: Any,
    causes: Causes,
    fold: np.ndarray | None = None,
) -> pd.DataFrame:
    outcomes, risks, times = checked(y, {"model": risk}, times, causes)
    sample, risk = Sample(outcomes, fold), risks["model"]
    parts = {
        (outcomes.causes[k], time): table(Horizon(sample, time), k + 1, risk[sample.order, k, j])
        for k in range(risk.shape[1])
        for j, time in enumerate(times)
    }
    return (
        pd.concat(parts, names=["cause", "time"])
        .reset_index(["cause", "time"])
        .reset_index(drop=True)
    )
