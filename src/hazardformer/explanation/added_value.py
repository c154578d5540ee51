"""Whether some columns add information about each cause, beyond the other covariates.

A test of their coefficients has the same null hypothesis as a test of the gain in prediction
error or in AUC, and far more power (Pepe et al. 2013).
"""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from hazardformer.common.errors import FitError
from hazardformer.explanation.design import RegressionDesign, Remarks, covariate_table
from hazardformer.explanation.hazard_ratios import SIGNIFICANCE, CauseRegression
from hazardformer.explanation.transition_ratios import fit_transitions, transition_terms
from hazardformer.io.text import name_key
from hazardformer.preprocessing.summaries import Summary
from hazardformer.preprocessing.training_set import prepare
from hazardformer.survival.outcomes import Cause
from hazardformer.survival.regression import Regression


def added_value_tests(
    X: pd.DataFrame,
    y: Any,
    added: Collection[str],
    visits: pd.DataFrame | None = None,
    landmark: float | np.ndarray | None = None,
) -> pd.DataFrame:
    """Test the `added` columns or codes together, in each cause's regression of `cox_analysis`.

    Returns a row for each `cause`: its `events`, the kind of `test`, `chisq`, `df` and `p`, which
    is NaN if no test is possible. `p_adjusted` has Holm's correction over the causes, and decides
    whether the test is `significant`.
    """
    training = prepare(X, y, visits, landmark, covariates=X.columns, screen=False)
    keys = set(map(name_key, added))
    fitted = training.preprocessor
    variables = [name for name, column in fitted.origins.items() if name_key(column) in keys]
    covariates = covariate_table(training)
    if training.inputs.history is not None:
        # Only the commonest codes are among the basic summaries.
        events = [Summary(code, "ever") for code in fitted.event_codes if name_key(code) in keys]
        events = [summary for summary in events if summary.name not in variables]
        covariates = covariates.join(fitted.summariser(training.inputs.history).table(events))
        variables += [summary.name for summary in events]
    # The added columns come last, so that they lose any term that the others determine.
    covariates = covariates[sorted(covariates.columns, key=lambda name: name in variables)]
    design = RegressionDesign.of(training, covariates, textbook=False, notes=Remarks())
    regression = Regression(next(design.completed()), design.outcomes)
    rows = []
    for code, cause in enumerate(design.outcomes.causes, start=1):
        found: tuple = ("", np.nan, 0, np.nan)
        with suppress(FitError):
            if design.outcomes.panel is None:
                found = _test(design, regression, code, variables)
            else:
                found = _test_in_panel(design, cause, variables)
        rows.append((cause, np.count_nonzero(design.outcomes.event == code), *found))
    table = pd.DataFrame(
        rows, columns=["cause", "events", "test", "chisq", "df", "p"], dtype=object
    )
    table = table.astype({"events": int, "chisq": float, "df": int, "p": float})
    ordered = table["p"].dropna().sort_values()
    table["p_adjusted"] = (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)
    return table.assign(significant=table["p_adjusted"] < SIGNIFICANCE)


def _tested_terms(terms: pd.DataFrame, variables: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the terms to fit, and which of them are the added ones."""
    is_added = terms["variable"].isin(variables)
    if not is_added.any():
        raise FitError("the added columns have no terms")
    # One nonlinear term finds a U shape. Each further one would cost the test some power.
    terms = terms[~is_added | (terms["order"] <= 1)]
    return terms, is_added[terms.index].to_numpy()


def _test_in_panel(
    design: RegressionDesign, cause: Cause, variables: list[str]
) -> tuple[str, float, int, float]:
    """As `_test`, in the illness-death model."""
    terms = transition_terms(design, Remarks())
    if cause not in terms:
        raise FitError("it has too few events")
    terms[cause], is_added = _tested_terms(terms[cause], variables)
    statistic, p = fit_transitions(design, terms)[cause].wald_test(np.flatnonzero(is_added))
    name = "Wald test" if design.outcomes.is_simple_sample else "robust Wald test"
    return name, statistic, int(is_added.sum()), p


def _test(
    design: RegressionDesign, regression: Regression, cause: int, variables: list[str]
) -> tuple[str, float, int, float]:
    """Return the name of the test, its statistic, its degrees of freedom and its p-value."""
    terms, is_added = _tested_terms(design.terms_for(cause, Remarks()), variables)
    count = int(is_added.sum())
    full = CauseRegression(design, terms, regression, cause)
    if full.fit.needs_sandwich or design.imputed:
        statistic, p = full.wald_test(np.flatnonzero(is_added))
        return "robust Wald test" if full.fit.needs_sandwich else "Wald test", statistic, count, p

    def highest(x: np.ndarray) -> float:
        fit = regression.likelihood(x, cause)
        return fit.move_to(fit.maximise() if x.shape[1] else fit.beta)

    statistic = max(2 * (highest(full.x) - highest(full.x[:, ~is_added])), 0) / full.inflation
    return "likelihood-ratio test", statistic, count, float(chdtrc(count, statistic))
