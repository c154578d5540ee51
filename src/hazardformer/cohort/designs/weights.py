"""Signs of sampling weights, as in a survey or a case-cohort study."""

import re

import numpy as np
import pandas as pd

from hazardformer.cohort.designs.suspects import Suspects, squashed
from hazardformer.cohort.layout import INVERSE
from hazardformer.cohort.questions import Question, option
from hazardformer.io.text import name_key

_WEIGHT = r"(weights?|wgh?ts?|wts?)"
_PLAIN = re.compile(rf"{_WEIGHT}|w")
_OF_A_SAMPLE = re.compile(
    rf"(survey|svy|sampl?(e|ing)?|design|p|prob|ip|invprob|final|analysis|cc|casecohort|subcohort"
    rf"|per|person|pop|hh|household|long|cross|rep|strat[a-z]*){_WEIGHT}\d*"
    rf"|{_WEIGHT}(survey|sampl[a-z]*|design|final|cc|mec\w*|int\w*|fa\w*|resp\w*)"
    r"|ip[sct]?w|sampw|pw|r\d+wtresp|(expansion|raking|grossing)(factor)?|llcpwt"
)
_OF_A_BODY = re.compile(
    r"birth|body|^b(wt|weight)|kg|lbs?|gram|g$|loss|gain|change|diff|over|under|cat|group|class"
    r"|time|tumou?r|spec(imen)?w|organ|gland|prostate|graft|placenta|heart|liver|dry|ideal|drg"
)
_CHANCE = re.compile(r"(sampl?(e|ing)?|incl(usion)?|sel(ection)?)(prob[a-z]*|frac[a-z]*|p)|pi")
_SUBCOHORT = re.compile(r"(in)?(subco(h|hort)?|ph(ase)?2)")


def is_named(name: str) -> bool:
    key = squashed(name)
    return _may_be_weights(key) or bool(_SUBCOHORT.fullmatch(key) or _CHANCE.fullmatch(key))


def check(suspects: Suspects) -> dict[str, str]:
    """Ask about a column of weights. Once one is named, return the others of the sampling."""
    numbers, cases = suspects.numbers, suspects.outcomes["event"] != 0
    found = [str(n) for n, column in numbers.items() if _is_weight(column, cases, numbers)]
    found.sort(key=lambda name: not _OF_A_SAMPLE.fullmatch(squashed(name)))
    chances = [str(name) for name, column in numbers.items() if _is_chance(column, cases)]
    marks = [str(name) for name in numbers if _SUBCOHORT.fullmatch(squashed(name))]
    flags = [name for name in marks if numbers[name][~cases].nunique() == 1]
    keep, why = suspects.layout.keep, "it describes the sampling (--keep uses it)"
    if suspects.layout.weight:
        return dict.fromkeys([*found, *chances, *flags], why)
    if found:
        others = f" (or one of {', '.join(map(repr, found[1:4]))})" * (len(found) > 1)
        raise Question(
            f"Column {found[0]!r}{others} looks like sampling weights, as of a survey or a "
            f"case-cohort study. Name it ({option('weight', found[0])}), or the risks are those of "
            "the sample and not of the population. If it is a covariate, such as body weight, give "
            f"{option('keep', found)}.",
            others=[] if _is_plain(numbers[found[0]], cases) else [{"keep": [*keep, *found]}],
            weight=found[0],
        )
    if chances and flags == marks:  # or else the file holds the whole cohort
        raise Question(
            f"Column {chances[0]!r} looks like each person's chance of being sampled. Weigh by its "
            f"inverse ({option('weight', INVERSE + chances[0])}), or the risks are those of the "
            f"sample and not of the population. If it is a covariate, give "
            f"{option('keep', chances)}.",
            weight=INVERSE + chances[0],
        )
    if flags:
        raise Question(
            f"By column {flags[0]!r} this is a case-cohort sample, whose risks are far too high "
            "without weights. Add a column that is 1 for cases, and for the others the size of the "
            "cohort over that of the subcohort, and name it (--weight).",
            likely=False,
            exclude=[*suspects.layout.exclude, *flags],
        )
    return dict.fromkeys([*chances, *marks] if chances else [], why)


def _may_be_weights(key: str) -> bool:
    named = key == "w" or re.search(rf"weight|^{_WEIGHT}|{_WEIGHT}\d*$", key)
    return bool(_OF_A_SAMPLE.fullmatch(key) or (named and not _OF_A_BODY.search(key)))


def _is_plain(column: pd.Series, cases: pd.Series) -> bool:
    """Tell whether weights could hardly be anything else, such as the weight of an organ."""
    named = _PLAIN.fullmatch(key := squashed(column.name)) or _OF_A_SAMPLE.match(key)
    return bool(named) or _takes_every_case(column, cases)


def _takes_every_case(weight: pd.Series, cases: pd.Series) -> bool:
    """Tell whether each case counts once and each of the others for several, as in case-cohort.

    Small whole numbers are rather the codes of a status.
    """
    others = weight[~cases]
    several = (others > 1).all() and ((others % 1 > 0).any() or others.min() > 3)
    return bool(cases.any() and (weight[cases] == 1).all() and several)


def _is_chance(column: pd.Series, cases: pd.Series) -> bool:
    """Tell a chance of being sampled by its name, or by all cases' having the highest of a few."""
    if not ((column > 0) & (column <= 1)).all():
        return False
    highest = column == column.max()
    favours_cases = cases.sum() >= 20 and highest[cases].all() and highest[~cases].mean() < 0.5
    return bool(
        _CHANCE.fullmatch(squashed(column.name)) or (favours_cases and column.nunique() <= 12)
    )


def _is_weight(column: pd.Series, cases: pd.Series, others: pd.DataFrame) -> bool:
    key, values = squashed(column.name), column[column > 0]
    if (column < 0).mean() > 0.02 or len(values) < 10 or values.nunique() < 2:
        return False
    if _takes_every_case(column, cases) or _OF_A_SAMPLE.fullmatch(key):
        return True
    if not _may_be_weights(key) or len(values) < len(column) / 2:
        return False
    if values.nunique() <= min(12, len(values) / 8):
        return bool(_PLAIN.fullmatch(key) or (values % 1).any())
    return key != "w" and not _fits_a_body(values, others)


def _fits_a_body(values: pd.Series, others: pd.DataFrame) -> bool:
    """Tell whether these could be the weights of babies, children or adults, in kg, lb or g."""
    for name, other in others.items():
        sized = re.search(r"height|\bht\b|bmi|\bage\b", name_key(name))
        if sized and values.corr(other, method="spearman") > (0.6 if sized[0] == "age" else 0.3):
            return True
    low, middle, high = values.quantile([0.1, 0.5, 0.9])
    spread = np.log(high / low) / 2.56  # the standard deviation of the logarithm
    usual = 1.8 <= middle <= 300 or (700 <= middle <= 4500 and high < 5000)
    return usual and spread <= (0.6 if 10 <= middle <= 45 else 0.4)
