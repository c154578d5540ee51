"""R's data frames in .rds, .rda and .RData files. They are parsed: no R code is run."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import IO, Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed
from hazardformer.common.frames import as_typed
from hazardformer.io.dates import DAY, after
from hazardformer.io.formats.read_request import ROW_NAMES, UNREADABLE, Part, ReadRequest

Attributes = Mapping[str, Any]
RObject = Any  # rdata's, which is imported only when a file is read

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": DAY, "weeks": 7 * DAY}
_THIS_COMPUTER = "tzlocal()"  # pandas' name for the local time zone
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_ORDINARY_YEAR = 2200  # later dates are codes, such as 9999-12-31


@dataclass(frozen=True)
class _Labelled:
    """A column from Stata or SPSS. `declares_missing` tells whether SPSS's codes were removed."""

    codes: pd.Series
    labels: dict
    declares_missing: bool


@dataclass(frozen=True)
class _LocalMoments:
    """Date-times without a time zone, as seconds since 1970 in UTC."""

    seconds: pd.Series


def read_r(source: IO[bytes], request: ReadRequest) -> Iterator[Part]:
    """Yield the data frame that has the expected columns, with any value labels."""
    with _parsing():
        file = _RFile(source.read(), request.encoding)
        frames = dict(file.frames(file.root))
        if not frames:
            raise InputError("The file holds no data frame. Save the cohort as one.")
        scores = {name: request.header_score(file.names(own)) for name, own in frames.items()}
        chosen = frames[request.choose(scores, "data frame")]
        columns = file.columns(chosen)
        request.titles = file.titles(chosen)
    columns = _on_local_clock(columns)
    names = [list(columns)[i] for i in request.wanted(columns)]
    labelled = {name: columns[name] for name in names if isinstance(columns[name], _Labelled)}
    request.note_declared_missing([name for name in labelled if labelled[name].declares_missing])
    cells = {name: labelled[name].codes if name in labelled else columns[name] for name in names}
    nested = [name for name in names if not isinstance(cells[name], pd.Series)]
    if nested:
        request.notes.append(f"Columns that hold lists are skipped: {listed(nested)}.")
    frame = pd.DataFrame({name: as_typed(cells[name]) for name in names if name not in nested})
    request.check_size(len(frame))
    labels = {name: column.labels for name, column in labelled.items() if column.labels}
    yield frame.set_axis(np.arange(len(frame)) + 1), labels


@contextmanager
def _parsing() -> Iterator[None]:
    """Turn the many errors of a damaged file into one."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of each class that is read as its parent
            yield
    except (UnicodeError, InputError):
        raise
    except (ValueError, LookupError, TypeError, AssertionError, RuntimeError):
        raise InputError(
            f"{UNREADABLE} In R, you can save the table alone, with saveRDS."
        ) from None


class _RFile:
    """The parsed objects of a file. Only what is asked for is converted.

    A workspace also holds functions and fitted models, many of which cannot be converted.
    """

    def __init__(self, content: bytes, encoding: str | None) -> None:
        import rdata  # it brings xarray, which is slow to import

        from hazardformer.io.formats.r_parser import parse

        classes: dict[str | bytes, Any] = {
            "factor": _factor,
            "Date": lambda days, _: after("1970", _numbers(days) * DAY),
            "date": lambda days, _: after("1960", _numbers(days) * DAY),  # of the package date
            "POSIXct": _moments,
            "difftime": _durations,
            "integer64": lambda bits, _: _integers(np.asarray(bits).view(np.int64)),
            "haven_labelled": _labelled,
            "labelled_spss": _labelled,  # as haven called it before version 2
        }
        parsed = parse(content)
        encoding = encoding or parsed.extra.encoding or "utf-8"
        self.root = parsed.object
        self._convert = rdata.conversion.SimpleConverter(classes, default_encoding=encoding).convert

    def frames(self, node: RObject, name: str = "") -> Iterator[tuple[str, RObject]]:
        """Find the data frames, also in named lists. Those inside a fitted model do not count."""
        classes = self._attribute(node, "class")
        if "data.frame" in classes:
            yield name, node
        elif not classes or "list" in classes:
            for key, inner in self._members(node):
                yield from self.frames(inner, f"{name}${key}" if name else key)

    def names(self, node: RObject) -> list[str]:
        """Return the names of a list's members, or of a data frame's columns."""
        return self._attribute(node, "names")

    def columns(self, frame: RObject) -> dict[str, Any]:
        """Convert a data frame's columns. One that holds lists becomes None."""
        rows = np.asarray(self._convert(dict(self._members(frame.attributes))["row.names"]))
        columns: dict[str, Any] = {ROW_NAMES: _vector(rows)} if rows.dtype.kind in "UO" else {}
        for name, node in self._members(frame):
            while name in columns:  # a final space keeps both, until their cells are compared
                name += " "
            value = None if node.info.type.name == "VEC" else self._convert(node)
            if isinstance(value, pd.Series | _Labelled | _LocalMoments | None):
                columns[name] = value
            elif np.ndim(value) == 2 and value.shape[1] > 1:  # a matrix, such as that of Surv()
                columns |= {f"{name}.{i + 1}": _vector(value[:, i]) for i in range(value.shape[1])}
            else:
                columns[name] = _vector(value)
        return columns

    def titles(self, frame: RObject) -> dict[str, str]:
        """Return the columns' labels, where haven, Hmisc and the package foreign keep them."""
        of_all = self._attribute(frame, "var.labels") or self._attribute(frame, "variable.labels")
        titles = dict(zip(self.names(frame), of_all, strict=False))
        for name, node in self._members(frame):
            for label in self._attribute(node, "label")[:1]:
                units = self._attribute(node, "units")
                titles[name] = f"{label} ({units[0]})" if units else label
        return {name: title for name, title in titles.items() if title}

    def _members(self, node: RObject) -> Iterator[tuple[str, RObject]]:
        """Yield what has a name in a list, or in a pairlist such as a workspace or attributes."""
        if node is not None and node.info.type.name == "VEC":
            yield from zip(self.names(node), node.value, strict=False)
        while node is not None and node.info.type.name == "LIST":
            if node.tag is not None:
                yield str(self._convert(node.tag)), node.value[0]
            node = node.value[1]

    def _attribute(self, node: RObject, name: str) -> list[str]:
        """Return an attribute that is text, or else nothing."""
        found = dict(self._members(node.attributes)).get(name)
        if found is None or found.info.type.name != "STR":
            return []
        return [str(text or "") for text in _vector([self._convert(own) for own in found.value])]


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


