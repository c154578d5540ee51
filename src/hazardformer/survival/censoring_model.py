"""The model of how censoring depends on covariates, and whether everyone can be followed.

The default is one prespecified Cox model. Numbers have restricted cubic splines. A lasso penalty
sets the effects of most variables to 0, and the others are then refitted (post-lasso: Belloni and
Chernozhukov 2013). Where censoring is independent, the weights are usually the marginal ones.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hazardformer.common.errors import FitError, listed
from hazardformer.survival.aalen_johansen import AalenJohansenCurve
from hazardformer.survival.censoring import (
    CoxCensoring,
    MarginalCensoring,
    censored_by,
    censoring_as_event,
    censorings_passed,
)
from hazardformer.survival.censoring_calibration import (
    LARGEST_STABILISED_WEIGHT,
    CalibratedCensoring,
)
from hazardformer.survival.censoring_terms import (
    FEWEST_CENSORED,
    Terms,
    candidate_columns,
    censoring_terms,
    is_numeric,
    missing_indicator_name,
    sampled_rows,
)
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.likelihood import ROUGH_TOLERANCE
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets
from hazardformer.survival.splines import EVENTS_PER_TERM, FEWEST_KNOTS, affordable_knots

# The lasso's penalty is such that, if censoring is independent, it keeps a term about this often.
_FALSE_INCLUSION_RATE = 0.05
_NO_EFFECT = 1e-6  # in standard errors: a smaller coefficient is one that the lasso set to 0
# The ridge penalty of a standardised term is that of a standard normal prior, plus this much for
# each person censored. It shrinks an ordinary effect by about 1%, and keeps an effect finite if
# it decides the time of censoring, as the date of entry does under one closing date.
_RIDGE_PER_CENSORED = 0.01
# Positivity means that everyone has some chance of being followed to the last time. It is checked
# in this share of the people: those who are the likeliest to be censored.
UNFOLLOWED_SHARE = 0.1
# Plain weights should have a mean of 1. One that is further off than this shows that the model is
# wrong, or that positivity fails (Cole and Hernán 2008).
_MEAN_WEIGHT_TOLERANCE = 0.1


@dataclass(frozen=True)
class CensoringModel:
    """How censoring depends on covariates. Without any, the weights are marginal.

    Attributes
    ----------
    candidates : list of str
        The columns that the model was offered.
    covariates : list of str
        The variables that have an effect in it.
    last : float
        The last time that is scored. Later censoring plays no part in the model.
    effects : ndarray or None
        What each of the covariates adds to the log hazard of censoring: (people, covariates).
    x : ndarray or None
        The terms (people, terms), if the model is unpenalised. It is then refitted to any sample.
    follow_up_limits : dict
        For each variable that keeps some people from being followed to the last time, the time
        by which their follow-up has all but ended.
    """

    candidates: list[str] = field(default_factory=list)
    covariates: list[str] = field(default_factory=list)
    last: float = np.inf
    effects: np.ndarray | None = None
    x: np.ndarray | None = None
    follow_up_limits: dict[str, float] = field(default_factory=dict)

    def __getitem__(self, rows: np.ndarray) -> "CensoringModel":
        """Return the model for these rows, such as a resample."""
        return replace(
            self,
            effects=None if self.effects is None else self.effects[rows],
            x=None if self.x is None else self.x[rows],
        )

    def for_subgroup(self, rows: np.ndarray) -> "CensoringModel":
        """Return the same effects for some of the people, who get a baseline of their own."""
        return replace(self[rows], x=None)

    def up_to(self, last: float) -> "CensoringModel":
        """Return the same model, for scores that end at another time."""
        limits = {name: end for name, end in self.follow_up_limits.items() if end < last}
        return replace(self, last=last, follow_up_limits=limits)

    @property
    def penalised(self) -> bool:
        """Whether this is the default model, and not the plain one of R's riskRegression."""
        return self.x is None

    @property
    def assumption(self) -> str:
        """Say what the scores assume where positivity fails. The text is empty if it holds."""
        if not self.follow_up_limits:
            return ""
        return (
            f"People with some values of {listed(self.follow_up_limits)} could hardly be followed "
            "to the last time scored. The scores include them, and assume that after their "
            "follow-up ended their risks were like those of the most similar people who were "
            "still followed. An earlier horizon needs no such assumption."
        )

    def estimate(
        self, outcomes: Outcomes, sets: RiskSets
    ) -> MarginalCensoring | CoxCensoring | CalibratedCensoring:
        """Estimate the chance of still being followed, for outcomes counted from entry."""
        if self.x is not None:
            return CoxCensoring(outcomes, sets, self.x, self.last)
        if self.effects is not None:
            return CalibratedCensoring(outcomes, sets, self.effects, self.last)
        return MarginalCensoring(outcomes, sets)


