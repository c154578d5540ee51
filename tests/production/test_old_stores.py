"""Stores that earlier releases wrote open whole, predict as they did, and can be retrained.

Both hold Cox models of `people(3000)` without the column `region`. Their reports are left out.

format_1
    Release 0.2.0 trained on the first 2,400 people, and then on 2,700.
format_2
    Release 0.3.0 trained on the first 2,100 and 2,400 people, refused a file without ages, trained
    on 2,700, and went back to version 2. `risks.csv` has what each version predicted then.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import command, people, refusal, written

from hazardformer import InputError, SuspectFile, load, retrain, rollback, versions
from hazardformer.api.running import run_pipeline

pytestmark = pytest.mark.usefixtures("no_figures")
DATA = people(3000)
ONE_WORKER = {"compute": {"workers": 1}}


@pytest.fixture
def format_1(tmp_path):
    return shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "store")


@pytest.fixture
def format_2(tmp_path):
    return shutil.copytree(Path(__file__).parent / "format_2", tmp_path / "store")


def test_a_store_of_format_1_opens_whole_and_retrains_as_it_did(format_1, tmp_path):
    before = versions(format_1)
    assert before["people"].tolist() == [2400, 2700]
    assert before["in_use"].tolist() == [False, True]
    command("retrain", written(DATA, tmp_path / "cohort.csv"), "--store", format_1)
    after = versions(format_1)
    pd.testing.assert_frame_equal(after[:2].iloc[:, :-1], before.iloc[:, :-1])
    assert after.iloc[2][["model", "compared_with", "changes"]].tolist() == ["cox", 2, []]
    model = load(format_1 / "versions/3/model")
    assert model.preprocessor_.baseline.names == ["age", "marker", "sex"]
    assert rollback(format_1, 1) == 1


def test_kedro_brings_back_no_column_that_a_store_of_format_1_left_out(format_1, tmp_path):
    files = {"cohort": written(DATA, tmp_path / "cohort.csv"), "store": format_1}
    run_pipeline("retraining", ONE_WORKER | {"files": files, "retraining": {"model": "cox"}})
    assert load(format_1 / "versions/3/model").preprocessor_.given == ["age", "marker", "sex"]


def test_a_damaged_model_in_use_is_named_with_the_remedy(format_1):
    (format_1 / "versions/2/model/model.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match=r"Version 2 cannot be used.*rollback --to"):
        load(format_1)
    assert "Version 2 cannot be used" in refusal("versions", format_1)
    assert rollback(format_1, 1) == 1
    assert load(format_1).name == "cox"


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        (DATA.assign(age=None), "'age' has changed"),
        (DATA.assign(age=DATA["age"].to_numpy()[::-1]), "AUC for cause 1 on the same people"),
        (DATA.assign(time=DATA["time"] * 12), "unit of time"),
        (DATA.assign(time=DATA["time"] / 12), "unit of time"),
    ],
)
def test_a_store_of_format_1_refuses_a_broken_export(format_1, broken, reason):
    with pytest.raises(SuspectFile, match=reason):
        retrain(broken, format_1, **ONE_WORKER)


@pytest.mark.parametrize("name", ["profile.json", "people.npy"])
def test_a_store_of_format_1_names_a_damaged_file(format_1, name):
    path = format_1 / "versions/2" / name
    path.write_bytes(path.read_bytes()[:-400] + bytes(400))
    with pytest.raises(InputError, match=f"{name} is damaged"):
        retrain(DATA, format_1, **ONE_WORKER)


def test_a_store_of_format_2_opens_whole(format_2):
    table = versions(format_2)
    assert table["people"].tolist() == [2100, 2400, 2700]
    assert table["in_use"].tolist() == [False, True, False]
    history = command("versions", format_2)
    assert "from version 3 to 2" in history
    assert "Column 'age' is gone" in history
    assert load(format_2).horizons_ == [2, 5, 10]


def test_a_store_of_format_2_predicts_as_it_did(format_2):
    expected = pd.read_csv(format_2 / "risks.csv").groupby("version")["risk"]
    for number, risks in expected:
        rollback(format_2, number)
        found = load(format_2).predict_risk(DATA[:8], [2, 10])
        np.testing.assert_allclose(found.ravel(), risks, rtol=1e-9)


def test_a_store_of_format_2_knows_the_file_of_its_version_in_use(format_2):
    assert "nothing to do" in retrain(DATA[:2400], format_2, **ONE_WORKER)
    shuffled = DATA.assign(age=DATA["age"].to_numpy()[::-1])
    with pytest.raises(SuspectFile, match="'age' has changed"):
        retrain(shuffled, format_2, **ONE_WORKER)


def test_a_store_of_format_2_retrains_with_its_own_settings(format_2):
    before = versions(format_2)
    retrain(DATA, format_2, **ONE_WORKER)
    after = versions(format_2)
    pd.testing.assert_frame_equal(after[:3].iloc[:, :-1], before.iloc[:, :-1])
    new = after.iloc[3]
    assert new[["model", "compared_with", "changes", "drift"]].tolist() == ["cox", 2, [], []]
    assert new["promoted"]
    assert "Version 2 has no life table" in new["checks"][0]
    model = load(format_2)
    assert model.preprocessor_.baseline.names == ["age", "marker", "sex"]
    assert model.horizons_ == [2, 5, 10]
