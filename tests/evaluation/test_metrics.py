"""Metrics against their definitions, written out pair by pair."""

import numpy as np
import pandas as pd
import pytest
from support import outcomes, people

from hazardformer import (
    InputError,
    Refitting,
    augment,
    calibration_curves,
    compare,
    cox_analysis,
    evaluate,
    roc_curves,
    simulate,
)
from hazardformer.evaluation.curves import incidence_curves
from hazardformer.evaluation.metric import Target
from hazardformer.evaluation.metrics import c_td
from hazardformer.evaluation.pseudo_values import pseudo_values
from hazardformer.evaluation.sample import Horizon, Sample
from hazardformer.evaluation.times import Schedule
from hazardformer.survival.hazards import risk_from_hazard
from hazardformer.survival.outcomes import Outcomes

pytestmark = pytest.mark.filterwarnings("ignore:.*is left out", "ignore:Events are recorded only")
TIMES = np.array([1.5, 3, 4, 6, 7])


def draw(seed, n=60, tied=True):
    random = np.random.default_rng(seed)
    time = random.integers(0, 9, n) if tied else random.uniform(0, 9, n)
    event = random.integers(0, 3, n)
    risk = np.sort(random.uniform(0, 0.3, (n, 2, 5))) + 0.1 * (event[:, None, None] == [[1], [2]])
    return outcomes(time, event), risk.round(1 if tied else 9)


def values(y, risk, times, metric, **options):
    return evaluate(y, risk, times, metrics=[metric], **options)["value"].to_numpy()


def by_definition(y, risk, t):
    """Brier score, AUC and concordance of cause 1."""
    time, event = y["time"].to_numpy(), y["event"].to_numpy()

    def g(u):
        steps = np.unique(time[(event == 0) & (time <= u) & (time < time.max())])
        return np.prod(
            [
                1 - sum((time == s) & (event == 0)) / sum((time > s) | (time == s) & (event == 0))
                for s in steps
            ]
        )

    before, at = (np.array([g(u - shift) for u in time]) for shift in (1e-12, 0))
    weight = np.where(time > t, 1 / g(t), (event > 0) / before)
    case = (time <= t) & (event == 1)
    score = (np.sign(risk[:, None] - risk) + 1) / 2
    later = (time > time[:, None]) | (time == time[:, None]) & (event == 0)
    pairs = (case / before)[:, None] * (
        later / at[:, None] + ((time <= time[:, None]) & (event == 2)) / before
    )
    return (
        np.mean(weight * (case - risk) ** 2),
        np.average(score, weights=np.outer(weight * case, weight * ~case)),
        np.average(score, weights=pairs),
    )


