"""Hazard ratios, against R's values and against the truth of simulations."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from support import ROOT, people

from hazardformer import cox_analysis, read_cohort
from hazardformer.explanation.added_value import added_value_tests
from hazardformer.explanation.contrasts import contrast
from hazardformer.explanation.cox_analysis import analyse_cohort

DESIGNS = ROOT / "tests/reference/designs"


def confounded(n, seed):
    """`exposure` has no effect, but goes with `confounder`, whose log hazard ratio is 0.7."""
    random = np.random.default_rng(seed)
    confounder, others = random.normal(size=n), random.normal(size=(n, 5))
    X = pd.DataFrame(others).add_prefix("other")
    X = X.assign(confounder=confounder, exposure=0.7 * confounder + 0.7 * random.normal(size=n))
    time = random.exponential(np.exp(-0.7 * confounder))
    return X, pd.DataFrame({"time": np.minimum(time, 1), "event": (time < 1).astype(int)})


@pytest.mark.parametrize(
    ("case", "file", "dropped", "error"),
    [
        ("delayed_entry", "cohort", [], "se_model"),
        ("weights", "cohort", ["cluster"], "se_robust"),
        ("weights", "cohort", [], "se_cluster"),
        ("weights", "cohort_with_entry", ["cluster"], "se_robust"),
        ("weights", "cohort_with_entry", [], "se_cluster"),
    ],
)
def test_ratios_are_rs_under_each_design(case, file, dropped, error):
    data = pd.read_csv(DESIGNS / case / f"{file}.csv")
    expected = json.loads((DESIGNS / case / "expected.json").read_text())
    expected = pd.DataFrame((expected if file == "cohort" else expected["with_entry"])["cox"])
    found = cox_analysis(
        data[["x1", "x2"]], data.drop(columns=dropped), textbook=True
    ).hazard_ratios
    expected = expected.query("ties == 'efron'")[["coefficient", error]]
    np.testing.assert_allclose(found[["coefficient", "se"]], expected, atol=1e-6)


def test_subdistribution_ratios_are_crrs():
    data = pd.read_csv(DESIGNS / "fine_gray/cohort.csv")
    expected = json.loads((DESIGNS / "fine_gray/expected.json").read_text())["fine_gray"]
    found = cox_analysis(data[["x1", "x2"]], data, textbook=True).subdistribution_ratios
    columns = ["cause", "coefficient", "se"]
    np.testing.assert_allclose(found[columns], pd.DataFrame(expected)[columns], atol=1e-6)


def curved(shape, n, seed):
    """`exposure` has no effect, but goes with the curved effect of `confounder` on both causes."""
    random = np.random.default_rng(seed)
    z = random.normal(size=n)
    confounder, effect = (np.exp(z), 0.8 * z) if shape == "skewed" else (z, 0.5 * (z**2 - 1))
    exposure = (random.random(n) < expit(1.5 * effect)).astype(int)
    latent = np.vstack([np.ones(n), random.exponential(2 * np.exp(-effect), (2, n))])
    X = pd.DataFrame({"confounder": confounder, "exposure": exposure})
    return X, pd.DataFrame({"time": latent.min(0), "event": latent.argmin(0)})


def of_first_cause(table):
    return table.query("cause == 1").set_index("term")


@pytest.mark.parametrize(("shape", "true_effect"), [("skewed", np.log), ("u", np.square)])
def test_a_curved_confounder_leaves_a_null_ratio_null(shape, true_effect):
    X, y = curved(shape, 12_000, 0)
    found, straight = (cox_analysis(X, y, textbook=textbook) for textbook in (False, True))
    assert of_first_cause(straight.hazard_ratios)["lower"]["exposure"] > 1.15
    for table in (found.hazard_ratios, found.subdistribution_ratios):
        assert of_first_cause(table)["hazard_ratio"]["exposure"] == pytest.approx(1, abs=0.08)
    own = of_first_cause(found.hazard_ratios).loc["confounder"]
    rise = true_effect(own["high"]) - true_effect(own["low"])
    assert own["nonlinear"]
    assert np.log(own["contrast_ratio"]) == pytest.approx(
        (0.8 if shape == "skewed" else 0.5) * rise, abs=0.15
    )
    assert "only for the two values shown: confounder." in " ".join(found.notes)


def test_a_curved_confounder_is_also_adjusted_for_where_it_is_imputed():
    X, y = curved("u", 2000, 1)
    random = np.random.default_rng(2)
    X = X.join(pd.DataFrame(random.normal(size=(len(X), 4))).add_prefix("other"))
    found = cox_analysis(X.mask(random.random(X.shape) < [0.3, 0, 0.3, 0.3, 0.3, 0.3]), y)
    assert found.method["imputations"]
    ratio = of_first_cause(found.hazard_ratios).loc["exposure"]
    assert ratio["lower"] < 1 < ratio["upper"]


def test_a_linear_effect_keeps_the_precision_of_a_straight_line():
    X, y = confounded(3000, 0)
    found, straight = (cox_analysis(X, y, textbook=t).hazard_ratios for t in (False, True))
    linear = ~found["nonlinear"]
    assert linear.sum() >= 6
    np.testing.assert_allclose(
        found["coefficient"][linear], straight["coefficient"][linear], atol=0.01
    )
    np.testing.assert_allclose(found["se"][linear], straight["se"][linear], rtol=0.03)


@pytest.mark.parametrize("imputed", [False, True])
def test_missing_values_in_a_confounder_leave_a_null_ratio_null(imputed):
    X, y = confounded(3000, 0)
    share_missing = [0.3 if imputed else 0] * 5 + [0.3, 0]
    found = cox_analysis(X.mask(np.random.default_rng(1).random(X.shape) < share_missing), y)
    ratios = found.hazard_ratios.set_index("term")
    assert bool(found.method["imputations"]) == imputed
    assert abs(ratios["coefficient"]["exposure"]) < 0.08  # filling in one value gives 0.23
    assert ratios["coefficient"]["confounder"] == pytest.approx(0.7, abs=0.09)


def test_waves_with_high_hazards_give_the_true_ratio():
    random = np.random.default_rng(0)
    exposure = random.integers(0, 2, 20_000)
    # The risk of cause 1 follows Fine and Gray's model, and the rest have cause 2.
    drawn = 1 - random.random(len(exposure)) ** (1 / 2**exposure)
    is_first = drawn < 0.8
    wave = np.ceil(-np.log1p(-np.where(is_first, drawn / 0.8, random.random(len(drawn)))) / 0.7)
    y = {"time": wave.clip(max=4), "event": np.where(wave > 4, 0, 2 - is_first)}
    found = cox_analysis({"exposure": exposure}, y)
    assert found.method["grouped"]
    assert found.subdistribution_ratios["hazard_ratio"][0] == pytest.approx(2, abs=0.07)

    latent = random.exponential(1 / np.array([0.5 * 2**exposure, 0.2 + 0 * exposure]))
    wave = np.ceil(latent.min(0))
    y = {"time": wave.clip(max=4), "event": np.where(wave > 4, 0, 1 + latent.argmin(0))}
    ratios = cox_analysis({"exposure": exposure}, y).hazard_ratios["hazard_ratio"]
    assert ratios.tolist() == pytest.approx([2, 1], abs=0.07)


def test_dropout_by_exposure_leaves_a_null_subdistribution_ratio_null():
    random = np.random.default_rng(0)
    exposure = random.integers(0, 2, 20_000)
    dropout = random.exponential(np.where(exposure, 0.7, 5)).clip(max=3)
    latent = np.vstack([dropout, random.exponential([[2], [1]], (2, len(exposure)))])
    X, y = {"exposure": exposure}, {"time": latent.min(0), "event": latent.argmin(0)}
    found, marginal = (cox_analysis(X, y, textbook=textbook) for textbook in (False, True))
    assert marginal.subdistribution_ratios["upper"][0] < 0.95
    assert found.subdistribution_ratios["hazard_ratio"][0] == pytest.approx(1, abs=0.06)


def test_at_two_events_a_term_one_null_ratio_in_twenty_is_significant():
    p_values = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        time = random.exponential(size=60)
        y = {"time": time.clip(max=1.1), "event": time < 1.1}
        found = cox_analysis(random.normal(size=(60, 20)), y)
        p_values += found.hazard_ratios["p"].tolist()
    assert 0.02 < np.mean(np.array(p_values) < 0.05) < 0.08
    assert "Firth's correction" in " ".join(found.notes)


def test_firths_estimate_maximises_the_penalised_likelihood():
    random = np.random.default_rng(0)
    x = random.normal(size=(9, 2))

    def loss(beta):
        """Everyone has the event, in the order of their rows."""
        value, information = 0, 0
        for row in range(len(x) - 1):
            relative = np.exp(x[row:] @ beta)
            value += np.log(relative[0] / relative.sum())
            information += np.cov(x[row:].T, aweights=relative, ddof=0)
        return -value - np.linalg.slogdet(information)[1] / 2

    y = {"time": np.arange(9) ** 1.3 + 0.1, "event": np.ones(9, int)}
    found = cox_analysis(x, y).hazard_ratios["coefficient"]
    np.testing.assert_allclose(found, minimize(loss, np.zeros(2)).x, atol=1e-3)


def test_a_typing_error_drops_nobody_and_moves_no_ratio():
    data = people(500).drop(columns="marker")
    mistyped = data.assign(age=data["age"].mask(data.index == 3, 999))
    found, clean = (cox_analysis(d, d) for d in (mistyped, data))
    change = found.hazard_ratios["coefficient"] - clean.hazard_ratios["coefficient"]
    assert (abs(change) < clean.hazard_ratios["se"] / 2).all()
    assert found.method["fitted"] == 500
    assert found.notes[0] == "Outliers are kept, but their influence is limited, in: age."


def test_a_group_of_outliers_gets_a_ratio_of_its_own():
    random = np.random.default_rng(0)
    very_high = random.random(5000) < 0.03
    marker = np.where(very_high, 300, 8) + random.normal(size=5000)
    time = random.exponential(np.where(very_high, 1, 4))
    found = cox_analysis({"marker": marker}, {"time": time.clip(max=2), "event": time < 2})
    usual, outliers = found.hazard_ratios.itertuples()
    assert usual.lower < 1 < usual.upper
    assert outliers.term.startswith("marker over ")
    assert outliers.lower < 4 < outliers.upper


def test_a_yes_held_by_one_person_costs_only_its_own_ratio():
    data = people(300).drop(columns="marker")
    one = data.query("event == 0").index[0]
    flagged = data.assign(rare=(data.index == one).astype(int))
    found, rest = (cox_analysis(d, d, textbook=True) for d in (flagged, data.drop(one)))
    np.testing.assert_allclose(*(f.hazard_ratios["coefficient"] for f in (found, rest)), atol=1e-5)
    assert "0 or infinite: rare." in found.notes[0]
    assert "0 or infinite: rare." in cox_analysis(flagged, flagged).notes[0]


def test_a_cohorts_covariate_may_be_called_time():
    cohort = read_cohort(people(300))
    renamed = replace(cohort, X=cohort.X.rename(columns={"age": "time"}))
    assert "time" in set(analyse_cohort(renamed).hazard_ratios["term"])


def rare_cause(effect, seed):
    """`marker` has this effect on a cause with about 50 events, and none on a common one."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(1000, 2)), columns=["marker", "age"])
    rates = np.array([0.05 * np.exp(effect * X["marker"]), 0.4 * np.exp(0.5 * X["age"])])
    latent = np.vstack([np.ones(1000), random.exponential(1 / rates)])
    return X, pd.DataFrame({"time": latent.min(0), "event": latent.argmin(0)})


