"""Reading panels. One small study is written in each layout, and its outcomes are known by hand."""

import numpy as np
import pandas as pd
import pytest
from support import SHARED, needs_shared, written

from hazardformer import InputError, read_cohort
from hazardformer.cohort.cohort_tables import from_tables, to_tables
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.panels.heaped_times import are_heaped
from hazardformer.cohort.panels.likely_layouts import check_layout
from hazardformer.cohort.panels.waves import with_first_waves
from hazardformer.cohort.second_cohort import read_second
from hazardformer.cohort.simulation.panels import simulate_panel
from hazardformer.cohort.splits import Validation, split
from hazardformer.io.file_table import FileTable

REFERENCE = SHARED / "reference" / "illness_death"
PANEL = ["time", "event", "last_well", "end", "died"]
# Waves at 0, 2, 4 and 6: well (.), ill (i), missed (-) or dead (x). Then the columns of PANEL.
STORIES = {
    "....": [6, 0, 6, 6, 0],
    "..ii": [4, "dementia", 2, 6, 0],
    ".-ix": [4, "dementia", 0, 6, 1],
    "..xx": [4, "death", 2, 4, 1],
    ".i..": [2, "dementia", 0, 6, 0],
    "iiii": None,
    ".--.": [6, 0, 6, 6, 0],
    "..--": [2, 0, 2, 2, 0],
    "----": None,
}
EXPECTED = [row for row in STORIES.values() if row]
WAVES = {"ill": "dementia", "dead": "dead", "wave_times": [0, 2, 4, 6]}
VISITS = {"state": "state", "ill": {"dementia": "i"}, "dead": "x"}
PEOPLE = {"last_well": "well", "first_ill": {"dementia": "ill"}}


def side_by_side(spelling="{}_w{}", stories=STORIES):
    """BMI is 20 plus the wave, but 99 from a diagnosis on."""
    columns = {"sex": [place % 2 for place in range(len(stories))]}
    for wave in range(4):
        state = pd.Series([story[wave] for story in stories])
        had_it = pd.Series(["i" in story[: wave + 1] for story in stories])
        columns[spelling.format("dementia", wave + 1)] = state.map({".": 0, "i": 1})
        columns[spelling.format("dead", wave + 1)] = state.map({".": 0, "i": 0, "x": 1})
        bmi = state.map({".": 20 + wave, "i": 99})
        columns[spelling.format("bmi", wave + 1)] = bmi.mask(had_it & bmi.notna(), 99)
    return pd.DataFrame(columns)


def by_visit(stories=STORIES):
    rows = [
        (person, 2.0 * wave, state.replace(".", "w"), 99 if "i" in story[: wave + 1] else 20 + wave)
        for person, story in enumerate(stories, 1)
        for wave, state in enumerate(story.replace("xx", "x"))
        if state != "-"
    ]
    return pd.DataFrame(rows, columns=["id", "visit_time", "state", "bmi"])


def by_person():
    y = pd.DataFrame(EXPECTED, columns=PANEL)
    ill = y["time"].where(y["event"] == "dementia")
    columns = {"time": y["end"], "event": y["died"], "well": y["last_well"], "ill": ill}
    return pd.DataFrame(columns).astype(float).assign(bmi=20.0 + y.index % 2)


def outcomes(cohort):
    return cohort.y[PANEL].to_numpy().tolist()


def test_a_row_for_each_person():
    data = by_person().assign(demented=lambda data: data["ill"].notna() * 1)
    cohort = read_cohort(data, **PEOPLE)
    assert (outcomes(cohort), list(cohort.X)) == (EXPECTED, ["bmi"])
    for never in (data["well"], np.inf):  # as R's packages write it
        assert outcomes(read_cohort(data.fillna({"ill": never}), **PEOPLE)) == EXPECTED
    diagnosed = read_cohort(data, **PEOPLE, as_diagnosed=True).y
    assert diagnosed.to_numpy().tolist() == [row[:2] for row in EXPECTED]


