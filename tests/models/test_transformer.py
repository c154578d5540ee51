"""The default network: its risks and intervals against known truths."""

from copy import copy
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, logit
from support import people, quick

from hazardformer import CauseSpecificCox, HazardTransformer, load, simulate
from hazardformer.models import DifferentiableModel
from hazardformer.models.query import Query
from hazardformer.models.transformer.estimator import NOT_DRAWN
from hazardformer.models.transformer.sampling import split_r_hat
from hazardformer.preprocessing.training_set import prepare
from hazardformer.survival.hazards import risk_from_hazard

STEPS = np.arange(1, 31)


@pytest.fixture(scope="module")
def trained():
    train = simulate(3000, seed=7)
    test = simulate(500, seed=8)
    return HazardTransformer().fit(train.X, train.y), train, test


def test_it_halves_the_error_of_cox_where_hazards_are_not_proportional(trained):
    model, train, test = trained
    ours, cox = (
        abs(m.predict_hazard(test.X) - test.true_hazards).mean()
        for m in (model, CauseSpecificCox().fit(train.X, train.y))
    )
    assert ours < cox / 2


def test_intervals_hold_the_prediction_and_mostly_the_truth(trained):
    model, _, test = trained
    lower, upper = model.predict_risk_interval(test.X, STEPS)
    risk = model.predict_risk(test.X, STEPS)
    truth = risk_from_hazard(test.true_hazards)
    assert (lower <= risk + 1e-9).all()
    assert (risk <= upper + 1e-9).all()
    assert 0.9 < ((lower <= truth) & (truth <= upper)).mean() < 0.98
    assert (upper - lower).mean() < 0.1


@pytest.mark.parametrize("name", ["transformer", "paper_transformer", "deephit"])
def test_attributions_add_up_to_the_difference_in_risk(name):
    data = people(400)
    X = data[["age", "sex"]]
    model = quick(name).fit(X, data)
    shares = model.attribute(X.head(20), 7.3)
    offset = model.predict_risk(X.head(20), [7.3])[:, 0, 0] - shares[1].sum(axis=1)
    assert np.ptp(offset) < 0.005  # the average person's risk
    assert shares[1].abs().mean().idxmax() == "age"


def test_the_number_of_threads_changes_no_result():
    cohort = simulate(1100, "registry")
    before = torch.get_num_threads()
    risks = []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        model = HazardTransformer(width=24, updates=40)  # large enough to train on two threads
        risks.append(model.fit(cohort.X, cohort.y).predict_held_out(cohort.X, [9]))
    torch.set_num_threads(before)
    np.testing.assert_array_equal(*risks)


def test_it_learns_the_course_of_a_marker():
    train = simulate(2500, "markers", seed=7)
    test = simulate(500, "markers", seed=8)

    def error(model, screen=True):
        model.fit_prepared(prepare(train.X, train.y, train.visits, train.landmark, screen=screen))
        return abs(model.predict_hazard(test.X, test.visits) - test.true_hazards).mean()

    ours = error(HazardTransformer())
    assert ours < error(CauseSpecificCox(), screen=False) / 2  # on last values and slopes
    assert ours < 0.6 * error(CauseSpecificCox())


def test_a_risk_and_its_limits_are_the_mean_and_the_quantiles_over_the_draws(trained):
    model, _, test = trained
    X = test.X[:20]
    times = [5, 12]
    single = copy(model)
    risks = []
    for draw in range(len(model.weights_["baseline"])):
        single.weights_ = {n: w if n in NOT_DRAWN else w[[draw]] for n, w in model.weights_.items()}
        risks.append(single.predict_risk(X, times))
    np.testing.assert_allclose(model.predict_risk(X, times), np.mean(risks, axis=0), rtol=1e-4)
    for level in (0.5, 0.95):
        quantiles = expit(np.quantile(logit(risks), [(1 - level) / 2, (1 + level) / 2], axis=0))
        limits = np.array(model.predict_risk_interval(X, times, level=level))
        np.testing.assert_allclose(limits[..., 0, :], quantiles[..., 0, :], rtol=1e-3)
    lower, upper = model.predict_risk_interval(X, times, level=0.999)
    assert (lower[:, 0] < limits[0, :, 0]).all()
    assert (upper[:, 0] > limits[1, :, 0]).all()


