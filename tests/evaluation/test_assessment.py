"""A run's assessment against a known truth: censoring, curves, subsets and existing scores."""

import numpy as np
import pandas as pd
import pytest
from hazardformer.survival.censoring_choice import choose_censoring
from sklearn.metrics import precision_score, recall_score

from hazardformer import InputError, Refitting, evaluate
from hazardformer.common.labels import Wording
from hazardformer.evaluation.assessment import Evaluation, NotFollowed, assess
from hazardformer.evaluation.curves import at_thresholds
from hazardformer.evaluation.existing_score import score_beside
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.smooth_calibration import smooth_calibration
from hazardformer.report.scoring_methods import paragraph
from hazardformer.survival.outcomes import Outcomes

TIMES = np.array([4.0, 8])


def draw(n, dependence=0.0, seed=0, loss=15):
    """Return covariates, outcomes and true risks. Dropping out may depend on x."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n, 2)), columns=["x", "noise"])
    rates = np.exp(np.outer(X["x"], [0.8, 0])) * [0.05, 0.03]
    lost = random.exponential(loss * np.exp(-dependence * X["x"]))
    latent = np.column_stack([lost, random.exponential(1 / rates)])
    total = rates.sum(1, keepdims=True)
    truth = (rates / total)[:, :, None] * -np.expm1(-total * TIMES)[:, None]
    return X, pd.DataFrame({"time": latent.min(1), "event": latent.argmin(1)}), truth


def assessed(X, y, risk, censoring="auto"):
    options = Evaluation(
        horizons=[],
        intervals="influence",
        margin=0.01,
        attribution_people=0,
        fold=None,
        censoring=censoring,
    )
    return assess(y, Risks({"cox": risk}, [1, 2], TIMES), TIMES[1:], Refitting(), options, 0, X)


def figure(scores, metric):
    return scores.metrics.query("metric == @metric and cause == 1 and time == 8").iloc[0]


def test_a_run_models_censoring_that_depends_on_a_covariate_and_says_so():
    data = draw(8000, 0.7)
    auto, marginal = assessed(*data), assessed(*data, "marginal")
    assert auto.scores.censoring == ["x"]
    assert figure(marginal.scores, "oe_ratio")["upper"] < 0.97
    for metric in ("oe_ratio", "calibration_slope"):
        assert figure(auto.scores, metric)["lower"] < 1 < figure(auto.scores, metric)["upper"]
    assert "Cox model of censoring on x," in paragraph(auto, Wording()).text
    assert "assumes no dependence" in paragraph(marginal, Wording()).text
    assert auto.censoring_tests.set_index("variable")["p"]["x"] < 1e-9


def test_covariates_that_repeat_a_stronger_one_stay_out():
    X, y, risk = draw(1000, 0.7)
    X = X.assign(copy=X["x"], proxy=X["x"] + X["noise"])
    assert assessed(X, y, risk).censoring.covariates == ["x"]


def test_independent_censoring_is_modelled_only_on_request():
    X, y, risk = draw(600)
    assert assessed(X, y, risk).scores.censoring == []
    assert set(assessed(X, y, risk, "cox").scores.censoring) == {"x", "noise"}
    with pytest.raises(InputError, match="needs covariates"):
        assessed(None, y, risk, "cox")


@pytest.mark.parametrize("people", [500, 5000])
def test_a_meaningless_column_of_200_levels_raises_no_alarm(people):
    for seed in range(8):
        X, y, _ = draw(people, seed=seed)
        X["ward"] = np.random.default_rng(seed + 99).integers(200, size=people).astype(str)
        assert not choose_censoring(X[["ward"]], Outcomes.from_frame(y), 8, tested=True).covariates


@pytest.mark.parametrize("form", [np.asarray, np.floor, lambda year: year.astype(int).astype(str)])
def test_the_year_of_entry_under_one_closing_date_stays_out(form):
    X, y, risk = draw(4000, 0.7, loss=30)
    year = np.random.default_rng(1).uniform(2000, 2010, len(y))
    y = y.assign(
        time=np.minimum(y["time"], 2013 - year), event=y["event"] * (y["time"] < 2013 - year)
    )
    found = assessed(X.assign(year=form(year)), y, risk)
    assert (found.censoring.covariates, found.censoring.decisive) == (["x"], ["year"])
    assert "No weights can allow for year," in paragraph(found, Wording()).text
    assert figure(found.scores, "oe_ratio")["value"] == pytest.approx(1, abs=0.05)


@pytest.mark.filterwarnings("ignore:c_td")
def test_with_a_trend_over_the_years_only_those_who_could_reach_the_horizon_are_scored():
    X, y, risk = draw(5000, loss=40)
    year = 2005 + 2 * X[["x"]].rename(columns={"x": "year"})
    end = (2013 - year["year"]).clip(lower=0.5)
    closed = y.assign(time=np.minimum(y["time"], end), event=y["event"] * (y["time"] < end))
    found, early = assessed(year, closed, risk), end > 8
    alone = evaluate(y[early], risk[early], TIMES).query("cause == 1 and time == 8")
    for metric, value in zip(alone["metric"], alone["value"], strict=True):
        assert figure(found.scores, metric)["value"] == pytest.approx(value, abs=0.01)
    biased = figure(assessed(year, closed, risk, "marginal").scores, "auc")
    everyone = evaluate(y, risk, TIMES, metrics=["auc"])["value"][1]
    assert not biased["lower"] < everyone < biased["upper"]
    assert found.scores.events["1"] == pytest.approx(
        (early & (y["event"] == 1) & (y["time"] <= 8)).sum(), abs=2
    )
    assert "Scores are of the 50% of people" in paragraph(found, Wording()).text


def test_so_does_the_year_under_a_blurred_closing_date():
    X, y, _ = draw(3000, loss=1e9)
    random = np.random.default_rng(1)
    year = random.uniform(2000, 2010, len(y))
    end = (2013 - year) * random.lognormal(0, 0.2, len(y))
    y = y.assign(time=np.minimum(y["time"], end), event=y["event"] * (y["time"] < end))
    choice = choose_censoring(X.assign(year=year), Outcomes.from_frame(y), 10, tested=True)
    assert (choice.covariates, choice.decisive) == ([], ["year"])


def test_a_model_that_nobody_asked_for_lets_no_one_stand_in_for_a_crowd():
    X, y, risk = draw(2500, 1)
    X.loc[y["time"].idxmax(), "x"] = 4
    assert assessed(X, y, risk, "cox").follow_up["largest_weight"].max() > 500
    assert assessed(X, y, risk).follow_up["largest_weight"].max() == pytest.approx(50)


def test_the_smooth_curve_follows_the_true_risk():
    X, y, truth = draw(8000, 0.5)
    found = assessed(X, y, truth**2).by_model(smooth_calibration).query("cause == 1")
    right = np.sqrt(found["predicted"])
    assert right.between(found["lower"], found["upper"]).mean() > 0.8
    assert abs(found["observed"] - right).max() < 0.05
    assert assessed(X, y, truth * 0 + 0.2).by_model(smooth_calibration).empty


def test_without_censoring_the_shares_at_a_threshold_are_the_plain_ones():
    X, y, risk = draw(500, loss=1e9)
    found = assessed(X, y, risk).by_model(at_thresholds([0.3, 1])).query("cause == 1")
    case, flagged = (y["event"] == 1) & (y["time"] <= 8), risk[:, 0, 1] > 0.3
    assert found.query("threshold == 0.3").set_index("metric")["value"].to_dict() == pytest.approx(
        {
            "flagged": flagged.mean(),
            "sensitivity": recall_score(case, flagged),
            "specificity": recall_score(~case, ~flagged),
            "ppv": precision_score(case, flagged),
            "npv": precision_score(~case, ~flagged),
        }
    )
    assert "ppv" not in set(found.query("threshold == 1")["metric"])
    assert ((found["lower"] <= found["value"]) & (found["value"] <= found["upper"])).all()


def test_under_censoring_the_shares_at_a_threshold_hold_the_truth():
    X, y, truth = draw(8000, 0.7)
    found = assessed(X, y, truth).by_model(at_thresholds([0.3])).query("cause == 1")
    risk, found = truth[:, 0, 1], found.set_index("metric")
    right = {"sensitivity": risk[risk > 0.3].sum() / risk.sum(), "ppv": risk[risk > 0.3].mean()}
    for name, value in right.items():
        assert found.loc[name, "lower"] < value < found.loc[name, "upper"]


def test_some_people_one_cause_and_one_time_still_get_a_verdict():
    X, y, risk = draw(2000)
    whole, rows = assessed(X, y, risk), (X["noise"] > 0).to_numpy()
    part = whole.only(rows, [1], [8])
    alone = evaluate(y[rows], risk[rows], TIMES, metrics=["auc"])
    assert figure(part.scores, "auc")["value"] == alone["value"][1]
    assert str(part.verdicts[0]).startswith("Cox beats using no covariates.")
    assert whole.only(y["time"] < 6).risks.times.tolist() == [4]
    with pytest.raises(NotFollowed):
        whole.only(y["time"] < 1)


def test_points_only_rank_and_a_risk_gets_every_metric():
    X, y, risk = draw(600)
    whole, points = assessed(X, y, risk), (10 * X["x"] + 7).mask(X["noise"] > 1).to_numpy()
    ranked = score_beside(whole, "points", 1, points)
    assert set(ranked.metrics["metric"]) == {"auc", "c_index"}
    np.testing.assert_allclose(ranked.differences["value"], 0, atol=1e-12)
    doubled = score_beside(whole, "half", 1, risk[:, 0, 1] / 2).metrics.query(
        "metric == 'oe_ratio'"
    )
    assert doubled["value"].iloc[1] == pytest.approx(2 * doubled["value"].iloc[0])
