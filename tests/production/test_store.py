"""Whatever happens to a writer, the model in use stays whole."""

import errno
import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import sys

import pytest
from support import people, quick

from hazardformer import InputError, load, rollback, versions
from hazardformer.production.index import Refusal, Version
from hazardformer.production.store import Store

FORK = multiprocessing.get_context("fork")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Two saved models, which their number of steps tells apart."""
    folder = tmp_path_factory.mktemp("models")
    for steps in (3, 4):
        quick("cox", steps=steps).fit(people(), people()).save(folder / str(steps))
    return folder


def add(store, model, promoted=True):
    version = Version(
        number=store.next_number,
        model="cox",
        fingerprint="",
        people=200,
        compared_with=store.index.in_use,
        promoted=promoted,
        reason="A test.",
    )
    store.add(version, 0.2, lambda folder: shutil.copytree(model, folder / "model"))


@pytest.fixture
def store(models, tmp_path):
    add(Store.open(tmp_path / "store", must_exist=False), models / "3")
    return tmp_path / "store"


def in_a_process(job, *arguments):
    process = FORK.Process(target=job, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def killed_at(line, job):
    lines = itertools.count()

    def trace(frame, event, _):
        if frame.f_code.co_qualname not in ("Store.add", "Store.use", "write_bytes"):
            return None
        if event == "line" and next(lines) == line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.settrace(trace)
    job()


@pytest.mark.parametrize("first", [False, True])
def test_a_kill_at_any_line_leaves_a_whole_model_and_a_store_that_works(store, models, first):
    seen = set()
    for line in itertools.count():
        copy = store.with_name(str(line))
        if not first:
            shutil.copytree(store, copy)

        def job(copy=copy):
            add(Store.open(copy, must_exist=False), models / "4")

        status = in_a_process(killed_at, line, job)
        seen.add(Store.open(copy, must_exist=False).index.in_use and load(copy).steps)
        job()
        assert load(copy).steps == 4
        if status == 0:
            break
        assert status == -signal.SIGKILL
    assert seen == {None if first else 3, 4}


def test_a_kill_during_a_rollback_leaves_one_of_the_two(store, models):
    add(Store.open(store), models / "4")
    for line in itertools.count():
        status = in_a_process(killed_at, line, lambda: rollback(store, 1))
        assert load(store).steps in (3, 4)
        if status == 0:
            break
    assert load(store).steps == 3


@pytest.mark.parametrize("room", [0, 100, 1000])
def test_a_disk_that_takes_no_more_leaves_the_store_as_it_was(store, models, room):
    def job():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        with pytest.raises(OSError, match="too large"):
            add(Store.open(store), models / "4")

    before = sorted(store.rglob("*"))
    assert in_a_process(job) == 0
    assert (load(store).steps, sorted(store.rglob("*"))) == (3, before)


def test_a_disk_that_fills_at_any_flush_keeps_the_model_in_use(store, models, monkeypatch):
    for failing in itertools.count():
        calls = itertools.count()

        def flush(_, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", flush)
        try:
            add(Store.open(store), models / "4")
            break
        except OSError:
            assert (load(store).steps, len(versions(store))) == (3, 1)
    assert failing > 3
    assert load(store).steps == 4


def test_of_several_runs_at_once_one_wins_and_readers_always_find_a_model(store, models):
    ready = FORK.Barrier(4)

    def job():
        opened = Store.open(store)
        ready.wait()
        try:
            add(opened, models / "4")
        except InputError as error:
            sys.exit(7 if "Another run changed" in str(error) else 1)

    runs = [FORK.Process(target=job) for _ in range(4)]
    for run in runs:
        run.start()
    while any(run.is_alive() for run in runs):
        assert load(store).steps in (3, 4)
    assert sorted(run.exitcode for run in runs) == [0, 7, 7, 7]
    assert (load(store).steps, len(versions(store))) == (4, 2)


def test_a_rollback_during_training_is_not_overruled(store, models):
    add(Store.open(store), models / "4")
    training = Store.open(store)
    rollback(store)
    with pytest.raises(InputError, match="Another run changed"):
        add(training, models / "4")
    assert load(store).steps == 3


def test_rollbacks_walk_back_through_the_models_that_were_in_use(store, models):
    for promoted in (True, False, True):
        add(Store.open(store), models / "4", promoted)
    assert [rollback(store), rollback(store)] == [2, 1]
    with pytest.raises(InputError, match="no earlier model"):
        rollback(store)
    assert rollback(store, 3) == 3
    assert versions(store)["in_use"].tolist() == [False, False, True, False]
    (store / "versions/2/model/model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="no complete"):
        rollback(store, 2)
    assert load(store).steps == 4


def test_a_store_without_its_index_is_not_started_afresh(store):
    (store / "store.json").unlink()
    with pytest.raises(InputError, match="has versions but no store"):
        Store.open(store, must_exist=False)


def test_any_damage_to_the_index_is_refused(store):
    whole = (store / "store.json").read_bytes()
    flipped = (whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(len(whole)))
    for content in (*flipped, whole[:-9], b"", b"[]", b"3", whole.replace(b't": 3', b't": 1')):
        (store / "store.json").write_bytes(content)
        with pytest.raises(InputError, match=r"store\.json is damaged"):
            Store.open(store)


def test_a_file_refused_during_training_stops_nothing_and_stays_on_record(store, models):
    training = Store.open(store)
    Store.open(store).record(Refusal(fingerprint="a", reason="It is cut short."))
    add(training, models / "4")
    assert load(store).steps == 4
    assert "It is cut short." in Store.open(store).history()


def test_naming_the_version_in_use_drops_a_later_one_as_the_basis(store, models):
    add(Store.open(store), models / "4", promoted=False)
    assert Store.open(store).basis.number == 2
    rollback(store, 1)
    assert Store.open(store).basis.number == 1
