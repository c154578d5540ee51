"""One cohort in the layouts that people have. Each reads right, and so do the offered lines."""

import shlex
from datetime import date

import click
import numpy as np
import pandas as pd
import pytest
import yaml
from support import CHEAP, command, people, refusal, written

from hazardformer import CauseSpecificCox, InputError, load, read_cohort
from hazardformer.cli import options
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.reading import review_files
from hazardformer.cohort.second_cohort import read_second
from hazardformer.cohort.splits import Validation, split
from hazardformer.cohort.typed_table import read_typed_table

DATA = people(240).assign(time=lambda d: np.ceil(d["time"] * 365) + 1)
N = len(DATA)
TIME, EVENT = DATA["time"], DATA["event"]
COVARIATES = ["age", "marker", "sex", "region"]
BASE = DATA[["id", *COVARIATES]]
RANDOM = np.random.default_rng(3)
# After a relapse (cause 1), people are still followed for death.
PAIRS = BASE.assign(
    t_relapse=TIME,
    relapse=(EVENT == 1).astype(int),
    t_death=TIME + (EVENT == 1) * RANDOM.integers(1, 2000, N),
    death=((EVENT == 2) | ((EVENT == 1) & (RANDOM.random(N) < 0.5))).astype(int),
)
BOTH = {"relapse": ["t_relapse", "relapse"], "death": ["t_death", "death"]}
FLAGS = BASE.assign(time=TIME, relapse=PAIRS["relapse"], death=(EVENT == 2).astype(int))
HIRED = pd.Timestamp("2000-01-01") + pd.to_timedelta(RANDOM.integers(0, 3000, N), "D")
ENDED = pd.Series(HIRED) + pd.to_timedelta(TIME, "D")


def assert_right(cohort, causes=("relapse", "death"), covariates=COVARIATES):
    ids = DATA["id"].astype(str)
    assert len(cohort) == cohort.flow["people"].iloc[0] == N
    assert cohort.y["time"][ids].tolist() == TIME.tolist()
    assert cohort.y["event"][ids].tolist() == [(0, *causes)[code] for code in EVENT]
    assert list(cohort.X) == covariates
    np.testing.assert_array_equal(cohort.X["marker"][ids], DATA["marker"])


def pasted(line):
    """The settings that a line gives when a shell passes it to the command line."""

    @click.command()
    @options.outcome
    @options.study_design
    @options.covariates
    @options.visits
    @options.file_format
    def parse(**given):
        return options.settings(given | {"config": None})["cohort"]

    return parse.main(shlex.split(line), standalone_mode=False)


def offered(data, **settings):
    """Return the cohort of each offered line, after checking what the message says of it."""
    review = review_files(data, None, Layout.checked(settings))
    cohorts = {}
    for offer in review.offers:
        cohort = read_cohort(data, **settings | pasted(offer.line))
        assert f"add: {offer.line}\n" in review.message
        assert f"gives {len(cohort):,} people, {(cohort.y['event'] != 0).sum():,} events" in (
            review.message
        )
        cohorts[offer.line] = cohort
    return cohorts


def only_offer(data, **settings):
    (cohort,) = offered(data, **settings).values()
    return cohort


def test_the_first_endpoint_is_the_outcome():
    assert_right(read_cohort(PAIRS, endpoints=BOTH))
    assert_right(read_cohort(FLAGS, endpoints={"relapse": "time,relapse", "death": "time,death"}))
    only_if_relapsed = PAIRS.drop(columns="relapse").assign(t_relapse=TIME.where(EVENT == 1))
    assert_right(read_cohort(only_if_relapsed, endpoints=BOTH | {"relapse": "t_relapse"}))
    typed = read_typed_table(PAIRS, Layout(endpoints=BOTH)).frame
    assert_right(read_cohort(typed, endpoints=BOTH))


