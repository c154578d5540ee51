"""Delayed entry, weights and clusters through every model, and risks within a step."""

import numpy as np
import pandas as pd
import pytest
from support import outcomes, people, quick

from hazardformer import FitError, InputError, RangeWarning, load
from hazardformer.models import MODELS
from hazardformer.preprocessing.training_set import prepare

DATA = people(300)
X, Y = DATA.drop(columns=["id", "time", "event"]), DATA[["time", "event"]]


def models_allowing(design):
    return [name for name, model in MODELS.items() if design in model.designs]


def gompertz(age):
    return 0.125 * np.exp(0.08 * (age - 60))


@pytest.fixture(scope="module")
def by_age():
    """People who enter at 45 to 75. Each of two causes has half of the hazard."""
    random = np.random.default_rng(0)
    entry = random.uniform(45, 75, 4000)
    died = 60 + np.log((gompertz(entry) + random.exponential(size=4000)) / 0.125) / 0.08
    event = random.integers(1, 3, 4000) * (died < entry + 12)
    y = outcomes(np.minimum(died, entry + 12), event).assign(entry=entry)
    return pd.DataFrame({"noise": random.normal(size=4000)}), y


@pytest.mark.parametrize("name", models_allowing("entry"))
def test_risks_under_delayed_entry_are_the_true_ones(name, by_age, tmp_path):
    quick(name, steps=12).fit(*by_age).save(tmp_path)
    model, new = load(tmp_path), by_age[0][:100]
    risk = model.predict_risk(new, [75], given=55)
    np.testing.assert_allclose(risk.mean(0), -np.expm1(gompertz(55) - gompertz(75)) / 2, rtol=0.12)
    np.testing.assert_allclose(
        model.predict_risk(new, [8], entry=62.5), model.predict_risk(new, [70.5], given=62.5)
    )


def test_no_covariates_knows_the_age(by_age):
    model, two = quick("aalen_johansen").fit(*by_age), by_age[0][:2]
    young, old = model.predict(two.assign(entry=[50, 70]))
    assert (old > 3 * young).all()
    with pytest.raises(InputError, match="Give each person's time of entry"):
        model.predict(two)
    with pytest.raises(InputError, match="trained with delayed entry, on a scale such as age"):
        model.predict_risk(two, [10])
    with pytest.warns(RangeWarning, match="the horizon passes"):
        assert (model.predict_risk(two, [10], entry=82)[..., 0] > old).all()


@pytest.mark.parametrize("name", models_allowing("weight"))
def test_a_case_cohort_sample_gives_the_cohorts_risk_at_any_scale_of_weights(name):
    random = np.random.default_rng(0)
    time = random.exponential(200, 10_000)
    y = outcomes(time.clip(max=10), (time < 10).astype(int))
    y = y[(y["event"] == 1) | (y.index % 16 == 0)]
    noise, weight = pd.DataFrame({"noise": random.normal(size=len(y))}), 16 - 15 * y["event"].values
    risk, scaled = (
        quick(name, steps=5).fit(noise, y, sample_weight=weight * scale).predict_risk(noise, [10])
        for scale in (1, 1024)
    )
    assert np.average(risk.ravel(), weights=weight) == pytest.approx(np.mean(time < 10), rel=0.12)
    np.testing.assert_array_equal(risk, scaled)


def test_a_model_says_which_design_it_cannot_allow_for(by_age):
    with pytest.raises(FitError, match="cannot allow for delayed entry"):
        quick("pydts").fit(*by_age)


def test_the_design_effect_counts_people_and_not_rows():
    rows = np.arange(300).repeat(3)
    thrice = prepare(X.iloc[rows], Y.iloc[rows].assign(cluster=rows))
    np.testing.assert_allclose(thrice.inverse_design_effect, 1 / 3, rtol=1e-6)
    weight = np.random.default_rng(0).choice([1, 9], 300)
    kish = weight.mean() ** 2 / np.mean(weight**2)
    np.testing.assert_allclose(
        prepare(X, Y, sample_weight=weight).inverse_design_effect, kish, rtol=0.15
    )
    assert prepare(X, Y).inverse_design_effect.tolist() == [1, 1]


@pytest.mark.parametrize("name", ["cox", "transformer", "aalen_johansen"])
def test_risks_within_a_step_follow_a_burst_of_early_deaths(name):
    random = np.random.default_rng(0)
    early = random.uniform(size=4000) < 0.01
    time = np.where(early, random.exponential(3, 4000), random.exponential(3000, 4000))
    y, noise = outcomes(time.clip(max=3650), time < 3650), random.normal(size=(4000, 1))
    risk = quick(name, steps=10).fit(noise, y).predict_risk(noise, [7]).mean()
    assert risk == pytest.approx(np.mean(time <= 7), rel=0.2)
