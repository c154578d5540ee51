"""A candidate's comparison with the model in use, on the held-out people."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.new_people import PeopleFile
from hazardformer.common.errors import InputError, listed
from hazardformer.common.labels import Wording
from hazardformer.evaluation.assessment import Assessment, Evaluation, assess
from hazardformer.evaluation.estimates import MAIN
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.scores import compare
from hazardformer.evaluation.tables import Scores
from hazardformer.evaluation.times import Schedule
from hazardformer.evaluation.verdict import Verdict, paired_verdict
from hazardformer.io.csv_output import stack
from hazardformer.io.frames import Source
from hazardformer.io.text import name_key
from hazardformer.models import RiskModel
from hazardformer.production.drift import calibration_drift
from hazardformer.production.gate import CANDIDATE, IN_USE, Decision, decide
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
    wording: Wording
    seed: int

    def run(self) -> Comparison:
        """Score the models and decide. Where they cannot be compared, the one in use stays."""
        plan = self.plan
        if not plan.rivals:
            first = "It is the first model, so there is none to compare it with."
            return self._alone(Decision(True, first))
        newcomers = plan.newcomers()
        groups = {"everyone": plan.cohort.at_landmark()} | newcomers
        shifts = {who: plan.drift(people, self.candidate) for who, people in groups.items()}
        try:
            comparison = self._against_rivals({_HELD_OUT: plan.held_out} | newcomers)
        except InputError as error:
            reason = f"The candidate cannot be compared with the model in use. {error}"
            if plan.rules.accept:
                decision = Decision(True, f"{reason} The change is accepted, so it takes over.")
            else:
                remedy = "If the change is on purpose, run this again with --accept."
                decision = Decision(False, f"{reason} {remedy}", best=(*plan.store.index.best,))
            comparison = self._alone(decision)
        return replace(comparison, covariate_drift=_stack(shifts))

    def _alone(self, decision: Decision) -> Comparison:
        reach, unit = self._reach(self.candidate), self.wording.time_unit
        schedule = Schedule.plan(self._outcomes, self.options.horizons, reach, unit)
        return Comparison(self._assess(schedule), decision, schedule.horizons.tolist())

    def _against_rivals(self, groups: dict[str, Cohort]) -> Comparison:
        (in_use, current), *earlier = self.plan.rivals.items()
        # Programs downstream expect the horizons that they have had so far.
        horizons = sorted(self.options.horizons) or current.horizons_
        reach = self._reach(self.candidate)
        if any(fault.in_time for fault in self.plan.faults):
            raise InputError(
                "Their times are on different scales, so check --horizons and --time-unit."
            )
        if max(horizons) > reach:
            raise InputError(
                f"The follow-up now ends at {reach:g}, before the horizon {max(horizons):g}."
            )
        groups = self._ready_for(current, groups)
        schedule = self._schedule(
            horizons, min(reach, self._reach(current), self._outcomes.time.max())
        )
        risk = held_out_risks(current, groups[_HELD_OUT], schedule.times)
        assessment = self._assess(schedule, risk)
        verdicts = {in_use: self._verdict(assessment.scores)}
        for number, model in earlier:
            with suppress(InputError):  # it cannot judge these people, and so drops out
                verdicts[number] = self._verdict(self._scores_beside(model, assessment))
        scored = int(assessment.sample.scored.sum())
        decision = decide(verdicts, scored, self.plan.rules, self.wording)
        at, calibration = schedule.horizons, {}
        for who, people in groups.items():
            is_scored = who == _HELD_OUT
            risk = (
                assessment.at_horizons[IN_USE] if is_scored else held_out_risks(current, people, at)
            )
            calibration[who] = calibration_drift(current, people.y, risk, at, self.plan.smallest)
        return Comparison(assessment, decision, horizons, calibration_drift=_stack(calibration))

    def _scores_beside(self, earlier: RiskModel, assessment: Assessment) -> Scores:
        """Compare the candidate with an earlier model, for as long as that was followed."""
        held = self._ready_for(earlier, {_HELD_OUT: self.plan.held_out})[_HELD_OUT]
        last = min(self._reach(earlier), assessment.horizons[-1])
        times = Schedule.plan(self._outcomes, [last], last).times
        models = {CANDIDATE: (self.candidate, self.plan.held_out), IN_USE: (earlier, held)}
        risks = {name: held_out_risks(*pair, times) for name, pair in models.items()}
        return compare(
            held.y,
            risks,
            times,
            earlier.causes_,
            ["auc", "integrated_brier", MAIN],
            self.options.intervals,
            seed=self.seed,
            censoring=assessment.censoring,
        )

    def _verdict(self, scores: Scores) -> Verdict:
        return paired_verdict(scores, CANDIDATE, IN_USE, self.plan.rules.margin)

    def _reach(self, model: RiskModel) -> float:
        return model.follow_up(self.plan.cohort.landmark)

    def _ready_for(self, model: RiskModel, groups: dict[str, Cohort]) -> dict[str, Cohort]:
        """Check that a stored model can judge these people, and give them all its columns."""
        if model.causes_ != self.candidate.causes_:
            raise InputError(
                f"The causes were {listed(model.causes_, 20)}, and are now "
                f"{listed(self.candidate.causes_, 20)}."
            )
        if model.delayed_entry != self.candidate.delayed_entry:
            raise InputError("Only one of them has delayed entry.")
        first = next(iter(groups.values()))
        present = set(map(name_key, [*first.X, *pd.DataFrame(first.visits)]))
        if all(name_key(column.name) in present for column in model.preprocessor_.columns):
            return groups
        read = PeopleFile(*self.files, first.layout, model.preprocessor_, first.landmark).read()
        return {
            who: replace(part, X=read.X.loc[part.X.index], visits=read.visits)
            for who, part in groups.items()
        }

    def _schedule(self, horizons: list[float], last: float) -> Schedule:
        """Score at the horizons up to `last`, and further if the follow-up has outgrown them."""
        reached = [time for time in horizons if time <= last]
        latest = Schedule.plan(self._outcomes, [], last, self.wording.time_unit).horizons[-1]
        if not reached or (not self.options.horizons and latest > 1.25 * max(reached)):
            reached.append(latest)
        return Schedule.plan(self._outcomes, reached, last)

    def _assess(self, schedule: Schedule, in_use: np.ndarray | None = None) -> Assessment:
        held = self.plan.held_out
        options = self.options.model_copy(update={"margin": self.plan.rules.margin})
        by_model = {CANDIDATE: held_out_risks(self.candidate, held, schedule.times)}
        by_model |= {} if in_use is None else {IN_USE: in_use}
        risks = Risks(by_model, self.candidate.causes_, schedule.times)
        return assess(held.y, risks, schedule.horizons, Refitting(), options, self.seed, held.X)

    @property
    def _outcomes(self) -> Outcomes:
        return Outcomes.from_frame(self.plan.held_out.y, self.candidate.causes_).since_entry()


def _stack(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    filled = {who: table for who, table in tables.items() if len(table)}
    return stack(filled, "people").astype({"people": str}) if filled else pd.DataFrame()
