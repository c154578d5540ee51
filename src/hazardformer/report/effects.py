"""The section on which covariates drive each cause, and on the assumptions of Cox's model."""

from collections.abc import Iterator

import pandas as pd

from hazardformer.common.cells import interval, joined, p_value, value
from hazardformer.common.labels import Wording, model_name
from hazardformer.explanation.cox_analysis import CoxAnalysis
from hazardformer.explanation.importance import TOP, Importance
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import looks
from hazardformer.plotting.panels import Bars, Curves, Line
from hazardformer.report.page import Part, Section, Table, Text
from hazardformer.survival.outcomes import Cause

_RESIDUAL_PANELS = 6


def section(
    importance: Importance, cox: CoxAnalysis, causes: list[Cause], wording: Wording
) -> Section:
    """Show importance for all causes, then each cause's effects, hazard ratios and tests."""
    opening = (
        "This section shows what the models use to predict, not what causes an event. Covariates "
        "that go together share their importance, in ways that can differ between models."
    )
    parts: list[Part] = [Text(opening), _bars(importance, causes, wording)]
    for place, cause in enumerate(causes, start=1):
        name, title = f"cause_{place}", wording.cause(cause)
        own = [_effects(importance, cause, name, wording), *_regression(cox, cause, name, wording)]
        parts += [Text(wording.title(cause), "heading"), *own] if any(own) else []
        parts += [Text(f"For {title}: {note}", "note") for note in _of(cox.remarks, cause)["note"]]
    parts += [Text(note, "note") for note in cox.remarks["note"][cox.remarks["cause"].isna()]]
    files = {
        "attributions": importance.importance,
        "effects_over_time": importance.effects,
        "hazard_ratios": cox.hazard_ratios,
        "schoenfeld": cox.schoenfeld,
        "non_proportional": cox.schoenfeld.query("p < 0.05")
        if len(cox.schoenfeld)
        else cox.schoenfeld,
        "binned_residuals": cox.binned,
        "censoring_tests": cox.censoring,
    }
    return Section("What drives each cause", parts, files, {"schoenfeld_residuals": cox.residuals})


def censoring_warning(cox: CoxAnalysis) -> list[str]:
    """Name the covariates that predict censoring, at 5% over all of them."""
    if cox.censoring.empty:
        return []
    tests = cox.censoring.iloc[:-1].sort_values("chisq", ascending=False)
    names = tests["variable"][tests["p"] < 0.05 / len(tests)]
    warning = (
        f"Censoring depends on {joined(names, 5)}: how long people are followed varies with "
        f"{'it' if len(names) == 1 else 'them'}. The scores assume that it does not, so they may "
        "be biased, most at late times."
    )
    return [warning] if len(names) else []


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
        f"{importance.people:,} "
        f"people and over the time up to {wording.time(importance.horizon)}. The shift is from a "
        "reference "
        "person, who has the median or most frequent value of every covariate."
    )
    caption = f"The most important covariates, up to {TOP} for each cause, by integrated gradients"
    longest = max(len(label) for panel in panels for label in panel.labels)
    return Plot("attributions", caption, reading, panels, 2, 2.2 if longest > 32 else 1.6)


def _of(table: pd.DataFrame, cause: Cause) -> pd.DataFrame:
    return table[table["cause"] == cause] if len(table) else table


def _effects(importance: Importance, cause: Cause, name: str, wording: Wording) -> Plot | None:
    if (effects := _of(importance.effects, cause)).empty:
        return None
    panels: list[Curves] = []
    across = 3 if effects["covariate"].nunique() in (5, 6, 9) else 4
    for covariate, rows in effects.groupby("covariate", sort=False):
        lines = [
            Line(model_name(model), look, own["time"], own["hazard_ratio"])
            for model, look in looks(rows["model"].unique()).items()
            for own in [rows[rows["model"] == model]]
        ]
        against = map(value, rows[["high", "low"]].iloc[0])
        title = f"{covariate}\n{' against '.join(against)}"
        low, high = rows["hazard_ratio"].quantile([0, 1]).clip(0.01, 100)
        y_range = (min(low / 1.1, 0.66), max(high * 1.1, 1.6))
        label = "Hazard ratio" * (len(panels) % across == 0)
        panels.append(Curves(title, wording.time_axis, label, lines, 1, "", y_range, ratio=True))
    reading = (
        "Each panel sets one covariate to two values (for a number, usually its quartiles) and "
        "leaves the rest of each person as they are. Scales differ. Above 1, the first value "
        "raises the hazard at "
        "that time. A flat line is an effect that lasts, as Cox assumes. The lines have no "
        "intervals: trust a trend only where the models, or the tests below, agree."
    )
    caption = f"How the effects of those covariates change over time: {wording.cause(cause)}"
    return Plot(f"{name}_effects", caption, reading, panels, across, 1.85)