def test_dates_count_from_entry_or_from_the_origin():
    entered = pd.Timestamp("2001-03-15") + pd.to_timedelta(np.arange(len(EXPECTED)) * 40, "D")
    data = by_person().assign(entered=entered, born=entered - pd.Timedelta(days=100), w=2.0)
    for name in ("time", "well", "ill"):
        data[name] = (entered + pd.to_timedelta(data[name], "D")).dt.strftime("%d/%m/%Y")
    assert outcomes(read_cohort(data, entry="entered", weight="w", **PEOPLE)) == EXPECTED
    y = read_cohort(data, entry="entered", origin="born", weight="w", **PEOPLE).y
    assert y["last_well"].tolist() == [row[2] + 100 for row in EXPECTED]
    assert set(y["entry"]) == {100}


def test_the_first_of_several_illnesses_counts_and_the_ill_at_entry_are_left_out():
    data = by_person().assign(stroke=[np.nan, 3, 4, np.nan, 5, np.nan, 0])
    cohort = read_cohort(data, last_well="well", first_ill={"dementia": "ill", "stroke": "stroke"})
    assert cohort.y["event"].tolist() == [0, "stroke", "dementia", "death", "dementia", 0]
    assert cohort.flow.set_index("step")["excluded"]["No stroke at baseline"] == 1


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("well", 5, "'ill' is before 'well' in row 2"),
        ("well", "soon", "'well' is not a time in row 2"),
        ("ill", 7, "'ill' is after the death or the end of follow-up in row 2"),
        ("ill", 2, "'ill' equals 'well' in row 2. .* --keep ill"),
        ("dementia", 0, "'dementia' disagrees with 'ill' .* in row 2"),
    ],
)
def test_a_bad_row_is_named(column, value, message, tmp_path):
    data = by_person().assign(dementia=lambda data: data["ill"].notna() * 1).astype(object)
    data.loc[1, column] = value
    with pytest.raises(InputError, match=f"panel.csv: .*{message.replace('row 2', 'row 3')}"):
        read_cohort(written(data, tmp_path / "panel.csv"), **PEOPLE)


def test_the_diagnoses_are_not_taken_for_the_deaths():
    data = by_person().assign(event=lambda data: data["ill"].notna() * 1)
    with pytest.raises(InputError, match="must say who died"):
        read_cohort(data, **PEOPLE)


def test_a_row_for_each_visit_in_any_order():
    data = by_visit().sample(frac=1, random_state=0)
    cohort = read_cohort(data, **VISITS)
    assert cohort.y.sort_index()[PANEL].to_numpy().tolist() == EXPECTED
    assert set(cohort.X["bmi"]) == {20}
    assert any("seen well after a diagnosis: the first diagnosis stands" in n for n in cohort.notes)
    assert cohort.flow["people"].tolist() == [8, 7]


def test_deaths_off_the_schedule_are_exact():
    data = by_visit()
    data["visit_time"] += (data["visit_time"] > 0) * data["id"] / 100
    panel = read_cohort(data, **VISITS).outcomes.panel
    assert panel.last_alive[panel.died].tolist() == panel.end[panel.died].tolist() == [6.03, 4.04]
    by_wave = read_cohort(by_visit(), **VISITS).outcomes.panel
    assert by_wave.last_alive[by_wave.died].tolist() == [4, 2]


def test_visits_by_age_have_delayed_entry_and_death_may_be_in_its_own_columns():
    data = by_visit().query("state != 'x'")
    data = data.assign(age=60 + data["id"] + data.pop("visit_time"), dementia=data["state"] == "i")
    data = data.assign(time=67.5 + data["id"], event=data["id"].isin([3, 4])).drop(columns="state")
    y = read_cohort(data, ill="dementia", visit_time="age").y
    assert (y["last_well"] - y["entry"]).tolist() == [row[2] for row in EXPECTED]
    assert set(y["end"] - y["entry"]) == {7.5}
    assert y["died"].tolist() == [row[4] for row in EXPECTED]


@pytest.mark.parametrize(
    ("stories", "message"),
    [
        (["..i", ".x."], "'visit_time' has a visit after the person's death in row 6"),
        (["..i", ".ux"], "'state' has states without a meaning, in row 5"),
        (["...", "iii"], "Nobody is seen well and later ill"),
    ],
)
def test_bad_visits_are_named(stories, message):
    with pytest.raises(InputError, match=message):
        read_cohort(by_visit(stories), **VISITS)


