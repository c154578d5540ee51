"""One file a metric. A new one with a `score` needs only its place in `METRICS`."""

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
