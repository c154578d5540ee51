"""The error and coverage of Cox's risks for new people, before and after a recalibration.

Usage: python benchmarks/recalibration.py [--repeats 200]
"""

import argparse
import warnings

import numpy as np
import pandas as pd

from hazardformer import CauseSpecificCox, RangeWarning, recalibrate

HORIZON = 5
TRAINING = 4000
# The people of the new cohort, and the first cause's level and slope there.
CASES = {
    "correct, 30 people": (30, 0.0, 1.0),
    "correct, 120 people": (120, 0.0, 1.0),
    "correct, 2,000 people": (2000, 0.0, 1.0),
    "twice the hazard, 200 people": (200, np.log(2), 1.0),
    "twice the hazard, 4,000 people": (4000, np.log(2), 1.0),
    "half the slope, 2,000 people": (2000, 0.0, 0.5),
}


def cohort(random, n, level=0.0, slope=1.0):
    """Return people with two causes, and their true risks of the first by the horizon."""
    x = random.normal(size=n)
    rates = np.array([0.03 * np.exp(level + 0.8 * slope * x), 0.02 * np.exp(-0.4 * x)])
    latent = np.vstack([random.uniform(4, 30, n).clip(max=8), random.exponential(1 / rates)])
    truth = rates[0] / rates.sum(0) * -np.expm1(-HORIZON * rates.sum(0))
    return pd.DataFrame({"x": x, "time": latent.min(0), "event": latent.argmin(0)}), truth


def repeat(seed):
    """Yield a row for each case, from one trained model."""
    random = np.random.default_rng(seed)
    training = cohort(random, TRAINING)[0]
    model = CauseSpecificCox().fit(training, training)
    for name, (people, level, slope) in CASES.items():
        new = cohort(random, people, level, slope)[0]
        fresh, truth = cohort(random, 40, level, slope)
        updated = recalibrate(model, new, new)
        row = {
            "case": name,
            "events": (new["event"] == 1).sum(),
            "updated": updated.calibration_.updates[0].kind not in ("none", "no events"),
        }
        for when, fitted in (("before", model), ("after", updated)):
            risk = fitted.predict_risk(fresh, [HORIZON])[:, 0, 0]
            lower, upper = np.array(fitted.predict_risk_interval(fresh, [HORIZON]))[..., 0, 0]
            row[f"error {when}"] = abs(risk - truth).mean()
            row[f"coverage {when}"] = ((lower <= truth) & (truth <= upper)).mean()
        yield row


if __name__ == "__main__":
    warnings.simplefilter("ignore", RangeWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    rows = [row for seed in range(parser.parse_args().repeats) for row in repeat(seed)]
    print(pd.DataFrame(rows).groupby("case", sort=False).mean().round(4).to_string())
