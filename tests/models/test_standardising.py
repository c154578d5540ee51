"""Standardised risks, and the intervals of the regression models."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri
from support import ROOT, people, quick

from hazardformer import CauseSpecificCox, InputError, load

CASE = ROOT / "tests/reference/designs/standardised"
COHORT = pd.read_csv(CASE / "cohort.csv")
EXPECTED = json.loads((CASE / "expected.json").read_text())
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


@pytest.mark.parametrize("name", ["cox", "fine_gray"])
def test_a_plain_fit_gives_the_weighted_mean_of_its_predictions(name):
    model = quick(name, penalty=0).fit(DATA, DATA)
    weight = 1 + DATA.index % 3
    table = model.standardise(DATA, "Sex", ["M", "F"], [3, 9], sample_weight=weight)
    assert list(table) == ["value", "cause", "time", "risk", "lower", "upper"]
    assert table.iloc[5, :3].tolist() == ["F", 1, 9]
    risk = model.predict_risk(DATA.assign(sex="F"), [3, 9])
    np.testing.assert_allclose(table["risk"][4:], np.average(risk, 0, weight).ravel())
    assert table["risk"].between(table["lower"], table["upper"], "neither").all()
    with pytest.raises(InputError, match="no covariate 'time'"):
        model.standardise(DATA, "time", [1], [3])


def test_a_saved_model_standardises_alike(tmp_path):
    model = quick("cox").fit(DATA, DATA)
    model.save(tmp_path)
    tables = [each.standardise(DATA, "age", [60, 80], [9]) for each in (model, load(tmp_path))]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("name", ["boosting", "deephit"])
def test_a_model_that_cannot_undo_its_shrinkage_names_one_that_can(name):
    with pytest.raises(InputError, match=r"understate.*CauseSpecificCox\(\)\.fit"):
        quick(name).fit(DATA, DATA).standardise(DATA, "sex", ["M", "F"], [9])


def followed_for_a_year(random, hazard):
    time = random.exponential(1 / hazard)
    return pd.DataFrame({"time": np.minimum(time, 1), "event": (time < 1).astype(int)})


@pytest.mark.parametrize("shape", [lambda v: v, lambda v: (v**2 - 1) / 1.4])
def test_a_difference_is_neither_shrunk_nor_confounded(shape):
    errors = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(random.normal(size=(1500, 4))).add_prefix("x")
        confounder = shape(X["x0"].clip(-3, 3))
        X["treated"] = random.binomial(1, expit(1.2 * confounder))
        hazard = 0.35 * np.exp(0.6 * confounder)
        y = followed_for_a_year(random, hazard * 0.64 ** X["treated"])
        table = CauseSpecificCox(steps=3).fit(X, y).standardise(X, "treated", [0, 1], [1])
        truth = np.mean(np.exp(-hazard) - np.exp(-0.64 * hazard))  # about -0.095
        errors.append(table["risk"][1] - table["risk"][0] - truth)
    assert abs(np.mean(errors)) < 0.01


@pytest.mark.parametrize(("clusters", "frailty"), [(6, 0.5), (20, 0.5), (20, 0), (200, 0.5)])
def test_limits_cover_with_any_number_of_clusters(clusters, frailty):
    cluster = np.arange(600) % clusters
    X = pd.DataFrame({"treated": np.arange(600) // clusters % 2})
    effect = frailty * ndtri(np.linspace(0, 1, 2001)[1:-1])
    truth = 1 - np.exp(-np.outer([0.4, 0.25], np.exp(effect))).mean(1)
    standardised = []
    personal = []
    for seed in range(120):
        random = np.random.default_rng(seed)
        hazard = (
            np.where(X["treated"], 0.25, 0.4) * np.exp(random.choice(effect, clusters))[cluster]
        )
        y = followed_for_a_year(random, hazard).assign(cluster=cluster)
        model = CauseSpecificCox(steps=2).fit(X, y)
        table = model.standardise(X, "treated", [0, 1], [1], cluster=cluster)
        standardised.append((table["lower"] < truth) & (truth < table["upper"]))
        lower, upper = model.predict_risk_interval(pd.DataFrame({"treated": [0, 1]}), [1])
        personal.append((lower.ravel() < truth) & (truth < upper.ravel()))
    assert 0.92 <= np.mean(standardised) <= 0.98
    assert 0.9 <= np.mean(personal) <= 0.98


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


def test_before_the_first_event_the_upper_limit_is_poissons():
    data = DATA.assign(time=np.ceil(DATA["time"] / 3) + 1)
    table = quick("cox").fit(data[["sex"]], data).standardise(data, "sex", "F", [1]).iloc[0]
    assert table["risk"] == table["lower"] == 0
    assert table["upper"] == pytest.approx(-np.log(0.025) / len(data), rel=0.2)


def test_a_sharply_bent_confounder_leaves_no_difference():
    differences = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        z = random.normal(size=2000)
        effect = 1.3 * abs(z)
        exposed = random.random(2000) < 1 / (1 + np.exp(-2 * (effect - effect.mean())))
        time = random.exponential(20 / np.exp(effect))
        end = random.uniform(3, 12, 2000)
        X = pd.DataFrame({"exposed": exposed.astype(int), "z": z})
        y = pd.DataFrame({"time": np.minimum(time, end), "event": (time < end).astype(int)})
        risk = CauseSpecificCox().fit(X, y).standardise(X, "exposed", [0, 1], [5])["risk"]
        differences.append(risk[1] - risk[0])
    assert abs(np.mean(differences)) < 0.012  # two standard errors
