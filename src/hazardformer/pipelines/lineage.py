"""What each saved result was made from, so that those of different runs are never mixed.

Every node is a function of the data and of its settings. Its outputs carry these as facts, with
all the facts of its inputs. Results fit together if they agree on every fact that they share.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import pandas as pd
from pydantic_core import to_jsonable_python

from hazardformer.common import VERSION
from hazardformer.common.errors import InputError
from hazardformer.models import RiskModel

Result = TypeVar("Result", pd.DataFrame, dict, RiskModel)
_KEY = "lineage"


class Lineage:
    """The facts behind one run of a node: its settings, then those of each input that it takes."""

    def __init__(self, node: str, **settings: Any) -> None:
        self.node = node
        self.facts: dict[str, Any] = {"version": VERSION}
        self.add(**settings)

    def add(self, **facts: Any) -> None:
        """Add facts, in the form that they are saved in."""
        self.facts |= to_jsonable_python(facts)

    def take(self, *results: Any) -> None:
        """Add the facts of inputs, earliest stage first. Refuse those that are out of date."""
        stale: dict[str, list[str]] = {}
        for record in map(_record, results):
            facts = record["facts"]
            if differing := [k for k, value in facts.items() if self.facts.get(k, value) != value]:
                stale[record["node"]] = differing
            else:
                self.facts |= facts
        if stale:
            what = ", ".join(dict.fromkeys(f"`{k}`" for keys in stale.values() for k in keys))
            raise InputError(
                f"{self.node} would mix the outputs of different runs: {what} changed since "
                f"{', '.join(stale)} ran. Give the settings as they were, or rerun with "
                f"`kedro run --from-nodes {','.join(stale)}`."
            )

    def mark(self, result: Result) -> Result:
        """Let an output carry the facts."""
        _holder(result)[_KEY] = {"node": self.node, "facts": self.facts}
        return result


def _holder(result: Any) -> dict[str, Any]:
    if isinstance(result, RiskModel):
        return result.provenance_.lineage
    return result.attrs if isinstance(result, pd.DataFrame) else result


def _record(result: Any) -> Mapping[str, Any]:
    if _KEY not in (holder := _holder(result)):
        raise InputError("A saved result does not say what it was made from. Use `kedro run`.")
    return holder[_KEY]
