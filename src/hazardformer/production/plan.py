"""A cohort made ready for a store: who is held out, and how it differs from the stored one."""

import io
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.splits import Splits
from hazardformer.common.cells import joined
from hazardformer.common.errors import InputError, in_file
from hazardformer.io.text import name_key
from hazardformer.models import RiskModel
from hazardformer.production.continuity import Fault, Sketches, faults_by_model, people_gone
from hazardformer.production.drift import FEWEST_NEW, Profile
from hazardformer.production.gate import Retraining
from hazardformer.production.holdout import id_hashes, split_by_id
from hazardformer.production.index import Refusal, Version
from hazardformer.production.remembered import changed_settings
from hazardformer.production.store import SKETCHES, Store, checksum

DEFAULT_SHARE = 0.2
_PROFILE, _PEOPLE, _TRAINED = "profile.json", "people.npy", "trained.npy"
_MOST_FAULTS = 8  # to name


@dataclass(frozen=True)
class Plan:
    """One retraining. `settings` are those to remember, and `smallest` is the smallest cell."""

    store: Store
    cohort: Cohort
    rules: Retraining
    settings: dict
    smallest: int

    def checked(self) -> Self:
        """Refuse, before any fitting, settings that do not suit the store and a damaged store."""
        if self.rules.held_out_share not in (None, self.share):
            raise InputError(
                f"{self.store.folder} holds out {self.share:g} of the people, and no person may "
                "change sides. Leave out `held_out_share`, or start another store."
            )
        if (basis := self.store.basis) and ("cluster" in self.cohort.y) != self._is_clustered:
            unit = "whole clusters" if self._is_clustered else "single people"
            raise InputError(
                f"{self.store.folder} holds out {unit}, and no person may change sides. Keep "
                "--cluster as it was, or start another store."
            )
        changed_settings(basis, self.settings, self.rules.change_settings)
        if basis and not basis.settings and not self.rules.change_settings:
            self._refuse_other_columns(basis)
        if not self.is_repeat:
            self.store.check_writable()
            _ = self.rivals, basis and (self._profile_in_use, self._is_new)
        return self

    @property
    def share(self) -> float:
        return self.store.index.held_out_share or self.rules.held_out_share or DEFAULT_SHARE

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the data and the settings."""
        return checksum((self.cohort.digest() + json.dumps(self.settings, sort_keys=True)).encode())

    @property
    def is_repeat(self) -> bool:
        """Whether these data and settings are those of the last version, or the one gone back to.

        A candidate that was not promoted is tried again when its file is accepted.
        """
        last = filter(None, [self.store.basis, *self.store.index.versions[-1:]])
        tried = (version for version in last if version.promoted or not self.rules.accept)
        return any(version.fingerprint == self.fingerprint for version in tried)

    @cached_property
    def splits(self) -> Splits:
        with in_file(self.cohort.name):
            return split_by_id(self.cohort, self.share, np.isin(self._hashes, self._trained))

    @property
    def held_out(self) -> Cohort:
        return self.splits.tests[0]

    @cached_property
    def rivals(self) -> dict[int, RiskModel]:
        """The model in use, and then the best of those before it, by version."""
        numbers = dict.fromkeys(filter(None, [self.store.index.in_use, *self.store.index.best]))
        return {number: self.store.model(number) for number in numbers}

    @cached_property
    def faults(self) -> list[Fault]:
        """The ways in which the file does not continue the last one."""
        if (basis := self.store.basis) is None or self.cohort.counted:
            return []
        known = self._read_hashes(basis, _PEOPLE)
        rows = np.flatnonzero(np.isin(self._hashes, known))
        seen, stayed = self.cohort[rows], min(len(rows) / len(known), 1)
        if gone := people_gone(stayed, np.isin(self._newest(basis, known), self._hashes)):
            return gone
        if SKETCHES in basis.checksums:
            sketches = self.store.read(basis, SKETCHES, Sketches.model_validate_json)
            return sketches.faults(seen, self._owners[rows], stayed)
        profile = self.store.read(basis, _PROFILE, Profile.model_validate_json)
        return faults_by_model(self.store.model(basis.number), profile, seen, self.share)

    @property
    def refusal(self) -> Refusal | None:
        """Why the file is not trusted, unless it is."""
        if self.rules.accept or not self.faults:
            return None
        return Refusal(fingerprint=self.fingerprint, reason=self._differences)

    def changes(self, candidate: RiskModel) -> list[str]:
        """Say what is different on purpose: settings, the file, and the columns to predict from."""
        changes = changed_settings(self.store.basis, self.settings, allowed=True)
        changes += [f"Accepted on purpose: {self._differences}"] if self.faults else []
        for current in list(self.rivals.values())[:1]:
            used = {name_key(column.name) for column in current.preprocessor_.columns}
            names = [column.name for column in candidate.preprocessor_.columns]
            if new := [repr(name) for name in names if name_key(name) not in used]:
                changes.append(f"To predict, this version also needs {joined(new)}.")
        return changes

    def newcomers(self) -> dict[str, Cohort]:
        """Return the group who were not in the file of the model in use, if it is large enough."""
        new = self.cohort[np.flatnonzero(self._is_new)].at_landmark()
        return {"new people": new} if len(new) >= max(FEWEST_NEW, self.smallest) else {}

    def drift(self, people: Cohort, candidate: RiskModel) -> pd.DataFrame:
        """Compare people's covariates with those that the model in use was trained on."""
        return self._profile_in_use.drift(_covariates(people, candidate), people.y, self.smallest)

    def records(self, candidate: RiskModel) -> dict[str, bytes]:
        """Return the files by which later runs know these people, and measure drift from them."""
        training = self.splits.training(0).at_landmark()
        profile = Profile.of(_covariates(training, candidate), training.y, self.smallest)
        sketches = Sketches.of(self.cohort, self._owners, self.store.next_number, self.smallest)
        files = {
            _PROFILE: profile.model_dump_json().encode(),
            SKETCHES: sketches.model_dump_json().encode(),
            _PEOPLE: _hashes_to_bytes(self._hashes),
        }
        if "cluster" in self.cohort.y:
            trained = np.append(self._trained, self._hashes[self.splits.assigned < 0])
            files[_TRAINED] = _hashes_to_bytes(trained)
        return files

    def _refuse_other_columns(self, basis: Version) -> None:
        """Format 1 kept no settings, so only its model tells which columns were left out."""
        used = {name_key(c.name) for c in self.store.model(basis.number).preprocessor_.columns}
        if new := [repr(name) for name in self.cohort.X if name_key(name) not in used]:
            raise InputError(
                f"The store's model does not use {joined(new)}. Name what it left out in "
                "`cohort.exclude`, or set `retraining.change_settings` for one run."
            )

    @property
    def _differences(self) -> str:
        words = [fault.words for fault in self.faults[:_MOST_FAULTS]]
        words += [f"There are {len(self.faults) - len(words)} more."] * (
            len(self.faults) > len(words)
        )
        head = f"{self.cohort.name} does not continue the file of version {self.store.index.basis}."
        return " ".join([head, *words])

    @cached_property
    def _hashes(self) -> np.ndarray:
        return id_hashes(self.cohort.X.index)

    @cached_property
    def _owners(self) -> np.ndarray:
        """The hashes of ids as the file has them: rows that share one are numbered in any order."""
        return id_hashes(self.cohort.X.index.astype(str).str.replace(r" \(\d+\)$", "", regex=True))

    def _newest(self, basis: Version, known: np.ndarray) -> np.ndarray:
        """Return those of the people `known` who have joined since a version with fewer people."""
        kept = (v for v in self.store.index.versions if self.store.path(v.number).exists())
        fewer = [v for v in kept if v.number < basis.number and v.people < basis.people]
        return np.setdiff1d(known, self._read_hashes(fewer[-1], _PEOPLE)) if fewer else known[:0]

    @property
    def _in_use(self) -> Version:
        return self.store.index.version(self.store.index.in_use or 0)

    @cached_property
    def _profile_in_use(self) -> Profile:
        return self.store.read(self._in_use, _PROFILE, Profile.model_validate_json)

    @cached_property
    def _is_new(self) -> np.ndarray:
        return ~np.isin(self._hashes, self._read_hashes(self._in_use, _PEOPLE))

    @property
    def _is_clustered(self) -> bool:
        return any(_TRAINED in version.checksums for version in self.store.index.versions)

    @cached_property
    def _trained(self) -> np.ndarray:
        """Everyone who has trained a model, where their id alone does not tell."""
        if not self._is_clustered:
            return np.empty(0, np.uint64)
        return self._read_hashes(self.store.index.versions[-1], _TRAINED)

    def _read_hashes(self, version: Version, name: str) -> np.ndarray:
        return self.store.read(version, name, _hashes_from_bytes)


def _hashes_to_bytes(hashes: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), np.unique(hashes), allow_pickle=False)
    return file.getvalue()


def _hashes_from_bytes(content: bytes) -> np.ndarray:
    """Format 1 has no checksums, but most damage leaves the hashes out of order."""
    hashes = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if hashes.dtype != np.uint64 or hashes.ndim != 1 or (hashes[1:] < hashes[:-1]).any():
        raise ValueError("these are no sorted hashes")
    return hashes


def _covariates(people: Cohort, model: RiskModel) -> pd.DataFrame:
    """Return the covariates in the file's units, with each measurement's last value."""
    fitted = model.preprocessor_
    if fitted.measurements is None:
        return people.X
    table = fitted.tabulate(*fitted.blank_unseen(people.X, people.visits), people.landmark)[0]
    return people.X.join(table[[f"{name} (last)" for name in fitted.measurements.names]])
