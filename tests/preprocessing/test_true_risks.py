"""Outliers, rare exposures and slopes, against the true risks of a simulation."""

import numpy as np
import pandas as pd
import pytest
from support import outcomes

from hazardformer import CauseSpecificCox
from hazardformer.models import MODELS
from hazardformer.preprocessing.history import Series
from hazardformer.preprocessing.slopes import SlopePrior, slopes

pytestmark = pytest.mark.filterwarnings("ignore::hazardformer.RangeWarning")
HORIZON = 5
MAIN_MODELS = ["cox", "fine_gray", "boosting", "transformer"]


def drawn(rate, random):
    """Exponential times of one cause, with censoring."""
    time = random.exponential(1 / rate)
    end = random.uniform(2, 14, len(rate))
    return outcomes(np.minimum(time, end), (time < end).astype(int))


def assert_true_within_sampling_error(model, X, rate, group):
    """The group's mean risk is within three binomial standard errors of the truth."""
    truth = np.mean(-np.expm1(-rate[group] * HORIZON))
    error = np.sqrt(truth * (1 - truth) / group.sum())
    risk = model.predict_risk(X[group], [HORIZON]).mean()
    assert risk == pytest.approx(truth, abs=3 * error)


@pytest.mark.parametrize("spread", [0.3, 0.8])
@pytest.mark.parametrize("name", MAIN_MODELS)
def test_people_with_a_real_very_high_marker_get_their_risk(name, spread):
    """With the wider spread, a value of 300 is inside Tukey's fences."""
    random = np.random.default_rng(0)
    high = random.random(6000) < 0.03
    marker = np.where(high, random.normal(300, 30, 6000), 8 * random.lognormal(0, spread, 6000))
    rate = 0.035 * (marker / 8) ** 0.46
    measured = random.random(6000) > 0.3
    X = pd.DataFrame({"marker": np.where(measured, marker, np.nan), "z": random.normal(size=6000)})
    model = MODELS[name]().fit(X, drawn(rate, random))
    assert_true_within_sampling_error(model, X, rate, high & measured)
    assert_true_within_sampling_error(model, X, rate, ~measured)


@pytest.mark.parametrize("name", ["cox", "boosting"])
def test_an_undeclared_code_leaves_the_effect_in_everyone_else(name):
    random = np.random.default_rng(1)
    age = random.integers(40, 86, 6000)
    coded = random.random(6000) < 0.03
    rate = 0.03 * np.exp(0.05 * (age - 60))
    X = pd.DataFrame({"age": np.where(coded, 999, age)})
    model = MODELS[name]().fit(X, drawn(rate, random))
    for group in (coded, ~coded & (age < 50), ~coded & (age > 78)):
        assert_true_within_sampling_error(model, X, rate, group)


def test_boosting_keeps_a_rare_strong_effect():
    random = np.random.default_rng(2)
    X = pd.DataFrame(random.normal(size=(10_000, 4)), columns=list("abcd"))
    carrier = random.random(10_000) < 0.01
    rate = 0.02 * np.exp(0.4 * X["a"].to_numpy()) * np.where(carrier, 5, 1)
    X["carrier"] = carrier
    model = MODELS["boosting"]().fit(X, drawn(rate, random))
    assert_true_within_sampling_error(model, X, rate, carrier)


def noisy_visits(random, people, visits):
    """True slopes have an SD of 0.5, and measurement errors one of 1."""
    slope = random.normal(0.2, 0.5, people)
    time = np.sort(random.uniform(0, 4, (people, visits)), axis=1)
    value = random.normal(size=(people, 1)) + slope[:, None] * time + random.normal(size=time.shape)
    return slope, time, value


@pytest.mark.parametrize("visits", [2, 4])
def test_the_prior_of_slopes_is_that_of_the_simulation(visits):
    slope, time, value = noisy_visits(np.random.default_rng(3), 5000, visits)
    series = Series(np.arange(5000), np.full(5000, visits), value.ravel(), 4 - time.ravel())
    prior = SlopePrior.fit(series)
    assert prior.mean == pytest.approx(0.2, abs=0.05)
    assert prior.ratio == pytest.approx(1 / 0.5**2, rel=0.3)
    # A best linear unbiased prediction is calibrated: the truth regresses on it with slope 1.
    shrunk = slopes(series, prior)
    known = ~np.isnan(shrunk)
    assert np.polyfit(shrunk[known], slope[known], 1)[0] == pytest.approx(1, abs=0.2)


def test_two_visits_a_week_apart_say_little_and_no_change_is_no_slope():
    random = np.random.default_rng(4)
    slope, time, value = noisy_visits(random, 3000, 4)
    ids = np.repeat(np.arange(3000), 4)
    visits = pd.DataFrame({"id": ids, "visit_time": time.ravel(), "marker": value.ravel()})
    visits["height"] = random.normal(170, 9, 3000)[ids]
    X = pd.DataFrame({"id": range(3000)})
    y = drawn(0.02 * np.exp(1.5 * slope), random)
    model = CauseSpecificCox().fit(X, y.assign(time=y["time"] + 4), visits, 4)
    assert "height (slope)" not in model.preprocessor_.covariates.names

    week = pd.DataFrame({"id": [0, 0, 1, 1], "visit_time": [3.98, 4] * 2, "height": 170})
    week["marker"] = [1, 1, 0.7, 1]
    steady, rising = model.preprocessor_.tabulate(X[:2], week)[0]["marker (slope)"]
    assert np.exp(1.5 * value.std() * (rising - steady)) == pytest.approx(1, abs=0.02)
    steady, rising = model.predict_risk(X[:2], [HORIZON], week)
    assert 0.95 * steady < rising < 1.02 * steady  # the lower first value counts a little too
