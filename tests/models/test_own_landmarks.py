"""One landmark for each person, and landmarks that training chooses."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_predict, cross_val_score
from support import quick

from hazardformer import CauseSpecificCox, InputError, RangeWarning, load, recalibrate, simulate
from hazardformer.common.errors import range_unchecked
from hazardformer.preprocessing.landmarks import choose_landmarks
from hazardformer.survival.outcomes import Outcomes

pytestmark = pytest.mark.filterwarnings("ignore:Column .* has, in")

COHORT = simulate(300, "markers")
X, VISITS = COHORT.X, COHORT.visits
RANDOM = np.random.default_rng(0)
Y = COHORT.y.assign(time=COHORT.y["time"] - RANDOM.uniform(0, 8, len(X)))
AGE = pd.Series(RANDOM.uniform(50, 60, len(X)), X.index)
SOME = X.head(4)
OWN = np.array([11.5, 4, 8, 5.25])
TIMES = [3, 9]


def fitted(name, delayed=False):
    y = Y.assign(entry=AGE, time=AGE + Y["time"]) if delayed else Y
    return quick(name).fit(X, y, VISITS, [4, 8, 12])


@pytest.fixture(scope="module")
def cox():
    return fitted("cox")


@pytest.mark.parametrize(
    ("name", "delayed"),
    [
        ("cox", False),
        ("cox", True),
        ("fine_gray", False),
        ("aalen_johansen", False),
        ("boosting", False),
        ("transformer", False),
    ],
)
def test_a_batch_equals_each_person_alone(name, delayed):
    model = fitted(name, delayed)
    cause = model.causes_[0]

    def everything(people, landmark):
        history = {"visits": VISITS, "landmark": landmark}
        since = history | {"entry": AGE[people.index] if delayed else None}
        found = [model.predict_risk(people, TIMES, **since)]
        found.append(model.predict_survival(people, TIMES, given=1, **since))
        found.append(model.predict_hazard(people, **history))
        if delayed:
            found.append(model.predict_risk(people, [70], given=65, **history))
        if model.has_intervals:
            found += model.predict_risk_interval(people, TIMES, **since)
            found += model.predict_hazard_interval(people, **history)
        if hasattr(model, "explain"):
            found.append(model.explain(people, cause, 9, **since).to_numpy())
            found.append(model.attribute(people, 9, **since).to_numpy())
        return found

    alone = [everything(SOME.iloc[[row]], landmark) for row, landmark in enumerate(OWN)]
    for together, parts in zip(everything(SOME, OWN), zip(*alone, strict=True), strict=True):
        np.testing.assert_allclose(together, np.concatenate(parts), atol=1e-6)


def test_a_series_is_matched_by_id_and_a_person_may_be_repeated(cox):
    expected = cox.predict_risk(SOME, TIMES, VISITS, OWN)
    by_id = pd.Series(OWN, SOME.index)[::-1]
    for people in (SOME, SOME.reset_index()):
        np.testing.assert_array_equal(cox.predict_risk(people, TIMES, VISITS, by_id), expected)
    twice = cox.predict_risk(SOME.iloc[[0, 0]], TIMES, VISITS, [6, OWN[0]])
    np.testing.assert_allclose(twice[1], expected[0])
    assert cox.predict_risk(X[:0], TIMES, VISITS, OWN[:0]).shape == (0, 2, 2)
    assert cox.explain(X[:0], cox.causes_[0], 9, VISITS, OWN[:0]).empty
    with pytest.raises(InputError, match="one for each of the 4 people"):
        cox.predict_risk(SOME, TIMES, VISITS, [4, 8])
    with pytest.raises(InputError, match="since_entry"):
        cox.predict_risk(SOME, TIMES, VISITS, "2024-01-01")


@pytest.mark.parametrize("name", ["cox", "fine_gray"])
def test_what_training_does_not_support_is_missing_and_stops_nobody(name):
    model = fitted(name)
    landmarks = np.array([2, 12, np.nan, 4])
    times = [3, model.follow_up(12) + 1]
    unknown = np.array([[True, True], [False, True], [True, True], [False, False]])
    with pytest.warns(RangeWarning) as caught:
        risk = model.predict_risk(SOME, times, VISITS, landmarks)
    assert [str(warning.message)[:10] for warning in caught] == ["For 2 of 4", "For 1 of 4"]
    np.testing.assert_allclose(risk[3:], model.predict_risk(SOME[3:], times, VISITS, 4))
    with range_unchecked():
        limits = model.predict_risk_interval(SOME, times, VISITS, landmarks)
        explained = model.explain(SOME, model.causes_[0], times[1], VISITS, landmarks)
        hazard = model.predict_hazard(SOME, VISITS, landmarks)
        assert np.isfinite(model.set_params(horizon=5).score(X, Y, None, VISITS, AGE - 48))
        with pytest.raises(InputError, match="leave those people out"):
            model.standardise(SOME, X.columns[0], [0], times, VISITS, landmarks)
    for values in (risk, *limits):
        assert (np.isnan(values) == unknown[:, None]).all()
    assert explained.isna().all(axis=1).tolist() == unknown[:, 1].tolist()
    assert np.isnan(hazard).all((1, 2)).tolist() == unknown[:, 0].tolist()


@pytest.mark.parametrize("name", ["cox", "fine_gray"])
def test_means_scores_and_updates_take_own_landmarks(name):
    model = fitted(name)
    same = np.full(len(X), 9.0)
    mixed = np.resize([4.0, 9.0], len(X))
    assert model.score(X, Y, None, VISITS, same) == model.score(X, Y, None, VISITS, 9)

    def mean_risk(people, landmark):
        return model.standardise(people, X.columns[0], [0], [5], VISITS, landmark)

    pd.testing.assert_frame_equal(mean_risk(X, same), mean_risk(X, 9))
    halves = (mean_risk(X[::2], 4)["risk"] + mean_risk(X[1::2], 9)["risk"]) / 2
    both = mean_risk(X, mixed)
    np.testing.assert_allclose(both["risk"], halves)
    assert ((both["lower"] < both["risk"]) & (both["risk"] < both["upper"])).all()

    fewer = Y.assign(event=Y["event"].where(np.arange(len(Y)) % 3 == 0, 0))
    updates = [recalibrate(model, X, fewer, VISITS, at) for at in (9, same, mixed)]
    levels = [updated.calibration_.levels for updated in updates]
    np.testing.assert_allclose(levels[0], levels[1])
    np.testing.assert_allclose(levels[2], levels[0], atol=0.3)
    assert max(levels[2]) < -0.5
    assert np.isfinite(updates[2].predict_risk_interval(SOME, TIMES, VISITS, OWN)).all()


@pytest.mark.parametrize("name", ["cox", "fine_gray"])
def test_training_from_own_landmarks_finds_the_true_risk(name, tmp_path):
    random = np.random.default_rng(1)
    people = pd.DataFrame({"day": random.uniform(0, 5, 3000)}).rename_axis("id")
    onset = random.uniform(0, 10, len(people))
    ill = onset <= people["day"]
    time = people["day"] + random.exponential(1 / np.where(ill, 0.4, 0.1))
    y = pd.DataFrame({"time": time.clip(upper=12), "event": (time < 12).astype(int)})
    log = pd.DataFrame({"id": people.index, "time": onset, "code": "ill"})
    quick(name).fit(people, y, log, people["day"][::-1]).save(tmp_path)
    model = load(tmp_path)
    assert "day" not in model.preprocessor_.covariates.names
    risk = model.predict_risk(people, [2], log)[:, 0, 0]
    assert risk[ill].mean() == pytest.approx(1 - np.exp(-0.8), abs=0.03)
    assert risk[~ill].mean() == pytest.approx(1 - np.exp(-0.2), abs=0.02)
    assert model.follow_up(4) == pytest.approx(8)


def test_scikit_learn_works_with_chosen_and_with_own_landmarks():
    model = CauseSpecificCox(horizon=5)
    with_days = X.assign(day=np.resize([4.0, 5.0, 6.0], len(X)))
    for people, landmark in ((X, None), (with_days, with_days["day"])):
        options = {"cv": 2, "params": {"visits": VISITS, "landmark": landmark}}
        assert (cross_val_score(model, people, Y, error_score="raise", **options) > -0.25).all()
        assert np.isfinite(cross_val_predict(model, people, Y, **options)).all()


def test_chosen_landmarks_are_all_scored_and_recalibrated():
    model = CauseSpecificCox(horizon=5).fit(X, Y, VISITS)
    each = [model.score(X, Y, None, VISITS, at) for at in model.preprocessor_.landmarks]
    assert len(each) > 3
    assert model.score(X, Y, visits=VISITS) == pytest.approx(np.mean(each))
    assert recalibrate(model, X, Y, VISITS).calibration_.levels == [0, 0]


@pytest.mark.parametrize(
    ("follow_up", "records", "expected"),
    [
        (np.linspace(0.01, 12, 500), (-5, 12), [0, 2, 4, 6, 8, 10]),
        (np.linspace(1, 4000, 500), (0, 4000), [0, 700, 1400, 2100, 2800, 3500]),
        (np.linspace(2, 60, 500), (0, 2), [0, 0.4, 0.8, 1.2, 1.6, 2]),
        (np.linspace(48, 900, 500), (0, 48), [0, 10, 20, 30, 40, 50]),
        (np.linspace(0.01, 12, 500), (-5, 0), [0]),
        (np.resize([2.0, 4, 6, 8], 500), (-0.2, 8), [0, 2, 4, 6]),
        (np.geomspace(1, 12, 8), (0, 12), [0, 0.7, 1.4, 2.1, 2.8, 3.5]),
    ],
    ids=["years", "days", "first days", "first hours", "before entry", "waves", "few people"],
)
def test_chosen_landmarks(follow_up, records, expected):
    ids = pd.Series(range(len(follow_up))).astype(str)
    time = np.random.default_rng(0).uniform(*records, 40 * len(ids))
    log = pd.DataFrame({"id": np.resize(ids, len(time)), "time": time, "code": "a"})
    strangers = log.assign(id=log["id"] + "x", time=log["time"] + 5)
    outcomes = Outcomes(follow_up, np.ones(len(ids), int), [1])
    for visits in (log, pd.concat([log, strangers])):
        assert choose_landmarks(outcomes, ids, visits) == expected
