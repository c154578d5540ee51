"""What censoring may depend on: all that is known of a person when their risk is predicted."""

from typing import Protocol

import pandas as pd

from hazardformer.survival.censoring_terms import is_numeric

DATE_OF_ENTRY = "date of entry"


class ScoredPeople(Protocol):
    """The parts of a `Cohort` that a model of censoring reads."""

    @property
    def X(self) -> pd.DataFrame: ...
    @property
    def visits(self) -> pd.DataFrame | None: ...
    @property
    def landmark(self) -> float | None: ...
    @property
    def entry_date(self) -> pd.Series | None: ...


def censoring_predictors(people: ScoredPeople) -> pd.DataFrame:
    """Return the covariates, the history up to the landmark, and the date of entry, by id."""
    columns: dict[str, pd.Series] = {}
    if people.visits is not None and people.landmark is not None:
        visits = people.visits
        known = (visits["visit_time"] <= people.landmark) & visits["id"].isin(people.X.index)
        columns |= _history(visits[known].sort_values("visit_time", kind="stable"))
    if people.entry_date is not None:
        columns[DATE_OF_ENTRY] = people.entry_date
    return people.X.assign(**columns)


def _history(visits: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the last value of each measurement, and the least-squares slope of each number."""
    person = visits["id"]
    columns = {}
    for name, values in visits.drop(columns=["id", "visit_time"]).items():
        columns[f"{name} (last value)"] = values.groupby(person).last()
        if is_numeric(values):
            columns[f"{name} (slope)"] = _slope(values, visits["visit_time"], person)
    return columns


def _slope(values: pd.Series, time: pd.Series, person: pd.Series) -> pd.Series:
    """Return each person's slope over time. It is missing without values at two times."""
    time = time.where(values.notna())
    values = pd.to_numeric(values).astype(float)
    by_person = time.groupby(person)
    centred_time = time - by_person.transform("mean")
    change = values - values.groupby(person).transform("first")
    slope = (centred_time * change).groupby(person).sum() / (centred_time**2).groupby(person).sum()
    return slope.where(by_person.max() > by_person.min())
