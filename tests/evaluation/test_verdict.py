import numpy as np
import pytest
from support import people

from hazardformer import Refitting, compare, cox_analysis, simulate, verdicts
from hazardformer.survival.hazards import risk_from_hazard

COHORT, TIMES = simulate(4000, seed=1), np.arange(5, 31, 5)
TRUTH = risk_from_hazard(COHORT.true_hazards)[..., TIMES - 1]
BLURRED = (TRUTH + 2 * TRUTH.mean(0)) / 3


def judged(transformer, cox, rows=slice(None), **options):
    risks = {"transformer": transformer[rows], "cox": cox[rows]}
    return verdicts(
        compare(
            COHORT.y[rows],
            risks,
            TIMES,
            metrics=["mean_integrated_brier"],
            decision_times=(),
            **options,
        )
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((TRUTH, BLURRED), "The Transformer beats Cox"),
        ((BLURRED, TRUTH), "Cox beats the Transformer"),
        ((TRUTH, TRUTH), "Cox is as good as the Transformer"),
        ((TRUTH, (2 * TRUTH + BLURRED) / 3 * 0.9), "The Transformer beats Cox, but so narrowly"),
        ((TRUTH, TRUTH * 0.9, slice(60)), "The data cannot tell whether the Transformer beats Cox"),
    ],
)
def test_each_finding_in_plain_words(arguments, words):
    assert str(judged(*arguments)[0]).startswith(words)


def test_cox_is_held_against_no_covariates():
    assert str(judged(TRUTH, BLURRED)[1]).startswith("Cox beats using no covariates")


def test_refitting_widens_the_interval():
    fixed, refitted = (
        judged(TRUTH, BLURRED, refitting=r)[0] for r in (None, Refitting(np.arange(4000) % 5, 2.25))
    )
    assert refitted.change == pytest.approx(fixed.change)
    assert refitted.upper - refitted.lower >= 1.499 * (fixed.upper - fixed.lower)


def test_schoenfeld_tests_tell_the_simulated_causes_apart():
    p = (
        cox_analysis(COHORT.X, COHORT.y)
        .schoenfeld.query("variable == 'GLOBAL'")
        .set_index("cause")["p"]
    )
    assert p["proportional"] > 0.01
    assert max(p["increasing"], p["non-monotonic"]) < 1e-4


def test_censoring_that_depends_on_a_covariate_is_found():
    data = people(600)
    cut = (data["region"] == "west") & (data["time"] > 3)
    data.loc[cut, ["time", "event"]] = [3, 0]
    p = cox_analysis(data, data).censoring.set_index("variable")["p"]
    assert p["region"] < 1e-6 < 0.01 < p["sex"]
