"""Choosing the summaries of a history to suit the cohort's size.

Every cohort gets the basic ones. Many more would help a large cohort, and hurt a small one. So each
further summary must add to the basic ones by a score test, under control of the false discovery
rate (Benjamini and Hochberg 1995).
"""

from itertools import islice

import numpy as np
from scipy import stats

from hazardformer.common.errors import FitError
from hazardformer.preprocessing.encoder import Encoder, Number
from hazardformer.preprocessing.history import History
from hazardformer.preprocessing.summaries import (
    ANY_CODE,
    OF_OCCURRENCE,
    OF_VALUES,
    Summariser,
    Summary,
)
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes

_BASIC_EVENTS = 50  # the commonest events, which get "ever" without a test
_FALSE_DISCOVERIES = 0.1  # the models' priors deal with these few
_MOST_FURTHER = 150  # more cost time, and mostly repeat each other
_EVENTS_PER_TERM = 10  # the usual rule for the size of a regression (Peduzzi et al. 1995)
_RIDGE = 10  # on standardised effects: a prior SD of 0.3, which keeps a small cohort's fit stable
_FARTHEST = 4  # standard deviations, so that a few extreme rows do not decide a test
_AT_A_TIME = 64  # summaries, which bounds the memory


def last_values_and_slopes(measurements: Encoder) -> list[Summary]:
    """Return each measurement's last value, and each number's slope."""
    summaries = []
    for column in measurements.columns:
        summaries.append(Summary(column.name, "last"))
        if isinstance(column, Number):
            summaries.append(Summary(column.name, "slope"))
    return summaries


def basic_summaries(history: History) -> list[Summary]:
    """Return the last values and slopes, and whether each common event has happened."""
    summaries = last_values_and_slopes(history.measurements)
    measured = len(history.measurements.columns)
    rows_with = np.bincount(history.end.indices, minlength=len(history.codes))[measured:]
    commonest = np.sort(np.argsort(-rows_with, kind="stable")[:_BASIC_EVENTS])
    return summaries + [Summary(history.codes[measured + event], "ever") for event in commonest]


def further_summaries(
    summariser: Summariser, basic: list[Summary], x: np.ndarray, outcomes: Outcomes, cases: int
) -> list[Summary]:
    """Return the summaries that add to a Cox model of `x`: the covariates and `basic` summaries.

    `cases` is the number of people with an event, each counted once.
    """
    room = cases // _EVENTS_PER_TERM - x.shape[1]
    if room <= 0:
        return []
    known = set(basic)
    candidates = [summary for summary in _every_summary(summariser.history) if summary not in known]
    residuals, expected = _martingale_residuals(x, outcomes)
    design = np.column_stack([np.ones(len(x)), x])
    weighted = design.T * (outcomes.weights * expected.sum(0))
    projection = np.linalg.solve(weighted @ design + _RIDGE * np.eye(len(weighted)), weighted)

    chisq = []
    remaining = iter(candidates)
    while some := list(islice(remaining, _AT_A_TIME)):
        z = _standardised(np.array([summariser.column(summary) for summary in some]))
        z -= (z @ projection.T) @ design.T  # what the model does not have already
        chisq.append(_score_statistics(z, residuals, expected, outcomes))
    statistics = np.concatenate(chisq)
    p = stats.chi2.sf(statistics, len(outcomes.causes))
    discovered = np.sum(stats.false_discovery_control(p) <= _FALSE_DISCOVERIES)
    chosen = np.argsort(-statistics, kind="stable")[: min(discovered, room, _MOST_FURTHER)]
    return [candidates[number] for number in np.sort(chosen)]


def _every_summary(history: History) -> list[Summary]:
    summaries = [Summary(ANY_CODE, "count"), Summary(ANY_CODE, "recency")]
    for column in history.measurements.columns:
        kinds = [*(OF_VALUES if isinstance(column, Number) else []), "count", "recency"]
        summaries += [Summary(column.name, kind) for kind in kinds]
    events = history.codes[len(history.measurements.columns) :]
    return summaries + [Summary(event, kind) for event in events for kind in OF_OCCURRENCE]


def _martingale_residuals(x: np.ndarray, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's observed less expected events, and the expected: (causes, rows)."""
    causes = np.arange(1, len(outcomes.causes) + 1)
    observed = (outcomes.event == causes[:, None]).astype(float)
    expected = observed.copy()  # a cause that cannot be fitted then gives no evidence
    for cause in causes:
        try:
            fit = PartialLikelihood(x, outcomes, cause)
            fit.maximise(_RIDGE)
        except FitError:
            continue
        expected[cause - 1] = fit.expected
    return observed - expected, expected


def _standardised(values: np.ndarray) -> np.ndarray:
    """Standardise each row of `values`, with its mean in place of missing values."""
    known = ~np.isnan(values)
    count = known.sum(1, keepdims=True).clip(min=1)
    values = np.where(known, values, 0)
    centred = (values - values.sum(1, keepdims=True) / count) * known
    sd = np.sqrt((centred**2).sum(1, keepdims=True) / count)
    return np.divide(centred, sd, np.zeros_like(centred), where=sd > 0).clip(-_FARTHEST, _FARTHEST)


def _score_statistics(
    z: np.ndarray, residuals: np.ndarray, expected: np.ndarray, outcomes: Outcomes
) -> np.ndarray:
    """Add up each candidate's squared score over its variance, over the causes.

    The variance is the robust one, since landmarks repeat people. That is too small for a rare
    code without events, so the model's own variance is a floor.
    """
    total = np.zeros(len(z))
    for residual, cause_expected in zip(residuals, expected, strict=True):
        scores = outcomes.by_cluster(z * (outcomes.weights * residual))
        variance = np.maximum((scores**2).sum(1), z**2 @ (outcomes.weights**2 * cause_expected))
        total += np.divide(scores.sum(1) ** 2, variance, np.zeros(len(z)), where=variance > 0)
    return total
