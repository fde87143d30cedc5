"""Finding stored files whose bytes changed while their size did not: zeroed by a crash, or edited.

Hashing every store at every plan would take hours, so a large file is checked only before it is read.
"""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from histosurv.runs.hashing import hash_file
from histosurv.runs.ledger import Done, Ledger
from histosurv.runs.steps import Steps

_SMALL_BYTES = 1_000_000
# No job reads it, and it can be a slide's largest file but for the store.
_EXPORT = "qupath.geojson"


def is_store_image(name: str) -> bool:
    return "slide.zarr/image/" in name


def altered(folder: Path, done: Done, names: Iterable[str]) -> list[str]:
    """Those of the result's files whose content is not the recorded one."""
    return [name for name in names if _current_hash(f"{folder}/{name}") != done.files[name][1]]


def _current_hash(path: str) -> str | None:
    try:
        status = os.stat(path)  # noqa: PTH116
        return _remembered_hash(path, status.st_ino, status.st_size, status.st_ctime_ns)
    except FileNotFoundError:
        return None


@cache
def _remembered_hash(path: str, *_identity: int) -> str:
    """A run plans twice and sums up once, but reads a file only once."""
    return hash_file(Path(path))


def find_damage(ledger: Ledger, steps: Steps) -> dict[str, list[str]]:
    """By folder: the altered ones among the small files, the cohort's, and those that stale work will read.

    A store's large image files are left to the jobs that read them, which share out that work.
    """
    of_slides = {step.folder for slide in steps.slides for step in slide.all()}
    to_be_read: set[str] = set()
    damaged = {}
    for step in reversed(steps.all()):
        # One that waits for an earlier result may be up to date once that is made.
        done = ledger.current(step) or (None if ledger.parts(step) else ledger.stored(step))
        read = step.folder in to_be_read or step.folder not in of_slides
        if done:
            names = [
                name
                for name, (size, _) in done.files.items()
                if size <= _SMALL_BYTES or (read and name != _EXPORT and not is_store_image(name))
            ]
            if found := altered(ledger.results / step.folder, done, names):
                damaged[step.folder] = found
        if step.folder in damaged or not ledger.current(step):
            to_be_read.update(before.folder for before in step.upstream)
    return damaged
