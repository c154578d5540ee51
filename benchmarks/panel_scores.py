"""Scores of panels, in which onsets are unseen, against the same scores from the true onsets.

Each repeat draws a panel, and scores fixed models: the true one, and the best one with linear
effects and without the covariate `fatal`. The truth is their score in many people whose onsets are
known. Bias is the mean distance from the score that the same people's true onsets give, in
standard deviations of the estimate over the repeats. A bias of the models' "difference" would
favour one of them. "As diagnosed" takes diagnoses for onsets.

Usage: python benchmarks/panel_scores.py [--repeats 60] [--people 1000] [--cases NAME ...]
"""

from argparse import ArgumentParser
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor
from tqdm import tqdm

from hazardformer import compare
from hazardformer.cohort.simulation.panels import simulate_panel
from hazardformer.survival.outcomes import Outcomes

POPULATION = 200_000
TIMES = np.array([2.0, 4.0, 6.0])
METRICS = [
    "aalen_johansen",
    "brier",
    "ipa",
    "integrated_brier",
    "auc",
    "oe_ratio",
    "calibration_intercept",
    "calibration_slope",
]
THRESHOLD = 0.1
LINEAR_TERMS = ["x1", "x2"]


@dataclass(frozen=True)
class Case:
    """The options of `simulate_panel`, and how the panel is scored."""

    options: dict = field(default_factory=dict)
    models: tuple[str, ...] = ("true", "linear")
    covariates: bool = True
    landmark: float = 0
    weighted: bool = False


CASES = {
    "plain": Case(),
    "curved": Case({"curved": True}),
    "curved, only the linear model": Case({"curved": True}, models=("linear",)),
    "no covariates given": Case(covariates=False),
    "15% dropout a year": Case({"dropout": 0.15}),
    "two illnesses, death by wave": Case({"illnesses": 2, "death_by_wave": True}),
    "delayed entry, weights": Case({"delayed_entry": True}, weighted=True),
    "landmark between visits": Case(landmark=3),
}


def with_benefit(table, benefit):
    benefit = benefit[benefit["threshold"] == THRESHOLD].assign(metric="net_benefit")
    return pd.concat([table, benefit]) if len(benefit) else table


def scores(case, panel, linear_fits, y, errors=True):
    """Return every figure at the last time and over all times, by a name."""
    X = panel.cohort.X
    if case.weighted:
        y = y.assign(weight=1 + 2 * (X["x1"] > 0))
    outcomes = Outcomes.from_frame(y)
    if case.landmark:
        panel = replace(panel, true_y=panel.true_y.assign(entry=case.landmark))
    linear = np.column_stack([fit.predict(X[LINEAR_TERMS]) for fit in linear_fits])
    rates = {"true": panel.rates, "linear": linear}
    rows = np.flatnonzero(outcomes.followed_past(case.landmark))
    found = compare(
        outcomes[rows].from_landmark(case.landmark),
        {name: replace(panel, rates=rates[name]).true_risk(TIMES)[rows] for name in case.models},
        TIMES,
        metrics=METRICS,
        intervals="influence" if errors else None,
        censoring=X.iloc[rows] if case.covariates and outcomes.panel else None,
    )
    own, paired = (
        with_benefit(found.metrics, found.net_benefit),
        with_benefit(found.differences, found.net_benefit_differences),
    )
    paired = paired[paired["reference"] == "linear"].assign(model="difference")
    table = pd.concat([own, paired]) if len(paired) else own
    table = table[table["time"].fillna(TIMES[-1]) == TIMES[-1]]
    return table.set_index(["cause", "model", "metric"])[["value", "se", "lower", "upper"]]


def measure(name, people, repeats):
    """Return each figure's truth, its bias, and the percentage of intervals that hold the truth."""
    case = CASES[name]
    population = simulate_panel(POPULATION, **case.options)
    X = population.cohort.X[LINEAR_TERMS]
    fits = [
        PoissonRegressor(alpha=0, solver="newton-cholesky").fit(X, r) for r in population.rates.T
    ]
    truth = scores(case, population, fits, population.true_y, errors=False)["value"]
    found = []
    naive = []
    known = []
    runs = range(repeats)
    for repeat in runs:
        panel = simulate_panel(people, [2, list(CASES).index(name), repeat], **case.options)
        y = panel.cohort.y
        found.append(scores(case, panel, fits, y))
        naive.append(scores(case, panel, fits, y.drop(columns="last_well"), errors=False)["value"])
        known.append(scores(case, panel, fits, panel.true_y))

    def by_repeat(tables, column):
        return pd.concat([table[column] for table in tables], axis=1, keys=runs)

    def coverage(tables):
        lower, upper = by_repeat(tables, "lower"), by_repeat(tables, "upper")
        return 100 * (lower.le(truth, axis=0) & upper.ge(truth, axis=0)).mean(axis=1)

    value = by_repeat(found, "value")
    return pd.DataFrame(
        {
            "truth": truth,
            "estimate": value.mean(axis=1),
            "as diagnosed": pd.concat(naive, axis=1).mean(axis=1),
            "bias": (value - by_repeat(known, "value")).mean(axis=1) / value.std(axis=1),
            "se / sd": by_repeat(found, "se").mean(axis=1) / value.std(axis=1),
            "coverage": coverage(found),
            "with true onsets": coverage(known),
        }
    )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=60)
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--cases", nargs="+", default=CASES, choices=CASES)
    parser.add_argument("--all", action="store_true", help="print every figure")
    options = parser.parse_args()
    table = pd.concat(
        {n: measure(n, options.people, options.repeats) for n in tqdm(options.cases)},
        names=["case"],
    )
    if options.all:
        print(table.round(4).to_string())
    table["bias"] = table["bias"].abs()
    for level in ("case", "metric", "model"):
        summary = {"bias": ["mean", "max"], "se / sd": "mean", "coverage": ["mean", "min", "max"]}
        summary["with true onsets"] = ["mean", "min"]
        print(table.groupby(level, sort=False).agg(summary).round(2).to_string())
