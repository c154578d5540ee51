"""Nothing that is meant for sharing shows fewer than five people."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from support import CHEAP, command, outcomes, people, written

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.labels import Wording
from hazardformer.evaluation.assessment import Evaluation, assess
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks
from hazardformer.report import cohort, incidence
from hazardformer.report import subgroups as report_subgroups
from hazardformer.report.characteristics import by_outcome
from hazardformer.report.masking import HIDDEN, without_few_events
from hazardformer.survival.outcomes import Outcomes
from hazardformer.validation.subgroups import subgroups

SECRETS = ["Tuvalu", "Nauru", "987.6"]


def assessed(data, times):
    """Score risks that go with age, with the last time as the horizon."""
    times = np.asarray(times, float)
    risk = np.outer(data["age"].rank(pct=True), times / 20)[:, None].repeat(2, 1)
    options = Evaluation(
        horizons=[], intervals="influence", margin=0.01, attribution_people=0, fold=None
    )
    risks = Risks({"age": risk}, [1, 2], times)
    return assess(data[["time", "event"]], risks, times[-1:], Refitting(), options, 0)


def small(counts):
    return any(0 < abs(count) < 5 for count in counts)


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("smallest", [5, 12])
def test_no_shared_file_has_a_rare_label_or_a_small_count(smallest, tmp_path):
    data = people(300).assign(dose=1.0)
    data.loc[0, ["region", "dose"]] = SECRETS[0], 987.6
    data.loc[1 : smallest - 1, "region"] = SECRETS[1]
    data.loc[20:21, "event"], data.loc[30, "age"] = 3, np.nan
    out, path = tmp_path / "out", written(data, tmp_path / "c.csv")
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


@pytest.mark.parametrize("seed", range(20))
def test_the_totals_of_table_1_give_no_small_cell_away(seed):
    random = np.random.default_rng(seed)
    level = random.choice(list("abcd"), 120, p=[0.5, 0.3, 0.12, 0.08])
    y = Outcomes(np.ones(120), random.choice(3, 120, p=[0.5, 0.3, 0.2]), [1, 2])
    table = by_outcome("", "", pd.DataFrame({"x": pd.Categorical(level)}), y, Wording()).shown
    cells = table.iloc[:, 1:].map(lambda c: np.nan if c == HIDDEN else int(c.split()[0])).to_numpy()
    assert not small(cells[~np.isnan(cells)])
    lines = [*((row[0], row[1:]) for row in cells), *((col[0], col[1:]) for col in cells.T)]
    assert not small(total - np.nansum(parts) for total, parts in lines)


@pytest.mark.parametrize(
    ("excluded", "shown"),
    [([30, 2], [100, 68, 68]), ([2, 0, 30], [100, 68, 68]), ([1, 2], [pd.NA, 97, 97])],
)
def test_a_small_exclusion_cannot_be_worked_out_from_the_flow(excluded, shown):
    left = 100 - np.cumsum([0, *excluded])
    flow = pd.DataFrame({"step": "step", "excluded": [0, *excluded], "people": left})
    y = outcomes(np.ones(left[-1]), np.arange(left[-1]) % 2)
    table = cohort.flow(Cohort(y[[]], y, flow=flow), Wording())
    assert table.data["people"].tolist() == shown


def test_the_number_at_risk_does_not_tell_how_few_were_censored_early():
    time = np.repeat([1.0, 2, 3, 4, 4], [30, 30, 2, 30, 708])
    y = Outcomes(time, np.repeat([1, 1, 0, 0, 0], [30, 30, 2, 30, 708]), [1])
    (panel,) = incidence.of_cohort(y, Wording()).panels
    assert panel.at_risk["At risk"][0] == "800"
    assert "738" not in panel.at_risk["At risk"]  # of 740 censored


def test_scores_over_time_move_by_five_events_or_more():
    data = people(200)
    found = assessed(data, np.linspace(0.4, 8, 20))
    shared = without_few_events(found.scores.metrics, found, 5)
    for cause, times in shared.dropna(subset="time").groupby("cause")["time"].unique().items():
        events = [((data["event"] == cause) & (data["time"] <= t)).sum() for t in sorted(times)]
        assert 8 in times
        assert len(events) > 3
        assert not small(np.diff([0, *events]))


def test_subgroups_give_away_neither_late_events_nor_a_few_survivors():
    data = people(300).assign(time=np.linspace(0.1, 7, 300), group="most")
    data.loc[:10, ["group", "event"]] = "few", 1
    data.loc[[9, 10, 299], ["time", "event"]] = 9, 1
    found = assessed(data, [8])
    groups = list(subgroups(found, data[["group"]], 5))
    section = report_subgroups.section(groups, found, "age", Wording())
    events = ((data["event"] == 1) & (data["time"] <= 8)).sum() // 10 * 10
    assert section.parts[1].shown["Events"].tolist() == [f"{events} to {events + 9}", *[HIDDEN] * 2]
    assert "aalen_johansen" not in set(section.files["subgroups"].query("cause == 1")["metric"])


def test_a_rare_cause_is_counted_with_another():
    y = Outcomes(np.arange(1.0, 101), np.repeat([0, 1, 2, 3], [50, 30, 18, 2]), [1, 2, 3])
    assert "cause 2 or cause 3 in 20 (20%)" in cohort.overview(y, Wording()).text


def test_curves_and_numbers_at_risk_move_by_five_people_or_more():
    random = np.random.default_rng(0)
    y = Outcomes(random.exponential(size=80), random.choice([1, 2], 80), [1, 2])
    (panel,) = incidence.of_cohort(y, Wording()).panels
    for cause, line in enumerate(panel.lines, start=1):
        events = [((y.event == cause) & (y.time <= time)).sum() for time in line.x]
        assert 80 * line.y == pytest.approx(events)  # nobody is censored
        assert not small(np.diff([*events, (y.event == cause).sum()]))
        assert not np.isin(line.x, y.time).any()
    at_risk = [int(cell) for cell in panel.at_risk["At risk"] if cell != "*"]
    assert len(at_risk) > 2
    assert not small(a - b for a, b in pairwise([80, *at_risk, 0]))
