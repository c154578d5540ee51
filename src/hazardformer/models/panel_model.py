"""Models that can be fitted to a panel, by the illness-death likelihood."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed, range_unchecked
from hazardformer.models.base import RiskModel
from hazardformer.models.declarations import EVERY_DESIGN, Design
from hazardformer.models.hazard_model import HazardModel
from hazardformer.models.query import Query
from hazardformer.preprocessing.input_frames import paired
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.hazards import cumulative_from_hazard
from hazardformer.survival.outcomes import Cause, Outcomes
from hazardformer.survival.panel import DEATH, death_after

WITH_PANELS: frozenset[Design] = EVERY_DESIGN | {"panel"}
_PEOPLE_IN_A_BLOCK = 4096  # bounds the memory


class PanelModel(HazardModel):
    """A model that also takes illness that is seen only at visits.

    On such a panel, its risks are those of the onset of each illness, whether or not it is ever
    diagnosed, and of death without illness. A subclass fits the illness-death likelihood, and
    supplies `_hazard_when_ill`.
    """

    @abstractmethod
    def _hazard_when_ill(self, inputs: Inputs) -> np.ndarray:
        """Return the cumulative hazard of death after each illness: (people, illnesses, steps)."""

    @property
    def transitions_(self) -> list[Cause]:
        """The causes, and then death after each of a panel's illnesses."""
        illnesses = [cause for cause in self.causes_ if self.is_panel and cause != DEATH]
        return [*self.causes_, *map(death_after, illnesses)]

    def predict_transition_rates(
        self, X: Any, visits: pd.DataFrame | None = None, landmark: Any = None
    ) -> np.ndarray:
        """Predict the hazard of each transition of a panel, per unit of time.

        Parameters
        ----------
        X, visits, landmark
            As for `predict_risk`.

        Returns
        -------
        ndarray of shape (people, transitions, steps)
            In the order of `transitions_`. The steps end at `time_grid_`. With several landmarks,
            they count from the earliest if the model has a `shared_clock_`.

        Examples
        --------
        >>> from hazardformer import CauseSpecificCox, simulate
        >>> cohort = simulate(300, "panel")
        >>> model = CauseSpecificCox().fit(cohort.X, cohort.y)
        >>> model.transitions_
        ['death', 'dementia', 'death after dementia']
        >>> model.predict_transition_rates(cohort.X[:2]).shape
        (2, 3, 30)
        """
        return self._rates(self._inputs_for(self._framed(Query(X, visits, landmark))))

    def log_likelihood(
        self, X: Any, y: Any, visits: pd.DataFrame | None = None, landmark: Any = None
    ) -> np.ndarray:
        """Return the log-likelihood of what was seen of each person in a panel.

        On people who were not used for training, its mean compares models without knowing any
        onset. Higher is better. Past the last step, the hazards stay as they were.

        Parameters
        ----------
        X, y, visits
            As for `fit`.
        landmark : float, array or Series, optional
            As for `predict_risk`. By default, the first of training.

        Returns
        -------
        ndarray of shape (people,)
            Without sampling weights. It is NaN for those not followed past the landmark.

        Examples
        --------
        >>> from hazardformer import CauseSpecificCox, simulate
        >>> cohort = simulate(600, "panel")
        >>> model = CauseSpecificCox().fit(cohort.X[:300], cohort.y[:300])
        >>> model.log_likelihood(cohort.X[300:], cohort.y[300:]).shape
        (300,)
        """
        query = self._with_defaults(Query(X, visits, landmark))
        outcomes = Outcomes.from_frame(paired(query.X, y), self.causes_)
        if query.landmark is None:
            return self.log_likelihood_for(query, outcomes)
        rows = np.flatnonzero(outcomes.followed_past(query.landmark))
        start = query.landmark[rows] if np.ndim(query.landmark) else query.landmark
        result = np.full(len(outcomes), np.nan)
        if len(rows):
            query = replace(query, X=query.X.iloc[rows], landmark=start)
            result[rows] = self.log_likelihood_for(query, outcomes[rows].from_landmark(start))
        return result

    def log_likelihood_for(self, query: Query, outcomes: Outcomes) -> np.ndarray:
        """Return the `log_likelihood` of outcomes that already start at the query's landmark.

        The chance of being ill but undiagnosed at the landmark comes from these people alone, by a
        model without covariates. So it favours no model.

        Parameters
        ----------
        query : Query
            The people, and the point to predict from.
        outcomes : Outcomes
            Theirs, as `Outcomes.from_landmark` leaves them.

        Returns
        -------
        ndarray of shape (people,)
        """
        from hazardformer.survival.illness_death import IllnessDeath
        from hazardformer.survival.transition_regression import without_covariates

        query = self._framed(query)
        outcomes = outcomes.with_causes(self.causes_)
        if outcomes.panel is None:
            raise InputError(
                "The outcomes are not a panel. Give y's `last_well`, `end` and `died`."
            )
        unknown = outcomes.causes[len(self.causes_) :]
        if unknown:
            raise InputError(
                f"The outcomes have the cause {listed(unknown)}, which training lacked."
            )
        if self.delayed_entry and outcomes.entry is None and self.grid_.start:
            raise InputError(
                "The model was trained with delayed entry. Give y's `entry` (--entry)."
            )
        if not self.delayed_entry:
            outcomes = outcomes.since_entry()
        if outcomes.entry is None:
            outcomes = outcomes.entering_at(np.full(len(outcomes), self._clock_at(query.landmark)))

        likelihood = IllnessDeath(outcomes, self.grid_.limits)
        if likelihood.unknown_at_entry.any():
            own = without_covariates(outcomes, TimeGrid.fit(outcomes, RiskModel.steps).limits)
            likelihood = replace(likelihood, already_ill=own.likelihood.already_ill)
        X, visits = self.preprocessor_.blank_unseen(query.X, query.visits)
        with range_unchecked():
            inputs = self._inputs_for(Query(X, visits, query.landmark))
        return np.concatenate(
            [
                likelihood.expected(self._rates(inputs[rows]), rows).log_likelihood
                for rows in inputs.blocks(_PEOPLE_IN_A_BLOCK)
            ]
        )

    def _rates(self, inputs: Inputs) -> np.ndarray:
        if not self.is_panel:
            raise InputError("This model was not fitted to a panel, so it has no such hazards.")
        when_well = cumulative_from_hazard(self._hazard(inputs))
        return np.concatenate([when_well, self._hazard_when_ill(inputs)], 1) / self.grid_.widths
