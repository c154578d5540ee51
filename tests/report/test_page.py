"""The report as its readers get it: in a browser, on paper, and in a spreadsheet."""

import csv
import hashlib
import re
import zipfile
from html import unescape
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import CHEAP, QUICK, command, people, written

from hazardformer import load, run
from hazardformer.common.jobs import Compute
from hazardformer.plotting import figures
from hazardformer.plotting.palette import INK, distinct_looks
from hazardformer.plotting.panels import Bars, Curves, Line
from hazardformer.report.model_labels import model_label
from hazardformer.report.output_names import NAMES
from hazardformer.report.page import Page, ReportTable, Section

AWKWARD = ["<script>alert(1)</script>", "=1+1", "$a_b$", "${x}", "возраст", "年齢", "_first"]
BELL = "a\x07b"
CAUSES = {0: "censored", 1: AWKWARD[0], 2: AWKWARD[1], 3: "$a_b$ ${x} смерть 死亡"}
SECTIONS = [
    "Verdict",
    "The cohort",
    "How well each cause is predicted",
]


def svgs(out):
    """Return each figure by its name, whether it is open on the page or folded."""
    files = [*(out / "figures").iterdir(), *zipfile.Path(out / "figures/supplement.zip").iterdir()]
    return {file.stem: file.read_text("utf-8") for file in files if file.suffix == ".svg"}


def svg_texts(svg):
    return {text.strip() for text in ElementTree.fromstring(svg).itertext()}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    data = people(300)
    data.loc[:7, "event"] = 3
    data.loc[:7, "time"] = 1.5
    noise = np.random.default_rng(0).normal(size=(300, 3)).round(2)
    data = data.assign(id="person" + data["id"].astype(str), event=data["event"].map(CAUSES))
    data = pd.concat([data, pd.DataFrame(noise)], axis=1).set_axis(
        ["id", "time", "event", *AWKWARD], axis=1
    )
    settings = {
        "models": ["transformer", "cox"],
        "validation": {"folds": 2},
        "evaluation": {"horizons": [8], "attribution_people": 20},
        "report": {"time_unit": "weeks"},
        "compute": {"workers": 1},
    }
    data[BELL] = np.random.default_rng(1).choice(["x\x1b", "y"], 300)
    settings |= {"cohort": {"by": [BELL]}, "questions": {"thresholds": [0.3]}}
    with pytest.MonkeyPatch.context() as patch:
        for slow in ("pdf", "png"):
            patch.delitem(figures._FORMATS, slow)
        run(written(data, folder / "cohort.csv"), folder / "out", **QUICK | settings)
    return folder / "out"


def test_it_opens_offline_without_an_error_and_shows_text_as_text(out, browser):
    page, requests, errors = browser
    page.goto((out / "report.html").as_uri())
    assert (requests, errors) == ([page.url], [])
    page.check("#unfold")
    assert [title[3:] for title in page.locator("h2").all_inner_texts()][:3] == SECTIONS
    assert page.locator("script").count() == 0
    assert set(AWKWARD) <= {cell.split(" = ")[0] for cell in page.locator("td").all_inner_texts()}
    assert set(list(CAUSES.values())[1:]) <= set(page.locator("h3").all_inner_texts())
    plots = page.locator("figure.plot").count()
    assert plots == page.locator("figure.plot .reading").count() == len(svgs(out))
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 672, "height": 900})  # A4, less its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 672


def test_a_phone_hides_no_column_and_shrinks_no_figure(out, browser):
    page = browser[0]
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((out / "report.html").as_uri())
    page.check("#unfold")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    hiding = "[...document.querySelectorAll('.wide')].filter(e => e.scrollWidth > e.clientWidth)"
    assert page.evaluate(f"{hiding}.length") == 0
    assert page.evaluate("[...document.images].every(image => image.width >= image.naturalWidth)")


def test_tables_and_methods_paste_as_text(out, browser):
    page = browser[0]
    page.goto((out / "report.html").as_uri())
    page.check("#unfold")
    for table in page.locator("table").all_inner_texts():
        rows = [row.split("\t") for row in table.strip("\n").split("\n")]
        assert len(set(map(len, rows))) == 1
        assert all(row[0] for row in rows)
    assert "[TRIPOD" not in page.inner_text("main")


def test_the_first_sentence_the_table_and_the_folder_name_one_model(out):
    name = load(out / "model").name
    page = (out / "report.html").read_text()
    assert pd.read_csv(out / "tables/summary.csv")["model"][0] == name
    assert model_label(name) in unescape(re.search("<strong>(.*?)</strong>", page)[1])


def test_every_file_is_declared_and_every_figure_is_valid(out):
    for folder, patterns in NAMES.items():
        for path in (out / folder).glob("[!.]*"):
            assert any(map(path.match, patterns)), path
    assert all(map(svg_texts, svgs(out).values()))
    assert "a b: y" in svg_texts(svgs(out)["cause_1_subgroups"])


def test_figures_show_users_text_and_unit(out):
    assert set(AWKWARD) <= svg_texts(svgs(out)["attributions"])
    assert {*list(CAUSES.values())[1:], "Time (weeks)"} <= svg_texts(svgs(out)["incidence"])


def test_a_figure_is_saved_for_a_journal():
    files = figures.Plot("a", "", "", [Bars("", "", ["age"], [1], "black")]).files()
    assert files["a.pdf"].startswith(b"%PDF")
    assert b"/FontFile2" in files["a.pdf"]  # TrueType, embedded
    assert files["a.png"].startswith(b"\x89PNG")


