"""The concordance of Wolbers et al. 2014, up to a horizon and with its risks."""

from collections.abc import Callable

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.pairs import earlier_below, later_below
from hazardformer.evaluation.ranking import by_fold, pair_influence, ranks, share, surplus
from hazardformer.evaluation.sample import Estimate


def c_index(prediction: Prediction) -> Estimate:
    """Pair each case i with those followed longer, and with earlier competing events.

    Someone censored at the same time counts as followed longer. Such a pair weighs
    1 / (G(Ti-) G(Ti)), and one with a competing event at Tj <= Ti weighs 1 / (G(Ti-) G(Tj-)).
    Where G depends on covariates, the partner's G(Ti) would differ for every pair, so the partner
    has their weight at the horizon instead. That estimates the same share, in n log n time.
    """
    at, cases, rank = prediction.target.at, prediction.target.cases, prediction.once(ranks)
    sample = at.sample
    position, rivals = sample.risk_sets.position, at.ended & (sample.event > 0) & ~cases
    after_own_time = np.minimum(position + 1, at.censorings_passed)
    rival_weight, case_weight = sample.event_weight * rivals, sample.event_weight * cases
    if sample.modelled:
        first_weight, later_weight = case_weight, at.weight
    else:
        first_weight, later_weight = (
            case_weight / sample.marginal.survival(after_own_time),
            sample.weight,
        )

    def pairs(
        sweep: Callable, weight: np.ndarray, asked: np.ndarray, own_group: bool
    ) -> np.ndarray:
        return by_fold(
            sample, lambda *a: sweep(*a, own_group), sample.tie_group, rank, weight, asked
        )

    with_later = first_weight * pairs(later_below, later_weight, cases, False)
    with_rivals = case_weight * pairs(earlier_below, rival_weight, cases, True)
    value, total = share(with_later + with_rivals)
    if not sample.errors:
        return Estimate(value)
    as_later = -later_weight * surplus(
        pairs(earlier_below, first_weight, later_weight > 0, False), 1 - value
    )
    as_rival = -surplus(rival_weight * pairs(later_below, case_weight, rivals, True), 1 - value)
    as_event = surplus(with_later + with_rivals, value) + as_rival
    if sample.modelled:
        through_censoring = at.through_censoring(as_event + as_later)
    else:
        through_censoring = sample.marginal.influence(as_event, position)
        through_censoring += sample.marginal.influence(surplus(with_later, value), after_own_time)
    return Estimate(value, pair_influence(sample, as_event + as_later, through_censoring, total))


C_INDEX = Metric("c_index", "highest", (0, 1), wilson, c_index, ranks=True)
