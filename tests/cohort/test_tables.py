from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from support import people, written

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.reading import read_files
from hazardformer.cohort.simulation.draw import simulate
from hazardformer.common.labels import Wording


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
    return replace(cohort, y=y, wording=Wording(cause_names={1: "ill"}))[np.arange(5, 25)]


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
    cohort, paths = make(tmp_path), [tmp_path / "people.pq", tmp_path / "visits.pq"]
    for table, path in zip(cohort.to_tables(), paths, strict=True):
        table.to_parquet(path)
    back = Cohort.from_tables(*map(pd.read_parquet, paths))
    for field in fields(Cohort):
        old, new = getattr(cohort, field.name), getattr(back, field.name)
        if isinstance(old, pd.DataFrame | pd.Series):
            pd.testing.assert_frame_equal(
                pd.DataFrame(new), pd.DataFrame(old), check_exact=True, check_column_type=False
            )
            assert new.attrs == old.attrs
        else:
            assert np.array_equal(new, old) if isinstance(old, np.ndarray) else new == old
    assert (back.digest(), back.causes) == (cohort.digest(), cohort.causes)
