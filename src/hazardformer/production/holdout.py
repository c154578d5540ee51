"""Who may train a stored model, and who only ever judges one."""

import hashlib

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import FEWEST_PEOPLE, Splits
from hazardformer.common.errors import InputError
from hazardformer.io.text import identifier


def id_hashes(ids: pd.Index) -> np.ndarray:
    """Return 64 bits of each id's SHA-256. Stores rely on these never changing.

    Letter case and leading zeros do not count, as a spreadsheet may lose them.
    """
    spelled = identifier(ids.to_series()).str.lower().str.lstrip("0")
    digests = b"".join(hashlib.sha256(text.encode()).digest()[:8] for text in spelled.tolist())
    return np.frombuffer(digests, ">u8").astype(np.uint64)


def split_by_id(cohort: Cohort, share: float, has_trained: np.ndarray) -> Splits:
    """Hold out those whose hash, or their cluster's, lies in the lowest `share` of its range.

    A cluster that someone has joined who `has_trained` a stored model judges no more.
    """
    if cohort.counted:
        raise InputError(
            "Retraining needs a column of ids (--id) that stay the same from file to file, so that "
            "the people who judge the models never train one."
        )
    unit = "cluster" if "cluster" in cohort.y else "id"
    hashes = id_hashes(pd.Index(cohort.y.get("cluster", cohort.y.index)))
    held = (hashes < share * 2.0**64) & ~np.isin(hashes, hashes[has_trained])
    train, test = cohort[np.flatnonzero(~held)], cohort[np.flatnonzero(held)].at_landmark()
    if len(train) < FEWEST_PEOPLE or len(test) < 2 or not (train.y["event"] != 0).any():
        raise InputError(
            f"{len(train):,} people would train and {len(test):,} would judge. Retraining needs "
            f"{FEWEST_PEOPLE} to train, with an event among them, and two to judge."
            + " Whole clusters are held out, so it needs many of them."
            * (unit == "cluster")
        )
    description = f"the {share:.0%} of people whom a hash of their {unit} keeps out of all training"
    return Splits(cohort, np.where(held, 0, -1), description, refitted=False)
