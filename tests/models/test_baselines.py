import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from pydts.fitters import TwoStagesFitter
from support import outcomes, people

from hazardformer import AalenJohansen, CauseSpecificCox, FitError, PyDTS, read_cohort, simulate
from hazardformer.resources import DATA
from hazardformer.survival import cox
from hazardformer.survival.cox import fit_cox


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
    train, test = cohort[np.arange(0, 7874, 2)], cohort[np.arange(1, 7874, 2)]
    with_, without = (
        kind().fit(train.X, train.y).score(test.X, test.y)
        for kind in (CauseSpecificCox, AalenJohansen)
    )
    assert with_ / without < 0.93


def test_a_fit_that_did_not_converge_is_no_result(monkeypatch):
    monkeypatch.setitem(cox.FIT_OPTIONS, "max_steps", 2)
    with pytest.raises(FitError, match="did not converge"):
        CauseSpecificCox().fit(people(), people())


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


@pytest.mark.parametrize(("penalty", "l1_ratio"), [(0, 0), (30, 0.01), (10, 1)])
def test_cox_with_our_derivatives_is_that_of_lifelines_alone(penalty, l1_ratio):
    data = people(300).dropna()
    frame = data[["age", "marker"]].assign(time=data["time"].round(), case=data["event"] == 1)
    plain = CoxPHFitter(penalizer=penalty / len(frame), l1_ratio=l1_ratio)
    plain.fit(frame, "time", "case", fit_options={"step_size": 0.3})
    x, time, case = (frame[key].to_numpy() for key in (["age", "marker"], "time", "case"))
    np.testing.assert_allclose(fit_cox(x, time, case, penalty, l1_ratio), plain.params_, atol=2e-4)
