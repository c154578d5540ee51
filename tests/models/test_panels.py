"""Models of panels, against the truth that a simulation's visits hide."""

import numpy as np
import pandas as pd
import pytest
from support import SHARED, needs_shared

from hazardformer import (
    AalenJohansen,
    CauseSpecificCox,
    FineGray,
    GradientBoosting,
    HazardTransformer,
    cox_analysis,
    load,
    read_cohort,
    recalibrate,
)
from hazardformer.cohort.simulation.panels import simulate_panel
from hazardformer.common.errors import FitError, InputError
from hazardformer.explanation.added_value import added_value_tests

SMALL = simulate_panel(600).cohort


def ratios_of(X, y):
    return cox_analysis(X, y).hazard_ratios.set_index(["cause", "term"])


def test_exposures_that_shorten_life_or_bring_visits_do_not_seem_to_change_onset():
    cohort = simulate_panel(20_000).cohort
    X = cohort.X[["x1", "fatal", "watched"]]
    diagnosed = ratios_of(X, cohort.y[["time", "event"]]).loc["dementia"]
    assert diagnosed.loc["fatal", "upper"] < 1 < diagnosed.loc["watched", "lower"]
    found = ratios_of(X, cohort.y)
    truth = {
        ("dementia", "fatal"): 0,
        ("dementia", "watched"): 0,
        ("dementia", "x1"): 0.5,
        ("death after dementia", "fatal"): np.log(3),
    }
    found = found.loc[list(truth)]
    assert (abs(found["coefficient"] - list(truth.values())) < 3 * found["se"]).all()


@pytest.mark.parametrize(
    "design", [{}, {"illnesses": 2, "death_by_wave": True, "delayed_entry": True}], ids=str
)
def test_risks_are_of_onset_and_of_death_without_illness(design):
    panel = simulate_panel(8000, **design)
    X, y = panel.cohort.X, panel.cohort.y

    def error(model, y):
        risk = model.fit(X, y).predict_risk(X, [9], entry=y.get("entry"))
        return abs((risk - panel.true_risk([9])).mean(0))

    assert error(CauseSpecificCox(), y).max() < 0.02
    assert error(HazardTransformer(), y).max() < 0.02
    assert error(AalenJohansen(), y).max() < 0.03
    assert error(CauseSpecificCox(), y.filter(["time", "event", "entry"])).min() > 0.04


def test_a_landmark_between_visits_allows_for_those_who_are_ill_already():
    panel = simulate_panel(12_000, dropout=0.15)
    X, y = panel.cohort.X, panel.cohort.y
    visits = X[["x1"]].reset_index().assign(visit_time=0.0)
    model = CauseSpecificCox().fit(X.drop(columns="x1"), y, visits, landmark=3.5)
    risk = model.predict_risk(X, [5], visits)
    assert risk.mean(0) == pytest.approx(panel.true_risk([5], landmark=3.5).mean(0), abs=0.015)
    assert (np.isnan(model.log_likelihood(X, y, visits)) == (y["time"] <= 3.5)).all()


def test_the_transformer_finds_curved_effects_and_its_intervals_hold_them():
    cohort = simulate_panel(3000, curved=True).cohort
    fresh = simulate_panel(500, seed=1, curved=True)
    X, truth = fresh.cohort.X, fresh.true_risk([5, 10])
    cox, network = (
        kind().fit(cohort.X, cohort.y) for kind in (CauseSpecificCox, HazardTransformer)
    )
    of_cox, of_network = (abs(m.predict_risk(X, [5, 10]) - truth).mean() for m in (cox, network))
    assert of_network < 0.6 * of_cox
    assert (
        network.log_likelihood(X, fresh.cohort.y) - cox.log_likelihood(X, fresh.cohort.y)
    ).mean() > 0.05
    lower, upper = network.predict_risk_interval(X, [5, 10])
    assert ((lower < truth) & (truth < upper)).mean() > 0.85


def test_weights_count_as_repeated_people_and_twins_as_one():
    X, y = SMALL.X[["fatal", "watched"]], SMALL.y
    copies = 1 + np.arange(len(y)) % 2
    repeated = (table.loc[table.index.repeat(copies)].reset_index(drop=True) for table in (X, y))
    repeated_X, repeated_y = repeated
    weighted = ratios_of(X, y.assign(weight=copies))
    twins = ratios_of(repeated_X, repeated_y.assign(cluster=y.index.repeat(copies)))
    for column in ("coefficient", "se"):
        assert weighted[column].to_numpy() == pytest.approx(twins[column].to_numpy(), abs=0.02)
    assert (twins["se"] / ratios_of(repeated_X, repeated_y)["se"]).mean() > 1.2


def test_visits_at_every_onset_give_the_ordinary_ratios():
    panel = simulate_panel(2000)
    X, exact = panel.cohort.X[["fatal", "x1"]], panel.true_y
    y = exact.assign(last_well=exact["time"], end=exact["time"], died=exact["event"] == "death")
    ordinary = ratios_of(X, exact)[["coefficient", "se"]]
    assert ratios_of(X, y)[ordinary.columns].to_numpy() == pytest.approx(
        ordinary.to_numpy(), abs=0.005
    )


