"""The Transformer's sampler beside a long run of exact Hamiltonian Monte Carlo.

The exact run takes the gradient on all rows, and accepts or rejects each trajectory by the loss of
the plain torch network (Neal 2011). Both draw from the same posterior, so their risks and the
standard deviations of those should agree.

Usage: python benchmarks/sampler.py [--people 800 8000] [--families paper] [--trajectories 300]
"""

from argparse import ArgumentParser

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from hazardformer import HazardTransformer, simulate
from hazardformer.models.transformer.dynamics import Chains
from hazardformer.models.transformer.gradients import compiled_gradient, named
from hazardformer.models.transformer.network import Network, loss
from hazardformer.models.transformer.sampling import BatchGradients, sample
from hazardformer.survival.hazards import risk_from_hazard

LEAPFROG_STEPS = 70
FIRST_STEP_SIZE = 0.02
ACCEPTANCE = 0.75  # the warm-up tunes the step size towards this share
WARM_UP_SHARE = 0.25
KEPT_PER_CHAIN = 60
NEW_PEOPLE = 200


class Target:
    """Minus the log of the posterior density of the coordinates, and its gradient."""

    def __init__(self, tokens, prior, rows, of_rows):
        self.prior = prior
        self.of_rows = of_rows
        steps = rows.exposure.shape[1]
        sizes = [prior.places[name].shape[1] for name in ("embedding", "knot")]
        self.network = Network(tokens, *sizes, steps).double()
        self.x = torch.tensor(rows.x).double()[None]
        self.exposure = torch.tensor(rows.exposure)[None]
        is_cause = F.one_hot(torch.tensor(rows.cause))[:, 1:, None]
        self.events = (is_cause * F.one_hot(torch.tensor(rows.step), steps)[:, None])[None]

    def energy(self, z):
        w = named(torch.tensor(self.prior.weights(z)[0]).double(), self.prior.places)
        logits = self.network(w, self.x.expand(len(z), -1, -1))
        of_data = loss(logits, self.exposure, self.events, torch.ones(logits.shape[2]))
        return of_data.numpy() + half_square(z)

    def gradient(self, z):
        weights, scales = self.prior.weights(z)
        everyone = np.tile(np.arange(self.x.shape[1], dtype=np.int32), (len(z), 1))
        return self.prior.pull_back(self.of_rows(weights, everyone), z, scales) + z


def half_square(values):
    return (values.astype(float) ** 2).sum(1) / 2


def leapfrog(target, z, momentum, step):
    momentum = momentum - step * target.gradient(z) / 2
    for done in range(1, LEAPFROG_STEPS + 1):
        z = z + step * momentum
        share = 1 if done < LEAPFROG_STEPS else 0.5
        momentum = momentum - share * step * target.gradient(z)
    return z, momentum


def exact_draws(target, z, trajectories, random):
    """Yield each chain's coordinates after every trajectory. Tuning ends with the warm-up."""
    energy = target.energy(z)
    step_size = np.full((len(z), 1), FIRST_STEP_SIZE)
    mass = np.ones(z.shape)
    for done in range(trajectories):
        is_warm_up = done < WARM_UP_SHARE * trajectories
        if is_warm_up:
            mass += (1 + (target.gradient(z) - z) ** 2 - mass) / min(done + 1, 30)
        jitter = np.exp(random.uniform(-1, 0.3, step_size.shape))  # small steps pass narrow places
        step = np.float32(step_size * jitter / np.sqrt(mass))
        momentum = random.standard_normal(z.shape, np.float32)
        proposal, last_momentum = leapfrog(target, z, momentum, step)

        new_energy = target.energy(proposal)
        gain = energy + half_square(momentum) - new_energy - half_square(last_momentum)
        chance = np.nan_to_num(np.exp(np.minimum(gain, 0)))
        accepted = random.random(len(z)) < chance
        z = np.where(accepted[:, None], proposal, z)
        energy = np.where(accepted, new_energy, energy)
        if is_warm_up:
            step_size *= np.exp((chance[:, None] - ACCEPTANCE) / np.sqrt(done / 3 + 2))
        else:
            yield z


def exact_transformer(trajectories):
    class Exact(HazardTransformer):
        def _sample(self, tokens, prior, rows, inverse_design_effect, schedule):
            random = np.random.default_rng(1)
            program = self._layers(tokens).graph(prior.places).program()
            of_rows = compiled_gradient(
                program, rows, inverse_design_effect, lambda f, parts: list(map(f, parts))
            )
            # The usual sampler only finds a place to start from.
            chains = Chains(prior.initial(self.chains, random), random)
            batches = BatchGradients(of_rows, len(rows.x), schedule.batches, random)
            sample(prior, batches, chains, schedule)
            target = Target(tokens, prior, rows, of_rows)
            draws = list(exact_draws(target, chains.coordinates, trajectories, random))
            kept = draws[:: max(len(draws) // KEPT_PER_CHAIN, 1)]
            return np.array([prior.weights(z)[0] for z in kept])

    return Exact()


def risks_of_draws(model, X):
    hazards = np.concatenate(list(model._draws(model.preprocessor_.transform(X))))
    return np.array([risk_from_hazard(hazard) for hazard in hazards])


def comparison(family, people, trajectories):
    train = simulate(people, family, seed=11)
    new = simulate(NEW_PEOPLE, family, seed=12)
    models = {"default": HazardTransformer(), "exact": exact_transformer(trajectories)}
    risks = {name: risks_of_draws(m.fit(train.X, train.y), new.X) for name, m in models.items()}
    exact_deviation = risks["exact"].std(0).mean()
    difference = abs(risks["default"].mean(0) - risks["exact"].mean(0)).mean()
    row = {
        "family": family,
        "people": people,
        "difference in risk / exact sd": difference / exact_deviation,
        "sd / exact sd": risks["default"].std(0).mean() / exact_deviation,
        "exact R-hat": models["exact"].weights_["r_hat"].item(),
    }
    truth = risk_from_hazard(new.true_hazards)
    for name, model in models.items():
        lower, upper = model.predict_risk_interval(new.X, model.time_grid_)
        row[f"{name} coverage"] = ((lower <= truth) & (truth <= upper)).mean()
    return row


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[800, 8000])
    parser.add_argument("--families", nargs="+", default=["spikes"])
    parser.add_argument("--trajectories", type=int, default=300)
    options = parser.parse_args()
    table = pd.DataFrame(
        comparison(family, people, options.trajectories)
        for family in options.families
        for people in options.people
    )
    print(table.round(3).to_string(index=False))
