"""A history as a table with a row for each person, to check it for leaks and for changes."""

import numpy as np
import pandas as pd

from hazardformer.cohort.histories.visits_file import person_of
from hazardformer.preprocessing.records import RecordColumns


def is_log(visits: pd.DataFrame) -> bool:
    """Tell a cohort's log of records from its table of visits."""
    return RecordColumns.of(visits).code is not None


def commonest_codes(log: pd.DataFrame, ids: pd.Index, most: int, fewest_people: int = 1) -> list:
    """Return the codes that the largest numbers of these people have."""
    person = person_of(log, ids)
    codes = log["code"].cat
    own = person >= 0
    pairs = pd.unique(codes.codes.to_numpy(np.int64)[own] * len(ids) + person[own])
    people = np.bincount(pairs // max(len(ids), 1), minlength=len(codes.categories))
    order = np.argsort(-people, kind="stable")[:most]
    return codes.categories[order[people[order] >= fewest_people]].tolist()


def one_record_each(log: pd.DataFrame, ids: pd.Index, codes: list, keep: str) -> pd.DataFrame:
    """Return each person's "first" or "last" record of each of these codes.

    A cohort's log is in order of time for each person. In the result, `id` is a position in `ids`.
    """
    person = person_of(log, ids)
    code = pd.Index(codes).get_indexer(log["code"].cat.categories)[log["code"].cat.codes]
    rows = np.flatnonzero((person >= 0) & (code >= 0))
    pairs = pd.Series(code[rows] * len(ids) + person[rows])
    rows = rows[~pairs.duplicated(keep).to_numpy()]
    return log.iloc[rows].assign(id=person[rows])


def values_by_code(records: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    """Spread `one_record_each` into a column for each code. An event that happened is 1."""
    columns = {}
    for code, own in records.groupby("code", observed=True):
        values = own["value"]
        if "text_value" in own and own["text_value"].count() > values.count():
            values = own["text_value"].astype(object)
        elif not values.count():
            values = values.fillna(1.0)
        columns[code] = values.set_axis(own["id"]).reindex(range(len(ids))).set_axis(ids)
    return pd.DataFrame(columns, ids)
