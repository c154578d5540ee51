"""Who may train a stored model, and who is only ever used to score one."""

import hashlib
import io

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import FEWEST_PEOPLE, Splits
from hazardformer.common.errors import InputError
from hazardformer.io.text import identifier

FEWEST_HELD_OUT = 2  # a score compares pairs of people


def id_hashes(ids: pd.Index) -> np.ndarray:
    """Return 64 bits of each id's SHA-256. Stores rely on these never changing.

    Letter case and leading zeros do not count, as a spreadsheet may lose them.
    """
    spelled = identifier(ids.to_series()).str.lower().str.lstrip("0")
    digests = b"".join(hashlib.sha256(text.encode()).digest()[:8] for text in spelled.tolist())
    return np.frombuffer(digests, ">u8").astype(np.uint64)


def hashes_file(hashes: np.ndarray) -> bytes:
    """Return the content of a file of hashes."""
    file = io.BytesIO()
    np.save(file, np.unique(hashes), allow_pickle=False)
    return file.getvalue()


def read_hashes(content: bytes) -> np.ndarray:
    """Undo `hashes_file`. Format 1 has no checksums, but most damage leaves hashes out of order."""
    hashes = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if hashes.dtype != np.uint64 or hashes.ndim != 1 or (hashes[1:] < hashes[:-1]).any():
        raise ValueError("these are not sorted hashes")
    return hashes


def is_held_out(hashes: np.ndarray, share: float) -> np.ndarray:
    """Mark the hashes that lie in the lowest `share` of their range."""
    return hashes < share * 2.0**64


def split_by_id(cohort: Cohort, share: float, has_trained: np.ndarray) -> Splits:
    """Hold out a `share` of the people by the hash of their id, or of their cluster.

    A cluster leaves the hold-out set if any of its members was used for training before, which
    `has_trained` marks. That happens when a person moves to another cluster.
    """
    if cohort.counted:
        raise InputError(
            "Retraining needs a column of ids (--id) that stay the same from file to file. They "
            "make sure that the people who score the models are never used to train one."
        )
    unit = "cluster" if "cluster" in cohort.y else "id"
    hashes = id_hashes(pd.Index(cohort.y.get("cluster", cohort.y.index)))
    held_out = is_held_out(hashes, share) & ~np.isin(hashes, hashes[has_trained])

    training = np.count_nonzero(~held_out)
    scored = len(cohort[np.flatnonzero(held_out)].at_landmark())
    has_event = cohort.outcomes.event[~held_out].any()
    if training < FEWEST_PEOPLE or scored < FEWEST_HELD_OUT or not has_event:
        message = (
            f"There are {training:,} people to train on, and {scored:,} to score the model on. "
            f"Retraining needs {FEWEST_PEOPLE} to train on, with an event among them, and "
            f"{FEWEST_HELD_OUT} to score on."
        )
        if unit == "cluster":
            message += " Whole clusters are held out, so it also needs many clusters."
        raise InputError(message)
    description = f"the {share:.0%} of people kept out of all training, by a hash of their {unit}"
    return Splits(cohort, np.where(held_out, 0, -1), description, refitted=False)
