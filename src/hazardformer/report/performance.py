"""The section on how well each cause is predicted, which holds for anyone's model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.cells import joined, with_intervals
from hazardformer.common.labels import Wording, model_name
from hazardformer.evaluation import curves
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.metrics.net_benefit import THRESHOLDS
from hazardformer.plotting.figures import Plot
from hazardformer.plotting.palette import FAINT, INK, Look, looks
from hazardformer.plotting.panels import Curves, Line
from hazardformer.report.page import Part, Section, Table, Text
from hazardformer.survival.outcomes import Cause

_HEADINGS = {
    "model": "Model",
    "cause": "Cause",
    "time": "Horizon",
    "integrated_brier": "Integrated Brier score",
    "c_td": "Concordance",
    "brier": "Brier score",
    "auc": "AUC",
    "oe_ratio": "Observed / expected",
    "calibration_slope": "Calibration slope",
}


def section(assessment: Assessment, wording: Wording, private: bool = True) -> Section:
    """Show the scores over all times, each cause in turn, and the weights behind them."""
    view, scores = _View(assessment, wording), assessment.scores
    parts: list[Part] = [view.overall()]
    for place, cause in enumerate(assessment.risks.causes, start=1):
        parts += view.of_cause(cause, f"cause_{place}")
    parts += [Text("Censoring weights", "heading"), view.weights()]
    files = {
        "differences": scores.differences,
        "standard_errors": scores.metrics,
        "roc_curves": view.roc,
        "calibration_curves": view.calibration,
        "net_benefit": scores.net_benefit,
        "net_benefit_differences": scores.net_benefit_differences,
        "follow_up": assessment.follow_up,
    }
    y, fold, people = assessment.y, assessment.refitting.fold, {}
    if private:
        people["outcomes"] = (y if fold is None else y.assign(fold=fold + 1)).reset_index()
        people["people"] = assessment.by_model(curves.people(y.index))
    return Section("How well each cause is predicted", parts, files, people)


@dataclass
class _View:
    assessment: Assessment
    wording: Wording

    @cached_property
    def roc(self) -> pd.DataFrame:
        return self.assessment.by_model(curves.roc)

    @cached_property
    def calibration(self) -> pd.DataFrame:
        return self.assessment.by_model(curves.calibration)

    @cached_property
    def _models(self) -> list[str]:
        return list(self.assessment.risks.by_model)

    @cached_property
    def _banded(self) -> list[str]:
        """The models drawn with intervals: more than two would hide the lines."""
        return sorted(self._models, key=lambda name: name not in ("transformer", "cox"))[:2]

    @property
    def _bands(self) -> str:
        return f"95% intervals, for {joined(map(model_name, self._banded))}"

    def overall(self) -> Table:
        rows = self._metrics("integrated_brier", "c_td")
        note = (
            "Concordance is the chance that, of two people, the one who has the event first had "
            "the "
            "higher predicted risk: 0.5 is a coin's toss and 1 is perfect."
        )
        data = with_intervals(rows, ["model", "cause"])
        shown = self._shown(
            rows, "cause", self.assessment.risks.causes, ["integrated_brier", "c_td"]
        )
        return Table(
            "scores_by_cause", "Scores over all times, with 95% intervals", shown, note, data
        )

    def of_cause(self, cause: Cause, name: str) -> Iterator[Text | Table | Plot]:
        title, horizons = self.wording.cause(cause), self.assessment.horizons
        metrics = ["brier", "auc", "oe_ratio", "calibration_slope"]
        rows = self._metrics(*metrics, cause=cause)
        rows = rows[rows["time"].isin(horizons)]
        yield Text(self.wording.title(cause), "heading")
        yield Plot(
            f"{name}_scores",
            f"Brier score and AUC over time: {title}",
            "A lower Brier score is better; it grows with time because events do. The middle panel "
            "is the share of that error which the covariates remove. The AUC is the chance that "
            "someone with the event had a higher risk than someone without. Bands are "
            f"{self._bands}.",
            [
                self._over_time(cause, "brier", "Error (lower is better)", "Brier score"),
                self._over_time(cause, "ipa", "Gain (higher is better)", "Error removed (IPA)", 0),
                self._over_time(cause, "auc", "Ranking (higher is better)", "AUC", 0.5),
            ],
        )
        yield Table(
            f"{name}_scores",
            f"Scores at each horizon, with 95% intervals: {title}",
            self._shown(rows, "time", horizons, metrics),
            "Observed / expected is 1 if risks are right on average, and above 1 if they are too "
            "low. The slope is 1 if they are spread rightly, and below 1 if they are too extreme. "
            "Without covariates there is no slope; the methods explain any other empty cell.",
            rows.drop(columns="se"),
        )
        yield Plot(
            f"{name}_roc",
            f"ROC curves: {title}",
            "Each point is one cut-off of risk: the share of cases that it finds, against the "
            "share "
            "of other people that it wrongly flags. Nearer the top left is better; the diagonal "
            "is chance.",
            self._at_horizons(self.roc, cause, self._roc),
        )
        yield Plot(
            f"{name}_calibration",
            f"Calibration: {title}",
            "People are put into equal groups by predicted risk. On the diagonal, as many had the "
            "event as predicted; above it, the model's risks are too low. Whiskers are "
            f"{self._bands}.",
            self._at_horizons(self.calibration, cause, self._calibration),
        )
        yield Plot(
            f"{name}_decisions",
            f"Decision curves: {title}",
            "Choose the risk above which you would act. The highest line there finds the most "
            "cases "
            "per 100 people, after charging for false alarms. A model helps only where it lies "
            "above both acting on everyone and acting on nobody, which is 0.",
            self._at_horizons(self.assessment.scores.net_benefit, cause, self._decisions),
        )

    def weights(self) -> Plot:
        table, axis, people = (
            self.assessment.follow_up,
            self.wording.time_axis,
            len(self.assessment.y),
        )

        def panel(column: str, title: str, label: str, guide: float | None = None) -> Curves:
            top = 1.15 * table[column].max()
            return Curves(
                title,
                axis,
                label,
                [Line("", INK, table["time"], table[column])],
                guide,
                "",
                (0, top),
            )

        return Plot(
            "weights",
            "Censoring weights over time, which are the same for every cause",
            "People lost before a time cannot be scored there, so the others count for more. Their "
            f"weights should sum to the {people:,} people scored (dotted). A large weight means "
            "that "
            "few people stand in for many, and scores at that time are unsteady.",
            [
                panel("sum_of_weights", "Sum of the weights", "People", people),
                panel("people_scored", "People with a known outcome", "People"),
                panel("largest_weight", "Largest weight", "Weight", 1),
            ],
        )

    def _metrics(self, *metrics: str, cause: Cause | None = None) -> pd.DataFrame:
        table = self.assessment.scores.metrics
        return table[table["metric"].isin(metrics) & (cause is None or table["cause"] == cause)]

    def _shown(self, rows: pd.DataFrame, by: str, groups: Any, metrics: list[str]) -> pd.DataFrame:
        """Spread metrics to columns, and name each group in its first row alone."""
        if rows.empty:
            return rows
        order = pd.MultiIndex.from_product([groups, self._models], names=[by, "model"])
        table = with_intervals(rows, [by, "model"]).set_index([by, "model"])
        table = table.reindex(order, columns=metrics).dropna(how="all").reset_index()
        names = table[by].map(self.wording.title if by == "cause" else self.wording.time)
        table = table.assign(
            **{by: names.mask(table[by].duplicated(), "")}, model=table["model"].map(model_name)
        )
        return table.rename(columns=_HEADINGS)

    def _lines(
        self, table: pd.DataFrame, x: str, y: str, bands: bool, **options: Any
    ) -> list[Line]:
        return [
            Line(
                model_name(name),
                look,
                own[x].to_numpy(),
                own[y].to_numpy(),
                (own["lower"], own["upper"]) if bands and name in self._banded else None,
                **options,
            )
            for name, look in looks(self._models).items()
            if len(own := table[table["model"] == name])
        ]

    def _over_time(
        self, cause: Cause, metric: str, title: str, label: str, guide: float | None = None
    ) -> Curves:
        rows, y_range = self._metrics(metric, cause=cause), (None, None)
        if len(rows):
            # The first times have few cases, and their wide bands would flatten everything else.
            banded = rows[rows["model"].isin(self._banded)]
            ends = [*rows["value"], banded["lower"].quantile(0.2), banded["upper"].quantile(0.9)]
            ends += [banded["upper"].max() if guide is None else guide]
            low, high = np.nanmin(ends), np.nanmax(ends)
            slack = (high - low) * 0.08 or 0.01
            y_range = (0 if metric == "brier" else low - slack, min(high + slack, 1))  # type: ignore[assignment]
        lines = self._lines(rows, "time", "value", bands=True)
        return Curves(
            title, self.wording.time_axis, label, lines, guide, "y" * (metric == "ipa"), y_range
        )

    def _at_horizons(self, table: pd.DataFrame, cause: Cause, panel: Any) -> list[Curves]:
        """Draw a panel for each horizon by which the cause has struck."""
        if self._models != ["aalen_johansen"] and self.assessment.sample.outcomes.entry is None:
            table = table[table["model"] != "aalen_johansen"]  # its one risk makes no curve
        observed = self._metrics("aalen_johansen", cause=cause).groupby("time")["value"].first()
        return [
            panel(f"By {self.wording.time(time)}", own, observed[time])
            for time, own in table[table["cause"] == cause].groupby("time")
            if observed[time] > 0
        ]

    def _roc(self, title: str, rows: pd.DataFrame, _: float) -> Curves:
        lines = self._lines(rows, "false_positive_rate", "sensitivity", bands=False)
        return Curves(title, "False-positive rate", "Sensitivity", lines, "diagonal", "xy")

    def _calibration(self, title: str, rows: pd.DataFrame, _: float) -> Curves:
        lines = self._lines(rows, "predicted", "observed", bands=True, kind="points")
        return Curves(title, "Predicted risk", "Observed risk", lines, "diagonal", "xy")

    def _decisions(self, title: str, rows: pd.DataFrame, observed: float) -> Curves:
        top = max(observed, rows["value"].max())
        typical = rows.groupby("threshold")["value"].median()
        last = max([*typical.index[typical > top / 30], THRESHOLDS[4]])
        rows = rows[rows["threshold"] <= last].assign(value=lambda t: 100 * t["value"])
        at = np.linspace(0, last, 50)
        everyone = Line("Act on everyone", FAINT, at, 100 * (observed - at) / (1 - at))
        nobody = Line("Act on nobody", Look("#222222", width=0.6), at, 0 * at)
        lines = [*self._lines(rows, "threshold", "value", bands=False), everyone, nobody]
        return Curves(
            title,
            "Threshold of risk",
            "Net cases found per 100",
            lines,
            None,
            "x",
            (-15 * top, 108 * top),
        )
