"""Finding leaks: columns that reveal the outcome, because they are known only after entry."""

from collections.abc import Sequence

import pandas as pd

from hazardformer.cohort.checks.leaks.by_endpoint import filled_with_leaks, other_endpoints
from hazardformer.cohort.checks.leaks.by_event import leaks_of_the_event
from hazardformer.cohort.checks.leaks.by_name import leaks_by_name
from hazardformer.cohort.checks.leaks.by_time import leaks_in_pairs, leaks_of_the_time
from hazardformer.cohort.checks.leaks.leak_sample import LeakSample
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.option_text import option
from hazardformer.io.text import name_key, name_keys


def check_leaks(X: pd.DataFrame, y: pd.DataFrame, layout: Layout) -> Finding | None:
    """Ask about all columns that reveal the outcome."""
    leaks = find_leaks(X, y, layout.keep)
    if not leaks:
        return None
    reasons = [
        f"Column {name!r} seems to reveal the outcome: {why}." for name, why in leaks.items()
    ]
    excluded = list(dict.fromkeys([*layout.exclude, *leaks]))
    return Finding(
        f"{' '.join(reasons)} A column that is known only after entry makes every model look "
        f"better than it is. Run again with {option('exclude', excluded)}. If a column was known "
        "at entry, name it in --keep instead.",
        {"exclude": excluded},
    )


def find_leaks(X: pd.DataFrame, y: pd.DataFrame, keep: Sequence[str] = ()) -> dict[str, str]:
    """Return each leak with the reason in words, apart from the columns to `keep`."""
    sample = LeakSample.of(X, y)
    smaller = sample.smaller()
    checks = (
        leaks_of_the_time(smaller),
        other_endpoints(smaller),
        leaks_of_the_event(sample),
        leaks_by_name(X),
    )
    found: dict[str, str] = {}
    for leaks in checks:
        for name, reason in leaks:
            found.setdefault(name, reason)
    # A column that gives the time alone would give it together with any other, so it is skipped.
    found = dict(leaks_in_pairs(smaller, skipped=found)) | found
    kept = name_keys(keep)
    found = {name: why for name, why in found.items() if name_key(name) not in kept}
    found = dict(filled_with_leaks(smaller, list(found))) | found
    return {name: found[name] for name in X if name in found and name_key(name) not in kept}
