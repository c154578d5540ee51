"""How people, and a model's calibration on them, have changed since it was trained."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import chdtri

from hazardformer.evaluation.scores import compare
from hazardformer.io.text import label_key, name_key
from hazardformer.models import RiskModel

FEWEST_NEW = 50  # people, to be looked at on their own
_NOTABLE_SHIFT = 0.1  # of the population stability index
_NOTABLE_RATIO = 1.1  # of observed over expected
_FALSE_ALARMS = 0.01  # over all the covariates, or all the causes and horizons


class Spread(BaseModel):
    """How many people a covariate has between and at its deciles, or at each level."""

    deciles: list[float] = []
    levels: list[str] = []
    counts: list[int] = []

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        if column.dtype.kind == "f":
            self = cls(deciles=np.unique(column.quantile(np.arange(1, 10) / 10).dropna()).tolist())
        else:
            self = cls(levels=sorted(label_key(column.drop_duplicates()).dropna().unique()))
        return self.model_copy(update={"counts": self.count(column).tolist()})

    def count(self, column: pd.Series) -> np.ndarray:
        """Count into the same groups. The last two are new levels or text, and gaps."""
        if self.levels:
            codes, distinct = pd.factorize(column)
            places = pd.Index(self.levels).get_indexer(label_key(pd.Series(distinct)))
            group, size = np.append(places, -1)[codes], len(self.levels)
        else:
            values = pd.to_numeric(column, errors="coerce").to_numpy(float)
            group = sum(np.searchsorted(self.deciles, values, side) for side in ("left", "right"))
            group, size = np.where(np.isnan(values), -1, group), 2 * len(self.deciles) + 1
        group = np.where(column.isna(), size + 1, np.where(group < 0, size, group))
        return np.bincount(group, minlength=size + 2)


class Profile(BaseModel):
    """The covariates of the people that a model was trained on."""

    columns: dict[str, Spread]

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        return cls(columns={str(name): Spread.of(column) for name, column in table.items()})

    def drift(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return each covariate's population stability index, and whether it is beyond chance."""
        rows, own = [], {name_key(name): name for name in table.columns}
        for name, spread in self.columns.items():
            if name_key(name) not in own:
                continue
            counts = np.array([spread.counts, spread.count(table[own[name_key(name)]])])
            missing, sizes = counts[:, -1] / counts.sum(1), counts.sum(1)
            used = counts[:, counts.any(0)] + 0.5
            then, now = used / used.sum(1, keepdims=True)
            index = float((now - then) @ np.log(now / then))
            chance = (
                chdtri(max(len(now) - 1, 1), _FALSE_ALARMS / len(self.columns)) * (1 / sizes).sum()
            )
            rows.append((name, index, *missing, index > max(_NOTABLE_SHIFT, chance)))
        names = ["covariate", "stability_index", "missing_then", "missing_now", "drifted"]
        return pd.DataFrame(rows, columns=names)


def calibration_drift(
    model: RiskModel, y: pd.DataFrame, risk: np.ndarray, times: np.ndarray
) -> pd.DataFrame:
    """Return observed over expected now, beside its value when the model was stored.

    It has drifted if it is clearly not 1, and a tenth further from 1 than it was.
    """
    reached = times <= y["time"].max()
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
    return table.assign(drifted=clear & further)
