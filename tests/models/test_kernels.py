"""The compiled layers and the sampler's arithmetic, against torch and closed forms."""

import numpy as np
import pytest
import torch

from hazardformer.models.transformer.graph import Graph
from hazardformer.models.transformer.langevin import Langevin
from hazardformer.models.transformer.passes import (
    Logits,
    Rows,
    likelihood_gradient,
    likelihood_gradient_in_torch,
)
from hazardformer.models.transformer.prior import Prior

PEOPLE, COLUMNS, STEPS = 150, 4, 7
WORTH = np.float32([1, 0.4])


def every_kind_of_layer(scale):
    """Return a graph of two causes, weights for three chains, and training rows."""
    graph, prior, random = Graph(COLUMNS, STEPS), Prior(np.eye(STEPS)), np.random.default_rng(0)

    def new(*shape):
        return prior.add(str(prior.size), shape, 0.0)

    x = graph.columns
    bent = graph.threshold(graph.sparse(x, np.array([0, 0, 1, 3, 2, 2])), new(6), new(6))
    mixed = graph.sparse(bent, np.arange(6), np.array([0, 1, 1, 3, 2, 0]), new(6), plus=x)
    both = graph.join(graph.product(graph.softmax(mixed, 2), x), graph.silu(bent, new(6)))
    for _ in WORTH:
        state = graph.dense(both, new(10, 4), new(4), plus=x)
        curve = graph.dense(state, new(4, STEPS), new(STEPS), graph.dense(x, new(4, 1)), True)
        graph.logits.append(graph.ramps(state, new(4), new(2, 4), plus=curve))
    step = np.sort(random.integers(0, STEPS, PEOPLE))
    rows = Rows(
        np.float32(random.normal(size=(PEOPLE, COLUMNS))),
        np.float32(random.uniform(size=(PEOPLE, STEPS)) * (np.arange(STEPS) <= step[:, None])),
        random.integers(0, 3, PEOPLE),
        step,
        np.float32(random.uniform(0.2, 3, PEOPLE)),
    )
    return graph, np.float32(random.normal(0, scale, (3, prior.size))), rows


def assert_close(ours, theirs):
    assert abs(ours - theirs).max() < 3e-5 * abs(theirs).max()


@pytest.mark.parametrize("scale", [0.05, 0.4])
def test_the_gradient_of_the_likelihood_is_torch_s(scale):
    graph, weights, rows = every_kind_of_layer(scale)
    chosen = np.arange(3 * 100, dtype=np.int32).reshape(3, -1) % PEOPLE
    assert_close(
        likelihood_gradient(graph.program(), rows, WORTH, weights, chosen),
        likelihood_gradient_in_torch(graph, torch.device("cpu"), rows, WORTH, weights, chosen),
    )


@pytest.mark.parametrize("scale", [0.05, 1, 5])
@pytest.mark.parametrize("own_inputs", [1, 3])
def test_logits_and_their_gradient_by_the_inputs_are_torch_s(scale, own_inputs):
    graph, weights, rows = every_kind_of_layer(scale)
    x = (torch.tensor(rows.x) + torch.arange(own_inputs)[:, None, None]).requires_grad_()
    ours = Logits.apply(x.mT, graph.program(), weights).movedim(3, 1)
    theirs = graph.evaluate(torch.tensor(weights).double(), x.double().expand(3, -1, -1))
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(own, x, theirs.detach().sin())[0] for own in (ours, theirs)))


@pytest.mark.parametrize("pace", [3, 19, 21, 300])
def test_steep_ramps_are_exact(pace):
    graph, x = Graph(1, STEPS), torch.linspace(-4 * pace, 4 * pace, 99, requires_grad=True)
    nothing = graph.dense(graph.columns, np.arange(3, 3 + STEPS)[None])
    graph.logits.append(graph.ramps(graph.columns, np.array([0]), np.array([1, 2]), nothing))
    weights = np.float32([[1, 0.5, pace] + [0] * STEPS])
    ours = Logits.apply(x[None, None], graph.program(), weights).movedim(3, 1)
    theirs = graph.evaluate(torch.tensor(weights), x[None, :, None])
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(own.sum(), x)[0] for own in (ours, theirs)))


def test_the_path_for_a_gpu_keeps_every_tensor_on_its_device():
    """The meta device refuses to mix with the CPU as a GPU does, and fails only when read."""
    graph, weights, rows = every_kind_of_layer(1)
    chosen = np.arange(30).reshape(3, -1)
    with pytest.raises(NotImplementedError, match="copy out of meta tensor"):
        likelihood_gradient_in_torch(graph, torch.device("meta"), rows, WORTH, weights, chosen)


def test_a_gradient_pulled_back_through_the_prior_is_the_numerical_one():
    random = np.random.default_rng(0)
    prior = Prior(random.normal(size=(5, 3)))
    shared = prior.groups(2, 1, spread=0.7)
    prior.add("curves", (2, 3), -1.0, shared, prior.groups(1, 5), mean=2.0, curves=True)
    prior.add("plain", (2, 4), 0.3, shared, prior.groups(4), prior.groups(1), prior.groups(2, 4))
    at = np.float32(random.normal(0, 0.5, prior.initial(1, random).shape))
    slope, nudges = np.float32(random.normal(size=prior.size)), np.float32(np.eye(at.size) / 100)
    numerical = 50 * (prior.weights(at + nudges)[0] - prior.weights(at - nudges)[0]) @ slope
    pulled = prior.pull_back(slope[None], at, prior.weights(at)[1])
    np.testing.assert_allclose(pulled[0], numerical, atol=2e-3)


def test_the_sampler_draws_from_a_normal_posterior():
    """A likelihood of precision 24 around 1, under the standard normal prior."""
    sampler, draws = Langevin(np.zeros((3, 200), np.float32), np.random.default_rng(0)), []
    for _ in range(1500):
        sampler.step(24 * (sampler.coordinates - 1), 0.03, 1.0)
        draws.append(sampler.coordinates.copy())
    assert np.mean(draws[500:]) == pytest.approx(24 / 25, abs=0.005)
    assert np.std(draws[500:]) == pytest.approx(1 / 5, rel=0.03)
