"""What each column holds."""

import numpy as np
import pandas as pd
import pytest

from hazardformer import InputError
from hazardformer.io.columns import UNTICKED, as_covariate, stray_text, type_columns
from hazardformer.io.dates import parse_dates
from hazardformer.io.text import TEXT


def covariate(cells, notes=None):
    return as_covariate(type_columns(pd.DataFrame({"v": cells}), notes=notes)["v"], notes)


def dates(notes=None, **columns):
    texts = {name: pd.Series(cells, dtype=TEXT) for name, cells in columns.items()}
    return {
        name: days.astype(str).tolist() for name, days in parse_dates(texts, None, notes).items()
    }


@pytest.mark.parametrize("tick", ["Y", "x", "Yes", 1.0, True])
def test_ticked_or_blank_is_yes_or_no(tick):
    notes = []
    assert covariate([tick, None, None, tick], notes).tolist() == ["yes", UNTICKED, UNTICKED, "yes"]
    assert "empty means no" in notes[0]


def test_a_blank_beside_yes_and_no_stays_missing():
    np.testing.assert_array_equal(covariate(["yes", "no", None]), [1, 0, np.nan])


def test_markers_of_portals_are_missing_among_numbers():
    notes = []
    found = covariate(["[Not Available]", "1.5", "'--", None, "2", "1.5"], notes)
    np.testing.assert_array_equal(found, [np.nan, 1.5, np.nan, np.nan, 2, 1.5])
    assert notes == ["Column 'v' has 2 markers such as [Not Available]: they are missing values."]
    text = pd.Series(["1.5", "<5", "[Not Available]", "2"], dtype=TEXT)
    assert stray_text(text).tolist() == [False, True, False, False]


def test_many_levels_are_a_category_but_free_text_is_not():
    towns = [f"town {i}" for i in np.random.default_rng(0).integers(0, 330, 520)]
    assert covariate(towns).tolist() == towns
    with pytest.raises(InputError, match="looks like free text"):
        covariate([f"seen by nurse {i % 50}" for i in range(60)])


def test_a_huge_value_is_refused():
    with pytest.raises(InputError, match=r"'v' is too large .* in row 1\. "):
        covariate([1, 1e300, 3])


def test_serial_numbers_of_excel_are_dates():
    notes = []
    found = dates(notes, born=["7306", "25569"], seen=["43831.75", "2020-02-01"])
    assert found == {"born": ["1920-01-01", "1970-01-01"], "seen": ["2020-01-01", "2020-02-01"]}
    assert len(notes) == 2


@pytest.mark.parametrize(
    "columns",
    [
        {"entry": ["1995"], "exit": ["2003"]},
        {"entry": ["1995"], "exit": ["43831"]},
        {"entry": ["19392"], "exit": ["2020-02-01"]},  # days since 1960
    ],
)
def test_other_numbers_are_no_dates(columns):
    with pytest.raises(InputError, match="'entry' is not a date"):
        dates(**columns)


@pytest.mark.parametrize("form", ["{}%", "${}", "{} kg"])
def test_numbers_with_one_unit_are_numbers(form):
    cells, notes = [form.format(i / 2) for i in range(20)], []
    typed = type_columns(pd.DataFrame({"a": [*cells, "?"]}), notes=notes)["a"]
    np.testing.assert_array_equal(typed, [*np.arange(20) / 2, np.nan])
    assert "is read as numbers" in notes[0]
    assert type_columns(pd.DataFrame({"a": [*cells, "3 lb"]}))["a"].dtype != float


def test_a_few_doses_name_groups():
    assert type_columns(pd.DataFrame({"a": ["10 mg", "20 mg"]}))["a"].tolist() == ["10 mg", "20 mg"]
