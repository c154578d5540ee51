"""One retraining: a cohort's two sides, and a candidate's trial against the model in use."""

import hashlib
import io
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.new_people import PeopleFile
from hazardformer.cohort.risks import Risks
from hazardformer.cohort.splits import Splits
from hazardformer.cohort.text import name_key
from hazardformer.csv_files import stack
from hazardformer.errors import InputError, in_file, listed
from hazardformer.evaluation.assessment import Assessment, Evaluation, assess
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.times import Schedule
from hazardformer.models import HazardModel
from hazardformer.production import drift
from hazardformer.production.gate import CANDIDATE, IN_USE, Decision, Retraining, decide
from hazardformer.production.sides import id_hashes, split_by_id
from hazardformer.production.store import Store
from hazardformer.survival.outcomes import Outcomes

DEFAULT_SHARE = 0.2
_PROFILE, _PEOPLE = "profile.json", "people.npy"
NEW = "new people"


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

    def baseline_files(self, candidate: HazardModel) -> dict[str, bytes]:
        """Return what later runs measure drift from: a profile, and who was in the file."""
        profile = drift.Profile.of(_covariates(self.splits.pairs[0][0].at_landmark(), candidate))
        np.save(people := io.BytesIO(), np.sort(self.hashes), allow_pickle=False)
        return {_PROFILE: profile.model_dump_json().encode(), _PEOPLE: people.getvalue()}


@dataclass(frozen=True)
class Trial:
    """The scores, the decision, and the drift among each group of `people`."""

    assessment: Assessment
    decision: Decision
    horizons: list[float]
    covariate_drift: pd.DataFrame
    calibration_drift: pd.DataFrame


def try_candidate(
    plan: Plan,
    candidate: HazardModel,
    files: tuple[Path, Path | None],
    options: Evaluation,
    rules: Retraining,
    seed: int,
) -> Trial:
    """Score the candidate and the model in use on the held-out people, and decide."""
    held, store = plan.splits.pairs[0][1], plan.store
    outcomes, reach = (
        Outcomes.from_frame(held.y, candidate.causes_),
        candidate.follow_up(held.landmark),
    )

    def scored(models: dict[str, tuple[HazardModel, Cohort]], schedule: Schedule) -> Assessment:
        risks = {name: _risks(*pair, schedule.times) for name, pair in models.items()}
        found = Risks(risks, candidate.causes_, schedule.times)
        return assess(
            held.y, found, schedule.horizons, Refitting(), options.intervals, rules.margin, seed
        )

    own = Schedule.plan(outcomes, options.horizons, reach)
    if store.index.in_use is None:
        first = Decision(True, "It is the first model, so there is none to compare it with.")
        return Trial(
            scored({CANDIDATE: (candidate, held)}, own),
            first,
            own.horizons.tolist(),
            pd.DataFrame(),
            pd.DataFrame(),
        )

    current, folder, everyone = (
        store.model(),
        store.path(store.index.in_use),
        plan.cohort.at_landmark(),
    )
    is_new = ~np.isin(plan.hashes, np.load(folder / _PEOPLE, allow_pickle=False))
    new = plan.cohort[np.flatnonzero(is_new)].at_landmark()
    newcomers = {NEW: new} if len(new) >= drift.FEWEST_NEW else {}
    profile = drift.Profile.model_validate_json((folder / _PROFILE).read_bytes())
    shifts = _stack(
        {
            who: profile.drift(_covariates(people, candidate))
            for who, people in ({"everyone": everyone} | newcomers).items()
        }
    )
    # Programs downstream expect the horizons that they have had so far.
    horizons = sorted(options.horizons) or current.horizons_
    try:
        _check_comparable(candidate, current, horizons, reach)
        groups = _with_columns_of(current, {"held-out people": held} | newcomers, files)
        last = min(reach, current.follow_up(held.landmark), outcomes.time.max())
        latest = Schedule.plan(outcomes, [], last).horizons[-1]
        reached = [time for time in horizons if time <= last]
        schedule = Schedule.plan(
            outcomes, reached + [latest] * int(latest > 1.25 * max(reached, default=0)), last
        )
        both = scored(
            {CANDIDATE: (candidate, held), IN_USE: (current, groups["held-out people"])}, schedule
        )
    except InputError as error:
        kept = Decision(
            False,
            f"The candidate cannot be compared with the model in use. {error} To use it anyway, "
            "name it in `hazardformer rollback --to`.",
        )
        return Trial(
            scored({CANDIDATE: (candidate, held)}, own),
            kept,
            own.horizons.tolist(),
            shifts,
            pd.DataFrame(),
        )
    at = schedule.horizons
    calibration = {
        who: drift.calibration_drift(current, people.y, _risks(current, people, at), at)
        for who, people in groups.items()
    }
    return Trial(both, decide(both, rules), horizons, shifts, _stack(calibration))


def _check_comparable(
    candidate: HazardModel, current: HazardModel, horizons: list[float], reach: float
) -> None:
    if candidate.causes_ != current.causes_:
        raise InputError(
            f"The causes were {listed(current.causes_, 20)}, and are now "
            f"{listed(candidate.causes_, 20)}."
        )
    if max(horizons) > reach:
        raise InputError(
            f"The follow-up now ends at {reach:g}, before the horizon {max(horizons):g}."
        )


def _with_columns_of(
    model: HazardModel, groups: dict[str, Cohort], files: tuple[Path, Path | None]
) -> dict[str, Cohort]:
    """Read the file again if the model needs a column that the candidate goes without."""
    first = next(iter(groups.values()))
    present = set(map(name_key, [*first.X, *pd.DataFrame(first.visits)]))
    if all(name_key(column.name) in present for column in model.preprocessor_.columns):
        return groups
    read = PeopleFile(*files, first.layout, model.preprocessor_, first.landmark).read()
    return {
        who: replace(part, X=read.X.loc[part.X.index], visits=read.visits)
        for who, part in groups.items()
    }


def _risks(model: HazardModel, people: Cohort, times: np.ndarray) -> np.ndarray:
    return model.predict_held_out(people.X, times, people.visits, people.landmark)


def _covariates(people: Cohort, model: HazardModel) -> pd.DataFrame:
    """Return the covariates in the file's units, with each measurement's last value."""
    fitted = model.preprocessor_
    if fitted.measurements is None:
        return people.X
    table = fitted.tabulate(*fitted.blank_unseen(people.X, people.visits), people.landmark)[0]
    return people.X.join(table[[f"{name} (last)" for name in fitted.measurements.names]])


def _stack(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    filled = {who: table for who, table in tables.items() if len(table)}
    return stack(filled, "people").astype({"people": str}) if filled else pd.DataFrame()
