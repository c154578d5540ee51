import json
import subprocess
import sys

import click
import numpy as np
import pandas as pd
import pytest
import yaml
from support import CHEAP, QUICK, command, people, refusal, written

from hazardformer import FitError, load, simulate
from hazardformer.cli import main
from hazardformer.cohort.layout import Layout
from hazardformer.models import MODELS

pytestmark = pytest.mark.usefixtures("no_figures")
LABELS = {0: "censored", 1: "=dementia", 2: "<b>death</b> $\\x$"}
DATA = (
    people()
    .assign(event=lambda d: d["event"].map(LABELS), flat=1)
    .rename(columns={"id": "who", "age": "@age ${x}"})
)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "quick.yml").write_text(yaml.safe_dump(QUICK))
    cohort = written(DATA.fillna(-9), folder / "cohort.csv")
    options = [
        "--models",
        "all",
        "--id",
        "who",
        "--missing",
        -9,
        "--keep",
        "@age ${x}",
        "--horizons",
        "2,4,6,8,10",
        "--folds",
        3,
        "--workers",
        1,
    ]
    out = folder / "out {a} }"  # Kedro's patterns must not read these braces
    return out, command("run", cohort, "--out", out, "--config", folder / "quick.yml", *options)


@pytest.fixture
def cohort(tmp_path):
    return written(people(), tmp_path / "cohort.csv")


def test_a_run_writes_what_it_promises(run):
    out, printed = run
    assert printed.rstrip().endswith(str(out / "report.html"))
    assert "'flat' is set aside" in printed
    metrics = pd.read_csv(out / "metrics.csv")
    predictions = pd.read_csv(out / "predictions.csv")
    assert list(metrics) == ["model", "metric", "cause", "time", "value", "lower", "upper"]
    assert metrics["value"].between(metrics["lower"], metrics["upper"]).all()
    assert list(predictions) == ["model", "id", "cause", "time", "risk", "fold"]
    assert predictions.groupby("model").size().to_dict() == dict.fromkeys(MODELS, 200 * 2 * 5)
    best = metrics.query("metric == 'integrated_brier'").groupby("model")["value"].mean().idxmin()
    assert type(load(out / "model")) is type(load(out / "models" / best)) is MODELS[best]


def test_users_text_stays_text(run):
    out, _ = run
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;death" in page
    assert "<b>" not in page + (out / "figures/incidence.svg").read_text()
    assert "http" not in page.replace("http-equiv", "")
    for path in out.rglob("*.csv"):
        assert not pd.read_csv(path, dtype=str).stack().str.match("[=@]").any(), path


def test_evaluate_repeats_the_scores_of_the_run(run, tmp_path):
    out, _ = run
    command(
        "evaluate",
        out / "confidential/outcomes.csv",
        out / "predictions.csv",
        "--fold",
        "fold",
        "--out",
        tmp_path,
    )
    both = (
        pd.read_csv(tmp_path / "metrics.csv")
        .dropna()
        .merge(pd.read_csv(out / "metrics.csv"), on=["model", "metric", "cause", "time"])
    )
    assert len(both) > 400
    np.testing.assert_allclose(
        both[["value_x", "lower_x"]], both[["value_y", "lower_y"]], atol=1e-5
    )
    assert "would be lost" in refusal(
        "evaluate", out / "confidential/outcomes.csv", out / "predictions.csv", "--out", out
    )


def test_predict_remembers_the_id_and_the_missing_codes(run, tmp_path):
    model = run[0] / "models/transformer"
    new = DATA.drop(columns=["time", "event"]).tail(30)
    command(
        "predict",
        model,
        written(new.fillna(-9), tmp_path / "new.csv"),
        "--out",
        tmp_path / "r.csv",
        "--intervals",
    )
    risks = pd.read_csv(tmp_path / "r.csv")
    assert risks["id"].unique().tolist() == new["who"].tolist()
    np.testing.assert_allclose(
        risks["risk"], load(model).predict_risk(new, [2, 4, 6, 8, 10]).ravel()
    )
    assert risks["risk"].between(risks["lower"], risks["upper"]).all()
    message = refusal(
        "predict",
        model,
        written(new.assign(sex="female"), tmp_path / "new.csv"),
        "--out",
        tmp_path / "r.csv",
    )
    assert (
        "new.csv: Column 'sex' has a category that the model was not trained on in rows 2, 3"
        in message
    )
    assert "is an input" in refusal(
        "predict", model, tmp_path / "new.csv", "--out", tmp_path / "new.csv"
    )


