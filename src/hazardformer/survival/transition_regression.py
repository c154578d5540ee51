"""Proportional hazards for all transitions of a panel, fitted together by maximum likelihood.

For transition k in step s, and the terms x::

    log hazard = basis[s] . shape[k] + x . effects[k]

Importing this module loads Numba.
"""

from copy import copy
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve

from hazardformer.common.errors import FitError
from hazardformer.survival.illness_death import IllnessDeath
from hazardformer.survival.likelihood import PerTerm, sum_by
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.sandwich import independent_units
from hazardformer.survival.splines import MOST_KNOTS, nonlinear_terms

# Standard deviations of weak normal priors on a log baseline: its level around the crude rate, its
# trend and its curves. They keep it finite and straight where a transition has few events.
_LEVEL_SCALE = 4.0
_TREND_SCALE = 2.0
_CURVE_SCALE = 1 / 3
_OUTER_KNOT = 0.05  # Harrell's quantile
_EXTRA_EVENTS = 0.5  # gives a transition without events a crude rate
_LEAST_RIDGE = 1e-6  # holds an effect that has no finite estimate
_LARGEST_LOG_RATIO = 30

_TOLERANCE = 1e-4  # the squared length of Newton's last step, in standard errors
_MOST_STEPS = 300
_LONGEST_STEP = 4.0  # in anyone's log hazard: a longer one would probably overshoot
_ROUNDING = 1e-12  # a relative fall in the log-likelihood that is no worse than rounding
_LEAST_SECANT = 1e-2  # of a cosine, below which a rank-one update is unstable
_ROUNDS_AT_ENTRY = 3  # of updating the chance of being ill already, which changes little each time
_NUDGE = 1e-5  # of a log hazard, for finite differences
_ROWS_IN_A_BLOCK = 512  # whose arrays stay in the processor's cache
_STEPS_FOR_INFORMATION = 12  # on more, the errors of effects change by 1% at most


class Baseline(NamedTuple):
    """Functions of time (steps, functions), of which the first is 1, and their prior precisions."""

    basis: np.ndarray
    precision: np.ndarray

    @classmethod
    def smooth(cls, edges: np.ndarray) -> "Baseline":
        """Return a restricted cubic spline of time, with terms that are orthonormal."""
        middles = (edges[:-1] + edges[1:]) / 2
        columns = np.column_stack([np.ones(len(middles)), middles - middles.mean()])
        if len(middles) > MOST_KNOTS:
            knots = np.quantile(middles, np.linspace(_OUTER_KNOT, 1 - _OUTER_KNOT, MOST_KNOTS))
            columns = np.hstack([columns, nonlinear_terms(middles, knots)])
        basis = np.linalg.qr(columns)[0]
        basis = basis / basis[0, 0]
        scales = np.array([_LEVEL_SCALE, _TREND_SCALE, *[_CURVE_SCALE] * MOST_KNOTS])
        return cls(basis, scales[: basis.shape[1]] ** -2)


