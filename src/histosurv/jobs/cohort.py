"""The cohort job: the slide, core and patient tables."""

from functools import partial
from pathlib import Path

import pandas as pd

from histosurv.arrays.patients import cohort_patients
from histosurv.cohort_sheet.row import SlideRow
from histosurv.jobs.entry import Job
from histosurv.jobs.project import open_project
from histosurv.measures.cohort import Unmeasured, cohort_tables
from histosurv.measures.refit import rescored
from histosurv.runs.inputs import score_files
from histosurv.runs.steps import Step
from histosurv.tables.write import write_table


def cohort(job: Job) -> None:
    """Gather the slides' measures into the cohort's tables."""
    inputs = job.run.plan.inputs
    config, (steps, ledger) = inputs.config, open_project(job)

    def outcome(row: SlideRow, step: Step) -> Path | Unmeasured:
        done = ledger.current(step)
        if done and done.status == "ok":
            return inputs.results / step.folder
        status, reason = (
            (done.status, done.reason) if done else ("unfinished", ledger.unfinished[step.folder])
        )
        return Unmeasured(status, reason, cohort_patients([row]) if row.tma_map else ())

    def build(folder: Path) -> None:
        sheet = [slide.row() for slide in inputs.slides]
        measured = {
            row.slide_id: outcome(row, own.measure) for row, own in zip(sheet, steps.slides, strict=True)
        }
        tables = cohort_tables(sheet, measured, inputs.patients, inputs.roles, config)
        if signature := next(iter(steps.signature.values()), None):
            features = pd.read_parquet(inputs.results / signature.folder / "features.parquet")
            tables["patients"] = tables["patients"].merge(features, "left", "patient_id", validate="1:1")
        if config.agreement.input_files():
            from histosurv.measures.agreement import write_agreement

            slides, patients = tables["slides"], tables["patients"]
            if constant := write_agreement(slides, patients, config.agreement, inputs.root, folder):
                tables = {name: rescored(table, constant) for name, table in tables.items()}
        for name, table in tables.items():
            write_table(table, folder / name)

    small_inputs = [*{slide.tma_map for slide in inputs.slides}, *score_files(config, inputs.root)]
    job.run.make(ledger, steps.cohort, build, partial(inputs.confirm, small_inputs))
