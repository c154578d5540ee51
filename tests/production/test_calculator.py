"""Both calculators in headless Chromium, used as a clinician would use them."""

import json
import re
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from dated_logs import DATED, dated_log
from playwright.sync_api import expect
from servers import behind_a_proxy, serving
from support import command, people, quick, refusal, written

from hazardformer import export, load, read_cohort, recalibrate, simulate
from hazardformer.cohort.new_people import remember_file
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.shared_baseline import events_by
from hazardformer.disclosure.shared_calculator import share_calculator
from hazardformer.disclosure.shared_equations import share_equations
from hazardformer.models.provenance import Score
from hazardformer.resources import FLCHAIN, FLCHAIN_LABELS
from hazardformer.validation.held_out import fit

MARKUP = "</script><b>x</b>"
MAN = {"age": 71, "sex": "M", "sample.yr": 1998, "kappa": 1.9, "lambda": 2, "flc.grp": 8, "mgus": 0}
YEARS = np.array([5, 10]) * 365.25


@pytest.fixture(scope="module")
def flchain(tmp_path_factory):
    """A folder with Cox's and Fine and Gray's models of flchain."""
    folder = tmp_path_factory.mktemp("flchain")
    cohort = read_cohort(FLCHAIN)
    plain = quick("cox", plain=True)
    for name, model in {
        "cox": quick("cox"),
        "fine_gray": quick("fine_gray"),
        "plain": plain,
    }.items():
        model.fit(cohort.X, cohort.y)
        model.horizons_ = [365.25, *YEARS]
        named = FLCHAIN_LABELS["columns"] | {"lambda": {"label": MARKUP}}
        model.provenance_.labels = StudyLabels.checked(FLCHAIN_LABELS | {"columns": named})
        model.save(folder / name)
    return folder


@pytest.fixture
def address(tmp_path):
    """Give the address of a model's calculator: exported, or served behind a proxy."""
    with ExitStack() as stack:

        def of(folder, kind):
            if kind == "exported":
                export(folder, tmp_path / "calculator.html")
                return (tmp_path / "calculator.html").as_uri()
            client = stack.enter_context(serving(folder))
            return stack.enter_context(behind_a_proxy(client, "/tools/risk"))

        yield of


def enter(page, values):
    """Fill in fields by their labels, and calculate."""
    for label, value in values.items():
        field = page.get_by_label(re.compile(f"^{re.escape(label).replace('/', '.')}")).last
        if isinstance(value, list):
            field.select_option(label=value[0])
        else:
            field.fill(str(value))
    page.get_by_role("button", name="Calculate").click()
    expect(page.locator("#message")).not_to_contain_text("Calculating", timeout=30_000)


def shown(page, selector="#risks b"):
    """Return the percentages that are in view, as risks."""
    texts = page.locator(f"{selector}:visible").all_inner_texts()
    return [float(number) / 100 for text in texts for number in re.findall(r"([\d.]+)%", text)]


def agrees(risks):
    """Match risks within 0.1 point, although the page rounds them."""
    return pytest.approx(np.ravel(risks), abs=0.001)


def sheets(page):
    return len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter")))


