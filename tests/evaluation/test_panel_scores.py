"""Scores of panels, against those that the simulation's true onsets give."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hazardformer import InputError, augment, calibration_curves, compare, evaluate, roc_curves
from hazardformer.cohort.simulation.panels import simulate_panel
from hazardformer.evaluation import auxiliary_model
from hazardformer.evaluation.times import default_horizons
from hazardformer.survival.aalen_johansen import AalenJohansenCurve
from hazardformer.survival.outcomes import Outcomes
from hazardformer.validation.incidence import PanelByAge

TIMES = np.array([3.0, 6.0])
METRICS = ["aalen_johansen", "brier", "auc", "oe_ratio", "calibration_slope", "integrated_brier"]


def two_models(panel):
    """Return the true risks, and those of a model that takes the effect of x1 to be linear."""
    rates = panel.rates.mean(0) * np.exp(0.3 * panel.cohort.X[["x1"]].to_numpy())
    return {"true": panel.true_risk(TIMES), "linear": replace(panel, rates=rates).true_risk(TIMES)}


def figures(scores):
    """Return the scores, their differences and some net benefits, in one table."""
    benefit = scores.net_benefit.query("threshold == 0.1").assign(metric="net benefit")
    paired = scores.differences.query("reference == 'linear'").assign(model="difference")
    table = pd.concat([table for table in (scores.metrics, paired, benefit) if len(table)])
    return table.fillna({"time": 0}).set_index(["model", "metric", "cause", "time"]).sort_index()


def test_exact_onsets_give_the_ordinary_scores():
    panel = simulate_panel(300)
    exact = panel.true_y
    as_panel = exact.assign(last_well=exact["time"], end=exact["time"])
    as_panel["died"] = exact["event"] == "death"
    metrics = ["aalen_johansen", "brier", "ipa", "auc", "oe_ratio"]
    found, known = (
        figures(compare(y, two_models(panel), TIMES, metrics=metrics)) for y in (as_panel, exact)
    )
    np.testing.assert_allclose(found[["value", "se"]], known[["value", "se"]], atol=1e-5)


@pytest.mark.parametrize(
    ("options", "landmark"),
    [({"curved": True}, 0), ({"illnesses": 2, "death_by_wave": True}, 0), ({}, 3)],
    ids=["curved", "two illnesses, death by wave", "landmark between visits"],
)
def test_scores_and_differences_are_those_of_the_true_onsets(options, landmark):
    panel = simulate_panel(2000, 1, **options)
    risks = two_models(replace(panel, true_y=panel.true_y.assign(entry=landmark)))

    def scored(y):
        outcomes = Outcomes.from_frame(y)
        rows = np.flatnonzero(outcomes.followed_past(landmark))
        own = {name: risk[rows] for name, risk in risks.items()}
        return figures(compare(outcomes[rows].from_landmark(landmark), own, TIMES, metrics=METRICS))

    found, known = scored(panel.cohort.y), scored(panel.true_y)
    assert (abs(found["value"] - known["value"]) <= 3 * found["se"]).all()  # of up to 99 figures
    diagnosed = scored(panel.cohort.y[["time", "event"]])
    incidence = ("true", "aalen_johansen", "dementia", 6)
    assert diagnosed["upper"][incidence] < found["lower"][incidence]


def test_an_error_is_the_size_of_what_reweighting_people_does(monkeypatch):
    """The infinitesimal jackknife, by refitting everything with one cluster's weight raised."""
    monkeypatch.setattr(auxiliary_model, "_TOLERANCE", 1e-7)
    panel = simulate_panel(400, 2)
    y = panel.cohort.y.assign(cluster=np.arange(400) % 5)

    def scored(weight, intervals=None):
        risks = two_models(panel)
        return figures(compare(y.assign(weight=weight), risks, TIMES, None, METRICS, intervals))

    found = scored(1.0, "influence")
    step = 0.01
    moved = [scored(1 + step * (y["cluster"] == k))["value"] - found["value"] for k in range(5)]
    distance = abs(found["se"] / (np.linalg.norm(moved, axis=0) / step) - 1)
    # The slope's sandwich has the expected information, which differs a little from the observed.
    assert distance.drop("calibration_slope", level="metric").max() < 0.03
    assert distance.max() < 0.2


def test_intervals_cover_the_scores_of_a_population():
    everyone = simulate_panel(50_000, 3)
    risks = two_models(everyone)
    truth = figures(compare(everyone.true_y, risks, TIMES, None, METRICS, None))["value"]
    covered = []
    for rows in np.arange(12_000).reshape(20, -1):
        own = {name: risk[rows] for name, risk in risks.items()}
        found = figures(compare(everyone.cohort.y.iloc[rows], own, TIMES, metrics=METRICS))
        covered.append((found["lower"] <= truth) & (truth <= found["upper"]))
    assert 0.92 <= np.mean(covered) <= 0.98


