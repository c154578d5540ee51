"""Broken exports are told from sound ones by sums over groups of people alone."""

import numpy as np
import pandas as pd
import pytest
from support import people, until

from hazardformer import Cohort
from hazardformer.production.continuity import Sketches
from hazardformer.production.holdout import id_hashes


def cohort(data):
    data = data.set_index("id").astype({"age": float})
    return Cohort(data.drop(columns=["time", "event"]), data[["time", "event"]])


def differences(then, now, salt=0):
    sketches = Sketches.of(cohort(then), id_hashes(pd.Index(then["id"])), salt, 5)
    found = sketches.compare(cohort(now), id_hashes(pd.Index(now["id"])), len(now) / len(then))
    return " ".join(each.message for each in found)


def shuffled(column, share=1.0):
    moved = column.sample(frac=share, random_state=0)
    return moved.set_axis(np.roll(moved.index, 1)).combine_first(column)


@pytest.mark.parametrize("size", [150, 600, 4000])
def test_sound_files_are_trusted(size):
    for seed in range(8):
        data = people(size, seed)
        then = until(data, 3).assign(marker=data["marker"].mask(data.index % 2 == 0))
        now = until(data, [3, 3.1, 5, 25][seed % 4]).assign(
            age=shuffled(data["age"], 0.03),
            marker=data["marker"].round(1),
            sex=data["sex"].str.lower(),
        )
        assert (
            differences(then, now.sample(frac=[1, 0.85][seed // 4], random_state=seed), seed) == ""
        )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"age": lambda d: shuffled(d["age"])}, "'age' has changed"),
        ({"age": lambda d: shuffled(d["age"], 0.5)}, "'age' has changed"),
        ({"sex": lambda d: shuffled(d["sex"])}, "'sex' has changed"),
        ({"marker": lambda d: d["marker"] * 2.2}, "'marker' has changed"),
        (
            {"marker": lambda d: d["marker"].mask(d.index % 5 < 2)},
            "'marker' has changed or become empty",
        ),
        ({"region": None}, "'region' is gone"),
        ({"time": lambda d: d["time"] / 12}, "unit of time"),
        ({"time": lambda d: shuffled(d["time"])}, "past events of cause 1"),
        ({"event": lambda d: d["event"].replace({1: 2, 2: 1})}, "past events of cause 2"),
        ({"event": lambda d: d["event"].replace({2: 0})}, "past events of cause 2"),
        (
            {"time": lambda d: d["time"].mask(d["event"] == 0, d["time"] / 2)},
            "follow-up has shrunk",
        ),
    ],
)
def test_broken_exports_are_named(change, words):
    for seed in range(4):
        data = people(2000, seed)
        assert words in differences(until(data, 6), until(data, 6.1).assign(**change), seed)


def test_the_share_that_changed_is_estimated():
    data = people(3000)
    swapped = data["sex"].mask(data.index % 5 < 2, data["sex"].map({"F": "M", "M": "F"}))
    words = differences(data, data.assign(sex=swapped))
    assert int(words.split("about ")[1][:2]) == pytest.approx(40, abs=10)


def test_a_sketch_holds_no_label_and_a_sum_for_twenty_values_at_most():
    data = people(300)
    data.loc[:18, "event"] = 3
    sketches = Sketches.of(cohort(data), id_hashes(pd.Index(data["id"])), 1, 5)
    assert "north" not in sketches.model_dump_json()
    assert (len(sketches.columns["age"].sums), sorted(sketches.causes)) == (15, ["1", "2"])
