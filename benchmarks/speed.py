"""Processor seconds of fits, of one prediction and of a run, beside the peers and another version.

Usage: python benchmarks/speed.py [OTHER]
OTHER is the `src` folder of another version, such as a checkout of 954355a. Everything is on one
thread, each figure in a process of its own, after a first small call that loads compiled code.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd

import hazardformer as hf

SEED = 11


def median_time(job, repeats):
    seconds = []
    for _ in range(repeats):
        start = process_time()
        job()
        seconds.append(process_time() - start)
    return np.median(seconds)


def model(name):
    if name in dir(hf):
        return getattr(hf, name)()
    import peers

    return getattr(peers, name)()


def fit(name, family, people):
    small, cohort = hf.simulate(200, family, SEED), hf.simulate(int(people), family, SEED)
    model(name).fit(small.X, small.y)
    return median_time(
        lambda: model(name).fit(cohort.X, cohort.y), 3 if len(cohort) < 20_000 else 1
    )


def predict(name, rows):
    """Predict with a loaded model of 1,500 people, too few for the Transformer to merge draws."""
    cohort, new = hf.simulate(1500, seed=SEED), hf.simulate(int(rows), seed=SEED + 1).X
    with TemporaryDirectory() as folder:
        model(name).fit(cohort.X, cohort.y).save(folder)
        loaded = hf.load(folder)
    return median_time(lambda: loaded.predict_risk(new, [10, 20, 30]), 101 if len(new) == 1 else 3)


def predict_flchain(name):
    """Predict for one person of the bundled cohort, which has text and gaps."""
    cohort = hf.read_cohort(Path(hf.__file__).parent / "data/flchain.csv")
    with TemporaryDirectory() as folder:
        model(name).fit(cohort.X, cohort.y).save(folder)
        loaded, person = hf.load(folder), cohort.X[:1]
    return median_time(lambda: loaded.predict_risk(person, [1000, 2000, 3000]), 101)


def run(people):
    """Run all of that version's models, with the report."""
    cohort = hf.simulate(int(people), seed=SEED)
    with TemporaryDirectory() as folder:
        cohort.y.join(cohort.X).to_csv(Path(folder, "cohort.csv"))
        command = ["-m", "hazardformer", "run", "cohort.csv", "--out", "out", "--workers", "1"]
        before = os.times()
        subprocess.run([sys.executable, *command], cwd=folder, check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def measured(other, *task):
    """Time a task in this version, or else in the `other`."""
    settings = os.environ | {"OMP_NUM_THREADS": "1"} | ({"PYTHONPATH": other} if other else {})
    command = [sys.executable, __file__, "--task", *map(str, task)]
    done = subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE, text=True)
    row = {"task": " ".join(map(str, task)), "version": "other" if other else "this"}
    return pd.DataFrame([row | {"seconds": float(done.stdout.split()[-1])}])


BOTH = [
    *(("fit", "HazardTransformer", "paper", people) for people in (500, 10_000)),
    *(("predict", name, 1) for name in ("HazardTransformer", "CauseSpecificCox")),
    *(("predict_flchain", name) for name in ("HazardTransformer", "CauseSpecificCox")),
    ("predict", "HazardTransformer", 20_000),
    ("run", 1000),
]
THIS = [
    *(("fit", name, "paper", 10_000) for name in ("Forest", "PycoxDeepHit", "PyDTSPackage")),
    *(("fit", name, "registry", 50_000) for name in ("HazardTransformer", "GradientBoosting")),
    ("fit", "HazardTransformer", "paper", 1_000_000),
]

if __name__ == "__main__":
    if sys.argv[1:2] == ["--task"]:
        tasks = {task.__name__: task for task in (fit, predict, predict_flchain, run)}
        print(tasks[sys.argv[2]](*sys.argv[3:]))
    else:
        from resuming import resumed

        versions = ["", *(str(Path(other).resolve()) for other in sys.argv[1:2])]
        jobs = [(v, *task) for task in BOTH for v in versions] + [("", *task) for task in THIS]
        table = resumed(measured, jobs).pivot(index="task", columns="version", values="seconds")
        print(table.round(4).to_string())
