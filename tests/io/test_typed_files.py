"""Files that know their columns' types, and frames."""

import datetime
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
import rdata
import xlsxwriter
from rdata.conversion.to_r import build_r_object
from support import people

from hazardformer import InputError, read_cohort
from hazardformer.io.columns import as_covariate, blank_codes, type_columns
from hazardformer.io.file_table import read_table
from hazardformer.io.formats.read_request import ReadRequest
from hazardformer.io.formats.statistical import _before_shortening

DATA = people(40)
OUTCOME = ["id", "time", "event"]


def typed(source, **options):
    table = read_table(source, OUTCOME, **options)
    return type_columns(table.frame, notes=table.notes).reset_index(drop=True), table.notes


def assert_same(source, expected=DATA, **options):
    found = typed(source, **options)[0][list(expected)].astype({"sex": object})
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_exact=True)


def test_a_frame_is_read_with_its_named_index_and_left_as_it_was():
    frame = DATA.set_index("id").astype({"time": np.float32})
    before = frame.copy()
    assert_same(frame)
    pd.testing.assert_frame_equal(frame, before)
    assert_same(pa.table(DATA))
    assert_same(DATA.convert_dtypes(dtype_backend="pyarrow"))


def test_files_of_r(tmp_path):
    rdata.write_rds(tmp_path / "c.rds", DATA.astype({"sex": "category"}))
    assert_same(tmp_path / "c.rds")
    objects = {"cohort": DATA, "seed": np.array([1]), "visits": DATA[["id", "age"]]}
    rdata.write_rda(path := tmp_path / "c.RData", objects)
    assert_same(path)
    assert typed(path)[1] == ["Of 2 data frames, 'cohort' is read."]
    rdata.write_rda(path, objects | {"other": people(9).drop(columns="id")})
    with pytest.raises(InputError, match="data frames cohort, other all fit"):
        typed(path)
    assert_same(path, sheet="cohort")
    rdata.write_rda(path, {"seed": np.array([1])})
    with pytest.raises(InputError, match="holds no data frame"):
        typed(path)


def write_r(path, frame, attributes):
    """Save a data frame in which some columns of numbers have these R attributes."""
    saved = rdata.conversion.convert_python_to_r_data(frame)
    converter = rdata.conversion.ConverterFromPythonToR()
    for name, own in attributes.items():
        saved.object.value[frame.columns.get_loc(name)] = build_r_object(
            rdata.parser.RObjectType.REAL,
            value=frame[name].to_numpy(float),
            is_object=True,
            attributes=converter.convert_to_r_attributes(
                {key: np.array(value) for key, value in own.items()}
            ),
        )
    rdata.unparser.unparse_file(path, saved)
    return path


