import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import SHARED, needs_shared, people, written

from hazardformer import InputError, read_cohort
from hazardformer.survival.outcomes import Outcomes

DATA = people(300)
DATES = {"entry": "in", "last_contact": "out", "cause_dates": {"dementia": "dx", "death": "died"}}


def events(tmp_path, labels, **settings):
    data = DATA.assign(event=DATA["event"].map(dict(enumerate(labels))))
    found = read_cohort(written(data, tmp_path / "c.csv"), **settings).y["event"]
    return [found.iloc[(DATA["event"] == code).argmax()] for code in range(3)]


@pytest.mark.parametrize(
    ("labels", "settings", "expected"),
    [
        (["Censored", "dementia", "death"], {}, [0, "dementia", "death"]),
        (["alive", "lost", "death"], {"censored": ["Alive", "lost"]}, [0, 0, "death"]),
        ([1, 2, 2], {"censored": 1}, [0, 2, 2]),
        ([1, 2, 2], {"censored": "none"}, [1, 2, 2]),
        ([1, 0, 0], {"censored": 1}, [0, "event 0", "event 0"]),
        ([-1, 1, 2], {"censored": -1}, [0, 1, 2]),
        ([False, True, True], {}, [0, "True", "True"]),
        ([1, 1, 1], {}, [1, 1, 1]),
    ],
)
def test_event_labels(labels, settings, expected, tmp_path):
    assert events(tmp_path, labels, **settings) == expected


@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        ([1, 2, 2], {}),
        (["alive", "ill", "dead"], {}),
        (["alive", "ill", "dead"], {"censored": "aliv"}),
    ],
)
def test_it_does_not_guess_who_is_censored(labels, settings, tmp_path):
    with pytest.raises(InputError, match=r"ambiguous which means censored.*--censored"):
        events(tmp_path, labels, **settings)


def dated(tmp_path, spelling, day=20):
    rows = [
        ("2020-01", "2020-03", None, None),
        ("2020-01", "2021-01", "2020-02", "2021-01"),
        ("2020-01", None, None, "2020-04"),
        ("2020-01", "2020-02", "2020-02", "2020-02"),
    ]
    frame = pd.DataFrame(rows, columns=["in", "out", "dx", "died"])
    return written(
        frame.apply(lambda c: pd.to_datetime(c + f"-{day}").dt.strftime(spelling)).assign(
            age=[1, 5, 2, 3]
        ),
        tmp_path / "c.csv",
    )


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d%b%Y",
        "%B %d, %Y",
        "%Y/%m/%d 10:30",
        "%Y%m%d",
    ],
)
def test_outcomes_from_dates(spelling, tmp_path):
    cohort = read_cohort(dated(tmp_path, spelling), **DATES)
    assert cohort.y.to_numpy().tolist() == [
        [60, 0],
        [31, "dementia"],
        [91, "death"],
        [31, "dementia"],
    ]
    assert list(cohort.X) == ["age"]


def test_dates_that_read_two_ways_need_the_setting(tmp_path):
    path = dated(tmp_path, "%d/%m/%Y", day=5)
    with pytest.raises(
        InputError, match=r"'in' has a date that may start with the day or the month in rows 2"
    ):
        read_cohort(path, **DATES)
    assert read_cohort(path, date_order="dmy", **DATES).y["time"].tolist() == [60, 31, 91, 31]


def test_an_event_before_entry_is_refused(tmp_path):
    with pytest.raises(InputError, match="'dx' is before the entry date in row 3"):
        read_cohort(
            written(
                pd.read_csv(dated(tmp_path, "%F")).assign(dx=[None, "2019-01-01", None, None]),
                tmp_path / "c.csv",
            ),
            **DATES,
        )


