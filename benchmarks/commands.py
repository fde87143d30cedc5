"""Every everyday command, through the command line, on a small input and on one ten times its size.

published_methods.py times `pretrain`, `self-train`, `label-fractions` and `evaluate-masks`, and
field_grades.py the training of `train-grades`. The seconds of a stage's jobs are summed, though they overlap.
"""

import argparse
import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from measuring import HISTOSURV, job_costs, measure
from mosaic import square_layout, write_mosaic
from survival_simulation import cohort

Row = tuple[str, str, float, float]
"""What was run, on what, its seconds and its gigabytes."""

_OUTCOME = "--time time --event event"
_PROJECT = """\
device: cpu
analyses: [til, ratios, pathomics]
pathomics: {source: model}
grades: {field_um: 200}
clinical: {path: clinical.csv, time: time, event: event}
survival: {markers: [til_score]}
"""
_PITCH_PX = 60


def timed(name: str, size: str, words: str) -> Row:
    cost = measure(*HISTOSURV, *shlex.split(words))
    return name, size, cost.seconds, cost.gigabytes


def write_patients(path: Path, patients: int) -> list[str]:
    table, outcomes = cohort(patients, 6, [0.5, -0.5, 0.3], 0)
    table.assign(time=outcomes.time, event=outcomes.event * 1).to_csv(path, index_label="patient_id")
    return list(table.index)


def write_subset(folder: Path, dataset: Path, images: int) -> None:
    """A dataset with up to this many of the training images of `dataset` in each of its splits."""
    folder.mkdir()
    index = pd.read_csv(dataset / "index.csv").query("split == 'train'").sample(frac=1, random_state=0)
    index = index.drop(columns="patient").head(3 * images)
    index["split"] = np.resize(["test", "train", "validation"], len(index))
    index.to_csv(folder / "index.csv", index=False)
    for path in dataset.iterdir():
        if path.name == "points.csv":
            points = pd.read_csv(path)
            points[points["image"].isin(index["image"])].to_csv(folder / path.name, index=False)
        elif path.name != "index.csv":
            (folder / path.name).symlink_to(path)


def planning(data: Path, scale: int) -> Iterator[Row]:
    size, slide = f"{100 * scale} slides", write_mosaic(Path("slide.svs"), data, np.ones((2, 2), bool))
    Path("scans").mkdir()
    for patient in write_patients(Path("clinical.csv"), 100 * scale):
        os.link(slide, f"scans/{patient}.svs")
    yield timed("init", size, "init study --slides scans --clinical clinical.csv")
    yield timed("check", size, "check study")
    yield timed("run --dry-run", size, "run study --dry-run --quiet")


def project(data: Path, scale: int) -> Iterator[Row]:
    """Each slide is another mosaic of 0.23 mm²."""
    size, sheet = f"{3 * scale} slides", ["slide_id,patient_id,path"]
    for seed, name in enumerate(write_patients(Path("clinical.csv"), 3 * scale)):
        write_mosaic(Path(f"{name}.svs"), data, square_layout(0.2)[1:-1, 1:-1], seed=seed)
        sheet.append(f"{name},{name},{name}.svs")
    Path("slides.csv").write_text("\n".join(sheet))
    Path("config.yaml").write_text(_PROJECT)
    yield timed("run, all analyses", size, "run .")
    for stage, cost in job_costs(Path()).iterrows():
        yield f"  its {stage} jobs", size, cost["s"], cost["max_rss"] / 1000
    yield timed("run, nothing to do", size, "run .")
    yield timed("status", size, "status .")
    yield timed("export-fields", size, "export-fields . --out fields")


def survival(data: Path, scale: int) -> Iterator[Row]:
    size, ids = f"{200 * scale} patients", write_patients(Path("table.csv"), 200 * scale)
    roles = "--markers f_0,f_1,f_3,f_4 --covariates f_2,f_5"
    yield timed("survival", size, f"survival table.csv --out fitted {_OUTCOME} {roles}")
    yield timed("predict", size, "predict fitted/model.json table.csv --out predicted.csv")
    table = pd.read_csv("table.csv")
    table.assign(patient_id="new-" + table["patient_id"]).to_csv("new.csv", index=False)
    yield timed("predict, validating", size, f"predict fitted/model.json new.csv --out judged {_OUTCOME}")
    probability = np.random.default_rng(0).random(250 * len(ids)).round(3)
    patches = pd.DataFrame({"patient_id": np.repeat(ids, 250), "probability": probability})
    patches.to_csv("patches.csv", index=False)
    yield timed("pathomics", f"{len(patches)} patches", "pathomics patches.csv --out features.csv")


def dearray(data: Path, scale: int) -> Iterator[Row]:
    rows, columns = (5, 8) if scale == 1 else (16, 25)
    picture = np.full(((rows + 1) * _PITCH_PX, (columns + 1) * _PITCH_PX, 3), 243, np.uint8)
    centres = (np.argwhere(np.ones((columns, rows))) + 1) * _PITCH_PX
    for centre in (centres + np.random.default_rng(0).integers(-3, 4, centres.shape)).tolist():
        cv2.circle(picture, centre, _PITCH_PX // 3, (190, 130, 210), cv2.FILLED)
    cv2.imwrite("array.png", picture)
    Path("map.csv").write_text("\n".join(",".join(f"P{r}-{c}" for c in range(columns)) for r in range(rows)))
    words = "dearray array.png --out cores.csv --map map.csv --orientation top-left"
    yield timed("dearray", f"{rows * columns} cores", words)


def models(data: Path, scale: int) -> Iterator[Row]:
    sets = {"cells": ("brca-m2c", 3), "tissue": ("ocelot", 3), "patch-tissue": ("kather2016", 90)}
    for model, (name, images) in sets.items():
        write_subset(Path(name), data / "data" / "labelled" / name, images * scale)
        yield timed(f"evaluate {model}", f"{images * scale} images", f"evaluate {model} {name}")
    yield timed("compare", f"{90 * scale} images", "compare kather2016 --models patch-tissue --out compared")
    yield timed("consistency", f"{2 * scale} fields", f"consistency cells brca-m2c --fields {2 * scale}")


def training(data: Path, scale: int) -> Iterator[Row]:
    write_subset(Path("labelled"), data / "data" / "labelled" / "brca-m2c", 3)
    words = f"train adapt-cells --data labelled --out adapted --steps {4 * scale} --set checks=1"
    yield timed("train adapt-cells", f"{4 * scale} steps", words)


GROUPS = {group.__name__: group for group in (planning, project, survival, dearray, models, training)}


def run_group(name: str, data: Path, scale: int) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        return list(GROUPS[name](data, scale))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public test data")
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    given = parser.parse_args()
    print(f"--help: {min(timed('', '', '--help')[2] for _ in range(3)):.2f} s")
    print(f"{'':24}{'Small input':>16}{'s':>7}{'GB':>6}{'Ten times: s':>15}{'GB':>6}", flush=True)
    for group in given.groups:
        small, large = (run_group(group, given.data.absolute(), scale) for scale in (1, 10))
        for (name, size, seconds, memory), (*_, longer, more) in zip(small, large, strict=True):
            print(f"{name:24}{size:>16}{seconds:7.1f}{memory:6.2f}{longer:15.1f}{more:6.2f}", flush=True)


if __name__ == "__main__":
    main()
