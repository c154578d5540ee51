import numpy as np
import pytest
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


def test_training_keeps_every_tensor_on_its_device():
    """The meta device refuses to mix with the CPU as a GPU does, and fails only when read."""
    cohort, model = simulate(60, "markers"), HazardTransformer(device="meta", updates=4)
    with pytest.raises(RuntimeError, match="copy out of meta tensor"):
        model.fit(cohort.X, cohort.y, cohort.visits, cohort.landmark)


def test_a_risk_is_the_mean_of_the_risks_under_each_draw():
    data = people(60)
    model = quick("transformer", blend=1).fit(data, data)
    weights, risks = model.weights_, []
    together = model.predict_risk(data, [12])
    for draw in range(len(weights["baseline"])):
        model.weights_ = {n: w if n == "level" else w[[draw]] for n, w in weights.items()}
        risks.append(model.predict_risk(data, [12]))
    np.testing.assert_allclose(together, np.mean(risks, axis=0), atol=1e-6)
