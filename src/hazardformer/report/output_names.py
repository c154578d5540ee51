"""Every file that a report can write, so that a clash with a user's own is found before a run."""

from hazardformer.models import MODELS

_CAUSE = "cause_[0-9]*_"
_TABLES = """
    summary verdicts at_a_glance recalibration exclusions characteristics second_cohort
    missing_values cohort_differences scores_by_cause differences standard_errors roc_curves
    calibration_curves net_benefit net_benefit_differences thresholds gray_tests follow_up
    censoring_tests subgroups added_value added_value_tests existing_score_differences attributions
    risk_by_value effects_over_time hazard_ratios subdistribution_ratios schoenfeld
    non_proportional binned_residuals errors_against_truth study_errors study_*_mae study_coverage
    study_seconds covariate_drift calibration_drift tripod_ai settings fit_seconds
    summary_of_all_landmarks landmarks scores_by_landmark slopes strongest incidence
    log_likelihood subgroup_differences sample_size plain_cox_equation plain_cox_baseline
"""
_EQUATIONS = tuple(f"{model}_{part}.csv" for model in MODELS for part in ("equation", "baseline"))
_TABLES_OF_A_CAUSE = "scores thresholds subgroups existing_score hazard_ratios"
_FIGURES = """
    incidence landmarks risk_groups weights attributions true_hazards two_people
    study_error_over_time
"""
_FIGURES_OF_A_CAUSE = "scores calibration roc decisions subgroups risk_by_value effects residuals"


def _patterns(names: str, names_of_a_cause: str, *extensions: str) -> tuple[str, ...]:
    stems = [*names.split(), *(_CAUSE + name for name in names_of_a_cause.split())]
    return tuple(f"{stem}.{extension}" for stem in stems for extension in extensions)


# For each folder of the output, the patterns of its files' names.
NAMES = {
    "tables": ("tables.xlsx", *_EQUATIONS, *_patterns(_TABLES, _TABLES_OF_A_CAUSE, "csv")),
    "figures": ("supplement.zip", *_patterns(_FIGURES, _FIGURES_OF_A_CAUSE, "svg", "pdf", "png")),
    "confidential": ("DO_NOT_SHARE.txt", "outcomes.csv", "people.csv", "schoenfeld_residuals.csv"),
}
