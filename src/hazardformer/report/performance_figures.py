"""The figures of performance. They show up to three models, and the tables show all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hazardformer.disclosure.gate import SharedFindings
from hazardformer.disclosure.shared_scores import SharedScores
from hazardformer.models import DEFAULT_MODEL, STANDARD_MODEL
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import FAINT, INK
from hazardformer.plotting.panels import HEADROOM, Curves, Line, time_axis
from hazardformer.report.model_labels import looks, model_label, traits
from hazardformer.report.score_tables import of_cause
from hazardformer.report.sentences import sentences
from hazardformer.survival.outcomes import Cause

_MOST_MODELS = 3
# The first times have few events, and their wide intervals would flatten the rest of a curve. So
# the axis reaches only these quantiles of the lower and the upper limits.
_LOWER_LIMITS_CUT = 0.2
_UPPER_LIMITS_CUT = 0.9
# Decision curves end where the net benefit is this share of its highest, but not before 5% risk.
_NEGLIGIBLE_BENEFIT = 1 / 30
_SHORTEST_THRESHOLD_AXIS = 0.05


def models_to_draw(scores: SharedScores) -> list[str]:
    """Return the first model, the standard one and the default one, or else the next best."""
    usual = [name for name in (STANDARD_MODEL, DEFAULT_MODEL) if name in scores.models]
    others = [name for name in usual if name != scores.first]
    others = others or [name for name in scores.ranked if traits(name).uses_covariates]
    return list(dict.fromkeys([scores.first, *others]))[:_MOST_MODELS]


@dataclass(frozen=True)
class CauseFigures:
    """Draws one cause. Only the first model has a band. The names of files start with `name`."""

    findings: SharedFindings
    cause: Cause
    name: str

    def scores_over_time(self) -> Plot:
        """Draw the Brier score, the index of prediction accuracy and the AUC."""
        panels = [
            self._over_time("brier", "Error (lower is better)", "Brier score"),
            self._over_time("ipa", "Gain (higher is better)", "Error removed (IPA)", guide=0),
            self._over_time("auc", "Ranking (higher is better)", "AUC", guide=0.5),
        ]
        return self._plot("scores", panels)

    def roc(self) -> Plot:
        """Draw the ROC curves at each horizon."""
        return self._plot("roc", self._at_horizons(self.findings.curves.roc, self._roc))

    def calibration(self) -> Plot:
        """Draw the calibration curves at each horizon."""
        table = self.findings.curves.calibration
        return self._plot("calibration", self._at_horizons(table, self._calibration))

    def decision_curves(self) -> Plot:
        """Draw the net benefit at each horizon."""
        table = self.findings.curves.net_benefit
        return self._plot("decisions", self._at_horizons(table, self._decision_curves))

    @cached_property
    def _models(self) -> list[str]:
        return models_to_draw(self.findings.scores)

    def _plot(self, kind: str, panels: list[Curves]) -> Plot:
        say = sentences("performance", self.findings.labels)
        drawn = [panel for panel in panels if panel.lines]
        return Plot(
            f"{self.name}_{kind}",
            say(f"{kind}_caption", self.cause),
            say(f"{kind}_reading", self._models[0]),
            drawn,
            across=3,
            row_height=2.2 if len(drawn) > 2 else 3,
        )

    def _own_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        return of_cause(table[table["model"].isin(self._models)], self.cause)

    def _lines(self, table: pd.DataFrame, x: str, y: str, band: bool = False) -> list[Line]:
        scores = self.findings.scores
        look = looks(scores.models, emphasised=scores.first)
        lines = []
        for model in self._models:
            rows = table[table["model"] == model]
            if rows.empty:
                continue
            limits = (rows["lower"], rows["upper"]) if band and model == scores.first else None
            points = rows[x].to_numpy(), rows[y].to_numpy()
            lines.append(Line(model_label(model), look[model], *points, limits))
        return lines

    def _over_time(self, metric: str, title: str, label: str, guide: float | None = None) -> Curves:
        scores = self.findings.scores
        rows = self._own_rows(scores.metrics[scores.metrics["metric"] == metric])
        axis, unit = time_axis(self.findings.labels, scores.times[-1])
        panel = Curves(title, axis, label, [], guide, x_unit=unit)
        if rows["time"].nunique() < 2:
            return panel
        reached = [
            *rows["value"],
            rows["lower"].quantile(_LOWER_LIMITS_CUT),
            rows["upper"].quantile(_UPPER_LIMITS_CUT),
            rows["upper"].max() if guide is None else guide,
        ]
        low = np.nanmin(reached)
        high = np.nanmax(reached)
        margin = (high - low) * (HEADROOM - 1) or 0.01
        return replace(
            panel,
            lines=self._lines(rows, "time", "value", band=True),
            percent="y" if metric == "ipa" else "",
            y_range=(0 if metric == "brier" else low - margin, min(high + margin, 1)),
        )

    def _at_horizons(self, table: pd.DataFrame, panel: Callable[..., Curves]) -> list[Curves]:
        """Draw a panel for each horizon by which the cause has occurred."""
        rows = self._own_rows(table)
        if len(self._models) > 1 and not self.findings.scores.delayed_entry:
            # A model without covariates gives everyone the same risk, which makes no curve.
            rows = rows[rows["model"].isin([m for m in self._models if traits(m).uses_covariates])]
        return [
            panel(f"By {self.findings.labels.time(time)}", own, time)
            for time, own in rows.groupby("time")
            if (self._treating_all(time)["value"] > 0).any()
        ]

    def _treating_all(self, time: float) -> pd.DataFrame:
        table = self.findings.curves.treating_all
        return table[(table["cause"] == self.cause) & (table["time"] == time)]

    def _roc(self, title: str, rows: pd.DataFrame, time: float) -> Curves:
        lines = self._lines(rows, "false_positive_rate", "sensitivity")
        return Curves(title, "False-positive rate", "Sensitivity", lines, "diagonal", "xy")

    def _calibration(self, title: str, rows: pd.DataFrame, time: float) -> Curves:
        highest = min(HEADROOM * rows[["predicted", "observed"]].max(axis=None), 1)
        first_drawn = next(model for model in self._models if (rows["model"] == model).any())
        return Curves(
            title,
            "Predicted risk",
            "Observed risk",
            self._lines(rows, "predicted", "observed", band=True),
            guide="diagonal",
            percent="xy",
            y_range=(0, highest),
            histogram=self.findings.curves.histograms.get((first_drawn, self.cause, time)),
        )

    def _decision_curves(self, title: str, rows: pd.DataFrame, time: float) -> Curves:
        everyone = self._treating_all(time)
        highest = max(everyone["value"].max(), rows["value"].max())
        typical = rows.groupby("threshold")["value"].median()
        useful = typical.index[typical > _NEGLIGIBLE_BENEFIT * highest]
        last = max([*useful, _SHORTEST_THRESHOLD_AXIS])
        rows, everyone = (
            table[table["threshold"] <= last].assign(per_100=lambda own: 100 * own["value"])
            for table in (rows, everyone)
        )
        thresholds = everyone["threshold"]
        lines = [
            *self._lines(rows, "threshold", "per_100"),
            Line("Act on everyone", FAINT, thresholds, everyone["per_100"]),
            Line("Act on nobody", replace(INK, width=0.6), thresholds, 0 * thresholds),
        ]
        top = 100 * HEADROOM * highest
        axes = "Threshold of risk", "Net benefit per 100 people"
        return Curves(title, *axes, lines, percent="x", y_range=(-top / 7, top))


def weights_figure(findings: SharedFindings) -> Plot:
    """Draw the censoring weights over time."""
    say = sentences("performance", findings.labels)
    follow_up = findings.curves.follow_up
    axis, unit = time_axis(findings.labels, follow_up["time"].max())

    def panel(column: str, title: str, label: str, guide: float | None = None) -> Curves:
        line = Line("", INK, follow_up["time"], follow_up[column])
        y_range = (0, HEADROOM * follow_up[column].max())
        return Curves(title, axis, label, [line], guide, y_range=y_range, x_unit=unit)

    panels = [
        panel("sum_of_weights", "Sum of the weights", "People", guide=findings.scores.people),
        panel("people_scored", "People with a known outcome", "People"),
        panel("largest_weight", "Largest weight", "Weight", guide=1),
    ]
    drawn = panels if len(follow_up) > 1 else []
    return Plot("weights", say("weights_caption"), say("weights_reading"), drawn)
