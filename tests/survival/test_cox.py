"""Cox's partial likelihood, against lifelines and against derivatives."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes


def sample(n=200, ties=True, design=()):
    random = np.random.default_rng(1)
    x = np.column_stack([random.normal(50, 10, n), random.random(n) < 0.3, random.random(n)])
    time = random.exponential(8 * np.exp(2 - x @ [0.04, 0.5, 0])) + 1
    time = np.ceil(time) if ties else time
    parts = {
        "entry": np.floor(time * random.random(n) * (random.random(n) < 0.6)),
        "weight": random.uniform(0.5, 4, n),
        "cluster": random.integers(0, 40, n),
    }
    return x, Outcomes(time, random.integers(0, 3, n), [1, 2], **{k: parts[k] for k in design})


def lifelines(x, outcomes, penalty=0.0, l1_ratio=0.0, **options):
    frame = pd.DataFrame(x).add_prefix("x").assign(time=outcomes.time, case=outcomes.event == 1)
    names = {"entry": "entry_col", "weight": "weights_col", "cluster": "cluster_col"}
    for name, option in names.items():
        if getattr(outcomes, name) is not None:
            frame[name] = getattr(outcomes, name)
            options[option] = name
    fitter = CoxPHFitter(penalizer=penalty / len(x), l1_ratio=l1_ratio)
    steps = {"step_size": 0.5, "precision": 1e-12, "r_precision": 1e-14}
    return fitter.fit(frame, "time", "case", fit_options=steps, **options)


@pytest.mark.filterwarnings("ignore:It appears your weights")
@pytest.mark.parametrize("design", [(), ("entry",), ("weight",), ("entry", "weight")])
def test_coefficients_are_those_of_lifelines(design):
    x, outcomes = sample(design=design)
    fit = PartialLikelihood(x, outcomes)
    theirs = lifelines(x, outcomes)
    np.testing.assert_allclose(fit.maximise(), theirs.params_, atol=1e-5)
    if "weight" not in design:
        np.testing.assert_allclose(fit.variance, theirs.variance_matrix_, rtol=1e-4)


@pytest.mark.parametrize("design", [(), ("weight",), ("weight", "cluster")])
def test_robust_errors_are_those_of_lifelines_without_ties(design):
    x, outcomes = sample(ties=False, design=design)
    fit = PartialLikelihood(x, outcomes)
    fit.maximise()
    theirs = lifelines(x, outcomes, robust=True).standard_errors_
    np.testing.assert_allclose(np.sqrt(np.diag(fit.robust_variance)), theirs, rtol=1e-4)


@pytest.mark.parametrize(("penalty", "l1_ratio"), [(30, 0), (30, 0.01), (10, 1)])
def test_the_elastic_net_is_that_of_lifelines(penalty, l1_ratio):
    x, outcomes = sample()
    x = x / x.std(0, ddof=1)
    ours = PartialLikelihood(x, outcomes).maximise(penalty * (1 - l1_ratio), penalty * l1_ratio)
    np.testing.assert_allclose(ours, lifelines(x, outcomes, penalty, l1_ratio).params_, atol=2e-4)
    assert (abs(ours[2]) < 1e-12) == (l1_ratio == 1)


def test_influence_is_the_derivative_in_a_persons_weight():
    x, outcomes = sample(ties=False, design=("entry", "weight"))
    fit = PartialLikelihood(x, outcomes)
    beta = fit.maximise()
    for person in range(5):
        weight = outcomes.weight * (1 + 1e-4 * (np.arange(len(x)) == person))
        moved = PartialLikelihood(x, replace(outcomes, weight=weight)).maximise()
        np.testing.assert_allclose((moved - beta) / 1e-4, fit.influence[person], 1e-3, 1e-7)


def test_the_baseline_expects_the_events_seen():
    x, outcomes = sample(ties=False, design=("entry", "weight"))
    fit = PartialLikelihood(x, outcomes)
    relative = np.exp((x - fit.centre) @ fit.maximise())
    at_risk = (outcomes.entry < fit.times[:, None]) & (fit.times[:, None] <= outcomes.time)
    seen = (outcomes.time == fit.times[:, None]) @ outcomes.weight
    np.testing.assert_allclose(fit.jumps * (at_risk @ (outcomes.weight * relative)), seen)


def test_the_scale_of_the_weights_changes_no_penalised_fit():
    x, outcomes = sample(design=("weight",))
    small, large = (
        PartialLikelihood(x, replace(outcomes, weight=outcomes.weight * scale)).maximise(20, 1)
        for scale in (1e-3, 1e4)
    )
    np.testing.assert_allclose(small, large, atol=1e-10)


@pytest.mark.parametrize("design", [(), ("entry",)])
@pytest.mark.parametrize("first_to_fail", [False, True])
def test_a_term_without_a_finite_estimate_leaves_the_others_at_their_limit(design, first_to_fail):
    x, outcomes = sample(ties=False, design=design)
    cases = np.flatnonzero(outcomes.event == 1)
    one = cases[outcomes.time[cases].argmin()] if first_to_fail else outcomes.event.argmin()
    alone = np.arange(len(x)) == one
    fit = PartialLikelihood(np.column_stack([x, alone]), outcomes)
    others = PartialLikelihood(x[~alone], outcomes[~alone]).maximise()
    np.testing.assert_allclose(fit.maximise()[:3], others, atol=1e-6)
    assert fit.unbounded.tolist() == [False, False, False, True]
