"""Scores under delayed entry, sampling weights, clusters and a Cox model of censoring."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from hazardformer import augment, compare, evaluate, roc_curves
from hazardformer.evaluation.estimates import estimates
from hazardformer.evaluation.metrics import METRICS
from hazardformer.evaluation.sample import Horizon, Sample
from hazardformer.survival.censoring_model import CensoringModel, fit_censoring
from hazardformer.survival.outcomes import Outcomes

DESIGNS = ROOT / "tests/reference/designs"


def read(case):
    y, long = (pd.read_csv(DESIGNS / case / name) for name in ("cohort.csv", "risk.csv"))
    expected = json.loads((DESIGNS / case / "expected.json").read_text())
    return y, long["risk"].to_numpy().reshape(len(y), 2, 3), np.unique(long["time"]), expected


def beside(expected, y, risk, times, **options):
    """Return R's rows, with ours in columns that end in `_ours`."""
    ours = compare(y, {"": risk}, times, metrics=["brier", "auc"], decision_times=(), **options)
    keys = ["metric", "cause", "time"]
    theirs = pd.DataFrame(expected).astype({"time": float})
    return theirs.merge(ours.metrics.astype({"cause": int}), "left", keys, suffixes=("", "_ours"))


def test_delayed_entry_agrees_with_r():
    y, risk, times, expected = read("delayed_entry")
    both = beside(expected["since_entry"], y, risk, times)
    np.testing.assert_allclose(both[["value_ours", "se_ours"]], both[["value", "se"]], atol=1e-9)


@pytest.mark.parametrize(("dropped", "se"), [(["cluster"], "se"), ([], "se_cluster")])
def test_weights_and_clusters_agree_with_r_at_any_scale(dropped, se):
    y, risk, times, expected = read("weights")
    y = y.drop(columns=dropped).assign(weight=y["weight"] / 1e4)
    both = beside(expected["metrics"], y, risk, times)
    np.testing.assert_allclose(both[["value_ours", "se_ours"]], both[["value", se]], atol=1e-9)
    found = evaluate(y, risk, times, metrics=["censoring_survival"])["value"]
    np.testing.assert_allclose(found, [row["value"] for row in expected["censoring_survival"]])


def test_cox_weights_agree_with_r():
    y, risk, times, expected = read("cox_censoring")
    expected = expected["to_last_time"]
    both = beside(expected["metrics"], y, risk, times, censoring=y)
    np.testing.assert_allclose(both["value_ours"], both["value"], atol=1e-8)
    last = augment(y, risk, times, censoring=y).query("cause == 1 and time == 8")
    g = np.where(
        y["time"] > 8, np.array(expected["g_at_times"])[:, -1], expected["g_before_own_time"]
    )
    np.testing.assert_allclose(last["weight"], ((y["event"] > 0) | (y["time"] > 8)) / g, atol=1e-7)


def test_the_errors_under_cox_weights_agree_with_r():
    """R fits on all of the follow-up, and departs from the formula on tied times."""
    y, risk, times, expected = read("cox_censoring")
    y = y.assign(time=y["time"] - y["id"] / 8192)
    outcomes = Outcomes.from_frame(y)
    sample = Sample(
        outcomes, censoring=CensoringModel(covariates=["x1", "x2"], x=y[["x1", "x2"]].to_numpy())
    )
    wanted = [METRICS["brier"], METRICS["auc"]]
    rows = estimates(sample, {"": risk}, times, wanted)
    found = {(key.metric.name, key.cause, key.time): own[""] for key, own in rows}
    for row in expected["untied"]["metrics"]:
        value, influence = found[row["metric"], row["cause"], row["time"]]
        se = influence.std(ddof=1) / np.sqrt(len(y))
        assert (value, se) == pytest.approx((row["value"], row["se"]), abs=1e-7)


def with_five_times(risk):
    return np.concatenate([risk, risk[..., 2:] * [1.1, 1.2]], axis=2).clip(max=1)


@pytest.mark.parametrize("entry", [False, True])
def test_whole_weights_are_repeated_rows(entry):
    y, risk, _, _ = read("weights")
    y = y.drop(columns="cluster")
    risk = with_five_times(risk)
    times = [2, 4, 6, 8, 10]
    if entry:
        y = y.assign(entry=y["id"] % 9, time=y["time"] + y["id"] % 9)
    rows = np.arange(len(y)).repeat(y["weight"])
    sets = (y, risk), (y.iloc[rows].drop(columns="weight"), risk[rows])
    weighted, repeated = (compare(y, {"": risk}, times, intervals=None) for y, risk in sets)
    jackknifed = weighted.metrics["metric"].str.startswith("calibration")
    difference = abs(weighted.metrics["value"] - repeated.metrics["value"])
    assert difference[~jackknifed].max() < 1e-10
    assert difference[jackknifed].max() < 1e-3
    np.testing.assert_allclose(
        weighted.net_benefit["value"], repeated.net_benefit["value"], atol=1e-10
    )
    np.testing.assert_allclose(*(roc_curves(*own, times)["sensitivity"] for own in sets), atol=1e-9)