@pytest.mark.parametrize(
    ("end", "read"),
    [
        ("csv.gz", pd.read_csv),
        ("tsv", pd.read_table),
        ("parquet", pd.read_parquet),
        ("XLSX", pd.read_excel),
    ],
)
def test_the_extension_decides_the_format(run, tmp_path, end, read):
    model = run[0] / "models/cox"
    new = DATA.head(4).assign(who=["a", "{=1}", "007", "c,d"])
    predict = ["predict", model, written(new, tmp_path / "new.csv"), "--out"]
    command(*predict, tmp_path / f"r.{end}", "--explain")
    risks = read(tmp_path / f"r.{end}")
    assert risks["id"].unique().tolist() == new["who"].tolist()
    assert risks["cause"].str.removeprefix("'").isin(LABELS.values()).all()
    np.testing.assert_allclose(
        risks["risk"], load(model).predict_risk(new, [2, 4, 6, 8, 10]).ravel()
    )
    explanations = tmp_path / f"r.explanations.{end.lower()}"
    assert len(read(explanations))
    command(*predict, tmp_path / f"r.{end}")
    assert not explanations.exists()
    assert "End its name in .csv" in refusal(*predict, tmp_path / "r.dta")


@pytest.mark.parametrize(
    "name", ["report.html", "tables/summary.csv", "models/cox/model.safetensors", "figures"]
)
def test_a_users_file_in_the_way_stops_a_run_before_any_fit(cohort, tmp_path, name, monkeypatch):
    monkeypatch.setattr(MODELS["cox"], "_fit", None)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    assert f"would replace {tmp_path / name}" in refusal("run", cohort, "--out", tmp_path, *CHEAP)
    assert contents(tmp_path) == before


def test_risks_replace_neither_a_model_nor_a_users_own_risks(run, tmp_path):
    model = run[0] / "model"
    before = contents(run[0])
    predict = ["predict", model, written(DATA, tmp_path / "new.csv"), "--out"]
    for path in (model / "model.safetensors", run[0] / "metrics.csv"):
        assert path.name in refusal(*predict, path)
    assert "would replace" in refusal(*predict, written(RISKS, tmp_path / "risks.csv"))
    assert contents(run[0]) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--time", "days"], "cohort.csv: There is no column 'days'"),
        (["--horizons", "999"], "horizon 999 is past the last follow-up"),
        (["--models", "forest"], "no model forest"),
        (["--landmark", "2"], "needs visits"),
        (["--centre", "clinic"], "no column 'clinic'"),
    ],
)
def test_bad_input_leaves_an_earlier_run_as_it_was(run, cohort, options, message):
    before = contents(run[0])
    assert message in refusal("run", cohort, "--out", run[0], *options)
    assert contents(run[0]) == before


def test_a_failing_model_is_reported_and_only_our_files_are_replaced(cohort, tmp_path, monkeypatch):
    def fail(*_):
        raise FitError("it diverged")

    command("run", cohort, "--out", tmp_path, *CHEAP)
    (tmp_path / "tables/mine.txt").write_text("mine")
    monkeypatch.setattr(MODELS["cox"], "_fit", fail)
    assert "Cox could not be fitted: it diverged" in command(
        "run", cohort, "--out", tmp_path, *CHEAP
    )
    assert set(pd.read_csv(tmp_path / "metrics.csv")["model"]) == {"aalen_johansen"}
    assert not (tmp_path / "models/cox/model.safetensors").exists()
    assert (tmp_path / "tables/mine.txt").read_text() == "mine"


def test_a_baseline_is_skipped_above_its_stated_size(cohort, tmp_path):
    (tmp_path / "small.yml").write_text("skip_above: {cox: {people: 199}}")
    printed = command("run", cohort, "--out", tmp_path, "--config", tmp_path / "small.yml", *CHEAP)
    assert "Cox is skipped: it takes too much time and memory above 199 people" in printed
    assert "this cohort has 200" in (tmp_path / "models/cox/skipped.txt").read_text()


def test_a_saved_model_holds_its_validation_results(run):
    folder = run[0] / "models/cox"
    metrics = pd.read_csv(run[0] / "metrics.csv")
    described = json.loads((folder / "model.json").read_text())
    assert (described["format"], described["provenance"]["rows"]) == (4, 200)
    (stored,) = (s for s in load(folder).provenance_.scores if s.metric == "mean_integrated_brier")
    main = metrics.query("model == 'cox' and metric == 'mean_integrated_brier'")
    assert (stored.value, stored.upper) == pytest.approx(tuple(main[["value", "upper"]].iloc[0]))


def test_options_go_into_a_group_that_a_settings_file_leaves_empty(cohort, tmp_path):
    line = ["run", cohort, "--out", tmp_path, "--config", tmp_path / "s.yml", "--time", "years"]
    for content, words in [("cohort:", "no column 'years'"), ("cohort: 3", "`cohort` must hold")]:
        (tmp_path / "s.yml").write_text(content)
        assert words in refusal(*line)


