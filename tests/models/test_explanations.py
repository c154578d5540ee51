import numpy as np
import pandas as pd
import pytest
from support import people, quick

from hazardformer import HazardTransformer, InputError, simulate
from hazardformer.common.jobs import Compute
from hazardformer.explanation.importance import find_importance
from hazardformer.models import MODELS, DifferentiableModel

DATA = people(400)
NEW = people(40, seed=1).set_index("id")


@pytest.fixture(
    scope="module", params=[n for n in MODELS if issubclass(MODELS[n], DifferentiableModel)]
)
def model(request):
    return quick(request.param).fit(DATA, DATA)


@pytest.mark.parametrize("given", [None, 3.0, np.linspace(0, 6, len(NEW))])
def test_attributions_sum_to_the_difference_from_the_stated_reference(model, given):
    shares = model.explain(NEW, 2, 7.3, given=given)
    assert list(shares) == ["age", "marker", "region", "sex"]
    assert shares.index.equals(NEW.index)
    person = shares.attrs["reference"]
    assert person["age"] == DATA["age"].median()
    assert person["region"] == DATA["region"].mode()[0]
    own, base = (
        model.predict_risk(X, [7.3], given=given)[:, 1, 0]
        for X in (NEW, pd.DataFrame([person] * len(NEW)))
    )
    np.testing.assert_allclose(shares.sum(axis=1), own - base, rtol=0.01, atol=1e-6)
    np.testing.assert_allclose(shares.attrs["reference_risk"], base, atol=1e-6)
    assert (shares["region"][NEW["region"] == person["region"]] == 0).all()


@pytest.mark.parametrize("name", ["transformer", "deephit", "cox"])
def test_attributions_are_what_walking_the_path_in_small_steps_gives(name):
    """Move one covariate at a time, and add up the changes in the predicted risk."""
    cohort = simulate(600, seed=3)
    X = cohort.X[["x1", "x3"]]
    model = quick(name).fit(X, cohort.y)
    shares = model.explain(X.head(4), "proportional", 20, reference={"X1": 0.1})
    start = np.array([0.1, X["x3"].median()])
    for end, found in zip(X.to_numpy(), shares.to_numpy(), strict=False):
        path = np.linspace(start, end, 401)
        corners = np.column_stack([path[1:, 0], path[:-1, 1]])
        on, off = (
            model.predict_risk(pd.DataFrame(points, columns=X.columns), [20])[:, 2, 0]
            for points in (path, corners)
        )
        walked = [(off - on[:-1]).sum(), (on[1:] - off).sum()]
        np.testing.assert_allclose(found, walked, atol=0.02 * abs(found).sum())


@pytest.mark.parametrize("name", ["transformer", "cox"])
def test_a_measurement_is_one_covariate(name):
    cohort = simulate(200, "markers")
    model = quick(name).fit(cohort.X, cohort.y, cohort.visits, [10, 12])
    visits = cohort.visits[cohort.visits["id"] != 2]
    shares = model.explain(cohort.X.head(9), "after a peak", 8, visits, 11)
    assert list(shares) == ["x1", "x2", "drifting", "flaring", "noise"]
    person = pd.DataFrame([shares.attrs["reference"] | {"id": 1, "visit_time": 11}])
    base = model.predict_risk(person[["id", "x1", "x2"]], [8], person, 11)[0, 0, 0]
    own = model.predict_risk(cohort.X.head(9), [8], visits, 11)[:, 0, 0]
    np.testing.assert_allclose(shares.sum(axis=1), own - base, rtol=0.01, atol=1e-6)


@pytest.fixture(scope="module")
def found():
    cohort = simulate(4000, "irrelevant", seed=5)
    model = HazardTransformer().fit(cohort.X, cohort.y)
    return find_importance({"transformer": model}, cohort, 28, 240, 0, Compute(workers=1))


def test_covariates_with_no_effect_rank_last(found):
    ranked = found.importance.groupby("cause")["covariate"].agg(list)
    assert set(ranked["delayed"][:2]) == {"x3", "x12"}
    assert set(ranked["early"][:2]) == {"x7", "x18"}


def test_an_effect_that_reverses_is_shown_to(found):
    """The true log hazard ratio of x7 follows cos(t / 8), which changes sign at step 12.6."""
    own = found.effects.query("cause == 'early' and covariate == 'x7'")
    assert (own.query("time < 9")["hazard_ratio"] > 1.5).all()
    assert (own.query("time > 17")["hazard_ratio"] < 0.7).all()


def test_a_person_is_plotted_with_their_own_risk_and_shares(model):
    figure = model.plot(NEW.iloc[[0]], 8)
    risk, shares = model.predict_risk(NEW[:1], [8])[0, 0, 0], model.explain(NEW[:1], 1, 8)
    hazards, risks, bars = figure.axes[:3]
    assert len(figure.axes) == 6
    assert risks.lines[0].get_ydata()[-1] == pytest.approx(risk)
    drawn = sum(bar.get_width() for bar in bars.patches)
    assert drawn == pytest.approx(100 * shares.sum().sum(), abs=0.05)  # no bar may read as 0.0
    banded = model.name in ("transformer", "cox", "fine_gray")
    assert len(hazards.collections) == len(risks.collections) == banded


def test_a_wrong_cause_reference_or_number_of_people_is_named(model):
    with pytest.raises(InputError, match=r"no cause 'death'\. Choose from 1, 2"):
        model.explain(NEW, "death", 5)
    with pytest.raises(InputError, match="'weight', which the model does not use"):
        model.explain(NEW, 1, 5, reference={"weight": 70})
    with pytest.raises(InputError, match="one person"):
        model.plot(NEW)
