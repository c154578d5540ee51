"""The section on which covariates matter to each cause, at which values, and when."""

from dataclasses import replace

import pandas as pd

from hazardformer.common.labels import Wording, model_name
from hazardformer.explanation.cox_analysis import CoxAnalysis
from hazardformer.explanation.importance import TOP, Importance
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import looks
from hazardformer.plotting.panels import Bars, Curves, Line
from hazardformer.report.hazard_ratios import (
    UNPENALISED,
    against,
    design_of,
    level,
    of_cause,
    regression,
)
from hazardformer.report.incidence import time_axis
from hazardformer.report.page import Part, Section, Text
from hazardformer.survival.outcomes import Cause

_ACROSS = 3


def section(
    importance: Importance, cox: CoxAnalysis, causes: list[Cause], wording: Wording
) -> Section:
    """Show importance for all causes, then each cause's effects, hazard ratios and tests."""
    private = {"schoenfeld_residuals": cox.residuals}
    importance = importance.for_sharing(wording.smallest_cell)
    cox = cox.for_sharing(wording.smallest_cell)
    effects = _with_the_tables_ratios(importance.effects, cox.hazard_ratios)
    opening = (
        "This section shows what the models use to predict, not what causes an event. Covariates "
        "that go together share their importance, in ways that can differ between models."
    )
    parts: list[Part] = [Text(opening), _bars(importance, causes, wording)]
    for place, cause in enumerate(causes, start=1):
        name, title = f"cause_{place}", wording.cause(cause)
        own = [
            _risks(importance, cause, name, wording),
            _over_time(of_cause(effects, cause), cox, cause, name, wording),
            *regression(cox, cause, name, wording),
        ]
        parts += [Text(wording.title(cause), "heading"), *own] if any(own) else []
        parts += [Text(f"For {title}, {text}", "note") for of, text in cox.said if of == cause]
    parts += [Text(text, "note") for of, text in cox.said if of is None]
    files = {
        "attributions": importance.importance,
        "risk_by_value": importance.curves,
        "effects_over_time": effects,
        "hazard_ratios": cox.hazard_ratios,
        "subdistribution_ratios": cox.subdistribution_ratios,
        "schoenfeld": cox.schoenfeld,
        "non_proportional": cox.schoenfeld.query("p < 0.05")
        if len(cox.schoenfeld)
        else cox.schoenfeld,
        "binned_residuals": cox.binned,
    }
    return Section("What matters to each cause", parts, files, private)


def methods(importance: Importance, cox: CoxAnalysis, wording: Wording) -> Text:
    """Say how importance and hazard ratios were found."""
    drawn = "in proportion to their weights" if cox.method["weights"] else "at random"
    sentences = [
        f"Importance was the mean absolute integrated gradient of the risk in {importance.people:,}"
        f" people drawn {drawn}, each at one of four evenly spaced times up to "
        f"{wording.time(importance.horizon)}, from a reference with the median or most frequent "
        "value of each predictor. Risk against a predictor's value was its partial dependence."
        * bool(importance.people),
        "Hazard ratios came from unpenalised cause-specific Cox models with Efron's ties, and "
        "proportional hazards were tested on their Schoenfeld residuals (Grambsch and Therneau).",
        "Subdistribution ratios came from unpenalised Fine-Gray models with Breslow's ties."
        * bool(len(cox.subdistribution_ratios)),
        design_of(cox),
    ]
    return Text(" ".join(filter(None, sentences)), lead="Explanation.")


def _bars(importance: Importance, causes: list[Cause], wording: Wording) -> Plot | None:
    if importance.importance.empty:
        return None
    top, look = importance.top, looks(importance.importance["model"].unique())
    panels = [
        Bars(
            f"{wording.title(cause)}: {model_name(name)}",
            "Mean shift in risk (percentage points)",
            list(own["covariate"]),
            100 * own["importance"],
            look[name].colour,
        )
        for cause in causes
        for name in look
        for own in [top[(top["cause"] == cause) & (top["model"] == name)]]
    ]
    reading = (
        "A bar is how far that covariate moves a person's risk, up or down, on average over "
        f"{importance.people:,} people and over the time up to {wording.time(importance.horizon)}. "
        "The shift is from a reference person, who has the median or most frequent value of every "
        "covariate."
    )
    caption = f"The most important covariates, up to {TOP} for each cause, by integrated gradients"
    longest = max(len(label) for panel in panels for label in panel.labels)
    across = len(look) if len(look) > 1 and longest <= 16 else 2
    return Plot("attributions", caption, reading, panels, across, 2.2 if longest > 32 else 1.7)


