"""The compiled layers against the network in torch, and the sampler against closed forms."""

import numpy as np
import pytest
import torch
from numba import njit
from torch.nn import functional as F

from hazardformer.cohort.simulation.panels import simulate_panel
from hazardformer.models.threads import CPU
from hazardformer.models.transformer import illness_death
from hazardformer.models.transformer.dynamics import Chains
from hazardformer.models.transformer.gradients import named, torch_gradient
from hazardformer.models.transformer.graph import Graph, clock
from hazardformer.models.transformer.kernels import backward, forward
from hazardformer.models.transformer.lanes import LANES
from hazardformer.models.transformer.layers import Layers
from hazardformer.models.transformer.multinomial import NO_ROW, Rows, likelihood_gradient
from hazardformer.models.transformer.network import Network, loss
from hazardformer.models.transformer.passes import LARGEST_LOGIT, logits_of_draws
from hazardformer.models.transformer.posterior import SummedChances
from hazardformer.models.transformer.priors import Priors
from hazardformer.models.transformer.sampling import BatchGradients
from hazardformer.models.transformer.scale_mixture import ScaleMixture
from hazardformer.models.transformer.size import NetworkSize
from hazardformer.models.transformer.tokens import Tokens
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.illness_death import IllnessDeath

PEOPLE = 150
STEPS = 7
CHAINS = 3
WORTH = np.float32([1, 0.4])
SIZE = NetworkSize(width=3, ramps=4, knots=2, embedding=2)
ROLES = [
    ["shaped", "linear", "outlier", "missing"],
    ["level"] * 9,
    ["binary"],
    ["level"] * 10 + ["missing"],
    ["linear"],
    ["level"] * 3,
]


def tokens_of(roles, paired):
    of_column = np.array([token for token, own in enumerate(roles) for _ in own], int)
    role = np.array([role for own in roles for role in own], str)
    return Tokens(of_column, role, np.array(paired, int))


EVERY_PART = tokens_of(ROLES, paired=[0, 1, 2, 4])
NETWORKS = {
    "every part": EVERY_PART,
    "one binary covariate": tokens_of([["binary"]], paired=[]),
    "no covariate": tokens_of([], paired=[]),
}


def random_problem(tokens, scale, worth=WORTH):
    """Return the places of the weights, weights for each chain, and training rows."""
    random = np.random.default_rng(0)
    step = np.sort(random.integers(0, STEPS, PEOPLE))
    rows = Rows(
        x=np.float32(random.normal(size=(PEOPLE, len(tokens.of_column)))),
        exposure=np.float32(random.random((PEOPLE, STEPS)) * (np.arange(STEPS) <= step[:, None])),
        cause=random.integers(0, 3, PEOPLE),
        step=step,
        weight=np.float32(random.uniform(0.2, 3, PEOPLE)),
    )
    grid = TimeGrid(np.arange(1.0, STEPS + 1), discrete=True)
    prior = Priors(tokens, SIZE, grid, rows, worth).mixture()
    return prior.places, np.float32(random.normal(0, scale, (CHAINS, prior.size))), rows


def assert_close(compiled, expected):
    assert abs(compiled - expected).max() < 3e-5 * abs(expected).max()


def assert_same_logits_and_gradient(graph, weights, x, expected):
    """Compare with `expected` (draws, people, causes, steps), which torch computed from x."""
    program = graph.program()
    logits = logits_of_draws(program, weights, x.detach().mT.contiguous().numpy())
    assert_close(torch.tensor(logits).movedim(3, 1), expected)

    # Two encoders' shifts, with which the draws take turns.
    shifts = torch.randn(2, expected.shape[2], x.shape[1], generator=torch.manual_seed(0))
    shifts.requires_grad_()
    shifted = expected + shifts.mT[torch.arange(len(expected)) % 2, ..., None]
    odds = shifted.double().clamp(-LARGEST_LOGIT, LARGEST_LOGIT).exp()
    event_free = (1 / (1 + odds.sum(2, keepdim=True))).cumprod(3)
    chances = torch.cat([odds * event_free, event_free], 2).sum(0).movedim(0, 2)
    compiled = SummedChances.apply(program, weights, x.mT, shifts)
    assert_close(compiled, chances)
    for steps in (2, chances.shape[1]):  # later steps are left out where nothing depends on them
        by_chance = (7 * chances.detach()).sin() * (torch.arange(chances.shape[1]) < steps)[:, None]
        ours, theirs = (
            torch.autograd.grad(own, [x, shifts], by_chance, retain_graph=True)
            for own in (compiled, chances)
        )
        assert_close(ours[0], theirs[0])
        assert_close(ours[1], theirs[1])


