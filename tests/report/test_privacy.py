"""Nothing that is meant for sharing describes fewer people than the smallest cell."""

import ast
import dataclasses
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import CHEAP, command, outcomes, people, written

from hazardformer import cox_analysis, report
from hazardformer.cohort.cohort import Cohort
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure import gate
from hazardformer.disclosure.shared_cohort import (
    share_characteristics,
    share_flow,
    share_missing_values,
    share_overview,
)
from hazardformer.disclosure.shared_effects import share_effects
from hazardformer.disclosure.shared_incidence import share_incidence
from hazardformer.disclosure.shared_scores import without_few_events
from hazardformer.disclosure.shared_subgroups import share_subgroups
from hazardformer.evaluation.assessment import Evaluation, assess
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks
from hazardformer.explanation.importance import Importance
from hazardformer.report.cohort_section import characteristics_table, flow_table, overview_text
from hazardformer.report.incidence_figures import incidence_figure
from hazardformer.report.sentences import HIDDEN
from hazardformer.survival.outcomes import Outcomes
from hazardformer.validation.subgroups import subgroups

SECRETS = ["Tuvalu", "Nauru", "987.6"]
SMALLEST = 5


def assessed(data, times):
    """Score risks that go with age, with the last time as the horizon."""
    times = np.asarray(times, float)
    risk = np.outer(data["age"].rank(pct=True), times / 20)[:, None].repeat(2, 1)
    options = Evaluation(
        horizons=[], intervals="influence", margin=0.01, attribution_people=0, fold=None
    )
    risks = Risks({"age": risk}, [1, 2], times)
    return assess(data[["time", "event"]], risks, times[-1:], Refitting(), options, 0)


def any_small(counts):
    return any(0 < abs(count) < SMALLEST for count in counts)


def incidence_panel(y):
    (panel,) = incidence_figure(share_incidence(y, StudyLabels()), StudyLabels()).panels
    return panel


def contents(value):
    """Yield a value, and all that it holds."""
    yield value
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from contents(inner)


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("smallest", [5, 12])
def test_no_shared_file_has_a_rare_label_or_a_small_count(smallest, tmp_path):
    data = people(300).assign(dose=1.0)
    data.loc[0, ["region", "dose"]] = SECRETS[0], 987.6
    data.loc[1 : smallest - 1, "region"] = SECRETS[1]
    data.loc[20:21, "event"] = 3
    data.loc[30, "age"] = np.nan
    out = tmp_path / "out"
    path = written(data, tmp_path / "c.csv")
    command("run", path, "--out", out, *CHEAP, "--by", "region,dose", "--smallest-cell", smallest)
    for file in [out / "report.html", *out.glob("tables/*.csv")]:
        assert not [secret for secret in SECRETS if secret in file.read_text()], file
    for file in out.glob("tables/*.csv"):
        counts = pd.read_csv(file).filter(regex="(?i)^(people|events|excluded|missing|at_risk)$")
        values = counts.apply(pd.to_numeric, errors="coerce")
        assert not ((values >= 1) & (values < smallest)).any(axis=None), file
    page = (out / "report.html").read_text()
    assert min(int(n) for n in re.findall(r"[> ]([1-9]\d*) \([\d.]+%\)", page)) >= smallest
    assert 3 not in set(pd.read_csv(out / "tables/subgroups.csv").query("value > 0")["cause"])


@pytest.mark.usefixtures("no_figures")
def test_nothing_with_a_row_for_each_person_passes_the_gate(tmp_path, monkeypatch):
    released = []

    def recorded(*arguments, release=gate.release_run):
        released.append(release(*arguments))
        return released[-1]

    monkeypatch.setattr(gate, "release_run", recorded)
    size = 397  # a prime, which no table of summaries has as its length
    path = written(people(size), tmp_path / "c.csv")
    command("run", path, "--out", tmp_path / "out", *CHEAP, "--by", "sex", "--added", "age")
    values = list(contents(released[0]))
    assert not [v for v in values if isinstance(v, Cohort | Outcomes) or hasattr(v, "predict")]
    assert not [v for v in values if size in getattr(v, "shape", ())]


def test_every_section_gets_only_what_has_passed_the_gate():
    modules = [*Path(report.__file__).parent.glob("*_section*.py")]
    sections = [
        node
        for module in modules
        for node in ast.parse(module.read_text()).body
        if isinstance(node, ast.FunctionDef) and node.name.endswith("_section")
    ]
    assert len(sections) > len(modules) > 0
    assert {ast.unparse(section.args) for section in sections} == {"findings: SharedFindings"}


@pytest.mark.parametrize("seed", range(20))
def test_the_totals_of_the_characteristics_reveal_no_small_cell(seed):
    random = np.random.default_rng(seed)
    level = random.choice(list("abcd"), 120, p=[0.5, 0.3, 0.12, 0.08])
    y = Outcomes(np.ones(120), random.choice(3, 120, p=[0.5, 0.3, 0.2]), [1, 2])
    shared = share_characteristics("", pd.DataFrame({"x": pd.Categorical(level)}), y, SMALLEST)
    table = characteristics_table("", "", shared, StudyLabels()).shown
    cells = table.iloc[:, 1:].map(lambda c: np.nan if c == HIDDEN else int(c.split()[0])).to_numpy()
    assert not any_small(cells[~np.isnan(cells)])
    assert not any_small(total - np.nansum(parts) for total, *parts in [*cells, *cells.T])


