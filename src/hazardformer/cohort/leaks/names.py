"""What a column's name says about when it is known."""

import re

import pandas as pd

from hazardformer.cohort.leaks.sample import Found
from hazardformer.io.text import name_key

_SPAN = r"(time|days?|weeks?|months?|mos|years?|yrs?)"
_WHEN = rf"({_SPAN}|age|date|dt|cause)"
_END = r"(death|died|dead|event|censor(ed|ing)?|exit|last ?(contact|seen|follow ?up))"
_ENDPOINT = r"(os|pfs|dfs|rfs|efs|dss|dmfs|(overall )?surv(ival)?)"
_TELLING = re.compile(
    rf"{_WHEN}( ?(at|of|to|until))? ?{_END}|{_END} ?{_WHEN}|follow ?up ?{_WHEN}"
    rf"|{_ENDPOINT} ?({_SPAN}|status|event)|dod|futime|death|died|dead|vital ?status"
    r"|cnsr|evntdesc|cnsdtdsc|src(dom|var|seq)"  # CDISC's
)
_EVENT = re.compile(
    r"death|dead|died|relaps|recurre(nce|d)|progress(ion|ed)|\bevent\b|outcome|\bcens(?!us)"
)
_PAST = re.compile(r"prior|prev|hist|past|base|\bhx\b|fam|father|mother|parent|before")
_AFFIX = re.compile(rf"{_SPAN}|date|\bto\b|status|stat|event|any|cens(or(ed)?)?|flag|\b[st]\b| ")


def by_name(X: pd.DataFrame) -> Found:
    for name in X.columns:
        if _TELLING.fullmatch(_words(name)):
            yield name, "its name says that it describes the end of follow-up"


def names_an_event(name: str) -> bool:
    """Tell whether a name suggests an event after entry. That alone proves nothing."""
    return bool(_EVENT.search(_words(name))) and not _PAST.search(_words(name))


def named_alike(time: str, status: str) -> bool:
    """Tell whether two names are of one endpoint, as TIMECHD and ANYCHD are, or t2 and d2."""
    if re.fullmatch(r"t(\w{1,2}) [ds]\1", f"{_words(time)} {_words(status)}"):
        return True
    return _AFFIX.sub("", _words(time)) == _AFFIX.sub("", _words(status)) != ""


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name_key(name)).strip()
