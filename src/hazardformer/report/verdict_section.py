"""The opening section: which model to use, and why."""

from collections.abc import Iterator, Sequence

import pandas as pd

from hazardformer.common.cells import interval
from hazardformer.disclosure.gate import SharedFindings
from hazardformer.disclosure.shared_scores import SharedScores
from hazardformer.report.comparison_sections import added_value_finding, existing_score_findings
from hazardformer.report.equations_section import plain_form_note
from hazardformer.report.landmarks_section import history_finding, landmarks_note
from hazardformer.report.model_labels import model_label, traits
from hazardformer.report.page import Fold, Part, ReportTable, Section, Text
from hazardformer.report.sample_size_parts import sample_size_warning
from hazardformer.report.score_tables import AT_A_HORIZON, CHANCE_AUC, score_table
from hazardformer.report.sentences import EMPTY, sentences
from hazardformer.report.subgroups_section import subgroups_warning
from hazardformer.validation.verdict import FEWEST_EVENTS, Verdict


def verdict_section(findings: SharedFindings) -> Section:
    """Name the model to use, and compare it with the others."""
    say = sentences("verdict", findings.labels)
    scores = findings.scores
    fitted = findings.methods.models
    parts: list[Part] = []
    if findings.recommendation and (fitted or len(scores.models) > 1):
        model, reason = findings.recommendation
        lead = say("use", model, scores.leading)
        parts.append(Text(say("reason", reason, saved=bool(fitted)), "finding", lead))
    for verdict in scores.verdicts:
        headline, evidence = verdict.sentences(findings.labels)
        parts.append(Text(evidence, "finding", headline))
    parts += [
        history_finding(findings),
        added_value_finding(findings),
        *existing_score_findings(findings),
        _worse_than_chance(findings),
        subgroups_warning(findings),
        sample_size_warning(findings),
    ]
    if fitted:
        parts += [Text(say("skipped", *item), "warning") for item in fitted.skipped.items()]
    parts += [
        plain_form_note(findings),
        landmarks_note(findings),
        *censoring_remarks(findings),
        at_a_glance_table(findings, [scores.first]),
        Fold("How the models compare", [ranking_table(findings), _verdicts_by_cause(findings)]),
    ]
    return Section("Verdict", parts, first_landmark_summary(findings))


def _worse_than_chance(findings: SharedFindings) -> Text:
    """Warn of the causes for which the first model is clearly worse than using no covariates."""
    scores = findings.scores
    rows = scores.metrics[scores.metrics["metric"] == "auc"]
    rows = rows[(rows["model"] == scores.first) & (rows["time"] == scores.horizons[-1])]
    worse = set(rows["cause"][rows["upper"] < CHANCE_AUC]) | {
        verdict.cause
        for overall in scores.verdicts
        if overall.model == scores.first and not traits(overall.reference).uses_covariates
        for verdict in overall.causes
        if verdict.finding == "worse"
    }
    causes = [cause for cause in scores.numbered_causes if cause in worse]
    say = sentences("verdict", findings.labels)
    return Text(say("worse_than_chance", scores.first, causes), "warning")


def censoring_remarks(findings: SharedFindings) -> Iterator[Text]:
    """State any assumption about people with short follow-up, and what censoring depends on."""
    scoring = findings.methods.scoring
    if findings.methods.design.panel:
        yield Text(sentences("panel", findings.labels)("verdict_note"), "note")
    yield Text(scoring.assumption, "warning")
    yield Text(sentences("verdict", findings.labels)("censoring", scoring), "note")


def ranking_table(findings: SharedFindings) -> ReportTable:
    """Tabulate the main endpoint of each model, and its change against each reference."""
    say = sentences("verdict", findings.labels)
    scores = findings.scores
    data = _main_endpoint(scores.main, scores)
    order = list(data.index)
    endpoint = "Integrated Brier score" if len(scores.times) > 1 else "Brier score"
    shown = {
        "Model": [model_label(name) for name in order],
        endpoint: [interval(*row, style=".4f") for row in data.to_numpy()],
    }
    for reference, changes in scores.changes.items():
        heading = say("change_heading", reference, traits(reference).uses_covariates)
        shown[heading] = [_change(changes[n]) if n in changes else "reference" for n in order]
    caption = say("ranking_caption", scores, findings.landmarks)
    note = say("ranking_note", scores)
    name = "summary_of_all_landmarks" if findings.landmarks else "summary"
    return ReportTable(
        name, caption, pd.DataFrame(shown), note, data.reset_index(), in_summary=True
    )


def first_landmark_summary(findings: SharedFindings) -> dict[str, pd.DataFrame]:
    """Return the file `summary`, if the page has that of all landmarks in its place."""
    if findings.landmarks is None:
        return {}
    scores = findings.scores
    return {"summary": _main_endpoint(scores.main_of_first_landmark, scores).reset_index()}


def _main_endpoint(main: pd.DataFrame, scores: SharedScores) -> pd.DataFrame:
    order = list(dict.fromkeys([scores.first, *scores.ranked]))
    return main.set_index("model").loc[order, ["value", "lower", "upper"]]


def at_a_glance_table(findings: SharedFindings, models: Sequence[str]) -> ReportTable:
    """Tabulate the discrimination and calibration of these models, at the last horizon."""
    say = sentences("verdict", findings.labels)
    scores = findings.scores
    last = scores.horizons[-1]
    rows = scores.metrics[scores.metrics["time"] == last]
    keys = {"cause": list(scores.numbered_causes), "model": models}
    shown = score_table(rows, keys, AT_A_HORIZON, findings.labels)
    landmark = findings.methods.design.landmark if findings.landmarks else None
    return ReportTable(
        "at_a_glance", say("glance_caption", last, landmark), shown, say("glance_note")
    )


def _verdicts_by_cause(findings: SharedFindings) -> ReportTable | None:
    say = sentences("verdict", findings.labels)
    scores = findings.scores
    verdicts = [
        verdict
        for cause in scores.numbered_causes
        for overall in scores.verdicts
        for verdict in overall.causes
        if verdict.cause == cause
    ]
    if len(scores.causes) < 2 or not verdicts:
        return None
    rows = [
        (
            findings.labels.title(verdict.cause),
            say("comparison", verdict, traits(verdict.reference).uses_covariates),
            "too few events" if verdict.too_few else verdict.finding,
            _change(verdict),
            interval(*verdict.auc, style="+.3f") if verdict.auc and not verdict.too_few else EMPTY,
        )
        for verdict in verdicts
    ]
    headings = ["Cause", "Comparison", "Verdict", "Change in error", "Change in AUC"]
    note = say("by_cause_note", verdicts[0].level, FEWEST_EVENTS)
    shown = pd.DataFrame(rows, columns=headings)
    return ReportTable("verdicts", say("by_cause_caption"), shown, note)


def _change(verdict: Verdict) -> str:
    if verdict.too_few:
        return EMPTY
    return interval(verdict.change, verdict.lower, verdict.upper, style=f"+{verdict.style}")
