"""Gradient-boosted trees on person-steps, with LightGBM."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from sklearn.utils import check_random_state

from hazardformer.models.base import EVERY_DESIGN, Weights
from hazardformer.models.hazard_model import HazardModel
from hazardformer.models.parameters import Count, Rate, Seed, Steps
from hazardformer.preprocessing.preprocessor import Inputs, TrainingSet
from hazardformer.survival.outcomes import Outcomes

_FOLDS = 5
_MANY_EVENTS = 5_000  # from here one tenth of the people is enough to stop by
_SMOOTH_BELOW = 1_000  # events, below which all five fits are smooth, and not only two
_CONTROLS = 10  # event-free steps drawn for each event
_FEWEST_EVENTS = 10
_PRIOR_EVENTS = 0.1  # in each step, so that no hazard is 0 or 1
_CELLS = 4_000_000  # of person-steps, predicted at once


class GradientBoosting(HazardModel):
    """Boosted trees for each cause's odds against no event, from the covariates and the step.

    The trees start from the odds without covariates, and take gaps and categories as they are. The
    model is the mean of five fits, of which some or all are smooth: with random thresholds and
    linear leaves. Each holds out a fifth of the people or clusters, and all stop when those are
    predicted best. From 5,000 events of a cause, one plain fit holds out a tenth. A cause with
    fewer than ten events gets no trees.

    Parameters
    ----------
    learning_rate : float
        The share of each tree that is added.
    leaves : int, optional
        Leaves of a tree. By default they follow the cause's number of events.
    rounds : int
        The most trees of a fit.
    steps : int
        Steps to cut continuous times into.
    """

    name = "boosting"
    designs = EVERY_DESIGN

    def __init__(
        self,
        learning_rate: Rate = 0.08,
        leaves: Annotated[int, Field(ge=2, le=4096)] | None = None,
        rounds: Count = 2000,
        steps: Steps = 30,
        random_state: Seed = 0,
    ) -> None:
        self.learning_rate = learning_rate
        self.leaves = leaves
        self.rounds = rounds
        self.steps = steps
        self.random_state = random_state

    def describe(self) -> str:
        return (
            "gradient-boosted trees (LightGBM) for each cause's discrete-time hazard, with a "
            f"learning rate of {self.learning_rate:g}, stopped early on held-out training rows."
        )

    def _fit(self, training: TrainingSet) -> Weights:
        outcomes, random = training.outcomes, check_random_state(self.random_state)
        exposure, events = self.grid_.tally(outcomes)
        spared = exposure - events.any(1)
        columns = training.preprocessor.covariates.columns
        categories = [i for i, column in enumerate(columns) if column.kind == "category"]
        values, folds = self._scaled(training.inputs), _folds(outcomes, random)
        weights = {"start": _log_odds(outcomes.weights, events, spared)}
        for k, start in enumerate(weights["start"]):
            if columns and events[:, k].sum() >= _FEWEST_EVENTS:
                steps = _PersonSteps(
                    values, categories, outcomes.weights, events[:, k], spared, start
                )
                for member, trees in enumerate(self._boosted(steps, folds, random)):
                    weights[f"trees {k} {member}"] = np.frombuffer(trees.encode(), np.uint8)
        return weights

    def _boosted(
        self, steps: "_PersonSteps", folds: np.ndarray, random: np.random.RandomState
    ) -> list[str]:
        """Return each fit's trees as text, or none if trees do not help."""
        count = int(steps.events.sum())
        fifths = [folds % _FOLDS == k for k in range(_FOLDS)]
        held_out = [folds == 0] if count >= _MANY_EVENTS else fifths
        # The events of a few large clusters may all lie on one side.
        cases = steps.events.max(1)
        held_out = [held for held in held_out if 0 < cases[held].sum() < count]
        fits = [
            steps.booster(held, self._settings(count, member, random), random)
            for member, held in enumerate(held_out)
        ]
        losses = [sum(start for _, start in fits)]
        boosters = [booster for booster, _ in fits]
        patience = max(10, round(2 / self.learning_rate))
        while len(losses) <= min(self.rounds, 1.1 * np.argmin(losses) + patience):
            for booster in boosters:
                booster.update()
            losses.append(sum(booster.eval_valid()[0][2] for booster in boosters))
        best = int(np.argmin(losses))
        return [booster.model_to_string(best) for booster in boosters] if best else []

    def _settings(self, events: int, member: int, random: np.random.RandomState) -> dict[str, Any]:
        smooth = events < _SMOOTH_BELOW or member >= 3
        return {
            "objective": "binary",
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves or int(np.clip(min(np.sqrt(events) / 4, events**0.3), 3, 64)),
            "linear_tree": smooth,
            "linear_lambda": 10,
            "extra_trees": smooth,
            "min_data_in_leaf": 5,
            "min_sum_hessian_in_leaf": min(events / 40, 10),
            "lambda_l2": 10,
            "feature_fraction_bynode": 0.6,
            # Left alone, trees spend their splits on the noise of categories with many levels.
            "cat_l2": min(events, 3000),
            "cat_smooth": np.clip(events / 20, 10, 100),
            "min_data_per_group": 30,
            "max_bin": 127,
            "seed": random.randint(2**31 - 1),
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,  # linear leaves would otherwise depend on the number of cores
            "verbosity": -1,
        }

    def _scaled(self, inputs: Inputs) -> np.ndarray:
        """Return a column for each covariate, with numbers standardised within their range."""
        values = inputs.values.copy()
        for own, column in zip(values.T, self.preprocessor_.covariates.columns, strict=True):
            if column.kind == "number":
                ends = column.encode(np.array([column.low, column.high]))[0]
                own[:] = column.encode(own, keep_gaps=True)[0].clip(*ends)
        return values

    def _hazard(self, inputs: Inputs) -> np.ndarray:
        from lightgbm import Booster  # slow to import

        start = self.weights_["start"]
        log_odds, steps = np.tile(start, (len(inputs), 1, 1)), start.shape[1]
        scaled = self._scaled(inputs)
        for k in range(len(start)):
            own = sorted(name for name in self.weights_ if name.startswith(f"trees {k} "))
            boosters = [Booster(model_str=self.weights_[name].tobytes().decode()) for name in own]
            if not (boosters and len(inputs)):
                continue
            for rows in inputs.blocks(_CELLS // steps // scaled.shape[1]):
                values = scaled[rows]
                x = _features(values, *np.divmod(np.arange(len(values) * steps), steps), steps)
                scores = np.mean([booster.predict(x, raw_score=True) for booster in boosters], 0)
                log_odds[rows, k] += scores.reshape(-1, steps)
        odds = np.exp(log_odds.clip(max=30))
        return odds / (1 + odds.sum(1, keepdims=True))


@dataclass(frozen=True)
class _PersonSteps:
    """One cause's `events` (people, steps), and the exposure that was `spared` any event."""

    values: np.ndarray
    categories: list[int]
    weight: np.ndarray
    events: np.ndarray
    spared: np.ndarray
    start: np.ndarray

    def booster(
        self, held_out: np.ndarray, settings: dict[str, Any], random: np.random.RandomState
    ) -> tuple[Any, float]:
        """Return a booster without trees, and its loss on those held out.

        It sees every event and a share p of the other steps, which multiplies the odds by 1 / p.
        """
        from lightgbm import Booster, Dataset

        share = min(1, max(_CONTROLS * self.events.sum(), 2000) / max(self.spared.sum(), 1))
        drawn = (self.spared > 0) & (random.random_sample(self.spared.shape) < share)
        people, steps = np.nonzero(self.events | drawn)
        label, start = self.events[people, steps], self.start[steps] - np.log(share)
        weight = self.weight[people] * np.where(label, 1, self.spared[people, steps])
        weight = weight / weight[label].mean()

        def dataset(rows: np.ndarray, reference: Any = None) -> Any:
            x = _features(self.values, people[rows], steps[rows], len(self.start))
            return Dataset(
                x,
                label[rows],
                reference,
                weight[rows],
                init_score=start[rows],
                categorical_feature=self.categories,
                params=settings,
            )

        held = held_out[people]
        fitted = dataset(~held)
        booster = Booster(settings, fitted).add_valid(dataset(held, fitted), "held out")
        losses = np.logaddexp(0, np.where(label, -start, start))
        return booster, float(np.average(losses[held], weights=weight[held]))


def _features(values: np.ndarray, people: np.ndarray, steps: np.ndarray, of: int) -> np.ndarray:
    """Return the covariates of each person-step, and its step on a like scale."""
    return np.column_stack([values[people], 4 * steps / of - 2])


def _log_odds(weight: np.ndarray, events: np.ndarray, spared: np.ndarray) -> np.ndarray:
    """Return each cause's log odds against no event, without covariates: (causes, steps)."""
    cases, others = np.einsum("p,pks->ks", weight, events), weight @ spared
    prior = _PRIOR_EVENTS * cases.sum() / events.sum()
    overall = (cases.sum(1, keepdims=True) + prior) / (others.sum() + prior)
    return np.log((cases + prior * overall / overall.sum()) / (others + prior / overall.sum()))


def _folds(outcomes: Outcomes, random: np.random.RandomState) -> np.ndarray:
    """Deal the clusters, or else the people, into ten parts with like shares of each outcome."""
    unit = np.arange(len(outcomes))
    if outcomes.cluster is not None and len(np.unique(outcomes.cluster)) >= 2 * _FOLDS:
        unit = np.unique(outcomes.cluster, return_inverse=True)[1]
    outcome = np.zeros(unit.max() + 1)
    np.maximum.at(outcome, unit, outcomes.event)
    order = np.lexsort((random.random_sample(len(outcome)), outcome))
    return (np.argsort(order) % (2 * _FOLDS))[unit]
