"""The time-dependent area under the ROC curve (Blanche et al. 2013)."""

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.pairs import weight_below
from hazardformer.evaluation.ranking import by_fold, pair_influence, ranks, share, surplus
from hazardformer.evaluation.sample import Estimate


def auc(prediction: Prediction) -> Estimate:
    """Compare cases with everyone event-free or with a competing event, by both their weights."""
    at, rank = prediction.target.at, prediction.once(ranks)
    case = at.weight * prediction.target.cases
    control = at.weight - case

    def against(weight: np.ndarray) -> np.ndarray:
        return by_fold(at.sample, lambda r, w: (weight_below(r, w), w.sum()), rank, weight)

    as_case = case * against(control)
    value, total = share(as_case)
    if not at.sample.errors:
        return Estimate(value)
    terms = surplus(as_case, value) - surplus(control * against(case), 1 - value)
    return Estimate(value, pair_influence(at.sample, terms, at.through_censoring(terms), total))


AUC = Metric("auc", "highest", (0, 1), wilson, auc, ranks=True, bessel=True)
