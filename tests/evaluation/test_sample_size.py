"""Riley's criteria, against the examples of their authors' package, pmsampsize."""

import numpy as np
import pytest
from support import people

from hazardformer import check
from hazardformer.evaluation.sample_size import people_needed


@pytest.mark.parametrize(
    ("parameters", "r2", "rate", "shrinkage", "optimism"),
    [
        (30, 0.051, 0.065, 5143, 1039),  # venous thromboembolism, in Riley et al. 2020
        (25, 0.051, 0.065, 4286, 866),
        (25, 0.065, 0.065, 3335, 859),
        (50, 0.051, 0.065, 8572, 1731),
        (25, 0.051, 0.1, 4286, 731),
    ],
)
def test_the_published_examples(parameters, r2, rate, shrinkage, optimism):
    needed = people_needed(parameters, rate, mean_follow_up=2.07, horizon=2, r2=r2)
    assert needed.for_all == needed.shrinkage == shrinkage
    assert needed.optimism == pytest.approx(optimism, abs=1)  # they round the number of events up


def test_the_overall_risk_is_then_known_within_five_points():
    size = people_needed(1, 0.065, 2.07, 2).overall_risk
    for n, is_enough in ((size, True), (size - 1, False)):
        rates = 0.065 + np.array([0, -1.96, 1.96]) * np.sqrt(0.065 / (n * 2.07))
        risk, *limits = 1 - np.exp(-2 * rates)
        assert (abs(limits - risk).max() <= 0.05) == is_enough


def test_check_says_whether_the_cohort_is_large_enough():
    small, large = (check(people(n).drop(columns="marker")) for n in (150, 1500))
    assert "Sample size for 4 predictor parameters" in small  # age, sex, and two for the region
    assert "cause 1: too small. It takes" in small
    assert "cause 1: large enough." in large
