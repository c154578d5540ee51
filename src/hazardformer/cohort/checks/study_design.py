"""Checking for a study design that the settings do not name, and that would bias the risks."""

import pandas as pd

from hazardformer.cohort.checks import clusters, delayed_entry, frequencies, sampling_weights
from hazardformer.cohort.checks.repeated_ids import is_named_like_endpoints
from hazardformer.cohort.checks.suspects import Suspects
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import INVERSE, Layout, possible_columns
from hazardformer.cohort.rows.long_format import are_one_follow_up, repeats_outcomes
from hazardformer.survival.outcomes import DESIGN


def check_design(
    frame: pd.DataFrame, y: pd.DataFrame, ids: pd.Series, layout: Layout, group: str | None
) -> dict[str, str] | Finding:
    """Ask about delayed entry, start-stop rows, weights and clusters.

    If there is nothing to ask, return the columns that describe the design and so are not
    covariates, such as a second column of weights. Each comes with the reason in words.
    """
    suspects = Suspects.of(frame, y, ids, layout, group)
    if finding := _first_finding(suspects):
        return finding
    unused = sampling_weights.sampling_columns(suspects) | clusters.label_columns(suspects)
    if layout.exclude:
        unused |= _excluded_design(Suspects.of(frame, y, ids, layout.having(exclude=[]), group))
    return unused


def is_named_like_a_design(name: str) -> bool:
    """Tell whether to read a column for these checks, even if it is not a covariate."""
    return (
        is_named_like_endpoints(name)
        or frequencies.is_named_like_counts(name)
        or delayed_entry.is_named_like_entry(name)
        or sampling_weights.is_named_like_sampling(name)
        or clusters.is_named_like_clusters(name)
    )


def _first_finding(suspects: Suspects) -> Finding | None:
    return (
        clusters.check_unnamed_ids(suspects, repeats_outcomes)
        or frequencies.check_counts(suspects)
        or delayed_entry.check_entry(suspects)
        or clusters.check_unnamed_ids(suspects, are_one_follow_up)  # periods, which have no start
        or sampling_weights.check_weights(suspects)
        or clusters.check_clusters(suspects)
    )


def _excluded_design(with_excluded: Suspects) -> dict[str, str]:
    """Return the excluded columns that look like a design, so that a note can say so."""
    finding = _first_finding(with_excluded)
    answer = finding.answer if finding else {}
    reasons = {}
    for role in answer.keys() & {*DESIGN, "count"}:
        name = possible_columns(answer[role])[-1].removeprefix(INVERSE)
        reasons[name] = f"it is excluded, although it looks like the study's --{role}"
    for name in answer.get("exclude", ()):
        reasons[name] = "it is excluded, although it marks a sample that needs --weight"
    return reasons
