"""The section from which a reader can compute Cox's and Fine-Gray's risks by hand."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.cells import MINUS, joined
from hazardformer.common.labels import Wording, model_name
from hazardformer.common.privacy import is_small
from hazardformer.explanation.equation import FIELDS, baseline, baseline_times, coefficients
from hazardformer.models import CauseSpecificCox, FineGray, RiskModel
from hazardformer.models.linear import LinearModel
from hazardformer.preprocessing.encoder import OTHER, Category, Number
from hazardformer.report.masking import apart
from hazardformer.report.page import Part, Section, Table, Text
from hazardformer.survival.outcomes import Outcomes

_ONE_CAUSE = f"The risk by a time is 1 {MINUS} exp({MINUS}H \N{MULTIPLICATION SIGN} exp(score))."
_COMPETING = (
    "Go down the rows, starting from S = 1 and risks of 0. In each row, a cause's hazard h is the "
    "rise in its H since the row before, times exp(its score), and T is the sum of the causes' h. "
    f"Add S (1 {MINUS} exp({MINUS}T)) h / T to the cause's risk, then multiply S by exp({MINUS}T)."
)


def section(
    models: Mapping[str, RiskModel], cohort: Cohort, horizons: Sequence[float], wording: Wording
) -> Section | None:
    """Give the scored models' equations. A subclass or a recalibration would not follow them."""
    outcomes = Outcomes.from_frame(cohort.y)
    early = outcomes.since_entry().time <= max(horizons)
    events = [np.bincount(outcomes.event[rows])[1:] for rows in (slice(None), early)]
    if is_small(np.concatenate(events), wording.smallest_cell).any():
        return None  # a baseline would tell when those few events happened
    parts: list[Part] = [
        part
        for name, model in models.items()
        if isinstance(model, LinearModel) and type(model) in (CauseSpecificCox, FineGray)
        if model.calibration_ is None
        for part in _equation(name, model, cohort, horizons, wording)
    ]
    opening = (
        "These are the models that were scored above. A person's score for a cause is the sum of "
        "each term times its coefficient. A missing value makes its covariate's terms 0, but for "
        "any term of its own. The equations hold within the range of the cohort's values, and "
        "agree with the saved models up to rounding and the interpolation between rows."
    )
    return Section("Equations", [Text(opening), *parts]) if parts else None


def _equation(
    name: str, model: LinearModel, cohort: Cohort, horizons: Sequence[float], wording: Wording
) -> Iterator[Part]:
    title, terms, times = model_name(name), coefficients(model), baseline_times(model, horizons)
    base = baseline(model, times, _exact_rows(times, horizons, model, cohort, wording))
    small = _people_behind(terms, model, cohort) < wording.smallest_cell
    hidden, terms = terms["covariate"][small].unique(), terms[~small]
    terms.insert(1, "term", [_formula(term) for term in terms[FIELDS].itertuples()])
    simple = isinstance(model, FineGray) or len(model.causes_) == 1
    how = _ONE_CAUSE if simple else _COMPETING
    if model.delayed_entry:
        how += " Times are on the scale of entry: count each H from its value at a person's entry."
    if simple and len(model.causes_) > 1:
        how += " If the causes' risks add up to more than 1, the saved model gives less."
    yield Text(how, lead=f"{title}.")
    usual = [
        f"{column.name} {column.fill}"
        for column in model.preprocessor_.covariates.columns
        if isinstance(column, Category)
    ]
    notes = [f"These levels add nothing: {'; '.join(usual)}."] * bool(usual) + list(_slopes(model))
    if len(hidden):
        notes.append(
            f"Values of {joined(hidden)} that fewer than {wording.smallest_cell} people have are "
            "left out: for such a person, use the saved model."
        )
    shown = {"Term": terms["term"][terms["cause"] == model.causes_[0]].to_numpy()}
    rows = {wording.time_axis: base["time"][base["cause"] == model.causes_[0]].map(_digits)}
    for cause in model.causes_:
        own, label = base[base["cause"] == cause], wording.title(cause)
        shown[label] = terms["coefficient"][terms["cause"] == cause].map(_digits).to_numpy()
        rows[f"H: {label}"] = own["cumulative_hazard"].map(_digits)
        rows[f"Risk: {label}"] = own["risk"].map("{:.2%}".format)
    caption = f"{title}: coefficients"
    yield Table(f"{name}_equation", caption, pd.DataFrame(shown), " ".join(notes), terms)
    even = f"H rises evenly over rows that hold fewer than {wording.smallest_cell} of its events."
    caption = f"{title}: baseline cumulative hazard H, and risk at a score of 0"
    yield Table(f"{name}_baseline", caption, pd.DataFrame(rows), even, base)