def test_ties_and_endpoints_that_are_followed_for_different_times():
    rows = [(5, 1, 5, 1), (3, 0, 8, 0), (3, 0, 8, 1), (None, 0, 4, 0), (9, 1, 2, 1)]
    data = pd.DataFrame(rows, columns=["t_relapse", "relapse", "t_death", "death"])
    cohort = read_cohort(data, endpoints=BOTH)
    expected = [[5, "relapse"], [3, 0], [8, "death"], [4, 0], [2, "death"]]
    assert cohort.y.to_numpy().tolist() == expected
    assert all(words in " ".join(cohort.notes) for words in ("listed first", "after the last"))
    assert read_cohort(data, endpoints=dict(reversed(BOTH.items()))).y["event"].iloc[0] == "death"


@pytest.mark.parametrize("column", ["t_death", "death"])
def test_an_endpoint_that_is_unknown_is_not_taken_for_censored(column):
    row = (EVENT == 2).idxmax()
    data = PAIRS.assign(**{column: PAIRS[column].mask(PAIRS.index == row)})
    with pytest.raises(InputError, match=f"'{column}' is missing in row {row + 1}"):
        read_cohort(data, endpoints=BOTH)


def test_each_status_has_its_own_coding():
    data = PAIRS.assign(death=PAIRS["death"].map({0: "alive", 1: "dead"}))
    assert_right(only_offer(data, endpoints=BOTH))
    with pytest.raises(InputError, match="same coding") as asked:
        read_cohort(PAIRS.assign(death=PAIRS["death"] + 1), endpoints=BOTH, censored=[])
    assert "add:" not in str(asked.value)


def test_a_competing_death_is_offered_as_a_cause_and_never_only_excluded():
    assert_right(only_offer(PAIRS, time="t_relapse", event="relapse"))
    dates = BASE.assign(hired=HIRED, seen=ENDED, relapse=ENDED.where(EVENT == 1))
    settings = {"entry": "hired", "last_contact": "seen", "cause_dates": {"relapse": "relapse"}}
    assert_right(only_offer(dates.assign(death=ENDED.where(EVENT == 2)), **settings))


def test_a_competing_death_is_offered_although_the_covariates_are_named():
    data = PAIRS.assign(remark=[f"seen by nurse {row}" for row in range(N)])
    relapse = {"time": "t_relapse", "event": "relapse", "covariates": COVARIATES}
    assert_right(only_offer(data, **relapse))
    assert read_cohort(data, **relapse, exclude="death").causes == [1]
    # A relapse does not end the follow-up for death, so nothing is asked.
    assert read_cohort(data, time="t_death", event="death", covariates=COVARIATES).causes == [1]


def test_an_entry_with_any_name_is_offered_although_the_covariates_are_named():
    entry = np.floor(TIME * np.random.default_rng(0).random(N))
    cohort = only_offer(DATA.assign(q7=entry), covariates=COVARIATES)
    assert cohort.y["entry"].tolist() == entry.tolist()


def test_the_dead_are_not_at_risk_until_the_closing_date():
    data = BASE.assign(hired=HIRED, relapse=ENDED.where(EVENT == 1), gone=ENDED.where(EVENT == 2))
    settings = {
        "entry": "hired",
        "last_contact": "2100-01-01",
        "cause_dates": {"relapse": "relapse"},
    }
    cohort = only_offer(data, **settings)
    assert cohort.y["event"].tolist() == [(0, "relapse", "gone")[code] for code in EVENT]
    unrelated = data.assign(
        gone=(pd.Series(HIRED) + pd.Timedelta(days=9)).where(DATA.index % 2 == 0)
    )
    assert read_cohort(unrelated, **settings).causes == ["relapse"]


