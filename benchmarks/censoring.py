"""Scores of the true model under each kind of censoring, against the same scores without any.

Each repeat draws a cohort, and scores the true risks with the default model of censoring and with
marginal weights. The truth comes from many people who are never censored.

Usage: python benchmarks/censoring.py [--repeats 300] [--cases NAME ...]
"""

from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from tqdm import tqdm

from hazardformer import compare
from hazardformer.evaluation.times import default_horizons
from hazardformer.survival.censoring_model import fit_censoring
from hazardformer.survival.outcomes import Outcomes

UNCENSORED_PEOPLE = 1_000_000
METRICS = ["aalen_johansen", "oe_ratio", "brier", "auc", "c_index", "calibration_slope"]
YEARS_OF_ENTRY = 10


@dataclass(frozen=True)
class Case:
    """`censoring` gives each person's end of follow-up. The hazard falls by `trend` a year."""

    censoring: Callable[[pd.DataFrame, np.random.Generator], np.ndarray]
    horizon: float | None = 8  # None for the default
    trend: float = 0
    people: int = 2000
    noise_columns: int = 5
    in_waves: bool = False
    late_reports: float = 0  # for so long after the end of follow-up, events are still recorded


def dropout(log_ratio, rate=0.06):
    return lambda X, random: random.exponential(np.exp(-log_ratio(X)) / rate)


def closing_date(year, dropouts=lambda X, random: np.inf):
    return lambda X, random: np.minimum(year - X["year"], dropouts(X, random))


INDEPENDENT = dropout(lambda X: 0 * X["x"])
BY_MARKER = dropout(lambda X: 0.7 * X["x"])
CASES = {
    "independent": Case(INDEPENDENT),
    "independent, 200 people, 80 columns": Case(INDEPENDENT, people=200, noise_columns=78),
    "weakly by a marker": Case(dropout(lambda X: 0.12 * X["x"])),
    "by a marker": Case(BY_MARKER),
    "by a marker, 300 people, 80 columns": Case(BY_MARKER, people=300, noise_columns=78),
    "by a marker, 20,000 people": Case(BY_MARKER, people=20_000),
    "by a marker, in waves": Case(BY_MARKER, in_waves=True),
    "U-shaped in a marker": Case(dropout(lambda X: 0.9 * abs(X["x"]), 0.03)),
    "capped at the horizon, late reports": Case(lambda X, random: 5, 5, late_reports=0.1),
    "closing date, trend, default horizon": Case(closing_date(13), None, 0.07),
    "closing date, trend, half cannot reach": Case(closing_date(13), 8, 0.07),
    "closing date, half cannot reach": Case(closing_date(13)),
    "closing date, trend, dropout, default": Case(closing_date(13, BY_MARKER), None, 0.07),
    "closing date, trend, dropout, half": Case(closing_date(13, BY_MARKER), 8, 0.07),
}


def draw(case, people, random):
    """Return covariates, each cause's hazard, and the time and cause of everyone's event."""
    X = pd.DataFrame(random.normal(size=(people, case.noise_columns))).add_prefix("noise")
    X = X.assign(x=random.normal(size=people), year=random.uniform(0, YEARS_OF_ENTRY, people))
    by_year = case.trend * (YEARS_OF_ENTRY / 2 - X["year"])
    rates = np.column_stack([0.05 * np.exp(0.8 * X["x"] + by_year), np.full(people, 0.02)])
    times = random.exponential(1 / rates)
    time = 2 * np.ceil(times.min(1) / 2) if case.in_waves else times.min(1)
    return X, rates, time, times.argmin(1) + 1


def scores(outcomes, rates, horizon, intervals="influence", censoring=None):
    total = rates.sum(1)
    risk = (rates[:, 0] / total * -np.expm1(-total * horizon)).reshape(-1, 1, 1)
    found = compare(
        outcomes, {"": risk}, [horizon], [1], METRICS, intervals, (), censoring=censoring
    )
    return found.metrics.set_index("metric")


def one_cohort(case, seed):
    random = np.random.default_rng(seed)
    X, rates, time, cause = draw(case, case.people, random)
    end = np.asarray(case.censoring(X, random))
    end = 2 * np.floor(end / 2) if case.in_waves else end
    recorded = time <= end + case.late_reports
    y = {"time": np.where(recorded, time, end), "event": cause * recorded}
    return X, rates, Outcomes.from_frame(y)


def measure(case, repeats):
    """Return the mean estimates of a case, and how often each metric's interval holds the truth."""
    X, _, outcomes = one_cohort(case, 0)
    horizon = case.horizon or default_horizons(outcomes, predictors=X)[-1]
    _, rates, time, cause = draw(case, UNCENSORED_PEOPLE, np.random.default_rng(10**9))
    uncensored = Outcomes(time, cause, [1, 2])
    truth = scores(uncensored, rates, horizon, None)["value"]
    default, marginal = [], []
    for seed in range(repeats):
        X, rates, outcomes = one_cohort(case, seed)
        model = fit_censoring(X, outcomes, [horizon])
        default.append(scores(outcomes, rates, horizon, censoring=model))
        marginal.append(scores(outcomes, rates, horizon))
    default, marginal = pd.concat(default), pd.concat(marginal)
    covered = truth[default.index].between(default["lower"], default["upper"])
    risk, marginal_risk = default.loc["aalen_johansen"], marginal.loc["aalen_johansen"]
    return {
        "horizon": horizon,
        "true risk": truth["aalen_johansen"],
        "observed": risk["value"].mean(),
        "marginal": marginal_risk["value"].mean(),
        "AUC bias": default.loc["auc", "value"].mean() - truth["auc"],
        "AUC error over marginal": default.loc["auc", "se"].mean()
        / marginal.loc["auc", "se"].mean(),
    } | (100 * covered.groupby("metric").mean()[METRICS]).round(1).to_dict()


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=300)
    parser.add_argument("--cases", nargs="+", default=CASES, choices=CASES)
    options = parser.parse_args()
    table = {name: measure(CASES[name], options.repeats) for name in tqdm(options.cases)}
    print("The last columns are the percentage of 95% intervals that hold the truth.")
    print(pd.DataFrame(table).T.round(3).to_string())
