import numpy as np
import pandas as pd
import pytest
from support import people, written

from hazardformer import AalenJohansen, read_cohort
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.reading import read_files
from hazardformer.cohort.splits import Validation, split
from hazardformer.validation.held_out import fit


@pytest.fixture
def path(tmp_path):
    data = people(203).assign(year=lambda d: 2000 + d.index % 10)
    return written(data.assign(marker=np.log(data["marker"])), tmp_path / "c.csv")


def test_folds_are_stratified_and_score_everyone_once(path):
    cohort = read_cohort(path)
    splits = split(cohort, Validation(), 0)
    assert sorted(splits.y.index) == sorted(cohort.y.index)
    counts = pd.crosstab(splits.fold, splits.y["event"].to_numpy())
    assert (counts.max() - counts.min()).max() == 1
    assert all(train.y.index.intersection(test.y.index).empty for train, test in splits.pairs)


def test_each_fold_imputes_from_its_own_training_rows(path):
    cohort = read_cohort(path)
    splits = split(cohort, Validation(), 0)
    parts = [*(train for train, _ in splits.pairs), cohort]
    models = [fit(AalenJohansen(), part, [1, 2]) for part in parts]
    fills = [model.preprocessor_.reference({})["marker"] for model in models]
    assert fills == pytest.approx([part.X["marker"].median() for part in parts])
    assert len(set(fills)) > 1


def test_large_cohorts_hold_out_a_fifth(path):
    ((train, test),) = split(read_cohort(path), Validation(large_cohort=200), 0).pairs
    assert (len(train), len(test)) == (163, 40)


def test_centres_are_left_out_in_turn(path):
    cohort = read_files(path, None, Layout(), "region")
    assert "region" not in cohort.X
    assert [set(test.group) for _, test in split(cohort, Validation(centre="region"), 0).pairs] == [
        {"north"},
        {"south"},
        {"west"},
    ]


def test_later_entrants_are_scored(path):
    cohort = read_files(path, None, Layout(), "year")
    ((train, test),) = split(
        cohort, Validation(later_entrants="year", entrants_from="2007"), 0
    ).pairs
    assert (train.group.max(), test.group.min()) == (2006, 2007)
