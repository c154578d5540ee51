"""Whole runs under each study design, against a known truth."""

import numpy as np
import pandas as pd
import pytest
from support import written

from hazardformer import evaluate_files, run, validate

pytestmark = pytest.mark.usefixtures("no_figures")
SETTINGS = {
    "models": ["cox", "aalen_johansen"],
    "validation": {"folds": 2},
    "evaluation": {"horizons": [5], "attribution_people": 0},
    "compute": {"workers": 1},
}


def scores(out):
    return pd.read_csv(out / "metrics.csv").query("time == 5").set_index(["model", "metric"])


def test_delayed_entry_is_scored_from_each_persons_own_entry(tmp_path):
    random = np.random.default_rng(0)
    n = 3000
    age = random.uniform(50, 80, n)
    x = random.normal(size=n)
    rate = 0.03 * np.exp(0.09 * (age - 65) + 0.6 * x)  # Gompertz, from entry
    wait = np.log1p(0.09 * random.exponential(size=n) / rate) / 0.09
    end = random.uniform(4, 12, n)
    data = pd.DataFrame({"age": age, "time": age + np.minimum(wait, end), "x": x})
    path = written(data.assign(event=(wait < end) * 1), tmp_path / "c.csv")
    out = tmp_path / "out"
    run(path, out, **SETTINGS, cohort={"entry": "age"})
    truth = 1 - np.exp(-rate * np.expm1(0.45) / 0.09)
    risks = pd.read_csv(out / "predictions.csv").query("model == 'cox'").sort_values("id")["risk"]
    assert np.abs(risks - truth).mean() < 0.02
    found = scores(out)["value"]
    assert found["cox", "aalen_johansen"] == pytest.approx(truth.mean(), abs=0.015)
    assert found["cox", "auc"] > found["aalen_johansen", "auc"] > 0.65  # it knows the age
    assert "left truncation" in (out / "report.html").read_text()

    validate(out / "model", path, tmp_path / "again", compute={"workers": 1})
    assert scores(tmp_path / "again")["value"]["cox", "oe_ratio"] == pytest.approx(1, abs=0.05)


def test_a_case_cohort_is_weighted_everywhere_and_a_baseline_is_skipped(tmp_path):
    random = np.random.default_rng(0)
    n = 12_000
    smoker = random.random(n) < 0.3
    wait = random.exponential(1 / (0.005 * (1 + 2 * smoker)))
    case = wait < 6
    data = pd.DataFrame({"time": wait.clip(max=6), "event": case * 1, "smoker": smoker * 1})
    data = data.assign(w=np.where(case, 1, 10), home=random.integers(300, size=n))
    path = written(data[case | (random.random(n) < 0.1)], tmp_path / "c.csv")
    chosen = {"models": ["cox", "pydts"], "cohort": {"weight": "w", "cluster": "home"}}
    summary = run(path, tmp_path / "out", **SETTINGS | chosen)
    found = scores(tmp_path / "out")["value"]
    page = (tmp_path / "out/report.html").read_text()
    assert found["cox", "aalen_johansen"] == pytest.approx((wait <= 5).mean(), abs=0.004)
    assert found["cox", "oe_ratio"] == pytest.approx(1, abs=0.05)
    table = pd.read_csv(tmp_path / "out/tables/characteristics.csv", index_col=0)
    assert 27 <= int(table.loc["smoker = 1", "All"][-4:-2]) <= 33
    assert "PyDTS is skipped: it cannot allow for sampling weights" in summary
    assert "Sampling weights (w)" in page
    assert "clusters (home)" in page
    assert pd.read_csv(tmp_path / "out/tables/gray_tests.csv")["test"].tolist() == ["Robust test"]


@pytest.fixture(scope="module")
def dropping_out():
    random = np.random.default_rng(0)
    n = 1500
    x = random.normal(size=n)
    age = random.normal(60, 5, n).round()
    latent = random.exponential(1 / np.array([0.08 * np.exp(x), 0.05 * np.exp(x), 0.03 + 0 * x]))
    age[0] = 999
    return pd.DataFrame({"time": latent.min(0), "event": latent.argmin(0), "x": x, "age": age})


def test_a_run_reports_censoring_and_outliers_and_can_be_scored_again(dropping_out, tmp_path):
    path = written(dropping_out, tmp_path / "c.csv")
    out = tmp_path / "out"
    summary = run(path, out, **SETTINGS)
    assert "Censoring is modelled on x" in summary
    assert "'age'" in summary
    assert pd.read_csv(out / "tables/verdicts.csv")["Cause"].tolist() == ["Cause 1", "Cause 2"]

    again = evaluate_files(path, out / "predictions.csv", tmp_path / "all", compute={"workers": 1})
    assert again.startswith("Use Cox.")
    pd.testing.assert_frame_equal(scores(tmp_path / "all"), scores(out), check_dtype=False)

    part = written(
        pd.read_csv(out / "predictions.csv").query("cause == 1 and id > 700"), out / "p.csv"
    )
    again = evaluate_files(path, part, tmp_path / "part", compute={"workers": 1})
    assert "Cox beats using no covariates" in again
    assert set(scores(tmp_path / "part")["cause"].dropna()) == {1}
