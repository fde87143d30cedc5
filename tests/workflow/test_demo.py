"""The demo, as a user runs it: installed from a wheel, with plain Snakemake, and on Slurm."""

import os
import shutil
import subprocess
import sys
import time
import zipfile
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from projects import HISTOSURV, configure, histosurv, make_project, run_here, set_row, slide_table, stored
from slide_files import write_tiff

from histosurv import bundled
from histosurv.demo.cohort import write_demo
from histosurv.demo.microarray import draw_microarray
from histosurv.errors import HistosurvError
from histosurv.runs.check import check_project
from histosurv.runs.scheduling import Schedule


def test_the_demo_runs_from_a_wheel_and_finds_what_was_drawn(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=bundled.ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "installed")}}
    where = subprocess.check_output(
        [sys.executable, "-c", "from histosurv.bundled import ROOT; print(ROOT)"], **elsewhere
    )
    assert str(tmp_path) in where.decode()
    assert (Path(where.decode().strip()) / "envs" / "jobs.yaml").is_file()

    finished = histosurv("demo", "demo", **elsewhere)

    assert finished.returncode == 0, finished.stderr
    results = tmp_path / "demo" / "results"
    patients = pd.read_csv(results / "cohort" / "patients.csv").merge(
        pd.read_csv(tmp_path / "demo" / "truth.csv")
    )
    assert patients["til_density"].notna().sum() == 40
    assert patients["til_density"].corr(patients["drawn_density"], method="spearman") >= 0.8
    assert (patients["til_score"] - patients["drawn_til_score"]).abs().median() < 5
    drawn = patients["drawn_immune_share"]
    assert patients["ratio_immune_core_cd3"].corr(drawn, method="spearman") >= 0.9
    assert patients["dab_cells_per_mm2_cd3"].corr(drawn, method="spearman") >= 0.9
    assert patients.filter(regex="^(plh|bow)_").notna().sum().tolist() == [40] * 206
    cox = pd.read_csv(results / "survival" / "overall" / "cox.csv").set_index(["model", "variable"])
    effect = cox.loc["univariable", "til_density"]
    assert effect["hr_low"] < 0.55 < effect["hr_high"] < 1
    assert "simulated" in (results / "report" / "index.html").read_text().lower()

    before = {path: path.stat().st_mtime_ns for path in results.rglob("*")}
    assert "Nothing to do" in histosurv("run", "demo", **elsewhere).stdout
    assert {path: path.stat().st_mtime_ns for path in results.rglob("*")} == before


def test_the_smallest_full_demo_has_enough_labels_for_its_signature(tmp_path, monkeypatch):
    monkeypatch.setattr("histosurv.demo.cohort._SHAPE", (320, 384))
    monkeypatch.setattr("histosurv.demo.cohort._MOST_CORES", 1)
    monkeypatch.setattr("histosurv.demo.cohort._HAZARD_RATIO_PER_DOUBLING", 1)
    write_demo(tmp_path, 30)
    lines = []
    check_project(tmp_path, lines.append)
    assert "horizon_years" in (tmp_path / "config.yaml").read_text().split("pathomics:")[1]
    assert any("had the event" in line for line in lines)


def test_the_demo_writes_into_no_folder_of_other_things(tmp_path):
    (tmp_path / "clinical.csv").write_text("precious")
    with pytest.raises(HistosurvError, match="not empty"):
        write_demo(tmp_path, 2)


def test_plain_snakemake_runs_in_a_clone(tmp_path):
    for name in ("Snakefile", "config.yaml", "slides.csv", "example", "workflow", "envs"):
        (shutil.copytree if (bundled.ROOT / name).is_dir() else shutil.copy)(
            bundled.ROOT / name, tmp_path / name
        )
    subprocess.run(
        [sys.executable, "-m", "snakemake", "--cores", "1"], cwd=tmp_path, check=True, capture_output=True
    )
    assert slide_table(tmp_path)["status"].tolist() == ["ok"]
    shutil.rmtree(tmp_path / ".snakemake")
    assert "Nothing to do" in histosurv("run", tmp_path).stdout


