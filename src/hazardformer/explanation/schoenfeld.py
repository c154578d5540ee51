"""Whether hazards are proportional: Schoenfeld's residuals, and the score test on them.

In this module, `terms` has a row for each term to show, and its place in the fit as the index.
The fit's terms were divided by `scale`.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import betaincc, chdtrc

from hazardformer.evaluation.intervals import Z
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

_MOST_PERIODS = 8  # enough points to show a trend in a small figure
_FEWEST_IN_A_PERIOD = 10  # events, for a mean that is about normal
_CERTAIN = 1 - 1e-9  # a hazard of 1, but for rounding


def schoenfeld_tests(
    fit: PartialLikelihood, outcomes: Outcomes, terms: pd.DataFrame
) -> pd.DataFrame:
    """Test each variable, and all, for an effect b + c g(t) (Grambsch and Therneau 1994).

    Of a spline, the test asks whether its linear part changes. Under weights or clusters the
    score's covariance is a sandwich over G units. Then chisq / G follows
    Beta(df / 2, (G - df) / 2), as in Hotelling's test, which needs G > 2 df.
    """
    g = _time_scale(fit, outcomes)
    cross = fit.information(g)
    refit = fit.variance @ cross  # how the constant effects make up for varying ones
    if fit.needs_sandwich:
        shares = fit.independent_sums(fit.score_residuals(g) - fit.score_residuals() @ refit)
        score = shares.sum(0)
        covariance = shares.T @ shares
    else:
        score = fit.score(g) - fit.score() @ refit
        covariance = fit.information(g**2) - cross @ refit

    blocks = [(name, own.index) for name, own in terms.groupby("variable", sort=False)]
    rows = []
    for name, places in [*blocks, ("GLOBAL", terms.index)]:
        precision = np.linalg.pinv(covariance[np.ix_(places, places)], hermitian=True)
        rows.append((name, max(score[places] @ precision @ score[places], 0.0), len(places)))
    tests = pd.DataFrame(rows, columns=["variable", "chisq", "df"])
    df = tests["df"]
    if not fit.needs_sandwich:
        return tests.assign(p=chdtrc(df, tests["chisq"]))
    units = np.where(len(shares) > 2 * df, len(shares), np.nan)
    share_of_most = np.minimum(tests["chisq"] / units, 1)
    return tests.assign(p=betaincc(df / 2, (units - df) / 2, share_of_most))


def _time_scale(fit: PartialLikelihood, outcomes: Outcomes) -> np.ndarray:
    """Return g for each case: 1 - Kaplan-Meier just before its time, as in R's cox.zph."""
    is_case = np.zeros(len(outcomes), int)
    is_case[fit.cases] = 1
    sets = RiskSets(replace(outcomes, event=is_case, causes=[1]))
    hazard = (sets.events[0] / sets.at_risk)[np.searchsorted(sets.times, fit.times)]
    # With delayed entry, an early case can be alone at risk, and would end the curve there.
    survival = np.append(1, np.cumprod(np.where(hazard < _CERTAIN, 1 - hazard, 1)))
    g = 1 - survival[np.searchsorted(fit.times, fit.case_times)]
    return np.asarray(g - g.mean())


def residual_table(fit: PartialLikelihood, terms: pd.DataFrame, scale: np.ndarray) -> pd.DataFrame:
    """Return the Schoenfeld `residual` of each `term` at the `time` of each event."""
    return pd.DataFrame(
        {
            "time": np.tile(fit.case_times, len(terms)),
            "term": terms["term"].to_numpy().repeat(len(fit.case_times)),
            "residual": (fit.schoenfeld_residuals[:, terms.index] * scale).T.ravel(),
        }
    )


def binned_residuals(
    fit: PartialLikelihood, outcomes: Outcomes, terms: pd.DataFrame, scale: np.ndarray
) -> pd.DataFrame:
    """Estimate each term's log hazard ratio in periods with about as many events each.

    Residuals are scaled as the test has it: one effect varies, while the others stay as they are.
    """
    weights = fit.case_weights
    information_per_case = np.diag(fit.information())[terms.index] / weights.sum()
    scaled = fit.schoenfeld_residuals[:, terms.index] / information_per_case / scale
    unit = fit.cases if outcomes.cluster is None else outcomes.cluster[fit.cases]
    parts = []
    for rows in _periods(fit.case_times):
        share = weights[rows] / weights[rows].sum()
        mean = share @ scaled[rows]
        by_unit = pd.DataFrame(share[:, None] * (scaled[rows] - mean)).groupby(unit[rows]).sum()
        margin = Z * np.sqrt(len(by_unit) * by_unit.var().to_numpy())
        value = terms["coefficient"] + mean
        part = terms[["variable", "term", "coefficient"]].assign(
            time=share @ fit.case_times[rows],
            events=len(rows),
            value=value,
            lower=value - margin,
            upper=value + margin,
        )
        parts.append(part)
    return pd.concat(parts or [pd.DataFrame()])


def _periods(times: np.ndarray) -> list[np.ndarray]:
    """Split sorted times of events into two or more periods, or none. Ties stay together."""
    count = min(_MOST_PERIODS, len(times) // _FEWEST_IN_A_PERIOD)
    quantiles = times[np.arange(1, count) * len(times) // max(count, 1)]
    starts = [0]
    for start in np.searchsorted(times, quantiles):
        if min(start - starts[-1], len(times) - start) >= _FEWEST_IN_A_PERIOD:
            starts.append(start)
    return np.split(np.arange(len(times)), starts[1:]) if len(starts) > 1 else []
