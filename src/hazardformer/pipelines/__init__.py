"""Kedro's pipelines. Their nodes are thin: the work is in the other packages."""

from collections.abc import Callable
from typing import Any

from kedro.pipeline import Node


def step(namespace: str, function: Callable, inputs: Any, outputs: Any, name: str = "") -> Node:
    """Return a node named after its function. Its namespace is its box in kedro-viz."""
    return Node(function, inputs, outputs, name=name or function.__name__, namespace=namespace)
