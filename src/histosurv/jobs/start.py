"""Starting and ending a short-lived process cheaply. It comes before any large import."""

import atexit
import gc
from importlib import import_module

_ALLOCATIONS_A_COLLECTION = 20_000


def collect_less() -> None:
    """Searching the imported modules for garbage, as they load and at exit, was a quarter of a start."""
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    atexit.register(gc.freeze)


def start(module: str, function: str | None = None) -> None:
    """Run a job of `histosurv.jobs`, whose function is named as its module unless given."""
    collect_less()
    from histosurv.jobs.entry import enter

    enter(getattr(import_module(f"histosurv.jobs.{module}"), function or module))