def _regression(
    cox: CoxAnalysis, cause: Cause, name: str, wording: Wording
) -> Iterator[Text | Table | Plot]:
    if (ratios := _of(cox.hazard_ratios, cause)).empty:
        return
    tests, title = _of(cox.schoenfeld, cause), wording.cause(cause)
    overall, tests = tests["p"].iloc[-1], tests.iloc[:-1].set_index("variable")
    ratios = ratios.sort_values("p") if len(ratios) > 48 else ratios
    shown = pd.DataFrame(
        {
            "Term": ratios["term"],
            "Hazard ratio": [
                _ratio(*row) for row in ratios[["hazard_ratio", "lower", "upper"]].to_numpy()
            ],
            "Compared": ratios["reference"].map(
                lambda level: f"with {level}" if level else "per unit"
            ),
            "p": ratios["p"].map(p_value),
            "p for a change over time": ratios["variable"].map(tests["p"]).map(p_value),
        }
    )
    yield Table(
        f"{name}_hazard_ratios",
        f"Cox's hazard ratios, with 95% intervals: {title}",
        shown,
        "From a separate, unpenalised fit to the whole cohort, in the file's units; each ratio is "
        "adjusted for all the other terms. Gaps were imputed once, so intervals are too narrow for "
        "covariates with many.",
        ratios,
    )
    failing = tests[tests["p"] < 0.05].sort_values(["p", "chisq"], ascending=[True, False]).index
    finding = (
        f"The effect of {joined(failing)} changes"
        if len(failing)
        else "No single covariate's effect is shown to change"
    )
    yield Text(
        f"{finding} over time, by the Schoenfeld test at 5%, which one covariate in twenty fails "
        "by chance. "
        "The test of all covariates together gives p "
        f"{'= ' * int(overall >= 0.001)}{p_value(overall).replace('<', '< ')}.",
        lead="Proportional hazards.",
    )
    if len(binned := _of(cox.binned, cause)):
        yield Plot(
            f"{name}_residuals",
            f"Where proportional hazards fail most, by binned Schoenfeld residuals: {title}",
            "Each point is the effect among the events of one period, with its 95% interval, and "
            "no point is one person. If the effect were constant, they would scatter about the "
            "dotted line, which is Cox's estimate.",
            [
                _residuals(binned[binned["variable"] == v], wording)
                for v in failing[:_RESIDUAL_PANELS]
            ],
        )


def _ratio(ratio: float, lower: float, upper: float) -> str:
    """Show as many decimals as tell the limits apart, which a ratio per small unit needs."""
    digits = next((d for d in range(2, 8) if upper - lower > 5 * 10**-d), 8)
    return interval(ratio, lower, upper, style=f".{digits}f" if upper < 1000 else ".3g")


def _residuals(bins: pd.DataFrame, wording: Wording) -> Curves:
    """Draw one variable, by the term of it that strays furthest."""
    stray = (bins["value"] - bins["coefficient"]) / (bins["upper"] - bins["lower"])
    term = (stray**2).groupby(bins["term"]).sum().idxmax()
    own = bins[bins["term"] == term]
    line = Line(
        "", looks(["cox"])["cox"], own["time"], own["value"], (own["lower"], own["upper"]), "points"
    )
    return Curves(
        str(term), wording.time_axis, "Log hazard ratio", [line], own["coefficient"].iloc[0]
    )
