"""The model of censoring, and the horizons that it supports, against a known truth."""

import numpy as np
import pandas as pd
import pytest
from scored_cohorts import TIMES, assessed, draw, figure

from hazardformer import InputError, evaluate
from hazardformer.evaluation.times import Schedule
from hazardformer.survival.censoring_calibration import LARGEST_STABILISED_WEIGHT
from hazardformer.survival.censoring_model import fit_censoring
from hazardformer.survival.outcomes import Outcomes


def censored_at(y, end):
    return y.assign(time=np.minimum(y["time"], end), event=y["event"] * (y["time"] <= end))


def holds(row, truth):
    return row["lower"] < truth < row["upper"]


def test_dependent_censoring_is_allowed_for():
    data = draw(8000, dependence=0.7)
    auto = assessed(*data)
    assert auto.scores.censoring == ["x"]
    assert holds(figure(auto.scores, "oe_ratio"), 1)
    assert holds(figure(auto.scores, "calibration_slope"), 1)
    assert figure(assessed(*data, "marginal").scores, "oe_ratio")["upper"] < 0.97
    assert auto.censoring_tests.set_index("variable")["p"]["x"] < 1e-9
    assert not auto.censoring.assumption


def test_a_u_shaped_dependence_is_allowed_for():
    X, y, risk = draw(8000, mean_follow_up=np.inf)
    end = np.random.default_rng(1).exponential(40 * np.exp(-1.2 * abs(X["x"])))
    truth = figure(assessed(X, y, risk).scores, "auc")["value"]
    data = X, censored_at(y, end), risk
    assert holds(figure(assessed(*data).scores, "auc"), truth)
    assert not holds(figure(assessed(*data, "marginal").scores, "auc"), truth)


def test_independent_censoring_gets_marginal_weights_unless_cox_is_asked_for():
    X, y, risk = draw(600)
    auto, marginal = assessed(X, y, risk), assessed(X, y, risk, "marginal")
    pd.testing.assert_frame_equal(auto.scores.metrics, marginal.scores.metrics)
    assert assessed(X, y, risk, "cox").scores.censoring == ["x", "noise"]
    with pytest.raises(InputError, match="needs covariates"):
        assessed(None, y, risk, "cox")


@pytest.mark.parametrize("people", [500, 5000])
def test_a_meaningless_column_of_200_levels_is_seldom_kept(people):
    kept = 0
    for seed in range(20):
        _, y, _ = draw(people, seed=seed)
        ward = np.random.default_rng(seed + 99).integers(200, size=people).astype(str)
        model = fit_censoring(pd.DataFrame({"ward": ward}), Outcomes.from_frame(y), TIMES)
        kept += len(model.covariates)
    assert kept <= 3


@pytest.mark.parametrize("option", ["auto", "cox"])
def test_a_small_cohort_with_many_columns_gets_a_small_model(option):
    X, y, risk = draw(200, dependence=1)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 100)))
    found = assessed(X.join(noise).assign(copy=X["x"], constant=1), y, risk, option)
    assert set(found.scores.censoring) in ({"x"}, {"copy"}, {"x", "copy"})
    assert holds(figure(found.scores, "oe_ratio"), 1)


@pytest.mark.parametrize("option", ["auto", "cox"])
def test_without_censoring_there_is_no_model(option):
    found = assessed(*draw(300, mean_follow_up=np.inf), option)
    assert found.scores.censoring == []
    assert found.follow_up["largest_weight"].max() == 1


def test_weights_are_truncated_and_still_add_up():
    X, y, risk = draw(2500, dependence=1)
    X.loc[y["time"].idxmax(), "x"] = 4
    weights = assessed(X, y, risk).follow_up
    stabilised = weights["largest_weight"] * weights["censoring_survival"]
    assert stabilised.max() == pytest.approx(LARGEST_STABILISED_WEIGHT)
    np.testing.assert_allclose(weights["sum_of_weights"], len(y), rtol=0.005)
    assert weights["sum_of_weights"].iloc[-1] == pytest.approx(len(y))


@pytest.mark.parametrize("option", ["auto", "cox"])
@pytest.mark.parametrize("people", [200, 3000])
def test_weights_add_up_even_if_most_people_could_not_reach_the_horizon(people, option):
    X, y, risk = draw(people)
    X["year"] = np.random.default_rng(1).uniform(2000, 2010, people)
    weights = assessed(X, censored_at(y, 2010 - X["year"]), risk, option).follow_up
    assert weights["sum_of_weights"].iloc[-1] == pytest.approx(people)


def test_a_subgroup_keeps_the_model_of_the_whole_cohort():
    X, y, risk = draw(8000, dependence=0.7)
    whole = assessed(X, y, risk)
    for rows in (X["noise"] > 0, X.index < 40):
        part = whole.only(rows)
        np.testing.assert_array_equal(part.censoring.effects, whole.censoring.effects[rows])
        assert holds(figure(part.scores, "oe_ratio"), 1)


@pytest.mark.filterwarnings("ignore:c_td")
@pytest.mark.parametrize("form", [np.asarray, np.floor, lambda year: year.astype(int).astype(str)])
def test_people_who_could_not_reach_the_horizon_are_scored_too(form):
    X, y, risk = draw(8000, dependence=0.7, mean_follow_up=30)
    year = np.random.default_rng(1).uniform(2000, 2010, len(y))
    X, y = X.assign(year=form(year)), censored_at(y, 2013 - year)
    found = assessed(X, y, risk)
    assert found.scores.censoring == ["x", "year"]
    ratio = figure(found.scores, "oe_ratio")
    assert abs(ratio["value"] - 1) < 3 * ratio["se"] < 0.08
    assert found.scores.events["1"] == ((y["event"] == 1) & (y["time"] <= 8)).sum()
    with pytest.warns(UserWarning, match="People with some values of year could hardly be"):
        in_python = evaluate(y, risk, TIMES, metrics=["oe_ratio"], censoring=X)
    assert in_python["value"][1] == ratio["value"]


@pytest.mark.parametrize(
    ("closing_date", "blur", "shortest", "longest"),
    [(2013, 0, 3.5, 4), (2013, 0.2, 3, 4.5), (2010, 0, 0.7, 1), (2040, 0, 25, 40)],
)
def test_nearly_everyone_could_reach_the_default_horizons(closing_date, blur, shortest, longest):
    X, y, _ = draw(4000, mean_follow_up=np.inf)
    random = np.random.default_rng(1)
    X["year"] = random.uniform(2000, 2010, len(y))
    y = censored_at(y, (closing_date - X["year"]) * random.lognormal(0, blur, len(y)))
    horizons = Schedule.plan(Outcomes.from_frame(y), [], np.inf, predictors=X).horizons
    assert shortest <= horizons[-1] <= longest


def test_default_horizons_leave_enough_events_to_score():
    X, y, _ = draw(500, mean_follow_up=np.inf)
    X["year"] = np.random.default_rng(1).uniform(2000, 2010, len(y))
    y = censored_at(y, 2010 - X["year"])
    last = Schedule.plan(Outcomes.from_frame(y), [], np.inf, predictors=X).horizons[-1]
    assert (y["time"][y["event"] > 0] <= last).mean() > 0.4


def test_ordinary_dropout_does_not_shorten_the_default_horizons():
    X, y, _ = draw(4000, dependence=0.4)
    outcomes = Outcomes.from_frame(y)
    with_model = Schedule.plan(outcomes, [], np.inf, predictors=X)
    assert with_model.horizons[-1] == Schedule.plan(outcomes, [], np.inf).horizons[-1]
