"""What may be shared about the people: their numbers, characteristics and missing values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.leaks.strongest import Predictor, strongest_predictors
from hazardformer.cohort.cohort import Cohort
from hazardformer.common.labels import StudyLabels
from hazardformer.common.privacy import is_small, pool_small_groups, to_hide
from hazardformer.disclosure.rare_codes import NO_RARE_CODES, RareCodes
from hazardformer.disclosure.shared_counts import (
    part_of_total,
    share_quartiles,
    smallest_summarised_group,
)
from hazardformer.disclosure.shared_incidence import (
    SharedIncidence,
    share_incidence,
    share_panel_incidence,
)
from hazardformer.evaluation.assessment import Assessment
from hazardformer.evaluation.sample_size import SampleSize, sample_size
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.survival.outcomes import Cause, Outcomes
from hazardformer.validation import description
from hazardformer.validation.censoring_predictors import censoring_predictors
from hazardformer.validation.description import Quartiles
from hazardformer.validation.subgroups import MISSING, OTHER, as_levels
from hazardformer.validation.verdict import FEWEST_EVENTS


class CountAndShare(NamedTuple):
    """A number of people, and their share of a group, with any sampling weights."""

    people: int
    share: float


class OutcomeGroup(NamedTuple):
    """The people whose follow-up ended with any of these `causes`. None stands for censoring."""

    causes: list[Cause | None]
    people: int
    share: float

    @property
    def includes_censoring(self) -> bool:
        """Whether censored people are in this group."""
        return None in self.causes

    @property
    def is_pooled(self) -> bool:
        """Whether several outcomes are counted together."""
        return len(self.causes) > 1


@dataclass(frozen=True)
class Overview:
    """The size of a cohort and its outcomes. `effective_size` is Kish's, if there are weights."""

    people: int
    clusters: int | None
    effective_size: float | None
    median_follow_up: float
    delayed_entry: bool
    outcomes: list[OutcomeGroup]


@dataclass(frozen=True)
class FlowStep:
    """One or more `reasons` for exclusion, which may end with the `landmark`."""

    reasons: tuple[str, ...]
    excluded: int | None
    remaining: int
    landmark: float | None = None


@dataclass(frozen=True)
class Flow:
    """The people at the `start`, in the `source`, and those who remain after each step."""

    source: str
    start: int | None
    steps: list[FlowStep]
    analysed: int


class Characteristic(NamedTuple):
    """A row of characteristics: a cell for everyone, and one for each outcome.

    `covariate` is None for the time of entry, and `level` is None for a measurement.
    """

    covariate: str | None
    level: str | None
    cells: Sequence[Quartiles | CountAndShare | None]


@dataclass(frozen=True)
class Characteristics:
    """The covariates of a cohort, for everyone and by outcome."""

    cohort_name: str
    people: int
    weighted: bool
    outcomes: list[OutcomeGroup]
    rows: list[Characteristic]


class MissingCount(NamedTuple):
    """The people without a covariate's value: the `exact` number, or else words for `about` it."""

    covariate: str
    exact: int | None
    about: str


@dataclass(frozen=True)
class MissingValues:
    """The covariates with missing values, and the `incomplete` people, who lack at least one."""

    people: int
    counts: list[MissingCount]
    incomplete: int | None


class SharedSampleSize(NamedTuple):
    """The `causes` that were judged, and those that the cohort is `too_small_for`.

    The `numbers` may have only some of them.
    """

    numbers: SampleSize
    causes: list[Cause]
    too_small_for: list[Cause]


@dataclass(frozen=True)
class SharedCohort:
    """The description of a cohort. Without a model, no covariates are described.

    `rare_causes` have too few events for a verdict. `set_aside` are the columns not used.
    `summaries_left_out` counts the summaries of a history that are not described. `strongest`
    are the covariates that alone predict the outcome best.
    """

    overview: Overview
    flow: Flow
    incidence: SharedIncidence
    notes: list[str]
    rare_causes: list[Cause]
    characteristics: Characteristics | None = None
    second_characteristics: Characteristics | None = None
    missing_values: MissingValues | None = None
    set_aside: Sequence[str] = ()
    summaries_left_out: int = 0
    strongest: Sequence[Predictor] = ()


