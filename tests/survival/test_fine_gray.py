"""Fine and Gray's likelihood, against R's crr and known truths."""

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
X = COHORT[["x1", "x2"]].to_numpy()
OUTCOMES = Outcomes.from_frame(COHORT)


def as_crr(x, outcomes, cause=1):
    return Regression(x, outcomes, subdistribution=True, textbook=True).likelihood(x, cause)


@pytest.mark.parametrize("cause", [1, 2])
def test_the_fit_is_that_of_crr(cause):
    expected = json.loads((CASE / "expected.json").read_text())
    terms = pd.DataFrame(expected["fine_gray"]).query(f"cause == {cause}")
    baseline = pd.DataFrame(expected["baseline"]).query(f"cause == {cause}")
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


@pytest.mark.parametrize("exposure", ["binary", "rare", "continuous"])
@pytest.mark.parametrize("in_waves", [False, True])
def test_dropout_that_depends_on_an_exposure_leaves_a_null_ratio_null(exposure, in_waves):
    random = np.random.default_rng(0)
    n = 60_000
    x = {
        "binary": random.random(n) < 0.5,
        "rare": random.random(n) < 0.08,
        "continuous": random.normal(0.5, 0.5, n),
    }[exposure][:, None].astype(float)
    latent = random.exponential([7, 3], (n, 2))
    time = np.column_stack([latent.min(1), random.exponential(20 / 6 ** x[:, 0]).clip(max=8)])
    time = np.ceil(time) if in_waves else time
    event = np.where(time[:, 0] <= time[:, 1], 1 + latent.argmin(1), 0)
    outcomes = Outcomes(time.min(1), event, [1, 2])
    adjusted = Regression(x, outcomes, subdistribution=True).likelihood(x, 1)
    marginal = Regression(x, outcomes, True, marginal_censoring=True).likelihood(x, 1)
    assert abs(adjusted.maximise()[0]) < 2.5 * adjusted.robust_variance[0, 0] ** 0.5
    assert marginal.maximise()[0] < adjusted.beta[0] - 0.08
