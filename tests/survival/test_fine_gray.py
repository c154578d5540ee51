import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from hazardformer.survival.aalen_johansen import AalenJohansenCurve
from hazardformer.survival.fine_gray import SubdistributionSets
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.regression import Regression

CASE = ROOT / "tests/reference/designs/fine_gray"
COHORT = pd.read_csv(CASE / "cohort.csv")
X, OUTCOMES = COHORT[["x1", "x2"]].to_numpy(), Outcomes.from_frame(COHORT)


def as_crr(x, outcomes, cause=1):
    return Regression(x, outcomes, subdistribution=True, textbook=True).likelihood(x, cause)


@pytest.mark.parametrize("cause", [1, 2])
def test_the_fit_is_that_of_crr(cause):
    expected = json.loads((CASE / "expected.json").read_text())
    terms, baseline = (
        pd.DataFrame(expected[name]).query(f"cause == {cause}")
        for name in ("fine_gray", "baseline")
    )
    fit = as_crr(X, OUTCOMES, cause)
    np.testing.assert_allclose(fit.maximise(), terms["coefficient"], atol=1e-6)
    np.testing.assert_allclose(np.diag(fit.variance) ** 0.5, terms["se_model"], atol=1e-6)
    np.testing.assert_allclose(np.diag(fit.robust_variance) ** 0.5, terms["se"], atol=1e-6)
    np.testing.assert_allclose(fit.jumps / np.exp(fit.centre @ fit.beta), baseline["jump"], 1e-5)


def test_whole_weights_are_copies_of_a_person():
    weight = 1 + np.arange(len(X)) % 3 + 2 * (OUTCOMES.event == 0)
    rows = np.arange(len(X)).repeat(weight)
    weighted = as_crr(X, replace(OUTCOMES, weight=weight / 7))
    copied = as_crr(X[rows], replace(OUTCOMES[rows], cluster=rows))
    np.testing.assert_allclose(weighted.maximise(), copied.maximise(), atol=1e-7)
    np.testing.assert_allclose(weighted.robust_variance, copied.robust_variance, rtol=1e-6)


def test_with_events_first_the_hazards_give_the_aalen_johansen_curve():
    sets = SubdistributionSets(OUTCOMES, 2, np.zeros(len(X), int), events_first=True)
    events = np.unique(OUTCOMES.time[OUTCOMES.event == 2], return_counts=True)[1]
    risk = 1 - np.cumprod(1 - events / sets.total(OUTCOMES.weights))
    np.testing.assert_allclose(risk, AalenJohansenCurve(OUTCOMES).at(sets.times)[1])
