"""Finding leaks: columns that reveal the outcome, because they are known only after entry.

The rules here stop a run, so they look only for what no real predictor does. `strongest` lists
the columns that a user should judge.
"""

import re
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from hazardformer.cohort.checks.leaks.by_endpoint import filled_with_leaks, other_endpoints
from hazardformer.cohort.checks.leaks.by_event import leaks_of_the_event
from hazardformer.cohort.checks.leaks.by_time import leaks_in_pairs, leaks_of_the_time
from hazardformer.cohort.checks.leaks.leak_sample import Leaks, LeakSample
from hazardformer.cohort.findings import Answer, Finding, about_columns
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.rules import LeakRules
from hazardformer.common.cells import joined
from hazardformer.io.text import name_key, name_keys


def check_leaks(X: pd.DataFrame, y: pd.DataFrame, layout: Layout) -> Finding | None:
    """Ask about all columns that reveal the outcome."""
    leaks = find_leaks(X, y, layout.keep)
    if not leaks:
        return None
    sentences = about_columns(leaks, "seems to reveal the outcome", "seem to reveal the outcome")
    alike = [
        n for n in _rest_of_their_series(X, leaks) if name_key(n) not in name_keys(layout.keep)
    ]
    if alike:
        sentences.append(f"Also check when {joined(map(repr, alike))} of that series became known.")
    excluded = list(dict.fromkeys([*layout.exclude, *leaks]))
    alternatives: list[Answer] = [{"exclude": excluded}] if alike else []
    if len(leaks) == X.shape[1]:  # such as the load in a test of life, which is set beforehand
        alternatives.append({"keep": [*layout.keep, *leaks]})
    return Finding(
        f"{' '.join(sentences)} A column that is known only after entry makes every model look "
        "better than it is, so it cannot be a covariate (--exclude). If a column was known at "
        "entry, name it in --keep instead.",
        {"exclude": [*excluded, *alike]},
        alternatives,
        columns=[*leaks, *alike],
    )


def find_leaks(X: pd.DataFrame, y: pd.DataFrame, keep: Sequence[str] = ()) -> dict[str, str]:
    """Return each leak with the reason in words, apart from the columns to `keep`."""
    sample = LeakSample.of(X, y)
    found: dict[str, str] = {}
    for check in (other_endpoints, leaks_of_the_event, leaks_of_the_time, _leaks_by_name):
        for name, reason in check(sample):
            found.setdefault(name, reason)
    # A column that gives the time alone would give it together with any other, so it is skipped.
    found = dict(leaks_in_pairs(sample, skipped=found)) | found
    kept = name_keys(keep)
    found = {name: why for name, why in found.items() if name_key(name) not in kept}
    found = dict(filled_with_leaks(sample, list(found))) | found
    return {name: found[name] for name in X if name in found and name_key(name) not in kept}


def _leaks_by_name(sample: LeakSample) -> Leaks:
    for name in sample.columns:
        if LeakRules.NAME.fullmatch(re.sub(r"[\W_]+", " ", name_key(name)).strip()):
            yield name, "its name says that it describes the end of follow-up"


def _rest_of_their_series(names: Iterable[str], leaks: Collection[str]) -> list[str]:
    """Of week1, week2 and so on, the first reveal too few outcomes for any test to find them."""
    series: dict[str, list[str]] = {}
    for name in names:
        series.setdefault(re.sub(r"\d+", "#", name), []).append(name)
    rests = [(own, [name for name in own if name not in leaks]) for own in series.values()]
    return [name for own, rest in rests if 2 * len(rest) <= len(own) for name in rest]
