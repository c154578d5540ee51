"""Awkward follow-up through a whole run with default settings, against the truth."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from hazardformer import augment, compare, run

pytestmark = pytest.mark.usefixtures("no_figures")


def last_scores(data, out, **settings):
    """Run Cox, and return its scores at the last horizon."""
    run(data, out, models=["cox"], compute={"workers": 1}, **settings)
    metrics = pd.read_csv(out / "metrics.csv")
    return metrics[metrics["time"] == metrics["time"].max()].set_index("metric")


def holds(row, truth):
    return row["lower"] < truth < row["upper"]


def observed(time, end, **covariates):
    columns = {"time": np.minimum(time, end), "event": (time <= end).astype(int)}
    return pd.DataFrame({"id": range(len(time))} | columns | covariates)


def test_dropout_that_depends_on_a_marker_in_the_visits(tmp_path):
    random = np.random.default_rng(0)
    n = 6000
    marker = random.normal(size=n)
    rate = 0.06 * np.exp(0.8 * marker)
    dropout = random.exponential(10 * np.exp(-0.8 * marker))
    cohort = observed(1 + random.exponential(1 / rate), 1 + dropout, age=random.normal(60, 5, n))
    visits = pd.concat(
        pd.DataFrame({"id": range(n), "visit_time": time, "marker": values})
        for time, values in [(0, marker + random.normal(size=n)), (1, marker)]
    )
    settings = {"cohort": {"landmark": [1]}, "evaluation": {"horizons": [6]}}
    found = last_scores(cohort, tmp_path, files={"visits": visits}, **settings)
    assert holds(found.loc["aalen_johansen"], np.mean(-np.expm1(-6 * rate)))
    assert holds(found.loc["oe_ratio"], 1)


@pytest.mark.parametrize(
    ("as_dates", "horizons"),
    [(True, []), (True, [8]), (False, [])],
    ids=["dates", "dates, and half cannot reach the horizon", "year as a covariate"],
)
def test_staggered_entry_with_a_trend(as_dates, horizons, tmp_path):
    random = np.random.default_rng(0)
    n = 8000
    x = random.normal(size=n)
    year = random.uniform(0, 10, n)
    rate = 0.045 * np.exp(0.5 * x - 0.07 * (year - 5))
    cohort = observed(random.exponential(1 / rate), 13 - year, x=x)
    if as_dates:
        entry = pd.Timestamp("2000-01-01") + pd.to_timedelta(365.25 * year, "D")
        end = entry + pd.to_timedelta(365.25 * cohort["time"], "D")
        cohort = cohort[["id", "x"]].assign(
            entered=entry.floor("D"),
            seen=end.dt.ceil("D"),
            died=end.dt.ceil("D").where(cohort["event"] == 1),
        )
        layout = {"entry": "entered", "last_contact": "seen", "cause_dates": {1: "died"}}
    else:
        cohort["year"] = 2000 + np.floor(year)
        layout = {}
    one_year = 365.25 if as_dates else 1
    asked = {"horizons": [one_year * horizon for horizon in horizons]}
    found = last_scores(cohort, tmp_path, cohort=layout, evaluation=asked).loc["aalen_johansen"]
    horizon = found["time"] / one_year
    assert horizon == 8 if horizons else 3 <= horizon <= 4
    assert holds(found, np.mean(-np.expm1(-horizon * rate)))


def capped_at_five(n=3000):
    """Follow-up ends at 5, but the events of the next few weeks are recorded too."""
    random = np.random.default_rng(0)
    x = random.normal(size=n)
    time = random.exponential(20 * np.exp(-0.8 * x))
    return observed(time, np.where(time < 5.1, 5.1, 5), x=x)


def test_people_followed_to_the_horizon_are_event_free_at_it(tmp_path):
    cohort = capped_at_five()
    found = last_scores(cohort, tmp_path, evaluation={"horizons": [5]})
    truth = roc_auc_score(cohort["time"] < 5, cohort["x"])
    assert found.loc["auc", "value"] == pytest.approx(truth, abs=0.003)
    assert found.loc["ipa", "lower"] > 0.05
    assert holds(found.loc["oe_ratio"], 1)


@pytest.mark.parametrize("modelled", [False, True])
def test_what_happens_after_the_end_of_follow_up_changes_no_score(modelled):
    cohort = capped_at_five()
    end = np.random.default_rng(1).exponential(15 * np.exp(-0.5 * cohort["x"]))
    time = np.where(cohort["event"], cohort["time"], np.inf)
    y = observed(time, np.where((time < 5.1) & (end > 5), 5.1, end.clip(max=5)))
    y.loc[y["time"].between(4.9, 5) & (y["event"] == 1), "time"] = 5
    followed_on = y.assign(time=y["time"].mask((y["time"] == 5) & (y["event"] == 0), 9))
    risk = -np.expm1(-0.25 * np.exp(0.8 * cohort["x"].to_numpy())).reshape(-1, 1, 1)
    censoring = cohort[["x"]] if modelled else None
    ours, plain = (compare(own, {"": risk}, [5], censoring=censoring) for own in (y, followed_on))
    kept = ours.metrics["metric"] != "censoring_survival"
    columns = ["value", "se"]
    np.testing.assert_allclose(ours.metrics[kept][columns], plain.metrics[kept][columns], 1e-6)
    np.testing.assert_allclose(ours.net_benefit["value"], plain.net_benefit["value"], atol=1e-9)
    pd.testing.assert_frame_equal(augment(y, risk, [5]), augment(followed_on, risk, [5]))


def in_waves(spacing, n=4000):
    random = np.random.default_rng(0)
    x = random.normal(size=n)
    rate = 0.15 * np.exp(0.5 * x)
    wave = np.ceil(random.exponential(1 / rate))
    return observed(spacing * wave, spacing * random.integers(2, 9, n).clip(max=5), x=x), rate


@pytest.mark.parametrize("spacing", [1, 730.5])
def test_a_horizon_between_two_waves(spacing, tmp_path):
    cohort, rate = in_waves(spacing)
    found = last_scores(cohort, tmp_path, evaluation={"horizons": [2.5 * spacing]})
    assert holds(found.loc["aalen_johansen"], np.mean(-np.expm1(-2 * rate)))
    assert found.loc["oe_ratio", "value"] == pytest.approx(1, abs=0.01)


def test_outside_risks_between_two_waves_are_taken_at_the_earlier_wave():
    y, rate = in_waves(1)
    times = np.array([2, 2.5])
    risk = -np.expm1(-np.outer(rate, times))[:, None]
    scores = compare(y, {"": risk}, times, metrics=["oe_ratio"])
    assert all(holds(row, 1) for _, row in scores.metrics.iterrows())
    alone = compare(y, {"": risk[..., 1:]}, times[1:], metrics=["oe_ratio"])
    assert alone.metrics.empty
    assert "Give risks at the waves" in alone.notes[0]
    flat = compare(y, {"": risk[..., :1]}, [2.5], metrics=["oe_ratio"], flat_between_waves=True)
    assert flat.metrics["value"].item() == scores.metrics["value"][0]


def test_near_ties_with_a_horizon_are_ties():
    y = pd.DataFrame({"time": np.array([1.1, 1.1, 1.3, 1.6, 1.9]) - 1, "event": [1, 1, 1, 1, 0]})
    risk = np.full((5, 1, 3), 0.5)
    found = compare(y, {"": risk}, [0.1, 0.3, 0.6], metrics=["aalen_johansen"]).metrics
    np.testing.assert_allclose(found["value"], [0.4, 0.6, 0.8])