def test_one_pass_explains_every_cause_and_time_as_torch_does_one_by_one(trained, monkeypatch):
    model, _, test = trained
    X, times = test.X[:20], [4, 7.3]
    together = model.explanations_for(Query(X, given=1), times)
    monkeypatch.setattr(type(model), "_gradients", DifferentiableModel._gradients)
    for table, (cause, time) in zip(together, product(model.causes_, times), strict=True):
        np.testing.assert_allclose(table, model.explain(X, cause, time, given=1), atol=1e-6)


def exponential(X, log_rate, seed=0):
    """Return outcomes with these constant rates, followed up to time 1."""
    time = np.random.default_rng(seed).exponential(np.exp(-np.asarray(log_rate)))
    return pd.DataFrame({"time": time.clip(max=1), "event": (time < 1).astype(int)}, X.index)


def test_it_finds_interactions_of_a_category_a_missing_value_and_numbers():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3000, 4)), columns=list("abcd"))
    X["site"] = random.choice(list("ABCDEFGHIJKL"), len(X))
    X.loc[random.uniform(size=len(X)) < 0.3, "b"] = np.nan
    high = np.sign(X["a"])
    log_rate = (
        -0.5 + 0.6 * high * np.where(X["site"] < "G", 1, -1) + 0.8 * X["b"].isna() * np.sign(X["c"])
    )
    y = exponential(X, log_rate)
    truth = 1 - np.exp(-np.exp(log_rate))
    model = HazardTransformer().fit(X, y)
    assert "pairwise interactions between 5 inputs" in model.describe()
    error = abs(model.predict_risk(X, [1])[:, 0, 0] - truth).mean()
    assert error < abs(truth - truth.mean()).mean() / 3


def test_of_many_tokens_those_that_matter_are_paired():
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(1500, 200))).add_prefix("x")
    model = HazardTransformer(updates=2).fit(X, exponential(X, 0.4 * X["x7"] - abs(X["x150"])))
    chosen = np.array(model.preprocessor_.covariates.names)[model.weights_["paired"]]
    assert len(chosen) == 64
    assert {"x7", "x150"} <= set(chosen)


def test_the_description_names_only_the_parts_that_the_fit_has():
    data = people(150)
    binary = quick("transformer").fit(data[["sex"]], data).describe()
    number = quick("transformer").fit(data[["sex", "age"]], data).describe()
    assert "thresholds" in number
    assert "thresholds" not in binary
    for absent in ("pairwise", "attention", "embedding", "visits"):
        assert absent not in number


def risk_by_time_1(model, X):
    return model.predict_risk(X, [1])[:, 0, 0]


def normal_covariates(rows, columns, seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns))).add_prefix("x")


def test_a_rare_strong_effect_is_hardly_shrunk():
    """The reference is the carriers' own rate of events, so it has the same sampling error."""
    X = normal_covariates(3000, 10, seed=2).assign(carrier=np.arange(3000) < 30)
    y = exponential(X, np.log(0.12) + np.log(5) * X["carrier"])
    carriers = y[X["carrier"]]
    unshrunk = 1 - np.exp(-carriers["event"].sum() / carriers["time"].sum())
    risk = risk_by_time_1(HazardTransformer().fit(X, y), X[X["carrier"]]).mean()
    assert risk == pytest.approx(unshrunk, rel=0.15)


@pytest.mark.filterwarnings("ignore::hazardformer.RangeWarning")
def test_with_few_people_and_many_covariates_the_calibration_slope_is_near_1():
    effects = np.append([0.7, -0.5, 0.4], np.zeros(77))
    new = normal_covariates(300, 80, seed=99)
    predicted = []
    for seed in range(6):
        X = normal_covariates(100, 80, seed + 10)
        model = HazardTransformer().fit(X, exponential(X, X @ effects - 0.5, seed))
        log_rate = np.log(-np.log1p(-risk_by_time_1(model, new)))
        predicted.append(log_rate - log_rate.mean())
    slope = np.polyfit(np.concatenate(predicted), np.tile(new @ effects, 6), 1)[0]
    assert 0.75 < slope < 1.35