def _risks(importance: Importance, cause: Cause, name: str, wording: Wording) -> Plot | None:
    if (curves := of_cause(importance.curves, cause)).empty:
        return None
    panels: list[Curves] = []
    by, top = f"by {wording.time(importance.horizon)}", min(1.08 * curves["risk"].max(), 1) or 1
    for covariate, rows in curves.groupby("covariate", sort=False):
        values = rows["value"].unique().tolist()
        apart = isinstance(values[0], str) or len(values) < 3
        places = {value: place if apart else value for place, value in enumerate(values)}
        marked = values if apart else values[:: -(-len(values) // 4)]
        lines, look = [], looks(rows["model"].unique())
        for k, (model, own) in enumerate(rows.groupby("model", sort=False)):
            line = Line(model_name(model), look[model], own["value"].map(places), own["risk"])
            if apart:  # levels may have no order, so no line joins them
                dots = replace(line.look, dash="none", width=2)
                beside = line.x.astype(float) + 0.2 * (k - (len(look) - 1) / 2)
                line = replace(line, look=dots, x=beside, kind="points")
            lines.append(line)
        panel = Curves(
            str(covariate),
            "",
            f"Risk {by}" * (len(panels) % _ACROSS == 0),
            lines,
            percent="y",
            y_range=(0, top),
            x_range=(-0.5, len(values) - 0.5) if apart else (None, None),
            x_ticks={places[value]: level(value) for value in marked},
        )
        panels.append(panel)
    reading = (
        "Each panel gives everyone the same value of one covariate, leaves the rest of each person "
        "as they are, and averages their risks. A number spans the middle nine tenths of its "
        "values, and a category its commonest levels."
    )
    caption = f"Risk {by} against the main covariates: {wording.cause(cause)}"
    return Plot(f"{name}_risk_by_value", caption, reading, panels, _ACROSS, 1.7)


def _with_the_tables_ratios(effects: pd.DataFrame, ratios: pd.DataFrame) -> pd.DataFrame:
    """Add the ratio of the table at each time, wherever its contrast is the same."""
    if effects.empty or ratios.empty:
        return effects
    keys = dict.fromkeys(["cause", "covariate", "low", "high"], object)
    columns = {"variable": "covariate"} | {f"contrast_{end}": end for end in ("lower", "upper")}
    columns |= {"contrast_ratio": "hazard_ratio"}
    table = ratios[["cause", "low", "high", *columns]].rename(columns=columns).astype(keys)
    constant = effects[[*keys, "time"]].astype(keys).drop_duplicates().merge(table)
    constant = constant.sort_values("time", kind="stable").assign(model=UNPENALISED)
    return pd.concat([effects, constant], ignore_index=True) if len(constant) else effects


def _over_time(
    effects: pd.DataFrame, cox: CoxAnalysis, cause: Cause, name: str, wording: Wording
) -> Plot | None:
    if effects.empty:
        return None
    panels: list[Curves] = []
    axis, unit = time_axis(wording, effects["time"].max())
    axis += " since entry" * cox.method["entry"]
    for covariate, rows in effects.groupby("covariate", sort=False):
        lines = [
            Line(model_name(model), look, own["time"], own["hazard_ratio"], limits)
            for model, look in looks(rows["model"].unique()).items()
            for own in [rows[rows["model"] == model]]
            for limits in [(own["lower"], own["upper"]) if model == UNPENALISED else None]
        ]
        low, high = rows["hazard_ratio"].quantile([0, 1]).clip(0.01, 100)
        y_range = (min(low / 1.2, 0.66), max(high * 1.2, 1.6))
        title = f"{covariate}\n{against(rows.iloc[0])}"
        label = "Hazard ratio" * (len(panels) % _ACROSS == 0)
        panels.append(Curves(title, axis, label, lines, 1, "", y_range, ratio=True, x_unit=unit))
    reading = (
        "Each panel sets one covariate to two values, and leaves the rest of each person as they "
        "are. Scales differ. Above 1, the first value raises the hazard at that time. A flat line "
        "with a band is the ratio in the table below, with its 95% interval. The other lines have "
        "no intervals: trust a trend only where the models, or the tests below, agree."
    )
    caption = f"How the effects of those covariates change over time: {wording.cause(cause)}"
    return Plot(f"{name}_effects", caption, reading, panels, _ACROSS, 1.85)
