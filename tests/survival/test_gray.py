import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from hazardformer.survival.gray import gray_test
from hazardformer.survival.outcomes import Outcomes

CASE = ROOT / "tests/reference/designs/fine_gray"
COHORT = pd.read_csv(CASE / "cohort.csv")
OUTCOMES = Outcomes.from_frame(COHORT)


@pytest.mark.parametrize("row", json.loads((CASE / "expected.json").read_text())["gray"])
def test_it_agrees_with_r(row):
    found = gray_test(OUTCOMES, COHORT[row["by"]].to_numpy(), row["cause"])
    assert found == pytest.approx((row["chisq"], row["df"], row["p"]), abs=1e-8)


def test_copies_in_one_cluster_add_no_evidence():
    rows = np.arange(len(COHORT)).repeat(3)
    group = COHORT["x2"].to_numpy()
    copied = gray_test(replace(OUTCOMES[rows], cluster=rows), group[rows], 1)
    assert copied.chisq == pytest.approx(gray_test(OUTCOMES, group, 1).chisq, rel=0.3)


def test_under_weights_equal_groups_differ_only_by_chance():
    random = np.random.default_rng(0)
    weighted = replace(OUTCOMES, weight=random.lognormal(0, 0.7, len(COHORT)))
    p = np.array(
        [gray_test(weighted, random.integers(3, size=len(COHORT)), 1).p for _ in range(150)]
    )
    assert (p < 0.05).mean() < 0.1
    assert p.mean() == pytest.approx(0.5, abs=0.07)


def test_a_group_may_run_out_of_people_and_one_group_has_no_test():
    assert gray_test(OUTCOMES, OUTCOMES.time < 3, 1).p < 1e-6
    assert np.isnan(gray_test(OUTCOMES, np.zeros(len(COHORT)), 1).p)
