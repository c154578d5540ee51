import numpy as np
import pandas as pd
import pytest
from support import outcomes, quick

from hazardformer import InputError, load, simulate
from hazardformer.models import MODELS
from hazardformer.preprocessing.training_set import prepare

COHORT = simulate(150, "markers")
X, Y, VISITS = COHORT.X, COHORT.y, COHORT.visits


@pytest.mark.parametrize("name", MODELS)
def test_visits_after_the_landmark_change_nothing(name):
    late, changed = VISITS["visit_time"] > 6, VISITS.astype({"noise": object})
    changed.loc[late, ["drifting", "flaring", "noise"]] = [1e6, np.nan, "text"]
    results = [
        quick(name).fit(X, Y, visits, 6).predict_hazard(X, visits)
        for visits in (VISITS, changed, VISITS[~late].iloc[::-1])
    ]
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0], results[2])


def test_a_saved_model_follows_new_visits_within_its_landmarks(tmp_path):
    quick("transformer").fit(X, Y, VISITS, [4, 8, 12]).save(tmp_path)
    model, early = load(tmp_path), VISITS[VISITS["visit_time"] <= 5]
    np.testing.assert_array_equal(
        model.predict_risk(X, [9], VISITS, 5), model.predict_risk(X, [9], early, 5)
    )
    assert not np.allclose(
        model.predict_risk(X, [9], VISITS, 10), model.predict_risk(X, [9], early, 10)
    )
    np.testing.assert_allclose(
        model.predict_risk(X.head(1), [9], VISITS, 10),
        model.predict_risk(X, [9], VISITS, 10)[:1],
        atol=1e-6,
    )
    for landmark in (3, 13, None):
        with pytest.raises(InputError, match="from 4 to 12"):
            model.predict_risk(X, [9], VISITS, landmark)
    with pytest.raises(InputError, match="past the last follow-up time, 28"):
        model.predict_risk(X, [30], VISITS, 12)
    with pytest.raises(InputError, match="trained with visits"):
        model.predict_risk(X, [9], landmark=8)


def test_last_values_and_stacking_by_hand():
    people, y = pd.DataFrame({"id": list("abcd")}), outcomes([3, 9, 9, 8], [1, 1, 0, 1])
    visits = pd.DataFrame(
        {
            "id": list("abbbbcc"),
            "visit_time": [0, 0, 1, 4, 5, 0, 2],
            "m": [1, 0, 1, 4, 50, 2, np.nan],
            "smokes": ["x", "x", None, "y", "x", "x", None],
        }
    )
    training = prepare(people, y, visits, [2, 4])
    assert training.outcomes.time.tolist() == [1, 7, 7, 6, 7, 7, 6]
    assert training.outcomes.entry.tolist() == [0, 0, 0, 0, 2, 2, 2]
    assert training.outcomes.cluster.tolist() == [0, 1, 2, 3, 1, 2, 3]
    copies = [
        pd.concat([table.assign(id=table["id"] + str(n)) for n in range(5)])
        for table in (people.join(y), visits)
    ]  # since a level needs five people
    fitted = prepare(copies[0], copies[0], copies[1], [2, 4]).preprocessor
    table = fitted.tabulate(people, visits, 4)[0]
    np.testing.assert_array_equal(table["m (last)"], [1, 4, 2, np.nan])
    assert table["smokes (last)"].tolist()[:3] == ["x", "y", "x"]


def test_people_of_a_large_cohort_take_turns_at_the_landmarks(monkeypatch):
    """The hazard is constant, so the risk over one unit of time is 1 - exp(-0.2) from each."""
    monkeypatch.setattr("hazardformer.preprocessing.training_set._MOST_STACKED_ROWS", 6000)
    random = np.random.default_rng(0)
    time = random.exponential(5, 6000)
    X = pd.DataFrame({"id": range(6000)})
    y = pd.DataFrame({"time": time.clip(max=6), "event": (time < 6).astype(int)})
    visits = X.assign(visit_time=0, marker=random.normal(size=6000))
    assert 4000 < len(prepare(X, y, visits, [0, 1, 2]).inputs) <= 6000
    model = quick("cox").fit(X, y, visits, [0, 1, 2])
    for landmark in (0, 1, 2):
        risk = model.predict_risk(X, [1], visits, landmark).mean()
        assert risk == pytest.approx(-np.expm1(-0.2), abs=0.025)
