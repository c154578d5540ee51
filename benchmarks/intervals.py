"""Are the intervals and the verdict right through a whole run, under each design?

Each run draws 1,000 people, cross-validates three Cox models with the defaults, and scores them.
The truth is how the models fitted to everyone score on many fresh people who are never censored.

Usage: python benchmarks/intervals.py [RUNS [DESIGN ...]]
"""

import sys
from functools import cache

import numpy as np
import pandas as pd

from hazardformer import CauseSpecificCox, Refitting, compare, evaluate
from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Validation, split
from hazardformer.common.jobs import Compute, in_order, run_all
from hazardformer.evaluation.verdict import paired_verdict
from hazardformer.survival.censoring_choice import choose_censoring
from hazardformer.survival.outcomes import Outcomes

DESIGNS = ("simple", "entry", "weights", "clusters", "censoring")
PEOPLE, FRESH = 1000, 40_000
TIMES = np.arange(2.0, 12, 2)
# b and c have the same effects, so "ab" and "ac" are equally good, and both beat "a".
MODELS = {"ab": ["a", "b"], "ac": ["a", "c"], "a": ["a"]}
EFFECTS = np.array([[0.6, 0.3, 0.3], [-0.3, 0.2, 0.2]])
SHOWN = ["brier", "auc", "c_index"]


def draw(design, people, seed, observed=True):
    """Two causes. Unless `observed` as the design has it, everyone is followed to their event."""
    random = np.random.default_rng(seed)
    n = 3 * people if design == "weights" and observed else people
    x, frailty, y = random.normal(size=(n, 3)), np.zeros(n), pd.DataFrame(index=range(n))
    if design == "clusters":
        y["cluster"] = home = np.arange(n) // 5
        x = (x + random.normal(size=(n, 3))[home]) / np.sqrt(2)
        frailty = random.normal(0, 0.7, n)[home]
    rates = np.exp(x @ EFFECTS.T + frailty[:, None]) * [0.05, 0.04]
    ends, loss = random.exponential(1 / rates), random.uniform(0, 30, n)
    entry = random.uniform(50, 80, n)
    if design == "entry":  # hazards rise by 5% a year of age, and older entrants drop out more
        ends = np.log1p(0.05 * ends * np.exp(-0.05 * (entry[:, None] - 70))) / 0.05
        loss = random.exponential(25 * np.exp(-0.04 * (entry - 65)))
    if design == "censoring":
        loss = random.exponential(20 * np.exp(-0.6 * x[:, 0]))
    latent = np.column_stack([loss if observed else np.full(n, 30.0), ends])
    y = y.assign(time=latent.min(1), event=latent.argmin(1))
    if design == "entry":
        y = y.assign(entry=entry, time=entry + y["time"])
    cohort = Cohort(pd.DataFrame(x, columns=list("abc")), y)
    if n == people:
        return cohort
    chance = np.where(y["event"] == 1, 0.6, 0.2)  # cases are oversampled
    kept = np.flatnonzero(random.random(n) < chance)[:people]
    return Cohort(cohort.X, y.assign(weight=1 / chance))[kept]


@cache
def fresh(design):
    return draw(design, FRESH, 10**9, observed=False)


def risks(columns, train, test, times):
    model = CauseSpecificCox().fit(train.X[columns], train.y)
    entry = {"entry": test.y["entry"]} if "entry" in test.y else {}
    return model.predict_risk(test.X[columns], times, **entry)


def true_scores(cohort, design):
    """Return each final model's scores at the last time, and their differences."""
    people = fresh(design)
    y = people.y.drop(columns="cluster", errors="ignore")
    own = {
        name: evaluate(
            y, risks(columns, cohort, people, TIMES[-1:]), TIMES[-1:], None, SHOWN, None
        ).set_index(["metric", "cause"])["value"]
        for name, columns in MODELS.items()
    }
    pairs = {("ab", "ac"): own["ab"] - own["ac"], ("ab", "a"): own["ab"] - own["a"]}
    truth = {("ab", ""): own["ab"], **pairs}
    return pd.concat(truth, names=["model", "reference"]).rename("truth").reset_index()


def one_run(design, seed):
    cohort = draw(design, PEOPLE, seed)
    splits = split(cohort, Validation(), seed)
    held_out = {
        name: np.concatenate([risks(columns, *pair, TIMES) for pair in splits.pairs])
        for name, columns in MODELS.items()
    }
    X = pd.concat([test.X for test in splits.tests])
    scores = compare(
        splits.y,
        held_out,
        TIMES,
        metrics=[*SHOWN, "integrated_brier", "mean_integrated_brier"],
        decision_times=(),
        refitting=Refitting.of(splits.fold),
        censoring=choose_censoring(X, Outcomes.from_frame(splits.y), TIMES[-1], tested=True),
    )
    found = pd.concat([scores.metrics.assign(reference=""), scores.differences])
    found = found[found["time"] == TIMES[-1]].merge(true_scores(cohort, design))
    held = found["truth"].between(found["lower"], found["upper"])
    kind = found["reference"].map({"": "", "ac": ", equal models", "a": ", nested models"})
    equal, gain = (paired_verdict(scores, "ab", other) for other in ("ac", "a"))
    return held.groupby(found["metric"] + kind).mean().to_dict() | {
        "a false winner": equal.finding not in ("as good", "cannot tell"),
        "mean gain": -gain.change,
        "the gain is found": gain.finding in ("better", "narrowly better"),
    }


if __name__ == "__main__":
    runs, columns = int(sys.argv[1]) if sys.argv[1:] else 400, {}
    for design in sys.argv[2:] or DESIGNS:
        jobs = [(design, seed) for seed in range(runs)]
        columns[design] = pd.DataFrame(in_order(run_all(one_run, jobs, Compute(), design))).mean()
    print((100 * pd.DataFrame(columns)).round(1))
