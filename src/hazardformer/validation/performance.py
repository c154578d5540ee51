"""Summaries of an assessment for a report, and the counts of people behind its scores.

Nothing here hides small counts. The package `disclosure` does that, before a report shows them.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.metrics.net_benefit import THRESHOLDS
from hazardformer.evaluation.tabulation import Scores
from hazardformer.models import RiskModel
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.verdict import (
    FEWEST_EVENTS,
    Verdict,
    main_scores,
    paired_verdict,
    recommend,
)

CALIBRATION_TOLERANCE = 0.05  # a ratio or slope closer to 1 than this changes no decision
_HISTOGRAM_BINS = 24


class FlaggedCounts(NamedTuple):
    """The numbers of cases and of other people with a risk above, and not above, thresholds."""

    cases_above: np.ndarray
    others_above: np.ndarray
    cases_below: np.ndarray
    others_below: np.ndarray


class RiskHistogram(NamedTuple):
    """Predicted risks in bins: the `edges`, and each bin's `people` and their total `weight`."""

    edges: np.ndarray
    people: np.ndarray
    weight: np.ndarray


def events_by(assessment: Assessment, cause: Cause, times: ArrayLike) -> np.ndarray:
    """Count the people who have had this cause by each time since entry."""
    sample = assessment.sample
    event_times = sample.time[sample.event == sample.outcomes.causes.index(cause) + 1]
    return np.searchsorted(event_times, times, "right")


def flagged_counts(assessment: Assessment, table: pd.DataFrame) -> FlaggedCounts:
    """Count people on each side of each row's `threshold`, for its `model`, `cause` and `time`."""
    sample = assessment.sample
    counts = FlaggedCounts(*np.zeros((4, len(table)), int))
    curves = table.groupby(["model", "cause", "time"], observed=True, sort=False).indices
    for (model, cause, time), rows in curves.items():
        risk = _sorted_risks(assessment, model, cause, time)
        case = (sample.event == assessment.risks.causes.index(cause) + 1) & (sample.time <= time)
        thresholds = table["threshold"].to_numpy()[rows]
        counts.cases_below[rows] = np.searchsorted(np.sort(risk[case]), thresholds, "right")
        counts.others_below[rows] = np.searchsorted(np.sort(risk[~case]), thresholds, "right")
        counts.cases_above[rows] = case.sum() - counts.cases_below[rows]
        counts.others_above[rows] = (~case).sum() - counts.others_below[rows]
    return counts


def risk_histogram(
    assessment: Assessment, model: str, cause: Cause, time: float, highest: float
) -> RiskHistogram:
    """Count a model's predicted risks in equal bins from 0 to `highest`."""
    risk = _sorted_risks(assessment, model, cause, time)
    people, edges = np.histogram(risk, _HISTOGRAM_BINS, (0, highest))
    weight, _ = np.histogram(risk, edges, weights=assessment.sample.weight)
    return RiskHistogram(edges, people, weight)


def net_benefit_of_treating_all(observed_risks: pd.DataFrame) -> pd.DataFrame:
    """Return `cause, time, threshold, value`, from the observed risk of each cause and time.

    At the threshold p, acting on everyone has the net benefit (risk - p) / (1 - p).
    """
    thresholds = pd.DataFrame({"threshold": np.append(0, THRESHOLDS)})
    table = observed_risks[["cause", "time", "value"]].merge(thresholds, how="cross")
    return table.assign(value=(table["value"] - table["threshold"]) / (1 - table["threshold"]))


def best_with_covariates(
    scores: Scores, margin: float, models: Mapping[str, RiskModel], cause: Cause | None
) -> str | None:
    """Name the recommended model, or if that has no covariates, the best one that has."""
    ranked = [recommend(scores, margin, cause).model, *main_scores(scores, cause)]
    return next((name for name in ranked if models[name].uses_covariates), None)


def paired_differences(scores: Scores, model: str, reference: str) -> pd.DataFrame:
    """Return the differences between a model and a reference that was scored after it."""
    rows = scores.differences
    return rows[(rows["model"] == model) & (rows["reference"] == reference)]


def changes_against(
    scores: Scores, references: Iterable[str], cause: Cause | None
) -> dict[str, dict[str, Verdict]]:
    """Compare every other model with each reference."""
    return {
        reference: {
            model: paired_verdict(scores, model, reference, cause=cause)
            for model in main_scores(scores)
            if model != reference
        }
        for reference in references
    }


def miscalibrations(assessment: Assessment, model: str) -> pd.DataFrame:
    """Return the rows of observed over expected, and of the slope, that clearly differ from 1.

    They are tested at the last time of every landmark, at 5% with Bonferroni's correction. Of
    several landmarks, the clearest is returned. A cause with few `events` is not judged.
    """
    if assessment.pooled:
        rows = assessment.pooled.by_landmark
        rows = rows[rows["time"] == rows.groupby("landmark")["time"].transform("max")]
    else:
        last = assessment.horizons[-1]
        rows = assessment.scores.metrics
        rows = rows[(rows["time"] == last) & rows["cause"].notna()]
        rows = rows.assign(events=[int(events_by(assessment, c, last)) for c in rows["cause"]])
    rows = rows[(rows["model"] == model) & rows["metric"].isin(["oe_ratio", "calibration_slope"])]
    distance = (rows["value"] - 1).abs()
    by_chance = rows["se"] * ndtri(1 - 0.025 / max(len(rows), 1))
    clear = distance > np.fmax(CALIBRATION_TOLERANCE, by_chance)
    clear &= (rows["lower"] > 1) | (rows["upper"] < 1)  # with few cases, an interval is wider
    rows = rows[clear & (rows["events"] >= FEWEST_EVENTS)]
    clearest_first = (distance / by_chance)[rows.index].sort_values(ascending=False).index
    return rows.loc[clearest_first].drop_duplicates(["metric", "cause"]).sort_index()


def _sorted_risks(assessment: Assessment, model: str, cause: Cause, time: float) -> np.ndarray:
    """Return a model's risks of a cause by a time, in the order of the assessment's sample."""
    risks = assessment.risks
    position = np.searchsorted(risks.times, time)
    return risks.by_model[model][assessment.sample.order, risks.causes.index(cause), position]
