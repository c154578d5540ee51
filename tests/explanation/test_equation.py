"""The published equation gives the saved model's risks, for everyone."""

import numpy as np
import pandas as pd
import pytest

from hazardformer import CauseSpecificCox
from hazardformer.explanation.equation import baseline, coefficients


def term_value(term, given):
    held = given.clip(term.lowest, term.highest) if given.dtype.kind == "f" else given
    forms = {
        "linear": lambda: held - term.centre,
        "power": lambda: (
            (((held - term.origin) / (term.centre - term.origin)) ** term.power - 1) / term.power
        ),
        "below": lambda: given < term.cut,
        "above": lambda: given > term.cut,
        "level": lambda: given == term.level,
        "missing": given.isna,
    }
    return forms[term.form]().fillna(0).astype(float)


@pytest.mark.filterwarnings("ignore::hazardformer.RangeWarning")
def test_the_equation_holds_for_outliers_missing_values_and_values_out_of_range():
    random = np.random.default_rng(0)
    n = 3000
    very_high = random.random(n) < 0.03
    X = pd.DataFrame(
        {
            "marker": np.where(very_high, 300, 8) + random.normal(size=n),
            "left_skewed": 100 - random.gamma(2, 3, n),
            "right_skewed": random.lognormal(size=n),
            "flag": random.integers(0, 2, n).astype(float),
            "group": random.choice(["a", "b", "c"], n),
        }
    )
    log_ratio = 1.5 * very_high + 0.05 * X["left_skewed"] + 0.4 * np.log(X["right_skewed"])
    time = random.exponential(np.exp(6 - log_ratio - 0.5 * X["flag"]))
    X.loc[random.random(n) < 0.3, "marker"] = np.nan
    X.loc[0, "right_skewed"] = 99999  # a typing error
    model = CauseSpecificCox().fit(X, {"time": np.minimum(time, 3), "event": time < 3})

    beyond = X[:4].assign(left_skewed=[0, 55, 110, 900], right_skewed=[-1, 0, 50, 500], flag=9.0)
    people = pd.concat([X, beyond], ignore_index=True)
    terms = coefficients(model)
    assert {"power", "above", "missing", "level"} <= set(terms["form"])
    score = sum(t.coefficient * term_value(t, people[t.covariate]) for t in terms.itertuples())
    hazard = baseline(model, np.array([3.0]), np.array([[True]]))["cumulative_hazard"].item()
    exact = model.predict_risk(people, [3])[:, 0, 0]
    np.testing.assert_allclose(1 - np.exp(-hazard * np.exp(score)), exact, atol=1e-6)
