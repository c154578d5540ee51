"""Whether censoring depends on a covariate."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from hazardformer.survival.censoring import censoring_as_event, lost
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.gray import ChiSquare
from hazardformer.survival.outcomes import Outcomes

FEWEST_CENSORED = 10
_FEWEST_EXPECTED = 5  # censorings in a level, below which the chi-square test fails
_MOST_LEVELS = 30
_MOST_PEOPLE = 50_000  # more would find only dependence that is too weak to matter


def censoring_tests(X: pd.DataFrame, outcomes: Outcomes, last: float = np.inf) -> pd.DataFrame:
    """Return `variable, chisq, df, p`: the score test of each, and then of all (`GLOBAL`).

    The test is of a Cox model of being censored by `last`, counted from each person's entry.
    Under weights or clusters its variance is the robust one.
    """
    rows = sampled_rows(len(X))
    outcomes = outcomes.since_entry()[rows]
    tests = ScoreTests(coded(X.iloc[rows], lost(outcomes, last).mean()), outcomes, last)
    records = [(name, *tests.test([name])) for name in tests.names]
    records += [("GLOBAL", *tests.test(tests.names))] if records else []
    table = pd.DataFrame(records, columns=["variable", *ChiSquare._fields])
    return table.astype({"chisq": float, "df": int, "p": float})


def sampled_rows(people: int) -> np.ndarray:
    """Return the rows to test: all, or of a large cohort a fixed random choice."""
    return np.sort(
        np.random.default_rng(0).choice(people, min(people, _MOST_PEOPLE), replace=False)
    )


class ScoreTests:
    """The score tests of coded covariates. With too few people censored, it has no `names`."""

    def __init__(self, blocks: dict[str, np.ndarray], outcomes: Outcomes, last: float) -> None:
        self.names = list(blocks) if lost(outcomes, last).sum() >= FEWEST_CENSORED else []
        if not self.names:
            return
        self._owner = np.repeat(self.names, [block.shape[1] for block in blocks.values()])
        x = np.hstack(list(blocks.values()))
        null = PartialLikelihood(x, censoring_as_event(outcomes, last))
        self._score = null.score()
        if outcomes.weight is None and outcomes.cluster is None:
            self._covariance = null.information()
        else:
            sums = null.independent_sums(null.score_residuals())
            self._covariance = sums.T @ sums

    def test(self, names: Sequence[str], given: Sequence[str] = ()) -> ChiSquare:
        """Test what some covariates add to those `given`."""
        (chisq, df), (known, used) = self._statistic([*names, *given]), self._statistic(given)
        chisq, df = max(chisq - known, 0), df - used
        return ChiSquare(chisq, df, float(chdtrc(df, chisq)) if df > 0 else 1.0)

    def _statistic(self, names: Sequence[str]) -> tuple[float, int]:
        at = np.isin(self._owner, names)
        spread, axes = np.linalg.eigh(self._covariance[np.ix_(at, at)])
        kept = spread > 1e-9 * spread.max(initial=1)
        return float(np.sum((self._score[at] @ axes[:, kept]) ** 2 / spread[kept])), int(kept.sum())


def coded(X: pd.DataFrame, share_lost: float) -> dict[str, np.ndarray]:
    """Return each variable's standardised terms (people, terms). A number's gaps are a variable.

    Levels in which too few would be censored are pooled, and a wild number is drawn in.
    """
    fewest, blocks = _FEWEST_EXPECTED / max(share_lost, 1e-300), {}
    for name, column in X.items():
        if column.dtype.kind not in "biufmM":
            blocks[str(name)] = _indicators(pd.factorize(column, use_na_sentinel=False)[0], fewest)
            continue
        values = pd.to_numeric(column).to_numpy(float, na_value=np.nan)
        gap = ~np.isfinite(values) | column.isna().to_numpy()
        if not gap.all():
            low, middle, high = np.quantile(values[~gap], [0.01, 0.5, 0.99])
            reach = high - low or np.inf
            values = np.where(gap, middle, values).clip(low - reach, high + reach)
            blocks[str(name)] = values[:, None][:, : int((values != middle).sum() >= fewest)]
        blocks[f"{name} (missing)"] = _indicators(gap.astype(int), fewest)
    return {name: (x - x.mean(0)) / x.std(0) for name, x in blocks.items() if x.size and np.ptp(x)}


def _indicators(codes: np.ndarray, fewest: float) -> np.ndarray:
    """Code levels against the most frequent. The rare ones are pooled, or else join that."""
    counts = np.bincount(codes)
    common = np.argsort(-counts, kind="stable")[: min((counts >= fewest).sum(), _MOST_LEVELS)]
    columns = [codes == level for level in common[1:]]
    if len(common) and len(codes) - counts[common].sum() >= fewest:
        columns.append(~np.isin(codes, common))
    return np.array(columns, float).reshape(-1, len(codes)).T
