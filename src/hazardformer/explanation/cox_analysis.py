"""Unpenalised Cox regression: hazard ratios, and tests of the assumptions that scores rest on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from hazardformer.common.errors import FitError, listed
from hazardformer.evaluation.intervals import Z
from hazardformer.preprocessing.preprocessor import prepare
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Cause, Outcomes
from hazardformer.survival.risk_sets import RiskSets

_BINS, _FEWEST_IN_A_BIN = 8, 10


@dataclass(frozen=True)
class CoxAnalysis:
    """The result of `cox_analysis`.

    Attributes
    ----------
    hazard_ratios : DataFrame
        For each cause and term, in the user's units. A category's first level is its `reference`.
    schoenfeld : DataFrame
        The score test of proportional hazards for each cause and variable, and `GLOBAL`.
    residuals : DataFrame
        The Schoenfeld residual of each event and term.
    censoring : DataFrame
        The score test of whether each variable predicts censoring.
    binned : DataFrame
        The scaled residuals' mean in up to eight periods of ten or more events, which estimates
        the log hazard ratio there.
    remarks : DataFrame
        Each `note` of what was left out, and its `cause`, which is missing if it holds for all.
    notes : list of str
        The same, as sentences.
    """

    hazard_ratios: pd.DataFrame
    schoenfeld: pd.DataFrame
    residuals: pd.DataFrame
    censoring: pd.DataFrame
    binned: pd.DataFrame
    remarks: pd.DataFrame

    @property
    def notes(self) -> list[str]:
        return [
            note if pd.isna(cause) else f"Cause {cause}: {note}"
            for cause, note in self.remarks[["cause", "note"]].to_numpy()
        ]


def cox_analysis(
    X: Any, y: Any, visits: pd.DataFrame | None = None, landmark: float | None = None
) -> CoxAnalysis:
    """Fit one Cox model for each cause, with Efron's ties, after single imputation."""
    training, outcomes = prepare(X, y, visits, landmark), Outcomes.from_frame(y)
    table = training.preprocessor.tabulate(X, visits, landmark)[0]
    table = table if landmark is None else table[outcomes.time > landmark]
    table = training.preprocessor.covariates.impute(table)
    design, redundant = _design(table)
    notes: dict[Cause | None, list[str]] = {None: redundant}
    references = {name: table[name].cat.categories[0] for name in table.select_dtypes("category")}
    outcomes, parts = training.outcomes, []
    for code, cause in enumerate(outcomes.causes if design.shape[1] else (), start=1):
        case, notes[cause] = outcomes.event == code, []
        infinite = (design[case].max() == design.min()) | (design[case].min() == design.max())
        if infinite.any():
            terms = listed(term for _, term in design.columns[infinite])
            notes[cause].append(f"Cox is fitted without {terms}: all the events share a value.")
        try:
            tables = _analyse(design.loc[:, ~infinite], outcomes.time, case)
            tables[0]["reference"] = tables[0]["variable"].map(references).fillna("")
            parts.append([t.assign(cause=cause)[["cause", *t.columns]] for t in tables])
        except (FitError, np.linalg.LinAlgError) as error:
            notes[cause].append(f"there are no hazard ratios or Schoenfeld tests, as {error}.")
    ratios, tests, residuals, binned = (
        pd.concat([part[k] for part in parts] or [pd.DataFrame()], ignore_index=True)
        for k in range(4)
    )
    remarks = pd.DataFrame(
        [(cause, note) for cause in notes for note in notes[cause]], None, ["cause", "note"], object
    )
    censoring = _censoring_tests(design, outcomes)
    return CoxAnalysis(ratios, tests, residuals, censoring, binned, remarks)


