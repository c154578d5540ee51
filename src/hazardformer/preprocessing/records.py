"""The log of what happened to people: a person, a time, a code and perhaps a value.

A table of visits, with a column for each measurement, is read as such a log too: each cell is a
record, whose code is its column's name.
"""

import warnings
from collections.abc import Callable, Collection
from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed, refuse
from hazardformer.io import Decimal
from hazardformer.io.columns import MissingCodes, as_numbers, blank_codes, type_columns
from hazardformer.io.text import RESERVED, identifier, label_key, name_key
from hazardformer.preprocessing.input_frames import as_frame
from hazardformer.survival.near_ties import snap

NO_MATCH = "No visit has the id of a person in the cohort. Check the ids."
_BIRTH = "MEDS_BIRTH"  # the code whose time is the date of birth, in the MEDS standard
_AGE = "age at entry"

# The names of each role, the preferred first. The last ones are those of the MEDS standard.
_NAMES = {
    "id": ["id", "subject_id"],
    "time": ["visit_time", "time"],
    "code": ["code"],
    "value": ["value", "numeric_value"],
    "text": ["text_value"],
}


@dataclass(frozen=True)
class RecordColumns:
    """A table's own names for its columns. Without a `code`, it is a table of visits."""

    id: str
    time: str
    code: str | None = None
    value: str | None = None
    text: str | None = None

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """Recognise records by a column `code`, with a value or with nothing else."""
        spelling = {name_key(name): name for name in table.columns}
        found = {}
        for role, names in _NAMES.items():
            present = [spelling[key] for key in map(name_key, names) if key in spelling]
            if present:
                found[role] = present[0]
        for role in ("id", "time"):
            if role not in found:
                raise InputError(
                    f"There is no column {_NAMES[role][0]!r} among the {table.shape[1]} columns. "
                    "Visits need an id and a visit_time. Records need an id, a time and a code."
                )
        has_values = "value" in found or "text" in found
        if "code" in found and (has_values or len(found) == table.shape[1]):
            return cls(**found)
        return cls(found["id"], found["time"])

    def has_static_rows(self, time: pd.Series) -> bool:
        """Tell whether some records have no time and are known from entry on, as MEDS allows.

        In any other table a missing time is an error: the record may be from after a landmark.
        """
        is_meds = self.code is not None and name_key(self.id) == name_key("subject_id")
        return is_meds and time.hasnans and time.dtype.kind not in "mM"

    def measurements(self, table: pd.DataFrame) -> list[str]:
        """Return the columns of a table of visits that hold measurements."""
        keys = (*RESERVED, name_key(self.id), name_key(self.time))
        return [name for name in table.columns if name_key(name) not in keys]


@dataclass(frozen=True)
class CodeRecords:
    """One code's records, sorted by person and time.

    `cells` gives their values as they were written, or None if the log has no values for them.
    If the code `is_column` of a table of visits, an empty cell is no record.
    """

    code: str
    person: np.ndarray
    time: np.ndarray
    cells: Callable[[], pd.Series | None]
    is_column: bool

    @classmethod
    def repeated(cls, code: str, value: Any, times: np.ndarray) -> Self:
        """Return one record with this value for each of as many people as there are `times`."""
        cells = pd.Series([value] * len(times), name=code)
        return cls(code, np.arange(len(times), dtype=np.int32), times, lambda: cells, True)


def records_by_code(
    visits: Any,
    ids: pd.Series,
    landmarks: np.ndarray,
    missing: MissingCodes = (),
    wide: bool = False,
    numeric: Collection[str] | None = None,
) -> dict[str, CodeRecords]:
    """Return what was known of some people at their latest landmark, by the key of each code.

    `ids` and `landmarks` have one entry for each row, and may repeat a person. People are
    numbered in the order of their first row. No later record is kept, so none can have an effect.
    If the table is known to be `wide`, a column `code` is a measurement like any other.
    `numeric` has the keys of codes that training read as numbers. Else the records tell.
    """
    table = as_frame(visits)
    columns = RecordColumns.of(table)
    if wide:
        columns = RecordColumns(columns.id, columns.time)
    row_person, people = pd.factorize(ids)
    latest = np.full(len(people) + 1, -np.inf)  # the last entry is for everyone else
    np.maximum.at(latest, row_person, landmarks)

    person, time = people_and_times(table, people)
    time = snap(time, np.unique(landmarks))
    known = np.flatnonzero(time <= latest[person])

    def of_code(code: str, places: np.ndarray, names: list[str]) -> CodeRecords:
        def cells() -> pd.Series | None:
            if not names:
                return None
            values, *texts = (table[name].iloc[places] for name in names)
            if texts and texts[0].notna().any():
                known_kind = None if numeric is None else name_key(code) in numeric
                values = _number_or_text(values, texts[0], known_kind)
            values = values.rename(code)
            return blank_codes(values.to_frame(), missing)[code] if missing else values

        return CodeRecords(code, person[places], time[places], cells, columns.code is None)

    if columns.code is None:
        known = known[np.lexsort((time[known], person[known]))]
        return {name_key(n): of_code(n, known, [n]) for n in columns.measurements(table)}

    code, names = _codes(table[columns.code])
    known = known[np.lexsort((time[known], person[known], code[known]))]
    value_columns = [name for name in (columns.value, columns.text) if name is not None]
    known = _ties_by_value(known, (code, person, time), table[value_columns])
    groups = np.split(known, np.bincount(code[known], minlength=len(names)).cumsum()[:-1])
    has_value = table[value_columns].notna().any(axis=1).to_numpy()
    by_code = {
        name_key(name): of_code(name, places, value_columns if has_value[places].any() else [])
        for name, places in zip(names, groups, strict=False)
        if len(places)
    }
    if birth := by_code.pop(name_key(_BIRTH), None):
        by_code.setdefault(name_key(_AGE), _age_at_entry(birth))
    return by_code


