import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import command, people, quick, refusal, written

from hazardformer import load
from hazardformer.io.formats.read_request import ReadRequest

NEW = people(300, seed=1).drop(columns=["time", "event"])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    quick("transformer").fit(people(), people()).save(folder)
    return folder


@pytest.fixture
def predict(model, tmp_path, monkeypatch):
    """Score a table in many small parts, and return what was printed."""
    monkeypatch.setattr(ReadRequest, "CELLS_IN_A_PART", 200)
    monkeypatch.setattr(ReadRequest, "CHARACTERS_IN_A_PART", 900)
    monkeypatch.chdir(tmp_path)

    def job(people, *options, run=command):
        path = written(people, "people.csv") if isinstance(people, pd.DataFrame) else people
        return run("predict", model, path, "--out", "risks.csv", *options)

    return job


@pytest.mark.parametrize("kind", ["csv", "parquet", "dta", "sav", "no ids", "one row"])
def test_parts_give_what_python_gives_at_once(predict, model, kind):
    new = NEW[:1] if kind == "one row" else NEW
    source = f"people.{kind}"
    if kind == "parquet":
        new.drop(columns="id").set_axis(pd.RangeIndex(101, 401, name="id")).to_parquet(source)
    elif kind in ("dta", "sav"):
        getattr(pyreadstat, f"write_{kind}")(new, source)
    else:
        source = new.iloc[:, :0:-1] if kind == "no ids" else new.rename(columns=str.upper)
    predict(source, "--horizons", "0.123,7")
    risks = pd.read_csv("risks.csv")
    assert risks["id"][::4].tolist() == (new["id"] - 100 * (kind == "no ids")).tolist()
    expected = load(model).predict_risk(new, [0.123, 7]).ravel()
    np.testing.assert_allclose(risks["risk"], expected, atol=1e-6)


def test_unusual_cells_are_reported_with_their_rows(predict, model, tmp_path):
    new = NEW.copy()
    new.loc[[0, 250], "region"] = "east"
    new.loc[299, "age"] = 700
    new.loc[7, "marker"] = -1
    lines = new.to_csv(index=False).splitlines(keepends=True)
    (tmp_path / "gaps.csv").write_text("".join([*lines[:100], "\n", ",,,,\n", *lines[100:]]))
    printed = predict("gaps.csv", "--horizons", 7)
    assert "Column 'region' has, in rows 2, 254, a new category" in printed
    assert "Column 'age' has, in row 303, a value far outside" in printed
    found = pd.read_csv("risks.warnings.csv")[["row", "id", "column"]].to_numpy().tolist()
    assert sorted(found) == [
        [2, 101, "region"],
        [9, 108, "marker"],
        [254, 351, "region"],
        [303, 400, "age"],
    ]
    as_missing = load(model).predict_risk(new[:1].assign(region=None), [7]).ravel()
    np.testing.assert_allclose(pd.read_csv("risks.csv")["risk"][:2], as_missing, atol=1e-6)
    predict(NEW.assign(marker=1.0))
    assert not (tmp_path / "risks.warnings.csv").exists()


@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        (NEW.drop(columns="age"), [], "people.csv: There is no column 'age'"),
        (NEW.replace({"id": {400: 101}}), [], "repeats an id in rows 2, 301"),
        (NEW.replace({"sex": {"F": "female", "M": "male"}}), [], "'sex' has a category that"),
        (NEW.assign(age=[*NEW["age"][:-1], "old"]), [], "'age' is not a number in row 301"),
        (NEW[:0], [], "no rows below the header"),
        (NEW, ["--given", 5, "--horizons", 3], "must come after the time given"),
        (
            NEW.assign(seen=[*[1] * 299, 99]),
            ["--given", "seen"],
            "outside the follow-up in row 301",
        ),
    ],
)
def test_a_fault_in_any_part_leaves_the_earlier_risks(predict, tmp_path, new, options, message):
    predict(NEW[:2].assign(marker=1.0))
    earlier = (tmp_path / "risks.csv").read_text(), sorted(tmp_path.iterdir())
    assert message in predict(new, *options, run=refusal)
    assert ((tmp_path / "risks.csv").read_text(), sorted(tmp_path.iterdir())) == earlier


@pytest.mark.parametrize("given", [2.5, "seen"])
def test_risks_given_no_event_so_far_and_their_explanations(predict, model, given):
    new = NEW[:40].assign(seen=np.linspace(0, 4, 40))
    predict(new, "--given", given, "--horizons", "6,9", "--explain", "--intervals")
    risks = pd.read_csv("risks.csv")
    expected = load(model).predict_risk(NEW[:40], [6, 9], given=new.get(given, given))
    np.testing.assert_allclose(risks["risk"], expected.ravel(), atol=1e-6)
    assert risks["risk"].between(risks["lower"], risks["upper"]).all()
    shares = pd.read_csv("risks.explanations.csv")
    assert shares["covariate"][:4].tolist() == ["age", "marker", "region", "sex"]
    assert float(shares["reference"][0]) == people()["age"].median()
    each = shares.groupby(["id", "cause", "time"])
    total = each["attribution"].sum() + each["reference_risk"].first()
    np.testing.assert_allclose(total, risks["risk"], atol=1e-6)


@pytest.mark.parametrize("given", [None, 1.5])
def test_with_delayed_entry_risks_count_from_each_entry(tmp_path, given):
    data = people(600).rename(columns={"age": "entry"})
    data["time"] += data["entry"] + 0.01
    model = quick("cox").fit(data[["marker", "sex"]], data)
    model.save(tmp_path / "model")
    new = NEW[:30].rename(columns={"age": "entry"})
    new.loc[4, "entry"] = int(data["time"].max()) - 1
    files = [tmp_path / "model", written(new, tmp_path / "new.csv"), "--out", tmp_path / "r.csv"]
    printed = command("predict", *files, "--horizons", 4, *["--given", given] * bool(given))
    assert "Column 'entry' has, in row 6, an entry whose horizon is past" in printed
    risks = pd.read_csv(tmp_path / "r.csv")["risk"].to_numpy().reshape(-1, 2)
    for row, age in new["entry"][:4].items():
        on_age_scale = model.predict_risk(new[row : row + 1], [age + 4], given=age + (given or 0))
        np.testing.assert_allclose(risks[row], on_age_scale.ravel(), atol=1e-6)
    written(new.drop(columns="entry"), tmp_path / "new.csv")
    assert "no column 'entry'" in refusal("predict", *files)
