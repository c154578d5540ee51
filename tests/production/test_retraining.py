import errno
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from support import command, people, refusal, until, written

from hazardformer import (
    InputError,
    SuspectFile,
    evaluate,
    load,
    retrain,
    rollback,
    simulate,
    versions,
)
from hazardformer.api.running import run_pipeline
from hazardformer.cli import main
from hazardformer.production.drift import Profile
from hazardformer.production.holdout import id_hashes
from hazardformer.survival.outcomes import Outcomes
from hazardformer.validation.held_out import held_out_risks

pytestmark = pytest.mark.usefixtures("no_figures")
DATA = people(3000)
COX = {"retraining": {"model": "cox"}, "compute": {"workers": 1}}


def held_out(ids):
    return id_hashes(pd.Index(ids)) < 0.2 * 2.0**64


def drift(profile, data):
    return profile.drift(data, Outcomes.from_frame(data))


@pytest.fixture
def again(tmp_path):
    """Retrain one store on a table, and return the record of its last version."""

    def job(data, **settings):
        retrain(written(data, tmp_path / "cohort.csv"), tmp_path / "store", **COX | settings)
        return versions(tmp_path / "store").iloc[-1]

    return job


def test_the_id_alone_decides_who_is_held_out():
    # printf 7 | sha256sum
    assert set(id_hashes(pd.Index(["7", "007", "7.0", " 7"]))) == {0x7902699BE42C8A8E}
    assert len(set(id_hashes(pd.Index(["ab1", "AB1"])))) == 1
    assert held_out(range(50_000)).mean() == pytest.approx(0.2, abs=0.006)


def test_held_out_people_do_not_affect_the_model(again, tmp_path):
    again(DATA)
    spoiled = DATA.copy()
    spoiled.loc[held_out(DATA["id"]), ["age", "time"]] += [20, 1]
    again(spoiled, seed=5, retraining={"accept": True})
    first, second = (load(tmp_path / f"store/versions/{n}/model") for n in (1, 2))
    assert first.provenance_.rows == (~held_out(DATA["id"])).sum()
    np.testing.assert_array_equal(first.predict_risk(DATA, [5]), second.predict_risk(DATA, [5]))


def test_from_the_first_version_to_a_rollback(tmp_path):
    store = tmp_path / "store"
    cohort = written(DATA[:2700], tmp_path / "cohort.csv")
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
    assert "Change against Model in use" in (store / "versions/2/report.html").read_text()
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
    notes = again(pd.concat([DATA, newcomers]))["drift"]
    assert "Drift in the covariates, among new people: region." in notes
    assert any(note.startswith("Drift in calibration, among new people") for note in notes)


@pytest.mark.parametrize("size", [60, 500, 5000])
def test_covariates_from_one_population_rarely_seem_to_drift(size):
    profile = Profile.of(DATA.iloc[:, 3:], Outcomes.from_frame(DATA))
    samples = (people(size, seed) for seed in range(1, 41))
    alarms = [drift(profile, sample)["drifted"].any() for sample in samples]
    assert sum(alarms) <= 2
    older = people(size, 1).assign(age=lambda d: d["age"] + 20)
    assert drift(profile, older).query("drifted")["covariate"].tolist() == ["age"]


def test_another_rounding_is_no_drift_but_a_shift_between_few_values_is():
    finer = DATA.assign(
        age=DATA["age"] + np.linspace(-0.5, 0.5, len(DATA)), stage=DATA.index % 3 / 1
    )
    profile = Profile.of(finer[["age", "stage"]].round(), Outcomes.from_frame(DATA))
    shifts = drift(profile, finer.assign(stage=finer["stage"].clip(upper=1)))
    assert shifts["drifted"].tolist() == [False, True]


def test_drift_allows_for_weights_and_clusters():
    profile = Profile.of(DATA.iloc[:, 3:], Outcomes.from_frame(DATA))
    new = people(3000, 1)
    sampled = new[(new["age"] >= 70) | (new.index % 4 == 0)]
    assert drift(profile, sampled).query("drifted")["covariate"].tolist() == ["age"]
    weighted = sampled.assign(weight=np.where(sampled["age"] >= 70, 100, 400))
    assert not drift(profile, weighted)["drifted"].any()
    copies = new[:30].loc[np.arange(30).repeat(20)]
    assert drift(profile, copies)["drifted"].any()
    assert not drift(profile, copies.assign(cluster=copies["id"]))["drifted"].any()


