"""A score that is already in use, beside our models."""

import numpy as np
from scipy.stats import rankdata

from hazardformer.common.errors import InputError
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.metrics import METRICS
from hazardformer.evaluation.scores import compare
from hazardformer.evaluation.tabulation import Scores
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
    has_value = np.isfinite(values)
    if not has_value.any():
        raise InputError(f"Nobody who is scored has a value of {name!r}.")
    values = values[has_value]
    metrics = [metric for metric in METRICS.values() if metric.score]
    if is_risk(values):
        part = assessment.only(has_value, [cause], assessment.horizons[-1:])
        decision_times = part.risks.times.tolist()
    else:
        part = assessment.only(has_value, [cause], assessment.horizons)
        decision_times = []
        metrics = [metric for metric in metrics if metric.ranks]
        values = rankdata(values) / len(values)  # between 0 and 1, as risks must be
    at_each_time = np.tile(values[:, None, None], len(part.risks.times))
    return compare(
        part.outcomes,
        part.risks.by_model | {name: at_each_time},
        part.risks.times,
        part.risks.causes,
        [metric.name for metric in metrics],
        assessment.options.intervals,
        decision_times,
        part.refitting,
        assessment.seed,
        part.censoring,
    )
