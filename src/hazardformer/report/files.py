"""Every file that a report can write, so that a clash with a user's own is found before a run."""

_CAUSE = "cause_[0-9]*_"
_TABLES = """
    summary verdicts at_a_glance recalibration exclusions characteristics second_cohort
    missing_values cohort_differences scores_by_cause differences standard_errors roc_curves
    calibration_curves net_benefit net_benefit_differences thresholds gray_tests follow_up
    censoring_tests subgroups added_value existing_score_differences attributions risk_by_value
    effects_over_time hazard_ratios subdistribution_ratios schoenfeld non_proportional
    binned_residuals cox_equation cox_baseline fine_gray_equation fine_gray_baseline
    errors_against_truth study_errors study_*_mae study_coverage study_seconds covariate_drift
    calibration_drift tripod_ai settings fit_seconds
"""
_TABLES_OF_A_CAUSE = "scores thresholds subgroups existing_score hazard_ratios"
_FIGURES = (
    "incidence risk_groups weights attributions true_hazards two_people study_error_over_time"
)
_FIGURES_OF_A_CAUSE = "scores calibration roc decisions subgroups risk_by_value effects residuals"


def _patterns(own: str, of_a_cause: str, *kinds: str) -> tuple[str, ...]:
    stems = [*own.split(), *(_CAUSE + stem for stem in of_a_cause.split())]
    return tuple(f"{stem}.{kind}" for stem in stems for kind in kinds)


NAMES = {
    "tables": ("tables.xlsx", *_patterns(_TABLES, _TABLES_OF_A_CAUSE, "csv")),
    "figures": _patterns(_FIGURES, _FIGURES_OF_A_CAUSE, "svg", "pdf", "png"),
    "confidential": ("DO_NOT_SHARE.txt", "outcomes.csv", "people.csv", "schoenfeld_residuals.csv"),
}
