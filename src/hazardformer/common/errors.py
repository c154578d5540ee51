"""The errors that users can act on. Their messages hold names and row numbers, never data."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# joblib replaces a worker that has grown, between two jobs, and warns although nothing is lost.
WORKER_REPLACED = "A worker stopped while some jobs were given"


class InputError(ValueError):
    """A file, table or setting cannot be used as given."""


class SuspectFile(InputError):
    """A file for retraining does not continue the last one, so the model in use stays."""


class FitError(RuntimeError):
    """A model cannot be fitted to this cohort."""


@dataclass(frozen=True)
class NotFitted:
    """What stands in for a model that was left out or failed. `reason` follows its name."""

    reason: str


class RangeWarning(UserWarning):
    """Values lie far outside those that a model was trained on."""


@contextmanager
def range_unchecked() -> Iterator[None]:
    """Silence `RangeWarning`, where the caller reports such values or they are a cohort's own."""
    with warnings.catch_warnings(action="ignore", category=RangeWarning):
        yield


def listed(items: Iterable[object], most: int = 5, total: int = 0) -> str:
    """Join the first few items, and count the rest: of these, or of a larger `total`."""
    items = list(items)
    rest = max(total, len(items)) - len(items[:most])
    return ", ".join(map(str, items[:most])) + f" and {rest:,} more" * (rest > 0)


def in_rows(rows: Sequence[object], total: int = 0) -> str:
    """Say where something is, such as "in rows 2, 7"."""
    return f"in row{'s' * (len(rows) > 1)} {listed(rows[:5], total=total or len(rows))}"


def refuse(wrong: "pd.Series", problem: str, remedy: str) -> None:
    """Raise if any row is `wrong`, naming the column (its name) and the rows (its index)."""
    if wrong.any():
        rows = wrong.index[wrong.to_numpy(bool)]
        raise InputError(f"Column {wrong.name!r} {problem} {in_rows(rows)}. {remedy}")


@contextmanager
def in_file(name: object) -> Iterator[None]:
    """Put the file's name before any input error raised inside."""
    try:
        yield
    except InputError as error:
        error.args = (f"{name}: {error}",)
        raise
