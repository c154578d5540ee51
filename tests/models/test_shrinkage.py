"""The default prior of the linear models, against simulations with a known truth."""

import numpy as np
import pandas as pd
import pytest

from hazardformer import CauseSpecificCox


def normal_covariates(random, people, count):
    return pd.DataFrame(random.normal(size=(people, count))).add_prefix("x")


def followed_for_a_year(random, hazard):
    time = random.exponential(1 / hazard)
    return pd.DataFrame({"time": np.minimum(time, 1), "event": (time < 1).astype(int)})


def test_one_percent_with_a_ratio_of_five_get_their_risk():
    errors = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        X = normal_covariates(random, 4000, 5).assign(carrier=np.arange(4000) < 40)
        y = followed_for_a_year(random, 0.114 * 5.0 ** X["carrier"])
        risk = CauseSpecificCox(steps=3).fit(X, y).predict_risk(X[:40], [1]).mean()
        errors.append(risk - y["event"][:40].mean())  # 0.435 on average
    assert abs(np.mean(errors)) < 0.015


@pytest.mark.parametrize("effects", [[0.7], [0.5] * 3, [0.1] * 80])
def test_risks_are_calibrated_with_80_covariates_for_100_people(effects):
    effects = np.pad(effects, (0, 80 - len(effects)))
    new = normal_covariates(np.random.default_rng(99), 300, 80)
    predicted = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        X = normal_covariates(random, 100, 80)
        model = CauseSpecificCox(steps=3).fit(X, followed_for_a_year(random, np.exp(X @ effects)))
        log_hazard = np.log(-np.log1p(-model.predict_held_out(new, [0.1])[:, 0, 0]))
        predicted.append(log_hazard - log_hazard.mean())
    slope = np.polyfit(np.concatenate(predicted), np.tile(new @ effects, 12), 1)[0]
    assert slope == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("missing", "events", "lowest", "highest"),
    [(19, 8, 0.15, 0.23), (200, 84, 0.38, 0.44), (1000, 250, 0.235, 0.26)],
)
def test_a_missing_value_counts_as_far_as_its_evidence_goes(missing, events, lowest, highest):
    random = np.random.default_rng(0)
    X = normal_covariates(random, 4000, 5)
    y = followed_for_a_year(random, np.full(4000, 0.165))  # a risk of 0.152
    X.loc[: missing - 1, "x0"] = np.nan
    y.loc[: missing - 1] = [1, 0]
    y.loc[: events - 1, "time"] = random.uniform(size=events)
    y.loc[: events - 1, "event"] = 1
    assert lowest < CauseSpecificCox().fit(X, y).predict_risk(X[:missing], [1]).mean() < highest


def test_limits_allow_for_weak_effects_that_were_shrunk():
    effects = np.array([0.7, 0.2, 0.2, 0.1, 0.1, 0, 0, 0, 0, 0])
    covered = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        X = normal_covariates(random, 500, 10)
        hazard = 0.4 * np.exp(X.to_numpy() @ effects)
        model = CauseSpecificCox(steps=3).fit(X, followed_for_a_year(random, hazard))
        lower, upper = model.predict_risk_interval(X, [1])
        truth = 1 - np.exp(-hazard)
        covered.append((lower.ravel() < truth) & (truth < upper.ravel()))
    assert 0.9 <= np.mean(covered) <= 0.98
