"""The infer job: one shard's slides through the networks, which are loaded once."""

import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from histosurv.inference.predictions import write_predictions
from histosurv.jobs.entry import Job
from histosurv.models.engine import Model, load_model
from histosurv.runs.inputs import Inputs, SlideInput, model_files
from histosurv.runs.ledger import Done, Ledger, Verdict
from histosurv.runs.steps import slide_steps
from histosurv.slides.store import Store

# While one slide's last windows and files finish, the next keeps the cores busy.
_SLIDES_AT_ONCE = 2


class _Models:
    """Each is loaded when first needed: a shard whose keys all turn out current needs none."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.lock = inputs, threading.Lock()
        self.loaded: dict[str, Model] = {}

    def get(self, role: str) -> Model:
        with self.lock:
            if role not in self.loaded:
                model = load_model(self.inputs.models[role], self.inputs.device)
                self.inputs.confirm(model_files(self.inputs.models[role]))
                self.loaded[role] = model
        return self.loaded[role]


def infer(job: Job) -> None:
    """Run the networks on one shard."""
    inputs, unfinished = job.run.plan.inputs, job.run.unfinished()
    models = _Models(inputs)

    def predict(index: int) -> None:
        if index not in unfinished:
            slide, ledger = inputs.slides[index], Ledger(inputs.results)
            steps = slide_steps(inputs, slide)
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
    if slide.stain != "HE":
        return Verdict(status="skipped", reason=f"the stain is {slide.stain}; the TIL score needs H&E")
    with Store(models.inputs.results / "tiles" / slide.slide_id) as store:
        problem = store.facts.stain_problem
        if problem and slide.slide_id not in models.inputs.config.qc.trust_stain:
            return Verdict(status="skipped", reason=f"{problem} (if it is H&E, list it under qc.trust_stain)")
        write_predictions(store, models.get(role), windows, folder)
    return None
