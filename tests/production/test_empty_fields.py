"""A field that is left empty on the form is averaged over, and is not a missing value."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT, quick

from hazardformer import load, simulate
from hazardformer.production.calculator.likely_values import likely_values
from hazardformer.production.serving.empty_fields import averaged_risks
from hazardformer.production.serving.people import CheckedPeople
from hazardformer.production.serving.result import PageRequest, person_result

HORIZON = np.array([5.0])
MAN = {"age": 70, "bmi": 25.4, "smokes": 0, "region": "north"}


def covariates(n, random):
    return pd.DataFrame(
        {
            "age": random.normal(65, 8, n),
            "bmi": 18 + random.gamma(4, 2, n),
            "smokes": random.binomial(1, 0.25, n),
            "region": random.choice(["north", "south", "west"], n, p=[0.6, 0.3, 0.1]),
        }
    )


def rate(X):
    effects = 0.04 * (X["age"] - 65) + 0.08 * (X["bmi"] - 26) + 0.6 * X["smokes"]
    return 0.03 * np.exp(effects + 0.5 * (X["region"] == "south"))


def true_risk(X):
    return 1 - np.exp(-HORIZON[0] * rate(X).to_numpy())


@pytest.fixture(scope="module")
def model():
    """In the study, 5% were too ill to be weighed, and they had four times the hazard."""
    random = np.random.default_rng(0)
    X = covariates(8000, random)
    too_ill = random.uniform(size=len(X)) < 0.05
    time = random.exponential(1 / (rate(X) * np.where(too_ill, 4, 1)))
    y = pd.DataFrame({"time": time.clip(max=10), "event": (time < 10).astype(int)})
    return quick("cox").fit(X.assign(bmi=X["bmi"].mask(too_ill)), y)


def on_the_form(model, person):
    """Return the risk and its limits."""
    return averaged_risks(
        CheckedPeople.read(model, [person], HORIZON.tolist(), None), HORIZON
    ).ravel()


@pytest.mark.parametrize("empty", [["bmi"], ["smokes"], ["region"], ["age", "bmi", "smokes"]])
def test_the_risk_is_the_true_mean_over_the_empty_fields(model, empty):
    known = {name: value for name, value in MAN.items() if name not in empty}
    truth = true_risk(covariates(100_000, np.random.default_rng(1)).assign(**known))
    risk, _, _ = on_the_form(model, known)
    assert risk == pytest.approx(truth.mean(), abs=0.015)


def test_a_missing_value_in_a_file_still_means_what_it_did_in_the_study(model):
    unweighed = MAN | {"bmi": None}
    in_a_file = model.predict_risk(pd.DataFrame([unweighed]), HORIZON).item()
    assert in_a_file > 2 * on_the_form(model, unweighed)[0]


@pytest.mark.parametrize("empty", [["bmi"], ["age", "region", "smokes"]])
def test_the_interval_covers_the_risk_that_the_full_form_would_have(model, empty):
    known = {name: value for name, value in MAN.items() if name not in empty}
    truth = true_risk(covariates(100_000, np.random.default_rng(1)).assign(**known))
    _, lower, upper = on_the_form(model, known)
    assert 0.9 <= np.mean((lower <= truth) & (truth <= upper)) <= 0.98


def test_a_full_form_gets_the_models_own_risk_and_limits(model):
    X = pd.DataFrame([MAN])
    expected = [model.predict_risk(X, HORIZON), *model.predict_risk_interval(X, HORIZON)]
    np.testing.assert_allclose(on_the_form(model, MAN), np.ravel(expected))


def test_an_empty_field_has_no_share_in_the_risk(model):
    person = MAN | {"bmi": None, "smokes": None}
    result = person_result(model, PageRequest(person=person, times=[5]))
    shares = dict(result["shares"])
    typical = model.preprocessor_.reference({})
    filled = MAN | {name: typical[name] for name in ("bmi", "smokes")}
    risks = model.predict_risk(pd.DataFrame([typical, filled]), [5]).ravel()
    assert shares["bmi"] == shares["smokes"] == [0]
    assert result["typical"][0] == pytest.approx(risks[0], abs=1e-4)
    assert np.sum(list(shares.values())) == pytest.approx(risks[1] - risks[0], abs=1e-4)


def test_likely_values_follow_a_skewed_column(model):
    quantiles = np.array([0.025, 0.1, 0.5, 0.9, 0.975])
    bmi = next(column for column in model.preprocessor_.columns if column.name == "bmi")
    expected = stats.gamma(4, 18, 2).ppf(quantiles)
    np.testing.assert_allclose(likely_values(bmi, quantiles), expected, rtol=0.05)


@pytest.mark.parametrize("folder", ["format_1/cox", "format_2/plain/cox"])
def test_a_model_of_an_old_format_takes_an_empty_form(folder):
    model = load(ROOT / "tests/models" / folder)
    landmark = min(model.preprocessor_.landmarks, default=None)
    person = CheckedPeople.read(model, [{}], [], landmark)
    risks = averaged_risks(person, person.horizons)
    assert 0 < risks.min() <= risks.max() < 1
    for column in model.preprocessor_.columns:
        if column.kind == "number" and not column.binary:
            low, median, high = likely_values(column, np.array([0.1, 0.5, 0.9]))
            assert column.low <= low < column.fill < high <= column.high
            assert median == pytest.approx(column.fill, abs=(high - low) / 5)


def test_a_measurement_that_no_visit_has_is_averaged_over():
    drawn = simulate(600, "markers")
    model = quick("cox").fit(drawn.X, drawn.y, drawn.visits, 10)
    first, *others = model.preprocessor_.measurements.names
    covariates = drawn.X.iloc[0].to_dict()
    widths = []
    for visits in ([], [{first: 0}], [dict.fromkeys([first, *others], 0)]):
        record = covariates | {"visits": [visit | {"visit_time": 10} for visit in visits]}
        _, lower, upper = averaged_risks(CheckedPeople.read(model, [record], [5], 10), HORIZON)
        widths.append((upper - lower).sum())
    assert widths[0] > widths[1] > widths[2]


def test_a_rare_group_with_very_high_values_counts_for_its_share():
    random = np.random.default_rng(0)
    is_high = random.uniform(size=6000) < 0.04
    marker = np.where(is_high, 300, 8) * random.lognormal(0, 0.2, len(is_high))
    hazard = np.where(is_high, 0.4, 0.01)
    time = random.exponential(1 / hazard)
    y = pd.DataFrame({"time": time.clip(max=10), "event": (time < 10).astype(int)})
    model = quick("cox").fit(pd.DataFrame({"marker": marker}), y)
    risk, _, upper = on_the_form(model, {})
    assert risk == pytest.approx(np.mean(1 - np.exp(-5 * hazard)), abs=0.01)
    assert upper > 0.7
