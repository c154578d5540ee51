import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save, save_file
from support import people, quick

from hazardformer import InputError, RangeWarning, load, simulate
from hazardformer.models.provenance import Provenance

HERE = Path(__file__).parent
RELEASED = ["aalen_johansen", "cox", "deephit", "paper_transformer", "pydts", "transformer"]


@pytest.mark.parametrize(
    ("number", "name"), [*((1, name) for name in RELEASED), (2, "transformer")]
)
def test_models_saved_in_each_format_still_predict_the_same(number, name):
    """Each was fitted to simulated markers, with a text column, at the landmarks 6 and 10."""
    cohort, stored = simulate(3, "markers"), HERE / f"format_{number}"
    risk = load(stored / name).predict_risk(
        cohort.X.assign(group=list("abc")), [5, 20], cohort.visits, 8
    )
    np.testing.assert_allclose(risk.ravel(), pd.read_csv(stored / "risks.csv")[name], atol=1e-5)


@pytest.mark.parametrize("name", RELEASED)
def test_format_2_keeps_its_handling_of_gaps_rare_levels_ranges_and_steps(name):
    """Each was fitted to `people(300)`, two of them from "isle", with six steps."""
    stored = HERE / "format_2/plain"
    model, new = load(stored / name), pd.read_csv(stored / "people.csv")
    with pytest.warns(RangeWarning):
        risks = model.predict_risk(new, [0.3, 9]), model.predict_risk(new, [9], given=2.2)
    expected = pd.read_csv(stored / "risks.csv")[name]
    precision = 1e-6 if "random_state" in model.get_params() else 1e-11
    np.testing.assert_allclose(np.concatenate(risks, 2).ravel(), expected, atol=precision, rtol=0)


@pytest.mark.filterwarnings("ignore::hazardformer.RangeWarning")
@pytest.mark.parametrize(
    "name", ["boosting", "cox", "fine_gray", "pydts", "recalibrated", "transformer"]
)
def test_format_3_keeps_its_outliers_slopes_landmarks_and_intervals(name):
    """Each was fitted to `people(400)` with codes of 999 and visits, at the landmarks 1 and 2."""
    stored = HERE / "format_3/visits"
    model = load(stored / name)
    arguments = (
        pd.read_csv(stored / "people.csv"),
        [0.5, 9],
        pd.read_csv(stored / "visits.csv"),
        2,
    )
    found = {name: model.predict_risk(*arguments)}
    if model.has_intervals:
        found[f"{name} lower"], found[f"{name} upper"] = model.predict_risk_interval(*arguments)
    expected = pd.read_csv(stored / "risks.csv").filter(regex=f"^{name}")
    assert list(found) == list(expected)
    for column, values in found.items():
        np.testing.assert_allclose(values.ravel(), expected[column], atol=1e-5, rtol=0)


def test_no_changed_bit_goes_unnoticed(tmp_path):
    quick("cox").fit(people(), people()).save(tmp_path)
    path = tmp_path / "model.safetensors"
    whole = path.read_bytes()
    for place in [*range(120), *range(120, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(InputError, match=r"damaged|no complete"):
            load(tmp_path)


@pytest.mark.parametrize(
    ("old", "new"), [(b"causes", b"c#uses"), (b'"{', b'"['), (b"cox", b"cix"), (None, b"\xff" * 8)]
)
def test_a_damaged_file_of_an_old_format_is_refused(old, new, tmp_path):
    whole = (HERE / "format_1/cox/model.safetensors").read_bytes()
    (tmp_path / "model.safetensors").write_bytes(whole.replace(old or whole[-8:], new))
    with pytest.raises(InputError, match="is damaged"):
        load(tmp_path)


def test_a_cut_or_newer_file_is_refused(tmp_path):
    quick("cox").fit(people(), people()).save(tmp_path)
    path = tmp_path / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="no complete model"):
        load(tmp_path)
    save_file({"a": np.zeros(1)}, path, {"format": "99"})
    with pytest.raises(InputError, match="Upgrade"):
        load(tmp_path)


@pytest.mark.parametrize("name", ["model.safetensors", "model.json"])
def test_saving_replaces_a_model_and_no_other_file(name, tmp_path):
    model = load(HERE / "format_1/cox")
    shutil.copytree(HERE / "format_2/transformer", tmp_path / "earlier")
    model.save(tmp_path / "earlier")
    assert load(tmp_path / "earlier").name == "cox"
    theirs = b'{"format": 2}' if name == "model.json" else save({"a": np.ones(2)}, {"format": "pt"})
    (tmp_path / name).write_bytes(theirs)
    with pytest.raises(InputError, match=f"would replace .*{name}"):
        model.save(tmp_path)
    assert [path.read_bytes() for path in tmp_path.glob("model.*")] == [theirs]


@pytest.mark.parametrize("inside", ["", "versions/1/model"])
def test_a_model_is_not_saved_onto_a_store(inside, tmp_path):
    (tmp_path / "versions").mkdir()
    (tmp_path / "store.json").write_text("{}")
    with pytest.raises(InputError, match="lies in the store"):
        load(HERE / "format_1/cox").save(tmp_path / inside)


def test_the_labels_of_format_3_are_read_under_their_old_key():
    provenance = Provenance.model_validate({"wording": {"time_unit": "days"}})
    assert provenance.labels.time_unit == "days"
