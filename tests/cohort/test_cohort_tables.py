from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from support import people, written

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.cohort_tables import TABLES, from_tables, to_tables
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.reading import read_files
from hazardformer.cohort.simulation.draw import simulate
from hazardformer.common.labels import StudyLabels


def awkward(tmp_path):
    data = people(60).assign(
        id=lambda d: d["id"].map("{:05}".format),
        event=lambda d: d["event"].map({0: "censored", 1: "ill", 2: "death"}),
        weight=lambda d: d["age"] + 5.5,
        seen=pd.date_range("2001", periods=60),
        empty=None,
    )
    layout = Layout(by=["sex"], categorical=["age", "empty"], missing={"marker": [-9, "?"]})
    cohort = read_files(written(data, tmp_path / "c.csv"), None, layout, "seen")
    y = cohort.y.assign(weight=2.0, cluster=cohort.X["region"].astype("string[pyarrow]"))
    return replace(cohort, y=y, labels=StudyLabels(cause_names={1: "ill"}))[np.arange(5, 25)]


@pytest.mark.parametrize(
    "make",
    [
        awkward,
        lambda _: simulate(30),
        lambda _: simulate(30, "markers"),
        lambda _: replace(simulate(30), X=simulate(30).X[[]]),
    ],
)
def test_a_cohort_comes_back_from_parquet_as_it_was(make, tmp_path):
    cohort = make(tmp_path)
    for name, table in to_tables(cohort).items():
        table.to_parquet(tmp_path / name)
    back = from_tables({name: pd.read_parquet(tmp_path / name) for name in TABLES})
    for field in fields(Cohort):
        old, new = getattr(cohort, field.name), getattr(back, field.name)
        if isinstance(old, pd.DataFrame | pd.Series):
            pd.testing.assert_frame_equal(
                pd.DataFrame(new), pd.DataFrame(old), check_exact=True, check_column_type=False
            )
        else:
            assert np.array_equal(new, old) if isinstance(old, np.ndarray) else new == old
    assert (back.digest(), back.causes) == (cohort.digest(), cohort.causes)
