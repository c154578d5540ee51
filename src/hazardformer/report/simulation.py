"""The sections that only a simulation has: the tables and figures of Oliver et al. 2024."""

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.risks import long_table
from hazardformer.evaluation.assessment import Assessment
from hazardformer.report.figures import Plot
from hazardformer.report.page import Section, Table, with_intervals
from hazardformer.simulation.families import t
from hazardformer.survival.hazards import hazard_from_risk

FIGURE_3_PEOPLE = 10_000


def truth(test: Cohort, assessment: Assessment) -> Section | None:
    """Compare hazards with the true ones. `test` is the first fold scored."""
    if test.true_hazards is None:
        return None
    risks, metrics = assessment.risks, assessment.scores.metrics
    whole = risks.times % 1 == 0
    hazards = {"truth": test.true_hazards[:2, :, : whole.sum()]}
    hazards |= {name: hazard_from_risk(risk[:2, :, whole]) for name, risk in risks.by_model.items()}
    axes = (pd.Index([1, 2]), risks.causes, risks.times[whole])
    two = pd.concat(long_table(*axes, hazard=h).assign(model=name) for name, h in hazards.items())
    sample = long_table(test.X.index[:8], risks.causes, t, hazard=test.true_hazards[:8])
    errors = with_intervals(metrics[metrics["metric"].str.endswith("_mae")], ["cause", "model"])
    return Section(
        "True hazards",
        tables=[
            Table("errors_against_truth", "Mean absolute errors against the true hazards", errors)
        ],
        plots=[
            Plot(
                "true_hazards",
                "The true hazards of eight people",
                sample,
                "time",
                "hazard",
                series="id",
            ),
            Plot(
                "two_people",
                "True and predicted hazards of two people",
                two.rename(columns={"id": "person"}),
                "time",
                "hazard",
                ("person", "cause"),
            ),
        ],
    )


def study(errors: pd.DataFrame) -> Section | None:
    """Summarise the repeats at each size."""
    if errors.empty:
        return None
    overall, by_step = errors[errors["time"].isna()], errors[errors["time"].notna()]
    tables = [
        Table(
            f"study_{metric}",
            f"{caption}: mean (standard deviation) over repeats",
            _by_size(overall, metric, scale),
        )
        for metric, scale, caption in (
            ("hazard_mae", 1000, "Mean absolute error of the hazard, times 1,000"),
            ("risk_mae", 1000, "Mean absolute error of the risk, times 1,000"),
            ("peak_time_mae", 1, "Error in the time of peak hazard, in steps"),
            ("coverage", 100, "Percent of true risks inside the 95% interval"),
            ("seconds", 1, "Seconds to fit"),
        )
    ]
    size = min(errors["people"].unique(), key=lambda people: abs(people - FIGURE_3_PEOPLE))
    over_time = (
        by_step[by_step["people"] == size]
        .groupby(["cause", "model", "time"], sort=False)["value"]
        .mean()
    )
    failed = errors[errors["metric"] == "failed"].groupby(["model", "people"]).size()
    return Section(
        "Simulation study",
        [
            f"{errors['repeat'].nunique()} repeats at each size. Models train on 80% of the "
            "people and are scored on the rest."
        ],
        tables,
        [
            Plot(
                "study_error_over_time",
                f"Mean absolute error of the hazard over time, at {size:,} people",
                over_time.reset_index(name="error"),
                "time",
                "error",
            )
        ],
        {"study_errors": errors},
        [
            f"{model} could not be fitted in {count} repeats at {people:,} people."
            for (model, people), count in failed.items()
        ],
    )


def _by_size(errors: pd.DataFrame, metric: str, scale: float) -> pd.DataFrame:
    rows = errors[errors["metric"] == metric].fillna({"cause": "all"})
    if rows.empty:
        return rows
    if rows["cause"].nunique() > 1:
        means = rows.groupby(["model", "people", "repeat"], sort=False)["value"].mean()
        rows = pd.concat([means.reset_index().assign(cause="all"), rows])
    values = rows.groupby(["cause", "people", "model"], sort=False)["value"]
    cells = values.apply(lambda v: f"{scale * v.mean():.2f} ({scale * np.nan_to_num(v.std()):.2f})")
    return cells.unstack()[rows["model"].unique()].rename_axis(columns=None).reset_index()
