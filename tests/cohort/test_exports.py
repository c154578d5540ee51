"""One cohort, as users' tools save it, through `read_cohort`."""

import csv

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
import xlsxwriter
from support import people, written

from hazardformer import InputError, read_cohort

DATA = people(120).assign(time=lambda d: np.ceil(d["time"] * 365))
PLAIN = read_cohort(DATA)
ENTERED = pd.Timestamp("2012-03-01") + pd.to_timedelta(DATA["id"] * 7 % 400, "D")
LEFT = ENTERED + pd.to_timedelta(DATA["time"], "D")
DATES = {"entered": ENTERED, "left": LEFT} | {f"c{k}": LEFT.where(DATA.event == k) for k in (1, 2)}
AS_DATES = {"entry": "entered", "last_contact": "left", "cause_dates": {1: "c1", 2: "c2"}}


def assert_plain(cohort):
    np.testing.assert_array_equal(cohort.y.to_numpy(float), DATA[["time", "event"]])
    pd.testing.assert_frame_equal(cohort.X.reset_index(drop=True), PLAIN.X.reset_index(drop=True))


def write_table(path):
    text = DATA.to_csv(sep=" ", na_rep="NA", quoting=csv.QUOTE_NONNUMERIC)
    path.write_text(text.removeprefix('"" '))


def with_units(path):
    path.write_text(DATA.to_csv(index=False).replace("\n", "\n,days,,years,mg/l,,\n", 1))


def from_a_portal(path):
    text = DATA.to_csv(sep="\t", index=False, na_rep="[Not Available]")
    names, codes = ("\t".join(f"{word}{i}" for i in range(7)) for word in ("name_", "CDE_ID:"))
    path.write_text(text.replace("\n", f"\n{names}\n{codes}\n", 1))


WRITERS = {
    "c.csv.gz": lambda path: written(DATA, path),
    "c.csv.zip": lambda path: written(DATA, path),
    "c.rds": lambda path: rdata.write_rds(path, DATA),
    "c.rda": lambda path: rdata.write_rda(path, {"cohort": DATA}),
    "aligned.dat": lambda path: path.write_text(DATA.to_string(index=False)),
    "write_table.txt": write_table,
    "write_csv.csv": DATA.to_csv,
    "units.csv": with_units,
    "biotab.txt": from_a_portal,
    "float.dta": lambda path: DATA.astype({"marker": "float32"}).to_stata(path, write_index=False),
    "durations.parquet": DATA.assign(time=pd.to_timedelta(DATA["time"], "D")).to_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_export_gives_the_same_cohort(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert_plain(read_cohort(tmp_path / name))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for(encoding, tmp_path):
    DATA.assign(town="Orléans").to_csv(path := tmp_path / "c.csv", index=False, encoding=encoding)
    with pytest.raises(InputError, match="--encoding"):
        read_cohort(path)
    assert set(read_cohort(path, encoding=encoding).X["town"]) == {"Orléans"}


def test_an_open_quote_loses_nobody(tmp_path):
    lines = DATA.to_csv(index=False).splitlines()
    lines[11] = ',"'.join(lines[11].rsplit(",", 1))
    (tmp_path / "c.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="opens in row 12"):
        read_cohort(tmp_path / "c.csv")


def test_ticked_or_blank(tmp_path):
    ticked = DATA["id"] % 3 == 0
    cohort = read_cohort(written(DATA.assign(chemo=np.where(ticked, "Y", "")), tmp_path / "c.csv"))
    assert list(cohort.X["chemo"] == "yes") == list(ticked)
    assert cohort.X["chemo"].notna().all()


def with_dates(convert):
    dates = {name: convert(column) for name, column in DATES.items()}
    return DATA.drop(columns=["time", "event"]).assign(**dates)


@pytest.mark.parametrize("display", ["%td", "%tdDD/NN/CCYY", "%dM_d,_CY"])
def test_dates_of_stata(display, tmp_path):
    frame = with_dates(lambda dates: (dates - pd.Timestamp("1960")).dt.days)
    path = tmp_path / "c.dta"
    pyreadstat.write_dta(frame, str(path), variable_format=dict.fromkeys(DATES, display))
    assert_plain(read_cohort(path, **AS_DATES))


def test_date_serials_of_excel(tmp_path):
    frame = with_dates(lambda dates: (dates - pd.Timestamp("1899-12-30")).dt.days)
    frame.to_excel(tmp_path / "c.xlsx", index=False)
    assert_plain(read_cohort(tmp_path / "c.xlsx", **AS_DATES))


def test_the_last_day_of_9999_is_no_date(tmp_path):
    frame = with_dates(lambda dates: dates.dt.strftime("%F").fillna("9999-12-31"))
    cohort = read_cohort(written(frame, tmp_path / "c.csv"), **AS_DATES)
    assert_plain(cohort)
    assert "9999" in " ".join(cohort.notes)


def test_a_code_matches_a_float_of_stata(tmp_path):
    frame = DATA.fillna({"marker": 99.9}).astype({"marker": "float32"})
    frame.to_stata(tmp_path / "c.dta", write_index=False)
    assert_plain(read_cohort(tmp_path / "c.dta", missing=[99.9]))


def test_a_value_label_na_is_a_level(tmp_path):
    labels = {"arm": {0: "NA", 1: "low", 2: "high"}}
    frame = DATA.assign(arm=DATA["id"] % 3)
    pyreadstat.write_dta(frame, str(tmp_path / "c.dta"), variable_value_labels=labels)
    assert read_cohort(tmp_path / "c.dta").X["arm"].value_counts().tolist() == [40, 40, 40]


def test_merged_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "c.xlsx") as book:
        sheet = book.add_worksheet()
        for place, name in enumerate(["time", "event", "age"]):
            sheet.write_column(0, place, [name, *DATA[name]])
        sheet.write(0, 3, "arm")
        sheet.merge_range(1, 3, 50, 3, "drug")
        sheet.merge_range(51, 3, 120, 3, "placebo")
    assert list(read_cohort(tmp_path / "c.xlsx").X["arm"]) == 50 * ["drug"] + 70 * ["placebo"]


def test_a_category_of_many_levels(tmp_path):
    data = people(1500)
    data["job"] = [f"job {k % 300 if k % 2 else k % 7}" for k in range(1500)]
    assert read_cohort(written(data, tmp_path / "c.csv")).X["job"].notna().all()
