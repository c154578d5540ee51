"""Offering the columns of the time and the event, where the settings name none that exists."""

import re
from itertools import product

import pandas as pd

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.questions import Answer, Question
from hazardformer.common.errors import InputError, listed
from hazardformer.io.text import name_key

_UNIT = r"(days?|weeks?|months?|years?|yrs?)"
_WHOSE = r"(os|fu|follow ?up|surv(ival)?|overall survival)"
_NAMES = {
    "time": re.compile(
        rf"{_WHOSE} ?(time|{_UNIT})|s?time( ?{_UNIT})?|{_UNIT}"
        r"|t ?stop|stop|exit|duration|aval|lenfol"
    ),
    "event": re.compile(
        rf"({_WHOSE}|vital|death)? ?(status|event)|death|dead|died|delta|fail(ure|ed)?|cause"
        r"|cnsr|cens(or(ed)?)?|fu?stat|mortstat|outcome|os"
    ),
}


def ask_for_outcome_names(frame: pd.DataFrame, layout: Layout, error: InputError) -> None:
    """Add to the `error` the columns named like a time or an event, if each role has some."""
    words = {name: name_key(name).replace(".", " ") for name in frame.columns}
    absent = [
        role
        for role in _NAMES
        if getattr(layout, role) == role and role not in map(name_key, frame.columns)
    ]
    free = [name for name in words if name not in layout.outcome_columns]
    found = [[name for name in free if _NAMES[role].fullmatch(words[name])] for role in absent]
    if found and all(found):
        first, *others = (Answer(zip(absent, names, strict=True)) for names in product(*found))
        hints = " ".join(
            f"By its name, the {role} may be in {listed(map(repr, names))}."
            for role, names in zip(absent, found, strict=True)
        )
        raise Question(f"{error} {hints}", others=others, **first)
