"""Cox and Fine-Gray as predictors, against other programs and known truths."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from support import ROOT, people

from hazardformer import AalenJohansen, CauseSpecificCox, FitError, PyDTS, load
from hazardformer.models import FineGray

DESIGNS = ROOT / "tests/reference/designs"


def drawn(X, log_hazard, seed=0):
    """One cause at a rate of 0.1 exp(log_hazard), followed for up to 10."""
    time = np.random.default_rng(seed).exponential(10 * np.exp(-log_hazard))
    return X.assign(time=np.minimum(time, 10), event=(time < 10).astype(int))


def log_hazard(model, X):
    return np.log(-np.log1p(-model.predict_risk(X, [model.time_grid_[9]])[:, 0, 0]))


@pytest.mark.parametrize(
    ("case", "file"),
    [("delayed_entry", "cohort"), ("weights", "cohort"), ("weights", "cohort_with_entry")],
)
def test_the_plain_cox_model_gives_rs_risks(case, file):
    data, new = (pd.read_csv(DESIGNS / case / f"{name}.csv") for name in (file, "people"))
    expected = json.loads((DESIGNS / case / "expected.json").read_text())
    expected = expected if file == "cohort" else expected["with_entry"]
    model = CauseSpecificCox(penalty=0).fit(data[["x1", "x2"]], data)
    for row in pd.DataFrame(expected["risks"]).query("ties == 'efron'").to_dict("records"):
        risk = model.predict_risk(new[new["id"] == row["id"]], [row["time"]], given=row["from"])
        assert risk[0, row["cause"] - 1, 0] == pytest.approx(row["value"], abs=1e-6)


def test_the_plain_fine_gray_model_gives_rs_risks_and_is_saved(tmp_path):
    data, new = (pd.read_csv(DESIGNS / f"fine_gray/{name}.csv") for name in ("cohort", "people"))
    FineGray(penalty=0).fit(data[["x1", "x2"]], data).save(tmp_path)
    model = load(tmp_path)
    for row in json.loads((DESIGNS / "fine_gray/expected.json").read_text())["risks"]:
        risk = model.predict_risk(new[new["id"] == row["id"]], [row["time"]])
        assert risk[0, row["cause"] - 1, 0] == pytest.approx(row["value"], abs=1e-6)


def test_the_plain_fit_takes_a_skewed_column_as_given_at_any_time():
    X = pd.DataFrame({"marker": np.random.default_rng(1).gamma(1, 1, 300)})
    data = drawn(X, 0.4 * X["marker"])
    times = [0.7, 3.3, 9]
    theirs = CoxPHFitter().fit(data, "time", "event", fit_options={"precision": 1e-12})
    survival = theirs.predict_survival_function(X).reindex(times, method="ffill").T
    ours = CauseSpecificCox(penalty=0).fit(X, data).predict_survival(X, times)
    np.testing.assert_allclose(ours, survival, atol=1e-5)


@pytest.mark.parametrize("form", [lambda v: 0.5 * v, lambda v: 0.8 * np.log(v + 0.2)])
def test_a_skewed_covariate_is_followed_in_either_form(form):
    X = pd.DataFrame({"marker": np.random.default_rng(2).lognormal(0, 0.8, 4000).clip(max=9)})
    model = CauseSpecificCox().fit(X, drawn(X, form(X["marker"]) - 1))
    assert (log_hazard(model, X) - form(X["marker"])).std() < 0.06


def test_sparse_categories_do_not_shrink_another_effect():
    random = np.random.default_rng(3)
    X = "l" + pd.DataFrame({f"c{k}": random.integers(0, 50, 1500).astype(str) for k in range(4)})
    X["score"] = random.normal(size=1500)
    data = drawn(X, 0.25 * X["score"] - 1)
    pair = X.iloc[[0, 0]].assign(score=[0, 1])
    alone = np.diff(log_hazard(CauseSpecificCox(penalty=0).fit(X[["score"]], data), pair))
    assert np.diff(log_hazard(CauseSpecificCox().fit(X, data), pair)) == pytest.approx(alone, 0.07)


@pytest.mark.parametrize("kind", [CauseSpecificCox, FineGray, PyDTS])
def test_a_yes_held_by_one_person_moves_nobody_else(kind):
    data = people(300)
    first = data["time"].where(data["event"] == 1).idxmin()
    flagged = data.assign(rare=(data.index == first).astype(int))
    plain, risk = (kind().fit(d, d).predict_risk(d, [8]) for d in (data, flagged))
    assert abs(np.delete(risk - plain, first, 0)).max() < 0.02


@pytest.mark.parametrize("kind", [CauseSpecificCox, FineGray])
@pytest.mark.parametrize("waves", [False, True])
def test_a_case_cohort_sample_gives_the_whole_cohorts_risks(kind, waves):
    data = people(12_000)
    data["time"] = np.ceil(data["time"] / 2) * 2 if waves else data["time"]
    kept = data[(data["event"] == 2) | (data.index % 4 == 0)]
    kept = kept.assign(weight=np.where(kept["event"] == 2, 1, 4))
    risk = kind().fit(kept, kept).predict_held_out(data, [8]).mean(0)
    whole = AalenJohansen().fit(data, data).predict_risk(data[:1], [8])[0]
    np.testing.assert_allclose(risk, whole, atol=0.015)


@pytest.mark.parametrize("kind", [CauseSpecificCox, FineGray])
def test_without_covariates_the_risks_are_those_of_aalen_johansen(kind):
    y = people(600)[["time", "event"]]
    ours, plain = (model().fit(y, y).predict_risk(y[:1], [4, 9]) for model in (kind, AalenJohansen))
    np.testing.assert_allclose(ours, plain, atol=0.01)


def test_fine_grays_risks_never_add_up_to_more_than_one():
    random = np.random.default_rng(4)
    X = pd.DataFrame(random.normal(size=(600, 2)), columns=["a", "b"])
    latent = random.exponential(np.exp(-2 * X.to_numpy()))
    y = pd.DataFrame({"time": latent.min(1), "event": latent.argmin(1) + 1})
    y.loc[y["time"] > 3] = [3, 0]
    risk = FineGray().fit(X, y).predict_risk(X, np.linspace(0, 3, 40))
    assert risk.sum(1).max() == pytest.approx(1)
    assert (np.diff(risk) > -1e-12).all()


@pytest.mark.parametrize(
    ("kind", "column", "reason"),
    [(PyDTS, "entry", "delayed entry"), (PyDTS, "weight", "weights"), (FineGray, "entry", "entry")],
)
def test_a_design_that_a_model_cannot_honour_is_refused(kind, column, reason):
    data = people().query("time > 1")
    data[column] = np.linspace(0.1, 0.9, len(data))
    with pytest.raises(FitError, match=reason):
        kind().fit(data[["age"]], data)


def four_waves(random, n, causes):
    """Return a cohort with high hazards, and each person's risk of cause 1 by the second wave."""
    X = pd.DataFrame({"age": random.normal(size=n), "exposed": random.integers(0, 2, n)})
    first = 0.35 * 2.0 ** X["exposed"] * np.exp(0.3 * X["age"])
    hazard = np.column_stack([first, 0.25 * np.exp(-0.4 * X["age"])])[:, :causes]
    latent = random.exponential(1 / hazard)
    time = np.ceil(latent.min(1))
    censored_at = random.integers(1, 8, n).clip(max=4)
    event = np.where(time <= censored_at, 1 + latent.argmin(1), 0)
    truth = hazard[:, 0] / hazard.sum(1) * -np.expm1(-2 * hazard.sum(1))
    return X, pd.DataFrame({"time": np.minimum(time, censored_at), "event": event}), truth


