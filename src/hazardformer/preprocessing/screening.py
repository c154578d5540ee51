"""Choosing the summaries of a history to suit the cohort's size.

Every cohort gets the basic ones. Many more would help a large cohort, and hurt a small one. So each
further summary must add to the basic ones by a score test.

In this file, `cases` is the number of people with an outcome, and an "event" is an event code of
the history, such as a diagnosis. docs/methods/histories.md has the rules in a table.
"""

from collections.abc import Iterable
from dataclasses import replace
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

_OF_ANY_RECORD = ["count", "recency", "short recency"]
# For a code that nobody has twice, any other summary would repeat one of these.
_OF_ONE_RECORD = {"last", "ever", "recency", "short recency", "latest"}
_CASES_PER_TERM = 10  # the usual rule for the size of a regression (Peduzzi et al. 1995)
FEW_CASES = 1000  # on fewer, weak or overlapping summaries add more noise than signal
_BASIC_EVENTS = (10, 50)  # the fewest and the most events that get "ever" without a test
_TESTED_EVENTS = 1_000  # the commonest; rarer ones would cost time, and hardly ever pass
_FALSE_DISCOVERY_RATE = 0.1  # the models' priors shrink the few false discoveries
_FAMILY_WISE_ERROR = 0.05
_MOST_FURTHER = 150  # more cost time, and mostly repeat each other
_MOST_WITHOUT_ROOM = 5  # further summaries, in a cohort that has too few cases for any
_MOST_ROWS = 100_000  # a sample of this size finds every effect that matters
_RIDGE = 10  # on standardised effects: a prior SD of 0.3, which keeps a small cohort's fit stable
_LARGEST_Z_SCORE = 4  # values are capped here, so that a few extreme rows do not decide a test
_CANDIDATES_AT_A_TIME = 32  # bounds the memory


def last_values_and_slopes(measurements: Encoder) -> list[Summary]:
    """Return each measurement's last value, and each number's slope."""
    summaries = []
    for column in measurements.columns:
        summaries.append(Summary(column.name, "last"))
        if isinstance(column, Number):
            summaries.append(Summary(column.name, "slope"))
    return summaries


def room_for_terms(cases: int, taken: int = 0) -> int:
    """Return how many more terms a model can take, beyond those already `taken`."""
    return cases // _CASES_PER_TERM - taken


def basic_summaries(history: History, cases: int, covariates: int) -> list[Summary]:
    """Return the last values, whether each common event has happened, and perhaps the slopes.

    Slopes are noisy, so they are basic only where there are enough cases for all terms.
    """
    terms = room_for_terms(cases)
    events = _commonest_events(history, int(np.clip(terms, *_BASIC_EVENTS)))
    summaries = last_values_and_slopes(history.measurements)
    summaries += [Summary(event, "ever") for event in events]
    if covariates + len(summaries) <= terms:
        return summaries
    return [summary for summary in summaries if summary.kind != "slope"]


def further_summaries(
    summariser: Summariser, basic: list[Summary], x: np.ndarray, outcomes: Outcomes, cases: int
) -> list[Summary]:
    """Return the summaries that add to a Cox model of `x`: the covariates and `basic` summaries."""
    known = set(basic)
    candidates = [summary for summary in every_summary(summariser.history) if summary not in known]
    rows = rows_to_test(len(x))
    test = ScoreTest(x[rows], outcomes[rows])
    sampled = replace(summariser, history=summariser.history[rows])
    chosen = [candidates[n] for n in test.discoveries(map(sampled.column, candidates), cases)]
    if cases >= FEW_CASES or not chosen:
        return chosen
    columns = _standardised(np.array([sampled.column(summary) for summary in chosen], float))
    return [chosen[number] for number in _forward_selection(x[rows], outcomes[rows], columns)]


def rows_to_test(count: int) -> np.ndarray:
    """Return the numbers of all rows, or of a large sample."""
    return np.sort(np.random.default_rng(0).permutation(count)[:_MOST_ROWS])


