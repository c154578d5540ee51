from dataclasses import replace
from pathlib import Path

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.preprocessor import TrainingSet, prepare
from hazardformer.cohort.reading import read_files
from hazardformer.cohort.second import read_second
from hazardformer.cohort.splits import Splits, split
from hazardformer.elsa.extraction import extract
from hazardformer.errors import InputError, in_file
from hazardformer.evaluation.times import Schedule
from hazardformer.parameters import Settings
from hazardformer.resources import DATA, FLCHAIN_CREDIT
from hazardformer.simulation.draw import simulate
from hazardformer.survival.outcomes import Outcomes

FLCHAIN = DATA / "flchain.csv"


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
    return replace(cohort, notes=[FLCHAIN_CREDIT, *cohort.notes]) if path == FLCHAIN else cohort


def read_second_cohort(path: Path | None, visits: Path | None, cohort: Cohort) -> list[Cohort]:
    """Read the cohort to validate on. The list is empty without one, as Kedro saves no None."""
    return [read_second(path, visits, cohort)] if path else []


def split_cohort(cohort: Cohort, second: list[Cohort], settings: Settings) -> Splits:
    """Split by the design of the validation."""
    with in_file(cohort.name):
        return split(cohort, settings.validation, settings.seed, *second)


def impute(cohort: Cohort, splits: Splits) -> list[TrainingSet]:
    """Fit one preprocessor to each fold's training rows. The last set trains the final model."""
    parts = [train for train, _ in splits.pairs] + [cohort] * splits.refitted
    with in_file(cohort.name):
        causes = cohort.causes
        sets = [prepare(p.X, p.y, p.visits, p.layout.landmark, causes) for p in parts]
    final = sets[-1].preprocessor
    final.id_column, final.missing, final.stamp = (
        cohort.layout.id,
        cohort.layout.missing,
        cohort.stamp,
    )
    return sets


def plan_times(splits: Splits, training_sets: list[TrainingSet], settings: Settings) -> Schedule:
    """Choose the times at which every model is scored."""
    follow_up = min(train.y["time"].max() - (train.landmark or 0) for train, _ in splits.pairs)
    scored = Outcomes.from_frame(splits.y, training_sets[-1].outcomes.causes)
    with in_file("In the validation's folds"):
        return Schedule.plan(scored, settings.evaluation.horizons, follow_up)