@pytest.mark.parametrize("scale", [0.05, 0.3])
@pytest.mark.parametrize("tokens", NETWORKS.values(), ids=NETWORKS)
def test_the_compiled_gradient_is_that_of_the_loss(tokens, scale):
    places, weights, rows = random_problem(tokens, scale)
    chosen = np.arange(CHAINS * 100, dtype=np.int32).reshape(CHAINS, -1) % PEOPLE
    chosen[:, :2] = NO_ROW
    program = Layers(tokens).graph(places).program()
    compiled = likelihood_gradient(program, rows, WORTH, weights, chosen)
    expected = torch_gradient(tokens, places, rows, WORTH, CPU)(weights, chosen)
    for place in places.values():
        if place.size and expected[:, place].any():
            assert_close(compiled[:, place], expected[:, place])
    assert_close(compiled, expected)


def test_the_compiled_gradient_of_a_panel_is_that_of_torch():
    factor = np.full(5, 0.7, np.float32)
    places, weights, rows = random_problem(EVERY_PART, 0.2, factor)
    outcomes = simulate_panel(PEOPLE, illnesses=2, death_by_wave=True).cohort.outcomes
    seen = IllnessDeath(outcomes, np.linspace(0, 10, STEPS + 1)).observations
    step = np.ceil(seen.times[:, -1]).astype(int) - 1
    rows = illness_death.PanelRows(rows.x, step, rows.weight, seen)
    chosen = np.arange(CHAINS * 100, dtype=np.int32).reshape(CHAINS, -1) % PEOPLE
    chosen[:, :2] = NO_ROW
    program = Layers(EVERY_PART).graph(places).program()
    compiled = illness_death.likelihood_gradient(program, rows, factor, weights, chosen)
    assert_close(compiled, torch_gradient(EVERY_PART, places, rows, factor, CPU)(weights, chosen))


def test_the_loss_is_minus_the_log_of_the_chance_of_what_happened():
    """One person is event-free in the first step, and has cause 2 in the second."""
    hazard = torch.tensor([[0.1, 0.2], [0.3, 0.4]])
    logits = (hazard / (1 - hazard.sum(0))).log()[None, None]
    events = torch.tensor([[0.0, 0], [0, 1]])[None, None]
    value = loss(logits, torch.ones(1, 1, 2), events, torch.tensor(WORTH))
    assert value.item() == pytest.approx(-np.log(0.6 * 0.4))


@pytest.mark.parametrize("scale", [0.05, 1])
@pytest.mark.parametrize("inputs", [1, CHAINS])
def test_compiled_logits_and_their_gradient_by_the_columns_are_the_network_s(scale, inputs):
    places, weights, rows = random_problem(EVERY_PART, scale)
    x = (torch.tensor(rows.x) + torch.arange(inputs)[:, None, None]).requires_grad_()
    network = Network(EVERY_PART, SIZE.embedding, SIZE.knots, STEPS).double()
    w = named(torch.tensor(weights).double(), places)
    expected = network(w, x.double().expand(CHAINS, -1, -1))
    assert_same_logits_and_gradient(Layers(EVERY_PART).graph(places), weights, x, expected)


@pytest.mark.parametrize("scale", [0.05, 1, 5])
def test_the_softmax_and_silu_layers_of_older_formats_are_torch_s(scale):
    graph = Graph(columns=6, steps=6)
    shares = graph.softmax(graph.silu(graph.columns, np.arange(6)), among=3)
    graph.logits.append(graph.sparse(shares, np.arange(6)))
    random = np.random.default_rng(0)
    weights = np.float32(random.normal(0, scale, (1, 6)))
    x = torch.tensor(np.float32(random.normal(0, scale, (1, PEOPLE, 6))), requires_grad=True)
    bias = torch.tensor(weights, requires_grad=True)
    logits = (
        (F.silu(x + bias) - F.silu(bias)).unflatten(2, (2, 3)).softmax(3).flatten(2)[:, :, None]
    )

    first = np.zeros(PEOPLE, int)
    exposure = np.ones((PEOPLE, 6), np.float32)
    rows = Rows(x[0].detach().numpy(), exposure, first, first + 5, np.ones(PEOPLE, np.float32))
    chosen = np.arange(PEOPLE, dtype=np.int32)[None]
    by_bias = torch.autograd.grad(F.softplus(logits).sum(), bias, retain_graph=True)[0]
    compiled = likelihood_gradient(graph.program(), rows, WORTH[:1], weights, chosen)
    np.testing.assert_allclose(compiled, by_bias, atol=1e-4)
    assert_same_logits_and_gradient(graph, weights, x, logits)


