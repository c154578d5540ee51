"""Drawing cohorts from known hazards."""

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.simulation.coded_records import draw_records
from hazardformer.cohort.simulation.families import FAMILIES, STEPS, Hazards
from hazardformer.cohort.simulation.markers import LANDMARK, draw_markers
from hazardformer.cohort.simulation.panels import simulate_panel
from hazardformer.cohort.simulation.registry_like import draw_registry
from hazardformer.common.errors import InputError
from hazardformer.common.labels import StudyLabels

LAST_CENSORING_TIME = 49  # as in the simulation of Oliver et al. 2024
_WITH_VISITS = {"markers": draw_markers, "records": draw_records}


def simulate(people: int, family: str = "paper", seed: int | list[int] = 0) -> Cohort:
    """Draw a cohort with competing events from known hazards.

    Time runs in 30 steps. In each step, a person who is still event-free has each cause with the
    probability that its hazard gives. Censoring is independent of everything else: its time is
    uniform on the whole numbers from 1 to 49, and follow-up ends at step 30.

    Parameters
    ----------
    people : int
        The size of the cohort.
    family : str
        The form of the true hazards:

        - "paper": three causes, with a proportional, an increasing and a non-monotonic hazard,
          after Oliver et al. 2024;
        - "proportional": proportional hazards, for which Cox's model is right;
        - "crossing": effects that fade or reverse with time;
        - "interactions": thresholds and products of covariates;
        - "periodic": hazards that rise and fall in cycles;
        - "spikes": hazards with peaks at a few steps;
        - "irrelevant": 25 correlated covariates, of which 4 matter;
        - "accelerated": accelerated failure times;
        - "rare": one common and one rare cause;
        - "registry": 40 numbers and a category of 60 levels, with missing values;
        - "markers": hazards that depend on repeated measurements. The cohort has `visits`, and
          its steps start at its `landmark`;
        - "records": as "markers", but `visits` is a log of 1,000 codes in 40 hidden families.
          Hazards depend on their presence, recency and order, and on a laboratory value;
        - "panel": dementia that is seen only at visits, and death. Its time is continuous, for
          ten years, and it has no `true_hazards`.
    seed : int or list of int
        The same seed gives the same cohort.

    Returns
    -------
    Cohort
        With `true_hazards` of shape (people, causes, steps).

    References
    ----------
    Oliver et al. BMC Bioinformatics 2024;25:175.

    Examples
    --------
    >>> from hazardformer import simulate
    >>> cohort = simulate(500)
    >>> cohort.causes
    ['increasing', 'non-monotonic', 'proportional']
    >>> cohort.X.shape, cohort.true_hazards.shape
    ((500, 5), (500, 3, 30))
    """
    if family == "panel":
        return simulate_panel(people, seed).cohort
    random = np.random.default_rng(seed)
    ids = pd.RangeIndex(1, people + 1, name="id")
    visits = None
    layout = Layout()
    if family in _WITH_VISITS:
        x, visits, by_cause = _WITH_VISITS[family](ids, random)
        layout = Layout(landmark=[LANDMARK])
    elif family == "registry":
        x, by_cause = draw_registry(ids, random)
    elif family in FAMILIES:
        chosen = FAMILIES[family]
        x = chosen.covariates(random.uniform(size=(people, chosen.width)))
        by_cause = chosen.hazards(x.T[:, :, None])
    else:
        names = ", ".join([*FAMILIES, *_WITH_VISITS, "registry", "panel"])
        raise InputError(f"There is no family {family!r}. Choose from {names}.")
    y, hazards = _draw_outcomes(by_cause, random)
    if layout.landmark:
        y["time"] += LANDMARK
    X = pd.DataFrame(x, ids).rename(columns=lambda j: f"x{j + 1}" if isinstance(j, int) else j)
    return Cohort(
        X,
        y.set_axis(ids),
        name=f"simulated {family} hazards",
        visits=visits,
        layout=layout,
        true_hazards=hazards,
        labels=StudyLabels(time_unit="steps"),
    )


def _draw_outcomes(
    by_cause: Hazards, random: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the observed outcomes, and the hazards (people, sorted causes, steps)."""
    causes = sorted(by_cause)
    *for_each_step, _ = np.broadcast_arrays(*(by_cause[cause] for cause in causes), STEPS)
    hazards = np.stack(for_each_step, axis=1)
    people = len(hazards)
    # The cause that each person would have in each step. len(causes) stands for none.
    drawn = (random.uniform(size=(people, 1, len(STEPS))) > hazards.cumsum(axis=1)).sum(axis=1)
    happened = drawn < len(causes)
    first = happened.argmax(axis=1)
    censoring = np.minimum(random.integers(1, LAST_CENSORING_TIME + 1, people), STEPS[-1])
    observed = happened.any(axis=1) & (STEPS[first] <= censoring)
    labels = np.array([*causes, 0], dtype=object)
    event = labels[np.where(observed, drawn[np.arange(people), first], len(causes))]
    time = np.where(observed, STEPS[first], censoring)
    return pd.DataFrame({"time": time, "event": event}), hazards
