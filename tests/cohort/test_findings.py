"""A file gives the right cohort, or one message whose answer does."""

import inspect

import numpy as np
import pandas as pd
import pytest
import yaml
from support import people, written

from hazardformer import CauseSpecificCox, InputError, read_cohort
from hazardformer.cohort.layout import CohortSettings, Layout
from hazardformer.cohort.new_people import PeopleFile
from hazardformer.cohort.reading import read_files, review_files
from hazardformer.cohort.typed_table import read_typed_table
from hazardformer.preprocessing.training_set import prepare

DATA = people(200).query("time > 0").reset_index(drop=True)
N, DIED = len(DATA), (DATA["event"] != 0).astype(int)
COVARIATES = ["age", "marker", "sex", "region"]


def question(data, **settings):
    with pytest.raises(InputError) as asked:
        read_cohort(data, **settings)
    return str(asked.value)


def answered(data, **settings):
    """Read a table by doing what its one message says."""
    offered = question(data, **settings).rsplit("parameters: ", 1)[1]
    return read_cohort(data, **settings | eval(f"dict({offered})"))


def assert_right(cohort):
    assert (cohort.y["event"] != 0).tolist() == DIED.astype(bool).tolist()
    np.testing.assert_allclose(cohort.y["time"], DATA["time"], rtol=1e-6)
    assert list(cohort.X) == COVARIATES


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("CNSR", 1 - DIED),
        ("censored", DIED.map({0: "Yes", 1: "No"})),
        ("alive", DIED == 0),
        ("status", DIED.map({0: "0:LIVING", 1: "1:DECEASED"})),
        ("status", DIED.map({0: None, 1: "died"})),
        ("cause", DATA["event"].replace(0, np.nan)),
        ("status", 2 * DIED - 1),
    ],
)
def test_a_coding_that_may_be_the_other_way_round(name, values):
    assert_right(answered(DATA.drop(columns="event").assign(**{name: values}), event=name))


def test_codes_that_the_file_cannot_settle_get_a_line_each():
    data = DATA.assign(event=DIED + 1, months=DATA["time"] * 12)
    message = question(data)
    assert all(f"add: --censored {code} --exclude months\n" in message for code in (1, 2))


def test_people_who_were_never_followed_are_not_the_censored():
    followed = DATA.assign(event=DATA["event"].replace(0, np.nan))
    others = pd.concat([DATA] * 2).assign(id=range(1000, 1000 + 2 * N), time=np.nan, event=np.nan)
    assert_right(answered(pd.concat([followed, others], ignore_index=True)))


def test_columns_named_like_an_outcome_are_offered_with_the_other_questions():
    data = DATA.drop(columns=["time", "event"]).assign(
        OS_MONTHS=DATA["time"], OS_STATUS=DIED.map({0: "alive", 1: "dead"})
    )
    assert_right(answered(data))
    assert "add:" not in question(data, time="misspelt", event="OS_STATUS")


def test_a_row_for_each_endpoint():
    progression = DATA.assign(time=DATA["time"] / 2, event=1, PARAMCD="PFS")
    data = pd.concat([progression, DATA.assign(PARAMCD="OS")], ignore_index=True)
    for table in (data, data.rename(columns={"id": "USUBJID"})):
        assert "Or add: --where PARAMCD=PFS" in question(table)
        assert_right(answered(table))
    cohort = read_cohort(data, where={"paramcd": "os", "sex": DATA["sex"][0]})
    assert cohort.flow["people"].tolist() == [N, N, (DATA["sex"] == DATA["sex"][0]).sum()]
    assert "There is no row" in question(data, where={"PARAMCD": "DFS"})

    fitted = prepare(cohort.X, cohort.y).preprocessor
    new = PeopleFile(data, None, Layout(where={"PARAMCD": "OS"}), fitted, None)
    assert sum(len(part.X) for part in new.parts()) == N


def test_a_code_is_no_time():
    data = DATA.assign(time=DATA["time"].mask(DATA.index < 6, 9999))
    np.testing.assert_allclose(answered(data).y["time"], DATA["time"][6:])
    assert len(read_cohort(data, keep="time")) == N


def test_a_unit_of_time_among_the_options_of_the_file_is_used():
    assert read_cohort(DATA, time_unit="days").labels.time_unit == "days"


def test_calendar_years_are_dates():
    start = 1995 + DATA.index % 47 / 7
    end = start + DATA["time"]
    data = DATA.assign(time=end, enrolled=start, insulin=(start + 0.1).where(DATA.index % 3 == 0))
    assert_right(answered(data))
    data = data.drop(columns="event").assign(died=end.where(DIED == 1))
    cohort = read_cohort(data, entry="enrolled", last_contact="time", cause_dates={1: "died"})
    assert_right(cohort)
    assert cohort.labels.time_unit == "years"


