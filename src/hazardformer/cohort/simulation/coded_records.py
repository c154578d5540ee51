"""Hazards that depend on a log of coded records, as in health records or claims.

The codes fall into families that their names do not reveal. Hazards depend on each family's
presence and recency, on the order of some pairs of families, and on a laboratory value.
The numbers in the formulas define the simulation.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from hazardformer.cohort.simulation.families import STEPS, Hazards
from hazardformer.cohort.simulation.markers import LANDMARK

_FAMILIES = 40
_CODES_IN_A_FAMILY = 25
_FIRST_TIME = -10.0  # records can precede entry
_LAST_TIME = 12.0  # some records come too late to be used
_STRAY_RECORDS = 2  # a person's mean number of records from any family
_LABORATORY_TESTS = 4  # for each person
_SOON = 2.0  # steps, within which one record follows another
_DESIGN_SEED = 2024  # every cohort has the same families and effects


def draw_records(
    ids: pd.Index, random: np.random.Generator
) -> tuple[np.ndarray, pd.DataFrame, Hazards]:
    """Return covariates, a log of records, and hazards."""
    design = np.random.default_rng(_DESIGN_SEED)
    code_numbers = design.permutation(_FAMILIES * _CODES_IN_A_FAMILY).reshape(_FAMILIES, -1)
    of_presence = design.normal(0, 0.2, (_FAMILIES, 2))
    of_recency = design.normal(0, 0.5, (_FAMILIES, 2))

    people = len(ids)
    x = random.normal(size=(people, 2))
    person, family, time = _draw_events(x[:, 0], random)
    shares = 1 / np.arange(3, 3 + _CODES_IN_A_FAMILY)
    code = code_numbers[family, random.choice(len(shares), len(family), p=shares / shares.sum())]

    tests = (people, _LABORATORY_TESTS)
    test_time = np.sort(random.uniform(_FIRST_TIME, LANDMARK, tests))
    result = random.normal(size=(people, 1)) + random.normal(0, 0.5, tests)

    names = [f"C{number:03}" for number in range(code_numbers.size)]
    codes = np.append(code, np.full(result.size, len(names)))
    records = pd.DataFrame(
        {
            "id": ids[np.append(person, np.arange(people).repeat(_LABORATORY_TESTS))],
            "time": np.append(time, test_time),
            "code": pd.Categorical.from_codes(codes, [*names, "laboratory"]),
            "value": np.append(np.full(len(time), np.nan), result),
        }
    ).sort_values(["id", "time"], ignore_index=True)

    known = pd.DataFrame({"person": person, "family": family, "time": time})[time <= LANDMARK]
    last = np.full((people, _FAMILIES), -np.inf)
    np.maximum.at(last, (known["person"], known["family"]), known["time"])
    present = np.isfinite(last)
    first, second = (present @ of_presence + np.exp((last - LANDMARK) / 4) @ of_recency).T
    first += 0.8 * (present[:, 0] & (last[:, 1] > last[:, 0]))
    first += 0.8 * _follows_soon(known, 2, 3, people) + 0.3 * x[:, 0] + 0.4 * result[:, -1]
    second += 0.8 * (present[:, 4] & (last[:, 5] > last[:, 4]))
    second += 0.8 * _follows_soon(known, 6, 7, people) - 0.3 * x[:, 1]
    hazards = {
        "early": 0.4 * expit(-3.2 + first[:, None] - STEPS / 40),
        "late": 0.4 * expit(-4.2 + second[:, None] + STEPS / 30),
    }
    return x, records, hazards


def _draw_events(
    frailty: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each record's person, family and time. A family's records follow its onset."""
    prevalence = np.geomspace(0.35, 0.04, _FAMILIES) * 2 * expit(frailty / 2)[:, None]
    person, family = np.nonzero(random.uniform(size=prevalence.shape) < prevalence)
    onset = random.uniform(_FIRST_TIME, LANDMARK, len(person))
    count = 1 + random.poisson(3, len(person))
    time = random.uniform(onset.repeat(count), _LAST_TIME)

    strays = _STRAY_RECORDS * len(frailty)
    return (
        np.append(person.repeat(count), random.integers(len(frailty), size=strays)),
        np.append(family.repeat(count), random.integers(_FAMILIES, size=strays)),
        np.append(time, random.uniform(_FIRST_TIME, _LAST_TIME, strays)),
    )


def _follows_soon(records: pd.DataFrame, earlier: int, later: int, people: int) -> np.ndarray:
    """Mark the people with a record of one family soon after a record of another."""
    pairs = pd.merge(*(records[records["family"] == own] for own in (earlier, later)), on="person")
    soon = (pairs["time_y"] - pairs["time_x"]).between(0, _SOON)
    return np.isin(np.arange(people), pairs["person"][soon])