@pytest.fixture
def computer_in(monkeypatch):
    """Move this computer to a time zone."""

    def move(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield move
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("tzone", [{"tzone": [""]}, {}], ids=["empty", "absent"])
@pytest.mark.parametrize(
    ("saved_in", "read_in", "clock"),
    [
        ("Europe/Paris", "Europe/Paris", "00:00"),
        ("Europe/Paris", "Europe/Paris", "00:17"),
        ("America/Chicago", "America/Chicago", "23:41"),
        ("Europe/Paris", "UTC", "00:00"),
        ("Pacific/Auckland", "UTC", "00:00"),
        ("Asia/Kolkata", "America/Chicago", "00:00"),
        ("UTC", "America/Chicago", "00:00"),
    ],
)
def test_date_times_of_r_without_a_zone_are_local(
    saved_in, read_in, clock, tzone, computer_in, tmp_path
):
    days = [1, 625, 234]
    entered = pd.Timestamp("2020-01-01")
    left = pd.Timestamp(f"2020-01-01 {clock}") + pd.to_timedelta(days, "D")
    frame = pd.DataFrame({"entered": float((entered - pd.Timestamp(0)).days), "event": [1, 0, 1]})
    frame["left"] = [moment.timestamp() for moment in left.tz_localize(saved_in)]
    frame["never"] = [253_402_214_400.0, np.nan, np.nan]  # 9999-12-31
    moments = {"class": ["POSIXct", "POSIXt"]} | tzone
    classes = {"entered": {"class": ["Date"]}, "left": moments, "never": moments}
    path = write_r(tmp_path / "c.rds", frame, classes)
    computer_in(read_in)
    assert read_cohort(path, time="left", entry="entered").y["time"].tolist() == days


@pytest.mark.parametrize(
    ("declared", "left"),
    [
        ({"na_values": [999.0]}, [25, -9, 998]),
        ({"na_range": [900, np.inf]}, [25, -9]),
        ({"na_values": [-9.0], "na_range": [998.0, 999.0]}, [25]),
    ],
)
def test_missing_codes_of_spss_in_its_own_files_and_in_those_of_r(declared, left, tmp_path):
    frame = pd.DataFrame({"id": [1, 2, 3, 4], "bmi": [25.0, -9, 998, 999]})
    classes = {"class": ["haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"]}
    write_r(tmp_path / "c.rds", frame, {"bmi": classes | declared})
    codes = list(declared.get("na_values", []))
    if "na_range" in declared:
        low, high = declared["na_range"]
        codes.append({"lo": float(low), "hi": float(high)})
    pyreadstat.write_sav(frame, str(tmp_path / "c.sav"), missing_ranges={"bmi": codes})
    for name in ("c.rds", "c.sav"):
        found, notes = typed(tmp_path / name)
        assert found["bmi"].dropna().tolist() == left
        assert "missing values in bmi" in notes[0]


def test_missing_codes_of_spss_in_text(tmp_path):
    frame = pd.DataFrame({"id": [1, 2, 3], "smoker": ["A", "X", "B"]})
    pyreadstat.write_sav(frame, str(tmp_path / "c.sav"), missing_ranges={"smoker": ["X"]})
    assert typed(tmp_path / "c.sav")[0]["smoker"].dropna().tolist() == ["A", "B"]


def test_dates_and_durations_of_r(tmp_path):
    frame = pd.DataFrame({"on": [18262, np.nan], "at": [1577878200.0, 0], "time": [2.0, 0.5]})
    frame["old"] = [366.0, 0]
    classes = {
        "on": {"class": ["Date"]},
        "at": {"class": ["POSIXct", "POSIXt"], "tzone": ["Pacific/Auckland"]},
        "time": {"class": ["difftime"], "units": ["weeks"]},
        "old": {"class": ["date"]},
    }
    write_r(tmp_path / "c.rds", frame, classes)
    found = typed(tmp_path / "c.rds")[0]
    assert found["on"].tolist() == [pd.Timestamp("2020-01-01"), pd.NaT]
    assert f"{found['at'][0]:%F %R}" == "2020-01-02 00:30"
    assert found["time"].tolist() == [14, 3.5]
    assert found["old"][0] == pd.Timestamp("1961-01-01")


@pytest.mark.parametrize(
    ("suffix", "display", "stored", "day"),
    [
        *(
            ("dta", display, 21_975, "2020-03-01")
            for display in ["%td", "%d", "%tdDD/NN/CCYY", "%dDmCY", "%-tdMonth_dd,_CCYY"]
        ),
        ("dta", "%tcDDmonCCYY_HH:MM", 21_975 * 86_400_000 + 5, "2020-03-01"),
        ("dta", "%tw", 60 * 52 + 1, "2020-01-08"),
        ("dta", "%tmCCYY-NN", 722, "2020-03-01"),
        ("dta", "%tq", -1, "1959-10-01"),
        ("dta", "%th", 121, "2020-07-01"),
        *(
            ("sav", display, 159_750 * 86_400, "2020-03-01")
            for display in ["EDATE8", "MOYR8", "QYR8", "DATETIME17"]
        ),
        *(("xpt", display, 21_975, "2020-03-01") for display in ["DDMMYYP10", "MONYY7", "DATE9"]),
        ("xpt", "DATETIME16", 21_975 * 86_400, "2020-03-01"),
    ],
)
def test_a_date_in_any_display_format(suffix, display, stored, day, tmp_path):
    write = {
        "dta": pyreadstat.write_dta,
        "sav": pyreadstat.write_sav,
        "xpt": pyreadstat.write_xport,
    }
    frame, path = pd.DataFrame({"id": [1, 2], "seen": [stored, np.nan]}), tmp_path / f"c.{suffix}"
    write[suffix](frame, str(path), variable_format={"seen": display})
    assert typed(path)[0]["seen"].dt.floor("D").tolist() == [pd.Timestamp(day), pd.NaT]


def test_short_floats_are_the_decimals_that_were_typed(tmp_path):
    frame = pd.DataFrame({"time": [0.1, 0.2, 99.9, np.nan], "id": [123_456_792, 2, 3, 4]})
    frame.astype(np.float32).to_stata(tmp_path / "c.dta", write_index=False)
    frame.astype(np.float32).to_parquet(tmp_path / "c.parquet")
    for name in ("c.dta", "c.parquet"):
        found = typed(tmp_path / name)[0]
        np.testing.assert_array_equal(found, frame)
        assert blank_codes(found, [99.9])["time"].count() == 2
    four_bytes = (frame["time"].to_numpy().view(np.uint64) >> 32 << 32).view(float)  # as SAS cuts
    np.testing.assert_array_equal(_before_shortening(pd.Series(four_bytes), 20), frame["time"])


def test_a_value_label_na_is_a_level_and_declared_codes_are_noted(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"place": [1, 2, 2, np.nan], "age": [50, -9, 60, 70]}),
        str(tmp_path / "c.sav"),
        variable_value_labels={"place": {1: "EU", 2: "NA"}},
        missing_ranges={"age": [-9]},
    )
    table = read_table(tmp_path / "c.sav", [])
    place = as_covariate(type_columns(table.labelled(table.frame["place"]).to_frame())["place"])
    assert place.value_counts().to_dict() == {"NA (code 2)": 2, "EU": 1}
    assert table.frame["age"].count() == 3
    assert "missing values in age" in table.notes[0]


