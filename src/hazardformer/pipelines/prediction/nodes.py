import logging
from pathlib import Path

from hazardformer.datasets.parameters import Settings
from hazardformer.production.scoring import Scoring
from hazardformer.production.store import load


def predict_risks(folder: Path, people: Path, visits: Path | None, settings: Settings) -> Scoring:
    """Return the job, which the dataset runs part by part as it writes."""
    options = (settings.cohort, settings.evaluation.horizons, settings.prediction)
    return Scoring.plan(load(folder), people, visits, *options)


def summarise(notes: list[str]) -> str:
    """Pass on what was unusual about the people."""
    for note in notes:
        logging.getLogger(__name__).warning(note)
    return "\n".join(notes)
