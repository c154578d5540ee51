"""The estimators inside scikit-learn's tools, and inside someone else's program."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import torch
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import people, quick

from hazardformer import CauseSpecificCox, FitError, InputError, load, simulate
from hazardformer.common.compiled import compiled
from hazardformer.preprocessing.training_set import prepare

DATA = people(300)
X, Y = DATA[["age", "marker", "sex", "region"]].astype({"age": float}), DATA[["time", "event"]]
NUMBERS = X[["age", "marker"]].fillna(1).to_numpy()


@pytest.fixture(scope="module")
def model():
    return CauseSpecificCox().fit(X, Y)


def test_predict_gives_the_risks_by_the_last_horizon(model):
    np.testing.assert_array_equal(model.predict(X), model.predict_risk(X, model.horizons_)[..., -1])
    assert (model.n_features_in_, list(model.feature_names_in_)) == (4, list(X))


def test_scikit_learn_can_chain_cross_validate_and_inspect(model):
    coded = make_column_transformer((OneHotEncoder(), ["sex", "region"]), sparse_threshold=1)
    assert make_pipeline(coded, CauseSpecificCox()).fit(X, Y).predict(X).shape == (300, 2)
    held_out = cross_val_predict(CauseSpecificCox(horizon=8), X, Y, cv=KFold(2))
    np.testing.assert_array_equal(
        held_out[150:], quick("cox", horizon=8).fit(X[:150], Y[:150]).predict(X[150:])
    )
    found = partial_dependence(model, X, ["age"], custom_values={"age": [60.0, 80.0]})["average"]
    np.testing.assert_allclose(found[:, 1], model.predict(X.assign(age=80)).mean(0))


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_scores_with_the_visits(routing):
    cohort = simulate(200, "markers")
    X, y, visits = cohort.X, cohort.y, cohort.visits
    search = GridSearchCV(quick("cox"), {"penalty": [1e6, 10]}, cv=KFold(2), error_score="raise")
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(X, y, visits=visits, landmark=8)
    half = quick("cox", penalty=10).fit(X[100:], y[100:], visits, 8)
    expected = half.score(X[:100], y[:100], visits=visits)
    assert search.cv_results_["split0_test_score"][1] == expected
    for fitted in (half, search.best_estimator_):
        with pytest.raises(InputError, match="Give the visits"):
            fitted.predict(X)


def test_each_form_of_people_gives_the_same_risks(model):
    expected = model.predict(X)
    np.testing.assert_array_equal(model.predict(pl.from_pandas(X[X.columns[::-1]])), expected)
    from_polars = CauseSpecificCox().fit(pl.from_pandas(X), pl.from_pandas(Y))
    np.testing.assert_array_equal(from_polars.predict(X), expected)
    for person in (X.iloc[3], X.iloc[3].to_dict(), [X.iloc[3].to_dict()]):
        np.testing.assert_allclose(model.predict(person), expected[3:4])
        assert model.explain(person, 1, 5).shape == (1, 4)
    with pytest.warns(UserWarning, match="by position"):
        np.testing.assert_allclose(model.predict(X.to_numpy()), expected)


def test_arrays_must_keep_their_width():
    model = CauseSpecificCox().fit(NUMBERS, Y)
    for thin in (sparse.csr_array(NUMBERS), pd.DataFrame(NUMBERS).astype("Sparse[float]")):
        np.testing.assert_array_equal(model.predict(thin), model.predict(NUMBERS))
    for wrong in (np.c_[NUMBERS, NUMBERS[:, 0]], NUMBERS[:, :1]):
        with pytest.raises(InputError, match="was trained on 2"):
            model.predict(wrong)


def test_rows_are_paired_by_id(model):
    by_id, other = DATA.set_index("id"), np.random.default_rng(0).permutation(300)
    for ours, theirs in [
        (X.assign(id=DATA["id"]), DATA.iloc[other].reset_index(drop=True)),
        (by_id[list(X)], by_id[list(Y)].iloc[other]),
        (X.rename_axis("patient"), Y.rename_axis("patient").iloc[other]),
    ]:
        paired = CauseSpecificCox().fit(ours, theirs)
        np.testing.assert_array_equal(paired.predict(X), model.predict(X))
        assert paired.score(ours, theirs) == model.score(X, Y)
    with pytest.raises(InputError, match="same index in a different order"):
        CauseSpecificCox().fit(X, Y.iloc[other])
    with pytest.raises(InputError, match="different ids"):
        CauseSpecificCox().fit(by_id[:200], by_id[100:])


def covariate_names(X, y, **options):
    return set(prepare(X, y, **options).preprocessor.covariates.names)


def test_the_outcomes_and_the_design_are_no_covariates():
    sampled = np.where(DATA["event"] > 0, 1, 5)
    whole = DATA.assign(time=DATA["time"] + 51, entry=50 + DATA.index % 2 / 2, weight=sampled)
    whole = whole.assign(cluster=DATA.index // 2)
    assert covariate_names(whole, whole) == set(X)
    assert covariate_names(X.assign(sw=sampled), Y, sample_weight=sampled) == set(X)
    assert covariate_names(*[DATA.rename(columns={"time": "duration"})] * 2) == set(X)
    with pytest.warns(UserWarning, match="'time' of X is left out"):
        assert covariate_names(DATA, Y.assign(time=Y["time"] / 12)) == set(X)
    named_time = X.assign(Time=DATA.index % 7)
    assert covariate_names(named_time, Y, covariates=["Time"]) == {*X, "Time"}


def test_body_weight_is_not_taken_for_a_sampling_weight():
    whole = DATA.assign(weight=np.random.default_rng(0).normal(75, 14, 300).round())
    assert "weight" in covariate_names(whole, Y)
    assert "weight" in covariate_names(whole, Y.assign(weight=1 + DATA.index % 3))
    assert "weight" in covariate_names(whole, whole, sample_weight=1 + DATA.index % 3)
    with pytest.raises(InputError, match="covariate or a sampling weight"):
        prepare(whole, whole)


def test_parameters_are_checked_and_may_be_numpy_values(tmp_path):
    with pytest.raises(InputError, match="'chains'"):
        quick("transformer", chains=0).fit(X, Y)
    first, second = (
        quick("deephit", width=np.int64(4), random_state=np.random.RandomState(1)).fit(X, Y)
        for _ in range(2)
    )
    second.save(tmp_path)
    np.testing.assert_array_equal(first.predict(X), load(tmp_path).predict(X))


@pytest.mark.parametrize("name", ["transformer", "deephit"])
@pytest.mark.parametrize("device", ["cpu", "auto"])
def test_a_fit_leaves_its_host_and_a_broken_gpu_alone(name, device, monkeypatch):
    def broken(*_, **__):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    def state():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
        return generators, torch.get_num_threads(), list(warnings.filters)

    ones = torch.ones
    monkeypatch.setattr(torch, "ones", lambda *n, device=None: broken() if device else ones(*n))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for starts_cuda in ("get_rng_state", "manual_seed", "manual_seed_all", "current_stream"):
        monkeypatch.setattr(torch.cuda, starts_cuda, broken)
    before, short = state(), {"updates": 10} if name == "transformer" else {}
    assert quick(name, device=device, **short).fit(X, Y).predict(X).min() > 0
    assert state() == before
    with pytest.raises(FitError, match="cuda cannot be used"):
        quick(name, device="cuda").fit(X, Y)


def test_a_loop_compiles_where_its_code_cannot_be_cached():
    without_a_file = eval("lambda x: x + 1")
    assert compiled()(without_a_file)(1) == 2
