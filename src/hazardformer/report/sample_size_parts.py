"""Whether the cohort was large enough for its predictors, by Riley's criteria."""

import pandas as pd

from hazardformer.disclosure.gate import SharedFindings
from hazardformer.evaluation.sample_size import ASSUMED_R2
from hazardformer.report.page import Fold, Part, ReportTable, Text
from hazardformer.report.sentences import sentences

_HEADINGS = {
    "shrinkage": "For little shrinkage",
    "optimism": "For little optimism",
    "overall_risk": "For a precise overall risk",
    "most_parameters": "Parameters supported",
}


def sample_size_warning(findings: SharedFindings) -> Text | None:
    """Warn if the cohort is too small for the cause of interest, or without one, for any cause."""
    size = findings.sample_size
    if size is None:
        return None
    causes = [cause for cause in size.too_small_for if findings.scores.leading in (None, cause)]
    return Text(sentences("sample_size", findings.labels)("warning", size, causes), "warning")


def sample_size_parts(findings: SharedFindings) -> tuple[Part, Part]:
    """Return the answer in a sentence, and a fold with the people that each criterion needs."""
    size = findings.sample_size
    if size is None or not size.causes:
        return None, None
    say = sentences("sample_size", findings.labels)
    numbers = size.numbers
    data = pd.DataFrame(
        [(cause, *own, numbers.most_parameters(cause)) for cause, own in numbers.needed.items()],
        columns=["cause", *_HEADINGS],
    )
    shown = data.assign(cause=data["cause"].map(findings.labels.title))
    shown = shown.rename(columns={"cause": "Cause"} | _HEADINGS)
    note = say("note", findings.methods.design, findings.scores.horizons[-1], ASSUMED_R2)
    table = ReportTable("sample_size", say("caption", numbers), shown, note, data)
    return Text(say("answer", size), lead="Sample size."), Fold("Riley's criteria", [table])