def _design(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Code categories, and drop terms that earlier ones determine. Columns are (variable, term)."""
    blocks = {
        name: pd.get_dummies(table[[name]], prefix_sep="=", drop_first=True) for name in table
    }
    if not blocks:
        return table, []
    design = pd.concat(blocks, axis=1).astype(float)
    x = ((design - design.mean()) / design.std(ddof=0)).fillna(0).to_numpy()
    remainder, kept = x.T @ x / len(x), np.zeros(x.shape[1], bool)
    for j in range(len(kept)):
        if remainder[j, j] > 1e-8:
            kept[j] = True
            remainder = remainder - np.outer(remainder[j], remainder[j]) / remainder[j, j]
    notes = [
        f"{term} has no hazard ratio: other terms determine it."
        for _, term in design.columns[~kept]
    ]
    return design.loc[:, kept], notes


def _analyse(design: pd.DataFrame, time: np.ndarray, case: np.ndarray) -> list[pd.DataFrame]:
    if not 0 < design.shape[1] < case.sum():
        raise FitError("it has too few events")
    scale, (variables, terms) = (
        design.std().to_numpy(),
        map(design.columns.get_level_values, (0, 1)),
    )
    x = design.to_numpy() / scale
    likelihood = PartialLikelihood(x, Outcomes(time, case.astype(int), [1]))
    beta, information = likelihood.maximise(), likelihood.information()
    if likelihood.unbounded.any():
        raise FitError("covariates separate the events")
    coefficient, se = beta / scale, np.sqrt(np.diag(np.linalg.inv(information))) / scale
    with np.errstate(over="ignore"):
        ratio, lower, upper = np.exp([coefficient, coefficient - Z * se, coefficient + Z * se])
    ratios = pd.DataFrame(
        {"term": terms, "coefficient": coefficient, "se": se, "hazard_ratio": ratio}
    )
    ratios = ratios.assign(
        lower=lower, upper=upper, p=chdtrc(1, (coefficient / se) ** 2), variable=variables
    )

    # Grambsch and Therneau's test, as R's cox.zph: let effects vary with 1 - Kaplan-Meier.
    life = RiskSets(Outcomes(time, case.astype(int), [1]))
    g = 1 - life.survival[np.searchsorted(life.times, likelihood.case_times)]
    g -= g.mean()
    cross = likelihood.information(g)
    covariance = likelihood.information(g**2) - cross @ np.linalg.solve(information, cross)
    tests = _score_tests(design, likelihood.score(g), covariance)
    unscaled = likelihood.schoenfeld_residuals
    residuals = {
        "time": np.tile(likelihood.case_times, len(terms)),
        "term": terms.to_numpy().repeat(case.sum()),
        "residual": (unscaled * scale).T.ravel(),
    }
    # Scaled as the test has it: one term's effect varies, while the others stay as they are.
    scaled = case.sum() * unscaled / np.diag(information) / scale
    binned = _binned(scaled, likelihood.case_times, ratios)
    return [
        ratios,
        tests,
        pd.DataFrame(residuals),
        binned,
    ]


def _binned(scaled: np.ndarray, times: np.ndarray, ratios: pd.DataFrame) -> pd.DataFrame:
    """Average the scaled residuals (cases, terms) over periods with about as many cases each."""
    count = min(_BINS, len(times) // _FEWEST_IN_A_BIN)
    starts = [0]
    for start in np.searchsorted(times, times[np.arange(1, count) * len(times) // max(count, 1)]):
        if min(start - starts[-1], len(times) - start) >= _FEWEST_IN_A_BIN:
            starts.append(start)
    parts = []
    for rows in np.split(np.arange(len(times)), starts[1:]) if starts[1:] else ():
        value = ratios["coefficient"] + scaled[rows].mean(0)
        reach = Z * scaled[rows].std(0, ddof=1) / np.sqrt(len(rows))
        period = {"time": times[rows].mean(), "events": len(rows), "value": value}
        keys = ratios[["variable", "term", "coefficient"]]
        parts.append(keys.assign(**period, lower=value - reach, upper=value + reach))
    return pd.concat(parts or [pd.DataFrame()])


def _censoring_tests(design: pd.DataFrame, outcomes: Outcomes) -> pd.DataFrame:
    censored = (outcomes.event == 0) & (outcomes.time < outcomes.time.max())
    if censored.sum() < 10 or design.empty:
        return pd.DataFrame()
    x = (design / design.std()).to_numpy()
    # Events leave before the censorings at their time.
    order = 2 * np.unique(outcomes.time, return_inverse=True)[1] + (outcomes.event == 0)
    null = PartialLikelihood(x, Outcomes(order, censored.astype(int), [1]))
    return _score_tests(design, null.score(), null.information())


def _score_tests(design: pd.DataFrame, score: np.ndarray, covariance: np.ndarray) -> pd.DataFrame:
    variables = design.columns.get_level_values(0)
    blocks = [(name, np.flatnonzero(variables == name)) for name in variables.unique()]
    tests = pd.DataFrame(
        [
            (
                name,
                score[at] @ np.linalg.pinv(covariance[np.ix_(at, at)], hermitian=True) @ score[at],
                len(at),
            )
            for name, at in [*blocks, ("GLOBAL", np.arange(len(score)))]
        ],
        columns=["variable", "chisq", "df"],
    )
    return tests.assign(p=chdtrc(tests["df"], tests["chisq"].clip(lower=0)))