def test_jobs_under_conda_get_this_histosurv_and_none_of_its_neighbours(tmp_path):
    """A Python without site-packages stands in for the conda environment's."""
    python = tmp_path / "conda env" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    python.chmod(0o755)
    (tmp_path / "my job.py").write_text(
        "from importlib import metadata, util\nfrom histosurv.bundled import ROOT\n"
        "print(ROOT, metadata.version('histosurv'), util.find_spec('numpy'))"
    )
    schedule = Schedule(make_project(tmp_path, "a"), {}, True, in_conda=True)
    schedule.start()
    command = schedule.command(tmp_path / "my job.py")(SimpleNamespace(run=schedule.run.name))
    said = subprocess.check_output(command, shell=True, cwd=tmp_path, env={"CONDA_PREFIX": python.parents[1]})
    schedule.finish(succeeded=True)
    assert said.decode() == f"{bundled.ROOT} {version('histosurv')} None\n"


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout


def add_the_other_rules(project):
    """A small demo has no microarray, training or signature."""
    array = draw_microarray([f"sim-{number:02}" for number in range(1, 15)], [0.3] * 14)
    write_tiff(project / "array.tif", array.pixels)
    array.core_map.to_csv(project / "map.csv", index=False)
    array.write_outlines(project / "array.geojson")
    set_row(project, "array", path="array.tif", stain="CD3", training_labels="array.geojson")
    set_row(project, "array", tma_map="map.csv", tma_orientation="top-left")
    model = {"mpp": 0.5, "max_mpp": 1.0, "patch_px": 64, "architecture": {"stages": 2}}
    trained = {"recipe": "ihc-tissue", "set": {"pretrained": None, "model": model, "steps": 4, "batch": 8}}
    configure(
        project,
        analyses=["til", "ratios", "pathomics"],
        models={"patches": {"HE": "patch-tissue", "CD3": trained}},
        pathomics={"source": "model"},
    )


@pytest.mark.slurm
def test_on_slurm_with_a_cancelled_job_the_results_are_the_local_ones(tmp_path):
    if not (os.environ.get("HISTOSURV_SLURM") and shutil.which("sbatch")):
        pytest.skip("set HISTOSURV_SLURM=1 where jobs may be submitted and see pytest's temporary folder")
    project = tmp_path / "cluster" / "study"
    write_demo(project, int(os.environ.get("HISTOSURV_SLURM_PATIENTS", 2)))
    configure(project, device="cpu", shards=2)
    if not (project / "array-map.csv").exists():
        add_the_other_rules(project)
    # A trained model's card names the project's folder.
    local = shutil.copytree(project, tmp_path / "local" / project.name)
    assert {"train", "dearray", "signature"} <= set(run_here(local))

    # With more threads than the local run's one, training adds up its sums in another order.
    threads = ["--set-threads", "tile=2", "infer=4", "measure=4", "signature=4", "train=1"]
    with subprocess.Popen([*HISTOSURV, "run", project, "--profile", "slurm", *threads]) as running:
        cancelled = None
        while running.poll() is None and not cancelled:
            time.sleep(0.2)
            if list(project.glob("logs/*/infer/*.log")):
                jobs = slurm(
                    "squeue", "--me", "--noheader", "--states=RUNNING", "--format=%i %k %Z"
                ).splitlines()
                cancelled = next(
                    (job.split()[0] for job in jobs if "infer" in job and str(project) in job), None
                )
        assert cancelled
        slurm("scancel", cancelled)
    assert running.returncode == 0
    assert "CANCELLED" in slurm("scontrol", "show", "job", cancelled) + slurm("sacct", "--jobs", cancelled)
    assert stored(project) == stored(local)
