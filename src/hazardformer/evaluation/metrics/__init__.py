"""One file a metric. A new metric with a `score` needs only its place in `METRICS`.

The formulas share these symbols, for one cause and one time t:

======  ==================================================================================
n       The number of people
T[i]    Person i's time of event or censoring
r[i]    Their predicted risk of the cause by t
y[i]    1 for a case, who has had the cause by t, and otherwise 0
G       The chance of still being followed. G(t-) is its value just before t
w[i]    Their inverse probability of censoring weight (IPCW), times any sampling weight:
        1 / G(T[i]-) after any event by t, 1 / G(t) if followed past t, and 0 if censored
======  ==================================================================================

Ties: events leave before censorings. Someone censored at exactly t has a weight of 0, unless more
people are censored at t than are followed past it. Then they all count as event-free, with the
weight 1 / G(t-).

Assumptions: censoring says nothing about a person's risk, beyond the covariates of G, and everyone
has some chance of being followed to t (positivity).
"""

from hazardformer.evaluation.metrics.aalen_johansen import AALEN_JOHANSEN
from hazardformer.evaluation.metrics.auc import AUC
from hazardformer.evaluation.metrics.brier import BRIER
from hazardformer.evaluation.metrics.brier_null import BRIER_NULL
from hazardformer.evaluation.metrics.c_index import C_INDEX
from hazardformer.evaluation.metrics.c_td import C_TD
from hazardformer.evaluation.metrics.calibration_intercept import CALIBRATION_INTERCEPT
from hazardformer.evaluation.metrics.calibration_slope import CALIBRATION_SLOPE
from hazardformer.evaluation.metrics.censoring_survival import CENSORING_SURVIVAL
from hazardformer.evaluation.metrics.integrated_brier import INTEGRATED_BRIER
from hazardformer.evaluation.metrics.ipa import IPA
from hazardformer.evaluation.metrics.mean_integrated_brier import MEAN_INTEGRATED_BRIER
from hazardformer.evaluation.metrics.oe_ratio import OE_RATIO

METRICS = {
    metric.name: metric
    for metric in (
        BRIER,
        BRIER_NULL,
        IPA,
        INTEGRATED_BRIER,
        MEAN_INTEGRATED_BRIER,
        AUC,
        C_INDEX,
        C_TD,
        OE_RATIO,
        CALIBRATION_INTERCEPT,
        CALIBRATION_SLOPE,
        AALEN_JOHANSEN,
        CENSORING_SURVIVAL,
    )
}