NOISE = np.random.default_rng(1).normal(size=len(DATA))
LEAKS = {
    "the time in months": DATA["time"] * 12,
    "age at exit": (DATA["age"] + DATA["time"]).round(),
    "age at death": (DATA["age"] + DATA["time"]).where(DATA["event"] == 2),
    "a date of death": (pd.Timestamp("2010") + pd.to_timedelta(NOISE * 900, "D"))
    .strftime("%F")
    .where(DATA["event"] == 2),
    "filled after an event": pd.Series(NOISE).where((DATA["event"] > 0) & (NOISE > 0)),
    "filled without one": pd.Series(NOISE).where(DATA["event"] == 0),
    "age at death, also if later": (
        DATA["age"] + DATA["time"] + 9 * abs(NOISE) * (DATA["event"] != 2)
    ),
    "a copy of the event": DATA["event"].map({0: "alive", 1: "ill", 2: "dead"}),
    "zero without an event": NOISE * (DATA["event"] == 1),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_stops_the_run_unless_kept(name, tmp_path):
    path = written(DATA.assign(v=LEAKS[name]), tmp_path / "c.csv")
    with pytest.raises(InputError, match=r"c\.csv: Column 'v' seems to reveal the outcome.*--keep"):
        read_cohort(path)
    assert "v" in read_cohort(path, keep="v").X
    assert "v" not in read_cohort(path, exclude="v").X


def test_a_strong_predictor_is_no_leak(tmp_path):
    data = DATA.assign(
        strong=2 * (DATA["event"] == 1) + NOISE, men_only=DATA["marker"].where(DATA["sex"] == "M")
    )
    assert {"strong", "men_only"} <= set(read_cohort(written(data, tmp_path / "c.csv")).X)


@needs_shared
@pytest.mark.parametrize(
    "path",
    sorted(p for p in SHARED.glob("cohorts/*.csv") if "visits" not in p.name),
    ids=lambda p: p.stem,
)
def test_real_cohorts_are_read_whole(path):
    raw, cohort = pd.read_csv(path), read_cohort(path)
    assert list(cohort.X) == list(raw.columns[3:])
    np.testing.assert_allclose(cohort.y.astype(float), raw[["time", "event"]])
    np.testing.assert_allclose(
        cohort.X.select_dtypes("number"), raw.iloc[:, 3:].select_dtypes("number")
    )


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "dta", "sav"])
def test_dates_in_formats_that_know_them(suffix, tmp_path):
    frame, path = (
        pd.read_csv(dated(tmp_path, "%F"), parse_dates=[0, 1, 2, 3]),
        tmp_path / f"c.{suffix}",
    )
    frame = frame.rename(columns={"in": "entered"})
    writers = {
        "dta": pyreadstat.write_dta,
        "sav": pyreadstat.write_sav,
        "parquet": pd.DataFrame.to_parquet,
    }
    writers.get(suffix, lambda f, p: f.to_excel(p, index=False))(frame, str(path))
    assert read_cohort(path, **DATES | {"entry": "entered"}).y["time"].tolist() == [60, 31, 91, 31]


def test_a_stray_cell_among_few_whole_numbers_is_no_category(tmp_path):
    with pytest.raises(InputError, match="'score' is not a number in row 2"):
        read_cohort(written(DATA.assign(score=["<5", *[5, 6, 7] * 99, 5, 6]), tmp_path / "c.csv"))


def test_times_that_are_subtracted_keep_their_ties():
    tenths = np.arange(300) % 9 + 1
    start = 1990 + np.arange(300) % 70 / 10
    data = DATA.assign(entered=start, time=(start + tenths / 10).round(1))
    assert read_cohort(data, entry="entered").y["time"].tolist() == (tenths / 10).tolist()
    visits = DATA[["id"]].assign(visit_time=1.1 - 0.1 + 1e-15, pulse=DATA["age"] % 7)
    cohort = read_cohort(DATA.assign(time=(1 + tenths / 10).round(1)), visits, landmark=1)
    assert cohort.at_landmark().y["time"].tolist() == (tenths / 10).tolist()
    assert len(cohort.visits) == len(DATA)


def test_a_selection_keeps_the_causes_of_its_cohort():
    cohort = read_cohort(DATA)
    for event in (0, 2):
        some = cohort[(DATA["event"] == event).to_numpy()].outcomes
        assert (some.causes, set(some.event)) == ([1, 2], {event})
    assert len(cohort[np.array([], int)].outcomes) == 0


@pytest.mark.parametrize(
    ("labels", "censored"), [([1, 2, 2], "none"), ([True, False, False], True)]
)
def test_the_outcomes_are_clear_without_their_cohort(labels, censored):
    data = DATA.assign(event=DATA["event"].map(dict(enumerate(labels))))
    cohort = read_cohort(data, censored=censored)
    assert Outcomes.from_frame(cohort.y).event.tolist() == cohort.outcomes.event.tolist()