def test_a_rare_label_for_the_lost_is_offered_by_its_code(tmp_path):
    status = pd.Categorical.from_codes(EVENT.mask(DATA.index < 3, 3), ["alive", "a", "b", "lost"])
    DATA.assign(event=status).to_stata(tmp_path / "c.dta", write_index=False)
    ((line, cohort),) = offered(tmp_path / "c.dta").items()
    assert line == "--censored 3,alive"
    assert (cohort.y["event"] == 0).tolist() == status.isin(["alive", "lost"]).tolist()
    assert not any("counts as a cause" in note for note in cohort.notes)
    assert "counts as a cause" in read_cohort(tmp_path / "c.dta", censored="alive").notes[0]


def test_an_event_on_the_way_may_be_excluded_or_compete():
    excluded, competing = offered(PAIRS, time="t_death", event="death").values()
    assert excluded.y["event"].tolist() == PAIRS["death"].tolist()
    assert_right(competing)


def test_a_competing_death_is_offered_whatever_its_columns_are_called():
    # Death follows a relapse only sometimes, so its status is no copy of the event.
    data = PAIRS.assign(t_death=PAIRS["t_death"].mask((EVENT == 1) & (PAIRS["death"] == 0), 9000))
    data = data.assign(t_death=data["t_death"].mask(EVENT == 0, 9000 + DATA["id"]))
    data = data.assign(t_relapse=data["t_relapse"].mask(EVENT == 0, data["t_death"]))
    data = data.rename(columns={"t_death": "t1", "death": "d1"})
    cohort = only_offer(data, time="t_relapse", event="relapse")
    assert cohort.y["event"].tolist() == [(0, "relapse", "d1")[code] for code in EVENT]
    assert list(cohort.X) == COVARIATES


def test_an_offered_event_on_the_way_comes_before_a_death_on_its_day():
    same_day = (EVENT == 1) & (DATA.index % 5 == 0)
    data = PAIRS.assign(t_death=PAIRS["t_death"].mask(same_day, TIME))
    data = data.assign(death=data["death"].mask(same_day, 1))
    _, competing = offered(data, time="t_death", event="death").values()
    assert_right(competing)


def test_a_time_that_many_cases_lack_is_not_offered_with_their_status():
    known = (EVENT == 1) & ((PAIRS["death"] == 0) | (DATA.index % 3 == 0))
    data = PAIRS.assign(t_relapse=TIME.where(known))
    review = review_files(data, None, Layout(time="t_death", event="death"))
    assert [len(offer.result) for offer in review.offers] == [N, N]
    assert "drop-incomplete" not in review.message


def test_a_flag_for_each_cause():
    competing, excluded = offered(FLAGS, event="relapse").values()
    assert_right(competing)
    assert excluded.causes == [1]  # the flag may have meant "lost"


def test_a_row_for_each_cause():
    rows = [BASE.assign(to=k, time=TIME, event=(k == EVENT).astype(int)) for k in (1, 2)]
    data = pd.concat(rows).sample(frac=1, random_state=0)
    assert_right(only_offer(data), (1, 2))

    rows = [
        BASE.assign(etype=name, time=PAIRS[time], event=PAIRS[status])
        for name, (time, status) in BOTH.items()
    ]
    cohorts = offered(pd.concat(rows).rename(columns={"id": "patient"}))
    assert list(cohorts) == ["--id patient --cause-column etype", "--where etype=death"]
    assert_right(cohorts["--id patient --cause-column etype"])


@pytest.mark.parametrize("ids", ["id", "subject"])
@pytest.mark.parametrize("event_on_every_row", [True, False])
def test_periods_that_repeat_the_final_time(ids, event_on_every_row):
    rows = DATA.loc[DATA.index.repeat(np.ceil(TIME / 1500))]
    last = ~rows["id"].duplicated(keep="last")
    rows = rows.assign(event=rows["event"] * (last | event_on_every_row))
    rows = rows.assign(period=rows.groupby("id").cumcount() + 1).rename(columns={"id": ids})
    assert_right(only_offer(rows.reset_index(drop=True)), (1, 2))
    assert_right(read_cohort(rows.drop(columns="period").reset_index(drop=True), id=ids), (1, 2))