@pytest.mark.parametrize(
    ("kind", "width"), [("served", 1280), ("served", 360), ("exported", 1280), ("exported", 360)]
)
def test_a_clinician_compares_two_risks_and_goes_back(flchain, address, browser, kind, width):
    page, requests, errors = browser
    model = load(flchain / "cox")
    url = address(flchain / "cox", kind)
    page.set_viewport_size({"width": width, "height": 740})
    page.goto(url)
    expect(page.locator("header")).to_contain_text("Olmsted County, Minnesota, aged 50 or more")
    labels = page.locator("#person label").all_inner_texts()
    assert labels[:3] == ["Age (years)", "Sex", "Year of the blood sample"]

    typed = {"Age": 71, "Sex": ["male"], "Year": 1998, "Kappa": "1,9", MARKUP: 2, "Free": 8}
    enter(page, typed | {"Monoclonal": ["no"], "Risks within": "5, 10"})
    expect(page.locator("#result h2").last).to_be_in_viewport()
    expect(page.get_by_text("Unknown: Serum creatinine.")).to_be_visible()
    assert "creatinine" not in page.locator("#reasons").inner_text()
    averaged = shown(page)

    page.get_by_label("Serum").fill("1.6")
    expect(page.get_by_text("A value has changed")).to_be_visible()
    enter(page, {})
    man = pd.DataFrame([MAN | {"creatinine": 1.6}])
    assert shown(page) == agrees(model.predict_risk(man, YEARS))
    assert shown(page, "#risks tbody .earlier") == averaged
    expect(page.get_by_text("Serum creatinine from unknown to 1.6 mg/dL")).to_be_visible()
    if kind == "served":
        limits = np.stack(model.predict_risk_interval(man, YEARS), axis=-1)
        assert shown(page, "#risks .limits") == agrees(limits)
    page.get_by_role("button", name="Other death").click()
    label, *_, share = page.locator("#reasons tr").first.inner_text().split()
    expected = model.explain(man, 3, YEARS[-1])["age"].item()
    assert (label, float(share) / 100) == ("Age", pytest.approx(expected, abs=0.001))
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert sheets(page) == 1

    page.get_by_role("button", name="New person").click()
    assert (page.get_by_label("Serum").input_value(), shown(page)) == ("", [])
    page.go_back()
    expect(page.get_by_label("Serum")).to_have_value("1.6")
    page.go_back()
    expect(page.get_by_label("Serum")).to_have_value("")
    page.reload()
    assert (page.get_by_label("Kappa").input_value(), shown(page)) == ("1,9", averaged)
    assert (set(requests), errors) == ({url}, [])


def test_wrong_values_get_no_risk_and_unusual_ones_a_caution(flchain, address, browser):
    page, _, errors = browser
    page.goto(address(flchain / "cox", "exported"))
    for label, text, remark, has_risks in [
        ("Age", "710", "impossible", False),
        ("Age", "-71", "impossible", False),
        ("Age", "7o", "Give a number", False),
        ("Age", "36", "outside the study's range of 50 to", True),
        ("Kappa", "13", "Check that it is in mg/dL", True),
        ("Serum", "88", "Check the value and its unit", False),
        ("Risks within", "0", "above 0", False),
        ("Risks within", "50", "up to 10 years", False),
        ("Risks within", "5, 50", "longer times are left out", True),
    ]:
        enter(page, {label: text})
        field = page.get_by_label(re.compile(f"^{label}"))
        expect(field).to_have_accessible_description(re.compile(remark))
        assert bool(shown(page)) == has_risks
        if has_risks:
            expect(page.locator("#result")).to_contain_text(remark)
        field.fill("")
    hint = page.get_by_text("If empty:").inner_text().partition("If empty: ")[2]
    for text, headings in {
        hint: ["1 year", "5 years", "10 years"],
        "5,10": ["5 years", "10 years"],
        "2,5": ["2.5 years"],
        "6, 18 months": ["6 months", "18 months"],
        "1,825 days": ["1825 days"],
    }.items():
        enter(page, {"Risks within": text})
        assert page.locator("#risks thead th").all_inner_texts()[1:] == headings
    assert not errors


def test_the_exported_risks_are_those_of_predict(flchain, address, browser, tmp_path):
    page, _, errors = browser
    new = pd.read_csv(FLCHAIN).sample(100, random_state=0).drop(columns=["time", "event"])
    blank = np.random.default_rng(0).uniform(size=new.shape) < 0.1
    new = new.mask(blank & (new.columns != "id"))
    type_in = """async (people) => {
      document.getElementById("as-missing").checked = true;
      const risks = [];
      for (const person of people) {
        for (const input of document.querySelectorAll("#person [data-key]"))
          input.value = person[input.dataset.key.slice(2)] ?? "";
        document.querySelector("form").requestSubmit();
        await new Promise((done) => setTimeout(done));
        const cells = document.querySelectorAll("#result:not([hidden]) #risks b");
        risks.push(...[...cells].map((cell) => cell.textContent.replace(/[<>%]/g, "") / 100));
      }
      return risks;
    }"""
    for name in ("cox", "fine_gray", "plain"):
        out = tmp_path / f"{name}.csv"
        command("predict", flchain / name, written(new, tmp_path / "new.csv"), "--out", out)
        page.goto("about:blank")
        page.goto(address(flchain / name, "exported"))
        risks = page.evaluate(type_in, json.loads(new.to_json(orient="records")))
        assert risks == agrees(pd.read_csv(out)["risk"])
    assert not errors


