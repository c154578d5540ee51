"""Observed cumulative incidence: of a whole cohort, and in groups of predicted risk.

Nothing here hides small counts. The package `disclosure` does that, before a report shows them.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.auxiliary_model import AuxiliaryModel
from hazardformer.evaluation.curves import incidence_curves
from hazardformer.evaluation.intervals import multiplier, variance, wilson
from hazardformer.evaluation.panel_sample import PanelSample, fit_by_age, sample_of
from hazardformer.evaluation.panel_terms import model_follow_up
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.sample import Sample
from hazardformer.survival.gray import ChiSquare, gray_test
from hazardformer.survival.outcomes import Outcomes, effective_size


@dataclass(frozen=True)
class ObservedGroup:
    """Some people, whose cumulative incidence can be estimated at any times.

    Without a `sample`, the estimate is Aalen and Johansen's. With one, it uses the sample's
    inverse probability of censoring weights (IPCW), or a panel's chances of being a case, among the
    `members` (a mask).
    """

    outcomes: Outcomes
    sample: Sample | None = None
    members: np.ndarray | None = None

    @property
    def only_at(self) -> np.ndarray | None:
        """The times at which a panel's incidence is estimated. Other groups allow any times."""
        return self.sample.times if isinstance(self.sample, PanelSample) else None

    def incidence(self, cause: int, times: np.ndarray) -> np.ndarray:
        """Return three rows for a cause, counted from 1: the estimate and its 95% limits."""
        if self.sample is None or self.members is None:
            return _aalen_johansen(self.outcomes, cause, times)
        return _weighted_incidence(self.sample, self.members, cause, times)


@dataclass(frozen=True)
class PanelByAge:
    """A panel with delayed entry, whose incidence is for someone well at the first of `only_at`."""

    outcomes: Outcomes
    only_at: np.ndarray

    def incidence(self, cause: int, times: np.ndarray) -> np.ndarray:
        """Return three rows for a cause, counted from 1: the estimate and its 95% limits."""
        start = np.full(len(times), self.only_at[0])
        values = self._model.risks(start, times)[cause - 1]
        influence = map(self._model.influence, self._model.risk_slopes(start, times)[cause - 1])
        errors = np.sqrt(np.diag(variance(np.array(list(influence)), self.outcomes)))
        size = np.array(self.outcomes.effective_size)
        return np.vstack([values, wilson(values, errors, multiplier(self.outcomes), size)])

    @cached_property
    def _model(self) -> AuxiliaryModel:
        return fit_by_age(self.outcomes)


@dataclass(frozen=True)
class RiskGroups:
    """Two or three `groups`, from low to high predicted risk, and a `test` of their difference."""

    groups: list[ObservedGroup]
    test: ChiSquare


def everyone_scored(assessment: Assessment) -> ObservedGroup:
    """Return the people scored, over the time since entry and weighted as in the scores."""
    sample = assessment.sample
    return _group(sample, sample.followed, np.ones(sample.n, bool))


def whole_panel(outcomes: Outcomes, X: pd.DataFrame, times: np.ndarray) -> ObservedGroup:
    """Return a panel's people over the time since entry, estimated with the covariates `X`."""
    covariates = model_follow_up(X, outcomes, times)
    sample = sample_of(outcomes, Risks({}, outcomes.causes, times), censoring=covariates)
    return _group(sample, sample.followed, np.ones(sample.n, bool))


def risk_groups(assessment: Assessment, model: str, cause: int) -> RiskGroups | None:
    """Cut people into thirds of their predicted risk of a cause, counted from 1.

    Follow-up ends at the last horizon. Return None if the risks do not tell people apart.
    """
    sample = assessment.sample
    risk = assessment.at_horizons[model][sample.order, cause - 1, -1]
    cuts = np.quantile(risk, [1 / 3, 2 / 3], method="inverted_cdf", weights=sample.weight)
    thirds = np.searchsorted(cuts, risk)
    present = np.unique(thirds)
    # A model without covariates differs between folds, but gives one risk within each.
    varies = any(np.ptp(risk[rows]) for rows in sample.folds)
    if not varies or len(present) < 2:
        return None
    outcomes = censored_at(sample.followed, assessment.horizons[-1])
    groups = [_group(sample, outcomes, thirds == third) for third in present]
    if assessment.is_panel:  # Gray's test needs exact times
        return RiskGroups(groups, ChiSquare(np.nan, 0, np.nan))
    return RiskGroups(groups, gray_test(outcomes, thirds, cause))


def beside_diagnosed(estimated: pd.DataFrame, assessment: Assessment) -> pd.DataFrame:
    """Add to rows of `cause` and `time` the incidence that a panel's diagnoses alone would give."""
    curve = assessment.sample.curve
    causes = assessment.sample.outcomes.causes
    rows = zip(estimated["cause"], estimated["time"], strict=True)
    return estimated.assign(diagnosed=[curve.at(time)[causes.index(cause)] for cause, time in rows])


def censored_at(outcomes: Outcomes, last: float) -> Outcomes:
    """Return the outcomes as if follow-up had ended at the time `last`."""
    event = np.where(outcomes.time <= last, outcomes.event, 0)
    return replace(outcomes, time=outcomes.time.clip(max=last), event=event)


def _group(sample: Sample, outcomes: Outcomes, members: np.ndarray) -> ObservedGroup:
    return ObservedGroup(outcomes[members], sample if sample.modelled else None, members)


def _aalen_johansen(outcomes: Outcomes, cause: int, times: np.ndarray) -> np.ndarray:
    # Merging the other causes into one changes nothing for this one, and is quicker.
    event = np.where(outcomes.event == cause, 1, 2 * (outcomes.event > 0))
    curves = incidence_curves(replace(outcomes, event=event, causes=[1, 2]), times)
    return curves.loc[curves["cause"] == 1, ["value", "lower", "upper"]].to_numpy().T


def _weighted_incidence(
    sample: Sample, members: np.ndarray, cause: int, times: np.ndarray
) -> np.ndarray:
    values = np.empty(len(times))
    errors = np.empty(len(times))
    for position, time in enumerate(times):
        values[position], influence = sample.at(time).incidence_among(cause, members)
        errors[position] = np.sqrt(variance(np.array([influence]), sample.outcomes)[0, 0])
    size = np.array(effective_size(sample.weight[members]))
    z = multiplier(sample.outcomes, sample.estimated_cases(cause))
    return np.vstack([values, wilson(values, errors, z, size)])
