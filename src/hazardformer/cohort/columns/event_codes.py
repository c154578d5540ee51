"""Who had which event, from a column of labels or codes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.time_scales import without_codes
from hazardformer.cohort.layout import BLANK, Layout
from hazardformer.cohort.rules import CodingRules
from hazardformer.common.errors import InputError, listed
from hazardformer.common.limits import check_limit
from hazardformer.common.privacy import is_small
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import identifier, label_key, name_key
from hazardformer.survival.outcomes import PLAINLY_CENSORED, Cause, plain_label


@dataclass(frozen=True)
class EventColumn:
    """A column of events, as its distinct values ("levels").

    Attributes
    ----------
    rows : Index
        The numbers of the rows.
    level : ndarray
        Each row's place among the `levels`.
    levels : DataFrame
        For each level: the cell as a `code`, its `label` to show, that label as a `key` to compare,
        the `count` of its rows, and whether it means `censored` or is an `invalid` code.
    """

    name: str
    rows: pd.Index
    level: np.ndarray
    levels: pd.DataFrame

    @classmethod
    def of(cls, table: FileTable, column: pd.Series, layout: Layout) -> Self:
        """Read a column. Among numeric codes, anything but a whole number from 0 is invalid."""
        level, levels = _levels(table, column)
        censored = _means_censored(levels["code"], levels["key"], layout)
        causes = levels["code"].notna() & ~censored
        remedy = f"Check that column {column.name!r} holds the event."
        check_limit("causes", levels["code"][causes].nunique(), remedy)
        numbers = pd.to_numeric(levels["code"], errors="coerce").astype(float)
        counts = levels["count"]
        mostly_numbers = counts[causes & numbers.notna()].sum() > counts[causes].sum() / 2
        invalid = causes & ~((numbers >= 0) & (numbers % 1 == 0)) & mostly_numbers
        levels = levels.assign(censored=censored, invalid=invalid)
        return cls(str(column.name), column.index, level, levels)

    @property
    def labels(self) -> pd.Series:
        """Each row's cause, or 0 for censored. It is missing where a cell is empty or invalid."""
        levels = self.levels
        labels = np.array(list(map(cause_label, levels["label"])), object)
        labels[(levels["code"].isna() | levels["invalid"]).to_numpy()] = None
        labels[levels["censored"].to_numpy()] = 0
        return pd.Series(labels[self.level], self.rows, name=self.name)

    @property
    def invalid(self) -> pd.Series:
        """Marks the rows with an invalid code."""
        return pd.Series(self.levels["invalid"].to_numpy()[self.level], self.rows, name=self.name)


def cause_label(cell: object) -> Cause:
    """Return a cell as a cause. One coded as 0 needs another label, as 0 means censored in `y`."""
    return plain_label(cell) or "event 0"


def read_statuses(table: FileTable, names: list[str], layout: Layout) -> dict[str, EventColumn]:
    """Read the endpoints' statuses. One without any value of `censored` has the usual coding."""
    statuses = {}
    for name in names:
        cells = without_codes(table.frame[[name]], layout)[name]
        status = EventColumn.of(table, cells, layout)
        if not status.levels["censored"].any():
            status = EventColumn.of(table, cells, layout.having(censored=[]))
        statuses[name] = status
    return statuses


def causes_of_endpoint(labels: pd.Series, name: Cause) -> pd.Series:
    """Name a status's events after its endpoint. Several codes stay apart: death 1, death 2."""
    codes = set(labels.dropna().unique()) - {0}
    causes = {code: plain_label(name) if len(codes) == 1 else f"{name} {code}" for code in codes}
    return labels.map(causes | {0: 0}).astype(object)


def composite_names(
    cause_names: Mapping[int | str, str], causes: Iterable[Cause]
) -> dict[str, str]:
    """Return the name for each code that shares it with another code, or with one of the causes."""
    names = {str(cause).casefold(): str(cause) for cause in causes}
    names |= {str(code).casefold(): name for code, name in cause_names.items()}
    sharing = Counter(names.values())
    return {code: name for code, name in names.items() if sharing[name] > 1}