def test_yaml_reads_no_as_false():
    data = DATA.assign(event=DIED.map({0: "No", 1: "Yes"}))
    assert_right(read_cohort(data, **yaml.safe_load("censored: No")))


def test_a_rare_label_is_not_shown():
    labels = DIED.map({0: "alive", 1: "dead"}).mask(DATA.index == 7, "lost in Peru")
    message = question(DATA.assign(event=labels))
    assert "alive, dead and rare values (see row" in message
    assert "Peru" not in message


def test_all_questions_come_in_one_message():
    data = DATA.assign(
        event=DIED.map({0: "alive", 1: "dead"}),
        time=DATA["time"].mask(DATA.index < 3),
        survey_weight=np.linspace(1, 9, N),
        household_id=DATA.index // 2,
        months=DATA["time"] * 12,
    )
    assert "There are 5 problems" in question(data)
    cohort = answered(data)
    assert (list(cohort.X), list(cohort.y)[2:], len(cohort)) == (
        COVARIATES,
        ["weight", "cluster"],
        N - 3,
    )


def test_questions_about_visits_come_with_the_others():
    visits = DATA[["id"]].assign(visit_time=0, months=DATA["time"] * 12, pulse=DATA["age"] % 7)
    cohort = answered(
        DATA.assign(event=DIED.map({0: "alive", 1: "dead"})), visits=visits, landmark=1
    )
    assert list(cohort.visits) == ["id", "visit_time", "pulse"]


def test_people_without_an_outcome_stand_in_the_flow():
    data = DATA.astype(object)
    data.loc[[3, 4], "time"], data.loc[5, "event"], data.loc[6, "time"] = 999, 999, "unknown"
    cohort = answered(data, missing=999)
    assert cohort.flow[["excluded", "people"]].to_numpy().tolist() == [[0, N], [4, N - 4]]
    assert cohort.y["time"].max() < 999
    assert cohort.notes[0].startswith("10 or fewer rows are left out as incomplete")


def test_the_time_may_be_the_first_filled_of_two_columns():
    data = DATA.drop(columns="time").assign(
        days_to_death=DATA["time"].where(DIED == 1, "[Not Available]"),
        days_to_last_contact=DATA["time"].where(DIED == 0, "[Not Available]"),
    )
    assert_right(answered(data, time="days_to_death"))


def test_an_encoding(tmp_path):
    data, path = DATA.replace("north", "nördlich").assign(months=DATA["time"]), tmp_path / "c.csv"
    data.to_csv(path, index=False, encoding="cp1252")
    assert all(text in question(path) for text in ("--encoding", "add: --exclude months"))
    assert "nördlich" in set(read_cohort(path, encoding="cp1252", exclude="months").X["region"])
    data.to_csv(path, index=False, encoding="utf-16")
    assert "--encoding" in question(path)
    assert "no column" not in question(path)


def test_stset():
    data = DATA.rename(columns={"time": "years", "event": "died"}).assign(died=DIED)
    data = data.assign(_st=1, _d=DIED, _t=DATA["time"], _t0=0)
    assert_right(read_cohort(data))
    assert_right(read_cohort(data, time="years", event="died"))
    late = answered(data.assign(_t0=DATA["time"] / 2))
    np.testing.assert_allclose(late.y["entry"], DATA["time"] / 2)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("customerID", [f"{7 * i:04}-AB" for i in range(N)]),
        ("barcode", [f"TCGA-{i:03X}-1" for i in range(N)]),
        ("RANDID", np.random.default_rng(0).permutation(10**5)[:N]),
        *(
            (name, 3 * np.arange(N))
            for name in ("rownames", "row.names", "X", "...1", "Unnamed: 0", "")
        ),
    ],
)
def test_ids_and_row_names_are_set_aside_with_a_note(name, values, tmp_path):
    data = DATA.drop(columns="id")
    data.insert(0, name, values)
    cohort = read_cohort(written(data, tmp_path / "c.csv"))
    assert_right(cohort)
    assert "is not used as a covariate: it looks like an id" in cohort.notes[-1]


def test_what_is_retyped_has_a_note():
    data = DATA.assign(
        chemo=np.where(DATA.index % 3, None, "Y"),
        marker=DATA["marker"].astype(object).fillna("[Not Available]"),
        age=DATA["age"].mask(DATA.index == 3, 999),
    )
    notes = " ".join(read_cohort(data).notes)
    assert "'chemo' is always ticked or empty" in notes
    assert "'marker' has" in notes
    assert "'age' has outliers" in notes


