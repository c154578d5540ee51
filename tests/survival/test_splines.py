"""Restricted cubic splines, against SciPy's natural splines."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from hazardformer.survival.splines import affordable_knots, nonlinear_terms, spline_knots


def test_the_terms_span_the_natural_spline_and_its_linear_tails():
    knots = np.array([1.0, 2.0, 4.5, 5.0, 9.0])
    natural = CubicSpline(knots, [0, 3, -1, 2, 1], bc_type="natural")
    x = np.linspace(-5, 30, 200)
    inside = x.clip(knots[0], knots[-1])
    expected = natural(inside) + natural(inside, 1) * (x - inside)
    design = np.column_stack([np.ones(len(x)), x, nonlinear_terms(x, knots)])
    assert design @ np.linalg.lstsq(design, expected)[0] == pytest.approx(expected, abs=1e-8)


def test_knots_lie_at_harrells_quantiles_whatever_the_outliers():
    values = np.append(np.arange(1.0, 1000), [1e9, np.nan])
    assert spline_knots(values, 5) == pytest.approx([50, 275, 500, 725, 950], abs=1)
    assert spline_knots(values, 3) == pytest.approx([100, 500, 900], abs=1)
    assert spline_knots(np.append(np.arange(14.0), 1e9), 5).max() < 14


def test_ties_move_the_knots_or_leave_a_straight_line():
    assert len(spline_knots(np.append(np.zeros(900), np.arange(1.0, 101)), 4)) == 4
    binary = np.repeat([0.0, 1.0], 50)
    assert nonlinear_terms(binary, spline_knots(binary, 5)).shape == (100, 0)


def test_the_events_decide_the_number_of_knots():
    assert [affordable_knots(events, 3, 2) for events in (20, 49, 50, 70, 9000)] == [0, 0, 3, 4, 5]