def test_a_broken_export_is_refused_before_any_fitting_and_recorded(again, tmp_path, monkeypatch):
    again(DATA[:2700])
    monkeypatch.setattr("hazardformer.pipelines.retraining.nodes.fit", None)
    for broken, reason in [
        (DATA.assign(age=None), "'age' is gone, or has become empty"),
        (DATA.assign(age=DATA["age"].to_numpy()[::-1]), "'age' has changed"),
        (DATA.assign(id=DATA["id"] + 9000), "About 100% of the people seen before are gone"),
        (DATA.assign(time=DATA["time"] * 12), "times are 12 times as long"),
    ]:
        with pytest.raises(SuspectFile, match=reason):
            again(broken)
    retraining = ["retrain", str(tmp_path / "cohort.csv"), "--store", str(tmp_path / "store")]
    result = CliRunner().invoke(main, retraining)
    assert (result.exit_code, "Version 1 stays in use" in result.output) == (3, True)
    assert command("versions", tmp_path / "store").count("refused a file") == 4
    assert len(versions(tmp_path / "store")) == 1


def test_an_old_export_is_refused(again):
    for size in (600, 640, 680):
        again(DATA[:size])
    for size in (600, 640):
        with pytest.raises(SuspectFile, match="who joined last are gone"):
            again(DATA[:size])


