"""Time and memory of every command and its Python form, and of the peers, on all cores.

Usage: python benchmarks/scale.py [commands] [fit] [predict] [kedro]
All four parts take about 40 minutes on two cores, 16 GB of memory and 10 GB of disk.
"""

import sys
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import numpy as np
import pandas as pd
import psutil

import hazardformer as hf
from hazardformer.io.csv_output import CsvWriter, write_csv
from hazardformer.survival.hazards import risk_from_hazard

SIZES = [(1000, 20), (10_000, 20), (100_000, 20), (1_000_000, 20), (5000, 500)]
TIMES = np.array([10, 20, 30])
SEED = 11


def cohort(people, covariates=20, seed=SEED):
    """The paper's hazards, with covariates of no effect and events at any time within a step."""
    drawn, random = hf.simulate(people, "paper", seed), np.random.default_rng(seed)
    names = [f"x{j}" for j in range(6, covariates + 1)]
    noise = pd.DataFrame(random.normal(size=(people, len(names))), drawn.X.index, names)
    early = (drawn.y["event"] != 0) * random.uniform(0, 0.999, people)
    y = drawn.y.assign(time=(drawn.y["time"] - early).round(3))
    return drawn.X.join(noise).round(4), y, risk_from_hazard(drawn.true_hazards)[..., TIMES - 1]


def measured(*command, folder=None):
    """Run Python. Return its seconds, its peak GB and busy cores with workers, its last words."""
    start, before, peak = perf_counter(), psutil.Process().cpu_times(), 0
    with TemporaryDirectory() as logs, Path(logs, "out").open("w+") as out:
        process = psutil.Popen(
            [sys.executable, *map(str, command)], cwd=folder, stdout=out, stderr=out
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(True)])
                )
            sleep(0.1)
        out.seek(0)
        output = out.read()
    if process.returncode:
        raise RuntimeError(output)
    seconds, after = perf_counter() - start, psutil.Process().cpu_times()
    busy = sum(after[2:4]) - sum(before[2:4])
    return {
        "seconds": seconds,
        "GB": peak / 2**30,
        "cores": busy / seconds,
        "last": output.split()[-2:],
    }


def command(*arguments):
    return measured("-m", "hazardformer", *arguments)


def timed(job):
    start = perf_counter()
    result = job()
    return perf_counter() - start, result


def show(title, table):
    print(f"\n{title}\n{pd.DataFrame(table).T.astype(float).round(3).to_string()}", flush=True)


def commands(folder):
    """Each command, then its Python form on tables in memory. A retraining has a model to beat."""
    rows = {}
    for people, covariates in SIZES:
        X, y, _ = cohort(people, covariates)
        here = folder / f"{people}-{covariates}"
        here.mkdir()
        file, out, risks = here / "cohort.csv", here / "out", here / "risks.csv"
        write_csv(y.join(X).reset_index(), file)
        hf.retrain(file, here / "store", transformer={"updates": 200})
        copytree(here / "store", here / "copy")
        model = out / "models/transformer"
        done = {
            "run": command("run", file, "--out", out),
            "predict": command(
                "predict", model, file, "--out", risks, "--horizons", "5,10,15,20,25"
            ),
            "evaluate": command("evaluate", file, risks, "--out", here / "scores"),
            "retrain": command("retrain", file, "--store", here / "store"),
        }
        row = {
            f"{name} {unit}": found[unit]
            for unit in ("seconds", "GB")
            for name, found in done.items()
        }
        times = np.arange(5, 26, 5)
        row["fit()"], fitted = timed(lambda X=X, y=y: hf.HazardTransformer().fit(X, y))
        row["predict_risk()"], risk = timed(partial(fitted.predict_risk, X, times))
        row["evaluate()"], _ = timed(partial(hf.evaluate, y, risk, times))
        row["retrain()"], _ = timed(partial(hf.retrain, file, here / "copy"))
        rows[people, covariates] = row
        show("People and covariates", rows)


def fit_one(name):
    """Fit to a million people. Print the seconds, and the error in the risks of new people."""
    from peers import Forest

    X, y, _ = cohort(1_000_000)
    seconds, model = timed(
        lambda: (Forest(-1) if name == "forest" else hf.HazardTransformer()).fit(X, y)
    )
    new, _, truth = cohort(20_000, seed=SEED + 1)
    print(seconds, 1000 * abs(model.predict_risk(new, TIMES) - truth).mean())


def fit(_):
    rows = {}
    for name in ("transformer", "forest"):
        found = measured(__file__, "fit_one", name)
        rows[name] = dict(
            zip(["seconds", "risk error x 1000"], found["last"], strict=True), GB=found["GB"]
        )
    show("Fitting 1,000,000 people", rows)


def predict(folder):
    """Rows a second, at each model's best of two batch sizes; then ten million from a file."""
    from peers import Forest, PyDTSPackage, SurvivalBoost

    (X, y, _), (new, _, _) = cohort(10_000), cohort(100_000, seed=SEED + 1)
    models = {
        "transformer": hf.HazardTransformer(),
        "survival_boost": SurvivalBoost(-1),
        "forest": Forest(-1),
        "pydts": PyDTSPackage(-1),
    }
    rows = {}
    for name, model in models.items():
        model.fit(X, y)
        rows[name] = {
            size: size
            / min(timed(partial(model.predict_risk, new[:size], TIMES))[0] for _ in range(3))
            for size in (10_000, 100_000)
        }
    show("Rows a second, by the size of the batch", rows)
    models["transformer"].save(folder / "model")
    rows = {}
    for copies in (10, 100):
        with CsvWriter(folder) as writer, (folder / "people.csv").open("wb") as target:
            for k in range(copies):
                writer.write(new.assign(id=new.index + k * len(new)))
            writer.copy_to(target)
        found = command(
            "predict", folder / "model", folder / "people.csv", "--out", folder / "risks.csv"
        )
        rows[copies * len(new)] = {unit: found[unit] for unit in ("seconds", "GB")}
    show("hazardformer predict", rows)


def fits_alone():
    """The 36 fits of the default run and nothing else, on as many workers. Print their seconds."""
    from hazardformer.cohort.splits import Validation, split
    from hazardformer.common.jobs import Compute, run_all
    from hazardformer.models import MODELS
    from hazardformer.resources import FLCHAIN

    people = hf.read_cohort(FLCHAIN)
    sets = split(people, Validation(), 0).training_sets(people)[::-1]
    jobs = [(kind(), training) for kind in MODELS.values() for training in sets]
    print(
        "seconds", timed(lambda: list(run_all(MODELS["cox"].fit_prepared, jobs, Compute(), "")))[0]
    )


def kedro(folder):
    command("init", folder / "project")
    whole, fits = (
        measured("-m", "kedro", "run", folder=folder / "project"),
        measured(__file__, "fits_alone"),
    )
    rows = {
        "kedro run": {"seconds": whole["seconds"], "cores": whole["cores"]},
        "its fits, as a script": {"seconds": fits["seconds"], "cores": fits["cores"]},
        "its fits, after that script's imports": {"seconds": fits["last"][1]},
        "hazardformer --help": {"seconds": command("--help")["seconds"]},
    }
    show("The default run", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] in (["fit_one"], ["fits_alone"]):
        globals()[sys.argv[1]](*sys.argv[2:])
    else:
        for part in sys.argv[1:] or ["commands", "fit", "predict", "kedro"]:
            with TemporaryDirectory() as scratch:
                globals()[part](Path(scratch))
