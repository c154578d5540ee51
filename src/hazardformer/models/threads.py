"""Using several cores in a way that changes no result."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch

from hazardformer.models.parameters import Seed

CPU = torch.device("cpu")
_TORCH_STATE = threading.RLock()

# Applies a function to each part, on several threads, and returns the results in order.
Spread = Callable[[Callable, Sequence], list]


@contextmanager
def cores() -> Iterator[Spread]:
    """Hold each torch operation to one thread, and give a `map` over the threads that it had."""
    with _TORCH_STATE:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        # Freeing one large block teaches glibc to keep a step's memory rather than return it to
        # the system each time, which can otherwise take a third of the time.
        torch.empty(31 << 20, dtype=torch.uint8)
        try:
            with ThreadPoolExecutor(threads) as pool:

                def spread(function: Callable, parts: Sequence) -> list:
                    if threads == 1 or len(parts) <= 1:
                        return [function(part) for part in parts]
                    return list(pool.map(function, parts))

                yield spread
        finally:
            torch.set_num_threads(threads)


@contextmanager
def reproducible(seed: Seed, device: torch.device = CPU) -> Iterator[Spread]:
    """As `cores`, with the CPU and this device seeded. No other device is touched."""
    if seed is None or isinstance(seed, np.random.RandomState):
        seed = (seed or np.random.RandomState()).randint(2**31 - 1)
    gpus = [device] if device.type == "cuda" else []
    with cores() as spread, torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(int(seed))
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(int(seed))
        yield spread
