"""Everything that a report says about a set of predicted risks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat

from hazardformer.common.errors import InputError, listed
from hazardformer.common.strict import Strict
from hazardformer.evaluation import curves
from hazardformer.evaluation.between_waves import as_recorded
from hazardformer.evaluation.estimates import Row
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.log_likelihood import log_likelihoods
from hazardformer.evaluation.metrics import METRICS
from hazardformer.evaluation.panel_sample import sample_of
from hazardformer.evaluation.panel_terms import model_follow_up
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.sample import Sample
from hazardformer.evaluation.scores import compare
from hazardformer.evaluation.tabulation import PooledScores, Scores, tabulate
from hazardformer.evaluation.times import last_seen
from hazardformer.evaluation.truth import truth_estimates
from hazardformer.io.csv_output import stack
from hazardformer.survival.censoring_model import CensoringModel
from hazardformer.survival.censoring_terms import candidate_columns
from hazardformer.survival.censoring_tests import censoring_tests
from hazardformer.survival.outcomes import Cause, Outcomes


class Evaluation(Strict):
    """The settings of scoring. `conf/base/parameters.yml` explains each."""

    horizons: list[PositiveFloat]
    intervals: Literal["influence", "bootstrap"]
    margin: float = Field(ge=0, lt=1)
    attribution_people: NonNegativeInt
    fold: str | None
    censoring: Literal["auto", "marginal", "cox"] = "auto"


@dataclass(frozen=True)
class Assessment:
    """Scores at all times, and curves at the horizons, each worked out when first asked for.

    Attributes
    ----------
    y : DataFrame
        The outcomes, indexed by id.
    X : DataFrame
        What the people's censoring may depend on.
    known : Scores or None
        Scores that an earlier assessment found, which then need not be computed.
    pooled : PooledScores or None
        With several landmarks, the scores over all of them. All else is about the first.
    """

    y: pd.DataFrame
    risks: Risks
    horizons: np.ndarray
    refitting: Refitting
    options: Evaluation
    seed: int
    X: pd.DataFrame
    censoring: CensoringModel
    known: Scores | None = None
    pooled: PooledScores | None = None

    @cached_property
    def outcomes(self) -> Outcomes:
        """The outcomes as arrays, with the causes in the order of the risks."""
        return Outcomes.from_frame(self.y, self.risks.causes)

    @cached_property
    def scores(self) -> Scores:
        """Every metric of every model, and their differences."""
        return self.known or compare(
            self.outcomes,
            self.risks.by_model,
            self.risks.times,
            self.risks.causes,
            METRICS,
            self.options.intervals,
            self.horizons,
            self.refitting,
            self.seed,
            self.censoring,
        )

    @property
    def is_panel(self) -> bool:
        """Whether illness is seen only at visits."""
        return self.outcomes.panel is not None

    @property
    def overall(self) -> Scores:
        """The scores that decide between models: those over all landmarks, if there are several."""
        return self.pooled or self.scores

    @property
    def censoring_tests(self) -> pd.DataFrame:
        """Whether each covariate predicts being censored by the last time."""
        return censoring_tests(
            candidate_columns(self.X, self.outcomes), self.outcomes, self.risks.times[-1]
        )

    @cached_property
    def sample(self) -> Sample:
        """The people, with their censoring weights."""
        return sample_of(self.outcomes, self.risks, self.refitting.fold, censoring=self.censoring)

    @cached_property
    def follow_up(self) -> pd.DataFrame:
        """The number at risk, and the weights, at each time."""
        return curves.follow_up(self.sample, self.risks.times)

    @property
    def at_horizons(self) -> dict[str, np.ndarray]:
        """Each model's risks (people, causes, horizons)."""
        chosen = np.searchsorted(self.risks.times, self.horizons)
        return {name: risk[..., chosen] for name, risk in self.risks.by_model.items()}

    def by_model(self, curve: curves.Curve) -> pd.DataFrame:
        """Stack a table of `curves` for every model."""
        tables = {
            name: curves.for_each(curve, self.sample, risk, self.horizons)
            for name, risk in self.at_horizons.items()
        }
        return stack(tables, "model")

    def only(
        self,
        people: np.ndarray | None = None,
        causes: Sequence[Cause] | None = None,
        times: np.ndarray | None = None,
    ) -> "Assessment":
        """Assess some people (a mask), causes or times, under the same model of censoring.

        Times past these people's follow-up are left out. The other causes still compete.
        """
        everyone = np.arange(len(self.y))
        rows = everyone if people is None else everyone[np.asarray(people)]
        risks = self._risks_of(rows, self.risks.causes if causes is None else list(causes), times)
        horizons = np.intersect1d(self.horizons, risks.times)
        fold = self.refitting.fold
        censoring = self.censoring
        if len(rows) < len(everyone):
            censoring = censoring.for_subgroup(rows)
        return replace(
            self,
            y=self.y.iloc[rows],
            risks=risks,
            horizons=horizons if len(horizons) else risks.times[-1:],
            refitting=replace(self.refitting, fold=None if fold is None else fold[rows]),
            X=self.X.iloc[rows],
            censoring=censoring.up_to(risks.times[-1]),
            known=None,
            pooled=None,
        )

    def _risks_of(self, rows: np.ndarray, causes: list[Cause], times: np.ndarray | None) -> Risks:
        """Return some people's risks of these causes, at the times that their follow-up reaches."""
        risks = self.risks
        unknown = [cause for cause in causes if cause not in risks.causes]
        if unknown:
            raise InputError(
                f"There is no cause {listed(unknown)}. The causes are {listed(risks.causes, 20)}."
            )
        followed = self.outcomes[rows].since_entry().snapped_to(risks.times)
        kept = risks.times <= last_seen(followed).max(initial=-np.inf)
        if times is not None:
            kept &= np.isin(risks.times, times)
        if not kept.any():
            raise NotFollowed("Nobody among these people is followed to a time that is scored.")
        cells = np.ix_(rows, np.array([risks.causes.index(cause) for cause in causes]), kept)
        by_model = {name: risk[cells] for name, risk in risks.by_model.items()}
        return Risks(by_model, causes, risks.times[kept])


