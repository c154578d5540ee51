"""A small cohort with a log of records, both with times since entry and with dates."""

from typing import NamedTuple

import numpy as np
import pandas as pd

DATED = {"entry": "entered", "time": "left"}
EVENT_CODES = ["007", "7", "250.0", "250.00", "diabetes"]


class DatedLog(NamedTuple):
    people: pd.DataFrame
    records: pd.DataFrame
    dated_people: pd.DataFrame
    dated_records: pd.DataFrame


def dated_log(size: int) -> DatedLog:
    """Times are whole days. Age and a diagnosis of diabetes before entry raise the hazard."""
    random = np.random.default_rng(0)
    ids = np.arange(1, size + 1)
    is_test = np.tile([True, False], 6 * size)
    records = pd.DataFrame(
        {
            "id": ids.repeat(12),
            "time": random.integers(-400, 600, 12 * size),
            "code": np.where(is_test, "Na", random.choice(EVENT_CODES, 12 * size)),
            "value": np.where(is_test, random.normal(140, 3, 12 * size).round(1), np.nan),
        }
    )
    age = random.normal(60, 10, size).round(1)
    diabetes = np.isin(ids, records.query("code == 'diabetes' and time < 0")["id"])
    to_event = random.exponential(1200 / np.exp((age - 60) / 20 + diabetes))
    to_censoring = random.uniform(200, 1200, size)
    people = pd.DataFrame(
        {
            "id": ids,
            "time": np.ceil(np.minimum(to_event, to_censoring)),
            "event": (to_event < to_censoring).astype(int),
            "age": age,
        }
    )
    entered = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 500, size), unit="D")
    left = entered + pd.to_timedelta(people["time"], unit="D")
    dates = entered.repeat(12) + pd.to_timedelta(records["time"], unit="D")
    dated_people = people.drop(columns="time").assign(entered=entered, left=left)
    return DatedLog(people, records, dated_people, records.assign(time=dates))
