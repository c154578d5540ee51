"""Risk sets and the Aalen-Johansen estimate, against R's survival package."""

import json

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from hazardformer.survival.aalen_johansen import AalenJohansenCurve, steady_start
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.risk_sets import RiskSets

DESIGNS = ROOT / "tests/reference/designs"


@pytest.fixture(params=["delayed_entry", "weights", "weights with entry"])
def case(request):
    name, *with_entry = request.param.split()
    expected = json.loads((DESIGNS / name / "expected.json").read_text())
    y = pd.read_csv(DESIGNS / name / ("cohort_with_entry.csv" if with_entry else "cohort.csv"))
    return y, expected["with_entry"] if with_entry else expected


def test_the_weight_at_risk(case):
    y, expected = case
    outcomes = Outcomes.from_frame(y)
    scale = np.mean(y.get("weight", 1))
    sets = RiskSets(outcomes)
    for row in expected["at_risk"]:
        assert scale * sets.at_risk[sets.times == row["time"]] == pytest.approx([row["value"]])
    times = np.arange(1, 90, 0.25)[:, None]
    people = (np.asarray(y.get("entry", 0)) < times) & (times <= outcomes.time)
    np.testing.assert_array_equal(sets.number_at_risk(times[:, 0]), people.sum(1))


def test_risks_between_two_ages_and_their_errors(case):
    y, expected = case
    outcomes = Outcomes.from_frame(y)
    alone = Outcomes.from_frame(y.drop(columns="cluster", errors="ignore"))
    for row in expected["aalen_johansen"]:
        k = row["cause"] - 1
        start = row["from"]
        times = np.array([row["time"]])
        curve = AalenJohansenCurve(outcomes, start)
        found = [
            curve.at(times),
            AalenJohansenCurve(outcomes).between(start, times),
            AalenJohansenCurve(alone, start).standard_errors(times),
            curve.standard_errors(times),
        ]
        wanted = [row["value"], row["value"], row["se"], row.get("se_cluster", row["se"])]
        np.testing.assert_allclose(np.array(found)[:, k, 0], wanted, atol=1e-9)


def test_a_lone_early_death_does_not_end_the_curve():
    y = {"entry": [1, 5, 5, 5, 5], "time": [2, 6, 7, 8, 9], "event": [1, 1, 0, 1, 0]}
    outcomes = Outcomes.from_frame(y)
    risks = AalenJohansenCurve(outcomes).between(np.array([1, 5, 6]), 8)
    np.testing.assert_allclose(risks, [[1, 1 - 3 / 4 * 1 / 2, 1 / 2]])
    assert steady_start(outcomes) == 5


def test_time_since_entry_is_not_lost_to_rounding():
    entry = np.arange(500, 800) / 10
    outcomes = Outcomes.from_frame({"entry": entry, "time": (entry + 5).round(1), "event": 1})
    assert set(outcomes.since_entry().time) == {5}
