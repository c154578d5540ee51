"""What a model remembers of its training and its validation. None of it is about one person."""

from typing import Any, Self

import numpy as np
from pydantic import AliasChoices, BaseModel, Field

from hazardformer.common import VERSION
from hazardformer.common.labels import StudyLabels
from hazardformer.survival.outcomes import Cause, Outcomes


class Score(BaseModel):
    """One row of `metrics.csv`, and the `events` of its cause by its time among those scored."""

    metric: str
    cause: Cause | None
    time: float | None
    value: float
    lower: float | None
    upper: float | None
    events: int | None = None


class Provenance(BaseModel):
    """Where a fitted model came from. The fields from `data` on are empty outside a run.

    Attributes
    ----------
    version : str
        The release of hazardformer that fitted it.
    rows, events, weighted
        The training rows, each cause's events in them, and whether they had sampling weights.
    panel : bool
        Whether illness was seen only at visits. The `events` are then as diagnosed.
    data : dict
        The SHA-256 of each input file.
    labels : StudyLabels
        The unit of time and the names of the causes.
    design, scores
        How it was validated, and the results.
    lineage : dict
        The data and the settings behind the fit.
    """

    version: str | None = None
    rows: int | None = None
    events: list[int] = []
    weighted: bool = False
    panel: bool = False
    data: dict[str, str] = {}
    # Formats 2 and 3 saved these under the second name.
    labels: StudyLabels = Field(
        default=StudyLabels(), validation_alias=AliasChoices("labels", "wording")
    )
    design: str = ""
    scores: list[Score] = []
    lineage: dict[str, Any] = {}

    @classmethod
    def of(cls, training: Outcomes) -> Self:
        events = np.bincount(training.event, minlength=len(training.causes) + 1)[1:]
        return cls(
            version=VERSION,
            rows=len(training),
            events=events.tolist(),
            panel=training.panel is not None,
            weighted=training.weight is not None,
        )
