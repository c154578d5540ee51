"""One cause's table of hazard ratios, and its tests and figure of proportional hazards."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.cells import MINUS, interval, p_value
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.shared_effects import SharedEffects
from hazardformer.explanation.hazard_ratios import CONTRASTED, SIGNIFICANCE
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.panels import HEADROOM, Curves, Line, time_axis
from hazardformer.report.model_labels import UNPENALISED, looks
from hazardformer.report.page import Part, ReportTable, Text
from hazardformer.report.score_tables import of_cause
from hazardformer.report.sentences import EMPTY, sentences
from hazardformer.survival.outcomes import Cause

_MOST_RESIDUAL_PANELS = 6
_LONG_TABLE = 48  # rows: the page scrolls within a longer table, so the clearest effects go first
_LARGEST_LOG_RATIO = 9  # a period with few events can have limits that no axis could show
_NARROWEST_RATIOS = (0.8, 1.25)  # so that a small change looks small


def value_label(covariate: str, value: Any, labels: StudyLabels) -> str:
    """Write a covariate's value in full. Four digits take no comma, as they may be a year."""
    value = labels.level(covariate, value) or value
    if isinstance(value, str):
        return value
    return format(value, ",.10g" if abs(value) >= 1e4 else ".10g").replace("-", MINUS)


def contrast_label(covariate: str, row: Any, labels: StudyLabels) -> str:
    """Name the two values, `high` and `low`, that a row compares."""
    return " against ".join(value_label(covariate, value, labels) for value in (row.high, row.low))


def hazard_ratio_parts(
    effects: SharedEffects, cause: Cause, name: str, labels: StudyLabels
) -> Iterator[Part]:
    """Give one cause's ratios, and say which of them change with time."""
    ratios = of_cause(effects.hazard_ratios, cause)
    if ratios.empty:
        return
    say = sentences("effects", labels)
    all_tests = of_cause(effects.schoenfeld, cause)
    if all_tests.empty:  # as in a panel
        yield _ratio_table(effects, None, cause, name, labels)
        return
    global_p = all_tests["p"].iloc[-1]  # the last test is of all covariates together
    tests = all_tests.iloc[:-1].set_index("variable")
    yield _ratio_table(effects, tests["p"], cause, name, labels)
    failed = tests[tests["p"] < SIGNIFICANCE].sort_values(["p", "chisq"], ascending=[True, False])
    if tests["p"].notna().any():
        names = [labels.plain_column(name) for name in failed.index]
        text = say("proportionality", names, global_p if pd.notna(global_p) else None)
        yield Text(text, lead="Proportional hazards.")
    residuals = of_cause(effects.binned_residuals, cause)
    if len(residuals):
        panels = [
            _residual_panel(residuals[residuals["variable"] == variable], ratios, effects, labels)
            for variable in failed.index[:_MOST_RESIDUAL_PANELS]
        ]
        caption = say("residuals_caption", cause)
        yield Plot(f"{name}_residuals", caption, say("residuals_reading"), panels)


def _ratio_table(
    effects: SharedEffects,
    p_of_change: pd.Series | None,
    cause: Cause,
    name: str,
    labels: StudyLabels,
) -> ReportTable:
    say = sentences("effects", labels)
    ratios = of_cause(effects.hazard_ratios, cause)
    if len(ratios) > _LONG_TABLE:
        ratios = ratios.sort_values("p")
    shown = {
        "Covariate": ratios["variable"].map(labels.column),
        "Compared": [contrast_label(row.variable, row, labels) for row in ratios.itertuples()],
        "Hazard ratio": _ratio_cells(ratios),
        "p": ratios["p"].map(p_value),
    }
    if ratios["p_nonlinear"].notna().any():
        shown["p for nonlinearity"] = _p_cells(ratios["p_nonlinear"])
    if p_of_change is not None:
        shown["p for a change over time"] = _p_cells(ratios["variable"].map(p_of_change))
    subdistribution = of_cause(effects.subdistribution_ratios, cause)
    if len(subdistribution):
        cells = _ratio_cells(subdistribution.set_index("term"))
        shown["Subdistribution ratio"] = ratios["term"].map(cells).fillna(EMPTY)
    has_nonlinear = any(
        table["nonlinear"].any() for table in (ratios, subdistribution) if len(table)
    )
    note = say("ratios_note", effects, has_nonlinear, len(subdistribution) > 0)
    caption = say("ratios_caption", UNPENALISED, cause)
    return ReportTable(f"{name}_hazard_ratios", caption, pd.DataFrame(shown), note, has_csv=False)


def _p_cells(p_values: pd.Series) -> pd.Series:
    return p_values.map(lambda p: p_value(p) or EMPTY)


def _ratio_cells(table: pd.DataFrame) -> pd.Series:
    cells = pd.Series([_ratio_cell(*row) for row in table[CONTRASTED].to_numpy()], table.index)
    return cells.mask(table["nonlinear"].astype(bool), cells + ", nonlinear")


def _ratio_cell(ratio: float, lower: float, upper: float) -> str:
    """Show two decimals, or up to six if it takes more to tell the limits apart."""
    if not upper < 1000:
        return interval(ratio, lower, upper, style=".3g")
    detail = min(upper - lower, ratio)
    digits = next((digits for digits in range(2, 6) if detail > 5 * 10**-digits), 6)
    return interval(ratio, lower, upper, style=f".{digits}f")


def _residual_panel(
    periods: pd.DataFrame, ratios: pd.DataFrame, effects: SharedEffects, labels: StudyLabels
) -> Curves:
    """Draw the term of one variable that departs most from a constant, for the table's contrast."""
    departure = (periods["value"] - periods["coefficient"]) / (periods["upper"] - periods["lower"])
    term = (departure**2).fillna(0).groupby(periods["term"]).sum().idxmax()
    own = periods[periods["term"] == term]
    row = ratios.set_index("term").loc[term]
    log_ratios = row["per"] * own[["value", "lower", "upper"]].to_numpy().T
    ratio, lower, upper = np.exp(log_ratios.clip(-_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO))
    look = looks([UNPENALISED])[UNPENALISED]
    axis, unit = time_axis(labels, own["time"].max())
    return Curves(
        f"{labels.column(row['variable'])}\n{contrast_label(row['variable'], row, labels)}",
        axis,
        "Hazard ratio",
        [Line("", look, own["time"], ratio, (lower, upper), "points")],
        guide=row["contrast_ratio"],
        y_range=(
            min(lower.min() / HEADROOM, _NARROWEST_RATIOS[0]),
            max(upper.max() * HEADROOM, _NARROWEST_RATIOS[1]),
        ),
        ratio=True,
        x_unit=unit,
        x_range=(None if effects.method["entry"] else 0, None),
    )
