"""Cox regression: the partial likelihood, its maximum, and the elastic net of lifelines."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd

from hazardformer.common.errors import FitError

# lifelines' default step of 0.95 diverges on skewed covariates, and only warns.
FIT_OPTIONS = {"step_size": 0.3, "max_steps": 200}
_NEWTON_STEPS = 50


@contextmanager
def must_converge() -> Iterator[None]:
    """Turn lifelines' signs of a failed fit into a `FitError`."""
    from lifelines.exceptions import ConvergenceError

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            yield
        except ConvergenceError as error:
            raise FitError("the fit did not converge: covariates may be collinear") from error
    if any("Newton-Raphson" in str(warning.message) for warning in caught):
        raise FitError("the fit did not converge: a covariate may separate the events")


def fit_cox(
    x: np.ndarray, time: np.ndarray, case: np.ndarray, penalty: float = 0, l1_ratio: float = 0
) -> np.ndarray:
    """Return the coefficients (Efron ties). `penalty` is a precision on standardised effects."""
    from lifelines.fitters.coxph_fitter import SemiParametricPHFitter

    likelihood = PartialLikelihood(x / x.std(0, ddof=1), time, case)

    def derivatives(*arguments: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        value = likelihood.move_to(arguments[-1])
        return -likelihood.information(), likelihood.score(), value

    fitter = SemiParametricPHFitter(penalizer=penalty / len(x), l1_ratio=l1_ratio)
    # lifelines' own derivatives are the same, but loop over times, at a matrix each.
    fitter._choose_gradient_calculator = lambda *_: derivatives
    # The ridge estimate is all but the answer, which spares most steps in a large cohort.
    start = likelihood.maximise(max(penalty * (1 - l1_ratio), min(penalty, 1)))
    frame = pd.DataFrame(x).add_prefix("x").assign(time=time + 1, case=case)
    with must_converge():
        fitter.fit(frame, "time", "case", fit_options=FIT_OPTIONS, initial_point=start)
    return fitter.params_.to_numpy()


class PartialLikelihood:
    """Score and information of Efron's partial likelihood, at first with no effects.

    Cases are in order of time. Both methods take a weight for each, which gives the terms for
    effects that vary with time.
    """

    def __init__(self, x: np.ndarray, time: np.ndarray, case: np.ndarray) -> None:
        order = np.lexsort((~case, time))
        self._with_ones = np.column_stack([np.ones(len(x)), x[order] - x.mean(0)])
        self._x, time = self._with_ones[:, 1:], time[order]
        self._cases = np.flatnonzero(case[order])
        self.case_times = time[self._cases]
        self._passed = np.searchsorted(self.case_times, time, side="right")
        _, self._first, self._tie, self._size = np.unique(
            self.case_times, return_index=True, return_inverse=True, return_counts=True
        )
        self._gone = (np.arange(len(self._cases)) - self._first[self._tie]) / self._size[self._tie]
        self.move_to(np.zeros(x.shape[1]))

    def maximise(self, penalty: float = 0) -> np.ndarray:
        """Move to the coefficients of the highest likelihood, under a ridge, and return them."""
        beta = step = np.zeros(self._x.shape[1])
        highest, ridge = float("-inf"), penalty * np.eye(len(beta))
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            for _ in range(_NEWTON_STEPS):
                tried = beta + step
                value = self.move_to(tried) - penalty * float(tried @ tried) / 2
                if not (np.isfinite(value) and value >= highest - 1e-10 * abs(highest)):
                    step = step / 2
                    continue
                beta, highest = tried, value
                step = np.linalg.solve(self.information() + ridge, self.score() - penalty * beta)
                if abs(step).max() < 1e-8:
                    return beta
        raise FitError(
            "the fit did not converge: covariates may be collinear, or separate the events"
        )

    def move_to(self, beta: np.ndarray) -> float:
        """Take these coefficients, and return their log-likelihood."""
        first, tie, linear = self._first, self._tie, self._x @ beta
        self._relative = np.exp(linear)
        terms = self._relative[:, None] * self._with_ones
        at_risk = np.add.reduceat(terms, self._cases[first])[::-1].cumsum(0)[::-1]
        sums = at_risk[tie]
        sums -= self._gone[:, None] * np.add.reduceat(terms[self._cases], first)[tie]
        self._total, self._mean = sums[:, 0], sums[:, 1:] / sums[:, :1]
        return float(linear[self._cases].sum() - np.log(self._total).sum())

    @property
    def residuals(self) -> np.ndarray:
        """The Schoenfeld residuals (cases, terms)."""
        expected = np.add.reduceat(self._mean, self._first) / self._size[:, None]
        return self._x[self._cases] - expected[self._tie]

    def score(self, weight: float | np.ndarray = 1.0) -> np.ndarray:
        """Sum the Schoenfeld residuals. Tied cases must have the same weight."""
        return np.broadcast_to(weight, len(self._cases)) @ (self._x[self._cases] - self._mean)

    def information(self, weight: float | np.ndarray = 1.0) -> np.ndarray:
        """Sum the covariances of the covariates in each case's risk set."""
        share = weight / self._total
        exposure = np.append(0, share.cumsum())[self._passed]
        exposure[self._cases] -= np.bincount(self._tie, share * self._gone)[self._tie]
        second_moment = (self._x.T * (self._relative * exposure)) @ self._x
        return second_moment - (self._mean.T * weight) @ self._mean


def best_penalty(x: np.ndarray, time: np.ndarray, case: np.ndarray, weight: float = 1.0) -> float:
    """Return the ridge precision on standardised effects with the highest marginal likelihood.

    The likelihood is taken as quadratic around no effect, so the search needs no fit. Each
    row counts for `weight`.
    """
    null = PartialLikelihood(x / x.std(0), time, case)
    curvature, axes = np.linalg.eigh(null.information(weight))
    candidates = np.geomspace(1, 1e4, 41)[:, None]
    total = np.maximum(curvature, 0) + candidates
    evidence = ((null.score(weight) @ axes) ** 2 / total - np.log(total / candidates)).sum(1)
    return float(candidates[evidence.argmax(), 0] / weight)
