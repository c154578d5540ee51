"""A log of records from a file, held compactly: each id, code and text is stored only once."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from hazardformer.cohort.columns.covariate_columns import with_decimal
from hazardformer.cohort.histories.moments import Calendar, Moments, times_since_entry
from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import listed, refuse
from hazardformer.io import Decimal
from hazardformer.io.columns import as_numbers, stray_text
from hazardformer.io.file_table import FileTable
from hazardformer.io.number_text import is_number, parse_numbers, plain_numbers
from hazardformer.io.text import TEXT, identifier, is_missing_marker, name_key, name_keys, tidy
from hazardformer.preprocessing.records import RecordColumns

MEDS_ID = "subject_id"
_BOUND = r"^[<>≤≥]=? ?"  # before the limit of a laboratory's range, as in <5


@dataclass(frozen=True)
class Log:
    """Records before they are matched with people.

    Attributes
    ----------
    frame : DataFrame
        `id`, `code` and `text_value` as categories, and `value`. The index is the file's row.
    times : Moments
        When each record was made. A fact that always holds, such as the sex, has no time.
    columns : RecordColumns
        The file's own names for its columns.
    unused : list of str
        Its other columns.
    """

    frame: pd.DataFrame
    times: Moments
    columns: RecordColumns
    unused: list[str]
    notes: list[str]

    @classmethod
    def of(cls, parts: Iterable[FileTable], columns: RecordColumns, layout: Layout) -> Self:
        """Convert a file part by part, so that its text is never all in memory."""
        compact: list[dict] = []
        times = []
        notes: list[str] = []
        for part in parts:
            layout = layout if compact else with_decimal(layout, part)
            compact.append(_compact(part.frame, columns, layout.decimal))
            times.append(Moments.of(part.frame[columns.time], layout, notes))
            unused = [name for name in part.frame if name not in vars(columns).values()]
        notes = [*part.notes, *notes]
        if unused:
            notes.append(f"Of the records, column {listed(map(repr, unused))} is not used.")

        moments = Moments.joined(times)
        joined = {name: _joined([own.pop(name) for own in compact]) for name in list(compact[0])}
        frame = pd.DataFrame(joined, moments.values.index, copy=False)
        self = cls(frame, moments, columns, unused, notes)
        self._refuse_undated()
        return self

    @property
    def codes(self) -> pd.Index:
        """The distinct codes."""
        return self.frame["code"].cat.categories

    def of_people(self, ids: pd.Index, calendar: Calendar | None) -> pd.DataFrame:
        """Return these people's records, with the `visit_time` since entry. A fact has time 0.

        The records come person by person, in order of time.
        """
        order, starts = self._by_person
        found = self.frame["id"].cat.categories.get_indexer(ids)
        counts = np.where(found < 0, 0, np.diff(starts)[found])
        rows = (starts[found] - (counts.cumsum() - counts)).repeat(counts)
        rows += np.arange(len(rows))
        rows = order[rows]
        person = np.arange(len(ids), dtype=np.int32).repeat(counts)

        moments = replace(self.times, values=self.times.values.take(rows))
        columns = {
            "id": pd.Categorical.from_codes(person, pd.Index(ids, name=None)),
            "visit_time": np.nan_to_num(times_since_entry(moments, calendar, person)),
        }
        columns |= {name: self.frame[name].array[rows] for name in self.frame.columns[1:]}
        return pd.DataFrame(columns, moments.values.index, copy=False)

    @cached_property
    def _by_person(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the records by person and time, and where each person's start."""
        ids = self.frame["id"].cat
        order = np.lexsort((self.times.values.to_numpy(), ids.codes)).astype(np.int32)
        return order, np.append(0, np.bincount(ids.codes, minlength=len(ids.categories)).cumsum())

    def _refuse_undated(self) -> None:
        """Outside MEDS, a code that has times elsewhere is no fact: it may have come later."""
        undated = self.times.values.isna()
        if undated.any() and name_key(self.columns.id) != name_key(MEDS_ID):
            code = self.frame["code"].cat.codes.to_numpy()
            has_times = np.bincount(code, ~undated) > 0
            remedy = "Give each record its time. It may be empty only if its code never has one."
            refuse(undated & has_times[code], "is missing", remedy)


def _compact(frame: pd.DataFrame, columns: RecordColumns, decimal: Decimal | None) -> dict:
    ids = _as_categories(frame[columns.id], identifier)
    refuse(ids.isna(), "is missing", "Give each record the id of its person.")
    codes = _as_categories(frame[columns.code], code_text)
    refuse(codes.isna(), "is missing", "Give each record its code.")
    nothing = pd.Series(np.nan, frame.index)
    value, text = _values(frame[columns.value] if columns.value else nothing, decimal)
    if columns.text:
        number_as_text, other_text = _values(frame[columns.text], decimal)
        value = value.fillna(number_as_text)
        if text.notna().any():
            other_text = _as_categories(other_text.astype(TEXT).fillna(text.astype(TEXT)), tidy)
        text = other_text
    return {"id": ids, "code": codes, "value": value, "text_value": text}


