"""The errors that users can act on. Their messages hold names and row numbers, never data."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

MOST_LISTED = 5  # rows or names in a message; the rest are counted
# Between two jobs, joblib replaces a worker whose memory has grown. It warns, but nothing is lost.
WORKER_REPLACED = "A worker stopped while some jobs were given"


class InputError(ValueError):
    """A file, table or setting cannot be used as given.

    The message names the file, column and rows, and says what to do. It never holds a person's
    value, so it is safe to log.

    Parameters
    ----------
    *args : str
        The message.

    Examples
    --------
    >>> from hazardformer import InputError, read_cohort, simulate
    >>> try:
    ...     read_cohort(simulate(100).y, tiem="years")
    ... except InputError as error:
    ...     print(error)
    Correct these settings. 'tiem': no such setting.
    """


class SuspectFile(InputError):
    """`retrain` refused a file that looks like a broken export. The model in use stays.

    The command line then ends with exit status 3. If the file has changed on purpose, retrain once
    with ``retraining={"accept": True}``.

    Parameters
    ----------
    *args : str
        The message, which says how the file differs from the last one.

    Examples
    --------
    A scheduled job can tell a broken export from other errors by catching this class first.

    >>> from hazardformer import InputError, SuspectFile
    >>> issubclass(SuspectFile, InputError)
    True
    """


class FitError(RuntimeError):
    """A model cannot be fitted to this cohort.

    `run` reports such a model as not fitted, and continues with the others.

    Parameters
    ----------
    *args : str
        The reason.

    Examples
    --------
    >>> from hazardformer import FitError, PyDTS, simulate
    >>> cohort = simulate(100)
    >>> try:
    ...     PyDTS().fit(cohort.X, cohort.y, sample_weight=range(1, 101))
    ... except FitError as error:
    ...     print(error)
    it cannot allow for sampling weights
    """


class RangeWarning(UserWarning):
    """Values lie far outside those that a model was trained on, so their risks are uncertain.

    Parameters
    ----------
    *args : str
        The message, which names the column and the rows.

    Examples
    --------
    To stop at such values, turn the warning into an error.

    >>> import warnings
    >>> from hazardformer import CauseSpecificCox, RangeWarning, simulate
    >>> cohort = simulate(300)
    >>> model = CauseSpecificCox().fit(cohort.X, cohort.y)
    >>> with warnings.catch_warnings(action="error", category=RangeWarning):
    ...     try:
    ...         model.predict_risk(cohort.X[:1].assign(x1=50), [10])
    ...     except RangeWarning:
    ...         print("Check the units.")
    Check the units.
    """


@dataclass(frozen=True)
class NotFitted:
    """Takes the place of a model that was left out or failed. `reason` reads on from its name."""

    reason: str


@contextmanager
def range_unchecked() -> Iterator[None]:
    """Silence `RangeWarning`, where the caller reports such values or they are a cohort's own."""
    with warnings.catch_warnings(action="ignore", category=RangeWarning):
        yield


def listed(items: Iterable[object], most: int = MOST_LISTED, total: int = 0) -> str:
    """Join the first few items, and count the rest. `total` is for items that are already cut."""
    items = list(items)
    shown = items[:most]
    text = ", ".join(map(str, shown))
    rest = max(total, len(items)) - len(shown)
    return f"{text} and {rest:,} more" if rest else text


def in_rows(rows: Sequence[object], total: int = 0) -> str:
    """Say where something is, such as "in rows 2, 7"."""
    word = "rows" if len(rows) > 1 else "row"
    return f"in {word} {listed(rows[:MOST_LISTED], total=total or len(rows))}"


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
