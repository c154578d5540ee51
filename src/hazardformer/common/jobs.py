"""Running independent jobs on the local cores or on a Dask cluster, with the same results."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from types import FrameType
from typing import Any

import joblib
from joblib.externals.loky.backend.process import LokyProcess
from pydantic import PositiveInt
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from hazardformer.common.errors import InputError
from hazardformer.common.garbage import collect_rarely
from hazardformer.common.strict import Strict

# Thread limits and warning filters belong to the process, so its threads take turns.
_ONE_AT_A_TIME = threading.Lock()
_STOPPING = threading.Event()
_LOG_SECONDS = 10  # between two reports of progress, if they go to a file and not to a terminal
_PARENT_CHECK_SECONDS = 0.5
_KILLED_BY_SIGNAL = 128  # plus the signal's number, this is the usual exit status
_DEFAULT_HANDLERS = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
if sys.platform != "win32":
    _DEFAULT_HANDLERS[signal.SIGHUP] = signal.SIG_DFL


class Compute(Strict):
    """Where fits run."""

    workers: PositiveInt | None = None
    dask_address: str | None = None

    @property
    def processes(self) -> int:
        """How many local jobs run at once. A process that is itself a worker starts no others."""
        if multiprocessing.parent_process():
            return 1
        return self.workers or joblib.cpu_count()


def run_all(
    function: Callable, jobs: Sequence[tuple], compute: Compute, label: str, unit: str = "fit"
) -> Iterator[tuple[int, Any]]:
    """Yield each job's number and result as it ends, and show the progress.

    Calls from several threads share the workers.
    """
    if not jobs:
        return
    if _STOPPING.is_set():
        raise KeyboardInterrupt
    calls = [(function, number, arguments) for number, arguments in enumerate(jobs)]
    if compute.dask_address:
        results = _on_cluster(calls, compute.dask_address)
    else:
        pool = joblib.Parallel(
            compute.processes,
            return_as="generator_unordered",
            max_nbytes=None,
            batch_size=1,
            pre_dispatch="all",
            initializer=_start_worker,
            initargs=(os.getpid(),),
        )
        results = pool(joblib.delayed(_run)(*call) for call in calls)
    try:
        wait = {} if sys.stderr.isatty() else dict.fromkeys(["delay", "mininterval"], _LOG_SECONDS)
        yield from tqdm(results, f"{label:<18}", len(jobs), unit=unit, **wait)
    except BrokenProcessPool:
        raise ChildProcessError(
            "A worker was killed, most likely for lack of memory. Nothing was changed: run this "
            "again with fewer --workers."
        ) from None


def in_order(results: Iterator[tuple[int, Any]]) -> list:
    """Wait for all that `run_all` yields, and return it in the order of the jobs."""
    return [result for _, result in sorted(results, key=lambda pair: pair[0])]


@contextmanager
def stoppable() -> Iterator[None]:
    """Turn SIGTERM, Ctrl-C or a closed terminal into an exception, after ending the workers.

    Scratch folders are then deleted as usual. A calling program's own signal handlers stay.
    """

    def stop(number: int, _: FrameType | None) -> None:
        if _STOPPING.is_set():  # a second signal must not interrupt the cleaning up
            return
        _STOPPING.set()
        for worker in multiprocessing.active_children():
            if isinstance(worker, LokyProcess) and worker.pid:
                os.kill(worker.pid, signal.SIGTERM)
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        raise SystemExit(_KILLED_BY_SIGNAL + number)

    is_main = threading.current_thread() is threading.main_thread()
    replaced = {
        number: default
        for number, default in _DEFAULT_HANDLERS.items()
        if is_main and signal.getsignal(number) == default
    }
    for number in replaced:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number, default in replaced.items():
            signal.signal(number, default)
            _STOPPING.clear()


def _start_worker(parent: int) -> None:
    """Make a worker end with its parent, even if that is killed. The parent handles Ctrl-C."""

    def exit_with_parent() -> None:
        while os.name == "nt" or os.getppid() == parent:  # on Windows, a launcher is the parent
            time.sleep(_PARENT_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_rarely()


def _run(function: Callable, number: int, arguments: tuple) -> tuple[int, Any]:
    with _ONE_AT_A_TIME, threadpool_limits(1):
        return number, function(*arguments)


def _on_cluster(calls: Sequence[tuple], address: str) -> Iterator[tuple[int, Any]]:
    try:
        from distributed import Client, as_completed

        client = Client(address, set_as_default=False)
    except (ImportError, OSError) as error:
        raise InputError(
            f"Cannot use Dask at {address}: {error}. It needs the extra `dask`, and a running "
            "scheduler."
        ) from None
    with client:
        futures = [client.submit(_run, *call, pure=False) for call in calls]
        yield from (future.result() for future in as_completed(futures, loop=client.loop))
