"""What the sections on effects and equations publish."""

import numpy as np
import pandas as pd
import pytest
from support import people, quick

from hazardformer import CauseSpecificCox, cox_analysis, read_cohort
from hazardformer.common.jobs import Compute
from hazardformer.common.labels import Wording
from hazardformer.explanation.contrasts import values_to_try
from hazardformer.explanation.importance import find_importance
from hazardformer.explanation.what_if import People
from hazardformer.models import FineGray
from hazardformer.plotting.figures import Plot
from hazardformer.report import effects, equations
from hazardformer.report.page import Table
from hazardformer.validation.subgroups import as_levels

ALONE = Compute(workers=1)


def parts(section, kind):
    return {part.name: part for part in section if isinstance(part, kind)}


@pytest.fixture(scope="module")
def findings():
    data, random = people(500), np.random.default_rng(1)
    data["income"] = random.normal(50_000, 18_000, 500).round()
    data.loc[:1, "region"], data.loc[2:8, "region"] = "Atlantis", "Lilliput"
    cohort = read_cohort(data)
    models = {name: quick(name).fit(cohort.X, cohort.y) for name in ("deephit", "cox")}
    return (
        find_importance(models, cohort, 8, 40, 0, ALONE),
        cox_analysis(cohort.X, cohort.y),
        cohort,
    )


def test_figures_and_tables_of_one_name_agree(findings):
    section = effects.section(*findings[:2], [1, 2], Wording())
    table, plots = parts(section, Table)["cause_1_hazard_ratios"].shown, parts(section, Plot)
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
    models, wording = (
        {"cox": CauseSpecificCox().fit(cohort.X, cohort.y)},
        Wording(smallest_cell=smallest),
    )
    published = []
    for section in (
        effects.section(importance, cox, [1, 2], wording),
        equations.section(models, cohort, [8], wording),
    ):
        tables = [t for part in parts(section, Table).values() for t in (part.shown, part.data)]
        published += [table.to_csv() for table in (*tables, *section.files.values())]
        published += [str(p.texts) for plot in parts(section, Plot).values() for p in plot.panels]
        published += [repr(part) for part in section]
    text = " ".join(published)
    assert ("Lilliput" in text) == shown
    assert not any(word in text for word in ("Atlantis", "(other)"))


def test_a_cause_with_few_events_has_no_ratios_and_no_baseline():
    data = people(300)[["time", "event", "age"]]
    data.loc[:3, "event"] = 3
    cohort, cox = read_cohort(data), cox_analysis(data, data)
    assert set(cox.hazard_ratios["cause"]) == {1, 2, 3}
    assert set(cox.for_sharing(5).hazard_ratios["cause"]) == {1, 2}
    models = {"cox": CauseSpecificCox().fit(data, data)}
    assert equations.section(models, cohort, [8], Wording()) is None


def test_the_baseline_does_not_tell_when_single_events_happened():
    data = people(400)[["time", "event", "age"]]
    data["event"] = data["event"].mask(data["event"] == 2, 0)
    data.loc[:6, ["time", "event"]] = [[time, 2] for time in (0.3, 1, 2, 2.2, 4, 6, 7.7)]
    models = {"cox": CauseSpecificCox().fit(data, data)}
    table = parts(equations.section(models, read_cohort(data), [8], Wording()), Table)
    own = table["cox_baseline"].data.query("cause == 2")
    np.testing.assert_allclose(
        own["cumulative_hazard"], own["time"] / 8 * own["cumulative_hazard"].max()
    )


def test_two_horizons_with_few_events_between_them_give_the_baseline_no_step():
    data = people(400)[["time", "event", "age"]]
    data["event"] = data["event"].mask(data["event"] == 2, 0)
    data.loc[:11, ["time", "event"]] = [[time, 2] for time in [*np.linspace(0.1, 1.9, 10), 5, 5]]
    models = {"cox": CauseSpecificCox().fit(data, data)}
    table = parts(equations.section(models, read_cohort(data), [4, 6, 8], Wording()), Table)
    own = table["cox_baseline"].data.query("cause == 2 and time >= 2")
    rate = np.diff(own["cumulative_hazard"]) / np.diff(own["time"])
    assert rate.max() == pytest.approx(rate[0])  # no rise where those two came
    assert equations.section(models, read_cohort(data), [0.4], Wording()) is None


def test_the_equation_holds_where_one_cause_strikes_early():
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    times = random.exponential(np.exp(-x), (2, 3000)) ** [[4], [0.7]] * [[100], [8]]
    data = pd.DataFrame({"time": times.min(0), "event": times.argmin(0) + 1, "x": x})
    data.loc[data["time"] > 100, ["time", "event"]] = 100, 0
    model, last = CauseSpecificCox().fit(data, data), int(data["time"].max())
    tables = parts(equations.section({"it": model}, read_cohort(data), [last], Wording()), Table)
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
    sample = People.drawn(cohort, 1000, 0)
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

    def term(text):
        if text.startswith("1 if "):
            name, state = text.removeprefix("1 if ").split(" is ")
            return pd.isna(person[name]) if state == "missing" else person[name] == state
        return np.nan_to_num(pd.eval(text.replace("^", "**"), resolvers=[person]))

    terms, baseline = (t.replace("\N{MINUS SIGN}", "-", regex=True) for t in (terms, baseline))
    score = terms.pop("Term").map(term).to_numpy(float) @ terms.to_numpy(float)
    rows = baseline["Time"].astype(float).between(start, end)
    rises = np.diff(baseline.filter(like="H:")[rows].to_numpy(float), axis=0) * np.exp(score)
    if not competing:
        return 1 - np.exp(-rises.sum(0))
    risk, survival = 0, 1
    for h in rises[rises.any(1)]:
        risk += survival * (1 - np.exp(-h.sum())) * h / h.sum()
        survival *= np.exp(-h.sum())
    return risk


@pytest.mark.parametrize(
    ("kind", "entry"), [(CauseSpecificCox, None), (CauseSpecificCox, "age"), (FineGray, None)]
)
def test_a_risk_can_be_computed_from_the_published_tables_alone(kind, entry):
    data = people(1500).query("time > 0")
    data["time"] /= (1 + data["marker"].fillna(4)) ** 0.4
    data["time"] += data[entry] if entry else 0
    cohort, (start, end) = read_cohort(data, entry=entry), (60, 66) if entry else (0, 3.3)
    model = kind().fit(cohort.X, cohort.y)
    tables = parts(equations.section({"it": model}, cohort, [3.3], Wording()), Table)
    terms, baseline = tables["it_equation"].shown, tables["it_baseline"].shown
    assert {"1 if marker is missing", "1 if region is north"} & set(terms["Term"])
    assert terms["Term"].str.contains("^", regex=False).any()
    new = cohort.X.head(25)
    found = [
        by_hand(terms, baseline, one, kind is not FineGray, start, end)
        for one in new.to_dict("records")
    ]
    np.testing.assert_allclose(
        found, model.predict_risk(new, [end], given=start)[..., 0], atol=0.003
    )
