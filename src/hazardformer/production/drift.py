"""How people, and a model's calibration on them, have changed since it was trained."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel
from scipy.special import chdtri

from hazardformer.common.privacy import SMALLEST_CELL, is_small
from hazardformer.evaluation.scores import compare
from hazardformer.io.text import label_key, name_key
from hazardformer.models import RiskModel

FEWEST_NEW = 50  # people, to be looked at on their own
_NOTABLE_SHIFT = 0.1  # of the population stability index
_NOTABLE_RATIO = 1.1  # of observed over expected
_FALSE_ALARMS = 0.01  # over all the covariates, or all the causes and horizons


def rounded(counts: ArrayLike, smallest: int) -> np.ndarray:
    """Round to multiples of the smallest cell, so that no difference of counts is a small one."""
    return smallest * np.round(np.asarray(counts) / smallest).astype(int)


class Spread(BaseModel):
    """About how many people a covariate has between and at its deciles, or at each level."""

    deciles: list[float] = []
    levels: list[str] = []
    counts: list[int] = []

    @classmethod
    def of(cls, column: pd.Series, weight: np.ndarray, smallest: int) -> Self:
        if column.dtype.kind == "f":
            parts = min(10, column.count() // (2 * smallest))
            self = cls(deciles=np.unique(column.quantile(np.arange(1, parts) / parts)).tolist())
        else:
            counts = column.value_counts()
            counts = counts.groupby(label_key(counts.index.to_series()).array).sum()
            self = cls(levels=sorted(counts.index[counts >= smallest]))
        counts = rounded(self.count(column, weight), smallest)
        return self.model_copy(update={"counts": counts.tolist()})

    def count(self, column: pd.Series, weight: np.ndarray) -> np.ndarray:
        """Count into the same groups. The last two are rare or new levels or text, and gaps."""
        if self.levels:
            codes, distinct = pd.factorize(column)
            places = pd.Index(self.levels).get_indexer(label_key(pd.Series(distinct)))
            group, size = np.append(places, -1)[codes], len(self.levels)
        else:
            values = pd.to_numeric(column, errors="coerce").to_numpy(float)
            group = sum(np.searchsorted(self.deciles, values, side) for side in ("left", "right"))
            group, size = np.where(np.isnan(values), -1, group), 2 * len(self.deciles) + 1
        group = np.where(column.isna(), size + 1, np.where(group < 0, size, group))
        return np.bincount(group, weight, size + 2)

    def merged(self, counts: np.ndarray) -> np.ndarray:
        """Join those at a decile to those above, unless they are many: rounding decides the few."""
        many = np.array(self.counts) >= sum(self.counts[:-2]) / 10
        starts = np.ones(len(many), bool)
        starts[2 : 2 * len(self.deciles) + 1 : 2] = many[1 : 2 * len(self.deciles) : 2]
        return np.add.reduceat(counts, np.flatnonzero(starts), axis=1)


class Profile(BaseModel):
    """The covariates of the people that a model was trained on, and what one of them is `worth`."""

    columns: dict[str, Spread]
    worth: float = 1.0

    @classmethod
    def of(cls, table: pd.DataFrame, y: pd.DataFrame, smallest: int = SMALLEST_CELL) -> Self:
        weight, worth = _weights(y)
        columns = {str(n): Spread.of(c, weight, smallest) for n, c in _with_entry(table, y).items()}
        return cls(columns=columns, worth=float(f"{worth:.2g}"))

    def drift(
        self, table: pd.DataFrame, y: pd.DataFrame, smallest: int = SMALLEST_CELL
    ) -> pd.DataFrame:
        """Return each covariate's population stability index, and whether it is beyond chance."""
        table, (weight, worth) = _with_entry(table, y), _weights(y)
        rows, own = [], {name_key(name): name for name in table.columns}
        for name, spread in self.columns.items():
            if name_key(name) not in own:
                continue
            counts = np.array([spread.counts, spread.count(table[own[name_key(name)]], weight)])
            counts = spread.merged(counts)
            sizes, used = counts.sum(1).clip(min=1), counts[:, counts.any(0)] + 0.5
            missing = rounded(counts[:, -1], smallest) / rounded(sizes, smallest).clip(min=1)
            then, now = used / used.sum(1, keepdims=True)
            index = float((now - then) @ np.log(now / then))
            limit = chdtri(max(len(now) - 1, 1), _FALSE_ALARMS / len(self.columns))
            chance = limit * (1 / sizes / [self.worth, worth]).sum()
            rows.append((name, index, *missing, index > max(_NOTABLE_SHIFT, chance)))
        names = ["covariate", "stability_index", "missing_then", "missing_now", "drifted"]
        return pd.DataFrame(rows, columns=names)


def _with_entry(table: pd.DataFrame, y: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{"(entry)": y["entry"].to_numpy(float)}) if "entry" in y else table


def _weights(y: pd.DataFrame) -> tuple[np.ndarray, float]:
    """Return weights that average 1, and Kish's effective share of the rows.

    A cluster counts as one person, as its members may share a covariate.
    """
    weight = (y["weight"] / y["weight"].mean()).to_numpy() if "weight" in y else np.ones(len(y))
    units = np.bincount(pd.factorize(y["cluster"])[0], weight) if "cluster" in y else weight
    return weight, len(y) / float(units @ units)


def calibration_drift(
    model: RiskModel, y: pd.DataFrame, risk: np.ndarray, times: np.ndarray, smallest: int
) -> pd.DataFrame:
    """Return observed over expected now, beside its value when the model was stored.

    It has drifted if it is clearly not 1, and a tenth further from 1 than it was. A ratio that
    rests on fewer events than the `smallest` cell is left out.
    """
    followed = y["time"] - y.get("entry", 0)
    reached = times <= followed.max()
    if not reached.any():
        return pd.DataFrame()
    scores = compare(
        y, {"": risk[..., reached]}, times[reached], model.causes_, ["oe_ratio"], decision_times=()
    )
    then = {(s.cause, s.time): s.value for s in model.provenance_.scores if s.metric == "oe_ratio"}
    table = scores.metrics[["cause", "time", "value", "lower", "upper"]].assign(
        then=lambda t: [then.get(key, np.nan) for key in zip(t["cause"], t["time"], strict=True)]
    )
    now, before = np.log(table["value"]), np.log(table["then"].fillna(1).astype(float))
    clear = (now * table["value"] / scores.metrics["se"]) ** 2 > chdtri(
        1, _FALSE_ALARMS / max(len(table), 1)
    )
    further = abs(now) - np.maximum(np.sign(now) * before, 0) > np.log(_NOTABLE_RATIO)
    events = [((y["event"] == r.cause) & (followed <= r.time)).sum() for r in table.itertuples()]
    return table.assign(drifted=clear & further)[~is_small(events, smallest)]
