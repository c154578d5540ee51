"""Everything that a report says about a set of predicted risks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat

from hazardformer.common.strict import Strict
from hazardformer.evaluation import curves
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.metrics import METRICS
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.sample import Sample
from hazardformer.evaluation.scores import compare
from hazardformer.evaluation.tables import Scores, tabulate
from hazardformer.evaluation.truth import truth_estimates
from hazardformer.evaluation.verdict import Verdict, verdicts
from hazardformer.io.csv_output import stack
from hazardformer.survival.censoring_choice import CensoringChoice
from hazardformer.survival.outcomes import Outcomes


class Evaluation(Strict):
    """`conf/base/parameters.yml` explains each setting."""

    horizons: list[PositiveFloat]
    intervals: Literal["influence", "bootstrap"]
    margin: float = Field(ge=0, lt=1)
    attribution_people: NonNegativeInt
    fold: str | None
    censoring: Literal["auto", "marginal", "cox"] = "auto"


@dataclass(frozen=True)
class Assessment:
    """Scores at all times, and curves at the horizons. `y` is indexed by id."""

    y: pd.DataFrame
    risks: Risks
    horizons: np.ndarray
    refitting: Refitting
    options: Evaluation
    scores: Scores
    verdicts: list[Verdict]
    censoring: CensoringChoice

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

    @cached_property
    def sample(self) -> Sample:
        outcomes = Outcomes.from_frame(self.y, self.risks.causes)
        return Sample(outcomes, self.refitting.fold, terms=self.censoring.terms)

    @cached_property
    def follow_up(self) -> pd.DataFrame:
        return curves.follow_up(self.sample, self.risks.times)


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
    """Score every model, and give the verdict.

    `X` holds the people's covariates, on which censoring may depend. `scores` are those of an
    earlier call, which spares the work.
    """
    censoring = CensoringChoice()
    scores = scores or compare(
        y,
        risks.by_model,
        risks.times,
        risks.causes,
        METRICS,
        options.intervals,
        horizons,
        refitting,
        seed,
        censoring,
    )
    return Assessment(
        y, risks, horizons, refitting, options, scores, verdicts(scores, options.margin), censoring
    )


def with_truth(assessment: Assessment, true_hazards: np.ndarray) -> Assessment:
    """Add the errors against a simulation's hazards, over the steps that were scored."""
    sample, scores, times = assessment.sample, assessment.scores, assessment.risks.times
    steps = {name: risk[..., times % 1 == 0] for name, risk in assessment.risks.by_model.items()}
    extra = tabulate(truth_estimates(sample, steps, true_hazards), sample, assessment.refitting)
    metrics = pd.concat([scores.metrics, extra.metrics], ignore_index=True)
    differences = pd.concat([scores.differences, extra.differences], ignore_index=True)
    return replace(assessment, scores=replace(scores, metrics=metrics, differences=differences))
