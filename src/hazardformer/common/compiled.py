"""Compiling loops with Numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable], Callable]:
    """As `njit`, keeping the machine code on disk where there is a folder that can be written."""

    def decorate(function: Callable) -> Callable:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # a read-only install, and no writable home
            return njit(**options)(function)

    return decorate
