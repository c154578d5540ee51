from pathlib import Path

import pandas as pd

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.second_cohort import read_for_model
from hazardformer.common.errors import NotFitted, in_file
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import StudyLabels
from hazardformer.evaluation.assessment import Evaluation
from hazardformer.io.csv_output import stamped
from hazardformer.io.sources import Source
from hazardformer.models import RiskModel
from hazardformer.pipelines.reporting.nodes import Report, report_outputs
from hazardformer.production.store import load
from hazardformer.report.pages import external_page
from hazardformer.validation.external import check_kind_of_outcome, validate_externally
from hazardformer.validation.further_analyses import FurtherAnalyses, analyse_further
from hazardformer.validation.held_out_scores import predictions


def validate_model(
    folder: Path,
    source: Source,
    visits: Source | None,
    cohort: Layout,
    evaluation: Evaluation,
    questions: FurtherAnalyses,
    report: StudyLabels,
    seed: int,
    compute: Compute,
) -> tuple[*Report, pd.DataFrame, RiskModel | NotFitted]:
    """Return the report on a saved model, everyone's risks, and any recalibrated model."""
    model = load(folder)
    check_kind_of_outcome(model, cohort)
    if cohort.entry_date:
        cohort = cohort.having(time_unit=cohort.time_unit or report.time_unit)
    named = cohort.with_cause_names(model.provenance_.labels.under(report).cause_names)
    people = read_for_model(
        source, visits, named, model.preprocessor_, model.causes_, model.delayed_entry
    )
    report.check(model.causes_)
    of_file = people.labels.model_copy(update={"columns": {}})  # the model's own labels stay
    labels = model.provenance_.labels.under(of_file).under(report)
    labels.leading(model.causes_)
    with in_file(people.name):
        found = validate_externally(model, people, evaluation, questions.recalibrate, labels, seed)
    further = analyse_further(
        questions, found.assessment, [people.at_landmark()], labels.smallest_cell
    )
    settings = {
        "seed": seed,
        "cohort": cohort.model_dump(exclude_defaults=True),
        "evaluation": evaluation.model_dump(),
        "questions": questions.model_dump(exclude_defaults=True),
    }
    page = external_page(found, further, settings, labels)
    return (
        *report_outputs(page, compute),
        stamped(predictions(found.assessment), page.stamp),
        found.recalibrated or NotFitted("was not asked for: add --recalibrate"),
    )