def test_a_panel_without_deaths_is_interval_censored():
    random = np.random.default_rng(0)
    onset = random.exponential(10, 3000)
    seen = np.ceil(onset / 2).clip(max=4) * 2
    y = pd.DataFrame({"time": seen, "event": onset < 8, "end": 8, "died": 0})
    y["last_well"] = seen - 2 * y["event"]
    model = AalenJohansen().fit(y[[]], y)
    risk = model.predict_risk(y[[]][:1], [1, 3, 8])[0, 0]
    assert risk == pytest.approx(-np.expm1(-np.array([1, 3, 8]) / 10), abs=0.025)


@pytest.mark.parametrize(
    "model", [AalenJohansen(), CauseSpecificCox(), HazardTransformer(updates=64)]
)
def test_a_saved_model_of_a_panel_does_all_that_others_do(model, tmp_path):
    model.fit(SMALL.X, SMALL.y).save(tmp_path)
    loaded = load(tmp_path)
    X = SMALL.X[:3]
    assert loaded.transitions_ == ["death", "dementia", "death after dementia"]
    assert "illness-death" in loaded.describe()
    assert (loaded.log_likelihood(SMALL.X, SMALL.y) == model.log_likelihood(SMALL.X, SMALL.y)).all()
    cumulative = loaded.predict_transition_rates(X)[:, :2].sum(1) @ loaded.grid_.widths
    assert loaded.predict_survival(X, [10])[:, 0] == pytest.approx(np.exp(-cumulative))
    explained = loaded.explain(X, "dementia", 10)
    risk = loaded.predict_risk(X, [10])[:, 1, 0] - explained.attrs["reference_risk"]
    assert explained.sum(axis=1).to_numpy() == pytest.approx(risk, abs=1e-3)


def test_standardised_risks_show_that_death_prevents_illness():
    panel = simulate_panel(4000)
    X = panel.cohort.X
    table = CauseSpecificCox().fit(X, panel.cohort.y).standardise(X, "fatal", [0, 1], [10])
    truth = [panel.true_risk([10])[X["fatal"] == value].mean(0) for value in (0, 1)]
    assert (abs(table["risk"] - np.ravel(truth)) < 0.8 * (table["upper"] - table["lower"])).all()


def test_added_value_is_tested_in_the_illness_death_model():
    cohort = simulate_panel(4000).cohort
    table = added_value_tests(cohort.X, cohort.y, ["fatal"])
    assert table.set_index("cause")["significant"].to_dict() == {"death": True, "dementia": False}


def test_columns_of_the_panel_are_no_covariates():
    whole = SMALL.X.join(SMALL.y)
    assert set(CauseSpecificCox().fit(whole, whole).preprocessor_.baseline.names) == set(SMALL.X)


def test_nothing_takes_a_diagnosis_for_the_onset():
    X, y = SMALL.X, SMALL.y
    for model in (FineGray(), GradientBoosting()):
        with pytest.raises(FitError, match="seen only at visits"):
            model.fit(X, y)
    with pytest.raises(FitError, match="no lasso"):
        CauseSpecificCox(l1_ratio=0.5).fit(X, y)
    diagnosed = CauseSpecificCox().fit(X, y[["time", "event"]])
    with pytest.raises(FitError, match="onsets are not seen"):
        recalibrate(diagnosed, X, y)
    with pytest.raises(InputError, match="not fitted to a panel"):
        diagnosed.log_likelihood(X, y)


def test_a_panel_that_stops_at_the_diagnosis_gets_a_caution(tmp_path):
    X, y = SMALL.X, SMALL.y.assign(end=SMALL.y["time"], died=SMALL.y["event"] == "death")
    caution = "No death is recorded after a diagnosis"
    with pytest.warns(UserWarning, match=caution):
        CauseSpecificCox().fit(X, y)
    assert caution in str(cox_analysis(X, y).notes)
    assert caution not in str(cox_analysis(X, SMALL.y).notes)
    table = y[["last_well", "end", "died"]].assign(
        ill=y["time"].where(y["event"] == "dementia"), x1=X["x1"]
    )
    table.to_csv(tmp_path / "panel.csv")
    columns = {"time": "end", "event": "died", "last_well": "last_well"}
    cohort = read_cohort(tmp_path / "panel.csv", **columns, first_ill={"dementia": "ill"})
    assert caution in str(cohort.notes)


@needs_shared
def test_paquid_agrees_with_smoothhazard():
    columns = {"time": "t", "event": "death", "entry": "e", "last_well": "l"}
    path = SHARED / "reference" / "illness_death" / "Paq1000.txt"
    cohort = read_cohort(path, **columns, first_ill={"dementia": "r"})
    X, y = cohort.X, cohort.y
    found = ratios_of(X, y).loc[["dementia", "death", "death after dementia"], "coefficient"]
    expected = np.log([0.595, 0.885, 1.135, 1.71, 0.812, 1.785])
    assert (abs(found - expected) < np.array([0.20, 0.16, 0.13, 0.12, 0.23, 0.19]) / 2).all()
    people = pd.DataFrame({"certif": 0, "gender": [0, 1]})
    risk = CauseSpecificCox().fit(X, y).predict_risk(people, [80, 90], given=70)[:, 1]
    assert risk == pytest.approx(np.array([[0.154, 0.417], [0.128, 0.314]]), abs=0.04)