def share_cohort(
    cohort: Cohort,
    assessment: Assessment,
    labels: StudyLabels,
    fitted: Preprocessor | None = None,
    second: Cohort | None = None,
    by_importance: Sequence[str] = (),
    rare: RareCodes = NO_RARE_CODES,
) -> SharedCohort:
    """Describe a cohort, the covariates that `fitted` uses, and any `second` cohort."""
    smallest = labels.smallest_cell
    people = cohort.at_landmark()
    outcomes = people.outcomes
    events = zip(outcomes.causes, np.bincount(outcomes.event)[1:], strict=True)
    if outcomes.panel is None:
        incidence = share_incidence(outcomes, labels, cohort.layout.entry, assessment)
    else:
        predictors = censoring_predictors(people)
        incidence = share_panel_incidence(outcomes, predictors, labels, cohort.layout.entry)
    shared = SharedCohort(
        overview=share_overview(outcomes, smallest),
        flow=share_flow(cohort, smallest),
        incidence=incidence,
        notes=list(cohort.notes),
        rare_causes=[cause for cause, count in events if count < FEWEST_EVENTS],
    )
    if fitted is None:
        return shared
    names = [
        n for n in description.main_covariates(people, fitted, by_importance) if not rare.hides(n)
    ]
    covariates = description.covariates_in_use(people, fitted)[names]
    summaries = {summary.name for summary in fitted.summaries}
    encoders = filter(None, [fitted.covariates, fitted.measurements])
    shared = replace(
        shared,
        characteristics=share_characteristics(cohort.name, covariates, outcomes, smallest),
        missing_values=share_missing_values(covariates, smallest),
        set_aside=[
            name for encoder in encoders for name in encoder.set_aside if name not in summaries
        ],
        summaries_left_out=len(fitted.origins) - len(names),
        strongest=strongest_predictors(covariates, people.y, smallest),
    )
    if second is None:
        return shared
    others = second.at_landmark()
    table = share_characteristics(
        others.name,
        description.covariates_in_use(others, fitted)[names],
        others.outcomes.with_causes(outcomes.causes),
        smallest,
    )
    return replace(shared, second_characteristics=table, notes=[*shared.notes, *others.notes])


def share_overview(outcomes: Outcomes, smallest: int) -> Overview:
    """Count the people and their outcomes. A rare outcome is pooled with the next rarest."""
    pools = pool_small_groups(np.bincount(outcomes.event), smallest)
    events_first = sorted(pools, key=lambda pool: 0 in pool)
    return Overview(
        people=len(outcomes),
        clusters=None if outcomes.cluster is None else len(np.unique(outcomes.cluster)),
        effective_size=None if outcomes.weight is None else outcomes.effective_size,
        median_follow_up=description.median_follow_up(outcomes),
        delayed_entry=outcomes.entry is not None,
        outcomes=_outcome_groups(outcomes, events_first),
    )


def share_sample_size(
    outcomes: Outcomes, parameters: int, horizon: float, smallest: int
) -> SharedSampleSize:
    """Apply Riley's criteria. The people needed would tell the count of a pooled outcome."""
    found = sample_size(outcomes, parameters, horizon)
    groups = share_overview(outcomes, smallest).outcomes
    pooled = [cause for group in groups if group.is_pooled for cause in group.causes]
    needed = {cause: own for cause, own in found.needed.items() if cause not in pooled}
    return SharedSampleSize(found._replace(needed=needed), list(found.needed), found.too_small_for)


def share_flow(cohort: Cohort, smallest: int) -> Flow:
    """Count who remains after each exclusion. A step of few people is merged with a neighbour."""
    analysed = len(cohort.at_landmark())
    rows = [("Simulated", 0, len(cohort))] if cohort.flow is None else cohort.flow.to_numpy()
    source, _, start = rows[0]
    steps = [FlowStep((reason,), excluded, remaining) for reason, excluded, remaining in rows[1:]]
    if analysed < len(cohort):
        landmark = next(iter(cohort.layout.landmark), None)
        steps.append(FlowStep((), len(cohort) - analysed, analysed, landmark))
    while len(steps) > 1:
        small = is_small([step.excluded or 0 for step in steps], smallest)
        if not small.any():
            break
        position = min(int(small.argmax()), len(steps) - 2)
        first, second = steps[position : position + 2]
        excluded = (first.excluded or 0) + (second.excluded or 0)
        merged = replace(second, reasons=first.reasons + second.reasons, excluded=excluded)
        steps[position : position + 2] = [merged]
    if is_small(start - analysed, smallest):
        return Flow(source, None, [replace(step, excluded=None) for step in steps], analysed)
    return Flow(source, start, steps, analysed)


