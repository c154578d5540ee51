"""The rows to read, in a file that holds more than one cohort or endpoint."""

import re

import pandas as pd

from hazardformer.cohort.columns.ids import ID_NAME
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.questions import Answer, Question, option
from hazardformer.common.errors import InputError, listed
from hazardformer.common.privacy import is_small
from hazardformer.io.tables import Table
from hazardformer.io.text import find_columns, identifier, label_key, name_key

_ENDPOINT = re.compile(r"param( ?cd)?|etype|end ?point( ?(name|type|code))?|outcome ?(name|type)")


def chosen_rows(table: Table, layout: Layout) -> dict[str, pd.Series]:
    """Return the rows that meet each condition of `where`, by its step in the flow."""
    chosen = {}
    for given, value in layout.where.items():
        (name,) = find_columns(table.frame, [given], "Check --where.")
        cells, wanted = table.frame[name], label_key(pd.Series([value], dtype=object))
        rows = label_key(cells).isin(wanted)
        if name in table.labels:
            rows |= label_key(table.labelled(cells, each=True)).isin(wanted)
        chosen[f"With {name} = {value}"] = rows
    return chosen


def check_chosen(chosen: dict[str, pd.Series]) -> None:
    if chosen and not pd.DataFrame(chosen).all(axis=1).any():
        raise InputError(f"There is no row {' and '.join(chosen).lower()}. Check --where.")


def names_endpoints(name: str) -> bool:
    return bool(_ENDPOINT.fullmatch(name_key(name)))


def ask_for_one_endpoint(table: Table, ids: pd.Series, layout: Layout) -> None:
    """Ask which endpoint is meant, if a person has a row for each, as in CDISC's ADTTE."""
    taken = set(map(name_key, [*layout.outcome_columns, *layout.keep]))
    names = [n for n in table.frame if names_endpoints(n) and name_key(n) not in taken]
    for name in sorted(names, key=len, reverse=True):  # PARAMCD before PARAM
        endpoints = identifier(table.labelled(table.frame[name]))
        counts = endpoints.value_counts().sort_index()
        if len(shown := list(counts.index[~is_small(counts)])) < 2:
            continue
        named = (cells for n, cells in table.frame.items() if ID_NAME.fullmatch(name_key(n)))
        for people in (ids, *named):
            pairs = pd.DataFrame({"id": people, "endpoint": endpoints})
            if people.duplicated().mean() > 0.2 and not pairs.duplicated().any():
                first, *others = (Answer(where=layout.where | {name: each}) for each in shown)
                raise Question(
                    f"People have a row for each endpoint in column {name!r}: {listed(shown, 20)}. "
                    f"Choose one (--where {name}=...). To pool them as one outcome, give "
                    f"{option('keep', name)}.",
                    others=others,
                    **first,
                )
