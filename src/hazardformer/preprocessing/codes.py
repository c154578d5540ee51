"""What each code of a log is: a measurement, which has values, or an event, which just happens."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from hazardformer.common.limits import LIMITS
from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.io.columns import is_free_text
from hazardformer.io.text import label_key, name_key
from hazardformer.preprocessing.encoder import Category, Encoder, Number, typed_covariates
from hazardformer.preprocessing.records import CodeRecords

_NEGATIONS = ["0", "false", "no", "n"]  # as the value of an event, these say that it did not happen


def learn_codes(records: Mapping[str, CodeRecords]) -> tuple[Encoder, list[str]]:
    """Return the coding of the measurements, and the names of the events.

    A code whose value is always the same, such as a diagnosis marked by 1, is an event. So is a
    measurement that is not among the commonest. A code of few people is left out: nothing can be
    learned about it, and its name is saved with the model.
    """
    people = {key: len(np.unique(own.person)) for key, own in records.items()}
    common = [
        key for key in sorted(records) if records[key].is_column or people[key] >= SMALLEST_CELL
    ]
    common = sorted(common, key=people.__getitem__, reverse=True)[: LIMITS["codes"]]
    measurements: dict[str, Number | Category] = {}
    events = {}
    for key in common:
        own = records[key]
        column = None if len(measurements) == LIMITS["measurements"] else _measurement(own)
        if column is not None:
            measurements[key] = column
        elif len(np.unique(own.person[_happened(own)])) >= SMALLEST_CELL:
            events[key] = own.code
    encoder = Encoder([measurements[key] for key in sorted(measurements)], [])
    return encoder, [events[key] for key in sorted(events)]


def read_codes(
    records: Mapping[str, CodeRecords], measurements: Encoder, events: list[str]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the people, times and values of each measurement, and then of each event."""
    columns = dict(zip(measurements.names, measurements.columns, strict=True))
    for code in (*columns, *events):
        own = records.get(name_key(code))
        if own is None:
            yield np.empty(0, np.int32), np.empty(0), np.empty(0)
            continue
        value = np.full(len(own.time), np.nan)
        if code in columns:
            cells = own.cells()
            if cells is not None:
                encoder = Encoder([columns[code]], [])
                value = encoder.read(cells.to_frame(), strict=own.is_column)[0][:, 0]
            kept = ~np.isnan(value) | (not own.is_column)
        else:
            kept = _happened(own)
        yield own.person[kept], own.time[kept], value[kept]


def _measurement(records: CodeRecords) -> Number | Category | None:
    """Return the coding of a code's values, unless they do not vary or are free text."""
    cells = records.cells()
    if cells is None:
        return None
    frame = typed_covariates(cells.to_frame())
    distinct = frame.iloc[:, 0].dropna().drop_duplicates()
    if len(distinct) < 2 or (distinct.dtype.kind != "f" and label_key(distinct).nunique() < 2):
        return None
    if not records.is_column and is_free_text(frame.iloc[:, 0]):
        return None
    return next(iter(Encoder.fit(frame, person=records.person, plain=True).columns), None)


def _happened(records: CodeRecords) -> np.ndarray:
    """Mark the records that say that an event happened."""
    cells = records.cells()
    if cells is None:
        return np.ones(len(records.time), bool)
    places, distinct = pd.factorize(cells)
    keys = label_key(pd.Series(np.asarray(distinct)))
    blank = not records.is_column
    says_yes = np.where(keys.isna(), blank, ~keys.isin(_NEGATIONS))
    return np.append(says_yes, blank)[places]
