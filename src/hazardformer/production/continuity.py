"""Whether a new file continues the last one: the same people, with the values that they had.

A file that does not is probably a broken export. Every check is of the people who were `seen` in
the last file. `share_retained` is the share of the last file's people who are in the new one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.histories.by_person import (
    commonest_codes,
    is_log,
    one_record_each,
    values_by_code,
)
from hazardformer.common.errors import InputError
from hazardformer.evaluation.scores import compare
from hazardformer.io.text import name_key
from hazardformer.models import RiskModel
from hazardformer.production.drift import Profile
from hazardformer.production.entrants import LEAST_UNIT_RATIO
from hazardformer.production.follow_up import Departed, settled
from hazardformer.production.holdout import FEWEST_HELD_OUT, id_hashes, is_held_out
from hazardformer.production.sketch import Sketch
from hazardformer.validation.held_out import held_out_risks

# Who has left. A few people withdraw from any study.
_MOST_GONE = 0.2  # of the people seen before
_MOST_NEWEST_GONE = 0.5  # of those who joined last
_FEWEST_GONE = 10  # of those who joined last

# What has changed.
_FEWEST_VALUES_LEFT = 0.5  # of those expected; below it, a column counts as emptied
_LARGE_SHIFT = 0.25  # the usual bound for a large population stability index
# The mean follow-up of the same people cannot shrink; this allows for corrections.
_LEAST_FOLLOW_UP_RATIO = 0.9
_MOST_DIAGNOSES_REVISED = 0.5  # in a panel, a later visit may overturn a diagnosis, but not most

_MOST_CODES = 30  # of a log: a broken export shows in the commonest
FIRST_RECORD = "(time of the first record)"


@dataclass(frozen=True)
class Discontinuity:
    """One way in which a file does not continue the last one."""

    message: str
    changes_time_scale: bool = False  # if so, the two files' models cannot be compared
    repeats_people: bool = False  # if so, a new id may be a person who has trained a model
    mixes_people: bool = False  # if so, any id may be


class Sketches(BaseModel):
    """What a store keeps of a file in order to recognise it.

    A sketch is a small summary of a column, from which the share of changed values can be
    estimated. See `production.sketch`.

    Attributes
    ----------
    columns, design, causes : dict
        A sketch of each covariate, of the entry and the cluster, and of each cause's event times.
    follow_up, time_to_event : float
        The mean time since entry of everyone, and of those with an event.
    """

    columns: dict[str, Sketch]
    design: dict[str, Sketch]
    causes: dict[str, Sketch]
    follow_up: float
    time_to_event: float

    @classmethod
    def of(cls, cohort: Cohort, hashes: np.ndarray, salt: int, smallest: int) -> Self:
        """Sketch a cohort whose ids have these `hashes`."""

        def sketches(table: pd.DataFrame) -> dict[str, Sketch]:
            made = {
                str(name): Sketch.of(column, f"{salt} {name}", smallest)
                for name, column in table.set_axis(hashes).items()
            }
            return {name: sketch for name, sketch in made.items() if sketch}

        followed = settled(cohort)
        event_times = followed.time[followed.event > 0]
        # Means are rounded, as the store must not reveal anyone's own values.
        return cls(
            columns=sketches(first_values(cohort)),
            design=sketches(_design(cohort)),
            causes=sketches(_event_times(cohort)),
            follow_up=float(f"{followed.time.mean():.4g}"),
            time_to_event=float(f"{event_times.mean():.2g}") if len(event_times) >= smallest else 0,
        )

    def compare(
        self, seen: Cohort, hashes: np.ndarray, share_retained: float
    ) -> list[Discontinuity]:
        """Find what has changed for the people `seen` before, whose ids have these `hashes`."""
        covariates = self._in_covariates(seen, hashes, share_retained)
        outcomes = self._in_outcomes(seen, hashes, share_retained)
        found = [*covariates, *self._in_design(seen, hashes, share_retained), *outcomes]
        if outcomes and len(covariates) > len(self.columns) / 2:
            message = "The outcomes and most columns have changed, as if the ids were mixed up."
            return [Discontinuity(message, mixes_people=True), *found]
        return found

    def events_gone(self, seen: Cohort, hashes: np.ndarray, left: int) -> dict[str, Departed]:
        """Estimate, for each cause, the earlier events of the `left` people who are gone."""
        times = _event_times(seen).set_axis(hashes).reindex(columns=list(self.causes))
        found = {}
        for cause, sketch in self.causes.items():
            gone, variance = sketch.values_gone(times[cause])
            found[cause] = Departed(float(np.clip(gone, 0, left)) / sketch.count, variance)
        return found

    def _in_covariates(
        self, seen: Cohort, hashes: np.ndarray, share_retained: float
    ) -> list[Discontinuity]:
        table = first_values(seen, list(self.columns)).set_axis(hashes).rename(columns=name_key)
        found = []
        for name, sketch in self.columns.items():
            if not _is_covariate(name, seen):
                continue
            column = table.get(name_key(name), pd.Series(np.nan, hashes))
            if column.count() < _FEWEST_VALUES_LEFT * sketch.count * share_retained:
                found.append(_emptied(name))
                continue
            share = sketch.share_changed(column, share_retained)
            if share:
                message = f"Column {name!r} has changed or become empty for {_of_people(share)}."
                found.append(Discontinuity(message))
        return found

    def _in_design(
        self, seen: Cohort, hashes: np.ndarray, share_retained: float
    ) -> list[Discontinuity]:
        found = []
        for name, column in _design(seen).set_axis(hashes).items():
            share = (
                self.design[name].share_changed(column, share_retained)
                if name in self.design
                else 0
            )
            if share:
                message = f"The {name} has changed for {_of_people(share)}."
                found.append(Discontinuity(message, changes_time_scale=name == "entry"))
        return found

    def _in_outcomes(
        self, seen: Cohort, hashes: np.ndarray, share_retained: float
    ) -> list[Discontinuity]:
        followed = settled(seen)
        has_event = followed.event > 0
        times = _event_times(seen).set_axis(hashes).reindex(columns=list(self.causes))
        changed = {
            cause: sketch.share_changed(times[cause], share_retained)
            for cause, sketch in self.causes.items()
        }
        illnesses = set(map(str, seen.outcomes.illnesses))
        changed |= {name: 0 for name in illnesses if changed.get(name, 0) < _MOST_DIAGNOSES_REVISED}
        if any(changed.values()) and has_event.any() and self.time_to_event:
            ratio = followed.time[has_event].mean() / self.time_to_event
            if _is_another_unit(ratio):
                message = (
                    f"The unit of time seems to have changed: times are {ratio:.2g} times as long."
                )
                return [Discontinuity(message, changes_time_scale=True)]

        messages = [
            f"About {share:.0%} of the past events of cause {cause} have changed or are gone."
            for cause, share in changed.items()
            if share
        ]
        growth = followed.time.mean() / self.follow_up
        # The people who left may have had the longest follow-up, which `share_retained` allows for.
        if growth < _LEAST_FOLLOW_UP_RATIO * share_retained:
            messages.append(f"For the same people, follow-up has shrunk by {1 - growth:.0%}.")
        return [Discontinuity(message) for message in messages]


def people_gone(share_retained: float, newest_stayed: np.ndarray) -> list[Discontinuity]:
    """Find a file that was cut short, that has other ids, or that lacks those who joined last."""
    if 1 - share_retained > _MOST_GONE:
        message = (
            f"About {1 - share_retained:.0%} of the people seen before are gone, or have other ids."
        )
        return [Discontinuity(message)]
    if (~newest_stayed).sum() > max(_MOST_NEWEST_GONE * len(newest_stayed), _FEWEST_GONE):
        message = "Most of the people who joined last are gone. Is the export old or unfinished?"
        return [Discontinuity(message)]
    return []


def compare_without_sketches(
    model: RiskModel, profile: Profile, seen: Cohort, held_out_share: float
) -> list[Discontinuity]:
    """A weaker check: the same people must keep their distributions, and the model its scores."""
    people = seen.at_landmark()
    shifts = profile.drift(people.X, people.outcomes).set_index("covariate")
    found = []
    for name in model.preprocessor_.baseline.names:
        if not _is_covariate(name, seen):
            continue
        if name not in shifts.index:
            found.append(_emptied(name))
        elif shifts.loc[name, "drifted"] and shifts.loc[name, "stability_index"] > _LARGE_SHIFT:
            message = f"Column {name!r} has changed or become empty for many people seen before."
            found.append(Discontinuity(message))
    held_out = np.flatnonzero(is_held_out(id_hashes(people.X.index), held_out_share))
    return found or _in_scores(model, people[held_out])


def _in_scores(model: RiskModel, held_out: Cohort) -> list[Discontinuity]:
    """Compare a model's AUC and observed/expected ratio with those that it was stored with."""
    stored = {(s.metric, s.cause, s.time): s for s in model.provenance_.scores if s.time}
    if not stored or len(held_out) < FEWEST_HELD_OUT:
        return []
    horizon = np.array([max(time for _, _, time in stored)])
    other_unit = Discontinuity(
        "The unit of time, or many past outcomes, seem to have changed.", changes_time_scale=True
    )
    if held_out.outcomes.since_entry().time.max() < horizon[0]:
        return [other_unit]
    try:
        risk = held_out_risks(model, held_out, horizon)
        scores = compare(
            held_out.y,
            {"": risk},
            horizon,
            model.causes_,
            ["auc", "oe_ratio"],
            flat_between_waves=True,
        )
    except InputError:  # such as a column that is now excluded; the comparison of models reports it
        return []
    for now in scores.metrics.itertuples():
        before = stored.get((now.metric, now.cause, now.time))
        if before is None or before.lower is None:
            continue
        if now.metric == "oe_ratio":
            differs = now.upper < before.value or now.lower > before.value
            if differs and (not before.value or _is_another_unit(now.value / before.value)):
                return [other_unit]
        elif now.value < before.lower and now.upper < before.value:
            message = (
                f"The stored model's AUC for cause {now.cause} on the same people has fallen "
                f"from {before.value:.2f} to {now.value:.2f}, so their values have changed."
            )
            return [Discontinuity(message)]
    return []


