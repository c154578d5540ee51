"""Summaries of groups of codes, which the Transformer takes as further covariates."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from enum import IntEnum
from itertools import permutations
from typing import Any, Self

import numpy as np
from torch import Tensor

from hazardformer.models.model_file import Weights
from hazardformer.preprocessing.code_groups import NO_GROUP
from hazardformer.preprocessing.history import History
from hazardformer.preprocessing.screening import ScoreTest, rows_to_test
from hazardformer.preprocessing.summaries import OF_OCCURRENCE
from hazardformer.preprocessing.training_set import TrainingSet

_SCALES = 2.0 ** np.arange(-5, 3)  # of recency to choose among, as multiples of the typical age
_SPAN = 2  # of an indicator, as in `Encoder`
_MOST_ORDERED = 50  # the commonest groups, whose pairs are tested


class Kind(IntEnum):
    """What a summary is. The numbers are saved. Each is 0 for a person without its groups."""

    EVER = 0
    RECENCY = 1  # exp(-age / scale) of the last record
    COUNT = 2  # the logarithm of 1 plus the number of records
    FIRST_RECENCY = 3
    LAST_BEFORE = 4  # the group's last record came before the last of another group
    FIRST_BEFORE = 5


@dataclass(frozen=True)
class _Totals:
    """The records of each group (groups, rows). Without any, the ages are NaN."""

    records: np.ndarray
    last_age: np.ndarray
    first_age: np.ndarray

    @classmethod
    def of(cls, groups: np.ndarray, history: History) -> Self:
        counts = history.counts().tocoo()
        grouped = groups[counts.col] != NO_GROUP
        cells = (groups[counts.col[grouped]], counts.row[grouped])
        shape = (groups.max() + 1, len(history))
        self = cls(np.zeros(shape), np.full(shape, np.nan), np.full(shape, np.nan))
        np.add.at(self.records, cells, counts.data[grouped])
        np.fmin.at(self.last_age, cells, history.latest_ages().data[grouped])
        np.fmax.at(self.first_age, cells, history.first_ages().data[grouped])
        return self

    def columns(self, terms: np.ndarray, scale: float) -> Iterator[np.ndarray]:
        return (self._column(kind, group, other, scale) for kind, group, other in terms.tolist())

    def _column(self, kind: int, group: int, other: int, scale: float) -> np.ndarray:
        age = self.first_age if kind in (Kind.FIRST_RECENCY, Kind.FIRST_BEFORE) else self.last_age
        match kind:
            case Kind.EVER:
                return self.records[group] > 0
            case Kind.COUNT:
                return np.log1p(self.records[group])
            case Kind.RECENCY | Kind.FIRST_RECENCY:
                return np.nan_to_num(np.exp(-age[group] / scale))
        return age[group] > age[other]


@dataclass(frozen=True)
class GroupSummaries:
    """Each code's group, the `terms` (kind, group, other group) that were chosen, and their means.

    They replace the summaries of single codes that add nothing to them. `covariates` numbers
    those of the preprocessor's covariates that stay.
    """

    groups: np.ndarray
    terms: np.ndarray
    means: np.ndarray
    scale: float
    covariates: np.ndarray

    @classmethod
    def fit(cls, groups: np.ndarray, training: TrainingSet) -> Self:
        """Take each group's presence and recency, and whatever else passes a score test."""
        preprocessor = training.preprocessor
        rows = rows_to_test(len(training.inputs))
        inputs = training.inputs[rows]
        outcomes = training.outcomes[rows]
        assert inputs.history is not None
        cases = len(np.unique(inputs.history.person[outcomes.event > 0]))
        totals = _Totals.of(groups, inputs.history)

        grouped = {inputs.history.codes[code] for code in np.flatnonzero(groups != NO_GROUP)}
        singles = [summary.name for summary in preprocessor.summaries if summary.code in grouped]
        sources = np.array(preprocessor.covariates.sources)
        x = inputs.x[:, ~np.isin(sources, singles)]

        def test_beyond(terms: np.ndarray, scale: float) -> ScoreTest:
            own = _SPAN * np.column_stack(list(totals.columns(terms, scale)))
            return ScoreTest(np.hstack([x, own]), outcomes)

        count = groups.max() + 1
        recency = _of_each_group(count, Kind.RECENCY)
        test = test_beyond(_of_each_group(count, Kind.EVER), preprocessor.typical_age)
        scales = _SCALES * preprocessor.typical_age
        evidence = [test.statistics(totals.columns(recency, scale)).sum() for scale in scales]
        scale = float(scales[np.argmax(evidence)])

        terms = _of_each_group(count, Kind.EVER, Kind.RECENCY)
        test = test_beyond(terms, scale)
        for family in (_of_each_group(count, Kind.COUNT, Kind.FIRST_RECENCY), _of_each_pair(count)):
            terms = np.vstack(
                [terms, family[test.discoveries(totals.columns(family, scale), cases)]]
            )
        means = np.array([column.mean() for column in totals.columns(terms, scale)], np.float32)

        # A single code's summary is tested by its first column. It was chosen from among many.
        names, first = np.unique(sources, return_index=True)
        tested = first[np.isin(names, singles)]
        found = test.discoveries(inputs.x.T[tested], cases, len(grouped) * len(OF_OCCURRENCE))
        dropped = set(singles) - set(sources[tested[found]])
        stays = [name not in dropped for name in preprocessor.covariates.names]
        return cls(groups, terms, means, scale, np.flatnonzero(stays))

    @classmethod
    def saved(cls, weights: Weights) -> Self:
        """Read what `weights` wrote."""
        own: dict[str, Any] = {field.name: weights[field.name] for field in fields(cls)}
        return cls(**own | {"scale": weights["scale"].item()})

    def weights(self) -> Weights:
        """Return the arrays to save."""
        return {name: np.atleast_1d(value) for name, value in asdict(self).items()}

    @property
    def roles(self) -> list[str]:
        """Each column's role. One that lies between 0 and 1 is taken as an indicator is."""
        return ["linear" if kind == Kind.COUNT else "binary" for kind, _, _ in self.terms]

    def columns(self, history: History) -> np.ndarray:
        """Return the summaries (rows, terms)."""
        columns = _Totals.of(self.groups, history).columns(self.terms, self.scale)
        return np.array(list(columns), np.float32).T

    def centred(self, columns: Tensor) -> Tensor:
        """Scale the summaries as the network's other columns are."""
        return _SPAN * (columns - columns.new_tensor(self.means))

    def among_codes(self, contributions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Divide the terms' contributions among the records, of which `counts` is (rows, codes).

        The two groups of a pair get half each. Within a group, each record gets an equal share.
        """
        numbers = np.arange(self.groups.max() + 1)
        by_group = contributions @ (self.terms[:, 1:, None] == numbers).mean(1)
        is_member = self.groups[:, None] == numbers
        return counts * (by_group / (counts @ is_member.astype(float)).clip(min=1) @ is_member.T)


def _of_each_group(count: int, *kinds: Kind) -> np.ndarray:
    return np.array([(kind, group, group) for kind in kinds for group in range(count)])


def _of_each_pair(count: int) -> np.ndarray:
    pairs = list(permutations(range(min(count, _MOST_ORDERED)), 2))
    terms = [(kind, *pair) for kind in (Kind.LAST_BEFORE, Kind.FIRST_BEFORE) for pair in pairs]
    return np.array(terms, int).reshape(-1, 3)
