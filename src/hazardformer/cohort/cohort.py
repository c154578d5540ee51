"""A checked cohort."""

import hashlib
from ast import literal_eval
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.flat import flatten, unflatten
from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import InputError
from hazardformer.common.labels import Wording
from hazardformer.preprocessing.tables import declare_covariates
from hazardformer.survival.outcomes import Cause, Outcomes, remember_causes

_AS_THEY_ARE = ("name", "notes", "stamp", "sources", "counted")  # the fields that JSON holds


@dataclass(frozen=True)
class Cohort:
    """People, ready for `fit`.

    Attributes
    ----------
    X, y : DataFrame
        The covariates, and `time` and `event` (0 = censored), both indexed by id. `y` also has
        the `entry`, `weight` and `cluster` of a design.
    visits : DataFrame or None
        `id`, `visit_time` and the measurements.
    notes : list of str
        What was set aside or assumed on the way.
    group : Series or None
        Each person's centre or time of entry, where validation splits by it.
    aside : DataFrame
        The columns that `by` and `score` name, by id, whether or not they are covariates.
    true_hazards : ndarray or None
        Of a simulated cohort: (people, causes, steps), with the causes sorted.
    flow : DataFrame or None
        The people left after each exclusion.
    stamp : str
        A word to mark all output with, where made-up data could pass for real.
    sources : dict
        The SHA-256 of each file that it was read from, or of a frame's values, by name.
    wording : Wording
        The unit of time and the names of the causes, where the source tells them.
    counted : bool
        Whether the ids only count the rows, for want of a column of ids.
    entry_date : Series or None
        Each person's date of entry in calendar years, such as 1998.25, if the file has one.
    """

    X: pd.DataFrame
    y: pd.DataFrame
    name: str = ""
    visits: pd.DataFrame | None = None
    layout: Layout = field(default_factory=Layout)
    notes: list[str] = field(default_factory=list)
    group: pd.Series | None = None
    true_hazards: np.ndarray | None = None
    flow: pd.DataFrame | None = None
    stamp: str = ""
    sources: dict[str, str] = field(default_factory=dict)
    wording: Wording = field(default_factory=Wording)
    counted: bool = False
    aside: pd.DataFrame = field(default_factory=pd.DataFrame)
    entry_date: pd.Series | None = None

    def __post_init__(self) -> None:
        remember_causes(self.y)
        declare_covariates(self.X)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> "Cohort":
        return replace(
            self,
            X=self.X.iloc[rows],
            y=self.y.iloc[rows],
            group=None if self.group is None else self.group.iloc[rows],
            true_hazards=None if self.true_hazards is None else self.true_hazards[rows],
            aside=self.aside.iloc[rows] if self.aside.shape[1] else self.aside,
            entry_date=None if self.entry_date is None else self.entry_date.iloc[rows],
        )

    def only(self, kept: np.ndarray, step: str) -> "Cohort":
        """Return those who are `kept`, and count the others in the flow under this `step`."""
        left = self[np.flatnonzero(kept)]
        row = {"step": step, "excluded": len(self) - len(left), "people": len(left)}
        return replace(left, flow=pd.concat([self.flow, pd.DataFrame([row])], ignore_index=True))

    @cached_property
    def outcomes(self) -> Outcomes:
        """The outcomes `y` as arrays, converted once."""
        return Outcomes.from_frame(self.y)

    @property
    def causes(self) -> list[Cause]:
        return self.outcomes.causes

    @property
    def landmark(self) -> float | None:
        """The landmark at which models are scored: the first one given."""
        return next(iter(self.layout.landmark), None)

    def hashes(self) -> dict[str, str]:
        """Return the SHA-256 of each source, or of the values if there is no file."""
        return self.sources or {self.name: self._digest}

    @cached_property
    def _digest(self) -> str:
        return self.digest()

    def digest(self) -> str:
        """Return a SHA-256 of the values, which the order of rows and columns does not change."""
        digest = hashlib.sha256()
        apart = {name: f"covariate {name}" for name in ("id", *self.y)}
        for table in (self.y.join(self.X.rename(columns=apart)).reset_index(), self.visits):
            if table is not None:
                table = table.sort_index(axis=1)
                digest.update(repr(list(table.columns)).encode())
                rows = pd.util.hash_pandas_object(table, index=False)
                digest.update(np.sort(rows).tobytes())
        return digest.hexdigest()

    def at_landmark(self) -> "Cohort":
        """Return those event-free at the landmark, with their follow-up starting there.

        With delayed entry the landmark counts from each entry, and times keep their scale.
        """
        if self.landmark is None:
            return self
        left = self[np.flatnonzero(self.followed_past(self.landmark))]
        if "entry" in left.y:
            return replace(left, y=left.y.assign(entry=left.y["entry"] + self.landmark))
        return replace(left, y=left.y.assign(time=left.y["time"] - self.landmark))

    def followed_past(self, landmark: float) -> np.ndarray:
        """Tell who is event-free and followed for longer than this since their entry."""
        time, entry = self.y["time"], self.y.get("entry", 0)
        return ((time - entry > landmark) & (time > entry + landmark)).to_numpy()

    def reaching(self, landmark: float) -> "Cohort":
        """Leave out those whose follow-up ends by a landmark, and count them in the flow."""
        return self.only(self.followed_past(landmark), "Event-free and followed at the landmark")

    def to_tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the people and the visits (empty without any) as tables that Parquet can hold.

        What is not a column is in `people.attrs["cohort"]`. `from_tables` restores the cohort.
        """
        parts = {"index": self.y.index.to_frame(), "y": self.y, "X": self.X}
        if self.group is not None:
            parts["group"] = self.group.to_frame()
        if self.entry_date is not None:
            parts["entry date"] = self.entry_date.to_frame()
        if self.aside.shape[1]:
            parts["aside"] = self.aside
        if (truth := self.true_hazards) is not None:
            parts["truth"] = pd.DataFrame(truth.reshape(len(self), -1)).add_prefix("true hazard ")
        people, schema = flatten(parts)
        visits, visits_schema = flatten({} if self.visits is None else {"visits": self.visits})
        people.attrs["cohort"] = {name: getattr(self, name) for name in _AS_THEY_ARE} | {
            "people": schema,
            "visits": visits_schema,
            "true_hazards": None if truth is None else list(truth.shape[1:]),
            "flow": None if self.flow is None else self.flow.to_dict("list"),
            # As literals, since JSON would turn the cause 1 into "1" where it is a key.
            "layout": repr(self.layout.model_dump(exclude_unset=True)),
            "wording": repr(self.wording.model_dump(exclude_unset=True)),
        }
        return people, visits

    @classmethod
    def from_tables(cls, people: pd.DataFrame, visits: pd.DataFrame) -> "Cohort":
        """Restore the cohort that gave these tables by `to_tables`."""
        if (about := people.attrs.get("cohort")) is None:
            raise InputError("This table is not a saved cohort. Read it with `read_cohort`.")
        parts, shape = unflatten(people, about["people"]), about["true_hazards"]
        index = pd.Index(parts["index"].iloc[:, 0])
        return cls(
            parts["X"].set_axis(index),
            parts["y"].set_axis(index),
            visits=unflatten(visits, about["visits"]).get("visits"),
            layout=Layout.checked(literal_eval(about["layout"])),
            group=parts["group"].iloc[:, 0].set_axis(index) if "group" in parts else None,
            aside=parts["aside"].set_axis(index) if "aside" in parts else pd.DataFrame(),
            entry_date=(
                parts["entry date"].iloc[:, 0].set_axis(index) if "entry date" in parts else None
            ),
            true_hazards=parts["truth"].to_numpy().reshape(-1, *shape) if shape else None,
            flow=None if about["flow"] is None else pd.DataFrame(about["flow"]),
            wording=Wording.checked(literal_eval(about["wording"])),
            **{name: about[name] for name in _AS_THEY_ARE},
        )


def checksums(*paths: Path | None) -> dict[str, str]:
    """Return the SHA-256 of each file, by its name."""
    sums = {}
    for path in filter(None, paths):
        with path.open("rb") as file:
            sums[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return sums
