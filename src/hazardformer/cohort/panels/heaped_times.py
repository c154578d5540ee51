"""Diagnoses that come in heaps, at visits, while deaths occur at any time."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import fisher_exact

from hazardformer.cohort.findings import Finding, option
from hazardformer.cohort.panels.panel_rules import PanelRules
from hazardformer.cohort.steps.step3_records import Records
from hazardformer.io.dates import UNITS_IN_A_DAY
from hazardformer.survival.near_ties import elapsed

WHY_IT_MATTERS = (
    "People fall ill between visits, and some die before the next. Dating illness to its "
    "diagnosis understates its risk, and biases the hazard ratios."
)


def check_heaped_times(records: Records) -> Finding | None:
    """Ask about a cause whose events come in heaps, between which the other causes go on."""
    y = records.y
    if "cluster" in y:  # one cluster's events on one day are not a heap
        y = y.drop_duplicates(["cluster", "time", "event"])
    events = y["event"][y["event"] != 0]
    if events.nunique() < 2:
        return None
    scales = [times[events.index] for times in _time_scales(records)]
    pairs = events.nunique() * (events.nunique() - 1)
    for cause in events.unique():
        if PanelRules.DEATH_NAME.search(str(cause).casefold()):
            continue
        own = (events == cause).to_numpy()
        for other in events[~own].unique():
            others = (events == other).to_numpy()
            if any(are_heaped(times[own], times[others], pairs) for times in scales):
                return Finding(
                    f"The events of cause '{cause}' come in heaps, as if at visits, but those of "
                    f"'{other}' do not. {WHY_IT_MATTERS} Name the columns with the last time seen "
                    "well and the first time seen ill (--last-well COLUMN --first-ill "
                    "NAME=COLUMN), with death in --time and --event. If the file lacks them, or "
                    f"you want the risks of diagnosis, give {option('as_diagnosed', True)}.",
                    {"as_diagnosed": True},
                    likely=False,
                )
    return None


def _time_scales(records: Records) -> list[pd.Series]:
    """Visits may be planned by the time since entry, by age, or by the calendar."""
    y = records.y
    since_entry = pd.Series(elapsed(y.get("entry", 0.0), y["time"]), y.index)
    scales = [since_entry, y["time"]] if "entry" in y else [since_entry]
    if records.entry_date is not None and records.unit in UNITS_IN_A_DAY:
        in_years = UNITS_IN_A_DAY["years"] / UNITS_IN_A_DAY[records.unit]
        scales.append(records.entry_date + since_entry * in_years)
    return scales


def are_heaped(diagnoses: ArrayLike, deaths: ArrayLike, pairs: int = 1) -> bool:
    """Tell whether many deaths fall in gaps between heaps of diagnoses.

    The time in which most diagnoses occur is cut into pieces with equal numbers of deaths. If both
    hazards are smooth, diagnoses change slowly from piece to piece. A piece is in a gap if it has
    far fewer than both an earlier and a later piece, in all and also for its length. Fisher's
    exact test must confirm it, with Bonferroni's correction for the `pairs` of causes tried.
    """
    first, last = np.quantile(np.asarray(diagnoses, float), PanelRules.MIDDLE, method="nearest")
    copies = np.gcd.reduce(np.unique(deaths, return_counts=True)[1])  # if every row is repeated
    ill_at, dead_at = (
        times[(times >= first) & (times <= last)][:: max(copies, 1)]
        for times in map(np.sort, (diagnoses, deaths))
    )
    pieces = min(
        PanelRules.MOST_PIECES,
        len(dead_at) // PanelRules.DEATHS_IN_A_PIECE,
        len(ill_at) // PanelRules.DIAGNOSES_IN_A_PIECE,
    )
    if pieces < PanelRules.FEWEST_PIECES:
        return False
    edges = np.unique(np.quantile(dead_at, np.arange(1, pieces) / pieces, method="lower"))
    edges = edges[(edges > first) & (edges < last)]
    ill, dead = (
        np.bincount(np.searchsorted(edges, times), minlength=len(edges) + 1)
        for times in (ill_at, dead_at)
    )
    if len(ill) < PanelRules.FEWEST_PIECES:
        return False
    rate = ill / np.diff([first, *edges, last])
    # Tied deaths make some pieces larger than others.
    count = ill * np.minimum(1, len(dead_at) / pieces / np.maximum(dead, 1))
    in_a_gap = (
        (_lower_heap(count) >= PanelRules.SMALLEST_HEAP)
        & (count <= PanelRules.GAP_TO_HEAP * _lower_heap(count))
        & (rate <= PanelRules.GAP_TO_HEAP * _lower_heap(rate))
    )
    nearly_empty = ill[in_a_gap].sum() <= PanelRules.DIAGNOSES_IN_GAPS * len(ill_at)
    many_deaths = dead[in_a_gap].sum() >= PanelRules.DEATHS_IN_GAPS * len(dead_at)
    table = [[events[in_a_gap].sum(), events[~in_a_gap].sum()] for events in (ill, dead)]
    beyond_chance = fisher_exact(table, "less").pvalue < PanelRules.SIGNIFICANCE / pairs
    return bool(nearly_empty and many_deaths and beyond_chance)


def _lower_heap(values: np.ndarray) -> np.ndarray:
    """Return the smaller of the largest value up to each place, and the largest from it on."""
    return np.minimum(np.maximum.accumulate(values), np.maximum.accumulate(values[::-1])[::-1])
