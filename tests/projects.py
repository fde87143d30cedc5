"""Small projects, and ways to run and compare them."""

import hashlib
import json
import subprocess
import sys
from contextlib import suppress
from importlib import import_module

import numpy as np
import pandas as pd
import yaml
from slide_files import section, write_tiff

from histosurv.jobs.entry import Job
from histosurv.runs.order import jobs_before
from histosurv.runs.scheduling import Schedule

# Where the job's module and function are not both named as its stage.
JOBS = {"tile": ("tile", "make_store"), "folds": ("survival", "folds")}
HISTOSURV = [sys.executable, "-c", "from histosurv.cli import main; main()"]


def add_slide(root, name, seed):
    (root / "scans").mkdir(parents=True, exist_ok=True)
    write_tiff(root / "scans" / f"{name}.tif", section(448, 512, 1500 + 1000 * seed, seed).pixels)
    set_row(root, name, path=f"scans/{name}.tif", patient_id=f"p-{name}")


def set_row(root, name, **cells):
    path = root / "slides.csv"
    sheet = (
        pd.read_csv(path, dtype=str, keep_default_na=False, index_col=0) if path.exists() else pd.DataFrame()
    )
    for column, value in cells.items():
        sheet.loc[name, column] = value
    sheet.to_csv(path, index_label="slide_id")


def configure(root, **sections):
    path = root / "config.yaml"
    path.write_text(yaml.safe_dump((yaml.safe_load(path.read_text()) if path.exists() else {}) | sections))


def add_clinical(root, first_time=400):
    names = pd.read_csv(root / "slides.csv", dtype=str)["patient_id"]
    times = first_time + 300 * np.arange(len(names))
    pd.DataFrame({"patient_id": names, "days": times, "dead": 1}).to_csv(root / "clinical.csv", index=False)
    configure(root, clinical={"path": "clinical.csv", "time": "days", "event": "dead"})


def make_project(root, names="abc"):
    for seed, name in enumerate(names):
        add_slide(root, name, seed)
    configure(root, device="cpu")
    return root


def run_here(root, before_job=lambda stage: None):
    """The workflow's jobs in this process, in the Snakefile's order. Returns their stages."""
    schedule, ran = Schedule(root, {}, True), []

    def do(stage, number):
        if (stage, number) not in ran:
            for earlier in jobs_before(schedule.plan, stage, number):
                do(*earlier)
            before_job(stage)
            module, function = JOBS.get(stage, (stage, stage))
            getattr(import_module(f"histosurv.jobs.{module}"), function)(Job(schedule.run, number))
            ran.append((stage, number))

    schedule.start()
    try:
        if schedule.plan.report:
            do("report", 0)
    finally:
        schedule.finish(succeeded=True)
    return [stage for stage, _ in ran]


class BeforeReport(Exception):
    pass


def run_to_tables(root):
    """All but the report, which takes longer than the rest."""

    def stop(stage):
        if stage == "report":
            raise BeforeReport

    with suppress(BeforeReport):
        run_here(root, stop)


def histosurv(*words, **options):
    return subprocess.run(
        [*HISTOSURV, *map(str, words)], capture_output=True, text=True, timeout=600, **options
    )


def stored(root):
    """Every result folder's files, by their bytes."""
    results = root / "results"
    folders = [done.parent for done in results.rglob("done.json") if not {".partial", "kept"} & {*done.parts}]
    return {
        folder.relative_to(results).as_posix(): {
            path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in folder.rglob("*")
            if path.is_file()
        }
        for folder in folders
    }


def slide_table(root):
    return pd.read_parquet(root / "results" / "cohort" / "slides.parquet").set_index("slide_id")


def write_outline(path, left, top, right, bottom, name="Tumor"):
    ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
    properties = {"objectType": "annotation", "classification": {"name": name}}
    feature = {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [ring]},
        "properties": properties,
    }
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
