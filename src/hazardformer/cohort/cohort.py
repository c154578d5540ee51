"""A checked cohort."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.layout import Layout
from hazardformer.common.labels import StudyLabels
from hazardformer.io.formats.parquet import parquet_files
from hazardformer.survival.outcomes import (
    PLAINLY_CENSORED,
    Cause,
    Outcomes,
    plain_label,
    sort_causes,
    with_declared_causes,
)


@dataclass(frozen=True)
class Cohort:
    """People with their covariates and outcomes, ready for a model's `fit`.

    `read_cohort`, `read_elsa` and `simulate` return one. ``len(cohort)`` counts its people, and
    ``cohort[rows]`` selects some of them by position or by a mask.

    Parameters
    ----------
    X : DataFrame
        The covariates, indexed by id.
    y : DataFrame
        The columns `time` and `event` (0 = censored), indexed like `X`. A study's design adds
        `entry`, `weight` or `cluster`. In a panel, `time` and `event` are as diagnosed, and
        `last_well`, `end`, `died` and perhaps `last_alive` say what else was seen.
    name : str
        What messages and reports call the cohort, such as the name of its file.
    visits : DataFrame or None
        The histories: `id`, `visit_time` since entry, and a column for each measurement. A log of
        records has `code`, `value` and perhaps `text_value` instead.
    layout : Layout
        The settings with which it was read, including any landmarks.
    notes : list of str
        What reading left out, converted or assumed.
    group : Series or None
        Each person's centre or time of entry, if validation splits by it.
    true_hazards : ndarray or None
        Of a simulated cohort: the hazards, of shape (people, causes, steps), with causes sorted.
    flow : DataFrame or None
        The flow of people: each `step`, how many it `excluded`, and the `people` left.
    stamp : str
        A word that marks all output, where simulated data could be taken for real.
    sources : dict
        The SHA-256 of each file that was read, or of a frame's values, by name.
    labels : StudyLabels
        The unit of time and the names of the causes, if the source gives them.
    counted : bool
        Whether the ids only number the rows, because the file has no column of ids.
    aside : DataFrame
        The columns that the settings `by` and `score` name, whether or not they are covariates.
    entry_date : Series or None
        Each person's date of entry in calendar years, such as 1998.25, if the file has one. The
        model of censoring uses it.
    known_causes : list
        Causes that count even if nobody here has them. A selection keeps those of its cohort.
    own_landmark : Series or None
        Each person's own landmark, if `landmark` names a column.

    Examples
    --------
    >>> import numpy as np
    >>> from hazardformer import simulate
    >>> cohort = simulate(200, "proportional")
    >>> len(cohort), cohort.causes, list(cohort.y.columns)
    (200, ['falling', 'rising'], ['time', 'event'])
    >>> cohort[np.arange(50)].X.shape
    (50, 8)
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
    labels: StudyLabels = field(default_factory=StudyLabels)
    counted: bool = False
    aside: pd.DataFrame = field(default_factory=pd.DataFrame)
    entry_date: pd.Series | None = None
    known_causes: list[Cause] = field(default_factory=list)
    own_landmark: pd.Series | None = None

    def __post_init__(self) -> None:
        # `y` must also be clear by itself, for whoever passes it to `fit`.
        labels = self._labels
        nobody_censored = 0 not in labels and bool(labels - {1})
        named_like_censoring = any(str(own).casefold() in PLAINLY_CENSORED for own in labels - {0})
        if nobody_censored or named_like_censoring:
            object.__setattr__(self, "y", with_declared_causes(self.y))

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
            known_causes=self.causes,
            own_landmark=None if self.own_landmark is None else self.own_landmark.iloc[rows],
        )

    @cached_property
    def _labels(self) -> set[Cause]:
        return set(map(plain_label, self.y["event"].unique()))

    @property
    def causes(self) -> list[Cause]:
        """The labels of the causes, sorted."""
        return sort_causes({*self.known_causes, *self._labels} - {0})

    @cached_property
    def outcomes(self) -> Outcomes:
        """The outcomes `y` as arrays, with events numbered by `causes`. They are converted once."""
        if self.y.empty:
            return Outcomes(np.empty(0), np.empty(0, int), self.causes)
        return Outcomes.from_frame(self.y, self.causes or None)

    @property
    def landmark(self) -> float | np.ndarray | None:
        """The main landmark: the first one listed, each person's own, or None."""
        if self.own_landmark is not None:
            return self.own_landmark.to_numpy()
        return next(iter(self.layout.landmark), None)

    @property
    def training_landmarks(self) -> list[float] | pd.Series:
        """The landmarks as `fit` takes them: all that are listed, or each person's own."""
        return self.layout.landmark if self.own_landmark is None else self.own_landmark

    def only(self, kept: np.ndarray, step: str) -> "Cohort":
        """Exclude people from the study, and count them in the flow.

        Parameters
        ----------
        kept : ndarray of bool
            Marks the people who stay.
        step : str
            What these people have in common, for the new line of the flow.

        Returns
        -------
        Cohort
            Those who stay. A cause that none of them has is no longer one of its causes.
        """
        left = self[np.flatnonzero(kept)]
        line = {"step": step, "excluded": len(self) - len(left), "people": len(left)}
        flow = pd.concat([self.flow, pd.DataFrame([line])], ignore_index=True)
        return replace(left, flow=flow, known_causes=self.known_causes)

    def reaching(self, landmark: float | np.ndarray) -> "Cohort":
        """Exclude the people whose follow-up ends by a landmark, and count them in the flow.

        Parameters
        ----------
        landmark : float or ndarray
            A time since entry, or one for each person.

        Returns
        -------
        Cohort
            Those who are event-free and still followed after it. Their times are unchanged.
        """
        followed = self.outcomes.followed_past(landmark)
        which = "earliest landmark" if len(self.layout.landmark) > 1 else "landmark"
        return self.only(followed, f"Event-free and followed at the {which}")

    def at_landmark(self) -> "Cohort":
        """Start the follow-up at the cohort's `landmark`, as it is when models are scored.

        Returns
        -------
        Cohort
            Those who are event-free at the landmark, with times that count from it. With delayed
            entry, times keep their scale and the entry moves instead. Without a landmark, this
            is the cohort itself.
        """
        if self.landmark is None:
            return self
        rows = np.flatnonzero(self.outcomes.followed_past(self.landmark))
        left = self[rows]
        assert left.landmark is not None
        moved = self.outcomes[rows].from_landmark(left.landmark)
        y = left.y.assign(time=moved.time, **(moved.panel.columns() if moved.panel else {}))
        return replace(left, y=y if moved.entry is None else y.assign(entry=moved.entry))

    def hashes(self) -> dict[str, str]:
        """Identify the data, so that a result can say what it was made from.

        Returns
        -------
        dict
            The SHA-256 of each file by its name, or the `digest` if there is no file.
        """
        return self.sources or {self.name: self._saved_digest}

    @cached_property
    def _saved_digest(self) -> str:
        return self.digest()

    def digest(self) -> str:
        """Identify the values of the outcomes, covariates and visits.

        Returns
        -------
        str
            A SHA-256 that does not depend on the order of rows or columns.
        """
        digest = hashlib.sha256()
        apart = {name: f"covariate {name}" for name in ("id", *self.y)}
        people = self.y.join(self.X.rename(columns=apart)).reset_index()
        if self.own_landmark is not None:
            people["(landmark)"] = self.own_landmark.to_numpy()
        for table in (people, self.visits):
            if table is not None:
                table = table.sort_index(axis=1)
                digest.update(repr(list(table.columns)).encode())
                rows = pd.util.hash_pandas_object(table, index=False)
                digest.update(np.sort(rows).tobytes())
        return digest.hexdigest()


def lack_of_covariates(cohort: Cohort) -> str:
    """Say so if a run would have nothing to predict from. Otherwise return empty text."""
    if cohort.visits is not None or (cohort.X.nunique(dropna=False) > 1).any():
        return ""
    unused = [note for note in cohort.notes if "not used as" in note]
    problem = f"{cohort.name}: No covariate is left that differs between people."
    return " ".join([problem, *unused, "Check --covariates and --exclude."])


def checksums(*paths: Path | None) -> dict[str, str]:
    """Return the SHA-256 of each file by its name. A folder's is that of its files' in order."""
    sums = {}
    for path in filter(None, paths):
        if path.is_dir():
            of_files = "".join(map(_checksum, parquet_files(path)))
            sums[path.name] = hashlib.sha256(of_files.encode()).hexdigest()
        else:
            sums[path.name] = _checksum(path)
    return sums


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