class TransitionRegression:
    """The illness-death model with proportional hazards. It starts at the crude rates.

    Newton's method needs the observed information. That is the information that exact onsets would
    give, which is a Poisson regression's, less the *missing information* (Louis 1982). The search
    learns the second from its own steps. Variances take it from finite differences.

    Parameters
    ----------
    x : ndarray
        The terms (people, terms), on a scale of about 1.
    outcomes : Outcomes
        With a `panel`.
    edges : ndarray
        The limits of the steps.
    used : ndarray of bool, optional
        The terms of each transition (transitions, terms). By default all.
    baseline : Baseline, optional
        By default a smooth one.
    start : TransitionRegression, optional
        A fit to the same people to start from, whose terms are the first of these.

    Attributes
    ----------
    coefficients : ndarray
        For each transition, those of the baseline and then of the terms less their `centre`.
    beta : ndarray
        The used effects as one vector, by transition.
    likelihood : IllnessDeath
        With the chances of being ill at entry that this fit implies.
    log_likelihood : float
        The weighted sum, without any penalty.
    """

    def __init__(
        self,
        x: np.ndarray,
        outcomes: Outcomes,
        edges: np.ndarray,
        used: np.ndarray | None = None,
        baseline: Baseline | None = None,
        start: "TransitionRegression | None" = None,
    ) -> None:
        self.basis, precision = baseline or Baseline.smooth(edges)
        self.centre = x.mean(0)
        self.x = np.ascontiguousarray(x - self.centre, float)
        self.outcomes = outcomes
        self.likelihood = IllnessDeath(outcomes, edges)
        self._weight = outcomes.weights

        transitions, functions = len(outcomes.transitions), len(precision)
        if used is None:
            used = np.ones((transitions, x.shape[1]), bool)
        self._free = np.hstack([np.ones((transitions, functions), bool), used])
        self._column = np.nonzero(self._free)[1]
        self._is_effect = self._column >= functions
        self._prior_mean = np.zeros(self._free.shape)
        self._prior_mean[:, 0] = np.log(_crude_rates(outcomes))
        self._ridge = np.full(len(self._column), _LEAST_RIDGE)
        self._ridge[~self._is_effect] = np.tile(precision, transitions)
        self._missing = np.zeros((len(self._column), len(self._column)))
        self._rounds_at_entry = _ROUNDS_AT_ENTRY if self.likelihood.unknown_at_entry.any() else 0
        coefficients = self._prior_mean
        if start is not None:
            further = ((0, 0), (0, x.shape[1] - start.x.shape[1]))
            coefficients = np.pad(start.coefficients, further)
            shared = np.pad(start._free, further)[self._free]
            self._missing[np.ix_(shared, shared)] = start._missing
            self.likelihood = start.likelihood
            self._rounds_at_entry = start._rounds_at_entry
        self._move_to(coefficients)

    @property
    def beta(self) -> np.ndarray:
        return self.coefficients[self._free][self._is_effect]

    @property
    def effects(self) -> np.ndarray:
        """The log hazard ratios (transitions, terms)."""
        return self.coefficients[:, self.basis.shape[1] :]

    @property
    def baseline(self) -> np.ndarray:
        """The rates (transitions, steps) of someone whose terms are `centre`."""
        return np.exp(self.coefficients[:, : self.basis.shape[1]] @ self.basis.T)

    def rates(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return people's hazards per unit of time: (people, transitions, steps)."""
        log_ratio = (self.x[rows] @ self.effects.T).clip(max=_LARGEST_LOG_RATIO)
        return np.exp(log_ratio)[..., None] * self.baseline

    def maximise(self, ridge: PerTerm = 0, *, tolerance: float = _TOLERANCE) -> np.ndarray:
        """Move to the maximum of the log-likelihood less ridge `beta`² / 2, and return `beta`."""
        self._ridge[self._is_effect] = _LEAST_RIDGE + ridge
        self._search(tolerance)
        for _ in range(self._rounds_at_entry):
            self.likelihood = self.likelihood.allowing_for_earlier_onset(self.rates())
            self._move_to(self.coefficients)
            self._search(tolerance)
        self._rounds_at_entry = min(self._rounds_at_entry, 1)
        return self.beta

    def score(self) -> np.ndarray:
        """Return the gradient of the log-likelihood by `beta`, with the baselines following."""
        curvature = self._complete - self._missing + np.diag(self._ridge)
        own = self._is_effect
        slope = np.linalg.solve(curvature[~own][:, ~own], self._penalised_gradient()[~own])
        return self._gradient[own] - curvature[own][:, ~own] @ slope

    def information(self) -> np.ndarray:
        """Return the observed information of `beta`, with the baselines following."""
        own = self._is_effect
        information = self._observed_information(with_shapes=False) + np.diag(self._ridge * ~own)
        cross = information[own][:, ~own]
        through_baselines = cross @ np.linalg.solve(information[~own][:, ~own], cross.T)
        return _positive(information[own][:, own] - through_baselines)

    def variances(
        self, power: float = 1.0, excess_variance: PerTerm = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return V, the inverse of the penalised information, and the covariance under the design.

        Both are for the flattened `coefficients`. With weights or clusters, the covariance is the
        sandwich, to which a penalty R adds V R V / `power`. `excess_variance` is what doubt about
        the prior adds to each of `beta`.
        """
        information = self._observed_information(with_shapes=True)
        curvature = information + np.diag(self._ridge)
        if np.linalg.eigvalsh(curvature)[0] <= 0:
            curvature = _positive(information) + np.diag(self._ridge)
        model = np.linalg.inv(curvature)
        meat = curvature.copy()
        if not self.outcomes.is_simple_sample:
            unit = independent_units(self.outcomes.cluster, len(self.x))
            units = unit.max() + 1
            scores = sum_by(unit, units) @ self.score_residuals()
            meat = scores.T @ scores * units / max(units - 1, 1) + np.diag(self._ridge / power)
        own = np.flatnonzero(self._is_effect)
        meat[own, own] += excess_variance / model[own, own] ** 2
        free = np.ix_(self._free.ravel(), self._free.ravel())
        variances = np.zeros((2, self._free.size, self._free.size))
        variances[0][free] = model
        variances[1][free] = model @ meat @ model
        return variances[0], variances[1]

    @property
    def degrees_of_freedom(self) -> float:
        """Of Student's t for limits: one less than the effective number of any clusters."""
        cluster = self.outcomes.cluster
        if cluster is None or np.ptp(cluster) == 0:
            return np.inf
        return max(self.outcomes.effective_clusters - 1, 1)

    def score_residuals(self) -> np.ndarray:
        """Return each person's weighted share of the gradient by the free coefficients."""
        by_effect = self._residuals[..., :1] * self.x[:, None]
        return np.concatenate([self._residuals, by_effect], axis=2)[:, self._free]

    def _search(self, tolerance: float) -> None:
        for _ in range(_MOST_STEPS):
            gradient = self._penalised_gradient()
            step = self._newton_step(gradient)
            if step @ gradient < tolerance:
                return
            step /= max(self._largest_change(step) / _LONGEST_STEP, 1)
            start, highest = self.coefficients, self._penalised_value()
            gradient_before, complete_before = self._gradient, self._complete
            while True:
                moved = start.copy()
                moved[self._free] += step
                self._move_to(moved)
                if self._penalised_value() >= highest - _ROUNDING * abs(highest):
                    break
                step /= 2
                if not abs(step).max() > _ROUNDING:
                    raise FitError("the fit of the illness-death model diverged")
            # The symmetric rank-one update, by what exact onsets do not explain of the change.
            curvature = (self._complete + complete_before) / 2 - self._missing
            unexplained = self._gradient - gradient_before + curvature @ step
            along = unexplained @ step
            if abs(along) > _LEAST_SECANT * np.linalg.norm(unexplained) * np.linalg.norm(step):
                self._missing = self._missing + np.outer(unexplained, unexplained) / along
        raise FitError("the fit did not converge: covariates may separate the events")

    def _largest_change(self, step: np.ndarray) -> float:
        """Bound how far a step of the coefficients moves a log hazard."""
        change = np.zeros(self._free.shape)
        change[self._free] = step
        of_shapes, of_effects = np.split(change.T, [self.basis.shape[1]])
        return float(abs(self.basis @ of_shapes).max() + abs(self.x @ of_effects).max())

    def _newton_step(self, gradient: np.ndarray) -> np.ndarray:
        """Where the likelihood seems not to be concave, fall back on a step of EM."""
        complete = self._complete + np.diag(self._ridge)
        try:
            return cho_solve(cho_factor(complete - self._missing), gradient)
        except np.linalg.LinAlgError:
            self._missing = np.zeros_like(complete)
            return np.linalg.solve(complete, gradient)

    def _penalised_value(self) -> float:
        distance = (self.coefficients - self._prior_mean)[self._free]
        return float(self.log_likelihood - self._ridge @ distance**2 / 2)

    def _penalised_gradient(self) -> np.ndarray:
        return self._gradient - self._ridge * (self.coefficients - self._prior_mean)[self._free]

    def _move_to(self, coefficients: np.ndarray) -> None:
        """Take these coefficients, with their likelihood, gradient and complete information."""
        self.coefficients = coefficients
        basis = self.basis
        self._residuals = np.empty((len(self.x), len(coefficients), basis.shape[1]))
        expected = np.empty(self._residuals.shape)
        by_step = np.zeros(self.baseline.size)
        self.log_likelihood = 0.0
        for rows in _blocks(len(self.x)):
            rates = self.rates(rows)
            found = self.likelihood.expected(rates, rows)
            rates *= found.exposure
            self.log_likelihood += self._weight[rows] @ found.log_likelihood
            by_step += self._weight[rows] @ rates.reshape(len(rates), -1)
            expected[rows] = self._on_basis(rates, rows)
            self._residuals[rows] = self._on_basis(found.events, rows) - expected[rows]
        self._gradient = self._summed(self._residuals, self.x)[self._free]

        blocks = []
        for k, in_steps in enumerate(by_step.reshape(len(coefficients), -1)):
            cross = expected[:, k].T @ self.x
            of_effects = self.x.T @ (expected[:, k, :1] * self.x)
            block = np.block([[basis.T * in_steps @ basis, cross], [cross.T, of_effects]])
            blocks.append(block[self._free[k]][:, self._free[k]])
        self._complete = block_diag(*blocks)

    def _observed_information(self, with_shapes: bool) -> np.ndarray:
        """Return it, and keep the missing information that it shows.

        It takes many passes over the people, so it is measured on fewer and wider steps.
        """
        coarse = self
        edges = self.likelihood.edges
        if len(self.basis) > _STEPS_FOR_INFORMATION:
            kept = np.linspace(0, len(self.basis), _STEPS_FOR_INFORMATION + 1).round().astype(int)
            sums = np.add.reduceat(np.diff(edges)[:, None] * self.basis, kept[:-1])
            coarse = copy(self)
            coarse.basis = sums / np.diff(edges[kept])[:, None]
            coarse.likelihood = replace(self.likelihood, edges=edges[kept])
            coarse._move_to(self.coefficients)
        self._missing = coarse._missing_information(with_shapes)
        return coarse._complete - self._missing

    def _missing_information(self, with_shapes: bool) -> np.ndarray:
        """Differentiate the gradient, and return how far that falls short of the complete one.

        An effect moves a person's hazards as the level does, so one pass for each transition gives
        all but the block of the baselines' shapes. Without `with_shapes`, that block is left at 0.
        """
        transitions, width = self._free.shape
        functions = self.basis.shape[1]
        observed = np.zeros((transitions, width, transitions, width))
        for k in range(transitions):
            fall = self._fall_of_residuals(k, 0)
            observed[:, :, k, 0] = self._summed(fall, self.x)
            for j in range(transitions):
                observed[j, :functions, k, functions:] = fall[:, j].T @ self.x
                observed[j, functions:, k, functions:] = self.x.T @ (fall[:, j, :1] * self.x)
        shapes = slice(1, functions)
        observed[..., shapes] = observed.transpose(2, 3, 0, 1)[..., shapes].copy()
        if with_shapes:
            for k, function in product(range(transitions), range(1, functions)):
                observed[:, shapes, k, function] = self._fall_of_residuals(k, function).sum(0)[
                    :, 1:
                ]
        observed = observed[self._free][:, self._free]
        missing = self._complete - (observed + observed.T) / 2
        if not with_shapes:
            is_shape = (self._column > 0) & ~self._is_effect
            missing[np.ix_(is_shape, is_shape)] = 0
        return missing

    def _fall_of_residuals(self, transition: int, function: int) -> np.ndarray:
        """Return minus the derivative of people's residuals by one coefficient of a baseline."""
        falls = []
        for rows in _blocks(len(self.x)):
            rates = self.rates(rows)
            rates[:, transition] *= np.exp(_NUDGE * self.basis[:, function])
            found = self.likelihood.expected(rates, rows)
            residuals = self._on_basis(found.events - rates * found.exposure, rows)
            falls.append((self._residuals[rows] - residuals) / _NUDGE)
        return np.concatenate(falls)

    def _on_basis(self, by_step: np.ndarray, rows: slice) -> np.ndarray:
        """Weight values (rows, transitions, steps), and sum them against each function of time."""
        sums = by_step.reshape(-1, len(self.basis)) @ self.basis
        return sums.reshape(*by_step.shape[:2], -1) * self._weight[rows, None, None]

    @staticmethod
    def _summed(residuals: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.hstack([residuals.sum(0), residuals[..., 0].T @ x])


def without_covariates(outcomes: Outcomes, edges: np.ndarray) -> TransitionRegression:
    """Return the fit of smooth hazards that are the same for everyone."""
    fit = TransitionRegression(np.empty((len(outcomes), 0)), outcomes, edges)
    fit.maximise()
    return fit


def _blocks(people: int) -> list[slice]:
    return [slice(first, first + _ROWS_IN_A_BLOCK) for first in range(0, people, _ROWS_IN_A_BLOCK)]


def _crude_rates(outcomes: Outcomes) -> np.ndarray:
    """Return each transition's diagnosed events over the time at risk as diagnosed."""
    panel = outcomes.panel
    assert panel is not None
    weight = outcomes.weights
    undiagnosed = weight @ (outcomes.time - (0 if outcomes.entry is None else outcomes.entry))
    codes = 1 + np.flatnonzero([cause in outcomes.illnesses for cause in outcomes.causes])
    count = len(outcomes.causes) + 1
    events = np.bincount(outcomes.event, weight, count)[1:]
    deaths = np.bincount(outcomes.event, weight * panel.died, count)[codes]
    when_ill = np.bincount(outcomes.event, weight * (panel.end - outcomes.time), count)[codes]
    # Without time after a diagnosis, the rate is the one of any event among the well.
    prior_time = _EXTRA_EVENTS * undiagnosed / (events.sum() + _EXTRA_EVENTS)
    after = (deaths + _EXTRA_EVENTS) / (when_ill + prior_time)
    return np.append((events + _EXTRA_EVENTS) / undiagnosed, after)


def _positive(matrix: np.ndarray) -> np.ndarray:
    """Return a symmetric matrix without its negative eigenvalues."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values.clip(min=0) @ vectors.T
