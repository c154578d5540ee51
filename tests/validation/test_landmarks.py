"""Scores at several landmarks, against the truth of a simulation with constant hazards."""

import numpy as np
import pandas as pd
import pytest

from hazardformer import AalenJohansen, Cohort, evaluate
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.splits import Validation, split
from hazardformer.common.jobs import Compute
from hazardformer.evaluation.assessment import Evaluation
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.times import Schedule
from hazardformer.validation.held_out import held_out_risks, validate
from hazardformer.validation.landmarks import (
    landmarks_of,
    score_together,
    scored_landmarks,
    unstacked,
)

LANDMARKS = [1.0, 0.0, 2.0]
TIMES = np.array([1.0, 2.0, 3.0])
SCHEDULE = Schedule(TIMES[-1:], TIMES)
RATES = np.array([0.05, 0.3])  # of those without and with the diagnosis
FLAT_RATE = 0.15
OPTIONS = Evaluation(
    horizons=[], intervals="influence", margin=0.01, attribution_people=0, fold=None
)


def drawn(n, seed, landmarks=LANDMARKS, dropout=(0.02, 0.25), end=np.inf):
    """Half have a diagnosis before entry, which raises the hazards of the event and of dropout."""
    random = np.random.default_rng(seed)
    ill = random.integers(2, size=n)
    event_time = random.exponential(1 / RATES[ill])
    censoring_time = random.exponential(1 / np.array(dropout)[ill]).clip(max=end)
    ids = pd.RangeIndex(n, name="id")
    y = pd.DataFrame(
        {
            "time": np.minimum(event_time, censoring_time),
            "event": 1 * (event_time < censoring_time),
        },
        ids,
    )
    log = pd.DataFrame({"id": ids[ill == 1], "time": -1.0, "code": "diagnosis"})
    return Cohort(pd.DataFrame(index=ids), y, visits=log, layout=Layout(landmark=landmarks))


def pooled(cohort, options=OPTIONS):
    landmarks = scored_landmarks(cohort, np.zeros(len(cohort), int), TIMES, lambda _: np.inf)
    risks = []
    for own in landmarks:
        rate = RATES[1 * own.people.X.index.isin(cohort.visits["id"])]
        rates = {"true": rate, "flat": np.full(len(rate), FLAT_RATE)}
        by_model = {name: 1 - np.exp(-r[:, None, None] * own.times) for name, r in rates.items()}
        risks.append(Risks(by_model, [1], own.times))
    return score_together(landmarks, risks, SCHEDULE, Refitting(), options), landmarks, risks


def true_scores(dropout):
    """The pooled Brier scores of the true and the flat risks, among those who reach a landmark."""
    reach = np.exp(-np.outer(LANDMARKS, RATES + dropout)).sum(0)
    risk = 1 - np.exp(-np.outer(RATES, TIMES))
    of_true = risk * (1 - risk)
    of_flat = of_true + (risk - (1 - np.exp(-FLAT_RATE * TIMES))) ** 2
    return [reach @ score @ [0.25, 0.5, 0.25] / reach.sum() for score in (of_true, of_flat)]


def main_row(table, **keys):
    rows = table[table["metric"] == "mean_integrated_brier"]
    return rows[(rows[list(keys)] == pd.Series(keys)).all(axis=1)].iloc[0]


def test_the_pooled_score_is_right_where_dropout_depends_on_the_history():
    cohort = drawn(30_000, 0)
    truth, _ = true_scores((0.02, 0.25))
    found = main_row(pooled(cohort)[0].metrics, model="true")
    assert abs(found["value"] - truth) < 3 * found["se"]
    marginal = pooled(cohort, OPTIONS.model_copy(update={"censoring": "marginal"}))[0]
    assert abs(main_row(marginal.metrics, model="true")["value"] - truth) > 3 * found["se"]


def test_a_person_is_one_unit_in_the_interval():
    cohort = drawn(500, 0, [0.0])
    once = main_row(pooled(cohort)[0].differences, reference="flat")
    thrice = main_row(pooled(drawn(500, 0, [0.0, 1e-6, 2e-6]))[0].differences, reference="flat")
    assert thrice[["value", "se"]].tolist() == pytest.approx(once[["value", "se"]].tolist(), 1e-3)


def test_the_standard_error_is_that_of_resampling_people():
    options = OPTIONS.model_copy(update={"censoring": "marginal"})
    found = main_row(pooled(drawn(300, 0), options)[0].differences, reference="flat")
    values = [
        main_row(pooled(drawn(300, seed), options)[0].differences, reference="flat")["value"]
        for seed in range(30)
    ]
    assert found["se"] == pytest.approx(np.std(values), rel=0.3)


def test_each_landmark_is_scored_as_it_would_be_alone():
    options = OPTIONS.model_copy(update={"censoring": "marginal"})
    scores, landmarks, risks = pooled(drawn(500, 1), options)
    alone = evaluate(
        landmarks[2].people.y, risks[2].by_model["true"], TIMES, metrics=["ipa", "auc"]
    )
    rows = scores.by_landmark.query("landmark == 2 and model == 'true' and cause == 1")
    both = rows.merge(alone, on=["metric", "time"])
    assert len(both) == 2
    np.testing.assert_allclose(both[["value_x", "lower_x"]], both[["value_y", "lower_y"]])


def test_the_folds_models_predict_from_each_landmark_at_the_times_that_it_reaches():
    cohort = drawn(600, 2, [1.0, 0.0, 2.5, 4.5], end=5)
    splits = split(cohort, Validation(folds=2), 0)
    landmarks = landmarks_of(splits, TIMES)
    reached = {own.people.landmark: own.times.tolist() for own in landmarks}
    assert reached == {1: [1, 2, 3], 0: [1, 2, 3], 2.5: [1, 2]}

    fitted = validate(AalenJohansen(), splits, SCHEDULE, Compute(workers=1))
    late = landmarks[2]
    risk = unstacked(Risks({"it": fitted.risk}, [1], TIMES), landmarks)[2].by_model["it"]
    training = splits.training(1)
    model = AalenJohansen().fit(training.X, training.y, training.visits, cohort.layout.landmark)
    expected = held_out_risks(model, late.in_fold(1), late.times)
    np.testing.assert_allclose(risk[late.fold == 1], expected)
    assert (cohort.y["time"][fitted.ids[-len(risk) :]] > 2.5).all()