def _moments(seconds: Any, attributes: Attributes) -> pd.Series | _LocalMoments:
    """Return date-times on the clock of their time zone. In R, an empty zone means local time."""
    zone = str(attributes.get("tzone", [""])[0])
    return _on_clock(_numbers(seconds), zone) if zone else _LocalMoments(_numbers(seconds))


def _on_clock(seconds: pd.Series, zone: str | ZoneInfo) -> pd.Series:
    moments = after("1970", seconds)
    # Codes for "no date" lie beyond the rules of any time zone.
    ordinary = moments.dt.year < _LAST_ORDINARY_YEAR
    on_clock = moments.where(ordinary).dt.tz_localize("UTC").dt.tz_convert(zone)
    return on_clock.dt.tz_localize(None).where(ordinary, moments)


def _on_local_clock(columns: dict[str, Any]) -> dict[str, Any]:
    """Put the date-times without a time zone on the clock of the place where they were saved."""
    local = {name: own.seconds for name, own in columns.items() if isinstance(own, _LocalMoments)}
    if not local:
        return columns
    zone = _zone_of_saving(local.values())
    return columns | {name: _on_clock(seconds, zone) for name, seconds in local.items()}


def _zone_of_saving(columns: Iterable[pd.Series]) -> str | ZoneInfo:
    """Return the time zone that "local time" means in a file, which R does not save.

    R takes this computer's zone. But plain dates are stored as local midnights, so a column that
    is always midnight in another zone shows that the file was saved there.
    """
    distinct = []
    for seconds in columns:
        years = after("1970", seconds).dt.year
        distinct.append(seconds[(years > 1) & (years < _LAST_ORDINARY_YEAR)].drop_duplicates())
    for seconds in sorted(filter(len, distinct), key=len, reverse=True):
        here = _on_clock(seconds, _THIS_COMPUTER)
        if (here == here.dt.floor("D")).all():
            break
        moments = [_EPOCH + timedelta(seconds=value) for value in seconds]
        zones = [
            zone
            for zone in map(ZoneInfo, sorted(available_timezones()))
            if all(moment.astimezone(zone).time() == time(0) for moment in moments)
        ]
        if zones:  # midnight on both sides of the date line: the zone nearer to UTC is likelier
            first = moments[0].replace(tzinfo=None)
            return min(zones, key=lambda zone: abs(zone.utcoffset(first) or timedelta(0)))
    return _THIS_COMPUTER


def _durations(lengths: Any, attributes: Attributes) -> pd.Series:
    return pd.to_timedelta(_numbers(lengths) * _SECONDS[attributes["units"][0]], "s")


def _labelled(vector: Any, attributes: Attributes) -> _Labelled:
    """Keep the value labels from Stata or SPSS, and remove the codes that SPSS calls missing."""
    codes = _vector(vector)
    missing = codes.isin(np.ravel(attributes.get("na_values", [])).tolist())
    if "na_range" in attributes:
        missing |= codes.between(*np.ravel(attributes["na_range"]))
    labels = {}
    named = attributes.get("labels")
    if not isinstance(named, np.ndarray | None):  # a vector without names holds no labels
        names = map(str, named[named.dims[0]].to_numpy())
        labels = dict(zip(named.to_numpy().tolist(), names, strict=True))
    return _Labelled(codes.mask(missing), labels, declares_missing=bool(missing.any()))
