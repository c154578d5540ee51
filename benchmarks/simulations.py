"""Errors against true hazards, and the coverage of intervals, beside the other models.

Usage: python benchmarks/simulations.py [FAMILY ...]
"""

import sys
from functools import partial

import pandas as pd
from resuming import CHECKPOINTS

from hazardformer.cohort.simulation.families import FAMILIES
from hazardformer.common.jobs import Compute
from hazardformer.models import MODELS, PaperTransformer
from hazardformer.validation.study import Replicate, run_study

REPEATS = 3
SEED = 1
SIZES = {"paper": [2000, 5000, 10_000, 20_000, 50_000], "registry": [10_000, 62_500]}
USUAL_SIZES = [2000, 10_000]  # for every other family
SIZE_SHOWN_BY_TIME = 10_000
# The other reading of the paper's network has a token for each covariate.
KINDS = {**MODELS, "paper_by_covariate": partial(PaperTransformer, tokens="covariates")}


def wanted(name, family, people):
    """The slowest models run only on the paper's simulation, and PyDTS on its smaller sizes."""
    largest = {"paper_transformer": 50_000, "paper_by_covariate": 50_000, "pydts": 10_000}
    return name not in largest or (family == "paper" and people <= largest[name])


def against_best_peer(means):
    """The Transformer beside the best other model on each task."""
    peers = means.drop(columns="transformer").dropna(how="all")
    table = pd.DataFrame(
        {"ours": means["transformer"], "best": peers.min(axis=1), "peer": peers.idxmin(axis=1)}
    )
    return table.assign(ratio=table["ours"] / table["best"])


if __name__ == "__main__":
    jobs = [
        (Replicate(name, family, people, repeat, SEED), model_class())
        for family in sys.argv[1:] or [*FAMILIES, "markers", "registry"]
        for people in SIZES.get(family, USUAL_SIZES)
        for repeat in range(REPEATS)
        for name, model_class in KINDS.items()
        if wanted(name, family, people)
    ]
    errors = run_study(jobs, Compute(), CHECKPOINTS)
    task = ["metric", "family", "people"]
    keys = [*task, "model"]
    # A row without a time summarises all times.
    by_repeat = errors[errors["time"].isna()].groupby([*keys, "repeat"], sort=False)["value"].mean()
    means = by_repeat.groupby(keys, sort=False).mean().unstack()
    spread = by_repeat.xs("transformer", level="model").groupby(task).std()
    for metric, scale in (("hazard_mae", 1000), ("risk_mae", 1000), ("peak_time_mae", 1)):
        if metric in means.index:
            table = against_best_peer(scale * means.loc[metric]).assign(
                our_sd=scale * spread[metric]
            )
            print(f"\n{metric} x {scale}\n{table.round(3).to_string()}")
    over_boosting = means.loc["risk_mae"].eval("transformer / boosting")
    print(f"\nrisk_mae over that of boosting\n{over_boosting.round(3).to_string()}")
    print(f"\ncoverage\n{means.loc['coverage', 'transformer'].round(3).to_string()}")
    paper = errors.query("family == 'paper' and metric == 'hazard_mae'")
    for rows, by in (
        (paper[paper["time"].isna()], ["people"]),
        (paper[paper["time"].isna()], ["people", "cause"]),
        (paper[paper["people"] == SIZE_SHOWN_BY_TIME], ["time"]),
    ):
        table = 1000 * rows.pivot_table("value", by, "model")
        print(f"\nThe paper's simulation: hazard_mae x 1000\n{table.round(2).to_string()}")
    if not paper.empty:
        overall = means.loc["hazard_mae"].loc["paper"]
        readings = overall[["paper_transformer", "paper_by_covariate"]]
        ratios = readings.div(overall["deephit"], axis=0)
        print(f"\nThe paper's network: hazard_mae over DeepHit's\n{ratios.round(2).to_string()}")
