"""The settings that say how a cohort file is laid out."""

from typing import Self

from pydantic import model_validator

from hazardformer.common.strict import Strict
from hazardformer.io.dates import DateOrder
from hazardformer.io.numbers import Decimal


class Layout(Strict):
    """Which column is which. `conf/base/parameters.yml` explains each setting."""

    id: str | None = None
    time: str = "time"
    event: str = "event"
    censored: list[int | str] = []
    entry: str | None = None
    last_contact: str | None = None
    cause_dates: dict[int | str, str] = {}
    covariates: list[str] | None = None
    exclude: list[str] = []
    keep: list[str] = []
    categorical: list[str] = []
    missing: list[float | str] | dict[str, list[float | str]] = []
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None
    visit_time: str = "visit_time"
    landmark: list[float] = []

    @model_validator(mode="after")
    def _dates_go_together(self) -> Self:
        if len({bool(self.entry), bool(self.last_contact), bool(self.cause_dates)}) > 1:
            raise ValueError("outcomes as dates need all of entry, last_contact and cause_dates")
        return self

    @property
    def outcome_columns(self) -> list[str]:
        """The columns that the time and the event come from."""
        if self.entry and self.last_contact:
            return [self.entry, self.last_contact, *self.cause_dates.values()]
        return [self.time, self.event]
