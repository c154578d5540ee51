"""Drawing cohorts from known hazards."""

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.simulation.families import FAMILIES, Hazards, t
from hazardformer.cohort.simulation.markers import LANDMARK, draw_markers
from hazardformer.cohort.simulation.registry import draw_registry
from hazardformer.common.errors import InputError
from hazardformer.common.labels import Wording

LAST_CENSORING_TIME = 49


def simulate(people: int, family: str = "paper", seed: int | list[int] = 0) -> Cohort:
    """Draw a cohort over 30 steps, with censoring uniform on the whole numbers 1 to 49.

    The family "markers" comes with visits, and its steps start at its landmark.
    """
    random, ids = np.random.default_rng(seed), pd.RangeIndex(1, people + 1, name="id")
    visits, layout = None, Layout()
    if family == "markers":
        x, visits, by_cause = draw_markers(ids, random)
        layout = Layout(landmark=[LANDMARK])
    elif family == "registry":
        x, by_cause = draw_registry(ids, random)
    elif family in FAMILIES:
        x = FAMILIES[family].covariates(random.uniform(size=(people, FAMILIES[family].width)))
        by_cause = FAMILIES[family].hazards(x.T[:, :, None])
    else:
        raise InputError(
            f"There is no family {family!r}. Choose from {', '.join(FAMILIES)}, markers, registry."
        )
    y, hazards = _draw_outcomes(by_cause, random)
    y["time"] += sum(layout.landmark)
    X = pd.DataFrame(x, ids).rename(columns=lambda j: f"x{j + 1}" if isinstance(j, int) else j)
    return Cohort(
        X,
        y.set_axis(ids),
        f"simulated {family} hazards",
        visits,
        layout,
        true_hazards=hazards,
        wording=Wording(time_unit="steps"),
    )


def _draw_outcomes(
    by_cause: Hazards, random: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the observed outcomes, and the hazards stacked in the order of the sorted causes."""
    causes = sorted(by_cause)
    hazards = np.stack(np.broadcast_arrays(*(by_cause[cause] for cause in causes), t)[:-1], axis=1)
    people = np.arange(len(hazards))
    drawn = (random.uniform(size=(len(people), 1, len(t))) > hazards.cumsum(1)).sum(1)
    happened = drawn < len(causes)
    step = happened.argmax(1)
    censoring = np.minimum(random.integers(1, LAST_CENSORING_TIME + 1, len(people)), t[-1])
    seen = happened.any(1) & (t[step] <= censoring)
    labels = np.array([*causes, 0], dtype=object)
    event = labels[np.where(seen, drawn[people, step], -1)]
    return pd.DataFrame({"time": np.where(seen, t[step], censoring), "event": event}), hazards
