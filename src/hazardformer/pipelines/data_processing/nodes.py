from dataclasses import replace
from pathlib import Path

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.elsa.extraction import extract
from hazardformer.cohort.new_people import read_second
from hazardformer.cohort.reading import read_files
from hazardformer.cohort.simulation.draw import simulate
from hazardformer.cohort.splits import Splits, split
from hazardformer.common.errors import InputError, in_file
from hazardformer.common.labels import Wording
from hazardformer.datasets.parameters import Settings
from hazardformer.evaluation.times import Schedule
from hazardformer.preprocessing.preprocessor import TrainingSet
from hazardformer.resources import FLCHAIN, FLCHAIN_CREDIT, FLCHAIN_WORDING
from hazardformer.survival.outcomes import Outcomes


def build_cohort(path: Path, visits: Path | None, settings: Settings) -> Cohort:
    """Simulate a cohort, extract ELSA's, or read the user's."""
    group = settings.validation.centre or settings.validation.later_entrants
    if settings.simulation and path == FLCHAIN:
        if visits or group:
            raise InputError("A simulated cohort takes no file of visits, and has no centres.")
        return simulate(settings.simulation.people, settings.simulation.family, settings.seed)
    if settings.elsa:
        cohort = extract(path, settings.elsa, settings.cohort, group)
        print(f"Flow of exclusions: {cohort.name}\n{cohort.flow.to_string(index=False)}")  # type: ignore[union-attr]
        return cohort
    cohort = read_files(path, visits, settings.cohort, group)
    if path != FLCHAIN:
        return cohort
    return replace(
        cohort, notes=[FLCHAIN_CREDIT, *cohort.notes], wording=Wording.checked(FLCHAIN_WORDING)
    )


def read_second_cohort(path: Path | None, visits: Path | None, cohort: Cohort) -> list[Cohort]:
    """Read the cohort to validate on. The list is empty without one, as Kedro saves no None."""
    return [read_second(path, visits, cohort)] if path else []


def split_cohort(cohort: Cohort, second: list[Cohort], settings: Settings) -> Splits:
    """Split by the design of the validation."""
    with in_file(cohort.name):
        settings.report.check(cohort.causes)
        return split(cohort, settings.validation, settings.seed, *second)


def impute(cohort: Cohort, splits: Splits) -> list[TrainingSet]:
    """Learn imputation and scaling from each fold's training rows."""
    return splits.training_sets(cohort)


def plan_times(splits: Splits, training_sets: list[TrainingSet], settings: Settings) -> Schedule:
    """Choose the times at which every model is scored."""
    follow_up = min(train.y["time"].max() - (train.landmark or 0) for train, _ in splits.pairs)
    scored = Outcomes.from_frame(splits.y, training_sets[-1].outcomes.causes)
    with in_file("In the validation's folds"):
        return Schedule.plan(scored, settings.evaluation.horizons, follow_up)
