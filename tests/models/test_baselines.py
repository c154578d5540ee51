"""The models that others are compared with: Aalen-Johansen, Cox and PyDTS."""

import subprocess
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from pydts.fitters import TwoStagesFitter
from support import outcomes, people

from hazardformer import AalenJohansen, CauseSpecificCox, FitError, PyDTS, read_cohort, simulate
from hazardformer.models import pydts
from hazardformer.resources import DATA
from hazardformer.survival import likelihood


@pytest.mark.parametrize(
    ("time", "event", "cause", "horizon", "risk"),
    [
        ([1, 1, 2, 2, 3], [1, 2, 1, 2, 0], 0, 1, 0.2),
        ([1, 2, 3, 4, 5, 6], [0, 1, 1, 2, 2, 0], 1, 6, 0.4),
        ([0, 0, 1, 2], [1, 0, 1, 0], 0, 0, 0.25),
    ],
)
def test_aalen_johansen_by_hand(time, event, cause, horizon, risk):
    y = outcomes(time, event)
    assert AalenJohansen().fit(y, y).predict_risk(y, [horizon])[0, cause, 0] == pytest.approx(risk)


def test_cox_converges_on_flchain_and_beats_no_covariates():
    cohort = read_cohort(DATA / "flchain.csv")
    train = cohort[np.arange(0, 7874, 2)]
    test = cohort[np.arange(1, 7874, 2)]
    cox = CauseSpecificCox().fit(train.X, train.y).score(test.X, test.y)
    no_covariates = AalenJohansen().fit(train.X, train.y).score(test.X, test.y)
    assert cox / no_covariates < 0.93


@pytest.mark.parametrize("kind", [CauseSpecificCox, PyDTS])
def test_a_fit_that_did_not_converge_is_no_result(monkeypatch, kind):
    if kind is PyDTS:
        monkeypatch.setattr(pydts, "FIT_OPTIONS", [{"step_size": 0.1, "max_steps": 2}])
    else:
        monkeypatch.setattr(likelihood, "_NEWTON_STEPS", 1)
    with pytest.raises(FitError, match="did not converge"):
        kind().fit(people(), people())


def test_pydts_leaves_the_host_program_as_it_was():
    program = """
import random, warnings
import matplotlib, numpy as np, pandas as pd
from hazardformer import AalenJohansen, PyDTS
data = pd.DataFrame({"time": np.arange(60) % 4 + 1, "event": np.arange(60) % 3, "x": range(60)})
AalenJohansen().fit(data, data)
def state():
    return (list(warnings.filters), warnings.showwarning, repr(matplotlib.rcParams), np.geterr(),
        pd.get_option("display.max_rows"), np.random.get_state()[1].tolist(), random.getstate())
before = state()
PyDTS().fit(data, data)
assert state() == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("error", [FileExistsError, PermissionError])
def test_pydts_making_its_folder_stops_no_run(monkeypatch, error):
    def importing(name):
        if name == "pydts.config":
            raise error
        return import_module(name)

    monkeypatch.setattr("hazardformer.models.pydts.import_module", importing)
    data = people(60)
    if error is PermissionError:
        with pytest.raises(FitError, match="needs to write to the folder where it is installed"):
            PyDTS().fit(data, data)
    else:
        assert PyDTS().fit(data, data).predict(data).shape == (60, 2)


def test_pydts_predicts_as_the_package_does():
    data = people(600).assign(time=lambda d: np.ceil(d["time"] / 3).clip(1, 5))
    data.loc[data["time"] == 5, "event"] = 0
    model = PyDTS(penalty=0).fit(data[["age"]], data)
    frame = pd.DataFrame(
        {
            "age": (data["age"] - 70) / 10,
            "X": data["time"].astype(int),
            "J": data["event"],
            "pid": data["id"],
        }
    )
    package = TwoStagesFitter()
    package.fit(frame, nb_workers=1)
    theirs = package.predict_hazard_all(frame[["age"]].copy()).filter(like="hazard")
    np.testing.assert_allclose(
        model.predict_hazard(data)[..., :4].reshape(600, -1), theirs, atol=2e-4
    )


def test_cox_recovers_proportional_hazards():
    cohort = simulate(20_000, "proportional", seed=5)
    hazard = CauseSpecificCox().fit(cohort.X, cohort.y).predict_hazard(cohort.X)
    assert np.corrcoef(hazard.ravel(), cohort.true_hazards.ravel())[0, 1] > 0.98
