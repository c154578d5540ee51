"""The time-dependent area under the ROC curve: the chance that a case ranks above a control.

With the symbols and assumptions of this package, over all pairs of a case i and a control j::

    AUC = sum of w[i] w[j] [r[i] > r[j]] / sum of w[i] w[j]

Controls are event-free at t, or have had a competing event. Equal risks count half. Under
cross-validation, pairs form only within a fold. Chance gives 0.5, and higher is better.

References
----------
Blanche P, Dartigues JF, Jacqmin-Gadda H (2013). Estimating and comparing time-dependent areas under
receiver operating characteristic curves for censored event times with competing risks. Statistics
in Medicine 32:5381-5397.
"""

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.pairs import weight_below
from hazardformer.evaluation.ranking import by_fold, concordant_share, ranks, surplus
from hazardformer.evaluation.sample import Estimate


def auc(prediction: Prediction) -> Estimate:
    """Return the weighted share of pairs in which the case has the higher risk."""
    target = prediction.target
    at = target.at
    rank = prediction.once(ranks)
    case_weight = at.weight * target.status
    control_weight = at.weight - case_weight

    controls = by_fold(at.sample, _partners, rank, control_weight)
    value, total = concordant_share(case_weight * controls)
    if not at.sample.errors:
        return Estimate(value)
    as_case = surplus(controls, value)
    as_control = -surplus(by_fold(at.sample, _partners, rank, case_weight), 1 - value)
    terms = case_weight * as_case + control_weight * as_control
    through_status = at.through_status(target.cause, at.weight * (as_case - as_control))
    influence = terms + at.through_censoring(terms) + through_status
    return Estimate(value, influence * at.sample.n / total)


def _partners(rank: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weigh the other people: someone who may be a case or a control is not their own partner."""
    return weight_below(rank, weight) - weight / 2, weight.sum() - weight


AUC = Metric("auc", "highest", (0, 1), wilson, auc, ranks=True, bessel=True)