def test_durations_and_codes_for_no_date(tmp_path):
    days = [datetime.date(2020, 1, 31), datetime.date(9999, 12, 31)]
    columns = {
        "time": [datetime.timedelta(hours=36), datetime.timedelta(400)],
        "day": days,
        "moment": pa.array(days).cast(pa.timestamp("us")),
        "text": ["31/01/2020", "31/12/9999"],
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "c.parquet")
    found, notes = typed(tmp_path / "c.parquet")
    assert found.pop("time").tolist() == [1.5, 400]
    assert found.to_numpy(object).tolist() == [[pd.Timestamp(days[0])] * 3, [pd.NaT] * 3]
    assert len(notes) == 4


def test_merged_cells_give_their_value_to_each_row(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "c.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:H1", "A cohort")
        sheet.merge_range("B2:B3", "id")
        sheet.merge_range("C2:D2", "Outcome")
        sheet.write_row("C3", DATA.columns[1:])
        for row, cells in enumerate(DATA.fillna("").to_numpy()[:, :-1]):
            sheet.write_row(row + 3, 1, cells)
        sheet.merge_range("H4:H33", "north")
        sheet.merge_range("H34:H43", "south")
        sheet.write_formula("E4", "=1/0", value="#DIV/0!")
    expected = DATA.assign(region=["north"] * 30 + ["south"] * 10, age=DATA["age"][1:])
    assert_same(tmp_path / "c.xlsx", expected)
    assert typed(tmp_path / "c.xlsx")[1][1:] == [
        "Merged cells in region give their value to each row.",
        "Errors of formulas in age are missing values.",
    ]


def test_a_workspace_of_r_may_also_hold_functions_and_fitted_models():
    table = read_table(Path(__file__).parent / "files/workspace.RData", OUTCOME)
    assert list(table.frame) == [*OUTCOME, "age", "sex"]
    assert table.frame["time"].tolist() == [n / 2 for n in range(20, 0, -1)]
    assert table.notes == ["Identical copies of columns are skipped: time."]
    assert table.titles == {"age": "Age at entry (years)", "sex": "Sex"}


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_variable_labels_are_kept(suffix, tmp_path):
    write = {
        "dta": pyreadstat.write_dta,
        "sav": pyreadstat.write_sav,
        "xpt": pyreadstat.write_xport,
    }
    write[suffix](DATA, str(path := tmp_path / f"c.{suffix}"), column_labels={"age": "Age, years"})
    assert read_table(path, OUTCOME).titles == {"age": "Age, years"}


@pytest.mark.parametrize("name", ["c.sqlite", "c #1?.db", "export"])
def test_a_sqlite_database_is_read_and_left_as_it_was(name, tmp_path, monkeypatch):
    path = tmp_path / name
    with closing(sqlite3.connect(path)) as database:
        DATA.assign(scan=b"\xff").to_sql("cohort", database, index=False)
        database.executescript(
            'CREATE TABLE "lab ""A""" (code, unit); CREATE VIEW broken AS SELECT * FROM gone;'
        )
    before = path.read_bytes()
    assert_same(path)
    monkeypatch.setattr(ReadRequest, "CELLS_IN_A_PART", 150)
    assert_same(path)
    assert "Of 3 tables, 'cohort' is read." in typed(path)[1]
    with pytest.raises(InputError, match="no rows below the header"):
        typed(path, sheet='lab "A"')
    assert path.read_bytes() == before
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE VIEW women AS SELECT * FROM cohort WHERE sex = 'F'")
    with pytest.raises(InputError, match="tables cohort, women all fit"):
        typed(path)
    assert_same(path, DATA[DATA["sex"] == "F"].reset_index(drop=True), sheet="women")
    path.write_bytes(before[:200])
    with pytest.raises(InputError, match="Check that it is whole"):
        typed(path)
