"""The words of a study, and its cause of interest, from the settings to the page and the form."""

import html

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import yaml
from support import CHEAP, command, people, refusal, written

from hazardformer import load, versions
from hazardformer.common.labels import StudyLabels
from hazardformer.plotting.figures import Plot
from hazardformer.production.calculator.description import Description
from hazardformer.resources import FLCHAIN, FLCHAIN_LABELS

MARKUP = r"<b>$\oops{$</b>"


def test_labels_come_from_the_file_and_the_settings(tmp_path, monkeypatch):
    drawn = {}
    draw = Plot.files

    def files(plot):
        drawn[plot.name] = plot
        return draw(plot) if plot.name == "attributions" else {f"{plot.name}.svg": b""}

    monkeypatch.setattr(Plot, "files", files)
    data = people(400).assign(sex=lambda d: 1 + (d["sex"] == "M"), smokes=lambda d: d["id"] % 2)
    pyreadstat.write_dta(
        data,
        str(path := tmp_path / "c.dta"),
        column_labels={"age": "Age at entry", "sex": "Sex"},
        variable_value_labels={"sex": {1: "f", 2: "m"}},
    )
    columns = {"AGE": {"unit": "years"}, "sex": {"levels": {2: "men"}}, "marker": {"label": MARKUP}}
    columns["smokes"] = {"levels": {0: False, 1: "daily"}}
    settings = {"columns": columns, "report": {"title": MARKUP, "population": "Adults of Leeds"}}
    (config := tmp_path / "s.yml").write_text(yaml.safe_dump(settings))
    command("run", path, "--out", tmp_path / "out", "--config", config, *CHEAP)

    page = (tmp_path / "out/report.html").read_text()
    assert f"<h1>{html.escape(MARKUP)}</h1>" in page
    assert MARKUP not in page
    for words in (
        "Population: Adults of Leeds.",
        "Sex = men",
        "smokes = daily",
        "daily against no",
    ):
        assert words in page
    assert page.count("Age at entry (years)") >= 3  # Table 1, and each cause's hazard ratios
    assert "Age at entry (years)" in drawn["attributions"].panels[0].labels
    assert "age" in set(pd.read_csv(tmp_path / "out/tables/characteristics.csv")["Covariate"])

    model = load(tmp_path / "out/model")
    assert model.provenance_.labels.population == "Adults of Leeds"
    fields = {field.name: field for field in Description.of(model).covariates}
    assert (fields["age"].label, fields["age"].unit) == ("Age at entry", "years")
    assert fields["sex"].choices == [("f", "f"), ("m", "men")]
    assert fields["smokes"].choices == [(0, "no"), (1, "daily")]


def test_every_covariate_of_the_bundled_cohort_has_a_label():
    labels = StudyLabels.checked(FLCHAIN_LABELS)
    assert list(labels.columns) == list(pd.read_csv(FLCHAIN, nrows=1))[3:]
    assert labels.column("kappa") == "Kappa free light chain (mg/dL)"
    assert labels.column("kappa (slope)") == "Kappa free light chain (slope)"


def test_causes_that_stay_apart_cannot_share_a_name():
    labels = StudyLabels(cause_names={1: "heart", 2: "heart"})
    labels.check(["heart", 3])
    with pytest.raises(ValueError, match="Causes 1, 2 are separate here"):
        labels.check([1, 2, 3])


def only_cause_1_is_predictable(n, seed=0):
    """The covariate foretells which people relapse early. Death, the commoner, comes to anyone."""
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    latent = np.c_[
        np.full(n, 6.0), random.exponential(40 / np.exp(1.5 * x)), random.random(n) * 0.01
    ]
    latent[random.random(n) > 0.2, 2] = np.inf
    outcome = {"time": latent.min(1) + 0.001, "event": latent.argmin(1)}
    return pd.DataFrame({"id": range(n), **outcome, "x": x})


@pytest.mark.usefixtures("no_figures")
def test_the_cause_of_interest_decides_the_model_and_leads_the_report(tmp_path):
    path = written(only_cause_1_is_predictable(1500), tmp_path / "c.csv")
    run = ["run", path, "--out", tmp_path / "out", *CHEAP, "--cause-name", "2=death"]
    assert "For cause 1, use Cox." in command(*run, "--cause", "1")
    assert load(tmp_path / "out/model").name == "cox"
    assert "For death, use the model with no covariates." in command(*run, "--cause", "Death")
    assert load(tmp_path / "out/model").name == "aalen_johansen"

    tables = tmp_path / "out/tables"
    assert pd.read_csv(tables / "at_a_glance.csv").iloc[0, 0] == "death"
    sheet = pd.read_excel(tables / "tables.xlsx", "cause_2_hazard_ratios")
    assert sheet.columns[0].endswith("for death")
    metrics = pd.read_csv(tmp_path / "out/metrics.csv")
    own = metrics.query("metric == 'integrated_brier' and cause == 2").set_index("model")["value"]
    summary = pd.read_csv(tables / "summary.csv").set_index("model")["value"]
    assert summary.to_dict() == pytest.approx(own.to_dict())
    assert "The causes are cause 1, death" in refusal(*run, "--cause", "stroke")


@pytest.mark.usefixtures("no_figures")
def test_promotion_is_decided_on_the_cause_of_interest(tmp_path):
    path = written(only_cause_1_is_predictable(3000), tmp_path / "c.csv")
    retrain = ["retrain", path, "--store", tmp_path / "store", "--workers", "1", "--horizons", "5"]
    command(*retrain, "--model", "cox", "--cause", "1")
    # Without covariates, a model is much worse for cause 1, and as good for cause 2.
    assert "In use: version 1" in command(*retrain, "--model", "aalen_johansen")
    assert "events of cause 2" in command(*retrain, "--cause", "2")
    assert versions(tmp_path / "store")["promoted"].tolist() == [True, False, True]
