"""The opening section: which model predicts best, in plain words."""

import pandas as pd

from hazardformer.common.cells import interval, with_intervals
from hazardformer.common.labels import Wording, model_name
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.estimates import MAIN, NO_COVARIATES
from hazardformer.evaluation.verdict import Verdict, main_scores, named, paired_verdict
from hazardformer.report.page import Section, Table, Text

_ADVICE = {
    "better": "Its predictions are closer to what happened, by more than chance explains.",
    "narrowly better": "The gain is real but too small to matter, so the simpler model will do.",
    "as good": "Any difference is too small to matter, so the simpler model will do.",
    "worse": "There is no reason here to use the Transformer.",
    "cannot tell": "Either could be the better one: more events are needed to know.",
}


def section(
    assessment: Assessment, wording: Wording, warnings: list[str], saved: bool = False
) -> Section:
    """Say who won, and rank the models. `saved` is whether the run keeps the best."""
    cautions = [Text(warning, "warning") for warning in warnings]
    if not (ranked := list(main_scores(assessment.scores))):
        why = Text(
            "The integrated Brier score needs risks at five or more times.",
            "finding",
            "There is no verdict.",
        )
        rows = assessment.scores.metrics.query("metric in ('brier', 'auc')")
        scores = with_intervals(rows, ["model", "cause", "time"])
        return Section(
            "Verdict", [why, *cautions, Table("summary", "Scores, with 95% intervals", scores)]
        )
    closing = (
        f"Of the {len(ranked)} models, the lowest score is that of {named(ranked[0])}. As the "
        "best of several, it is a little optimistic."
    )
    closing += " It is the model saved for use, and the others are kept beside it." * saved
    return Section(
        "Verdict",
        [
            *map(_finding, assessment.verdicts),
            *cautions,
            ranking(assessment, wording),
            Text(closing) if len(ranked) > 1 else None,
        ],
    )


def _finding(verdict: Verdict) -> Text:
    headline, evidence = verdict.sentences()
    main = (verdict.model, verdict.reference) == ("transformer", "cox")
    return Text(f"{_ADVICE[verdict.finding]} {evidence}" if main else evidence, "finding", headline)


def ranking(assessment: Assessment, wording: Wording) -> Table:
    """Tabulate the main endpoint, and its change against the models that the verdict names."""
    scores = assessment.scores
    main = scores.metrics[scores.metrics["metric"] == MAIN].sort_values("value")
    data = main[["model", "value", "lower", "upper"]].set_index("model")
    shown = pd.DataFrame(
        {
            "Model": map(model_name, data.index),
            "Integrated Brier score": [interval(*row, style=".4f") for row in data.to_numpy()],
        }
    )
    for reference in dict.fromkeys(verdict.reference for verdict in assessment.verdicts):
        found = [
            None if n == reference else paired_verdict(scores, n, reference) for n in data.index
        ]
        name = NO_COVARIATES if reference == "aalen_johansen" else model_name(reference)
        shown[f"Change against {name}"] = [
            interval(v.change, v.lower, v.upper, style=f"+{v.style}") if v else "reference"
            for v in found
        ]
    note = (
        "The Brier score is the mean squared gap between the risk predicted for a person and what "
        "happened to them (1 or 0), here averaged over time and causes. Lower is better, so a "
        "negative change is a gain. Changes compare models on the same people, which makes them "
        "far more precise than the scores themselves."
    )
    caption = (
        f"Prediction error up to {wording.time(assessment.risks.times[-1])}, best first, with 95% "
        "intervals"
    )
    return Table("summary", caption, shown, note, data.reset_index())
