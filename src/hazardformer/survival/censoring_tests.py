"""Tests of whether censoring depends on a covariate. They inform the reader, and choose nothing."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from hazardformer.survival.censoring import censored_by, censoring_as_event
from hazardformer.survival.censoring_terms import FEWEST_CENSORED, censoring_terms, sampled_rows
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.gray import ChiSquare
from hazardformer.survival.outcomes import Outcomes

_COLLINEAR = 1e-9  # an eigenvalue below this share of the largest adds no degree of freedom


def censoring_tests(X: pd.DataFrame, outcomes: Outcomes, last: float = np.inf) -> pd.DataFrame:
    """Return `variable, chisq, df, p`: the score test of each variable, then of all (`GLOBAL`).

    The test is of a Cox model of being censored by `last`, counted from each person's entry.
    Under weights or clusters its variance is the robust one. With too few people censored, the
    table is empty.
    """
    rows = sampled_rows(len(X))
    outcomes = outcomes.since_entry()[rows]
    censored = censored_by(outcomes, last)
    terms = censoring_terms(X.iloc[rows], censored.mean())
    records = []
    if terms and censored.sum() >= FEWEST_CENSORED:
        score, covariance = _score_at_null(np.hstack(list(terms.values())), outcomes, last)
        variable = np.repeat(list(terms), [x.shape[1] for x in terms.values()])
        for name in terms:
            own = variable == name
            records.append((name, *_score_test(score[own], covariance[np.ix_(own, own)])))
        records.append(("GLOBAL", *_score_test(score, covariance)))
    table = pd.DataFrame(records, columns=["variable", *ChiSquare._fields])
    return table.astype({"chisq": float, "df": int, "p": float})


def _score_at_null(x: np.ndarray, outcomes: Outcomes, last: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the score where no term has an effect, and its covariance."""
    null = PartialLikelihood(x, censoring_as_event(outcomes, last))
    if outcomes.is_simple_sample:
        return null.score(), null.information()
    sums = null.independent_sums(null.score_residuals())
    return null.score(), sums.T @ sums


def _score_test(score: np.ndarray, covariance: np.ndarray) -> ChiSquare:
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > _COLLINEAR * variances.max(initial=1)
    chisq = float(np.sum((score @ axes[:, kept]) ** 2 / variances[kept]))
    df = int(kept.sum())
    return ChiSquare(chisq, df, float(chdtrc(df, chisq)) if df else 1.0)
