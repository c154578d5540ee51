"""A cohort made ready for a store: who is held out, and how it differs from the stored one."""

import hashlib
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Splits
from hazardformer.common.errors import InputError, in_file
from hazardformer.models import RiskModel
from hazardformer.production.drift import FEWEST_NEW, Profile
from hazardformer.production.holdout import id_hashes, split_by_id
from hazardformer.production.store import Store

DEFAULT_SHARE = 0.2
_PROFILE, _PEOPLE = "profile.json", "people.npy"


@dataclass(frozen=True)
class Plan:
    """A cohort split for a store. Its `fingerprint` covers the data and the settings."""

    store: Store
    cohort: Cohort
    hashes: np.ndarray
    share: float
    splits: Splits
    fingerprint: str

    @classmethod
    def make(
        cls, store: Store, cohort: Cohort, share: float | None, settings: dict[str, Any]
    ) -> Self:
        if share and (fixed := store.index.held_out_share) and share != fixed:
            raise InputError(
                f"{store.folder} holds out {fixed:g} of the people, and no person may change "
                "sides. Leave out `held_out_share`, or start another store."
            )
        share, hashes = (
            store.index.held_out_share or share or DEFAULT_SHARE,
            id_hashes(cohort.X.index),
        )
        with in_file(cohort.name):
            splits = split_by_id(cohort, hashes, share)
        text = cohort.digest() + json.dumps(settings, sort_keys=True)
        return cls(store, cohort, hashes, share, splits, hashlib.sha256(text.encode()).hexdigest())

    @property
    def is_repeat(self) -> bool:
        """Whether the last retraining had the same data and settings."""
        return any(v.fingerprint == self.fingerprint for v in self.store.index.versions[-1:])

    @property
    def held_out(self) -> Cohort:
        return self.splits.tests[0]

    def newcomers(self) -> dict[str, Cohort]:
        """Return the group who were not in the file of the model in use, if it is large enough."""
        known = np.load(self._in_use / _PEOPLE, allow_pickle=False)
        new = self.cohort[np.flatnonzero(~np.isin(self.hashes, known))].at_landmark()
        return {"new people": new} if len(new) >= FEWEST_NEW else {}

    def drift(self, people: Cohort, candidate: RiskModel) -> pd.DataFrame:
        """Compare people's covariates with those that the model in use was trained on."""
        profile = Profile.model_validate_json((self._in_use / _PROFILE).read_bytes())
        return profile.drift(_covariates(people, candidate))

    @property
    def _in_use(self) -> Path:
        return self.store.path(self.store.index.in_use or 0)

    def baseline_files(self, candidate: RiskModel) -> dict[str, bytes]:
        """Return what later runs measure drift from: a profile, and who was in the file."""
        profile = Profile.of(_covariates(self.splits.training(0).at_landmark(), candidate))
        np.save(people := io.BytesIO(), np.sort(self.hashes), allow_pickle=False)
        return {_PROFILE: profile.model_dump_json().encode(), _PEOPLE: people.getvalue()}


def _covariates(people: Cohort, model: RiskModel) -> pd.DataFrame:
    """Return the covariates in the file's units, with each measurement's last value."""
    fitted = model.preprocessor_
    if fitted.measurements is None:
        return people.X
    table = fitted.tabulate(*fitted.blank_unseen(people.X, people.visits), people.landmark)[0]
    return people.X.join(table[[f"{name} (last)" for name in fitted.measurements.names]])
