"""The opening section: which model to use, and why, in plain words."""

from collections.abc import Sequence

import pandas as pd

from hazardformer.common.cells import interval, joined
from hazardformer.common.labels import Wording, model_name
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.estimates import MAIN, NO_COVARIATES
from hazardformer.evaluation.verdict import FEWEST_EVENTS, Verdict, named, paired_verdict
from hazardformer.report.masking import without_few_events
from hazardformer.report.page import Part, Section, Table, Text
from hazardformer.report.score_tables import AT_A_HORIZON, CALIBRATION, EMPTY, spread
from hazardformer.report.scoring_methods import not_allowed_for


def section(
    assessment: Assessment, wording: Wording, remarks: Sequence[Part] = (), saved: bool = False
) -> Section:
    """Name the model to use, and rank the others. `saved` is whether the run keeps it."""
    model, reason = assessment.recommendation
    several = len(assessment.risks.by_model) > 1
    lead = f"Use {'the model with no covariates' if model == 'aalen_johansen' else named(model)}."
    reason += " This is the model saved." * saved
    parts: list[Part] = [
        Text(reason, "finding", lead) if saved or several else None,
        *(finding(verdict, wording) for verdict in assessment.verdicts),
        *remarks,
        censoring(assessment),
        ranking(assessment, wording, model),
        by_cause(assessment, wording),
        at_a_glance(assessment, [model], wording),
    ]
    return Section("Verdict", parts)


def finding(verdict: Verdict, wording: Wording) -> Text:
    """State one comparison."""
    headline, evidence = verdict.sentences(wording)
    return Text(evidence, "finding", headline)


def censoring(assessment: Assessment) -> Text | None:
    """Say so if censoring is modelled, or if it limits who is scored."""
    names, limit = assessment.censoring.covariates, not_allowed_for(assessment)
    modelled = f"Censoring is modelled on {joined(names, 5)}, and the scores allow for it."
    said = f"{limit} {modelled * bool(names)}".strip()
    return Text(said, "warning" if limit else "note") if said else None


def ranking(
    assessment: Assessment, wording: Wording, first: str | None = None, against: str | None = None
) -> Table:
    """Tabulate the main endpoint, and its change `against` a model, or those the verdict names."""
    scores, times = assessment.scores, assessment.risks.times
    main = scores.metrics[scores.metrics["metric"] == MAIN].sort_values("value")
    main = main.sort_values("model", key=lambda names: names != first, kind="stable")
    data = main[["model", "value", "lower", "upper"]].set_index("model")
    shown = pd.DataFrame(
        {
            "Model": map(model_name, data.index),
            f"{'Integrated ' * (len(times) > 1)}Brier score": [
                interval(*row, style=".4f") for row in data.to_numpy()
            ],
        }
    )
    references = [verdict.reference for verdict in assessment.verdicts]
    if against in data.index:
        references = [str(against), *(name for name in references if name == "aalen_johansen")]
    for reference in dict.fromkeys(references):
        name = NO_COVARIATES if reference == "aalen_johansen" else model_name(reference)
        shown[f"Change against {name}"] = [
            "reference" if n == reference else _change(paired_verdict(scores, n, reference))
            for n in data.index
        ]
    sizes = {"times": len(times), "causes": len(assessment.risks.causes)}
    over = joined(f"{size} {name}" for name, size in sizes.items() if size > 1)
    note = (
        "The Brier score is the mean squared gap between the risk predicted for a person and what "
        f"happened to them (1 or 0){f', here averaged over {over}' * bool(over)}. Lower is "
        "better, so a negative change is a gain. Changes compare models on the same people, which "
        "makes them far more precise than the scores themselves."
    )
    if assessment.sample.outcomes.entry is not None:
        note += " Even without covariates, a model knows each person's time of entry."
    note += " The best of several scores is a little optimistic." * (len(data) > 2)
    order = ("the model to use first, " if first else "best first, ") * (len(data) > 1)
    # Scores at a few times differ from a run's own, which are at many.
    when = "up to" if len(times) > 1 else "at"
    if 1 < len(times) == len(assessment.horizons):
        when = f"at {len(times)} times up to"
    caption = f"Prediction error {when} {wording.time(times[-1])}, {order}with 95% intervals"
    return Table("summary", caption, shown, note, data.reset_index())


def by_cause(assessment: Assessment, wording: Wording) -> Table | None:
    """Give each comparison's verdict for each cause."""
    found = [v for verdict in assessment.verdicts for v in verdict.causes]
    if len(assessment.risks.causes) < 2 or not found:
        return None
    found = [v for cause in assessment.risks.causes for v in found if v.cause == cause]
    rows = [
        (
            wording.title(v.cause),
            f"{model_name(v.model)} against {named(v.reference).removeprefix('using ')}",
            "too few events" if v.too_few else v.finding,
            _change(v),
            interval(*v.auc, style="+.3f") if v.auc and not v.too_few else EMPTY,
        )
        for v in found
    ]
    headings = ["Cause", "Comparison", "Verdict", "Change in error", "Change in AUC"]
    note = (
        f"Intervals are at {100 * found[0].level:.3g}%, so that they hold for all causes together. "
        f"A clear change in either decides. The AUC is at the last time. "
        f"No winner is named on fewer than {FEWEST_EVENTS} events."
    )
    return Table(
        "verdicts", "The verdict for each cause", pd.DataFrame(rows, columns=headings), note
    )


def at_a_glance(assessment: Assessment, models: list[str], wording: Wording) -> Table:
    """Tabulate how these models rank and calibrate each cause, at the last horizon."""
    last, rows = assessment.horizons[-1], assessment.scores.metrics
    rows = without_few_events(rows[rows["time"] == last], assessment, wording.smallest_cell)
    keys: dict[str, Sequence] = {"cause": assessment.risks.causes, "model": models}
    note = "An AUC of 0.5 is a coin's toss, and 1 sorts people perfectly. "
    caption = f"Discrimination and calibration by {wording.time(last)}, with 95% intervals"
    return Table(
        "at_a_glance", caption, spread(rows, keys, AT_A_HORIZON, wording), note + CALIBRATION
    )


def _change(verdict: Verdict) -> str:
    if verdict.too_few:
        return EMPTY
    return interval(verdict.change, verdict.lower, verdict.upper, style=f"+{verdict.style}")