class NotFollowed(InputError):
    """Some people cannot be scored at any time."""


def assess(
    y: pd.DataFrame,
    risks: Risks,
    horizons: np.ndarray,
    refitting: Refitting,
    options: Evaluation,
    seed: int,
    X: pd.DataFrame | None = None,
    scores: Scores | None = None,
) -> Assessment:
    """Score every model now, unless an earlier call's `scores` spare the work."""
    assessment = replace(unscored(y, risks, horizons, refitting, options, seed, X), known=scores)
    _ = assessment.scores  # so that faulty risks are refused here, and not when first drawn
    return assessment


def unscored(
    y: pd.DataFrame,
    risks: Risks,
    horizons: np.ndarray,
    refitting: Refitting,
    options: Evaluation,
    seed: int = 0,
    X: pd.DataFrame | None = None,
) -> Assessment:
    """Model the censoring, and leave the scores until they are asked for."""
    if X is None and options.censoring == "cox" and "entry" not in y:
        raise InputError(
            "A Cox model of censoring needs covariates, and there are none. Choose "
            "`--censoring marginal`, or in Python pass them as `censoring=X`."
        )
    X = y[[]] if X is None else X
    outcomes = Outcomes.from_frame(y, risks.causes)
    risks = as_recorded(risks, outcomes.since_entry())
    censoring = CensoringModel()
    if options.censoring != "marginal":
        censoring = model_follow_up(X, outcomes, risks.times, options.censoring == "auto")
    return Assessment(y, risks, horizons, refitting, options, seed, X, censoring)


def with_truth(assessment: Assessment, true_hazards: np.ndarray) -> Assessment:
    """Add the errors against a simulation's hazards, over the steps that were scored."""
    sample = assessment.sample
    is_step = assessment.risks.times % 1 == 0
    at_steps = {name: risk[..., is_step] for name, risk in assessment.risks.by_model.items()}
    return _with_rows(assessment, truth_estimates(sample, at_steps, true_hazards), sample)


def with_likelihood(assessment: Assessment, by_model: Mapping[str, np.ndarray]) -> Assessment:
    """Add the mean of each person's log-likelihood under each model for which it is not empty."""
    by_model = {name: values for name, values in by_model.items() if len(values)}
    if not by_model:
        return assessment
    sample = Sample(assessment.outcomes.as_diagnosed(), assessment.refitting.fold)
    return _with_rows(assessment, [log_likelihoods(sample, by_model)], sample)


def _with_rows(assessment: Assessment, rows: Iterable[Row], sample: Sample) -> Assessment:
    scores = assessment.scores
    extra = tabulate(rows, sample, assessment.refitting)
    metrics = pd.concat([scores.metrics, extra.metrics], ignore_index=True)
    differences = pd.concat([scores.differences, extra.differences], ignore_index=True)
    return replace(assessment, known=replace(scores, metrics=metrics, differences=differences))
