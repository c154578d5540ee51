"""The section from which a reader can compute the risks of a regression model by hand."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from hazardformer.common.cells import MINUS
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.gate import SharedFindings
from hazardformer.disclosure.shared_equations import SharedEquation
from hazardformer.explanation.equation_support import SlopeDefinition
from hazardformer.preprocessing.encoder import OTHER
from hazardformer.report.model_labels import model_label
from hazardformer.report.page import Part, ReportTable, Section, Text
from hazardformer.report.score_tables import of_cause
from hazardformer.report.sentences import EMPTY, Say, sentences

_ENOUGH = 5  # significant digits: rounding then moves no risk by 0.01 points
_MOST_HISTORY_TERMS = 60  # a log of many codes gives more terms than anyone reads on a page
_MOST_SLOPES = 5  # more are defined in a file
_EXACT = 8  # for a number that a covariate's value is compared with, or is reduced by


def equations_section(findings: SharedFindings) -> Section | None:
    """Give the equation of each model that has one."""
    if not findings.equations:
        return None
    say = sentences("equations", findings.labels)
    first = findings.equations[0]  # the models of one run share their summaries
    limits = [f"{name}, {_limits(*own)}" for name, own in first.value_limits.items()]
    parts: list[Part] = [
        Text(say("opening")),
        Text(say("summaries", first, _digits(first.typical_age), limits)),
    ]
    files = {"slopes": _slopes(first)} if len(first.slopes) > _MOST_SLOPES else {}
    for equation in findings.equations:
        for part in equation_parts(equation, findings.labels):
            if isinstance(part, ReportTable) and _is_too_long(part, equation):
                files[part.name] = pd.DataFrame(part.data)
                parts.append(Text(f"{say('in_file', part.name, len(part.shown))} {part.note}"))
            else:
                parts.append(part)
    return Section("Equations", parts, files)


def equation_parts(equation: SharedEquation, labels: StudyLabels) -> Iterator[Part]:
    """Give the instructions, the coefficients and the baseline of one model."""
    say = sentences("equations", labels)
    yield Text(say("instructions", equation), lead=f"{model_label(equation.model)}.")
    yield _coefficients(equation, labels, say)
    yield _baseline(equation, labels, say)


def _is_too_long(table: ReportTable, equation: SharedEquation) -> bool:
    is_of_history = bool(equation.summaries) and table.name.endswith("_equation")
    return is_of_history and len(table.shown) > _MOST_HISTORY_TERMS


def _coefficients(equation: SharedEquation, labels: StudyLabels, say: Say) -> ReportTable:
    terms = equation.terms.copy()
    terms.insert(1, "term", [_formula(term, say) for term in terms.itertuples()])
    each_term = of_cause(terms, equation.causes[0])
    shown = {"Term": each_term["term"].to_numpy()}
    if each_term["lowest"].notna().any():
        shown["Limits of the value"] = [
            _limits(*r) for r in each_term[["lowest", "highest"]].to_numpy()
        ]
    for cause in equation.causes:
        shown[labels.title(cause)] = of_cause(terms, cause)["coefficient"].map(_digits).to_numpy()
    notes = [say("coefficients_note", equation, has_limits=each_term["lowest"].notna().any())]
    if len(equation.slopes) > _MOST_SLOPES:
        notes.append(say("slopes_in_file"))
    else:
        notes += [say("slope", *row) for row in _slopes(equation).to_numpy()]
    caption = say("coefficients_caption", equation.model)
    name = f"{equation.model}_equation"
    return ReportTable(name, caption, pd.DataFrame(shown), " ".join(notes).strip(), terms)


def _baseline(equation: SharedEquation, labels: StudyLabels, say: Say) -> ReportTable:
    baseline = equation.baseline
    shown = {labels.time_axis: of_cause(baseline, equation.causes[0])["time"].map(_digits)}
    for cause in equation.causes:
        rows = of_cause(baseline, cause)
        shown[f"H: {labels.title(cause)}"] = rows["cumulative_hazard"].map(_digits)
        shown[f"Risk: {labels.title(cause)}"] = rows["risk"].map("{:.2%}".format)
    caption = say("baseline_caption", equation.model)
    name = f"{equation.model}_baseline"
    return ReportTable(name, caption, pd.DataFrame(shown), say("baseline_note"), baseline)


def _formula(term: Any, say: Say) -> str:
    name = term.covariate
    if term.form == "missing":
        return say("missing_term", name)
    if term.form == "level":
        return say("level_term", name, None if term.level == OTHER else term.level)
    if term.form in ("below", "above"):
        return say("outlier_term", name, term.form, _digits(term.cut, _EXACT))
    if term.form == "linear":
        return _minus(name, term.centre)
    scaled = f"({_minus(name, term.origin)}) / {_digits(term.centre - term.origin)}"
    return f"(({scaled})^{_digits(term.power)} {MINUS} 1) / {_digits(term.power)}"


def _slopes(equation: SharedEquation) -> pd.DataFrame:
    """Return, as text, all that defines each measurement's slope."""
    rows = [
        (own.measurement, _coded(own), _limits(*own.limits), _digits(own.mean), _digits(own.ratio))
        for own in equation.slopes
    ]
    return pd.DataFrame(rows, columns=["measurement", "function", "limits", "m", "k"])


def _coded(slope: SlopeDefinition) -> str:
    """Write the function of a measurement whose slope is taken."""
    if slope.power == 1:
        return f"{slope.measurement} / {_digits(slope.unit * slope.sd)}"
    scaled = f"({_minus(slope.measurement, slope.origin)}) / {_digits(slope.unit)}"
    return f"({scaled})^{_digits(slope.power)} / {_digits(slope.power * slope.sd)}"


def _minus(name: str, number: float) -> str:
    if not number:
        return name
    return f"{name} {MINUS if number > 0 else '+'} {_digits(abs(number), _EXACT)}"


def _limits(lowest: float, highest: float) -> str:
    return EMPTY if pd.isna(lowest) else f"{_digits(lowest)} to {_digits(highest)}"


def _digits(number: float, digits: int = _ENOUGH) -> str:
    return f"{number:.{digits}g}".replace("-", MINUS)
