"""Checking that it is clear which code or label of the event means censored."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.event_codes import (
    EventColumn,
    declared_censored,
    has_label,
    says_event_free,
    showable_labels,
)
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import BLANK, NOBODY, Layout
from hazardformer.cohort.option_text import option
from hazardformer.cohort.rules import CodingRules, OutcomeRules
from hazardformer.common.errors import listed
from hazardformer.io.text import name_key

_MOST_SHOWN = 20


@dataclass(frozen=True)
class _Doubt:
    """Why the coding is unclear, the labels that probably mean censored, and if that is `sure`."""

    reason: str
    guess: list[str]
    sure: bool = True


def check_event_coding(events: EventColumn, time: pd.Series, layout: Layout) -> Finding | None:
    """Ask who is censored, unless the user has said so or nothing speaks against the convention."""
    levels = _with_follow_up(events, time)
    filled = levels["code"].notna()
    has_blanks = not filled.all()
    nobody = not levels["censored"].any()
    # If no one else is censored, many people with a time but without a cause's code must be.
    common = nobody & (levels["timed"] > OutcomeRules.EMPTY_EVENT_SHARE * levels["timed"].sum())
    without_code = levels["label"].fillna(BLANK)[common & (levels["invalid"] | ~filled)].tolist()
    levels = levels[filled & (common | ~levels["invalid"])]
    if levels.empty:
        return None

    declared = declared_censored(layout)
    plain_codes = levels["code"].str.isdigit().all() and not has_blanks
    if declared and (not nobody or NOBODY in declared or (declared == ["0"] and plain_codes)):
        return None

    doubt: _Doubt | None
    if _may_mark_the_censored(events.name, levels):
        doubt = _doubt_from_name(events.name, levels)
    elif not nobody:
        doubt = _doubt_about_convention(levels)
    elif levels["code"].isin(["1", "true"]).all() and not (has_blanks or declared):
        doubt = None  # everyone had the event
    else:
        doubt = _doubt_without_censored(levels, without_code, has_blanks)
    return None if doubt is None else _who_is_censored(events.name, levels, doubt, has_blanks)


def check_status_coding(
    statuses: dict[str, EventColumn], times: dict[str, pd.Series], layout: Layout
) -> Finding | None:
    """Ask about the first endpoint whose status is unclear. `censored` applies to all of them."""
    declared = declared_censored(layout)
    findings = {}
    for name, status in statuses.items():
        spellings = {*status.levels["code"].fillna(BLANK), *status.levels["key"].dropna(), NOBODY}
        own = layout if spellings & set(declared) else layout.having(censored=[])
        findings[name] = check_event_coding(status, times[name], own)
    finding = next(filter(None, findings.values()), None)
    if finding is None:
        return None
    clear = [statuses[name].levels for name, found in findings.items() if found is None]
    events = {key for levels in clear for key in levels["key"][~levels["censored"]].dropna()}
    first, *others = (
        {"censored": [*layout.censored, *answer["censored"]]}
        for answer in (finding.answer, *finding.alternatives)
    )
    if any(events & set(declared_censored(layout.having(**own))) for own in (first, *others)):
        return Finding(
            f"{finding.text} But --censored applies to every status column, and that code is an "
            "event in another one. Give all status columns the same coding."
        )
    return replace(finding, answer=first, alternatives=others)


def doubtful_causes(events: EventColumn) -> list[str]:
    """Make a note if `censored` leaves out a label such as "lost", which is then a cause."""
    causes = events.levels[~events.levels["censored"]]
    if not has_label(causes, CodingRules.EVENT_FREE_LABEL).any():
        return []
    return [
        f"In column {events.name!r}, a label such as 'lost' or 'alive' counts as a cause. If those "
        "people are censored, add it to --censored: otherwise the other risks are too low."
    ]


def _with_follow_up(events: EventColumn, time: pd.Series) -> pd.DataFrame:
    """Add to each level its first row, and how many have a time, a late one, and the last one."""

    def count(rows: pd.Series) -> np.ndarray:
        return np.bincount(events.level, rows, len(events.levels))

    return events.levels.assign(
        row=events.rows[np.unique(events.level, return_index=True)[1]],
        timed=count(time.notna()),
        late=count(time >= time.quantile(CodingRules.LATE_QUANTILE)),
        at_end=count(time == time.max()),
    )


def _at_closing(levels: pd.DataFrame) -> pd.Series:
    """Mark the level of nearly everyone at the last time, if follow-up closes there for many."""
    at_end = levels["at_end"].sum()
    enough = max(CodingRules.CLOSING_PEOPLE, CodingRules.CLOSING_SHARE * levels["count"].sum())
    return (levels["at_end"] >= CodingRules.CLOSING_CODE_SHARE * at_end) & (at_end >= enough)


def _may_mark_the_censored(name: str, levels: pd.DataFrame) -> bool:
    """Tell whether a column of codes, or of yes and no, is named like `censored` or `alive`."""
    keys = levels["key"]
    return bool(
        CodingRules.CENSORING_NAME.search(name_key(name))
        and keys.isin(CodingRules.NO).any()
        and not has_label(levels, CodingRules.EVENT_FREE_LABEL).any()
        and (keys.isin([*CodingRules.NO, *CodingRules.YES]) | keys.str.isdigit()).all()
    )


def _doubt_from_name(name: str, levels: pd.DataFrame) -> _Doubt:
    closing = _at_closing(levels)
    # In R's data sets, a column such as `cens` is mostly 1 for the event.
    sure_name = "cnsr" in name_key(name) or (says_event_free(name) and "cens" not in name_key(name))
    sure = bool(closing.any() or sure_name or not levels["key"].str.isdigit().all())
    # CDISC's CNSR is 0 for the event, and has a code for each reason of censoring.
    by_closing = closing.any() and "cnsr" not in name_key(name)
    censored = closing if by_closing else ~levels["key"].isin(CodingRules.NO)
    reason = "by the column's name, 1 or yes may mean censored, and not the event"
    if not sure:
        return _Doubt(reason, [_followed_longest(levels)], sure)
    return _Doubt(reason, levels["label"][censored].tolist(), sure)


def _doubt_about_convention(levels: pd.DataFrame) -> _Doubt | None:
    """Some level is censored by the usual coding. Look for signs that it is the wrong one."""
    censored = levels["censored"]
    says_event_free = has_label(levels, CodingRules.EVENT_FREE_LABEL)
    says_event = has_label(levels, CodingRules.EVENT_LABEL)
    if (says_event_free & ~censored).any() or (censored & says_event).any():
        guess = levels["label"][says_event_free | (censored & ~says_event)].tolist()
        return _Doubt("the labels do not agree with the usual coding, where 0 is censored", guess)
    if (_at_closing(levels) & ~censored).any():
        reason = "with the usual coding, all who were followed longest would have an event"
        # So they do where units wear out, so the usual coding is still offered first.
        return _Doubt(reason, levels["label"][censored].tolist(), sure=False)
    return None


def _doubt_without_censored(
    levels: pd.DataFrame, without_code: list[str], has_blanks: bool
) -> _Doubt:
    """No level is censored by the usual coding. Guess from the best sign that there is."""
    reason = "no value is 0 or 'censored'"
    censored = has_label(levels, CodingRules.EVENT_FREE_LABEL)
    if not censored.any():
        censored = levels["key"].isin(CodingRules.NO) | _at_closing(levels)
    if censored.any():
        return _Doubt(reason, levels["label"][censored].tolist())
    if without_code:
        return _Doubt(reason, without_code)
    if has_blanks and not levels["code"].isin(["2"]).any():  # 1 and 2 may be censored and dead
        return _Doubt(reason, [BLANK])
    if len(levels) > 2 and not levels["code"].str.isdigit().any():  # they may all be causes
        return _Doubt(reason, [NOBODY], sure=False)
    return _Doubt(reason, [_followed_longest(levels)], sure=False)


def _followed_longest(levels: pd.DataFrame) -> str:
    """Without other signs, the censored are those who are commonest among the longest times."""
    return str(levels["label"][(levels["late"] / levels["count"]).idxmax()])


def _who_is_censored(name: str, levels: pd.DataFrame, doubt: _Doubt, has_blanks: bool) -> Finding:
    # Where a file has both, a code stands in for a label that is too rare to show.
    showable = showable_labels(levels.groupby("label")["count"].sum())
    spelled = levels["label"].where(levels["label"].isin(showable), levels["code"])
    spelling = dict(zip(levels["label"], spelled, strict=True))
    people = levels.groupby(spelled).agg({"count": "sum", "row": "min"})
    labels = showable_labels(people["count"])
    rare_rows = people["row"].drop(labels).sort_values()
    contents = [listed(labels, _MOST_SHOWN)] if labels else []
    if len(rare_rows):
        contents.append(f"rare values (see row {listed(rare_rows, _MOST_SHOWN)})")
    choices = "--censored"
    if len(labels) == len(people) == 2:
        choices = " or ".join(option("censored", [label]) for label in labels)
    sentences = [
        f"Column {name!r} holds {' and '.join(contents)}, and it is ambiguous which means "
        f"censored: {doubt.reason}.",
        f"Name every value that means censored ({choices}).",
    ]
    if has_blanks:
        sentences.append(f"If empty cells mean censored, give {BLANK!r}.")
    sentences.append(f"If nobody is censored, give {NOBODY!r}.")

    guess = sorted({spelling.get(label, label) for label in doubt.guess})
    others = [] if doubt.sure else [{"censored": [label]} for label in labels if label not in guess]
    few_others = len(others) <= CodingRules.MOST_ALTERNATIVES
    return Finding(
        " ".join(sentences),
        {"censored": guess or list(people.index[:1])},
        alternatives=others if few_others else (),
        likely=bool(guess) and set(guess) <= {*labels, BLANK, NOBODY} and few_others,
    )
