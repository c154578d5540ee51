"""Are the intervals and the verdict right through a whole run, under each design?

Each run draws 1,000 people, cross-validates four models, and scores them as a run does.
The truth is how the models fitted to everyone score on many fresh people who are never censored.

Usage: python benchmarks/intervals.py [--model cox] [--designs entry weights] [--runs 500]
"""

from argparse import ArgumentParser
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import ndtr

from hazardformer import Refitting, compare
from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Validation, split
from hazardformer.common.jobs import Compute, in_order, run_all
from hazardformer.evaluation.refitting import with_final
from hazardformer.evaluation.risks import Risks
from hazardformer.models import MODELS
from hazardformer.models.parameters import SEED
from hazardformer.survival.censoring_model import fit_censoring
from hazardformer.survival.outcomes import Outcomes
from hazardformer.validation.verdict import paired_verdict

DESIGNS = ("simple", "entry", "weights", "clusters", "censoring", "closing_date")
PEOPLE = 1000
FRESH = 40_000
TIMES = np.arange(2.0, 12, 2)
# b and c have the same effects, so "ab" and "ac" are equally good, and both beat "a".
EFFECTS = np.array([[0.6, 0.335, 0.335], [-0.3, 0.22, 0.22]])
STRONGER = {"entry": 1.13, "clusters": 1.09}  # b and c, so that the gain is 1.4% in every design
NOISE = list("defghijklm")
COLUMNS = {"ab": ["a", "b"], "ac": ["a", "c"], "a": ["a"], "noisy": ["a", "b", *NOISE]}
KINDS = {"": "own score", "ac": "less an equal", "a": "less a weaker", "noisy": "less an overfit"}
SHOWN = ["brier", "auc", "c_index"]


def draw(design, people, seed, observed=True):
    """Two causes. Unless `observed` as the design has it, everyone is followed to their event."""
    random = np.random.default_rng(seed)
    n = 3 * people if design == "weights" and observed else people
    x = random.normal(size=(n, 3))
    frailty = np.zeros(n)
    y = pd.DataFrame(index=range(n))
    if design == "clusters":
        y["cluster"] = home = np.arange(n) // 5
        x = (x + random.normal(size=(n, 3))[home]) / np.sqrt(2)
        frailty = random.normal(0, 0.7, n)[home]
    effects = EFFECTS * [1, *[STRONGER.get(design, 1)] * 2]
    rates = np.exp(x @ effects.T + frailty[:, None]) * [0.05, 0.04]
    ends = random.exponential(1 / rates)
    loss = random.uniform(0, 30, n)
    entry = random.uniform(50, 80, n)
    if design == "entry":  # hazards rise by 5% a year of age, and older entrants drop out more
        ends = np.log1p(0.05 * ends * np.exp(-0.05 * (entry[:, None] - 70))) / 0.05
        loss = random.exponential(25 * np.exp(-0.04 * (entry - 65)))
    if design == "censoring":
        loss = random.exponential(20 * np.exp(-0.6 * x[:, 0]))
    if design == "closing_date":  # "a" rises with the date of entry, and a tenth cannot reach 10
        loss = 29 - 21 * ndtr(x[:, 0])
    latent = np.column_stack([loss if observed else np.full(n, 30.0), ends])
    y = y.assign(time=latent.min(1), event=latent.argmin(1))
    if design == "entry":
        y = y.assign(entry=entry, time=entry + y["time"])
    x = np.hstack([x, random.normal(size=(n, len(NOISE)))])
    cohort = Cohort(pd.DataFrame(x, columns=["a", "b", "c", *NOISE]), y)
    if n == people:
        return cohort
    chance = np.where(y["event"] == 1, 0.6, 0.2)  # cases are oversampled
    kept = np.flatnonzero(random.random(n) < chance)[:people]
    return Cohort(cohort.X, y.assign(weight=1 / chance))[kept]


@cache
def fresh(design):
    return draw(design, FRESH, 10**9, observed=False)


