"""What an exported calculator may hold: the published equation, and no more about anyone.

It is made from a saved model alone, by the rules of `shared_equations`. The model has counted the
people behind each term, and the events in each of its steps.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError
from hazardformer.common.privacy import is_small
from hazardformer.disclosure.accurate_times import accurate_times
from hazardformer.disclosure.shared_baseline import SharedBaseline, events_by
from hazardformer.disclosure.shared_equations import LARGEST_DIFFERENCE
from hazardformer.explanation.equation import FIELDS, coefficients
from hazardformer.explanation.equation_support import has_equation
from hazardformer.models import FineGray, RiskModel
from hazardformer.models.linear import LinearModel
from hazardformer.preprocessing.encoder import Category, Number
from hazardformer.production.calculator.description import Description, ShownCause
from hazardformer.production.calculator.form_fields import FormField
from hazardformer.production.calculator.likely_values import DRAWS, drawn_values
from hazardformer.production.index import Version

_USE_SERVE = "Use `hazardformer serve`, which works for every model."
_ROUND_VALUES = 100  # likely values are rounded to about this part of their standard deviation
_UNSUPPORTED = (None, "another value")  # a choice that gets no risk


@dataclass(frozen=True)
class SharedCalculator:
    """The `description` of a page, and the `equation` that its script evaluates.

    In the equation, each of the `covariates` has its published `terms`, and its `likely` values
    for an empty field. The rest of it is a `SharedBaseline`. `rare_covariates` have a term that
    is left out.
    """

    description: Description
    equation: dict[str, Any]
    rare_covariates: list[str]


def share_calculator(model: RiskModel, version: Version | None = None) -> SharedCalculator:
    """Release a model as a calculator, or say why it cannot be."""
    model = _exportable(model)
    smallest = model.provenance_.labels.smallest_cell
    terms = coefficients(model)
    people = np.array([_people_behind(model, term) for term in terms.itertuples()])
    is_rare = people < smallest
    rare = terms[is_rare]
    table = SharedBaseline.of(model, smallest)
    offered = accurate_times(model, table)
    if offered is None:
        raise InputError(_why_inaccurate(model, smallest))
    description = Description.of(model, version)
    fields = [_shared_field(field, rare) for field in description.covariates]
    # No draw may stand for fewer people than a count may.
    draws = min(DRAWS, (model.provenance_.rows or 0) // smallest)
    columns = model.preprocessor_.covariates.columns
    drawn = drawn_values(columns, draws)
    likely = {c.name: _shared_values(c, drawn[c.name], rare) for c in columns}
    equation = {
        "subdistribution": isinstance(model, FineGray),
        "covariates": [
            {
                "name": column.name,
                "terms": _terms_of(column.name, terms[~is_rare]),
                "likely": likely[column.name],
            }
            for column in columns
        ],
        "rarely_missing": rare["covariate"][rare["form"] == "missing"].unique().tolist(),
        **asdict(table),
    }
    start, end = offered.span
    is_narrowed = offered.span != (table.first_time, table.last_time)
    entry = description.entry
    description = replace(
        description,
        covariates=fields,
        causes=[_shared_cause(cause, smallest) for cause in description.causes],
        time=replace(
            description.time,
            horizons=offered.horizons,
            shortest=offered.shortest,
            longest=max(offered.horizons),
        ),
        smoothing=offered.difference,
        entry=entry and replace(entry, start=start, end=end, is_narrowed=is_narrowed),
    )
    return SharedCalculator(description, equation, rare["covariate"].unique().tolist())


def _exportable(model: RiskModel) -> LinearModel:
    if model.calibration_ is not None:
        raise InputError(f"A recalibrated model has no equation to export. {_USE_SERVE}")
    if not has_equation(model):
        raise InputError(
            f"Only Cox and Fine-Gray have an equation to export, and this model is "
            f"{model.traits().label}. {_USE_SERVE} Or export `models/cox` of the same run."
        )
    if model.preprocessor_.measurements is not None:
        raise InputError(f"An exported page cannot summarise visits or records. {_USE_SERVE}")
    if model.counts_ is None or not model.counts_.cases:
        raise InputError(
            "This model was saved by an earlier release, without the counts that tell what may be "
            f"published. Fit it again. Or: {_USE_SERVE}"
        )
    smallest = model.provenance_.labels.smallest_cell
    last = model.time_grid_[-1] if model.delayed_entry else max(model.horizons_)
    if is_small(events_by(model, np.array([last, model.time_grid_[-1]])), smallest).any():
        raise InputError(
            f"A cause has fewer than {smallest} events, so the equation may not be published. "
            f"Merge it with another cause (--cause-name). Or: {_USE_SERVE}"
        )
    return model


def _why_inaccurate(model: LinearModel, smallest: int) -> str:
    other_scale = " Or count time from entry, with the age at entry as a covariate."
    return (
        f"An exported page would be more than {100 * LARGEST_DIFFERENCE:g} percentage points from "
        "this model's risks. For privacy, its baseline is smoothed wherever fewer than "
        f"{smallest} events lie together. {_USE_SERVE} Or, if the rules for your data allow it, "
        f"run again with --smallest-cell 1.{other_scale if model.delayed_entry else ''}"
    )


def _people_behind(model: LinearModel, term: Any) -> int:
    assert model.counts_ is not None
    groups = model.counts_.people[term.covariate]
    return (
        groups[f"level {term.level}"]
        if term.form == "level"
        else groups.get(term.form, groups.get("other", 0))
    )


def _terms_of(name: str, terms: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a covariate's terms, each with its coefficient for every cause."""
    own = terms[terms["covariate"] == name]
    causes = own["cause"].nunique()
    return [
        own.iloc[row][FIELDS[1:]].dropna().to_dict()
        | {"coefficients": own["coefficient"].iloc[row : row + causes].tolist()}
        for row in range(0, len(own), causes or 1)
    ]