def test_the_order_of_models_and_of_people_changes_nothing():
    panel = simulate_panel(300, 4, delayed_entry=True)
    X, y = panel.cohort.X, panel.cohort.y
    risks = two_models(panel)
    backwards = {name: risks[name][::-1] for name in reversed(risks)}
    first = compare(y, risks, TIMES, censoring=X).metrics
    second = compare(y[::-1], backwards, TIMES, censoring=X[::-1]).metrics
    pd.testing.assert_frame_equal(first, second, atol=1e-3)


def test_curves_count_the_unseen_cases():
    panel = simulate_panel(2000, 5)
    y, risk = panel.cohort.y, panel.true_risk([6])[:, 1:]
    arguments = (y, risk, [6], ["dementia"])
    chance = augment(*arguments)["outcome"].to_numpy()
    assert chance[(y["event"] == "dementia") & (y["time"] <= 6)] == pytest.approx(1)
    assert chance[y["last_well"] >= 6] == pytest.approx(0)
    died_unseen = chance[(y["event"] == "death") & (y["time"] <= 6)]
    assert ((died_unseen > 0) & (died_unseen < 1)).all()
    curve = calibration_curves(*arguments)
    assert (curve["observed"] / curve["predicted"]).median() == pytest.approx(1, abs=0.15)
    roc = roc_curves(*arguments)
    area = np.trapezoid(roc["sensitivity"], roc["false_positive_rate"])
    assert area == pytest.approx(evaluate(*arguments, ["auc"])["value"].item(), abs=0.003)


def test_incidence_by_age_is_that_of_the_true_onsets():
    panel = simulate_panel(2000, 9, delayed_entry=True)
    ages = np.array([2.0, 7, 12])
    value, lower, upper = PanelByAge(panel.cohort.outcomes, ages).incidence(2, ages)[:, 1:]
    truth, diagnosed = (
        AalenJohansenCurve(Outcomes.from_frame(y), start=2).at(ages[1:])[1]
        for y in (panel.true_y, panel.cohort.y)
    )
    assert (diagnosed < lower).all()
    assert (abs(value - truth) < (upper - lower) / 2).all()


def test_what_needs_exact_times_or_later_visits_is_not_scored():
    panel = simulate_panel(300, 6)
    y, risk = panel.cohort.y, panel.true_risk(TIMES)
    with pytest.warns(UserWarning, match="c_index: left out, as a panel has no exact times"):
        assert set(evaluate(y, risk, TIMES, metrics=["c_index", "auc"])["metric"]) == {"auc"}
    # Deaths are followed for ten years, but the visits end after five.
    y = y[(y["event"] != "dementia") | (y["time"] < 5)]
    y = y.assign(last_well=y["last_well"].clip(upper=5))
    assert default_horizons(Outcomes.from_frame(y)).max() == 5
    with pytest.raises(InputError, match="horizon 6 is past the last follow-up time, 5"):
        evaluate(y, risk[: len(y)], TIMES)


def test_an_interval_is_wide_where_nearly_all_deaths_are_put_down_to_unseen_illness():
    random = np.random.default_rng(91)
    x = random.normal(size=150)
    rates = np.column_stack([0.01 * np.exp(0.4 * x), 0.08 * np.exp(0.7 * x)])  # death, illness
    total = rates.sum(1)
    first = random.exponential(1 / total)
    ill = random.random(150) < rates[:, 1] / total
    end = np.minimum(first + ill * random.exponential(2.5 * np.exp(-0.4 * x)), 10)
    last_visit = np.floor(np.minimum(end, random.exponential(12, 150)))
    diagnosed = ill & (first <= last_visit)
    y = pd.DataFrame({"time": np.where(diagnosed, np.ceil(first), end), "end": end})
    y["last_well"] = np.where(diagnosed, np.floor(first), last_visit)
    y["died"] = end < 10
    y["event"] = y["died"].map({True: "death", False: 0}).mask(diagnosed, "ill")
    true_risk = (rates / total[:, None] * -np.expm1(-8 * total)[:, None])[..., None]
    scores = compare(y, {"true": true_risk}, [8], ["death", "ill"], metrics=["oe_ratio"])
    ratio = scores.metrics.set_index("cause").loc["death"]
    assert ratio["value"] < 0.1 < 1 < ratio["upper"]
    assert scores.events["death"] < 5 < 20 < (y["event"] == "death").sum()


def test_at_a_landmark_the_auxiliary_model_solves_its_equations():
    outcomes = Outcomes.from_frame(simulate_panel(200, dropout=0.3).cohort.y)
    followed = outcomes[np.flatnonzero(outcomes.followed_past(5))].from_landmark(5)
    model = auxiliary_model.AuxiliaryModel(followed, np.linspace(0, 5, 11), np.array([0.0]))
    score = model._scores(model.log_hazard).sum(0)
    penalty = model._precision @ (model.log_hazard[0, :, 0] - model._crude)
    np.testing.assert_allclose(score, penalty, atol=0.01)
