"""What the sections on effects and equations publish."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import people, quick, written

from hazardformer import CauseSpecificCox, cox_analysis, load, read_cohort, run
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.shared_effects import share_effects
from hazardformer.disclosure.shared_equations import share_equations
from hazardformer.explanation.contrasts import values_to_try
from hazardformer.explanation.equation import coefficients
from hazardformer.explanation.importance import Importance, find_importance
from hazardformer.explanation.what_if import ExplainedPeople
from hazardformer.models import FineGray
from hazardformer.plotting.figures import Plot
from hazardformer.report.effects_section import effects_section
from hazardformer.report.equations_section import equation_parts
from hazardformer.report.page import ReportTable
from hazardformer.validation.subgroups import as_levels

ALONE = Compute(workers=1)


def parts(section, kind):
    return {part.name: part for part in section if isinstance(part, kind)}


def effects(importance, cox, smallest=5):
    """Return the section on effects, for a cohort with two causes."""
    findings = SimpleNamespace(
        labels=StudyLabels(smallest_cell=smallest),
        effects=share_effects(importance, cox, smallest),
        scores=SimpleNamespace(
            numbered_causes={1: 1, 2: 2}, featured=1, first="cox", ranked=["cox", "deephit"]
        ),
        methods=SimpleNamespace(design=SimpleNamespace(panel=False)),
    )
    return effects_section(findings)


def equation(model, cohort, horizons, smallest=5):
    """Return the tables of a model's equation, which are none if they may not be shared."""
    shared = share_equations({"it": model}, cohort, horizons, smallest)
    labels = StudyLabels(smallest_cell=smallest)
    return parts((part for own in shared for part in equation_parts(own, labels)), ReportTable)


@pytest.fixture(scope="module")
def findings():
    data = people(500)
    random = np.random.default_rng(1)
    data["income"] = random.normal(50_000, 18_000, 500).round()
    data.loc[:1, "region"] = "Atlantis"
    data.loc[2:8, "region"] = "Lilliput"
    cohort = read_cohort(data)
    models = {name: quick(name).fit(cohort.X, cohort.y) for name in ("deephit", "cox")}
    return (
        find_importance(models, cohort, 8, 40, 0, ALONE),
        cox_analysis(cohort.X, cohort.y),
        cohort,
    )


def test_figures_and_tables_of_one_name_agree(findings):
    section = effects(*findings[:2])
    table = parts(section, ReportTable)["cause_1_hazard_ratios"].shown
    plots = parts(section, Plot)
    cells = table.set_index(table["Covariate"] + "\n" + table["Compared"])["Hazard ratio"]
    assert len(plots["cause_1_effects"].panels) == 5
    for panel in plots["cause_1_effects"].panels:
        (line,) = (line for line in panel.lines if "Cox" in line.label)
        assert line.label == "Unpenalised Cox"
        np.testing.assert_allclose(line.y, float(cells[panel.title].split()[0]), atol=0.005)
    assert {"sex\nM against F", "income\n60,000 against 40,000"} <= set(cells.index)
    assert "Cause 1: Cox" in [panel.title for panel in plots["attributions"].panels]


def test_risk_against_a_value_is_the_mean_of_the_models_risks():
    cohort = read_cohort(people(150))
    model = CauseSpecificCox().fit(cohort.X, cohort.y)
    curves = find_importance({"cox": model}, cohort, 8, 150, 0, ALONE).curves
    own = curves.query("cause == 1 and covariate == 'age'").set_index("value")["risk"]
    assert own[70] == pytest.approx(model.predict_risk(cohort.X.assign(age=70), [8])[:, 0].mean())


@pytest.mark.parametrize(("smallest", "shown"), [(5, True), (10, False)])
def test_no_rare_level_is_shown(findings, smallest, shown):
    importance, cox, cohort = findings
    section = effects(importance, cox, smallest)
    model = CauseSpecificCox().fit(cohort.X, cohort.y)
    shown_parts = [*section, *equation(model, cohort, [8], smallest).values()]
    tables = [
        t
        for part in parts(shown_parts, ReportTable).values()
        for t in (part.shown, part.data)
        if t is not None
    ]
    published = [table.to_csv() for table in (*tables, *section.files.values())]
    published += [str(p.texts) for plot in parts(section, Plot).values() for p in plot.panels]
    published += [repr(part) for part in shown_parts]
    text = " ".join(published)
    assert ("Lilliput" in text) == shown
    assert not any(word in text for word in ("Atlantis", "(other)"))


