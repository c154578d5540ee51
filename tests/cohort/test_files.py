"""A file as people save or type it gives the same cohort, or a message that names the cause."""

import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import people, written

from hazardformer import InputError, read_cohort
from hazardformer.common.limits import LIMITS

DATA = people(60)
CSV = DATA.to_csv(index=False)


def assert_clean(cohort):
    assert cohort.X.index.tolist() == DATA["id"].astype(str).tolist()
    np.testing.assert_allclose(cohort.y.astype(float), DATA[["time", "event"]])
    X = cohort.X.rename(columns=str.lower)
    assert sorted(X) == ["age", "marker", "region", "sex"]
    np.testing.assert_allclose(X[["age", "marker"]], DATA[["age", "marker"]])
    assert X[["sex", "region"]].to_numpy().tolist() == DATA[["sex", "region"]].to_numpy().tolist()


WRITERS = {
    "tsv": lambda path: DATA.to_csv(path, sep="\t", index=False),
    "xlsx": lambda path: DATA.to_excel(path, index=False, startrow=2, startcol=1),
    "parquet": lambda path: DATA.set_index("id").astype({"sex": "category"}).to_parquet(path),
    "dta": lambda path: pyreadstat.write_dta(DATA, str(path)),
    "SAV": lambda path: pyreadstat.write_sav(DATA, str(path)),
    "xpt": lambda path: pyreadstat.write_xport(DATA, str(path)),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format(suffix, tmp_path):
    WRITERS[suffix](tmp_path / f"c.{suffix}")
    assert_clean(read_cohort(tmp_path / f"c.{suffix}"))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "dta", "sav", "sas7bdat", "csv"])
def test_a_damaged_file(suffix, tmp_path):
    (tmp_path / f"c.{suffix}").write_bytes(b"\xff\xfe\x00 not a table")
    with pytest.raises(InputError, match=f"c.{suffix}: The file cannot be read"):
        read_cohort(tmp_path / f"c.{suffix}")


SAME = {
    "decimal comma": DATA.to_csv(index=False, sep=";", decimal=","),
    "byte-order mark and Windows lines": "\ufeff" + CSV.replace("\n", "\r\n"),
    "title": "Cohort, exported today\n\n" + CSV,
    "empty rows": CSV.replace("\n103,", "\n\n   \n,,,,,,\n103,") + "\n\n",
    "capitals": DATA.rename(columns=lambda name: f"{name.upper()} ").to_csv(index=False),
    "spaces": CSV.replace(",", ", "),
    "trailing separator": CSV.replace("\n", ",\n"),
    "n/a": DATA.to_csv(index=False, na_rep="n/a"),
    "one label in capitals": CSV.replace("north", " NORTH. ", 1),
    "whole numbers with a point": DATA.astype({"id": float, "event": float}).to_csv(index=False),
    "row names": DATA.to_csv(),
}


@pytest.mark.parametrize("name", SAME)
def test_other_spellings(name, tmp_path):
    (tmp_path / "c.csv").write_bytes(SAME[name].encode())
    assert_clean(read_cohort(tmp_path / "c.csv"))


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("id", 101, "'id' repeats an id in rows 2, 7"),
        ("id", "", "'id' is missing in row 7"),
        ("time", -1, "'time' is negative in row 7"),
        ("time", "", "'time' is missing in row 7"),
        ("time", "soon", "'time' is not a number in row 7"),
        ("time", "inf", "'time' is infinite in row 7"),
        ("event", "", "'event' is missing in row 7"),
        ("event", "?", "'event' is not an event code in row 7"),
        ("event", -9, "'event' is not an event code in row 7"),
        ("marker", "<5", "'marker' is not a number in row 7"),
        ("marker", "haemolysed", "'marker' is not a number in row 7"),
        ("marker", "-Infinity", "'marker' is infinite in row 7"),
    ],
)
def test_a_bad_cell_is_named_but_not_shown(column, cell, message, tmp_path):
    data = DATA.astype(object)
    data.loc[5, column] = cell
    with pytest.raises(InputError, match=re.escape(f"c.csv: Column {message}. ")):
        read_cohort(written(data, tmp_path / "c.csv"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (CSV.splitlines()[0], "no rows below the header"),
        (CSV[:-12], "has 7 fields, but the number differs in row 61"),
        (CSV + "Total,400,50,,,,\n", "Row 62 holds totals"),
        (CSV.replace("marker", "Age"), "More than one column is named 'Age'"),
        (CSV.replace("time", "days"), "no column 'time'.*--time"),
        ("Title\n\n" + CSV.replace("\n103,", "\n\n \n101,"), "rows 4, 8"),
        (
            DATA.assign(pay=[f"{i % 9 + 1},250" for i in range(60)])[["time", "event", "pay"]]
            .round()
            .astype(str)
            .replace(r"\.0", "", regex=True)
            .to_csv(index=False),
            "decimals or thousands",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_is_wrong_or_ambiguous(text, message, tmp_path):
    (tmp_path / "c.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_cohort(tmp_path / "c.csv")


def test_covariates_as_users_declare_them(tmp_path):
    data = DATA.assign(
        smoker=["Yes", "no", "TRUE"] * 20,
        grade=[1, 2, "3a"] * 20,
        site=[10, 20, 30] * 20,
        pay=["1,250", "-9", "-9.0"] * 20,
    )
    X = read_cohort(
        written(data, tmp_path / "c.csv"), exclude="Age", categorical="site", missing={"pay": [-9]}
    ).X
    assert "age" not in X
    assert X.iloc[:3, -4:].fillna({"pay": -1}).to_numpy().tolist() == [
        [1, "1", "10", 1250],
        [0, "2", "20", -1],
        [1, "3a", "30", -1],
    ]
    assert list(read_cohort(tmp_path / "c.csv", covariates=["sex", "time"]).X) == ["sex"]
    with pytest.raises(InputError, match="no column 'agee', which `exclude` names"):
        read_cohort(tmp_path / "c.csv", exclude="agee")


def test_value_labels_name_causes_and_categories(tmp_path):
    data = DATA.assign(sex=(DATA["sex"] == "M") + 1)
    labels = {
        "event": {0: "alive", 1: "dementia", 2: "death"},
        "sex": {1: "F", 2: "M"},
        "age": {-9: "refused"},
    }
    pyreadstat.write_sav(data, str(tmp_path / "c.sav"), variable_value_labels=labels)
    cohort = read_cohort(tmp_path / "c.sav")
    assert (
        cohort.y["event"].tolist() == DATA["event"].map({0: 0, 1: "dementia", 2: "death"}).tolist()
    )
    assert cohort.X[["sex", "age"]].to_numpy().tolist() == DATA[["sex", "age"]].to_numpy().tolist()


def test_two_sheets_that_fit_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "c.xlsx") as book:
        for name, frame in {
            "notes": pd.DataFrame({"a": [1]}),
            "old": people(30, 1),
            "new": DATA,
        }.items():
            frame.to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="sheets old, new all fit"):
        read_cohort(tmp_path / "c.xlsx")
    assert_clean(read_cohort(tmp_path / "c.xlsx", sheet="new"))


@pytest.mark.parametrize(("what", "limit"), [("people", 59), ("covariates", 3), ("causes", 1)])
def test_limits(what, limit, tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, what, limit)
    with pytest.raises(InputError, match=f"{what}; the limit is {limit}"):
        read_cohort(written(DATA, tmp_path / "c.csv"))