@njit
def forward_and_backward(program, weights, values, by_value):
    forward(program, weights, values, STEPS)
    backward(program, weights, values, by_value, np.zeros_like(weights), STEPS)


@pytest.mark.parametrize("pace", [3, 19, 21, 300])
def test_steep_ramps_are_exact(pace):
    graph = Graph(columns=1, steps=STEPS)
    zeros = graph.dense(graph.columns, np.arange(3, 3 + STEPS)[None])
    graph.logits.append(graph.ramps(graph.columns, np.array([0]), np.array([1, 2]), zeros))
    weights = np.float32([[1, 0.5, pace] + [0] * STEPS])
    x = torch.linspace(-4 * pace, 4 * pace, LANES)[None, :, None].requires_grad_()
    expected = F.silu(x + 0.5 + pace * torch.tensor(clock(STEPS))) - F.silu(torch.tensor(0.5))
    compiled = logits_of_draws(graph.program(), weights, x.detach().mT.contiguous().numpy())
    assert_close(torch.tensor(compiled).movedim(3, 1), expected[:, :, None])

    values = np.zeros((graph.rows, LANES), np.float32)
    values[0] = x.detach().ravel()
    by_value = np.zeros_like(values)
    by_value[graph.logits[0]] = 1
    forward_and_backward(graph.program(), weights[0], values, by_value)
    assert_close(torch.tensor(by_value[0]), torch.autograd.grad(expected.sum(), x)[0].ravel())


def test_the_path_for_a_gpu_keeps_every_tensor_on_its_device():
    """The meta device refuses to mix with the CPU as a GPU does, and fails only when read."""
    places, weights, rows = random_problem(EVERY_PART, scale=1)
    gradient = torch_gradient(EVERY_PART, places, rows, WORTH, torch.device("meta"))
    with pytest.raises(NotImplementedError, match="copy out of meta tensor"):
        gradient(weights, np.arange(30).reshape(CHAINS, -1))


def test_a_gradient_pulled_back_through_the_prior_is_the_numerical_one():
    random = np.random.default_rng(0)
    prior = ScaleMixture(random.normal(size=(5, 3)))
    shared = prior.groups(2, 1, spread=0.7, ceiling=2)
    prior.add("curves", (2, 3), -1.0, [shared, prior.groups(1, 5)], mean=2.0, curves=True)
    prior.add("plain", (2, 4), 1.0, [shared, prior.groups(4), prior.groups(1), prior.groups(2, 4)])
    z = np.float32(random.normal(0, 0.5, prior.initial(1, random).shape))
    slope = np.float32(random.normal(size=prior.size))
    nudges = np.float32(np.eye(z.size) / 100)
    numerical = 50 * (prior.weights(z + nudges)[0] - prior.weights(z - nudges)[0]) @ slope
    pulled = prior.pull_back(slope[None], z, prior.weights(z)[1])
    np.testing.assert_allclose(pulled[0], numerical, atol=2e-3)


def test_the_chains_draw_from_a_normal_posterior():
    """A likelihood of precision 24 around 1, under the standard normal prior."""
    chains = Chains(np.zeros((3, 200), np.float32), np.random.default_rng(0))
    draws = []
    for _ in range(1500):
        chains.update(24 * (chains.coordinates - 1), rate=0.03, temperature=1.0)
        draws.append(chains.coordinates.copy())
    assert np.mean(draws[500:]) == pytest.approx(24 / 25, abs=0.005)
    assert np.std(draws[500:]) == pytest.approx(1 / 5, rel=0.03)


@pytest.mark.parametrize("reduce_variance", [False, True])
def test_the_batches_of_a_pass_give_the_gradient_on_all_rows(reduce_variance):
    """With variance reduction, each batch alone gives it, as long as the weights have not moved."""
    of_row = np.random.default_rng(0).normal(size=103)

    def gradient(_, chosen):
        return (of_row[chosen] * (chosen != NO_ROW)).sum(1, keepdims=True)

    gradients = BatchGradients(gradient, rows=103, batches=5, random=np.random.default_rng(0))
    estimates = np.array([gradients(np.zeros((2, 1)), reduce_variance) for _ in range(5)])
    np.testing.assert_allclose(estimates.mean(0), of_row.sum(), rtol=1e-5)
    assert (estimates.std() < 1e-4) == reduce_variance