def test_a_cause_with_few_events_has_no_ratios_and_no_baseline():
    data = people(300)[["time", "event", "age"]]
    data.loc[:3, "event"] = 3
    cox = cox_analysis(data, data)
    assert set(cox.hazard_ratios["cause"]) == {1, 2, 3}
    assert set(share_effects(Importance(), cox, 5).hazard_ratios["cause"]) == {1, 2}
    model = CauseSpecificCox().fit(data, data)
    assert not equation(model, read_cohort(data), [8])


def test_the_baseline_does_not_tell_when_single_events_happened():
    data = people(400)[["time", "event", "age"]]
    data["event"] = data["event"].mask(data["event"] == 2, 0)
    data.loc[:6, ["time", "event"]] = [[time, 2] for time in (0.3, 1, 2, 2.2, 4, 6, 7.7)]
    model = CauseSpecificCox().fit(data, data)
    table = equation(model, read_cohort(data), [8])
    own = table["it_baseline"].data.query("cause == 2")
    np.testing.assert_allclose(
        own["cumulative_hazard"], own["time"] / 8 * own["cumulative_hazard"].max()
    )


def test_two_horizons_with_few_events_between_them_give_the_baseline_no_step():
    data = people(400)[["time", "event", "age"]]
    data["event"] = data["event"].mask(data["event"] == 2, 0)
    data.loc[:11, ["time", "event"]] = [[time, 2] for time in [*np.linspace(0.1, 1.9, 10), 5, 5]]
    model = CauseSpecificCox().fit(data, data)
    table = equation(model, read_cohort(data), [4, 6, 8])
    own = table["it_baseline"].data.query("cause == 2 and time >= 2")
    rate = np.diff(own["cumulative_hazard"]) / np.diff(own["time"])
    assert rate.max() == pytest.approx(rate[0])  # no rise where those two came
    assert not equation(model, read_cohort(data), [0.4])


def test_the_equation_holds_where_one_cause_occurs_early():
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    times = random.exponential(np.exp(-x), (2, 3000)) ** [[4], [0.7]] * [[100], [8]]
    data = pd.DataFrame({"time": times.min(0), "event": times.argmin(0) + 1, "x": x})
    data.loc[data["time"] > 100, ["time", "event"]] = 100, 0
    model = CauseSpecificCox().fit(data, data)
    last = int(data["time"].max())
    tables = equation(model, read_cohort(data, keep=["x"]), [last])
    shown = tables["it_equation"].shown, tables["it_baseline"].shown
    found = [by_hand(*shown, {"x": value}, True, 0, last) for value in (-1, 1, 2)]
    exact = model.predict_risk(pd.DataFrame({"x": [-1, 1, 2]}), [last])[..., 0]
    np.testing.assert_allclose(found, exact, atol=0.01)


def test_levels_come_in_the_order_of_their_numbers():
    for levels in (["<=20", "20-40", ">40"], ["T2", "T10", "Tx"], ["-2", "-1", "0.5"]):
        column = pd.Series(sorted(levels) * 5, dtype="category")
        assert values_to_try(column) == list(as_levels(column, 5).categories) == levels


def test_the_people_explained_stand_for_a_weighted_cohort():
    data = people(2000)
    cohort = read_cohort(data.assign(w=np.where(data["sex"] == "M", 9, 1)), weight="w")
    sample = ExplainedPeople.drawn(cohort, 1000, 0)
    assert np.average(sample.X["sex"] == "M", weights=sample.weight) == pytest.approx(0.9, abs=0.02)


def test_under_delayed_entry_risks_count_from_each_persons_entry():
    data = people(150).query("time > 0")
    cohort = read_cohort(data.assign(time=data["time"] + data["age"]), entry="age")
    model = CauseSpecificCox().fit(cohort.X, cohort.y)
    curves = find_importance({"cox": model}, cohort, 2, 150, 0, ALONE).curves
    risk = model.predict_risk(cohort.X.assign(sex="M"), [2], entry=cohort.y["entry"])
    assert curves.query("cause == 2 and value == 'M'")["risk"].item() == pytest.approx(
        risk[:, 1].mean()
    )


