"""The section on the people: who is included, what they are like, and what happened to them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hazardformer.common.cells import counted, percent, value
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.gate import SharedFindings
from hazardformer.disclosure.shared_cohort import (
    Characteristic,
    Characteristics,
    CountAndShare,
    Flow,
    MissingValues,
    Overview,
    Predictor,
)
from hazardformer.plotting.panels import time_axis
from hazardformer.report.incidence_figures import incidence_figure
from hazardformer.report.page import Fold, Part, ReportTable, Section, Text
from hazardformer.report.panel_parts import as_diagnosed_text, incidence_table
from hazardformer.report.sample_size_parts import sample_size_parts
from hazardformer.report.sentences import HIDDEN, sentences
from hazardformer.validation.description import Quartiles
from hazardformer.validation.verdict import FEWEST_EVENTS


def cohort_section(findings: SharedFindings) -> Section:
    """Describe the cohort, and any second one."""
    labels = findings.labels
    say = sentences("cohort", labels)
    cohort = findings.cohort
    parts: list[Part] = [overview_text(cohort.overview, labels), as_diagnosed_text(findings)]
    table = cohort.characteristics
    if table:
        caption = say("characteristics_caption")
        parts.append(characteristics_table("characteristics", caption, table, labels))
    parts.append(Text(say("summaries_left_out", cohort.summaries_left_out)))
    parts += [incidence_figure(cohort.incidence, labels), incidence_table(findings)]
    missing = _missing_values(cohort.missing_values, labels) if cohort.missing_values else None
    enough_people, criteria = sample_size_parts(findings)
    parts.append(enough_people)
    folds = [
        criteria,
        Fold("Who is included, and what is missing", [flow_table(cohort.flow, labels), missing]),
        Fold("Check for leaks: the strongest covariates", [_strongest(cohort.strongest, labels)]),
    ]
    table = cohort.second_characteristics
    if table:
        caption = say("second_characteristics_caption", table.cohort_name)
        second = characteristics_table("second_cohort", caption, table, labels)
        folds.append(Fold("The second cohort", [second]))
    notes = [
        *cohort.notes,
        *(say("set_aside", column) for column in cohort.set_aside),
        *(say("rare_cause", cause, FEWEST_EVENTS) for cause in cohort.rare_causes),
    ]
    return Section("The cohort", [*parts, *(Text(note, "note") for note in notes), *folds])


def overview_text(overview: Overview, labels: StudyLabels) -> Text:
    """Count the people and their outcomes."""
    say = sentences("cohort", labels)
    _, year = time_axis(labels, overview.median_follow_up)
    median = float(f"{overview.median_follow_up / year:.3g}")
    outcomes = [say("outcome_count", group) for group in overview.outcomes]
    lead = say("overview_lead", overview, median, in_years=year > 1)
    return Text(say("overview", overview, outcomes), "finding", lead)


def flow_table(flow: Flow, labels: StudyLabels) -> ReportTable:
    """List the people who remain after each exclusion."""
    say = sentences("cohort", labels)
    rows = [
        (flow.source, 0, flow.start),
        *((say("flow_step", step), step.excluded, step.remaining) for step in flow.steps),
        ("Analysed", 0, flow.analysed),
    ]
    data = pd.DataFrame(rows, columns=["step", "excluded", "people"])
    data = data.astype({"excluded": "Int64", "people": "Int64"})
    shown = data.astype(object).where(data.notna(), HIDDEN).rename(columns=str.capitalize)
    return ReportTable("exclusions", "Flow of people", shown, say("flow_note", flow), data)


def characteristics_table(
    name: str, caption: str, table: Characteristics, labels: StudyLabels
) -> ReportTable:
    """Tabulate each covariate for everyone, and for those with each outcome."""
    outcomes = [
        " or ".join("Censored" if cause is None else labels.title(cause) for cause in group.causes)
        for group in table.outcomes
    ]
    people = [table.people, *(group.people for group in table.outcomes)]

    def cells(words: StudyLabels) -> pd.DataFrame:
        rows = [
            ["People", *(f"{count:,}" for count in people)],
            *([_row_label(row, words), *map(summary_cell, row.cells)] for row in table.rows),
        ]
        return pd.DataFrame(rows, columns=["Covariate", "All", *outcomes])

    note = sentences("cohort", labels)(
        "characteristics_note",
        table,
        has_measurements=any(row.level is None for row in table.rows),
        has_hidden=any(cell is None for row in table.rows for cell in row.cells),
    )
    return ReportTable(name, caption, cells(labels), note, data=cells(StudyLabels()))


def summary_cell(cell: Quartiles | CountAndShare | None) -> str:
    """Write a median with any quartiles, or a count with its share."""
    if cell is None:
        return HIDDEN
    if isinstance(cell, CountAndShare):
        return f"{cell.people:,} ({percent(cell.share)})"
    if np.isnan(cell.lower):
        return value(cell.median)
    return f"{value(cell.median)} ({value(cell.lower)} to {value(cell.upper)})"


def _row_label(row: Characteristic, labels: StudyLabels) -> str:
    column = "Time of entry" if row.covariate is None else row.covariate
    name = labels.column(column)
    return name if row.level is None else f"{name} = {labels.level(column, row.level) or row.level}"


def _strongest(strongest: Sequence[Predictor], labels: StudyLabels) -> ReportTable:
    say = sentences("cohort", labels)
    shown = pd.DataFrame([each.cells(labels) for each in strongest])
    data = pd.DataFrame(strongest, columns=Predictor._fields)
    return ReportTable("strongest", say("strongest_caption"), shown, say("strongest_note"), data)


def _missing_values(missing: MissingValues, labels: StudyLabels) -> ReportTable | Text:
    say = sentences("cohort", labels)
    if not missing.counts:
        return Text(say("nothing_missing"))
    names = [count.covariate for count in missing.counts]
    cells = [
        count.about if count.exact is None else counted(count.exact, missing.people)
        for count in missing.counts
    ]
    exact = pd.array([count.exact for count in missing.counts], "Int64")
    return ReportTable(
        "missing_values",
        "Missing values",
        pd.DataFrame({"Covariate": map(labels.column, names), "Missing": cells}),
        say("missing_note", missing),
        pd.DataFrame({"covariate": names, "missing": exact}),
    )
