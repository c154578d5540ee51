"""What may be shared of the scores, and of the curves of discrimination and calibration.

Without censoring, a score reveals the number of events behind it. So a score is left out if it
rests on few events, and a point of a curve if few events separate it from the point before.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hazardformer.common.labels import StudyLabels
from hazardformer.common.privacy import counts_to_keep, is_small, points_to_keep, rounded
from hazardformer.disclosure.shared_incidence import SharedRiskGroups, share_risk_groups
from hazardformer.evaluation import curves
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.smooth_calibration import smooth_calibration
from hazardformer.models import traits_of
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.incidence import beside_diagnosed
from hazardformer.validation.performance import (
    changes_against,
    events_by,
    flagged_counts,
    miscalibrations,
    net_benefit_of_treating_all,
    risk_histogram,
)
from hazardformer.validation.verdict import (
    FEWEST_EVENTS,
    Verdict,
    main_rows,
    main_scores,
    paired_verdict,
    verdicts,
)

OBSERVED_RISK = "aalen_johansen"  # the name of this metric
_ROC_TOLERANCE = 0.01  # of the area: a curve that hidden points change by more is not shown
_CURVE = ["model", "cause", "time"]


@dataclass(frozen=True)
class SharedScores:
    """The scores of some `models`, and the verdicts on them.

    The report is mainly about the `first` model. `ranked` lists the models from the best down, by
    the `main` endpoint. `changes` compares each model with each reference. `rare_causes` have too
    few events to show any score. `miscalibrations` are the clear ones of the first model, but for
    the `unjudged_causes`, which have too few events to tell.

    With several landmarks, `ranked`, `main`, `verdicts` and `changes` are over all of them, and
    the rest is about the first, whose main endpoint is `main_of_first_landmark`.

    With a cause of interest, the `leading` one, the verdicts are on that cause. So is the main
    endpoint, unless that cause is rare: `main_cause` tells.
    """

    models: list[str]
    first: str
    ranked: list[str]
    causes: list[Cause]
    rare_causes: list[Cause]
    times: list[float]
    horizons: list[float]
    people: int
    delayed_entry: bool
    main: pd.DataFrame
    main_of_first_landmark: pd.DataFrame
    metrics: pd.DataFrame
    differences: pd.DataFrame
    verdicts: list[Verdict]
    changes: dict[str, dict[str, Verdict]]
    notes: list[str]
    miscalibrations: pd.DataFrame
    unjudged_causes: list[Cause]
    leading: Cause | None = None
    main_cause: Cause | None = None

    @property
    def numbered_causes(self) -> dict[Cause, int]:
        """The causes in the report's order, each with the number that its files are named by."""
        numbered = enumerate(self.causes, start=1)
        return {c: number for number, c in sorted(numbered, key=lambda n: n[1] != self.featured)}

    @property
    def featured(self) -> Cause:
        """The cause whose details are open: that of interest, or else the first with scores."""
        if self.leading is not None:
            return self.leading
        return next((c for c in self.causes if c not in self.rare_causes), self.causes[0])


@dataclass(frozen=True)
class SharedCurves:
    """The tables behind the figures of performance.

    `histograms` has the edges and heights of the predicted risks, by model, cause and time. A
    panel has no censoring weights, so no `follow_up` or `censoring_tests`. It has the estimated
    `incidence` at each horizon, beside the diagnosed one.
    """

    roc: pd.DataFrame
    calibration: pd.DataFrame
    histograms: dict[tuple, tuple[np.ndarray, np.ndarray]]
    net_benefit: pd.DataFrame
    net_benefit_differences: pd.DataFrame
    treating_all: pd.DataFrame
    thresholds: pd.DataFrame
    risk_groups: SharedRiskGroups
    follow_up: pd.DataFrame = field(default_factory=pd.DataFrame)
    censoring_tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    incidence: pd.DataFrame = field(default_factory=pd.DataFrame)


