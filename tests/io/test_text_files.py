"""Text files: separators, encodings, compression, headers and quotes."""

import bz2
import csv
import gzip
import lzma
import zipfile

import pandas as pd
import pytest
from support import people

from hazardformer import InputError
from hazardformer.io.columns import type_columns
from hazardformer.io.file_table import read_parts, read_table
from hazardformer.io.formats.read_request import ReadRequest

DATA = people(120)
CSV = DATA.to_csv(index=False)
OUTCOME = ["id", "time", "event"]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="c.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_same(table, expected=DATA):
    found = type_columns(table.frame[list(expected)]).reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def below_header(*rows):
    return CSV.replace("\n", "\n" + "".join(f"{row}\n" for row in rows), 1)


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_compressed_files(packer, saved):
    suffix = {gzip: "gz", bz2: "bz2", lzma: "xz"}[packer]
    packed = packer.compress(CSV.encode())
    assert_same(read_table(saved(packed, f"c.csv.{suffix}"), OUTCOME))
    assert_same(read_table(saved(packer.compress(DATA.to_parquet()), f"c.pq.{suffix}"), OUTCOME))
    with pytest.raises(InputError, match="Check that it is whole"):
        read_table(saved(packed[:-40], f"c.csv.{suffix}"), OUTCOME)