def test_both_average_over_an_empty_field_alike(flchain, address, browser):
    page, _, _ = browser
    risks = []
    for kind in ("served", "exported"):
        page.goto(address(flchain / "fine_gray", kind))
        enter(page, {"Age": 80, "Year": 1996, "Kappa": 1, MARKUP: 1, "Free": 3})
        risks.append(shown(page))
    assert risks[1] == pytest.approx(risks[0], abs=0.0011)


def test_delayed_entry_is_given_as_dates(address, browser, tmp_path):
    page, _, errors = browser
    data = people(600)
    born = pd.Timestamp("2010-01-01") - pd.to_timedelta((data["age"] * 365.25).round(), "D")
    entered = pd.Timestamp("2010-01-01") + pd.to_timedelta(data["id"], "D")
    left = entered + pd.to_timedelta(np.ceil(data["time"] * 365.25) + 1, "D")
    dated = data[["id", "event", "sex"]].assign(born=born, entered=entered, left=left)
    cohort = read_cohort(dated, time="left", entry="entered", origin="born")
    model = fit(quick("cox"), cohort, cohort.causes)
    remember_file(model.preprocessor_, cohort)
    model.provenance_.labels = StudyLabels(time_unit="days", smallest_cell=1)
    model.save(tmp_path / "model")
    age = (pd.Timestamp("2020-06-30") - pd.Timestamp("1950-02-01")).days
    expected = model.predict_risk(pd.DataFrame({"sex": ["M"]}), [730.5, YEARS[0]], entry=age)
    for kind in ("served", "exported"):
        page.goto(address(tmp_path / "model", kind))
        typed = {"sex": ["M"], "born": "1950-02-01", "entered": "2020-06-30"}
        enter(page, typed | {"Risks within": "2, 5"})
        assert shown(page) == agrees(expected)
        for wrong in ("1949-01-01", "2020-02-30", "", "70"):
            enter(page, {"entered": wrong})
            assert shown(page) == []
        enter(page, {"entered": "1990-01-01"})
        expect(page.locator("#result")).to_contain_text("counts as its earliest entry")
    assert not errors


def test_visits_and_records_can_be_added_freely(address, browser, tmp_path):
    page, _, errors = browser
    drawn = simulate(300, "markers")
    model = quick("cox").fit(drawn.X, drawn.y, drawn.visits, [5, 10])
    model.save(tmp_path / "visits")
    page.goto(address(tmp_path / "visits", "served"))
    visits = pd.DataFrame(
        {"visit_time": [1, 4, 9], "drifting": [0, 1, 2], "flaring": 1, "noise": 0}
    )
    for number, visit in enumerate(visits.to_numpy()):
        for field, value in zip(
            page.locator(f"[data-visit='{number}'] input").all(), visit, strict=True
        ):
            field.fill(str(value))
        page.get_by_role("button", name="Add a visit").click()
    page.get_by_role("button", name="Remove this visit").nth(1).click()
    enter(page, {"x1": 0.5, "x2": 0, "Predict from": 10, "Risks within": 4})
    X = pd.DataFrame({"id": [1], "x1": 0.5, "x2": 0})
    assert shown(page) == agrees(model.predict_risk(X, [4], visits.drop(1).assign(id=1), 10))
    page.get_by_label("Time since entry").nth(0).fill("0.1")
    page.get_by_label("Time since entry").nth(1).fill("0.8")
    enter(page, {})
    expect(page.locator("#result")).to_contain_text("Check that the times are in")
    enter(page, {"Time since entry": 11, "noise": 0})
    assert shown(page) == []

    log = dated_log(300)
    cohort = read_cohort(log.dated_people, log.dated_records, landmark=[200, 0, 400], **DATED)
    model = fit(quick("cox"), cohort, cohort.causes)
    model.save(tmp_path / "records")
    page.goto(address(tmp_path / "records", "served"))
    entered = log.dated_people["entered"][0]
    lines = log.dated_records.query("id == 1").drop(columns="id").to_csv(index=False)
    day = (entered + pd.Timedelta(days=333)).date()
    typed = {"age": 66, "Date of entry": entered.date(), "Predict from": day, "Records": lines}
    enter(page, typed | {"Risks within": "300 days", "Time since": 100, "Value": "150,5"})
    added = pd.DataFrame({"id": [1], "time": 100, "code": "Na", "value": 150.5})
    X = pd.DataFrame({"id": [1], "age": 66})
    assert shown(page) == agrees(model.predict_risk(X, [300], pd.concat([log.records, added]), 333))
    assert sheets(page) == 1
    enter(page, {"Records": "-50, diabetes\n0, flu"})
    expect(page.locator("#result")).to_contain_text("does not use these codes: flu")
    assert "Na" not in page.locator("#reasons").inner_text()
    enter(page, {"Records": "\n0, Na, 1400"})
    expect(page.get_by_text("Line 2: This is impossible")).to_be_visible()
    assert not errors


