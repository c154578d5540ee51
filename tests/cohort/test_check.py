"""The command `check`: its summary, and the settings that it writes."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import yaml
from support import CHEAP, command, people, refusal, written

from hazardformer import check, load, read_cohort
from hazardformer.resources import FLCHAIN

DATA = people(400)


def row_of(name, text):
    """Return the cells of the first row of a printed table that starts with this name."""
    line = next(line for line in text.splitlines() if line.startswith(f"{name}  "))
    return re.split(r"  +", line)[1:]


def uncomment(path, *starts):
    """Edit the settings as a user would, by using the first line with each of these starts."""
    text = path.read_text()
    for start in starts:
        assert f"  # {start}" in text
        text = text.replace(f"  # {start}", f"  {start}", 1)
    path.write_text(text)
    return yaml.safe_load(text)


def test_the_summary_has_the_counts_the_crude_risks_and_each_column():
    # Nobody is censored before the horizon, so a crude risk is a plain share.
    data = DATA.assign(time=DATA["time"].mask(DATA["event"] == 0, 30.0), stage=DATA["id"] % 4)
    text = check(data, cohort={"exclude": "region"}, evaluation={"horizons": [5]})
    assert text.startswith("the table of people: 400 people.")
    for cause in (1, 2):
        case = data["event"] == cause
        risk = (case & (data["time"] <= 5)).mean()
        people_with_it, shown = row_of(f"cause {cause}", text)
        assert int(people_with_it) == case.sum()
        assert float(shown.strip("%")) == pytest.approx(100 * risk, abs=0.051)
    assert row_of("censored", text) == [str((data["event"] == 0).sum())]
    assert row_of("region", text) == ["excluded", "category, 3 levels"]
    assert row_of("stage", text) == ["covariate", "number, 4 values", "codes of categories?"]
    assert row_of("marker", text)[1] == f"number, {data['marker'].isna().mean():.0%} missing"
    assert re.search(r"When was each measured\?.*\n.*\nage +cause 1", text)


def test_a_small_count_cannot_be_read_or_calculated():
    text = check(DATA.assign(event=DATA["event"].mask(DATA.index < 2, 3)))
    assert row_of("cause 3", text) == ["under 5"]
    assert text.count("hidden") == 1


def test_what_a_run_would_do_with_the_causes_and_the_covariates():
    text = check(DATA, report={"cause_names": {1: "any", 2: "any"}})
    assert row_of("any", text)[0] == str((DATA["event"] > 0).sum())
    assert re.search("Questions\n.*No covariate is left", check(DATA[["id", "time", "event"]]))


def test_a_file_whose_outcome_is_not_named_runs_after_one_edit(tmp_path):
    data = DATA.rename(columns={"time": "Zeit, Jahre", "event": "Ende: Art"})
    data["Ende: Art"] = data["Ende: Art"].map({0: "lebt", 1: "Herz", 2: "Krebs"})
    data["remark"] = [f"seen by doctor {i}" for i in range(len(data))]
    path = written(data, tmp_path / "c.csv")
    text = command("check", path, "--out", config := tmp_path / "study.yml")
    assert row_of("remark", text) == ["?", "free text"]
    assert yaml.safe_load(config.read_text())["cohort"] is None  # no guess is in force
    assert f"lebt in {(DATA['event'] == 0).sum()} rows" in config.read_text()

    config.write_text(config.read_text().replace("censored: [0]", "censored: [lebt]"))
    settings = uncomment(config, "time: 'Zeit", "event: 'Ende", "censored", "covariates")
    cohort = read_cohort(path, **settings["cohort"])
    assert (cohort.causes, list(cohort.X)) == (
        ["Herz", "Krebs"],
        ["age", "marker", "sex", "region"],
    )


def test_an_answer_says_what_it_gives_and_keeps_what_the_user_chose(tmp_path):
    path = written(DATA.assign(flag=(DATA["event"] > 0) * 1), tmp_path / "c.csv")
    config = tmp_path / "study.yml"
    text = command("check", path, "--exclude", "sex", "--out", config)
    assert row_of("flag", text)[-1].startswith("question 1")
    assert f"It gives 400 people, {(DATA['event'] > 0).sum()} events" in config.read_text()
    assert "reveal the outcome" in refusal("run", path, "--config", config, "--out", tmp_path / "o")
    uncomment(config, "exclude: [sex, flag]")
    assert "Nothing is open." in command("check", path, "--config", config)

    config.write_text(config.read_text().replace("[sex, flag]", "[flag]"))
    assert "gives `exclude` a second time" in refusal("check", path, "--config", config)


def test_an_edited_file_is_never_replaced(tmp_path):
    path = written(DATA, tmp_path / "c.csv")
    config = tmp_path / "study.yml"
    for _ in range(2):
        command("check", path, "--out", config)
    config.write_text(edited := config.read_text().replace("title:", "title: Mine"))
    for out in (config, path):
        assert "would replace" in refusal("check", path, "--out", out)
    assert config.read_text() == edited


def test_names_and_labels_stay_text_in_the_settings(tmp_path):
    labels = {"age": "Age\nseed: 7 # ${oc.env:HOME}", "sex": "yes"}
    data = DATA.assign(sex=1 + (DATA["sex"] == "M"))
    levels = {"sex": {1: "no", 2: "m: [x]"}}
    pyreadstat.write_sav(
        data, str(path := tmp_path / "c.sav"), column_labels=labels, variable_value_labels=levels
    )
    check(path, config := tmp_path / "study.yml")
    settings = yaml.safe_load(config.read_text())
    assert list(settings) == ["cohort", "report", "columns"]
    assert {name: settings["columns"][name]["label"] for name in labels} == labels
    assert settings["columns"]["sex"]["levels"] == levels["sex"]

    odd = ["a: b", "# c", "null", "[d]", "e\u2028f: 1", "007"]
    check(DATA.drop(columns="time").assign(**dict.fromkeys(odd, DATA["age"])), config)
    assert list(yaml.safe_load(config.read_text())["columns"])[-6:] == [*odd[:4], "e f: 1", "007"]


def test_panels_and_histories_are_described():
    ill = DATA["id"] % 4 == 0
    panel = DATA.assign(event=(DATA["event"] > 0) * 1, time=DATA["time"] + 5)
    panel = panel.assign(well=np.where(ill, 2.0, 4.0), ill=np.where(ill, 4.0, np.nan))
    text = check(panel, cohort={"last_well": "well", "first_ill": {"dementia": "ill"}})
    assert "to diagnosis: median 2." in text
    assert (row_of("dementia", text)[0], row_of("ill", text)[0]) == ("100", "first ill")

    log = pd.DataFrame({"id": DATA["id"].repeat(2), "time": 0.0, "code": ["a", "b"] * 400})
    text = check(DATA.assign(time=DATA["time"] + 2), cohort={"landmark": 1}, files={"visits": log})
    assert "Histories: 800 records with 2 codes, of 400 people.\nLandmarks: 1." in text


@pytest.mark.usefixtures("no_figures")
def test_every_command_takes_the_settings_and_a_run_prints_the_summary(tmp_path):
    data = DATA.rename(columns={"time": "years", "event": "status"})
    path = written(data, tmp_path / "c.csv")
    options = ["--time", "years", "--event", "status", "--exclude", "region", "--horizons", "5"]
    options += ["--cause-name", "2=stroke", "--cause", "stroke"]
    checked = command("check", path, *options, "--out", tmp_path / "study.yml")
    config = ["--config", tmp_path / "study.yml"]
    out = tmp_path / "out"
    printed = command("run", path, *config, "--out", out, *CHEAP)
    assert checked[: checked.index("Column")] in printed
    assert "When was each measured?" in (out / "report.html").read_text()
    assert pd.read_csv(out / "tables/strongest.csv")["column"][0] == "age"
    assert load(out / "model").provenance_.labels.cause_of_interest == "stroke"

    new = written(data[["id", "age", "marker", "sex"]], tmp_path / "new.csv")
    command("predict", out / "model", new, *config, "--out", tmp_path / "risks.csv")
    assert len(pd.read_csv(tmp_path / "risks.csv")) == 2 * len(data)
    config += ["--out", tmp_path / "again"]
    assert "for stroke" in command("evaluate", path, tmp_path / "risks.csv", *config)
    command("validate", out / "model", path, *config)
    assert "for stroke" in (tmp_path / "again/report.html").read_text()
    command("retrain", path, *config[:2], "--store", tmp_path / "store", "--model", "cox")
    assert list(load(tmp_path / "store").feature_names_in_) == ["age", "marker", "sex"]


def test_the_bundled_cohort_is_checked_without_torch_or_kedro():
    code = (
        f"import sys, hazardformer; print(hazardformer.check({str(FLCHAIN)!r}));"
        "assert not {'torch', 'kedro', 'numba', 'matplotlib'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert row_of("circulatory death", done.stdout)[0] == "745"
