"""The likelihood of times in waves, against a direct maximisation and against derivatives."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.regression import Regression

WAVES = np.arange(1, 5)


def sample(causes, n=400, rate=0.3):
    """Four waves, with delayed entry and sampling weights."""
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=n), random.random(n) < 0.5])
    effects = np.array([[0.4, -0.5], [0.7, 0.2]])[:, :causes]
    latent = random.exponential(np.exp(-x @ effects) / rate)
    entry = random.integers(0, 2, n)
    time = entry + np.ceil(latent.min(1))
    censored_at = random.integers(2, 7, n).clip(max=4)
    event = np.where(time <= censored_at, 1 + latent.argmin(1), 0)
    weight = random.uniform(0.5, 2, n)
    return x, Outcomes(np.minimum(time, censored_at), event, [1, 2][:causes], entry, weight)


def fitted(x, outcomes, cause=1, **options):
    fit = Regression(x, outcomes, **options).likelihood(x, cause)
    fit.maximise(tolerance=1e-14)
    return fit


def minus_log_likelihood(parameters, x, outcomes):
    """Write out every person's chance in every wave."""
    by_cause = parameters.reshape(len(outcomes.causes), -1)
    hazard = np.exp((x @ by_cause[:, :2].T)[:, :, None] + by_cause[:, 2:])
    total = hazard.sum(1)
    log_chance = -total
    for k in range(len(by_cause)):
        has_cause = (outcomes.event[:, None] == k + 1) & (outcomes.time[:, None] == WAVES)
        of_cause = np.log(hazard[:, k] / total * (1 - np.exp(-total)))
        log_chance = np.where(has_cause, of_cause, log_chance)
    at_risk = (outcomes.entry[:, None] < WAVES) & (outcomes.time[:, None] >= WAVES)
    return -outcomes.weight @ (log_chance * at_risk).sum(1)


@pytest.mark.parametrize(("causes", "tolerance"), [(1, 1e-5), (2, 1e-3)])
def test_the_fit_is_the_maximum_of_the_whole_likelihood(causes, tolerance):
    x, outcomes = sample(causes)
    best = minimize(minus_log_likelihood, np.zeros(6 * causes), (x, outcomes)).x.reshape(causes, 6)
    for cause, expected in enumerate(best, 1):
        fit = fitted(x, outcomes, cause)
        log_baseline = np.log(fit.jumps) - fit.centre @ fit.beta
        np.testing.assert_allclose([*fit.beta, *log_baseline], expected, atol=tolerance)


@pytest.mark.parametrize("subdistribution", [False, True])
def test_score_and_information_are_the_derivatives(subdistribution):
    x, outcomes = sample(2)
    outcomes = replace(outcomes, entry=None) if subdistribution else outcomes
    fit = Regression(x, outcomes, subdistribution).likelihood(x, 1)
    beta = np.array([0.2, 0.1])
    value = fit.move_to(beta)
    score = fit.score()
    information = fit.information()
    np.testing.assert_allclose(fit.score_residuals().sum(0), score, atol=1e-6)
    for j, step in enumerate(1e-6 * np.eye(2)):
        assert (fit.move_to(beta + step) - value) / 1e-6 == pytest.approx(score[j], 1e-4)
        np.testing.assert_allclose((score - fit.score()) / 1e-6, information[j], 1e-3, 1e-3)


def test_influences_are_the_derivatives_in_a_persons_weight():
    x, outcomes = sample(1)
    fit = fitted(x, outcomes)
    shares, slopes = fit.baseline_residuals(np.ones((len(WAVES), 1)))
    expected = np.column_stack([fit.influence, shares + fit.influence @ slopes])

    def estimates(fit):
        return np.append(fit.beta, np.log(fit.jumps.sum()) - fit.centre @ fit.beta)

    for person in range(6):
        weight = outcomes.weight * (1 + 1e-3 * (np.arange(len(x)) == person))
        moved = estimates(fitted(x, replace(outcomes, weight=weight))) - estimates(fit)
        np.testing.assert_allclose(moved / 1e-3, expected[person], 1e-2, 1e-5)


def test_a_wave_that_nobody_survives_changes_no_effect():
    x, outcomes = sample(1)
    last = outcomes.time == 4
    all_fail = fitted(x, replace(outcomes, event=np.where(last, 1, outcomes.event)))
    none_fail = fitted(x, replace(outcomes, event=np.where(last, 0, outcomes.event)))
    np.testing.assert_allclose(all_fail.beta, none_fail.beta, atol=1e-4)
    np.testing.assert_allclose(all_fail.variance, none_fail.variance, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("rate", "grouped"), [(0.04, False), (0.3, True)])
def test_a_textbook_fit_leaves_efrons_method_only_where_it_fails(rate, grouped):
    x, outcomes = sample(1, 4000, rate)
    assert Regression(x, outcomes, textbook=True).grouped == grouped
    textbook = fitted(x, outcomes, textbook=True)
    np.testing.assert_allclose(textbook.beta, fitted(x, outcomes).beta, rtol=0.01)
