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
WARM_UP_PEOPLE = 200
TRAINING_PEOPLE = 1500  # too few for the Transformer to merge its posterior draws
# A time is the median of several calls. The shortest calls are the noisiest.
REPEATS = 3
REPEATS_FOR_ONE_PERSON = 101
FITTED_ONCE_FROM = 20_000  # people


def median_time(job, repeats):
    seconds = []
    for _ in range(repeats):
        start = process_time()
        job()
        seconds.append(process_time() - start)
    return np.median(seconds)


def model(name):
    """Return a new model of ours or, failing that, of a peer, by the name of its class."""
    if name in dir(hf):
        return getattr(hf, name)()
    import peers

    return getattr(peers, name)()


def saved_and_loaded(name, cohort):
    with TemporaryDirectory() as folder:
        model(name).fit(cohort.X, cohort.y).save(folder)
        return hf.load(folder)


def fit(name, family, people):
    small = hf.simulate(WARM_UP_PEOPLE, family, SEED)
    cohort = hf.simulate(int(people), family, SEED)
    model(name).fit(small.X, small.y)
    repeats = REPEATS if len(cohort) < FITTED_ONCE_FROM else 1
    return median_time(lambda: model(name).fit(cohort.X, cohort.y), repeats)


def predict(name, rows):
    """Predict with a loaded model of a simulated cohort."""
    loaded = saved_and_loaded(name, hf.simulate(TRAINING_PEOPLE, seed=SEED))
    new = hf.simulate(int(rows), seed=SEED + 1).X
    repeats = REPEATS_FOR_ONE_PERSON if len(new) == 1 else REPEATS
    return median_time(lambda: loaded.predict_risk(new, [10, 20, 30]), repeats)


def predict_flchain(name):
    """Predict for one person of the bundled cohort, which has text and missing values."""
    cohort = hf.read_cohort(Path(hf.__file__).parent / "data/flchain.csv")
    loaded = saved_and_loaded(name, cohort)
    person = cohort.X[:1]
    return median_time(
        lambda: loaded.predict_risk(person, [1000, 2000, 3000]), REPEATS_FOR_ONE_PERSON
    )


def seconds_of_child_processes():
    times = os.times()
    return times.children_user + times.children_system


def run(people):
    """Run that version's default models, with the report."""
    cohort = hf.simulate(int(people), seed=SEED)
    with TemporaryDirectory() as folder:
        cohort.y.join(cohort.X).to_csv(Path(folder, "cohort.csv"))
        command = ["-m", "hazardformer", "run", "cohort.csv", "--out", "out", "--workers", "1"]
        before = seconds_of_child_processes()
        subprocess.run([sys.executable, *command], cwd=folder, check=True, capture_output=True)
    return seconds_of_child_processes() - before


def measured(other, *task):
    """Time a task in this version, or else in the `other`."""
    settings = os.environ | {"OMP_NUM_THREADS": "1"}
    if other:
        settings["PYTHONPATH"] = other
    command = [sys.executable, __file__, "--task", *map(str, task)]
    done = subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE, text=True)
    row = {"task": " ".join(map(str, task)), "version": "other" if other else "this"}
    return pd.DataFrame([row | {"seconds": float(done.stdout.split()[-1])}])


TASKS_OF_BOTH_VERSIONS = [
    *(("fit", "HazardTransformer", "paper", people) for people in (500, 10_000)),
    *(("predict", name, 1) for name in ("HazardTransformer", "CauseSpecificCox")),
    *(("predict_flchain", name) for name in ("HazardTransformer", "CauseSpecificCox")),
    ("predict", "HazardTransformer", 20_000),
    ("run", 1000),
]
TASKS_OF_THIS_VERSION = [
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
        jobs = [(version, *task) for task in TASKS_OF_BOTH_VERSIONS for version in versions]
        jobs += [("", *task) for task in TASKS_OF_THIS_VERSION]
        table = resumed(measured, jobs).pivot(index="task", columns="version", values="seconds")
        print(table.round(4).to_string())
