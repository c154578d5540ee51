"""The rows that models train on: people at their landmarks, imputed and coded."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import InputError
from hazardformer.preprocessing.design_effect import inverse_design_effects
from hazardformer.preprocessing.encoder import Encoder, Number
from hazardformer.preprocessing.input_frames import as_frame, covariates_of, paired
from hazardformer.preprocessing.landmarks import (
    check_landmarks,
    choose_landmarks,
    own_landmarks,
)
from hazardformer.preprocessing.preprocessor import Inputs, Preprocessor
from hazardformer.preprocessing.screening import (
    basic_summaries,
    further_summaries,
)
from hazardformer.preprocessing.visits import visit_ids
from hazardformer.survival.near_ties import elapsed, snap
from hazardformer.survival.outcomes import Cause, Outcomes

_MOST_STACKED_ROWS = 120_000  # with 300 coded columns, each copy of them takes 0.3 GB


@dataclass(frozen=True)
class TrainingSet:
    """Prepared training rows.

    `inverse_design_effect` is each cause's factor on its weighted log-likelihood,
    against a prior. It allows for unequal weights, clusters, and landmarks that repeat people.

    `table` has the covariates as given, before outliers are winsorised.

    `landmarks` has each row's landmark if the rows' times count from the earliest landmark, and
    each row enters at its own. That is so for several landmarks without delayed entry.

    A fit that is `only_to_validate` predicts for one fold and is then discarded. So a model may
    skip what only `standardise` needs.
    """

    preprocessor: Preprocessor
    inputs: Inputs
    outcomes: Outcomes
    inverse_design_effect: np.ndarray
    table: pd.DataFrame
    landmarks: np.ndarray | None = None
    only_to_validate: bool = False

    def of_landmark(self, landmark: float) -> "TrainingSet":
        """Return one landmark's rows. They share a time of entry, so none is needed."""
        rows = np.flatnonzero(self.landmarks == landmark)
        outcomes = replace(self.outcomes[rows], entry=None)
        if outcomes.cluster is not None:
            clusters, codes = np.unique(outcomes.cluster, return_inverse=True)
            outcomes = replace(outcomes, cluster=codes if len(clusters) < len(rows) else None)
        inputs = self.inputs[rows]
        inverse_design_effect = inverse_design_effects(inputs.x, outcomes)
        table = self.table.iloc[rows]
        return replace(
            self,
            inputs=inputs,
            outcomes=outcomes,
            inverse_design_effect=inverse_design_effect,
            table=table,
            landmarks=None,
        )

    def in_plain_form(self) -> "TrainingSet":
        """Return the rows with one coded column for each skewed number."""
        encoder = self.preprocessor.covariates
        values = self.inputs.values
        columns = [
            column.in_plain_form(own) if isinstance(column, Number) else column
            for column, own in zip(encoder.columns, values.T, strict=True)
        ]
        plain = replace(encoder, columns=columns)
        return replace(
            self,
            preprocessor=replace(self.preprocessor, covariates=plain),
            inputs=replace(self.inputs, x=np.ascontiguousarray(plain.encode(values))),
        )

    def with_restarted_clock(self) -> "TrainingSet":
        """Return the rows with each one's time counted from its own landmark."""
        preprocessor = replace(self.preprocessor, keeps_to_landmarks=True)
        outcomes = self.outcomes.since_entry()
        return replace(self, preprocessor=preprocessor, outcomes=outcomes, landmarks=None)


