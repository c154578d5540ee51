"""Scoring a panel, in which each person counts as a case with the chance that they are one.

Someone diagnosed at a visit may have fallen ill at any time since the last one. Someone who died
or left without a diagnosis may have been ill too. An auxiliary illness-death model gives the chance
p[i] of a cause by the time t, given all that was seen of the person. It replaces the outcome::

    Brier = sum of w[i] (p[i] (1 - r[i])² + (1 - p[i]) r[i]²) / n

Every other metric follows in the same way. Where the visits settle the status, p is 0 or 1. The
model also covers the time after the last news, so w is only the sampling weight. Each person's
influence includes their influence on the auxiliary model.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hazardformer.evaluation.auxiliary_model import AuxiliaryModel
from hazardformer.evaluation.panel_terms import PanelCovariates, panel_terms
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.sample import Estimate, Horizon, Sample
from hazardformer.survival.censoring_model import CensoringModel
from hazardformer.survival.near_ties import snap
from hazardformer.survival.outcomes import Outcomes, rescaled

_KNOTS = 5  # evenly spaced over the times scored, as for a spline
_STEPS = 20  # over those times: so short that a constant hazard in each loses nothing
_LATER_STEPS = 5  # over any follow-up after the last time scored


def sample_of(
    outcomes: Outcomes,
    risks: Risks,
    fold: np.ndarray | None = None,
    errors: bool = True,
    censoring: CensoringModel | None = None,
) -> Sample:
    """Return the sample in which to score these risks: a `PanelSample` for a panel."""
    if outcomes.panel is None:
        return Sample(outcomes, fold, errors, censoring, risks.times)
    covariates = censoring.terms if isinstance(censoring, PanelCovariates) else None
    return PanelSample(outcomes, risks, fold, errors, covariates)


def fit_by_age(outcomes: Outcomes) -> AuxiliaryModel:
    """Fit a panel without covariates, on its own scale of time, such as age."""
    assert outcomes.panel is not None
    assert outcomes.entry is not None
    weighted = replace(outcomes, weight=rescaled(outcomes.weights))
    edges = np.linspace(outcomes.entry.min(), outcomes.panel.end.max(), 2 * _STEPS + 1)
    inner = np.quantile(outcomes.time, np.arange(1, _KNOTS) / _KNOTS)
    return AuxiliaryModel(weighted, edges, np.unique([edges[0], *inner, edges[-1]]))


class PanelSample(Sample):
    """A panel's people, sorted and counted as diagnosed, with each one's chance of each cause.

    A landmark may lie between two visits, when some people were already ill unseen. Risks are for
    the well, so a person's `weight` then includes their chance of having been well.

    Attributes
    ----------
    times : ndarray
        The times that can be scored.
    chances : ndarray of shape (people, causes, times)
        The chance of each cause by each time, for someone who was well at the start.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        risks: Risks,
        fold: np.ndarray | None = None,
        errors: bool = True,
        covariates: np.ndarray | None = None,
    ) -> None:
        self.times = risks.times
        super().__init__(outcomes.as_diagnosed(), fold, errors, times=self.times)
        self.modelled = True  # so the risk in a group is the mean of its chances
        self._panel = replace(outcomes[self.order], weight=self.outcomes.weight)
        followed = self._panel.since_entry().snapped_to(self.times)
        edges, knots = _grid(followed, self.times)
        terms = panel_terms(risks, outcomes.entry, covariates, knots)
        terms = terms and terms._replace(values=terms.values[self.order])
        self._model = AuxiliaryModel(followed, edges, knots, terms)
        self.chances = self._model.posterior(self.times)
        self.weight = rescaled(self.weight * self._model.well_at_entry)

    def estimated_cases(self, cause: int) -> float:
        """Sum the chances of a cause by the last time."""
        return float(self.weight @ self.chances[:, cause - 1, -1])

    def at(self, time: float) -> "PanelHorizon":
        """Return the sample at one of its `times`."""
        return PanelHorizon(self, time)

    @cached_property
    def by_age(self) -> AuxiliaryModel:
        """The model without covariates, under delayed entry."""
        return fit_by_age(self._panel)

    def through_chances(self, cause: int, step: int, slopes: np.ndarray) -> np.ndarray:
        """Return the influence, through the model, on a mean of `slopes` times the chances."""
        return self._model.influence(self._slopes[cause - 1, step] * slopes[:, None, None])

    @cached_property
    def _slopes(self) -> np.ndarray:
        return self._model.posterior_slopes(self.times)


class PanelHorizon(Horizon):
    """A panel at one time. Everyone keeps their weight, and `cases` are the diagnosed."""

    sample: PanelSample

    def __init__(self, sample: PanelSample, time: float) -> None:
        super().__init__(sample, time)
        self.weight = sample.weight
        self._step = int(np.searchsorted(sample.times, time))

    @cached_property
    def null_risks(self) -> np.ndarray:
        """Each cause's estimated risk. Under delayed entry, each person's is from their own age."""
        sample = self.sample
        if sample.outcomes.entry is None:
            return self.weight @ sample.chances[..., self._step] / sample.n
        entries, place = sample.entries
        return sample.by_age.risks(entries, entries + self.time)[:, place]

    def status(self, cause: int) -> np.ndarray:
        """Return each person's chance of being a case, given what was seen."""
        return self.sample.chances[:, cause - 1, self._step]

    def through_status(self, cause: int, slopes: np.ndarray) -> np.ndarray:
        """Return the influence, through the auxiliary model, on a mean of `slopes` times status."""
        return self.sample.through_chances(cause, self._step, slopes)

    def through_censoring(self, terms: np.ndarray, exact: bool = False) -> np.ndarray:
        """Return no influence, as there are no censoring weights."""
        return np.zeros(self.sample.n)

    def expected(
        self, cause: int, if_case: ArrayLike, if_control: ArrayLike, exact: bool = False
    ) -> Estimate:
        """Estimate the mean of a value that depends on whether each person is a case."""
        gap = np.subtract(if_case, if_control, dtype=float)
        value, influence = self.mean(if_control + self.status(cause) * gap)
        if influence is None:
            return Estimate(value)
        return Estimate(value, influence + self.through_status(cause, self.weight * gap))


def _grid(followed: Outcomes, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges of the steps, among which are 0 and the `times`, and the knots."""
    assert followed.panel is not None
    end = followed.panel.end.max()
    last = times[-1] or end
    even = snap(np.linspace(0, last, _STEPS + 1), times)
    later = np.linspace(last, max(end, last), _LATER_STEPS + 1)
    edges = np.unique([*even, *times, *later])
    return edges, np.unique([*np.linspace(0, last, _KNOTS), later[-1]])
