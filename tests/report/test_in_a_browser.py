"""The report of each study design, and of a retraining, as a reader gets it in Chromium."""

import re

import numpy as np
import pytest
from support import people, written

from hazardformer import retrain, run
from hazardformer.cohort.simulation.panels import simulate_panel
from hazardformer.plotting import figures

SETTINGS = {
    "models": ["cox"],
    "validation": {"folds": 2},
    "evaluation": {"horizons": [5], "attribution_people": 20},
    "report": {"time_unit": "years"},
    "columns": {"age": {"label": "Age at entry", "unit": "years"}},
    "compute": {"workers": 1},
}


@pytest.fixture(autouse=True)
def only_open_figures(monkeypatch):
    """Draw only the SVG of the open figures. `test_page` draws the folded ones."""
    draw = figures.Plot.files
    blank = b'<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'
    for slow in ("pdf", "png"):
        monkeypatch.delitem(figures._FORMATS, slow)
    monkeypatch.setattr(
        figures.Plot,
        "files",
        lambda plot: draw(plot) if plot.has_png else {f"{plot.name}.svg": blank},
    )


def read(report, browser):
    """Check what every report owes its reader. Return each section's finding, and the open text."""
    page, requests, errors = browser
    page.goto(report.as_uri())
    titles = [title.partition(" ")[2] for title in page.locator("h2").all_inner_texts()]
    findings = page.locator("h2 + .finding strong").all_inner_texts()
    open_text = page.inner_text("body")
    assert len(open_text.split()) < 6559 / 2
    assert all(len(finding.split()) <= 35 for finding in findings)
    page.check("#unfold")
    assert not re.findall(r"\b(?:nan|None|inf)\b|\d\.\d{5,} years| [.,] ", page.inner_text("body"))
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for media, width in (("screen", 390), ("print", 672)):  # a phone, and A4 less its margins
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    assert (requests, errors) == ([page.url], [])
    return dict(zip(titles, findings, strict=True)), open_text


def test_a_weighted_cohort(tmp_path, browser):
    data = people(400)
    path = written(data.assign(w=np.where(data["sex"] == "M", 3, 1)), tmp_path / "c.csv")
    run(path, tmp_path / "out", **SETTINGS, cohort={"weight": "w"})
    findings, text = read(tmp_path / "out/report.html", browser)
    assert findings["Verdict"] == "Use Cox."
    assert "depend most on Age at entry" in findings["What matters to each cause"]
    kish = (1 + 2 * (data["sex"] == "M")).pipe(lambda w: w.sum() ** 2 / (w**2).sum())
    assert f"the effective sample size is {kish:.0f}" in text
    assert "the cohort is smaller than Riley's criteria ask" in text


def test_a_clustered_cohort_whose_model_works_only_in_women(tmp_path, browser):
    data = people(900).drop(columns="marker").assign(clinic=np.arange(900) % 45)
    men = data["sex"] == "M"
    data.loc[men, "age"] = np.random.default_rng(0).permutation(data["age"][men])
    cohort = {"cluster": "clinic", "by": ["sex"]}
    run(written(data, tmp_path / "c.csv"), tmp_path / "out", **SETTINGS, cohort=cohort)
    findings, text = read(tmp_path / "out/report.html", browser)
    assert findings["The cohort"].startswith("There were 900 people in 45 clusters")
    assert findings["Subgroups"] == "The accuracy of Cox differs by sex."
    assert findings["Subgroups"] in browser[0].inner_text("#section-1")
    assert "Robust intervals allow for 45 clusters" in text


def test_a_panel(tmp_path, browser):
    panel = simulate_panel(500, 7).cohort
    y = panel.y
    ill = y["time"].where(y["event"] == "dementia")
    data = panel.X[["x1"]].assign(well=y["last_well"], ill=ill, end=y["end"], died=1 * y["died"])
    cohort = {"time": "end", "event": "died", "last_well": "well", "first_ill": {"dementia": "ill"}}
    chosen = {"report": {"cause_of_interest": "dementia"}, "columns": {}, "cohort": cohort}
    run(written(data.reset_index(), tmp_path / "c.csv"), tmp_path / "out", **SETTINGS | chosen)
    findings, text = read(tmp_path / "out/report.html", browser)
    assert findings["How well each cause is predicted"].startswith("For dementia by")
    assert "Illness was seen only at visits" in text
    assert "Diagnosed and estimated incidence" in text


def test_a_promoted_version_with_drift(tmp_path, browser):
    settings = {name: SETTINGS[name] for name in ("report", "columns", "compute")}
    settings |= {"retraining": {"model": "cox", "margin": 0.2}, "evaluation": {"horizons": [5]}}
    data = people(1600)
    data.loc[1000:, "age"] += 8
    for rows in (1000, 1600):
        retrain(written(data[:rows], tmp_path / "c.csv"), tmp_path / "store", **settings)
    findings, text = read(tmp_path / "store/versions/2/report.html", browser)
    assert findings["Decision"] == "Version 2 is promoted, and is now in use."
    assert findings["Drift"].startswith("There is drift in the covariates")
    assert re.search("Drift in the covariates, among [^:]*: Age at entry", text)