def prepare(
    X: Any,
    y: Any,
    visits: pd.DataFrame | None = None,
    landmark: Any = None,
    causes: Sequence[Cause] | None = None,
    sample_weight: Any = None,
    covariates: Collection[str] = (),
    screen: bool = True,
    fit_encoder: Callable[..., Encoder] = Encoder.fit,
) -> TrainingSet:
    """Fit a preprocessor to training rows. With visits, stack those event-free at each landmark.

    Columns of X that are called `time` or `event` are left out, unless `covariates` names them.
    Without `screen`, a history gives only its basic summaries.
    """
    X = as_frame(X)
    y = paired(X, y, sample_weight)
    frame = covariates_of(X, y, covariates)
    outcomes = Outcomes.from_frame(y, causes)
    preprocessor = Preprocessor(Encoder([], []), given=list(X.columns))
    people = history = stacked_landmarks = None
    if visits is None:
        check_landmarks(landmark, visits, outcomes)
    else:
        people, row_landmarks = _rows_at_landmarks(preprocessor, X, outcomes, visits, landmark)
        frame = frame[[name for name in frame if name != preprocessor.landmark_column]]
        history = preprocessor.learn_history(visits, visit_ids(X).iloc[people], row_landmarks)
        cases = len(np.unique(people[outcomes.event[people] > 0]))
        preprocessor.summaries = basic_summaries(history, cases, frame.shape[1])
        frame = preprocessor.with_summaries(frame.iloc[people], history)
        if preprocessor.has_own_landmarks or len(preprocessor.landmarks) == 1:
            outcomes = outcomes[people].from_landmark(row_landmarks)
        else:
            stacked_landmarks = row_landmarks if outcomes.entry is None else None
            outcomes = _stacked(outcomes, people, row_landmarks)
    encoder = fit_encoder(frame, outcomes.weight, people)
    if screen and history is not None:
        summariser = preprocessor.summariser(history)
        x = encoder.encode(encoder.winsorised(encoder.read(frame)[0]))
        chosen = further_summaries(summariser, preprocessor.summaries, x, outcomes, cases)
        further = summariser.table(chosen).set_axis(frame.index)
        preprocessor.summaries += chosen
        encoder = encoder.joined(fit_encoder(further, outcomes.weight, people))
        frame = pd.concat([frame, further], axis=1)
    preprocessor.covariates = encoder
    values = encoder.winsorised(encoder.read(frame)[0])
    inputs = Inputs(np.ascontiguousarray(encoder.encode(values)), values, history)
    inverse_design_effect = inverse_design_effects(inputs.x, outcomes)
    return TrainingSet(
        preprocessor, inputs, outcomes, inverse_design_effect, frame, stacked_landmarks
    )


def _rows_at_landmarks(
    preprocessor: Preprocessor, X: pd.DataFrame, outcomes: Outcomes, visits: Any, landmark: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Set the preprocessor's landmarks, and return the person and the landmark of each row."""
    own = own_landmarks(landmark, X)
    if own is None:
        landmarks = check_landmarks(landmark, visits, outcomes)
        preprocessor.chose_landmarks = not landmarks
        preprocessor.landmarks = landmarks or choose_landmarks(outcomes, visit_ids(X), visits)
        at_risk = np.array([outcomes.followed_past(time) for time in preprocessor.landmarks])
        which, people = np.nonzero(_thinned(at_risk))
        return people, np.array(preprocessor.landmarks)[which]
    people = np.flatnonzero(outcomes.followed_past(own))
    if not outcomes.event[people].any():
        raise InputError("Nobody has an event after their landmark. Give earlier landmarks.")
    preprocessor.landmarks = np.unique([own[people].min(), own[people].max()]).tolist()
    preprocessor.followed_until = float(outcomes.since_entry().time[people].max())
    name = getattr(landmark, "name", None)
    if name in X.columns and X[name].tolist() == own.tolist():
        preprocessor.landmark_column = name
    return people, own[people]


def _thinned(at_risk: np.ndarray) -> np.ndarray:
    """Let the people of a large cohort take turns at the landmarks: (landmarks, people).

    One person's rows share an outcome, so further rows add much memory and little information.
    The turns are dealt at random, whatever the outcomes, so each landmark keeps a fair sample.
    """
    landmarks, people = at_risk.shape
    turns = min(math.ceil(at_risk.sum() / _MOST_STACKED_ROWS), landmarks)
    if turns <= 1:
        return at_risk
    turn = np.random.default_rng(0).integers(turns, size=people)
    return at_risk & (np.arange(landmarks)[:, None] % turns == turn)


def _stacked(outcomes: Outcomes, people: np.ndarray, landmarks: np.ndarray) -> Outcomes:
    """Return a row for each of the `people`, at risk from that row's landmark.

    Rows of all landmarks share one clock, as in van Houwelingen's landmark supermodel. A clock
    that restarted at each landmark would force the same baseline hazard on early and late times.
    """
    rows = outcomes[people]
    if rows.cluster is None:
        rows = replace(rows, cluster=people)
    if rows.entry is not None:
        return rows.from_landmark(landmarks)
    rows = rows.from_landmark(landmarks.min())
    return replace(rows, entry=snap(elapsed(landmarks.min(), landmarks), rows.time))
