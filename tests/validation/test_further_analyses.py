"""Subgroups, added value and existing scores, through a whole run."""

import numpy as np
import pandas as pd
import pytest
from support import CHEAP, command, people, refusal, written

from hazardformer import evaluate
from hazardformer.validation.subgroups import as_levels, in_thirds

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def data():
    return people(900).assign(points=lambda d: d["age"] // 10, chance=lambda d: d["age"] / 200)


def value(table, **cells):
    return table.loc[(table[list(cells)] == pd.Series(cells)).all(axis=1), "value"].item()


def test_subgroups_and_centres_are_scored_as_if_alone(data, tmp_path):
    path = written(data.drop(columns=["points", "chance"]), tmp_path / "c.csv")
    out = tmp_path / "out"
    asked = ["--by", "sex", "--centre", "region", "--censoring", "marginal"]
    command("run", path, "--out", out, *CHEAP, *asked)
    table = pd.read_csv(out / "tables/subgroups.csv")
    assert list(table) == ["by", "level", *pd.read_csv(out / "metrics.csv")]
    risks = pd.read_csv(out / "predictions.csv").query("model == 'cox'")
    risks = risks.pivot(index="id", columns="cause", values="risk")
    for by, level, metric in [("sex", "F", "brier"), ("region", "west", "auc")]:
        own = data[data[by] == level]
        alone = evaluate(own, risks.loc[own["id"]].to_numpy()[..., None], [5], metrics=[metric])
        found = value(table, by=by, level=level, model="cox", metric=metric, cause=1, time=5)
        assert found == pytest.approx(value(alone, cause=1))


def test_the_gain_from_a_column_is_that_over_a_run_without_it(data, tmp_path):
    path = written(data.drop(columns=["points", "chance"]), tmp_path / "c.csv")
    summary = command("run", path, "--out", tmp_path / "with", *CHEAP, "--added", "AGE")
    command("run", path, "--out", tmp_path / "without", *CHEAP, "--exclude", "age")
    key = {"model": "cox", "metric": "auc", "cause": 1, "time": 5}
    full, less = (
        value(pd.read_csv(tmp_path / n / "metrics.csv"), **key) for n in ("with", "without")
    )
    gain = value(pd.read_csv(tmp_path / "with/tables/added_value.csv"), **key)
    assert gain == pytest.approx(full - less)
    assert gain > 0.1
    assert "Adding AGE gives information about cause 1" in summary


def test_a_score_gets_the_metrics_that_it_allows(data, tmp_path):
    path = written(data, tmp_path / "c.csv")
    out = tmp_path / "out"
    command("run", path, "--out", out, *CHEAP, "--score", "1=chance", "--score", "2=points")
    metrics = pd.read_csv(out / "metrics.csv")
    assert set(metrics.query("model == 'points'")["metric"]) == {"auc", "c_index"}
    alone = evaluate(data, data["chance"].to_numpy()[:, None, None], [5], [1], ["brier"])
    assert value(metrics, model="chance", metric="brier") == pytest.approx(alone["value"].item())


@pytest.mark.parametrize(
    ("option", "message"),
    [("--added=weight", "no covariate 'weight'"), ("--score=3=points", "no cause 3")],
)
def test_an_impossible_analysis_stops_before_any_fit(option, message, data, tmp_path):
    path = written(data, tmp_path / "c.csv")
    assert message in refusal("run", path, "--out", tmp_path, *CHEAP, option)


def test_a_measurement_is_cut_into_thirds_and_missing_values_are_a_level():
    column = pd.Series([*np.linspace(30, 90, 61), *[np.nan] * 6])
    assert as_levels(in_thirds(column), 5).value_counts().to_dict() == {
        "up to 50": 21,
        "over 50 to 70": 20,
        "over 70": 20,
        "(missing)": 6,
    }
