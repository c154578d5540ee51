"""What the Transformer takes from a log: groups of codes, their order, and self-attention."""

import numpy as np
import pandas as pd
import pytest
from support import outcomes, quick

from hazardformer import HazardTransformer, load, simulate
from hazardformer.models.transformer import sequence_training
from hazardformer.preprocessing.code_groups import NO_GROUP, group_codes
from hazardformer.preprocessing.history import NO_RECORD
from hazardformer.preprocessing.training_set import prepare
from hazardformer.survival.hazards import risk_from_hazard

pytestmark = pytest.mark.filterwarnings("ignore::hazardformer.RangeWarning")


def history_of(log, people):
    X = pd.DataFrame({"id": range(people)})
    return prepare(X, outcomes(np.full(people, 20), 1), log, 10).inputs.history


def in_order(people, seed, log_ratio):
    """Twelve records of six codes. The hazard is raised if a B came soon after an A."""
    random = np.random.default_rng(seed)
    time = random.uniform(0, 10, (people, 12))
    code = random.choice(list("ABCDEF"), time.shape)
    later_by = time[:, None, :] - time[:, :, None]
    pairs = (code == "A")[:, :, None] & (code == "B")[:, None, :]
    rate = 0.03 * np.exp(log_ratio * (pairs & (later_by > 0) & (later_by < 1)).any((1, 2)))
    event_time = random.exponential(1 / rate)
    y = outcomes(10 + event_time.clip(max=12), (event_time < 12).astype(int))
    X = pd.DataFrame({"id": range(people)})
    log = pd.DataFrame({"id": X["id"].repeat(12), "time": time.ravel(), "code": code.ravel()})
    return X, y, log, -np.expm1(-10 * rate)


@pytest.fixture(scope="module")
def grouped():
    cohort = simulate(2000, "records", seed=1)
    return cohort, HazardTransformer(updates=600).fit(cohort.X, cohort.y, cohort.visits, 10)


@pytest.fixture(scope="module")
def attending():
    X, y, log, _ = in_order(4000, 1, log_ratio=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sequence_training, "_MOST_UPDATES", 300)  # which saves time
        return quick("transformer").fit(X, y, log, 10)


def test_a_large_cohort_can_be_fitted_with_an_empty_history():
    """A run does this, to say what the history adds."""
    X, y, _, _ = in_order(4000, 1, log_ratio=2)
    visits = X.assign(visit_time=0, nothing=np.nan)
    risk = quick("transformer").fit(X, y, visits, 10).predict_risk(X[:1], [10], visits)
    assert risk.item() == pytest.approx((y["time"] <= 20).mean(), abs=0.02)


@pytest.mark.parametrize("families", [1, 10])
def test_codes_are_grouped_by_family_and_not_by_chance(families):
    random = np.random.default_rng(0)
    person = np.arange(1000).repeat(8)
    size = 200 // families
    code = size * random.integers(families, size=2000).repeat(4) + random.integers(size, size=8000)
    history = history_of(pd.DataFrame({"id": person, "time": 0, "code": code}), 1000)
    groups = group_codes(history)
    if families == 1:
        assert (groups == NO_GROUP).all()
    else:
        family = np.array(history.codes, int) // size
        np.testing.assert_array_equal(groups == groups[:, None], family == family[:, None])


def test_a_frequent_code_does_not_crowd_out_the_others():
    own = pd.DataFrame({"time": [1, 2, 7, 8, 9, 11], "code": ["a", "b", "c", "c", "c", "a"]})
    log = pd.concat(own.assign(id=person) for person in range(5))
    code, _, age = history_of(log, 6)[4:].latest_records(4)
    assert code.tolist() == [[2, 2, 1, 0], [NO_RECORD] * 4]
    np.testing.assert_allclose(9 * age[0], [1, 2, 8, 9])