def exponential_risks(train, test, columns, times):
    """Regress each cause's constant hazard on the columns, and on any age at entry."""

    def terms(people):
        age = [(people.y["entry"] - 65) / 10] if "entry" in people.y else []
        return np.array([np.ones(len(people)), *(people.X[name] for name in columns), *age]).T

    x = terms(train)
    outcomes = train.outcomes.since_entry()
    fits = []
    for cause in (1, 2):
        beta = np.eye(x.shape[1])[0] * -3
        for _ in range(7):
            expected = outcomes.weights * outcomes.time * np.exp(x @ beta)
            observed = outcomes.weights * (outcomes.event == cause)
            beta += np.linalg.solve((x.T * expected) @ x, (observed - expected) @ x)
        fits.append(beta)
    rates = np.exp(terms(test) @ np.transpose(fits))
    total = rates.sum(1, keepdims=True)
    return (rates / total)[:, :, None] * -np.expm1(-total * times)[:, None]


def risks(model, train, test, columns, times):
    if model == "exponential":
        return exponential_risks(train, test, columns, times)
    fitted = MODELS[model]().fit(train.X[columns], train.y)
    return fitted.predict_held_out(test.X[columns], times, entry=test.y.get("entry"))


def last_scores(scores):
    table = pd.concat([scores.metrics.assign(reference=""), scores.differences])
    return table[table["time"] == TIMES[-1]].set_index(["model", "reference", "metric", "cause"])


def one_run(model, design, seed):
    """Return which intervals held the truth, and what the verdicts said."""
    cohort = draw(design, PEOPLE, seed)
    people = fresh(design)
    last = TIMES[-1:]
    splits = split(cohort, Validation(), seed)
    pairs = splits.pairs
    X = pd.concat([test.X for test in splits.tests])
    held_out = {
        name: np.concatenate([risks(model, *pair, columns, TIMES) for pair in pairs])
        for name, columns in COLUMNS.items()
    }
    everyone = Cohort(
        *(pd.concat(t, ignore_index=True) for t in [(X, people.X), (splits.y, people.y)])
    )
    final = {name: risks(model, cohort, everyone, own, last) for name, own in COLUMNS.items()}
    seeded = model in MODELS and SEED in MODELS[model]().get_params()
    scored = {} if seeded else {name: risk[: len(X), :, 0] for name, risk in final.items()}
    scores = compare(
        splits.y,
        held_out,
        TIMES,
        metrics=[*SHOWN, "integrated_brier", "mean_integrated_brier"],
        decision_times=(),
        refitting=with_final(Refitting.of(splits.fold), Risks(held_out, [1, 2], TIMES), scored),
        censoring=fit_censoring(X, Outcomes.from_frame(splits.y), TIMES),
    )
    unseen = {name: risk[len(X) :] for name, risk in final.items()}
    truth = last_scores(compare(people.outcomes, unseen, last, None, SHOWN, None, ()))["value"]
    found = last_scores(scores).assign(truth=truth).loc["ab"].rename(KINDS)
    held = found["truth"].between(found["lower"], found["upper"])
    equal, gain = (paired_verdict(scores, "ab", other) for other in ("ac", "a"))
    won = [v.finding not in ("as good", "cannot tell") for v in (equal, *equal.causes)]
    return held.groupby(["reference", "metric"]).mean().to_dict() | {
        ("verdict", "a false winner"): won[0],
        ("verdict", "the same, or for any cause"): any(won),
        ("verdict", "mean gain"): -gain.change,
        ("verdict", "the gain is found"): gain.finding in ("better", "narrowly better"),
    }


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="exponential", choices=["exponential", *MODELS])
    parser.add_argument("--designs", nargs="+", default=DESIGNS, choices=DESIGNS)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--workers", type=int)
    asked = parser.parse_args()
    columns = {}
    for design in asked.designs:
        jobs = [(asked.model, design, seed) for seed in range(asked.runs)]
        runs = in_order(run_all(one_run, jobs, Compute(workers=asked.workers), design))
        columns[design] = pd.DataFrame(runs).mean()
    print((100 * pd.DataFrame(columns)).round(1).to_string())
