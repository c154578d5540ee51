"""A candidate's comparison with the model in use, on the held-out people."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.new_people import PeopleFile
from hazardformer.common.errors import InputError, listed
from hazardformer.evaluation.assessment import Assessment, Evaluation, assess
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.times import Schedule
from hazardformer.io.csv_output import stack
from hazardformer.io.frames import Source
from hazardformer.io.text import name_key
from hazardformer.models import RiskModel
from hazardformer.production.drift import calibration_drift
from hazardformer.production.gate import CANDIDATE, IN_USE, Decision, Retraining, decide
from hazardformer.production.plan import Plan
from hazardformer.survival.outcomes import Outcomes
from hazardformer.validation.held_out import held_out_risks

_HELD_OUT = "held-out people"


@dataclass(frozen=True)
class Comparison:
    """The scores, the decision, the candidate's horizons, and the drift in groups of `people`."""

    assessment: Assessment
    decision: Decision
    horizons: list[float]
    covariate_drift: pd.DataFrame = field(default_factory=pd.DataFrame)
    calibration_drift: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass(frozen=True)
class Challenge:
    """Tries a candidate. `files` are those of the cohort and of any visits."""

    plan: Plan
    candidate: RiskModel
    files: tuple[Source, Source | None]
    options: Evaluation
    rules: Retraining
    seed: int

    def run(self) -> Comparison:
        """Score both models and decide. Where they cannot be compared, the one in use stays."""
        if self.plan.store.index.in_use is None:
            return self._alone(True, "It is the first model, so there is none to compare it with.")
        current, newcomers = self.plan.store.model(), self.plan.newcomers()
        groups = {"everyone": self.plan.cohort.at_landmark()} | newcomers
        shifts = {who: self.plan.drift(people, self.candidate) for who, people in groups.items()}
        try:
            comparison = self._against(current, {_HELD_OUT: self.plan.held_out} | newcomers)
        except InputError as error:
            comparison = self._alone(
                False,
                f"The candidate cannot be compared with the model in use. {error} To use it "
                "anyway, name it in `hazardformer rollback --to`.",
            )
        return replace(comparison, covariate_drift=_stack(shifts))

    def _alone(self, promoted: bool, reason: str) -> Comparison:
        reach = self.candidate.follow_up(self.plan.cohort.landmark)
        schedule = Schedule.plan(self._outcomes, self.options.horizons, reach)
        return Comparison(
            self._assess(schedule), Decision(promoted, reason), schedule.horizons.tolist()
        )

    def _against(self, current: RiskModel, groups: dict[str, Cohort]) -> Comparison:
        # Programs downstream expect the horizons that they have had so far.
        horizons = sorted(self.options.horizons) or current.horizons_
        reach, known = (m.follow_up(self.plan.cohort.landmark) for m in (self.candidate, current))
        _check_comparable(self.candidate, current, horizons, reach)
        groups = _with_columns_of(current, groups, self.files)
        schedule = self._schedule(horizons, min(reach, known, self._outcomes.time.max()))
        assessment = self._assess(
            schedule, held_out_risks(current, groups[_HELD_OUT], schedule.times)
        )
        at = schedule.horizons
        calibration = {
            who: calibration_drift(current, people.y, held_out_risks(current, people, at), at)
            for who, people in groups.items()
        }
        decision = decide(assessment, self.rules)
        return Comparison(assessment, decision, horizons, calibration_drift=_stack(calibration))

    def _schedule(self, horizons: list[float], last: float) -> Schedule:
        """Score at the horizons up to `last`, and further if the follow-up has outgrown them."""
        reached = [time for time in horizons if time <= last]
        latest = Schedule.plan(self._outcomes, [], last).horizons[-1]
        if not reached or (not self.options.horizons and latest > 1.25 * max(reached)):
            reached.append(latest)
        return Schedule.plan(self._outcomes, reached, last)

    def _assess(self, schedule: Schedule, in_use: np.ndarray | None = None) -> Assessment:
        held = self.plan.held_out
        options = self.options.model_copy(update={"margin": self.rules.margin})
        by_model = {CANDIDATE: held_out_risks(self.candidate, held, schedule.times)}
        by_model |= {} if in_use is None else {IN_USE: in_use}
        risks = Risks(by_model, self.candidate.causes_, schedule.times)
        return assess(held.y, risks, schedule.horizons, Refitting(), options, self.seed, held.X)

    @property
    def _outcomes(self) -> Outcomes:
        return Outcomes.from_frame(self.plan.held_out.y, self.candidate.causes_)


def _check_comparable(
    candidate: RiskModel, current: RiskModel, horizons: list[float], reach: float
) -> None:
    if candidate.causes_ != current.causes_:
        raise InputError(
            f"The causes were {listed(current.causes_, 20)}, and are now "
            f"{listed(candidate.causes_, 20)}."
        )
    if max(horizons) > reach:
        raise InputError(
            f"The follow-up now ends at {reach:g}, before the horizon {max(horizons):g}."
        )


def _with_columns_of(
    model: RiskModel, groups: dict[str, Cohort], files: tuple[Source, Source | None]
) -> dict[str, Cohort]:
    """Read the file again if the model needs a column that the candidate goes without."""
    first = next(iter(groups.values()))
    present = set(map(name_key, [*first.X, *pd.DataFrame(first.visits)]))
    if all(name_key(column.name) in present for column in model.preprocessor_.columns):
        return groups
    read = PeopleFile(*files, first.layout, model.preprocessor_, first.landmark).read()
    return {
        who: replace(part, X=read.X.loc[part.X.index], visits=read.visits)
        for who, part in groups.items()
    }


def _stack(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    filled = {who: table for who, table in tables.items() if len(table)}
    return stack(filled, "people").astype({"people": str}) if filled else pd.DataFrame()
