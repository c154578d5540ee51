"""The section on which covariates matter to each cause, at which values, and when."""

import math
from dataclasses import replace

import pandas as pd

from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.gate import SharedFindings
from hazardformer.disclosure.shared_effects import SharedEffects
from hazardformer.explanation.hazard_ratios import SIGNIFICANCE
from hazardformer.explanation.importance import TOP, Importance
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.panels import HEADROOM, Bars, Curves, Line, time_axis
from hazardformer.report.hazard_ratio_parts import (
    contrast_label,
    hazard_ratio_parts,
    value_label,
)
from hazardformer.report.model_labels import UNPENALISED, looks, model_label
from hazardformer.report.page import Fold, Part, Section, Text
from hazardformer.report.score_tables import of_cause
from hazardformer.report.sentences import sentences
from hazardformer.survival.outcomes import Cause
from hazardformer.survival.panel import DEATH, death_after

_ACROSS = 3
_NAMED_IN_LEAD = 3
_MOST_TICKS = 4
_DOT_SPACING = 0.2  # between the models' dots at one level, where levels are 1 apart
_SHORT_LABEL = 16  # letters: with longer names of covariates, only two panels fit across
_LONG_LABEL = 30  # letters: a longer name takes two lines
_WIDEST_RATIOS = (0.01, 100)
_NARROWEST_RATIOS = (0.66, 1.6)  # so that a small effect looks small


def effects_section(findings: SharedFindings) -> Section | None:
    """Show what one model uses, and the featured cause's hazard ratios. The rest is folded."""
    effects = findings.effects
    if effects is None:
        return None
    labels = findings.labels
    say = sentences("effects", labels)
    scores = findings.scores
    importance = effects.importance
    causes = scores.numbered_causes
    explained = set(importance.importance.get("model", []))
    models = [name for name in dict.fromkeys([scores.first, *scores.ranked]) if name in explained]
    over_time = _with_constant_ratios(importance.effects, effects.hazard_ratios)
    parts: list[Part] = [
        Text(say("opening"), "finding", _lead(effects, models, scores.featured, labels)),
        _importance_figure("attributions", importance, models[:1], list(causes), labels),
    ]
    folds = []
    for cause, number in causes.items():
        name = f"cause_{number}"
        main: list[Part] = [
            *hazard_ratio_parts(effects, cause, name, labels),
            *_remarks(effects, cause, labels),
        ]
        details: list[Part] = [
            _risk_by_value_figure(importance, cause, name, labels),
            _over_time_figure(of_cause(over_time, cause), effects, cause, name, labels),
            *(part for part in main if isinstance(part, Plot)),
        ]
        main = [part for part in main if not isinstance(part, Plot)]
        if cause == scores.featured:
            parts += main
            folds.append(Fold(say("details_title", cause), details))
        else:
            folds.append(Fold(labels.title(cause), [*main, *details]))
        if findings.methods.design.panel and cause != DEATH:
            after = death_after(cause)
            names = {after: death_after(labels.cause(cause))}
            named = labels.model_copy(update={"cause_names": names})
            ratios = hazard_ratio_parts(effects, after, f"{name}_then_death", named)
            folds.append(Fold(named.title(after), [*ratios, *_remarks(effects, after, named)]))
    others = _importance_figure("other_attributions", importance, models[1:], list(causes), labels)
    folds.append(Fold("What the other models use", [others]))
    parts += [Text(text, "note") for about, text in effects.remarks if about is None]
    parts.append(Text(say("rare_values", effects.rare_covariates), "note"))
    tests = effects.schoenfeld
    files = {
        "attributions": importance.importance,
        "risk_by_value": importance.curves,
        "effects_over_time": over_time,
        "hazard_ratios": effects.hazard_ratios,
        "subdistribution_ratios": effects.subdistribution_ratios,
        "schoenfeld": tests,
        "non_proportional": tests[tests["p"] < SIGNIFICANCE] if len(tests) else tests,
        "binned_residuals": effects.binned_residuals,
    }
    return Section("What matters to each cause", [*parts, *folds], files)


def _lead(effects: SharedEffects, models: list[str], cause: Cause, labels: StudyLabels) -> str:
    """Name the covariates that move the first of these models' risks most."""
    say = sentences("effects", labels)
    if not models:
        return say("lead_without_importance", has_ratios=len(effects.hazard_ratios) > 0)
    top = of_cause(effects.importance.top, cause)
    top = top[top["model"] == models[0]].nlargest(_NAMED_IN_LEAD, "importance")
    return say("lead", cause, models[0], top["covariate"].tolist())


def _remarks(effects: SharedEffects, cause: Cause, labels: StudyLabels) -> list[Text]:
    say = sentences("effects", labels)
    notes = [say("remark", cause, text) for about, text in effects.remarks if about == cause]
    if cause in effects.rare_causes:
        notes.append(say("rare_cause", cause))
    return [Text(note, "note") for note in notes]