def test_a_covariate_may_be_called_time():
    data = DATA.rename(columns={"time": "days", "marker": "Time"})
    cohort = read_cohort(data, time="days", covariates=["age", "Time"])
    fitted = prepare(cohort.X, cohort.y, covariates=cohort.X.columns).preprocessor  # as in a run
    assert list(cohort.X) == fitted.covariates.names == ["age", "Time"]
    with pytest.warns(UserWarning, match="'Time' of X is left out"):
        CauseSpecificCox().fit(cohort.X, cohort.y)


def test_timestamps_are_dates():
    start = 1.6e9 + 86400 * (DATA.index % 50)
    days = (DATA["time"] * 100).round()
    cohort = answered(DATA.assign(time=start + 86400 * days, enrolled=start))
    assert cohort.y["time"].tolist() == days.tolist()


@pytest.mark.parametrize("column", ["time", "marker"])
def test_an_absurd_number_is_named(column):
    data = DATA.assign(**{column: DATA[column].mask(DATA.index == 3, 1e300)})
    assert f"{column!r} is too large" in question(data)


def test_subgroups_and_scores_need_not_be_covariates():
    data = DATA.assign(points=-DATA["time"])
    cohort = read_cohort(data, covariates=["age", "sex"], by=["sex", "Region"], score={1: "points"})
    assert list(cohort.X) == ["age", "sex"]
    some = cohort[np.arange(5, 9)].aside
    assert some.to_numpy().tolist() == data[["sex", "region", "points"]][5:9].to_numpy().tolist()
    assert list(read_cohort(data, score={1: "points"}).X) == COVARIATES
    assert "no column 'centre'" in question(data, by="centre")


def test_a_frame_is_left_as_it_was():
    data = DATA.set_index("id")
    assert read_cohort(data).y.index.tolist() == DATA["id"].astype(str).tolist()
    pd.testing.assert_frame_equal(data, DATA.set_index("id"))


def test_the_choice_of_a_sheet_comes_with_the_other_questions(tmp_path):
    data = DATA.assign(event=DIED.map({0: "alive", 1: "dead"}))
    with pd.ExcelWriter(tmp_path / "c.xlsx") as book:
        for name in ("old", "new"):
            data.to_excel(book, sheet_name=name, index=False)
    message = question(tmp_path / "c.xlsx")
    assert all(f"add: --sheet {name} --censored alive" in message for name in ("old", "new"))


def test_the_date_of_entry_is_kept_in_calendar_years():
    days = pd.to_timedelta(DATA.index * 7 % 400, "D")
    entered = pd.Timestamp("2010-01-01") + days
    expected = 2010 + days.days / 365.25
    born = entered - pd.to_timedelta(DATA["age"] * 365, "D")
    left = entered + pd.to_timedelta((DATA["time"] * 365).round(), "D")
    for cohort in (
        read_cohort(DATA.assign(time=left, seen=entered), entry="seen"),
        read_cohort(DATA.assign(time=left, seen=entered, born=born), entry="seen", origin="born"),
        read_cohort(DATA.assign(seen=entered, born=born)),
    ):
        np.testing.assert_allclose(cohort.entry_date, expected, atol=0.01)
        assert cohort[np.arange(5, 9)].entry_date.index.equals(cohort.y.index[5:9])
    assert read_cohort(DATA.assign(born=born)).entry_date is None


def test_findings_are_returned_without_an_error():
    data = DATA.assign(event=DIED.map({0: "alive", 1: "dead"}), months=DATA["time"] * 12)
    review = review_files(data, None, Layout())
    assert review.result is None
    answers = [finding.answer for finding in review.findings]
    assert answers == [{"censored": ["alive"]}, {"exclude": ["months"]}]
    review = review_files(data, None, Layout(**answers[0] | answers[1]))
    assert review.findings == []
    assert_right(review.result)


def test_every_setting_is_shown_to_editors_and_to_help():
    settings = list(Layout.model_fields)
    assert list(CohortSettings.__annotations__) == settings
    assert list(inspect.signature(read_cohort).parameters) == ["path", "visits", *settings]
    assert all(f"\n{name} : " in read_cohort.__doc__ for name in settings)
    assert all(field.description for field in Layout.model_fields.values())
    assert "no such setting" in question(DATA, tiem="days")


def test_a_typed_table_gives_the_cohort_and_the_notes_of_its_file(tmp_path):
    data = DATA.assign(marker=DATA["marker"].astype(object).fillna("[Not Available]"))
    path = written(data, tmp_path / "c.csv")
    table = read_typed_table(path, Layout())
    cohort = read_files(table.frame, None, Layout(), notes=table.notes)
    direct = read_cohort(path)
    assert (cohort.digest(), cohort.notes) == (direct.digest(), direct.notes)
