"""The panel that follows one person's risk as their records arrive."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import range_unchecked
from hazardformer.models.query import Query
from hazardformer.plotting.palette import INK, Look
from hazardformer.plotting.panels import Curves, Line, wrapped
from hazardformer.preprocessing.history import History

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EVEN_TIMES = 50  # between records, risks drift smoothly
_MOST_RECORD_TIMES = 200  # more cannot be told apart
_JUST_BEFORE = 1e-6  # of the last landmark: too little to see, and more than a near tie
_MOST_CODES_IN_A_NOTE = 2  # one on each line
_MOST_NOTES = 3
_SMALLEST_NOTED_JUMP = 0.1  # of the highest risk
_NOTES_APART = 0.2  # of the panel's width, so that notes do not overlap
_LETTERS_IN_A_NOTE = 14
_ROOM_FOR_NOTES = 1.25  # the axis reaches this many times the highest risk or limit


@dataclass(frozen=True)
class RiskOverTime(Curves):
    """Curves with a tick at each of the `records`' times, and `notes` at points (x, y)."""

    records: Any = ()
    notes: dict[tuple[float, float], str] = field(default_factory=dict)

    @property
    def texts(self) -> list[str]:
        """All the text, for which a font must be found."""
        return [*super().texts, *self.notes.values()]

    def draw(self, axes: "Axes", letters: int) -> None:
        """Draw the panel, across which about so many `letters` fit."""
        super().draw(axes, letters)
        ticks: dict[str, Any] = {"color": INK.colour, "markersize": 6, "markeredgewidth": 0.6}
        axes.plot(self.records, np.zeros(len(self.records)), "|", label=" Record", **ticks)
        axes.lines[-1].set_clip_on(False)
        left, right = axes.get_xlim()
        pointer = {"arrowstyle": "-", "linewidth": 0.4, "color": INK.colour, "relpos": (0.5, 0)}
        for point, note in self.notes.items():
            across = np.clip((point[0] - left) / (right - left), 0.12, 0.88)
            style: dict[str, Any] = {"ha": "center", "va": "top", "fontsize": "small"}
            axes.annotate(
                note, point, (across, 0.99), textcoords="axes fraction", arrowprops=pointer, **style
            )


def records_of(history: History) -> pd.Series:
    """Return the codes of the records that the first row knows, indexed by their times."""
    row = history.end[[0]]
    places = [np.arange(history.first[end - 1], end) for end in row.data]
    codes = np.array(history.codes, object)[row.indices].repeat(list(map(len, places)))
    return pd.Series(codes, history.time[np.concatenate([np.empty(0, int), *places])])


def history_panels(model: Any, person: Query, time: float, name: str, look: Look) -> list[Curves]:
    """Return for each cause the risk within `time`, predicted at each moment up to the landmark.

    There are none if the model cannot predict from any earlier moment.
    """
    first = min(model.preprocessor_.landmarks, default=None)
    if first is None or person.landmark == first:
        return []
    records = records_of(model._inputs_for(person).history)
    records = records[records.index >= first]
    arrivals = np.unique(records.index[records.index > first].to_numpy(float))
    arrivals = arrivals[:: len(arrivals) // _MOST_RECORD_TIMES + 1]
    before = (arrivals - _JUST_BEFORE * person.landmark).clip(min=first)
    landmarks = np.unique([*np.linspace(first, person.landmark, _EVEN_TIMES), *before, *arrivals])

    copies = person.X.iloc[np.zeros(len(landmarks), int)]
    entry = None if person.entry is None else np.ravel(person.entry)[0]
    arguments = (copies, [time], person.visits, landmarks)
    with range_unchecked():  # the other panels have warned
        curves = [model.predict_risk(*arguments, entry=entry)]
        if model.has_intervals:
            curves += model.predict_risk_interval(*arguments, entry=entry)

    labels = model.provenance_.labels
    unit = f" ({labels.time_unit})" if labels.time_unit else ""
    by_cause = np.array(curves)[..., 0].transpose(2, 0, 1)
    panels: list[Curves] = []
    for cause, (risk, *limits) in zip(model.causes_, by_cause, strict=True):
        after = risk[np.searchsorted(landmarks, arrivals)]
        jumps = pd.Series(abs(after - risk[np.searchsorted(landmarks, before)]), arrivals)
        jumps = jumps[jumps > _SMALLEST_NOTED_JUMP * risk.max()]
        notes = {
            (at, float(np.interp(at, landmarks, risk))): _note(records.loc[[at]])
            for at in _largest_apart(jumps, _NOTES_APART * (person.landmark - first))
        }
        panel = RiskOverTime(
            f"{labels.title(cause)}: as records arrive",
            f"Time of prediction{unit}",
            f"Risk in the next\n{time:g} {labels.time_unit or 'units of time'}",
            [Line(name, look, landmarks, risk, tuple(limits) or None)],
            percent="y",
            y_range=(0, _ROOM_FOR_NOTES * np.max([risk, *limits]) or None),
            x_range=(first, None),
            records=np.unique(records.index),
            notes=notes,
        )
        panels.append(panel)
    return panels


def _largest_apart(jumps: pd.Series, distance: float) -> list[float]:
    """Return the times of the largest jumps, of which no two are within a distance."""
    chosen: list[float] = []
    for time in jumps.sort_values(ascending=False).index:
        if all(abs(time - other) > distance for other in chosen):
            chosen.append(time)
    return chosen[:_MOST_NOTES]


def _note(codes: pd.Series) -> str:
    """Name the codes that were recorded at one time. Many are only counted."""
    names = codes.unique()
    if len(names) > _MOST_CODES_IN_A_NOTE:
        return f"{len(names)} codes"
    return "\n".join(
        wrapped(name, _LETTERS_IN_A_NOTE, 2 if len(names) == 1 else 1) for name in names
    )
