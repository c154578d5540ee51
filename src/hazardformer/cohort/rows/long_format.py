"""A row for each visit or period, with the person's outcome on all of them or on the last."""

from contextlib import suppress

import pandas as pd

from hazardformer.cohort.columns.times import is_age, read_scale
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.questions import Question, option
from hazardformer.cohort.rows.start_stop import since_first
from hazardformer.common.errors import InputError, refuse
from hazardformer.io.tables import Table
from hazardformer.io.text import find_columns, name_key


def repeats_outcomes(y: pd.DataFrame, ids: pd.Series) -> bool:
    """Tell whether many ids have several rows, each time with the same outcome."""
    again = ids.notna() & ids.duplicated()
    if again.sum() < 5 or y["time"][again].nunique() < 2:
        return False
    return bool(y.assign(id=ids).duplicated()[again].all())


def counts_periods(y: pd.DataFrame, ids: pd.Series) -> bool:
    """Tell whether rows are periods without a start: many events, each on a person's last row."""
    if "entry" in y or ids.is_unique or y[["time"]].assign(id=ids).duplicated().any():
        return False
    last, event = y["time"] == y["time"].groupby(ids).transform("max"), y["event"] != 0
    return bool((event & ids.duplicated(keep=False)).sum() >= 10 and not (event & ~last).any())


def join_periods(y: pd.DataFrame, ids: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    """Return each person's last outcome on their first row, and from when each row is known."""
    times = y["time"].groupby(ids)
    first, last = times.idxmin().to_numpy(), times.idxmax().to_numpy()
    joined = y.loc[first].assign(**{name: y[name][last].array for name in ("time", "event")})
    return joined.sort_index(), y["time"].mask(y.index.isin(first), 0)


def has_visit_times(table: Table, layout: Layout) -> bool:
    return name_key(layout.visit_time) in map(name_key, table.frame.columns)


def visit_times(table: Table, ids: pd.Series, layout: Layout) -> pd.Series:
    """Return each row's time since entry. Dates and ages count from the person's first row."""
    (name,) = find_columns(table.frame, [layout.visit_time], "Check --visit-time.")
    scale = read_scale(table, [name], layout)
    when = scale.values[name]
    refuse(when.isna(), "is missing or not a time", "Give each visit its time.")
    return since_first(when, ids) if scale.calendar or is_age(name) else when


def ask_for_visit_times(table: Table, ids: pd.Series, layout: Layout) -> None:
    """Offer the column that tells a person's rows apart in time, if there is one."""
    head, fit = Table(table.frame.head(5000)), {}
    ids = ids.head(5000)
    for name in head.frame.columns:
        with suppress(InputError):
            when = visit_times(head, ids, layout.having(visit_time=name))
            steps, first = when.groupby(ids).diff().dropna(), when.groupby(ids).min()
            if len(steps) and (steps != 0).mean() > 0.95 and (first == first.min()).mean() > 0.8:
                fit[name] = (first.min() == 0, not is_age(name), when.nunique())
    if fit:
        name = max(fit, key=fit.__getitem__)
        raise Question(
            f"Column {ids.name!r} repeats an id with the same outcome, so the rows look like "
            f"visits. Name the column of their times ({option('visit_time', name)}): each person "
            "then counts once, with the values of their first row. If each row is a record of its "
            f"own, give {option('cluster', ids.name)}.",
            visit_time=name,
        )
