"""The sections on what some columns add, and on scores that are already in use."""

from collections.abc import Iterator

import pandas as pd

from hazardformer.common.cells import interval, joined
from hazardformer.common.errors import NotFitted
from hazardformer.common.labels import Wording, model_name
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.metrics import METRICS
from hazardformer.evaluation.tables import Scores
from hazardformer.evaluation.verdict import FEWEST_EVENTS, named, paired_verdict
from hazardformer.report.masking import events_by, part_of, without_few_events
from hazardformer.report.page import Part, Section, Table, Text
from hazardformer.report.score_tables import AT_A_HORIZON, EMPTY, HEADINGS, spread
from hazardformer.validation.questions import WITHOUT, Answers, ExistingScore

_OVER_ALL_TIMES = ["integrated_brier", "c_td"]
_GAINS = {
    "better": "Adding {} improves the predictions.",
    "narrowly better": "Adding {} improves the predictions, but too little to matter.",
    "worse": "Adding {} makes the predictions worse.",
    "mixed": "Adding {} helps for one cause, and harms for another.",
    "as good": "Adding {} makes no difference that matters.",
    "cannot tell": "The data cannot tell whether adding {} helps.",
}


def added_finding(answers: Answers, assessment: Assessment, wording: Wording) -> Text | None:
    """Say in a sentence whether the added columns help."""
    scores, columns = answers.gain, joined(answers.questions.added)
    if scores is None:
        return None
    if isinstance(scores, NotFitted):
        return Text(f"The gain from {columns} is unknown: the model {scores.reason}.", "warning")
    model = _full_model(scores)
    verdict = paired_verdict(scores, model, WITHOUT, assessment.options.margin)
    evidence = f"The prediction error of {named(model)} is then {verdict.difference}."
    if clear := [
        wording.cause(v.cause) for v in verdict.causes if v.finding in ("better", "worse")
    ]:
        evidence += f" The change in error or in AUC is clear for {joined(clear)}."
    lead = _GAINS[verdict.finding]
    unsure = [wording.cause(v.cause) for v in verdict.causes if v.finding == "cannot tell"]
    if verdict.finding == "as good" and unsure and len(verdict.causes) > 1:
        lead = "Adding {} makes no difference that matters, on average over the causes."
        evidence += f" For {joined(unsure)} alone, the data cannot tell."
    evidence = "There are too few events." if verdict.too_few else evidence
    return Text(evidence, "finding", lead.format(columns))


def existing_findings(
    answers: Answers, assessment: Assessment, model: str, wording: Wording
) -> Iterator[Text]:
    """Say for each existing score whether this model ranks people better, by the last horizon."""
    last, fewest = assessment.horizons[-1], max(FEWEST_EVENTS, wording.smallest_cell)
    for own in answers.existing:
        rows = _against(own.scores, model, own.column)
        rows = rows[(rows["metric"] == "auc") & (rows["time"] == last)]
        if rows.empty or events_by(assessment, own.cause, last) < fewest:
            continue
        value, lower, upper = rows[["value", "lower", "upper"]].iloc[0]
        name, score = model_name(model) if model == "aalen_johansen" else named(model), own.column
        finding = f"the data cannot tell whether {name} ranks people better than {score}"
        if lower * upper > 0:
            finding = f"{name} ranks people {'better' if value > 0 else 'worse'} than {score}"
        gain = interval(value, lower, upper, style="+.3f")
        yield Text(
            f"Its AUC by {wording.time(last)}, less that of the existing score, is {gain}.",
            "finding",
            f"For {wording.cause(own.cause)}, {finding}.",
        )


