"""The command line that every rule's script shares."""

import argparse
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from histosurv.errors import HistosurvError
from histosurv.runs.resources import gpus
from histosurv.runs.run import Run

ATTEMPTS = 3


@dataclass(frozen=True)
class Job:
    run: Run
    number: int
    """Which slide, shard or endpoint of the plan."""
    threads: int = 1
    attempt: int = 1


def enter(work: Callable[[Job], None]) -> None:
    parser = argparse.ArgumentParser(description=work.__doc__)
    parser.add_argument("run")
    parser.add_argument("number", type=int)
    parser.add_argument("threads", type=int)
    parser.add_argument("attempt", type=int, nargs="?", default=1)
    given = parser.parse_args()
    run = Run(Path.cwd(), given.run)
    try:
        with ExitStack() as stack:
            if gpus(run.plan, work.__name__):
                from histosurv.jobs.gpu import own_gpu

                stack.enter_context(own_gpu(run.folder / "gpus"))
            work(Job(run, given.number, given.threads, given.attempt))
    except HistosurvError as error:
        sys.exit(f"Error: {error}")