def test_help_imports_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hazardformer", "--help"],
        capture_output=True,
        text=True,
        check=True,
    ).stderr.split()
    assert "click" in imports
    assert not {"torch", "kedro", "pandas"} & set(imports)


def test_help_has_every_cohort_setting_under_a_heading():
    text = command("run", "--help")
    assert text.index("The outcome:") < text.index("--event") < text.index("The covariates:")
    settings = {parameter.name for parameter in main.commands["run"].params}
    set_by_other_options = {"landmark_column", "time_unit", "cause_names"}
    assert {f"cohort__{n}" for n in Layout.model_fields.keys() - set_by_other_options} <= settings
    for each in main.commands.values():
        assert all(p.help for p in each.params if isinstance(p, click.Option)), each.name


def test_a_second_cohort_is_scored_by_the_saved_model(cohort, tmp_path):
    second = people(90, seed=4)
    command(
        "run",
        cohort,
        "--out",
        tmp_path,
        "--validate-on",
        written(second, tmp_path / "second.csv"),
        *CHEAP,
    )
    risks = pd.read_csv(tmp_path / "predictions.csv").query("model == 'cox'")["risk"]
    np.testing.assert_allclose(
        risks, load(tmp_path / "models/cox").predict_risk(second, [5]).ravel()
    )


@pytest.mark.parametrize(
    ("options", "scored"),
    [
        (["--centre", "region"], 200),
        (["--later-entrants", "age", "--entrants-from", 80], (people()["age"] >= 80).sum()),
    ],
)
def test_other_designs(cohort, tmp_path, options, scored):
    command("run", cohort, "--out", tmp_path, *CHEAP, *options)
    assert pd.read_csv(tmp_path / "predictions.csv")["id"].nunique() == scored


def test_visits_from_run_to_predict(tmp_path):
    simulated = simulate(150, "markers")
    cohort = written(simulated.y.join(simulated.X).reset_index(), tmp_path / "c.csv")
    visits = ["--visits", written(simulated.visits, tmp_path / "v.csv")]
    assert "visits are after the last landmark" in command(
        "run", cohort, "--out", tmp_path, *visits, "--landmark", "12,8", *CHEAP
    )
    assert (
        pd.read_csv(tmp_path / "predictions.csv")["id"].nunique()
        == (simulated.y["time"] > 12).sum()
    )
    predict = [
        "predict",
        tmp_path / "models/cox",
        cohort,
        "--out",
        tmp_path / "r.csv",
        *visits,
        "--landmark",
    ]
    command(*predict, 9)
    expected = load(tmp_path / "models/cox").predict_risk(simulated.X, [5], simulated.visits, 9)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "r.csv")["risk"], expected.ravel())
    assert "from 8 to 12" in refusal(*predict, 13)


RISKS = pd.DataFrame(
    {"id": [1, 2, 3, 1, 2, 3], "cause": [1, 1, 1, 2, 2, 2], "time": 2, "risk": 0.25}
)


@pytest.mark.parametrize(
    ("risks", "message"),
    [
        (RISKS.replace({"id": {3: 4}}), "'id' has an id that the outcomes lack in rows 4, 7"),
        (RISKS.drop(index=4), "missing for the id in row 3 of the outcomes"),
        (pd.concat([RISKS, RISKS.head(1)]), "repeats an earlier id, cause and time in row 8"),
        (RISKS.assign(risk=[0.1, 25, None, 0, 1, 0]), "missing or outside 0..1 in rows 3, 4"),
        (RISKS.assign(time=4), "horizon 4 is past the last follow-up time, 3"),
        (RISKS.replace({"cause": {1: "a", 2: "b"}}), "do not match the events"),
    ],
)
def test_risks_that_do_not_fit_the_outcomes(risks, message, tmp_path):
    y = written(
        pd.DataFrame({"id": [1, 2, 3], "time": [1, 2, 3], "event": [1, 2, 0]}), tmp_path / "y.csv"
    )
    assert message in refusal(
        "evaluate", y, written(risks, tmp_path / "r.csv"), "--out", tmp_path / "out"
    )
    assert not (tmp_path / "out").exists()


def test_outcomes_without_censoring_are_scored(tmp_path):
    y = written(
        pd.DataFrame({"id": [3, 2, 1], "time": [3, 2, 1], "event": [1, 2, 1]}), tmp_path / "y.csv"
    )
    command("evaluate", y, written(RISKS, tmp_path / "r.csv"), "--out", tmp_path)
    brier = pd.read_csv(tmp_path / "metrics.csv").query("metric == 'brier'")["value"]
    np.testing.assert_allclose(brier, (0.75**2 + 2 * 0.25**2) / 3)
