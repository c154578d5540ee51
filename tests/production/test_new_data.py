"""The checks of what a file adds: follow-up, and new entrants. No candidate is trained here."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import poisson
from support import people, quick, until

from hazardformer import Cohort, simulate
from hazardformer.production.control_chart import Chart
from hazardformer.production.entrants import copied_rows, unit_ratio
from hazardformer.production.follow_up import AddedEvents, AddedFollowUp, LifeTable
from hazardformer.production.plan import Plan
from hazardformer.production.promotion import Decision, Retraining
from hazardformer.production.store import Store

DATA = people(4000)
OUTCOME = ["time", "event", "entry", "weight", "cluster"]


def cohort(data):
    data = data.set_index("id").astype({"age": float})
    return Cohort(data.drop(columns=OUTCOME, errors="ignore"), data.filter(OUTCOME))


def fitted(data):
    own = cohort(data)
    return quick("cox").fit(own.X, own.y)


@cache
def model_until(end):
    return fitted(until(DATA, end))


@pytest.fixture
def offer(tmp_path):
    """Return why a file is refused. Or else store it with the model, and return nothing."""

    def job(data, model, accept=False):
        own = data if isinstance(data, Cohort) else cohort(data)
        rules = Retraining(model="cox", accept=accept)
        plan = Plan(Store.open(tmp_path, must_exist=False), own, rules, {}, 5)
        if plan.refusal:
            return plan.refusal.reason
        records = plan.records(model)

        def write(folder):
            model.save(folder / "model")
            for name, content in records.items():
                (folder / name).write_bytes(content)

        plan.store.add(plan.version(model, Decision(True, ""), [], records), 0.2, write)
        return ""

    return job


def lost_after(data, start, among=True):
    return data.assign(event=data["event"].mask((data["time"] > start) & among, 0))


def counts(observed, expected):
    return AddedEvents(observed, expected, expected, expected, known=20 * expected)


def test_expected_events_are_those_of_the_true_hazards():
    then, now = until(DATA[:3000], 4), until(DATA, 6)
    seen = now.index < 3000
    table = LifeTable.of(cohort(then), 1)
    found = AddedFollowUp.since(table, cohort(now), seen, 1, model_until(6)).events
    added = now["time"].sub(then["time"], fill_value=0)
    hazards = {"1": 0.06 * np.exp((now["age"] - 70) / 15), "2": 0.04 * (1 + (now["sex"] == "M"))}
    for cause, hazard in hazards.items():
        new_events = (now["event"] == int(cause)).sum() - (then["event"] == int(cause)).sum()
        assert found[cause].observed == new_events
        assert found[cause].expected == pytest.approx(hazard @ added, rel=0.08)


def test_the_sums_are_poisson_log_likelihood_ratios():
    chart = Chart(deficit=5).after(counts(20, 30)).after(counts(18, 30))
    ratios = poisson.logpmf([20, 18], 15) - poisson.logpmf([20, 18], 30)
    assert (chart.deficit, chart.excess) == (pytest.approx(5 + ratios.sum(), abs=0.01), 0)


@pytest.mark.parametrize("expected", [2, 30, 5000])
def test_a_gradual_change_is_followed_but_small_deficits_add_up(expected):
    random = np.random.default_rng(0)
    chart = Chart()
    for month in range(600):  # a season of 15%, and a fall of 1% a month for five years
        rate = (1 + 0.15 * np.sin(month * np.pi / 6)) * 0.99 ** min(month, 60 * (expected > 2))
        events = counts(random.poisson(expected * rate), expected)
        assert chart.sudden_change(events) is None
        chart = chart.after(events)
        assert chart.lasting_change is None
    halved = [Chart().after(counts(expected / 2, expected))]
    while not halved[-1].lasting_change:
        halved.append(halved[-1].after(counts(expected / 2, expected)))
    assert 2 <= len(halved) <= 2 + 100 / expected  # after about 100 expected events


DESIGNS = {
    "plain": lambda d: d,
    "weights": lambda d: d.assign(
        weight=1 + np.random.default_rng(d["event"].sum()).random(len(d))
    ),
    "clusters": lambda d: d.assign(cluster=d["id"] // 4),
    "delayed entry": lambda d: d.assign(entry=d["age"], time=d["age"] + d["time"] + 0.01),
    "waves": lambda d: d.assign(time=np.ceil(d["time"] + 0.001).clip(upper=d["time"].max())),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_a_collapse_or_surge_is_refused_and_the_sound_file_is_not(offer, design):
    shape = DESIGNS[design]
    model = fitted(shape(until(DATA, 5)))
    offer(shape(until(DATA, 5)), model)
    now = until(DATA, 6)
    assert "far fewer events of cause 1" in offer(shape(lost_after(now, 5)), model)
    surge = now.assign(event=now["event"].mask((now["time"] == 6) & (now["event"] == 0), 2))
    assert "far more events of cause 2" in offer(shape(surge), model)
    assert offer(shape(now), model) == ""


def test_a_deficit_passes_once_as_the_events_may_be_late(offer, tmp_path):
    model = model_until(6)
    half = DATA.index % 2 == 0
    offer(until(DATA, 2), model)
    assert offer(lost_after(until(DATA, 3), 2, half), model) == ""
    assert "a later file will be refused" in Store.open(tmp_path).basis.drift[0]
    assert "again fewer events" in offer(lost_after(until(DATA, 4), 2, half), model)
    assert offer(lost_after(until(DATA, 4), 3, half), model) == ""


def test_an_accepted_rate_becomes_the_usual_one(offer):
    model = model_until(6)
    data = lost_after(DATA, 2, DATA["event"] == 2)
    offer(until(data, 2), model)
    assert "fewer events of cause 2" in offer(until(data, 3), model)
    offer(until(data, 3), model, accept=True)
    assert [offer(until(data, end), model) for end in (4, 5, 6)] == ["", "", ""]


def test_a_surge_that_passed_can_be_taken_back(offer):
    model = model_until(6)
    offer(until(DATA, 2), model)
    now = until(DATA, 3)
    false = (now["time"] == 3) & (now.index % 6 == 0)
    assert offer(now.assign(event=now["event"].mask(false, 1)), model) == ""
    assert offer(until(DATA, 4), model) == ""


def test_who_leaves_may_depend_on_being_well_but_events_may_not_vanish_with_people(offer):
    model = model_until(25)
    offer(DATA, model)
    assert "events of cause 1" in offer(DATA[(DATA["event"] != 1) | (DATA.index % 3 > 0)], model)
    assert offer(DATA[(DATA["event"] > 0) | (DATA.index % 3 > 0)], model) == ""


def test_an_export_that_drops_people_when_they_have_an_event_is_refused(offer):
    model = model_until(6)
    offer(until(DATA, 5), model)
    now = until(DATA, 5.5)
    has_new_event = (now["event"] > 0) & (now["time"] > 5)
    assert "any cause than it should: about 0 observed" in offer(now[~has_new_event], model)
    as_many_at_random = now.index % round(1 / has_new_event.mean()) == 0
    assert offer(now[~as_many_at_random], model) == ""


def test_implausible_values_of_new_people_are_named_and_not_taken_for_missing_events(
    offer, tmp_path
):
    model = model_until(6)
    offer(until(DATA[:3500], 6), model)
    now = until(DATA, 6)
    for wrong_age, first in ((2000 - now["age"], 3500), (12 * now["age"], 3800)):
        broken = now.assign(age=now["age"].mask(now.index >= first, wrong_age))
        assert "Column 'age' has implausible values for many" in offer(broken, model)
    assert offer(now.assign(age=now["age"].mask(now.index >= 3990, 999)), model) == ""
    version = Store.open(tmp_path).basis
    assert not version.drift
    assert "Column 'age' has implausible values for some" in " ".join(version.checks)


def test_the_long_tail_of_a_real_marker_is_not_implausible(offer):
    data = until(DATA, 6).assign(marker=np.random.default_rng(0).lognormal(0, 2.5, len(DATA)))
    model = fitted(data)
    assert [offer(data[:count], model) for count in (300, 1000, 4000)] == ["", "", ""]


def test_an_unchanged_count_adds_nothing_however_small_it_is(offer, tmp_path):
    data = DATA[:600].assign(event=DATA["event"].mask(DATA.index < 2, 3))
    model = fitted(data)
    assert not any(offer(data, model) for _ in range(3))
    kept = json.loads((tmp_path / "versions/3/monitoring.json").read_text())
    assert kept["life_table"]["events"]["3"] == 5
    assert max(chart["deficit"] + chart["excess"] for chart in kept["charts"].values()) < 0.01


def test_a_cohort_that_ages_and_dies_out_is_trusted(offer):
    data = DATA.assign(time=10 * np.random.default_rng(0).weibull(4, len(DATA)), event=1)
    for start, end in [(4, 4), (4, 8), (8, 9), (9, 11), (11, 12), (12, 12.5)]:
        assert offer(until(data, end), fitted(until(data, start))) == ""


def test_a_panel_is_checked_by_its_deaths(offer, tmp_path):
    panel = simulate(1500, "panel")
    model = quick("cox").fit(panel.X[:500], panel.y[:500])
    offer(panel[np.arange(500)], model)
    y = panel.y.copy()
    new = y.index[500:]
    y.loc[new, "died"] = False
    y.loc[new, "event"] = y.loc[new, "event"].replace("death", 0)
    assert "far fewer events of cause death" in offer(Cohort(panel.X, y), model)
    assert offer(panel, model) == ""
    assert "are not checked, as they come in waves" in Store.open(tmp_path).basis.checks[1]


def test_new_people_in_another_unit_and_copies_are_refused(offer):
    model = model_until(25)
    offer(DATA[:3000], model)
    scaled = DATA.assign(marker=DATA["marker"] * np.where(DATA.index < 3000, 1, 88.4))
    assert "Column 'marker' seems to have another unit" in offer(scaled, model)
    copies = DATA[:1500].assign(id=DATA["id"] + 9000)
    assert "copies under new ids" in offer(pd.concat([DATA, copies]), model)
    # The results of those who joined last come a file later.
    assert offer(DATA.assign(marker=DATA["marker"].mask(DATA.index >= 3000)), model) == ""
    assert "another unit" in offer(scaled, model)


def test_real_differences_of_new_entrants_are_no_other_unit():
    random = np.random.default_rng(0)
    earlier, new = (pd.Series(random.lognormal(0, 0.6, size)) for size in (5000, 250))
    for factor in (2.5, 1 / 2.5, 88):
        assert unit_ratio(factor * new, earlier) == pytest.approx(factor, rel=0.1)
        assert unit_ratio(factor * new, earlier, usual=factor) is None
    assert unit_ratio(1.7 * new, earlier) is None
    month_of_entry = pd.Series(random.uniform(0, 24, 5000))
    assert unit_ratio(pd.Series(random.uniform(40, 41, 250)), month_of_entry) is None


def test_people_who_are_alike_by_chance_are_no_copies():
    is_new = DATA.index >= 3000
    coarse = DATA[["age", "sex", "region", "marker"]].assign(marker=DATA["marker"].mask(is_new))
    assert copied_rows(coarse, is_new) == copied_rows(coarse[["sex", "region"]], is_new) == 0
    twice = pd.concat([DATA, DATA[3000:3200]]).drop(columns="id")
    assert copied_rows(twice, np.arange(len(twice)) >= 3000) == pytest.approx(200, abs=3)
