import numpy as np

from hazardformer.survival.hazards import hazard_from_risk, interpolate, risk_from_hazard


def test_risk_by_hand():
    np.testing.assert_allclose(
        risk_from_hazard(np.array([[0.1, 0.2], [0.3, 0.1]])), [[0.1, 0.22], [0.3, 0.36]]
    )


def test_hazards_come_back_from_risks():
    hazard = np.random.default_rng(0).dirichlet([1, 1, 8], (50, 12)).transpose(0, 2, 1)[:, :2]
    np.testing.assert_allclose(hazard_from_risk(risk_from_hazard(hazard)), hazard, atol=1e-9)


def test_interpolation_starts_from_zero():
    found = interpolate(np.array([0.2, 0.6]), np.array([2.0, 4]), np.array([0, 1, 2, 3.5, 4]))
    np.testing.assert_allclose(found, [0, 0.1, 0.2, 0.5, 0.6])
