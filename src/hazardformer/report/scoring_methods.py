"""How predictions were scored, worded for the methods of a paper."""

from hazardformer.common.labels import Wording
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.scores import RESAMPLES
from hazardformer.report.page import Text


def paragraph(assessment: Assessment, wording: Wording) -> Text:
    """Say how predictions were judged."""
    source = "influence functions that allow for the estimated weights"
    if assessment.options.intervals == "bootstrap":
        source = f"{RESAMPLES} bootstrap resamples"
    scope = "They hold for these fitted models."
    if (inflation := assessment.refitting.inflation) > 1:
        scope = (
            f"Variances were multiplied by {inflation:.2f} to allow for refitting (Nadeau and "
            "Bengio), and people were ranked only within a fold."
        )
    times = assessment.risks.times
    sentences = (
        f"The main endpoint was the Brier score, averaged over causes and over {len(times)} times "
        f"up to {wording.time(times[-1])}.",
        "Models were compared by the 95% interval of its paired difference, with a margin of "
        f"{100 * assessment.options.margin:g}%.",
        "Discrimination was measured by the time-dependent AUC, whose controls are the "
        "event-free and those with a competing event, and by Antolini's concordance.",
        "Calibration was measured by observed over expected events, by a slope fitted to "
        "pseudo-values and by grouped plots, and clinical utility by net benefit.",
        "Scores used exact times and reverse Kaplan-Meier weights, which assume that censoring "
        "does not depend on the predictors.",
        f"Intervals came from {source}.",
        scope,
    )
    return Text(" ".join(sentences), lead="Performance.", items=("12e",))
