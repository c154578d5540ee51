"""A new file against the last accepted one: first the people seen before, then what is new."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import BaseModel

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.cells import joined
from hazardformer.common.errors import InputError
from hazardformer.common.privacy import rounded
from hazardformer.io.text import name_key
from hazardformer.models import RiskModel
from hazardformer.production.continuity import (
    FIRST_RECORD,
    Discontinuity,
    Sketches,
    compare_without_sketches,
    first_values,
    people_gone,
)
from hazardformer.production.control_chart import Chart
from hazardformer.production.drift import Profile
from hazardformer.production.entrants import copied_rows, implausible, too_many, unit_ratio
from hazardformer.production.follow_up import (
    ANY_CAUSE,
    AddedEvents,
    AddedFollowUp,
    Departed,
    LifeTable,
    common_landmark,
)
from hazardformer.production.holdout import id_hashes, read_hashes
from hazardformer.production.index import Version
from hazardformer.production.store import MONITORING, PEOPLE, PROFILE, SKETCHES, Store


class Monitoring(BaseModel):
    """What a version keeps in order to check the next file's new data.

    `ratios` has the columns in which new entrants were accepted as different, with the ratio of
    their values to those of earlier entrants.
    """

    life_table: LifeTable
    charts: dict[str, Chart] = {}
    ratios: dict[str, float] = {}


@dataclass(frozen=True)
class EventCheck:
    """The `added` follow-up on the charts that stood `before` it."""

    added: AddedFollowUp
    before: dict[str, Chart]
    smallest: int

    @cached_property
    def charts(self) -> dict[str, Chart]:
        """Each cause's chart with the added follow-up."""
        return {cause: self._chart(cause).after(own) for cause, own in self.added.events.items()}

    @cached_property
    def alarms(self) -> dict[str, Discontinuity]:
        """A collapse or a surge, sudden or lasting, for each cause that has one."""
        found = {}
        for cause, events in self.added.events.items():
            sudden = self._chart(cause).sudden_change(events)
            lasting = self.charts[cause].lasting_change
            if sudden or lasting:
                how = f"far {sudden}" if sudden else f"again {lasting}"
                found[cause] = Discontinuity(
                    f"The added follow-up has {how} events of {_named(cause)} than it should: "
                    f"{self._counts(events)}."
                )
        return found

    @property
    def accepted_charts(self) -> dict[str, Chart]:
        """The charts to continue with. If an alarm is accepted, they start from the new ratios."""
        if not self.alarms:
            return self.charts
        return {
            cause: Chart.starting(events.observed, events.expected)
            for cause, events in self.added.events.items()
        }

    @property
    def warnings(self) -> list[str]:
        """Say which causes are on their way to an alarm."""
        return [
            f"Drift in the added follow-up: {chart.warning} events of {_named(cause)} than "
            "expected. If that goes on, a later file will be refused."
            for cause, chart in self.accepted_charts.items()
            if chart.warning
        ]

    def describe(self) -> str:
        """Give each cause's counts."""
        source = "the model in use"
        if not self.added.by_model:
            source = "the cohort's earlier rates, as the model in use does not predict them"
        counts = "; ".join(
            f"{_named(cause)}, {self._counts(events)}"
            for cause, events in self.added.events.items()
            if cause != ANY_CAUSE
        )
        return f"events were compared with {source}: {counts}."

    def _chart(self, cause: str) -> Chart:
        events = self.added.events[cause]
        return self.before.get(cause) or Chart.starting(events.known, events.known_expected)

    def _counts(self, events: AddedEvents) -> str:
        observed = int(rounded(events.observed, self.smallest))
        if observed < 0:
            return f"about {-observed:,} of the earlier events are gone"
        return f"about {observed:,} observed and {events.expected:,.0f} expected"


