"""Logs of records, from Python: what may and may not change a prediction."""

import numpy as np
import pandas as pd
import pytest

from hazardformer import CauseSpecificCox, InputError, RangeWarning, since_entry
from hazardformer.preprocessing.screening import every_summary
from hazardformer.preprocessing.training_set import prepare

pytestmark = pytest.mark.filterwarnings("error")


def cohort(seed=0, people=250):
    """People with a laboratory value, a category, a harmful diagnosis and codes of no effect."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"age": random.uniform(50, 80, people)}).rename_axis("id")
    count = 12 * people
    code = random.choice(["Lab", "Smokes", "Ill", "A1", "B2"], count, p=[0.4, 0.2, 0.1, 0.15, 0.15])
    log = pd.DataFrame(
        {
            "id": random.integers(0, people, count),
            "time": random.integers(-4, 9, count) / 2,  # so that many records tie
            "code": code,
            "numeric_value": np.where(code == "Lab", random.uniform(size=count).round(2), np.nan),
            "text_value": np.where(code == "Smokes", random.choice(["never", "now"], count), None),
        }
    )
    ill = X.index.isin(log.query("code == 'Ill' and time <= 1")["id"])
    time = random.exponential(np.where(ill, 3, 12))
    return X, pd.DataFrame({"time": time.clip(max=12), "event": (time < 12) * 1}, X.index), log


X, Y, LOG = cohort()
LANDMARKS = [1, 3]
OWN = pd.Series(np.random.default_rng(0).uniform(1, 3, len(X)).round(1), X.index)


def fit(log=LOG, landmark=LANDMARKS, people=slice(None)):
    return CauseSpecificCox().fit(X[people], Y[people], log, landmark)


def risk(model, log=LOG, landmark=OWN, people=X):
    return model.predict_risk(people, [4], log, landmark)


@pytest.fixture(scope="module")
def model():
    return fit()


def spoiled(log, rows, seed):
    """Change some records in every way but their person and time, and add more like them."""
    random = np.random.default_rng(seed)
    changed = log[rows].sample(frac=2, replace=True, random_state=seed)
    changed = changed.assign(
        code=random.choice(["LAB", "Smokes", "Ill", "New"], len(changed)),
        numeric_value=random.choice([1e6, np.nan], len(changed)),
        text_value=random.choice(["text", None], len(changed)),
    )
    return pd.concat([changed, log[~rows]])


@pytest.mark.parametrize("seed", range(4))
def test_a_record_after_a_landmark_never_changes_a_prediction_from_it(model, seed):
    random = np.random.default_rng(seed)
    own = pd.Series(random.choice([1, 1.5, 2.2, 3], len(X)), X.index)
    changed = spoiled(LOG, LOG["time"] > own[LOG["id"]].to_numpy(), seed)
    np.testing.assert_array_equal(risk(model, changed, own), risk(model, LOG, own))
    np.testing.assert_array_equal(risk(fit(changed, own)), risk(fit(LOG, own)))
    changed = spoiled(LOG, LOG["time"] > 2, seed)
    np.testing.assert_array_equal(risk(model, changed, 2), risk(model, LOG, 2))


@pytest.mark.parametrize("landmark", [LANDMARKS, None])
def test_nothing_is_learned_from_other_people(landmark):
    others = LOG["id"] >= 200
    changed = spoiled(LOG, others, 0)
    changed["time"] += 3 * (changed["id"] >= 200)
    first, second = (fit(log, landmark, slice(200)) for log in (LOG[~others], changed))
    assert first.preprocessor_.landmarks == second.preprocessor_.landmarks
    np.testing.assert_array_equal(risk(first), risk(second))


def test_row_order_and_letter_case_change_nothing(model):
    log = LOG.sample(frac=1, random_state=0)
    for column in ("code", "text_value"):
        log[column] = log[column].where(log["time"] < 1, log[column].str.upper())
    log = log.rename(columns=str.upper)
    np.testing.assert_array_equal(risk(model, log), risk(model))
    np.testing.assert_array_equal(risk(fit(log)), risk(model))


def test_records_before_entry_unknown_codes_and_no_records(model):
    people = pd.DataFrame({"id": list("abcde"), "age": 60})
    log = pd.DataFrame({"id": list("abe"), "time": [-30, 1, 1], "code": ["Ill", "New", "Smokes"]})
    before, unknown, *nothing = risk(model, log.assign(text_value=[None, None, "?"]), 2, people)
    assert before > 1.5 * nothing[0]
    np.testing.assert_array_equal(unknown, nothing[0])
    np.testing.assert_array_equal(risk(model, log[:0], 2, people)[0], nothing[0])
    with pytest.warns(RangeWarning, match="none of the codes"):
        risk(model, log.assign(code="New"), 2, people)
    with pytest.raises(InputError, match="Check the ids"):
        risk(model, LOG, 2, people)


def test_static_rows_and_text_values_of_meds():
    static = pd.DataFrame({"id": X.index[::2], "code": "SEX//F"})
    log = pd.concat([LOG, static])
    fitted = prepare(X, Y, log.rename(columns={"id": "subject_id"}), 0).table
    assert fitted["SEX//F (ever)"].tolist() == [1, 0] * (len(X) // 2)
    assert set(fitted["Smokes (last)"].dropna()) == {"never", "now"}
    with pytest.raises(InputError, match="'time' is missing"):
        prepare(X, Y, log, 0)


def test_the_birth_of_meds_is_the_age_at_entry():
    births = pd.DataFrame({"id": X.index, "time": -X["age"], "code": "MEDS_BIRTH"})
    fitted = prepare(X[[]], Y, pd.concat([LOG, births]), LANDMARKS, screen=False).table
    np.testing.assert_allclose(fitted["age at entry (last)"], X["age"][fitted.index])


def test_a_code_that_nobody_has_twice_gets_no_summary_that_repeats_another():
    once = pd.DataFrame({"id": X.index, "time": 0, "code": "Height", "numeric_value": X["age"]})
    history = prepare(X[[]], Y, pd.concat([LOG, once]), 1).inputs.history
    kinds = pd.DataFrame(every_summary(history)).groupby("code")["kind"].agg(set)
    assert kinds["Height"] == {"last", "recency", "short recency"}
    assert {"mean", "count"} <= kinds["Lab"]


def test_a_remark_in_place_of_a_number_is_a_missing_value(model):
    failed = (LOG["code"] == "Lab") & (LOG.index % 7 == 0)
    without = LOG.assign(numeric_value=LOG["numeric_value"].mask(failed))
    remarks = without.assign(text_value=LOG["text_value"].mask(failed, "haemolysed"))
    np.testing.assert_array_equal(risk(model, remarks), risk(model, without))
    np.testing.assert_array_equal(risk(fit(remarks)), risk(fit(without)))


def test_codes_that_look_like_numbers_stay_apart():
    log = LOG.assign(code=LOG["code"].replace({"A1": "250.0", "B2": "250.00", "Ill": "Na"}))
    assert prepare(X, Y, log, 1).preprocessor.event_codes == ["250.0", "250.00", "Na"]


def test_an_extra_column_is_not_silently_pooled():
    log = LOG.drop(columns="text_value")
    with pytest.warns(UserWarning, match="'unit' is not used"):
        prepare(X, Y, log.assign(unit="mg"), 1)
    with pytest.raises(InputError, match="none is called 'value'"):
        prepare(X, Y, log.rename(columns={"numeric_value": "result"}), 1)
    with pytest.warns(UserWarning, match="count as one measurement"):
        prepare(X, Y, log.rename(columns={"code": "test"}), 1)


def test_dates_give_what_times_give(model):
    entered = pd.Timestamp("2020-01-01 18:00") + pd.to_timedelta(X.index % 3, "D").to_series(
        X.index
    )
    whole = LOG[LOG["time"] % 1 == 0]
    dates = entered[whole["id"]].dt.normalize().to_numpy() + pd.to_timedelta(whole["time"], "D")
    for dated in (dates, dates.astype(str), dates.dt.date):
        log = since_entry(whole.assign(time=dated), entered)
        pd.testing.assert_frame_equal(log, whole)
    as_of = since_entry("2020-01-04", entered)
    np.testing.assert_array_equal(risk(model, log, as_of), risk(model, whole, 3 - X.index % 3))
    assert since_entry("2020-01-02 06:00", entered, "hours")[0] == 12
    assert since_entry(entered + pd.Timedelta(weeks=2), entered, "weeks").eq(2).all()
    with pytest.raises(InputError, match="is not a date"):
        since_entry("01/02/2020", entered)
    with pytest.raises(InputError, match="since_entry"):
        fit(whole.assign(time=dates))


def test_explain_names_the_codes_that_these_people_have(model):
    people = pd.DataFrame({"id": ["a", "b"], "age": 60})
    log = pd.DataFrame({"id": ["a"], "time": [1.5], "code": ["ill"]})
    table = model.explain(people, 1, 4, log, [2, 1])
    assert [name for name in table if name in ("Ill", "A1", "B2")] == ["Ill"]
    assert table.iloc[0].abs().idxmax() == "Ill"
    expected = risk(model, log, [2, 1], people).ravel()
    np.testing.assert_allclose(table.sum(axis=1) + table.attrs["reference_risk"], expected)


def test_the_plot_follows_the_risk_as_records_arrive(model):
    person = {"id": "a", "age": 60}
    log = pd.DataFrame({"id": "a", "time": [1.5, 2.5, 5], "code": ["Ill", "A1", "B2"]})
    axes = model.plot(person, 4, log).axes[0]
    curve, records = axes.lines
    assert records.get_xdata().tolist() == [1.5, 2.5]
    assert "Ill" in [note.get_text() for note in axes.texts]
    for landmark, drawn in curve.get_xydata()[::13]:
        assert drawn == pytest.approx(risk(model, log, landmark, person).item())
    assert len(model.plot(person, 4, log[:0]).axes) == 3
