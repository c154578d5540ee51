"""A file of a study design gives that design with its option, and a question without."""

import numpy as np
import pandas as pd
import pytest
from support import SHARED, needs_shared, people

from hazardformer import InputError, read_cohort
from hazardformer.cohort.checks.clusters import check_copies
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.new_people import PeopleFile
from hazardformer.cohort.reading import read_files, records_of_table
from hazardformer.cohort.splits import Validation, split
from hazardformer.io.file_table import FileTable
from hazardformer.preprocessing.training_set import prepare

DATA = people(400).query("time > 0").reset_index(drop=True)
N, RANDOM = len(DATA), np.random.default_rng(5)
CASES = DATA["event"] != 0
BY_AGE = DATA.assign(time=DATA["age"] + DATA["time"])
HOUSEHOLD = RANDOM.integers(200, size=N)


def start_stop():
    """Each person's follow-up, cut every three years, with a measurement that changes."""
    rows = DATA.loc[DATA.index.repeat(np.ceil(DATA["time"] / 3))]
    start = 3.0 * rows.groupby("id").cumcount()
    last = start + 3 >= rows["time"]
    return rows.assign(
        tstart=start,
        time=rows["time"].where(last, start + 3),
        event=rows["event"] * last,
        pulse=RANDOM.integers(50, 99, len(rows)),
    ).reset_index(drop=True)