def test_recurrences_are_not_offered_as_a_cluster():
    again = DATA[EVENT != 0].assign(time=TIME + 100, event=0)
    review = review_files(pd.concat([DATA, again], ignore_index=True), None, Layout())
    assert "repeats an id" in review.message
    assert "--cluster" not in review.message
    eyes = pd.concat([DATA, DATA.assign(time=TIME[::-1].to_numpy())], ignore_index=True)
    assert "add: --cluster id" in review_files(eyes, None, Layout()).message


def test_a_baseline_row_and_an_outcome_row():
    baseline = BASE.assign(form="baseline")
    outcome = DATA[["id", "time", "event"]].assign(form="end", last_pulse=DATA["age"] % 7)
    data = pd.concat([baseline, outcome], ignore_index=True)
    cohort = read_cohort(data)
    assert_right(cohort, (1, 2))
    assert "'last_pulse' is not used" in " ".join(cohort.notes)
    assert_right(read_cohort(data.drop(columns="last_pulse")[::-1]), (1, 2))


def test_one_closing_date():
    closing = pd.Timestamp("2010-12-31")
    left = ENDED.where(EVENT != 0)
    data = BASE.assign(hired=HIRED, left=left)
    had_left = left <= closing
    days = (left.where(had_left, closing) - HIRED).dt.days
    by_date = {"entry": "hired", "cause_dates": {"left": "left"}}
    reasons = data.assign(why=np.where(EVENT != 0, "left", None))
    for cohort in (
        read_cohort(data, **by_date, last_contact="2010-12-31"),
        read_cohort(data, **by_date, **yaml.safe_load("last_contact: 2010-12-31")),
        only_offer(reasons, time="left", event="why", entry="hired", last_contact="2010-12-31"),
    ):
        assert cohort.y["time"].tolist() == days.tolist()
        assert (cohort.y["event"] == "left").tolist() == had_left.tolist()
    with pytest.raises(InputError, match="'hired' is after the closing date"):
        read_cohort(data, **by_date, last_contact=date(2004, 1, 1))


@pytest.mark.parametrize("settings", [{}, {"last_contact": "left"}])
def test_those_who_stayed_are_never_dropped(settings):
    data = BASE.assign(hired=HIRED, left=ENDED.where(EVENT != 0))
    with pytest.raises(InputError, match="one closing date") as asked:
        read_cohort(data, entry="hired", cause_dates={"left": "left"}, **settings)
    assert "drop-incomplete" not in str(asked.value)


COARSE = people(3000).assign(time=lambda d: np.ceil(d["time"] / 5))[
    ["sex", "region", "time", "event"]
]
TABLE = COARSE.value_counts(sort=False).rename("n").reset_index()


def test_counts_give_the_expanded_file():
    cohort = next(iter(offered(TABLE).values()))
    plain = read_cohort(TABLE.loc[TABLE.index.repeat(TABLE["n"]), list(COARSE)])
    assert (len(cohort), cohort.flow["people"].tolist()) == (3000, [3000])
    assert cohort.y.index.is_unique
    risks = [CauseSpecificCox().fit(c.X, c.y).predict_risk(c.X[:5], [2]) for c in (cohort, plain)]
    np.testing.assert_array_equal(*risks)
    np.testing.assert_array_equal(*(split(c, Validation(), 0).assigned for c in (cohort, plain)))
    assert list(offered(TABLE.rename(columns={"n": "Freq"}))) == ["--count Freq"]
    assert len(read_second(TABLE[:30], None, cohort)) == TABLE["n"][:30].sum()


@pytest.mark.parametrize(
    ("count", "message"),
    [(1e12, "people; the limit is"), (1.5, "not a whole"), (-1, "not a whole")],
)
def test_a_count_that_cannot_be(count, message):
    with pytest.raises(InputError, match=message):
        read_cohort(TABLE.assign(n=TABLE["n"].mask(TABLE.index == 2, count)), count="n")


