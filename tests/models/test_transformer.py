from copy import copy

import numpy as np
import pytest
import torch
from support import people, quick

from hazardformer import CauseSpecificCox, HazardTransformer, simulate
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
    assert ((lower <= truth) & (truth <= upper)).mean() > 0.8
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
        model.weights_ = {
            n: w if n in ("level", "blend") else w[[draw]] for n, w in weights.items()
        }
        risks.append(model.predict_risk(data, [12]))
    np.testing.assert_allclose(together, np.mean(risks, axis=0), atol=1e-6)
