"""The small-sample sandwich, against the designs for which its answer is known."""

import numpy as np
import pytest

from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.sandwich import Sandwich


def fitted(x, cluster):
    time = np.random.default_rng(1).exponential(size=len(x))
    outcomes = Outcomes(time.clip(max=0.5), (time < 0.5).astype(int), [1], cluster=cluster)
    fit = PartialLikelihood(x, outcomes)
    fit.maximise()
    return fit


@pytest.mark.parametrize("clusters", [6, 20])
def test_equal_clusters_give_the_t_tests_on_their_means(clusters):
    cluster = np.arange(30_000) % clusters
    x = np.column_stack([np.random.default_rng(0).normal(size=len(cluster)), cluster % 2])
    fit = fitted(x, cluster)
    sandwich = Sandwich(fit)
    freedom = np.array([clusters - 1, clusters - 2])  # of the one-sample and the two-sample test
    np.testing.assert_allclose(sandwich.degrees_of_freedom(np.eye(2)), freedom, rtol=0.02)
    inflation = (sandwich.influence**2).sum(0) / np.diag(fit.robust_variance)
    np.testing.assert_allclose(inflation, clusters / freedom, rtol=0.02)


def test_unequal_clusters_give_the_degrees_of_freedom_of_a_weighted_mean():
    """Bell and McCaffrey's matrix for a mean has the shares p, and -p p' / √((1 - p)(1 - p'))."""
    size = np.array([23, 150, 46, 79, 23, 28]) * 80
    share = size / size.sum()
    matrix = -np.outer(*[share / np.sqrt(1 - share)] * 2)
    np.fill_diagonal(matrix, share)
    x = np.random.default_rng(0).normal(size=(size.sum(), 3))
    found = Sandwich(fitted(x, np.arange(6).repeat(size))).degrees_of_freedom(np.eye(3))
    np.testing.assert_allclose(found, 1 / (matrix**2).sum(), rtol=0.04)


def test_a_centres_own_effect_takes_the_models_variance():
    cluster = np.arange(3000) % 4
    fit = fitted(np.eye(4)[cluster, 1:], cluster)
    assert (np.diag(fit.robust_variance) < 0.01 * np.diag(fit.variance)).all()
    influence = Sandwich(fit).influence
    np.testing.assert_allclose(influence.T @ influence, fit.variance, rtol=0.02)


def test_one_cluster_counts_as_none():
    x = np.random.default_rng(0).normal(size=(300, 2))
    together = Sandwich(fitted(x, np.zeros(300, int)))
    np.testing.assert_allclose(together.influence, Sandwich(fitted(x, None)).influence)