THREE = DATA.assign(event=EVENT.mask((EVENT == 1) & (DATA.index % 2 == 0), 3))


def test_codes_with_one_name_are_one_cause():
    assert_right(read_cohort(THREE, cause_names={1: "heart", 3: "heart"}), ("heart", 2))
    merged = read_cohort(PAIRS, endpoints=BOTH, cause_names={"relapse": "death"})
    assert_right(merged, ("death", "death"))
    assert read_cohort(THREE, cause_names={1: "heart"}).causes == [1, 2, 3]
    with pytest.raises(InputError, match="no cause 4 to name"):
        read_cohort(THREE, cause_names={1: "heart", 4: "heart"})


@pytest.mark.usefixtures("no_figures")
def test_a_saved_model_remembers_its_composite_cause(tmp_path):
    path = written(THREE.assign(time=TIME / 365), tmp_path / "c.csv")
    names = ["--cause-name", "1=heart", "--cause-name", "3=heart"]
    command("run", path, "--out", tmp_path / "out", *CHEAP, *names)
    assert load(tmp_path / "out/model").causes_ == [2, "heart"]
    fewer = written(pd.read_csv(path).query("event != 1"), tmp_path / "d.csv")
    command("validate", tmp_path / "out/model", fewer, "--out", tmp_path / "again")
    risks = pd.read_csv(next((tmp_path / "again").rglob("predictions.csv")))
    assert set(risks["cause"]) == {"2", "heart"}


@pytest.mark.parametrize("name", ["event", "broken"])
def test_where_all_who_last_longest_fail_both_readings_are_offered(name):
    data = DATA.assign(time=TIME.clip(upper=3000), event=((EVENT != 0) | (TIME >= 3000)) * 1)
    cohorts = offered(data.rename(columns={"event": name}), event=name)
    assert list(cohorts) == ["--censored 0", "--censored 1"]
    assert cohorts["--censored 0"].y["event"].tolist() == data["event"].tolist()


def test_the_only_covariate_is_also_offered_as_known_at_entry():
    data = DATA[["time", "event"]].assign(load=-pd.qcut(TIME, 4, labels=False))
    assert list(offered(data)) == ["--exclude load", "--keep load"]


def test_a_year_is_not_offered_as_the_time():
    data = DATA.rename(columns={"time": "futime"}).assign(year=60 + DATA.index % 30)
    assert list(offered(data)) == ["--time futime"]


def test_names_that_a_shell_or_a_comma_would_split():
    names = ["time, in years", "it's $HOME", '"a" b', "-x"]
    data = DATA.assign(**{name: TIME * k for k, name in enumerate(names, 2)})
    assert_right(only_offer(data), (1, 2))
    renamed = PAIRS.rename(columns={"t_death": "days, to death", "relapse": "ill=1"})
    assert_right(only_offer(renamed, time="t_relapse", event="ill=1"), ("ill 1", "death"))


def test_many_columns_make_one_line():
    dates = {f"seen{k}": HIRED + pd.Timedelta(days=k) for k in range(15)}
    assert sum("not used" in note for note in read_cohort(DATA.assign(**dates)).notes) == 1
    remarks = {f"remark{k}": [f"seen {i} times" for i in range(N)] for k in range(40)}
    (finding,) = review_files(DATA.assign(**remarks), None, Layout()).findings
    assert len(finding.text) < 600
    assert finding.is_about("remark39")


def test_an_answer_that_fails_is_not_offered():
    data = DATA.assign(days=-TIME.astype(str).str.len(), futime=TIME).drop(columns="time")
    assert all("futime" in line for line in offered(data))


def test_a_run_with_no_covariate_left_stops(tmp_path):
    path = written(DATA[["id", "time", "event"]].assign(site="A"), tmp_path / "c.csv")
    assert "No covariate is left" in refusal("run", path, "--out", tmp_path / "out", *CHEAP)
