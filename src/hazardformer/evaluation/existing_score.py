"""A score that is already in use, beside our models."""

import numpy as np
from scipy.stats import rankdata

from hazardformer.common.errors import InputError
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.metrics import METRICS
from hazardformer.evaluation.scores import compare
from hazardformer.evaluation.tables import Scores
from hazardformer.survival.outcomes import Cause


def is_risk(values: np.ndarray) -> bool:
    """Tell probabilities from points, of which a yes or no is the simplest kind."""
    known = values[np.isfinite(values)]
    return bool(((known >= 0) & (known <= 1)).all() and not np.isin(known, (0, 1)).all())


def score_beside(assessment: Assessment, name: str, cause: Cause, values: np.ndarray) -> Scores:
    """Compare a score for one cause with every model, on the people who have a value.

    Points, where more mean a higher risk, only rank people: they get the AUC and concordance at
    each horizon. Probabilities are taken as risks by the last horizon, and get every metric there.
    """
    values = np.asarray(values, float)
    if name in assessment.risks.by_model:
        raise InputError(f"The score {name!r} has the name of a model. Rename its column.")
    if not (known := np.isfinite(values)).any():
        raise InputError(f"Nobody who is scored has a value of {name!r}.")
    values, risk = values[known], is_risk(values)
    horizons = assessment.horizons[-1:] if risk else assessment.horizons
    part = assessment.only(known, [cause], horizons)
    risks, times = part.risks, part.risks.times
    own = values if risk else rankdata(values) / len(values)
    return compare(
        part.outcomes,
        risks.by_model | {name: np.tile(own[:, None, None], len(times))},
        times,
        risks.causes,
        [n for n, metric in METRICS.items() if metric.score and (risk or metric.ranks)],
        assessment.options.intervals,
        times if risk else (),
        part.refitting,
        assessment.seed,
        part.censoring,
    )
