"""Updating a model's level and slope to a new cohort."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from support import quick

from hazardformer import FitError, InputError, load
from hazardformer.models.recalibrated import recalibrate

TIMES = np.array([1, 3, 8])


def drawn(n, seed, level=0.0, slope=1.0, shape=1.0):
    """Return people, and their true risks. Only the first cause differs between cohorts."""
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    rates = np.column_stack([0.05 * np.exp(level + 0.8 * slope * x), 0.03 * np.exp(-0.4 * x)])
    latent = random.exponential(1 / rates) ** (1 / shape)
    latent = np.column_stack([random.uniform(0, 30, n).clip(max=12), latent])
    total = rates.sum(1)[:, None, None]
    truth = rates[..., None] / total * -np.expm1(-total * TIMES**shape)
    return pd.DataFrame({"x": x, "time": latent.min(1), "event": latent.argmin(1)}), truth


@pytest.fixture(scope="module")
def model():
    data = drawn(8000, 0)[0]
    return quick("cox").fit(data, data)


def test_the_level_and_slope_of_the_new_cohort_are_found_and_saved(model, tmp_path):
    new, _ = drawn(8000, 1, 0.7, 0.5)
    fresh, truth = drawn(500, 2, 0.7, 0.5)
    before = model.predict_risk(fresh, TIMES)
    updated = recalibrate(model, new, new)
    np.testing.assert_allclose(updated.calibration_.levels, [0.7, 0], atol=0.1)
    np.testing.assert_allclose(updated.calibration_.slopes, [0.5, 1], atol=0.15)
    assert np.ptp(updated.calibration_.shifts, axis=1).max() == 0
    risk = updated.predict_risk(fresh, TIMES)
    assert abs(risk - truth).mean() < 0.008 < 0.03 < abs(before - truth).mean()
    np.testing.assert_array_equal(model.predict_risk(fresh, TIMES), before)
    updated.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict_risk(fresh, TIMES), risk)
    shares = updated.explain(fresh[:9], 1, 8)
    np.testing.assert_allclose(shares["x"] + shares.attrs["reference_risk"], risk[:9, 0, -1])
    event_free = (1 - updated.predict_hazard(fresh).sum(1)).prod(1)
    np.testing.assert_allclose(updated.predict_survival(fresh, [12])[:, 0], event_free)
    assert updated.fit(new[:200], new[:200]).calibration_ is None


@pytest.mark.parametrize("people", [20, 80])  # about 7 and 27 events of the first cause
def test_a_few_events_seldom_change_a_correct_model(model, people):
    cohorts = [drawn(people, seed)[0] for seed in range(100, 300)]
    updated = [recalibrate(model, new, new) for new in cohorts]
    kept = [each for each in updated if each.calibration_.levels == [0, 0]]
    assert len(kept) >= 0.92 * len(cohorts)
    risks = (each.predict_risk(cohorts[0], TIMES) for each in (kept[0], model))
    np.testing.assert_allclose(*risks, atol=1e-9)


@pytest.mark.parametrize("people", [150, 8000])
def test_the_intervals_hold_the_error_of_the_update_but_not_that_of_the_old_level(people):
    training = drawn(1000, 0)[0]
    small = quick("cox").fit(training, training)
    new, _ = drawn(people, 1, level=1.0)
    updated = recalibrate(small, new, new)
    assert updated.calibration_.updates[0].kind != "none"

    def width(fitted):
        limits = fitted.predict_risk_interval(pd.DataFrame({"x": [0.3]}), [8])
        return np.ptp(logit(limits)[:, 0, 0, 0])

    # Adding the two errors would be right for few new people, but far too wide for many.
    new_model = quick("cox").fit(new, new)
    assert (
        0.75 * width(new_model) < width(updated) < max(1.3 * width(new_model), 0.75 * width(small))
    )


def test_a_cause_that_was_not_recorded_is_left_as_it_was(model):
    new = drawn(3000, 6, level=0.7)[0]
    new.loc[new["event"] == 2, "event"] = 0
    calibration = recalibrate(model, new, new).calibration_
    assert [update.kind for update in calibration.updates] == ["level", "no events"]
    assert calibration.levels == pytest.approx([0.7, 0], abs=0.08)
    assert (calibration.levels[1], calibration.slopes[1]) == (0, 1)


def test_a_second_update_keeps_what_the_first_found(model):
    first, second = (drawn(n, seed, level=0.7)[0] for n, seed in ((4000, 7), (40, 8)))
    once = recalibrate(model, first, first)
    twice = recalibrate(once, second, second)
    np.testing.assert_array_equal(*(m.predict_risk_interval(second, TIMES) for m in (once, twice)))


def test_the_level_changes_with_time_where_the_data_call_for_it(model):
    new, truth = drawn(8000, 3, shape=0.6)
    risk = recalibrate(model, new, new).predict_risk(new, TIMES)
    np.testing.assert_allclose(risk.mean(0)[:, 1:], truth.mean(0)[:, 1:], rtol=0.1)


def test_a_case_cohort_sample_is_weighted_back(model):
    new, truth = drawn(12_000, 4, level=-1.5)
    sample = new[(new["event"] == 1) | (new.index % 6 == 0)]
    weight = np.where(sample["event"] == 1, 1, 6)
    risk = recalibrate(model, sample, sample, sample_weight=weight).predict_risk(new, TIMES)
    assert risk[:, 0, -1].mean() == pytest.approx(truth[:, 0, -1].mean(), rel=0.06)


def test_outcomes_that_do_not_suit_the_model_are_refused(model):
    new = drawn(200, 5)[0]
    with pytest.raises(InputError, match="that the model lacks"):
        recalibrate(model, new, new.replace({"event": {2: 3}}))
    with pytest.raises(FitError, match="no events"):
        recalibrate(model, new, new.assign(time=new["time"] + 20))
