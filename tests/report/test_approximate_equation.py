"""The page says when disclosure control has moved an equation's risks."""

import pytest
from support import people

from hazardformer import CauseSpecificCox, read_cohort
from hazardformer.disclosure.shared_equations import share_equations


@pytest.mark.parametrize(
    ("size", "smallest", "approximate"), [(100, 10, True), (100, 1, False), (5000, 10, False)]
)
def test_only_a_baseline_with_few_events_is_approximate(size, smallest, approximate):
    cohort = read_cohort(people(size))
    model = CauseSpecificCox().fit(cohort.X, cohort.y)
    (equation,) = share_equations({"cox": model}, cohort, [10.0], smallest)
    assert equation.is_approximate is approximate
