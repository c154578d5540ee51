"""Cross-validated integrated Brier scores on real cohorts, beside every peer.

Usage: python benchmarks/cohorts.py COHORT.csv ...
A file NAME_outcomes.csv takes its visits from NAME_visits.csv, with a landmark of 730.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from peers import contenders

from hazardformer import compare, read_cohort
from hazardformer.cohort.splits import Validation, split
from hazardformer.common.jobs import Compute, run_all
from hazardformer.evaluation.estimates import MAIN
from hazardformer.evaluation.times import Schedule
from hazardformer.survival.outcomes import Outcomes


def predict(estimator, train, test, times):
    model = estimator.fit(train.X, train.y, train.visits, train.landmark)
    X, visits = model.preprocessor_.blank_unseen(test.X, test.visits)
    return model.predict_risk(X, times, visits)


def score(path):
    """Return each model's score, and its worst gap to Aalen-Johansen in standard errors."""
    visits = path.with_name(path.name.replace("_outcomes", "_visits"))
    cohort = read_cohort(path) if visits == path else read_cohort(path, visits, landmark=730)
    splits, models = split(cohort, Validation(), seed=0), contenders()
    schedule = Schedule.plan(Outcomes.from_frame(splits.y), [], np.inf)
    jobs = [(model, *pair, schedule.times) for model in models.values() for pair in splits.pairs]
    folds = iter(risk for _, risk in sorted(run_all(predict, jobs, Compute(), path.stem)))
    risks = {name: np.concatenate([next(folds) for _ in splits.pairs]) for name in models}
    metrics = compare(
        splits.y, risks, schedule.times, metrics=[MAIN, "aalen_johansen"], decision_times=()
    ).metrics
    observed = metrics.query(
        "metric == 'aalen_johansen' and model == 'cox' and time in @schedule.horizons"
    )
    at = np.searchsorted(schedule.times, schedule.horizons)
    gaps = {
        name: (abs(risk[..., at].mean(0).ravel() - observed["value"]) / observed["se"]).max()
        for name, risk in risks.items()
    }
    return metrics.query("metric == @MAIN").set_index("model")["value"], pd.Series(gaps)


if __name__ == "__main__":
    results = {Path(name).stem: score(Path(name)) for name in sys.argv[1:]}
    scores, gaps = (
        pd.DataFrame({name: pair[k] for name, pair in results.items()}).T for k in (0, 1)
    )
    relative = scores.div(scores["cox"], axis=0)
    relative.loc["mean"] = relative.mean()
    print(f"Integrated Brier score over that of Cox\n{relative.round(3).to_string()}")
    print("\nLargest gap of mean risk to Aalen-Johansen, in its standard errors")
    print(gaps.round(2).to_string())
