"""The signature job: one endpoint's patch models, and every patient's PLH and BoW features."""

import shutil
from functools import partial
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from histosurv.jobs.entry import Job
from histosurv.jobs.project import open_project
from histosurv.jobs.spread import spread
from histosurv.jobs.stores import mend_store
from histosurv.models.card import Description, read_card
from histosurv.pathomics.check import check_recipe
from histosurv.pathomics.choice import choose_tissue
from histosurv.pathomics.learner import HeadLearner, Learner
from histosurv.pathomics.stage import Output, from_frozen, from_model, from_outcomes
from histosurv.pathomics.tissue import Spread, Tissue
from histosurv.pathomics.trained import Head, frozen_patch_model
from histosurv.runs.hashing import hash_value
from histosurv.runs.inputs import survival_files
from histosurv.runs.ledger import Ledger
from histosurv.runs.roles import pathomics_role
from histosurv.runs.run import STATE
from histosurv.runs.steps import Steps, origin
from histosurv.survival.assembly import frozen_for
from histosurv.survival.folds import read_folds
from histosurv.survival.stage import fix_folds


def signature(job: Job) -> None:
    """Make the pathomics features of one endpoint, fold by fold."""
    inputs, (steps, ledger) = job.run.plan.inputs, open_project(job)
    endpoint, step = list(steps.signature.items())[job.number]
    # Named by the result's key, so that other patients or settings never take up a stopped training.
    workshop = inputs.root / STATE / "training" / f"signature-{hash_value([endpoint, ledger.parts(step)])}"

    def confirm() -> None:
        inputs.confirm([*survival_files(inputs.config, inputs.root), *(s.annotations for s in inputs.slides)])

    # With one thread each, sums are taken in one order, however many cores the job has.
    with threadpool_limits(1, "blas"):
        job.run.make(ledger, step, partial(_build, job, steps, ledger, endpoint, workshop), confirm)
    shutil.rmtree(workshop, ignore_errors=True)


def _build(job: Job, steps: Steps, ledger: Ledger, endpoint: str, workshop: Path, folder: Path) -> None:
    inputs = job.run.plan.inputs
    config, settings = inputs.config, inputs.config.pathomics
    learns, validates = settings.source == "outcome", bool(config.survival.frozen_model)
    if learns and (validated := frozen_for(config.clinical, config.survival, inputs.root, endpoint)):
        validated.check_origin(origin(inputs))
    frozen = frozen_patch_model(inputs, endpoint) if learns else None
    network: Description | None = None
    if frozen and not isinstance(frozen[0].model, Head):
        network = read_card(frozen[1])
    elif inputs.signature_recipe and not validates:
        check_recipe(inputs)
        network = inputs.signature_recipe.recipe.model
    slides, notes = choose_tissue(inputs, steps, ledger, network.max_mpp if network else None)
    out, tasks = Output(folder, notes), partial(spread, address=config.dask_scheduler, workers=job.threads)
    if not learns:
        # A model that the run trained may have fewer classes than its recipe.
        return from_model(slides, read_card(inputs.models[pathomics_role(config)].folder).classes, tasks, out)
    if validates and not frozen:
        return out.decline("the model of `survival.validate` uses no patch model, and none is fitted")
    patients = pd.DataFrame({"patient_id": inputs.patients})
    study, _ = fix_folds(config.clinical, config.survival, inputs.root, endpoint, patients)
    learner, ids = _learner(job, slides, network, workshop, tasks), study.table.index.tolist()
    if frozen:
        settings = settings.model_copy(update={"horizon_years": frozen[0].horizon_years})
        return from_frozen(
            learner, frozen[1] if network else frozen[0].model, ids, study.outcomes, settings, out
        )
    folds = read_folds(inputs.results / steps.folds[endpoint].folder)
    return from_outcomes(learner, ids, study.outcomes, folds, settings, config.survival.seed, out)


def _learner(
    job: Job, slides: list[Tissue], network: Description | None, workshop: Path, tasks: Spread
) -> Learner:
    inputs = job.run.plan.inputs
    if not network:
        settings, encoder = inputs.config.pathomics, inputs.models[pathomics_role(inputs.config)]
        side_um = max(settings.patch_um, encoder.description.patch_px * encoder.description.mpp)
        return HeadLearner(slides, side_um, settings.ridge, encoder.folder, tasks)
    for index in range(len(inputs.slides)):
        mend_store(job.run, index)
    import torch

    from histosurv.pathomics.network import NetworkLearner

    torch.set_num_threads(job.threads)
    recipe = inputs.signature_recipe.recipe if inputs.signature_recipe else None
    return NetworkLearner(slides, network, recipe, inputs.device, workshop, tasks)
