"""Wolbers' concordance: whether those who have the cause sooner have the higher risks by t.

With the symbols and assumptions of this package, it is the weighted share of pairs with
``r[i] > r[j]``. A case i has two kinds of partner j:

=====================================================  ========================
Partner                                                The pair's weight
=====================================================  ========================
Followed longer than T[i], or censored at T[i]         1 / (G(T[i]-) G(T[i]))
Had a competing event at or before T[i]                1 / (G(T[i]-) G(T[j]-))
=====================================================  ========================

Two cases at the same time are no pair, and equal risks count half. Under cross-validation, pairs
form only within a fold.

Where G depends on covariates, a later partner's G(T[i]) would differ in every pair. The partner
then has their weight w[j] at t instead, which estimates the same share in n log n time.

References
----------
Wolbers M, Blanche P, Koller MT, Witteman JCM, Gerds TA (2014). Concordance for prognostic models
with competing risks. Biostatistics 15:526-539.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from hazardformer.evaluation.intervals import wilson
from hazardformer.evaluation.metric import Metric, Prediction
from hazardformer.evaluation.pairs import earlier_below, later_below
from hazardformer.evaluation.ranking import by_fold, concordant_share, ranks, surplus
from hazardformer.evaluation.sample import Estimate


def c_index(prediction: Prediction) -> Estimate:
    """Return the weighted share of pairs in which the case has the higher risk."""
    at = prediction.target.at
    sample = at.sample
    rank = prediction.once(ranks)
    cases = prediction.target.cases
    competing = at.ended & (sample.event > 0) & ~cases
    case_weight = sample.event_weight * cases
    competing_weight = sample.event_weight * competing
    before_own_time = sample.risk_sets.position
    after_own_time = np.minimum(before_own_time + 1, at.censorings_passed)
    # A pair with a later partner weighs the case's `first_weight` times their `later_weight`.
    if sample.modelled:
        first_weight = case_weight
        later_weight = at.weight
    else:
        first_weight = case_weight / sample.marginal.survival(after_own_time)
        later_weight = sample.weight

    def partners(sweep: Callable, weight: np.ndarray, of: np.ndarray, tied: bool) -> np.ndarray:
        count = partial(sweep, with_ties=tied)
        return by_fold(sample, count, sample.tie_group, rank, weight, of)

    with_later = first_weight * partners(later_below, later_weight, of=cases, tied=False)
    with_competing = case_weight * partners(earlier_below, competing_weight, of=cases, tied=True)
    value, total = concordant_share(with_later + with_competing)
    if not sample.errors:
        return Estimate(value)

    earlier_cases = partners(earlier_below, first_weight, of=later_weight > 0, tied=False)
    later_cases = partners(later_below, case_weight, of=competing, tied=True)
    as_later = -later_weight * surplus(earlier_cases, 1 - value)
    as_competing = -competing_weight * surplus(later_cases, 1 - value)
    as_event = surplus(with_later + with_competing, value) + as_competing
    if sample.modelled:
        through_censoring = at.through_censoring(as_event + as_later)
    else:
        through_censoring = sample.marginal.influence(as_event, before_own_time)
        through_censoring += sample.marginal.influence(surplus(with_later, value), after_own_time)
    return Estimate(value, (as_event + as_later + through_censoring) * sample.n / total)


C_INDEX = Metric("c_index", "highest", (0, 1), wilson, c_index, ranks=True)
