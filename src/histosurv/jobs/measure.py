"""The measure job: Dask spreads the stale slides over local processes or an existing scheduler."""

import traceback
from collections.abc import Collection
from functools import lru_cache, partial
from pathlib import Path

from histosurv.annotations.read import read_annotations
from histosurv.cohort_sheet.pooling import is_frozen
from histosurv.errors import HistosurvError, SlideError
from histosurv.jobs.cohort import cohort
from histosurv.jobs.entry import Job
from histosurv.jobs.spread import spread
from histosurv.jobs.stores import mend_store
from histosurv.measures.columns import NOTES, kinds_of
from histosurv.measures.nucleus_size import scale_problem
from histosurv.measures.settings import has_dab
from histosurv.measures.slide import Predictions, artefacts_of, measure_slide
from histosurv.models.settings import ANY_IHC
from histosurv.runs.inputs import Inputs, SlideInput
from histosurv.runs.ledger import Ledger, Verdict
from histosurv.runs.run import Run
from histosurv.runs.steps import DAB, SlideSteps, Step, slide_steps, train_steps
from histosurv.slides.scenes import require_one_scene
from histosurv.slides.store import Store

# Starting a process costs about as much as measuring this many small slides, or one of this size.
_SLIDES_A_PROCESS, _MEGABYTES_A_PROCESS = 25, 200
_ROLES = {"til": ("tissue", "cells", "grades"), "ratios": ("patches",), DAB: (DAB,)}
_FROZEN = "it is a frozen section, from which no shipped model learned; to score it, set `til.score_frozen`"
_MAKE_ONE = "make one with `histosurv train ihc-tissue --data DATASET --out MODEL`"


def measure(job: Job) -> None:
    """Measure the slides whose measures are out of date."""
    plan, unfinished = job.run.plan, job.run.unfinished()
    slides = [index for index in plan.measure if index not in unfinished]
    tasks = [partial(_measure_one, str(job.run.root), job.run.name, index) for index in slides]
    megabytes = sum(plan.inputs.slides[index].megabytes for index in slides)
    workers = min(
        job.threads, len(slides), int(len(slides) / _SLIDES_A_PROCESS + megabytes / _MEGABYTES_A_PROCESS)
    )
    spread(tasks, plan.inputs.config.dask_scheduler, workers, "processes")
    if plan.tables_with_measures:
        cohort(job)


@lru_cache(maxsize=1)
def _open_run(root: Path, name: str) -> tuple[Run, dict[str, Step]]:
    run = Run(root, name)
    return run, train_steps(run.plan.inputs)


def _measure_one(root: str, run_name: str, index: int) -> None:
    run, trained = _open_run(Path(root), run_name)
    inputs = run.plan.inputs
    slide, ledger = inputs.slides[index], Ledger(inputs.results)
    steps = slide_steps(inputs, slide, trained)
    if DAB in steps.infer:  # its close-up is cut from the store
        mend_store(run, index)
    confirm = partial(inputs.confirm, [slide.annotations] if slide.annotations else [])
    try:
        run.make(ledger, steps.measure, partial(_build, inputs, slide, steps, ledger), confirm)
    except OSError, MemoryError, HistosurvError:
        raise
    except Exception as error:  # noqa: BLE001 - our own fault on one slide must not cost the cohort its report
        traceback.print_exc()
        run.note_unfinished(index, f"Scoring raised {type(error).__name__}; the measure job's log has it.")
    run.note_progress("measure", index)


def _build(
    inputs: Inputs, slide: SlideInput, steps: SlideSteps, ledger: Ledger, folder: Path
) -> Verdict | None:
    earlier = {done.status: done.reason for step in steps.measure.upstream if (done := ledger.current(step))}
    if "failed" in earlier:
        return Verdict(status="failed", reason=earlier["failed"])
    config, results = inputs.config, inputs.results
    store = Store(results / steps.tile.folder)
    if slide.annotations:
        require_one_scene(store.facts.scenes, "annotations")
    predictions = _predictions(inputs, slide, steps, earlier.get("skipped"))
    checked = slide.stain == "HE" and predictions.folders and slide.slide_id not in config.qc.trust_scale
    if checked and (
        problem := scale_problem(store, store.tissue & ~artefacts_of(store, slide.stain, config))
    ):
        return Verdict(status="failed", reason=problem)
    array = results / steps.dearray.folder if steps.dearray else None
    try:
        annotations = read_annotations(slide.annotations, config.annotations) if slide.annotations else None
        measure_slide(store, slide.stain, predictions, annotations, array, config, folder)
    except HistosurvError as error:
        if slide.annotations:
            raise SlideError(f"Its annotations cannot be used: {error}") from error
        raise
    return None


def _predictions(inputs: Inputs, slide: SlideInput, steps: SlideSteps, skipped: str | None) -> Predictions:
    """`skipped` is why the networks did not run, if they did not."""
    kinds = kinds_of(slide.stain, inputs.config.analyses, inputs.roles)
    lacking = {
        kind: why_not(kind, slide.stain, inputs.config.analyses) for kind in NOTES if kind not in kinds
    }
    card_roles = (
        inputs.models[inputs.roles[slide.stain]["patches"]].description.roles if "ratios" in kinds else {}
    )
    if "ratios" in kinds and not card_roles:
        lacking["ratios"] = (
            "the patch model's card has no `roles`, which say what each class is in the ratios"
        )
    if "til" in kinds and is_frozen(slide.row()) and not inputs.config.til.score_frozen:
        lacking["til"] = _FROZEN
    if skipped:
        lacking |= dict.fromkeys(kinds, skipped)
    roles = [role for kind in NOTES if kind not in lacking for role in _ROLES[kind] if role in steps.infer]
    return Predictions(
        {role: inputs.results / steps.infer[role].folder for role in roles}, card_roles, lacking
    )


def why_not(kind: str, stain: str, analyses: Collection[str]) -> str:
    if kind == DAB:
        return f"{'H&E' if stain == 'HE' else stain} is not an immunostain"
    if kind == "ratios" and stain != "HE":
        # `IHC` stands for the immunostains alone.
        how = f"{_MAKE_ONE}, then set `models.patches: {{{ANY_IHC if has_dab(stain) else stain}: MODEL}}`"
        if kind in analyses:
            return f"no patch model serves this stain; {how}"
        return f"`ratios` is not among the analyses, and needs a patch model for this stain; {how}"
    if kind not in analyses:
        return f"`{kind}` is not among the analyses"
    return (
        f"the stain is {stain}; the TIL score needs H&E" if kind == "til" else "no patch model is set for H&E"
    )
