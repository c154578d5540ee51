"""A run's assessment against a known truth: curves, subgroups and existing scores."""

import numpy as np
import pytest
from scored_cohorts import TIMES, assessed, draw, figure
from sklearn.metrics import precision_score, recall_score

from hazardformer import evaluate, verdicts
from hazardformer.evaluation.assessment import NotFollowed
from hazardformer.evaluation.curves import at_thresholds
from hazardformer.evaluation.existing_score import score_beside
from hazardformer.evaluation.smooth_calibration import smooth_calibration


def test_the_smooth_curve_follows_the_true_risk():
    X, y, truth = draw(8000, 0.5)
    found = assessed(X, y, truth**2).by_model(smooth_calibration).query("cause == 1")
    right = np.sqrt(found["predicted"])
    assert right.between(found["lower"], found["upper"]).mean() > 0.8
    assert abs(found["observed"] - right).max() < 0.05
    assert assessed(X, y, truth * 0 + 0.2).by_model(smooth_calibration).empty


def test_without_censoring_the_shares_at_a_threshold_are_the_plain_ones():
    X, y, risk = draw(500, mean_follow_up=np.inf)
    found = assessed(X, y, risk).by_model(at_thresholds([0.3, 1])).query("cause == 1")
    case = (y["event"] == 1) & (y["time"] <= 8)
    flagged = risk[:, 0, 1] > 0.3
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
    found = found.set_index("metric")
    risk = truth[:, 0, 1]
    right = {"sensitivity": risk[risk > 0.3].sum() / risk.sum(), "ppv": risk[risk > 0.3].mean()}
    for name, value in right.items():
        assert found.loc[name, "lower"] < value < found.loc[name, "upper"]


def test_some_people_one_cause_and_one_time_still_get_a_verdict():
    X, y, risk = draw(2000)
    whole = assessed(X, y, risk)
    rows = (X["noise"] > 0).to_numpy()
    part = whole.only(rows, [1], [8])
    alone = evaluate(y[rows], risk[rows], TIMES, metrics=["auc"])
    assert figure(part.scores, "auc")["value"] == alone["value"][1]
    assert str(verdicts(part.scores)[0]).startswith("Cox beats using no covariates.")
    assert whole.only(y["time"] < 6).risks.times.tolist() == [4]
    with pytest.raises(NotFollowed):
        whole.only(y["time"] < 1)


def test_points_only_rank_and_a_risk_gets_every_metric():
    X, y, risk = draw(600)
    whole = assessed(X, y, risk)
    points = (10 * X["x"] + 7).mask(X["noise"] > 1).to_numpy()
    ranked = score_beside(whole, "points", 1, points)
    assert set(ranked.metrics["metric"]) == {"auc", "c_index"}
    np.testing.assert_allclose(ranked.differences["value"], 0, atol=1e-12)
    doubled = score_beside(whole, "half", 1, risk[:, 0, 1] / 2).metrics.query(
        "metric == 'oe_ratio'"
    )
    assert doubled["value"].iloc[1] == pytest.approx(2 * doubled["value"].iloc[0])