@pytest.mark.parametrize(
    ("model", "causes"),
    [(CauseSpecificCox(), 2), (CauseSpecificCox(penalty=0), 2), (FineGray(), 1)],
)
def test_waves_with_high_hazards_give_the_true_risks_and_limits(model, causes):
    errors = []
    covered = []
    for seed in range(60):
        X, y, truth = four_waves(np.random.default_rng(seed), 4000, causes)
        some = X[:20]
        errors.append(model.fit(X, y).predict_risk(some, [2])[:, 0, 0] - truth[:20])
        lower, upper = model.predict_risk_interval(some, [2])
        covered.append((lower[:, 0, 0] < truth[:20]) & (truth[:20] < upper[:, 0, 0]))
    assert abs(np.mean(errors, 0)).max() < 0.006
    assert 0.9 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("kind", [CauseSpecificCox, FineGray])
@pytest.mark.parametrize("nobody_survives", [False, True])
def test_in_waves_the_mean_risks_are_those_of_aalen_johansen(kind, nobody_survives):
    X, y, _ = four_waves(np.random.default_rng(0), 3000, 2)
    if nobody_survives:
        y.loc[(y["time"] == 4) & (y["event"] == 0), "event"] = 2
    risk = kind().fit(X, y).predict_risk(X, [1, 2, 3, 4]).mean(0)
    observed = AalenJohansen().fit(X, y).predict_risk(X[:1], [1, 2, 3, 4])[0]
    np.testing.assert_allclose(risk, observed, atol=0.004 if kind is CauseSpecificCox else 0.03)


@pytest.mark.parametrize("kind", [CauseSpecificCox, FineGray])
def test_explanations_see_the_same_hazards(kind):
    data = people()
    model = kind().fit(data, data)
    in_torch = model.hazard_function()(*model.tensors(model.preprocessor_.transform(data)))
    np.testing.assert_allclose(in_torch.numpy(), model.predict_hazard(data), rtol=1e-10)


def test_the_linear_models_need_neither_torch_nor_numba(tmp_path):
    program = """
import sys
from hazardformer import CauseSpecificCox, FineGray, load, simulate
cohort = simulate(200)
for kind in CauseSpecificCox, FineGray:
    kind().fit(cohort.X, cohort.y).save(kind.name)
    model = load(kind.name)
    model.predict_risk_interval(cohort.X, [5])
    model.standardise(cohort.X, "x1", [0.2, 0.8], [5])
assert not {"torch", "numba", "llvmlite"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path)
