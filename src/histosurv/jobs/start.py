"""Starting and ending a short-lived process cheaply. It comes before any large import."""

import atexit
import gc
import sys
from importlib import import_module

_ALLOCATIONS_A_COLLECTION = 20_000


def collect_less() -> None:
    """Searching the imported modules for garbage, as they load and at exit, was a quarter of a start."""
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    # Triton, which torch's optimisers load, would print pages about its uncollected objects.
    if "triton" not in sys.modules:
        gc.freeze()


def start(module: str, function: str | None = None) -> None:
    """Run a job of `histosurv.jobs`, whose function is named as its module unless given."""
    collect_less()
    from histosurv.jobs.entry import enter

    enter(getattr(import_module(f"histosurv.jobs.{module}"), function or module))
