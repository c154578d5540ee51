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
from hazardformer.evaluation.checks import checked, checked_censoring
from hazardformer.evaluation.estimates import estimates
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.metrics import METRICS
from hazardformer.evaluation.sample import Estimate, Horizon, Sample
from hazardformer.evaluation.tables import COLUMNS, Resamples, Scores, tabulate
from hazardformer.survival.outcomes import Cause, Outcomes

Intervals = Literal["influence", "bootstrap"] | None
RESAMPLES = 200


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

    Parameters
    ----------
    y : DataFrame
        Columns `time` and `event`, where 0 is censored, and perhaps `entry`, `weight` and
        `cluster`. With `entry`, `times` and risks count from each person's own entry.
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
    censoring : DataFrame, optional
        Covariates, in the order of `y`, for a Cox model of censoring up to the last time. By
        default censoring is taken as independent of them.

    Returns
    -------
    DataFrame
        metric, cause, time, value, lower, upper. A figure without a value is left out, and a
        warning says why.
    """
    scores = compare(y, {"model": risk}, times, causes, metrics, intervals, (), censoring=censoring)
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
    refitting, choice = (
        refitting or Refitting(),
        checked_censoring(censoring, y, outcomes, times[-1]),
    )
    outcomes = choice.weighted(outcomes)
    fold = None if refitting.fold is None else np.asarray(refitting.fold)
    if fold is not None and fold.shape != (len(outcomes),):
        raise InputError(f"There are {len(outcomes):,} people. Give a fold for each.")
    deciding = times[-1:] if decision_times is None else decision_times
    wanted = [metric for name, metric in METRICS.items() if name in metrics]
    sample = Sample(outcomes, fold, intervals == "influence", choice.terms)
    resamples: Resamples | None = None
    if intervals == "bootstrap":
        resamples = defaultdict(list)
        for rows in _resampled_rows(outcomes, seed):
            with suppress(FitError):  # of censoring, where a resample holds too few censored
                drawn = Sample(
                    outcomes[rows],
                    None if fold is None else fold[rows],
                    False,
                    choice.terms and choice.terms[rows],
                )
                own = {name: risk[rows] for name, risk in arrays.items()}
                for key, results in estimates(drawn, own, times, wanted, deciding):
                    resamples[key].append(
                        {n: e.value for n, e in results.items() if isinstance(e, Estimate)}
                    )
    scores = tabulate(
        estimates(sample, arrays, times, wanted, deciding), sample, refitting, resamples
    )
    scored = outcomes.causes if causes is None else outcomes.causes[: len(causes)]
    last = Horizon(sample, times[-1])
    return replace(
        scores,
        notes=scores.notes + choice.notes + _doubts(scores.metrics, outcomes, times[-1]),
        events={
            str(cause): int(
                np.count_nonzero(sample.outcomes.by_cluster(last.cases(k) & last.known))
            )
            for k, cause in enumerate(scored, start=1)
        },
        censoring=choice.covariates,
    )


def _doubts(metrics: pd.DataFrame, outcomes: Outcomes, last: float) -> list[str]:
    """Point out input that can be scored, but is unlikely to be what was meant."""
    reversed_ = (metrics["metric"] == "auc") & (metrics["time"] == last) & (metrics["upper"] < 0.45)
    doubts = [
        f"The risks of {name!r} rank people far worse than chance. If they are chances of "
        "survival, give 1 minus them."
        for name in metrics["model"][reversed_].unique()
    ]
    if outcomes.cluster is not None and not np.ptp(outcomes.cluster):
        doubts.append("Everyone is in one cluster, so there are no intervals.")
    return doubts


def _resampled_rows(outcomes: Outcomes, seed: int) -> Iterator[np.ndarray]:
    """Draw people with replacement, or whole clusters."""
    random, rows = np.random.default_rng(seed), np.arange(len(outcomes))
    unit = rows if outcomes.cluster is None else outcomes.cluster
    count = unit.max() + 1
    for _ in range(RESAMPLES):
        yield rows.repeat(np.bincount(random.integers(count, size=count), minlength=count)[unit])
