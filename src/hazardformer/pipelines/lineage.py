"""What each saved result was made from, so that those of different runs are never mixed.

A node's output depends only on the data and on the node's settings. The output records these as
"facts", together with all the facts of the node's inputs. Results belong to the same run if they
agree on every fact that they share.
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
            differing = [name for name in facts if self.facts.get(name, facts[name]) != facts[name]]
            if differing:
                stale[record["node"]] = differing
            else:
                self.facts |= facts
        if stale:
            changed = dict.fromkeys(f"`{name}`" for names in stale.values() for name in names)
            what = ", ".join(changed)
            raise InputError(
                f"{self.node} would mix the outputs of different runs: {what} changed since "
                f"{', '.join(stale)} ran. Give the settings as they were, or rerun with "
                f"`kedro run --from-nodes {','.join(stale)}`."
            )

    def mark(self, result: Result) -> Result:
        """Record the facts in an output, and return it."""
        _metadata(result)[_KEY] = {"node": self.node, "facts": self.facts}
        return result


def _metadata(result: Any) -> dict[str, Any]:
    """Return the part of a result that is saved as its metadata.

    For a table that is `attrs`, which pandas writes to the metadata of a Parquet file. It is set
    just before saving and read just after loading, so no computation has to keep it.
    """
    if isinstance(result, RiskModel):
        return result.provenance_.lineage
    return result.attrs if isinstance(result, pd.DataFrame) else result


def _record(result: Any) -> Mapping[str, Any]:
    metadata = _metadata(result)
    if _KEY not in metadata:
        raise InputError("A saved result does not say what it was made from. Use `kedro run`.")
    return metadata[_KEY]
