"""Signs that each row stands for several people."""

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.suspects import Suspects, squashed
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.option_text import option
from hazardformer.cohort.rules import CountRules


def is_named_like_counts(name: object) -> bool:
    """Tell whether this check needs a column, by its name."""
    return bool(CountRules.NAME.fullmatch(squashed(name)))


def check_counts(suspects: Suspects) -> Finding | None:
    """Ask about a column of whole numbers, if it may count the people of a table of frequencies."""
    layout = suspects.layout
    if layout.count or layout.weight or not suspects.ids.is_unique:
        return None
    numbers = suspects.numbers
    whole = [name for name, own in numbers.items() if ((own >= 0) & (own % 1 == 0)).all()]
    row_names = [name for name in whole if (numbers[name].diff().iloc[1:] == 1).all()]
    rows = suspects.cells.loc[numbers.index].drop(columns=row_names).add_prefix("x ")
    rows = rows.join(suspects.sampled_y)
    # Only the column with most values can be the counts: the others cross to make the cells.
    likeliest = max(set(whole) - set(row_names), key=lambda n: numbers[n].nunique(), default=None)
    for name in whole:
        sure = name == likeliest and _are_cells(rows.drop(columns=f"x {name}"))
        if sure or is_named_like_counts(name):
            kept = {"keep": [*layout.keep, name]}
            return Finding(
                f"Column {name!r} looks like the number of people that each row stands for. Name "
                f"it ({option('count', name)}), or each row counts as one person and the risks are "
                f"wrong. If it is a covariate, give {option('keep', [name])}.",
                {"count": name},
                alternatives=[] if sure and is_named_like_counts(name) else [kept],
            )
    return None


def _are_cells(rows: pd.DataFrame) -> bool:
    """Tell whether all rows differ, although many would agree if they were single people."""
    codes = pd.DataFrame({name: pd.factorize(column)[0] for name, column in rows.items()})
    if codes.duplicated().any():
        return False
    shuffled = codes.apply(np.random.default_rng(0).permutation)
    return bool(shuffled.duplicated().sum() >= CountRules.REPEATS_BY_CHANCE)
