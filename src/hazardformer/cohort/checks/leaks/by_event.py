"""Columns that tell who had an event.

A strong predictor does so too, but it acts through the hazard. The cases that it marks come early,
and the people whom it marks are censored like anyone else while they are at risk.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import betainc, pdtr
from scipy.stats import kendalltau

from hazardformer.cohort.checks.leaks.leak_sample import Leaks, LeakSample, go_together
from hazardformer.cohort.rules import LeakRules as Rules


def leaks_of_the_event(sample: LeakSample) -> Leaks:
    """Yield the columns in which some values go too closely with an event."""
    groups = {"an event": sample.event > 0}
    if len(sample.labels) > 2:
        groups |= {f"event {own}": sample.event == k for k, own in enumerate(sample.labels) if k}
    for name, column in sample.columns.items():
        values, codes = np.unique(column, return_inverse=True)
        filled = ~np.isnan(values)
        for outcome, case in groups.items():
            # For each value, how many of the cohort's cases have it, and how many other people.
            people = np.array([np.bincount(codes, sample.weight * own) for own in (case, ~case)])
            if not people.any(axis=1).all():
                continue
            for text, marks, score in _signs(people, filled, name in sample.categories):
                if _is_leak(sample, case, people, codes, marks, score):
                    yield name, f"{text} mainly for people with {outcome}"
                    break


def _signs(
    people: np.ndarray, filled: np.ndarray, is_category: bool
) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
    """Yield sets of values to try, each with the score that a real predictor would act by."""
    place = np.arange(len(filled))
    excess = filled * (people[0] / people[0].sum() - people[1] / people[1].sum())
    yield "it is filled", filled, None
    yield "it is empty", ~filled, None
    unusual = filled & (place != (filled * people.sum(axis=0)).argmax())
    for marks in (unusual, place == excess.argmax()):
        yield "some of its values occur", marks, marks
    if not is_category:
        yield "its high values occur", filled & (place > excess.cumsum().argmin()), place
        yield "its low values occur", filled & (place <= excess.cumsum().argmax()), -place
    elif len(place) <= Rules.FEW_VALUES:
        yield "some of its values occur", excess > 0, excess > 0


def _is_leak(
    sample: LeakSample,
    case: np.ndarray,
    people: np.ndarray,
    codes: np.ndarray,
    marks: np.ndarray,
    score: np.ndarray | None,
) -> bool:
    cases, others = people @ marks
    of_cases, of_others = (people @ marks) / people.sum(axis=1)
    excess = of_cases - of_others
    confined = others < Rules.STRAY * cases and of_others < Rules.STRAY * of_cases
    if score is None:  # being missing is seldom a strong predictor
        suspect = confined or excess > Rules.EXCESS_OF_MISSING
    else:
        suspect = (confined and of_cases > Rules.COVER) or (
            excess > Rules.EXCESS and cases > others
        )
    marked = marks[codes]
    if not (suspect and go_together(marked, case) and _has_higher_hazard(sample, case, marked)):
        return False
    # If hardly anyone stays event-free, a real predictor can single them out too.
    if score is None or (
        excess > Rules.EXCESS_BEYOND_PREDICTORS and (~case).sum() >= Rules.FEWEST_CASES
    ):
        return True
    return not _acts_as_a_predictor(sample, case, marked, score[codes])


def _has_higher_hazard(sample: LeakSample, case: np.ndarray, marked: np.ndarray) -> bool:
    """Early entrants also have more events, but only because they are followed for longer."""
    observed = np.bincount(marked, sample.weight * case, 2)
    expected = np.bincount(marked, sample.weight * sample.expected(case), 2)
    rest, own = np.bincount(marked[case], minlength=2)
    p_value = betainc(own, rest + 1, expected[1] / expected.sum())  # the binomial's upper tail
    higher = observed[1] * expected[0] >= Rules.HAZARD_RATIO * observed[0] * expected[1]
    return bool(higher and p_value < Rules.HAZARD_LEVEL)


def _acts_as_a_predictor(
    sample: LeakSample, case: np.ndarray, marked: np.ndarray, score: np.ndarray
) -> bool:
    earlier = kendalltau(score[case], sample.time[case], alternative="less")
    if not earlier.pvalue < Rules.EARLIER_LEVEL:
        return False
    # A case is not at risk of another ending at its own time, which matters with waves.
    expected = sample.expected(~case, before=case)[marked] @ sample.weight[marked]
    expected /= sample.weight[~case].mean()
    observed = (marked & ~case).sum()
    return bool(observed > Rules.STRAY * expected or pdtr(observed, expected) > Rules.LEVEL)
