from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.risks import long_table
from hazardformer.cohort.second import read_people
from hazardformer.errors import InputError
from hazardformer.models.storage import load
from hazardformer.parameters import Settings
from hazardformer.report.files import for_spreadsheets


def predict_risks(
    folder: Path, people: Path, visits: Path | None, settings: Settings
) -> pd.DataFrame:
    """Return `id, cause, time, risk`, and on request the limits of each risk."""
    model, layout = load(folder), settings.cohort
    if len(layout.landmark) > 1:
        raise InputError("Predict from one landmark at a time.")
    if settings.prediction.intervals and not hasattr(model, "predict_risk_interval"):
        raise InputError("Only the Transformer gives intervals: use DIR/models/transformer.")
    landmark = model.preprocessor_.resolve(next(iter(layout.landmark), None))
    _, X, measured = read_people(people, visits, layout, model.preprocessor_, landmark)
    reached = [time for time in model.horizons_ if time <= model.follow_up(landmark)]
    times = np.unique(settings.evaluation.horizons or reached or model.horizons_)
    columns = {"risk": model.predict_risk(X, times, measured, landmark)}
    if settings.prediction.intervals:
        columns["lower"], columns["upper"] = model.predict_risk_interval(
            X, times, measured, landmark
        )
    return for_spreadsheets(
        long_table(X.index, model.causes_, times, **columns), model.preprocessor_.stamp
    )
