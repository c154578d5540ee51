import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import command, people, refusal, written

from hazardformer import load, retrain, simulate, versions
from hazardformer.production.drift import Profile
from hazardformer.production.holdout import id_hashes

pytestmark = pytest.mark.usefixtures("no_figures")
DATA = people(3000)
COX = {"retraining": {"model": "cox"}, "compute": {"workers": 1}}


def held_out(ids):
    return id_hashes(pd.Index(ids)) < 0.2 * 2.0**64


@pytest.fixture
def again(tmp_path):
    """Retrain one store on a table, and return the record of its last version."""

    def job(data, **settings):
        retrain(written(data, tmp_path / "cohort.csv"), tmp_path / "store", **COX | settings)
        return versions(tmp_path / "store").iloc[-1]

    return job


def test_a_side_follows_from_the_id_alone():
    # printf 7 | sha256sum
    assert set(id_hashes(pd.Index(["7", "007", "7.0", " 7"]))) == {0x7902699BE42C8A8E}
    assert len(set(id_hashes(pd.Index(["ab1", "AB1"])))) == 1
    assert held_out(range(50_000)).mean() == pytest.approx(0.2, abs=0.006)


def test_held_out_people_teach_no_model_anything(again, tmp_path):
    again(DATA)
    spoiled = DATA.copy()
    spoiled.loc[held_out(DATA["id"]), ["age", "time"]] += [20, 1]
    again(spoiled, seed=5)
    first, second = (load(tmp_path / f"store/versions/{n}/model") for n in (1, 2))
    assert first.provenance_.rows == (~held_out(DATA["id"])).sum()
    np.testing.assert_array_equal(first.predict_risk(DATA, [5]), second.predict_risk(DATA, [5]))


def test_from_the_first_version_to_a_rollback(tmp_path):
    store, cohort = tmp_path / "store", written(DATA[:2700], tmp_path / "cohort.csv")
    retraining = ["retrain", cohort, "--store", store, "--model", "cox"]
    assert "Version 1 is promoted" in command(*retraining)
    written(DATA, cohort)
    assert "no worse, within the margin of 1%" in command(*retraining)

    def stored():
        return {path: path.stat().st_mtime_ns for path in store.rglob("*")}

    def assert_predicts_with(number):
        command("predict", store, cohort, "--out", tmp_path / "r.csv")
        model = load(store / f"versions/{number}/model")
        expected = model.predict_risk(DATA, load(store / "versions/1/model").horizons_)
        np.testing.assert_allclose(pd.read_csv(tmp_path / "r.csv")["risk"], expected.ravel())

    assert_predicts_with(2)
    assert command("rollback", store) == "In use: version 1\n"
    before = stored()
    DATA[::-1][DATA.columns[::-1]].to_csv(cohort, sep=";", index=False)
    assert "nothing to do" in command(*retraining)
    assert stored() == before
    written(DATA, cohort)
    assert_predicts_with(1)
    listing = command("versions", store)
    assert "version 1: cox, 2,700 people, promoted, in use" in listing
    assert "rolled from version 2 to 1" in listing
    assert "Model in use" in (store / "versions/2/report.html").read_text()
    assert not any("id" in pd.read_csv(path, nrows=0) for path in store.rglob("*.csv"))


def test_a_worse_candidate_is_kept_but_not_used(again, tmp_path):
    again(DATA)
    worse = again(DATA, retraining={"model": "aalen_johansen"})
    assert (worse["promoted"], worse["in_use"]) == (False, False)
    assert worse["lower"] > 0
    metrics = pd.read_csv(tmp_path / "store/versions/2/metrics.csv")
    scores = metrics.query("metric == 'mean_integrated_brier'").set_index("model")["value"]
    assert worse["change"] == pytest.approx(scores["candidate"] / scores["in_use"] - 1)
    assert type(load(tmp_path / "store")).__name__ == "CauseSpecificCox"


def test_with_few_events_even_an_equal_model_does_not_replace_the_one_in_use(again):
    again(DATA[:120])
    equal = again(DATA[:120], seed=1)
    assert (equal["upper"], equal["promoted"]) == (0, False)
    assert "too few events to tell" in equal["reason"]


def test_drift_among_new_people_is_reported(again):
    again(DATA[:2000])
    assert again(DATA)["drift"] == []
    newcomers = people(700, seed=9).assign(
        id=lambda d: d["id"] + 9000, time=lambda d: d["time"] / 2
    )
    newcomers = newcomers.assign(region=newcomers["region"].replace("west", "east"))
    drift = again(pd.concat([DATA, newcomers]))["drift"]
    assert "Drift in the covariates, among new people: region." in drift
    assert any(note.startswith("Drift in calibration, among new people") for note in drift)


@pytest.mark.parametrize("size", [60, 500, 5000])
def test_covariates_from_one_population_rarely_seem_to_drift(size):
    profile, columns = Profile.of(DATA.iloc[:, 3:]), DATA.columns[3:]
    alarms = [profile.drift(people(size, seed)[columns])["drifted"].any() for seed in range(1, 41)]
    assert sum(alarms) <= 2
    older = people(size, 1)[columns].assign(age=lambda d: d["age"] + 20)
    assert profile.drift(older).query("drifted")["covariate"].tolist() == ["age"]


@pytest.mark.parametrize(
    ("changed", "reason"),
    [
        (DATA.drop(columns="age"), "no column 'age'"),
        (DATA.replace({"event": {2: 3}}), "The causes were 1, 2, and are now 1, 3"),
        (DATA.assign(time=DATA["time"] / 12), "The follow-up now ends at"),
    ],
)
def test_a_candidate_that_cannot_be_compared_is_not_promoted(again, changed, reason):
    again(DATA)
    version = again(changed)
    assert not version["promoted"]
    assert reason in version["reason"]


def test_a_column_can_be_dropped_while_the_file_has_it(again):
    again(DATA)
    assert again(DATA, cohort={"exclude": ["marker"]})["promoted"]


def test_a_transformer_with_visits(again, tmp_path):
    drawn = simulate(600, "markers")
    settings = {
        "files": {"visits": written(drawn.visits, tmp_path / "visits.csv")},
        "cohort": {"landmark": [10]},
        "retraining": {"margin": 0.5},
        "transformer": {"updates": 100, "chains": 2},
    }
    data = drawn.y.join(drawn.X).reset_index()
    again(data[:500], **settings)
    version = again(data, **settings)
    assert (version["model"], version["promoted"], version["compared_with"]) == (
        "transformer",
        True,
        1,
    )


def test_what_could_move_a_person_to_the_other_side_is_refused(again, tmp_path):
    again(DATA[:300])
    retraining = ["retrain", tmp_path / "cohort.csv", "--store", tmp_path / "store"]
    (tmp_path / "share.yml").write_text("retraining: {held_out_share: 0.1}")
    assert "no person may change sides" in refusal(*retraining, "--config", tmp_path / "share.yml")
    written(DATA.drop(columns="id"), tmp_path / "cohort.csv")
    assert "needs a column of ids" in refusal(*retraining)


def test_a_store_of_format_1_is_retrained_from(again, tmp_path):
    """Its one version is Cox, from the first 2,700 people of DATA."""
    shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "store")
    scores = json.loads((tmp_path / "store/versions/1/model/model.json").read_text())
    assert scores["provenance"]["scores"]
    assert again(DATA[:2700])["number"] == 1
    assert (again(DATA)["compared_with"], len(versions(tmp_path / "store"))) == (1, 2)
