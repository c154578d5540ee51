"""Tables of what a cohort's people are like."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.cells import counted, joined, value
from hazardformer.common.labels import Wording
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.report.page import Table, Text
from hazardformer.survival.outcomes import Outcomes

FEWEST_DESCRIBED = 10  # the summary of a smaller group comes close to being someone's row
_MANY_COVARIATES, _MANY_GROUPS = 30, 6


def covariates_of(people: Cohort, fitted: Preprocessor, ranked: Sequence[str]) -> pd.DataFrame:
    """Return the covariates in use: in the file's order, or if they are many as `ranked`."""
    table = fitted.covariates.check(fitted.tabulate(people.X, people.visits, people.landmark)[0])
    origins = fitted.origins
    order = ranked if ranked and len(origins) > _MANY_COVARIATES else people.X.columns
    places = {name: place for place, name in enumerate(order)}
    return table[sorted(origins, key=lambda name: places.get(origins[name], len(places)))]


def by_outcome(
    name: str, caption: str, covariates: pd.DataFrame, outcomes: Outcomes, wording: Wording
) -> Table:
    """Summarise each covariate for everyone, and for those with each outcome."""
    titles = ["Censored", *map(wording.cause, outcomes.causes)]
    sizes = np.bincount(outcomes.event, minlength=len(titles))
    described = np.flatnonzero(sizes >= FEWEST_DESCRIBED)
    # Small groups stay out of the total too, or subtraction would bring them back.
    groups = [np.isin(outcomes.event, described), *(outcomes.event == k for k in described)]
    rows = [["People", *(f"{group.sum():,}" for group in groups)]]
    for label, column in covariates.items():
        if column.dtype.kind == "f" and column.head(500).nunique() <= 2 and column.nunique() <= 2:
            column = pd.Series(pd.Categorical(column)).cat.rename_categories(lambda x: f"{x:g}")
        if column.dtype.kind == "f":
            rows.append([label, *(_quartiles(column.to_numpy()[group]) for group in groups)])
            continue
        codes, levels = column.cat.codes.to_numpy(), column.cat.categories
        counts = [np.bincount(codes[group] + 1, minlength=len(levels) + 1)[1:] for group in groups]
        for k in range(len(levels) == 2, len(levels)):
            rows.append([f"{label} = {levels[k]}", *(counted(n[k], n.sum()) for n in counts)])
    note = "Median (quartiles), or number (percent), among those with a value."
    if small := [titles[k] for k in np.flatnonzero((sizes > 0) & (sizes < FEWEST_DESCRIBED))]:
        note += f" Left out, as they are fewer than {FEWEST_DESCRIBED} people: {joined(small)}."
    shown = pd.DataFrame(rows, columns=["Covariate", "All", *(titles[k] for k in described)])
    if len(groups) > _MANY_GROUPS:
        shown.iloc[:, 1:] = shown.iloc[:, 1:].map(
            lambda cell: cell.replace(" (", "\n(").replace(" to ", ", ")
        )
    return Table(name, caption, shown if len(described) else shown[:0], note)


def _quartiles(values: np.ndarray) -> str:
    if len(values := values[~np.isnan(values)]) < FEWEST_DESCRIBED / 2:
        return "too few"
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    return f"{value(median)} ({value(low)} to {value(high)})"


def missing_values(covariates: pd.DataFrame, fitted: Preprocessor) -> Table | Text:
    """Count each covariate's gaps, and say what fills them."""
    gaps, fills = covariates.isna().sum(), {c.name: c.fill for c in fitted.covariates.columns}
    if not len(gaps := gaps[gaps > 0].sort_values(ascending=False, kind="stable")):
        return Text("No covariate has a missing value.")
    data = pd.DataFrame(
        {
            "covariate": gaps.index,
            "missing": gaps.array,
            "imputed with": [fills[n] for n in gaps.index],
        }
    )
    shown = data.assign(missing=[counted(count, len(covariates)) for count in gaps])
    incomplete = counted(covariates.isna().any(axis=1).sum(), len(covariates))
    note = (
        f"{incomplete} people lack at least one value. Covariates that are not listed are complete."
    )
    return Table(
        "missing_values", "Missing values", shown.rename(columns=str.capitalize), note, data
    )
