"""What holds for every model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import outcomes, people, quick

from hazardformer import InputError, RangeWarning, load
from hazardformer.models import MODELS
from hazardformer.survival.aalen_johansen import AalenJohansenCurve
from hazardformer.survival.outcomes import Outcomes

DATA, NEW, TIMES = people(300), people(60, seed=1), np.linspace(0, 15, 31)


@pytest.fixture(scope="module", params=list(MODELS))
def model(request):
    return quick(request.param).fit(DATA, DATA)


def assert_coherent(model, X):
    times = np.linspace(0, model.time_grid_[-1], 17)
    hazard, risk = model.predict_hazard(X), model.predict_risk(X, times)
    assert hazard.shape == (len(X), len(model.causes_), len(model.time_grid_))
    assert hazard.min() >= 0
    assert hazard.sum(1).max() <= 1 + 1e-12
    assert np.diff(risk).min() >= -1e-15
    np.testing.assert_allclose(risk.sum(1) + model.predict_survival(X, times), 1, atol=1e-12)
    np.testing.assert_allclose(1 - risk[..., -1].sum(1), (1 - hazard.sum(1)).prod(1), atol=1e-12)


def test_predictions_are_probabilities_even_for_extreme_people(model):
    assert_coherent(model, NEW)
    with pytest.warns(RangeWarning, match="Column '(age|marker)' has, in rows? .* far outside"):
        assert_coherent(model, NEW.assign(age=np.linspace(-1e6, 1e6, len(NEW)), marker=1e30))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", MODELS)
def test_awkward_cohorts_give_coherent_predictions(name, seed):
    """Times of 0, heavy ties, a cause with one event, and useless columns."""
    data = people(80, seed).assign(constant=1, empty=np.nan, twin=lambda d: d["age"] * 2)
    data["time"] = data["time"].round(seed % 2).clip(upper=8)
    data.loc[:2, "time"] = 0
    data.loc[3, "event"] = 3
    data["event"] = data["event"].clip(upper=1) if seed == 3 else data["event"]
    assert_coherent(quick(name).fit(data, data), data)


def test_order_and_case_of_columns_do_not_matter(model):
    shuffled = DATA[DATA.columns[::-1]].rename(columns=str.upper)
    np.testing.assert_array_equal(
        clone(model).fit(shuffled, DATA).predict_hazard(NEW),
        model.predict_hazard(NEW[NEW.columns[::-1]]),
    )


def test_a_prediction_does_not_depend_on_the_batch(model):
    alone = [model.predict_hazard(NEW.iloc[[i]]) for i in range(12)]
    np.testing.assert_allclose(np.concatenate(alone), model.predict_hazard(NEW)[:12], atol=1e-6)


def test_the_seed_decides_the_result(model):
    np.testing.assert_array_equal(
        clone(model).fit(DATA, DATA).predict_hazard(NEW), model.predict_hazard(NEW)
    )
    if "random_state" in model.get_params():
        other = clone(model).set_params(random_state=1).fit(DATA, DATA)
        assert not np.allclose(other.predict_hazard(NEW), model.predict_hazard(NEW))


def test_id_time_and_event_are_no_covariates(model):
    assert model.preprocessor_.covariates.names == ["age", "marker", "region", "sex"]


def test_a_saved_model_predicts_the_same(model, tmp_path):
    model.save(tmp_path / "model")
    again = load(tmp_path / "model")
    assert (type(again), again.get_params(), again.causes_) == (
        type(model),
        model.get_params(),
        [1, 2],
    )
    np.testing.assert_array_equal(again.predict_risk(NEW, TIMES), model.predict_risk(NEW, TIMES))


def test_a_conditional_risk_is_what_is_left_over_the_chance_of_getting_there(model):
    since = np.linspace(0, 9, len(NEW))
    risk, then = model.predict_risk(NEW, TIMES), model.predict_risk(NEW, since)
    own = then[np.arange(len(NEW)), :, np.arange(len(NEW))][:, :, None]
    expected = np.maximum(risk - own, 0) / (1 - own.sum(1, keepdims=True))
    np.testing.assert_allclose(model.predict_risk(NEW, TIMES, given=since), expected, atol=1e-10)
    with pytest.raises(InputError, match="outside the follow-up"):
        model.predict_risk(NEW, [5], given=-1)


def test_no_horizon_past_the_follow_up(model):
    with pytest.raises(InputError, match="past the last follow-up"):
        model.predict_risk(NEW, [DATA["time"].max() + 0.01])


@pytest.mark.parametrize("name", MODELS)
def test_heavy_censoring_on_a_coarse_grid_gives_aalen_johansen(name):
    random = np.random.default_rng(0)
    latent = np.column_stack([random.uniform(0, 10, 6000), random.exponential([25, 40], (6000, 2))])
    y, X = (
        outcomes(latent.min(1), latent.argmin(1)),
        pd.DataFrame({"noise": random.normal(size=6000)}),
    )
    model = quick(name, steps=4).fit(X, y)
    life, ends = AalenJohansenCurve(Outcomes.from_frame(y)), model.time_grid_[:-1]
    np.testing.assert_allclose(model.predict_risk(X, ends).mean(0), life.at(ends), rtol=0.06)


def test_scikit_learn_can_search_and_chain(model):
    grid = {f"{type(model).__name__.lower()}__steps": [5, 10]}
    search = GridSearchCV(
        make_pipeline(FunctionTransformer(), clone(model)), grid, cv=2, error_score="raise"
    )
    search.fit(DATA.drop(columns=["time", "event"]), DATA[["time", "event"]])
    assert -0.25 < search.best_score_ < -0.05