def by_hand(terms, baseline, person, competing, start, end):
    """Follow the report's instructions, with its printed cells and nothing of the model."""

    def term(text, limits):
        if text.startswith("1 if "):
            name, state = text.removeprefix("1 if ").split(" is ")
            if state.startswith("above "):
                return person[name] > float(state.removeprefix("above "))
            return pd.isna(person[name]) if state == "missing" else person[name] == state
        lowest, highest = map(float, limits.split(" to "))
        held = {n: np.clip(v, lowest, highest) for n, v in person.items() if not isinstance(v, str)}
        return np.nan_to_num(
            pd.eval(text.replace("^", "**").replace("ln(", "log("), resolvers=[held])
        )

    terms, baseline = (t.replace("\N{MINUS SIGN}", "-", regex=True) for t in (terms, baseline))
    values = list(map(term, terms.pop("Term"), terms.pop("Limits of the value")))
    coefficients = terms.drop(columns="Valid range").map(lambda cell: float(cell.split()[0]))
    score = np.array(values, float) @ coefficients.to_numpy()
    rows = baseline["Time"].astype(float).between(start, end)
    rises = np.diff(baseline.filter(like="H:")[rows].to_numpy(float), axis=0) * np.exp(score)
    if not competing:
        return 1 - np.exp(-rises.sum(0))
    risk = 0
    survival = 1
    for h in rises[rises.any(1)]:
        risk += survival * (1 - np.exp(-h.sum())) * h / h.sum()
        survival *= np.exp(-h.sum())
    return risk


PLAIN = partial(CauseSpecificCox, plain=True)


@pytest.mark.parametrize(
    ("kind", "entry"),
    [(CauseSpecificCox, None), (CauseSpecificCox, "age"), (FineGray, None), (PLAIN, None)],
)
@pytest.mark.filterwarnings("ignore::hazardformer.RangeWarning")
def test_a_risk_can_be_computed_from_the_published_tables_alone(kind, entry):
    data = people(1500).query("time > 0")
    data["time"] /= (1 + data["marker"].fillna(4)) ** 0.4
    data["time"] += data[entry] if entry else 0
    cohort = read_cohort(data, entry=entry)
    start, end = (60, 66) if entry else (0, 3.3)
    model = kind().fit(cohort.X, cohort.y)
    tables = equation(model, cohort, [3.3])
    terms = tables["it_equation"].shown
    baseline = tables["it_baseline"].shown
    assert {"1 if marker is missing", "1 if region is north"} & set(terms["Term"])
    assert terms["Term"].str.contains("ln(" if kind is PLAIN else "^", regex=False).any()
    (shared,) = share_equations({"it": model}, cohort, [3.3], 5)
    example = shared.example
    reference = shared.terms.dropna(subset="centre").groupby("covariate")["centre"].max()
    person = pd.DataFrame([reference.to_dict() | shared.reference_levels | example.person])
    exact = model.predict_risk(person, [example.end], given=example.start)[0, :, 0]
    np.testing.assert_allclose(example.risks, exact, atol=0.01 if entry else 0.003)
    extreme = cohort.X.head(2).assign(marker=[0, 500])  # far outside the training range
    # The risks of a very high marker add up to nearly 1, where interpolation matters more.
    for new, tolerance in [(cohort.X.head(25), 0.003), (extreme, 0.01)]:
        found = [
            by_hand(terms, baseline, person, kind is not FineGray, start, end)
            for person in new.to_dict("records")
        ]
        exact = model.predict_risk(new, [end], given=start)[..., 0]
        np.testing.assert_allclose(found, exact, atol=tolerance)


