"""Landmarks, near ties, waves and horizons, against values that are known independently."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from sklearn.model_selection import KFold, cross_val_predict
from support import command, outcomes, people, quick

from hazardformer import CauseSpecificCox, InputError, load, recalibrate
from hazardformer.models.landmark_clock import restarted_clock_fits_better
from hazardformer.preprocessing.training_set import prepare
from hazardformer.survival.hazards import risk_from_hazard
from hazardformer.survival.near_ties import elapsed
from hazardformer.survival.outcomes import Outcomes

LANDMARKS = [0, 1, 2]
COMPETING_RATE = 0.05


def cumulative_hazard(time):
    """Of cause 1 at x = 0. Its hazard falls steeply, as after an operation."""
    return 0.3 * time**0.4


def falling_hazard(n=5000, seed=0, scale=1.0):
    random = np.random.default_rng(seed)
    x = random.integers(0, 2, n)
    first = (random.exponential(size=n) / (scale * 0.3 * 2.0**x)) ** 2.5
    latent = np.c_[random.uniform(3, 8, n), first, random.exponential(1 / COMPETING_RATE, n)]
    visits = pd.DataFrame({"id": np.repeat(range(n), 3), "visit_time": np.tile(LANDMARKS, n)})
    visits["noise"] = random.normal(size=len(visits))
    X = pd.DataFrame({"id": range(n), "x": x})
    return X, outcomes(latent.min(1), latent.argmin(1)), visits


def true_risk(x, landmark, horizon, scale=1.0):
    times = landmark + horizon * np.linspace(0, 1, 2001) ** 3
    own = scale * 2.0 ** np.asarray(x)[:, None] * cumulative_hazard(times)
    no_competing = np.exp(-COMPETING_RATE * (times[1:] - landmark))
    return -np.diff(np.exp(own[:, :1] - own)) @ no_competing


@pytest.fixture(scope="module")
def falling():
    return falling_hazard()


@pytest.fixture(scope="module", params=["cox", "fine_gray", "boosting", "transformer"])
def landmark_model(request, falling):
    return quick(request.param).fit(*falling, LANDMARKS)


@pytest.mark.parametrize("landmark", [0, 0.5, 1, 1.7, 2])
def test_risks_from_any_landmark_follow_a_falling_hazard(landmark_model, falling, landmark):
    X, y, visits = falling
    X = X[y["time"] > landmark][:1000]
    risk = landmark_model.predict_risk(X, [0.5, 2], visits, landmark)[:, 0].mean(0)
    truth = [true_risk(X["x"], landmark, horizon).mean() for horizon in (0.5, 2)]
    # Three standard errors of a share among those at risk.
    error = np.sqrt(np.multiply(truth, np.subtract(1, truth)) / (y["time"] > landmark).sum())
    np.testing.assert_array_less(abs(risk - truth), 3 * error)


def test_a_falling_hazard_keeps_the_clock_of_entry():
    cohorts = [prepare(*falling_hazard(1500, seed), LANDMARKS) for seed in range(5)]
    assert not any(map(restarted_clock_fits_better, cohorts))


def test_copies_of_an_event_do_not_favour_the_clock_of_entry():
    """With a constant hazard both clocks are right. The plain likelihood nearly never restarts."""
    restarts = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        X, _, visits = falling_hazard(300, seed)
        time = random.exponential(20 / 2.0 ** X["x"].to_numpy())
        y = outcomes(time.clip(max=20), 1 * (time < 20))
        restarts.append(restarted_clock_fits_better(prepare(X, y, visits, LANDMARKS)))
    assert sum(restarts) >= 10


def test_every_method_counts_from_the_landmark(landmark_model, falling, tmp_path):
    X, _, visits = falling
    X = X[:5]
    landmark_model.save(tmp_path)
    model = load(tmp_path)
    ends = model.time_grid_[model.time_grid_ < model.follow_up(1.5)]
    risk = model.predict_risk(X, ends, visits, 1.5)
    np.testing.assert_array_equal(risk, landmark_model.predict_risk(X, ends, visits, 1.5))
    from_hazards = risk_from_hazard(model.predict_hazard(X, visits, 1.5))
    np.testing.assert_allclose(from_hazards[..., : len(ends)], risk, atol=1e-9)
    if model.has_intervals:
        lower, upper = model.predict_risk_interval(X, ends[-1:], visits, 1.5)
        assert ((lower < risk[..., -1:]) & (risk[..., -1:] < upper)).all()
        lower, upper = model.predict_hazard_interval(X, visits, 1.5)
        assert (lower <= upper).all()
        shares = model.explain(X, 1, ends[-1], visits, 1.5)
        explained = shares.sum(axis=1) + shares.attrs["reference_risk"]
        np.testing.assert_allclose(explained, risk[:, 0, -1], atol=1e-3)


@pytest.mark.parametrize("name", ["cox", "fine_gray"])
def test_recalibration_at_a_later_landmark(name, falling):
    X, y, visits = falling_hazard(seed=1, scale=2)
    model = recalibrate(quick(name).fit(*falling, LANDMARKS), X, y, visits, 1)
    X = X[y["time"] > 1]
    risk = model.predict_risk(X, [1], visits, 1)[:, 0].mean()
    assert risk == pytest.approx(true_risk(X["x"], 1, 1, scale=2).mean(), abs=0.025)


def fading_effect(n, seed):
    """A marker that is measured yearly, and has mostly changed a year later."""
    random = np.random.default_rng(seed)
    marker = random.normal(size=(n, 60))  # in each tenth of a year
    for k in range(1, 60):
        marker[:, k] = 0.9 * marker[:, k - 1] + np.sqrt(1 - 0.9**2) * marker[:, k]
    baseline = 0.36 * np.diff((np.arange(61) / 30) ** 0.8)
    event = random.uniform(size=marker.shape) < baseline * np.exp(marker)
    time = np.where(event.any(1), (event.argmax(1) + random.uniform(size=n)) / 10, 6)
    visits = pd.DataFrame({"id": np.repeat(range(n), 3), "visit_time": np.tile(LANDMARKS, n)})
    visits["marker"] = marker[:, :30:10].ravel()
    return pd.DataFrame({"id": range(n)}), outcomes(time, event.any(1).astype(int)), visits


def test_an_effect_fades_from_the_landmark(tmp_path):
    quick("transformer", updates=600).fit(*fading_effect(4000, 0), LANDMARKS).save(tmp_path)
    model = load(tmp_path)
    X, y, visits = fading_effect(10_000, 1)
    marker = visits.loc[visits["visit_time"] == 2, "marker"].to_numpy()

    def risk_ratio(start):
        """Of a high marker against a low one, over half a year from `start` after landmark 2."""
        risk = model.predict_risk(X[:1000], [start + 0.5], visits, 2, given=start).ravel()
        return risk[marker[:1000] > 0].mean() / risk[marker[:1000] < 0].mean()

    # With the correlation c of the marker then and now, the true ratio is Φ(c) / Φ(-c).
    assert risk_ratio(0) == pytest.approx(3.8, rel=0.25)  # c is about 0.82
    assert risk_ratio(2) < 1.6  # c is about 0.1, which gives 1.2
    at_risk = y["time"] > 0.5
    between = model.predict_risk(X[at_risk][:1000], [0.5], visits, 0.5).mean()
    assert between == pytest.approx((y["time"][at_risk] <= 1).mean(), rel=0.15)


def test_landmarks_under_delayed_entry(falling):
    X, y, visits = falling
    entry = np.random.default_rng(0).uniform(0, 1, len(X))
    seen = y["time"] > entry
    model = CauseSpecificCox().fit(X[seen], y.assign(entry=entry)[seen], visits, LANDMARKS)
    risk = model.predict_risk(X[:500], [1], visits, 0.5, entry=0.4)[:, 0].mean()
    assert risk == pytest.approx(true_risk(X["x"][:500], 0.9, 1).mean(), abs=0.012)


@pytest.mark.parametrize("per_unit", [10, 12, 365.25])
def test_subtracted_times_meet_their_horizons(per_unit):
    random = np.random.default_rng(0)
    ticks = random.integers(1, 25, 600)
    start = random.integers(40 * per_unit, 80 * per_unit, 600)
    y = outcomes((start + ticks) / per_unit, 1).assign(entry=start / per_unit)
    horizons = np.arange(1, 25) / per_unit
    followed = Outcomes.from_frame(y).since_entry().snapped_to(horizons)
    np.testing.assert_array_equal(followed.time, ticks / per_unit)

    noisy = outcomes(y["time"] - y["entry"], 1)
    X = pd.DataFrame({"x": random.normal(size=600)})
    risk = quick("aalen_johansen").fit(X, noisy).predict_risk(X[:1], horizons)[0, 0]
    np.testing.assert_allclose(risk, [(ticks <= k).mean() for k in range(1, 25)], atol=1e-8)


def test_times_that_differ_stay_apart():
    times = np.array([1e-12, 2e-12, 1, 1 + 1e-6, 1e6])
    np.testing.assert_array_equal(Outcomes.from_frame(outcomes(times, 1)).time, times)
    np.testing.assert_array_equal(elapsed(0, times), times)


def tenths():
    random = np.random.default_rng(0)
    ticks = random.geometric(0.06, 1500).clip(max=30)
    table = outcomes(ticks / 10, (ticks < 30).astype(int))
    table = table.assign(id=range(1500), x=random.normal(size=1500))
    visits = pd.DataFrame({"id": table["id"], "visit_time": 0, "lab": random.normal(size=1500)})
    return ticks, table, visits


def test_a_run_in_tenths_observes_and_predicts_the_share_with_an_event(tmp_path):
    ticks, table, visits = tenths()
    expected = [(ticks[ticks > 10] <= 10 + k).mean() for k in (1, 3, 6)]
    table.to_csv(tmp_path / "people.csv", index=False)
    visits.to_csv(tmp_path / "visits.csv", index=False)
    options = ["--landmark", 1, "--horizons", "0.1,0.3,0.6", "--models", "cox", "--folds", 2]
    files = [tmp_path / "people.csv", "--visits", tmp_path / "visits.csv"]
    command("run", *files, *options, "--workers", 1, "--out", tmp_path / "out")
    metrics = pd.read_csv(tmp_path / "out/metrics.csv")
    observed = metrics[metrics["metric"] == "aalen_johansen"].groupby("time")["value"].first()
    np.testing.assert_allclose(observed[[0.1, 0.3, 0.6]], expected, atol=1e-5)
    risk = load(tmp_path / "out/model").predict_risk(table, [0.1, 0.3, 0.6], visits)
    np.testing.assert_allclose(risk[ticks > 10, 0].mean(0), expected, atol=0.003)


def test_landmarks_and_given_times_in_tenths():
    ticks, table, visits = tenths()
    model = quick("aalen_johansen").fit(table, table, visits, [0.1, 0.3, 0.7])
    risk = model.predict_risk(table[:1], [0.4], visits, 0.1 + 0.2, given=0.3)
    assert risk.item() == pytest.approx((ticks[ticks > 6] == 7).mean())


@pytest.mark.parametrize("unit", [1, 0.5, 2, 365, 1 / 12, 0.1])
@pytest.mark.parametrize("size", [12, 2000])
def test_waves_do_not_depend_on_the_unit_or_the_number_of_people(unit, size):
    random = np.random.default_rng(0)
    event = np.arange(size) % 2
    assert Outcomes.from_frame(outcomes(random.integers(1, 9, size) * unit, event)).in_waves
    days = random.integers(1, 3000, size)
    assert not Outcomes.from_frame(outcomes(days * unit, event)).in_waves


def test_waves_may_be_uneven_and_censoring_may_fall_between_them():
    random = np.random.default_rng(0)
    wave = random.choice([30, 183, 365, 731], 400)
    dropout = random.uniform(0, 2000, 400)
    y = outcomes(np.minimum(wave, dropout), (wave <= dropout).astype(int))
    assert Outcomes.from_frame(y).waves.tolist() == [30, 183, 365, 731]
    model = quick("cox").fit(pd.DataFrame({"x": random.normal(size=400)}), y)
    risk = model.predict_risk({"x": 0}, [183, 300, 365])[0, 0]
    assert risk[0] == risk[1] < risk[2]


def test_a_few_events_and_one_closing_date_are_no_waves():
    time = np.append(np.random.default_rng(0).uniform(0, 5, 40), np.full(2000, 5))
    assert not Outcomes.from_frame(outcomes(time, (time < 5).astype(int))).in_waves


@pytest.mark.parametrize("penalty", [None, 0])
@pytest.mark.parametrize("name", ["cox", "fine_gray"])
def test_the_upper_limit_before_a_first_event_is_the_exact_poisson_limit(name, penalty, tmp_path):
    random = np.random.default_rng(0)
    y = outcomes(2 + random.exponential(size=400), random.integers(0, 3, 400))
    quick(name, penalty=penalty).fit(pd.DataFrame({"x": [0, 1] * 200}), y).save(tmp_path)
    lower, upper = load(tmp_path).predict_risk_interval(pd.DataFrame({"x": [0, 1]}), [0, 1])
    assert lower.max() < 1e-3
    assert upper[..., 0].max() == 0
    np.testing.assert_allclose(upper[..., 1].mean(0), chi2.ppf(0.975, 2) / 2 / 400, rtol=0.15)


def test_cross_validation_predicts_by_one_horizon():
    data = people(300)
    X, y = data[["age", "sex"]], data[["time", "event"]]
    by_time = np.argsort(y["time"])  # so that the folds' follow-up differs
    with pytest.warns(UserWarning, match="each fold chose its own horizon"):
        cross_val_predict(CauseSpecificCox(), X.iloc[by_time], y.iloc[by_time], cv=KFold(3))
    risk = cross_val_predict(CauseSpecificCox(horizon=5), X, y, cv=KFold(2))
    by_hand = CauseSpecificCox().fit(X[:150], y[:150]).predict_risk(X[150:], [5])
    np.testing.assert_array_equal(risk[150:], by_hand[..., 0])
    assert type(risk) is np.ndarray


def test_a_cause_that_a_fold_never_saw_has_a_risk_of_zero_in_its_own_column():
    data = people(300)
    X, y = data[["age", "sex"]], data[["time", "event"]].replace({"event": {1: 3}})
    y.loc[0] = [1.0, 1]
    risk = cross_val_predict(CauseSpecificCox(horizon=5), X, y, cv=KFold(2))
    without = CauseSpecificCox(horizon=5).fit(X[150:], y[150:])
    np.testing.assert_array_equal(risk[:150], np.c_[np.zeros(150), without.predict(X[:150])])
    assert risk[150:, 0].min() > 0
    with pytest.raises(InputError, match="cause 1, which training lacked"):
        without.score(X[:150], y[:150])
    copied = pickle.loads(pickle.dumps(without.predict(X)))  # as from another process
    assert (copied.causes, copied.horizon) == ([2, 3], 5)


def test_a_saved_cox_model_predicts_without_torch_or_numba(tmp_path):
    data = people(100)
    CauseSpecificCox().fit(data, data).save(tmp_path)
    program = f"""
import sys, hazardformer
model = hazardformer.load({str(tmp_path)!r})
model.predict_risk_interval(model.preprocessor_.reference({{}}), [5])
assert not {{"torch", "numba", "llvmlite"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
