"""Do 95% intervals hold the truth, and how often does the verdict find a winner among equals?

Usage: python benchmarks/intervals.py
"""

import numpy as np
import pandas as pd

from hazardformer import CauseSpecificCox, Refitting, compare
from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Validation, split
from hazardformer.common.jobs import Compute, run_all
from hazardformer.evaluation.metrics import METRICS
from hazardformer.evaluation.verdict import paired_verdict

TIMES = np.arange(2.0, 12, 2)
KEYS = ["model", "reference", "metric", "cause", "time"]


def draw(people, seed, tied=False, effect=0.5):
    """Two causes, on which the covariates a and b have the same effects."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(people, 2)), columns=["a", "b"])
    rates = np.exp(np.outer(X.sum(axis=1), [effect, -effect / 2])) * [0.05, 0.04]
    latent = np.column_stack([random.exponential(1 / rates), random.uniform(0, 25, people)])
    latent = np.ceil(latent) if tied else latent
    return Cohort(X, pd.DataFrame({"time": latent.min(1), "event": (latent.argmin(1) + 1) % 3}))


def fixed_models(people, seed, tied):
    """Score two fixed, imperfect models, and their difference."""
    cohort, risks = draw(people, seed, tied), {}
    for name, weights in {"a": [1, 0], "both": [1, 0.7]}.items():
        rates = np.exp(np.outer(cohort.X @ weights, [0.6, -0.2])) * [0.06, 0.04]
        total = rates.sum(1, keepdims=True)
        risks[name] = (rates / total)[:, :, None] * -np.expm1(-total * TIMES)[:, None]
    scores = compare(cohort.y, risks, TIMES, metrics=METRICS, decision_times=())
    return pd.concat([scores.metrics, scores.differences]).astype({"cause": float})


def coverage(tied, runs=2000):
    truth = fixed_models(2_000_000, runs, tied)[[*KEYS, "value"]].rename(columns={"value": "truth"})
    jobs = [(1000, seed, tied) for seed in range(runs)]
    found = pd.concat(
        table for _, table in run_all(fixed_models, jobs, Compute(), "coverage")
    ).merge(truth, on=KEYS)
    found["held"] = (found["lower"] <= found["truth"]) & (found["truth"] <= found["upper"])
    return 100 * found.groupby(["metric", found["reference"].notna()])[
        "held"
    ].mean().unstack().set_axis(["model", "difference"], axis=1)


def finds_a_winner(people, effect, seed):
    """Cross-validate Cox on a against Cox on b. Without a margin, only the interval decides."""
    splits = split(draw(people, seed, effect=effect), Validation(), seed)
    risks = {
        name: np.concatenate(
            [
                CauseSpecificCox(steps=10).fit(train.X[[name]], train.y).predict_risk(test.X, TIMES)
                for train, test in splits.pairs
            ]
        )
        for name in "ab"
    }
    scores = compare(
        splits.y,
        risks,
        TIMES,
        metrics=["mean_integrated_brier"],
        decision_times=(),
        refitting=Refitting(splits.fold, splits.inflation),
    )
    return paired_verdict(scores, "a", "b", margin=0).finding in ("better", "worse")


if __name__ == "__main__":
    print(pd.concat({"continuous": coverage(False), "tied": coverage(True)}, axis=1).round(1))
    for effect in (0.5, 0.15, 0):
        jobs = [(300, effect, seed) for seed in range(200)]
        wins = [won for _, won in run_all(finds_a_winner, jobs, Compute(), "verdict")]
        print(f"Effect {effect}: a winner in {np.mean(wins):.1%} of {len(wins)} runs")
