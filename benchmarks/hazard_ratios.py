"""Bias and coverage of hazard ratios, and the size and power of the test of added value.

Usage: python benchmarks/hazard_ratios.py [--repeats 400] [--cases missing,entry]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from hazardformer import cox_analysis
from hazardformer.explanation.added_value import added_value_tests

EFFECT = 0.7  # the confounder's log hazard ratio


def followed(time, end=1.0):
    """Return the outcomes of one cause, where follow-up stops at `end`."""
    return pd.DataFrame({"time": np.minimum(time, end), "event": (time < end).astype(int)})


def first_of(censoring, *times):
    """Return the outcomes of competing causes."""
    latent = np.array([censoring, *times])
    return pd.DataFrame({"time": latent.min(0), "event": latent.argmin(0)})


def linear(random, n=1000, others=0, rate=0.7):
    """The exposure has no effect, but goes with the confounder."""
    confounder = random.normal(size=n)
    X = pd.DataFrame(random.normal(size=(n, others))).add_prefix("other")
    X = X.assign(confounder=confounder, exposure=0.7 * (confounder + random.normal(size=n)))
    return X, followed(random.exponential(np.exp(-EFFECT * confounder) / rate))


def curved(random, confounder, effect):
    """The confounder has this `effect` on the hazard, and on the chance of being exposed."""
    effect = effect - effect.mean()
    exposure = (random.random(len(effect)) < expit(1.5 * effect)).astype(int)
    X = pd.DataFrame({"confounder": confounder, "exposure": exposure})
    return X, followed(random.exponential(np.exp(-effect) / 0.5))


def skewed(random):
    confounder = random.lognormal(size=2000)
    return curved(random, confounder, 0.8 * np.log(confounder))


def u_shaped(random, n=2000):
    confounder = random.normal(size=n)
    return curved(random, confounder, 0.5 * confounder**2)


def u_shaped_small(random):
    """200 people have six more covariates, so that not every one can have a spline."""
    X, y = u_shaped(random, 200)
    return X.join(pd.DataFrame(random.normal(size=(200, 6))).add_prefix("other")), y


def missing(random):
    """The confounder is missing for 30%, more often among the exposed."""
    X, y = linear(random)
    X.loc[random.random(len(X)) < expit(X["exposure"] - 1), "confounder"] = np.nan
    return X, y


def imputed(random):
    """Six covariates are 30% missing each, which leaves too few complete cases."""
    X, y = linear(random, 500, others=5)
    return X.mask(random.random(X.shape) < [0.3] * 6 + [0]), y


def entry(random):
    X, y = linear(random, 1500)
    y["entry"] = 0.9 * random.random(len(y)) * expit(X["exposure"])
    return X[y["entry"] < y["time"]], y[y["entry"] < y["time"]]


def case_cohort(random):
    X, y = linear(random, 5000, rate=0.04)
    kept = (y["event"] == 1) | (random.random(len(y)) < 0.1)
    return X[kept], y.assign(weight=10 - 9 * y["event"])[kept]


def clusters(random):
    """Each person is there from one to five times."""
    X, y = linear(random, 300)
    rows = X.index.repeat(random.integers(1, 6, len(X)))
    return [table.loc[rows].reset_index(drop=True) for table in (X, y.assign(cluster=y.index))]


def few_clusters(random):
    """Ten centres differ in their hazards, and five of them give the exposure."""
    centre = np.arange(600) % 10
    time = random.exponential(np.exp(random.normal(0, 0.3, 10))[centre])
    return pd.DataFrame({"exposure": centre % 2}), followed(time).assign(cluster=centre)


def waves(random):
    """Events are seen at four waves, and hazards are high."""
    X, y = linear(random, rate=2.5)
    return X, y.assign(time=np.ceil(4 * y["time"]))


def few_events(random):
    """60 people have about 40 events, for 20 covariates."""
    return linear(random, 60, others=18, rate=1.2)


def dropout(random, n=2000):
    """The exposed drop out sooner. This is judged by Fine and Gray's ratio."""
    exposure = random.integers(0, 2, n)
    censoring = random.exponential(np.where(exposure, 0.7, 5)).clip(max=3)
    y = first_of(censoring, random.exponential(2, n), random.exponential(1, n))
    return pd.DataFrame({"exposure": exposure}), y


def marker(random, effect, n=2000):
    """A marker has this effect on a rare cause, with about 50 events, and none on a common one."""
    X = pd.DataFrame(random.normal(size=(n, 4)), columns=["marker", "a", "b", "c"])
    rare = random.exponential(np.exp(-effect * X["marker"] - 0.5 * X["a"]) / 0.025)
    return X, first_of(np.ones(n), rare, random.exponential(np.exp(-0.5 * X["b"]) / 0.4))


NULL = {"exposure": 0.0}
BOTH = {"exposure": 0.0, "confounder": EFFECT}
# The true log hazard ratios of each kind of cohort.
RATIOS = {
    linear: BOTH,
    skewed: NULL,
    u_shaped: NULL,
    u_shaped_small: NULL,
    missing: BOTH,
    imputed: BOTH,
    entry: BOTH,
    case_cohort: BOTH,
    clusters: BOTH,
    few_clusters: NULL,
    waves: BOTH,
    few_events: BOTH,
    dropout: NULL,
}
# A kind of cohort, and the column that is added.
ADDED = {
    "added_real": (lambda random: marker(random, 0.5), "marker"),
    "added_null": (lambda random: marker(random, 0.0), "marker"),
    "added_null_skewed": (skewed, "exposure"),
    "added_null_weights": (case_cohort, "exposure"),
    "added_null_clusters": (few_clusters, "exposure"),
    "added_null_few_events": (few_events, "exposure"),
}


def cohorts(draw, repeats):
    return (draw(np.random.default_rng(seed)) for seed in range(repeats))


def print_ratios(draw, repeats):
    table = "subdistribution_ratios" if draw is dropout else "hazard_ratios"
    found = pd.concat(getattr(cox_analysis(X, y), table) for X, y in cohorts(draw, repeats))
    for term, log_ratio in RATIOS[draw].items():
        own = found[(found["term"] == term) & (found["cause"] == 1)]
        truth = np.exp(log_ratio)
        covered = ((own["lower"] < truth) & (truth < own["upper"])).mean()
        ratio = np.exp(own["coefficient"].mean())
        print(f"{draw.__name__:22} {term:10} {ratio:.3f} for {truth:.3f}, covered {covered:.1%}")


def print_added(name, repeats):
    draw, column = ADDED[name]
    tests = (added_value_tests(X, y, [column]) for X, y in cohorts(draw, repeats))
    print(f"{name:22} {column:10} found in {np.mean([t['significant'].any() for t in tests]):.1%}")


if __name__ == "__main__":
    draws = {draw.__name__: draw for draw in RATIOS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--cases", default=",".join([*draws, *ADDED]))
    options = parser.parse_args()
    for name in options.cases.split(","):
        if name in ADDED:
            print_added(name, options.repeats)
        else:
            print_ratios(draws[name], options.repeats)
