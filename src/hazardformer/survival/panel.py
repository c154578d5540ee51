"""What a panel adds to the outcomes: illness is seen only at visits, so its onset is not known."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError, listed, refuse
from hazardformer.survival.near_ties import TOLERANCE, elapsed

DEATH = "death"  # the label of death without illness. Every other cause is an illness
PANEL_TIMES = ("last_well", "last_alive", "end")
PANEL_COLUMNS = (*PANEL_TIMES, "died")


def death_after(illness: object) -> str:
    """Return the label of the transition from an illness to death."""
    return f"{DEATH} after {illness}"


def notes_on_deaths(diagnosed: np.ndarray | pd.Series, died: np.ndarray | pd.Series) -> list[str]:
    """Say if deaths after a diagnosis are lacking: they tell who of the undiagnosed died ill."""
    if not diagnosed.any() or not died.any() or (diagnosed & died).any():
        return []
    return [
        "No death is recorded after a diagnosis. So illness before other deaths cannot be "
        "estimated well, and risks and hazard ratios may be biased. Add those deaths, if any."
    ]


@dataclass(frozen=True)
class Panel:
    """The times around each person's diagnosis, on the scale of the outcomes' `time`.

    The outcomes' own `time` and `event` are as diagnosed: the first visit with an illness, or else
    death, or else the end of follow-up.

    Attributes
    ----------
    last_well : ndarray
        The last time that the person was seen free of every illness. If it equals the time of a
        diagnosis, that onset is exact. It is before the entry if the person was then only known to
        be alive, as at a landmark between two visits.
    last_alive : ndarray
        The last time that they were known to be alive. It is `end`, unless death is known only to
        lie in (`last_alive`, `end`].
    end : ndarray
        The time of death, or the last time that they were known to be alive.
    died : ndarray of bool
        Whether they died, with or without a diagnosis.
    """

    last_well: np.ndarray
    last_alive: np.ndarray
    end: np.ndarray
    died: np.ndarray

    @classmethod
    def from_frame(cls, y: pd.DataFrame, time: np.ndarray, labels: np.ndarray) -> Self | None:
        """Check the columns of a panel against the diagnosed times and labels (0 = censored).

        Outcomes without a column `last_well` are not a panel.
        """
        if "last_well" not in y:
            return None
        absent = [name for name in ("end", "died") if name not in y]
        if absent:
            raise InputError(
                f"Outcomes with 'last_well' are a panel, which also needs {listed(absent)}: the "
                "time of death or of the last news as 'end', and 1 for a death in 'died'."
            )
        refuse(~y["died"].isin([0, 1]), "is not 0 or 1", "Give 1 for a death, and else 0.")
        died = y["died"].to_numpy(bool)
        last_well = _on_or_apart(_numbers(y["last_well"]), time)
        end = _on_or_apart(_numbers(y["end"]), time)
        last_alive = end
        if "last_alive" in y:
            given = _numbers(y["last_alive"].where(y["last_alive"].notna(), y["end"]))
            last_alive = np.where(died, _on_or_apart(given, end), end)

        def check(name: str, wrong: np.ndarray, problem: str, remedy: str) -> None:
            refuse(pd.Series(wrong, y.index, name=name), problem, remedy)

        seen_ill = (labels != 0) & (labels != DEATH)
        correct = "Correct the time, or remove the row."
        check("last_well", last_well > time, "is after 'time'", correct)
        check("end", end < time, "is before 'time'", correct)
        check("last_alive", last_alive > end, "is after 'end'", correct)
        check(
            "died",
            ~seen_ill & (died != (labels == DEATH)),
            "disagrees with 'event'",
            f"In a panel, the event is {DEATH!r} for those who died without a diagnosis.",
        )
        check(
            "end",
            ~seen_ill & (end > time),
            "is after 'time' without a diagnosis",
            "For people never seen ill, give the time of death or of the last news in both.",
        )
        last_visit = np.where(seen_ill, time, last_well)
        return cls(last_well, np.maximum(last_alive, last_visit), end, died)

    def __getitem__(self, rows: np.ndarray | slice) -> "Panel":
        return Panel(*(getattr(self, name)[rows] for name in PANEL_COLUMNS))

    def columns(self) -> dict[str, np.ndarray]:
        """Return the columns that make a frame of outcomes a panel."""
        return {name: getattr(self, name) for name in PANEL_COLUMNS}

    def with_times(self, convert: Callable[[np.ndarray], np.ndarray]) -> "Panel":
        """Return the panel with each of its times converted."""
        return replace(self, **{name: convert(getattr(self, name)) for name in PANEL_TIMES})

    def since(self, start: float | np.ndarray, time: np.ndarray) -> "Panel":
        """Count times from `start`. Those that tied with the diagnosed `time` still do."""
        return self.with_times(lambda times: _on_or_apart(elapsed(start, times), time))


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "mM":
        raise InputError(f"Column {column.name!r} holds dates or durations. Give plain numbers.")
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    refuse(~np.isfinite(numbers), "is missing, or not a number", "Give each person this time.")
    return numbers.to_numpy()


def _on_or_apart(times: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Move each time that nearly ties with its own target onto it."""
    return np.where(np.isclose(times, targets, rtol=TOLERANCE, atol=0), targets, times)