def share_scores(
    assessment: Assessment,
    first: str,
    smallest: int,
    against: str | None = None,
    leading: Cause | None = None,
) -> SharedScores:
    """Release the scores. Changes are `against` one model, or else the verdicts' references."""
    scores = assessment.scores
    risks = assessment.risks
    overall = assessment.overall
    margin = assessment.options.margin
    found = [  # the table of verdicts still has every cause
        replace(own, causes=paired_verdict(overall, own.model, own.reference, margin).causes)
        for own in verdicts(overall, margin, leading)
    ]
    references = [verdict.reference for verdict in found]
    if against in risks.by_model:
        references = [against, *(n for n in references if not traits_of(n).uses_covariates)]
    last = risks.times[-1]
    events = {cause: events_by(assessment, cause, last) for cause in risks.causes}
    rare_causes = [cause for cause, count in events.items() if count < smallest]
    main_cause = None if leading in rare_causes else leading
    return SharedScores(
        models=list(risks.by_model),
        first=first,
        ranked=list(main_scores(overall, main_cause)),
        causes=risks.causes,
        rare_causes=rare_causes,
        times=risks.times.tolist(),
        horizons=assessment.horizons.tolist(),
        people=len(assessment.y),
        delayed_entry=assessment.sample.outcomes.entry is not None,
        main=main_rows(overall, main_cause),
        main_of_first_landmark=main_rows(scores, main_cause),
        metrics=without_few_events(scores.metrics, assessment, smallest),
        differences=without_few_events(scores.differences, assessment, smallest),
        verdicts=found,
        changes=changes_against(overall, references, main_cause),
        notes=scores.notes,
        miscalibrations=share_miscalibrations(assessment, first, smallest),
        unjudged_causes=[cause for cause, count in events.items() if count < FEWEST_EVENTS],
        leading=leading,
        main_cause=main_cause,
    )


def share_miscalibrations(assessment: Assessment, model: str, smallest: int) -> pd.DataFrame:
    """Release a model's clear miscalibrations, without the counts behind them."""
    faults = miscalibrations(assessment, model)
    return faults[faults["events"] >= smallest].drop(columns=["people", "events"], errors="ignore")


def share_curves(
    assessment: Assessment, first: str, labels: StudyLabels, thresholds: Sequence[float] = ()
) -> SharedCurves:
    """Release every model's curves, and the risk groups of the `first`."""
    scores = assessment.scores
    smallest = labels.smallest_cell

    def shared(table: pd.DataFrame) -> pd.DataFrame:
        return without_few_events(table, assessment, smallest)

    calibration = shared(_calibration(assessment, smallest))
    observed = shared(scores.metrics[scores.metrics["metric"] == OBSERVED_RISK])
    observed = observed[observed["time"].isin(assessment.horizons)]
    observed = observed.drop_duplicates(["cause", "time"])
    found = SharedCurves(
        roc=shared(_roc(assessment, smallest)),
        calibration=calibration,
        histograms=_histograms(calibration, assessment, smallest),
        net_benefit=shared(_net_benefit(scores.net_benefit, assessment, smallest)),
        net_benefit_differences=shared(
            _net_benefit(scores.net_benefit_differences, assessment, smallest)
        ),
        treating_all=net_benefit_of_treating_all(observed),
        thresholds=_at_thresholds(assessment, thresholds, smallest),
        risk_groups=share_risk_groups(assessment, first, labels),
    )
    if assessment.is_panel:
        estimated = observed[["cause", "time", "value", "lower", "upper"]]
        return replace(found, incidence=beside_diagnosed(estimated, assessment))
    follow_up = _follow_up(assessment, smallest)
    return replace(found, follow_up=follow_up, censoring_tests=assessment.censoring_tests)


