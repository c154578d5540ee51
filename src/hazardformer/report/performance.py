"""The sections on how well risks predict, which hold for anyone's model."""

import numpy as np
import pandas as pd

from hazardformer.evaluation import curves
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.benefit import THRESHOLDS
from hazardformer.evaluation.estimates import MAIN
from hazardformer.evaluation.verdict import main_scores
from hazardformer.report.figures import Plot
from hazardformer.report.page import Section, Table, with_intervals


def verdict(assessment: Assessment, warnings: list[str]) -> Section:
    """Say who won, and rank the models."""
    metrics, ranked = assessment.scores.metrics, list(main_scores(assessment.scores))
    text = [str(finding) for finding in assessment.verdicts]
    if not ranked:
        last = metrics[
            (metrics["time"] == assessment.horizons[-1]) & metrics["metric"].isin(["brier", "auc"])
        ]
        table = Table(
            "summary",
            f"At time {assessment.horizons[-1]:g}, with 95% intervals",
            with_intervals(last, ["model", "cause"]),
        )
        return Section(
            "Verdict",
            [
                "There is no verdict: it rests on the integrated Brier score, which needs risks at more times."
            ],
            [table],
        )
    if len(ranked) > 1:
        text.append(
            f"The lowest score is that of {ranked[0]}. As the best of {len(ranked)}, it is a little optimistic."
        )
    main = metrics[metrics["metric"] == MAIN].sort_values("value")
    concordance = (
        metrics[metrics["metric"] == "c_td"]
        .astype({"value": float})
        .groupby("model")["value"]
        .mean()
    )
    table = with_intervals(main, ["model"]).assign(
        mean_c_td=lambda t: t["model"].map(concordance.round(3))
    )
    caption = f"Integrated Brier score to time {assessment.risks.times[-1]:g} (lower is better; 95% interval) and concordance, averaged over causes"
    return Section("Verdict", text, [Table("summary", caption, table)], notes=warnings)


def sections(assessment: Assessment) -> list[Section]:
    """Return the sections on scores, calibration, decisions and censoring."""
    return [part(assessment) for part in (_scores, _calibration, _decisions, _follow_up)]


def _rows(table: pd.DataFrame, *metrics: str, times: np.ndarray | None = None) -> pd.DataFrame:
    return table[table["metric"].isin(metrics) & (times is None or table["time"].isin(times))]


def _scores(assessment: Assessment) -> Section:
    metrics, differences = assessment.scores.metrics, assessment.scores.differences
    overall = with_intervals(_rows(metrics, "integrated_brier", "c_td"), ["cause", "model"])
    at_horizons = _rows(metrics, "brier", "ipa", "auc", "c_index", times=assessment.horizons)
    roc = assessment.by_model(curves.roc_curves, fold=assessment.refitting.fold)
    return Section(
        "Scores",
        tables=[
            Table(
                "scores_by_cause",
                "Over all times: the integrated Brier score and the time-dependent concordance",
                overall,
            ),
            Table(
                "scores_at_horizons",
                "At each horizon",
                with_intervals(at_horizons, ["model", "cause", "time"]),
                folded=True,
            ),
            Table(
                "main_differences",
                "Paired differences: model minus reference",
                with_intervals(_rows(differences, MAIN), ["model", "reference"]),
                folded=True,
            ),
        ],
        plots=[
            *(
                Plot(
                    metric,
                    caption,
                    _rows(metrics, metric).rename(columns={"value": metric}),
                    "time",
                    metric,
                )
                for metric, caption in (
                    ("brier", "Brier score over time"),
                    (
                        "ipa",
                        "IPA: the share of the Brier score without covariates that a model removes",
                    ),
                    ("auc", "AUC over time"),
                )
            ),
            Plot(
                "roc",
                "ROC curves",
                roc,
                "false_positive_rate",
                "sensitivity",
                ("cause", "time"),
                diagonal=True,
            ),
        ],
        files={"differences": differences, "standard_errors": metrics, "roc_curves": roc},
    )


def _calibration(assessment: Assessment) -> Section:
    metrics, groups = assessment.scores.metrics, assessment.by_model(curves.calibration_curves)
    summary = _rows(
        metrics, "oe_ratio", "calibration_intercept", "calibration_slope", times=assessment.horizons
    )
    ratio = (
        _rows(metrics, "oe_ratio")
        .drop(columns=["lower", "upper"])
        .rename(columns={"value": "observed / expected"})
    )
    return Section(
        "Calibration",
        [
            "Well calibrated risks have an observed over expected ratio of 1, an intercept of 0 and a slope of 1."
        ],
        [
            Table(
                "calibration",
                "Calibration at each horizon",
                with_intervals(summary, ["model", "cause", "time"]),
                folded=True,
            )
        ],
        [
            Plot(
                "calibration",
                "Observed against predicted risk, in groups of equal size",
                groups,
                "predicted",
                "observed",
                ("cause", "time"),
                kind="points",
                diagonal=True,
            ),
            Plot(
                "observed_over_expected",
                "Observed over expected events, over time",
                ratio,
                "time",
                "observed / expected",
            ),
        ],
        {"calibration_curves": groups},
    )


def _decisions(assessment: Assessment) -> Section:
    scores, keys = assessment.scores, ["cause", "time"]
    observed = _rows(scores.metrics, "aalen_johansen", times=assessment.horizons).drop_duplicates(
        keys
    )
    everyone = observed[[*keys, "value"]].merge(
        pd.DataFrame({"threshold": THRESHOLDS}), how="cross"
    )
    everyone = everyone.assign(
        model="act on everyone",
        value=(everyone["value"] - everyone["threshold"]) / (1 - everyone["threshold"]),
    )
    lines = pd.concat(
        [scores.net_benefit.drop(columns=["lower", "upper"]), everyone], ignore_index=True
    )
    top = lines.groupby(keys, sort=False)["value"].transform("max")
    useful = (
        lines["threshold"]
        .where(lines["value"] > top / 50)
        .groupby([lines[k] for k in keys], sort=False)
        .transform("max")
    )
    shown = lines[(lines["value"] >= -top / 5) & (lines["threshold"] <= useful)].rename(
        columns={"value": "net_benefit"}
    )
    return Section(
        "Decisions",
        [
            "Net benefit counts true cases found, less false alarms at the odds of the threshold, for each person. Acting on nobody gives 0."
        ],
        plots=[
            Plot(
                "decision_curves",
                "Decision curves",
                shown,
                "threshold",
                "net_benefit",
                ("cause", "time"),
            )
        ],
        files={
            "net_benefit": scores.net_benefit,
            "net_benefit_differences": scores.net_benefit_differences,
        },
    )


def _follow_up(assessment: Assessment) -> Section:
    table, y = assessment.follow_up, assessment.y
    lines = table.melt("time", ["at_risk", "censoring_survival", "sum_of_weights"], "quantity")
    people = assessment.by_model(curves.augment)
    folds = {} if assessment.refitting.fold is None else {"fold": assessment.refitting.fold + 1}
    return Section(
        "Censoring weights",
        [
            f"Of the {len(y):,} people scored, those censored by a time weigh 0 there, and the others make up for them. The weights should add up to the number of people; large ones make scores unsteady."
        ],
        [Table("follow_up", "Numbers at risk and weights", table, folded=True)],
        [
            Plot(
                "weights",
                "The people scored, over time",
                lines.round(6),
                "time",
                "value",
                ("quantity",),
            )
        ],
        {"people": people, "outcomes": y.assign(**folds).reset_index()},
    )
