"""Compiling loops with Numba, and keeping the machine code on disk."""

import ast
import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable], Callable]:
    """Compile as `njit` does, with a cache that is renewed when any of the sources changes.

    Numba itself watches only the file that defines a function, although the machine code also
    holds the functions and constants that the file imports. Numba names its cache files after the
    function, so the name is given a digest of all those sources.
    """

    def decorate(function: Callable) -> Callable:
        function.__qualname__ += "_" + _digest_of_sources(function.__module__)
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # a read-only install, and no writable home folder
            return njit(**options)(function)

    return decorate


@cache
def _digest_of_sources(module: str) -> str:
    """Hash a module and all that it imports from its own package, directly or indirectly."""
    package = str(module).partition(".")[0]
    sources: dict[str, bytes] = {}
    waiting = [str(module)]
    while waiting:
        name = waiting.pop()
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        in_package = name.partition(".")[0] == package
        if in_package and name not in sources and file.endswith(".py") and Path(file).is_file():
            sources[name] = Path(file).read_bytes()
            waiting += _imported_names(sources[name])
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16]


def _imported_names(source: bytes) -> list[str]:
    """List the full names that the top level of a source imports. Imports must be absolute."""
    names = []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            names.append(statement.module)
            names += [f"{statement.module}.{alias.name}" for alias in statement.names]
    return names
