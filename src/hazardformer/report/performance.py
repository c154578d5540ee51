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

EACH = ("cause", "time")


def verdict(assessment: Assessment, warnings: list[str]) -> Section:
    """Say who won, and rank the models."""
    metrics, ranked = assessment.scores.metrics, list(main_scores(assessment.scores))
    text = [str(finding) for finding in assessment.verdicts]
    if not ranked:
        text = ["There is no verdict: the integrated Brier score needs risks at more times."]
        scores = _at_horizons(assessment, "brier", "auc")
        return Section("Verdict", text, [Table("summary", "Scores, with 95% intervals", scores)])
    if len(ranked) > 1:
        text.append(
            f"The lowest score is that of {ranked[0]}. As the best of {len(ranked)}, it is a "
            "little optimistic."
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
    caption = (
        f"Integrated Brier score to time {assessment.risks.times[-1]:g} (lower is better; 95% "
        "interval) and concordance, averaged over causes"
    )
    return Section("Verdict", text, [Table("summary", caption, table)], notes=warnings)


def sections(assessment: Assessment) -> list[Section]:
    """Return the sections on scores, calibration, decisions and censoring."""
    return [part(assessment) for part in (_scores, _calibration, _decisions, _follow_up)]


def _rows(table: pd.DataFrame, *metrics: str, times: np.ndarray | None = None) -> pd.DataFrame:
    return table[table["metric"].isin(metrics) & (times is None or table["time"].isin(times))]


def _scores(assessment: Assessment) -> Section:
    metrics, differences = assessment.scores.metrics, assessment.scores.differences
    overall = with_intervals(_rows(metrics, "integrated_brier", "c_td"), ["model", "cause"])
    timed = _at_horizons(assessment, "brier", "ipa", "auc", "c_index")
    paired = with_intervals(_rows(differences, MAIN), ["model", "reference"])
    tables = [
        Table("scores_by_cause", "Over all times", overall),
        Table("scores_at_horizons", "At each horizon", timed, folded=True),
        Table("main_differences", "Paired differences: model minus reference", paired, folded=True),
    ]
    roc = assessment.by_model(curves.roc_curves, fold=assessment.refitting.fold)
    plots = [
        _over_time(metrics, "brier", "Brier score over time"),
        _over_time(metrics, "ipa", "IPA: the share of the Brier score that covariates remove"),
        _over_time(metrics, "auc", "AUC over time"),
        Plot("roc", "ROC curves", roc, "false_positive_rate", "sensitivity", EACH, diagonal=True),
    ]
    files = {"differences": differences, "standard_errors": metrics, "roc_curves": roc}
    return Section("Scores", [], tables, plots, files)


def _calibration(assessment: Assessment) -> Section:
    text = "Calibrated risks have observed over expected of 1, an intercept of 0 and a slope of 1."
    summary = _at_horizons(assessment, "oe_ratio", "calibration_intercept", "calibration_slope")
    table = Table("calibration", "Calibration at each horizon", summary, folded=True)
    groups = assessment.by_model(curves.calibration_curves)
    caption = "Observed against predicted risk, in groups of equal size"
    without_bands = assessment.scores.metrics.drop(columns=["lower", "upper"])
    plots = [
        Plot("calibration", caption, groups, "predicted", "observed", EACH, diagonal=True),
        _over_time(without_bands, "oe_ratio", "Observed over expected events, over time"),
    ]
    return Section("Calibration", [text], [table], plots, {"calibration_curves": groups})


def _decisions(assessment: Assessment) -> Section:
    text = (
        "Net benefit counts true cases found, less false alarms at the odds of the threshold, "
        "for each person. Acting on nobody gives 0."
    )
    scores, keys = assessment.scores, list(EACH)
    observed = _rows(scores.metrics, "aalen_johansen", times=assessment.horizons)
    thresholds = pd.DataFrame({"threshold": THRESHOLDS, "model": "act on everyone"})
    everyone = observed[[*keys, "value"]].drop_duplicates(keys).merge(thresholds, how="cross")
    everyone["value"] = (everyone["value"] - everyone["threshold"]) / (1 - everyone["threshold"])
    lines = pd.concat([scores.net_benefit, everyone], ignore_index=True)[everyone.columns]
    # Show the thresholds at which any rule still gains something.
    top = lines.groupby(keys, sort=False)["value"].transform("max")
    lines["gaining"] = lines["threshold"].where(lines["value"] > top / 50)
    last = lines.groupby(keys, sort=False)["gaining"].transform("max")
    shown = lines[(lines["value"] >= -top / 5) & (lines["threshold"] <= last)]
    shown = shown.rename(columns={"value": "net_benefit"})
    plot = Plot("decision_curves", "Decision curves", shown, "threshold", "net_benefit", EACH)
    files = {
        "net_benefit": scores.net_benefit,
        "net_benefit_differences": scores.net_benefit_differences,
    }
    return Section("Decisions", [text], [], [plot], files)


def _follow_up(assessment: Assessment) -> Section:
    weights, y, fold = assessment.follow_up, assessment.y, assessment.refitting.fold
    text = (
        f"Of the {len(y):,} people scored, those censored by a time weigh 0 there, and the "
        "others make up for them. The weights should add up to the number of people; large "
        "ones make scores unsteady."
    )
    table = Table("follow_up", "Numbers at risk and weights", weights, folded=True)
    lines = weights.round(6).melt(
        "time", ["at_risk", "censoring_survival", "sum_of_weights"], "quantity"
    )
    plot = Plot("weights", "The people scored, over time", lines, "time", "value", ("quantity",))
    outcomes = (y if fold is None else y.assign(fold=fold + 1)).reset_index()
    files = {"people": assessment.by_model(curves.augment), "outcomes": outcomes}
    return Section("Censoring weights", [text], [table], [plot], files)


def _at_horizons(assessment: Assessment, *metrics: str) -> pd.DataFrame:
    rows = _rows(assessment.scores.metrics, *metrics, times=assessment.horizons)
    return with_intervals(rows, ["model", *EACH])


def _over_time(metrics: pd.DataFrame, metric: str, caption: str) -> Plot:
    lines = _rows(metrics, metric).rename(columns={"value": metric})
    return Plot(metric, caption, lines, "time", metric)
