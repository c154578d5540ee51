"""Updating a fitted model to a new cohort."""

from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from hazardformer.common.errors import FitError, InputError, listed, range_unchecked
from hazardformer.models.base import RiskModel
from hazardformer.models.calibration import Calibration
from hazardformer.preprocessing.design_effect import worth_of_rows
from hazardformer.preprocessing.preprocessor import from_landmark
from hazardformer.preprocessing.tables import paired
from hazardformer.survival.hazards import hazard_from_risk
from hazardformer.survival.outcomes import Outcomes

Model = TypeVar("Model", bound=RiskModel)


def recalibrate(
    model: Model,
    X: Any,
    y: Any,
    visits: pd.DataFrame | None = None,
    landmark: float | None = None,
    sample_weight: Any = None,
) -> Model:
    """Return a copy of a fitted model, with each cause's level and slope updated on these people.

    The copy is of the same class, and holds the update as `calibration_`, in place of any earlier
    one. The arguments are as for `fit`. A category that the model lacks counts as a gap.
    """
    X, visits, landmark = model._completed(X, visits, landmark)
    outcomes = Outcomes.from_frame(paired(X, y, sample_weight), model.causes_)
    if foreign := outcomes.causes[len(model.causes_) :]:
        raise InputError(
            f"The outcomes have {len(foreign)} cause(s) that the model lacks. "
            f"Use {listed(model.causes_, 20)}, and 0 for censored."
        )
    if model.delayed_entry and outcomes.entry is None and model.grid_.start:
        raise InputError("The model was trained with delayed entry. Give y's `entry` (--entry).")
    outcomes = outcomes if model.delayed_entry else outcomes.since_entry()
    rows = np.flatnonzero(outcomes.since_entry().time > (-1 if landmark is None else landmark))
    outcomes = _within(from_landmark(outcomes[rows], landmark or 0), model)
    if not outcomes.event.any():
        raise FitError("the new cohort has no events within the model's follow-up")
    with range_unchecked():
        inputs = model._inputs(*model.preprocessor_.blank_unseen(X, visits), landmark)[rows]
    updated = copy(model)
    updated.calibration_ = Calibration.fit(
        hazard_from_risk(model._risk(inputs)),
        *model.grid_.tally(outcomes),
        outcomes.weights,
        worth_of_rows(inputs.x, outcomes),
    )
    # The scores were those of the model before the update.
    updated.provenance_ = model.provenance_.model_copy(update={"scores": [], "design": ""})
    return updated


def _within(outcomes: Outcomes, model: RiskModel) -> Outcomes:
    """Leave out the events that are outside the model's time grid."""
    grid = model.grid_
    inside = (outcomes.time >= grid.start) & (outcomes.time <= grid.ends[-1])
    return replace(outcomes, event=outcomes.event * inside)