def test_an_open_page_notices_a_new_model_and_a_long_form_prints(address, browser, tmp_path):
    page, _, _ = browser
    data = people(300)
    quick("cox").fit(data[["age"]], data).save(tmp_path)
    page.goto(address(tmp_path, "served"))
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 60))).add_prefix(
        "A long name, no. "
    )
    quick("cox", penalty=50).fit(wide.assign(age=data["age"]), data).save(tmp_path)
    enter(page, {"age": 70})
    expect(page.get_by_text("The model in use has changed")).to_be_visible()
    page.reload()
    enter(page, {})
    enter(page, {"age": 95})
    expect(page.get_by_text("age from 70 to 95")).to_be_visible()
    assert sheets(page) == 1


def test_an_exported_page_holds_no_more_than_the_published_tables(address, browser, tmp_path):
    page, _, _ = browser
    data = people(400).assign(transplant=lambda d: (d.index < 3).astype(int))
    data.loc[10:16, "region"] = "Rockall"
    data["time"] += np.random.default_rng(0).uniform(size=len(data)) / 100
    cohort = read_cohort(data)
    model = fit(quick("cox"), cohort, cohort.causes)
    model.provenance_.labels = StudyLabels(smallest_cell=10)
    model.save(tmp_path / "model")
    printed = command("export", tmp_path / "model", "--out", tmp_path / "c.html")
    assert "region, transplant that fewer than 10 people have" in printed.replace(" and", ",")
    assert "Rockall" not in (tmp_path / "c.html").read_text()

    (published,) = share_equations({"cox": model}, cohort, model.horizons_, 10)
    equation = share_calculator(model).equation
    covariates = equation["covariates"]
    held = [c for own in covariates for term in own["terms"] for c in term["coefficients"]]
    assert held == published.terms["coefficient"].tolist()
    assert {own["name"]: set(own["likely"]) for own in covariates}["transplant"] == {0}
    times = np.array(equation["times"])
    assert not np.isin(times, data["time"]).any()
    at_horizons = published.baseline[published.baseline["time"].isin(model.horizons_)]
    hazards = np.array(equation["hazards"])
    np.testing.assert_allclose(
        hazards[:, np.isin(times, model.horizons_)].ravel(), at_horizons["cumulative_hazard"]
    )
    # Where a cause's hazard changes its rate, no step of its few events stands out by itself.
    ends = np.array(equation["step_ends"])
    for own, events in zip(hazards, events_by(model, times), strict=True):
        bends = np.flatnonzero(abs(np.diff(np.diff(own) / np.diff(times))) > 1e-9) + 1
        between = np.diff(events[bends[np.isin(times[bends], ends)]])
        assert len(between)
        assert (between[between > 0] >= 9.5).all()

    page.goto((tmp_path / "c.html").as_uri())
    enter(page, {"transplant": ["another value"]})
    expect(page.get_by_text("Too few people in the study")).to_be_visible()
    assert shown(page) == []


