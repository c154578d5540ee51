"""Tables behind the plots: each person's weight, and curves of ROC, calibration and incidence."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from hazardformer.evaluation.between_waves import as_recorded
from hazardformer.evaluation.checks import checked_censoring, checked_risks
from hazardformer.evaluation.intervals import effective_number, multiplier, variance, wilson
from hazardformer.evaluation.metric import Prediction, Target
from hazardformer.evaluation.sample import Horizon, Sample
from hazardformer.survival.aalen_johansen import AalenJohansenCurve, steady_start
from hazardformer.survival.outcomes import Cause, Outcomes, outcome_table

Causes = Sequence[Cause] | None
Curve = Callable[[Prediction], pd.DataFrame]


def augment(
    y: Any, risk: Any, times: Any, causes: Causes = None, censoring: Any = None
) -> pd.DataFrame:
    """Return each person's risk, outcome and weight, for each cause and time.

    Arguments are as for `evaluate`. `outcome` is 1 for a case, 0 for a control, and missing
    for someone censored by then, whose weight is 0. The weight is that for censoring times any
    sampling weight, scaled to a mean of 1. `id` is that column of `y`, or its index.
    """
    frame = outcome_table(y)
    return _checked(people(frame.get("id", frame.index)), y, risk, times, causes, censoring)


def roc_curves(
    y: Any,
    risk: Any,
    times: Any,
    causes: Causes = None,
    fold: np.ndarray | None = None,
    censoring: Any = None,
) -> pd.DataFrame:
    """Return sensitivity against the false positive rate, in steps of 1%, averaged over folds."""
    return _checked(roc, y, risk, times, causes, censoring, fold)


def calibration_curves(
    y: Any, risk: Any, times: Any, causes: Causes = None, censoring: Any = None
) -> pd.DataFrame:
    """Return the mean predicted and the observed risk in up to ten groups."""
    return _checked(calibration, y, risk, times, causes, censoring)


def people(ids: pd.Index | pd.Series) -> Curve:
    """Return what makes the rows of `augment`, for people with these ids."""

    def table(prediction: Prediction) -> pd.DataFrame:
        at = prediction.target.at
        outcome = pd.arrays.IntegerArray(prediction.target.cases.astype(np.int8), ~at.known)
        back = np.empty(len(ids), int)
        back[at.sample.order] = np.arange(len(ids))
        columns = {
            "risk": prediction.risk[back],
            "outcome": outcome[back],
            "weight": at.weight[back],
        }
        return pd.DataFrame({"id": np.asarray(ids)} | columns)

    return table


def roc(prediction: Prediction) -> pd.DataFrame:
    """Return one curve of `roc_curves`."""
    at, rates, curves, shares = prediction.target.at, np.linspace(0, 1, 101), [], []
    for rows in at.sample.folds:
        case, weight = prediction.target.cases[rows], at.weight[rows]
        if pairs := weight[case].sum() * weight[~case].sum():
            points = roc_curve(case, prediction.risk[rows], sample_weight=weight)[:2]
            curves.append(np.interp(rates, *points))
            shares.append(pairs)
    mean = np.average(curves, axis=0, weights=shares) if curves else np.nan
    return pd.DataFrame({"false_positive_rate": rates, "sensitivity": mean}).dropna()


def calibration(prediction: Prediction) -> pd.DataFrame:
    """Return one curve of `calibration_curves`. Its groups have equal sampling weight."""
    at, risk = prediction.target.at, prediction.risk
    outcomes, weight = at.sample.outcomes, at.sample.weight
    count = int(np.clip(effective_number(weight) // 50, 2, 10))
    cuts = (
        np.quantile(risk, np.arange(1, count) / count, method="inverted_cdf", weights=weight)
        if outcomes.weight is not None
        else np.quantile(risk, np.arange(1, count) / count)
    )
    group, records = np.searchsorted(cuts, risk), []
    for chosen in (group == k for k in np.unique(group)):
        value, influence = at.incidence_among(prediction.target.cause, chosen)
        se = _error(influence, outcomes)
        predicted = np.average(risk[chosen], weights=weight[chosen])
        records.append((chosen.sum(), predicted, value, se, effective_number(weight[chosen])))
    number, predicted, observed, se, size = map(np.array, zip(*records, strict=True))
    lower, upper = wilson(observed, se, multiplier(outcomes), size)
    return pd.DataFrame(
        {
            "people": number,
            "predicted": predicted,
            "observed": observed,
            "lower": lower,
            "upper": upper,
        }
    )


def at_thresholds(thresholds: Sequence[float]) -> Curve:
    """Return what makes `threshold, metric, value, lower, upper`, for acting above each risk.

    The metrics are the share `flagged`, `sensitivity`, `specificity`, and the predictive values
    `ppv` and `npv`. Controls are those of the AUC. A share of nobody is left out.
    """

    def table(prediction: Prediction) -> pd.DataFrame:
        at, cases, records = prediction.target.at, prediction.target.cases, []
        outcomes = at.sample.outcomes
        for threshold in thresholds:
            flagged = prediction.risk > threshold
            shares = {"flagged": (at.sample.mean(flagged), at.sample.weight)} | {
                name: (at.share(who, among), at.weight[among])
                for name, who, among in (
                    ("sensitivity", flagged, cases),
                    ("specificity", ~flagged, ~cases),
                    ("ppv", cases, flagged),
                    ("npv", ~cases, ~flagged),
                )
                if at.known[among].any()
            }
            for name, ((value, influence), weights) in shares.items():
                se, size = _error(influence, outcomes), np.array(effective_number(weights))
                limits = wilson(np.array(value), se, multiplier(outcomes), size)
                records.append((threshold, name, value, *limits))
        return pd.DataFrame(records, columns=["threshold", "metric", "value", "lower", "upper"])

    return table


def incidence_curves(outcomes: Outcomes, times: np.ndarray) -> pd.DataFrame:
    """Return the Aalen-Johansen estimate of each cause, counted from 1, with its interval.

    Under delayed entry it is on the outcomes' own scale, for someone event-free at `steady_start`.
    """
    curve = AalenJohansenCurve(
        outcomes, -np.inf if outcomes.entry is None else steady_start(outcomes)
    )
    value, se = curve.at(times).ravel(), curve.standard_errors(times).ravel()
    lower, upper = wilson(
        value, se, multiplier(outcomes), np.array(effective_number(outcomes.weights))
    )
    index = pd.MultiIndex.from_product(
        [range(1, len(outcomes.causes) + 1), times], names=["cause", "time"]
    )
    return pd.DataFrame(
        {"value": value, "se": se, "lower": lower, "upper": upper}, index
    ).reset_index()


def follow_up(sample: Sample, times: np.ndarray) -> pd.DataFrame:
    """Return the number at risk, the censoring survival, and the weights over time."""
    records = [
        (
            at.time,
            sample.marginal.curve[at.times_passed],
            at.known.sum(),
            at.weight.sum(),
            at.weight.max(),
        )
        for at in (Horizon(sample, time) for time in times)
    ]
    names = ["time", "censoring_survival", "people_scored", "sum_of_weights", "largest_weight"]
    table = pd.DataFrame(records, columns=names)
    table.insert(1, "at_risk", sample.risk_sets.number_at_risk(times))
    return table


def for_each(curve: Curve, sample: Sample, risk: np.ndarray, times: np.ndarray) -> pd.DataFrame:
    """Stack a curve for each cause and time of the risks (people, causes, times)."""
    parts = {
        (sample.outcomes.causes[k], time): curve(
            Prediction(Target(Horizon(sample, time), k + 1), risk[sample.order, k, j])
        )
        for k in range(risk.shape[1])
        for j, time in enumerate(times)
    }
    table = pd.concat(parts, names=["cause", "time"]).reset_index(["cause", "time"])
    return table.reset_index(drop=True)[sorted(table, key=lambda name: name != "id")]


def _error(influence: np.ndarray | None, outcomes: Outcomes) -> np.ndarray:
    return np.sqrt(variance(np.array([influence]), outcomes)[0, 0])


def _checked(
    curve: Curve,
    y: Any,
    risk: Any,
    times: Any,
    causes: Causes,
    censoring: Any,
    fold: np.ndarray | None = None,
) -> pd.DataFrame:
    outcomes, risks = checked_risks(y, {"model": risk}, times, causes)
    censoring = checked_censoring(censoring, y, outcomes, risks.times)
    sample = Sample(outcomes, fold, censoring=censoring, times=risks.times)
    risks = as_recorded(risks, sample.followed)
    return for_each(curve, sample, risks.by_model["model"], risks.times)