@pytest.mark.parametrize("seed", range(12))
def test_brier_auc_and_concordance(seed):
    y, risk = draw(seed, tied=seed % 2)
    found = [values(y, risk[..., 3:4], [6], metric)[0] for metric in ("brier", "auc", "c_index")]
    np.testing.assert_allclose(found, by_definition(y, risk[:, 0, 3], 6), atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_time_dependent_concordance(seed):
    y, risk = draw(seed, tied=False)
    y["time"] = y["time"].round(seed % 3)
    time, event = y[["time", "event"]].to_numpy().T
    scores = []
    for i in np.flatnonzero((event == 1) & (time <= 7)):
        now = np.array([np.interp(time[i], [0, *TIMES], [0, *own]) for own in risk[:, 0]])
        scores += list(
            (np.sign(now[i] - now[(time > time[i]) | (time == time[i]) & (event == 0)]) + 1) / 2
        )
    assert values(y, risk, TIMES, "c_td")[0] == pytest.approx(np.mean(scores))


def test_sharing_times_barely_moves_the_time_dependent_concordance(monkeypatch):
    y, risk = draw(0, 1500, tied=False)
    exact = values(y, risk, TIMES, "c_td")
    monkeypatch.setattr(c_td, "RANKING_BUDGET", 0)
    np.testing.assert_allclose(values(y, risk, TIMES, "c_td"), exact, atol=2e-3)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("time", [4, 8])
def test_pseudo_values_are_the_jackknife(seed, time):
    sample = Sample(Outcomes.from_frame(draw(seed, 25)[0]))

    def incidence(rows):
        return Horizon(Sample(sample.outcomes[rows]), time).incidence(1).value

    rows = np.arange(25)
    expected = [25 * incidence(rows) - 24 * incidence(rows[rows != i]) for i in rows]
    np.testing.assert_allclose(
        pseudo_values(Target(Horizon(sample, time), 1)), expected, atol=1e-10
    )


def test_the_integrated_score_is_the_mean_over_time():
    y, risk = draw(0)
    expected = np.trapezoid(values(y, risk, TIMES, "brier").reshape(2, 5), TIMES) / 5.5
    np.testing.assert_allclose(values(y, risk, TIMES, "integrated_brier"), expected)
    assert values(y, risk, TIMES, "mean_integrated_brier") == pytest.approx(expected.mean())


def test_order_of_rows_and_times_does_not_matter():
    y, risk = draw(1)
    one, other = evaluate(y, risk, TIMES), evaluate(y[::-1], risk[::-1, :, ::-1], TIMES[::-1])
    np.testing.assert_allclose(
        one[["value", "lower", "upper"]], other[["value", "lower", "upper"]], atol=1e-9
    )


def test_those_censored_at_the_very_end_are_kept():
    y = outcomes([1, 1, 2, 2, 2], [1, 0, 1, 0, 0])
    risk = np.full((5, 1, 1), 0.5)
    table = augment(y, risk, [2])
    np.testing.assert_allclose(table["weight"], [1, 0, 4 / 3, 4 / 3, 4 / 3])
    assert table["outcome"].fillna(-1).tolist() == [1, -1, 1, 0, 0]
    assert values(y, risk, [2], "aalen_johansen") == pytest.approx(7 / 15)


def test_without_censoring_the_brier_score_is_the_plain_one():
    y, risk = draw(2)
    y["event"] = y["event"].clip(lower=1)
    case = (y["time"] <= 3) & (y["event"] == 1)
    assert values(y, risk, TIMES, "brier")[1] == pytest.approx(np.mean((case - risk[:, 0, 1]) ** 2))


def test_a_cause_without_events_says_what_is_left_out():
    y, risk = draw(3)
    y["event"] = y["event"].replace(2, 0)
    with pytest.warns(UserWarning, match="auc for cause 2 at time 3 is left out: there is no comp"):
        table = (
            evaluate(y, risk[..., 1:2], [3], causes=[1, 2]).query("cause == 2").set_index("metric")
        )
    assert table.loc["aalen_johansen", "value"] == 0 < table.loc["aalen_johansen", "upper"]
    assert "auc" not in table.index


def test_three_events_get_a_wide_interval_even_if_ranked_perfectly():
    y = outcomes(np.arange(1, 101), [1] * 3 + [0] * 97)
    auc = evaluate(y, np.linspace(0.2, 0, 100)[:, None, None], [50], metrics=["auc"]).iloc[0]
    assert (auc["value"], auc["upper"]) == pytest.approx((1, 1))
    assert auc["lower"] < 0.5


def test_causes_label_the_second_axis():
    y, risk = draw(4)
    named = y.assign(event=y["event"].map({0: 0, 1: "stroke", 2: "death"}))
    table = evaluate(named, risk[:, :1], TIMES, causes=["stroke"], metrics=["c_index"])
    assert set(table["cause"]) == {"stroke"}
    np.testing.assert_allclose(table["value"], values(y, risk, TIMES, "c_index")[:5])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y, r: (y, r, TIMES + 2), "horizon 9 is past the last follow-up time, 8"),
        (lambda y, r: (y.assign(time=y["time"] - 1), r, TIMES), "'time' is negative in rows"),
        (lambda y, r: (y, r * 100, TIMES), "outside 0..1 in row"),
        (lambda y, r: (y, 1 - r, TIMES), "fall with time"),
        (
            lambda y, r: (y.assign(event=y["event"] % 2 + 1), r[:, :1], TIMES),
            "which means censored",
        ),
        (lambda y, r: (y, r * np.nan, TIMES), "missing or outside"),
        (lambda y, r: (y, r[1:], TIMES), r"shape \(59, 2, 5\)"),
        (lambda y, r: (y.assign(event=0), r, TIMES), "Everyone is censored"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        evaluate(*change(*draw(5)))


def test_survival_at_a_single_time_is_questioned():
    y, risk = draw(5, 300)
    with pytest.warns(UserWarning, match="chances of survival"):
        evaluate(y, 1 - risk[..., -1:], [7], metrics=["auc"])


def test_covariates_of_censoring_in_another_order_are_refused():
    y, risk = draw(5)
    with pytest.raises(InputError, match="different order"):
        evaluate(y, risk, TIMES, censoring=y.assign(x=risk[:, 0, 0])[::-1])


def test_influence_functions_agree_with_the_bootstrap():
    y, risk = draw(6, 400, tied=False)
    risks = {"a": risk, "b": (risk + risk[::-1]) / 2}
    metrics = [
        "brier",
        "ipa",
        "auc",
        "c_index",
        "oe_ratio",
        "integrated_brier",
        "censoring_survival",
    ]
    quick, slow = (
        compare(y, risks, TIMES, metrics=metrics, intervals=how, decision_times=())
        for how in ("influence", "bootstrap")
    )
    np.testing.assert_allclose(quick.metrics["se"], slow.metrics["se"], rtol=0.2)
    np.testing.assert_allclose(quick.differences["se"], slow.differences["se"], rtol=0.2)


def test_folds_rank_people_only_among_themselves():
    y, risk = draw(7, 200)
    fold = np.arange(200) % 4
    by_fold = np.broadcast_to(0.1 + fold[:, None, None] / 10, risk.shape)
    table = compare(
        y,
        {"flat": by_fold},
        TIMES,
        metrics=["auc", "c_index", "c_td"],
        refitting=Refitting.of(fold),
    ).metrics
    np.testing.assert_allclose(table["value"], 0.5)


def test_folds_leave_the_error_of_a_fixed_model_s_ranking_much_as_it_is():
    y, risk = draw(8, 600, tied=False)
    fixed, *folded = (
        compare(y, {"": risk}, TIMES, None, ["auc", "c_index"], "influence", (), refitting).metrics
        for refitting in [None, *(Refitting.of(np.arange(600) // k % 5) for k in range(1, 9))]
    )
    assert 1 <= np.mean([own["se"] / fixed["se"] for own in folded]) < 1.2


def test_observed_over_expected_is_no_less_sure_than_the_observed_risk():
    """Each fold is predicted by the risk in the other two."""
    fold = np.arange(3000) // 1000
    cases = np.array([170, 200, 230])
    case = np.arange(3000) % 1000 < cases[fold]
    risk = ((600 - cases) / 2000)[fold, None, None]
    scores = compare(outcomes(2 - case, case), {"": risk}, [1], refitting=Refitting.of(fold))
    se = scores.metrics.set_index("metric")["se"]
    assert se["oe_ratio"] == pytest.approx(se["aalen_johansen"] / 0.2, rel=0.01)


def test_the_true_risks_are_calibrated_and_score_best():
    cohort = simulate(20_000, seed=3)
    times = np.array([10, 15, 20, 25, 30])
    truth = risk_from_hazard(cohort.true_hazards)[..., times - 1]
    scores = compare(cohort.y, {"high": truth * 1.3, "truth": truth}, times)
    own = scores.metrics.query("model == 'truth' and time == 30").set_index("metric")
    for metric, ideal in {
        "oe_ratio": 1,
        "calibration_intercept": 0,
        "calibration_slope": 1,
    }.items():
        assert (abs(own.loc[metric, "value"] - ideal) < 3 * own.loc[metric, "se"]).all()
    assert (
        scores.differences.query("metric == 'integrated_brier' and reference == 'truth'")["lower"]
        > 0
    ).all()
    curves = calibration_curves(cohort.y, truth[..., -1:], [30])
    assert curves["predicted"].between(curves["lower"], curves["upper"]).mean() >= 0.85
    roc = (
        roc_curves(cohort.y, truth[..., -1:], [30])
        .groupby("cause")["sensitivity"]
        .apply(np.trapezoid, dx=0.01)
    )
    assert roc.mean() == pytest.approx(own.loc["auc", "value"].mean(), abs=0.002)


@pytest.mark.parametrize(
    ("time", "horizon", "expected"),
    [
        (np.arange(1, 200), 6, range(1, 7)),
        (np.repeat([2, 4, 8], 50), 7, [2, 4, 7]),
        (np.linspace(0.5, 99, 200), 40, range(2, 41, 2)),
    ],
    ids=["whole numbers", "waves", "continuous"],
)
def test_models_are_scored_at_times_when_events_can_be_recorded(time, horizon, expected):
    scored = Outcomes.from_frame(outcomes(time, 1))
    assert Schedule.plan(scored, [horizon], np.inf).times.tolist() == list(expected)


def test_the_last_horizon_is_where_follow_up_ends_for_nearly_everyone():
    scored = Outcomes.from_frame(outcomes(np.r_[1:84, [84] * 100, 90], np.r_[[1] * 83, [0] * 101]))
    assert Schedule.plan(scored, [], np.inf).horizons[-1] == 84


def test_days_that_reach_some_years_give_horizons_of_whole_years():
    scored = Outcomes.from_frame(outcomes(np.arange(1, 5400, 7), 1))
    assert (Schedule.plan(scored, [], np.inf, "days").horizons / 365.25).tolist() == [3, 6, 13]


def test_the_drawn_incidence_and_its_error_are_those_that_are_scored():
    y = people(300).assign(time=lambda d: d["time"].round())
    times = np.array([1.0, 4, 9])
    drawn = incidence_curves(Outcomes.from_frame(y), times)
    scored = compare(y, {"": np.zeros((300, 2, 3))}, times, metrics=["aalen_johansen"]).metrics
    np.testing.assert_allclose(drawn[["value", "se"]], scored[["value", "se"]], rtol=1e-9)


def test_binned_residuals_recover_an_effect_that_ends():
    """The log hazard ratio is 0.5 until time 1, and 0 after it."""
    random = np.random.default_rng(0)
    x = random.normal(size=20_000)
    early = random.exponential(1 / (0.5 * np.exp(0.5 * x)))
    time = np.where(early < 1, early, 1 + random.exponential(2, len(x)))
    bins = cox_analysis(pd.DataFrame({"x": x}), outcomes(time, 1)).binned
    np.testing.assert_allclose(bins.query("time < 0.8")["value"], 0.5, atol=0.06)
    np.testing.assert_allclose(bins.query("time > 1.5")["value"], 0, atol=0.08)
