"""The forms and checks of `y`."""

import numpy as np
import pandas as pd
import pytest

from hazardformer import AalenJohansen, InputError, evaluate, read_cohort
from hazardformer.survival.outcomes import Outcomes

TIME, EVENT = [1.5, 2.0, 30.0, 4.0], [1, 0, 2, 1]
Y = pd.DataFrame({"time": TIME, "event": EVENT})


def structured(**fields):
    return np.rec.fromarrays(list(fields.values()), names=list(fields)).view(np.ndarray)


@pytest.mark.parametrize(
    "y",
    [
        Y.assign(age=[1, None, 3, 4]),
        {"event": EVENT, "duration": TIME},
        Y.to_numpy(),
        Y.to_numpy()[:, ::-1],
        structured(status=EVENT, days=TIME),
        structured(time=TIME, status=EVENT),
        Y.assign(event=[1, " Censor", 2, 1]),
    ],
)
def test_every_form_gives_the_same_outcomes(y):
    found = Outcomes.from_frame(y)
    assert (found.time.tolist(), found.event.tolist(), found.causes) == (TIME, EVENT, [1, 2])


def test_polars_keeps_its_names():
    polars = pytest.importorskip("polars")
    found = Outcomes.from_frame(polars.DataFrame({"event": [True, False], "time": [1, 0]}))
    assert (found.time.tolist(), found.event.tolist()) == ([1, 0], [1, 0])


def test_a_design_is_read_and_one_that_changes_nothing_is_dropped():
    found = Outcomes.from_frame(Y.assign(entry=1, weight=[10, 10, 20, 40], cluster=list("abab")))
    assert found.since_entry().time.tolist() == [0.5, 1, 29, 3]
    assert (found.weight.tolist(), found.cluster.tolist()) == ([0.5, 0.5, 1, 2], [0, 1, 0, 1])
    plain = Outcomes.from_frame(Y.assign(entry=0, weight=7, cluster=list("abcd")))
    assert plain.entry is plain.weight is plain.cluster is None


def test_the_effective_size_by_hand():
    assert Outcomes.from_frame(Y.assign(entry=1)).is_simple_sample
    weighted = Outcomes.from_frame(Y.assign(weight=[1, 1, 2, 4], cluster=list("abab")))
    assert not weighted.is_simple_sample
    assert weighted.effective_size == pytest.approx(8**2 / (1 + 1 + 4 + 16))
    assert weighted.effective_clusters == pytest.approx(8**2 / (3**2 + 5**2))


def test_events_can_be_numbered_by_the_causes_of_a_model():
    found = Outcomes.from_frame(Y).with_causes([3, 2])
    assert (found.event.tolist(), found.causes) == ([3, 0, 2, 3], [3, 2, 1])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.array([[1, 0], [2, 1]]), "ambiguous which column"),
        (np.array(TIME), "need the columns"),
        (3, "need the columns"),
        (Y.assign(entry=2), "'entry' is not before the time in rows 0, 1"),
        (Y.assign(entry=[0, None, 1, 1]), "'entry' is missing in row 1"),
        (Y.assign(weight=[1, 0, None, 1]), "'weight' .* above 0 in rows 1, 2"),
        (Y.assign(cluster=["a", None, "a", "b"]), "'cluster' is missing in row 1"),
        (Y.assign(event=[1, 2, 2, 1]), "ambiguous which means censored"),
        (Y.assign(event=["dead", "alive"] * 2), "ambiguous which means censored"),
    ],
)
def test_bad_outcomes_are_named(y, message):
    with pytest.raises(InputError, match=message):
        Outcomes.from_frame(y)


def test_an_uncensored_cohort_can_be_fitted_in_the_way_that_the_message_offers(tmp_path):
    y = pd.DataFrame({"time": np.arange(1, 61) / 7, "event": [1, 2] * 30})
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=60)})
    with pytest.raises(InputError, match=r"Categorical\(y\['event'\], \[0, 1, 2\]\)"):
        AalenJohansen().fit(X, y)
    y.join(X).to_csv(tmp_path / "c.csv", index=False)
    y["event"] = pd.Categorical(y["event"], [0, 1, 2])
    assert AalenJohansen().fit(X, y).causes_ == [1, 2]
    cohort = read_cohort(tmp_path / "c.csv", censored="none")
    assert AalenJohansen().fit(cohort.X.iloc[:40], cohort.y.iloc[:40]).causes_ == [1, 2]


def test_survival_given_for_risk_is_refused():
    survival = np.broadcast_to([0.9, 0.8], (4, 2, 2))
    with pytest.raises(InputError, match="fall with time"):
        evaluate(Y, survival, [2, 4])


def test_times_in_single_precision_are_the_decimals_that_were_typed():
    y = pd.DataFrame({"time": np.float32([0.1, 0.3, 2]), "event": [1, 1, 0]})
    assert Outcomes.from_frame(y).time.tolist() == [0.1, 0.3, 2]
