"""Signs of sampling weights, as in a survey or a case-cohort study."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.suspects import Suspects, squashed
from hazardformer.cohort.findings import Answer, Finding
from hazardformer.cohort.layout import INVERSE
from hazardformer.cohort.option_text import option
from hazardformer.cohort.rules import WeightRules

_OTHERS_SHOWN = 3
_DECILE_RANGE = 2.56  # standard deviations from a normal distribution's 10th to its 90th percentile
_OTHERWISE = "Otherwise the risks are those of the sample, and not of the population."


@dataclass(frozen=True)
class _SamplingColumns:
    """Columns of `weights`, of `probabilities` of being sampled, and that mark a `subcohort`.

    The `sample_only` ones among the last mark all non-cases: the file lacks the rest of the cohort.
    """

    weights: list[str]
    probabilities: list[str]
    subcohort: list[str]
    sample_only: list[str]

    @classmethod
    def of(cls, suspects: Suspects) -> Self:
        numbers = suspects.numbers
        cases = suspects.sampled_y["event"] != 0
        weights = [name for name in numbers if _is_weight(numbers[name], cases, numbers)]
        weights.sort(key=lambda name: not WeightRules.SAMPLING_NAME.fullmatch(squashed(name)))
        probabilities = [name for name in numbers if _is_probability(numbers[name], cases)]
        subcohort = [n for n in numbers if WeightRules.SUBCOHORT_NAME.fullmatch(squashed(n))]
        sample_only = [name for name in subcohort if numbers[name][~cases].nunique() == 1]
        return cls(weights, probabilities, subcohort, sample_only)


def is_named_like_sampling(name: str) -> bool:
    """Tell whether these checks need a column, by its name."""
    key = squashed(name)
    return _is_named_like_weights(key) or bool(WeightRules.SUBCOHORT_NAME.fullmatch(key))


def check_weights(suspects: Suspects) -> Finding | None:
    """Ask about a column of weights, unless one is named."""
    layout = suspects.layout
    if layout.weight:
        return None
    found = _SamplingColumns.of(suspects)
    if found.weights:
        return _unnamed_weights(suspects, found.weights)
    if found.probabilities and found.sample_only == found.subcohort:
        inverse = INVERSE + found.probabilities[0]
        return Finding(
            f"Column {found.probabilities[0]!r} looks like each person's probability of being "
            f"sampled. Use its inverse as the weight ({option('weight', inverse)}). {_OTHERWISE} "
            f"If it is a covariate, give {option('keep', found.probabilities)}.",
            {"weight": inverse},
        )
    if found.sample_only:
        return Finding(
            f"Column {found.sample_only[0]!r} shows that this is a case-cohort sample. Without "
            "weights, its risks are far too high. Add a column of weights, and name it (--weight). "
            "The weight is 1 for cases. For the others, it is the size of the cohort divided by "
            "the size of the subcohort.",
            {"exclude": [*layout.exclude, *found.sample_only]},
            likely=False,
        )
    return None


def sampling_columns(suspects: Suspects) -> dict[str, str]:
    """Return the other columns that describe the sampling, each with the reason not to use it."""
    found = _SamplingColumns.of(suspects)
    names = []
    if suspects.layout.weight:
        names = [*found.weights, *found.probabilities, *found.sample_only]
    elif found.probabilities:  # the file holds the whole cohort, and marks a sample of it
        names = [*found.probabilities, *found.subcohort]
    return dict.fromkeys(names, "it describes the sampling (--keep makes it a covariate)")


def _unnamed_weights(suspects: Suspects, names: list[str]) -> Finding:
    first, *others = names
    subject = f"Column {first!r}"
    if others:
        subject += f" (or one of {', '.join(map(repr, others[:_OTHERS_SHOWN]))})"
    weights = suspects.numbers[first]
    alternatives: list[Answer] = []
    # Under a plain name, these could well be counts of people, or the weights of an organ.
    if not (
        WeightRules.SAMPLING_NAME.fullmatch(squashed(first))
        or _is_case_cohort_weight(weights, suspects.sampled_y["event"] != 0)
    ):
        if (weights % 1 == 0).all():
            alternatives.append({"count": first})
        alternatives.append({"keep": [*suspects.layout.keep, *names]})
    return Finding(
        f"{subject} looks like the sampling weights of a survey or a case-cohort study. Name it "
        f"({option('weight', first)}). {_OTHERWISE} If it is a covariate, such as body weight, "
        f"give {option('keep', names)}.",
        {"weight": first},
        alternatives=alternatives,
    )


def _is_named_like_weights(key: str) -> bool:
    return bool(WeightRules.SAMPLING_NAME.fullmatch(key) or WeightRules.PLAIN_NAME.fullmatch(key))


def _is_case_cohort_weight(weight: pd.Series, cases: pd.Series) -> bool:
    """Tell whether each case counts once, and each of the others for several people."""
    others = weight[~cases]
    no_codes = (others % 1 > 0).any() or others.min() > WeightRules.LARGEST_STATUS_CODE
    return bool(cases.any() and (weight[cases] == 1).all() and (others > 1).all() and no_codes)


def _is_probability(column: pd.Series, cases: pd.Series) -> bool:
    """Tell a probability of being sampled: it has few values, and all cases have the highest."""
    if not ((column > 0) & (column <= 1)).all():
        return False
    highest = column == column.max()
    return bool(
        cases.sum() >= WeightRules.FEWEST_CASES
        and highest[cases].all()
        and highest[~cases].mean() < WeightRules.HIGHEST_AMONG_OTHERS
        and column.nunique() <= WeightRules.MOST_STRATA
    )


def _is_weight(column: pd.Series, cases: pd.Series, others: pd.DataFrame) -> bool:
    key = squashed(column.name)
    positive = column[column > 0]
    if (
        (column < 0).mean() > WeightRules.NEGATIVE_SHARE
        or len(positive) < WeightRules.FEWEST_POSITIVE
        or positive.nunique() == 1
    ):
        return False
    if _is_case_cohort_weight(column, cases) or WeightRules.SAMPLING_NAME.fullmatch(key):
        return True
    mostly_positive = len(positive) >= len(column) / 2
    if not (_is_named_like_weights(key) and mostly_positive):
        return False
    most_strata = min(WeightRules.MOST_STRATA, len(positive) / WeightRules.PEOPLE_IN_A_STRATUM)
    return positive.nunique() <= most_strata or not _fits_a_body(positive, others)


def _fits_a_body(values: pd.Series, others: pd.DataFrame) -> bool:
    """Tell whether these could be the weights of babies, children or adults, in kg, lb or g."""
    low, median, high = values.quantile([0.1, 0.5, 0.9])
    lightest, heaviest = WeightRules.BODY_MEDIAN
    if not lightest <= median <= heaviest:
        return False
    if np.log(high / low) / _DECILE_RANGE <= WeightRules.BODY_SPREAD:
        return True
    sizes = others[[name for name in others if not _is_named_like_weights(squashed(name))]]
    return bool((sizes.corrwith(values, method="spearman") > WeightRules.BODY_CORRELATION).any())
