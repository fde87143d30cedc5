"""The infer job: one shard's slides through the networks, which are loaded once."""

import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from histosurv.inference.predictions import write_predictions
from histosurv.jobs.entry import Job
from histosurv.jobs.stores import mend_store
from histosurv.models.engine import Model, load_model
from histosurv.runs.inputs import Inputs, SlideInput
from histosurv.runs.ledger import Done, Ledger, Verdict
from histosurv.runs.steps import DAB, slide_steps, train_steps
from histosurv.slides.store import Store, store_for

# While one slide's last windows and files finish, the next keeps the cores busy.
_SLIDES_AT_ONCE = 2


class _Models:
    """Each is loaded when first needed: a shard whose keys all turn out current needs none."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.lock = inputs, threading.Lock()
        self.loaded: dict[str, Model] = {}

    def get(self, key: str) -> Model:
        with self.lock:
            if key not in self.loaded:
                model = load_model(self.inputs.models[key].folder, self.inputs.device)
                self.inputs.models[key].confirm()
                self.loaded[key] = model
        return self.loaded[key]


def infer(job: Job) -> None:
    """Run the networks on one shard."""
    inputs, unfinished = job.run.plan.inputs, job.run.unfinished()
    models, trained = _Models(inputs), train_steps(inputs)

    def predict(index: int) -> None:
        if index not in unfinished:
            slide = inputs.slides[index]
            steps = slide_steps(inputs, slide, trained)
            if not all(map(Ledger(inputs.results).current, steps.infer.values())):
                mend_store(job.run, index)
            ledger = Ledger(inputs.results)
            for role, step in steps.infer.items():
                job.run.make(
                    ledger, step, partial(_build, models, role, slide, ledger.current(steps.tile), windows)
                )
        job.run.note_progress("infer", index)

    with ThreadPoolExecutor(job.threads) as windows, ThreadPoolExecutor(_SLIDES_AT_ONCE) as slides:
        list(slides.map(predict, job.run.plan.shards[job.number]))


def _build(
    models: _Models, role: str, slide: SlideInput, tiled: Done | None, windows: Executor, folder: Path
) -> Verdict | None:
    assert tiled
    if tiled.status != "ok":
        return Verdict(status=tiled.status, reason=tiled.reason)
    inputs = models.inputs
    stores = inputs.results / "tiles" / slide.slide_id
    if role == DAB:
        from histosurv.inference.dab import write_dab

        with Store(stores) as store:
            write_dab(store, inputs.config.dab, windows, folder)
        return None
    key = inputs.roles[slide.stain][role]
    with store_for(stores, inputs.models[key].description.mpp) as store:
        problem = store.facts.stain_problem
        if problem and slide.stain == "HE" and slide.slide_id not in inputs.config.qc.trust_stain:
            return Verdict(status="skipped", reason=f"{problem} (if it is H&E, list it under qc.trust_stain)")
        if role == "grades":
            from histosurv.inference.grades import write_grades

            cells = inputs.results / "predictions" / slide.slide_id / "cells"
            write_grades(store, models.get(key), cells, windows, folder)
        else:
            write_predictions(store, models.get(key), windows, folder)
    return None