def test_an_archive_of_several_files_needs_a_choice(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "c.zip", "w") as archive:
        archive.writestr("data/c.csv", CSV)
        archive.writestr("__MACOSX/data/._c.csv", "")
    assert_same(read_table(path, OUTCOME))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("older.csv", people(9).to_csv())
    with pytest.raises(InputError, match=r"holds data/c\.csv, older\.csv.*--sheet"):
        read_table(path, OUTCOME)
    assert_same(read_table(path, OUTCOME, sheet="data/c.csv"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_asked_for_even_late_in_a_file(encoding, saved):
    data = people(900)
    data.loc[899, "region"] = "Zürich"
    path = saved(data.to_csv(index=False).encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read_table(path, OUTCOME)
    assert_same(read_table(path, OUTCOME, encoding=encoding), data)
    with pytest.raises(InputError, match="no encoding 'windoze'"):
        read_table(path, OUTCOME, encoding="windoze")


@pytest.mark.parametrize("separator", [" ", "\t", ";"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_NONNUMERIC, csv.QUOTE_MINIMAL])
def test_write_table_of_r(separator, quoting, saved):
    data = DATA.assign(region=DATA["region"] + " side")
    text = data.rename(str).to_csv(sep=separator, index_label=False, quoting=quoting, na_rep="NA")
    table = read_table(saved(text), OUTCOME)
    assert_same(table, data)
    assert table.frame.columns[0] == "row names"
    assert "row names" in table.notes[0]


def test_decimal_commas_between_commas_are_no_row_names(saved):
    with pytest.raises(InputError, match="has 3 fields, but the number differs in rows 2, 3"):
        read_table(saved("id,time,event\n1,2,5,1\n2,3,5,0\n"), OUTCOME)


def test_aligned_columns(saved):
    data = DATA.assign(region=DATA["region"] + " side")
    assert_same(read_table(saved(data.to_string(index=False, col_space=12)), OUTCOME), data)


def test_a_title_with_the_outcomes_words_is_no_header(saved):
    table = read_table(saved("The id and time to each event of all the people\n" + CSV), OUTCOME)
    assert_same(table)
    assert table.notes == ["The header is in row 2: the rows above it are skipped."]


def test_a_separator_that_ends_each_row_but_the_header_shifts_nothing(saved):
    assert_same(read_table(saved(CSV.replace("\n", ",\n").replace(",\n", "\n", 1)), OUTCOME))


@pytest.mark.parametrize(
    "rows",
    [
        [",years,,years,mg/l,,"],
        [",days,,,,,"],
        ["patient,days,vital,age,mark,gender,place", ",".join(f"CDE_ID:{i}" for i in range(7))],
        ["#Who,When,What,Age,Marker,Sex,Place", "#1,1,1,1,1,1,1", "ID,T,E,A,M2,S,R"],
    ],
)
def test_rows_that_continue_the_header_are_skipped_with_a_note(rows, saved):
    table = read_table(saved(below_header(*rows)), OUTCOME)
    assert_same(table)
    assert table.notes[0].startswith("Row 2")


@pytest.mark.parametrize("row", ["7,unknown,unknown,?,<5,,", "P7,lost,lost,?,?,F,north"])
def test_a_person_with_little_known_is_no_header(row, saved):
    table = read_table(saved(below_header(row)), OUTCOME)
    assert (len(table.frame), table.notes) == (len(DATA) + 1, [])


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("column", ["id", "sex", "region"])
@pytest.mark.parametrize("rows", [[11], [11, 12], [11, 90], [118]])
def test_an_open_quote_is_found_also_in_a_column_that_is_not_read(
    whole, column, rows, saved, monkeypatch
):
    monkeypatch.setattr(ReadRequest, "CHARACTERS_IN_A_PART", 300)
    data = DATA.astype({column: str})
    data.loc[rows, column] = '"' + data.loc[rows, column]
    path = saved(data.to_csv(index=False, quoting=csv.QUOTE_NONE))
    with pytest.raises(InputError, match=f"quote .* opens in row {rows[0] + 2} "):
        list(read_parts(path, ["age"], ["age"], None, "rows", whole))


def test_an_open_quote_before_many_rows(saved):
    with pytest.raises(InputError, match="opens in row 2 "):
        read_table(saved(below_header('1,2,1,60,1,F,"north') + CSV * 60), OUTCOME)


@pytest.mark.parametrize("size", [1, 70, 10**6])
def test_line_breaks_in_quoted_cells_lose_nobody(size, saved, monkeypatch):
    monkeypatch.setattr(ReadRequest, "CHARACTERS_IN_A_PART", size)
    data = DATA.assign(region=['seen, twice\nsaid "no", and\nleft', 'a 5" scar', "none"] * 40)
    parts = read_parts(saved(data.to_csv(index=False)), OUTCOME, None, None, "rows", False)
    frame = pd.concat(part.frame for part in parts)
    assert frame["region"].tolist() == data["region"].tolist()
    assert frame.index.tolist() == list(range(2, 122))


def test_only_rows_that_are_empty_in_every_column_are_skipped(saved):
    table = read_table(saved(CSV.replace("\n110,", "\n\n,,,,,,\n110,") + "\n"), [], ["marker"])
    assert_same(table, DATA[["marker"]])
    assert table.notes == ["Empty rows are skipped: 2."]


@pytest.mark.parametrize("separator", ["\t", ";", "|", ","])
def test_words_of_names_and_cells_are_not_taken_for_the_header(separator, saved):
    names = {"id": "Patient ID", "time": "Time to event", "event": "Status (lost, time, event)"}
    data = DATA.rename(columns=names).assign(work="full time event staff")
    assert_same(read_table(saved(data.to_csv(index=False, sep=separator)), OUTCOME), data)


@pytest.mark.parametrize("cell", ["#DIV/0!", "#NAME?", "#¡VALOR!", "#NV", "Err:502", "Blank(s)"])
def test_what_programs_write_for_no_value_is_missing(cell, saved):
    expected = DATA.assign(region=DATA["region"].mask(DATA.index == 0), bed="#7!", ask="#why?")
    table = read_table(saved(expected.to_csv(index=False, na_rep=cell)), OUTCOME)
    assert_same(table, expected.astype({"region": "string"}))
    assert [note.split("'")[1] for note in table.notes] == ["marker", "region"]


def test_a_column_may_come_twice_only_if_it_is_the_same(saved):
    table = read_table(saved(DATA[[*DATA, "marker"]].to_csv(index=False)), OUTCOME)
    assert list(table.frame) == list(DATA)
    different = pd.concat([DATA, DATA["marker"].fillna(0)], axis=1)
    with pytest.raises(InputError, match="More than one column is named 'marker'"):
        read_table(saved(different.to_csv(index=False)), OUTCOME)
