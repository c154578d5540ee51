"""A panel through each command: from its file to the report, the store and the calculator."""

import numpy as np
import pandas as pd
import pytest
from support import CHEAP, ROOT, SHARED, command, needs_shared, refusal, written
from test_manual import BLOCK, commands_in

from hazardformer import CauseSpecificCox, load, read_cohort, versions
from hazardformer.cohort.simulation.panels import simulate_panel
from hazardformer.common.labels import StudyLabels

pytestmark = pytest.mark.usefixtures("no_figures")
PANEL = simulate_panel(1200, 7)
OPTIONS = ["--time", "end", "--event", "died", "--last-well", "well", "--first-ill", "dementia=ill"]
OUTCOMES = {"time": "end", "event": "died", "last_well": "well", "first_ill": {"dementia": "ill"}}


def as_file(panel):
    y = panel.cohort.y
    columns = {"well": y["last_well"], "ill": y["time"].where(y["event"] == "dementia")}
    columns |= {"end": y["end"], "died": y["died"].astype(int)}
    return panel.cohort.X[["x1", "fatal"]].assign(**columns).reset_index()


def test_a_run_reports_onset_and_its_model_goes_into_use(tmp_path):
    path = written(as_file(PANEL), tmp_path / "panel.csv")
    out = tmp_path / "out"
    more = ["--models", "cox,aalen_johansen,fine_gray", "--by", "fatal", "--added", "x1"]
    summary = command("run", path, *OPTIONS, *CHEAP[2:], *more, "--thresholds", 0.1, "--out", out)
    assert "Cox beats using no covariates" in summary
    assert "Fine-Gray is skipped: it cannot allow for illness that is seen only at" in summary

    incidence = pd.read_csv(out / "tables/incidence.csv").set_index("cause").loc["dementia"]
    truth = ((PANEL.true_y["event"] == "dementia") & (PANEL.true_y["time"] <= 5)).mean()
    assert incidence["diagnosed"] < incidence["lower"] < truth < incidence["upper"]
    ratios = pd.read_csv(out / "tables/hazard_ratios.csv").query("variable == 'fatal'")
    true_ratios = ratios["cause"].map({"dementia": 1, "death": 3, "death after dementia": 3})
    assert true_ratios.between(ratios["lower"], ratios["upper"]).tolist() == [True] * 3
    likelihood = pd.read_csv(out / "tables/log_likelihood.csv", index_col="model")["value"]
    assert likelihood["cox"] > likelihood["aalen_johansen"]
    page = (out / "report.html").read_text()
    for words in ("death without illness", "death after dementia", "auxiliary illness-death"):
        assert words in page
    for words in ("IPCW", "Gray&#39;s test:", "Efron", "Schoenfeld residuals", "pseudo-values"):
        assert words not in page

    again = tmp_path / "again"
    command("evaluate", path, out / "predictions.csv", *OPTIONS, "--out", again)
    scores = (pd.read_csv(own / "metrics.csv").query("time == 5") for own in (out, again))
    first, second = (own.query("metric == 'brier'")["value"].to_numpy() for own in scores)
    assert second == pytest.approx(first, abs=0.003)

    new = simulate_panel(1000, 8)
    new_path = written(as_file(new), tmp_path / "new.csv")
    printed = command("predict", out / "model", new_path, "--out", tmp_path / "risks.csv")
    assert "'death' is death without illness" in printed
    risks = pd.read_csv(tmp_path / "risks.csv").groupby("cause")["risk"].mean()
    assert risks.to_numpy() == pytest.approx(new.true_risk([5]).mean(0).ravel(), abs=0.025)

    external = ["validate", out / "model", new_path, *OPTIONS, "--out", tmp_path / "external"]
    assert "Leave out --recalibrate" in refusal(*external, "--recalibrate")
    assert "Against diagnoses" in refusal(*external, "--as-diagnosed")
    assert "Against diagnoses" in refusal(*external[:7], *external[-2:])
    assert "not shown to be miscalibrated" in command(*external)
    cohort = read_cohort(new_path, **OUTCOMES)
    likelihood = pd.read_csv(tmp_path / "external/tables/log_likelihood.csv")["value"].item()
    assert likelihood == pytest.approx(
        load(out / "model").log_likelihood(cohort.X, cohort.y).mean()
    )


def test_days_are_not_taken_for_years(tmp_path):
    years = as_file(PANEL)[:300]
    dates = years.assign(joined=0)
    for name in ("well", "ill", "end", "joined"):
        dates[name] = pd.Timestamp("2001-03-15") + pd.to_timedelta(dates[name] * 365 // 1, "D")
    arguments = [written(dates, tmp_path / "dates.csv"), *OPTIONS, "--entry", "joined"]
    arguments += ["--out", tmp_path / "out"]
    assert "days cannot be taken for years" in refusal("run", *arguments, "--time-unit", "years")

    cohort = read_cohort(years, **OUTCOMES)
    model = CauseSpecificCox().fit(cohort.X, cohort.y)
    model.provenance_.labels = StudyLabels(time_unit="years")
    model.save(tmp_path / "model")
    assert "years cannot be taken for days" in refusal("validate", tmp_path / "model", *arguments)


@needs_shared
def test_the_manual_has_the_figures_of_paquid(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(pd.read_csv(SHARED / "reference/illness_death/Paq1000.txt", sep=" "), "paquid.csv")
    page = (ROOT / "docs/how-to/panels.md").read_text()
    (run,) = commands_in(next(block for kind, block in BLOCK.findall(page) if kind == "sh"))
    command(*run)
    for row in pd.read_csv("results/tables/incidence.csv").query("time == 10").itertuples():
        assert f"{row.diagnosed:.1%} | {row.value:.1%} ({row.lower:.1%} to {row.upper:.1%})" in page
    for row in pd.read_csv("results/tables/hazard_ratios.csv").itertuples():
        assert f"{row.hazard_ratio:.2f} ({row.lower:.2f} to {row.upper:.2f})" in page


def test_a_store_takes_a_new_wave_but_not_lost_diagnoses(tmp_path):
    later = as_file(PANEL)
    # Before, visits had ended after six years, while deaths were known for all ten.
    earlier = later.assign(
        ill=later["ill"].where(later["ill"] < 6), well=later["well"].clip(upper=6)
    )
    overturned = later.index[later["ill"] < 6][::5]
    later.loc[overturned, "well"] = later["ill"]
    later.loc[overturned, "ill"] = np.nan
    store = tmp_path / "store"

    def arguments(table):
        return "retrain", written(table, tmp_path / "panel.csv"), "--store", store, *OPTIONS

    command(*arguments(earlier), "--model", "cox", "--horizons", 5, "--workers", 1)
    command(*arguments(later))
    assert len(versions(store)) == 2
    lost = later.assign(ill=later["ill"].where(later["id"] % 8 == 0))
    assert "past events of cause dementia have changed or are gone" in refusal(*arguments(lost))
