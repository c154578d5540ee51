"""What may be shared of the validation of a saved model, and of how the two cohorts differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hazardformer.common.privacy import to_hide
from hazardformer.disclosure.shared_counts import share_quartiles
from hazardformer.disclosure.shared_scores import share_miscalibrations
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.description import (
    NumberShift,
    Quartiles,
    ShareShift,
    shifts_since_training,
)
from hazardformer.validation.external import RECALIBRATED, External
from hazardformer.validation.performance import events_by
from hazardformer.validation.verdict import FEWEST_EVENTS, Verdict, paired_verdict


class CovariateShift(NamedTuple):
    """A measurement's quartiles, or the share of a `level` or of `missing` values."""

    covariate: str
    training: Quartiles | float
    here: Quartiles | float | None
    standardised_difference: float
    level: str | float | None = None
    missing: bool = False


@dataclass(frozen=True)
class SharedRecalibration:
    """Each cause's `updates`, and the `verdict` on the recalibrated model, scored by a `design`.

    It is `recommended` if it changed something, and that lowered the prediction error.
    """

    updates: pd.DataFrame
    changed: bool
    recommended: bool
    verdict: Verdict
    design: str


@dataclass(frozen=True)
class SharedExternal:
    """A saved `model` in a new cohort, which has no event of the `unrecorded` causes."""

    model: str
    training_rows: int | None
    recalibrated_before: bool
    can_be_recalibrated: bool
    enough_events: bool
    unrecorded: list[Cause]
    miscalibrations: pd.DataFrame
    recalibration: SharedRecalibration | None
    shifts: list[CovariateShift]


def share_external(found: External, smallest: int) -> SharedExternal:
    """Release the judgement of a saved model, any recalibration, and the covariates' shifts."""
    model = found.model
    assessment = found.assessment
    people = found.people.at_landmark()
    events = [events_by(assessment, c, assessment.horizons[-1]) for c in assessment.risks.causes]
    faults = share_miscalibrations(assessment, model.name, smallest)
    shifts = shifts_since_training(model.preprocessor_, people, people.outcomes)
    return SharedExternal(
        model=model.name,
        training_rows=model.provenance_.rows,
        recalibrated_before=model.calibration_ is not None,
        can_be_recalibrated=not (model.is_panel or assessment.is_panel),
        enough_events=bool(max(events) >= FEWEST_EVENTS),
        unrecorded=found.unrecorded,
        miscalibrations=faults,
        recalibration=_recalibration(found, miscalibrated=len(faults) > 0, smallest=smallest),
        shifts=[row for shift in shifts for row in _shared_shift(shift, smallest)],
    )


def _recalibration(
    found: External, miscalibrated: bool, smallest: int
) -> SharedRecalibration | None:
    if not (found.recalibrated and found.recalibrated.calibration_ and found.splits):
        return None
    calibration = found.recalibrated.calibration_
    assessment = found.assessment
    verdict = paired_verdict(
        assessment.overall, RECALIBRATED, found.model.name, assessment.options.margin
    )
    helps = verdict.finding == "better" or (miscalibrated and verdict.change < 0)
    updates = {
        "cause": found.model.causes_,
        "update": [update.kind for update in calibration.updates],
        "p": np.array([u.p if u.events >= smallest else None for u in calibration.updates], float),
        "level": calibration.levels,
        "slope": calibration.slopes,
    }
    return SharedRecalibration(
        updates=pd.DataFrame(updates),
        changed=found.changed,
        recommended=found.changed and helps,
        verdict=verdict,
        design=found.splits.description,
    )


def _shared_shift(shift: NumberShift | ShareShift, smallest: int) -> Iterator[CovariateShift]:
    if isinstance(shift, NumberShift):
        here = share_quartiles(shift.here, shift.people, smallest)
        difference = np.nan if here is None else shift.standardised_difference
        yield CovariateShift(shift.covariate, shift.training, here, difference)
        return
    hidden = to_hide(shift.counts, smallest)
    first = 1 if len(shift.levels) == 2 else 0  # of two levels, the second says it all
    for row in range(first, len(shift.levels)):
        yield CovariateShift(
            shift.covariate,
            shift.training[row],
            here=None if hidden[row] else shift.here[row],
            standardised_difference=np.nan if hidden[row] else shift.standardised_differences[row],
            level=shift.levels[row],
            missing=shift.levels[row] is None,
        )
