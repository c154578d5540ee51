"""Bias and coverage of hazard ratios, for an exposure that has no effect but is confounded.

Usage: python benchmarks/hazard_ratios.py [--repeats 400] [--cases gaps,entry]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from hazardformer import cox_analysis

EFFECT = 0.7  # the confounder's log hazard ratio


def cohort(random, n=1000, others=0, rate=0.7):
    confounder = random.normal(size=n)
    X = pd.DataFrame(random.normal(size=(n, others))).add_prefix("other")
    X = X.assign(confounder=confounder, exposure=0.7 * (confounder + random.normal(size=n)))
    time = random.exponential(np.exp(-EFFECT * confounder) / rate)
    return X, pd.DataFrame({"time": np.minimum(time, 1), "event": (time < 1).astype(int)})


def gaps(random):
    """The confounder is missing for 30%, more often among the exposed."""
    X, y = cohort(random)
    X.loc[random.random(len(X)) < expit(X["exposure"] - 1), "confounder"] = np.nan
    return X, y


def many_gaps(random):
    """Six covariates are 30% missing each, which leaves too few complete cases."""
    X, y = cohort(random, 500, others=5)
    return X.mask(random.random(X.shape) < [0.3] * 6 + [0]), y


def entry(random):
    X, y = cohort(random, 1500)
    y["entry"] = 0.9 * random.random(len(y)) * expit(X["exposure"])
    return X[y["entry"] < y["time"]], y[y["entry"] < y["time"]]


def case_cohort(random):
    X, y = cohort(random, 5000, rate=0.04)
    kept = (y["event"] == 1) | (random.random(len(y)) < 0.1)
    return X[kept], y.assign(weight=10 - 9 * y["event"])[kept]


def clusters(random):
    """Each person is there from one to five times."""
    X, y = cohort(random, 300)
    rows = X.index.repeat(random.integers(1, 6, len(X)))
    return (t.loc[rows].reset_index(drop=True) for t in (X, y.assign(cluster=y.index)))


CASES = {case.__name__: case for case in (cohort, gaps, many_gaps, entry, case_cohort, clusters)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--cases", default=",".join(CASES))
    options = parser.parse_args()
    for name in options.cases.split(","):
        samples = (CASES[name](np.random.default_rng(seed)) for seed in range(options.repeats))
        found = pd.concat(cox_analysis(*sample).hazard_ratios for sample in samples)
        for term, truth in (("exposure", 1), ("confounder", np.exp(EFFECT))):
            own = found[found["term"] == term]
            covered = ((own["lower"] < truth) & (truth < own["upper"])).mean()
            ratio = np.exp(own["coefficient"].mean())
            print(
                f"{name:12} {term:10} {ratio:.3f} for {truth:.3f}, covered {covered:.1%}",
                flush=True,
            )
