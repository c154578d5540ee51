"""R's data frames in .rds, .rda and .RData files. They are parsed: no R code is run."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed
from hazardformer.io.dates import DAY, after
from hazardformer.io.formats.request import ROW_NAMES, UNREADABLE, Part, Request
from hazardformer.io.numbers import as_typed

Attributes = Mapping[str, Any]

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": DAY, "weeks": 7 * DAY}


@dataclass(frozen=True)
class _Frame:
    columns: dict[str, Any]


@dataclass(frozen=True)
class _Labelled:
    codes: pd.Series
    labels: dict


def read_r(source: IO[bytes], request: Request) -> Iterator[Part]:
    frames = dict(_frames(_objects(source.read(), request.encoding), ""))
    if not frames:
        raise InputError("The file holds no data frame. Save the cohort as one.")
    scores = {name: request.header_score(frame.columns) for name, frame in frames.items()}
    columns = frames[request.choose(scores, "data frame")].columns
    names = [list(columns)[i] for i in request.wanted(columns)]
    labels = {name: own.labels for name in names if isinstance(own := columns[name], _Labelled)}
    cells = {name: columns[name].codes if name in labels else columns[name] for name in names}
    if nested := [name for name in names if not isinstance(cells[name], pd.Series)]:
        request.notes.append(f"Columns that hold lists are skipped: {listed(nested)}.")
    frame = pd.DataFrame({name: as_typed(cells[name]) for name in names if name not in nested})
    request.check_size(len(frame))
    yield frame.set_axis(np.arange(len(frame)) + 1), labels


def _objects(content: bytes, encoding: str | None) -> Any:
    import rdata  # it brings xarray, which is slow to import

    classes: dict[str | bytes, Any] = {
        "data.frame": _frame,
        "factor": _factor,
        "Date": lambda days, _: after("1970", _numbers(days) * DAY),
        "date": lambda days, _: after("1960", _numbers(days) * DAY),  # of the package date
        "POSIXct": _moments,
        "difftime": _durations,
        "integer64": lambda bits, _: _integers(np.asarray(bits).view(np.int64)),
        "haven_labelled": _labelled,
    }
    try:
        with warnings.catch_warnings(action="ignore"):  # of each class that is read as its parent
            parsed = rdata.parser.parse_data(content)
            encoding = encoding or parsed.extra.encoding or "utf-8"
            return rdata.conversion.convert(parsed, classes, default_encoding=encoding)
    except (UnicodeError, InputError):
        raise
    except (ValueError, LookupError, TypeError, AssertionError, RuntimeError):
        raise InputError(UNREADABLE) from None


def _frames(value: Any, name: str) -> Iterator[tuple[str, _Frame]]:
    """Find the data frames, also inside named lists."""
    if isinstance(value, _Frame):
        yield name, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _frames(inner, f"{name}${key}" if name else str(key))


def _frame(values: Any, attributes: Attributes) -> _Frame:
    if len(values) != len(attributes.get("names", [])):
        raise InputError("Two columns of a data frame have the same name. Rename one.")
    rows = np.asarray(attributes["row.names"])
    columns: dict[str, Any] = {ROW_NAMES: _vector(rows)} if rows.dtype.kind in "UO" else {}
    for name, value in dict(values).items():
        if isinstance(value, pd.Series | _Labelled | _Frame | list | dict | None):
            columns[str(name)] = value
        elif np.ndim(value) == 2 and value.shape[1] > 1:  # a matrix, such as that of Surv()
            columns |= {f"{name}.{i + 1}": _vector(value[:, i]) for i in range(value.shape[1])}
        else:
            columns[str(name)] = _vector(value)
    return _Frame(columns)


def _numbers(vector: Any) -> pd.Series:
    numbers = np.ma.filled(np.ma.ravel(vector).astype(float), np.nan)
    return pd.Series(np.where(np.isnan(numbers), np.nan, numbers))  # R's NA would raise warnings


def _vector(vector: Any) -> pd.Series:
    values = np.ma.ravel(vector)
    if values.dtype.kind in "biuf":
        whole = values.dtype.kind != "f" and not np.ma.is_masked(values)
        return pd.Series(values.data) if whole else _numbers(values)
    if any(isinstance(text, bytes) for text in values.data):  # what could not be decoded
        raise UnicodeError
    return pd.Series(values.data, dtype=object)


def _integers(values: np.ndarray) -> pd.Series:
    return pd.Series(values, dtype="Int64").mask(values == np.iinfo(np.int64).min)


def _factor(codes: Any, attributes: Attributes) -> pd.Series:
    levels = _vector(attributes["levels"])
    return (_numbers(codes) - 1).map(levels).astype("category")


def _moments(seconds: Any, attributes: Attributes) -> pd.Series:
    """Return the times on the clock of their own time zone."""
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    return after("1970", _numbers(seconds)).dt.tz_localize("UTC").dt.tz_convert(zone)


def _durations(lengths: Any, attributes: Attributes) -> pd.Series:
    return pd.to_timedelta(_numbers(lengths) * _SECONDS[attributes["units"][0]], "s")


def _labelled(codes: Any, attributes: Attributes) -> _Labelled | pd.Series:
    """Keep the value labels that haven brought from Stata or SPSS."""
    labels = attributes.get("labels")
    if isinstance(labels, np.ndarray | None):  # no names: no labels
        return _vector(codes)
    names = map(str, labels[labels.dims[0]].to_numpy())
    return _Labelled(_vector(codes), dict(zip(labels.to_numpy().tolist(), names, strict=True)))
