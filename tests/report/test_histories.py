"""The report of a log of records: all landmarks, the value of the history, and rare codes."""

import html

import numpy as np
import pandas as pd
import pytest
from support import CHEAP, command, written

from hazardformer import CauseSpecificCox, read_cohort
from hazardformer.explanation.what_if import ExplainedPeople, risk_by_value

DIAGNOSIS = "=E11 <b>$x$"  # a code is the user's text
RARE = "orphan disease"


def files(folder, seed, n=900):
    """A diagnosis after entry raises the hazard fivefold from then on, so it is useless at 0."""
    random = np.random.default_rng(seed)
    onset = np.where(random.random(n) < 0.5, random.uniform(0.01, 0.9, n), np.inf)
    healthy = random.exponential(20, n)
    time = np.where(healthy < onset, healthy, onset + random.exponential(4, n))
    people = pd.DataFrame({"id": range(n), "time": time.clip(max=6.5), "event": 1 * (time < 6.5)})
    people = people.assign(age=random.normal(60, 5, n), start=random.uniform(1, 3, n))
    log = pd.concat(
        [
            people[["id"]].assign(time=onset, code=DIAGNOSIS)[onset < time],
            people[["id"]].assign(time=-1, code="pulse", value=random.normal(70, 9, n)),
            people[time > 2].head(8)[["id"]].assign(time=-1, code=RARE),
        ]
    )
    records = written(log, folder / f"records{seed}.csv")
    return written(people, folder / f"people{seed}.csv"), "--visits", records


def text_of(out):
    return " ".join(html.unescape((out / "report.html").read_text("utf-8")).split())


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("histories")
    options = ["--landmark", "0,1,2", "--smallest-cell", 10, "--added", DIAGNOSIS]
    command("run", *files(folder, 0), *CHEAP, *options, "--exclude", "start", "--out", folder / "a")
    return folder / "a"


def test_the_verdict_rests_on_all_landmarks_and_the_old_files_on_the_first(out):
    text = text_of(out)
    assert "Cox beats using no covariates." in text
    assert "The history improves the predictions." in text
    assert "<b>$x$" not in (out / "report.html").read_text("utf-8")

    scores = pd.read_csv(out / "tables/scores_by_landmark.csv")
    removed = scores.query("metric == 'ipa' and cause.isna()").set_index(["model", "landmark"])
    assert removed.loc["cox", "time"].tolist() == [5, 5, 4.5]
    assert removed.loc[("cox", 0), "upper"] < 0.05 < removed.loc[("cox", 1), "lower"]
    assert (removed.loc["without the history", "value"] < 0.02).all()

    main = "model == 'cox' and metric == 'mean_integrated_brier'"
    at_first = scores.query(main)["value"].iloc[0]
    assert pd.read_csv(out / "metrics.csv").query(main)["value"].item() == pytest.approx(at_first)
    summary = pd.read_csv(out / "tables/summary.csv", index_col="model")
    assert summary.loc["cox", "value"] == pytest.approx(at_first)


def test_a_code_of_few_people_is_never_named(out):
    for path in [out / "report.html", *out.glob("tables/*.csv"), *out.glob("figures/*.svg")]:
        assert RARE not in path.read_text("utf-8"), path.name
    assert "(ever) is 1 if there is a record" in text_of(out)


def test_validation_scores_every_landmark_too(out):
    again = out.parent / "b"
    options = ["--recalibrate", "--out", again]
    command("validate", out / "model", *files(out.parent, 1), *options)
    scores = pd.read_csv(again / "tables/scores_by_landmark.csv")
    ratios = scores.query("metric == 'oe_ratio' and model == 'recalibrated'")
    assert ratios["landmark"].tolist() == [0, 1, 2]
    assert ratios["value"].between(0.8, 1.25).all()


def test_each_person_can_have_their_own_landmark(tmp_path):
    options = ["--landmark", "start", "--horizons", 4, "--out", tmp_path / "a"]
    command("run", *files(tmp_path, 0), *CHEAP, *options)
    assert "The history improves the predictions." in text_of(tmp_path / "a")
    assert "subgroups of start" in text_of(tmp_path / "a")
    ratios = pd.read_csv(tmp_path / "a/tables/hazard_ratios.csv")
    (ratio,) = ratios[ratios["term"].str.contains(DIAGNOSIS, regex=False)].itertuples()
    assert ratio.lower < 5 < ratio.upper


def test_a_curve_gives_everyone_the_value_of_a_measurement_in_a_log(tmp_path):
    path, _, records = files(tmp_path, 0, 300)
    log = pd.read_csv(records)
    lacking = (log["code"] == "pulse") & (log["id"] % 3 == 0)
    cohort = read_cohort(path, visits=log[~lacking], landmark=1)
    model = CauseSpecificCox().fit(cohort.X, cohort.y, cohort.visits, 1)
    found = risk_by_value(model, ExplainedPeople.drawn(cohort, 300, 0), "pulse", [60, 80], 3)
    for value, risk in zip(found["value"], found["risk"], strict=True):
        changed = log.assign(value=np.where(log["code"] == "pulse", value, np.nan))
        changed.loc[lacking, "time"] = 1
        assert risk == pytest.approx(model.predict_risk(cohort.X, [3], changed).mean())