ROWS = start_stop()
VISITS = DATA.merge(ROWS[["id", "tstart", "pulse"]]).rename(columns={"tstart": "day"})
LATE = RANDOM.uniform(-3, 8, N).clip(0)
DESIGNS = {
    "age at entry": (BY_AGE, "--entry age"),
    "entry by its values": (BY_AGE.rename(columns={"age": "v3"}), "--entry v3"),
    "some enter late": (DATA.assign(time=LATE + DATA["time"], v=LATE), "--entry v"),
    "a row a visit": (VISITS, "--visit-time day"),
    "a row a visit, with other ids": (
        VISITS.rename(columns={"id": "RANDID"}),
        "--id RANDID --visit-time day",
    ),
    "start-stop": (ROWS, "--entry tstart"),
    "start-stop without ids": (ROWS.drop(columns="id"), "--entry tstart"),
    "start-stop, shuffled, with other ids": (
        ROWS.rename(columns={"id": "patient"}).sample(frac=1, random_state=0),
        "--entry tstart --id patient",
    ),
    "case-cohort": (DATA.assign(weight=np.where(CASES, 1, 12.5)), "--weight weight"),
    "case-cohort by its values": (DATA.assign(v=np.where(CASES, 1, 12.5)), "--weight v"),
    "case-cohort in whole numbers": (DATA.assign(v=np.where(CASES, 1, 10)), "--weight v"),
    "chances by their values": (DATA.assign(v=np.where(CASES, 1, 0.1)), "--weight 1/v"),
    "a short follow-up by age": (
        DATA.assign(time=DATA["age"] + DATA["time"] / 3 + 1).rename(columns={"age": "alder"}),
        "--entry alder",
    ),
    "trials": (DATA.assign(trialID=HOUSEHOLD // 5), "--cluster trialID"),
    "survey": (DATA.assign(weight=RANDOM.lognormal(8, 0.8, N)), "--weight weight"),
    "households": (DATA.assign(household_id=HOUSEHOLD), "--cluster household_id"),
    "units within strata": (
        DATA.assign(strata=HOUSEHOLD // 10, psu=HOUSEHOLD % 2),
        "--cluster strata,psu",
    ),
    "each person three times": (pd.concat([DATA] * 3).drop(columns="id"), "--cluster identical"),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_a_design_is_asked_about_and_never_excluded(name):
    data, answer = DESIGNS[name]
    with pytest.raises(InputError, match=f"add: {answer}\n") as asked:
        read_cohort(data)
    assert "exclude" not in str(asked.value)
    words = answer.split()
    cohort = read_cohort(
        data, **{k[2:].replace("-", "_"): v for k, v in zip(words[::2], words[1::2], strict=True)}
    )
    assert words[1].removeprefix("1/") not in cohort.X
    assert len(cohort) == N * (3 if "identical" in answer else 1)


def test_a_choice_of_covariates_does_not_hide_a_design():
    with pytest.raises(InputError, match="--weight survey_weight"):
        read_cohort(DATA.assign(survey_weight=RANDOM.uniform(1, 9, N)), covariates=["age"])


@pytest.mark.parametrize("mean", [3.4, 75, 170, 3400])
def test_body_weight_is_a_covariate(mean):
    assert "weight" in read_cohort(DATA.assign(weight=mean * RANDOM.normal(1, 0.15, N))).X


def test_other_weights_than_the_bodys():
    grams = np.random.default_rng(0).lognormal(5, 1, N)
    assert {"wtime", "tumour_wt"} < set(read_cohort(DATA.assign(wtime=grams, tumour_wt=grams)).X)
    with pytest.raises(InputError, match="add: --weight wt\nOr add: --keep wt\n"):
        read_cohort(DATA.assign(wt=grams))


def test_chances_are_inverted_but_not_in_a_file_of_the_whole_cohort():
    data = DATA.assign(p=np.where(CASES, 1, 0.25))
    assert read_cohort(data, weight="1/p").y["weight"].tolist() == np.where(CASES, 1, 4).tolist()
    with pytest.raises(InputError, match="not a probability of being sampled"):
        read_cohort(data, weight="1/age")
    whole = read_cohort(
        data.assign(in_phase2=CASES | (DATA.index % 4 == 0)).astype({"in_phase2": int})
    )
    assert ("weight" in whole.y, "p" in whole.X) == (False, False)


def test_a_subcohort_without_weights():
    data = DATA.assign(subcohort=(~CASES | (DATA.index % 9 == 0)).astype(int))
    with pytest.raises(InputError, match="case-cohort sample"):
        read_cohort(data)
    assert "needs --weight" in read_cohort(data, exclude="subcohort").notes[0]


def test_people_without_a_cluster_stay():
    home = pd.Series(HOUSEHOLD).mask(DATA.index < 100)
    y = read_cohort(DATA.assign(home=home), cluster="home").y
    assert (len(y), y["cluster"].nunique()) == (N, 100 + home.nunique())


def test_some_rows_pasted_twice():
    with pytest.raises(InputError, match="add: --cluster identical"):
        read_cohort(pd.concat([DATA, DATA[:40]]).drop(columns="id"))


@pytest.mark.parametrize(
    ("name", "column"),
    [("survey", "weight"), ("age at entry", "age"), ("households", "household_id")],
)
def test_keep_settles_it(name, column):
    cohort = read_cohort(DESIGNS[name][0], keep=column)
    assert column in cohort.X
    assert list(cohort.y) == ["time", "event"]


@needs_shared
@pytest.mark.parametrize("path", sorted(SHARED.glob("leaderboard/cohorts/*")), ids=lambda p: p.name)
def test_plain_cohorts_show_no_design(path):
    table = FileTable(pd.read_csv(path))
    assert len(records_of_table(table, Layout()).y) == len(table.frame)
    assert check_copies(table.frame.drop(columns=["time", "event", "fold"]), table.frame) is None


def test_the_design_reaches_the_outcomes():
    data = BY_AGE.assign(w=np.r_[0, RANDOM.uniform(1, 5, N - 1)], home=HOUSEHOLD)
    cohort = read_cohort(data, entry="age", weight="w", cluster="home")
    expected = data[["time", "event", "age", "w", "home"]][1:]
    np.testing.assert_allclose(cohort.y.astype(float), expected)
    assert cohort.flow["excluded"].tolist() == [0, 1]


def test_dates_count_from_the_origin():
    dates = {"born": "1950-01-01", "in": "1950-01-11", "out": "1950-02-01", "x": [1, 2]}
    data = pd.DataFrame(dates | {"died": [None, "1950-01-21"]})
    y = read_cohort(data, origin="born", entry="in", last_contact="out", cause_dates={1: "died"}).y
    assert y[["entry", "time", "event"]].to_numpy().tolist() == [[10, 31, 0], [10, 20, 1]]


@pytest.mark.parametrize(
    ("rows", "settings"), [(ROWS, {"entry": "tstart"}), (VISITS, {"visit_time": "day"})]
)
def test_several_rows_become_one_outcome_and_visits(rows, settings):
    shuffled = rows.sample(frac=1, random_state=1)
    cohort, ids = read_cohort(shuffled, **settings), DATA["id"].astype(str)
    np.testing.assert_allclose(cohort.y.loc[ids].astype(float), DATA[["time", "event"]])
    assert cohort.X.loc[ids, "pulse"].tolist() == ROWS.query("tstart == 0")["pulse"].tolist()

    cohort = read_cohort(shuffled, **settings, landmark=4)
    visits = cohort.visits.sort_values(["id", "visit_time"])[["visit_time", "pulse"]]
    np.testing.assert_allclose(visits, ROWS.query("tstart <= 4")[["tstart", "pulse"]])
    assert (len(cohort), "pulse" in cohort.X) == ((DATA["time"] > 4).sum(), False)

    fitted = prepare(cohort.X, cohort.y, cohort.visits, 4).preprocessor
    new = PeopleFile(shuffled, None, Layout(**settings), fitted, 4).read()
    assert (len(new.X), len(new.visits)) == (N, len(ROWS.query("tstart <= 4")))


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (ROWS.assign(event=ROWS.groupby("id")["event"].transform("last")), {"entry": "tstart"}),
        (ROWS.drop(columns="tstart"), {}),
    ],
    ids=["the event on every row", "periods without a start"],
)
def test_the_event_ends_the_last_row(rows, settings):
    cohort, ids = (
        read_cohort(rows.sample(frac=1, random_state=1), **settings),
        DATA["id"].astype(str),
    )
    np.testing.assert_allclose(cohort.y.loc[ids].astype(float), DATA[["time", "event"]])
    assert cohort.X.loc[ids, "pulse"].tolist() == ROWS.query("tstart == 0")["pulse"].tolist()


def test_follow_up_ends_at_the_first_event_or_gap():
    rows = [("a", 0, 2, 1), ("a", 2, 5, 1), ("b", 0, 3, 0), ("b", 6, 9, 1), ("c", 1, 4, 0)]
    data = pd.DataFrame([*rows, ("c", 4, 7, 1)], columns=["id", "start", "time", "event"])
    cohort = read_cohort(data, entry="start")
    assert cohort.y.to_numpy().tolist() == [[2, 1, 0], [3, 0, 0], [7, 1, 1]]
    assert all(word in " ".join(cohort.notes) for word in ("first event", "gap"))
    with pytest.raises(InputError, match="may not overlap"):
        read_cohort(data.replace({"start": {4: 3}}), entry="start")


@pytest.mark.parametrize(
    ("validation", "group"),
    [
        (Validation(), None),
        (Validation(design="holdout"), None),
        (Validation(later_entrants="age"), "age"),
    ],
)
def test_folds_keep_clusters_whole(validation, group):
    cohort = read_files(DATA.assign(home=HOUSEHOLD), None, Layout(cluster="home"), group)
    folds = pd.Series(split(cohort, validation, 0).assigned)
    assert folds.nunique() > 1
    assert folds.groupby(HOUSEHOLD).nunique().max() == 1
