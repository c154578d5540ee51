import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from support import people, written

from hazardformer import InputError
from hazardformer.api.output_folder import OutputFolder
from hazardformer.common.cells import MINUS, interval
from hazardformer.common.privacy import to_hide
from hazardformer.common.scratch import scratch
from hazardformer.common.writing import Output


def write(folder, files):
    with Output(folder).writing() as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.is_dir() or p.read_text() for p in folder.rglob("*")
    }


@pytest.mark.parametrize("failing_move", range(6))
def test_an_interruption_at_any_move_restores_the_earlier_output(
    failing_move, tmp_path, monkeypatch
):
    write(tmp_path, {"a": "old", "b/b": "old"})
    before = contents(tmp_path)
    moves = iter(range(99))
    move = Path.replace

    def interrupted(source, target):
        if next(moves) == failing_move:
            raise KeyboardInterrupt
        return move(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, {"a": "new", "c/c": "new"})
    assert contents(tmp_path) == before


def test_stale_files_go_and_a_users_own_or_changed_ones_stay(tmp_path):
    write(tmp_path, {"a": "old", "stale/b": "old", "changed": "old"})
    (tmp_path / "changed").write_text("by the user")
    (tmp_path / "own").write_text("by the user")
    before = contents(tmp_path)
    for name in ("changed", "own"):
        with pytest.raises(InputError, match=f"would replace .*{name}"):
            Output(tmp_path, (name,)).check()
        with pytest.raises(InputError, match=f"would replace .*{name}"):
            write(tmp_path, {"a": "new", name: "new"})
    assert contents(tmp_path) == before
    write(tmp_path, {"a": "new"})
    (tmp_path / ".written.json").unlink()
    assert contents(tmp_path) == {"a": "new", "changed": "by the user", "own": "by the user"}


def test_a_folder_of_the_last_release_is_replaced_and_nothing_outside_it(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    for path in (out / "a", tmp_path / "outside"):
        path.write_text("old")
    (out / ".written.json").write_text('["a", "../outside"]')
    write(out, {"a": "new"})
    assert ((out / "a").read_text(), (tmp_path / "outside").read_text()) == ("new", "old")


@pytest.mark.parametrize("record", ["", "[1", "3", '{"a": 1}'])
def test_a_damaged_record_is_named(tmp_path, record):
    (tmp_path / ".written.json").write_text(record)
    with pytest.raises(InputError, match=r"written\.json is damaged"):
        write(tmp_path, {"a": "new"})


def test_a_store_and_a_place_that_cannot_be_written_are_refused(tmp_path):
    (tmp_path / "store/versions/1").mkdir(parents=True)
    (tmp_path / "store/store.json").write_text("{}")
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="lies in the store"):
        Output(tmp_path / "store/versions/1/more").check()
    with pytest.raises(InputError, match="Cannot write to"):
        Output(tmp_path / "file/out").check()


def test_a_scratch_folder_in_use_is_not_cleared(tmp_path):
    with scratch(tmp_path) as first, scratch(tmp_path):
        assert first.is_dir()
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_stopped_run_leaves_no_worker_and_no_row(tmp_path, name):
    number = signal.Signals[name]
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    (tmp_path / "long.yml").write_text("deephit: {epochs: 100000, patience: 100000}")
    written(people(), tmp_path / "c.csv")
    line = "-m hazardformer run c.csv --out out --models deephit --workers 2 --config long.yml"
    run = psutil.Popen(
        [sys.executable, *line.split()],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # also under nohup
    )
    while sum("LokyProcess" in " ".join(child.cmdline()) for child in run.children()) < 2:
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.1)
    assert list(temporary.rglob("*.parquet"))
    run.send_signal(number)
    _, errors = run.communicate(timeout=90)  # which ends once no worker holds the pipe
    if number == signal.SIGKILL:
        write(tmp_path / "out", {})
        with scratch(temporary):
            (tmp_path / "out/.written.json").unlink()
    else:
        assert (run.returncode, b"Traceback" in errors) == (128 + number, False)
    assert not [*temporary.rglob("*.parquet"), *tmp_path.glob("out/*")]


def test_only_a_change_keeps_the_sign_of_a_rounded_zero():
    assert interval(0.83, -0.001, 1.66, style=".2f") == "0.83 (0.00 to 1.66)"
    assert interval(0.83, -0.001, 1.66, style="+.2f") == f"+0.83 ({MINUS}0.00 to +1.66)"


@pytest.mark.parametrize("seed", range(20))
def test_no_small_cell_is_shown_or_given_away_by_a_total(seed):
    rng = np.random.default_rng(seed)
    counts = rng.choice([0, 1, 3, 5, 40, 900], rng.integers(2, 5, 2))
    hidden = to_hide(counts)
    assert hidden[(counts > 0) & (counts < 5)].all()
    for cells, marks in [*zip(counts, hidden, strict=True), *zip(counts.T, hidden.T, strict=True)]:
        assert marks.all() or not (marks.sum() == 1 or 0 < cells[marks].sum() < 5)
    assert to_hide([90, 2, 0, 8]).tolist() == [False, True, False, True]


def test_a_changed_model_stops_only_a_run_that_would_replace_it(tmp_path):
    changed = tmp_path / "models/boosting/model.json"
    changed.parent.mkdir(parents=True)
    changed.write_text("by the user")
    with OutputFolder(tmp_path, fitted_models=["*cox"]).writing([]):
        pass
    with pytest.raises(InputError, match="would replace"):
        OutputFolder(tmp_path, fitted_models=["*"]).writing([]).__enter__()
    assert changed.read_text() == "by the user"
