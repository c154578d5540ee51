"""The settings that say how a cohort file is laid out."""

from typing import Any, Self

from pydantic import field_validator, model_validator

from hazardformer.common.strict import Strict
from hazardformer.io.dates import DateOrder
from hazardformer.io.numbers import Decimal

INVERSE = "1/"  # before the column of `weight`, if it holds the chance of being sampled


class Layout(Strict):
    """Which column is which. `conf/base/parameters.yml` explains each setting."""

    id: str | None = None
    time: str = "time"
    event: str = "event"
    censored: list[bool | int | str] = []  # YAML reads No as False
    entry: str | None = None
    origin: str | None = None
    last_contact: str | None = None
    cause_dates: dict[int | str, str] = {}
    weight: str | None = None
    cluster: str | None = None
    where: dict[str, bool | int | float | str] = {}
    drop_incomplete: bool = False
    covariates: list[str] | None = None
    exclude: list[str] = []
    keep: list[str] = []
    categorical: list[str] = []
    missing: list[float | str] | dict[str, list[float | str]] = []
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None
    encoding: str | None = None
    by: list[str] = []
    score: dict[int | str, str] = {}
    visit_time: str = "visit_time"
    landmark: list[float] = []

    @field_validator("time", "cluster", mode="before")
    @classmethod
    def _as_on_the_command_line(cls, value: Any) -> Any:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value

    @model_validator(mode="after")
    def _dates_go_together(self) -> Self:
        dates = [self.last_contact, self.cause_dates]
        if any(dates) and not (all(dates) and (self.entry or self.origin)):
            raise ValueError("outcomes as dates need all of entry, last_contact and cause_dates")
        return self

    @property
    def outcome_columns(self) -> list[str]:
        """The names that the columns of the time and the event may have."""
        if self.last_contact:
            return [self.last_contact, *self.cause_dates.values()]
        return [*_parts(self.time), self.event]

    @property
    def design_columns(self) -> list[str]:
        """The names that the columns of the study's design may have."""
        weight = self.weight and self.weight.removeprefix(INVERSE)
        named = [self.entry, self.origin, self.weight, weight, *_parts(self.cluster), *self.where]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def reported_columns(self) -> list[str]:
        """The columns of subgroups and of existing scores."""
        return list(dict.fromkeys([*self.by, *self.score.values()]))

    def having(self, **settings: Any) -> Self:
        """Return a copy with these settings."""
        return self.model_copy(update=settings)


def _parts(names: str | None) -> list[str]:
    """A setting with commas names one column, or else several."""
    return list(dict.fromkeys([names, *names.split(",")])) if names else []
