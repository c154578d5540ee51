"""Finding columns that give the outcome away."""

import shlex
from collections.abc import Sequence

import pandas as pd

from hazardformer.cohort.leaks.endpoints import companions, other_endpoints
from hazardformer.cohort.leaks.events import by_event
from hazardformer.cohort.leaks.names import by_name
from hazardformer.cohort.leaks.sample import Sample
from hazardformer.cohort.leaks.times import by_pair, by_time
from hazardformer.io.text import name_key


def find_leaks(X: pd.DataFrame, y: pd.DataFrame, keep: Sequence[str] = ()) -> dict[str, str]:
    """Return the reason for each column, but those to `keep`, that is only known after entry."""
    sample = Sample.of(X, y)
    few = sample.fewer()
    found: dict[str, str] = {}
    for name, reason in (*by_time(few), *other_endpoints(few), *by_event(sample), *by_name(X)):
        found.setdefault(name, reason)
    # Any column gives the time together with one that gives it alone.
    found = dict(by_pair(few, found)) | found
    kept = set(map(name_key, keep))
    found = {name: why for name, why in found.items() if name_key(name) not in kept}
    found = dict(companions(few, list(found))) | found
    return {name: found[name] for name in X if name in found and name_key(name) not in kept}


def leak_question(leaks: dict[str, str], exclude: Sequence[str] = ()) -> str:
    """Name the leaks, and the option that excludes them along with those in `exclude`."""
    reasons = [f"Column {name!r} gives the outcome away: {why}." for name, why in leaks.items()]
    names = shlex.quote(",".join(dict.fromkeys([*exclude, *leaks])))
    return (
        f"{' '.join(reasons)} Run again with --exclude {names} or, for a column that is known at "
        "entry, name it in --keep instead."
    )