def test_a_small_cohort_gets_only_the_horizons_that_are_accurate(address, browser, tmp_path):
    page, _, errors = browser
    data = people(400)
    model = quick("cox").fit(data[["age", "marker"]], data)
    model.save(tmp_path / "model")
    assert "gives risks only within" in export(tmp_path / "model", tmp_path / "c.html")
    page.goto((tmp_path / "c.html").as_uri())
    person = {"age": 85, "marker": 2}
    enter(page, person)
    offered = [float(text) for text in page.locator("#risks thead th").all_inner_texts()[1:]]
    expected = model.predict_risk(pd.DataFrame([person]), offered).ravel()
    assert shown(page) == pytest.approx(expected, abs=0.005)
    assert page.locator("#result svg").count() == 0
    enter(page, {"Risks within": offered[0]})
    assert shown(page) == pytest.approx(expected[:: len(offered)], abs=0.005)
    enter(page, {"Risks within": offered[0] / 2})
    expect(page.get_by_text("gives risks only for these times")).to_be_visible()
    assert (shown(page), errors) == ([], [])


def test_delayed_entry_gets_only_the_ages_that_are_accurate(address, browser, tmp_path):
    page, _, errors = browser
    random = np.random.default_rng(0)
    entry = random.normal(70, 6, 1500)
    lived = random.exponential(8, 1500)
    y = pd.DataFrame({"entry": entry, "time": entry + lived.clip(max=6), "event": 1 * (lived < 6)})
    X = pd.DataFrame({"x": random.normal(size=1500)})
    model = quick("cox").fit(X, y)
    model.save(tmp_path / "model")
    page.goto(address(tmp_path / "model", "exported"))
    answered = []
    for age in (52, 58, 68, 74, 84, 90):
        enter(page, {"Age or time": age, "x": 1, "Risks within": 2})
        if risks := shown(page):
            answered.append(age)
            expected = model.predict_risk(pd.DataFrame({"x": [1]}), [2], entry=age).ravel()
            assert risks == pytest.approx(expected, abs=0.005)
    assert {68, 74} <= set(answered) <= {58, 68, 74, 84}
    expect(page.get_by_text("This page gives risks only from")).to_be_visible()
    assert not errors

    quick("cox").fit(X[:60], y[:60]).save(tmp_path / "model")
    message = refusal("export", tmp_path / "model", "--out", tmp_path / "c.html")
    assert "more than 0.5 percentage points" in message
    assert "--smallest-cell 1" in message


def test_the_page_says_what_validation_did_not_show(flchain, address, browser, tmp_path):
    page, _, _ = browser
    model = load(flchain / "cox")
    model.provenance_.design = "cross-validation"
    model.provenance_.scores = [
        Score(metric="auc", cause=cause, time=YEARS[-1], value=0.62, lower=lower, upper=0.8)
        for cause, lower in zip(model.causes_, [0.55, 0.49, 0.55], strict=True)
    ]
    model.save(tmp_path / "model")
    page.goto(address(tmp_path / "model", "served"))
    weak = model.provenance_.labels.cause(model.causes_[1])
    expect(page.locator("header")).to_contain_text(f"beat chance: for {weak}, the test")
    for horizon, cautions in [(10, 0), (12, 1)]:
        enter(page, {"Age": 70, "Risks within": horizon})
        expect(page.locator("#result").get_by_text("tested only up to 10")).to_have_count(cautions)


def test_export_refuses_what_has_no_equation_that_may_be_published(tmp_path):
    data = people(200)
    rare = data.assign(event=data["event"].mask(data.index < 3, 3))
    drawn = simulate(200, "markers")
    cox = quick("cox").fit(data, data)
    for model, reason in [
        (quick("aalen_johansen").fit(data, data), "Only Cox and Fine-Gray"),
        (recalibrate(cox, data, data), "recalibrated"),
        (quick("cox").fit(drawn.X, drawn.y, drawn.visits, 10), "visits or records"),
        (quick("cox").fit(rare, rare), "fewer than 5 events"),
    ]:
        model.save(tmp_path / "model")
        message = refusal("export", tmp_path / "model", "--out", tmp_path / "c.html")
        assert reason in message
        assert "hazardformer serve" in message
    cox.save(tmp_path / "model")
    (tmp_path / "c.html").write_text("mine")
    assert "would replace" in refusal("export", tmp_path / "model", "--out", tmp_path / "c.html")
