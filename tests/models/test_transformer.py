from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import people, quick

from hazardformer import CauseSpecificCox, HazardTransformer, load, simulate
from hazardformer.models.transformer.posterior import NOT_DRAWN
from hazardformer.models.transformer.sampling import split_r_hat
from hazardformer.survival.hazards import risk_from_hazard

STEPS = np.arange(1, 31)


@pytest.fixture(scope="module")
def trained():
    train, test = simulate(3000, seed=7), simulate(500, seed=8)
    return HazardTransformer().fit(train.X, train.y), train, test


def test_it_halves_the_error_of_cox_where_hazards_are_not_proportional(trained):
    model, train, test = trained
    ours, cox = (
        abs(m.predict_hazard(test.X) - test.true_hazards).mean()
        for m in (model, CauseSpecificCox().fit(train.X, train.y))
    )
    assert ours < cox / 2


def test_intervals_hold_the_prediction_and_mostly_the_truth(trained):
    model, _, test = trained
    lower, upper = model.predict_risk_interval(test.X, STEPS)
    risk, truth = model.predict_risk(test.X, STEPS), risk_from_hazard(test.true_hazards)
    assert (lower <= risk + 1e-9).all()
    assert (risk <= upper + 1e-9).all()
    assert ((lower <= truth) & (truth <= upper)).mean() > 0.87
    assert (upper - lower).mean() < 0.1


@pytest.mark.parametrize("name", ["transformer", "paper_transformer", "deephit"])
def test_attributions_add_up_to_the_difference_in_risk(name):
    data = people(400)
    X = data[["age", "sex"]]
    model = quick(name).fit(X, data)
    shares = model.attribute(X.head(20), 7.3)
    offset = model.predict_risk(X.head(20), [7.3])[:, 0, 0] - shares[1].sum(axis=1)
    assert np.ptp(offset) < 0.005  # the average person's risk
    assert shares[1].abs().mean().idxmax() == "age"


def test_the_number_of_threads_changes_no_result():
    cohort, before, risks = simulate(1100, "registry"), torch.get_num_threads(), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        model = HazardTransformer(width=24, updates=40)  # large enough to train on two threads
        risks.append(model.fit(cohort.X, cohort.y).predict_held_out(cohort.X, [9]))
    torch.set_num_threads(before)
    np.testing.assert_array_equal(*risks)


def test_merging_draws_leaves_each_risk_well_inside_its_interval(trained):
    model, _, test = trained
    assert model.weights_["blend"] > 1
    exact = copy(model)
    exact.weights_ = model.weights_ | {"blend": np.array([1])}
    lower, upper = exact.predict_risk_interval(test.X, STEPS)
    change = abs(model.predict_risk(test.X, STEPS) - exact.predict_risk(test.X, STEPS))
    assert change.mean() < 0.08 * (upper - lower).mean()


def test_it_learns_the_course_of_a_marker():
    train, test = simulate(2500, "markers", seed=7), simulate(500, "markers", seed=8)
    ours, cox = (
        abs(
            kind()
            .fit(train.X, train.y, train.visits, train.landmark)
            .predict_hazard(test.X, test.visits)
            - test.true_hazards
        ).mean()
        for kind in (HazardTransformer, CauseSpecificCox)
    )
    assert ours < cox / 2


def test_a_risk_is_the_mean_of_the_risks_under_each_draw():
    data = people(60)
    model = quick("transformer").fit(data, data)
    weights, risks = model.weights_, []
    weights["blend"][:] = 1
    together = model.predict_risk(data, [12])
    for draw in range(len(weights["baseline"])):
        model.weights_ = {n: w if n in NOT_DRAWN else w[[draw]] for n, w in weights.items()}
        risks.append(model.predict_risk(data, [12]))
    np.testing.assert_allclose(together, np.mean(risks, axis=0), atol=1e-6)


def exponential(X, log_rate, seed=0):
    """Return outcomes with these constant rates, followed up to time 1."""
    time = np.random.default_rng(seed).exponential(np.exp(-np.asarray(log_rate)))
    return pd.DataFrame({"time": time.clip(max=1), "event": (time < 1).astype(int)}, X.index)


def test_attention_finds_an_interaction_of_a_category_a_gap_and_a_number():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3000, 4)), columns=list("abcd"))
    X["site"] = random.choice(list("ABCDEFGHIJKL"), len(X))
    X.loc[random.uniform(size=len(X)) < 0.3, "b"] = np.nan
    high = np.sign(X["a"])
    log_rate = (
        -0.5 + 0.6 * high * np.where(X["site"] < "G", 1, -1) + 0.8 * X["b"].isna() * np.sign(X["c"])
    )
    y, truth = exponential(X, log_rate), 1 - np.exp(-np.exp(log_rate))
    model = HazardTransformer().fit(X, y)
    assert "attention between 5 tokens" in model.describe()
    error = abs(model.predict_risk(X, [1])[:, 0, 0] - truth).mean()
    assert error < abs(truth - truth.mean()).mean() / 3


def test_of_many_tokens_those_that_matter_attend():
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(1500, 200))).add_prefix("x")
    model = HazardTransformer(updates=2).fit(X, exponential(X, 0.4 * X["x7"] - abs(X["x150"])))
    chosen = np.array(model.preprocessor_.covariates.names)[model.weights_["attending"]]
    assert len(chosen) == 64
    assert {"x7", "x150"} <= set(chosen)


def test_a_small_cohort_has_no_attention_and_stops_when_the_chains_agree():
    data = people(150)
    model = HazardTransformer(updates=6000).fit(data[["age"]], data)
    assert "no attention between tokens" in model.describe()
    assert 3900 < model.weights_["updates"] < 6000
    assert model.weights_["r_hat"] < 1.06


def test_a_cause_that_has_not_struck_yet_has_a_low_upper_limit():
    data = people(1500)
    data.loc[data.query("event == 0 and time > 12").index[:12], "event"] = 3
    model = HazardTransformer().fit(data, data)
    _, upper = model.predict_risk_interval(data, [1, 5])
    # No case in 1,500 people rules out a risk of more than 3 in 1,500, on average.
    assert np.median(upper[:, 2]) < 0.01
    assert model.standardise(data, "sex", "F", [1, 5]).query("cause == 3")["upper"].max() < 0.02


def test_r_hat_tells_chains_that_disagree_or_drift():
    draws = np.random.default_rng(0).normal(size=(400, 4, 2, 10))
    apart, drift = np.array([-1, 1, -1, 1])[:, None, None], np.repeat([-1, 1], 200)
    assert split_r_hat(draws) < 1.01
    assert split_r_hat(draws + apart) == pytest.approx(2**0.5, rel=0.02)
    assert split_r_hat(draws + drift[:, None, None, None]) == pytest.approx(2**0.5, rel=0.02)


def with_a_category_and_gaps(cohort):
    place = np.arange(len(cohort))
    return cohort.X.assign(
        site=[f"s{k % 9}" for k in place], x1=cohort.X["x1"].mask(place % 4 == 0)
    )


def test_a_model_of_format_3_still_predicts_the_same():
    """It was fitted to 700 people of the same kind, in 60 updates of one chain."""
    cohort, stored = simulate(4, "markers"), Path(__file__).parent / "format_3"
    model, new = (
        load(stored / "transformer"),
        (with_a_category_and_gaps(cohort), [5, 20], cohort.visits),
    )
    found = np.array([model.predict_risk(*new), *model.predict_risk_interval(*new)])
    np.testing.assert_allclose(found.reshape(3, -1).T, pd.read_csv(stored / "risks.csv"), atol=1e-5)
