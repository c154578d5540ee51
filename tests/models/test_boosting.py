import numpy as np
import pandas as pd
import pytest
from support import outcomes, people

from hazardformer import load
from hazardformer.models.boosting import GradientBoosting


def drawn(rate, seed=0):
    """Outcomes of two causes, the second at a rate of 0.05, with censoring."""
    random = np.random.default_rng(seed)
    latent = random.exponential(1 / np.column_stack([0 * rate + 0.03, rate, 0 * rate + 0.05]))
    return outcomes(latent.min(1), latent.argmin(1))


def true_risk(rate, time):
    return rate / (rate + 0.05) * -np.expm1(-(rate + 0.05) * time)


def test_it_finds_an_interaction_a_level_and_informative_missing_values():
    random = np.random.default_rng(1)
    a, b = random.normal(size=(2, 4000))
    X = pd.DataFrame({"a": a, "b": b, "c": random.choice(list("pqrstu"), 4000)})
    missing = random.random(4000) < 0.2
    rate = 0.03 * np.exp(1.2 * (a > 0) * (b > 0) + X["c"].isin(["q", "t"]).to_numpy() + missing)
    X["d"] = np.where(missing, np.nan, random.normal(size=4000))
    model = GradientBoosting(steps=10).fit(X[:3500], drawn(rate[:3500]))
    risk, truth = model.predict_risk(X[3500:], [8])[:, 0, 0], true_risk(rate[3500:], 8)
    assert abs(risk - truth).mean() < abs(truth - truth.mean()).mean() / 3
    assert risk.mean() == pytest.approx(truth.mean(), abs=0.02)


@pytest.mark.parametrize("design", ["entry", "weight"])
def test_a_design_gives_the_risks_of_the_population(design):
    random = np.random.default_rng(2)
    X = pd.DataFrame({"x": random.integers(0, 2, 12_000)})
    y = drawn(0.03 + 0.07 * X["x"].to_numpy())
    if design == "entry":
        y["entry"] = random.uniform(-2, 8, len(y)).clip(0)
        seen = y["time"] > y["entry"]
    else:
        y["weight"] = np.where(y["event"] == 1, 1, 4)
        seen = random.random(len(y)) < 1 / y["weight"]
    model = GradientBoosting(steps=10).fit(X[seen], y[seen])
    risk = model.predict_risk(pd.DataFrame({"x": [0, 1]}), [10])[:, 0, 0]
    np.testing.assert_allclose(risk, true_risk(np.array([0.03, 0.1]), 10), atol=0.035)


def test_copies_of_a_person_do_not_make_it_learn_noise():
    """One cohort can show an effect by chance, so the spreads of risks are averaged over four."""
    model = GradientBoosting(steps=8, rounds=100)
    thrice = np.repeat(np.arange(200), 3)
    by_row = by_cluster = 0
    for seed in range(3, 7):
        X = pd.DataFrame(np.random.default_rng(seed).normal(size=(200, 5)), columns=list("abcde"))
        y = drawn(np.full(200, 0.1))
        X, y = (each.iloc[thrice].reset_index(drop=True) for each in (X, y))
        by_row += model.fit(X, y).predict_risk(X, [8])[:, 0].std()
        by_cluster += model.fit(X, y.assign(cluster=thrice)).predict_risk(X, [8])[:, 0].std()
    assert by_cluster < by_row / 3


def test_it_repeats_itself_and_is_saved_whole(tmp_path):
    data = people(300)
    model = GradientBoosting().fit(data, data)
    model.save(tmp_path)
    risk = model.predict_risk(data, [5])
    assert risk[:, 0].std() > 0.05
    for other in (load(tmp_path), GradientBoosting().fit(data, data)):
        np.testing.assert_array_equal(other.predict_risk(data, [5]), risk)