def _age_at_entry(birth: CodeRecords) -> CodeRecords:
    """Turn records of birth into a measurement at entry, in the unit of the times."""
    ages = pd.Series(-birth.time, name=_AGE)
    return CodeRecords(_AGE, birth.person, np.zeros(len(ages)), lambda: ages, False)


def check_unused_columns(table: pd.DataFrame) -> None:
    """Stop or warn where different things may be about to be pooled into one measurement."""
    columns = RecordColumns.of(table)
    others = [name for name in columns.measurements(table) if name not in astuple(columns)]
    keys = set(map(name_key, others))
    if columns.code is None and "code" in keys:
        raise InputError(
            "The visits have a column 'code' and further columns, but none is called 'value'. For "
            "records, name the column of values 'value', or leave the further columns out. For "
            "visits with a column for each measurement, rename 'code'."
        )
    if columns.code is not None and others:
        warnings.warn(
            f"The records' column {listed(map(repr, others))} is not used. If it changes what "
            "a value means, as a unit does, add its text to the code. Otherwise leave it out.",
            stacklevel=5,
        )
    elif len(keys) > 1 and keys & set(map(name_key, _NAMES["value"])):
        warnings.warn(
            "The visits have a column of values but no column 'code', so all those values count "
            "as one measurement. If another column says what was measured, name it 'code'.",
            stacklevel=5,
        )


def people_and_times(table: pd.DataFrame, people: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Return each record's place among the ids of some `people`, or -1, and its time."""
    columns = RecordColumns.of(table)
    ids = record_ids(table[columns.id])
    person = people.get_indexer(ids.categories).astype(np.int32)[ids.codes]
    if len(table) and len(people) > 1 and (person < 0).all():
        raise InputError(NO_MATCH)
    time = table[columns.time]
    return person, record_times(time.fillna(0) if columns.has_static_rows(time) else time)


def record_ids(column: pd.Series) -> pd.Categorical:
    """Return each record's id in the spelling of `identifier`, which sees each id only once."""
    places, distinct = pd.factorize(column)
    spelled = pd.Categorical(identifier(pd.Series(np.asarray(distinct))))
    codes = np.append(spelled.codes, -1)[places]
    refuse(
        pd.Series(codes < 0, column.index, name=column.name),
        "is missing",
        "Give each visit the id of its person.",
    )
    return pd.Categorical.from_codes(codes, spelled.categories)


def record_times(column: pd.Series, decimal: Decimal | None = None) -> np.ndarray:
    """Return each record's checked time since entry."""
    times = type_columns(column.to_frame(), decimal).iloc[:, 0]
    if times.dtype.kind in "mM":
        raise InputError(
            f"Column {times.name!r} holds dates. Give each visit's time since entry, as "
            "since_entry(visits, entry_dates) returns it."
        )
    times = as_numbers(times, "Give the time since entry.")
    refuse(times.isna(), "is missing", "Give each visit its time since entry.")
    return times.to_numpy()


def _number_or_text(number: pd.Series, text: pd.Series, is_numeric: bool | None) -> pd.Series:
    """Join MEDS's two columns of values. Among numbers, a remark is a missing value."""
    if is_numeric is None:
        is_numeric = 2 * number.count() >= (number.notna() | text.notna()).sum()
    text = text.astype(object)
    if is_numeric:
        text = pd.to_numeric(text, errors="coerce")
    return number.astype(object).where(number.notna(), text).infer_objects()


def _ties_by_value(
    order: np.ndarray, keys: tuple[np.ndarray, ...], values: pd.DataFrame
) -> np.ndarray:
    """Sort records that tie in all `keys` by their values, so that row order has no effect."""
    continues = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
    if not (continues.any() and values.shape[1]):
        return order
    tied = np.flatnonzero(np.append(False, continues) | np.append(continues, False))
    run = np.append(0, (~continues).cumsum())[tied]
    ranks = []
    for _, cells in values.iloc[order[tied]].items():
        if pd.api.types.is_numeric_dtype(cells):
            ranks.append(cells.astype(float).to_numpy())
        else:
            ranks.append(pd.to_numeric(cells.astype(object), errors="coerce").astype(float))
            ranks.append(pd.factorize(label_key(cells), sort=True)[0])
    order = order.copy()
    order[tied] = order[tied][np.lexsort((*ranks[::-1], run))]
    return order


def _codes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Number the codes, and name each. Letter case and spacing do not make another code."""
    places, distinct = pd.factorize(column)
    written = pd.Series(np.asarray(distinct))
    # Text stays as written: "250.0" and "250.00" are two diagnoses, and "Na" is sodium.
    is_text = written.map(lambda code: isinstance(code, str)).astype(bool)
    names = identifier(written).mask(is_text, written.astype(str).str.strip()).replace("", None)
    numbers, _ = pd.factorize(names.map(name_key, na_action="ignore"))
    code = np.append(numbers, -1).astype(np.int32)[places]
    refuse(pd.Series(code < 0, column.index, name=column.name), "is missing", "Give its code.")
    return code, names[numbers >= 0].groupby(numbers[numbers >= 0]).min().tolist()
