"""A cohort made ready for a store: who is held out, and how it differs from the stored one."""

import io
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.histories.by_person import is_log
from hazardformer.cohort.splits import Splits
from hazardformer.common.cells import joined
from hazardformer.common.errors import InputError, in_file
from hazardformer.io.text import name_key
from hazardformer.models import RiskModel
from hazardformer.production.continuity import (
    Discontinuity,
    Sketches,
    compare_without_sketches,
    people_gone,
)
from hazardformer.production.drift import FEWEST_NEW, Profile
from hazardformer.production.holdout import id_hashes, split_by_id
from hazardformer.production.index import Refusal, Version
from hazardformer.production.promotion import Decision, Retraining
from hazardformer.production.remembered import changed_settings
from hazardformer.production.store import SKETCHES, Store, checksum

_DEFAULT_HELD_OUT_SHARE = 0.2  # as in a run's hold-out validation
_MOST_DISCONTINUITIES_NAMED = 8
_MOST_EVENT_CODES = 50  # whose drift is measured: rarer ones cannot shift much
# The files beside a version's model.
_PROFILE = "profile.json"
_PEOPLE = "people.npy"
_TRAINED = "trained.npy"


@dataclass(frozen=True)
class Plan:
    """One retraining. `settings` are those to remember, and `smallest` is the smallest cell."""

    store: Store
    cohort: Cohort
    rules: Retraining
    settings: dict[str, Any]
    smallest: int

    def with_main_landmark(self) -> "Plan":
        """Put first the main landmark of the model in use, if training chose the landmarks anew.

        So the range of landmarks grows with the follow-up, and versions stay comparable.
        """
        chosen = self.cohort.layout.landmark
        if self.settings["cohort"]["landmark"] or not chosen or not self.store.in_use:
            return self
        stored = self.rivals[self.store.in_use.number].preprocessor_.landmarks
        shared = [time for time in stored if min(chosen) <= time <= max(chosen)]
        layout = self.cohort.layout.having(landmark=list(dict.fromkeys([*shared[:1], *chosen])))
        return replace(self, cohort=replace(self.cohort, layout=layout))

    def check(self) -> None:
        """Refuse, before any fitting, a damaged store and settings that do not suit the store."""
        basis = self.store.basis
        self._check_same_people_held_out()
        changed_settings(basis, self.settings, self.rules.change_settings)
        if basis and not basis.settings and not self.rules.change_settings:
            self._refuse_new_columns(basis)
        if self.is_repeat:
            return
        self.store.check_writable()
        if basis:
            # Reading these files finds any damage in them.
            _ = self.rivals, self._profile_in_use, self._is_new

    @property
    def held_out_share(self) -> float:
        """The store's share, which a new store takes from the settings."""
        stored = self.store.index.held_out_share
        return stored or self.rules.held_out_share or _DEFAULT_HELD_OUT_SHARE

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the data and the settings."""
        return checksum((self.cohort.digest() + json.dumps(self.settings, sort_keys=True)).encode())

    @property
    def is_repeat(self) -> bool:
        """Whether the newest version, or the one rolled back to, had these data and settings.

        With `accept`, a candidate that was not promoted is tried again.
        """
        recent = [self.store.basis, *self.store.index.versions[-1:]]
        return any(
            version.fingerprint == self.fingerprint and (version.promoted or not self.rules.accept)
            for version in recent
            if version is not None
        )

    @cached_property
    def splits(self) -> Splits:
        """The people who train the candidate, and those who score it."""
        has_trained = np.isin(self._hashes, self._trained_hashes)
        with in_file(self.cohort.name):
            return split_by_id(self.cohort, self.held_out_share, has_trained)

    @property
    def held_out(self) -> Cohort:
        """The people who score the candidate."""
        return self.splits.tests[0]

    @cached_property
    def rivals(self) -> dict[int, RiskModel]:
        """The model in use, and then the best of those before it, by their version numbers."""
        numbers = dict.fromkeys([self.store.index.in_use, *self.store.index.best])
        return {number: self.store.model(number) for number in numbers if number is not None}

    @cached_property
    def discontinuities(self) -> list[Discontinuity]:
        """The ways in which the file does not continue the last one."""
        basis = self.store.basis
        if basis is None or self.cohort.counted:
            return []
        known = self._read_hashes(basis, _PEOPLE)
        rows = np.flatnonzero(np.isin(self._hashes, known))
        stayed = min(len(rows) / len(known), 1)
        gone = people_gone(stayed, np.isin(self._joined_last(basis, known), self._hashes))
        if gone:
            return gone
        seen = self.cohort[rows]
        if SKETCHES in basis.checksums:
            sketches = self.store.read(basis, SKETCHES, Sketches.model_validate_json)
            return sketches.compare(seen, self._unnumbered_hashes[rows], stayed)
        profile = self.store.read(basis, _PROFILE, Profile.model_validate_json)
        model = self.store.model(basis.number)
        return compare_without_sketches(model, profile, seen, self.held_out_share)

    @property
    def refusal(self) -> Refusal | None:
        """Why the file is refused, or None if it is not."""
        if self.rules.accept or not self.discontinuities:
            return None
        return Refusal(fingerprint=self.fingerprint, reason=self._describe_discontinuities())

    def newcomers(self) -> dict[str, Cohort]:
        """Return the group who were not in the file of the model in use, if it is large enough."""
        new = self.cohort[np.flatnonzero(self._is_new)].at_landmark()
        return {"new people": new} if len(new) >= max(FEWEST_NEW, self.smallest) else {}

    def drift(self, people: Cohort, candidate: RiskModel) -> pd.DataFrame:
        """Compare people's covariates with those that the model in use was trained on."""
        covariates = _covariates(people, candidate)
        return self._profile_in_use.drift(covariates, people.outcomes, self.smallest)

    def records(self, candidate: RiskModel) -> dict[str, bytes]:
        """Return the files by which later runs recognise these people, and measure drift."""
        training = self.splits.training(0).at_landmark()
        profile = Profile.of(_covariates(training, candidate), training.outcomes, self.smallest)
        salt = self.store.next_number
        sketches = Sketches.of(self.cohort, self._unnumbered_hashes, salt, self.smallest)
        files = {
            _PROFILE: profile.model_dump_json(by_alias=True).encode(),
            SKETCHES: sketches.model_dump_json().encode(),
            _PEOPLE: _hashes_to_bytes(self._hashes),
        }
        if "cluster" in self.cohort.y:
            trained = np.append(self._trained_hashes, self._hashes[self.splits.assigned < 0])
            files[_TRAINED] = _hashes_to_bytes(trained)
        return files

    def version(
        self, candidate: RiskModel, decision: Decision, drift: list[str], records: dict[str, bytes]
    ) -> Version:
        """Return the store's entry for a candidate."""
        verdict = decision.verdict
        return Version(
            number=self.store.next_number,
            model=self.rules.model,
            fingerprint=self.fingerprint,
            people=len(self.cohort),
            compared_with=self.store.index.in_use,
            promoted=decision.promoted,
            reason=decision.reason,
            change=verdict.change if verdict else None,
            lower=verdict.lower if verdict else None,
            upper=verdict.upper if verdict else None,
            drift=drift,
            changes=self._changes(candidate),
            settings=self.settings,
            best=list(decision.best),
            checksums={name: checksum(content) for name, content in records.items()},
        )

    def _changes(self, candidate: RiskModel) -> list[str]:
        """Say what differs on purpose: the settings, the file, and the columns to predict from."""
        changes = changed_settings(self.store.basis, self.settings, allowed=True)
        if self.discontinuities:
            changes.append(f"Accepted on purpose: {self._describe_discontinuities()}")
        if self.store.in_use:
            fitted = candidate.preprocessor_
            has_log = self.cohort.visits is not None and is_log(self.cohort.visits)
            names = fitted.baseline.names if has_log else [column.name for column in fitted.columns]
            new = _not_used_by(self.rivals[self.store.in_use.number], names)
            if new:
                changes.append(f"To predict, this version also needs {new}.")
        return changes

    def _check_same_people_held_out(self) -> None:
        """Refuse settings that would score a model on people it was trained on."""
        reason = "That cannot change, or a model would be scored on people it was trained on."
        if self.rules.held_out_share not in (None, self.held_out_share):
            raise InputError(
                f"{self.store.folder} holds out {self.held_out_share:g} of the people. {reason} "
                "Leave out `held_out_share`, or start another store."
            )
        if self.store.basis and ("cluster" in self.cohort.y) != self._store_has_clusters:
            unit = "whole clusters" if self._store_has_clusters else "single people"
            raise InputError(
                f"{self.store.folder} holds out {unit}. {reason} Keep --cluster as it was, or "
                "start another store."
            )

    def _refuse_new_columns(self, basis: Version) -> None:
        """A store of format 1 has no settings. Only its model tells which columns were left out."""
        new = _not_used_by(self.store.model(basis.number), list(self.cohort.X))
        if new:
            raise InputError(
                f"The store's model does not use {new}. Name what it left out in "
                "`cohort.exclude`, or set `retraining.change_settings` for one run."
            )

    def _describe_discontinuities(self) -> str:
        named = self.discontinuities[:_MOST_DISCONTINUITIES_NAMED]
        sentences = [
            f"{self.cohort.name} does not match the file of version {self.store.index.basis}.",
            *(found.message for found in named),
        ]
        if len(self.discontinuities) > len(named):
            sentences.append(f"There are {len(self.discontinuities) - len(named)} more changes.")
        return " ".join(sentences)

    @cached_property
    def _hashes(self) -> np.ndarray:
        return id_hashes(self.cohort.X.index)

    @cached_property
    def _unnumbered_hashes(self) -> np.ndarray:
        """Hashes of the ids without the " (2)" that rows which share an id get, in any order."""
        return id_hashes(self.cohort.X.index.astype(str).str.replace(r" \(\d+\)$", "", regex=True))

    def _joined_last(self, basis: Version, known: np.ndarray) -> np.ndarray:
        """Return those of the people `known` who were not in the last version with fewer people."""
        smaller = [
            version
            for version in self.store.index.versions
            if version.number < basis.number
            and version.people < basis.people
            and self.store.path(version.number).exists()
        ]
        if not smaller:
            return np.empty(0, np.uint64)
        return np.setdiff1d(known, self._read_hashes(smaller[-1], _PEOPLE))

    @cached_property
    def _profile_in_use(self) -> Profile:
        assert self.store.in_use is not None
        return self.store.read(self.store.in_use, _PROFILE, Profile.model_validate_json)

    @cached_property
    def _is_new(self) -> np.ndarray:
        assert self.store.in_use is not None
        return ~np.isin(self._hashes, self._read_hashes(self.store.in_use, _PEOPLE))

    @property
    def _store_has_clusters(self) -> bool:
        return any(_TRAINED in version.checksums for version in self.store.index.versions)

    @cached_property
    def _trained_hashes(self) -> np.ndarray:
        """Everyone who has trained a model. Without clusters, the id alone tells that."""
        if not self._store_has_clusters:
            return np.empty(0, np.uint64)
        return self._read_hashes(self.store.index.versions[-1], _TRAINED)

    def _read_hashes(self, version: Version, name: str) -> np.ndarray:
        return self.store.read(version, name, _hashes_from_bytes)


