"""Models that give hazards, from which their risks follow, and those that give intervals."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError
from hazardformer.models.base import RiskModel
from hazardformer.models.interval_limits import log_odds, normal_limits
from hazardformer.models.query import Query
from hazardformer.models.window import Window, unknown_risks
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.survival.hazards import risk_from_hazard

_PEOPLE_IN_A_BLOCK = 256  # so that the hazards of all draws fit in memory

# A probability, from the hazards of some rows and those rows.
Quantity = Callable[[np.ndarray, slice], np.ndarray]


class HazardModel(RiskModel):
    """A model of cause-specific hazards in discrete time. A subclass supplies `_hazard`.

    With h[e, k] the chance of cause e in step k for someone event-free at its start::

        survival  S[k]    = product over j <= k of (1 - sum over e of h[e, j])
        risk      F[e, k] = sum over j <= k of h[e, j] S[j - 1]

    References
    ----------
    Tutz G, Schmid M (2016). Modeling Discrete Time-to-Event Data. Springer. Chapter 8.

    Examples
    --------
    >>> import numpy as np
    >>> from hazardformer import HazardModel, simulate
    >>> class LifeTable(HazardModel):
    ...     def _fit(self, training):
    ...         exposure, events = self.grid_.tally(training.outcomes)
    ...         return {"hazard": events.sum(0) / exposure.sum(0)}
    ...
    ...     def _hazard(self, inputs):
    ...         return np.tile(self.weights_["hazard"], (len(inputs), 1, 1))
    >>> cohort = simulate(300)
    >>> LifeTable().fit(cohort.X, cohort.y).predict_risk(cohort.X, [5, 10]).shape
    (300, 3, 2)
    """

    @abstractmethod
    def _hazard(self, inputs: Inputs) -> np.ndarray:
        """Return the hazards (people, causes, steps), which sum to at most 1 over the causes."""

    def predict_hazard(
        self, X: Any, visits: pd.DataFrame | None = None, landmark: Any = None
    ) -> np.ndarray:
        """Predict the chance of each cause in each step, for someone event-free at its start.

        Parameters
        ----------
        X, visits, landmark
            As for `predict_risk`.

        Returns
        -------
        ndarray of shape (people, causes, steps)
            The steps end at `time_grid_`, which counts from the landmark unless the model has
            `delayed_entry`. Steps past `follow_up` continue the last hazards.

        Examples
        --------
        >>> from hazardformer import CauseSpecificCox, simulate
        >>> cohort = simulate(300)
        >>> CauseSpecificCox().fit(cohort.X, cohort.y).predict_hazard(cohort.X).shape
        (300, 3, 30)
        """
        query = self._framed(Query(X, visits, landmark))
        inputs = self._inputs_for(query)
        window = self._window_of_steps(query)
        hazard = self._by_fit(query.landmark, lambda fit, rows: fit._hazard(inputs[rows]))
        return window.blanked(window.step_hazards(hazard, slice(None)))

    def _risk(self, inputs: Inputs) -> np.ndarray:
        return risk_from_hazard(self._hazard(inputs))

    def _window_of_steps(self, query: Query) -> Window:
        """Return the window whose times are `time_grid_`."""
        offset = np.full(len(query.X), 0 if self.delayed_entry else self._clock_at(query.landmark))
        origin = self.grid_.aligned(offset) if offset.any() else None
        unknown = None
        if np.ndim(query.landmark):
            reach = np.where(self.preprocessor_.covers(query.landmark), self.time_grid_[-1], np.nan)
            unknown = unknown_risks(query.X.index, self.time_grid_, reach)
        return Window(self.grid_, self.time_grid_, origin, origin, self.calibration_, unknown)


class IntervalModel(HazardModel):
    """A model that also gives intervals for its predictions. A subclass supplies `_draws`.

    By default, limits are symmetric in the log odds of a probability p::

        expit(logit(p) ± z se),    se = the standard deviation of logit(p) over the draws

    Over a time in which training had no event of a cause, the upper limit is at least the exact
    Poisson limit for no events among those at risk.

    References
    ----------
    Garwood F (1936). Fiducial limits for the Poisson distribution. Biometrika 28:437-442.

    Examples
    --------
    >>> from hazardformer import CauseSpecificCox
    >>> from hazardformer.models import IntervalModel
    >>> issubclass(CauseSpecificCox, IntervalModel)
    True
    """

    @abstractmethod
    def _draws(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """Yield the hazards under a few plausible weights at a time: (draws, people, ...)."""

    @property
    def has_intervals(self) -> bool:
        """Whether this fit gives intervals."""
        return True

    def predict_risk_interval(
        self,
        X: Any,
        times: Any,
        visits: pd.DataFrame | None = None,
        landmark: Any = None,
        level: float = 0.95,
        given: Any = None,
        entry: Any = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Predict an interval for each person's risks.

        It shows how uncertain the fit is. It does not allow for a model of the wrong form.

        Parameters
        ----------
        X, times, visits, landmark, given, entry
            As for `predict_risk`.
        level : float, default 0.95
            The share of such intervals that should hold the true risk.

        Returns
        -------
        lower, upper : ndarray of shape (people, causes, times)

        Examples
        --------
        >>> from hazardformer import CauseSpecificCox, simulate
        >>> cohort = simulate(300)
        >>> model = CauseSpecificCox().fit(cohort.X, cohort.y)
        >>> lower, upper = model.predict_risk_interval(cohort.X, [10])
        >>> bool((lower < upper).all())
        True
        """
        query = self._framed(Query(X, visits, landmark, given, entry))
        inputs = self._inputs_for(query)
        window = self._window_for(query, times)
        starts = np.array([[self.grid_.start]]) if window.since is None else window.since[:, None]
        return self._intervals(query.landmark, inputs, window, Window.risk, starts, level)

    def predict_hazard_interval(
        self,
        X: Any,
        visits: pd.DataFrame | None = None,
        landmark: Any = None,
        level: float = 0.95,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Predict an interval for each person's hazards.

        Parameters
        ----------
        X, visits, landmark
            As for `predict_risk`.
        level : float, default 0.95
            The share of such intervals that should hold the true hazard.

        Returns
        -------
        lower, upper : ndarray of shape (people, causes, steps)

        Examples
        --------
        >>> from hazardformer import CauseSpecificCox, simulate
        >>> cohort = simulate(300)
        >>> model = CauseSpecificCox().fit(cohort.X, cohort.y)
        >>> lower, upper = model.predict_hazard_interval(cohort.X.head(2))
        >>> upper.shape
        (2, 3, 30)
        """
        query = self._framed(Query(X, visits, landmark))
        inputs = self._inputs_for(query)
        window = self._window_of_steps(query)
        step_starts = np.append(self.grid_.start, self.time_grid_[:-1])
        starts = replace(window, times=step_starts).ends(slice(None))
        return self._intervals(query.landmark, inputs, window, Window.step_hazards, starts, level)

    def _intervals(
        self,
        landmark: Any,
        inputs: Inputs,
        window: Window,
        method: Callable[[Window, np.ndarray, slice], np.ndarray],
        starts: np.ndarray,
        level: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each person's `_interval`, from the fit that serves their landmark."""

        def limits(fit: IntervalModel, rows: Any) -> np.ndarray:
            own_starts = starts if len(starts) == 1 else starts[rows]
            return np.stack(fit._interval(inputs[rows], window[rows], method, own_starts, level), 1)

        lower, upper = self._by_fit(landmark, limits).swapaxes(0, 1)
        return window.blanked(lower), window.blanked(upper)

    def _interval(
        self,
        inputs: Inputs,
        window: Window,
        method: Callable[[Window, np.ndarray, slice], np.ndarray],
        starts: np.ndarray,
        level: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the limits of what a `method` of the window gives, over times from `starts`."""
        if not self.has_intervals:
            raise InputError(
                "This model has no intervals. A new fit of CauseSpecificCox, FineGray or "
                "HazardTransformer has them, unless it has too many covariates and steps."
            )
        quantity = partial(method, replace(window, calibration=None))
        lower, upper = self._limits(inputs, quantity, level)
        if self.counts_ is None:
            return lower, upper
        everyone = slice(None)
        hazard = self._hazard(inputs)
        least = self.counts_.least_upper_limit(
            self.grid_, hazard, starts, window.ends(everyone), quantity(hazard, everyone), level
        )
        return lower, np.maximum(upper, least)

    def _limits(
        self, inputs: Inputs, quantity: Quantity, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the limits of a probability, from its spread over the draws."""
        hazard = self._hazard(inputs)
        calibrated = hazard if self.calibration_ is None else self.calibration_.apply(hazard)

        def limits(rows: slice) -> np.ndarray:
            drawn = [quantity(some, rows) for some in self._calibrated_draws(inputs[rows])]
            other_error = np.zeros(())
            if self.calibration_ is not None:
                variants = quantity(self.calibration_.variants(hazard[rows]), rows)
                other_error = self.calibration_.deviation(log_odds(variants))
            estimate = quantity(calibrated[rows], rows)
            drawn_log_odds = log_odds(np.concatenate(drawn))
            return np.stack(self._limits_from_draws(estimate, drawn_log_odds, other_error, level))

        lower, upper = np.concatenate(_for_each_block(limits, inputs), axis=1)
        return lower, upper

    def _limits_from_draws(
        self, estimate: np.ndarray, drawn: np.ndarray, other_error: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return limits from draws of the log odds, and the standard error of a recalibration."""
        error = np.hypot(self._deviation(drawn), other_error)
        return normal_limits(estimate, error, level, self._degrees_of_freedom)

    def _error_of_mean(self, inputs: Inputs, window: Window, weight: np.ndarray) -> np.ndarray:
        if not self.has_intervals:
            return super()._error_of_mean(inputs, window, weight)
        window = replace(window, calibration=None)

        def log_odds_of_mean(hazards_of: Callable[[slice], Iterable[np.ndarray]]) -> np.ndarray:
            def total(rows: slice) -> np.ndarray:
                risks = [window.risk(some, rows) for some in hazards_of(rows)]
                return np.moveaxis(np.concatenate(risks), 1, -1) @ weight[rows]

            return log_odds(sum(_for_each_block(total, inputs)) / weight.sum())

        error = self._deviation(log_odds_of_mean(lambda rows: self._calibrated_draws(inputs[rows])))
        calibration = self.calibration_
        if calibration is None:
            return error
        hazard = self._hazard(inputs)
        variants = log_odds_of_mean(lambda rows: [calibration.variants(hazard[rows])])
        return np.hypot(error, calibration.deviation(variants))

    def _calibrated_draws(self, inputs: Inputs) -> Iterator[np.ndarray]:
        draws = self._draws(inputs)
        return draws if self.calibration_ is None else self.calibration_.apply_to_draws(draws)

    @property
    def _degrees_of_freedom(self) -> float:
        """Of Student's t for the limits. They are finite where errors rest on few clusters."""
        return np.inf

    def _deviation(self, drawn: np.ndarray) -> np.ndarray:
        """Return a quantity's standard error from its value under each draw."""
        return drawn.std(0)


def _for_each_block(function: Callable[[slice], np.ndarray], inputs: Inputs) -> list[np.ndarray]:
    """Apply a function to each block of people, on torch's threads if torch is in use."""
    blocks = inputs.blocks(_PEOPLE_IN_A_BLOCK)
    if "torch" not in sys.modules:
        return [function(rows) for rows in blocks]
    from hazardformer.models.threads import cores

    with cores() as spread:
        return spread(function, blocks)
