"""The time and memory of a run on a large log, from files with dates. See docs/results.md."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd

RECORDS_OF_A_PERSON = 200
CODES = 2000
MEASUREMENTS = 20  # the commonest codes have values
PEOPLE_IN_A_FILE = 5000


def write_files(folder: Path, people: int) -> None:
    """Write people.csv, and a folder `records` of Parquet files. Some codes raise the hazard."""
    random = np.random.default_rng(0)
    shares = 1 / np.arange(5, 5 + CODES)
    names = np.array([f"C{number:04}" for number in range(CODES)], object)
    effects = np.where(np.arange(CODES) % 50 == 25, 0.4, 0)
    (folder / "records").mkdir()
    tables = []
    for start in range(0, people, PEOPLE_IN_A_FILE):
        ids = np.arange(start, min(start + PEOPLE_IN_A_FILE, people))
        entered = np.datetime64("2015-01-01") + random.integers(0, 1500, len(ids))
        shape = (len(ids), RECORDS_OF_A_PERSON)
        code = random.choice(CODES, shape, p=shares / shares.sum())
        day = random.integers(-3000, 700, shape)
        value = np.where(code < MEASUREMENTS, random.normal(size=shape).round(2), np.nan)
        records = {
            "id": ids.repeat(RECORDS_OF_A_PERSON),
            "time": (entered[:, None] + day).ravel(),
            "code": names[code.ravel()],
            "value": value.ravel(),
        }
        pd.DataFrame(records).to_parquet(folder / "records" / f"{start:07}.parquet")

        age = random.normal(60, 10, len(ids)).round(1)
        risk = (effects[code] * (day < 0)).sum(axis=1) + (age - 60) / 20
        latent = random.exponential([4000, 30_000, 15_000], (len(ids), 3))  # censoring is first
        latent[:, 1] /= np.exp(risk)
        left = entered + np.ceil(latent.min(axis=1)).astype(int)
        outcome = {"entered": entered, "left": left, "event": latent.argmin(axis=1)}
        tables.append(pd.DataFrame({"id": ids, **outcome, "age": age}))
    pd.concat(tables).to_csv(folder / "people.csv", index=False)


@click.command()
@click.option("--people", multiple=True, default=[25_000, 50_000, 100_000], show_default=True)
@click.option("--models", default="cox", show_default=True)
def main(people: list[int], models: str) -> None:
    """Time `hazardformer run` with one worker, on hold-out validation at every size."""
    print("| People | Records | Seconds | CPU seconds | Peak memory, GB |\n|---|---|---|---|---|")
    for size in sorted(people):  # the peak is that of all runs so far
        with TemporaryDirectory() as folder:
            write_files(Path(folder), size)
            command = "run people.csv --visits records --entry entered --time left --out out"
            options = f"--models {models} --design holdout --workers 1"
            arguments = [sys.executable, "-m", "hazardformer", *command.split(), *options.split()]
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            start = time.perf_counter()
            subprocess.run(arguments, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            seconds = time.perf_counter() - start
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = used.ru_utime + used.ru_stime - before.ru_utime - before.ru_stime
        records = size * RECORDS_OF_A_PERSON
        peak = used.ru_maxrss * 1024 / 1e9  # Linux counts in KiB
        print(f"| {size:,} | {records:,} | {seconds:.0f} | {cpu:.0f} | {peak:.1f} |", flush=True)


if __name__ == "__main__":
    main()
