"""Step 2: which of the table's columns has which role."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from hazardformer.cohort.checks.outcome_columns import check_outcome_names
from hazardformer.cohort.columns.covariate_columns import chosen_columns, with_decimal
from hazardformer.cohort.columns.stset import stset_columns, with_stset
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import INVERSE, Layout
from hazardformer.cohort.option_text import split_list
from hazardformer.common.errors import InputError, listed
from hazardformer.io.file_table import FileTable
from hazardformer.io.text import find_columns, has_column, name_key, name_keys

_NAME_THE_OUTCOME = (
    "Name the outcome's columns: --time and --event, or --endpoint for each cause, or --entry, "
    "--last-contact and --cause-date."
)


@dataclass(frozen=True)
class Roles:
    """The columns of the outcome and of the design, as the table spells them.

    Attributes
    ----------
    layout : Layout
        The settings, with what the table itself settles: its decimal mark, and Stata's outcome.
    ends : list of str
        The columns of the time: each endpoint's, or each cause's date and then any last contact.
    events : list of str
        The column of the event, or those of the endpoints' statuses.
    starts : list of str
        The columns of the entry and of the origin, as far as they are named.
    weight : str or None
        The column of sampling weights, or of probabilities if `weight_is_inverted`.
    clusters : list of str
        The columns that together label the clusters.
    """

    layout: Layout
    ends: list[str]
    events: list[str]
    starts: list[str]
    weight: str | None
    weight_is_inverted: bool
    clusters: list[str]


def find_roles(table: FileTable, layout: Layout) -> Roles | Finding:
    """Find the columns that the settings name."""
    frame = table.frame
    layout = with_stset(with_decimal(layout, table), frame)
    if layout.cause_dates or layout.endpoints:
        ends = find_columns(frame, layout.time_columns, _NAME_THE_OUTCOME)
        events = find_columns(frame, layout.event_columns, _NAME_THE_OUTCOME)
    else:
        try:
            ends = _one_or_several(frame, layout.time, _NAME_THE_OUTCOME)
            events = find_columns(frame, [layout.event], _NAME_THE_OUTCOME)
        except InputError as error:
            if finding := check_outcome_names(frame, layout, str(error)):
                return finding
            raise

    named_starts = filter(None, [layout.entry, layout.origin])
    starts = find_columns(frame, named_starts, "Check --entry and --origin.")
    shared = {*events, *starts} & set(ends)
    if events and shared:
        other = "event" if shared & set(events) else "entry"
        raise InputError(
            f"The time and the {other} are both column {listed(sorted(map(repr, shared)))}. "
            f"{_NAME_THE_OUTCOME}"
        )

    weight = None
    inverted = bool(layout.weight) and not has_column(frame, layout.weight)
    if layout.weight:
        name = layout.weight.removeprefix(INVERSE) if inverted else layout.weight
        (weight,) = find_columns(frame, [name], "Check --weight.")
    clusters = []
    if layout.names_clusters:
        clusters = _one_or_several(frame, str(layout.cluster), "Check --cluster.")
    return Roles(layout, ends, events, starts, weight, inverted, clusters)


def _one_or_several(frame: pd.DataFrame, setting: str, remedy: str) -> list[str]:
    """Find the column of this name, or else those that the setting lists between commas."""
    return find_columns(
        frame, [setting] if has_column(frame, setting) else split_list(setting), remedy
    )


def possible_covariates(
    frame: pd.DataFrame, layout: Layout, group: str | None, of_design: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Return the columns that may be covariates, and the reason for each that gets a note instead.

    Validation splits by the column `group`. The columns `of_design` come with their reasons.
    """
    reserved = [layout.id_column, *layout.outcome_columns, *layout.design_columns]
    if layout.entry and layout.cause_dates and not layout.origin:
        reserved.remove(layout.entry)  # a date of entry, which `keep` can make a covariate
    names = chosen_columns(frame, layout, reserved)
    chosen = name_keys(names)
    asked_for = name_keys([*layout.keep, *(layout.covariates or ())])

    unless_asked_for = stset_columns(frame)
    unless_asked_for[group or ""] = "validation splits by it"
    unless_asked_for |= dict.fromkeys(layout.score.values(), "it is a score to compare with")
    unless_asked_for[layout.landmark_column or ""] = "it is the landmark"
    unused = {
        name: why for name, why in unless_asked_for.items() if name_key(name) not in asked_for
    }
    unused["id"] = "its name is reserved for the ids (rename it to use it)"
    unused = {name: why for name, why in unused.items() if name_key(name) in chosen} | of_design
    for name in reserved:
        if name_key(name) in asked_for:
            unused[name] = "it gives the id, the outcome or the design"
    unused_keys = name_keys(unused)
    return [name for name in names if name_key(name) not in unused_keys], unused


def refuse_unknown_columns(layout: Layout, names: Iterable[str]) -> None:
    """Refuse a setting that names none of these columns or codes: it is likely a typing error."""
    present = name_keys(names)
    if layout.covariates is None:
        named = {
            "exclude": layout.exclude,
            "keep": layout.keep,
            "categorical": layout.categorical,
            "missing": list(layout.missing) if isinstance(layout.missing, dict) else [],
        }
    else:  # the columns that the other settings name may not have been read
        named = {"covariates": layout.covariates}
    for setting, wanted in named.items():
        absent = [repr(name) for name in wanted if name_key(name) not in present]
        if absent:
            raise InputError(
                f"There is no column {listed(absent)}, which `{setting}` names. Correct it. On the "
                "command line, a name with a comma also needs double quotes: '\"a, b\"'."
            )
