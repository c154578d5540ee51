"""Tables of what a cohort's people are like."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.cells import counted, percent, value
from hazardformer.common.labels import Wording
from hazardformer.common.privacy import is_small, to_hide
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.report.masking import HIDDEN, part_of, pooled, why_hidden
from hazardformer.report.page import Table, Text
from hazardformer.survival.outcomes import Outcomes
from hazardformer.validation.subgroups import MISSING, OTHER, as_levels

_MANY_COVARIATES = 30


def covariates_of(people: Cohort, fitted: Preprocessor, ranked: Sequence[str] = ()) -> pd.DataFrame:
    """Return the covariates in use: in the file's order, or if they are many as `ranked`."""
    X, visits = fitted.blank_unseen(people.X, people.visits)
    table = fitted.covariates.check(fitted.tabulate(X, visits, people.landmark)[0])
    origins = fitted.origins
    order = ranked if ranked and len(origins) > _MANY_COVARIATES else people.X.columns
    places = {name: place for place, name in enumerate(order)}
    return table[sorted(origins, key=lambda name: places.get(origins[name], len(places)))]


def by_outcome(
    name: str, caption: str, covariates: pd.DataFrame, outcomes: Outcomes, wording: Wording
) -> Table:
    """Summarise each covariate for everyone, and for those with each outcome."""
    titles, smallest = ["Censored", *map(wording.title, outcomes.causes)], wording.smallest_cell
    # The summary of a group as small as a cell would come close to being someone's row.
    pools = pooled(np.bincount(outcomes.event), 2 * smallest)
    groups = [np.ones(len(outcomes), bool), *(np.isin(outcomes.event, pool) for pool in pools)]
    rows = [["People", *(f"{group.sum():,}" for group in groups)]]
    entry = {} if outcomes.entry is None else {"Time of entry": pd.Series(outcomes.entry)}
    measures = False
    for label, column in [*entry.items(), *covariates.items()]:
        if column.dtype.kind == "f" and (column.head(500).nunique() > 2 or column.nunique() > 2):
            measures = True
            rows.append([label, *(quartiles(column, g, outcomes, smallest) for g in groups)])
        else:
            rows += _level_rows(str(label), column, groups, outcomes.weights, smallest)
    notes = [
        "Median (quartiles) among those with a value, or number (percent of the group)."
        if measures
        else "Number (percent of the group).",
        "Medians and percents are weighted, and numbers are not." * (outcomes.weight is not None),
        f"Outcomes of fewer than {2 * smallest} people are pooled." * (max(map(len, pools)) > 1),
        why_hidden(smallest) * any(HIDDEN in row[1:] for row in rows),
    ]
    headings = ["Covariate", "All", *(" or ".join(titles[k] for k in pool) for pool in pools)]
    shown = pd.DataFrame(rows if len(outcomes) >= 2 * smallest else [], columns=headings)
    return Table(name, caption, shown, " ".join(filter(None, notes)))


def _level_rows(
    label: str, column: pd.Series, groups: list[np.ndarray], weight: np.ndarray, smallest: int
) -> Iterator[list[str]]:
    """Count each level in each group. Of one or two levels, the last says it all."""
    coded = as_levels(column, smallest)
    codes, levels = coded.codes, list(coded.categories)
    if MISSING not in levels and 0 < len(common := [n for n in levels if n != OTHER]) <= 2:
        codes, levels = (codes != levels.index(common[-1])).astype(int), common[-1:]
    counts = np.array([np.bincount(codes[g], minlength=len(levels) + 1) for g in groups]).T
    shares = [np.bincount(codes[g], weight[g], len(levels)) / weight[g].sum() for g in groups]
    # Gaps are often those of other covariates too, so hiding them here would protect nobody.
    guarding = [
        k
        for k in range(len(counts))
        if levels[k : k + 1] != [MISSING] or is_small(counts[k], smallest).any()
    ]
    hidden = np.zeros(counts.shape, bool)
    hidden[guarding] = to_hide(counts[guarding], smallest)
    for k, level in enumerate(levels):
        cells = zip(counts[k], shares, hidden[k], strict=True)
        shown = [HIDDEN if hide else f"{n:,} ({percent(share[k])})" for n, share, hide in cells]
        yield [f"{label} = {level}", *shown]


def quartiles(column: pd.Series, group: np.ndarray, outcomes: Outcomes, smallest: int) -> str:
    """Write the median, and the quartiles, where enough people lie on each side of them."""
    known = group & column.notna().to_numpy()
    if known.sum() < 2 * smallest:
        return HIDDEN
    values, places = column.to_numpy()[known], [0.25, 0.5, 0.75]
    low, median, high = map(
        value,
        np.quantile(values, places)
        if outcomes.weight is None
        else np.quantile(values, places, method="inverted_cdf", weights=outcomes.weight[known]),
    )
    return median if known.sum() < 4 * smallest else f"{median} ({low} to {high})"


def missing_values(covariates: pd.DataFrame, smallest: int) -> Table | Text:
    """Count each covariate's gaps."""
    gaps, people = covariates.isna().sum(), len(covariates)
    if not len(gaps := gaps[gaps > 0].sort_values(ascending=False, kind="stable")):
        return Text("No covariate has a missing value.")
    rough = is_small(gaps, smallest) | is_small(people - gaps, smallest)
    gaps = pd.concat([gaps[~rough], gaps[rough].sort_index()])  # their order tells nothing
    rough = np.sort(rough)
    cells = [
        part_of(count, people, smallest) if inexact else counted(count, people)
        for count, inexact in zip(gaps, rough, strict=True)
    ]
    note, incomplete = "Covariates that are not listed are complete.", covariates.isna().any(axis=1)
    if not (
        rough.any() or is_small([*(incomplete.sum() - gaps), (~incomplete).sum()], smallest).any()
    ):
        note = f"{counted(incomplete.sum(), people)} people lack at least one value. {note}"
    data = {"covariate": gaps.index, "missing": gaps.astype("Int64").mask(rough).array}
    shown = pd.DataFrame({"Covariate": gaps.index, "Missing": cells})
    return Table("missing_values", "Missing values", shown, note, pd.DataFrame(data))