def fit_censoring(
    X: pd.DataFrame, outcomes: Outcomes, times: np.ndarray, penalised: bool = True
) -> CensoringModel:
    """Model censoring, up to the last of the `times`, on the columns of `X` and any time of entry.

    Unless `penalised`, the model has one linear term for each number, and no penalty. That needs
    positivity, ten people censored for each term, and weights with a mean near 1. Otherwise it is
    penalised after all.
    """
    X = candidate_columns(X, outcomes)
    last = float(np.max(times))
    outcomes = outcomes.since_entry().snapped_to(np.array([last]))
    model = _fit_penalised(X, outcomes, last)
    if penalised or model.follow_up_limits:
        return model
    censored = censored_by(outcomes, last)
    terms = censoring_terms(X, censored.mean())
    if not terms or _stacked(terms).shape[1] * EVENTS_PER_TERM > censored.sum():
        return model
    x = _stacked(terms)
    sets = RiskSets(outcomes)
    try:
        plain = CoxCensoring(outcomes, sets, x, last)
    except FitError:
        return model
    passed = np.minimum(sets.position, censorings_passed(outcomes, sets, last))
    mean_weight = np.average(~censored / plain.survival(passed), weights=outcomes.weight)
    if abs(mean_weight - 1) > _MEAN_WEIGHT_TOLERANCE:
        return model
    effects = _effects(terms, plain.coefficients)
    return CensoringModel(model.candidates, list(terms), last, effects, x)


def _fit_penalised(X: pd.DataFrame, outcomes: Outcomes, last: float) -> CensoringModel:
    """Select variables by the lasso in a sample, and refit those to everyone with a ridge."""
    marginal = CensoringModel(list(X), last=last)
    rows = sampled_rows(len(X))
    kept = _kept_by_lasso(X.iloc[rows], outcomes[rows], last)
    columns = [name for name in X if name in kept or missing_indicator_name(name) in kept]
    terms = _spline_terms(X[columns], censored_by(outcomes, last))
    terms = {name: x for name, x in terms.items() if name in kept}
    if not terms:
        return marginal
    fit = PartialLikelihood(_stacked(terms), censoring_as_event(outcomes, last))
    effects = _effects(terms, fit.maximise(_ridge(fit)))
    limits = {name: _follow_up_limit(effects[:, j], outcomes) for j, name in enumerate(terms)}
    return replace(
        marginal,
        covariates=list(terms),
        effects=effects,
        follow_up_limits={name: limit for name, limit in limits.items() if limit < last},
    )


def _kept_by_lasso(X: pd.DataFrame, outcomes: Outcomes, last: float) -> list[str]:
    """Return the variables with an effect, under the plug-in penalty of Belloni et al. 2012."""
    censored = censored_by(outcomes, last)
    terms = _spline_terms(X, censored) if censored.sum() >= FEWEST_CENSORED else {}
    if not terms:
        return []
    fit = PartialLikelihood(_stacked(terms), censoring_as_event(outcomes, last))
    score_sd = np.sqrt(np.diag(fit.information()) + _ridge(fit))
    penalty = score_sd * ndtri(1 - _FALSE_INCLUSION_RATE / (2 * len(score_sd)))
    if (abs(fit.score()) <= penalty).all():  # then no effect at all is the lasso's solution
        return []
    z_scores = fit.maximise(_ridge(fit), penalty, tolerance=ROUGH_TOLERANCE) * score_sd
    has_effect = _by_variable(~np.isclose(z_scores, 0, atol=_NO_EFFECT), terms)
    return [name for name in terms if has_effect[name].any()]


def _spline_terms(X: pd.DataFrame, censored: np.ndarray) -> Terms:
    numbers = sum(is_numeric(column) for _, column in X.items())
    knots = max(affordable_knots(censored.sum(), X.shape[1], numbers), FEWEST_KNOTS)
    return censoring_terms(X, censored.mean(), knots)


def _ridge(fit: PartialLikelihood) -> float:
    return 1 + _RIDGE_PER_CENSORED * float(fit.case_weights.sum())


def _stacked(terms: Terms) -> np.ndarray:
    return np.hstack(list(terms.values()))


def _by_variable(values: np.ndarray, terms: Terms) -> dict[str, np.ndarray]:
    """Split one value for each term among the variables."""
    ends = np.cumsum([x.shape[1] for x in terms.values()])
    return dict(zip(terms, np.split(values, ends[:-1]), strict=True))


def _effects(terms: Terms, coefficients: np.ndarray) -> np.ndarray:
    own = _by_variable(coefficients, terms)
    return np.column_stack([x @ own[name] for name, x in terms.items()])


def _follow_up_limit(effect: np.ndarray, outcomes: Outcomes) -> float:
    """Return when positivity first fails for those whom an effect makes likeliest to be censored.

    It fails once their reverse Kaplan-Meier curve is so far below everyone's that their weights
    would be truncated. That does not count if nearly all of them have had an event by then, or if
    so few would be left in any case that it may be chance.
    """
    values, counts = np.unique(effect, return_counts=True)
    share_at_or_above = counts[::-1].cumsum()[::-1] / len(effect)
    group = outcomes[effect >= values[np.argmin(abs(share_at_or_above - UNFOLLOWED_SHARE))]]
    curve = AalenJohansenCurve(group)
    followed = MarginalCensoring(group, curve.sets).curve[1:]
    followed[-1] = 0  # nobody is followed beyond the group's last time
    everyone = RiskSets(outcomes)
    marginal = MarginalCensoring(outcomes, everyone).survival(everyone.passed(curve.sets.times))
    fails = followed * LARGEST_STABILISED_WEIGHT < marginal
    event_free = curve.survival[1:]
    fails &= event_free > UNFOLLOWED_SHARE
    fails &= len(group) * event_free * marginal >= FEWEST_CENSORED
    return float(curve.sets.times[fails].min(initial=np.inf))
