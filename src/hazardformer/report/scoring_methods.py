"""How predictions were scored, worded for the methods of a paper."""

from hazardformer.common.cells import joined
from hazardformer.common.labels import Wording
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.refitting import FACTORS
from hazardformer.evaluation.scores import RESAMPLES
from hazardformer.evaluation.verdict import FEWEST_EVENTS
from hazardformer.report.page import Text


def paragraph(assessment: Assessment, wording: Wording) -> Text:
    """Say how predictions were judged."""
    times, outcomes = assessment.risks.times, assessment.sample.outcomes
    several = len(assessment.risks.causes) > 1
    last = wording.time(times[-1])
    when = f"at {last}" if len(times) == 1 else f"over {len(times)} times up to {last}"
    sentences = (
        f"The main endpoint was the Brier score {when}{', averaged over causes' * several}.",
        "Models were compared by the 95% interval of its paired difference, with a margin of "
        f"{100 * assessment.options.margin:g}%.",
        "Each cause was also judged alone, with Bonferroni's correction." * several,
        "The margin was scaled down for a rare cause, a clear gain in AUC also counted, and no "
        f"winner was named on fewer than {FEWEST_EVENTS} events.",
        "Discrimination was measured by the time-dependent AUC, whose controls are the "
        f"event-free{' and those with a competing event' * (len(outcomes.causes) > 1)}, and by "
        "concordance.",
        "Calibration was measured by observed over expected events, by a slope fitted to "
        "pseudo-values and by a spline curve, and clinical utility by net benefit.",
        "Risks were scored over the time since each person's own entry, and the model without "
        "covariates knew the time of entry." * (outcomes.entry is not None),
        "Every score used the sampling weights." * ("weight" in assessment.y),
        censoring(assessment),
        _intervals(assessment),
    )
    return Text(" ".join(filter(None, sentences)), lead="Performance.", items=("12e",))


def censoring(assessment: Assessment) -> str:
    """Say where the weights for censoring came from."""
    return " ".join(filter(None, [_weights(assessment), not_allowed_for(assessment)]))


def not_allowed_for(assessment: Assessment) -> str:
    """Name the covariates that fix the end of follow-up, if there are any, and who is scored."""
    if assessment.censoring.selection:
        return assessment.censoring.selection
    names = joined(assessment.censoring.decisive, 5)
    return names and (
        f"No weights can allow for {names}, some values of which rule out being followed to the "
        "last time: people with those are taken to fare like the rest."
    )


def _weights(assessment: Assessment) -> str:
    choice, tested = assessment.censoring, assessment.options.censoring == "auto"
    if choice.covariates:
        return (
            f"Scores were weighted by a Cox model of censoring on {joined(choice.covariates)}, "
            f"fitted up to the last time scored{', as score tests showed dependence' * tested}."
        )
    none_found = tested and len(assessment.X.columns) and not (choice.decisive or choice.surplus)
    return (
        "Scores were weighted by the reverse Kaplan-Meier estimate of censoring, "
        + ("as score tests found no clear" if none_found else "which assumes no")
        + " dependence on the predictors."
    )


def _intervals(assessment: Assessment) -> str:
    clustered, refitting = assessment.sample.outcomes.cluster is not None, assessment.refitting
    influence = assessment.options.intervals == "influence"
    source = (
        "influence functions that allow for the estimated weights" + " and for clusters" * clustered
        if influence
        else f"{RESAMPLES} bootstrap resamples" + " of whole clusters" * clustered
    )
    sentences = [f"Intervals came from {source}."]
    if len(assessment.sample.folds) > 1:
        floor = ", and the variance between folds was used where it was the larger" * influence
        sentences.append(f"People were ranked only within a fold{floor}.")
    if refitting.inflation == 1:
        return " ".join([*sentences, "They hold for these fitted models."])
    sentences.append(
        "To allow for refitting, the variance of a difference between models was multiplied by "
        f"{refitting.inflation:.2f} (Nadeau and Bengio)."
    )
    if refitting.measured:
        sentences.append(
            f"For models that draw no random numbers, that factor was between {FACTORS[0]:g} and "
            f"{FACTORS[1]:g}, by how much their risks changed from fit to fit."
        )
    return " ".join(sentences)
