"""Curves of cumulative incidence allow for censoring as the scores do."""

import numpy as np
import pandas as pd
import pytest

from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.shared_incidence import share_incidence, share_risk_groups
from hazardformer.evaluation.assessment import Evaluation, assess
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks
from hazardformer.survival.outcomes import Outcomes

OPTIONS = Evaluation(
    horizons=[], intervals="influence", margin=0.01, attribution_people=0, fold=None
)


def scored(x, event_time, censoring_time):
    """Return the outcomes, and the assessment by time 1 of risks that rise with x."""
    y = pd.DataFrame(
        {
            "time": np.minimum(event_time, censoring_time),
            "event": (event_time <= censoring_time).astype(int),
        }
    )
    times = np.array([1.0])
    risks = Risks({"x": (0.5 + np.arctan(x) / 4)[:, None, None]}, [1], times)
    X = pd.DataFrame({"x": x})
    return Outcomes.from_frame(y), assess(y, risks, times, Refitting(), OPTIONS, 0, X)


def test_curves_meet_the_truth_where_those_at_high_risk_drop_out():
    random = np.random.default_rng(0)
    x = random.uniform(-1.5, 1.5, 12_000)
    event_time = random.exponential(1.5 * np.exp(-x))
    censoring_time = random.exponential(np.exp(-x))
    outcomes, found = scored(x, event_time, censoring_time)
    truth = event_time <= 1
    (naive,) = share_incidence(outcomes, StudyLabels()).since_entry.curves
    assert np.interp(1, naive.times, naive.values) < truth.mean() - 0.05

    (weighted,) = share_incidence(outcomes, StudyLabels(), assessment=found).since_entry.curves
    assert weighted.lower[-1] < truth.mean() < weighted.upper[-1]
    table = found.scores.metrics.query("metric == 'aalen_johansen'")
    assert weighted.values[-1] == pytest.approx(table["value"].item())

    thirds = pd.Series(truth).groupby(pd.qcut(x, 3), observed=True).mean()
    curves = share_risk_groups(found, "x", StudyLabels()).panels[1].curves
    for curve, true_risk in zip(curves, thirds, strict=True):
        assert abs(curve.values[-1] - true_risk) < curve.upper[-1] - curve.lower[-1]
