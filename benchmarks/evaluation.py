"""CPU time to score 3 causes at 30 times, beside comprisk and hazardous, and how it grows.

Usage: python benchmarks/evaluation.py [--peers] [PEOPLE ...]
"""

import resource
from argparse import ArgumentParser
from time import process_time

import numpy as np
import pandas as pd

from hazardformer import compare, evaluate
from hazardformer.survival.censoring_model import fit_censoring
from hazardformer.survival.outcomes import Outcomes

TIMES = np.linspace(1, 30, 30)
CAUSES = (1, 2, 3)


def cohort(people):
    """Continuous times and noisy risks, so that there are no ties to save work on."""
    random = np.random.default_rng(0)
    rates = random.lognormal(-4.2, 0.6, (people, 3))
    latent = np.column_stack([random.uniform(0, 60, people), random.exponential(1 / rates)])
    y = pd.DataFrame({"time": latent.min(1), "event": latent.argmin(1)})
    rates *= random.lognormal(0, 0.3, rates.shape)
    total = rates.sum(1, keepdims=True)
    return y, (rates / total)[:, :, None] * -np.expm1(-total * TIMES)[:, None]


def with_designs(y):
    """Return outcomes with entry, weights and clusters, and five covariates of censoring."""
    random = np.random.default_rng(1)
    people = len(y)
    entry = random.uniform(50, 80, people)
    weight = random.lognormal(0, 0.5, people)
    y = y.assign(entry=entry, time=entry + y["time"], weight=weight, cluster=np.arange(people) // 4)
    return y, pd.DataFrame(random.normal(size=(people, 5)))


def seconds(job, repeats=3):
    """The best of a few runs; one is enough of a slow job."""
    times = []
    while len(times) < repeats and sum(times) < 5:
        start = process_time()
        job()
        times.append(process_time() - start)
    return min(times)


def side_by_side(y, risk):
    import comprisk
    from hazardous import metrics

    time = y["time"].to_numpy()
    event = y["event"].to_numpy()
    frame = y.rename(columns={"time": "duration"})

    def ours(*names):
        return lambda: evaluate(y, risk, TIMES, metrics=names, intervals=None)

    def each_cause(score):
        return lambda: [score(k, risk[:, k - 1]) for k in CAUSES]

    def comprisk_score(name):
        return each_cause(
            lambda k, r: comprisk.score_cr({"": r}, time, event, TIMES, cause=k, metrics=[name])
        )

    def comprisk_concordance(k, r):
        weights = comprisk.compute_uno_weights(time, event)
        for now, horizon in zip(r.T, TIMES, strict=True):
            comprisk.concordance_index_uno_cr(
                event * (time <= horizon), time, now, cause=k, weights=weights
            )

    jobs = {
        "hazardformer": {name: ours(name) for name in ("brier", "auc", "c_index")},
        "comprisk": {
            "brier": comprisk_score("brier"),
            "auc": comprisk_score("auc"),
            "c_index": each_cause(comprisk_concordance),
        },
        "hazardous": {
            "brier": each_cause(
                lambda k, r: metrics.brier_score_incidence(frame, frame, r, TIMES, k)
            ),
            "c_index": each_cause(
                lambda k, r: metrics.concordance_index_incidence(
                    frame, r, frame, time_grid=TIMES, taus=TIMES, event_of_interest=k
                )
            ),
        },
    }
    table = pd.DataFrame(
        {
            package: {name: seconds(job) for name, job in own.items()}
            for package, own in jobs.items()
        }
    )
    table.loc["together"] = table.sum()
    return table


def growth(people):
    y, risk = cohort(people)
    designed, X = with_designs(y)
    year_of_entry = -y["time"].where(
        y["event"] == 0, np.random.default_rng(2).uniform(y["time"], 60)
    )
    outcomes = Outcomes.from_frame(y)

    def default_model():
        model = fit_censoring(X.assign(year=year_of_entry), outcomes, TIMES)
        return compare(y, {"": risk}, TIMES, decision_times=(), censoring=model)

    three = {"metrics": ["brier", "auc", "c_index"], "intervals": None}
    return {
        "brier, auc, c_index": seconds(lambda: evaluate(y, risk, TIMES, **three)),
        "those, every design": seconds(
            lambda: evaluate(designed, risk, TIMES, **three, censoring=X)
        ),
        "all, with intervals": seconds(lambda: evaluate(y, risk, TIMES)),
        "all, every design": seconds(lambda: evaluate(designed, risk, TIMES, censoring=X)),
        "all, under one closing date": seconds(default_model),
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 100_000])
    parser.add_argument("--peers", action="store_true", help="also time the other packages")
    options = parser.parse_args()
    print(pd.DataFrame({people: growth(people) for people in options.sizes}).round(2))
    if options.peers:
        print(f"\nSeconds at 10,000 people\n{side_by_side(*cohort(10_000)).round(3)}")
