"""Timing a whole command, and the memory of all its processes together."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil

HISTOSURV = [sys.executable, "-c", "from histosurv.cli import main; main()"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    output: str


def measure(*command: object) -> Cost:
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    while True:
        with suppress(subprocess.TimeoutExpired):
            output, _ = process.communicate(timeout=0.25)
            break
        with suppress(psutil.NoSuchProcess):
            main = psutil.Process(process.pid)
            peak = max(peak, sum(one.memory_info().rss for one in [main, *main.children(recursive=True)]))
    if process.returncode:
        sys.exit(f"{command} failed:\n{output}")
    return Cost(time.perf_counter() - start, peak / 1e9, output)


def job_costs(project: Path) -> pd.DataFrame:
    """Seconds and megabytes of each stage of the latest run, as Snakemake recorded them."""
    latest = max((project / "logs").iterdir())
    rows = [pd.read_csv(file, sep="\t").assign(stage=file.parent.name) for file in latest.glob("*/*.tsv")]
    return pd.concat(rows).groupby("stage").agg({"s": "sum", "max_rss": "max"})


def one_slide_project(folder: Path, slide: Path) -> Path:
    folder.mkdir()
    (folder / "config.yaml").write_text("device: cpu\n")
    (folder / "slides.csv").write_text(f"slide_id,patient_id,path\nmosaic,mosaic,{slide}\n")
    return folder
