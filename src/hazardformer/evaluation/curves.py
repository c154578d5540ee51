"""The tables behind the plots: each person's weight, and curves of ROC, calibration and risk."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from hazardformer.evaluation.between_waves import as_recorded
from hazardformer.evaluation.checks import checked_censoring, checked_risks
from hazardformer.evaluation.intervals import multiplier, variance, wilson
from hazardformer.evaluation.metric import Prediction, Target
from hazardformer.evaluation.panel_sample import sample_of
from hazardformer.evaluation.sample import Estimate, Sample, ratio
from hazardformer.evaluation.smooth_calibration import smooth_calibration
from hazardformer.survival.aalen_johansen import AalenJohansenCurve, steady_start
from hazardformer.survival.outcomes import Cause, Outcomes, effective_size, outcome_table

Curve = Callable[[Prediction], pd.DataFrame]
_FALSE_POSITIVE_RATES = np.linspace(0, 1, 101)


def augment(
    y: Any, risk: Any, times: Any, causes: Sequence[Cause] | None = None, censoring: Any = None
) -> pd.DataFrame:
    """Return each person's risk, outcome and censoring weight, for each cause and time.

    With this table, any weighted metric for a binary outcome becomes one for censored times.

    Parameters
    ----------
    y, risk, times, causes, censoring
        As for `evaluate`.

    Returns
    -------
    DataFrame
        The columns `id`, `cause`, `time`, `risk`, `outcome` and `weight`. `id` is that column of
        `y`, or its index. `outcome` is 1 for a case, 0 for a control, and missing for someone
        censored by then, whose weight is 0. `weight` is the inverse probability of censoring
        weight (IPCW), times any sampling weight scaled to a mean of 1. In a panel, nobody is
        left out, and `outcome` is the chance of being a case, given what was seen.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from hazardformer import augment
    >>> y = pd.DataFrame({"time": [1.2, 2.5, 3.1, 6.44], "event": [1, 0, 1, 0]})
    >>> risk = np.array([0.8, 0.3, 0.6, 0.1]).reshape(4, 1, 1)
    >>> augment(y, risk, times=[5])
       id  cause  time  risk  outcome  weight
    0   0      1   5.0   0.8        1     1.0
    1   1      1   5.0   0.3     <NA>     0.0
    2   2      1   5.0   0.6        1     1.5
    3   3      1   5.0   0.1        0     1.5
    """
    table = outcome_table(y)
    curve = people(table.get("id", table.index))
    return _curves_of_arguments(curve, y, risk, times, causes, censoring)


def roc_curves(
    y: Any,
    risk: Any,
    times: Any,
    causes: Sequence[Cause] | None = None,
    fold: np.ndarray | None = None,
    censoring: Any = None,
) -> pd.DataFrame:
    """Return the time-dependent ROC curve of each cause and time, whose area is the AUC.

    Controls are event-free, or have had a competing event. People have their censoring weights.

    Parameters
    ----------
    y, risk, times, causes
        As for `evaluate`.
    fold : array of shape (people,), optional
        Each person's fold, if the risks come from cross-validation. The folds' curves are averaged.
    censoring : DataFrame, optional
        As for `evaluate`.

    Returns
    -------
    DataFrame
        The columns `cause`, `time`, `false_positive_rate` in steps of 1%, and `sensitivity`.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from hazardformer import roc_curves
    >>> y = pd.DataFrame({"time": [1.2, 3.1, 6.44, 7.5], "event": [1, 1, 0, 0]})
    >>> risk = np.array([0.8, 0.3, 0.6, 0.1]).reshape(4, 1, 1)
    >>> roc_curves(y, risk, times=[5]).iloc[[25, 75]]
        cause  time  false_positive_rate  sensitivity
    25      1   5.0                 0.25          0.5
    75      1   5.0                 0.75          1.0
    """
    return _curves_of_arguments(roc, y, risk, times, causes, censoring, fold)


def calibration_curves(
    y: Any, risk: Any, times: Any, causes: Sequence[Cause] | None = None, censoring: Any = None
) -> pd.DataFrame:
    """Return the observed risk as a smooth function of the predicted one, as the report draws it.

    The curve is a logistic regression, under censoring weights, on a restricted cubic spline of the
    risk's logit. It runs from the 1st to the 99th centile of the risks. There is none if everyone
    has the same risk, or with fewer than ten cases or controls.

    Parameters
    ----------
    y, risk, times, causes, censoring
        As for `evaluate`.

    Returns
    -------
    DataFrame
        The columns `cause`, `time`, `predicted` and `observed`, with the `lower` and `upper` limits
        of a pointwise 95% band. In a calibrated model, `observed` is close to `predicted`.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from hazardformer import calibration_curves
    >>> random = np.random.default_rng(0)
    >>> rate = random.lognormal(-2, 1, 2000)
    >>> y = pd.DataFrame({"time": random.exponential(1 / rate), "event": 1})
    >>> true_risk = (1 - np.exp(-5 * rate)).reshape(2000, 1, 1)
    >>> curve = calibration_curves(y, true_risk / 2, times=[5])
    >>> float((curve["observed"] / curve["predicted"]).median().round())
    2.0
    """
    return _curves_of_arguments(smooth_calibration, y, risk, times, causes, censoring)


def people(ids: pd.Index | pd.Series) -> Curve:
    """Return what makes the rows of `augment`, for people with these ids, in their own order."""

    def table(prediction: Prediction) -> pd.DataFrame:
        at = prediction.target.at
        outcome: Any = prediction.target.status
        if outcome.dtype == bool:
            outcome = pd.arrays.IntegerArray(outcome.astype(np.int8), ~at.known)
        place = np.argsort(at.sample.order)
        columns = {"risk": prediction.risk, "outcome": outcome, "weight": at.weight}
        in_order = {name: values[place] for name, values in columns.items()}
        return pd.DataFrame({"id": np.asarray(ids)} | in_order)

    return table


def roc(prediction: Prediction) -> pd.DataFrame:
    """Return one curve of `roc_curves`. Each fold counts by the weight of its pairs."""
    at = prediction.target.at
    curves = []
    pair_weights = []
    for rows in at.sample.folds:
        place, case, weight = prediction.target.weighted_rows(rows)
        pair_weight = weight[case == 1].sum() * weight[case == 0].sum()
        if pair_weight:
            risk = prediction.risk[rows][place]
            rates, sensitivity, _ = roc_curve(case, risk, sample_weight=weight)
            curves.append(np.interp(_FALSE_POSITIVE_RATES, rates, sensitivity))
            pair_weights.append(pair_weight)
    mean = np.average(curves, axis=0, weights=pair_weights) if curves else np.nan
    table = pd.DataFrame({"false_positive_rate": _FALSE_POSITIVE_RATES, "sensitivity": mean})
    return table.dropna()


def at_thresholds(thresholds: Sequence[float]) -> Curve:
    """Return what makes `threshold, metric, value, lower, upper`, for acting above each risk.

    The metrics are the share `flagged`, `sensitivity`, `specificity`, and the predictive values
    `ppv` and `npv`. Controls are those of the AUC. A share of nobody is left out.
    """

    def table(prediction: Prediction) -> pd.DataFrame:
        records = [
            (threshold, *row)
            for threshold in thresholds
            for row in _shares(prediction.target, prediction.risk > threshold)
        ]
        return pd.DataFrame(records, columns=["threshold", "metric", "value", "lower", "upper"])

    return table


def incidence_curves(outcomes: Outcomes, times: np.ndarray) -> pd.DataFrame:
    """Return the Aalen-Johansen estimate of each cause, counted from 1, with its interval.

    Under delayed entry it is on the outcomes' own scale, for someone event-free at `steady_start`.
    """
    start = -np.inf if outcomes.entry is None else steady_start(outcomes)
    curve = AalenJohansenCurve(outcomes, start)
    value = curve.at(times).ravel()
    se = curve.standard_errors(times).ravel()
    lower, upper = wilson(value, se, multiplier(outcomes), np.array(outcomes.effective_size))
    causes = range(1, len(outcomes.causes) + 1)
    index = pd.MultiIndex.from_product([causes, times], names=["cause", "time"])
    table = pd.DataFrame({"value": value, "se": se, "lower": lower, "upper": upper}, index)
    return table.reset_index()


def follow_up(sample: Sample, times: np.ndarray) -> pd.DataFrame:
    """Return the number at risk, the censoring survival, and the weights over time."""
    records = []
    for time, at_risk in zip(times, sample.risk_sets.number_at_risk(times), strict=True):
        at = sample.at(time)
        records.append(
            {
                "time": time,
                "at_risk": at_risk,
                "censoring_survival": sample.marginal.curve[at.times_passed],
                "people_scored": at.known.sum(),
                "sum_of_weights": at.weight.sum(),
                "largest_weight": at.weight.max(),
            }
        )
    return pd.DataFrame(records)


def for_each(curve: Curve, sample: Sample, risk: np.ndarray, times: np.ndarray) -> pd.DataFrame:
    """Stack a curve for each cause and time of the risks (people, causes, times)."""
    parts = {}
    for k in range(risk.shape[1]):
        for j, time in enumerate(times):
            prediction = Prediction(Target(sample.at(time), k + 1), risk[sample.order, k, j])
            parts[sample.outcomes.causes[k], time] = curve(prediction)
    table = pd.concat(parts, names=["cause", "time"]).reset_index(["cause", "time"])
    id_first = sorted(table, key=lambda name: name != "id")
    return table.reset_index(drop=True)[id_first]


def _shares(target: Target, flagged: np.ndarray) -> list[tuple[str, float, float, float]]:
    """Return the name, value and limits of each share at one threshold."""
    at = target.at
    everyone = np.ones(len(flagged), bool)
    nobody = ~everyone
    rows = [("flagged", *_with_limits(at.sample.mean(flagged), at.sample, at.sample.weight))]
    # Each group is a pair: who is in it if they are a case, and who if they are a control.
    for name, who, among in [
        ("sensitivity", (flagged, nobody), (everyone, nobody)),
        ("specificity", (nobody, ~flagged), (nobody, everyone)),
        ("ppv", (flagged, nobody), (flagged, flagged)),
        ("npv", (nobody, ~flagged), (~flagged, ~flagged)),
    ]:
        weights = at.weight[np.where(target.cases, *among)]
        if weights.any():
            share = ratio(at.expected(target.cause, *who), at.expected(target.cause, *among))
            rows.append((name, *_with_limits(share, at.sample, weights)))
    return rows


def _with_limits(
    share: Estimate, sample: Sample, weights: np.ndarray
) -> tuple[float, float, float]:
    """Return a share among people of these weights, and Wilson's limits."""
    se = np.sqrt(variance(np.array([share.influence]), sample.outcomes)[0, 0])
    size = np.array(effective_size(weights))
    lower, upper = wilson(np.array(share.value), se, multiplier(sample.outcomes), size)
    return share.value, lower, upper


def _curves_of_arguments(
    curve: Curve,
    y: Any,
    risk: Any,
    times: Any,
    causes: Sequence[Cause] | None,
    censoring: Any,
    fold: np.ndarray | None = None,
) -> pd.DataFrame:
    """Check a public function's arguments, and stack the curve for each cause and time."""
    outcomes, risks = checked_risks(y, {"model": risk}, times, causes)
    censoring = checked_censoring(censoring, y, outcomes, risks.times)
    sample = sample_of(outcomes, risks, fold, censoring=censoring)
    risks = as_recorded(risks, outcomes.since_entry())
    return for_each(curve, sample, risks.by_model["model"], risks.times)
