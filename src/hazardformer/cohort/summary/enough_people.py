"""Whether a cohort is large enough for its covariates, before anything is fitted."""

from collections.abc import Sequence

import numpy as np

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.cells import joined
from hazardformer.common.errors import InputError
from hazardformer.common.labels import StudyLabels
from hazardformer.common.privacy import to_hide
from hazardformer.evaluation.sample_size import ASSUMED_R2, sample_size
from hazardformer.evaluation.times import default_horizons
from hazardformer.preprocessing.encoder import Encoder


def sample_size_text(cohort: Cohort, labels: StudyLabels, horizons: Sequence[float] = ()) -> str:
    """Apply Riley's criteria. A cause whose count is hidden gets no number, which would tell it."""
    outcomes = cohort.outcomes
    try:
        parameters = Encoder.fit(cohort.X, outcomes.weight).parameters
    except InputError as too_many:
        return str(too_many)
    horizons = horizons or list(default_horizons(outcomes.as_diagnosed(), unit=labels.time_unit))
    found = sample_size(outcomes, parameters, max(horizons))
    if not found.needed:
        return ""
    counts = np.bincount(outcomes.event, minlength=len(outcomes.causes) + 1)
    hidden = dict(zip(outcomes.causes, to_hide(counts, labels.smallest_cell)[1:], strict=True))
    lines = []
    for cause, needed in found.needed.items():
        answer = "too small" if cause in found.too_small_for else "large enough"
        if not hidden[cause]:
            answer += f". It takes {needed.for_all:,} people"
            if found.most_parameters(cause) < parameters:
                answer += f", or at most {found.most_parameters(cause):,} parameters"
        lines.append(f"  {labels.cause(cause)}: {answer}.")
    opening = (
        f"Sample size for {parameters:,} predictor parameters, by Riley's criteria, if a model "
        f"explains {ASSUMED_R2:.0%} of the variation:"
    )
    designs = {"weights": outcomes.weight, "clusters": outcomes.cluster, "histories": cohort.visits}
    ignored = [name for name, own in designs.items() if own is not None]
    if ignored:
        lines.append(f"This does not allow for {joined(ignored)}, which usually need more people.")
    return "\n".join([opening, *lines])