def _importance_figure(
    name: str, importance: Importance, names: list[str], causes: list[Cause], labels: StudyLabels
) -> Plot | None:
    if not names:
        return None
    say = sentences("effects", labels)
    top = importance.top
    models = looks(names)
    panels = []
    for cause in causes:
        for model, look in models.items():
            rows = top[(top["cause"] == cause) & (top["model"] == model)]
            title = f"{labels.title(cause)}: {model_label(model)}"
            axis = "Mean change in risk (points)"
            bars = [labels.column(covariate) for covariate in rows["covariate"]]
            panels.append(Bars(title, axis, bars, 100 * rows["importance"], look.colour))
    longest = max((len(bar) for panel in panels for bar in panel.labels), default=0)
    return Plot(
        name,
        say("importance_caption", TOP),
        say("importance_reading", importance),
        panels,
        across=_ACROSS if longest <= _SHORT_LABEL else 2,
        row_height=2.6 if longest > _LONG_LABEL else 1.7,
    )


def _risk_by_value_figure(
    importance: Importance, cause: Cause, name: str, labels: StudyLabels
) -> Plot | None:
    curves = of_cause(importance.curves, cause)
    if curves.empty:
        return None
    say = sentences("effects", labels)
    highest = min(HEADROOM * curves["risk"].max(), 1) or 1
    panels = [
        _risk_by_value_panel(str(covariate), rows, highest, labels)
        for covariate, rows in curves.groupby("covariate", sort=False)
    ]
    return Plot(
        f"{name}_risk_by_value",
        say("risk_by_value_caption", cause, importance.horizon),
        say("risk_by_value_reading"),
        _label_first_in_each_row(panels, f"Risk by {labels.time(importance.horizon)}"),
        _ACROSS,
        row_height=1.7,
    )


def _risk_by_value_panel(
    covariate: str, rows: pd.DataFrame, highest: float, labels: StudyLabels
) -> Curves:
    """Draw a line over a number's values. Levels may have no order, so they get dots."""
    values = rows["value"].unique().tolist()
    categorical = isinstance(values[0], str) or len(values) < 3
    positions = {value: place if categorical else value for place, value in enumerate(values)}
    models = looks(rows["model"].unique())
    lines = []
    for place, (model, look) in enumerate(models.items()):
        own = rows[rows["model"] == model]
        x = own["value"].map(positions).astype(float)
        if categorical:
            x += _DOT_SPACING * (place - (len(models) - 1) / 2)
            dots = replace(look, dash="none", width=2)
            lines.append(Line(model_label(model), dots, x, own["risk"], kind="points"))
        else:
            lines.append(Line(model_label(model), look, x, own["risk"]))
    ticks = values if categorical else values[:: math.ceil(len(values) / _MOST_TICKS)]
    return Curves(
        labels.column(covariate),
        "",
        "",
        lines,
        percent="y",
        y_range=(0, highest),
        x_range=(-0.5, len(values) - 0.5) if categorical else (None, None),
        x_ticks={positions[value]: value_label(covariate, value, labels) for value in ticks},
    )


def _with_constant_ratios(over_time: pd.DataFrame, ratios: pd.DataFrame) -> pd.DataFrame:
    """Add the table's hazard ratio at each time, wherever it compares the same two values."""
    if over_time.empty or ratios.empty:
        return over_time
    keys = dict.fromkeys(["cause", "covariate", "low", "high"], object)
    renamed = {
        "variable": "covariate",
        "contrast_lower": "lower",
        "contrast_upper": "upper",
        "contrast_ratio": "hazard_ratio",
    }
    table = ratios[["cause", "low", "high", *renamed]].rename(columns=renamed).astype(keys)
    constant = over_time[[*keys, "time"]].astype(keys).drop_duplicates().merge(table)
    if constant.empty:
        return over_time
    constant = constant.sort_values("time", kind="stable").assign(model=UNPENALISED)
    return pd.concat([over_time, constant], ignore_index=True)


def _over_time_figure(
    over_time: pd.DataFrame, effects: SharedEffects, cause: Cause, name: str, labels: StudyLabels
) -> Plot | None:
    if over_time.empty:
        return None
    say = sentences("effects", labels)
    axis, unit = time_axis(labels, over_time["time"].max())
    if effects.method["entry"]:
        axis += " since entry"
    panels = []
    for covariate, rows in over_time.groupby("covariate", sort=False):
        lines = []
        for model, look in looks(rows["model"].unique()).items():
            own = rows[rows["model"] == model]
            limits = (own["lower"], own["upper"]) if model == UNPENALISED else None
            lines.append(Line(model_label(model), look, own["time"], own["hazard_ratio"], limits))
        ratios = rows["hazard_ratio"].clip(*_WIDEST_RATIOS)
        lowest = min(ratios.min() / HEADROOM**2, _NARROWEST_RATIOS[0])
        highest = max(ratios.max() * HEADROOM**2, _NARROWEST_RATIOS[1])
        title = f"{labels.column(covariate)}\n{contrast_label(covariate, rows.iloc[0], labels)}"
        panels.append(
            Curves(title, axis, "", lines, 1, y_range=(lowest, highest), ratio=True, x_unit=unit)
        )
    return Plot(
        f"{name}_effects",
        say("over_time_caption", cause),
        say("over_time_reading"),
        _label_first_in_each_row(panels, "Hazard ratio"),
        _ACROSS,
        row_height=1.85,
    )


def _label_first_in_each_row(panels: list[Curves], y_label: str) -> list[Curves]:
    return [
        panel if place % _ACROSS else replace(panel, y_label=y_label)
        for place, panel in enumerate(panels)
    ]
