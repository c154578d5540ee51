"""The sections on which covariates matter, and on the assumptions of Cox's model."""

import pandas as pd

from hazardformer.errors import listed
from hazardformer.evaluation.regression import CoxAnalysis
from hazardformer.report.figures import Plot
from hazardformer.report.page import Section, Table


def attributions(importance: pd.DataFrame, horizon: float) -> Section | None:
    """Show each neural model's seven most important covariates."""
    if importance.empty:
        return None
    groups = importance.groupby(["model", "cause"], sort=False)
    top = pd.concat(group.nlargest(7, "importance") for _, group in groups)
    text = (
        f"Mean absolute integrated gradient of the risk by time {horizon:g}, from the average "
        "person, in a sample of the cohort. It shows what a model uses, not what causes an event."
    )
    plot = Plot(
        "attributions",
        "The most important covariates",
        top,
        "importance",
        "covariate",
        ("model", "cause"),
        kind="bars",
    )
    return Section("Importance", [text], plots=[plot], files={"attributions": importance})


def regression(cox: CoxAnalysis) -> Section:
    """Show hazard ratios, and the tests of proportional hazards and of censoring."""
    failing = cox.schoenfeld[cox.schoenfeld["p"] < 0.05] if len(cox.schoenfeld) else cox.schoenfeld
    text = (
        "These come from a separate, unpenalised Cox fit to the whole cohort, in the file's units. "
        "It follows single imputation, so intervals are too narrow for covariates with many gaps."
    )
    tables = [
        Table(
            "hazard_ratios",
            "Cause-specific hazard ratios, with 95% intervals",
            cox.hazard_ratios,
            len(cox.hazard_ratios) > 40,
        ),
        Table(
            "non_proportional",
            "Where proportional hazards fail: Schoenfeld tests with p below 0.05",
            failing,
        ),
        Table("schoenfeld", "All Schoenfeld tests", cox.schoenfeld, folded=True),
        Table(
            "censoring_tests",
            "Tests of whether each covariate predicts censoring",
            cox.censoring,
            folded=True,
        ),
    ]
    return Section(
        "Cox regression",
        [text],
        tables,
        files={"schoenfeld_residuals": cox.residuals},
        notes=cox.notes,
    )


def censoring_warning(cox: CoxAnalysis) -> list[str]:
    """Name the covariates that predict censoring, at 5% over all of them."""
    if cox.censoring.empty:
        return []
    tests = cox.censoring.iloc[:-1].sort_values("chisq", ascending=False)
    names = tests["variable"][tests["p"] < 0.05 / len(tests)]
    warning = (
        f"Censoring depends on {listed(names)}, against the assumption behind the weights. "
        "Scores may be biased, most at late times."
    )
    return [warning] if len(names) else []