def _hashes_to_bytes(hashes: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, np.unique(hashes), allow_pickle=False)
    return file.getvalue()


def _hashes_from_bytes(content: bytes) -> np.ndarray:
    """Format 1 has no checksums, but most damage leaves the hashes out of order."""
    hashes = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if hashes.dtype != np.uint64 or hashes.ndim != 1 or (hashes[1:] < hashes[:-1]).any():
        raise ValueError("these are not sorted hashes")
    return hashes


def _not_used_by(model: RiskModel, names: list[str]) -> str:
    """List those of the columns that a model does not use. The text is empty if it uses all."""
    used = {name_key(column.name) for column in model.preprocessor_.columns}
    return joined(repr(name) for name in names if name_key(name) not in used)


def _covariates(people: Cohort, model: RiskModel) -> pd.DataFrame:
    """Return the covariates in the file's units, and what is known at the main landmark.

    That is each measurement's last value, and who has had each of the commonest events.
    """
    fitted = model.preprocessor_
    if fitted.measurements is None:
        return people.X
    _, history = fitted.tabulate(*fitted.blank_unseen(people.X, people.visits), people.landmark)
    assert history is not None
    columns = {}
    for code, column in enumerate(fitted.measurements.columns):
        series = history.series(code).measured()
        last = np.full(len(people), np.nan)
        last[series.rows] = series.value[series.last]
        columns[f"{column.name} (last)"] = column.shown(last)
    events = history.counts()[:, len(columns) :].tocsc()
    for code in np.argsort(-np.diff(events.indptr), kind="stable")[:_MOST_EVENT_CODES]:
        has_had = events[:, [code]].toarray()[:, 0] > 0
        columns[f"{fitted.event_codes[code]} (ever)"] = has_had.astype(float)
    return people.X.join(pd.DataFrame(columns, people.X.index))
