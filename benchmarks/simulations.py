"""Errors against true hazards, and time to fit, beside every peer.

Usage: python benchmarks/simulations.py [FAMILY ...]
"""

import sys
from pathlib import Path

import pandas as pd
from peers import contenders

from hazardformer.cohort.simulation.families import FAMILIES
from hazardformer.common.jobs import Compute
from hazardformer.validation.checkpoints import Checkpoints
from hazardformer.validation.study import Replicate, run_study

REPEATS = 3
SEED = 1
SIZES = {"paper": [2000, 5000, 10_000, 20_000, 50_000]}


def wanted(name, family, people):
    """SurvivalBoost is slow, so it runs on small cohorts, and once more to be timed."""
    return name != "survival_boost" or people <= 5000 or (family, people) == ("paper", 10_000)


def against_best_peer(means):
    """The Transformer beside the best other model on each task."""
    peers = means.drop(columns="transformer").dropna(how="all")
    table = pd.DataFrame(
        {"ours": means["transformer"], "best": peers.min(axis=1), "peer": peers.idxmin(axis=1)}
    )
    return table.assign(ratio=table["ours"] / table["best"])


if __name__ == "__main__":
    jobs = [
        (Replicate(name, family, people, repeat, SEED), estimator)
        for family in sys.argv[1:] or [*FAMILIES, "markers"]
        for people in SIZES.get(family, [2000, 10_000])
        for repeat in range(REPEATS)
        for name, estimator in contenders().items()
        if wanted(name, family, people)
    ]
    errors = run_study(jobs, Compute(), Checkpoints(Path("data/04_feature/benchmarks")))
    keys = ["metric", "family", "people", "model"]
    by_repeat = errors[errors["time"].isna()].groupby([*keys, "repeat"], sort=False)["value"].mean()
    means = by_repeat.groupby(keys, sort=False).mean().unstack()
    spread = by_repeat.xs("transformer", level="model").groupby(keys[:3]).std()
    for metric, scale in (("hazard_mae", 1000), ("risk_mae", 1000), ("peak_time_mae", 1)):
        if metric in means.index:
            table = against_best_peer(scale * means.loc[metric]).assign(
                our_sd=scale * spread[metric]
            )
            print(f"\n{metric} x {scale}\n{table.round(3).to_string()}")
    print(f"\nseconds\n{means.loc['seconds'].round(1).to_string()}")
    print(f"\ncoverage\n{means.loc['coverage', 'transformer'].round(3).to_string()}")