def _shared_field(field: FormField, rare: pd.DataFrame) -> FormField:
    """Let a field neither name nor accept the values whose terms are left out."""
    own = rare[(rare["covariate"] == field.name) & (rare["form"] != "missing")]
    if own.empty:
        return field
    forms = set(own["form"])
    if forms == {"level"}:
        kept = [choice for choice in field.choices if choice[0] not in set(own["level"])]
        return replace(field, choices=[*kept, _UNSUPPORTED])
    if forms <= {"below", "above"}:
        low = field.studied[0] if "below" in forms else field.possible[0]
        high = field.studied[1] if "above" in forms else field.possible[1]
        return replace(field, possible=(low, high))
    choices = [(own["centre"].dropna().iloc[0], field.typical), _UNSUPPORTED]
    return FormField(field.name, field.label, field.unit, field.typical, choices=choices)


def _shared_values(column: Number | Category, values: np.ndarray, rare: pd.DataFrame) -> list:
    """Round likely values, and put the typical one in place of those without a term."""
    values = values.copy()
    for term in rare[rare["covariate"] == column.name].itertuples():
        if term.form == "level":
            values[values == term.level] = column.fill
        elif term.form == "below":
            values[values < term.cut] = column.fill
        elif term.form == "above":
            values[values > term.cut] = column.fill
        elif term.form != "missing":
            values[:] = column.fill
    if isinstance(column, Number) and not column.binary and np.ptp(values):
        is_inside = (column.low <= values) & (values <= column.high)
        digits = int(np.ceil(-np.log10((values[is_inside].std() or values.std()) / _ROUND_VALUES)))
        values = np.where(is_inside, values.round(digits), values)
    return values.tolist()


def _shared_cause(cause: ShownCause, smallest: int) -> ShownCause:
    """Leave out the scores that rest on few events."""
    auc, oe_ratio = (
        score if score and (score.events or 0) >= smallest else None
        for score in (cause.auc, cause.oe_ratio)
    )
    return replace(cause, auc=auc, oe_ratio=oe_ratio)
