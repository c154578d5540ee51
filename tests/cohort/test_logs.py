"""Logs of records from files, against the same records given as numbers in memory."""

import numpy as np
import pandas as pd
import pytest
from dated_logs import DATED, dated_log

from hazardformer import CauseSpecificCox, InputError, read_cohort
from hazardformer.cohort.cohort_tables import from_tables, to_tables
from hazardformer.io.formats.read_request import ReadRequest

LOG = dated_log(200)


def records_of(cohort):
    table = cohort.visits.astype({"id": str, "code": str})
    return table.sort_values(["id", "visit_time", "code", "value"], ignore_index=True)


@pytest.fixture(scope="module")
def expected():
    return records_of(read_cohort(LOG.people, LOG.records, landmark=[100, 200]))


def test_a_log_keeps_what_was_known_by_the_last_landmark_and_before_the_end(expected):
    end = LOG.records["id"].map(LOG.people.set_index("id")["time"])
    known = LOG.records[(LOG.records["time"] <= 200) & (LOG.records["time"] < end)]
    assert sorted(expected["visit_time"]) == sorted(known["time"])
    assert expected["visit_time"].min() < 0
    assert set(expected["code"]) == {"Na", "007", "7", "250.0", "250.00", "diabetes"}


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%Y%m%d", "%Y-%m-%dT14:30:00", "%m/%d/%Y 2:30 PM"]
)
def test_dates_count_from_each_persons_entry(spelling, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(ReadRequest, "CHARACTERS_IN_A_PART", 20_000)
    records = LOG.dated_records.assign(time=LOG.dated_records["time"].dt.strftime(spelling))
    records.to_csv(tmp_path / "log.csv", index=False)
    cohort = read_cohort(LOG.dated_people, tmp_path / "log.csv", landmark=[100, 200], **DATED)
    assert (cohort.visits.dtypes[["id", "code"]] == "category").all()
    pd.testing.assert_frame_equal(records_of(cohort), expected)
    assert from_tables(to_tables(cohort)).digest() == cohort.digest()


def test_a_time_since_entry_needs_the_date_of_entry_and_its_unit(expected):
    people = LOG.people.assign(joined=LOG.dated_people["entered"])
    with pytest.raises(InputError, match="add: --entry-date joined --time-unit days"):
        read_cohort(people, LOG.dated_records, landmark=100)
    in_weeks = read_cohort(
        people.assign(time=people["time"] / 7),
        LOG.dated_records,
        landmark=[100 / 7, 200 / 7],
        entry_date="joined",
        time_unit="weeks",
    )
    assert np.allclose(7 * records_of(in_weeks)["visit_time"], expected["visit_time"])


def test_the_time_of_day_counts_in_hours():
    people = pd.DataFrame({"id": [1, 2], "time": [30, 40], "event": 1, "in": "2020-01-01 22:00"})
    times = ["2020-01-02 01:30", "2020-01-01 21:00:00", "2020-01-02 11:00 PM"]
    records = pd.DataFrame({"id": 1, "time": times, "code": "a"})
    cohort = read_cohort(people, records, landmark=24, entry_date="in", time_unit="hours")
    assert cohort.visits["visit_time"].tolist() == [-1, 3.5]


def test_a_meds_folder_has_shards_metadata_and_facts_without_a_time(expected, tmp_path):
    meds = LOG.dated_records.rename(columns={"id": "subject_id", "value": "numeric_value"})
    facts = pd.DataFrame({"subject_id": LOG.people["id"], "code": "GENDER//F"})[::2]
    meds = pd.concat([facts, meds]).astype({"numeric_value": "float32"})
    for name, shard in meds.groupby(meds["subject_id"] % 2):
        (tmp_path / "data" / f"part{name}").mkdir(parents=True)
        shard.to_parquet(tmp_path / "data" / f"part{name}" / "0.parquet", index=False)
    (tmp_path / "metadata").mkdir()
    facts[["code"]].to_parquet(tmp_path / "metadata" / "codes.parquet")
    people = LOG.dated_people.rename(columns={"id": "subject_id"})
    cohort = read_cohort(people, tmp_path, landmark=[100, 200], **DATED)
    records = records_of(cohort)
    is_fact = records["code"] == "GENDER//F"
    assert records["visit_time"][is_fact].tolist() == [0] * len(facts)
    pd.testing.assert_frame_equal(records[~is_fact].reset_index(drop=True), expected)
    assert tmp_path.name in cohort.sources


def test_a_record_without_its_time_is_refused_if_its_code_has_times():
    records = LOG.records.assign(time=LOG.records["time"].mask(LOG.records.index == 4))
    with pytest.raises(InputError, match="'time' is missing in row 5"):
        read_cohort(LOG.people, records, landmark=100)


def test_records_are_never_matched_with_the_numbers_of_rows():
    with pytest.raises(InputError, match="no column of ids"):
        read_cohort(LOG.people.drop(columns="id"), LOG.records, landmark=100)


def test_values_may_be_text_bounds_or_codes_for_missing():
    ids = LOG.people["id"]
    smoking = pd.DataFrame({"id": ids, "code": "smoking", "value": ["never", "daily"] * 100})
    values = ["<5", "haemolysed", "-9", *map(str, range(6, 203))]
    crp = pd.DataFrame({"id": ids, "code": "crp", "value": values})
    cohort = read_cohort(
        LOG.people, pd.concat([smoking, crp]).assign(time=-1), landmark=0, missing={"crp": [-9]}
    )
    read = cohort.visits.query("code == 'crp'")["value"]
    np.testing.assert_array_equal(read[:4], [5, np.nan, np.nan, 6])
    fitted = CauseSpecificCox().fit(cohort.X, cohort.y, cohort.visits, 0).preprocessor_
    assert [column.kind for column in fitted.measurements.columns] == ["number", "category"]


def test_grades_stay_categories_and_further_columns_are_left_out():
    grades = LOG.people[["id"]].assign(time=0, code="grade", value=["1", "2", "3a", "2"] * 50)
    cohort = read_cohort(LOG.people, grades, landmark=0)
    assert cohort.visits["text_value"].tolist() == grades["value"].tolist()
    cohort = read_cohort(LOG.people, grades.rename(columns={"value": "source"}), landmark=0)
    assert list(cohort.visits) == ["id", "visit_time", "code", "value"]


def test_a_diagnosis_in_wide_visits_stays_in_the_history():
    first = pd.DataFrame({"id": LOG.people["id"], "visit_time": -20, "diabetes": [1, None] * 100})
    later = pd.DataFrame({"id": LOG.people["id"], "visit_time": -10, "bp": LOG.people["age"] ** 2})
    cohort = read_cohort(LOG.people, pd.concat([first, later]), landmark=0)
    fitted = CauseSpecificCox().fit(cohort.X, cohort.y, cohort.visits, 0).preprocessor_
    assert fitted.event_codes == ["diabetes"]
    assert fitted.tabulate(cohort.X, cohort.visits)[1].counts()[:, [1]].sum() == 100


def test_the_outcomes_own_code_is_dropped_and_a_backdated_one_is_found():
    cases = LOG.people.query("event == 1")
    outcome = cases[["id", "time"]].assign(code="I21")
    cohort = read_cohort(LOG.people, pd.concat([LOG.records, outcome]), landmark=[100, 200])
    assert "I21" not in set(cohort.visits["code"])
    backdated = pd.concat([LOG.records, outcome.assign(time=0)])
    with pytest.raises(InputError, match="'I21' seems to reveal the outcome"):
        read_cohort(LOG.people, backdated, landmark=100)
    cohort = read_cohort(LOG.people, backdated, landmark=100, exclude="I21")
    assert "I21" not in set(cohort.visits["code"])


def test_landmarks_are_chosen_with_the_middle_one_first():
    landmarks = read_cohort(LOG.people, LOG.records).layout.landmark
    assert min(landmarks) == 0 < landmarks[0] < max(landmarks)


def test_a_column_gives_each_person_their_own_landmark():
    own = LOG.people["id"] % 7 * 30
    seen = LOG.dated_people["entered"] + pd.to_timedelta(own, unit="D")
    people = LOG.dated_people.assign(seen=seen)
    cohort = read_cohort(people, LOG.dated_records, landmark="seen", **DATED)
    reached = LOG.people["time"] > own
    assert cohort.landmark.tolist() == own[reached].tolist()
    assert cohort.at_landmark().y["time"].tolist() == (LOG.people["time"] - own)[reached].tolist()
    assert (cohort.visits["visit_time"] <= cohort.visits["id"].astype(int) % 7 * 30).all()
    assert list(cohort.X) == ["age"]