def _exact_rows(
    times: np.ndarray,
    horizons: Sequence[float],
    model: LinearModel,
    cohort: Cohort,
    wording: Wording,
) -> np.ndarray:
    """Mark for each cause the ends, and rows with enough events between them: horizons first."""
    outcomes, smallest = (
        Outcomes.from_frame(cohort.at_landmark().y, model.causes_),
        wording.smallest_cell,
    )
    exact = np.empty((len(model.causes_), len(times)), bool)
    grid, order = model.grid_, np.argsort(~np.isin(times, horizons), kind="stable")
    for k, marks in enumerate(exact, start=1):
        # The model spreads each step's events over it, and the rows show them so.
        by_step = np.searchsorted(np.sort(outcomes.time[outcomes.event == k]), grid.ends, "right")
        counts = np.interp(grid.position(times, k), range(len(by_step) + 1), [0, *by_step])
        marks[order] = apart(smallest, counts[order], counts[[0, -1]])
        marks[[0, -1]] = True
    return exact


def _people_behind(terms: pd.DataFrame, model: LinearModel, cohort: Cohort) -> pd.Series:
    """Count those whom each term sets apart from the usual value."""
    fitted = model.preprocessor_
    X, visits = fitted.blank_unseen(cohort.at_landmark().X, cohort.visits)
    table = fitted.covariates.cleaned(fitted.tabulate(X, visits, cohort.landmark)[0])

    def count(term: Any) -> int:
        column = table[term.covariate]
        if term.form == "missing":
            return column.isna().sum()
        if term.form == "level":
            return (column == term.level).sum()
        unusual = column.count() - max(column.value_counts(), default=0)
        return len(column) if term.covariate == "(landmark)" else unusual

    return pd.Series([count(term) for term in terms.itertuples()], terms.index, int)


def _formula(term: Any) -> str:
    name = term.covariate
    if term.form == "missing":
        return f"1 if {name} is missing"
    if term.form == "level":
        return f"1 if {name} is {'any level not listed' if term.level == OTHER else term.level}"
    if term.form == "linear":
        return _less(name, term.centre)
    z = f"({_less(name, term.origin)}) / {_digits(term.centre - term.origin)}"
    return f"(({z})^{_digits(term.power)} {MINUS} 1) / {_digits(term.power)}"


def _slopes(model: LinearModel) -> Iterator[str]:
    """Say what the slope of each repeated measurement is a slope of."""
    measurements = model.preprocessor_.measurements
    for column in measurements.columns if measurements else ():
        if isinstance(column, Number):
            unit, power = _digits(column.unit), _digits(column.power)
            shaped = (
                f"(({_less(column.name, column.low - column.unit)}) / {unit})^{power} / {power}"
            )
            coded = f"{column.name} / {unit}" if column.power == 1 else shaped
            yield (
                f"{column.name} (slope) is the least-squares slope, over the visits up to the "
                f"landmark, of {coded} / {_digits(column.sd)}."
            )


def _less(name: str, number: float) -> str:
    return f"{name} {MINUS if number > 0 else '+'} {abs(number):.8g}" if number else name


def _digits(number: float) -> str:
    return f"{number:.5g}".replace("-", MINUS)
