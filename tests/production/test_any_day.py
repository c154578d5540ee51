"""A log from a file to monthly scoring. The reference is the model's own `predict_risk`."""

import numpy as np
import pandas as pd
import pytest
from dated_logs import DATED, dated_log
from support import command, quick

from hazardformer import InputError, SuspectFile, load, predict, read_cohort, retrain, validate
from hazardformer.io.formats.read_request import ReadRequest
from hazardformer.production import explanations
from hazardformer.production.store import Store
from hazardformer.validation.held_out import fit

LOG = dated_log(600)
X = LOG.people.set_index("id")[["age"]]
DAY = pd.Timestamp("2021-03-01")
ON_THE_DAY = (DAY - LOG.dated_people["entered"]).dt.days.to_numpy(float)
QUICK = {"evaluation": {"horizons": [300]}, "compute": {"workers": 1}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("log")
    cohort = read_cohort(LOG.dated_people, LOG.dated_records, landmark=[200, 0, 400], **DATED)
    fit(quick("cox"), cohort, cohort.causes).save(folder / "model")
    LOG.dated_people[["id", "age", "entered"]].to_csv(folder / "live.csv", index=False)
    LOG.dated_records.to_csv(folder / "log.csv", index=False)
    return folder


def expected_risks(folder, landmarks):
    covered = (landmarks >= 0) & (landmarks <= 400)
    risks = np.full(len(X), np.nan)
    model = load(folder / "model")
    risks[covered] = model.predict_risk(X[covered], [300], LOG.records, landmarks[covered])[:, 0, 0]
    return risks


def test_everyone_is_scored_from_one_day_in_parts(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(ReadRequest, "CHARACTERS_IN_A_PART", 5000)
    files = [folder / "model", folder / "live.csv", "--visits", folder / "log.csv"]
    options = ["--as-of", "2021-03-01", "--horizons", 300, "--out", tmp_path / "risks.csv"]
    said = command("predict", *files, *options)
    risks = pd.read_csv(tmp_path / "risks.csv")
    assert list(risks) == ["id", "landmark", "cause", "time", "risk"]
    assert risks["landmark"].tolist() == ON_THE_DAY.tolist()
    np.testing.assert_allclose(risks["risk"], expected_risks(folder, ON_THE_DAY), rtol=1e-4)
    assert "outside those of training (0 to 400)" in said


def test_a_day_from_which_nobody_can_be_scored_is_refused(folder, tmp_path):
    settings = {"prediction": {"as_of": "2030-01-01"}, "files": {"visits": LOG.records}}
    with pytest.raises(InputError, match=r"Nobody can be given a risk.* from 0 to 400 days"):
        predict(folder / "model", LOG.dated_people, tmp_path / "risks.csv", **settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("as_dates", [False, True])
def test_a_column_has_each_persons_landmark(folder, tmp_path, as_dates):
    own = LOG.people["id"].to_numpy() % 9 * 45.0
    seen = LOG.dated_people["entered"] + pd.to_timedelta(own, unit="D") if as_dates else own
    people = (LOG.dated_people if as_dates else LOG.people).assign(seen=seen)
    settings = {"cohort": {"landmark": "seen"}, "files": {"visits": LOG.records}}
    predict(folder / "model", people, tmp_path / "risks.parquet", **settings, **QUICK)
    risks = pd.read_parquet(tmp_path / "risks.parquet")
    np.testing.assert_allclose(risks["risk"], expected_risks(folder, own), rtol=1e-4)


def test_dated_records_need_the_date_of_entry(folder, tmp_path):
    settings = {"cohort": {"landmark": 200}, "files": {"visits": folder / "log.csv"}}
    with pytest.raises(InputError, match=r"no column 'entered'.*--entry-date"):
        predict(folder / "model", LOG.people, tmp_path / "risks.csv", **settings)


def test_explanations_name_the_largest_codes_and_still_add_up(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(explanations, "MOST_CODES", 1)
    settings = {"prediction": {"as_of": DAY, "explain": True}, "files": {"visits": LOG.records}}
    predict(folder / "model", LOG.dated_people[:40], tmp_path / "risks.csv", **settings, **QUICK)
    risk = pd.read_csv(tmp_path / "risks.csv", index_col="id")["risk"].dropna()
    table = pd.read_csv(next(tmp_path.glob("*explanations*")), keep_default_na=False, na_values="")
    by_person = table.groupby("id")
    assert by_person.size().max() <= 3
    assert "diabetes" in set(table["covariate"])
    total = by_person["attribution"].sum() + by_person["reference_risk"].first()
    np.testing.assert_allclose(total[risk.index], risk, atol=2e-3)


def test_a_saved_model_is_validated_on_a_log(folder, tmp_path):
    files = {"visits": folder / "log.csv"}
    validate(folder / "model", LOG.dated_people, tmp_path, cohort=DATED, files=files, **QUICK)
    risks = pd.read_csv(tmp_path / "predictions.csv").query("time == 300")
    risks = risks.query("landmark == 200") if "landmark" in risks else risks
    expected = expected_risks(folder, np.full(len(X), 200.0))[risks["id"] - 1]
    np.testing.assert_allclose(risks["risk"], expected, rtol=1e-4)


def export(day):
    """Return the people and records as a database has them on a day."""
    day = pd.Timestamp(day)
    people = LOG.dated_people[LOG.dated_people["entered"] < day]
    people = people.assign(
        event=people["event"].where(people["left"] <= day, 0), left=people["left"].clip(upper=day)
    )
    return people, LOG.dated_records[LOG.dated_records["time"] <= day]


def test_retraining_follows_a_growing_log_and_refuses_a_broken_one(tmp_path):
    people, records = export("2021-05-01")
    first = {"cohort": DATED, "retraining": {"model": "cox"}, "evaluation": {"horizons": [100]}}
    one_worker = {"compute": {"workers": 1}}
    retrain(people, tmp_path, files={"visits": records}, **first, **one_worker)
    people, records = export("2022-06-01")
    for broken in (records.query("code != 'Na'"), records.query("time > '2020-06-01'")):
        with pytest.raises(SuspectFile):
            retrain(people, tmp_path, files={"visits": broken}, **one_worker)
    no_new_events = people.assign(event=people["event"].where(people["left"] <= "2021-05-01", 0))
    with pytest.raises(SuspectFile, match="far fewer events"):
        retrain(no_new_events, tmp_path, files={"visits": records}, **one_worker)
    retrain(people, tmp_path, files={"visits": records}, **one_worker)
    store = Store.open(tmp_path)
    assert store.index.versions[-1].change is not None
    assert "compared with the model in use" in store.index.versions[-1].checks[0]
    before, after = (store.model(number).preprocessor_.landmarks for number in (1, 2))
    assert after[0] == before[0]
    assert max(after) > max(before)
    shuffled = records.sample(frac=1, random_state=0)
    assert "unchanged" in retrain(people, tmp_path, files={"visits": shuffled}, **one_worker)
