"""Coding covariates as terms of a model of censoring."""

import numpy as np
import pandas as pd

from hazardformer.survival.outcomes import DESIGN, Outcomes
from hazardformer.survival.splines import nonlinear_terms, spline_knots

Terms = dict[str, np.ndarray]  # for each variable, its standardised terms (people, terms)

FEWEST_CENSORED = 10  # with fewer, censoring is neither modelled nor tested
_FEWEST_EXPECTED = 5  # censorings in a level: Cochran's rule for a chi-square test
_MOST_LEVELS = 30  # of a category: the rarer ones are pooled, which bounds the number of terms
# The range of a number leaves out this share at each end. A value that lies more than the range's
# width outside it is an outlier, and is moved in to that distance.
_TAIL = 0.01
_MOST_PEOPLE = 50_000  # more would only find dependence that is too weak to matter


def candidate_columns(X: pd.DataFrame, outcomes: Outcomes) -> pd.DataFrame:
    """Return the columns that are no part of the outcomes, and any time of entry."""
    design = zip(DESIGN, (outcomes.entry, outcomes.weight, outcomes.cluster), strict=True)
    in_use = [name for name, values in design if values is not None]
    of_outcomes = ["id", "time", "duration", "event", *in_use]
    table = X.rename(columns=str).drop(columns=of_outcomes, errors="ignore").infer_objects()
    return table if outcomes.entry is None else table.assign(entry=outcomes.entry)


def sampled_rows(people: int) -> np.ndarray:
    """Return the rows in which to look for dependence: all, or a fixed sample of a large cohort."""
    random = np.random.default_rng(0)
    return np.sort(random.choice(people, min(people, _MOST_PEOPLE), replace=False))


def is_numeric(column: pd.Series) -> bool:
    """Tell numbers and dates from categories."""
    return column.dtype.kind in "biufmM"


def missing_indicator_name(column: str) -> str:
    """Name the variable that says whether a number is missing."""
    return f"{column} (missing)"


def censoring_terms(X: pd.DataFrame, share_censored: float, knots: int = 0) -> Terms:
    """Code each column. Numbers get a restricted cubic spline if there are `knots`.

    A number that may be missing gets an indicator, which is a variable of its own. Levels in which
    too few people would be censored are pooled, and a variable without spread is left out.
    """
    fewest_people = _FEWEST_EXPECTED / share_censored if share_censored else np.inf
    terms: Terms = {}
    for name, column in X.rename(columns=str).items():
        if not is_numeric(column):
            codes = pd.factorize(column, use_na_sentinel=False)[0]
            terms[name] = _indicators(codes, fewest_people)
            continue
        values = pd.to_numeric(column).to_numpy(float, na_value=np.nan)
        missing = ~np.isfinite(values) | column.isna().to_numpy()
        if not missing.all():
            terms[name] = _number_terms(values, missing, fewest_people, knots)
        terms[missing_indicator_name(name)] = _indicators(missing.astype(int), fewest_people)
    return {name: (x - x.mean(0)) / x.std(0) for name, x in terms.items() if x.size}


def _number_terms(
    values: np.ndarray, missing: np.ndarray, fewest_people: float, knots: int
) -> np.ndarray:
    """Return a linear term, and any nonlinear ones. The terms are uncorrelated."""
    low, median, high = np.quantile(values[~missing], [_TAIL, 0.5, 1 - _TAIL])
    width = high - low or np.inf  # without a range, nothing is an outlier
    values = np.where(missing, median, values).clip(low - width, high + width)  # winsorised
    if np.count_nonzero(values != median) < fewest_people:
        return np.empty((len(values), 0))
    nonlinear = nonlinear_terms(values, spline_knots(values[~missing], knots))
    if not nonlinear.size:
        return values[:, None]
    basis = np.column_stack([values, nonlinear])
    return np.linalg.qr(basis - basis.mean(0))[0]


def _indicators(codes: np.ndarray, fewest_people: float) -> np.ndarray:
    """Code levels against the most frequent. Rare levels are pooled, or else join that one."""
    counts = np.bincount(codes)
    kept = min(np.count_nonzero(counts >= fewest_people), _MOST_LEVELS)
    common = np.argsort(-counts, kind="stable")[:kept]
    columns = [codes == level for level in common[1:]]
    if kept and len(codes) - counts[common].sum() >= fewest_people:
        columns.append(~np.isin(codes, common))
    return np.array(columns, float).reshape(-1, len(codes)).T