def test_groups_of_codes_give_truer_risks_than_single_codes(grouped):
    cohort, model = grouped
    new = simulate(500, "records", seed=2)
    cox = quick("cox").fit(cohort.X, cohort.y, cohort.visits, 10)
    errors = [
        abs(fit.predict_risk(new.X, range(1, 31), new.visits) - risk_from_hazard(new.true_hazards))
        for fit in (model, cox)
    ]
    assert errors[0].mean() < 0.7 * errors[1].mean()
    assert "groups of codes" in model.describe()
    assert "self-attention" not in model.describe()


def test_self_attention_learns_an_order_that_summaries_miss(attending):
    X, y, log, _ = in_order(4000, 1, log_ratio=2)
    cox = quick("cox").fit(X, y, log, 10)
    new, _, new_log, truth = in_order(500, 2, log_ratio=2)
    errors = [abs(fit.predict_risk(new, [10], new_log).ravel() - truth) for fit in (attending, cox)]
    assert errors[0].mean() < 0.6 * errors[1].mean()
    assert "self-attention" in attending.describe()
    assert "groups" not in attending.describe()


def test_self_attention_is_left_out_where_order_does_not_matter():
    X, y, log, _ = in_order(4000, 3, log_ratio=0)
    assert "self-attention" not in quick("transformer").fit(X, y, log, 10).describe()


@pytest.fixture(params=["grouped", "attending"])
def case(request):
    """A fit, and new people. The first has no record."""
    if request.param == "grouped":
        new = simulate(12, "records", seed=2)
        model = request.getfixturevalue("grouped")[1]
        return model, new.X.reset_index(), new.visits[new.visits["id"] != 1]
    X, _, log, _ = in_order(12, 2, log_ratio=2)
    return request.getfixturevalue("attending"), X, log[log["id"] != 0]


def test_risks_survive_saving_and_ignore_later_records_and_other_people(case, tmp_path):
    model, X, log = case
    risk = model.predict_risk(X, [10], log)
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict_risk(X, [10], log), risk)
    later = pd.concat([log, log.assign(time=10.5)])
    np.testing.assert_array_equal(model.predict_risk(X, [10], later), risk)
    np.testing.assert_allclose(model.predict_risk(X[3:4], [10], log), risk[3:4], rtol=1e-4)
    lower, upper = model.predict_risk_interval(X, [10], log)
    assert ((lower < risk) & (risk < upper)).all()


@pytest.mark.parametrize("reference_has_a_code", [False, True])
def test_contributions_add_up_and_name_only_a_person_s_own_codes(case, reference_has_a_code):
    model, X, log = case
    codes = model.preprocessor_.event_codes
    reference = {codes[0]: 1} if reference_has_a_code else {}
    shares = model.explain(X, model.causes_[0], 10, log, reference=reference)
    risk = model.predict_risk(X, [10], log)[:, 0, 0]
    np.testing.assert_allclose(shares.sum(axis=1) + shares.attrs["reference_risk"], risk, atol=1e-5)
    known = log[log["time"] <= 10]
    for person, (_, own) in zip(X["id"][1:], shares[1:].iterrows(), strict=True):
        named = set(own.index[own != 0]) & set(codes)
        assert named
        assert named <= {*known["code"][known["id"] == person], *reference}


def test_people_without_records_and_no_people_can_be_predicted(case):
    model, X, log = case
    alone = model.predict_risk(X[:1], [10], log[:0])
    np.testing.assert_allclose(alone, model.predict_risk(X, [10], log)[:1], rtol=1e-4)
    assert len(model.predict_risk(X[:0], [10], log[:0])) == 0
    assert np.isfinite(model.attribute(X, 10, log)).all(axis=None)


def test_boosting_keeps_its_other_summaries_when_saved(tmp_path):
    cohort = simulate(2500, "markers")
    model = quick("boosting", rounds=5).fit(cohort.X, cohort.y, cohort.visits, 10)
    assert len(model.weights_["other terms"])
    model.save(tmp_path)
    risks = [fit.predict_risk(cohort.X[:9], [10], cohort.visits) for fit in (model, load(tmp_path))]
    np.testing.assert_array_equal(*risks)
    assert np.isfinite(model.predict_risk(cohort.X[:1], [10], cohort.visits[:0])).all()