@dataclass(frozen=True)
class Inspection:
    """Checks a cohort against the file of the version `last`. `model` is the model in use."""

    store: Store
    last: Version
    model: RiskModel
    cohort: Cohort
    hashes: np.ndarray
    smallest: int

    def or_correction(self) -> "Inspection":
        """Compare with the file before the last instead, if this one takes back a surge of events.

        Their removal would otherwise count as a loss of past events.
        """
        charts = self._kept.charts.values() if self._kept else ()
        had_surge = any(chart.warning == "more" for chart in charts)
        before = self.last.compared_with
        if not (had_surge and before and self.store.has(before) and self.discontinuities):
            return self
        earlier = replace(self, last=self.store.index.version(before))
        return self if earlier.discontinuities or earlier.warnings else earlier

    @cached_property
    def discontinuities(self) -> list[Discontinuity]:
        """The ways in which the file does not continue the last one."""
        if self._event_check is None:
            return self._in_people
        return list(self._event_check.alarms.values())

    @property
    def warnings(self) -> list[str]:
        """Say what has drifted in the added follow-up."""
        return self._event_check.warnings if self._event_check else []

    @property
    def checks(self) -> list[str]:
        """Say what the check of the added follow-up found, or why it could not be made."""
        if self._in_people:
            return ["The added follow-up is not checked, as the people have changed on purpose."]
        opening = f"In the follow-up added since version {self.last.number},"
        if self._earlier_table is None:
            opening = (
                f"Version {self.last.number} has no life table to tell which follow-up is new, as "
                "it is from an earlier release or has another landmark."
            )
            if self._event_check is None:
                return [f"{opening} So events are first checked in the next run."]
            opening += " In the whole follow-up,"
        assert self._event_check is not None
        sentences = [f"{opening} {self._event_check.describe()}"]
        if self._left >= self.smallest:
            sentences.append(
                f"About {int(rounded(self._left, self.smallest)):,} of the people seen before are "
                "gone, or have other ids, so the observed events are estimates."
            )
        has_any = self._implausible.any()
        sentences += [_too_large(name, "some") for name in has_any.index[has_any]]
        if self.cohort.outcomes.illnesses:
            illnesses = joined(map(str, self.cohort.outcomes.illnesses))
            sentences.append(f"New cases of {illnesses} are not checked, as they come in waves.")
        return sentences

    def monitoring(self, life_table: LifeTable) -> Monitoring:
        """Return what the next file is checked with, once this one is accepted."""
        has_charts = self._event_check is not None and self._earlier_table is not None
        charts = self._event_check.accepted_charts if self._event_check and has_charts else {}
        ratios = {name_key(name): float(f"{ratio:.2g}") for name, ratio in self._units.items()}
        return Monitoring(life_table=life_table, charts=charts, ratios=self._usual_ratios | ratios)

    @cached_property
    def _in_people(self) -> list[Discontinuity]:
        """Changes among the people seen before and, if there are none, among the new people."""
        return (
            people_gone(self._retained, np.isin(self._joined_last, self.hashes))
            or self._in_earlier_values()
            or [*self._copies(), *(_another_unit(*found) for found in self._units.items())]
            or self._many_implausible()
        )

    def _in_earlier_values(self) -> list[Discontinuity]:
        seen = self.cohort[np.flatnonzero(self._seen)]
        if self._sketches:
            return self._sketches.compare(seen, unnumbered_hashes(seen), self._retained)
        profile = self.store.read(self.last, PROFILE, Profile.model_validate_json)
        model = self.store.model(self.last.number)
        return compare_without_sketches(model, profile, seen, self.store.index.held_out_share or 0)

    def _copies(self) -> list[Discontinuity]:
        """The members of a cluster may share all their covariates, but hardly their outcomes."""
        y = self.cohort.y.drop(columns=["weight", "cluster"], errors="ignore")
        tables = [self._values.add_prefix("x ").join(y)]
        if "cluster" not in self.cohort.y:
            tables.append(self._values)
        copies = max(copied_rows(table, ~self._seen) for table in tables)
        if not copies:
            return []
        message = (
            f"About {int(rounded(copies, self.smallest)):,} of the new people have the same values "
            "as someone else, so they seem to be copies under new ids."
        )
        return [Discontinuity(message, repeats_people=True)]

    @cached_property
    def _units(self) -> dict[str, float]:
        """The ratios of the columns that recent entrants seem to have in another unit.

        Those who joined last are checked once more, as their results may only now have come.
        """
        numbers = self._numbers
        joined_last = np.isin(self.hashes, self._joined_last)
        groups = [self._seen & ~joined_last, joined_last, ~self._seen]
        earlier, *recent = (self._by_cluster(numbers, rows) for rows in groups)
        return {
            name: ratio
            for group in recent
            for name in map(str, numbers)
            if (ratio := unit_ratio(group[name], earlier[name], self._usual_ratio(name)))
        }

    @cached_property
    def _implausible(self) -> pd.DataFrame:
        """Whether each new person's value in each numeric column is implausible."""
        numbers = self._numbers
        marks = {name: implausible(own, own[self._seen]) for name, own in numbers.items()}
        return pd.DataFrame(marks, numbers.index, dtype=bool).mul(~self._seen, axis=0)

    def _many_implausible(self) -> list[Discontinuity]:
        new = self._by_cluster(self._implausible, ~self._seen)
        return [
            Discontinuity(_too_large(str(name), "many"))
            for name, marks in new.items()
            if too_many(int((marks > 0).sum()), len(new))
        ]

    @property
    def _numbers(self) -> pd.DataFrame:
        return self._values.select_dtypes("floating").drop(columns=FIRST_RECORD, errors="ignore")

    def _usual_ratio(self, column: str) -> float:
        return self._usual_ratios.get(name_key(column), 1)

    def _by_cluster(self, numbers: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
        """A cluster counts as one person, as its members may share a value."""
        cluster = self.cohort.outcomes.cluster
        return numbers[rows] if cluster is None else numbers[rows].groupby(cluster[rows]).median()

    @cached_property
    def _event_check(self) -> EventCheck | None:
        """None if the people have changed, since no count is then what it seems.

        Without an earlier table the whole follow-up is checked, unless weights distort its counts.
        """
        if self._in_people or (self._earlier_table is None and "weight" in self.cohort.y):
            return None
        table = self._earlier_table or LifeTable.of(self.cohort, self.smallest).emptied()
        added = AddedFollowUp.since(
            table,
            self.cohort,
            self._seen,
            self._retained,
            self.model,
            self._departed(),
            self._implausible.any(axis=1).to_numpy(),
        )
        charts = self._kept.charts if self._kept and self._earlier_table else {}
        return EventCheck(added, charts, self.smallest)

    def _departed(self) -> dict[str, Departed]:
        """Estimate the events that left, since an export may drop just those who have an event."""
        if not (self._sketches and self._left):
            return {}
        seen = self.cohort[np.flatnonzero(self._seen)]
        return self._sketches.events_gone(seen, unnumbered_hashes(seen), self._left)

    @cached_property
    def _sketches(self) -> Sketches | None:
        if SKETCHES not in self.last.checksums:
            return None
        return self.store.read(self.last, SKETCHES, Sketches.model_validate_json)

    @cached_property
    def _kept(self) -> Monitoring | None:
        """Formats 1 and 2 kept nothing."""
        if MONITORING not in self.last.checksums:
            return None
        return self.store.read(self.last, MONITORING, Monitoring.model_validate_json)

    @property
    def _usual_ratios(self) -> dict[str, float]:
        return self._kept.ratios if self._kept else {}

    @property
    def _earlier_table(self) -> LifeTable | None:
        if self._kept and self._kept.life_table.landmark == common_landmark(self.cohort):
            return self._kept.life_table
        return None

    @cached_property
    def _values(self) -> pd.DataFrame:
        return first_values(self.cohort)

    @cached_property
    def _known(self) -> np.ndarray:
        return self.store.read(self.last, PEOPLE, read_hashes)

    @cached_property
    def _seen(self) -> np.ndarray:
        return np.isin(self.hashes, self._known)

    @property
    def _left(self) -> int:
        return max(len(self._known) - int(self._seen.sum()), 0)

    @property
    def _retained(self) -> float:
        return min(self._seen.sum() / len(self._known), 1)

    @cached_property
    def _joined_last(self) -> np.ndarray:
        """The latest entrants of the last file, as far as the versions that are left can tell."""
        for version in reversed(self.store.index.versions):
            if version.number < self.last.number:
                with suppress(InputError):
                    later = np.setdiff1d(self._known, self.store.read(version, PEOPLE, read_hashes))
                    if 0 < len(later) < len(self._known):
                        return later
        return np.empty(0, np.uint64)


def unnumbered_hashes(cohort: Cohort) -> np.ndarray:
    """Hash the ids without the " (2)" that rows which share an id get, in any order."""
    return id_hashes(cohort.X.index.astype(str).str.replace(r" \(\d+\)$", "", regex=True))


def _named(cause: str) -> str:
    return "any cause" if cause == ANY_CAUSE else f"cause {cause}"


def _another_unit(column: str, ratio: float) -> Discontinuity:
    return Discontinuity(
        f"Column {column!r} seems to have another unit among recent entrants: their values are "
        f"{float(f'{ratio:.2g}'):g} times those of earlier ones."
    )


def _too_large(column: str, how_many: str) -> str:
    return (
        f"Column {column!r} has implausible values for {how_many} of the new people: over twice "
        "the largest usual value of earlier entrants."
    )
