"""Which clock suits stacked landmarks, for a model whose effects can vary with time.

The baseline hazard follows the time since entry. But a measurement's effect often fades with the
time since the landmark, as the measurement grows stale. A model has one clock, so it takes the
one on which this piecewise exponential regression fits better::

    log hazard = a[period] + b[period] * score + c * landmark

The score is the linear predictor of a Cox model. Fit is judged by Takeuchi's information criterion.
The plain likelihood would favour the time since entry: on that clock all copies of a person's event
fall in one period, so chance patterns count once for each landmark.
"""

import numpy as np

from hazardformer.common.errors import FitError
from hazardformer.preprocessing.training_set import TrainingSet
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes

_PERIODS = 8  # with equal numbers of events
_RIDGE = 1.0  # a standard normal prior on each coefficient, which keeps the fits finite
_MOST_ROWS = 20_000  # a sample of this size settles the choice
_MOST_ITERATIONS = 50
_CONVERGED = 1e-6


def restarted_clock_fits_better(training: TrainingSet) -> bool:
    """Tell whether time since the landmark explains the events better than time since entry."""
    rows = np.random.default_rng(0).permutation(len(training.outcomes))[:_MOST_ROWS]
    x = training.inputs.x[rows]
    shared = training.outcomes[rows]
    if not x.shape[1] or shared.entry is None:
        return False
    restarted = shared.since_entry()
    landmark = _standardised(shared.entry)
    gain = 0.0
    for cause in range(1, len(shared.causes) + 1):
        try:
            score = _standardised(x @ PartialLikelihood(x, shared, cause).maximise(_RIDGE))
        except FitError:  # the cause has no event
            continue
        gain += _expected_log_likelihood(restarted, cause, score, landmark)
        gain -= _expected_log_likelihood(shared, cause, score, landmark)
    return gain > 0


def _expected_log_likelihood(
    outcomes: Outcomes, cause: int, score: np.ndarray, landmark: np.ndarray
) -> float:
    """Fit the regression as a Poisson model of each row's periods. Return its fit to new people."""
    is_case = outcomes.event == cause
    shares = np.linspace(0, 1, _PERIODS + 1)[1:-1]
    cuts = np.quantile(outcomes.time[is_case], shares, method="lower")
    edges = np.unique([0, *cuts, outcomes.time.max()])
    entry = np.zeros(len(outcomes)) if outcomes.entry is None else outcomes.entry
    exposure = np.diff(edges.clip(entry[:, None], outcomes.time[:, None]))
    row, period = np.nonzero(exposure > 0)
    events = is_case[row] & (outcomes.time[row] <= edges[period + 1])
    weight = outcomes.weights[row]
    exposure = exposure[row, period]

    in_period = np.eye(len(edges) - 1)[period]
    design = np.column_stack([in_period, in_period * score[row, None], landmark[row]])
    log_mean_rate = np.log((weight @ events) / (weight @ exposure))
    beta = np.zeros(design.shape[1])
    for _ in range(_MOST_ITERATIONS):
        log_rate = log_mean_rate + design @ beta
        expected = weight * exposure * np.exp(log_rate)
        information = design.T @ (expected[:, None] * design) + _RIDGE * np.eye(len(beta))
        step = np.linalg.solve(information, design.T @ (weight * events - expected) - _RIDGE * beta)
        if abs(step).max() < _CONVERGED:
            break
        beta += step / max(abs(step).max(), 1)  # a longer step of Newton's could overshoot
    scores = np.zeros((len(outcomes), len(beta)))
    np.add.at(scores, row, design * (weight * events - expected)[:, None])
    of_people = outcomes.by_cluster(scores.T)
    optimism = np.trace(np.linalg.solve(information, of_people @ of_people.T))
    return float((weight * events) @ log_rate - expected.sum() - optimism)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)