@pytest.mark.parametrize("across", [1, 2, 3])
def test_panels_and_their_labels_stay_apart_and_inside_a_figure(across):
    line = Line("a model", INK, [0, 1000], [0, 0.5])
    panels = [
        Curves("Two\nlines", "Time", "Risk", [line], marks=[0, 1000], at_risk={"All": ["90", "8"]}),
        Bars("", "Shift", ["a rather long name", "b"], [1, 2], "black"),
        Curves("", "x", "y", [line], "diagonal"),
    ]
    figure = figures.Plot("a", "", "", panels, across, stamp="simulated").figure()
    boxes = [part.get_tightbbox() for part in (*figure.axes, *figure.legends, *figure.texts)]
    assert len(boxes) == 5
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.get_points())


def test_a_model_keeps_its_colour(out):
    drawn = svgs(out)
    for name in ("cause_1_scores", "cause_2_calibration", "cause_2_effects"):
        assert "#d55e00" in drawn[name]
    assert ("#d55e00" in drawn["attributions"]) != ("#d55e00" in drawn["other_attributions"])
    assert "#d55e00" not in drawn["incidence"]


def test_causes_differ_in_a_grey_print():
    assert len({look.dash for look in distinct_looks(5)}) == 5
    assert len(set(distinct_looks(20))) == 20


def test_what_is_open_is_about_one_model_and_the_rest_prints_on_request(out, browser):
    page = browser[0]
    page.goto((out / "report.html").as_uri())
    recommended = model_label(load(out / "model").name)
    shown = page.locator("td[data-column=Model]:visible").all_inner_texts()
    assert set(shown) == {recommended}
    captions = page.locator("figcaption:visible").all_inner_texts()
    assert not [caption for caption in captions if re.match(r"\w+ S\d", caption)]
    assert len(page.inner_text("body").split()) < 6559 / 2
    short = len(page.pdf())
    page.check("#unfold")
    assert len(page.pdf()) > 1.5 * short
    page.emulate_media(media="print")
    assert page.locator("figure:visible").count() == page.locator("figure").count() > len(captions)
    long_notes = [note for note in page.locator(".reading").all_inner_texts() if len(note) > 140]
    assert len(long_notes) == len(set(long_notes))


def test_spreadsheets_get_text_and_no_formula(out):
    book = openpyxl.load_workbook(out / "tables/tables.xlsx")
    cells = [cell for sheet in book for row in sheet for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s"}
    assert {AWKWARD[0], "=1+1", "年齢"} <= {cell.value for cell in cells}
    assert book["characteristics"]["A"][-1].value.startswith("Cells are the median")
    path = out / "tables/attributions.csv"
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig") as file:
        names = {row["covariate"] for row in csv.DictReader(file)}
    assert names == {f"'{name}" if name[0] == "=" else name for name in [*AWKWARD, BELL]}


def test_it_holds_no_id_and_describes_no_small_group(out):
    drawn = "".join(svgs(out).values())
    assert not any(
        f"person{n}" in drawn + (out / "report.html").read_text() for n in range(101, 401)
    )
    table = pd.read_csv(out / "tables/characteristics.csv")
    assert CAUSES[3] not in table
    assert table["All"][0] == "300"
    assert not any("id" in pd.read_csv(path) for path in out.glob("tables/*.csv"))
    assert "id" in pd.read_csv(out / "confidential/people.csv")
    assert pd.read_csv(out / "tables/binned_residuals.csv")["events"].min() >= 10


def test_the_cohort_and_the_methods_are_those_of_the_run(out):
    data = pd.read_csv(out.parent / "cohort.csv")
    page = (out / "report.html").read_text()
    age = data.loc[data["event"] == "censored", AWKWARD[0]].quantile([0.5, 0.25, 0.75])
    shown = pd.read_csv(out / "tables/characteristics.csv", index_col=0).loc[AWKWARD[0], "Censored"]
    assert shown == "{:.3g} ({:.3g} to {:.3g})".format(*age)
    assert pd.read_csv(out / "tables/missing_values.csv")["missing"].tolist() == [
        data["=1+1"].isna().sum()
    ]
    assert hashlib.sha256((out.parent / "cohort.csv").read_bytes()).hexdigest() in page
    for words in (
        "2-fold cross-validation",
        "2 chains",
        "by 8 weeks",
        "TRIPOD+AI items",
    ):
        assert words in page


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(("causes", "covariates"), [(1, 1), (8, 3), (2, 70)])
def test_other_shapes_of_cohort(causes, covariates, tmp_path):
    random = np.random.default_rng(0)
    data = people(400)[["time", "event"]]
    data["event"] = (data["event"] > 0) * random.integers(1, causes + 1, 400)
    data = data.join(pd.DataFrame(random.normal(size=(400, covariates))).add_prefix("x"))
    command(
        "run",
        written(data, tmp_path / "c.csv"),
        "--out",
        tmp_path,
        *CHEAP,
        "--cause-name",
        "1=${flu}",
    )
    page = (tmp_path / "report.html").read_text()
    assert page.count("Brier score and AUC over time: ") == 2 * causes  # a caption and an alt
    assert "<h3>${flu}</h3>" in page
    assert ("Scroll within the table" in page) == (covariates > 48)


def test_a_long_table_prints_whole(browser):
    table = ReportTable("long", "Long", pd.DataFrame({"row": range(200)}))
    html = Page("", "", [Section("", [table])], pd.DataFrame()).render(Compute(workers=1))[0]
    page = browser[0]
    page.set_content(html)
    page.emulate_media(media="print")
    assert page.locator("tbody tr:visible").count() == 200
    assert page.locator(".wide").evaluate("box => box.scrollHeight == box.clientHeight")
