"""Reading a log of records, its summaries, and the choice among them."""

import numpy as np
import pandas as pd
import pytest
from support import SHARED, needs_shared, outcomes

from hazardformer import CauseSpecificCox, simulate
from hazardformer.preprocessing.summaries import ANY_CODE, Summariser, Summary
from hazardformer.preprocessing.training_set import prepare

pytestmark = pytest.mark.filterwarnings("ignore::hazardformer.RangeWarning")
LANDMARK = 4


def followed(rate, random):
    """People with exponential times of one cause, after the landmark."""
    time = random.exponential(1 / rate)
    y = outcomes(LANDMARK + time.clip(max=10), (time < 10).astype(int))
    return pd.DataFrame({"id": range(len(rate))}), y


def measured(values, code="marker"):
    """Records of values (people, visits), at the times 0, 1, 2 and so on."""
    person, time = np.indices(values.shape).reshape(2, -1)
    return pd.DataFrame({"id": person, "time": time, "code": code, "value": values.ravel()})


def chosen(X, y, records):
    return [summary.name for summary in prepare(X, y, records, LANDMARK).preprocessor.summaries]


@pytest.fixture(scope="module")
def summariser():
    """Three people at the landmark 4, with a typical age of 2."""
    log = pd.DataFrame(
        [
            (0, -2, "diabetes", np.nan),
            (0, 0, "marker", 2),
            (0, 2, "marker", 8),
            (0, 2, "diabetes", np.nan),
            (0, 3, "stroke", np.nan),
            (0, 4, "marker", 5),
            (0, 5, "marker", 9),
            (1, 0, "diabetes", np.nan),
            (1, 1, "marker", 3),
            (1, 3, "marker", np.nan),
            (2, 4.5, "stroke", np.nan),
        ],
        columns=["id", "time", "code", "value"],
    )
    copies = pd.concat([log.assign(id=log["id"] + 3 * copy) for copy in range(5)])
    X, y = followed(np.full(15, 0.3), np.random.default_rng(0))
    history = prepare(X, y, copies.sample(frac=1, random_state=0), LANDMARK).inputs.history[:3]
    return Summariser(history, {}, typical_age=2 / history.time_unit)


@pytest.mark.parametrize(
    ("code", "kind", "expected"),
    [
        ("marker", "last", [5, 3, np.nan]),
        ("marker", "first", [2, 3, np.nan]),
        ("marker", "mean", [5, 3, np.nan]),
        ("marker", "recent mean", [(2 / 81 + 8 / 16 + 5) / (1 / 81 + 1 / 16 + 1), 3, np.nan]),
        ("marker", "lowest", [2, 3, np.nan]),
        ("marker", "highest", [8, 3, np.nan]),
        ("marker", "spread", [np.sqrt(6), 0, np.nan]),
        ("marker", "slope", [0.75 / np.std([2, 8, 5, 3]), np.nan, np.nan]),
        ("marker", "count", np.log([4, 3, 1])),
        ("marker", "recency", [1, 2 / 3, 0]),
        ("diabetes", "ever", [1, 1, 0]),
        ("diabetes", "count", np.log([3, 2, 1])),
        ("diabetes", "recency", [1 / 2, 1 / 3, 0]),
        ("diabetes", "first recency", [1 / 4, 1 / 3, 0]),
        ("diabetes", "latest", [0, 1, 0]),
        ("stroke", "ever", [1, 0, 0]),
        (ANY_CODE, "count", np.log([7, 4, 1])),
        (ANY_CODE, "recency", [1, 2 / 3, 0]),
    ],
)
def test_each_summary_by_hand(summariser, code, kind, expected):
    np.testing.assert_allclose(summariser.column(Summary(code, kind)), expected)


def test_long_and_wide_tables_give_the_same_model():
    cohort = simulate(600, "markers")
    wide = cohort.visits.assign(diagnosis=np.where(cohort.visits["noise"] > 1.5, 1, np.nan))
    long = wide.melt(["id", "visit_time"], var_name="code").dropna().sample(frac=1, random_state=0)
    risks = [
        CauseSpecificCox().fit(cohort.X, cohort.y, log, [6, 10]).predict_risk(cohort.X, [9], log, 8)
        for log in (wide, long)
    ]
    np.testing.assert_allclose(*risks, rtol=1e-9)


def test_a_record_after_the_landmark_changes_nothing():
    cohort = simulate(400, "records")
    log = cohort.visits.astype({"code": str})
    late = log["time"] > 6
    changed = log.assign(code=log["code"].mask(late, "new"), value=log["value"].mask(late, 1e6))
    first, *others = (
        CauseSpecificCox().fit(cohort.X, cohort.y, own, 6).predict_risk(cohort.X, [9], own)
        for own in (log, changed, log[~late])
    )
    for risks in others:
        np.testing.assert_array_equal(first, risks)


def test_a_diagnosis_is_not_erased_by_the_next_laboratory_test():
    random = np.random.default_rng(1)
    ill = random.uniform(size=3000) < 0.3
    X, y = followed(0.05 * 2.0**ill, random)
    visits = measured(random.normal(size=(3000, 3))).drop(columns="code")
    visits = visits.rename(columns={"time": "visit_time", "value": "marker"})
    visits["diabetes"] = np.where(ill[visits["id"]] & (visits["visit_time"] == 0), 1, np.nan)
    risk = CauseSpecificCox().fit(X, y, visits, LANDMARK).predict_risk(X, [10], visits).ravel()
    assert risk[ill].mean() == pytest.approx(1 - np.exp(-1), abs=0.03)
    assert risk[~ill].mean() == pytest.approx(1 - np.exp(-0.5), abs=0.03)


@needs_shared
def test_diabetes_stays_in_the_histories_of_nafld():
    folder = SHARED / "histories" / "nafld"
    people, records = (pd.read_csv(folder / f"{part}.csv.gz") for part in ("people", "records"))
    records = records[records["code"].isin(["diabetes", "chol"])]
    table = prepare(people[["id"]], people[["time", "event"]], records, 0).table
    diagnosed = records.query("code == 'diabetes' and time <= 0")["id"]
    assert table["diabetes (ever)"].tolist() == people["id"].isin(diagnosed).tolist()


@pytest.mark.parametrize("effect", [0, 1.2])
def test_a_small_cohort_takes_a_slope_only_on_evidence(effect):
    random = np.random.default_rng(2)
    slope = random.normal(size=150)
    X, y = followed(0.08 * np.exp(effect * slope), random)
    marker = random.normal(0, 4, (150, 1)) + slope[:, None] * np.arange(5)
    noise = [measured(random.normal(size=(150, 5)), f"noise {n}") for n in range(8)]
    names = chosen(X, y, pd.concat([measured(marker), *noise]))
    further = [name for name in names if "(last)" not in name]
    assert ("marker (slope)" in further) == bool(effect)
    assert all(name.startswith("marker") for name in further)
    assert len(further) <= 2  # and not every summary that the slope goes with


def test_a_large_cohort_gets_the_summary_that_matters():
    random = np.random.default_rng(3)
    marker = random.normal(size=(3000, 5))
    X, y = followed(0.03 * np.exp(0.7 * marker.max(1)), random)
    names = chosen(X, y, pd.concat([measured(marker), measured(marker[::-1], "noise")]))
    assert {"marker (highest)", "marker (slope)", "noise (slope)"} <= set(names)
    assert sum(name.startswith("noise") for name in names) <= 3
