"""One job for each GPU of a machine. Snakemake can count GPUs, but does not say which one a job gets."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from histosurv.models.device import VISIBLE_GPUS, visible_gpus

_PAUSE_S = 0.5


@contextmanager
def own_gpu(locks: Path) -> Iterator[None]:
    """Wait for a free one of the visible GPUs, and hide the others. CUDA must not have started yet."""
    names = visible_gpus()
    if not names:  # Loading a network then fails, and says why.
        yield
        return
    # Slurm gives each of its jobs other cards, but may call each job's first card 0.
    scope = f"{socket.gethostname()} {os.environ.get('SLURM_JOB_ID', '')}"
    name, lock = _wait_for_one({name: locks / quote(f"{scope} {name}", safe="") for name in names})
    os.environ[VISIBLE_GPUS] = name
    print(f"Using GPU {name}.", flush=True)
    try:
        yield
    finally:
        lock.release()


def _wait_for_one(paths: dict[str, Path]) -> tuple[str, FileLock]:
    while True:
        for name, path in paths.items():
            with suppress(Timeout):
                (lock := FileLock(path)).acquire(blocking=False)
                return name, lock
        time.sleep(_PAUSE_S)
