"""The dearray job. A refusal is a failed result that keeps its picture."""

from functools import partial
from pathlib import Path

from histosurv.arrays.assign import assign
from histosurv.arrays.core_map import read_map
from histosurv.arrays.cores import NOTES, PICTURE, write_cores
from histosurv.arrays.detect import Overview, find_cores
from histosurv.arrays.drawing import draw_array
from histosurv.arrays.edits import read_edits
from histosurv.errors import HistosurvError
from histosurv.jobs.entry import Job
from histosurv.runs.inputs import Inputs, SlideInput
from histosurv.runs.ledger import Done, Ledger, Verdict
from histosurv.runs.steps import slide_steps
from histosurv.slides.scenes import require_one_scene
from histosurv.slides.store import Store


def dearray(job: Job) -> None:
    """Find one microarray's cores, and give each its patient."""
    if job.number not in job.run.unfinished():
        inputs = job.run.plan.inputs
        slide, ledger = inputs.slides[job.number], Ledger(inputs.results)
        steps = slide_steps(inputs, slide)
        assert steps.dearray
        build = partial(_build, inputs, slide, ledger.current(steps.tile), inputs.results / steps.tile.folder)
        job.run.make(ledger, steps.dearray, build, partial(inputs.confirm, [slide.tma_map, slide.tma_edits]))
    job.run.note_progress("dearray", job.number)


def _build(
    inputs: Inputs, slide: SlideInput, tiled: Done | None, tiles: Path, folder: Path
) -> Verdict | None:
    assert tiled and slide.tma_map
    if tiled.status != "ok":
        return Verdict(status=tiled.status, reason=tiled.reason)
    try:
        core_map = read_map(slide.tma_map, slide.tma_sheet)
        edits = read_edits(slide.tma_edits, core_map) if slide.tma_edits else []
    except HistosurvError as error:
        return Verdict(status="failed", reason=str(error))
    store = Store(tiles)
    require_one_scene(store.facts.scenes, "a core map")
    overview = Overview(store.preview(), store.facts.preview_px * store.facts.reduction, store.facts.origin)
    result = assign(find_cores(overview, inputs.config.arrays), core_map, slide.tma_orientation, edits)
    draw_array(overview, result, core_map).save(folder / PICTURE, quality=85)
    (folder / NOTES).write_text("\n".join(result.notes) + "\n", "utf-8")
    if result.cores is None:
        return Verdict(status="failed", reason=f"{result.notes[0]} See arrays/{slide.slide_id}/{PICTURE}.")
    write_cores(result.cores, folder)
    return None
