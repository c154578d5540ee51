"""The section on how well each cause is predicted, which holds for anyone's model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hazardformer.common.cells import interval, with_intervals
from hazardformer.common.labels import Wording, model_name
from hazardformer.common.privacy import is_small
from hazardformer.evaluation import curves
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.smooth_calibration import smooth_calibration
from hazardformer.evaluation.verdict import main_scores
from hazardformer.report import figures, incidence, scoring_methods
from hazardformer.report.masking import (
    HIDDEN,
    events_by,
    flagged_counts,
    spaced,
    why_hidden,
    without_few_events,
)
from hazardformer.report.page import Part, Section, Table, Text
from hazardformer.report.score_tables import AT_A_HORIZON, CALIBRATION, EMPTY, spread

_CURVE = ["model", "cause", "time"]
_AT_A_THRESHOLD = {
    "flagged": "Flagged",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
}


def section(
    assessment: Assessment,
    wording: Wording,
    private: bool = True,
    thresholds: Sequence[float] = (),
    first: str | None = None,
) -> Section:
    """Show the scores over all times, each cause in turn, and the weights behind them.

    The model that comes `first` is by default the recommended one.
    """
    scores, smallest = assessment.scores, wording.smallest_cell
    first = first or assessment.recommendation.model
    models, few = (
        list(dict.fromkeys([first, *main_scores(scores)])),
        figures.few_models(assessment, first),
    )
    files = {
        name: without_few_events(table, assessment, smallest)
        for name, table in {
            "differences": scores.differences,
            "standard_errors": scores.metrics,
            "roc_curves": _roc(assessment, smallest),
            "calibration_curves": _calibration(assessment, smallest),
            "net_benefit": _net_benefit(scores.net_benefit, assessment, smallest),
            "net_benefit_differences": _net_benefit(
                scores.net_benefit_differences, assessment, smallest
            ),
        }.items()
    }
    metrics = files["standard_errors"]
    if thresholds:
        files["thresholds"] = _classified(assessment, thresholds, smallest)
    groups, files["gray_tests"] = incidence.by_risk(assessment, first, wording)
    parts: list[Part] = [_overall(metrics, assessment, models, wording), groups]
    for place, cause in enumerate(assessment.risks.causes, start=1):
        parts.append(Text(wording.title(cause), "heading"))
        if events_by(assessment, cause, assessment.risks.times[-1]) < smallest:
            parts.append(Text(f"It has fewer than {smallest} events, so no scores are shown."))
            continue
        draw = figures.CauseFigures(assessment, metrics, few, cause, f"cause_{place}", wording)
        parts += [
            _at_horizons(draw, models),
            draw.over_time(),
            draw.calibration(files["calibration_curves"]),
            draw.roc(files["roc_curves"]),
            draw.decisions(files["net_benefit"]),
            _at_thresholds(draw, files["thresholds"]) if thresholds else None,
        ]
    follow_up = files["follow_up"] = _follow_up(assessment, smallest)
    files["censoring_tests"] = assessment.censoring_tests
    parts += [
        Text("Censoring", "heading"),
        Text(scoring_methods.censoring(assessment)),
        figures.weights(follow_up, len(assessment.y), wording),
    ]
    y, fold, people = assessment.y, assessment.refitting.fold, {}
    if private:
        people["outcomes"] = (y if fold is None else y.assign(fold=fold + 1)).reset_index()
        people["people"] = assessment.by_model(curves.people(y.index))
    return Section("How well each cause is predicted", parts, files, people)


def _overall(
    metrics: pd.DataFrame, assessment: Assessment, models: list[str], wording: Wording
) -> Table:
    names = ["integrated_brier", "c_td"]
    note = (
        "Concordance is the chance that, of two people, the one who has the event first had the "
        "higher predicted risk: 0.5 is a coin's toss and 1 is perfect."
    )
    return Table(
        "scores_by_cause",
        "Scores over all times, with 95% intervals",
        spread(metrics, {"cause": assessment.risks.causes, "model": models}, names, wording),
        note * bool(metrics["metric"].eq("c_td").any()),
        with_intervals(metrics[metrics["metric"].isin(names)], ["model", "cause"]),
    )


def _at_horizons(own: figures.CauseFigures, models: list[str]) -> Table:
    horizons, rows = own.assessment.horizons, own.metrics
    rows = rows[(rows["cause"] == own.cause) & rows["time"].isin(horizons)]
    shown = spread(rows, {"time": horizons.tolist(), "model": models}, AT_A_HORIZON, own.wording)
    gaps = f" {EMPTY} marks a score that does not exist, such as a slope without covariates."
    return Table(
        f"{own.name}_scores",
        f"Scores at each horizon, with 95% intervals: {own.wording.cause(own.cause)}",
        shown,
        CALIBRATION + gaps * bool(shown.eq(EMPTY).any(axis=None)),
        rows[rows["metric"].isin(AT_A_HORIZON)].drop(columns="se"),
    )


def _classified(assessment: Assessment, thresholds: Sequence[float], smallest: int) -> pd.DataFrame:
    """Return the measures at each threshold, without values where its table has a small cell."""
    table = assessment.by_model(curves.at_thresholds(sorted(set(thresholds))))
    few = is_small(flagged_counts(table, assessment), smallest).any(axis=1)
    table.loc[few, ["value", "lower", "upper"]] = np.nan
    return table


def _at_thresholds(own: figures.CauseFigures, table: pd.DataFrame) -> Table:
    model, wording = own.models[0], own.wording
    rows: dict[tuple, dict[str, str]] = {}
    for row in table[(table["model"] == model) & (table["cause"] == own.cause)].itertuples():
        cell = interval(100 * row.value, 100 * row.lower, 100 * row.upper, style=".1f")
        key = wording.time(row.time), f"{100 * row.threshold:g}%"
        rows.setdefault(key, {})[row.metric] = HIDDEN if np.isnan(row.value) else cell
    shown = pd.DataFrame(
        [[*key, *(cells.get(m, EMPTY) for m in _AT_A_THRESHOLD)] for key, cells in rows.items()],
        columns=["Horizon", "Threshold", *_AT_A_THRESHOLD.values()],
    )
    note = (
        f"People are flagged if {model_name(model)} gives them a risk above the threshold. PPV is "
        "the share of them who have the event, and NPV the share of the rest who do not. The file "
        "thresholds.csv has every model."
    )
    note += f" {why_hidden(wording.smallest_cell)}" * bool(shown.eq(HIDDEN).any(axis=None))
    caption = f"Acting above a threshold, in percent with 95% intervals: {wording.cause(own.cause)}"
    return Table(f"{own.name}_thresholds", caption, shown, note)


def _roc(assessment: Assessment, smallest: int) -> pd.DataFrame:
    """Keep points far enough apart that no step of a curve is one of a few cases."""
    table = assessment.by_model(curves.roc)
    kept = np.zeros(len(table), bool)
    for (_, cause, time), rows in table.groupby(_CURVE, observed=True, sort=False).indices.items():
        cases = events_by(assessment, cause, time)
        found = (table["sensitivity"].to_numpy()[rows] * cases).round()
        kept[rows] = spaced(smallest, found, cases - found)
    starts = table[table["false_positive_rate"] == 0].assign(sensitivity=0.0)
    return pd.concat([starts[~kept[starts.index]], table[kept]]).sort_index()


def _calibration(assessment: Assessment, smallest: int) -> pd.DataFrame:
    """End each curve where few people's risks lie beyond it."""
    table = assessment.by_model(smooth_calibration).rename(columns={"predicted": "threshold"})
    sides = flagged_counts(table, assessment).reshape(-1, 2, 2).sum(2)
    return table[sides.min(axis=1) >= smallest].rename(columns={"threshold": "predicted"})


def _net_benefit(table: pd.DataFrame, assessment: Assessment, smallest: int) -> pd.DataFrame:
    """Leave out the thresholds at which a model flags few cases, or few others."""
    few = np.zeros(len(table), bool)
    for column in table.columns.intersection(["model", "reference"]):
        flagged = flagged_counts(table.assign(model=table[column]), assessment)[:, :2]
        few |= is_small(flagged, smallest).any(axis=1)
    return table[~few]


def _follow_up(assessment: Assessment, smallest: int) -> pd.DataFrame:
    """Keep times far enough apart. Counts are rounded, or other tables' would give some away."""
    table, people = assessment.follow_up, len(assessment.y)
    at_risk, scored = table["at_risk"], table["people_scored"]
    kept = spaced(smallest, at_risk, people - at_risk, people - scored, abs(scored - at_risk))
    counts = table[["at_risk", "people_scored"]]
    return table.assign(**(counts / smallest).round().astype(int) * smallest)[kept]
