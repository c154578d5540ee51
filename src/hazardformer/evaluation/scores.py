"""Scoring anyone's risks: the one implementation behind every interface."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from hazardformer.common.errors import FitError, InputError, listed
from hazardformer.evaluation.between_waves import (
    as_recorded,
    note_on_waves,
    without_unknown_calibration,
)
from hazardformer.evaluation.checks import checked_censoring, checked_risks
from hazardformer.evaluation.estimates import estimates
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.metric import Metric
from hazardformer.evaluation.metrics import METRICS
from hazardformer.evaluation.panel_sample import sample_of
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.sample import Estimate, Horizon
from hazardformer.evaluation.tabulation import COLUMNS, UNNAMED_MODEL, Resamples, Scores, tabulate
from hazardformer.survival.censoring_model import CensoringModel
from hazardformer.survival.outcomes import Cause, Outcomes

Intervals = Literal["influence", "bootstrap"] | None
RESAMPLES = 200  # enough for a standard error (Efron and Tibshirani 1993)
_CLEARLY_REVERSED_AUC = 0.45  # for the upper limit: far enough below 0.5 not to be chance
_NEED_EXACT_TIMES = [METRICS[name] for name in ("c_index", "c_td", "censoring_survival")]


def evaluate(
    y: Any,
    risk: Any,
    times: Any,
    causes: Sequence[Cause] | None = None,
    metrics: Collection[str] = METRICS,
    intervals: Intervals = "influence",
    censoring: Any = None,
) -> pd.DataFrame:
    """Score predicted risks, from any model, against censored outcomes.

    People whose outcome is known at a time stand in for those who were censored before it, by
    inverse probability of censoring weights (IPCW). This assumes that censoring says nothing about
    a person's risk, beyond any covariates given as `censoring`.

    In a panel, illness is seen only at visits. Each person then counts as a case with the chance
    that they are one, by an illness-death model that is fitted to the risks and any covariates.
    ``c_index``, ``c_td`` and ``censoring_survival`` need exact times, and are left out.

    Parameters
    ----------
    y : DataFrame
        The columns `time` and `event`, where 0 means censored. It may also have `entry` for delayed
        entry (left truncation), a sampling `weight`, and a `cluster`. With `entry`, the `times` and
        the risks count from each person's own entry. A panel has `last_well`, `end` and `died` too.
    risk : array of shape (people, causes, times)
        The predicted risk (cumulative incidence) of each cause, in the order of the rows of `y`.
    times : array of shape (times,)
        The times of the last axis. None may be past the end of follow-up.
    causes : list, optional
        The labels of the second axis. By default they are those of `y`, sorted. Causes that are
        left out still compete.
    metrics : list of str, optional
        The metrics to compute. By default all of ``brier``, ``brier_null``, ``ipa``,
        ``integrated_brier``, ``mean_integrated_brier``, ``auc``, ``c_index``, ``c_td``,
        ``oe_ratio``, ``calibration_intercept``, ``calibration_slope``, ``aalen_johansen`` and
        ``censoring_survival``.
    intervals : {"influence", "bootstrap", None}, default "influence"
        Whether the 95% intervals come from influence functions or from resampling, or are skipped.
    censoring : DataFrame, optional
        Covariates, in the order of `y`, for a Cox model of censoring. By default censoring is taken
        to be independent of them, and the weights come from the reverse Kaplan-Meier estimate.

    Returns
    -------
    DataFrame
        The columns `metric`, `cause`, `time`, `value`, `lower` and `upper`. A figure that has no
        value, such as an AUC before the first event, is left out, and a warning says why.

    See Also
    --------
    compare : Scores several models, with their paired differences.

    References
    ----------
    van Geloven N, et al. (2022). Validation of prediction models in the presence of competing
    risks: a guide through modern methods. BMJ 377:e069249.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from hazardformer import evaluate
    >>> y = pd.DataFrame({"time": [1.2, 2.5, 3.1, 4.07, 6.4, 7.9], "event": [1, 0, 1, 2, 0, 1]})
    >>> risk = np.array([0.8, 0.3, 0.4, 0.5, 0.1, 0.2]).reshape(6, 1, 1)
    >>> table = evaluate(y, risk, times=[5], causes=[1], metrics=["auc", "brier"])
    >>> table[["metric", "cause", "time", "value"]].round(3)
      metric cause  time  value
    0    auc     1   5.0  0.815
    1  brier     1   5.0  0.144
    """
    risks = {UNNAMED_MODEL: risk}
    scores = compare(
        y, risks, times, causes, metrics, intervals, decision_times=(), censoring=censoring
    )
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
    censoring: Any = None,
    flat_between_waves: bool = False,
) -> Scores:
    """Score several models on the same people, with the paired differences between them.

    Parameters
    ----------
    y : DataFrame
        The outcomes, as for `evaluate`.
    risks : dict
        For each model's name, its risks, of shape (people, causes, times).
    times, causes, metrics, intervals
        As for `evaluate`.
    decision_times : list of float, optional
        The times at which to compute net benefit. By default the last of the `times`.
    refitting : Refitting, optional
        The folds, if the risks come from cross-validation. By default the models are fixed.
    seed : int, default 0
        The seed of the bootstrap.
    censoring : DataFrame, optional
        Covariates for a Cox model of censoring, as for `evaluate`.
    flat_between_waves : bool, default False
        Where events are recorded only at waves: whether the risks stay the same from one wave until
        the next, as those of the built-in models do. Otherwise, calibration at a time between two
        waves needs risks at the earlier wave too.

    Returns
    -------
    Scores
        Its tables are `metrics`, `differences`, `net_benefit` and `net_benefit_differences`. Its
        `notes` say why any figure is left out.

    See Also
    --------
    verdicts, recommend : Put the differences into words.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from hazardformer import compare
    >>> y = pd.DataFrame({"time": [1.2, 2.5, 3.1, 4.07, 6.4, 7.9], "event": [1, 0, 1, 1, 0, 1]})
    >>> new = np.array([0.8, 0.3, 0.6, 0.7, 0.1, 0.2]).reshape(6, 1, 1)
    >>> old = np.full((6, 1, 1), 0.5)
    >>> scores = compare(y, {"new": new, "old": old}, times=[5], metrics=["brier"])
    >>> scores.differences[["model", "reference", "metric", "value"]].round(3)
      model reference metric  value
    0   new       old  brier -0.181
    """
    unknown = set(metrics) - set(METRICS)
    if unknown:
        raise InputError(f"There is no metric {listed(unknown)}. Choose from {', '.join(METRICS)}.")
    if intervals not in ("influence", "bootstrap", None):
        raise InputError("`intervals` must be 'influence', 'bootstrap' or None.")
    outcomes, predicted = checked_risks(y, risks, times, causes)
    times = predicted.times
    censoring = checked_censoring(censoring, y, outcomes, times)
    refitting = refitting or Refitting()
    fold = None if refitting.fold is None else np.asarray(refitting.fold)
    if fold is not None and fold.shape != (len(outcomes),):
        raise InputError(f"There are {len(outcomes):,} people. Give a fold for each.")
    if decision_times is None:
        decision_times = times[-1:]
    wanted = [metric for name, metric in METRICS.items() if name in metrics]
    untimed = []
    if outcomes.panel is not None:
        untimed = [metric.name for metric in wanted if metric in _NEED_EXACT_TIMES]
        wanted = [metric for metric in wanted if metric.name not in untimed]

    sample = sample_of(outcomes, predicted, fold, intervals == "influence", censoring)
    followed = outcomes.since_entry().snapped_to(times)
    predicted = as_recorded(predicted, followed)
    resamples = None
    if intervals == "bootstrap":
        resamples = _bootstrap(outcomes, predicted, fold, censoring, wanted, decision_times, seed)
    rows = estimates(sample, predicted.by_model, times, wanted, decision_times)
    if not flat_between_waves:
        rows = without_unknown_calibration(rows, followed, times)
    scores = tabulate(rows, sample, refitting, resamples)
    assumptions = [censoring.assumption, note_on_waves(followed, times)]
    if untimed:
        assumptions.append(f"{listed(untimed)}: left out, as a panel has no exact times of onset.")
    doubts = _input_warnings(scores.metrics, outcomes, times[-1])
    return replace(
        scores,
        notes=[*scores.notes, *filter(None, assumptions), *doubts],
        events=_event_counts(sample.at(times[-1]), predicted.causes),
        censoring=censoring.covariates,
    )


def _event_counts(at: Horizon, causes: list[Cause]) -> dict[str, int]:
    """Count the people, or the clusters, with each cause: in a panel, at most the estimate."""
    counts = {}
    for code, cause in enumerate(causes, start=1):
        recorded = int(np.count_nonzero(at.sample.outcomes.by_cluster(at.cases(code))))
        counts[str(cause)] = round(min(int(recorded), at.sample.estimated_cases(code)))
    return counts


def _input_warnings(metrics: pd.DataFrame, outcomes: Outcomes, last: float) -> list[str]:
    """Point out input that can be scored, but is unlikely to be what was meant."""
    auc = metrics[(metrics["metric"] == "auc") & (metrics["time"] == last)]
    doubts = [
        f"The risks of {name!r} rank people far worse than chance. If they are chances of "
        "survival, give 1 minus them."
        for name in auc["model"][auc["upper"] < _CLEARLY_REVERSED_AUC].unique()
    ]
    if outcomes.cluster is not None and not np.ptp(outcomes.cluster):
        doubts.append("Everyone is in one cluster, so there are no intervals.")
    return doubts


def _bootstrap(
    outcomes: Outcomes,
    risks: Risks,
    fold: np.ndarray | None,
    censoring: CensoringModel,
    wanted: list[Metric],
    decision_times: Collection[float],
    seed: int,
) -> Resamples:
    """Return every figure's values in the resamples, by model."""
    resamples: Resamples = defaultdict(list)
    for rows in _resampled_rows(outcomes, seed):
        drawn_fold = None if fold is None else fold[rows]
        drawn_risks = {name: risk[rows] for name, risk in risks.by_model.items()}
        with suppress(FitError):  # a resample may hold too few who are censored
            own = replace(risks, by_model=drawn_risks)
            drawn = sample_of(outcomes[rows], own, drawn_fold, False, censoring[rows])
            for key, results in estimates(drawn, drawn_risks, risks.times, wanted, decision_times):
                resamples[key].append(
                    {name: e.value for name, e in results.items() if isinstance(e, Estimate)}
                )
    return resamples


def _resampled_rows(outcomes: Outcomes, seed: int) -> Iterator[np.ndarray]:
    """Draw people with replacement, or whole clusters."""
    random = np.random.default_rng(seed)
    rows = np.arange(len(outcomes))
    unit = rows if outcomes.cluster is None else outcomes.cluster
    count = unit.max() + 1
    for _ in range(RESAMPLES):
        times_drawn = np.bincount(random.integers(count, size=count), minlength=count)
        yield rows.repeat(times_drawn[unit])
