"""Who may read the output, the limits on packed input, remote paths, and missing libraries."""

import bz2
import gzip
import lzma
import subprocess
import sys
import zipfile

import pytest
import rdata
from support import CHEAP, command, people, refusal, written

import hazardformer
from hazardformer import CauseSpecificCox, InputError, read_cohort
from hazardformer.common.limits import LIMITS
from hazardformer.datasets import PeopleDataset
from hazardformer.datasets.schema import FilePaths

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return written(people(), tmp_path / "cohort.csv")


def others_may_read(path):
    return bool(path.stat().st_mode & 0o077)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has other permissions")
def test_only_their_owner_may_read_files_with_peoples_rows(cohort, tmp_path):
    command("run", cohort, "--out", "out", *CHEAP)
    command("predict", "out/model", cohort, "--out", "risks.csv")
    command("retrain", cohort, "--store", "store", "--model", "cox")
    (tmp_path / "rows.parquet").touch(0o644)
    PeopleDataset(filepath="rows.parquet").save(people())
    private = [
        "out/predictions.csv",
        "out/confidential/*",
        "risks.csv",
        "store/**/*.npy",
        "*.parquet",
    ]
    for pattern in private:
        files = list(tmp_path.glob(pattern))
        assert files
        assert not any(map(others_may_read, files)), pattern
    for shared in ("out/report.html", "out/model/model.json"):
        assert others_may_read(tmp_path / shared) == others_may_read(cohort)


def test_a_line_above_the_limit_is_refused_wherever_it_is(cohort, monkeypatch):
    monkeypatch.setitem(LIMITS, "characters in a line", 100)
    monkeypatch.setattr("hazardformer.io.formats.read_request.ReadRequest.CHARACTERS_IN_A_PART", 50)
    lines = cohort.read_text().splitlines()
    assert len(read_cohort(cohort)) == 200
    for row in (0, 150):
        cohort.write_text("\n".join([*lines[:row], "x" * 1000, *lines[row:]]))
        with pytest.raises(InputError, match=r"cohort.csv.*over 100 characters"):
            read_cohort(cohort)


@pytest.mark.parametrize("kind", ["csv.gz", "csv.bz2", "csv.xz", "zip", "xlsx", "rds"])
def test_a_packed_file_is_refused_by_its_unpacked_size(cohort, monkeypatch, kind):
    path = cohort.with_name(f"cohort.{kind}")
    packers = {"csv.gz": gzip, "csv.bz2": bz2, "csv.xz": lzma}
    if kind in packers:
        path.write_bytes(packers[kind].compress(cohort.read_bytes()))
    elif kind == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(cohort, cohort.name)
    elif kind == "xlsx":
        people().to_excel(path, index=False)
    else:
        rdata.write_rds(path, people().select_dtypes("number").astype(float))
    assert len(read_cohort(path)) == 200
    monkeypatch.setitem(LIMITS, "unpacked bytes", path.stat().st_size)
    with pytest.raises(InputError, match="Unpacked, the file has over"):
        read_cohort(path)


def test_packed_text_is_not_unpacked_beyond_a_line_above_the_limit(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "characters in a line", 100)
    monkeypatch.setitem(LIMITS, "unpacked bytes", 2_000_000)
    (tmp_path / "cohort.csv.gz").write_bytes(gzip.compress(b"x" * 3_000_000))
    with pytest.raises(InputError, match="over 100 characters"):
        read_cohort(tmp_path / "cohort.csv.gz")


def test_a_workbook_with_a_cell_above_the_limit_is_refused(cohort, monkeypatch):
    monkeypatch.setitem(LIMITS, "characters in a line", 1000)
    monkeypatch.setattr("hazardformer.io.formats.packed._BLOCK", 1000)
    people().to_excel("cohort.xlsx", index=False)
    assert len(read_cohort("cohort.xlsx")) == 200
    people().assign(note="x" * 10_000).to_excel("cohort.xlsx", index=False)
    with pytest.raises(InputError, match="over 1,000 characters"):
        read_cohort("cohort.xlsx")


def test_a_packed_file_that_is_not_of_r_is_refused_by_its_start(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "unpacked bytes", 100)
    (tmp_path / "cohort.rds").write_bytes(gzip.compress(b"x" * 1000))
    with pytest.raises(InputError, match="cannot be read"):
        read_cohort(tmp_path / "cohort.rds")


def test_a_remote_path_is_refused_and_nothing_is_written(cohort, tmp_path):
    remote = "memory://bucket/out"
    for arguments in (
        ["run", cohort, "--out", remote],
        ["check", cohort, "--out", remote],
        ["predict", "model", cohort, "--out", f"{remote}.csv"],
        ["retrain", cohort, "--store", remote],
    ):
        assert "not a path on this machine" in refusal(*arguments)
    with pytest.raises(InputError, match="not a path on this machine"):
        FilePaths.checked(dict.fromkeys(FilePaths.model_fields, "data") | {"reports": remote})
    assert list(tmp_path.iterdir()) == [cohort]


def test_a_model_whose_library_cannot_be_loaded_is_skipped_with_the_remedy(cohort, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    printed = command("run", cohort, "--out", "out", *CHEAP, "--models", "boosting")
    assert "brew install libomp" in printed
    assert hazardformer.load("out/model").name in ("cox", "aalen_johansen")


def test_predicting_with_cox_does_not_load_torch(cohort):
    training = read_cohort(cohort)
    CauseSpecificCox().fit(training.X, training.y).save("model")
    program = """
import sys, hazardformer
hazardformer.predict("model", "cohort.csv", "risks.csv", evaluation={"horizons": [5]})
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(("models", "count"), [(None, 5), ("all", 8), (["all"], 8), ("cox", 1)])
def test_a_run_fits_five_models_unless_it_is_told(cohort, monkeypatch, models, count):
    def stop(parameters, pipelines):
        raise InputError(f"{len(parameters['models'])} models")

    monkeypatch.setattr("hazardformer.pipelines.runner.checked_parameters", stop)
    with pytest.raises(InputError, match=f"{count} models"):
        hazardformer.run(cohort, "out", models=models)
