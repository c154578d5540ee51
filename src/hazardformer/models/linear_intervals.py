"""Intervals for regression models, by the delta method, without keeping anyone's row."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hazardformer.models.hazard_model import IntervalModel
from hazardformer.models.model_file import Weights
from hazardformer.preprocessing.design_effect import many_clusters
from hazardformer.preprocessing.preprocessor import Inputs
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Outcomes

_MOST_GROUPS, _MOST_PERIODS, _MOST_CELLS = 1000, 60, 1 << 20
_MOST_ESTIMATES = 2000  # of all causes: beyond that, the model has no intervals
_NUDGE = 1e-4


class Influences:
    """Collects each cause's fit into D, such that D'D is the joint covariance of their estimates.

    A row starts as one person's or cluster's influence on the effects and on the log of the
    baseline in each period. Beyond 1,000, rows are added up at random, which leaves an error of
    about 2% in a standard error. A penalty R adds V R V, as the posterior's covariance has.
    """

    def __init__(self, outcomes: Outcomes, ends: np.ndarray, used: np.ndarray) -> None:
        """`used` marks the coded columns that the fits take."""
        unit, random = many_clusters(outcomes), np.random.default_rng(0)
        unit = np.arange(len(outcomes)) if unit is None else unit
        group = random.permutation(unit.max() + 1)[unit] % _MOST_GROUPS
        self._sum = sparse.csr_array((np.ones(len(unit)), (group, np.arange(len(unit)))))
        self._ends, self._used, self._causes = ends, used, len(outcomes.causes)
        self._period = np.arange(len(ends)) * min(len(ends), _MOST_PERIODS) // len(ends)
        self._rows: dict[int, np.ndarray] = {}
        self._too_many = self._causes * (len(used) + self._period[-1] + 1) > _MOST_ESTIMATES

    def add(self, k: int, fit: PartialLikelihood) -> None:
        """Take the fit of the cause numbered k from 0."""
        if self._too_many:
            return
        groups, terms, periods = self._sum.shape[0], len(self._used), self._period[-1] + 1
        scores = np.vstack([self._sum @ fit.score_residuals(), np.diag(fit.ridge**0.5)])
        rows = self._rows[k] = np.zeros((len(scores), terms + periods))
        rows[:, np.flatnonzero(self._used)] = effects = scores @ fit.variance
        period = self._period[np.searchsorted(self._ends, fit.case_times)]
        for j in np.unique(period):
            shares, slopes = fit.baseline_residuals(period == j)
            rows[:, terms + j] = effects @ slopes
            rows[:groups, terms + j] += self._sum @ shares

    def weights(self) -> Weights:
        """Return D, rotated to have no more rows than columns, as the model's weights."""
        if self._too_many:
            return {}
        groups, terms, own = self._sum.shape[0], len(self._used), int(self._used.sum())
        rows = np.zeros((groups + own * self._causes, self._causes, terms + self._period[-1] + 1))
        for k, part in self._rows.items():
            rows[:groups, k], rows[groups + k * own :][:own, k] = part[:groups], part[groups:]
        root = np.reshape(np.linalg.qr(rows.reshape(len(rows), -1), "r"), (-1, *rows.shape[1:]))
        return {"spread": root.astype(np.float32), "period": self._period}


class LinearIntervals(IntervalModel):
    """For a model whose weights are `effects`, a `baseline` and perhaps those of `Influences`."""

    @abstractmethod
    def _link(self, scaled: Tensor) -> Tensor:
        """Turn baseline times relative hazard into hazards, with causes on the second axis."""

    @property
    def has_intervals(self) -> bool:
        return "spread" in self.weights_

    def _draws(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """Yield the hazards at the estimates, and then a nudge along each row of D."""
        effects, baseline, spread = (self.weights_[n] for n in ("effects", "baseline", "spread"))
        nudges = _NUDGE * np.pad(spread.astype(float), ((1, 0), (0, 0), (0, 0)))
        size = max(_MOST_CELLS // max(len(inputs) * baseline.size, 1), 1)
        for some in np.split(nudges, range(size, len(nudges), size)):
            by_effect, by_period = np.split(some, [len(effects)], axis=2)
            relative = np.exp((inputs.x @ (effects + by_effect.mT)).clip(max=100))
            shifted = baseline * (1 + by_period[..., self.weights_["period"]])
            scaled = torch.as_tensor(relative[..., None] * shifted[:, None])
            yield self._link(scaled.flatten(0, 1)).view(scaled.shape).numpy()

    def _deviation(self, drawn: np.ndarray) -> np.ndarray:
        return np.linalg.norm(drawn - drawn[0], axis=0) / _NUDGE
