"""Whether a candidate replaces the model in use."""

from dataclasses import dataclass

from pydantic import Field, PositiveInt

from hazardformer.common.strict import Strict
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.verdict import Verdict, paired_verdict

CANDIDATE, IN_USE = "candidate", "in_use"


class Retraining(Strict):
    """`conf/base/parameters.yml` explains each setting."""

    model: str = "transformer"
    held_out_share: float | None = Field(None, gt=0, lt=1)
    margin: float = Field(0.01, ge=0, lt=1)
    fewest_events: PositiveInt = 30


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str
    verdict: Verdict | None = None


def decide(assessment: Assessment, rules: Retraining) -> Decision:
    """Promote only if the whole interval of the paired difference lies below the margin."""
    y, verdict = assessment.y, paired_verdict(assessment.scores, CANDIDATE, IN_USE, rules.margin)
    events = int(((y["event"] != 0) & (y["time"] <= assessment.risks.times[-1])).sum())
    found = (
        f"On {len(y):,} held-out people with {events:,} events, the candidate's integrated Brier "
        f"score is {verdict.difference}."
    )
    margin = f"the margin of {100 * rules.margin:g}%"
    if events < rules.fewest_events:
        return Decision(
            False,
            f"{found} That is too few events to tell: it takes {rules.fewest_events}.",
            verdict,
        )
    if verdict.upper <= rules.margin:
        return Decision(True, f"{found} It is no worse, within {margin}.", verdict)
    if verdict.lower > 0:
        return Decision(False, f"{found} It is worse, perhaps by more than {margin}.", verdict)
    return Decision(
        False,
        f"{found} The events are too few to tell that it is no worse, within {margin}.",
        verdict,
    )
