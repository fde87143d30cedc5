"""Making sure of a store's pixels before a job reads them. Most damage to a JPEG decodes without an error."""

from histosurv.jobs.entry import Job
from histosurv.jobs.tile import make_store
from histosurv.runs.damage import altered, is_store_image
from histosurv.runs.ledger import read_done
from histosurv.runs.rescue import rescue
from histosurv.runs.run import Run
from histosurv.runs.steps import slide_steps


def mend_store(run: Run, index: int) -> None:
    """Tile the slide again if its image files are not the recorded ones."""
    inputs = run.plan.inputs
    step = slide_steps(inputs, inputs.slides[index], {}).tile
    folder = inputs.results / step.folder
    # What this run has just written needs no second look.
    if index in run.plan.tile or not (done := read_done(folder)):
        return
    if names := altered(folder, done, filter(is_store_image, done.files)):
        print(f"{folder} is damaged, and is made again.", flush=True)
        rescue(folder, names, run.kept / step.folder)
        make_store(Job(run, index))
