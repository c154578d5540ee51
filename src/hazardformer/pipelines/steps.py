"""Helpers that build nodes and name their inputs."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial, update_wrapper
from typing import Any

from kedro.pipeline import Node

COHORT_IN_FOLDS = {"cohort": "cohort", "second": "second_cohort", "folds": "folds"}


def step(namespace: str, function: Callable, inputs: Any, outputs: Any, name: str = "") -> Node:
    """Return a node named after its function. Its namespace is its box in kedro-viz."""
    if isinstance(inputs, dict):  # Kedro matches type hints to inputs by their order
        order = [*inspect.signature(function, follow_wrapped=False).parameters, *inputs]
        inputs = {key: inputs[key] for key in order if key in inputs}
    return Node(function, inputs, outputs, name=name or function.__name__, namespace=namespace)


class _Bound(partial):
    """A partial function that keeps its name when it is sent to another process."""


def with_models(function: Callable, models: Mapping[str, type]) -> Callable:
    """Give a node's function the classes of the project's models, as `kinds`."""
    return update_wrapper(_Bound(function, kinds=models), function)


def params(*names: str) -> dict[str, str]:
    """Pass each group of settings as the argument of its own name."""
    return {name: f"params:{name}" for name in names}


def each(pattern: str, models: Iterable[str]) -> dict[str, str]:
    """Pass one dataset for each model, as the argument of the dataset's name."""
    return {pattern.format(name): pattern.format(name) for name in models}