def added(answers: Answers, assessment: Assessment, wording: Wording) -> Section | None:
    """Tabulate a model with and without the added columns, and the paired gain."""
    if not isinstance(scores := answers.gain, Scores):
        return None
    model, smallest = _full_model(scores), wording.smallest_cell
    gains = without_few_events(_against(scores, model, WITHOUT), assessment, smallest)
    at_horizon = gains["metric"].isin(["auc", "brier"]) & gains["time"].isin(assessment.horizons)
    keys = ["metric", "cause", "time"]
    table = gains[gains["metric"].isin(_OVER_ALL_TIMES) | at_horizon]
    for name, column in ((WITHOUT, "without"), (model, "full")):
        own = scores.metrics[scores.metrics["model"] == name]
        table = table.merge(own[[*keys, "value"]].rename(columns={"value": column}))
    rows = [
        (
            wording.title(cause),
            HEADINGS[row.metric] + ("" if pd.isna(row.time) else f" by {wording.time(row.time)}"),
            f"{row.without:.{digits}f}",
            f"{row.full:.{digits}f}",
            interval(row.value, row.lower, row.upper, style=f"+.{digits + 1}f"),
        )
        for cause in assessment.risks.causes
        for row in table[table["cause"] == cause].itertuples()
        for digits in [METRICS[row.metric].digits]
    ]
    shown = pd.DataFrame(rows, columns=["Cause", "Score", "Without", "With", "Change"])
    caption = f"{model_name(model)} without and with {joined(answers.questions.added)}"
    note = (
        "The model was fitted again without these columns, on the same folds, and changes are "
        "paired on the same people, with 95% intervals. A gain is a higher AUC or concordance, "
        "and a lower Brier score."
    )
    parts = [Table("added_value", caption, shown, note, gains)]
    return Section("What the added columns add", parts)


def existing(
    answers: Answers, assessment: Assessment, model: str, wording: Wording
) -> Section | None:
    """Put each existing score beside the models, of which this one comes first."""
    if not answers.existing:
        return None
    models, parts = list(dict.fromkeys([model, *assessment.risks.by_model])), []
    for own in answers.existing:
        parts += _beside(own, assessment, models, wording)
    changes = [_against(own.scores, m, own.column) for own in answers.existing for m in models]
    file = without_few_events(pd.concat(changes), assessment, wording.smallest_cell)
    return Section("Against existing scores", parts, {"existing_score_differences": file})


def _beside(
    own: ExistingScore, assessment: Assessment, models: list[str], wording: Wording
) -> list[Part]:
    rows = without_few_events(own.scores.metrics, assessment, wording.smallest_cell)
    keys = {"time": sorted(set(rows["time"])), "model": [own.column, *models]}
    shown = spread(rows, keys, AT_A_HORIZON if own.is_risk else ["auc", "c_index"], wording)
    changes = {
        (wording.time(row.time), model_name(name)): interval(
            row.value, row.lower, row.upper, style="+.3f"
        )
        for name in models
        for row in _against(own.scores, name, own.column).query("metric == 'auc'").itertuples()
    }
    if len(shown):
        cells = zip(shown["Horizon"], shown["Model"], strict=True)
        shown["AUC less the score's"] = [changes.get(cell, EMPTY) for cell in cells]
    people = len(assessment.y)
    aucs = rows.query("metric == 'auc' and model == @own.column")["upper"]
    notes = [
        f"Its values lie between 0 and 1, so they are taken as risks by the last horizon, "
        f"{wording.time(assessment.horizons[-1])}."
        if own.is_risk
        else "Its values are taken as points, which rank people but have no calibration.",
        "The C-index is the concordance of the risks by that horizon." * (not own.is_risk),
        "Higher values must mean a higher risk, and here they seem to mean a lower one."
        * bool((aucs < 0.5).any()),
        f"People without a value are left out of every row: "
        f"{part_of(own.lack, people, wording.smallest_cell)}." * bool(own.lack),
    ]
    name = f"cause_{assessment.risks.causes.index(own.cause) + 1}_existing_score"
    caption = (
        f"The score {own.column} and the models, with 95% intervals: {wording.cause(own.cause)}"
    )
    return [Table(name, caption, shown, " ".join(filter(None, notes)), rows)]


def _full_model(scores: Scores) -> str:
    return next(name for name in scores.metrics["model"].unique() if name != WITHOUT)


def _against(scores: Scores, model: str, reference: str) -> pd.DataFrame:
    """Return the paired differences of a model that was listed before its reference."""
    rows = scores.differences
    return rows[(rows["model"] == model) & (rows["reference"] == reference)]
