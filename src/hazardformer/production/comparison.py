"""A candidate's comparison with the model in use, on the held-out people."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.histories.by_person import is_log
from hazardformer.cohort.new_people import PeopleFile
from hazardformer.common.errors import InputError, listed
from hazardformer.common.labels import StudyLabels
from hazardformer.evaluation.assessment import Assessment, Evaluation, assess, with_likelihood
from hazardformer.evaluation.estimates import MAIN
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.scores import compare
from hazardformer.evaluation.tabulation import PooledScores, Scores
from hazardformer.evaluation.times import Schedule, last_seen
from hazardformer.io.csv_output import stack
from hazardformer.io.sources import Source
from hazardformer.io.text import name_keys
from hazardformer.models import RiskModel
from hazardformer.production.drift import calibration_drift
from hazardformer.production.plan import Plan
from hazardformer.production.promotion import CANDIDATE, IN_USE, Decision, decide
from hazardformer.survival.outcomes import Outcomes
from hazardformer.validation.censoring_predictors import censoring_predictors
from hazardformer.validation.held_out import held_out_log_likelihood, held_out_risks
from hazardformer.validation.landmarks import score_together, scored_landmarks, with_own_records
from hazardformer.validation.verdict import Verdict, paired_verdict

_HELD_OUT = "held-out people"
# Once follow-up supports a horizon this many times the stored last one, that is scored as well.
_NOTABLY_LATER = 1.25


@dataclass(frozen=True)
class Comparison:
    """The scores, the decision, the candidate's horizons, and the drift in each group of people."""

    assessment: Assessment
    decision: Decision
    horizons: list[float]
    covariate_drift: pd.DataFrame = field(default_factory=pd.DataFrame)
    calibration_drift: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass(frozen=True)
