"""The section from which a reader can compute the risks of a regression model by hand."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.cells import MINUS
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.gate import SharedFindings
from hazardformer.disclosure.shared_equations import SharedEquation
from hazardformer.explanation.equation_support import SlopeDefinition
from hazardformer.models import STANDARD_MODEL
from hazardformer.preprocessing.encoder import OTHER
from hazardformer.report.hazard_ratio_parts import value_label
from hazardformer.report.page import Fold, Part, ReportTable, Section, Text
from hazardformer.report.score_tables import AT_A_HORIZON, of_cause, score_table
from hazardformer.report.sentences import EMPTY, Say, sentences
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.further_analyses import MOST_PRINTED_TERMS, PLAIN_COX

_ENOUGH = 5  # significant digits: rounding then moves no risk by 0.01 points
_SHOWN = 4  # of a number that no comparison depends on
_ERROR_DIGITS = 3  # of a standard error
_MOST_SLOPES = 5  # more are defined in a file
_EXACT = 8  # for a number that a covariate's value is compared with, or is reduced by


def plain_form_note(findings: SharedFindings) -> Text | None:
    """Point from the verdict to the plain form, if that can stand in for the recommended model."""
    plain = findings.plain_form
    if plain and plain.is_enough and findings.equations and _is_cox_of_use(findings):
        return Text(sentences("equations", findings.labels)("plain_note"), "note")
    return None


def _is_cox_of_use(findings: SharedFindings) -> bool:
    """Tell whether Cox is recommended, and beats using no covariates."""
    scores = findings.scores
    own = [verdict.finding for verdict in scores.verdicts if verdict.model == STANDARD_MODEL]
    return scores.first == STANDARD_MODEL and "better" in own


def equations_section(findings: SharedFindings) -> Section | None:
    """Give the equation to publish, and fold the others."""
    if not findings.equations:
        return None
    labels = findings.labels
    say = sentences("equations", labels)
    plain = findings.plain_form
    order = [findings.scores.first, STANDARD_MODEL, *findings.scores.ranked, PLAIN_COX]
    if plain and plain.is_enough:
        order.insert(order.index(STANDARD_MODEL), PLAIN_COX)
    equations = sorted(findings.equations, key=lambda equation: order.index(equation.model))
    first = equations[0]  # the models of one run share their summaries
    limits = [f"{name}, {_limits(*own)}" for name, own in first.value_limits.items()]
    files = {"slopes": _slopes(first)} if len(first.slopes) > _MOST_SLOPES else {}
    terms = len(of_cause(first.terms, first.causes[0]))
    lead = say("lead", first.model, terms, findings.scores.first, _is_cox_of_use(findings))
    parts: list[Part] = [Text(say("forms", plain, first.model == PLAIN_COX), "finding", lead)]
    for equation in equations:
        coefficients, example, *steps = equation_parts(equation, labels, findings.scores.featured)
        if isinstance(coefficients, ReportTable) and _is_too_long(coefficients, equation):
            files[coefficients.name] = pd.DataFrame(coefficients.data)
            in_file = say("in_file", coefficients.name, len(coefficients.shown))
            coefficients = Text(f"{in_file} {coefficients.note}")
        if equation is first:
            summaries = Text(say("summaries", first, _digits(first.typical_age), limits))
            parts += [coefficients, example, Text(say("export", first), "note")]
            parts.append(Fold(say("steps_title"), [summaries, *steps]))
        else:
            parts.append(Fold(say("title", equation.model), [coefficients, example, *steps]))
    parts.append(Fold("The scores of Cox's two forms", [_scores_of_forms(findings, say)]))
    return Section("Equations", parts, files)


def equation_parts(
    equation: SharedEquation, labels: StudyLabels, featured: Cause | None = None
) -> Iterator[Part]:
    """Give the coefficients, a worked example, the instructions and the baseline of one model."""
    say = sentences("equations", labels)
    causes = sorted(equation.causes, key=lambda cause: cause != featured)
    yield _coefficients(equation, causes, labels, say)
    yield _example(equation, causes, labels, say)
    yield Text(say("instructions", equation))
    yield _baseline(equation, causes, labels, say)


def _scores_of_forms(findings: SharedFindings, say: Say) -> ReportTable | None:
    if findings.plain_form is None:
        return None
    scores = findings.scores
    rows = findings.plain_form.metrics
    rows = rows[rows["time"] == scores.horizons[-1]]
    keys: dict[str, list] = {
        "cause": list(scores.numbered_causes),
        "model": [PLAIN_COX, STANDARD_MODEL],
    }
    shown = score_table(rows, keys, AT_A_HORIZON, findings.labels)
    caption = say("forms_caption", scores.horizons[-1])
    return ReportTable("plain_and_flexible", caption, shown, has_csv=False)


def _is_too_long(table: ReportTable, equation: SharedEquation) -> bool:
    return bool(equation.summaries) and len(table.shown) > MOST_PRINTED_TERMS


def _coefficients(
    equation: SharedEquation, causes: list[Cause], labels: StudyLabels, say: Say
) -> ReportTable:
    terms = equation.terms.copy()
    terms.insert(1, "term", [_formula(term, StudyLabels(), say) for term in terms.itertuples()])
    printed = _with_indicators(terms, equation, labels)
    each_term = list(of_cause(printed, causes[0]).itertuples())
    shown = {"Term": [_formula(term, labels, say) for term in each_term]}
    has_limits = bool(printed["lowest"].notna().any())
    if has_limits:
        shown["Valid range"] = [_valid_range(term, equation, labels) for term in each_term]
        shown["Limits of the value"] = [_limits(term.lowest, term.highest) for term in each_term]
    for cause in causes:
        estimates = of_cause(printed, cause)[["coefficient", "se"]].to_numpy()
        shown[labels.title(cause)] = [_with_error(*row) for row in estimates]
    notes = [say("coefficients_note", equation, has_limits)]
    if len(equation.slopes) > _MOST_SLOPES:
        notes.append(say("slopes_in_file"))
    else:
        notes += [say("slope", *row) for row in _slopes(equation).to_numpy()]
    caption = say("coefficients_caption", equation.model, terms["se"].notna().any())
    name = f"{equation.model}_equation"
    return ReportTable(name, caption, pd.DataFrame(shown), " ".join(notes).strip(), terms)


def _with_indicators(
    terms: pd.DataFrame, equation: SharedEquation, labels: StudyLabels
) -> pd.DataFrame:
    """Turn the term of a number with two values, both named, into an indicator of the rarer."""
    terms = terms.copy()
    is_two_valued = terms["covariate"].isin(equation.two_valued) & (terms["form"] == "linear")
    for term in terms[is_two_valued].itertuples():
        ends = equation.ranges[term.covariate]
        if all(labels.level(term.covariate, end) for end in ends):
            other = sum(ends) - term.centre
            step = other - term.centre
            changed = {"form": "level", "level": other, "lowest": np.nan}
            changed |= {"coefficient": term.coefficient * step, "se": term.se * abs(step)}
            if "value" in terms:
                changed["value"] = term.value / step
            terms.loc[term.Index, list(changed)] = list(changed.values())
    return terms


def _valid_range(term: Any, equation: SharedEquation, labels: StudyLabels) -> str:
    if pd.isna(term.lowest):
        return EMPTY
    return _with_unit(_limits(*equation.ranges[term.covariate]), term.covariate, labels)


def _example(
    equation: SharedEquation, causes: list[Cause], labels: StudyLabels, say: Say
) -> ReportTable:
    example = equation.example
    terms = _with_indicators(example.terms, equation, labels)
    each_term = list(of_cause(terms, causes[0]).itertuples())
    shown = {
        "Term": [*(_formula(term, labels, say) for term in each_term), "Score", "Risk"],
        "Its value": [*(_digits(term.value, _SHOWN) for term in each_term), EMPTY, EMPTY],
    }
    for cause in causes:
        rows = of_cause(terms, cause)
        place = equation.causes.index(cause)
        numbers = [*rows["value"] * rows["coefficient"], example.scores[place]]
        cells = [f"{number:z.3f}".replace("-", MINUS) for number in numbers]
        shown[labels.title(cause)] = [*cells, f"{example.risks[place]:.1%}"]
    centres = equation.terms.dropna(subset="centre").groupby("covariate")["centre"].max()
    reference = centres.to_dict() | equation.reference_levels
    person, others = (
        [_stated(name, value, labels) for name, value in values.items()]
        for values in (
            example.person,
            {n: v for n, v in reference.items() if n not in example.person},
        )
    )
    caption = say("example_caption", equation, person)
    name = f"{equation.model}_example"
    return ReportTable(
        name, caption, pd.DataFrame(shown), say("example_note", others), has_csv=False
    )


def _baseline(
    equation: SharedEquation, causes: list[Cause], labels: StudyLabels, say: Say
) -> ReportTable:
    baseline = equation.baseline
    times = of_cause(baseline, causes[0])["time"]
    shown = {labels.time_axis: [_time(time, labels) for time in times]}
    for cause in causes:
        rows = of_cause(baseline, cause)
        shown[f"H: {labels.title(cause)}"] = list(map(_digits, rows["cumulative_hazard"]))
        shown[f"Risk: {labels.title(cause)}"] = list(map("{:.2%}".format, rows["risk"]))
    caption = say("baseline_caption", equation.model)
    name = f"{equation.model}_baseline"
    return ReportTable(name, caption, pd.DataFrame(shown), say("baseline_note"), baseline)


def _time(time: float, labels: StudyLabels) -> str:
    """Write a time in the cohort's unit, and also in years if they are whole."""
    in_words = labels.time(time)
    is_in_years = labels.year < np.inf and "year" in in_words
    return f"{_digits(time)} ({in_words})" if is_in_years else _digits(time)


