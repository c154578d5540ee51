"""Python's garbage collector, in the processes that are ours: a command, and its workers."""

import atexit
import gc

_NEW_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # Python's default is 700 or 2,000


def collect_rarely() -> None:
    """Spare most searches through the libraries' objects, which take a tenth of a short job."""
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # otherwise the exit takes a second to collect torch's objects
