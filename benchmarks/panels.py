"""Fits to panels, whose illnesses are seen only at visits, against the truth of a simulation.

Usage: python benchmarks/panels.py [faults designs ratios curved speed] [--repeats 60]
       [--models cox,transformer] [--cases plain,weights]

The Transformer gets a quarter of the repeats. `speed` also times R's msm, if it is installed.
"""

import argparse
import shutil
import subprocess
import timeit
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd

from hazardformer import cox_analysis
from hazardformer.cohort.simulation.panels import simulate_panel
from hazardformer.models import MODELS

PEOPLE = 2000
FRESH = 300  # new people, whose risks are compared with the truth
FRESH_SEED = 10**6
LANDMARKS = {"one landmark": [3.0], "landmarks": [3.0, 1.0, 5.0]}
CASES = {
    "plain": {},
    "two illnesses": {"illnesses": 2},
    "death by wave": {"death_by_wave": True},
    "delayed entry": {"delayed_entry": True},
    "weights": {},
    "clusters": {},
    **{name: {} for name in LANDMARKS},
}
LOG_RATIOS = pd.DataFrame(
    {
        "dementia": [0.5, 0, 0, 0, 0],
        "stroke": [0, 0.5, 0, 0, 0],
        "death": [0.3, 0.3, 0, np.log(3), 0],
        "death after dementia": [0.2, 0, 0, np.log(3), 0],
        "death after stroke": [0.2, 0, 0, np.log(3), 0],
    },
    ["x1", "x2", "x3", "fatal", "watched"],
)
MSM = """
suppressMessages(library(msm))
rows <- read.csv(commandArgs(TRUE)[1])
seconds <- system.time(msm(
  state ~ time, subject = id, data = rows, qmatrix = rbind(c(0, .03, .03), c(0, 0, .1), 0),
  covariates = ~ x1 + x2 + x3 + fatal + watched, pci = 5, deathexact = 3, censor = 9,
  censor.states = 1:2, control = list(fnscale = nrow(rows))
))
cat(seconds[["user.self"]])
"""


def as_history(X, case):
    """In the cases with landmarks, `x1` is a measurement at entry."""
    if case not in LANDMARKS:
        return X, None
    return X.drop(columns="x1"), X[["x1"]].reset_index().assign(visit_time=0.0)


def study(case, seed):
    """Return the arguments of `fit`."""
    cohort = simulate_panel(PEOPLE, seed, **CASES[case]).cohort
    X, y = cohort.X, cohort.y
    if case == "weights":  # all who were diagnosed, and a third of the others
        y = y.assign(weight=np.where(y["event"] == "dementia", 1, 3))
        kept = np.random.default_rng(seed).random(len(y)) < 1 / y["weight"]
        X, y = X[kept], y[kept]
    if case == "clusters":  # twins, who are alike in everything
        twice = np.arange(PEOPLE) // 2
        X = X.iloc[twice].reset_index(drop=True)
        y = y.iloc[twice].reset_index(drop=True).assign(cluster=twice)
    X, visits = as_history(X, case)
    return X, y, visits, LANDMARKS.get(case)


