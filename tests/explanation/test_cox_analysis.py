import json

import numpy as np
import pandas as pd
import pytest
from support import ROOT, people

from hazardformer import cox_analysis
from hazardformer.explanation.contrasts import contrast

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
    found = cox_analysis(data[["x1", "x2"]], data.drop(columns=dropped)).hazard_ratios
    expected = expected.query("ties == 'efron'")[["coefficient", error]]
    np.testing.assert_allclose(found[["coefficient", "se"]], expected, atol=1e-6)


def test_subdistribution_ratios_are_crrs():
    data = pd.read_csv(DESIGNS / "fine_gray/cohort.csv")
    expected = json.loads((DESIGNS / "fine_gray/expected.json").read_text())["fine_gray"]
    found = cox_analysis(data[["x1", "x2"]], data).subdistribution_ratios
    columns = ["cause", "coefficient", "se"]
    np.testing.assert_allclose(found[columns], pd.DataFrame(expected)[columns], atol=1e-6)


@pytest.mark.parametrize("imputed", [False, True])
def test_gaps_in_a_confounder_leave_a_null_ratio_null(imputed):
    X, y = confounded(3000, 0)
    gaps = np.random.default_rng(1).random(X.shape) < 0.3
    gaps[:, -1], gaps[:, :5] = False, gaps[:, :5] * imputed
    found = cox_analysis(X.mask(gaps), y)
    ratios = found.hazard_ratios.set_index("term")
    assert bool(found.method["imputations"]) == imputed
    assert abs(ratios["coefficient"]["exposure"]) < 0.08  # one value for all gaps gives 0.23
    assert ratios["coefficient"]["confounder"] == pytest.approx(0.7, abs=0.09)


def test_a_wild_value_is_a_gap_and_is_noted():
    data = people(500).drop(columns="marker")
    wild = data.assign(age=data["age"].mask(data.index == 3, 999))
    found, clean = (cox_analysis(d, d) for d in (wild, data.drop(3)))
    np.testing.assert_allclose(*(f.hazard_ratios["coefficient"] for f in (found, clean)))
    assert found.notes == ["Values far apart from all others count as gaps, in: age."]


def test_a_yes_held_by_one_person_costs_only_its_own_ratio():
    data = people(300).drop(columns="marker")
    one = data.query("event == 0").index[0]
    flagged = data.assign(rare=(data.index == one).astype(int))
    found, rest = (cox_analysis(d, d) for d in (flagged, data.drop(one)))
    np.testing.assert_allclose(*(f.hazard_ratios["coefficient"] for f in (found, rest)), atol=1e-5)
    assert "0 or infinite: rare." in found.notes[0]
    assert found.for_sharing(5).notes == [
        "No ratio is shown for a value that fewer than 5 people have, in: rare."
    ]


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
