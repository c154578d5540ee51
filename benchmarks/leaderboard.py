"""Our models on the cohorts and folds of Burk et al. (arXiv 2406.04098), beside their 17 models.

Usage: python benchmarks/leaderboard.py FOLDER

FOLDER holds `scores.csv` (a row a cohort: its `role`, and a column of published scores for each
model), `cohorts/NAME.csv.gz` (covariates, `time`, `event`, `fold`) and `score.py`, whose `folds`,
`times` and `score` give their integrated Brier score. The data's licences keep them out of here.
"""

import sys
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd
from resuming import resumed

from hazardformer.models import MODELS

OURS = ["transformer", "boosting", "cox"]
LARGE = 3000  # people: above this, a cohort counts in the comparison with boosting
# A published fit that failed was given the score of Kaplan-Meier, to this relative tolerance.
SAME_SCORE = 1e-6
# With more such scores in a cohort, Kaplan-Meier's own included, its ranks say little.
MOST_KAPLAN_MEIER_SCORES = 3


def published_folds(folder, cohort, name):
    """Return a model's mean score over the cohort's three folds."""
    theirs = run_path(str(folder / "score.py"))
    scores = []
    for train, test in theirs["folds"](cohort):
        model = MODELS[name]().fit(train, train[["time", "event"]])
        times = np.minimum(theirs["times"](test), model.follow_up())
        survival = 1 - model.predict_held_out(test, times)[:, 0]
        scores.append(theirs["score"](train, test, survival))
    people = len(train) + len(test)
    return pd.DataFrame(
        [{"cohort": cohort, "model": name, "people": people, "score": np.mean(scores)}]
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    table = pd.read_csv(folder / "scores.csv", index_col=0).query("role != 'leak'")
    published = table.loc[:, "AFT":"XGBCox"]
    jobs = [(folder, cohort, name) for name in OURS for cohort in table.index]
    found = resumed(published_folds, jobs)
    ours = found.pivot(index="cohort", columns="model", values="score").loc[table.index]
    ranks = ours.apply(lambda own: 1 + published.lt(own, axis=0).sum(axis=1))
    over_best = ours.div(published.min(axis=1), axis=0)
    by_cohort = table[["role"]].assign(
        people=found.groupby("cohort")["people"].first(),
        rank=ranks["transformer"],
        over_best=over_best["transformer"],
        over_boosting=ours["transformer"] / ours["boosting"],
    )
    like_kaplan_meier = np.isclose(
        published.div(published["KM"], axis=0), 1, rtol=0, atol=SAME_SCORE
    )
    failed = like_kaplan_meier.sum(axis=1) > MOST_KAPLAN_MEIER_SCORES
    summary = {
        "mean rank of 18": ranks.mean(),
        "on the test cohorts": ranks[table["role"] == "test"].mean(),
        f"without the {failed.sum()} where several published fits failed": ranks[~failed].mean(),
        "over their Cox, geometric mean": np.exp(np.log(ours.div(published["CPH"], axis=0)).mean()),
        "over the best published, at worst": over_best.max(),
    }
    rivals = published.assign(ours=ours["transformer"]).rank(axis=1).mean().nsmallest(4)
    large = by_cohort.query("people > @LARGE")["over_boosting"]
    print(f"{by_cohort.round(4).to_string()}\n\n{pd.DataFrame(summary).T.round(3).to_string()}")
    print(f"\nBest mean ranks\n{rivals.round(2).to_string()}")
    print(f"\nOver boosting on {len(large)} cohorts of over {LARGE:,}: {large.mean():.4f}")
