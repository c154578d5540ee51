"""Cross-validated integrated Brier scores on real cohorts, beside every peer.

Usage: python benchmarks/cohorts.py COHORT.csv ...
A file NAME_outcomes.csv takes its visits from NAME_visits.csv, with a landmark of 730 days.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from peers import contenders
from resuming import resumed

from hazardformer import compare, read_cohort
from hazardformer.cohort.splits import Validation, split
from hazardformer.evaluation.estimates import MAIN
from hazardformer.evaluation.times import Schedule
from hazardformer.survival.outcomes import Outcomes

LANDMARK = 730  # two years, in days


def predict(estimator, train, test, times):
    model = estimator.fit(train.X, train.y, train.visits, train.landmark)
    X, visits = model.preprocessor_.blank_unseen(test.X, test.visits)
    return model.predict_risk(X, times, visits)


def cross_validated(path, name):
    """Return a model's score, and how far its mean risk is from Aalen-Johansen's at worst.

    That distance is in standard errors of the Aalen-Johansen estimate.
    """
    visits = path.with_name(path.name.replace("_outcomes", "_visits"))
    cohort = read_cohort(path) if visits == path else read_cohort(path, visits, landmark=LANDMARK)
    splits = split(cohort, Validation(), seed=0)
    schedule = Schedule.plan(Outcomes.from_frame(splits.y), [], np.inf)
    times = schedule.times
    risk = np.concatenate([predict(contenders()[name], *pair, times) for pair in splits.pairs])
    wanted = {"metrics": [MAIN, "aalen_johansen"], "decision_times": ()}
    metrics = compare(splits.y, {name: risk}, times, **wanted).metrics
    observed = metrics.query("metric == 'aalen_johansen' and time in @schedule.horizons")
    mean = risk[..., np.searchsorted(times, schedule.horizons)].mean(0).ravel()
    distance = (abs(mean - observed["value"]) / observed["se"]).max()
    score = metrics.query("metric == @MAIN")["value"].item()
    return pd.DataFrame(
        [{"cohort": path.stem, "model": name, "score": score, "distance": distance}]
    )


if __name__ == "__main__":
    jobs = [(Path(path).resolve(), name) for name in contenders() for path in sys.argv[1:]]
    found = resumed(cross_validated, jobs).pivot(index="cohort", columns="model")
    relative = found["score"].div(found["score", "cox"], axis=0)
    relative.loc["mean"] = relative.mean()
    print(f"Integrated Brier score over that of Cox\n{relative.round(3).to_string()}")
    print("\nLargest distance of mean risk from Aalen-Johansen, in its standard errors")
    print(found["distance"].round(2).to_string())