@pytest.mark.parametrize(
    ("excluded", "shown"),
    [([30, 2], [100, 68, 68]), ([2, 0, 30], [100, 68, 68]), ([1, 2], [pd.NA, 97, 97])],
)
def test_a_small_exclusion_cannot_be_calculated_from_the_flow(excluded, shown):
    left = 100 - np.cumsum([0, *excluded])
    flow = pd.DataFrame({"step": "step", "excluded": [0, *excluded], "people": left})
    y = outcomes(np.ones(left[-1]), np.arange(left[-1]) % 2)
    table = flow_table(share_flow(Cohort(y[[]], y, flow=flow), SMALLEST), StudyLabels())
    assert table.data["people"].tolist() == shown


def test_the_number_at_risk_does_not_reveal_that_few_were_censored_early():
    time = np.repeat([1.0, 2, 3, 4, 4], [30, 30, 2, 30, 708])
    panel = incidence_panel(Outcomes(time, np.repeat([1, 1, 0, 0, 0], [30, 30, 2, 30, 708]), [1]))
    assert panel.at_risk["At risk"][0] == "800"
    assert "738" not in panel.at_risk["At risk"]  # of 740 censored


def test_numbers_at_risk_are_rounded_where_most_would_be_stars():
    time = np.r_[0.1, np.linspace(0.2, 4.9, 102), np.full(300, 5)]
    panel = incidence_panel(Outcomes(time, np.repeat([0, 1, 0], [1, 102, 300]), [1]))
    assert panel.at_risk["At risk"] == ["400", "380", "360", "340", "320", "300"]


def test_scores_over_time_move_by_five_events_or_more():
    data = people(200)
    found = assessed(data, np.linspace(0.4, 8, 20))
    shared = without_few_events(found.scores.metrics, found, SMALLEST)
    for cause, times in shared.dropna(subset="time").groupby("cause")["time"].unique().items():
        events = [((data["event"] == cause) & (data["time"] <= t)).sum() for t in sorted(times)]
        assert 8 in times
        assert len(events) > 3
        assert not any_small(np.diff([0, *events]))


def test_subgroups_reveal_neither_late_events_nor_a_few_event_free_people():
    data = people(300).assign(time=np.linspace(0.1, 7, 300), group="most")
    data.loc[:10, ["group", "event"]] = "few", 1
    data.loc[[9, 10, 299], ["time", "event"]] = 9, 1
    found = assessed(data, [8])
    shared = share_subgroups(list(subgroups(found, data[["group"]], SMALLEST)), found, SMALLEST)
    total = (data["event"] == 1).sum() // 10 * 10
    assert shared.counts[1].events == [f"{total - 5} to {total + 9}", None, None]
    assert "aalen_johansen" not in set(pd.concat(shared.scores).query("cause == 1")["metric"])


def test_the_observed_risks_of_a_subgroup_do_not_reveal_one_event_between_two_times():
    data = people(300).assign(time=np.linspace(0.1, 7, 300), group="most")
    data.loc[:39, ["group", "time", "event"]] = "few", 9, 0
    data.loc[:20, ["time", "event"]] = np.c_[[1] * 10 + [3] + [5] * 10, [1] * 21]
    found = assessed(data, [2, 4, 8])
    found = replace(found, horizons=found.risks.times)
    shared = share_subgroups(list(subgroups(found, data[["group"]], SMALLEST)), found, SMALLEST)
    for scores in shared.scores:  # those of the others would reveal it too
        observed = scores.query("cause == 1 and metric == 'aalen_johansen'")
        assert set(observed["time"]) & {2, 4} == {2}


def test_a_rare_cause_is_counted_with_another():
    y = Outcomes(np.arange(1.0, 101), np.repeat([0, 1, 2, 3], [50, 30, 18, 2]), [1, 2, 3])
    text = overview_text(share_overview(y, SMALLEST), StudyLabels()).text
    assert "cause 2 or cause 3 in 20 (20%)" in text


def test_curves_and_numbers_at_risk_move_by_five_people_or_more():
    random = np.random.default_rng(0)
    y = Outcomes(random.exponential(size=80), random.choice([1, 2], 80), [1, 2])
    panel = incidence_panel(y)
    for cause, line in enumerate(panel.lines, start=1):
        events = [((y.event == cause) & (y.time <= time)).sum() for time in line.x]
        assert 80 * line.y == pytest.approx(events)  # nobody is censored
        assert not any_small(np.diff([*events, (y.event == cause).sum()]))
        assert not np.isin(line.x, y.time).any()
    at_risk = [int(cell) for cell in panel.at_risk["At risk"] if cell != "*"]
    assert len(at_risk) > 2
    assert not any_small(a - b for a, b in pairwise([80, *at_risk, 0]))


@pytest.mark.parametrize(("only_age_missing", "shown"), [(2, "250 to 259"), (12, "248")])
def test_the_complete_cases_reveal_no_small_count_of_missing_values(only_age_missing, shown):
    data = people(300)[["time", "event", "age"]].assign(dose=np.arange(300) % 7)
    data.loc[:39, "dose"] = np.nan
    data.loc[30 : 39 + only_age_missing, "age"] = np.nan
    missing = share_missing_values(data[["age", "dose"]], SMALLEST)
    effects = share_effects(Importance(), cox_analysis(data, data), SMALLEST, missing.incomplete)
    assert effects.complete_cases == shown
