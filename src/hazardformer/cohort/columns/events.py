"""Who had which event, from labels or codes. A coding that could be read two ways is asked."""

import re

import numpy as np
import pandas as pd

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.questions import Question, option
from hazardformer.common.errors import InputError, listed
from hazardformer.common.limits import check_limit
from hazardformer.common.privacy import is_small
from hazardformer.io.tables import Table
from hazardformer.io.text import identifier, label_key, name_key
from hazardformer.survival.outcomes import PLAINLY_CENSORED, Cause, plain_label

BLANK, NOBODY = "blank", "none"  # what `censored` takes besides labels
_NO, _YES = ["0", "false", "no", "n", "off"], ["1", "true", "yes", "y", "on"]
_NAMES_THE_CENSORED = re.compile(r"cnsr|(?<!li)cens(?!us)|alive|living|surviv(ed|or|al$)|free$")
_EVENT_FREE = r"\b(?:alive|living|censor\w*|surviv(?:ed|or)|lost|ltfu|no event)\b|free$"
_AN_EVENT = r"^(?!no[nt]?\b).*\b(?:dead|died|death|deceased|event|fail\w*|relapse\w*)$"


def read_events(
    table: Table, column: pd.Series, layout: Layout, time: pd.Series
) -> tuple[pd.Series, pd.Series]:
    """Return the user's labels, with 0 for censored, and which cells hold no event's code.

    Those cells are missing in the labels, as are the empty ones.
    """
    place, levels = _levels(table, column)
    censored = _declared(levels, layout)
    numbers = pd.to_numeric(levels["code"], errors="coerce").astype(float)
    causes = levels["code"].notna() & ~censored
    coded = levels["count"][causes & numbers.notna()].sum() > levels["count"][causes].sum() / 2
    check_limit(
        "causes",
        levels["code"][causes].nunique(),
        f"Check that column {column.name!r} holds the event.",
    )
    invalid = causes & ~((numbers >= 0) & (numbers % 1 == 0)) & coded
    counted = {
        "timed": time.notna(),
        "late": time >= time.quantile(0.9),
        "at_end": time == time.max(),
    }
    levels = levels.assign(
        censored=censored,
        **{k: np.bincount(place, rows, len(levels)) for k, rows in counted.items()},
    )
    levels["row"] = column.index[np.unique(place, return_index=True)[1]]
    _check_coding(str(column.name), levels, invalid, layout)
    labels = np.array([plain_label(label) or "event 0" for label in levels["label"]], object)
    labels[(levels["code"].isna() | invalid).to_numpy()] = None
    labels[censored.to_numpy()] = 0
    events = pd.Series(labels[place], column.index, name=column.name)
    return events, pd.Series(invalid.to_numpy()[place], column.index, name=column.name)


def with_labels(table: Table, column: pd.Series, layout: Layout) -> pd.Series:
    """Return events as text that reads as the column does: labels, but codes that say censored."""
    place, levels = _levels(table, column)
    by_code = _declared(levels, layout) & ~_declared(levels.assign(code=levels["key"]), layout)
    by_code &= bool(layout.censored) | ~_says(levels, _AN_EVENT)
    spelled = levels["label"].mask(by_code, levels["code"])
    return pd.Series(spelled.array.take(place), column.index, name=column.name)


def match_causes(y: pd.DataFrame, causes: list[Cause]) -> pd.DataFrame:
    """Spell the events of `y` as `causes` does, and refuse labels that cannot be the same."""
    spelling = dict(zip(label_key(pd.Series(causes, dtype=object)), causes, strict=True))
    found = y["event"].unique()
    own = dict(zip(found, label_key(pd.Series(found, dtype=object)), strict=True))
    unknown = [label for label, key in own.items() if label != 0 and key not in spelling]
    if 0 in causes or (unknown and spelling.keys() - own.values()):
        events = _showable(y["event"].value_counts().drop(0, errors="ignore"))
        raise InputError(
            f"The causes {listed(causes)} do not match the events {listed(events)}. "
            "Use the same labels in both files; 0 is censored, and no cause."
        )
    return y.assign(
        event=y["event"].map({label: spelling.get(key, label) for label, key in own.items()})
    )


def _levels(table: Table, column: pd.Series) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each row's level, and each level's `code`, `label`, that label's `key` and `count`."""
    place, distinct = pd.factorize(column, use_na_sentinel=False)
    cells = pd.Series(distinct, name=column.name)
    code, shown = label_key(cells).str.replace(r",0+$", "", regex=True), table.labelled(cells)
    if column.name not in table.labels:
        shown = identifier(shown).mask(code.str.isdigit(), code)
    levels = pd.DataFrame({"code": code, "label": identifier(shown), "key": label_key(shown)})
    levels["count"] = np.bincount(place, minlength=len(levels))
    usual = levels.sort_values(["count", "label"]).groupby("key")["label"].transform("last")
    return place, levels.assign(label=usual)