def _formula(term: Any, labels: StudyLabels, say: Say) -> str:
    name = labels.plain_column(term.covariate)
    if term.form == "missing":
        return say("missing_term", name)
    if term.form == "level":
        level = labels.level(term.covariate, term.level) or term.level
        return say("level_term", name, None if term.level == OTHER else level)
    if term.form in ("below", "above"):
        return say("outlier_term", name, term.form, _digits(term.cut, _EXACT))
    if name != term.covariate and name[-1].isdigit():  # or the label would run into the numbers
        name = f"[{name}]"
    if term.form == "linear":
        return _minus(name, term.centre)
    shifted = f"({_minus(name, term.origin)})" if term.origin else name
    divisor = _digits(term.centre - term.origin)
    scaled = f"{shifted} / {divisor}"
    if term.form == "log":
        return f"ln({_minus(name, term.origin) if divisor == '1' else scaled})"
    return f"(({scaled})^{_digits(term.power)} {MINUS} 1) / {_digits(term.power)}"


def _with_error(coefficient: float, error: float) -> str:
    """Write both to the same decimal, at which the standard error has three digits."""
    if not error > 0:
        return _digits(coefficient, _SHOWN)
    decimals = max(_ERROR_DIGITS - 1 - int(np.floor(np.log10(error))), 0)
    return f"{coefficient:z.{decimals}f} ({error:.{decimals}f})".replace("-", MINUS)


def _stated(covariate: str, value: Any, labels: StudyLabels) -> str:
    text = _with_unit(value_label(covariate, value, labels), covariate, labels)
    return f"{labels.plain_column(covariate)} = {text}"


def _with_unit(text: str, covariate: str, labels: StudyLabels) -> str:
    return f"{text} {labels.of_column(covariate).unit or ''}".strip()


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
    text = np.format_float_positional(number, digits, unique=False, fractional=False, trim="-")
    return text.replace("-", MINUS)
