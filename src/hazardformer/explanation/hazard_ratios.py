"""One cause's hazard ratios and tests, under a study's design and over imputations."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from hazardformer.explanation.design import RegressionDesign
from hazardformer.explanation.firth import maximise_firth
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.rao_scott import p_value
from hazardformer.survival.regression import Regression
from hazardformer.survival.sandwich import Sandwich
from hazardformer.survival.splines import EVENTS_PER_TERM

CONTRASTED = ["contrast_ratio", "contrast_lower", "contrast_upper"]
SIGNIFICANCE = 0.05
# The level of the test for nonlinearity. It is strict because a curve that is found by chance also
# tends to give a ratio that is significant by chance (Grambsch and O'Brien 1991).
_CLEARLY_CURVED = 0.01
_UNBOUNDED_ERROR = 100  # of a log ratio across a term's range: the estimate does not exist
_MOST_FREEDOM = 1e12  # stands for infinity, at which Student's t is the normal distribution


@dataclass(frozen=True)
class Estimate:
    """One imputation's coefficients, inverse information, and covariance under the design."""

    coefficients: np.ndarray
    model: np.ndarray
    covariance: np.ndarray


class PooledRegression(ABC):
    """One hazard's regression on some `terms` of a design, pooled over its imputations.

    Attributes
    ----------
    terms : DataFrame
        The terms, numbered by their place in the fit.
    scale : ndarray
        The standard deviations, by which the terms are divided for the fit.
    estimates : list of Estimate
        One for each imputation, which a subclass adds.
    """

    def __init__(self, design: RegressionDesign, terms: pd.DataFrame, is_case: np.ndarray) -> None:
        self._is_case = is_case
        self._observed = design.x[:, terms.index]
        self.terms = terms.reset_index(drop=True)
        self.scale = np.nanstd(self._observed, axis=0)
        self.estimates: list[Estimate] = []

    @abstractmethod
    def _design_freedom(self, contrasts: np.ndarray) -> np.ndarray | float:
        """Return the degrees of freedom of these contrasts' errors under the study's design."""

    def ratios(self) -> pd.DataFrame:
        """Return the ratios that are neither 0 nor infinite, by their term's place in the fit."""
        shown = self.terms[self.terms["role"] != "spline"]
        contrasts, p_nonlinear = self._contrasts(shown)
        coefficient = contrasts @ self._coefficients
        within, between = (_variances(contrasts, part) for part in (self._within, self._between))
        se = np.sqrt(within + between)
        freedom = self._freedom(contrasts, between / se**2)
        margin = stdtrit(freedom, 1 - SIGNIFICANCE / 2) * se
        logs = np.array([coefficient, coefficient - margin, coefficient + margin])
        with np.errstate(over="ignore"):
            per_unit = np.exp(logs)
            contrasted = np.exp(logs * shown["per"].to_numpy())
        table = pd.DataFrame(
            {
                "term": shown["term"],
                "coefficient": coefficient,
                "se": se,
                **dict(zip(["hazard_ratio", "lower", "upper"], per_unit, strict=True)),
                "p": 2 * stdtr(freedom, -abs(coefficient) / se),
                **dict(zip(CONTRASTED, contrasted, strict=True)),
                "variable": shown["variable"],
                "reference": shown["low"].where(shown["role"] == "level", ""),
                **shown[["low", "high", "per"]],
                "nonlinear": p_nonlinear < _CLEARLY_CURVED,
                "p_nonlinear": p_nonlinear,
            }
        )
        return table[self._is_finite(shown.index, contrasts)].infer_objects()

    def wald_test(self, places: np.ndarray) -> tuple[float, float]:
        """Test that these terms have no effect. Return the chi-square statistic and the p-value.

        Under a design or with imputations, the statistic is divided by its mean design effect.
        """
        block = np.ix_(places, places)
        model = self._model[block]
        covariance = (self._within + self._between)[block]
        statistic = self._coefficients[places] @ np.linalg.solve(model, self._coefficients[places])
        imputed_share = np.diag(self._between[block]) / np.diag(covariance)
        freedom = self._freedom(np.eye(len(self.terms))[places], imputed_share).mean()
        design_effect = np.trace(np.linalg.solve(model, covariance)) / len(places)
        return statistic / design_effect, p_value(statistic, model, covariance, freedom)

    def _contrasts(self, shown: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Write each term's log ratio for one unit as a sum over the coefficients.

        A spline that is clearly curved gives its mean slope from `low` to `high`. Any other gives
        the slope that a straight line would have in its place, which is much more precise.
        """
        contrasts = np.eye(len(self.terms))[shown.index] / self.scale
        p_nonlinear = np.full(len(shown), np.nan)
        splines = self.terms[self.terms["role"] == "spline"]
        for name, spline in splines.groupby("term"):
            line = shown.index[shown["term"] == name][0]
            curves = spline.index.to_numpy()
            p_nonlinear[line] = self.wald_test(curves)[1]
            if p_nonlinear[line] < _CLEARLY_CURVED:
                contrasts[line, curves] = spline["rise"] / self.scale[curves]
            else:
                among_curves = self._model[np.ix_(curves, curves)]
                on_curves = np.linalg.solve(among_curves, self._model[curves, line])
                contrasts[line, curves] = -on_curves / self.scale[line]
        return contrasts, p_nonlinear

    def _is_finite(self, places: pd.Index, contrasts: np.ndarray) -> np.ndarray:
        """Tell which ratios the data bound on both sides."""
        observed = pd.DataFrame(self._observed[:, places])
        cases = observed[self._is_case]
        # A penalty or imputed values would hide that all cases share a term's extreme value.
        overlap = (cases.max() > observed.min()) & (cases.min() < observed.max())
        error = np.sqrt(_variances(contrasts, self._model)) * (observed.max() - observed.min())
        return (overlap & (error < _UNBOUNDED_ERROR)).to_numpy()

    def _freedom(self, contrasts: np.ndarray, imputed_share: np.ndarray) -> np.ndarray:
        """Combine the degrees of freedom of the design and of the imputations (Satterthwaite)."""
        inverse = imputed_share**2 / max(len(self.estimates) - 1, 1)
        inverse += (1 - imputed_share) ** 2 / self._design_freedom(contrasts)
        return 1 / np.maximum(inverse, 1 / _MOST_FREEDOM)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        return np.mean([estimate.coefficients for estimate in self.estimates], 0)

    @cached_property
    def _model(self) -> np.ndarray:
        return np.mean([estimate.model for estimate in self.estimates], 0)

    @cached_property
    def _within(self) -> np.ndarray:
        return np.mean([estimate.covariance for estimate in self.estimates], 0)

    @cached_property
    def _between(self) -> np.ndarray:
        """What m imputations add by Rubin's rules: (1 + 1 / m) times their covariance."""
        deviations = np.array([each.coefficients for each in self.estimates]) - self._coefficients
        m = len(deviations)
        return (1 + 1 / m) * deviations.T @ deviations / max(m - 1, 1)


class CauseRegression(PooledRegression):
    """The regression of one cause whose events are seen when they happen.

    With fewer than ten events a term, the plain estimates are too far from 0 and their errors too
    small. Firth's penalty then reduces the bias, and the covariance is multiplied by n / (n - p)
    for the p coefficients fitted to n people. Neither is done for a `textbook` fit.

    Attributes
    ----------
    x : ndarray
        The scaled terms of the last imputation.
    fit : Likelihood
        The fit to them.
    few_events : bool
        Whether the corrections for few events apply.
    inflation : float
        The factor n / (n - p), or 1.
    """

    def __init__(
        self,
        design: RegressionDesign,
        terms: pd.DataFrame,
        regression: Regression,
        cause: int,
        textbook: bool = False,
    ) -> None:
        people = len(design.outcomes)
        super().__init__(design, terms, design.outcomes.event == cause)
        self.few_events = not textbook and self._is_case.sum() < EVENTS_PER_TERM * len(terms)
        self.inflation = people / (people - len(terms)) if self.few_events else 1.0

        for completed in design.completed():
            self.x = completed[:, terms.index] / self.scale
            self.fit = regression.likelihood(self.x, cause)
            if self.few_events and isinstance(self.fit, PartialLikelihood):
                maximise_firth(self.fit)
            else:
                self.fit.maximise()
            self._sandwich = Sandwich(self.fit) if self.fit.needs_sandwich else None
            covariance = model = self.fit.variance
            if self._sandwich is not None:
                influence = self._sandwich.influence
                covariance = self.fit.robust_variance if textbook else influence.T @ influence
            self.estimates.append(Estimate(self.fit.beta, model, self.inflation * covariance))

    @property
    def has_firth_penalty(self) -> bool:
        """Whether the estimates are Firth's, which the grouped likelihood does not offer."""
        return self.few_events and isinstance(self.fit, PartialLikelihood)

    def _design_freedom(self, contrasts: np.ndarray) -> np.ndarray | float:
        return np.inf if self._sandwich is None else self._sandwich.degrees_of_freedom(contrasts)


def _variances(contrasts: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return np.asarray(((contrasts @ covariance) * contrasts).sum(1))