@pytest.mark.parametrize(
    "spelling",
    ["{}_w{}", "{}{}", "{}.{}", "{}_Wave_{}", "{}W{}", "w{1}_{0}", "r{1}{0}", "{}_200{}"],
)
def test_waves_side_by_side(spelling):
    cohort = read_cohort(side_by_side(spelling), **WAVES)
    assert outcomes(cohort) == EXPECTED
    assert cohort.y.index.tolist() == list("1234578")
    assert cohort.y["last_alive"].tolist() == [6, 6, 4, 2, 6, 6, 2]
    assert (list(cohort.X), set(cohort.X["bmi"]), cohort.counted) == (["sex", "bmi"], {20}, True)


def test_codes_for_missing_values_and_the_design_of_waves():
    data = side_by_side().fillna(4).assign(weight_w1=range(1, 10), weight_w2=1)
    cohort = read_cohort(data, **WAVES, missing=4, weight="weight_w1", drop_incomplete=True)
    assert outcomes(cohort) == EXPECTED[:3] + EXPECTED[4:]  # one weight is the code
    assert (cohort.y["weight"].tolist(), list(cohort.X)) == ([1, 2, 3, 5, 7, 8], ["sex", "bmi"])


def test_new_people_are_predicted_from_their_first_wave():
    table = FileTable(side_by_side(stories=["..i.", "-...", "----"]))
    np.testing.assert_array_equal(with_first_waves(table, ["bmi"]).frame["bmi"], [20, 21, np.nan])


def test_later_measurements_are_never_covariates_and_the_history_ends_before_a_diagnosis():
    data = side_by_side().assign(mmse_w3=9.0, grip2=1.0, grip3=2.0, x1=1.0, x2=2.0)
    X = read_cohort(data, **WAVES).X
    assert set(X.dropna(axis=1, how="all")) == {"sex", "bmi", "x1", "x2"}
    with pytest.raises(InputError, match="'bmi_w2' is from a later wave"):
        read_cohort(data, **WAVES, covariates="bmi_w2")
    assert list(read_cohort(data, **WAVES, covariates="bmi").X) == ["bmi"]
    visits = read_cohort(side_by_side(), **WAVES, landmark=[0, 3]).visits
    assert visits.groupby("visit_time")["bmi"].agg(set).to_dict() == {0: {20}, 2: {21}}


def test_each_person_has_their_own_times_and_a_missed_wave_gets_the_usual_interval():
    data = side_by_side()
    for wave in range(4):
        seen = data[f"dementia_w{wave + 1}"].notna()
        data[f"age_w{wave + 1}"] = (70 + data.index.to_series() + 2 * wave).where(seen)
    with pytest.raises(InputError, match=r"--visit-time age(.|\n)*--wave-times 0,1,2,3"):
        read_cohort(data, ill="dementia", dead="dead")
    y = read_cohort(data, ill="dementia", dead="dead", visit_time="age").y
    assert (y["end"] - y["entry"]).tolist() == [row[3] for row in EXPECTED]


def test_it_asks_whether_dropouts_are_traced_if_some_of_them_die():
    data = side_by_side(stories=["....", "..ii", ".--x", ".---", "..--", "-..i"])
    with pytest.raises(InputError, match=r"--dropouts traced(.|\n)*--dropouts lost"):
        read_cohort(data, **WAVES)
    traced = read_cohort(data, **WAVES, dropouts="traced").y
    assert traced["last_alive"].tolist() == [6, 6, 4, 6, 6, 6]
    assert traced["entry"].tolist() == [0, 0, 0, 0, 0, 2]
    assert read_cohort(data, **WAVES, dropouts="lost").y["last_alive"].tolist() == [6, 6, 0, 2, 6]


def simulated_file(people=600, seed=0):
    cohort = simulate_panel(people, seed).cohort
    y = cohort.y
    ill = y["time"].where(y["event"] == "dementia")
    columns = {"time": y["end"], "event": y["died"] * 1, "well": y["last_well"], "ill": ill}
    return cohort, cohort.X.assign(**columns).reset_index()


def test_folds_saved_tables_and_a_second_cohort_keep_the_panel():
    truth, data = simulated_file(200)
    cohort = from_tables(to_tables(read_cohort(data, **PEOPLE)))
    second = read_second(data, None, cohort)
    scored = split(cohort, Validation(), 0).y.loc[cohort.y.index]
    for y in (cohort.y, second.y, scored):
        np.testing.assert_allclose(y[["last_well", "end"]], truth.y[["last_well", "end"]])
    visits = by_visit(list(STORIES) * 3)
    later = read_cohort(visits, **VISITS, landmark=3)
    assert outcomes(read_second(visits, None, later)) == outcomes(later)
    assert outcomes(later.at_landmark())[2] == [1, "dementia", -3, 3, True]