class ScoreTest:
    """Tests whether a column adds to the cause-specific Cox models of `x`."""

    def __init__(self, x: np.ndarray, outcomes: Outcomes) -> None:
        self._outcomes = outcomes
        self._residuals, self._expected = _martingale_residuals(x, outcomes)
        self._design = np.column_stack([np.ones(len(x)), x])
        weighted = self._design.T * (self._outcomes.weights * self._expected.sum(0))
        information = weighted @ self._design + _RIDGE * np.eye(len(weighted))
        self._projection = np.linalg.solve(information, weighted)

    def statistics(self, candidates: Iterable[np.ndarray]) -> np.ndarray:
        """Return each candidate's chi-squared, with a degree of freedom for each cause."""
        statistics = [np.empty(0)]
        remaining = iter(candidates)
        while some := list(islice(remaining, _CANDIDATES_AT_A_TIME)):
            z = _standardised(np.array(some, float))
            z -= (z @ self._projection.T) @ self._design.T  # the residual, after regressing on x
            statistics.append(self._summed_over_causes(z))
        return np.concatenate(statistics)

    def discoveries(
        self, candidates: Iterable[np.ndarray], cases: int, chosen_from: int = 0
    ) -> np.ndarray:
        """Return the numbers of the candidates to add, in order.

        As far as the `cases` leave room for terms, the false discovery rate is controlled
        (Benjamini and Hochberg 1995). Beyond that, a few may enter by Bonferroni's stricter rule.
        If the candidates were `chosen_from` a larger number, both rules allow for that number.
        """
        statistics = self.statistics(candidates)
        p = stats.chi2.sf(statistics, len(self._outcomes.causes))
        p = np.pad(p, (0, max(chosen_from - len(p), 0)), constant_values=1)
        room = min(room_for_terms(cases, self._design.shape[1]), _MOST_FURTHER)
        pass_fdr = np.sum(stats.false_discovery_control(p) <= _FALSE_DISCOVERY_RATE)
        pass_bonferroni = np.sum(p * len(p) <= _FAMILY_WISE_ERROR)
        count = max(min(pass_fdr, room), min(pass_bonferroni, _MOST_WITHOUT_ROOM))
        return np.sort(np.argsort(-statistics, kind="stable")[:count])

    def _summed_over_causes(self, z: np.ndarray) -> np.ndarray:
        """Add up each candidate's squared score over its variance.

        The variance is the robust one, since landmarks repeat people. That is too small for a rare
        code without events, so the model's own variance is a floor.
        """
        weights = self._outcomes.weights
        squares = z**2
        total = np.zeros(len(z))
        for residual, expected in zip(self._residuals, self._expected, strict=True):
            scores = self._outcomes.by_cluster(z * (weights * residual))
            variance = np.maximum((scores**2).sum(1), squares @ (weights**2 * expected))
            total += np.divide(scores.sum(1) ** 2, variance, np.zeros(len(z)), where=variance > 0)
        return total


def _forward_selection(x: np.ndarray, outcomes: Outcomes, columns: np.ndarray) -> list[int]:
    """Take the strongest of the `columns`, for as long as one adds to those already taken."""
    threshold = stats.chi2.isf(_FAMILY_WISE_ERROR / len(columns), len(outcomes.causes))
    taken: list[int] = []
    for _ in columns:
        statistics = ScoreTest(np.hstack([x, columns[taken].T]), outcomes).statistics(columns)
        statistics[taken] = 0
        if statistics.max() < threshold:
            break
        taken.append(int(statistics.argmax()))
    return sorted(taken)


def _commonest_events(history: History, count: int) -> list[str]:
    measured = len(history.measurements.columns)
    rows_with = np.bincount(history.end.indices, minlength=len(history.codes))[measured:]
    commonest = np.sort(np.argsort(-rows_with, kind="stable")[:count])
    return [history.codes[measured + event] for event in commonest]


def every_summary(history: History) -> list[Summary]:
    """Return all the summaries that may be chosen, with those of each code together."""
    counts = history.counts()
    repeated = {history.codes[code] for code in np.unique(counts.indices[counts.data > 1])}
    repeated.add(ANY_CODE)
    summaries = [Summary(ANY_CODE, kind) for kind in _OF_ANY_RECORD]
    for column in history.measurements.columns:
        kinds = [*(OF_VALUES if isinstance(column, Number) else []), *_OF_ANY_RECORD]
        summaries += [Summary(column.name, kind) for kind in kinds]
    events = _commonest_events(history, _TESTED_EVENTS)
    summaries += [Summary(event, kind) for event in events for kind in OF_OCCURRENCE]
    return [s for s in summaries if s.code in repeated or s.kind in _OF_ONE_RECORD]


def _martingale_residuals(x: np.ndarray, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's observed less expected events, and the expected: (causes, rows)."""
    causes = np.arange(1, len(outcomes.causes) + 1)
    observed = (outcomes.event == causes[:, None]).astype(float)
    expected = observed.copy()  # a cause that cannot be fitted then gives no evidence
    for cause in causes.tolist():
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
    z = np.divide(centred, sd, np.zeros_like(centred), where=sd > 0)
    return z.clip(-_LARGEST_Z_SCORE, _LARGEST_Z_SCORE)
