"""What may be shared of the comparisons with fewer columns, a plain form, and existing scores."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import pandas as pd

from hazardformer.common.errors import NotFitted
from hazardformer.disclosure.shared_counts import part_of_total
from hazardformer.disclosure.shared_scores import without_few_events
from hazardformer.evaluation.assessment import Assessment
from hazardformer.models import STANDARD_MODEL
from hazardformer.survival.outcomes import Cause
from hazardformer.validation.further_analyses import PLAIN_COX, WITHOUT, FurtherResults
from hazardformer.validation.performance import events_by, paired_differences
from hazardformer.validation.verdict import FEWEST_EVENTS, Verdict, paired_verdict


@dataclass(frozen=True)
class SharedAddedValue:
    """The `tests` of some added `columns`, and what a `model` gains from them.

    `changes` are the paired differences, beside the scores `without` and `with_added` columns. If
    there is no `verdict`, `failure` says why.
    """

    columns: list[str]
    tests: pd.DataFrame
    failure: str = ""
    model: str = ""
    verdict: Verdict | None = None
    changes: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass(frozen=True)
class SharedExistingScore:
    """A `column` of scores for a `cause`, and the models' `differences` from it.

    It `is_risk`, or else points. `missing` says how many people have no score, if any.
    """

    column: str
    cause: Cause
    is_risk: bool
    missing: str | None
    enough_events: bool
    metrics: pd.DataFrame
    differences: pd.DataFrame


@dataclass(frozen=True)
class SharedPlainForm:
    """The `verdict` on Cox's plain form against its flexible one, and the `metrics` of both."""

    verdict: Verdict
    metrics: pd.DataFrame

    @property
    def is_enough(self) -> bool:
        """Whether the plain form is recommended, by the rule that prefers any simpler model."""
        verdict = self.verdict
        return verdict.is_close or (verdict.change < 0 and verdict.finding != "mixed")


def share_plain_form(
    further: FurtherResults, assessment: Assessment, smallest: int, cause: Cause | None
) -> SharedPlainForm | None:
    """Release the comparison of Cox's two forms, or return None if only one was fitted."""
    scores = further.plain
    if scores is None:
        return None
    overall = further.pooled_plain or scores
    verdict = paired_verdict(overall, PLAIN_COX, STANDARD_MODEL, assessment.options.margin, cause)
    return SharedPlainForm(verdict, without_few_events(scores.metrics, assessment, smallest))


def share_added_value(
    further: FurtherResults, assessment: Assessment, smallest: int, cause: Cause | None = None
) -> SharedAddedValue | None:
    """Release the value of the added columns, or return None if it was not asked for."""
    gain = further.gain
    if gain is None:
        return None
    tests = pd.DataFrame() if further.tests is None else further.tests
    if len(tests):
        tests = tests[tests["events"] >= smallest].drop(columns="events")
    shared = SharedAddedValue(further.questions.added, tests)
    if isinstance(gain, NotFitted):
        return replace(shared, failure=gain.reason)
    model = next(name for name in gain.metrics["model"].unique() if name != WITHOUT)
    changes = without_few_events(paired_differences(gain, model, WITHOUT), assessment, smallest)
    for name, column in ((WITHOUT, "without"), (model, "with_added")):
        scores = gain.metrics.loc[
            gain.metrics["model"] == name, ["metric", "cause", "time", "value"]
        ]
        changes = changes.merge(scores.rename(columns={"value": column}), how="left")
    verdict = paired_verdict(
        further.pooled_gain or gain, model, WITHOUT, assessment.options.margin, cause
    )
    return replace(shared, model=model, verdict=verdict, changes=changes)


def share_existing_scores(
    further: FurtherResults, assessment: Assessment, smallest: int
) -> Iterator[SharedExistingScore]:
    """Release each existing score."""
    people = len(assessment.y)
    for score in further.existing:
        differences = score.scores.differences
        differences = differences[differences["reference"] == score.column]
        events = events_by(assessment, score.cause, assessment.horizons[-1])
        yield SharedExistingScore(
            column=score.column,
            cause=score.cause,
            is_risk=score.is_risk,
            missing=part_of_total(score.missing, people, smallest) if score.missing else None,
            enough_events=bool(events >= max(FEWEST_EVENTS, smallest)),
            metrics=without_few_events(score.scores.metrics, assessment, smallest),
            differences=without_few_events(differences, assessment, smallest),
        )