def _declared(levels: pd.DataFrame, layout: Layout) -> pd.Series:
    """Tell which levels the settings, or else the plain conventions, make censored."""
    declared = _keys(layout) or list(PLAINLY_CENSORED)
    named = levels["code"].isin(declared) | levels["key"].isin(declared)
    return named | (levels["code"].isna() & (BLANK in declared))


def _keys(layout: Layout) -> list[str]:
    keys = label_key(pd.Series(layout.censored, dtype=object)).fillna(BLANK).tolist()
    return keys + _NO * ("false" in keys) + _YES * ("true" in keys)


def _says(levels: pd.DataFrame, pattern: str) -> pd.Series:
    return levels["key"].astype(object).str.contains(pattern, na=False).astype(bool)


def _check_coding(name: str, levels: pd.DataFrame, invalid: pd.Series, layout: Layout) -> None:
    """Ask who is censored, unless the user has said so or nothing speaks against the convention."""
    blank = levels["count"][levels["code"].isna()].sum() / levels["count"].sum()
    nobody, filled = not levels["censored"].any(), levels["code"].notna()
    # Many people with a time but without a cause's code are the censored, if no one else is.
    common = nobody & (levels["timed"] > 0.1 * levels["timed"].sum())
    codeless = levels["label"].fillna(BLANK)[common & (invalid | ~filled)].tolist()
    levels = levels[filled & (common | ~invalid)]
    if levels.empty:
        return
    plain, free = levels["censored"], _says(levels, _EVENT_FREE)
    if declared := _keys(layout):
        codes_only = levels["code"].str.isdigit().all()
        if not nobody or NOBODY in declared or (declared == ["0"] and codes_only and not blank):
            return
    # Follow-up that closes at one time leaves a pile of the censored there.
    ended = levels["at_end"].sum()
    pile = (levels["at_end"] >= 0.95 * ended) & (ended >= max(5, 0.02 * levels["count"].sum()))
    no, yes = levels["key"].isin(_NO), levels["key"].isin(_YES)
    named = _NAMES_THE_CENSORED.search(name_key(name)) and no.any() and not free.any()
    sure, guess = True, levels["label"][free | plain & ~_says(levels, _AN_EVENT)].tolist()
    if named and (no | yes | levels["key"].str.isdigit()).all():
        why = "its name may mean either that or the event"
        # CDISC's CNSR is 0 for the event. In R's data sets, `cens` is mostly 1 for the event.
        literal = re.search("cnsr|alive|living|surviv(ed|or)", name_key(name))
        sure = bool(pile.any() or literal or not levels["key"].str.isdigit().all())
        guess = levels["label"][pile if pile.any() and "cnsr" not in name_key(name) else ~no]
    elif nobody:
        if levels["code"].isin(["1", "true"]).all() and not (blank or declared):
            return
        why, guess = "none is 0 or 'censored'", levels["label"][free if free.any() else no | pile]
        if not len(guess):
            guess = codeless or [BLANK] * bool(blank and not levels["code"].isin(["2"]).any())
        if not len(guess):  # the censored tend to be those who were followed longest
            sure, guess = False, [levels["label"][(levels["late"] / levels["count"]).idxmax()]]
    elif (free & ~plain).any() or (plain & _says(levels, _AN_EVENT)).any():
        why = "its labels go against the usual coding"
    elif (pile & ~plain).any():
        why, guess = "all who were followed longest have an event", levels["label"][pile]
    else:
        return
    raise _who_is_censored(name, levels, why, sorted(set(guess)), sure, bool(blank))


def _who_is_censored(
    name: str, levels: pd.DataFrame, why: str, guess: list[str], sure: bool, blank: bool
) -> Question:
    people = levels.groupby("label").agg({"count": "sum", "row": "min"})
    labels = _showable(people["count"])
    rare = people["row"].drop(labels).sort_values()
    held = [listed(labels, 20)] * bool(labels)
    held += [f"what few people have (see row {listed(rare, 20)})"] * bool(len(rare))
    choices = [option("censored", label) for label in labels if len(labels) == len(people) == 2]
    others = [] if sure else [{"censored": [label]} for label in labels if label not in guess]
    return Question(
        f"Column {name!r} holds {' and '.join(held)}, and it is ambiguous which means censored: "
        f"{why}. Name all that do with `censored` ({' or '.join(choices) or '--censored'}), or "
        + f"give {BLANK!r} if empty cells do, or " * blank
        + f"give {NOBODY!r} if nobody is censored.",
        likely=bool(guess) and set(guess) <= {*labels, BLANK} and len(others) < 4,
        others=others if len(others) < 4 else (),
        censored=guess or list(people.index[:1]),
    )


def _showable(counts: pd.Series) -> list:
    """Return the labels that a message may show: plain codes, and those that enough people have."""
    codes = label_key(counts.index.to_series()).str.fullmatch("|".join([r"-?\d", *_NO, *_YES]))
    return list(counts.index[codes.to_numpy(bool) | ~is_small(counts)])
