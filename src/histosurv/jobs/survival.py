"""The folds and survival jobs of one endpoint."""

import json
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from histosurv.jobs.entry import Job
from histosurv.jobs.project import open_project
from histosurv.measures.refit import read_refit
from histosurv.runs.inputs import Inputs, survival_files
from histosurv.runs.steps import origin


def _confirm(inputs: Inputs) -> None:
    inputs.confirm(survival_files(inputs.config, inputs.root))


def _origin(inputs: Inputs) -> dict[str, Any]:
    """A refitted scale replaces the configured one, which has still graded the fields."""
    made_by, refit = origin(inputs), read_refit(inputs.results / "cohort")
    if refit and refit.scale_per_mm2:
        made_by["grades"]["scale_per_mm2"] = made_by["til"]["scale_per_mm2"]
        made_by["til"]["scale_per_mm2"] = refit.scale_per_mm2
    return made_by


def _measures(inputs: Inputs, signature: Path | None, folder: Path) -> dict[str, Any]:
    """What the slides give the analysis. A fine-tuned network is put beside model.json, which names it."""
    patients = pd.read_parquet(inputs.results / "cohort" / "patients.parquet")
    if not signature:
        return {"measures": patients}
    from histosurv.pathomics.stage import FEATURES, FOLD_FEATURES
    from histosurv.pathomics.trained import NETWORK, PATCH_MODEL

    # The cohort's table has the features of the first endpoint.
    own = pd.read_parquet(signature / f"{FEATURES}.parquet").set_index("patient_id")
    patients = patients.drop(columns=own.columns, errors="ignore").join(own, on="patient_id")
    if (signature / NETWORK).is_dir():
        shutil.copytree(signature / NETWORK, folder / NETWORK)
    model, by_fold = signature / PATCH_MODEL, signature / FOLD_FEATURES
    return {
        "measures": patients,
        "fold_features": by_fold if by_fold.is_dir() else None,
        "patch_model": json.loads(model.read_bytes()) if model.is_file() else None,
    }


def folds(job: Job) -> None:
    """Fix which patients are held out together."""
    inputs, (steps, ledger) = job.run.plan.inputs, open_project(job)
    config, endpoint = inputs.config, inputs.config.endpoints[job.number]

    def build(folder: Path) -> None:
        from histosurv.survival.stage import write_folds

        patients = pd.DataFrame({"patient_id": inputs.patients})
        write_folds(config.clinical, config.survival, inputs.root, endpoint, patients, folder)

    job.run.make(ledger, steps.folds[endpoint], build, partial(_confirm, inputs))


def survival(job: Job) -> None:
    """Fit and judge the survival models, and draw their report."""
    inputs, (steps, ledger) = job.run.plan.inputs, open_project(job)
    config, endpoint = inputs.config, inputs.config.endpoints[job.number]

    def build(folder: Path) -> None:
        from histosurv.report.endpoint import write_endpoint_report
        from histosurv.survival.stage import analyse

        fixed = inputs.results / steps.folds[endpoint].folder
        signature = inputs.results / step.folder if (step := steps.signature.get(endpoint)) else None
        study = (config.clinical, config.survival, inputs.root, endpoint)
        analyse(
            *study, origin=_origin(inputs), folds=fixed, out=folder, **_measures(inputs, signature, folder)
        )
        write_endpoint_report(folder, config.simulated)

    job.run.make(ledger, steps.survival[endpoint], build, partial(_confirm, inputs))
