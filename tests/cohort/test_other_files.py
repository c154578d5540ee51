"""Files of risks, cohorts to validate on, and new people."""

import numpy as np
import pandas as pd
import pytest
from support import people, written

from hazardformer import InputError, read_cohort
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.new_people import PeopleFile
from hazardformer.cohort.predicted_risks import read_scored
from hazardformer.cohort.second_cohort import read_for_model, read_second
from hazardformer.preprocessing.training_set import prepare

DATA = people(120).query("time > 0").reset_index(drop=True)
RISKS = DATA[["id"]].merge(pd.DataFrame({"cause": [1, 2], "time": 5}), how="cross")
RISKS = RISKS.assign(risk=RISKS["id"] / 1000 * RISKS["cause"], fold=RISKS["id"] % 3 + 1)
DESIGN = {"entry": "age", "weight": "w", "cluster": "home"}


@pytest.fixture
def scored(tmp_path):
    def read(outcomes, risks, **settings):
        paths = written(outcomes, tmp_path / "y.csv"), written(risks, tmp_path / "r.csv")
        return read_scored(*paths, Layout.checked(settings), None)

    return read


@pytest.mark.parametrize(
    ("outcomes", "risks", "settings", "expected"),
    [
        (DATA, RISKS[::-1], {}, DATA),
        (DATA, RISKS[:100], {}, DATA[:50]),
        (DATA[50:], RISKS, {}, DATA[50:]),
        (DATA, RISKS.query("cause == 1"), {}, DATA),
        (DATA, RISKS, {"landmark": 2}, DATA.query("time > 2").eval("time = time - 2")),
    ],
    ids=["all", "some risks", "some outcomes", "one cause", "landmark"],
)
def test_risks_are_paired_with_outcomes_by_id(outcomes, risks, settings, expected, scored):
    cohort, found, folds = scored(outcomes, risks, **settings)
    np.testing.assert_allclose(cohort.y.astype(float), expected[["time", "event"]])
    np.testing.assert_allclose(found.by_model["model"][:, 0, 0], expected["id"] / 1000)
    assert folds.tolist() == (expected["id"] % 3).tolist()
    assert cohort.flow["people"].iloc[[0, -1]].tolist() == [len(outcomes), len(expected)]


def test_ids_that_are_off_by_one_are_refused(scored):
    with pytest.raises(InputError, match="has an id that the outcomes lack"):
        scored(DATA, RISKS.assign(id=RISKS["id"] - 1))


def test_only_usable_covariates_come_with_the_outcomes(scored):
    data = DATA.assign(months=DATA["time"] * 12, remark=[f"seen {i} times" for i in DATA.index])
    cohort, *_ = scored(data, RISKS, by="sex")
    assert (list(cohort.X), list(cohort.aside)) == (["age", "marker", "sex", "region"], ["sex"])
    assert "'months' and 'remark'" in cohort.notes[0]


def with_design(data):
    return data.assign(time=data["age"] + data["time"], w=1 + data.index % 4, home=data.index // 2)


def test_other_people_carry_the_design():
    first, other = read_cohort(with_design(DATA), **DESIGN), with_design(DATA[60:])
    expected = other[["time", "event", "age", "w", "home"]]
    np.testing.assert_allclose(read_second(other, None, first).y.astype(float), expected)
    plain = read_second(other.drop(columns="w"), None, first)
    assert "weight" not in plain.y
    assert "without --weight" in plain.notes[0]

    fitted = prepare(first.X, first.y).preprocessor
    fitted.entry_column = "age"
    cohort = read_for_model(other, None, Layout(weight="w", cluster="home"), fitted, [1, 2], True)
    np.testing.assert_allclose(cohort.y.astype(float), expected)
    new = PeopleFile(other.drop(columns=["time", "event"]), None, Layout(), fitted, None).read()
    assert new.entry.tolist() == other["age"].tolist()


def test_a_cohort_for_a_saved_model():
    first = read_cohort(DATA)
    fitted = prepare(first.X, first.y).preprocessor

    def read(data, delayed_entry=False):
        return read_for_model(data, None, Layout(), fitted, [1, 2], delayed_entry)

    assert sorted(read(DATA.assign(months=DATA["time"] * 12)).X) == sorted(first.X)
    for data, delayed_entry, message in [
        (DATA.drop(columns="age"), False, "no column 'age'"),
        (DATA.assign(survey_weight=1 + DATA.index % 7), False, "--weight survey_weight"),
        (DATA.replace({"event": {2: 3}}), False, "do not match"),
        (DATA, True, "--entry"),
    ]:
        with pytest.raises(InputError, match=message):
            read(data, delayed_entry)
