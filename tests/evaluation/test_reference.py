"""Agreement with R, through Python and through the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from support import ROOT, SHARED, command, needs_shared, written

from hazardformer import compare, cox_analysis

REFERENCE = SHARED / "reference"
SYNTHETIC = [ROOT / "tests/reference" / case for case in ("tiny", "tied", "single")]
REAL = [pytest.param(REFERENCE / case, marks=needs_shared) for case in ("mgus2_cox", "breast")]


def in_python(case, _):
    y, long = (pd.read_csv(case / name) for name in ("outcomes.csv", "risk.csv"))
    times = np.unique(long["time"])
    risk = long.pivot(index="id", columns=["cause", "time"], values="risk").loc[y["id"]]
    scores = compare(y, {"model": risk.to_numpy().reshape(len(y), -1, len(times))}, times)
    return scores.metrics, scores.net_benefit


def on_the_command_line(case, out):
    shuffled = written(
        pd.read_csv(case / "risk.csv").sample(frac=1, random_state=0), out / "risk.csv"
    )
    command("evaluate", case / "outcomes.csv", shuffled, "--out", out, "--smallest-cell", 1)
    metrics = pd.read_csv(out / "metrics.csv").assign(
        se=pd.read_csv(out / "tables/standard_errors.csv")["se"]
    )
    return metrics, pd.read_csv(out / "tables/net_benefit.csv")


@pytest.mark.parametrize("route", [in_python, on_the_command_line])
@pytest.mark.parametrize("case", [*SYNTHETIC, *REAL], ids=lambda case: case.name)
@pytest.mark.usefixtures("no_figures")
def test_every_value(case, route, tmp_path):
    metrics, benefit = route(case, tmp_path)
    table = pd.concat([metrics, benefit[benefit["threshold"] == 0.2].assign(metric="net_benefit")])
    table = (
        table.astype({"cause": float})
        .fillna({"cause": 0})
        .set_index(["metric", "cause", "time"])
        .sort_index()
    )
    for expected in json.loads((case / "expected.json").read_text())["metrics"]:
        found = table.loc[expected["metric"], expected["cause"] or 0, expected["time"]]
        tolerance = 1e-5 if "calibration" in expected["metric"] else 1e-9
        for column in {"value", "se"} & set(expected):
            assert found[column] == pytest.approx(expected[column], abs=tolerance), expected


@needs_shared
def test_the_table_of_van_geloven():
    metrics, benefit = in_python(REFERENCE / "breast", None)
    found = metrics.query("cause == 1 and time == 5").set_index("metric")["value"].round(2)
    published = {
        "oe_ratio": 0.81,
        "calibration_intercept": -0.15,
        "calibration_slope": 1.22,
        "c_index": 0.71,
        "auc": 0.71,
        "brier": 0.09,
        "ipa": 0.06,
    }
    assert found[list(published)].to_dict() == published
    assert benefit.query("cause == 1 and threshold == 0.2")["value"].round(3).item() == 0.014


@needs_shared
def test_schoenfeld_tests_and_coefficients():
    data = pd.read_csv(SHARED / "cohorts/mgus2.csv").dropna().drop(columns="dxyr")
    analysis = cox_analysis(data, data, textbook=True)
    ratios = analysis.hazard_ratios
    ratios = ratios.set_index(["cause", ratios["term"].str.replace("=", "")])
    tests = analysis.schoenfeld.set_index(["cause", "variable"])
    for cause in json.loads((REFERENCE / "schoenfeld_mgus2.json").read_text())["causes"]:
        own = ratios.loc[cause["cause"]]
        assert own["coefficient"].to_dict() == pytest.approx(cause["coefficients"], abs=1e-5)
        assert own["se"].to_dict() == pytest.approx(cause["se"], abs=1e-5)
        for test in cause["tests"]:
            assert tests.loc[cause["cause"], test.pop("variable")].to_dict() == pytest.approx(
                test, abs=1e-4
            )


@needs_shared
def test_the_coefficients_of_the_breast_model():
    data = pd.read_csv(SHARED / "cohorts/breast_development.csv")
    ratios = cox_analysis(data, data, textbook=True).hazard_ratios
    for cause in json.loads((REFERENCE / "breast/expected.json").read_text())["cox"]:
        found = ratios[ratios["cause"] == cause["cause"]]["coefficient"]
        np.testing.assert_allclose(sorted(found), sorted(cause["coefficients"].values()), atol=1e-5)


@needs_shared
@pytest.mark.usefixtures("no_figures")
def test_a_run_reports_the_hazard_ratios_of_cox_analysis(tmp_path):
    data = pd.read_csv(SHARED / "cohorts/mgus2.csv").dropna().drop(columns="dxyr")
    cohort = written(data, tmp_path / "cohort.csv")
    command("run", cohort, "--out", tmp_path, "--models", "aalen_johansen", "--workers", 1)
    analysis = cox_analysis(data, data)
    for name, column in [("hazard_ratios", "coefficient"), ("schoenfeld", "chisq")]:
        reported = pd.read_csv(tmp_path / f"tables/{name}.csv")[column]
        expected = getattr(analysis, name)[column]
        np.testing.assert_allclose(np.sort(reported), np.sort(expected), atol=1e-4)