@pytest.mark.parametrize(("effect", "fewest", "most"), [(0.6, 25, 30), (0, 0, 4)])
def test_an_added_marker_of_a_rare_cause_is_found_if_it_is_real(effect, fewest, most):
    tests = [added_value_tests(*rare_cause(effect, seed), ["Marker"]) for seed in range(30)]
    assert fewest <= sum(test["significant"].any() for test in tests) <= most
    assert tests[0]["test"].tolist() == ["likelihood-ratio test"] * 2


def test_copies_of_people_add_no_evidence_for_an_added_marker():
    X, y = rare_cause(0.3, 0)
    X = X[["marker"]].gt(0).astype(int)
    copies = X.index.repeat(3)
    clustered = [t.loc[copies].reset_index(drop=True) for t in (X, y.assign(cluster=y.index))]
    once, thrice = (added_value_tests(*data, ["marker"]) for data in ((X, y), clustered))
    assert thrice["test"][0] == "robust Wald test"
    np.testing.assert_allclose(thrice["chisq"], once["chisq"], rtol=0.15)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.arange(50, 90), (65, 75)),
        (np.linspace(10_000, 95_000, 99), (40_000, 60_000)),
        (np.linspace(0, 0.03, 99), (0.01, 0.02)),
        ([0, 1, 0, 0, 0], (0, 1)),
        ([0] * 20 + [1, 2, 2, 3], (0, 2)),
        (pd.Categorical(["a"] + ["b"] * 9 + ["c"] * 6 + ["(other)"] * 12), ("b", "c")),
    ],
)
def test_a_contrast_is_round_and_typical(values, expected):
    assert contrast(pd.Series(values), np.ones(len(values))) == expected


def test_a_column_that_another_determines_adds_nothing():
    X, y = rare_cause(0.6, 0)
    tests = added_value_tests(X.assign(doubled=2 * X["marker"]), y, ["doubled"])
    assert not tests["significant"].any()
