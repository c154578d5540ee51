import lightgbm
import numpy as np
import pytest

from hazardformer.models.trees import Trees, summed_leaves

TIMES = np.linspace(-2, 2, 9)


def people(random, count, missing):
    """Return three numbers and a category of 70 levels. `missing` has each column's share."""
    values = np.column_stack([random.normal(size=(count, 3)), random.integers(0, 70, count)])
    return np.where(random.random(values.shape) < missing, np.nan, values)


def by_step(values):
    return np.column_stack([values.repeat(len(TIMES), 0), np.tile(TIMES, len(values))])


def trained(random, **settings):
    x = by_step(people(random, 400, missing=[0.2, 0.2, 0, 0.1]))
    a, b, c, level, time = np.nan_to_num(x, nan=1).T
    target = a * time + np.sin(2 * b) + abs(c) + (level % 3 == 0) + (time > 0.4) * c
    settings |= {"verbosity": -1, "num_threads": 1, "min_data_per_group": 5}
    return lightgbm.train(settings, lightgbm.Dataset(x, target, categorical_feature=[3]), 25)


@pytest.mark.parametrize(
    "members",
    [
        [{}],
        [{"linear_tree": True, "extra_trees": True}],
        [{"linear_tree": True}, {"num_leaves": 2}, {"min_data_in_leaf": 10_000}, {}],
        [{"linear_tree": True, "min_data_in_leaf": 10_000}],
    ],
    ids=["plain", "smooth", "several, one without a split", "smooth without a split"],
)
def test_the_sum_of_the_trees_is_lightgbm_s(members):
    random = np.random.default_rng(0)
    boosters = [trained(random, **settings) for settings in members]
    values = people(random, 300, missing=0.15)  # also where training had no missing value
    values[:3, 3] = [-1, 70, 500]  # levels that training did not have
    trees = Trees.parsed([booster.model_to_string() for booster in boosters])
    expected = sum(booster.predict(by_step(values), num_threads=1) for booster in boosters)
    np.testing.assert_allclose(summed_leaves(trees, values, TIMES).ravel(), expected, atol=1e-10)