@pytest.mark.parametrize("kind", [CauseSpecificCox, FineGray])
def test_the_equation_holds_from_a_later_landmark_with_the_slope_as_defined(kind):
    random = np.random.default_rng(0)
    data = people(600)[["id", "time", "event", "age"]]
    visits = data[["id", "time"]].merge(pd.DataFrame({"visit_time": [0, 0.5, 1, 2]}), how="cross")
    visits = visits.query("visit_time < time").drop(columns="time")
    visits["crp"] = random.normal(10, 1, len(visits)) + visits["visit_time"] * (visits["id"] % 3)
    cohort = read_cohort(data, visits=visits, landmark=[2, 1])
    model = kind().fit(cohort.X, cohort.y, cohort.visits, [2, 1])
    (shared,) = share_equations({"it": model}, cohort, [4], 5)
    (slope,) = shared.slopes
    assert (shared.origin, slope.power) == (1, 1)

    person = cohort.at_landmark().X.head(1)
    own = cohort.visits[cohort.visits["id"] == person.index[0]]
    least_squares = np.polyfit(own["visit_time"], own["crp"] / (slope.unit * slope.sd), 1)[0]
    squares = own["visit_time"].var(ddof=0) * len(own)
    values = {
        "age": person["age"].item(),
        "last": own["crp"].iloc[-1],
        "slope": slope.mean + (least_squares - slope.mean) * squares / (squares + slope.ratio),
        "landmark": 2,
    }
    tables = equation(model, cohort, [4])
    names = {r"crp \(last.*?\)": "last", r"crp \(slope\)": "slope", r"\(landmark\)": "landmark"}
    terms = tables["it_equation"].shown.replace(names, regex=True)
    found = by_hand(terms, tables["it_baseline"].shown, values, kind is not FineGray, 1, 5)
    exact = model.predict_risk(person, [4], own, 2)[0, :, 0]
    np.testing.assert_allclose(found, exact, atol=0.003)


def test_the_plain_form_is_a_cox_model_on_logarithms_with_its_standard_errors():
    data = (
        people(3000)[["time", "event", "age", "marker"]]
        .dropna()
        .assign(event=lambda d: d["event"] % 2)
    )
    data["marker"] += 0.5
    data["time"] /= data["marker"] ** 0.5
    terms = coefficients(PLAIN(penalty=0).fit(data, data)).set_index("covariate")
    assert terms["form"].to_dict() == {"age": "linear", "marker": "log"}
    logged = data.assign(marker=np.log(data["marker"] - terms["origin"]["marker"]))
    textbook = cox_analysis(logged, logged, textbook=True).hazard_ratios.set_index("variable")
    np.testing.assert_allclose(terms["coefficient"], textbook["coefficient"], rtol=1e-3)
    np.testing.assert_allclose(terms["se"], textbook["se"], rtol=0.08)


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("is_logarithmic", [True, False])
def test_the_plain_form_is_recommended_only_where_it_predicts_as_well(is_logarithmic, tmp_path):
    random = np.random.default_rng(0)
    x = random.lognormal(0, 0.6, 1500).round(2) + 0.3
    effect = np.log(x) if is_logarithmic else 2.5 * x.clip(max=4) - 4.5 * np.log(x) - 4
    time = random.exponential(np.exp(-effect))
    data = pd.DataFrame({"time": time.clip(max=3), "event": 1 * (time < 3), "x": x})
    settings = {"validation": {"folds": 2}, "evaluation": {"attribution_people": 0}}
    run(
        written(data, tmp_path / "c.csv"),
        tmp_path,
        models=["cox"],
        compute=ALONE.model_dump(),
        **settings,
    )
    page = (tmp_path / "report.html").read_text()
    assert ("Publish the plain form of Cox: with 1 term," in page) == is_logarithmic
    published = pd.read_csv(tmp_path / "tables/plain_cox_equation.csv")["coefficient"]
    saved = load(tmp_path / "models/plain_cox")
    np.testing.assert_allclose(published, coefficients(saved)["coefficient"])
    assert saved.provenance_.scores


def test_the_values_tried_of_a_skewed_number_start_below_most_people():
    column = pd.Series(np.random.default_rng(0).lognormal(0.4, 1.2, 1000).round(1))
    values = values_to_try(column)
    assert column.between(values[0], values[-1]).mean() > 0.75


def test_a_named_yes_or_no_prints_as_an_indicator_of_the_rarer_value():
    data = people(600)[["time", "event", "age"]].assign(male=1.0 * (np.arange(600) % 3 > 0))
    model = CauseSpecificCox(penalty=0).fit(data, data)
    (shared,) = share_equations({"it": model}, read_cohort(data), [5], 5)
    labels = StudyLabels(columns={"male": {"label": "Sex", "levels": {0: "female", 1: "male"}}})
    tables = parts(equation_parts(shared, labels), ReportTable)
    of_male = shared.terms.query("covariate == 'male' and cause == 1")["coefficient"].item()
    for name in ("it_equation", "it_example"):
        cell = tables[name].shown.set_index("Term")["Cause 1"]["1 if Sex is female"]
        printed = float(cell.split()[0].replace("\N{MINUS SIGN}", "-"))
        assert printed == pytest.approx(-of_male, abs=0.001)
