"""The error and the time of fits on the CPU and on a GPU.

Usage: python benchmarks/devices.py
"""

import time
import warnings

import pandas as pd
import torch
from histories import LANDMARK, one_soon_after_another

from hazardformer import HazardTransformer, PaperTransformer, RangeWarning, simulate
from hazardformer.survival.hazards import risk_from_hazard

PEOPLE = 10_000
TEST_PEOPLE = 5000


class TimedEncoders(HazardTransformer):
    def _with_encoders(self, reader, posterior, training):
        start = time.perf_counter()
        reader = super()._with_encoders(reader, posterior, training)
        self.encoder_seconds_ = time.perf_counter() - start
        return reader


def measured(model, training, new, truth):
    start = time.perf_counter()
    model.fit(*training)
    seconds = time.perf_counter() - start
    risk = model.predict_risk(new[0], range(1, truth.shape[2] + 1), *new[1:])
    return {
        "risk error x 1000": 1000 * abs(risk - truth).mean(),
        "seconds": seconds,
        "of which encoders": getattr(model, "encoder_seconds_", None),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", RangeWarning)
    X, y, log, _ = one_soon_after_another(PEOPLE, seed=101)
    new, _, new_log, truth = one_soon_after_another(TEST_PEOPLE, seed=102)
    records = ((X, y, log, LANDMARK), (new, new_log), truth)
    own, other = simulate(PEOPLE, seed=1), simulate(TEST_PEOPLE, seed=2)
    covariates = ((own.X, own.y), (other.X,), risk_from_hazard(other.true_hazards))
    tasks = {
        "transformer, records": (TimedEncoders, records),
        "transformer, covariates": (HazardTransformer, covariates),
        "paper_transformer, covariates": (PaperTransformer, covariates),
    }
    rows = {}
    for device in ("cpu", "cuda"):
        HazardTransformer(updates=10, device=device).fit(own.X[:200], own.y[:200])  # warms up
        for name, (kind, data) in tasks.items():
            rows[name, device] = measured(kind(device=device), *data)
    print(torch.cuda.get_device_name())
    print(pd.DataFrame.from_dict(rows, "index").sort_index().round(2).to_string())
