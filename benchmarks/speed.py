"""Processor seconds and peak memory of fits and commands, beside the peers and another version.

Usage: python benchmarks/speed.py [OTHER]
OTHER is the `src` folder of another version, such as a checkout of 0b48f39. Everything is on one
thread, each figure in a process of its own, after a first small call that fills the caches of
compiled code. It needs Linux, and the extra `peers`.
"""

import os
import resource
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
TRAINING_PEOPLE = 4000
# A time is the median of several calls. The shortest calls are the noisiest.
REPEATS = 3
REPEATS_FOR_ONE_PERSON = 101
FITTED_ONCE_FROM = 20_000  # people


# A process inherits its parent's peak memory, so a small process starts each command.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "hazardformer", *sys.argv[1:]], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def cost(job, repeats):
    """Return the median seconds of a call, and the peak kilobytes of this process."""
    seconds = []
    for _ in range(repeats):
        start = process_time()
        job()
        seconds.append(process_time() - start)
    return np.median(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def cost_of_command(line, folder, repeats=1):
    """Return the same for a command, from a cold start."""
    command = [sys.executable, "-c", LAUNCHER, *line.split()]
    outputs = [
        subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout
        for _ in range(repeats)
    ]
    return np.median([list(map(float, output.split()[-2:])) for output in outputs], axis=0)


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
    return cost(lambda: model(name).fit(cohort.X, cohort.y), repeats)


def predict(name, rows):
    """Predict with a loaded model of a simulated cohort."""
    loaded = saved_and_loaded(name, hf.simulate(TRAINING_PEOPLE, seed=SEED))
    new = hf.simulate(int(rows), seed=SEED + 1).X
    repeats = REPEATS_FOR_ONE_PERSON if len(new) == 1 else REPEATS
    return cost(lambda: loaded.predict_risk(new, [10, 20, 30]), repeats)


def predict_flchain(name):
    """Predict for one person of the bundled cohort, which has text and missing values."""
    cohort = hf.read_cohort(Path(hf.__file__).parent / "data/flchain.csv")
    loaded = saved_and_loaded(name, cohort)
    person = cohort.X[:1]
    return cost(lambda: loaded.predict_risk(person, [1000, 2000, 3000]), REPEATS_FOR_ONE_PERSON)


def predict_file(name, rows, *options):
    """Run `hazardformer predict`, for every cause at three horizons."""
    cohort = hf.simulate(TRAINING_PEOPLE, seed=SEED)
    with TemporaryDirectory() as folder:
        model(name).fit(cohort.X, cohort.y).save(Path(folder, "model"))
        hf.simulate(int(rows), seed=SEED + 1).X.to_csv(Path(folder, "people.csv"))
        line = " ".join(["predict model people.csv --out risks.csv --horizons 10,20,30", *options])
        return cost_of_command(line, folder, 1 if options else 3 * REPEATS)


def proportional_cohort(people, causes, covariates):
    """Return a table with constant hazards, which five of the normal covariates change."""
    random = np.random.default_rng(SEED)
    x = random.normal(size=(people, covariates))
    relative_hazards = np.exp(x[:, :5] @ random.normal(0, 0.4, (5, causes)))
    censoring = random.uniform(0, 20, people)
    times = np.column_stack([censoring, random.exponential(10 * causes / relative_hazards)])
    return pd.DataFrame(x).add_prefix("x").assign(time=times.min(1), event=times.argmin(1))


def run(people, *causes_and_covariates):
    """Run that version's default models, with the report."""
    if causes_and_covariates:
        table = proportional_cohort(int(people), *map(int, causes_and_covariates))
    else:
        cohort = hf.simulate(int(people), seed=SEED)
        table = cohort.y.join(cohort.X)
    with TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "cohort.csv"), index_label="id")
        repeats = REPEATS if len(table) == 1000 else 1
        return cost_of_command("run cohort.csv --out out --workers 1", folder, repeats)


def measured(other, *task):
    """Time a task in this version, or else in the `other`."""
    settings = os.environ | {"OMP_NUM_THREADS": "1"}
    settings.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    if other:
        settings["PYTHONPATH"] = other
    command = [sys.executable, __file__, "--task", *map(str, task)]
    done = subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE, text=True)
    row = {"task": " ".join(map(str, task)), "version": "other" if other else "this"}
    seconds, kilobytes = map(float, done.stdout.split()[-2:])
    return pd.DataFrame([row | {"seconds": seconds, "megabytes": round(kilobytes / 1024)}])


PEERS = ("Forest", "PycoxDeepHit", "PyDTSPackage", "SurvivalBoost")
TASKS_OF_BOTH_VERSIONS = [
    *(("run", people) for people in (1000, 4000, 200_000)),
    ("run", 4000, 20, 10),  # people, causes and covariates
    ("run", 4000, 2, 500),
    ("predict_file", "CauseSpecificCox", 1),
    ("predict_file", "HazardTransformer", 20_000, "--explain"),
    *(("fit", "HazardTransformer", "paper", people) for people in (500, 10_000)),
    *(("predict_flchain", name) for name in ("HazardTransformer", "CauseSpecificCox")),
    ("predict", "HazardTransformer", 20_000),
]
TASKS_OF_THIS_VERSION = [
    *(("fit", name, "paper", 10_000) for name in ("CauseSpecificCox", "GradientBoosting", *PEERS)),
    *(("fit", name, "paper", 100_000) for name in ("HazardTransformer", *PEERS[:2])),
    *(("fit", name, "registry", 50_000) for name in ("HazardTransformer", "GradientBoosting")),
    ("fit", "HazardTransformer", "paper", 1_000_000),
]

if __name__ == "__main__":
    if sys.argv[1:2] == ["--task"]:
        tasks = {task.__name__: task for task in (fit, predict, predict_flchain, predict_file, run)}
        print(*tasks[sys.argv[2]](*sys.argv[3:]))
    else:
        from resuming import resumed

        versions = ["", *(str(Path(other).resolve()) for other in sys.argv[1:2])]
        resumed(measured, [(version, "run", WARM_UP_PEOPLE) for version in versions])
        jobs = [(version, *task) for task in TASKS_OF_BOTH_VERSIONS for version in versions]
        jobs += [("", *task) for task in TASKS_OF_THIS_VERSION]
        print(resumed(measured, jobs).pivot(index="task", columns="version").round(4).to_string())
