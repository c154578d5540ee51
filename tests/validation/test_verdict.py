"""The verdict on two models, the recommendation, and the allowance for refitting."""

import numpy as np
import pandas as pd
import pytest
from support import people

from hazardformer import Refitting, compare, cox_analysis, simulate
from hazardformer.evaluation.refitting import with_final
from hazardformer.evaluation.risks import Risks
from hazardformer.evaluation.tabulation import Scores
from hazardformer.survival.hazards import risk_from_hazard
from hazardformer.validation.verdict import paired_verdict, recommend, verdicts

COHORT = simulate(4000, seed=1)
TIMES = np.arange(5, 31, 5)
TRUTH = risk_from_hazard(COHORT.true_hazards)[..., TIMES - 1]
BLURRED = (TRUTH + 2 * TRUTH.mean(0)) / 3


def judged(transformer, cox, rows=slice(None), **options):
    risks = {"transformer": transformer[rows], "cox": cox[rows]}
    return verdicts(
        compare(
            COHORT.y[rows],
            risks,
            TIMES,
            metrics=["mean_integrated_brier"],
            decision_times=(),
            **options,
        )
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((TRUTH, BLURRED), "The Transformer beats Cox"),
        ((BLURRED, TRUTH), "Cox beats the Transformer"),
        ((TRUTH, TRUTH), "Cox is as good as the Transformer"),
        ((TRUTH, (2 * TRUTH + BLURRED) / 3 * 0.9), "The Transformer beats Cox, but so narrowly"),
        ((TRUTH, TRUTH * 0.9, slice(60)), "The data cannot tell whether the Transformer beats Cox"),
    ],
)
def test_each_finding_in_plain_words(arguments, words):
    assert str(judged(*arguments)[0]).startswith(words)


def test_cox_is_held_against_no_covariates():
    assert str(judged(TRUTH, BLURRED)[1]).startswith("Cox beats using no covariates")


def test_refitting_widens_the_interval():
    fixed, refitted = (
        judged(TRUTH, BLURRED, refitting=r)[0] for r in (None, Refitting(np.arange(4000) % 5, 2.25))
    )
    assert refitted.change == pytest.approx(fixed.change)
    assert refitted.upper - refitted.lower >= 1.499 * (fixed.upper - fixed.lower)


def test_the_factor_for_refitting_is_that_of_one_fit():
    assert Refitting.of(np.arange(100) % 5).inflation == 1.25
    assert Refitting.of(np.zeros(20), trained=80).inflation == 1.25
    assert Refitting.of(None).inflation == Refitting.of(np.zeros(20)).inflation == 1


def test_the_factor_is_measured_from_how_much_the_fits_differ():
    """A mean of few outcomes in each of many groups is all chance. A known effect holds none."""
    random = np.random.default_rng(0)
    group = np.arange(5000) // 25
    fold = np.arange(5000) % 5
    case = random.random(5000) < 0.3
    total = np.bincount(group, case)[group]
    own = np.bincount(5 * group + fold, case)[5 * group + fold]
    known = 0.2 + 0.2 * (group % 2)
    held_out = {"chance": (total - own) / 20, "known": known}
    final = {"chance": total[:, None] / 25, "known": known[:, None]}
    risks = Risks({n: risk[:, None, None] for n, risk in held_out.items()}, [1], np.ones(1))
    found = with_final(Refitting.of(fold), risks, final)
    factors = found.factors(["no covariates", "known", "chance", "other"], 1)[0]
    assert factors == pytest.approx([1, 1.15, 2, 1.25], rel=0.1)
    assert factors[1] < factors[3]


def two_causes(people, rare, **effects):
    """Score models that each know shares of the true effects on a common and on a rare cause."""
    random = np.random.default_rng(0)
    x = random.normal(size=(people, 2))
    times = np.arange(2.0, 12, 2)

    def rates(known):
        effect = np.multiply(known, [0.6, 1])
        return np.exp(x * effect - effect**2 / 2) * [0.06, rare]

    latent = np.column_stack([np.full(people, 11), random.exponential(1 / rates([1, 1]))])
    y = pd.DataFrame({"time": latent.min(1), "event": latent.argmin(1)})
    risks = {}
    for name, known in effects.items():
        total = rates(known).sum(1, keepdims=True)
        risks[name] = (rates(known) / total)[:, :, None] * -np.expm1(-total * times)[:, None]
    chosen = ["auc", "integrated_brier", "mean_integrated_brier"]
    return compare(y, risks, times, metrics=chosen, decision_times=())


