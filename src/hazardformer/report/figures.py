"""The figures of one cause's scores. They show the few models that matter, as tables show all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.labels import Wording, model_name
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.metrics.net_benefit import THRESHOLDS
from hazardformer.evaluation.verdict import main_scores
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import FAINT, INK, Look, looks
from hazardformer.plotting.panels import Curves, Line
from hazardformer.report.incidence import time_axis
from hazardformer.survival.outcomes import Cause

_BINS = 24


def few_models(assessment: Assessment, first: str) -> list[str]:
    """Return this model, Cox and the Transformer. If those are one, add the two next best."""
    ranked = [name for name in main_scores(assessment.scores) if name != "aalen_johansen"]
    usual = dict.fromkeys([first, *(name for name in ("cox", "transformer") if name in ranked)])
    return list(usual if len(usual) > 1 else dict.fromkeys([first, *ranked]))[:3]


@dataclass(frozen=True)
class CauseFigures:
    """Draws one cause for some `models`, the first with a band. Files start with `name`."""

    assessment: Assessment
    metrics: pd.DataFrame
    models: list[str]
    cause: Cause
    name: str
    wording: Wording

    def over_time(self) -> Plot:
        panels = [
            self._over_time("brier", "Error (lower is better)", "Brier score"),
            self._over_time("ipa", "Gain (higher is better)", "Error removed (IPA)", 0),
            self._over_time("auc", "Ranking (higher is better)", "AUC", 0.5),
        ]
        return self._plot(
            "scores",
            "Brier score and AUC over time",
            "The Brier score grows with time because events do. The gain is the share of that "
            "error which the covariates remove. The AUC is the chance that someone with the event "
            f"had a higher risk than someone without. {self._band}",
            panels,
        )

    def roc(self, table: pd.DataFrame) -> Plot:
        def panel(title: str, rows: pd.DataFrame, _: float) -> Curves:
            lines = self._lines(rows, "false_positive_rate", "sensitivity")
            return Curves(title, "False-positive rate", "Sensitivity", lines, "diagonal", "xy")

        return self._plot(
            "roc",
            "ROC curves",
            "Each point is one cut-off of risk: the share of cases that it finds, against the "
            "share of other people that it wrongly flags. Nearer the top left is better; the "
            "diagonal is chance.",
            self._at_horizons(table, panel),
        )

    def calibration(self, table: pd.DataFrame) -> Plot:
        return self._plot(
            "calibration",
            "Calibration",
            "The curve is the risk that was observed at each predicted risk, smoothed by a spline. "
            "On the diagonal the two agree; above it, the model's risks are too low. "
            f"{self._band} The bars beneath show how that model's risks are spread.",
            self._at_horizons(table, self._calibration),
        )

    def decisions(self, table: pd.DataFrame) -> Plot:
        return self._plot(
            "decisions",
            "Decision curves",
            "Choose the risk above which you would act. The highest line there finds the most "
            "cases per 100 people, after charging for false alarms. A model helps only where it "
            "lies above both acting on everyone and acting on nobody.",
            self._at_horizons(table, self._decisions),
        )

    @property
    def _band(self) -> str:
        return f"The band is the 95% interval for {model_name(self.models[0])}."

    def _plot(self, kind: str, caption: str, reading: str, panels: list[Curves]) -> Plot:
        caption = f"{caption}: {self.wording.cause(self.cause)}"
        drawn = [panel for panel in panels if panel.lines]
        return Plot(f"{self.name}_{kind}", caption, reading, drawn, 3, 2.2 if drawn[2:] else 3)

    def _of(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["cause"] == self.cause) & table["model"].isin(self.models)]

    def _lines(self, table: pd.DataFrame, x: str, y: str, band: bool = False) -> list[Line]:
        look = looks(self.assessment.risks.by_model)
        return [
            Line(
                model_name(name),
                look[name],
                own[x].to_numpy(),
                own[y].to_numpy(),
                (own["lower"], own["upper"]) if band and name == self.models[0] else None,
            )
            for name in self.models
            if len(own := table[table["model"] == name])
        ]

    def _over_time(self, metric: str, title: str, label: str, guide: float | None = None) -> Curves:
        rows = self._of(self.metrics[self.metrics["metric"] == metric])
        rows = rows if rows["time"].nunique() > 1 else rows[:0]
        axis, unit = time_axis(self.wording, self.assessment.risks.times[-1])
        lines = self._lines(rows, "time", "value", band=True)
        panel = Curves(title, axis, label, lines, guide, "y" * (metric == "ipa"), x_unit=unit)
        if rows.empty:
            return panel
        # The first times have few cases, and their wide bands would flatten everything else.
        ends = [*rows["value"], rows["lower"].quantile(0.2), rows["upper"].quantile(0.9)]
        ends += [rows["upper"].max() if guide is None else guide]
        low, high = np.nanmin(ends), np.nanmax(ends)
        slack = (high - low) * 0.08 or 0.01
        return replace(panel, y_range=((low - slack) * (metric != "brier"), min(high + slack, 1)))

    def _at_horizons(self, table: pd.DataFrame, panel: Callable[..., Curves]) -> list[Curves]:
        """Draw a panel for each horizon by which the cause has struck."""
        rows, observed = self._of(table), self._observed
        if len(self.models) > 1 and self.assessment.sample.outcomes.entry is None:
            rows = rows[rows["model"] != "aalen_johansen"]  # its one risk makes no curve
        return [
            panel(f"By {self.wording.time(time)}", own, time)
            for time, own in rows.groupby("time")
            if observed.get(time, 0) > 0
        ]

    @property
    def _observed(self) -> Any:
        rows = self._of(self.metrics[self.metrics["metric"] == "aalen_johansen"])
        return rows.groupby("time")["value"].first()

    def _calibration(self, title: str, rows: pd.DataFrame, time: float) -> Curves:
        lines = self._lines(rows, "predicted", "observed", band=True)
        top = min(1.08 * rows[["predicted", "observed"]].max(axis=None), 1)
        risks, sample = self.assessment.risks, self.assessment.sample
        first = next(name for name in self.models if (rows["model"] == name).any())
        at = risks.causes.index(self.cause), np.searchsorted(risks.times, time)
        risk = risks.by_model[first][sample.order, *at]
        people, edges = np.histogram(risk[sample.scored], _BINS, (0, top))
        heights = np.histogram(risk, edges, weights=sample.weight)[0]
        heights[people < self.wording.smallest_cell] = 0
        return Curves(
            title,
            "Predicted risk",
            "Observed risk",
            lines,
            "diagonal",
            "xy",
            (0, top),
            spread=(edges, heights) if heights.any() else None,
        )

    def _decisions(self, title: str, rows: pd.DataFrame, time: float) -> Curves:
        observed = self._observed[time]
        top = max(observed, rows["value"].max())
        typical = rows.groupby("threshold")["value"].median()
        last = max([*typical.index[typical > top / 30], THRESHOLDS[4]])
        rows = rows[rows["threshold"] <= last].assign(value=lambda t: 100 * t["value"])
        at = np.linspace(0, last, 50)
        everyone = Line("Act on everyone", FAINT, at, 100 * (observed - at) / (1 - at))
        nobody = Line("Act on nobody", Look(INK.colour, width=0.6), at, 0 * at)
        lines = [*self._lines(rows, "threshold", "value"), everyone, nobody]
        labels = "Threshold of risk", "Net cases found per 100"
        return Curves(title, *labels, lines, None, "x", (-15 * top, 108 * top))


def weights(follow_up: pd.DataFrame, people: int, wording: Wording) -> Plot:
    """Draw the censoring weights over time."""
    axis, unit = time_axis(wording, follow_up["time"].max())

    def panel(column: str, title: str, label: str, guide: float | None = None) -> Curves:
        line, top = Line("", INK, follow_up["time"], follow_up[column]), follow_up[column].max()
        return Curves(title, axis, label, [line], guide, "", (0, 1.15 * top), x_unit=unit)

    panels = [
        panel("sum_of_weights", "Sum of the weights", "People", people),
        panel("people_scored", "People with a known outcome", "People"),
        panel("largest_weight", "Largest weight", "Weight", 1),
    ]
    return Plot(
        "weights",
        "Weights over time, which are the same for every cause",
        "People lost before a time cannot be scored there, so the others count for more. Their "
        "weights should sum to the number of people (dotted). A large weight means that "
        "few people stand in for many, and scores at that time are unsteady.",
        panels if len(follow_up) > 1 else [],
    )
