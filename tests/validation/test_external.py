"""A saved model on a new cohort."""

import numpy as np
import pandas as pd
import pytest
from support import SHARED, command, needs_shared, written

from hazardformer import CauseSpecificCox, load, read_cohort

pytestmark = pytest.mark.usefixtures("no_figures")


def drawn(n, seed, level=1.0, slope=1.0, shift=0.0):
    """Return people, and their true risks of two causes by time 5."""
    random = np.random.default_rng(seed)
    x = random.normal(shift, size=n)
    sex = random.choice(["F", "M"], n)
    rates = np.array([0.04 * level * np.exp(slope * x), 0.03 * (1 + (sex == "M"))])
    latent = np.vstack([random.uniform(4, 15, n), random.exponential(1 / rates)])
    data = pd.DataFrame({"time": latent.min(0), "event": latent.argmin(0), "x": x, "sex": sex})
    return data, (rates / rates.sum(0) * -np.expm1(-5 * rates.sum(0))).T


def test_recalibration_mends_the_level_for_fresh_people(tmp_path):
    first = drawn(2000, 0)[0]
    elsewhere = {"level": 2, "slope": 0.6, "shift": 0.5}
    CauseSpecificCox().fit(first[["x", "sex"]], first).save(tmp_path / "model")
    path = written(drawn(8000, 1, **elsewhere)[0], tmp_path / "new.csv")
    options = [tmp_path / "model", path, "--horizons", 5, "--by", "sex"]
    summary = command("validate", *options, "--out", tmp_path / "out", "--recalibrate")
    assert "Use the recalibrated model" in summary
    assert "too low for cause 1" in summary
    fresh, truth = drawn(20_000, 2, **elsewhere)
    risks = load(tmp_path / "out/model").predict_risk(fresh[["x", "sex"]], [5])[..., 0]
    assert truth.mean(0) / risks.mean(0) == pytest.approx(1, abs=0.05)
    shifts = pd.read_csv(tmp_path / "out/tables/cohort_differences.csv", index_col=0)
    assert shifts["standardised_difference"].tolist() == pytest.approx([0, 0.5], abs=0.07)


def test_a_cause_that_was_not_recorded_keeps_its_risk_and_a_correct_model_is_kept(tmp_path):
    first = drawn(4000, 0)[0]
    model = CauseSpecificCox().fit(first[["x", "sex"]], first)
    model.save(tmp_path / "model")
    new = drawn(500, 1)[0].replace({"event": {2: 0}})
    options = [tmp_path / "model", written(new, tmp_path / "new.csv"), "--horizons", 5]
    summary = command("validate", *options, "--out", tmp_path / "out", "--recalibrate")
    risks = (
        each.predict_risk(new[["x", "sex"]], [5]) for each in (load(tmp_path / "out/model"), model)
    )
    np.testing.assert_allclose(*risks, atol=1e-9)
    assert "Keep the saved model" in summary


@needs_shared
def test_the_breast_cancer_model_agrees_with_van_geloven(tmp_path):
    first = read_cohort(SHARED / "cohorts/breast_development.csv")
    CauseSpecificCox().fit(first.X, first.y).save(tmp_path / "model")
    new = SHARED / "cohorts/breast_validation.csv"
    out = tmp_path / "out"
    command("validate", tmp_path / "model", new, "--horizons", 5, "--out", out)
    rows = pd.read_csv(out / "metrics.csv").query("cause == 1 and time == 5").set_index("metric")
    published = {"oe_ratio": 0.81, "auc": 0.71, "c_index": 0.71, "brier": 0.09, "ipa": 0.06}
    assert rows["value"][list(published)].to_dict() == pytest.approx(published, abs=0.015)
    assert rows["value"]["calibration_slope"] == pytest.approx(1.22, abs=0.15)
    assert not list(out.glob("model/*.safetensors"))
