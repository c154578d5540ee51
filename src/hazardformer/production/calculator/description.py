"""All that the calculator's page knows of a model, apart from how to compute a risk."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Self

from hazardformer.common.labels import StudyLabels
from hazardformer.io.dates import UNITS_IN_A_DAY
from hazardformer.models import RiskModel
from hazardformer.models.provenance import Score
from hazardformer.production.calculator.form_fields import FormField, fields_for, takes_records
from hazardformer.production.index import Version
from hazardformer.production.prediction_setup import horizons_for, with_entry_column
from hazardformer.survival.outcomes import Cause

_CHANCE = 0.5  # as an AUC
_LAST_DECIMAL = 0.1  # of a risk as the page shows it, in percentage points


@dataclass(frozen=True)
class ShownCause:
    """A cause, its `number` in the model from 0, and its validation at the last horizon."""

    number: int
    name: str
    auc: Score | None
    oe_ratio: Score | None

    @property
    def may_be_chance(self) -> bool:
        """Whether the AUC is not shown to exceed that of ranking people at random."""
        return self.auc is not None and (self.auc.lower or self.auc.value) <= _CHANCE


@dataclass(frozen=True)
class TimeScale:
    """The model's `unit` of time, and how many of it make each unit that a user may type.

    Besides the preset `horizons`, any from the `shortest` to the `longest` may be typed. The model
    was `tested` up to its last horizon. `stepwise` risks rise only at certain times.
    """

    unit: str
    units: dict[str, float]
    horizons: list[float]
    longest: float
    tested: float | None
    stepwise: bool
    shortest: float = 0.0


@dataclass(frozen=True)
class EntryFields:
    """The fields of delayed entry: the entry, and any origin.

    The study spans `start` to `end`, or more if an exported page `is_narrowed` to them.
    """

    fields: list[FormField]
    start: float
    end: float
    is_narrowed: bool = False


@dataclass(frozen=True)
class HistoryFields:
    """The `measurements` and `events` of a history, typed `as_records` or else as visits.

    Predictions start between the two `landmarks`, and end by `until` since entry. The study's
    records go back to `earliest`. Times may be dates if the form has the field `entry_date`.
    """

    as_records: bool
    measurements: list[FormField]
    events: list[FormField]
    landmarks: tuple[float, float]
    until: float
    earliest: float
    entry_date: FormField | None


@dataclass(frozen=True)
class Description:
    """The cause of interest is the first of `causes`. `stamp` marks a model of made-up data.

    In an exported page, disclosure control moves the risks of likely people by up to `smoothing`.
    """

    title: str | None
    population: str | None
    stamp: str
    model: str
    version: str
    rows: int | None
    is_panel: bool
    validation: str
    validated_at: str
    causes: list[ShownCause]
    covariates: list[FormField]
    time: TimeScale
    entry: EntryFields | None
    history: HistoryFields | None
    smoothing: float = 0.0

    @classmethod
    def of(cls, model: RiskModel, version: Version | None = None) -> Self:
        """Describe a model, which may be a store's `version`."""
        provenance = model.provenance_
        labels = provenance.labels
        fitted = model.preprocessor_
        entry = _entry_fields(model)
        asked_apart = {field.name for field in entry.fields} if entry else set()
        causes = [_shown_cause(model, cause) for cause in model.causes_]
        leading = labels.leading(model.causes_)
        return cls(
            title=labels.study_title,
            population=labels.population,
            stamp=fitted.stamp,
            model=model.traits().label,
            version=f"version {version.number} of {version.created.date()}" if version else "",
            # Several landmarks repeat people.
            rows=provenance.rows if len(fitted.landmarks) < 2 or fitted.has_own_landmarks else None,
            is_panel=model.is_panel,
            validation=provenance.design,
            validated_at=labels.time(model.horizons_[-1]),
            causes=sorted(causes, key=lambda cause: model.causes_[cause.number] != leading),
            covariates=[
                field
                for field in fields_for(fitted.baseline.columns, model)
                if field.name not in asked_apart and model.uses_covariates
            ],
            time=_time_scale(model),
            entry=entry,
            history=_history_fields(model),
        )

    @property
    def smoothing_note(self) -> str:
        """A sentence on the `smoothing`, if it exceeds the last decimal of a risk."""
        points = math.ceil(1000 * self.smoothing) / 10
        if points <= _LAST_DECIMAL:
            return ""
        return (
            "For privacy, the baseline is smoothed where the study had few events. That moves a "
            f"risk by up to about {points:.1f} percentage points."
        )

    @cached_property
    def fingerprint(self) -> str:
        """A text that changes when a page that is already open would be out of date."""
        return sha256(repr(self).encode()).hexdigest()[:16]


def _shown_cause(model: RiskModel, cause: Cause) -> ShownCause:
    scores = {
        score.metric: score
        for score in model.provenance_.scores
        if (score.cause, score.time) == (cause, model.horizons_[-1])
    }
    name = model.provenance_.labels.cause(cause)
    return ShownCause(model.causes_.index(cause), name, scores.get("auc"), scores.get("oe_ratio"))


def _time_scale(model: RiskModel) -> TimeScale:
    fitted = model.preprocessor_
    unit = model.provenance_.labels.time_unit or fitted.calendar_unit or ""
    in_a_day = UNITS_IN_A_DAY.get(unit.casefold())
    first_landmark = min(fitted.landmarks, default=None)
    return TimeScale(
        unit=unit.casefold() if in_a_day else unit,
        units={name: in_a_day / own for name, own in UNITS_IN_A_DAY.items()} if in_a_day else {},
        horizons=horizons_for(model, [], first_landmark).tolist(),
        longest=model.follow_up(first_landmark),
        tested=max(model.horizons_) if model.provenance_.design else None,
        stepwise=model.grid_.discrete,
    )


def _entry_fields(model: RiskModel) -> EntryFields | None:
    fitted = with_entry_column(model)
    if fitted.entry_column is None:
        return None
    labels = model.provenance_.labels
    covariates = {field.name: field for field in fields_for(fitted.baseline.columns, model)}
    names = filter(None, [fitted.entry_column, fitted.origin_column])
    fields = [covariates.get(name) or FormField.named(name, labels) for name in names]
    fields = [replace(field, choices=[]) for field in fields]
    if not fitted.origin_column:
        fields = [_as_entry_time(fields[0], labels)]
    return EntryFields(fields, model.grid_.start, float(model.time_grid_[-1]))


def _as_entry_time(field: FormField, labels: StudyLabels) -> FormField:
    label = "Age or time at entry" if field.label == "entry" else field.label
    return replace(field, label=label, unit=field.unit or labels.time_unit or "")


def _history_fields(model: RiskModel) -> HistoryFields | None:
    fitted = model.preprocessor_
    if fitted.measurements is None:
        return None
    labels = model.provenance_.labels
    last = max(fitted.landmarks)
    date = None
    if fitted.entry_date_column:
        label = labels.of_column(fitted.entry_date_column).label
        date = FormField(fitted.entry_date_column, label or "Date of entry")
    return HistoryFields(
        as_records=takes_records(fitted),
        measurements=fields_for(fitted.measurements.columns, model),
        events=[FormField.named(code, labels) for code in fitted.event_codes],
        landmarks=(min(fitted.landmarks), last),
        until=last + model.follow_up(last),
        earliest=last - fitted.time_unit,
        entry_date=date,
    )
