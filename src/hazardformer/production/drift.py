"""How people, and a model's calibration on them, have changed since the model was trained."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import chdtri

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.privacy import SMALLEST_CELL, is_small, rounded
from hazardformer.evaluation.panel_terms import model_follow_up
from hazardformer.evaluation.scores import compare
from hazardformer.evaluation.times import last_seen
from hazardformer.io.text import label_key, name_key
from hazardformer.models import RiskModel
from hazardformer.survival.outcomes import Outcomes, rescaled
from hazardformer.validation.censoring_predictors import censoring_predictors

FEWEST_NEW = 50  # new people; a smaller group is too small to look at on its own
_NOTABLE_SHIFT = 0.1  # the usual bound for a population stability index that needs a look
_NOTABLE_RATIO = 1.1  # a smaller change in observed / expected rarely alters a decision
_FALSE_ALARM_RATE = 0.01  # over all covariates, or all causes and horizons (Bonferroni)
_DECILES = 10
_CONTINUITY_CORRECTION = 0.5  # added to each count, as the index takes logarithms


class Histogram(BaseModel):
    """About how many people have each level of a covariate, or lie between and at its deciles.

    The `counts` of a number alternate: below the first decile, at it, between it and the next, and
    so on. The last two counts are of other values, such as rare levels, and of missing values.
    """

    deciles: list[float] = []
    levels: list[str] = []
    counts: list[int] = []

    @classmethod
    def of(cls, column: pd.Series, weight: np.ndarray, smallest: int) -> Self:
        """Count a column, in groups that are large enough to be stored."""
        if column.dtype.kind == "f":
            parts = min(_DECILES, column.count() // (2 * smallest))
            self = cls(deciles=np.unique(column.quantile(np.arange(1, parts) / parts)).tolist())
        else:
            people = column.value_counts()
            people = people.groupby(label_key(people.index.to_series()).array).sum()
            self = cls(levels=sorted(people.index[people >= smallest]))
        counts = rounded(self.count(column, weight), smallest)
        return self.model_copy(update={"counts": counts.tolist()})

    def count(self, column: pd.Series, weight: np.ndarray) -> np.ndarray:
        """Count another column into the same groups."""
        if self.levels:
            groups = len(self.levels)
            codes, distinct = pd.factorize(column)
            positions = pd.Index(self.levels).get_indexer(label_key(pd.Series(distinct)))
            group = np.append(positions, -1)[codes]
        else:
            groups = 2 * len(self.deciles) + 1
            values = pd.to_numeric(column, errors="coerce").to_numpy(float)
            group = sum(np.searchsorted(self.deciles, values, side) for side in ("left", "right"))
            group = np.where(np.isnan(values), -1, group)
        group = np.where(group < 0, groups, group)
        group = np.where(column.isna(), groups + 1, group)
        return np.bincount(group, weight, groups + 2)

    def merged(self, counts: np.ndarray) -> np.ndarray:
        """Join the people at a decile to those above it, in `counts` (samples, groups).

        A different rounding moves people off a decile, which is no drift. Only a value that a
        tenth of the people share, such as a stage, stays a group of its own.
        """
        is_common = np.array(self.counts) >= sum(self.counts[:-2]) / _DECILES
        at_decile = np.arange(1, 2 * len(self.deciles), 2)
        starts_group = np.ones(len(self.counts), bool)
        starts_group[at_decile + 1] = is_common[at_decile]
        return np.add.reduceat(counts, np.flatnonzero(starts_group), axis=1)


class Profile(BaseModel):
    """The covariates of the people that a model was trained on.

    `effective_share` is their effective sample size over their number.
    """

    model_config = ConfigDict(populate_by_name=True)

    columns: dict[str, Histogram]
    effective_share: float = Field(default=1.0, alias="worth")  # its key in stored files

    @classmethod
    def of(cls, table: pd.DataFrame, outcomes: Outcomes, smallest: int = SMALLEST_CELL) -> Self:
        """Summarise the covariates, and any time of entry."""
        weight = rescaled(outcomes.weights)
        columns = {
            str(name): Histogram.of(column, weight, smallest)
            for name, column in _with_entry(table, outcomes).items()
        }
        effective_share = float(f"{_effective_share(outcomes):.2g}")
        return cls.model_validate({"columns": columns, "effective_share": effective_share})

    def drift(
        self, table: pd.DataFrame, outcomes: Outcomes, smallest: int = SMALLEST_CELL
    ) -> pd.DataFrame:
        """Return each covariate's population stability index, and whether it has drifted.

        With the shares p before and q now in each group, the index is sum (q - p) log(q / p).
        Without drift it is about chi-square times (1 / n before + 1 / n now).
        """
        table = _with_entry(table, outcomes)
        weight = rescaled(outcomes.weights)
        effective_shares = [self.effective_share, _effective_share(outcomes)]
        spelling = {name_key(name): name for name in table.columns}
        rows = []
        for name, histogram in self.columns.items():
            if name_key(name) not in spelling:
                continue
            counts_now = histogram.count(table[spelling[name_key(name)]], weight)
            counts = histogram.merged(np.array([histogram.counts, counts_now]))
            people = counts.sum(axis=1).clip(min=1)
            missing = rounded(counts[:, -1], smallest) / rounded(people, smallest).clip(min=1)

            used = counts[:, counts.any(axis=0)] + _CONTINUITY_CORRECTION
            before, now = used / used.sum(axis=1, keepdims=True)
            index = float((now - before) @ np.log(now / before))
            critical = chdtri(max(len(now) - 1, 1), _FALSE_ALARM_RATE / len(self.columns))
            by_chance = critical * (1 / people / effective_shares).sum()
            rows.append((name, index, *missing, index > max(_NOTABLE_SHIFT, by_chance)))
        names = ["covariate", "stability_index", "missing_then", "missing_now", "drifted"]
        return pd.DataFrame(rows, columns=names)


def calibration_drift(
    model: RiskModel,
    people: Cohort,
    risk: np.ndarray,
    times: np.ndarray,
    smallest: int,
    model_censoring: bool,
) -> pd.DataFrame:
    """Return observed / expected now, beside its value when the model was stored (`then`).

    It has drifted if it differs significantly from 1, and is notably further from 1 than it was.
    A ratio that rests on fewer events than the `smallest` cell is left out.
    """
    outcomes = people.outcomes.with_causes(model.causes_)
    followed = outcomes.since_entry().snapped_to(times)
    reached = times <= last_seen(followed).max()
    if not reached.any():
        return pd.DataFrame()
    censoring = None
    if model_censoring:
        censoring = model_follow_up(censoring_predictors(people), outcomes, times[reached])
    ratios = compare(
        people.y,
        {"": risk[..., reached]},
        times[reached],
        model.causes_,
        ["oe_ratio"],
        decision_times=(),
        censoring=censoring,
        flat_between_waves=True,
    ).metrics
    keys = list(zip(ratios["cause"], ratios["time"], strict=True))
    stored = {
        (score.cause, score.time): score.value
        for score in model.provenance_.scores
        if score.metric == "oe_ratio"
    }
    table = ratios[["cause", "time", "value", "lower", "upper"]]
    table = table.assign(then=[stored.get(key, np.nan) for key in keys])

    log_now = np.log(table["value"])
    log_before = np.log(table["then"].fillna(1).astype(float))
    wald = (log_now * table["value"] / ratios["se"]) ** 2
    is_significant = wald > chdtri(1, _FALSE_ALARM_RATE / max(len(table), 1))
    # An earlier error counts only if it was in the same direction.
    earlier_error = np.maximum(np.sign(log_now) * log_before, 0)
    is_notable = abs(log_now) - earlier_error > np.log(_NOTABLE_RATIO)
    events = [
        np.sum((followed.event == followed.causes.index(cause) + 1) & (followed.time <= time))
        for cause, time in keys
    ]
    return table.assign(drifted=is_significant & is_notable)[~is_small(events, smallest)]


def _with_entry(table: pd.DataFrame, outcomes: Outcomes) -> pd.DataFrame:
    return table if outcomes.entry is None else table.assign(**{"(entry)": outcomes.entry})


def _effective_share(outcomes: Outcomes) -> float:
    """A cluster counts as one person, as its members may share a covariate."""
    return outcomes.effective_clusters / len(outcomes)
