"""The terms of an unpenalised regression, in the user's units.

A design is an array (people, terms), in which missing values stay NaN, with a list of `Term`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from hazardformer.explanation.contrasts import contrast, reference_level, tidy
from hazardformer.preprocessing.encoder import Number
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets
from hazardformer.survival.splines import EVENTS_PER_TERM, MOST_KNOTS, nonlinear_terms, spline_knots

# To control confounding, five events a term are enough (Vittinghoff and McCulloch 2007).
_FEWEST_EVENTS_PER_TERM = 5
_MOST_SPLINE_TERMS = 60  # of one cause: a fit's time grows with the square of its terms


@dataclass(frozen=True)
class Term:
    """One column of a design. Its ratio compares `high` with `low`, which lie `per` units apart.

    The ratio rests on so many `people`. A spline term has no ratio of its own: it is the
    `order`-th nonlinear term of its variable, and `rise` is its mean slope from `low` to `high`.
    """

    variable: str
    term: str
    role: Literal["number", "level", "outlier", "spline"]
    low: Any = None
    high: Any = None
    per: float = 1.0
    people: int = 0
    order: int = 0
    rise: float = 0.0


Column = tuple[Term, np.ndarray]


def level_columns(column: pd.Series, event: np.ndarray) -> Iterator[Column]:
    """Yield an indicator of each level of a category but its reference."""
    name = str(column.name)
    counts = column.value_counts(sort=False)
    reference = reference_level(column, event)
    for level, count in counts.drop(reference).items():
        people = min(count, counts[reference])
        term = Term(name, f"{name}={level}", "level", reference, level, people=people)
        yield term, np.where(column.isna(), np.nan, column == level)


def number_columns(
    column: pd.Series, pair: tuple[float, float], coding: Number | None
) -> Iterator[Column]:
    """Yield a number, whose ratio is for this `pair` of values, and any indicators of outliers.

    Without a `coding` the number enters as given. Outliers that have an indicator are set to the
    pair's low value, so that the indicator's ratio compares them with that value.
    """
    name = str(column.name)
    low, high = pair
    values = column.to_numpy(float)
    indicators = {}
    if coding is not None:
        sides = {"under": coding.outlier_below, "over": coding.outlier_above}
        labels = [
            f"{side} {float(f'{cut:.3g}'):.10g}" for side, cut in sides.items() if cut is not None
        ]
        indicators = dict(zip(labels, coding.outlier_indicators(values), strict=True))
    for is_outlier in indicators.values():
        values = np.where(is_outlier, low, values)
    counts = pd.Series(values).value_counts()
    differing = counts.sum() - max(counts, default=0)
    yield Term(name, name, "number", low, high, tidy(high - low), differing), values
    for label, is_outlier in indicators.items():
        term = Term(name, f"{name} {label}", "outlier", low, label, people=is_outlier.sum())
        yield term, np.where(column.isna(), np.nan, is_outlier)


def typical_pair(column: pd.Series, coding: Number | None) -> tuple[float, float]:
    """Return the two values that a number's ratio compares, which are never outliers."""
    inliers = column if coding is None else column[column.between(coding.low, coding.high)]
    return contrast(inliers if inliers.nunique() > 1 else column, np.empty(0))


def spline_columns(term: Term, values: np.ndarray) -> Iterator[Column]:
    """Yield the nonlinear terms of a number's restricted cubic spline, the most useful first.

    Each adds one inner knot, from the middle outwards, so the first few make a spline with fewer
    knots. They are made orthogonal to the number and to each other, which changes no fit.
    """
    knots = spline_knots(values, MOST_KNOTS)
    points = np.append(values, [term.low, term.high])
    observed = np.append(~np.isnan(values), [False, False])
    basis = np.column_stack([np.ones(len(points)), points - term.low])
    inner = sorted(range(1, len(knots) - 1), key=lambda j: abs(2 * j - (len(knots) - 1)))
    for order, j in enumerate(inner, start=1):
        curve = nonlinear_terms(points, knots[[0, j, -1]])[:, 0]
        curve = curve - basis @ np.linalg.lstsq(basis[observed], curve[observed])[0]
        basis = np.column_stack([basis, curve])
        rise = (curve[-1] - curve[-2]) / term.per
        yield Term(term.variable, term.term, "spline", order=order, rise=rise), curve[:-2]


def choose_splines(
    numbers: list[Column], outcomes: Outcomes, cause: int, linear_terms: int
) -> list[Column]:
    """Return as many spline terms of these numbers as a cause's events allow.

    As Harrell (2015) advises, covariates that are more strongly associated with the outcome get
    more terms, by a measure that does not ask whether the association is linear.
    """
    events = int(np.count_nonzero(outcomes.event == cause))
    spare = events // _FEWEST_EVENTS_PER_TERM - linear_terms
    count = max(min(events // EVENTS_PER_TERM, spare, _MOST_SPLINE_TERMS), 0)
    sets = RiskSets(outcomes)
    residuals = (outcomes.event == cause) - sets.accumulated(sets.events[cause - 1] / sets.at_risk)
    continuous = [column for column in numbers if len(spline_knots(column[1], MOST_KNOTS))]
    strengths = [_association(values, outcomes.weights * residuals) for _, values in continuous]
    candidates = [
        (strengths[i] / spline.order, (spline, curve))
        for i in np.argsort(strengths)[::-1][:count]
        for spline, curve in spline_columns(*continuous[i])
    ]
    candidates.sort(key=lambda candidate: -candidate[0])
    return [column for _, column in candidates[:count]]


def _association(values: np.ndarray, residuals: np.ndarray) -> float:
    """Return the sum of squares of martingale residuals that the ranks and their squares explain.

    This is Harrell's generalised Spearman correlation, which also finds a U shape.
    """
    observed = ~np.isnan(values)
    rank = pd.Series(values[observed]).rank(pct=True).to_numpy()
    design = np.vander(rank, 3)
    fitted = design @ np.linalg.lstsq(design, residuals[observed])[0]
    return float(len(fitted) * fitted.var())
