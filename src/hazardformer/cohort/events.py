"""Each person's id, time and event, from labels, codes or dates."""

import numpy as np
import pandas as pd

from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import InputError, listed, refuse
from hazardformer.common.limits import check_limit
from hazardformer.io.columns import as_numbers, blank_codes, type_columns
from hazardformer.io.dates import parse_dates
from hazardformer.io.tables import Table
from hazardformer.io.text import (
    find_columns,
    identifier,
    label_key,
    name_key,
    one_spelling,
    tidy,
)
from hazardformer.survival.outcomes import check_times, plain_label

_PLAINLY_CENSORED = ["0", "false", "censored", "censor"]


def has_ids(frame: pd.DataFrame, name: str | None) -> bool:
    """Tell whether ids come from a column, and not from counting the rows."""
    return name_key(name or "id") != "id" or "id" in map(name_key, frame.columns)


def read_ids(frame: pd.DataFrame, name: str | None, first: int = 1) -> pd.Series:
    """Return the ids as text. Without a column named or called `id`, count from `first`."""
    if not has_ids(frame, name):
        return identifier(pd.Series(range(first, first + len(frame)), frame.index, name="id"))
    ids = identifier(frame[find_columns(frame, [name or "id"], "Name the id column (--id).")[0]])
    refuse(ids.isna(), "is missing", "Give each person an id.")
    refuse_repeats(ids)
    return ids


def refuse_repeats(ids: pd.Series) -> None:
    """Refuse an id that stands in more than one row."""
    refuse(
        ids.duplicated(keep=False),
        "repeats an id",
        "Keep one row a person; repeated measurements go in --visits.",
    )


def read_outcomes(table: Table, layout: Layout) -> tuple[pd.DataFrame, list[str]]:
    """Return `time` and `event`, where 0 is censored, and notes for the report."""
    remedy = (
        "Name the outcome's columns (--time and --event, or --entry, --last-contact and "
        "--cause-date)."
    )
    names = find_columns(table.frame, layout.outcome_columns, remedy)
    if layout.cause_dates:
        return _from_dates(table.frame[list(dict.fromkeys(names))], names, layout)
    if names[0] == names[1]:
        raise InputError(f"The time and the event are both column {names[0]!r}. {remedy}")
    time = type_columns(table.frame[names[:1]], layout.decimal)[names[0]]
    if time.dtype.kind != "M":
        time = as_numbers(time, "Correct the time, or remove the row.")
    return pd.DataFrame({"time": check_times(time), "event": _events(table, names[1], layout)}), []


def _events(table: Table, name: str, layout: Layout) -> pd.Series:
    """Return the user's labels, with 0 for censored."""
    codes = label_key(table.frame[name]).str.replace(r",0+$", "", regex=True)
    refuse(codes.isna(), "is missing", "Give each person an event, or the code for censored.")
    labels = one_spelling(table.labelled(table.frame[name]))
    declared = label_key(pd.Series(layout.censored or _PLAINLY_CENSORED, dtype=object))
    censored = codes.isin(declared) | label_key(labels).isin(declared)
    causes = codes[~censored]
    check_limit("causes", causes.nunique(), f"Check that column {name!r} holds the event.")
    numbers = pd.to_numeric(causes, errors="coerce").astype(float)
    if numbers.count() > len(causes) / 2:
        refuse(~((numbers >= 0) & (numbers % 1 == 0)), "is not an event code", "Correct it.")
    nobody = declared.isin(["0", "none"]) if layout.censored else causes.isin(["1", "true"])
    if not (censored.any() or nobody.all()):
        raise InputError(
            f"Column {name!r} holds {listed(sorted(labels.unique()), 20)}, and it is ambiguous "
            "which means censored. Name it with `censored` (--censored), or give 'none'."
        )
    if name not in table.labels:
        labels = labels.mask(codes.str.isdigit(), codes)
    spelled = {label: plain_label(label) or "event 0" for label in labels.unique()}
    return labels.astype(object).map(spelled).astype(object).mask(censored, 0).infer_objects()


def _from_dates(
    frame: pd.DataFrame, names: list[str], layout: Layout
) -> tuple[pd.DataFrame, list[str]]:
    """Count days from entry to the first event. On one day, the cause listed first wins."""
    texts = {str(name): tidy(column) for name, column in blank_codes(frame, layout.missing).items()}
    dates = parse_dates(texts, layout.date_order)
    entry, last_contact, *by_cause = (dates[name] for name in names)
    refuse(entry.isna(), "is missing", "Give each person an entry date, or remove the row.")
    for later in (last_contact, *by_cause):
        refuse(
            (later < entry).rename(later.name),
            "is before the entry date",
            "Correct it, or remove those who had the event before entry.",
        )
    days = np.column_stack([(date - entry).dt.days.fillna(np.inf) for date in by_cause])
    first, followed = days.min(1), (last_contact - entry).dt.days
    seen = np.isfinite(first)
    refuse(
        followed.isna() & ~seen, "is missing", "Those without an event need a date of last contact."
    )
    labels = np.array([0, *map(plain_label, layout.cause_dates)], object)
    y = pd.DataFrame(
        {"time": followed.mask(seen, first), "event": labels[seen * (1 + days.argmin(1))]}
    )
    counts = {
        "people had two events on one day: the cause listed first counts.": (
            seen & ((days == first[:, None]).sum(1) > 1)
        ).sum(),
        "events are dated after the last contact, and count. If people are traced for some "
        "causes only, those causes' risks are too high.": (seen & (first > followed)).sum(),
    }
    notes = [f"{count:,} {what}" for what, count in counts.items() if count]
    return y, ["Times are days since entry.", *notes]
