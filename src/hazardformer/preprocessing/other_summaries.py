"""The summaries that did not pass the score test, for the models that can still use them.

The test looks for a proportional effect of one summary. Trees and networks also find curves and
interactions, and they gain from many weak summaries together.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hazardformer.preprocessing.history import History
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.preprocessing.screening import (
    FEW_CASES,
    ScoreTest,
    every_summary,
    room_for_terms,
    rows_to_test,
)
from hazardformer.preprocessing.summaries import ANY_CODE, OF_OCCURRENCE, OF_VALUES, Summary
from hazardformer.preprocessing.training_set import TrainingSet

_KINDS = [*OF_VALUES, *OF_OCCURRENCE]  # their numbers are saved
_MOST = 150  # more cost time, and mostly repeat each other
_FARTHEST = 4  # standard deviations, at which a value is held


@dataclass(frozen=True)
class OtherSummaries:
    """The `terms` (code, kind) as numbers, and the `moments` (mean, SD) of each in training."""

    preprocessor: Preprocessor
    terms: np.ndarray
    moments: np.ndarray

    @classmethod
    def fit(cls, training: TrainingSet, skipped_codes: Iterable[int] = ()) -> Self:
        """Take as many as the cases leave room for, by the strength of their evidence."""
        preprocessor = training.preprocessor
        history = training.inputs.history
        self = cls(preprocessor, np.empty((0, 2), int), np.empty((0, 2)))
        if history is None:
            return self
        cases = len(np.unique(history.person[training.outcomes.event > 0]))
        room = min(room_for_terms(cases, len(preprocessor.covariates.names)), _MOST)
        numbers = {code: number for number, code in enumerate(history.codes)}
        skipped = {ANY_CODE, *(history.codes[code] for code in skipped_codes)}
        known = set(preprocessor.summaries)
        candidates = [s for s in every_summary(history) if s not in known and s.code not in skipped]
        if cases < FEW_CASES or room <= 0 or not candidates:
            return self
        rows = rows_to_test(len(history))
        history = history[rows]
        if len(candidates) > room:
            test = ScoreTest(training.inputs.x[rows], training.outcomes[rows])
            columns = map(preprocessor.summariser(history).column, candidates)
            strongest = np.argsort(-test.statistics(columns), kind="stable")
            candidates = [candidates[number] for number in np.sort(strongest[:room])]

        terms = np.array([(numbers[code], _KINDS.index(kind)) for code, kind in candidates])
        values = np.ma.masked_invalid(replace(self, terms=terms)._values(history))
        moments = np.column_stack([values.mean(0).filled(0), values.std(0).filled(0)])
        varies = (values.max(0) > values.min(0)).filled(False)
        return cls(preprocessor, terms[varies], moments[varies])

    @classmethod
    def saved(cls, preprocessor: Preprocessor, weights: dict[str, np.ndarray]) -> Self:
        """Read what `weights` wrote."""
        terms = weights.get("other terms", np.empty((0, 2), int))
        return cls(preprocessor, terms, weights.get("other moments", np.empty((0, 2))))

    def weights(self) -> dict[str, np.ndarray]:
        """Return the arrays to save."""
        return {"other terms": self.terms, "other moments": self.moments} if len(self) else {}

    def __len__(self) -> int:
        return len(self.terms)

    def columns(self, history: History) -> np.ndarray:
        """Return the standardised summaries (rows, terms), which are NaN where missing."""
        mean, sd = self.moments.T
        return ((self._values(history) - mean) / sd).clip(-_FARTHEST, _FARTHEST)

    def _values(self, history: History) -> np.ndarray:
        summariser = self.preprocessor.summariser(history)
        values = np.empty((len(self), len(history)))
        for place, (code, kind) in enumerate(self.terms):
            values[place] = summariser.column(Summary(history.codes[code], _KINDS[kind]))
        return values.T