@pytest.mark.parametrize(
    ("missing", "lowest", "highest"), [(19, 0.14, 0.28), (200, 0.39, 0.49), (600, 0.41, 0.49)]
)
def test_a_missing_value_counts_as_far_as_its_evidence_goes(missing, lowest, highest):
    """Of those with a missing value, 45% have the event. Of the rest, 15% do."""
    X = normal_covariates(4000, 5, seed=3)
    y = exponential(X, np.full(len(X), np.log(-np.log(0.85))))
    X.loc[: missing - 1, "x0"] = np.nan
    time = -np.log1p(-(np.arange(missing) + 0.5) / missing) / -np.log(0.55)
    y.loc[: missing - 1, "time"] = time.clip(max=1)
    y.loc[: missing - 1, "event"] = (time < 1).astype(int)
    assert lowest < risk_by_time_1(HazardTransformer().fit(X, y), X[:missing]).mean() < highest


def test_a_burst_of_events_just_after_entry_is_not_smoothed_away():
    X = normal_covariates(5000, 3, seed=4)
    y = exponential(X, np.log(0.3) + 0.4 * X["x0"])
    y.loc[:49, "time"] = np.linspace(1e-4, 1e-3, 50)
    y.loc[:49, "event"] = 1
    model = HazardTransformer().fit(X, y)
    end = model.time_grid_[0]
    observed = ((y["time"] <= end) & (y["event"] == 1)).mean()
    assert model.predict_risk(X, [end]).mean() == pytest.approx(observed, rel=0.08)


def test_on_a_large_cohort_the_mean_risk_is_as_uncertain_as_a_proportion():
    """Noisy gradients would spread the draws much further than the binomial error."""
    X = normal_covariates(20_000, 2, seed=5)
    y = exponential(X, np.full(len(X), -0.5))
    model = HazardTransformer().fit(X, y)
    hazards = np.concatenate(list(model._draws(model.preprocessor_.transform(X[:500]))))
    mean_risk = (1 - (1 - hazards[:, :, 0]).prod(-1)).mean(1)
    binomial_error = y["event"].std() / np.sqrt(len(y))
    assert mean_risk.std() == pytest.approx(binomial_error, rel=0.3)


def test_a_cause_that_has_not_occurred_yet_has_a_low_upper_limit():
    data = people(1500)
    data.loc[data.query("event == 0 and time > 12").index[:12], "event"] = 3
    model = HazardTransformer().fit(data, data)
    _, upper = model.predict_risk_interval(data, [1, 5])
    # No case in 1,500 people rules out a risk of more than 3 in 1,500, on average.
    assert np.median(upper[:, 2]) < 0.01


def test_r_hat_tells_chains_that_disagree_or_drift():
    draws = np.random.default_rng(0).normal(size=(400, 4, 2, 10))
    apart = np.array([-1, 1, -1, 1])[:, None, None]
    drift = np.repeat([-1, 1], 200)
    assert split_r_hat(draws) < 1.01
    expected = np.sqrt(1 + 8 / 7)  # eight halves, with means of 1 and -1
    assert split_r_hat(draws + apart) == pytest.approx(expected, rel=0.02)
    assert split_r_hat(draws + drift[:, None, None, None]) == pytest.approx(expected, rel=0.02)


def with_a_category_and_missing_values(cohort):
    place = np.arange(len(cohort))
    return cohort.X.assign(
        site=[f"s{k % 9}" for k in place], x1=cohort.X["x1"].mask(place % 4 == 0)
    )


def test_a_model_of_format_3_still_predicts_the_same():
    """It was fitted to 700 people of the same kind, in 60 updates of one chain."""
    cohort = simulate(4, "markers")
    stored = Path(__file__).parent / "format_3"
    model = load(stored / "transformer")
    new = (with_a_category_and_missing_values(cohort), [5, 20], cohort.visits)
    found = np.array([model.predict_risk(*new), *model.predict_risk_interval(*new)])
    np.testing.assert_allclose(found.reshape(3, -1).T, pd.read_csv(stored / "risks.csv"), atol=1e-5)