class CandidateTrial:
    """Scores a candidate beside the store's models. `files` are the cohort's and any visits'."""

    plan: Plan
    candidate: RiskModel
    files: tuple[Source, Source | None]
    options: Evaluation
    labels: StudyLabels
    seed: int

    def run(self) -> Comparison:
        """Score the models and decide. If they cannot be compared, the model in use stays."""
        plan = self.plan
        if not plan.rivals:
            reason = "It is the first model, so there is none to compare it with."
            return self._score_alone(Decision(promoted=True, reason=reason))
        newcomers = plan.newcomers()
        groups = {"everyone": plan.cohort.at_landmark()} | newcomers
        shifts = {name: plan.drift(people, self.candidate) for name, people in groups.items()}
        try:
            comparison = self._score_against_rivals({_HELD_OUT: plan.held_out} | newcomers)
        except InputError as error:
            comparison = self._score_alone(self._without_comparison(error))
        return replace(comparison, covariate_drift=_by_group(shifts))

    def _without_comparison(self, error: InputError) -> Decision:
        reason = f"The candidate cannot be compared with the model in use. {error}"
        if self.plan.rules.accept:
            return Decision(True, f"{reason} The change is accepted, so the candidate is used.")
        remedy = "If the change is on purpose, run this again with --accept."
        return Decision(False, f"{reason} {remedy}", best=tuple(self.plan.store.index.best))

    def _score_alone(self, decision: Decision) -> Comparison:
        schedule = self._schedule(self.options.horizons, self._follow_up(self.candidate))
        return Comparison(self._assess(schedule), decision, schedule.horizons.tolist())

    def _score_against_rivals(self, groups: dict[str, Cohort]) -> Comparison:
        """Compare with the model in use and the best earlier ones, or raise `InputError`."""
        (number_in_use, in_use), *earlier = self.plan.rivals.items()
        if any(found.changes_time_scale for found in self.plan.discontinuities):
            raise InputError(
                "Their times are on different scales, so check --horizons and --time-unit."
            )
        if not self.plan.can_compare:
            raise InputError(
                "Ids have changed, so the model in use may have been trained on the people who "
                "are now held out."
            )
        # Programs that read the predictions expect the horizons that they have had so far.
        horizons = sorted(self.options.horizons) or in_use.horizons_
        follow_up = self._follow_up(self.candidate)
        if max(horizons) > follow_up:
            raise InputError(
                f"The follow-up now ends at {follow_up:g}, before the horizon {max(horizons):g}."
            )
        groups = self._with_columns_of(in_use, groups)
        seen_until = last_seen(self._outcomes.since_entry()).max()
        last = min(follow_up, self._follow_up(in_use), seen_until)
        schedule = self._schedule(self._horizons_to_score(horizons, last), last)
        assessment = self._assess(schedule, (in_use, groups[_HELD_OUT]))

        unseen = self.plan.unseen_by(number_in_use)
        pooled = self._pooled(in_use, unseen, schedule)
        if pooled is not None:
            assessment = replace(assessment, known=assessment.scores, pooled=pooled)
        verdicts = {number_in_use: self._verdict(assessment.overall)}
        for number, model in earlier:
            people = self.plan.unseen_by(number)
            if len(people) < len(unseen):
                continue  # on early entrants alone, an old model would win against any drift
            with suppress(InputError):  # a model that cannot predict for these people is left out
                verdicts[number] = self._verdict(self._scores_beside(model, people, assessment))
        scored = len(self.plan.held_out) if pooled is None else len(unseen)
        decision = decide(verdicts, scored, self.plan.rules, self.labels)
        drift = self._calibration_drift(in_use, groups, assessment)
        return Comparison(assessment, decision, horizons, calibration_drift=drift)

    def _calibration_drift(
        self, in_use: RiskModel, groups: dict[str, Cohort], assessment: Assessment
    ) -> pd.DataFrame:
        horizons = assessment.horizons
        model_censoring = self.options.censoring != "marginal"
        tables = {}
        for name, people in groups.items():
            if name == _HELD_OUT:
                risk = assessment.at_horizons[IN_USE]
            else:
                risk = held_out_risks(in_use, people, horizons)
            tables[name] = calibration_drift(
                in_use, people, risk, horizons, self.plan.smallest, model_censoring
            )
        return _by_group(tables)

    def _scores_beside(self, earlier: RiskModel, unseen: Cohort, assessment: Assessment) -> Scores:
        """Compare the candidate with an earlier model, up to the end of that model's follow-up."""
        people = unseen.at_landmark()
        if not people.outcomes.event.any():
            raise InputError("Nobody is left to compare these models on.")
        held_out = self._with_columns_of(earlier, {_HELD_OUT: people})[_HELD_OUT]
        last = min(self._follow_up(earlier), assessment.horizons[-1])
        schedule = self._schedule([last], last)
        pooled = self._pooled(earlier, unseen, schedule)
        if pooled is not None:
            return pooled
        times = schedule.times
        risks = {
            CANDIDATE: held_out_risks(self.candidate, people, times),
            IN_USE: held_out_risks(earlier, held_out, times),
        }
        return compare(
            held_out.y,
            risks,
            times,
            earlier.causes_,
            ["auc", "integrated_brier", MAIN],
            self.options.intervals,
            seed=self.seed,
            censoring=assessment.censoring if len(people) == len(self.plan.held_out) else None,
        )

    def _pooled(self, rival: RiskModel, people: Cohort, schedule: Schedule) -> PooledScores | None:
        """Score both models over all the landmarks that they share, if there are several."""
        listed_now = np.array(people.layout.landmark)
        if len(listed_now) < 2:
            return None
        shared = listed_now[rival.preprocessor_.covers(listed_now)].tolist()
        people = self._with_columns_of(rival, {_HELD_OUT: people})[_HELD_OUT]
        people = with_own_records(replace(people, layout=people.layout.having(landmark=shared)))
        models = {CANDIDATE: self.candidate, IN_USE: rival}

        def follow_up(landmark: float) -> float:
            return min(model.follow_up(landmark) for model in models.values())

        landmarks = scored_landmarks(people, np.zeros(len(people), int), schedule.times, follow_up)
        if len(landmarks) < 2:
            return None
        risks = []
        for own in landmarks:
            by_model = {n: held_out_risks(m, own.people, own.times) for n, m in models.items()}
            risks.append(Risks(by_model, rival.causes_, own.times))
        return score_together(landmarks, risks, schedule, Refitting(), self.options)

    def _verdict(self, scores: Scores) -> Verdict:
        cause = self.labels.leading(self.candidate.causes_)
        return paired_verdict(scores, CANDIDATE, IN_USE, self.plan.rules.margin, cause)

    def _follow_up(self, model: RiskModel) -> float:
        landmark = self.plan.cohort.landmark
        if isinstance(landmark, np.ndarray):  # the clock restarts at each person's own
            landmark = min(model.preprocessor_.landmarks, default=None)
        return model.follow_up(landmark)

    def _with_columns_of(self, model: RiskModel, groups: dict[str, Cohort]) -> dict[str, Cohort]:
        """Check that a stored model can predict for these people, and read all its columns."""
        if model.causes_ != self.candidate.causes_:
            raise InputError(
                f"The causes were {listed(model.causes_, 20)}, and are now "
                f"{listed(self.candidate.causes_, 20)}."
            )
        if model.delayed_entry != self.candidate.delayed_entry:
            raise InputError("Only one of the two models has delayed entry.")
        first = next(iter(groups.values()))
        fitted = model.preprocessor_
        if first.own_landmark is not None and not fitted.has_own_landmarks:
            raise InputError("Only the candidate was trained with a landmark for each person.")
        needed = fitted.baseline.names
        present = list(first.X)
        if first.visits is None or not is_log(first.visits):
            needed = [column.name for column in fitted.columns] + fitted.event_codes
            present += list(pd.DataFrame(first.visits))
        elif first.layout.exclude or first.layout.covariates:
            needed = [column.name for column in fitted.columns] + fitted.event_codes
            present += list(first.visits["code"].unique())
        if name_keys(needed) <= name_keys(present):
            return groups
        # The candidate leaves out a column, but the file may still have it.
        last_landmark = max(first.layout.landmark, default=None)
        read = PeopleFile(*self.files, first.layout, fitted, last_landmark).read()
        return {
            name: replace(people, X=read.X.loc[people.X.index], visits=read.visits)
            for name, people in groups.items()
        }

    def _horizons_to_score(self, horizons: list[float], last: float) -> list[float]:
        """Return the horizons up to `last`, and a later one if the follow-up has grown."""
        reached = [time for time in horizons if time <= last]
        if reached and self.options.horizons:
            return reached
        latest = self._schedule([], last).horizons[-1]
        if not reached or latest > _NOTABLY_LATER * max(reached):
            reached.append(latest)
        return reached

    def _schedule(self, horizons: list[float], last: float) -> Schedule:
        unit = self.labels.time_unit
        return Schedule.plan(self._outcomes, horizons, last, unit, self._censoring_predictors)

    def _assess(
        self, schedule: Schedule, in_use: tuple[RiskModel, Cohort] | None = None
    ) -> Assessment:
        """Score the candidate, and any model `in_use`, which comes with its own columns."""
        held_out = self.plan.held_out
        scored = {CANDIDATE: (self.candidate, held_out)} | ({IN_USE: in_use} if in_use else {})
        by_model = {name: held_out_risks(*own, schedule.times) for name, own in scored.items()}
        assessment = assess(
            held_out.y,
            Risks(by_model, self.candidate.causes_, schedule.times),
            schedule.horizons,
            Refitting(),
            self.options.model_copy(update={"margin": self.plan.rules.margin}),
            self.seed,
            self._censoring_predictors,
        )
        log_likelihoods = {name: held_out_log_likelihood(*own) for name, own in scored.items()}
        return with_likelihood(assessment, log_likelihoods)

    @cached_property
    def _outcomes(self) -> Outcomes:
        return self.plan.held_out.outcomes.with_causes(self.candidate.causes_)

    @cached_property
    def _censoring_predictors(self) -> pd.DataFrame:
        return censoring_predictors(self.plan.held_out)


def _by_group(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Stack the groups' tables, with the name of the group in the column `people`."""
    filled = {name: table for name, table in tables.items() if len(table)}
    return stack(filled, "people").astype({"people": str}) if filled else pd.DataFrame()
