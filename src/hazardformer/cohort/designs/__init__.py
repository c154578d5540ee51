"""Signs that a file has a study design which the settings do not name. Each raises a question."""

import pandas as pd

from hazardformer.cohort.designs import clusters, entry, weights
from hazardformer.cohort.designs.suspects import Suspects
from hazardformer.cohort.layout import INVERSE, Layout
from hazardformer.cohort.questions import Question
from hazardformer.cohort.rows.selection import names_endpoints
from hazardformer.io.tables import Table
from hazardformer.survival.outcomes import DESIGN


def check_design(
    table: Table, y: pd.DataFrame, ids: pd.Series, layout: Layout, group: str | None = None
) -> dict[str, str]:
    """Ask about delayed entry, start-stop rows, weights and clusters.

    Return the columns of a design that is named already, such as further weights, with the reason.
    """
    aside = _check(Suspects.of(table, y, ids, layout, group))
    if layout.exclude:
        try:
            _check(Suspects.of(table, y, ids, layout.having(exclude=[]), group))
        except Question as question:
            for role in question.settings.keys() & set(DESIGN):
                name = question.settings[role].split(",")[-1].removeprefix(INVERSE)
                aside[name] = f"it is excluded, although it looks like the study's --{role}"
            for name in question.settings.get("exclude", ()):
                aside[name] = "it is excluded, although it marks a sample that needs --weight"
    return aside


def _check(suspects: Suspects) -> dict[str, str]:
    clusters.check_ids(suspects)
    entry.check(suspects)
    return weights.check(suspects) | clusters.check(suspects)


def named_like_a_design(name: str) -> bool:
    """Tell whether to read a column for these checks, although it is no covariate."""
    return names_endpoints(name) or any(kind.is_named(name) for kind in (entry, weights, clusters))
