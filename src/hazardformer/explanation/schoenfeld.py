"""Whether hazards are proportional: Schoenfeld's residuals, and the score test on them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import betaincc, chdtrc

from hazardformer.evaluation.intervals import Z
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

_BINS, _FEWEST_IN_A_BIN = 8, 10


def schoenfeld_tests(
    fit: PartialLikelihood, outcomes: Outcomes, terms: pd.DataFrame
) -> pd.DataFrame:
    """Test each variable, and all, for an effect b + c g(t) (Grambsch and Therneau 1994).

    `terms` has the `variable` of each term to test, and its place in the fit as the index.
    Under weights or clusters the score's covariance is a sandwich over G units. Then chisq / G
    follows Beta(df / 2, (G - df) / 2), as in Hotelling's test, and needs G > 2 df.
    """
    g = _time_scale(fit, outcomes)
    cross = fit.information(g)
    refit = fit.variance @ cross  # how the constant effects make up for varying ones
    if fit.needs_sandwich:
        shares = fit.independent_sums(fit.score_residuals(g) - fit.score_residuals() @ refit)
        score, covariance = shares.sum(0), shares.T @ shares
    else:
        score, covariance = fit.score(g), fit.information(g**2) - cross @ refit
    blocks = [(name, own.index) for name, own in terms.groupby("variable", sort=False)]
    rows = [
        (name, score[at] @ np.linalg.pinv(covariance[np.ix_(at, at)], hermitian=True) @ score[at])
        for name, at in [*blocks, ("GLOBAL", terms.index)]
    ]
    tests = pd.DataFrame(rows, columns=["variable", "chisq"])
    df, chisq = np.array([*(len(at) for _, at in blocks), len(terms)]), tests["chisq"].clip(lower=0)
    if not fit.needs_sandwich:
        return tests.assign(df=df, p=chdtrc(df, chisq))
    units = np.where(len(shares) > 2 * df, len(shares), np.nan)
    return tests.assign(df=df, p=betaincc(df / 2, (units - df) / 2, np.minimum(chisq / units, 1)))


def _time_scale(fit: PartialLikelihood, outcomes: Outcomes) -> np.ndarray:
    """Return g for each case: 1 - Kaplan-Meier just before its time, as in R's cox.zph."""
    case = np.zeros(len(outcomes), int)
    case[fit.cases] = 1
    sets = RiskSets(replace(outcomes, event=case, causes=[1]))
    hazard = (sets.events[0] / sets.at_risk)[np.searchsorted(sets.times, fit.times)]
    # With delayed entry, an early case can be alone at risk, and would end the curve there.
    survival = np.append(1, np.cumprod(np.where(hazard < 1 - 1e-9, 1 - hazard, 1)))
    g = 1 - survival[np.searchsorted(fit.times, fit.case_times)]
    return np.asarray(g - g.mean())


def binned_residuals(
    fit: PartialLikelihood, outcomes: Outcomes, terms: pd.DataFrame, scale: np.ndarray
) -> pd.DataFrame:
    """Estimate each term's log hazard ratio in periods with about as many cases each.

    Residuals are scaled as the test has it: one effect varies, while the others stay as they are.
    The fit's terms were divided by `scale`.
    """
    times, weights = fit.case_times, fit.case_weights
    per_case = np.diag(fit.information())[terms.index] / weights.sum()
    scaled = fit.schoenfeld_residuals[:, terms.index] / per_case / scale
    unit = fit.cases if outcomes.cluster is None else outcomes.cluster[fit.cases]
    count = min(_BINS, len(times) // _FEWEST_IN_A_BIN)
    starts = [0]
    for start in np.searchsorted(times, times[np.arange(1, count) * len(times) // max(count, 1)]):
        if min(start - starts[-1], len(times) - start) >= _FEWEST_IN_A_BIN:
            starts.append(start)
    parts = []
    for rows in np.split(np.arange(len(times)), starts[1:]) if starts[1:] else ():
        share = weights[rows] / weights[rows].sum()
        mean = share @ scaled[rows]
        sums = pd.DataFrame(share[:, None] * (scaled[rows] - mean)).groupby(unit[rows]).sum()
        value, reach = terms["coefficient"] + mean, Z * np.sqrt(len(sums) * sums.var().to_numpy())
        period = {"time": share @ times[rows], "events": len(rows), "value": value}
        keys = terms[["variable", "term", "coefficient"]]
        parts.append(keys.assign(**period, lower=value - reach, upper=value + reach))
    return pd.concat(parts or [pd.DataFrame()])