def share_characteristics(
    cohort_name: str, covariates: pd.DataFrame, outcomes: Outcomes, smallest: int
) -> Characteristics | None:
    """Summarise each covariate by outcome. Return None for a cohort of very few people."""
    fewest = smallest_summarised_group(smallest)
    if len(outcomes) < fewest:
        return None
    pools = pool_small_groups(np.bincount(outcomes.event), fewest)
    groups = [np.ones(len(outcomes), bool), *(np.isin(outcomes.event, pool) for pool in pools)]
    columns: list[tuple[str | None, pd.Series]] = [(str(n), c) for n, c in covariates.items()]
    if outcomes.entry is not None:
        columns.insert(0, (None, pd.Series(outcomes.entry)))
    rows = []
    for name, column in columns:
        if description.is_measurement(column):
            cells = [_quartiles(column, group, outcomes, smallest) for group in groups]
            rows.append(Characteristic(name, None, cells))
        else:
            rows += _level_rows(name, column, groups, outcomes.weights, smallest)
    weighted = outcomes.weight is not None
    by_outcome = _outcome_groups(outcomes, pools)
    return Characteristics(cohort_name, len(outcomes), weighted, by_outcome, rows)


def share_missing_values(covariates: pd.DataFrame, smallest: int) -> MissingValues:
    """Count each covariate's missing values, from the most to the fewest."""
    people = len(covariates)
    missing = covariates.isna().sum()
    missing = missing[missing > 0].sort_values(ascending=False, kind="stable")
    inexact = is_small(missing, smallest) | is_small(people - missing, smallest)
    counts = [MissingCount(name, count, "") for name, count in missing[~inexact].items()]
    # Inexact counts are sorted by name, so that their order reveals nothing.
    counts += [
        MissingCount(name, None, part_of_total(count, people, smallest))
        for name, count in missing[inexact].sort_index().items()
    ]
    incomplete = int(covariates.isna().any(axis=1).sum())
    remainders = [*(incomplete - missing), people - incomplete]
    revealing = inexact.any() or is_small(remainders, smallest).any()
    return MissingValues(people, counts, None if revealing else incomplete)


def _outcome_groups(outcomes: Outcomes, pools: list[list[int]]) -> list[OutcomeGroup]:
    causes = [None, *outcomes.causes]
    counts, shares = description.counts_and_shares(outcomes.event, outcomes.weights, len(causes))
    return [
        OutcomeGroup([causes[code] for code in pool], int(counts[pool].sum()), shares[pool].sum())
        for pool in pools
    ]


def _quartiles(
    column: pd.Series, group: np.ndarray, outcomes: Outcomes, smallest: int
) -> Quartiles | None:
    known = group & column.notna().to_numpy()
    if not known.any():
        return None
    return share_quartiles(description.quartiles(column, known, outcomes), known.sum(), smallest)


def _level_rows(
    name: str | None,
    column: pd.Series,
    groups: list[np.ndarray],
    weights: np.ndarray,
    smallest: int,
) -> Iterator[Characteristic]:
    """Count each level in each group. With one or two levels, only the last is listed."""
    pooled = as_levels(column, smallest)
    codes = pooled.codes
    levels = list(pooled.categories)
    common = [level for level in levels if level != OTHER]
    if MISSING not in levels and 0 < len(common) <= 2:
        codes = (codes != levels.index(common[-1])).astype(int)
        levels = common[-1:]
    # The last row counts those at no listed level, as the group's total reveals that count too.
    by_group = [
        description.counts_and_shares(codes[group], weights[group], len(levels) + 1)
        for group in groups
    ]
    counts, shares = (np.column_stack(part) for part in zip(*by_group, strict=True))
    # The same people often lack other covariates too, so hiding a large count of missing values
    # would protect no other cell.
    can_hide = np.array([level != MISSING for level in [*levels, None]])
    can_hide |= is_small(counts, smallest).any(axis=1)
    hidden = np.zeros(counts.shape, bool)
    hidden[can_hide] = to_hide(counts[can_hide], smallest)
    for row, level in enumerate(levels):
        cells = [
            None if hide else CountAndShare(int(count), share)
            for count, share, hide in zip(counts[row], shares[row], hidden[row], strict=True)
        ]
        yield Characteristic(name, level, cells)
