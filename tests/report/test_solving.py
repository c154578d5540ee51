"""A reader who combines what is shared finds no hidden count, and nobody's own value."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from support import people

from hazardformer import CauseSpecificCox, read_cohort
from hazardformer.common.labels import StudyLabels
from hazardformer.common.privacy import to_hide
from hazardformer.disclosure.shared_cohort import share_characteristics, share_sample_size
from hazardformer.disclosure.shared_counts import as_range
from hazardformer.disclosure.shared_equations import share_equations
from hazardformer.disclosure.shared_incidence import share_incidence, share_risk_groups
from hazardformer.disclosure.shared_scores import share_curves
from hazardformer.evaluation.assessment import Evaluation, assess
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks
from hazardformer.survival.outcomes import Outcomes

SMALLEST = 5
LABELS = StudyLabels()


def assessed(data, times):
    """Score risks that go with age, with every time as a horizon."""
    times = np.asarray(times, float)
    risk = np.outer(data["age"].rank(pct=True, method="first"), times / 40)[:, None].repeat(2, 1)
    options = Evaluation(
        horizons=[], intervals="influence", margin=0.01, attribution_people=0, fold=None
    )
    risks = Risks({"age": risk}, [1, 2], times)
    return assess(data[["time", "event"]], risks, times, Refitting(), options, 0)


def solved_cells(table, hidden):
    """Return the hidden cells that can have only one value, given all rows' and columns' totals."""
    rows, columns = np.nonzero(hidden)
    sums = np.array([own == line for own in (rows, columns) for line in np.unique(own)], float)
    solved = []
    for cell, objective in enumerate(np.eye(len(rows))):
        lowest, highest = (
            sign * linprog(sign * objective, A_eq=sums, b_eq=sums @ table[hidden]).fun
            for sign in (1, -1)
        )
        if highest - lowest < 0.5:
            solved.append((rows[cell], columns[cell]))
    return solved


def test_linear_programming_finds_no_hidden_cell():
    # Two blocks of small cells, and one more cell that alone links them.
    linked = np.array([[1, 2, 3, 40], [2, 1, 50, 60], [70, 80, 1, 2], [90, 30, 2, 1]])
    assert solved_cells(linked, linked < SMALLEST) == [(0, 2)]
    random = np.random.default_rng(0)
    for table in [linked, *random.poisson(random.lognormal(2.6, 1, (15, 6, 4)))]:
        hidden = to_hide(table, SMALLEST)
        assert hidden[(table > 0) & (table < SMALLEST)].all()
        assert not solved_cells(table, hidden)


def test_two_figures_together_give_no_hidden_number_at_risk():
    stars = 0
    for seed in range(8):
        data = people(90, seed)
        found = assessed(data, [12])
        whole = share_incidence(Outcomes.from_frame(data), LABELS).since_entry
        groups = share_risk_groups(found, "age", LABELS).panels[1]
        totals = {} if whole.is_rounded else dict(zip(whole.marks, whole.at_risk[0], strict=True))
        for mark, *shown in zip(groups.marks, *groups.at_risk, strict=True):
            ranges = [range(10) if n is None else range(n - 5, n + 6) for n in shown]
            total = totals.get(mark)
            possible = np.array([own for own in product(*ranges) if total in (None, sum(own))])
            assert (data["time"] >= mark).sum() in possible.sum(axis=1)
            assert total is not None or np.ptp(possible.sum(axis=1)) >= SMALLEST
            for count, options in zip(shown, possible.T, strict=True):
                stars += count is None
                assert count is not None or not set(options) <= set(range(1, SMALLEST))
    assert stars > 10


@pytest.mark.parametrize("plain", [False, True])
def test_the_equation_and_the_quartiles_do_not_give_the_lowest_or_highest_value(plain):
    data = people(600)[["time", "event"]]
    data["sbp"] = (80 + np.random.default_rng(0).lognormal(3.7, 0.5, 600)).round(1)
    cohort = read_cohort(data)
    model = CauseSpecificCox(plain=plain).fit(cohort.X, cohort.y)
    (equation,) = share_equations({"cox": model}, cohort, [5], SMALLEST)
    quartiles = share_characteristics("", cohort.X, cohort.outcomes, SMALLEST).rows[0].cells[0]
    assert {"power", "log"} & set(equation.terms["form"])
    terms = equation.terms
    lowest, highest = terms["lowest"].min(), terms["highest"].max()
    guesses = [
        *terms["origin"].dropna() + (quartiles.upper - quartiles.lower) / 4,
        *equation.ranges["sbp"],
        lowest,
        highest,
        (2 * highest + lowest) / 3,  # the limit lies half a range above the highest value
    ]
    for secret in (data["sbp"].min(), data["sbp"].max()):
        assert abs(np.array(guesses) - secret).min() > 0.1


def test_the_baseline_does_not_count_a_few_events_on_the_first_day():
    data = people(600)[["time", "event", "age"]].query("time > 0")
    data.loc[:2, ["time", "event"]] = 0, 1
    models = {"cox": CauseSpecificCox(penalty=0).fit(data, data)}
    for smallest, is_counted in ((3, True), (4, False)):
        (equation,) = share_equations(models, read_cohort(data), [5], smallest)
        assert equation.baseline.query("time == 0")["cumulative_hazard"].any() == is_counted


def test_the_people_needed_do_not_split_two_outcomes_that_are_counted_together():
    y = Outcomes(np.arange(1.0, 101), np.repeat([0, 1, 2, 3], [50, 30, 18, 2]), [1, 2, 3])
    assert list(share_sample_size(y, 4, 50, SMALLEST).numbers.needed) == [1]


def test_a_roc_curve_has_the_area_in_the_table_or_is_not_drawn():
    drawn = []
    for size in (80, 150, 1500):
        found = assessed(people(size), [2, 10])
        curves = share_curves(found, "age", LABELS).roc
        aucs = found.scores.metrics.query("metric == 'auc'").set_index(["cause", "time"])["value"]
        for key, curve in curves.groupby(["cause", "time"], observed=True):
            area = np.trapezoid(curve["sensitivity"], curve["false_positive_rate"])
            assert area == pytest.approx(aucs[key], abs=0.015)
        drawn.append(len(pd.unique(curves["cause"].astype(str) + curves["time"].astype(str))))
    assert drawn[0] < drawn[-1] == 4


def test_a_range_of_events_and_their_total_single_out_no_small_count():
    for total in range(SMALLEST, 60):
        counts = {}
        for count in range(1, total):
            counts.setdefault(as_range(count, SMALLEST, total), []).append(count)
        for text, possible in counts.items():
            low, high = map(int, text.split(" to "))
            assert low <= min(possible) <= max(possible) <= high
            assert len(possible) > 1 or min(possible[0], total - possible[0]) >= SMALLEST