def test_copies_in_one_cluster_are_no_surer_than_the_person():
    y, risk, times, _ = read("delayed_entry")
    rows = np.arange(len(y)).repeat(3)
    sets = (y, risk), (y.iloc[rows].assign(cluster=rows), risk[rows])
    chosen = ["brier", "ipa", "auc", "c_index", "oe_ratio", "calibration_slope"]
    once, thrice = (compare(y, {"": risk}, times, metrics=chosen) for y, risk in sets)
    np.testing.assert_allclose(thrice.metrics["se"], once.metrics["se"], rtol=0.01)
    np.testing.assert_allclose(thrice.net_benefit["se"], once.net_benefit["se"], atol=1e-9)
    drawn = compare(sets[1][0], {"": risk[rows]}, times, None, ["brier"], "bootstrap", ())
    np.testing.assert_allclose(
        drawn.metrics["se"], once.metrics.query("metric == 'brier'")["se"], rtol=0.2
    )


@pytest.mark.parametrize("kind", ["marginal", "cox", "calibrated"])
def test_every_influence_is_the_derivative_in_the_weights(kind):
    y, risk, _, _ = read("cox_censoring")
    random = np.random.default_rng(0)
    risk = with_five_times(risk)
    times = np.array([3.0, 4, 5, 6, 7])
    y = y.assign(time=y["time"] - y["id"] / 8192, weight=random.uniform(1, 3, len(y)))
    outcomes = Outcomes.from_frame(y)
    nudge = random.normal(size=len(y))
    x = y[["x1", "x2"]].to_numpy()
    censoring = {
        "marginal": None,
        "cox": CensoringModel(covariates=["x1", "x2"], last=7, x=x),
        "calibrated": CensoringModel(covariates=["x1"], last=7, effects=x / 2),
    }[kind]

    # A regression's sandwich takes the expected curvature, as geepack's does: it is no derivative.
    wanted = [metric for name, metric in METRICS.items() if not name.startswith("calibration")]

    def scored(step):
        sample = Sample(
            replace(outcomes, weight=outcomes.weight * (1 + step * nudge)), censoring=censoring
        )
        rows = estimates(sample, {"": risk}, times, wanted, [7])
        return {key: own[""] for key, own in rows}, nudge[sample.order]

    # The influences of calibrated weights leave out the baseline, which calibration nearly cancels.
    tolerance = 0.1 if kind == "calibrated" else 0.02
    (at, moved), (after, _) = scored(0), scored(1e-4)
    for key, (value, influence) in at.items():
        error = (after[key].value - value) / 1e-4 - influence @ moved / len(y)
        assert abs(error) <= tolerance * np.linalg.norm(influence) / len(y), key


def test_no_covariates_knows_the_age_of_entry():
    y, risk, times, _ = read("delayed_entry")

    def risk_from(age):
        event_free = 1
        total = 0
        for u in np.unique(y["time"][(y["time"] > age) & (y["time"] <= age + 10)]):
            at_risk = ((y["entry"] < u) & (y["time"] >= u)).sum()
            events = y["event"][y["time"] == u]
            total += event_free * (events == 1).sum() / at_risk
            event_free *= 1 - (events > 0).sum() / at_risk
        return total

    risk[:, 0, 2] = y["entry"].map({age: risk_from(age) for age in y["entry"].unique()})
    table = evaluate(y, risk, times, metrics=["brier", "brier_null"])
    own, null = table.query("cause == 1 and time == 10")["value"]
    assert null == pytest.approx(own, abs=1e-12)


@pytest.mark.parametrize("modelled", [False, True])
def test_the_observed_risks_of_two_groups_average_to_the_whole(modelled):
    y, risk, _, _ = read("cox_censoring")
    outcomes = Outcomes.from_frame(y)
    censoring = fit_censoring(y, outcomes, [8], penalised=False) if modelled else None
    at = Horizon(Sample(outcomes, censoring=censoring), 8)
    high = risk[at.sample.order, 0, 2] > np.median(risk[:, 0, 2])
    parts = [at.incidence_among(1, group).value * group.mean() for group in (high, ~high)]
    # Marginal weights are estimated within each group, so they agree only roughly.
    assert sum(parts) == pytest.approx(at.incidence(1).value, abs=1e-12 if modelled else 0.03)
