"""The train job: a model that the config asks for by its recipe."""

import shutil
from contextlib import ExitStack
from functools import cache
from itertools import count
from pathlib import Path

from histosurv.errors import HistosurvError
from histosurv.jobs.entry import Job
from histosurv.runs.damage import altered
from histosurv.runs.ledger import Ledger
from histosurv.runs.run import STATE
from histosurv.runs.steps import TRAINING_DATA, TRAINING_PATHS, Step, train_steps
from histosurv.training.adaptation import keep_better

_LINES_IN_LOG = 50
_DATA_HASH = "training-data.txt"


def train(job: Job) -> None:
    """Train one model. A job that was stopped goes on from its last saved state."""
    inputs = job.run.plan.inputs
    key = inputs.trained[job.number]
    training = inputs.models[key].training
    assert training
    recipe, slides = training.planned.recipe, [] if training.data else inputs.labelled_slides(key)

    ledger, step = Ledger(inputs.results), train_steps(inputs)[key]
    taken, note_once = count(), cache(job.run.note_progress)

    def on_step(done: int, loss: float) -> None:
        if done % max(recipe.steps // _LINES_IN_LOG, 1) == 0:
            print(f"Step {done} of {recipe.steps}: loss {loss:.3f}", flush=True)
        tenth = min(10 * next(taken) // (recipe.steps * (1 + recipe.refit)), 9)
        note_once("train", job.number * 10 + tenth)

    def build(folder: Path) -> None:
        import torch

        from histosurv.training.course import run_course
        from histosurv.training.datasets.open import open_datasets
        from histosurv.training.datasets.project import labelled_slides
        from histosurv.training.workshop import data_fingerprint

        torch.set_num_threads(job.threads)
        with ExitStack() as stack:
            if training.data:
                datasets = stack.enter_context(
                    open_datasets(training.data, recipe.model, recipe.patches.image_mpp)
                )
                if not recipe.model.has_scale or any(one.lacks_scale("train") for one in datasets):
                    raise HistosurvError(
                        f"models.{key} would learn from images of unknown scale, and so take no slide. "
                        "Give their µm per pixel with `set: {patches: {image_mpp: ...}}`."
                    )
            else:
                rows = [slide.row() for slide in slides]
                datasets = [stack.enter_context(labelled_slides(inputs.root.name, rows, recipe.model))]
            data_hash, workshops = data_fingerprint(datasets), inputs.root / STATE / "training"
            if not _copy_if_same(ledger, step, data_hash, folder):
                run_course(
                    recipe, datasets, folder, on_step, device=inputs.device, workshops=workshops, name=key
                )
        (folder / _DATA_HASH).write_text(data_hash)
        if recipe.start:
            keep_better(folder, Path(recipe.start), recipe.model)

    def confirm() -> None:
        training.confirm()
        inputs.confirm([slide.training_labels for slide in slides])
        for slide in slides:
            slide.confirm()

    job.run.make(ledger, step, build, confirm)


def _copy_if_same(ledger: Ledger, step: Step, data_hash: str, folder: Path) -> bool:
    """Keep the stored model if its files were only touched, copied or moved.

    Training it again would move every score: another processor or number of threads gives other weights.
    """
    stored, place = ledger.stored(step), ledger.results / step.folder
    if not stored or altered(place, stored, stored.files):
        return False
    changed = {name for name, value in (ledger.parts(step) or {}).items() if stored.parts.get(name) != value}
    if _DATA_HASH in stored.files:
        same = changed <= {TRAINING_DATA, TRAINING_PATHS} and (place / _DATA_HASH).read_text() == data_hash
    else:  # Release 0.2.0 recorded neither the data's hash nor its path.
        same = changed <= {TRAINING_PATHS}
    if same:
        print("The recipe, images and labels are unchanged, so the model is kept.", flush=True)
        for name in stored.files:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(place / name, folder / name)
    return same