def test_a_rare_cause_is_not_averaged_away():
    scores = two_causes(15_000, 0.0007, transformer=[1, 1], cox=[1, 0])
    verdict = paired_verdict(scores, "transformer", "cox")
    assert -0.01 < verdict.lower < verdict.upper < 0.01
    assert [own.finding for own in verdict.causes] == ["as good", "better"]
    assert str(verdict).startswith("The Transformer beats Cox for cause 2. ")
    assert paired_verdict(scores, "cox", "transformer").finding == "worse"
    assert recommend(scores).model == "transformer"


def test_each_model_may_win_a_cause():
    scores = two_causes(4000, 0.02, transformer=[0, 1], cox=[1, 0])
    assert paired_verdict(scores, "transformer", "cox").finding == "mixed"


@pytest.mark.parametrize(
    ("upper", "headline"),
    [
        (-0.001, "'a' beats 'b'."),
        (0.001, "The data cannot tell whether 'a' beats 'b' for cause 2."),
    ],
)
def test_a_cause_that_may_matter_rules_out_as_good_and_is_named(upper, headline):
    columns = ["metric", "cause", "value", "lower", "upper"]
    rows = [
        ("mean_integrated_brier", None, -0.004, -0.007, upper),
        ("integrated_brier", 1, 0, -0.002, 0.002),
        ("integrated_brier", 2, -0.015, -0.04, 0.01),
    ]
    differences = pd.DataFrame(rows, columns=columns, dtype=object).assign(model="a", reference="b")
    scores = Scores(differences.assign(value=1), differences, None, None, [], {"1": 99, "2": 99})
    found, evidence = paired_verdict(scores, "a", "b").sentences()
    assert found == headline
    assert evidence.startswith("For cause 2, the prediction error (Brier score) of 'a' is 1.5")


def test_a_handful_of_events_names_no_winner():
    y = pd.DataFrame({"time": np.r_[1:5, [6] * 196], "event": [1] * 4 + [0] * 196})
    scores = compare(y, {"cox": np.full((200, 1, 5), 0.3)}, np.arange(1, 6))
    (verdict,) = verdicts(scores)
    assert verdict.lower > 0
    assert str(verdict).startswith("The data cannot tell")
    assert "fewer than 20 events" in str(verdict)


@pytest.mark.parametrize(("cox", "expected"), [(0.9, "cox"), (0.3, "transformer")])
def test_the_simpler_model_is_recommended_unless_it_loses_something(cox, expected):
    scores = two_causes(6000, 0.02, transformer=[1, 1], cox=[cox, 1], aalen_johansen=[0, 0])
    assert recommend(scores).model == expected


def test_schoenfeld_tests_tell_the_simulated_causes_apart():
    p = (
        cox_analysis(COHORT.X, COHORT.y)
        .schoenfeld.query("variable == 'GLOBAL'")
        .set_index("cause")["p"]
    )
    assert p["proportional"] > 0.01
    assert max(p["increasing"], p["non-monotonic"]) < 1e-4


def test_censoring_that_depends_on_a_covariate_is_found():
    data = people(600)
    cut = (data["region"] == "west") & (data["time"] > 3)
    data.loc[cut, ["time", "event"]] = [3, 0]
    p = cox_analysis(data, data).censoring.set_index("variable")["p"]
    assert p["region"] < 1e-6 < 0.01 < p["sex"]


def test_a_cause_of_interest_is_judged_alone():
    # Each model knows the true risks of one cause, and blurs those of the others.
    first, second, *_ = COHORT.causes
    risks = {"a": BLURRED.copy(), "b": BLURRED.copy()}
    risks["a"][:, 0] = TRUTH[:, 0]
    risks["b"][:, 1] = TRUTH[:, 1]
    scores = compare(COHORT.y, risks, TIMES, decision_times=())
    assert [recommend(scores, cause=cause).model for cause in (first, second)] == ["a", "b"]
    verdict = verdicts(scores, cause=second)[0]
    assert str(verdict).startswith(f"For {second}, 'b' beats 'a'.")
    rows = scores.metrics.query("metric == 'integrated_brier' and cause == @second")
    value = rows.set_index("model")["value"]
    assert verdict.change == pytest.approx(value["b"] / value["a"] - 1)
    assert (verdict.level, verdict.events) == (0.95, (COHORT.y["event"] == second).sum())
    with pytest.raises(ValueError, match="There is no cause 'typo'"):
        recommend(scores, cause="typo")