def without_few_events(table: pd.DataFrame, assessment: Assessment, smallest: int) -> pd.DataFrame:
    """Leave out the rows whose `cause` has few events by their `time`.

    A time that is not a horizon is also left out if few events separate it from another time.
    """
    all_times = assessment.risks.times
    row_times = table["time"].fillna(all_times[-1]).to_numpy(float)
    is_horizon = np.isin(all_times, [*assessment.horizons, all_times[-1]])
    left_out = np.zeros(len(table), bool)
    for cause in assessment.risks.causes:
        events = events_by(assessment, cause, all_times)
        far_enough = counts_to_keep(smallest, events, already_shown=[0, *events[is_horizon]])
        too_close = all_times[~is_horizon & ~far_enough]
        rows = (table["cause"] == cause).to_numpy()
        few = is_small(events_by(assessment, cause, row_times[rows]), smallest)
        left_out[rows] = few | np.isin(row_times[rows], too_close)
    return table[~left_out]


def _roc(assessment: Assessment, smallest: int) -> pd.DataFrame:
    """Keep the points that are separated by no cases, or by at least a smallest cell of them.

    Leave out a whole curve if lines between the remaining points would give it another area.
    """
    table = assessment.by_model(curves.roc)
    shown = [table[:0]]
    for (_, cause, time), curve in table.groupby(_CURVE, observed=True, sort=False):
        cases = events_by(assessment, cause, time)
        found = (curve["sensitivity"] * cases).round()
        kept = points_to_keep(smallest, found, cases - found)
        points = (
            curve[kept] if kept[0] else pd.concat([curve[:1].assign(sensitivity=0.0), curve[kept]])
        )
        if abs(_area(points) - _area(curve)) <= _ROC_TOLERANCE:
            shown.append(points)
    return pd.concat(shown)


def _area(curve: pd.DataFrame) -> float:
    return float(np.trapezoid(curve["sensitivity"], curve["false_positive_rate"]))


def _calibration(assessment: Assessment, smallest: int) -> pd.DataFrame:
    """End each curve where few people have a more extreme risk."""
    table = assessment.by_model(smooth_calibration)
    counts = flagged_counts(assessment, table.assign(threshold=table["predicted"]))
    above = counts.cases_above + counts.others_above
    below = counts.cases_below + counts.others_below
    return table[np.minimum(above, below) >= smallest]


def _histograms(
    calibration: pd.DataFrame, assessment: Assessment, smallest: int
) -> dict[tuple, tuple[np.ndarray, np.ndarray]]:
    """Count the risks along each calibration curve. A bin of few people is left empty."""
    histograms = {}
    for (model, cause, time), rows in calibration.groupby(_CURVE, observed=True, sort=False):
        found = risk_histogram(assessment, model, cause, time, rows["predicted"].max())
        heights = np.where(found.people < smallest, 0, found.weight)
        if heights.any():
            histograms[model, cause, time] = found.edges, heights
    return histograms


def _net_benefit(table: pd.DataFrame, assessment: Assessment, smallest: int) -> pd.DataFrame:
    """Leave out the thresholds at which a model flags few cases, or few other people."""
    few = np.zeros(len(table), bool)
    for column in table.columns.intersection(["model", "reference"]):
        counts = flagged_counts(assessment, table.assign(model=table[column]))
        few |= is_small([counts.cases_above, counts.others_above], smallest).any(axis=0)
    return table[~few]


def _at_thresholds(
    assessment: Assessment, thresholds: Sequence[float], smallest: int
) -> pd.DataFrame:
    """Hide all the measures at a threshold whose two-by-two table has a small cell."""
    if not thresholds:
        return pd.DataFrame()
    table = assessment.by_model(curves.at_thresholds(sorted(set(thresholds))))
    few = is_small(flagged_counts(assessment, table), smallest).any(axis=0)
    table.loc[few, ["value", "lower", "upper"]] = np.nan
    return table


def _follow_up(assessment: Assessment, smallest: int) -> pd.DataFrame:
    """Keep times that differ by enough people. Round the counts, as other tables have some too."""
    table = assessment.follow_up
    people = len(assessment.y)
    at_risk = table["at_risk"]
    known = table["people_scored"]
    kept = points_to_keep(smallest, at_risk, people - at_risk, people - known, abs(known - at_risk))
    counts = {"at_risk": rounded(at_risk, smallest), "people_scored": rounded(known, smallest)}
    return table.assign(**counts)[kept]