def test_it_asks_if_visits_and_deaths_are_on_different_scales():
    _, data = simulated_file(200)
    for time in (data["time"] * 365, data["time"] + 65, data["time"] / 12):
        with pytest.raises(InputError, match="'time' and the times of the visits seem to be on"):
            read_cohort(data.assign(time=time), **PEOPLE)
    assert len(read_cohort(data.assign(time=data["time"] + 65), **PEOPLE, keep="time")) == 200


def test_the_last_visit_is_not_offered_as_the_date_of_entry():
    data = simulated_file(100)[1].assign(joined=0).query("well > 0")
    for name in ("time", "well", "ill", "joined"):
        data[name] = pd.Timestamp("2001-03-15") + pd.to_timedelta(data[name] * 365 // 1, "D")
    with pytest.raises(InputError, match="add: --entry joined"):
        read_cohort(data, **PEOPLE)


def test_the_status_of_an_earlier_time_is_not_taken_for_the_deaths():
    table = FileTable(simulated_file()[1].rename(columns={"time": "last"}))
    assert check_layout(table, Layout(time="ill")) is None
    assert check_layout(table, Layout(time="last")).answer["event"] == "event"


def test_it_offers_the_options_for_each_layout():
    many = list(STORIES) * 12
    offers = {
        "--last-well well --first-ill illness=ill": simulated_file()[1],
        "--state state --ill illness=i --dead x": by_visit(many),
        "--ill dementia=dementia --dead dead": side_by_side(stories=[*many, *["..ii"] * 30]),
    }
    for offer, data in offers.items():
        with pytest.raises(InputError, match=offer):
            read_cohort(data)


def test_it_asks_if_diagnoses_come_in_heaps_and_deaths_do_not():
    panel = simulate_panel(3000)
    rarely_seen = panel.cohort.X["watched"] == 0
    diagnosed = panel.cohort.y.loc[rarely_seen, ["time", "event"]]
    with pytest.raises(InputError, match=r"cause 'dementia' come in heaps.*--as-diagnosed"):
        read_cohort(diagnosed)
    assert len(read_cohort(diagnosed, as_diagnosed=True)) == len(diagnosed)
    read_cohort(panel.true_y)
    read_cohort(diagnosed.assign(time=np.ceil(diagnosed["time"] / 2)))  # all in waves


def test_smooth_hazards_of_any_shape_have_no_heaps():
    random = np.random.default_rng(0)
    for _ in range(200):
        shapes = np.exp(random.uniform(-1, 1.5, 2))
        first, second = (10 * random.weibull(shapes, (1000, 2))).T
        assert not are_heaped(first[first < second], second[second < first])


@needs_shared
@pytest.mark.parametrize(
    ("file", "offer", "settings", "events", "covariates"),
    [
        (
            "Paq1000.txt",
            "--time t --event death --last-well l --first-ill dementia=r --entry e",
            {"time": "t", "event": "death", "entry": "e", "last_well": "l"}
            | {"first_ill": {"dementia": "r"}},
            {0: 217, "dementia": 186, "death": 597},
            {"certif", "gender"},
        ),
        (
            "cav.csv",
            "--id PTNUM --visit-time years --state state --ill illness=2,3 --dead 4",
            {"id": "PTNUM", "visit_time": "years", "state": "state", "dead": 4}
            | {"ill": {"cav": [2, 3]}},
            {0: 258, "cav": 225, "death": 139},
            {"age", "dage", "sex", "pdiag", "cumrej", "firstobs", "statemax"},
        ),
    ],
)
def test_real_panels_are_recognised_and_read_unedited(file, offer, settings, events, covariates):
    with pytest.raises(InputError, match=offer) as error:
        read_cohort(REFERENCE / file)
    assert "--cluster" not in str(error.value)
    assert "--exclude" not in str(error.value)
    cohort = read_cohort(REFERENCE / file, **settings)
    assert (cohort.y["event"].value_counts().to_dict(), set(cohort.X)) == (events, covariates)