def code_text(codes: pd.Series) -> pd.Series:
    """Spell codes as they are written: "Na" is sodium, and "250.0" is not "250"."""
    if codes.dtype.kind in "iuf":
        return identifier(codes)
    text = codes.astype(TEXT).str.strip()
    return text.mask(text == "")


def _as_categories(column: pd.Series, spell: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Return a column as categories of text. The function `spell` sees each value only once."""
    places, distinct = pd.factorize(column)
    numbers, names = pd.factorize(spell(pd.Series(np.asarray(distinct))))
    codes = np.append(numbers, -1)[places]
    categories = pd.Categorical.from_codes(codes, pd.Index(names, dtype=object))
    return pd.Series(categories, column.index, name=column.name)


def _values(column: pd.Series, decimal: Decimal | None) -> tuple[pd.Series, pd.Series]:
    """Split a column into its numbers, and its other text as categories."""
    remedy = "Correct it, or leave it empty."
    numbers = column if column.dtype.kind in "biuf" else plain_numbers(column, decimal)
    if numbers is not None:
        no_text = pd.Categorical.from_codes(np.full(len(column), -1), pd.Index([], dtype=object))
        return as_numbers(numbers.astype(float), remedy), pd.Series(no_text, column.index)
    text = _as_categories(column, tidy)
    first = text.dropna().drop_duplicates().astype(TEXT)  # with the rows for any message
    written = first[is_number(first, decimal or ".,")]
    parsed = parse_numbers(written, decimal)
    if parsed is None:  # both decimal marks occur
        written = written[is_number(written, ".")]
        parsed = parse_numbers(written, ".")
    places = pd.Index(written).get_indexer(text.cat.categories)
    value = np.append(np.append(np.asarray(parsed), np.nan)[places], np.nan)[text.cat.codes]
    others = text.cat.remove_categories([*written, *first[is_missing_marker(first)]])
    return as_numbers(pd.Series(value, column.index, name=column.name), remedy), others


def _joined(parts: list[pd.Series]) -> np.ndarray | pd.Categorical:
    if parts[0].dtype == "category":
        return union_categoricals(parts, sort_categories=True)
    return np.concatenate(parts)


def has_code(records: pd.DataFrame, names: Iterable[str]) -> np.ndarray:
    """Mark the records of these codes, in any spelling."""
    codes = records["code"].cat
    return np.asarray(codes.categories.map(name_key).isin(name_keys(names)))[codes.codes]


def without_missing_codes(records: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Remove the values that stand for a missing one. Their records stay."""
    declared = layout.missing
    by_code: Mapping = declared if isinstance(declared, dict) else {None: declared}
    for code, values in by_code.items():
        if not values:
            continue
        own = True if code is None else has_code(records, [code])
        cells = pd.Series(values, dtype=object)
        text = records["text_value"]
        words = text.cat.categories[text.cat.categories.map(name_key).isin(name_keys(cells))]
        numbers = pd.to_numeric(cells, errors="coerce").dropna()
        records = records.assign(
            value=records["value"].mask(own & records["value"].isin(numbers)),
            text_value=text.mask(own & text.isin(words)),
        )
    return records


def with_one_kind_of_value(
    records: pd.DataFrame, decimal: Decimal | None, numeric: Collection[str] | None = None
) -> tuple[pd.DataFrame, int]:
    """Give each code either numbers or text, and count the records whose text is lost.

    In a `numeric` code, a bound such as <5 counts as 5, and other text as missing. In any other,
    such as grades 1, 2 and 3a, numbers become text. By default a code is judged like a column.
    """
    code = records["code"].cat.codes.to_numpy()
    has_text = records["text_value"].notna().to_numpy()
    has_number = records["value"].notna().to_numpy()
    stray = np.zeros(len(records), bool)
    if has_text.any():
        is_mixed = ((np.bincount(code, has_text) > 0) & (np.bincount(code, has_number) > 0))[code]
        if numeric is None:
            by_code = records[is_mixed].groupby("code", observed=True)
            numeric = [name for name, own in by_code if stray_text(_as_text(own)).any()]
        is_numeric = has_code(records, numeric)
        stray = has_text & is_numeric
        text = records["text_value"].cat
        bare = pd.Series(text.categories, dtype=TEXT).str.replace(_BOUND, "", regex=True)
        bounds = _values(bare, decimal or ".")[0].to_numpy()[text.codes]
        graded = is_mixed & ~is_numeric
        grades = _as_text(records[graded]).astype(object)
        words = text.add_categories(pd.Index(grades.dropna().unique()).difference(text.categories))
        words[graded] = grades.to_numpy(na_value=np.nan)
        records = records.assign(
            value=records["value"].mask(stray & ~has_number, bounds).mask(graded),
            text_value=words.mask(stray),
        )
    if records["text_value"].isna().all():
        records = pd.DataFrame({n: c for n, c in records.items() if n != "text_value"}, copy=False)
    return records, int((stray & ~has_number).sum())


def _as_text(records: pd.DataFrame) -> pd.Series:
    """Return each record's number, or else its text."""
    return identifier(records["value"]).fillna(records["text_value"].astype(TEXT))
