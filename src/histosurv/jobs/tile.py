"""The tile job. The decoder runs in a process of its own, so that its crash stops no other slide."""

import multiprocessing
import os
import signal
import sys
import traceback
from pathlib import Path

from histosurv.errors import HistosurvError, SlideError
from histosurv.jobs.entry import ATTEMPTS, Job
from histosurv.runs import resources
from histosurv.runs.hashing import hash_file
from histosurv.runs.ledger import Ledger
from histosurv.runs.steps import finest_mpp, slide_steps
from histosurv.slides.files import slide_files

_MACHINE_FAULT = 74


def tile(job: Job) -> None:
    """Make one slide's store."""
    limit = resources.minutes(job.run.plan, "tile", job.number, job.attempt, job.threads) - 2
    child = multiprocessing.get_context("fork").Process(target=_guarded, args=(job,), daemon=True)
    child.start()
    child.join(60 * limit)
    code = child.exitcode
    child.kill()
    if code == _MACHINE_FAULT:
        sys.exit(code)
    if code in (None, -signal.SIGKILL):
        reason = (
            f"Decoding took over {limit} minutes."
            if code is None
            else "Decoding was killed, perhaps for memory."
        )
        if job.attempt < ATTEMPTS:
            raise HistosurvError(reason)
        job.run.note_unfinished(job.number, reason)
    elif code:
        how = signal.Signals(-code).name if code < 0 else "an error; the tile job's log has it"
        job.run.note_unfinished(job.number, f"The decoder crashed ({how}).")
    job.run.note_progress("tile", job.number)


def _guarded(job: Job) -> None:
    # Tiling shares out its own work. These libraries' threads would only spin, or take other jobs' cores.
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    try:
        make_store(job)
    except MemoryError:
        signal.raise_signal(signal.SIGKILL)
    except OSError, HistosurvError:
        traceback.print_exc()
        sys.exit(_MACHINE_FAULT)


def make_store(job: Job) -> None:
    from histosurv.slides.tiling import tile_slide

    inputs = job.run.plan.inputs
    slide = inputs.slides[job.number]

    def build(folder: Path) -> None:
        try:
            if tile_slide(slide.path, slide.mpp, folder, job.threads, finest_mpp(inputs, slide)):
                _read_through(slide.path)
        except SlideError:
            _read_through(slide.path)
            raise

    job.run.make(Ledger(inputs.results), slide_steps(inputs, slide).tile, build, slide.confirm)


def _read_through(path: Path) -> None:
    """Decoders report a failing disk as corrupt data. So all of a slide is read before it is blamed."""
    for file in slide_files(path):
        hash_file(file)