def with_composites(y: pd.DataFrame, cause_names: Mapping[int | str, str]) -> pd.DataFrame:
    """Make one cause of those that have the same name."""
    causes = [label for label in y["event"].unique() if label != 0]
    names = composite_names(cause_names, causes) if cause_names else {}
    if not names:
        return y
    labels = {cause: plain_label(names.get(str(cause).casefold(), cause)) for cause in causes}
    return y.assign(event=y["event"].map(labels | {0: 0}))


def events_as_text(table: FileTable, column: pd.Series, layout: Layout) -> pd.Series:
    """Return the value labels, but keep a code where it alone says that the level is censored."""
    level, levels = _levels(table, column)
    censored = _means_censored(levels["code"], levels["key"], layout)
    keeps_code = censored & ~_means_censored(levels["key"], levels["key"], layout)
    if not layout.censored:  # a code 0 that is labelled "dead" must still raise its finding
        keeps_code &= ~has_label(levels, CodingRules.EVENT_LABEL)
    spelled = levels["label"].mask(keeps_code, levels["code"])
    return pd.Series(spelled.array.take(level), column.index, name=column.name)


def match_causes(y: pd.DataFrame, causes: list[Cause]) -> pd.DataFrame:
    """Spell the events of `y` as `causes` does, and refuse labels that cannot be the same."""
    cause_of_key = dict(zip(label_key(pd.Series(causes, dtype=object)), causes, strict=True))
    labels = y["event"].unique()
    key_of_label = dict(zip(labels, label_key(pd.Series(labels, dtype=object)), strict=True))
    unknown = [
        label for label, key in key_of_label.items() if label != 0 and key not in cause_of_key
    ]
    absent = cause_of_key.keys() - key_of_label.values()
    if 0 in causes or (unknown and absent):
        events = showable_labels(y["event"].value_counts().drop(0, errors="ignore"))
        raise InputError(
            f"The causes {listed(causes)} do not match the events {listed(events)}. "
            "Use the same labels in both files. The code 0 means censored, and is not a cause."
        )
    spelling = {label: cause_of_key.get(key, label) for label, key in key_of_label.items()}
    return y.assign(event=y["event"].map(spelling))


def declared_censored(layout: Layout) -> list[str]:
    """Return the keys of the values that the user says mean censored."""
    keys = label_key(pd.Series(layout.censored, dtype=object)).fillna(BLANK).tolist()
    if "false" in keys:
        keys += CodingRules.NO
    if "true" in keys:
        keys += CodingRules.YES
    return keys


def has_label(levels: pd.DataFrame, pattern: str) -> pd.Series:
    """Mark the levels whose label has a pattern."""
    return levels["key"].astype(object).str.contains(pattern, na=False).astype(bool)


def says_event_free(label: str) -> bool:
    """Tell whether a label or a column's name says that there was no event, as "lost" does."""
    return bool(re.search(CodingRules.EVENT_FREE_LABEL, name_key(label)))


def showable_labels(counts: pd.Series) -> list:
    """Return the labels that a message may show: plain codes, and those that enough people have."""
    plain = "|".join([r"-?\d", *CodingRules.NO, *CodingRules.YES])
    is_plain = label_key(counts.index.to_series()).str.fullmatch(plain)
    return list(counts.index[is_plain.to_numpy(bool) | ~is_small(counts)])


def _levels(table: FileTable, column: pd.Series) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each row's level, and each level's `code`, `label`, `key` and `count`."""
    level, distinct = pd.factorize(column, use_na_sentinel=False)
    cells = pd.Series(distinct, name=column.name)
    code = label_key(cells).str.replace(r",0+$", "", regex=True)  # 1,0 with a decimal comma
    shown = table.labelled(cells)
    if column.name not in table.labels:
        shown = identifier(shown).mask(code.str.isdigit(), code)
    levels = pd.DataFrame({"code": code, "label": identifier(shown), "key": label_key(shown)})
    levels["count"] = np.bincount(level, minlength=len(levels))
    commonest = levels.sort_values(["count", "label"]).groupby("key")["label"].transform("last")
    return level, levels.assign(label=commonest)


def _means_censored(codes: pd.Series, keys: pd.Series, layout: Layout) -> pd.Series:
    """Mark the levels that the settings, or else the usual conventions, make censored."""
    declared = declared_censored(layout) or list(PLAINLY_CENSORED)
    return codes.isin(declared) | keys.isin(declared) | (codes.isna() & (BLANK in declared))
