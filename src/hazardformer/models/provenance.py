"""What a model remembers of its training and its validation. None of it is about one person."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from hazardformer import __version__
from hazardformer.survival.outcomes import Cause, Outcomes
from hazardformer.wording import Wording


class Score(BaseModel):
    """One row of `metrics.csv`."""

    metric: str
    cause: Cause | None
    time: float | None
    value: float
    lower: float | None
    upper: float | None


class Provenance(BaseModel):
    """`events` has a count for each cause. `design` and `scores` are empty outside a run."""

    version: str | None = None
    rows: int | None = None
    events: list[int] = []
    data: dict[str, str] = {}
    wording: Wording = Wording()
    design: str = ""
    scores: list[Score] = []

    @classmethod
    def of(cls, training: Outcomes) -> Self:
        events = np.bincount(training.event, minlength=len(training.causes) + 1)[1:]
        return cls(version=__version__, rows=len(training), events=events.tolist())
