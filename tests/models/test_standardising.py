"""Standardised risks, and the intervals of the regression models."""

import json

import numpy as np
import pandas as pd
import pytest
from support import ROOT, people, quick

from hazardformer import CauseSpecificCox, InputError, load

CASE = ROOT / "tests/reference/designs/standardised"
COHORT, EXPECTED = (
    pd.read_csv(CASE / "cohort.csv"),
    json.loads((CASE / "expected.json").read_text()),
)
DATA = people(600)


class ProductCox(CauseSpecificCox):
    """Takes survival as the product of 1 less the jumps, as R's riskRegression does."""

    def _link(self, scaled):
        return scaled


def beside_r(kind, cohort, expected):
    table = kind(penalty=0).fit(cohort, cohort).standardise(cohort, "treated", [0, 1], [2, 5, 10])
    theirs = pd.DataFrame(expected).rename(columns={"value": "expected", "treated": "value"})
    return table.merge(theirs, validate="1:1")


def test_risks_and_their_errors_are_those_of_r():
    untied = COHORT.assign(time=COHORT["time"] - COHORT["id"] / 8192)
    exact = beside_r(ProductCox, COHORT, EXPECTED["mean_risk"])
    np.testing.assert_allclose(exact["risk"], exact["expected"], atol=1e-5)
    ours = beside_r(CauseSpecificCox, untied, EXPECTED["untied"]["mean_risk"])
    assert len(ours) == 12
    np.testing.assert_allclose(ours["risk"], ours["expected"], atol=1e-3)
    reach = np.log(ours["upper"] / (1 - ours["upper"]) * (1 - ours["risk"]) / ours["risk"])
    error = reach / 1.959964 * ours["risk"] * (1 - ours["risk"])
    np.testing.assert_allclose(error, ours["se"], rtol=0.02)


@pytest.mark.parametrize("name", ["cox", "transformer", "deephit"])
def test_it_is_the_weighted_mean_of_the_predictions(name, tmp_path):
    quick(name).fit(DATA, DATA).save(tmp_path)
    model, weight = load(tmp_path), 1 + DATA.index % 3
    table = model.standardise(DATA, "Sex", ["M", "F"], [3, 9], sample_weight=weight)
    assert list(table) == ["value", "cause", "time", "risk", "lower", "upper"]
    assert table.iloc[5, :3].tolist() == ["F", 1, 9]
    risk = model.predict_risk(DATA.assign(sex="F"), [3, 9])
    np.testing.assert_allclose(table["risk"][4:], np.average(risk, 0, weight).ravel())
    within = table["risk"].between(table["lower"], table["upper"], "neither")
    assert within.all() if model.has_intervals else table["lower"].isna().all()
    with pytest.raises(InputError, match="no covariate 'time'"):
        model.standardise(DATA, "time", [1], [3])


def test_repeated_people_narrow_no_interval():
    def width(data):
        model = quick("cox", penalty=0).fit(data, data)
        table = model.standardise(data, "sex", "F", [9], cluster=data.get("cluster"))
        lower, upper = model.predict_risk_interval(DATA[:5], [9])
        return [*table["upper"] - table["lower"], *(upper - lower).ravel()]

    thrice = pd.concat([DATA.assign(cluster=DATA["id"])] * 3, ignore_index=True).drop(columns="id")
    np.testing.assert_allclose(width(thrice), width(DATA), rtol=0.03)


def test_too_many_estimates_leave_a_model_without_intervals(monkeypatch):
    monkeypatch.setattr("hazardformer.models.linear_intervals._MOST_ESTIMATES", 50)
    model = quick("cox").fit(DATA, DATA)
    with pytest.raises(InputError, match="no intervals"):
        model.predict_risk_interval(DATA, [3])


def test_a_model_of_a_weighted_sample_asks_for_the_weights():
    model = quick("cox").fit(DATA, DATA, sample_weight=1 + DATA.index % 3)
    with pytest.warns(UserWarning, match="Give `sample_weight` here too"):
        model.standardise(DATA, "age", [60], [3])