def repeats_of(model, options):
    return max(options.repeats // 4, 2) if model == "transformer" else options.repeats


def mean_and_error(table, by):
    """Average over repeats, with the Monte Carlo error."""
    groups = pd.DataFrame(table).groupby(by, sort=False)
    return groups.mean().map("{:.3f}".format) + groups.sem().map(" ± {:.3f}".format)


def faults(options):
    """Risks by ten years, and dementia's ratios for two exposures that do not cause it."""
    rows = []
    for model in options.models:
        for seed in range(repeats_of(model, options)):
            panel = simulate_panel(2 * PEOPLE, seed)
            X, y = panel.cohort.X, panel.cohort.y
            death, dementia = panel.true_risk([10]).mean(0)[:, 0]
            rows.append(("truth", "", dementia, death, 1, 1))
            for name, own in {"as diagnosed": y[["time", "event"]], "panel": y}.items():
                fitted = MODELS[model]().fit(X, own)
                death, dementia = fitted.predict_risk(X, [10]).mean(0)[:, 0]
                ratios = [np.nan, np.nan]
                if model == "cox":
                    table = cox_analysis(X, own).hazard_ratios.set_index(["cause", "term"])
                    ratios = table.loc["dementia", "hazard_ratio"][["fatal", "watched"]]
                rows.append((model, name, dementia, death, *ratios))
    columns = ["model", "outcomes", "dementia", "death", "triples death", "more visits"]
    return mean_and_error(pd.DataFrame(rows, columns=columns), columns[:2])


def designs(options):
    """Bias and coverage of new people's risks of dementia and of death, by 3 and 7 years."""
    rows = []
    for case in options.cases:
        landmark = LANDMARKS.get(case, [None])[0]
        fresh = simulate_panel(FRESH, FRESH_SEED, **CASES[case])
        truth = fresh.true_risk([3, 7], landmark or 0)
        X, visits = as_history(fresh.cohort.X, case)
        query = {"visits": visits, "landmark": landmark, "entry": fresh.cohort.y.get("entry")}
        for model in options.models:
            for seed in range(repeats_of(model, options)):
                fitted = MODELS[model]().fit(*study(case, seed))
                bias = (fitted.predict_risk(X, [3, 7], **query) - truth).mean(0)[:, 1]
                lower, upper = fitted.predict_risk_interval(X, [3, 7], **query)
                covered = ((lower <= truth) & (truth <= upper)).mean((0, 2))
                rows.append((case, model, bias[1], bias[0], covered[1], covered[0]))
    columns = ["case", "model", "bias dementia", "bias death", "cover dementia", "cover death"]
    return mean_and_error(pd.DataFrame(rows, columns=columns), columns[:2])


def ratios(options):
    """Bias of the log ratios that are not 0, and coverage of all, for each transition."""
    rows = []
    for case in options.cases:
        if case == "landmarks":  # `cox_analysis` takes one
            continue
        for seed in range(options.repeats):
            X, y, visits, landmark = study(case, seed)
            table = cox_analysis(X, y, visits, landmark and landmark[0]).hazard_ratios
            for cause, own in table.groupby("cause"):
                truth = LOG_RATIOS[cause][own["term"].str.extract(r"(x\d|fatal|watched)")[0]].values
                covered = (own["lower"] <= np.exp(truth)) & (np.exp(truth) <= own["upper"])
                bias = (own["coefficient"] - truth)[truth != 0].mean()
                rows.append((case, cause, bias, covered.mean()))
    columns = ["case", "transition", "bias", "coverage"]
    return mean_and_error(pd.DataFrame(rows, columns=columns), columns[:2])


def curved(options):
    """Mean absolute error of the risks by 5 and 10 years, where effects are curved."""
    fresh = simulate_panel(PEOPLE, FRESH_SEED, curved=True)
    truth = fresh.true_risk([5, 10])
    rows = []
    for seed in range(repeats_of("transformer", options)):
        cohort = simulate_panel(2 * PEOPLE, seed, curved=True).cohort
        for model in options.models:
            fitted = MODELS[model]().fit(cohort.X, cohort.y)
            death, dementia = abs(fitted.predict_risk(fresh.cohort.X, [5, 10]) - truth).mean((0, 2))
            lower, upper = fitted.predict_risk_interval(fresh.cohort.X, [5, 10])
            rows.append((model, dementia, death, ((lower <= truth) & (truth <= upper)).mean()))
    columns = ["model", "dementia", "death", "coverage"]
    return mean_and_error(pd.DataFrame(rows, columns=columns), "model")


def msm_seconds(cohort):
    """Time msm, with baselines that change once. State 9 is alive and not examined."""
    y = cohort.y
    is_ill = y["event"] == "dementia"
    last = np.where(y["died"], 3, np.where(is_ill, 2, 9))
    moments = [(0 * y["end"], 1), (y["last_well"], 1), (y["time"][is_ill], 2), (y["end"], last)]
    rows = pd.concat(pd.DataFrame({"time": time, "state": state}) for time, state in moments)
    rows = rows.join(cohort.X).reset_index().drop_duplicates().sort_values(["id", "time"])
    with TemporaryDirectory() as folder:
        rows.to_csv(Path(folder, "rows.csv"), index=False)
        Path(folder, "fit.R").write_text(MSM)
        done = subprocess.run(["Rscript", "fit.R", "rows.csv"], cwd=folder, capture_output=True)
    return float(done.stdout) if done.returncode == 0 else np.nan


def speed(options):
    """Processor seconds of the faster of two fits, on the true onsets and on the panel."""

    def seconds(model, X, y):
        return min(timeit.repeat(lambda: model.fit(X, y), timer=process_time, repeat=2, number=1))

    rows = []
    for people in (1500, 5000, 20_000):
        panel = simulate_panel(people)
        for model in options.models:
            exact, seen = (
                seconds(MODELS[model](), panel.cohort.X, y) for y in (panel.true_y, panel.cohort.y)
            )
            rows.append((people, model, exact, seen, seen / exact))
        if people == 1500 and shutil.which("Rscript"):
            rows.append((people, "msm", np.nan, msm_seconds(panel.cohort), np.nan))
    return pd.DataFrame(rows, columns=["people", "model", "exact", "panel", "ratio"]).round(2)


PARTS = {part.__name__: part for part in (faults, designs, ratios, curved, speed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--repeats", type=int, default=60)
    parser.add_argument("--models", type=lambda text: text.split(","), default="cox,transformer")
    parser.add_argument("--cases", type=lambda text: text.split(","), default=list(CASES))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.parts:
        print(f"\n{PARTS[name].__doc__}\n{PARTS[name](options).to_string()}", flush=True)


if __name__ == "__main__":
    main()
