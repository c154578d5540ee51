"""Curves of cumulative incidence allow for censoring as the scores do."""

import numpy as np
import pandas as pd
import pytest

from hazardformer.common.labels import Wording
from hazardformer.evaluation.assessment import Evaluation, assess
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks
from hazardformer.report import incidence, verdict
from hazardformer.report.masking import events_by
from hazardformer.survival.outcomes import Outcomes
from hazardformer.validation.subgroups import subgroups

OPTIONS = Evaluation(
    horizons=[], intervals="influence", margin=0.01, attribution_people=0, fold=None
)


def scored(x, due, lost):
    """Return the outcomes, and the assessment by time 1 of risks that rise with x."""
    y = pd.DataFrame({"time": np.minimum(due, lost), "event": (due <= lost).astype(int)})
    times = np.array([1.0])
    risks = Risks({"x": (0.5 + np.arctan(x) / 4)[:, None, None]}, [1], times)
    X = pd.DataFrame({"x": x})
    return Outcomes.from_frame(y), assess(y, risks, times, Refitting(), OPTIONS, 0, X)


def test_curves_meet_the_truth_where_those_at_high_risk_drop_out():
    random = np.random.default_rng(0)
    x = random.uniform(-1.5, 1.5, 12_000)
    due, lost = random.exponential(1.5 * np.exp(-x)), random.exponential(np.exp(-x))
    outcomes, found = scored(x, due, lost)
    (naive,), (line,) = (
        incidence.of_cohort(outcomes, Wording(), scored=own).panels[0].lines
        for own in (None, found)
    )
    assert np.interp(1, naive.x, naive.y) < np.mean(due <= 1) - 0.05
    assert line.limits[0][-1] < np.mean(due <= 1) < line.limits[1][-1]
    table = found.scores.metrics.query("metric == 'aalen_johansen'")
    assert line.y[-1] == pytest.approx(table["value"].item())
    thirds = pd.Series(due <= 1).groupby(pd.qcut(x, 3), observed=True).mean()
    lines = incidence.by_risk(found, "x", Wording())[0].panels[0].lines
    for own, truth in zip(lines, thirds, strict=True):
        assert abs(own.y[-1] - truth) < own.limits[1][-1] - own.limits[0][-1]


def test_people_who_are_not_scored_are_not_counted_and_the_verdict_says_so():
    random = np.random.default_rng(0)
    late = random.integers(0, 2, 2000)
    due, lost = random.exponential(1 + 2 * late), random.uniform(0.2, np.where(late, 0.6, 3))
    outcomes, found = scored(late.astype(float), due, lost)
    assert events_by(found, 1, 1) == ((due <= np.minimum(lost, 1)) & (late == 0)).sum()
    everyone, own = incidence.of_cohort(outcomes, Wording(), scored=found).panels
    assert everyone.at_risk["At risk"][0] == "2,000"
    assert own.at_risk["At risk"][0] == f"{(late == 0).sum():,}"
    assert verdict.censoring(found).kind == "warning"
    halves = subgroups(found, pd.DataFrame({"half": np.arange(2000) % 2}), 5)
    assert sum(len(half.assessment.y) for half in halves) == (late == 0).sum()
