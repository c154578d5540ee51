"""Running a benchmark's jobs so that it can be stopped and resumed."""

from pathlib import Path

import pandas as pd

from hazardformer.common.jobs import Compute, run_all
from hazardformer.validation.checkpoints import Checkpoints

CHECKPOINTS = Checkpoints(Path("data/04_feature/benchmarks"))


def resumed(function, jobs):
    """Return the tables of all jobs as one. Those done by this code before are not run again."""
    names = [f"{function.__name__}{job}" for job in jobs]
    left = [number for number, name in enumerate(names) if CHECKPOINTS.get(name) is None]
    jobs_left = [jobs[number] for number in left]
    for place, table in run_all(function, jobs_left, Compute(), function.__name__):
        CHECKPOINTS.put(names[left[place]], table)
    return pd.concat(map(CHECKPOINTS.get, names), ignore_index=True)
