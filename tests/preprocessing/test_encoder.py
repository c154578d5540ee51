"""Missing values, outliers, rare levels, and values past the training range."""

import numpy as np
import pandas as pd
import pytest
from support import people, quick

from hazardformer import InputError, RangeWarning
from hazardformer.preprocessing.encoder import OTHER, Encoder
from hazardformer.preprocessing.outliers import find_outliers
from hazardformer.preprocessing.training_set import prepare

RANDOM = np.random.default_rng(0)
CLEAN = {
    "age": RANDOM.uniform(40, 85, 2000),
    "normal": RANDOM.normal(size=2000),
    "skewed": RANDOM.lognormal(size=2000),
    "mostly 0": RANDOM.lognormal(size=2000) * (RANDOM.uniform(size=2000) < 0.04),
    "count": RANDOM.poisson(0.3, 2000).astype(float),
    "yes or no": (np.arange(2000) < 300).astype(float),
    "two humps": RANDOM.normal(size=2000) + 100 * (np.arange(2000) < 300),
}
TRAINING = pd.DataFrame(
    {
        "n": [1, 2, 3, None] * 5,
        "b": [True, True, False, None] * 5,
        "c": ["x", "y", "y", None] * 5,
        "same": 1,
        "none": np.nan,
    }
)


def coded(encoder, frame):
    return encoder.encode(encoder.read(frame)[0])


@pytest.mark.parametrize("name", CLEAN)
def test_only_the_planted_values_are_outliers(name):
    values = CLEAN[name].copy()
    assert not find_outliers(values).any()
    values[-40:] = 9999
    values[-41] = -999
    values[-42] = np.nan
    assert np.flatnonzero(find_outliers(values)).tolist() == list(range(1959, 2000))


def test_a_rare_yes_and_a_common_high_dose_are_not_outliers():
    assert not find_outliers((np.arange(2000) < 2).astype(float)).any()
    assert not find_outliers(np.tile([0.0, 10, 100], 50)).any()


@pytest.mark.parametrize("mistyped", [999, -9999, 160])
def test_a_typing_error_moves_nobody_else_and_is_reported(mistyped):
    data = people(1000)
    spoilt = data.assign(age=data["age"].mask(data.index == 7, mistyped))
    with pytest.warns(RangeWarning, match="'age' has, in row 7, "):
        model = quick("cox").fit(spoilt, spoilt)
    change = abs(model.predict(data) - quick("cox").fit(data, data).predict(data))
    assert change.mean() < 0.004
    # It counts as one more person at the end of the range, however far out it is.
    ordinary = spoilt.assign(age=spoilt["age"].clip(50, 89))
    expected = quick("cox").fit(ordinary, ordinary).predict(data)
    np.testing.assert_allclose(model.predict(data), expected, atol=1e-3)
    assert not np.isnan(prepare(spoilt, spoilt).inputs.values[:, 0]).any()


def test_a_mistyped_measurement_stays_in_the_history_and_is_bounded():
    data = people(100)
    visits = pd.DataFrame({"id": data["id"], "visit_time": 0, "pulse": [999, *data["age"][1:]]})
    history = prepare(data, data, visits, 0).inputs.history
    (pulse,) = history.coded_series(0)
    assert pulse.count[:2].tolist() == [1, 1]
    assert pulse.value[0] == pulse.value.max() < 4
    with pytest.warns(RangeWarning, match="'pulse' has, in the visits, "):
        quick("cox").fit(data, data, visits, 0)


def test_the_range_holds_no_one_persons_value():
    (column,) = Encoder.fit(pd.DataFrame({"dose": [31.87, *range(40, 70), 72.31]})).columns
    assert (column.low, column.high) == (30, 73)


def test_durations_count_in_days():
    frame = pd.DataFrame({"wait": pd.to_timedelta([12, 48, None], "h")})
    np.testing.assert_array_equal(Encoder.fit(frame).check(frame)["wait"], [0.5, 2, np.nan])


def test_a_group_of_outliers_has_an_indicator_and_is_not_missing():
    encoder = Encoder.fit(pd.DataFrame({"age": [*CLEAN["age"], *[999] * 30]}))
    assert encoder.roles == ["linear", "outlier"]
    x = coded(encoder, pd.DataFrame({"age": [999, 85, np.nan]}))
    assert x[:, 1].tolist() == [2, 0, 0]
    assert x[1, 0] < x[0, 0] < 5


def test_a_few_outliers_count_alike_in_training_and_in_prediction():
    encoder = Encoder.fit(pd.DataFrame({"age": [*CLEAN["age"], *[300] * 4]}))
    outlier, oldest = coded(encoder, pd.DataFrame({"age": [300, 90]}))
    assert outlier == oldest


