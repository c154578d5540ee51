"""What a column's name says about when it is known."""

import re

import pandas as pd

from hazardformer.cohort.checks.leaks.leak_sample import Leaks
from hazardformer.cohort.rules import LeakNameRules
from hazardformer.io.text import name_key


def leaks_by_name(X: pd.DataFrame) -> Leaks:
    """Yield the columns with a name such as `age_at_death`."""
    for name in X.columns:
        if LeakNameRules.END_OF_FOLLOW_UP.fullmatch(_words(name)):
            yield name, "its name says that it describes the end of follow-up"


def is_named_like_an_event(name: str) -> bool:
    """Tell whether a name suggests an event after entry. That alone proves nothing."""
    words = _words(name)
    return bool(LeakNameRules.EVENT.search(words)) and not LeakNameRules.PAST.search(words)


def name_one_endpoint(time: str, status: str) -> bool:
    """Tell whether two names are of one endpoint, as TIMECHD and ANYCHD are, or t2 and d2."""
    if LeakNameRules.SHORT_PAIR.fullmatch(f"{_words(time)} {_words(status)}"):
        return True
    stem = LeakNameRules.AFFIX.sub("", _words(time))
    return bool(stem) and stem == LeakNameRules.AFFIX.sub("", _words(status))


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name_key(name)).strip()
