"""Running independent fits on the local cores or on a Dask cluster, with the same results."""

import atexit
import gc
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import joblib
from pydantic import PositiveInt
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from hazardformer.common.errors import InputError
from hazardformer.common.strict import Strict

# Thread limits and warning filters belong to the process, so its threads take turns.
_ONE_AT_A_TIME = threading.Lock()
# Without this, each process spends a second at its end on collecting torch's objects.
atexit.register(gc.freeze)
# joblib replaces a worker that has grown, between two jobs, and warns although nothing is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")

T = TypeVar("T")
Pending = Callable[[], T]  # work that has been started: calling it waits for the result


class Compute(Strict):
    """Where fits run."""

    workers: PositiveInt | None = None
    dask_address: str | None = None


def run_all(
    function: Callable, jobs: Sequence[tuple], compute: Compute, label: str, unit: str = "fit"
) -> Iterator[tuple[int, Any]]:
    """Start the jobs. The iterator gives each one's number and result, and shows the progress.

    Local workers go on while the caller does, and take the jobs of later calls in turn.
    """
    if not jobs:
        return iter(())
    if compute.dask_address:
        results = _on_cluster(function, jobs, compute.dask_address)
    else:
        pool = joblib.Parallel(
            compute.workers or -1,
            return_as="generator_unordered",
            max_nbytes=None,
            batch_size=1,
            pre_dispatch="all",
        )
        results = pool(joblib.delayed(_run)(function, *job) for job in enumerate(jobs))

    def shown() -> Iterator[tuple[int, Any]]:
        yield from tqdm(results, f"{label:<18}", len(jobs), unit=unit)

    return shown()


def _run(function: Callable, number: int, arguments: tuple) -> tuple[int, Any]:
    with _ONE_AT_A_TIME, threadpool_limits(1):
        return number, function(*arguments)


def _on_cluster(
    function: Callable, jobs: Sequence[tuple], address: str
) -> Iterator[tuple[int, Any]]:
    try:
        from distributed import Client, as_completed

        client = Client(address, set_as_default=False)
    except (ImportError, OSError) as error:
        raise InputError(
            f"Cannot use Dask at {address}: {error}. It needs the extra `dask`, and a running "
            "scheduler."
        ) from None
    with client:
        futures = [client.submit(_run, function, *job, pure=False) for job in enumerate(jobs)]
        yield from (future.result() for future in as_completed(futures, loop=client.loop))
