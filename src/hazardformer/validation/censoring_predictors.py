"""What censoring may depend on: all that is known of a person when their risk is predicted."""

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.preprocessing.codes import learn_codes, read_codes
from hazardformer.preprocessing.history import History
from hazardformer.preprocessing.preprocessor import LANDMARK_COLUMN
from hazardformer.preprocessing.records import records_by_code
from hazardformer.preprocessing.screening import basic_summaries
from hazardformer.preprocessing.summaries import ANY_CODE, Summariser, Summary, typical_age
from hazardformer.preprocessing.visits import visit_ids

DATE_OF_ENTRY = "date of entry"
# People who are seen rarely, or who have not been seen for long, are the likeliest to be lost.
_CONTACT = [Summary(ANY_CODE, "count"), Summary(ANY_CODE, "recency")]


def censoring_predictors(people: Cohort) -> pd.DataFrame:
    """Return the covariates, the history up to the landmark, and the date of entry, by id."""
    columns: dict[str, pd.Series] = {}
    if people.visits is not None and people.landmark is not None and len(people):
        columns |= _summaries(people).set_axis(people.X.index).items()
    if people.own_landmark is not None:
        columns[LANDMARK_COLUMN] = people.own_landmark
    if people.entry_date is not None:
        columns[DATE_OF_ENTRY] = people.entry_date
    added = pd.DataFrame(columns, people.X.index)
    return pd.concat([people.X.drop(columns=added.columns, errors="ignore"), added], axis=1)


def _summaries(people: Cohort) -> pd.DataFrame:
    """Return the basic summaries of these people's records, with censoring as the event."""
    landmarks = np.full(len(people), people.landmark, float)
    records = records_by_code(people.visits, visit_ids(people.X), landmarks)
    measurements, events = learn_codes(records)
    history = History.of(
        codes=[*measurements.names, *events],
        measurements=measurements,
        records=read_codes(records, measurements, events),
        row_person=np.arange(len(people)),
        landmark=landmarks,
        time_unit=1.0,
    )
    censored = int(np.count_nonzero(people.outcomes.event == 0))
    summaries = [*basic_summaries(history, censored, people.X.shape[1]), *_CONTACT]
    return Summariser(history, {}, typical_age(history)).table(summaries)