def _is_another_unit(ratio: float) -> bool:
    return not 1 / LEAST_UNIT_RATIO < ratio < LEAST_UNIT_RATIO


def first_values(cohort: Cohort, codes: list[str] | None = None) -> pd.DataFrame:
    """Return the covariates, and each person's first value of each measurement.

    A log gives these `codes`, or else its commonest, and the time of each person's first record.
    A log that only grows changes none of them.
    """
    visits = cohort.visits
    if visits is None:
        return cohort.X
    if not is_log(visits):
        first = visits.sort_values("visit_time").groupby("id").first()
        return cohort.X.join(first.drop(columns=["visit_time", *cohort.X], errors="ignore"))
    ids = cohort.X.index
    if codes is None:
        codes = commonest_codes(visits, ids, _MOST_CODES)
    first = values_by_code(one_record_each(visits, ids, codes, "first"), ids)
    first[FIRST_RECORD] = visits.groupby("id", observed=True)["visit_time"].min()
    return cohort.X.join(first.drop(columns=list(cohort.X), errors="ignore"))


def _design(cohort: Cohort) -> pd.DataFrame:
    """Return any entry and cluster. Weights are left out, as a survey renews them each release."""
    design = cohort.y.filter(["entry", "cluster"])
    return design.astype({name: float if name == "entry" else str for name in design})


def _event_times(cohort: Cohort) -> pd.DataFrame:
    """Return a column for each cause, with the time since entry of those who had that event."""
    by_cause = {
        str(cause): np.where(followed.event == code, followed.time, np.nan)
        for followed in (cohort.outcomes.since_entry(), settled(cohort))
        for code, cause in enumerate(followed.causes, 1)
    }
    return pd.DataFrame(by_cause, cohort.y.index)


def _is_covariate(column: str, cohort: Cohort) -> bool:
    """Tell whether the settings still ask for a column as a covariate."""
    layout = cohort.layout
    key = name_key(column)
    is_chosen = layout.covariates is None or key in map(name_key, layout.covariates)
    return is_chosen and key not in map(name_key, [*layout.exclude, *layout.design_columns])


def _emptied(column: str) -> Discontinuity:
    return Discontinuity(f"Column {column!r} is gone, or has become empty or constant.")


def _of_people(share: float) -> str:
    return f"about {share:.0%} of the people seen before"
