"""Several endpoints, of which the first to occur is the outcome."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hazardformer.cohort.findings import counted_notes


@dataclass(frozen=True)
class FirstEvents:
    """Each person's `time` and `event` (0 = censored), and `notes` on the unclear cases."""

    time: pd.Series
    event: pd.Series
    notes: list[str]

    @classmethod
    def of(cls, times: pd.DataFrame, events: pd.DataFrame, ids: pd.Series) -> Self:
        """Find each row's first event. The `ids` let the notes count people, and not rows.

        Both tables have a column for each endpoint. An event is its cause, or 0 if the endpoint's
        follow-up ended without it. Of two events at one time, the column on the left counts. Those
        who have no event are censored at the last time when they were known to be free of all.
        """
        when = times.to_numpy(float, na_value=np.nan)
        known = np.where(np.isnan(when), np.inf, when)
        labels = events.to_numpy(object, na_value=0)
        occurred = labels != 0
        event_times = np.where(occurred, known, np.inf)
        first = event_times.min(axis=1)
        has_event = np.isfinite(first)
        free_until = np.where(occurred, np.inf, known).min(axis=1)
        end = np.where(has_event, first, free_until)
        label = labels[np.arange(len(labels)), event_times.argmin(axis=1)]

        tied = has_event & ((event_times == first[:, None]).sum(axis=1) > 1)
        late = has_event & (first > free_until)
        people = {
            "people had two events at one time: the cause listed first counts": ids[tied],
            "events came after the last contact for another cause, and are counted. If people are "
            "traced for some causes only, the risks of those causes are too high": ids[late],
        }
        return cls(
            pd.Series(np.where(np.isfinite(end), end, np.nan), times.index),
            pd.Series(np.where(has_event, label, 0), times.index, dtype=object),
            counted_notes({words: own.nunique() for words, own in people.items()}),
        )


def of_cause_rows(
    y: pd.DataFrame, ids: pd.Series, causes: pd.Series
) -> tuple[pd.DataFrame, list[str]]:
    """Join rows that are each about one cause. Return each person's outcome on their first row.

    Of two events at one time, the cause that sorts first counts.
    """
    rows = pd.DataFrame({"id": ids, "cause": causes.cat.codes, "time": y["time"]})
    rows["free"] = y["event"] == 0
    # A cause has several rows if it can follow several states, as in a multi-state file.
    rows = rows.sort_values(["free", "time"]).drop_duplicates(["id", "cause"])
    rows["event"] = causes.astype(object).mask(rows["free"].reindex(causes.index) == 1, 0)
    first_rows = ids.drop_duplicates()
    times, events = (
        rows.pivot(index="id", columns="cause", values=name).loc[first_rows]
        for name in ("time", "event")
    )
    first = FirstEvents.of(times, events, first_rows)
    joined = y.loc[first_rows.index].assign(time=first.time.array, event=first.event.to_numpy())
    if "entry" in y:
        joined["entry"] = y["entry"].groupby(ids).transform("min")
    return joined.infer_objects(), first.notes
