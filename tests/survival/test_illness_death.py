"""The illness-death likelihood, against matrix exponentials and R's msm."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

from hazardformer.cohort.simulation.panels import simulate_panel
from hazardformer.common.errors import InputError
from hazardformer.survival.illness_death import IllnessDeath
from hazardformer.survival.outcomes import Outcomes
from hazardformer.survival.transition_regression import Baseline, TransitionRegression

REFERENCE = Path(__file__).parents[1] / "reference" / "illness_death"
EDGES = np.array([0.0, 1.5, 4, 4.5, 9, 12])


def chances(rates, start, end):
    """Between well, two illnesses and dead. The rates' rows: death, two onsets, two deaths."""
    result = np.eye(4)
    widths = np.diff(np.array([-np.inf, *EDGES[1:-1], np.inf]).clip(start, end))
    for (death, first, second, after_first, after_second), width in zip(
        rates.T, widths, strict=True
    ):
        moves = np.zeros((4, 4))
        moves[0, 1:] = first, second, death
        moves[1:3, 3] = after_first, after_second
        result = result @ expm((moves - np.diag(moves.sum(1))) * width)
    return result


def likelihood(rates, person):
    """Of what followed entry, for someone who was alive then."""
    entry, last_well = person["entry"], person["last_well"]
    state = np.eye(4)[0] * (chances(rates, entry, last_well)[0, 0] if last_well > entry else 1)
    time = last_well
    if person["event"] not in (0, "death"):
        time, ill = person["time"], 1 + (person["event"] == "stroke")
        reached = (state @ chances(rates, last_well, time))[ill]
        if time == last_well:
            reached = state[0] * rates[ill, np.searchsorted(EDGES[1:-1], time)]
        state = reached * np.eye(4)[ill]
    last_alive = max(person["last_alive"], time, entry)
    alive = (state @ chances(rates, time, last_alive))[:3]
    if not person["died"]:
        result = alive.sum()
    elif last_alive == person["end"]:
        result = alive @ rates[[0, 3, 4], np.searchsorted(EDGES[1:-1], last_alive)]
    else:
        result = alive @ chances(rates, last_alive, person["end"])[:3, 3]
    return result / (chances(rates, last_well, entry)[0, :3].sum() if last_well < entry else 1)


@pytest.fixture(scope="module")
def every_kind():
    """Two illnesses, exact and interval times of both kinds, and entry after the last visit."""
    y = simulate_panel(90, 1, illnesses=2, death_by_wave=True, delayed_entry=True).cohort.y
    turn = np.arange(len(y))
    y["last_alive"] = y["last_alive"].where(turn % 2 == 0, y["end"])
    is_ill = y["event"].isin(["dementia", "stroke"])
    y["last_well"] = y["last_well"].mask(is_ill & (turn % 5 == 0), y["time"])
    y["entry"] = y["entry"].mask(turn % 5 == 1, (y["last_well"] + y["time"]) / 2)
    rates = np.random.default_rng(0).lognormal(-2.5, 0.8, (len(y), 5, len(EDGES) - 1))
    rates[::3, 3] = rates[::3, :3].sum(1)  # where the closed form would divide by 0
    return y, rates, IllnessDeath(Outcomes.from_frame(y), EDGES).allowing_for_earlier_onset(rates)


def test_the_likelihood_is_that_of_matrix_exponentials(every_kind):
    y, rates, panel = every_kind
    truth = [likelihood(own, person) for own, (_, person) in zip(rates, y.iterrows(), strict=True)]
    assert panel.expected(rates).log_likelihood == pytest.approx(np.log(truth), abs=1e-9)


def test_events_less_their_expectation_are_the_gradient(every_kind):
    _, rates, panel = every_kind
    found = panel.expected(rates)
    for transition, step in np.ndindex(rates.shape[1:]):
        factor = np.ones(rates.shape[1:])
        factor[transition, step] = np.exp(1e-5)
        up, down = (panel.expected(rates * by).log_likelihood for by in (factor, 1 / factor))
        gradient = (found.events - rates * found.exposure)[:, transition, step]
        assert gradient == pytest.approx((up - down) / 2e-5, abs=1e-7)


def test_the_expected_path_agrees_with_what_was_seen(every_kind):
    y, rates, panel = every_kind
    found = panel.expected(rates)
    events = found.events.sum(2)
    assert events[:, [0, 3, 4]].sum(1) == pytest.approx(y["died"].to_numpy(float))
    ever_ill = events[:, 1:3].sum(1) + 1 - found.well_at_entry
    assert ever_ill[y["event"].isin(["dementia", "stroke"])] == pytest.approx(1)
    assert (found.well_at_entry < 1 - 1e-9).tolist() == (y["last_well"] < y["entry"]).tolist()
    lived = found.exposure[:, [0, 3, 4]].sum((1, 2))
    exact = y["last_alive"] == y["end"]
    assert lived[exact] == pytest.approx((y["end"] - y["entry"])[exact].to_numpy())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"last_well": 4}, "'last_well' is after 'time'"),
        ({"last_well": np.nan}, "'last_well' is missing"),
        ({"end": 1}, "'end' is before 'time'"),
        ({"died": 2}, "'died' is not 0 or 1"),
        ({"died": 1}, "'died' disagrees with 'event'"),
        ({"end": 5}, "'end' is after 'time' without a diagnosis"),
        ({"died": [1, 0], "last_alive": 9}, "'last_alive' is after 'end'"),
    ],
)
def test_times_that_contradict_each_other_are_refused(change, message):
    y = {"time": [2, 3], "event": ["ill", 0], "last_well": 1, "end": 3, "died": 0}
    with pytest.raises(InputError, match=message):
        Outcomes.from_frame(pd.DataFrame(y | change))


def test_estimates_errors_and_likelihood_are_those_of_msm():
    people = pd.read_csv(REFERENCE / "cohort.csv")
    is_ill = people["first_ill"].notna()
    y = people.assign(
        time=people["first_ill"].fillna(people["end"]),
        event=people["died"].map({0: 0, 1: "death"}).mask(is_ill, "ill"),
    )
    baseline = Baseline(np.array([[1.0, 0], [1, 1]]), np.zeros(2))
    x = people[["x1", "x2"]].to_numpy()
    fit = TransitionRegression(x, Outcomes.from_frame(y), np.array([0, 5, 11.0]), None, baseline)
    fit.maximise(tolerance=1e-8)

    expected = pd.read_csv(REFERENCE / "expected.csv").set_index(["transition", "term"])
    assert fit.log_likelihood == pytest.approx(expected["value"].iloc[-1], abs=1e-6)
    terms = ["log rate before 5", "log ratio of rates after 5", "x1", "x2"]
    rows = pd.MultiIndex.from_product([["well to dead", "well to ill", "ill to dead"], terms])
    uncentred = np.eye(4)
    uncentred[0, 2:] = -fit.centre
    uncentred = np.kron(np.eye(3), uncentred)
    estimates = uncentred @ fit.coefficients.ravel()
    errors = np.sqrt(np.diag(uncentred @ fit.variances()[1] @ uncentred.T))
    assert estimates == pytest.approx(expected.loc[rows, "value"].to_numpy(), abs=1e-4)
    assert errors == pytest.approx(expected.loc[rows, "se"].to_numpy(), rel=1e-3)