def test_rows_that_share_an_id_may_come_in_any_order(again):
    eyes = DATA[:600].assign(id=np.arange(600) // 2)
    again(eyes[:560], cohort={"cluster": "id"})
    assert again(eyes[::-1])["changes"] == []


def test_an_accepted_change_of_unit_takes_over_and_the_next_file_continues_it(again, tmp_path):
    again(DATA[:2400])
    months = DATA.assign(time=DATA["time"] * 12)
    before = load(tmp_path / "store").horizons_
    accepted = again(months[:2700], retraining={"accept": True})
    assert accepted["promoted"]
    assert "Accepted on purpose" in accepted["changes"][0]
    assert load(tmp_path / "store").horizons_[-1] == pytest.approx(12 * before[-1], rel=0.15)
    assert again(months)["changes"] == []
    kept = sorted(path.parent.name for path in tmp_path.glob("store/versions/*/sketches.json"))
    assert kept == ["2", "3"]
    rollback(tmp_path / "store", 1)
    with pytest.raises(SuspectFile, match="unit of time"):
        again(months.iloc[:-1])
    assert again(DATA)["compared_with"] == 1


def test_a_new_cause_takes_over_only_once_it_is_accepted(again):
    again(DATA[:2700])
    data = DATA.assign(event=DATA["event"].mask(DATA.index >= 2900, 3))
    version = again(data)
    assert not version["promoted"]
    assert "The causes were 1, 2, and are now 1, 2, 3" in version["reason"]
    assert again(data, retraining={"accept": True})["promoted"]


def test_a_store_remembers_its_settings_and_records_a_change(tmp_path):
    store = tmp_path / "store"
    data = DATA.rename(columns={"time": "years"})

    def retrained(size, *options):
        command("retrain", written(data[:size], tmp_path / "c.csv"), "--store", store, *options)
        version = versions(store).iloc[-1]
        model = load(store / f"versions/{version['number']}/model")
        return model.name, model.preprocessor_.baseline.names, version["changes"]

    retrained(800, "--model", "cox", "--exclude", "sex", "--time", "years", "--horizons", 4)
    assert retrained(900) == ("cox", ["age", "marker", "region"], [])
    assert load(store).horizons_ == [4]
    _, columns, changes = retrained(900, "--exclude", "region")
    assert columns == ["age", "marker", "sex"]
    assert 'cohort.exclude from ["sex"] to ["region"]' in changes[0]
    assert changes[1] == "To predict, this version also needs 'sex'."
    assert changes[0] in command("versions", store)
    assert retrained(1000)[1] == columns
    # As `kedro run` does, which cannot tell a default from a choice.
    files = {"cohort": tmp_path / "c.csv", "store": store}
    with pytest.raises(InputError, match=r'retraining\.model from "cox" to "transformer"'):
        run_pipeline("retraining", {"files": files, "cohort": {"time": "years"}})


def test_small_losses_do_not_add_up(again, tmp_path, monkeypatch):
    """Each candidate is the first model, with its risks shrunk a little further to their mean."""

    def shrunk(model, people, times):
        risk = held_out_risks(model, people, times)
        return risk + np.sqrt(model.steps - 30) * 0.17 * (risk.mean(0) - risk)

    monkeypatch.setattr("hazardformer.production.comparison.held_out_risks", shrunk)
    data = people(8000)
    for steps in range(30, 38):
        last = again(data, cox={"steps": steps})
        if not last["promoted"]:
            break
    assert last["number"] > 2
    assert last["upper"] < 0.01
    assert "Small losses would add up: against version" in last["reason"]


def test_a_rare_cause_may_not_get_clearly_worse(again):
    random = np.random.default_rng(0)
    data = people(6000)
    data["gene"] = random.normal(size=len(data)).round(2)
    rare = random.exponential(1600 / np.exp(1.5 * data["gene"])).round(2)
    data = data.assign(
        event=data["event"].mask(rare < data["time"], 3), time=data["time"].clip(upper=rare)
    )
    again(data)
    without = again(data, cohort={"exclude": ["gene"]})
    assert (without["upper"] < 0.01, without["promoted"]) == (True, False)
    assert "It is worse for cause 3: its AUC is" in without["reason"]


@pytest.mark.parametrize("name", ["profile.json", "people.npy", "sketches.json", "monitoring.json"])
def test_a_damaged_file_is_named_before_any_fitting(again, tmp_path, monkeypatch, name):
    again(DATA[:300])
    monkeypatch.setattr("hazardformer.pipelines.retraining.nodes.fit", None)
    path = tmp_path / "store/versions/1" / name
    content = path.read_bytes()
    path.write_bytes(content[:-8] + bytes([content[-8] ^ 1]) + content[-7:])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        again(DATA[:400])


def test_a_read_only_store_is_found_before_any_fitting(again, tmp_path, monkeypatch):
    def read_only(path, *args, make=os.mkdir, **options):
        if str(path).startswith(f"{tmp_path}/store/versions/"):
            raise OSError(errno.EROFS, "Read-only file system")
        make(path, *args, **options)

    again(DATA[:300])
    monkeypatch.setattr("hazardformer.pipelines.retraining.nodes.fit", None)
    monkeypatch.setattr(os, "mkdir", read_only)
    with pytest.raises(InputError, match=r"Cannot write to .*versions: Read-only"):
        again(DATA[:400])


def test_a_profile_has_no_small_cell_and_no_rare_label(again, tmp_path):
    data = DATA[:600].copy()
    data.loc[[3, 4], "region"] = "atlantis"
    data.loc[7, "age"] = np.nan
    again(data[:500])
    again(data)
    for path in tmp_path.glob("store/versions/*/profile.json"):
        for column in json.loads(path.read_text())["columns"].values():
            assert not any(count % 5 for count in column["counts"])
    files = [path for path in (tmp_path / "store").rglob("*") if path.is_file()]
    assert [path for path in files if b"atlantis" in path.read_bytes()] == []


def test_delayed_entry_weights_and_clusters(again, tmp_path):
    """Scores are those of `evaluate` on whole households, in the years since each one's entry."""
    data = DATA.assign(time=DATA["time"] + DATA["age"] + 0.01, home=DATA["id"] // 3)
    data["w"] = 1 + 3 * (data["region"] == "west")
    design = {"entry": "age", "weight": "w", "cluster": "home"}
    again(data[:2400], cohort=design, evaluation={"horizons": [5], "censoring": "marginal"})
    mover = data.index[~held_out(data["home"])][0]
    home = data["home"][held_out(data["home"])].iloc[0]
    data.loc[mover, "home"] = home
    assert again(data)["drift"] == []
    held = data[held_out(data["home"]) & (data["home"] != home)]
    model = load(tmp_path / "store/versions/2/model")
    assert model.provenance_.rows == len(data) - len(held)
    y = held.rename(columns={column: role for role, column in design.items()})
    risk = model.predict_risk(held, [5], entry=held["age"])
    expected = evaluate(y, risk, [5], metrics=["brier"])[["value", "lower"]]
    metrics = pd.read_csv(tmp_path / "store/versions/2/metrics.csv")
    found = metrics.query("model == 'candidate' and metric == 'brier' and time == 5")
    np.testing.assert_allclose(found[["value", "lower"]], expected, rtol=1e-5)
    with pytest.raises(InputError, match="holds out whole clusters"):
        again(data, cohort={"cluster": "none", "exclude": ["home"]})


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


def test_what_could_change_who_is_held_out_is_refused(again, tmp_path):
    again(DATA[:300])
    retraining = ["retrain", tmp_path / "cohort.csv", "--store", tmp_path / "store"]
    (tmp_path / "share.yml").write_text("retraining: {held_out_share: 0.1}")
    assert "That cannot change" in refusal(*retraining, "--config", tmp_path / "share.yml")
    written(DATA.drop(columns="id"), tmp_path / "cohort.csv")
    assert "needs a column of ids" in refusal(*retraining)


def test_new_people_without_any_event_yet_stop_nothing(again):
    again(DATA[:2700])
    newcomers = DATA[2700:].assign(event=0, time=DATA["time"].clip(upper=0.3))
    assert "cannot be compared" not in again(pd.concat([DATA[:2700], newcomers]))["reason"]


def test_a_new_column_is_left_out_until_it_is_named(again, tmp_path):
    again(DATA[:600])
    wider = DATA.assign(pulse=np.random.default_rng(0).normal(70, 9, len(DATA)).round())
    assert "it leaves out 'pulse'" in again(wider[:700])["checks"][-1]
    assert "pulse" not in load(tmp_path / "store/versions/2/model").feature_names_in_
    named = again(wider[:700], cohort={"keep": ["pulse"]})
    assert named["changes"][-1] == "To predict, this version also needs 'pulse'."


@pytest.mark.parametrize("renamed", [400, 3000])
def test_no_model_is_scored_on_its_training_people_under_new_ids(again, tmp_path, renamed):
    again(DATA)
    data = DATA.assign(id=DATA["id"] + 9000 * (DATA.index < renamed))
    version = again(data, retraining={"accept": renamed == len(DATA)})
    if renamed == len(DATA):
        assert (version["promoted"], pd.isna(version["change"])) == (True, True)
        assert "may have been trained on the people who are now held out" in version["reason"]
    else:
        assert f"On {held_out(data['id'][renamed:]).sum()} held-out people" in version["reason"]
    assert load(tmp_path / "store/versions/2/model").provenance_.rows == sum(~held_out(data["id"]))


def test_old_versions_may_be_deleted_but_damage_to_the_one_in_use_is_reported(again, tmp_path):
    store = tmp_path / "store"
    data = DATA[:900].assign(home=DATA["id"] // 2)
    again(until(data, 8), cohort={"cluster": "home"}, retraining={"model": "cox", "margin": 0.5})
    assert again(until(data, 9))["promoted"]
    assert not again(until(data, 10), retraining={"fewest_events": 10**6})["promoted"]
    for number in (1, 3):
        shutil.rmtree(store / f"versions/{number}")
    version = again(until(data, 11))
    assert (version["compared_with"], "since version 2" in version["checks"][0]) == (2, True)
    assert command("versions", store).count(", deleted") == 2

    shutil.copy(store / "versions/4/model/model.safetensors", store / "versions/2/model")
    cohort = tmp_path / "cohort.csv"
    for arguments in [
        ("versions", store),
        ("retrain", cohort, "--store", store),  # although the file is unchanged
        ("rollback", store, "--to", 2),
        ("predict", store, cohort, "--out", tmp_path / "risks.csv"),
        ("validate", store, cohort, "--out", tmp_path / "out", "--workers", 1),
    ]:
        assert "Version 2 cannot be used" in refusal(*arguments)
    with pytest.warns(UserWarning, match="Version 2 cannot be used"):
        assert not versions(store)["in_use"].any()
