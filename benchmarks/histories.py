"""Predictions from histories: on real cohorts, on simulations, and on a very large log.

Usage: python benchmarks/histories.py FOLDER [PART ...]

FOLDER holds `tasks.csv`, `scores.csv`, each cohort's people and records, and `score.py`. Its score
is the percentage of the Brier score without covariates that a model removes. The data's licences
keep them out of here. Times are CPU seconds, and include preparing the records.
A PART is a cohort's name, codes-10000, codes-60000, sequence, large-25000 or large-100000.
"""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd

from hazardformer import HazardTransformer, RangeWarning, simulate
from hazardformer.models import MODELS
from hazardformer.models.transformer.history_reader import HistoryReader
from hazardformer.preprocessing.other_summaries import OtherSummaries
from hazardformer.preprocessing.training_set import prepare
from hazardformer.survival.hazards import risk_from_hazard

SIMULATED_PEOPLE = [10_000, 60_000]
LARGE_PEOPLE = [25_000, 100_000]
RECORDS_OF_A_PERSON = 200
TEST_PEOPLE = 5000
LANDMARK = 10


class WithoutAttention(HazardTransformer):
    def _with_encoders(self, reader, posterior, training):
        return reader


class SharedSummaries(WithoutAttention):
    """Takes only the summaries that Cox's model gets."""

    def _fit_reader(self, training):
        return HistoryReader(training.preprocessor, OtherSummaries.saved(training.preprocessor, {}))


# Each model, and whether it gets the summaries that pass the score test.
FITS = {
    "cox": (MODELS["cox"], True),
    "boosting": (MODELS["boosting"], True),
    "transformer": (HazardTransformer, True),
    "1 basic summaries": (SharedSummaries, False),
    "2 and tested ones": (SharedSummaries, True),
    "3 and others, groups": (WithoutAttention, True),
}


def compare(evaluate):
    """Return each fit's score and time. `evaluate` scores a function that fits a model."""
    prepared = {}
    rows = {}
    for name, (kind, screen) in FITS.items():
        if kind is WithoutAttention and not rows["transformer"]["attention"]:
            rows[name] = rows["transformer"] | {"seconds": np.nan}  # it would be the same fit
            continue
        folds = []

        def fit(*data, kind=kind, screen=screen, folds=folds):
            key = (screen, len(folds))
            if key not in prepared:
                prepared[key] = timed(prepare, *data, screen=screen)
            training, to_prepare = prepared[key]
            model, to_fit = timed(kind().fit_prepared, training)
            folds.append((to_prepare + to_fit, "self-attention" in model.describe()))
            return model

        score = evaluate(fit)
        seconds, attention = zip(*folds, strict=True)
        rows[name] = {"score": score, "seconds": np.mean(seconds), "attention": any(attention)}
    return pd.DataFrame.from_dict(rows, "index")


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def real(folder, name, best):
    theirs = run_path(str(folder / "score.py"))
    data = theirs["load"](name, folder)

    def evaluate(fit):
        def predictor(people, records, landmarks, _):
            causes = list(range(1, people["event"].max() + 1))
            model = fit(people, people[["id", "time", "event"]], records, landmarks, causes)
            return lambda X, known, landmark, times: model.predict_held_out(
                X, np.minimum(times, model.follow_up(landmark)), known, landmark
            )

        return theirs["score"](name, predictor, folder, data)

    show(f"{name}: higher is better; the best of scores.csv is {best}", compare(evaluate))


def many_codes(people):
    own = simulate(people, "records", seed=1)
    new = simulate(TEST_PEOPLE, "records", seed=2)
    truth = risk_from_hazard(new.true_hazards)
    against_truth("1,000 codes", own.X, own.y, own.visits, new.X, new.visits, truth)


def one_sequence():
    X, y, log, _ = one_soon_after_another(SIMULATED_PEOPLE[0], seed=101)
    new, _, new_log, truth = one_soon_after_another(TEST_PEOPLE, seed=102)
    against_truth("10 codes and one sequence", X, y, log, new, new_log, truth)


def against_truth(title, X, y, log, new, new_log, truth):
    def evaluate(fit):
        risk = fit(X, y, log, LANDMARK).predict_risk(new, range(1, truth.shape[2] + 1), new_log)
        return 1000 * abs(risk - truth).mean()

    table = compare(evaluate)
    table["over boosting"] = table["score"] / table["score"]["boosting"]
    show(f"{title}, {len(X):,} people: mean absolute error of the risks x 1000", table)


def one_soon_after_another(people, seed):
    """Draw 16 records of 10 codes. The hazard is three times as high if a 1 came soon after a 0."""
    random = np.random.default_rng(seed)
    when = random.uniform(0, LANDMARK, (people, 16))
    code = random.integers(10, size=when.shape)
    later_by = when[:, None, :] - when[:, :, None]
    pairs = (code == 0)[:, :, None] & (code == 1)[:, None, :]
    rate = 0.04 * 3.0 ** (pairs & (later_by > 0) & (later_by < 1)).any((1, 2))
    event_time = random.exponential(1 / rate)
    X = pd.DataFrame({"id": range(people)})
    y = pd.DataFrame({"time": LANDMARK + event_time.clip(max=12), "event": 1 * (event_time < 12)})
    log = pd.DataFrame({"id": X["id"].repeat(16), "time": when.ravel(), "code": code.ravel()})
    return X, y, log, -np.expm1(-rate[:, None, None] * np.arange(1, 11))


def large(people):
    with ProcessPoolExecutor(1) as pool:  # a process of its own, for its peak of memory
        row = pool.submit(fit_large_log, people).result()
    show("The Transformer on a large log", pd.DataFrame([row]).set_index("people"))


def fit_large_log(people):
    """Fill the simulated log up with repeats of its records, and 20 more laboratory tests."""
    cohort = simulate(people, "records", seed=1)
    random = np.random.default_rng(1)
    log = cohort.visits.iloc[random.integers(len(cohort.visits), size=people * RECORDS_OF_A_PERSON)]
    code = log["code"].cat.add_categories([f"test {number}" for number in range(20)])
    is_test = random.uniform(size=len(log)) < 0.5
    test = len(log["code"].cat.categories) + random.integers(20, size=len(log), dtype=np.int16)
    log = log.assign(
        time=log["time"] - random.exponential(size=len(log)),
        code=pd.Categorical.from_codes(np.where(is_test, test, code.cat.codes), dtype=code.dtype),
        value=np.where(is_test, random.normal(size=len(log)), log["value"]),
    )
    training, to_prepare = timed(prepare, cohort.X, cohort.y, log, LANDMARK)
    _, to_fit = timed(HazardTransformer().fit_prepared, training)
    return {
        "people": people,
        "records": len(log),
        "seconds to prepare": to_prepare,
        "seconds to fit": to_fit,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }


def show(title, table):
    print(f"\n{title}\n{table.round(2).to_string()}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RangeWarning)
    HazardTransformer(updates=10).fit(simulate(100).X, simulate(100).y)  # compiles, untimed
    folder = Path(sys.argv[1]).resolve()
    published = pd.read_csv(folder / "scores.csv", index_col="name").max(axis=1)
    parts = {name: partial(real, folder, name, best) for name, best in published.items()}
    parts |= {f"codes-{people}": partial(many_codes, people) for people in SIMULATED_PEOPLE}
    parts["sequence"] = one_sequence
    parts |= {f"large-{people}": partial(large, people) for people in LARGE_PEOPLE}
    for part in sys.argv[2:] or parts:
        parts[part]()
