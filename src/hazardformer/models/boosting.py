"""Gradient-boosted trees on person-steps, with LightGBM."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from sklearn.utils import check_random_state

from hazardformer.common.errors import FitError
from hazardformer.models.base import EVERY_DESIGN, Weights
from hazardformer.models.cox import CauseSpecificCox
from hazardformer.models.hazard_model import HazardModel
from hazardformer.models.parameters import Count, Horizon, Rate, Seed, Steps
from hazardformer.models.trees import Trees, summed_leaves
from hazardformer.preprocessing.other_summaries import OtherSummaries
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.preprocessing.training_set import TrainingSet
from hazardformer.survival.outcomes import Outcomes, rescaled

_MEMBERS = 5  # fits whose mean is the model; each holds out another fifth to stop by
_PLAIN_MEMBERS = 3  # of those, on `_SMOOTH_BELOW` events or more; the others are smooth
_SMOOTH_BELOW = 1_000  # events, on which the jumps of plain trees are mostly noise
_ONE_MEMBER_FROM = 5_000  # events, of which a tenth is enough to stop by
_FEWEST_EVENTS = 10  # for a cause to get trees
_CONTROLS_PER_EVENT = 10  # event-free steps that are sampled: more add little precision
_FEWEST_CONTROLS = 2_000
_PRIOR_EVENTS = 0.1  # added in each step, so that no hazard is 0 or 1
_LARGEST_LOG_ODDS = 30  # so that nothing overflows
_NEWTON_STEPS = 100
_NEWTON_TOLERANCE = 1e-6  # of the events in a step
_PEOPLE_AT_ONCE = 512  # who go through the trees together, and stay in the processor's cache
# Training stops when the best round lies this far back: a share of its number, plus as many
# rounds as add up to this many whole trees, or the fewest.
_PATIENCE_SHARE = 0.1
_PATIENCE_TREES = 2
_FEWEST_PATIENT_ROUNDS = 10


class GradientBoosting(HazardModel):
    """Boosted trees for each cause's discrete-time hazard, starting from a Cox model.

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
    random_state : int, optional
        The seed.
    horizon : float, optional
        The time by which `predict` and `score` take risks. By default the last of `horizons_`.

    Notes
    -----
    The log odds of cause k against no event in step t are::

        a[k, t] + b[k] x + trees[k](x, t)

    where b are the effects of `CauseSpecificCox`. Trees alone would miss a strong effect that few
    people have. They add what Cox's model lacks: curves, interactions, and effects that change
    with time. They take missing values and categories as they are, and more summaries of a history
    than Cox's model does. Censoring is assumed to be independent of the events, given the
    covariates.

    The trees are the mean of several fits, which stop when held-out people or clusters are
    predicted best.

    References
    ----------
    Friedman JH. Greedy function approximation: a gradient boosting machine. Ann Stat 2001.

    Ke G, et al. LightGBM: a highly efficient gradient boosting decision tree. NeurIPS 2017.

    Examples
    --------
    >>> from hazardformer import GradientBoosting, simulate
    >>> cohort = simulate(300)
    >>> model = GradientBoosting(rounds=10).fit(cohort.X, cohort.y)
    >>> model.predict_risk(cohort.X[:2], [10, 20]).shape  # (people, causes, times)
    (2, 3, 2)
    """

    name = "boosting"
    label = "Boosting"
    colour = "#882255"
    dash = (0, (6, 2))
    designs = EVERY_DESIGN
    effects_vary_with_time = True

    def __init__(
        self,
        learning_rate: Rate = 0.08,
        leaves: Annotated[int, Field(ge=2, le=4096)] | None = None,
        rounds: Count = 2000,
        steps: Steps = 30,
        random_state: Seed = 0,
        horizon: Horizon = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.leaves = leaves
        self.rounds = rounds
        self.steps = steps
        self.random_state = random_state
        self.horizon = horizon

    def describe(self) -> str:
        start = ", started from a penalised Cox model" if "effects" in self.weights_ else ""
        return (
            f"gradient-boosted trees (LightGBM) for each cause's discrete-time hazard{start}, with "
            f"a learning rate of {self.learning_rate:g}, stopped early on held-out training rows."
        )

    def _fit(self, training: TrainingSet) -> Weights:
        outcomes = training.outcomes
        random = check_random_state(self.random_state)
        exposure, events = self.grid_.tally(outcomes)
        event_free = exposure - events.any(1)
        effects = self._cox_effects(training)
        linear = training.inputs.x @ effects
        baseline = _baseline_log_odds(outcomes.weights, events, event_free, linear)
        others = OtherSummaries.fit(training)
        weights = {"start": baseline, "effects": effects} | others.weights()

        columns = training.preprocessor.covariates.columns
        categories = [place for place, column in enumerate(columns) if column.kind == "category"]
        values = self._tree_inputs(training.inputs, others)
        tenths = _stratified_tenths(outcomes, random)

        @cache
        def linear_without(member: int) -> np.ndarray:
            """Refit Cox without a member's held-out people, who would else stop it too soon."""
            rows = tenths % _MEMBERS != member
            kept = replace(training, inputs=training.inputs[rows], outcomes=outcomes[rows])
            return training.inputs.x @ self._cox_effects(kept)

        for k in range(len(baseline)):
            if not columns or events[:, k].sum() < _FEWEST_EVENTS:
                continue
            person_steps = _PersonSteps(
                values=values,
                categories=categories,
                weight=outcomes.weights,
                events=events[:, k],
                event_free=event_free,
                baseline=baseline[k],
                linear=linear[:, k],
                held_out=tenths == 0,
            )
            members = _members(person_steps, tenths, linear_without, k)
            for member, trees in enumerate(self._boost(members, random)):
                weights[f"trees {k} {member}"] = np.frombuffer(trees.encode(), np.uint8)
        return weights

    def _cox_effects(self, training: TrainingSet) -> np.ndarray:
        return CauseSpecificCox(steps=self.steps)._effects_alone(training)

    def _boost(self, members: list["_PersonSteps"], random: np.random.RandomState) -> list[str]:
        """Return each member's trees as text, or nothing if trees do not help."""
        fits = [
            steps.booster(self._settings(int(steps.events.sum()), member, random), random)
            for member, steps in enumerate(members)
        ]
        boosters = [booster for booster, _ in fits]
        losses = [sum(first_loss for _, first_loss in fits)]
        patience = max(_FEWEST_PATIENT_ROUNDS, round(_PATIENCE_TREES / self.learning_rate))
        best = 0
        while len(losses) <= min(self.rounds, (1 + _PATIENCE_SHARE) * best + patience):
            for booster in boosters:
                booster.update()
            losses.append(sum(booster.eval_valid()[0][2] for booster in boosters))
            best = int(np.argmin(losses))
        return [booster.model_to_string(best) for booster in boosters] if best else []

    def _settings(self, events: int, member: int, random: np.random.RandomState) -> dict[str, Any]:
        """Return LightGBM's settings, which were tuned on simulations and public cohorts."""
        smooth = events < _SMOOTH_BELOW or member >= _PLAIN_MEMBERS
        leaves_for_events = int(np.clip(min(np.sqrt(events) / 4, events**0.3), 3, 64))
        return {
            "objective": "binary",
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves or leaves_for_events,
            # A smooth member has random thresholds, and a straight line in each leaf.
            "extra_trees": smooth,
            "linear_tree": smooth,
            "linear_lambda": 10,
            # The Hessian of a leaf is about its number of expected events.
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

    def _tree_inputs(self, inputs: Inputs, others: OtherSummaries) -> np.ndarray:
        """Return a column for each covariate, with numbers standardised within their range."""
        values = inputs.values.copy()
        for coded, column in zip(values.T, self.preprocessor_.covariates.columns, strict=True):
            if column.kind == "number":
                ends = column.encode(np.array([column.low, column.high]))[0]
                coded[:] = column.encode(coded, keep_missing=True)[0].clip(*ends)
        if inputs.history is None:
            return values
        return np.hstack([values, others.columns(inputs.history)])

    def _hazard(self, inputs: Inputs) -> np.ndarray:
        baseline = self.weights_["start"]
        causes, steps = baseline.shape
        log_odds = np.tile(baseline, (len(inputs), 1, 1))
        if "effects" in self.weights_:  # format 3 has only trees
            log_odds += (inputs.x @ self.weights_["effects"])[..., None]
        values = self._tree_inputs(inputs, OtherSummaries.saved(self.preprocessor_, self.weights_))
        for k in range(causes):
            members = [
                self.weights_[name].tobytes().decode()
                for name in sorted(self.weights_)
                if name.startswith(f"trees {k} ")
            ]
            if not members:
                continue
            trees = Trees.parsed(members)
            for rows in inputs.blocks(_PEOPLE_AT_ONCE):
                block = np.ascontiguousarray(values[rows], float)
                log_odds[rows, k] += summed_leaves(trees, block, _times(steps)) / len(members)
        odds = np.exp(log_odds.clip(max=_LARGEST_LOG_ODDS))
        return odds / (1 + odds.sum(1, keepdims=True))


@dataclass(frozen=True)
class _PersonSteps:
    """One cause's `events` and the `event_free` exposure, both (people, steps).

    The trees start from the log odds `baseline` of each step plus `linear` of each person.
    """

    values: np.ndarray
    categories: list[int]
    weight: np.ndarray
    events: np.ndarray
    event_free: np.ndarray
    baseline: np.ndarray
    linear: np.ndarray
    held_out: np.ndarray

    def booster(self, settings: dict[str, Any], random: np.random.RandomState) -> tuple[Any, float]:
        """Return a booster without trees, and its loss on the people who are held out.

        It sees every event and a share p of the other steps, which multiplies the odds by 1 / p.
        """
        lightgbm = _lightgbm()
        controls = max(_CONTROLS_PER_EVENT * self.events.sum(), _FEWEST_CONTROLS)
        share = min(1, controls / max(self.event_free.sum(), 1))
        sampled = (self.event_free > 0) & (random.random_sample(self.event_free.shape) < share)
        person, step = np.nonzero(self.events | sampled)
        label = self.events[person, step]
        offset = self.baseline[step] + self.linear[person] - np.log(share)
        weight = self.weight[person] * np.where(label, 1, self.event_free[person, step])
        weight = rescaled(weight, among=label)
        time = _times(len(self.baseline))[step]

        def dataset(rows: np.ndarray, reference: Any = None) -> Any:
            return lightgbm.Dataset(
                np.column_stack([self.values[person[rows]], time[rows]]),
                label=label[rows],
                reference=reference,
                weight=weight[rows],
                init_score=offset[rows],
                categorical_feature=self.categories,
                params=settings,
            )

        validating = self.held_out[person]
        training = dataset(~validating)
        booster = lightgbm.Booster(settings, training)
        booster.add_valid(dataset(validating, training), "held out")
        losses = np.logaddexp(0, np.where(label, -offset, offset))
        return booster, float(np.average(losses[validating], weights=weight[validating]))


def _members(
    steps: _PersonSteps, tenths: np.ndarray, linear_without: Callable[[int], np.ndarray], cause: int
) -> list[_PersonSteps]:
    """Return the data of each fit. The events of a few large clusters may all lie on one side."""
    is_case = steps.events.max(1)

    def splits_cases(held_out: np.ndarray) -> bool:
        return 0 < is_case[held_out].sum() < is_case.sum()

    if is_case.sum() >= _ONE_MEMBER_FROM and splits_cases(steps.held_out):
        return [steps]
    fifths = [tenths % _MEMBERS == member for member in range(_MEMBERS)]
    return [
        replace(steps, held_out=held_out, linear=linear_without(member)[:, cause])
        for member, held_out in enumerate(fifths)
        if splits_cases(held_out)
    ]


def _times(steps: int) -> np.ndarray:
    """Return the steps as trees see them: from -2 to 2, as a standardised covariate would be."""
    return 4 * np.arange(steps) / steps - 2


def _baseline_log_odds(
    weight: np.ndarray, events: np.ndarray, event_free: np.ndarray, linear: np.ndarray
) -> np.ndarray:
    """Return the log odds (causes, steps) that, with `linear`, expect the events that were seen."""
    cases = np.einsum("p,pks->ks", weight, events)
    prior = _PRIOR_EVENTS * cases.sum() / events.sum()
    overall_odds = (cases.sum(1) + prior) / ((weight @ event_free).sum() + prior)
    # The prior is one more group in each step, with the overall odds and a linear term of 0.
    prior_event_free = prior / overall_odds.sum()
    prior_cases = prior_event_free * overall_odds
    ratios = np.exp(np.pad(linear, ((0, 1), (0, 0))).clip(max=_LARGEST_LOG_ODDS)).T
    odds = np.empty(cases.shape)
    for k, step in np.ndindex(odds.shape):
        at_risk = weight * (event_free[:, step] + events[:, k, step])
        at_risk = np.append(at_risk, prior_event_free + prior_cases[k])
        odds[k, step] = _matching_odds(ratios[k], at_risk, cases[k, step] + prior_cases[k])
    return np.log(odds)


def _matching_odds(ratio: np.ndarray, at_risk: np.ndarray, cases: float) -> float:
    """Solve sum(at_risk * o / (1 + o)) = cases, where o = odds * ratio.

    The sum is concave in the odds, so Newton's steps from 0 rise to the root.
    """
    odds = 0.0
    for _ in range(_NEWTON_STEPS):
        event_free = 1 / (1 + odds * ratio)
        shortfall = cases - at_risk @ (1 - event_free)
        if shortfall < _NEWTON_TOLERANCE * cases:
            break
        odds += shortfall / (at_risk @ (ratio * event_free**2))
    return odds


def _stratified_tenths(outcomes: Outcomes, random: np.random.RandomState) -> np.ndarray:
    """Deal the clusters, or else the people, into ten parts with like shares of each outcome."""
    parts = 2 * _MEMBERS
    unit = np.arange(len(outcomes))
    if outcomes.cluster is not None and len(np.unique(outcomes.cluster)) >= parts:
        unit = np.unique(outcomes.cluster, return_inverse=True)[1]
    outcome = np.zeros(unit.max() + 1)
    np.maximum.at(outcome, unit, outcomes.event)
    order = np.lexsort((random.random_sample(len(outcome)), outcome))
    return (np.argsort(order) % parts)[unit]


def _lightgbm() -> Any:
    """Return the library, which is slow to import, and needs OpenMP from the system."""
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise FitError(
            f"LightGBM cannot be loaded ({error}). On a Mac, run `brew install libomp`. "
            "Elsewhere, install libgomp, or run `pip install --force-reinstall lightgbm`"
        ) from None
    return lightgbm
