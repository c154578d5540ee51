import logging
from collections.abc import Iterator
from pathlib import Path

from hazardformer.cohort.layout import Layout
from hazardformer.datasets.outputs import Chunk
from hazardformer.io.sources import Source
from hazardformer.production.batch import BatchPrediction, PredictionOptions
from hazardformer.production.store import load


def predict_risks(
    folder: Path,
    people: Source,
    visits: Source | None,
    cohort: Layout,
    horizons: list[float],
    prediction: PredictionOptions,
) -> Iterator[tuple[Chunk, str]]:
    """Yield the risks, some people at a time. The last, empty chunk comes with the warnings."""
    batch = BatchPrediction.plan(load(folder), people, visits, cohort, horizons, prediction)
    for name, table in batch.tables():
        yield Chunk({name: table}), ""
    for note in batch.notes:
        logging.getLogger(__name__).warning(note)
    yield Chunk(), "\n".join(batch.notes)
