"""The tables of hazard ratios, and the tests and figures of proportional hazards."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.cells import MINUS, interval, joined, p_value
from hazardformer.common.labels import Wording, model_name
from hazardformer.explanation.cox_analysis import CoxAnalysis
from hazardformer.explanation.hazard_ratios import CONTRASTED
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import looks
from hazardformer.plotting.panels import Curves, Line
from hazardformer.report.incidence import time_axis
from hazardformer.report.page import Part, Table, Text
from hazardformer.report.score_tables import EMPTY
from hazardformer.survival.outcomes import Cause

UNPENALISED = "unpenalised_cox"
_RESIDUAL_PANELS = 6


def of_cause(table: pd.DataFrame, cause: Cause) -> pd.DataFrame:
    """Return one cause's rows of a table, which may have no columns."""
    return table[table["cause"] == cause] if len(table) else table


def level(value: Any) -> str:
    """Write a covariate's value in full. Four digits take no comma, as they may be a year."""
    if isinstance(value, str):
        return value
    return format(value, ",.10g" if abs(value) >= 1e4 else ".10g").replace("-", MINUS)


def against(row: Any) -> str:
    """Name the contrast of a row with a `high` and a `low`."""
    return f"{level(row.high)} against {level(row.low)}"


def regression(cox: CoxAnalysis, cause: Cause, name: str, wording: Wording) -> Iterator[Part]:
    """Give one cause's ratios, and say where they change with time."""
    if (ratios := of_cause(cox.hazard_ratios, cause)).empty:
        return
    tests, title = of_cause(cox.schoenfeld, cause), wording.cause(cause)
    overall, tests = tests["p"].iloc[-1], tests.iloc[:-1].set_index("variable")
    ratios = ratios.sort_values("p") if len(ratios) > 48 else ratios
    shown = {
        "Covariate": ratios["variable"],
        "Compared": [against(row) for row in ratios.itertuples()],
        "Hazard ratio": _ratios(ratios),
        "p": ratios["p"].map(p_value),
        "p for a change over time": ratios["variable"]
        .map(tests["p"])
        .map(p_value)
        .replace("", EMPTY),
    }
    note = (
        "This is one fit to the whole cohort, and not the Cox model that was scored. Each "
        "ratio is adjusted for the other covariates, and a number's holds for any rise of that "
        f"size. {design_of(cox)}"
    )
    if len(direct := of_cause(cox.subdistribution_ratios, cause)):
        cells = _ratios(direct.set_index("term"))
        shown["Subdistribution ratio"] = ratios["term"].map(cells).fillna(EMPTY)
        note += (
            " The subdistribution ratio is from an unpenalised Fine-Gray model: above 1, the risk "
            "is higher, be it through this cause's hazard or through that of the others."
        )
    caption = f"{model_name(UNPENALISED)}: hazard ratios with 95% intervals, for {title}"
    yield Table(f"{name}_hazard_ratios", caption, pd.DataFrame(shown), note.strip(), ratios)
    failing = tests[tests["p"] < 0.05].sort_values(["p", "chisq"], ascending=[True, False]).index
    if tests["p"].notna().any():
        yield _proportionality(list(failing), overall)
    if len(binned := of_cause(cox.binned, cause)):
        yield Plot(
            f"{name}_residuals",
            f"Where proportional hazards fail most, by binned Schoenfeld residuals: {title}",
            "Each point is the hazard ratio among the events of one period, with its 95% "
            "interval. If the effect were constant, they would scatter about the dotted line, "
            "which is the ratio in the table.",
            [
                _residuals(binned[binned["variable"] == variable], ratios, cox, wording)
                for variable in failing[:_RESIDUAL_PANELS]
            ],
        )


def design_of(cox: CoxAnalysis) -> str:
    """Say how the regression met gaps and the study's design."""
    method = cox.method
    robust = ["the sampling weights"] * method["weights"]
    robust += [f"{method['clusters']:,} clusters"] * bool(method["clusters"])
    cases = {
        "People were at risk from their entry on.": method["entry"],
        f"Robust intervals allow for {joined(robust)}.": robust,
        f"Missing values were imputed {method['imputations']} times, in agreement with the Cox "
        "models (Bartlett et al. 2015), and the fits pooled by Rubin's rules.": method[
            "imputations"
        ],
        "People with a missing value were left out, which keeps the ratios unbiased unless being "
        "missing depends on the outcome itself.": method["fitted"] < method["people"],
    }
    return " ".join(sentence for sentence, applies in cases.items() if applies)


def _ratios(table: pd.DataFrame) -> pd.Series:
    """Show as many decimals as tell the limits apart."""

    def cell(ratio: float, lower: float, upper: float) -> str:
        digits = next((d for d in range(2, 6) if min(upper - lower, ratio) > 5 * 10**-d), 6)
        return interval(ratio, lower, upper, style=f".{digits}f" if upper < 1000 else ".3g")

    return pd.Series([cell(*row) for row in table[CONTRASTED].to_numpy()], table.index)


def _proportionality(failing: list[str], overall: float) -> Text:
    finding = (
        ("The effects of {} change" if failing[1:] else "The effect of {} changes").format(
            joined(failing)
        )
        if failing
        else "No single covariate's effect is shown to change"
    )
    p = p_value(overall).replace("<", "< ") if overall < 0.001 else f"= {p_value(overall)}"
    return Text(
        f"{finding} over time, by the Schoenfeld test at 5%, which one covariate in twenty fails "
        "by chance." + f" The test of all covariates together gives p {p}." * pd.notna(overall),
        lead="Proportional hazards.",
    )


def _residuals(
    bins: pd.DataFrame, ratios: pd.DataFrame, cox: CoxAnalysis, wording: Wording
) -> Curves:
    """Draw one variable on the table's contrast, by the term of it that strays furthest."""
    stray = (bins["value"] - bins["coefficient"]) / (bins["upper"] - bins["lower"])
    term = (stray**2).fillna(0).groupby(bins["term"]).sum().idxmax()
    own, row = bins[bins["term"] == term], ratios.set_index("term").loc[term]
    middle, *limits = np.exp(
        (row["per"] * own[["value", "lower", "upper"]]).clip(-9, 9).T.to_numpy()
    )
    look = looks([UNPENALISED])[UNPENALISED]
    axis, unit = time_axis(wording, own["time"].max())
    return Curves(
        f"{row['variable']}\n{against(row)}",
        axis,
        "Hazard ratio",
        [Line("", replace(look, width=1.3), own["time"], middle, tuple(limits), "points")],
        row["contrast_ratio"],
        y_range=(min(limits[0].min() / 1.05, 0.8), max(limits[1].max() * 1.05, 1.25)),
        ratio=True,
        x_unit=unit,
        x_range=(None if cox.method["entry"] else 0, None),
    )
