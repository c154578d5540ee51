"""Running independent jobs on the local cores or on a Dask cluster, with the same results."""

import atexit
import gc
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import joblib
from pydantic import PositiveInt
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from hazardformer.common.errors import InputError
from hazardformer.common.strict import Strict

# Thread limits and warning filters belong to the process, so its threads take turns.
_ONE_AT_A_TIME = threading.Lock()


class Compute(Strict):
    """Where fits run."""

    workers: PositiveInt | None = None
    dask_address: str | None = None

    @property
    def processes(self) -> int:
        """How many local jobs run at once. A process that is itself a worker starts no others."""
        return 1 if multiprocessing.parent_process() else self.workers or joblib.cpu_count()


def run_all(
    function: Callable, jobs: Sequence[tuple], compute: Compute, label: str, unit: str = "fit"
) -> Iterator[tuple[int, Any]]:
    """Yield each job's number and result as it ends, and show the progress.

    Calls from several threads share the workers.
    """
    if not jobs:
        return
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
        )
        results = pool(joblib.delayed(_run_locally)(os.getpid(), call) for call in calls)
    yield from tqdm(results, f"{label:<18}", len(jobs), unit=unit)


def in_order(results: Iterator[tuple[int, Any]]) -> list:
    """Wait for all that `run_all` yields, and return it in the order of the jobs."""
    return [result for _, result in sorted(results, key=lambda pair: pair[0])]


@cache
def _exit_quickly() -> None:
    """Spare a worker the second that collecting torch's objects takes at its end."""
    atexit.register(gc.freeze)


def _run(function: Callable, number: int, arguments: tuple) -> tuple[int, Any]:
    with _ONE_AT_A_TIME, threadpool_limits(1):
        return number, function(*arguments)


def _run_locally(caller: int, call: tuple) -> tuple[int, Any]:
    if os.getpid() != caller:
        _exit_quickly()
    return _run(*call)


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