def test_numbers_go_on_for_half_the_range_and_then_hold():
    encoder = Encoder.fit(pd.DataFrame({"age": np.linspace(40, 70, 99)}))
    x = coded(encoder, pd.DataFrame({"age": [55, 70, 77, 85, 120, 25, 0]}))[:, 0]
    np.testing.assert_allclose(x / x[1] * 15, [0, 15, 22, 30, 30, -30, -30], atol=1e-9)


def test_a_skewed_number_comes_in_both_forms():
    frame = pd.DataFrame({"marker": CLEAN["skewed"]})
    encoder = Encoder.fit(frame)
    shaped, linear = coded(encoder, frame).T
    assert encoder.roles == ["shaped", "linear"]
    assert np.corrcoef(shaped, np.log(frame["marker"]))[0, 1] > 0.98
    np.testing.assert_allclose(
        linear * CLEAN["skewed"].std() + CLEAN["skewed"].mean(), frame["marker"]
    )


@pytest.mark.parametrize("column", ["age", "region"])
def test_those_with_a_missing_value_get_their_own_risk(column):
    data = people(3000)
    missing = np.random.default_rng(1).uniform(size=3000) < np.where(data["event"] == 2, 0.95, 0.8)
    data[column] = data[column].mask(missing)
    whole = quick("cox").fit(data, data).predict_risk(data, [8])[:, 1, 0]
    for rows in (missing, ~missing):
        own = quick("aalen_johansen").fit(data[rows], data[rows]).predict_risk(data[:1], [8])
        assert whole[rows].mean() == pytest.approx(own[0, 1, 0], abs=0.015)


def test_rare_levels_are_pooled_and_their_names_are_not_saved(tmp_path):
    data = people(1500)
    data["job"] = [f"common {n % 10}" if n < 920 else f"rare {n // 2}" for n in range(1500)]
    model = quick("cox").fit(data, data)
    model.save(tmp_path)
    assert not any(b"rare" in path.read_bytes() for path in tmp_path.iterdir())
    (job,) = (column for column in model.preprocessor_.columns if column.name == "job")
    assert (len(job.levels), job.levels[-1], job.fill) == (11, OTHER, "common 0")
    np.testing.assert_array_equal(
        model.predict(data[-1:]), model.predict(data[-1:].assign(job="z"))
    )
    with pytest.warns(RangeWarning, match="rare or new category"):
        model.predict(data[:50].assign(job="recoded"))
    with pytest.raises(InputError, match="not trained on"):
        model.predict(data[:1].assign(region="east"))


def test_only_the_commonest_levels_are_named():
    level = np.repeat(np.arange(300), 5 + np.arange(300) // 100)
    (column,) = Encoder.fit(pd.DataFrame({"place": pd.Categorical(level)})).columns
    assert set(column.levels) == {*map(str, range(100, 300)), OTHER}


def test_a_level_needs_five_people_and_not_five_rows():
    data = people(100).assign(time=lambda d: d["time"] + 3)
    data.loc[:1, "region"] = "isle"
    visits = pd.DataFrame({"id": data["id"], "visit_time": 0, "pulse": data["age"]})
    fitted = prepare(data, data, visits, [0, 1, 2]).preprocessor.baseline
    assert fitted.check(data[:3])["region"].tolist()[:2] == [OTHER] * 2


def test_a_blank_among_ticks_is_a_no():
    encoder = Encoder.fit(pd.DataFrame({"smoker": ["Y", None, None] * 9}))
    assert encoder.read(pd.DataFrame({"smoker": ["yes", None, "No"]}))[0].ravel().tolist() == [
        1,
        0,
        0,
    ]


def test_missing_values_take_the_median_or_the_most_frequent_value():
    encoder = Encoder.fit(TRAINING)
    assert {column.name: column.fill for column in encoder.columns} == {"b": 1, "c": "y", "n": 2}
    whole = Encoder.fit(TRAINING.dropna(subset="n"))
    missing, filled = coded(
        whole, pd.DataFrame({"b": [None, True], "c": [None, "y"], "n": [None, 2]})
    )
    np.testing.assert_array_equal(missing, filled)
    assert encoder.set_aside == ["none", "same"]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (TRAINING.assign(c="z"), "'c' has a category that the model was not trained on"),
        (TRAINING.assign(n="low"), "'n' is not a number"),
        (TRAINING.drop(columns="n"), "no column 'n'"),
    ],
)
def test_new_people_must_fit_the_training_columns(new, message):
    with pytest.raises(InputError, match=message):
        Encoder.fit(TRAINING).read(new)
