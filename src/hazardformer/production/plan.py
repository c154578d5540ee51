"""A cohort made ready for a store: who is held out, and how it differs from the stored one."""

import json
from contextlib import suppress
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
from hazardformer.production.continuity import Discontinuity, Sketches
from hazardformer.production.drift import FEWEST_NEW, Profile
from hazardformer.production.follow_up import LifeTable
from hazardformer.production.holdout import hashes_file, id_hashes, read_hashes, split_by_id
from hazardformer.production.index import Refusal, Version
from hazardformer.production.inspection import Inspection, Monitoring, unnumbered_hashes
from hazardformer.production.promotion import Decision, Retraining
from hazardformer.production.remembered import changed_settings, unasked_columns
from hazardformer.production.store import (
    MONITORING,
    PEOPLE,
    PROFILE,
    SKETCHES,
    TRAINED,
    Store,
    checksum,
)

_DEFAULT_HELD_OUT_SHARE = 0.2  # as in a run's hold-out validation
_MOST_DISCONTINUITIES_NAMED = 8
_MOST_EVENT_CODES = 50  # whose drift is measured: rarer ones cannot shift much
# Of the people: so few could not move a score, even if all had trained the model under other ids.
_MOST_RENAMED = 0.01


@dataclass(frozen=True)
class Plan:
    """One retraining. `settings` are those to remember, and `smallest` is the smallest cell.

    `left_out` has the file's new columns, which the `cohort` no longer has.
    """

    store: Store
    cohort: Cohort
    rules: Retraining
    settings: dict[str, Any]
    smallest: int
    left_out: tuple[str, ...] = ()

    def with_stored_columns(self) -> "Plan":
        """Leave out the columns that are new to the store, unless a setting names them."""
        new = unasked_columns(self.store, self.cohort)
        if not new:
            return self
        X, visits = (
            None if table is None else table.drop(columns=new, errors="ignore")
            for table in (self.cohort.X, self.cohort.visits)
        )
        assert X is not None
        return replace(self, cohort=replace(self.cohort, X=X, visits=visits), left_out=tuple(new))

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
        self.store.check_model_in_use()
        self._check_same_people_held_out()
        changed_settings(basis, self.settings, self.rules.change_settings)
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
        """The people who train the candidate, and those who score it.

        Held-out people who may have trained the model in use do neither, if it can be compared.
        """
        splits = self._by_id
        if self.store.in_use is None or not self.can_compare:
            return splits
        kept = (splits.assigned < 0) | ~self._may_have_trained(self.store.in_use.number)
        if kept.all():
            return splits
        description = f"{splits.description}, without those whose id is new"
        return Splits(self.cohort[np.flatnonzero(kept)], splits.assigned[kept], description, False)

    @cached_property
    def can_compare(self) -> bool:
        """Whether enough held-out people certainly did not train the model in use."""
        assert self.store.in_use is not None
        held_out = self._by_id.assigned == 0
        certain = held_out & ~self._may_have_trained(self.store.in_use.number)
        events = np.count_nonzero(self.cohort.outcomes.event[certain])
        return bool((certain == held_out).all() or events >= self.rules.fewest_events)

    def unseen_by(self, number: int) -> Cohort:
        """Return the held-out people, from their entry, who did not train a stored version."""
        assert self.store.in_use is not None
        doubtful = self._may_have_trained(number) | self._may_have_trained(self.store.in_use.number)
        return self.cohort[np.flatnonzero((self._by_id.assigned == 0) & ~doubtful)]

    @property
    def held_out(self) -> Cohort:
        """The people who score the candidate."""
        return self.splits.tests[0]

    @cached_property
    def rivals(self) -> dict[int, RiskModel]:
        """The model in use, and then the best of those before it, by their version numbers."""
        if self.store.in_use is None:
            return {}
        models = {self.store.in_use.number: self.store.model()}
        for number in self.store.index.best:
            with suppress(InputError):  # an old version may have been deleted
                self._people_of(number)
                models[number] = models.get(number) or self.store.model(number)
        return models

    @cached_property
    def inspection(self) -> Inspection | None:
        """The checks against the last accepted file, if there is one."""
        last = self.store.last_accepted
        if last is None or self.cohort.counted:
            return None
        in_use = next(iter(self.rivals.values()))
        inspection = Inspection(self.store, last, in_use, self.cohort, self._hashes, self.smallest)
        return inspection.or_correction()

    @property
    def discontinuities(self) -> list[Discontinuity]:
        """The ways in which the file does not continue the last one."""
        return self.inspection.discontinuities if self.inspection else []

    @property
    def refusal(self) -> Refusal | None:
        """Why the file is refused, or None if it is not."""
        if self.rules.accept or not self.discontinuities:
            return None
        return Refusal(fingerprint=self.fingerprint, reason=self._describe_discontinuities())

    def newcomers(self) -> dict[str, Cohort]:
        """Return the group who were not in the file of the model in use, if it is large enough."""
        assert self.store.in_use is not None
        is_new = self._is_new & ~self._may_have_trained(self.store.in_use.number)
        new = self.cohort[np.flatnonzero(is_new)].at_landmark()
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
        sketches = Sketches.of(self.cohort, unnumbered_hashes(self.cohort), salt, self.smallest)
        table = LifeTable.of(self.cohort, self.smallest)
        checked = self.inspection
        monitoring = checked.monitoring(table) if checked else Monitoring(life_table=table)
        files = {
            PROFILE: profile.model_dump_json(by_alias=True).encode(),
            SKETCHES: sketches.model_dump_json().encode(),
            MONITORING: monitoring.model_dump_json().encode(),
            PEOPLE: hashes_file(self._hashes),
        }
        if "cluster" in self.cohort.y:
            trained = np.append(self._trained_hashes, self._hashes[self._by_id.assigned < 0])
            files[TRAINED] = hashes_file(trained)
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
            checks=self._checks(),
            drift=[*(self.inspection.warnings if self.inspection else ()), *drift],
            changes=self._changes(candidate),
            settings=self.settings,
            best=list(decision.best),
            checksums={name: checksum(content) for name, content in records.items()},
        )

    @property
    def unused_columns(self) -> list[str]:
        """Say which new columns are left out, and how to use them."""
        if not self.left_out:
            return []
        return [
            f"The store keeps its columns, so it leaves out {joined(map(repr, self.left_out))}. "
            "To use a new column, name it in --keep or --covariates."
        ]

    def _checks(self) -> list[str]:
        return [*(self.inspection.checks if self.inspection else ()), *self.unused_columns]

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

    def _describe_discontinuities(self) -> str:
        named = self.discontinuities[:_MOST_DISCONTINUITIES_NAMED]
        last = self.store.last_accepted
        assert last is not None
        sentences = [
            f"{self.cohort.name} does not match the file of version {last.number}.",
            *(found.message for found in named),
        ]
        if len(self.discontinuities) > len(named):
            sentences.append(f"There are {len(self.discontinuities) - len(named)} more changes.")
        return " ".join(sentences)

    @cached_property
    def _hashes(self) -> np.ndarray:
        return id_hashes(self.cohort.X.index)

    @cached_property
    def _by_id(self) -> Splits:
        has_trained = np.isin(self._hashes, self._trained_hashes)
        with in_file(self.cohort.name):
            return split_by_id(self.cohort, self.held_out_share, has_trained)

    def _may_have_trained(self, number: int) -> np.ndarray:
        """Mark the people whose id may not be the one that they had when a version was trained.

        If ids of its file are gone, anyone who is new since may be one of those people.
        """
        if any(found.mixes_people for found in self.discontinuities):
            return np.ones(len(self.cohort), bool)
        known = self._people_of(number)
        is_new = ~np.isin(self._hashes, known)
        renamed = min(np.isin(known, self._hashes, invert=True).sum(), is_new.sum())
        has_copies = any(found.repeats_people for found in self.discontinuities)
        return is_new & (has_copies or renamed > _MOST_RENAMED * len(self.cohort))

    @cached_property
    def _profile_in_use(self) -> Profile:
        assert self.store.in_use is not None
        return self.store.read(self.store.in_use, PROFILE, Profile.model_validate_json)

    @cached_property
    def _is_new(self) -> np.ndarray:
        assert self.store.in_use is not None
        return ~np.isin(self._hashes, self._people_of(self.store.in_use.number))

    @property
    def _store_has_clusters(self) -> bool:
        return any(TRAINED in version.checksums for version in self.store.index.versions)

    @cached_property
    def _trained_hashes(self) -> np.ndarray:
        """Everyone who has trained a model. Without clusters, the id alone tells that."""
        if not self._store_has_clusters:
            return np.empty(0, np.uint64)
        left = [version for version in self.store.index.versions if self.store.has(version.number)]
        return self.store.read(left[-1], TRAINED, read_hashes)

    def _people_of(self, number: int) -> np.ndarray:
        return self.store.read(self.store.index.version(number), PEOPLE, read_hashes)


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
