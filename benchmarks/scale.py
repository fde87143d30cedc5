"""Cohorts of thousands of slides, and one slide of 20 gigapixels."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from measuring import HISTOSURV, job_costs, measure, one_slide_project
from mosaic import square_layout, write_mosaic


def cohort(template: Path, slide: Path, size: int) -> None:
    """Every slide is a link to one 0.23 mm² mosaic, and gets links to its store and predictions."""
    project = template.with_name(f"cohort-{size}")
    rows = ["slide_id,patient_id,path"]
    for number in range(size):
        (project / "scans" / str(number)).mkdir(parents=True)
        os.link(slide, project / "scans" / str(number) / slide.name)
        rows.append(f"s{number},p{number // 2},scans/{number}/{slide.name}")
    (project / "slides.csv").write_text("\n".join(rows))
    shutil.copy(template / "config.yaml", project)
    planning = measure(*HISTOSURV, "run", project, "--dry-run")
    for number in range(size):
        for kind in ("tiles", "predictions"):
            shutil.copytree(
                template / "results" / kind / "mosaic",
                project / "results" / kind / f"s{number}",
                copy_function=os.link,
            )
    measuring = measure(*HISTOSURV, "run", project)
    seconds = job_costs(project)["s"].round(1).to_dict()
    idle = measure(*HISTOSURV, "run", project)
    print(f"{size} slides: dry run {planning.seconds:.1f} s; nothing to do {idle.seconds:.1f} s")
    print(
        f"  from stored predictions {measuring.seconds:.0f} s, {measuring.gigabytes:.2f} GB: {seconds}",
        flush=True,
    )
    shutil.rmtree(project)


def giant(scratch: Path, data: Path) -> None:
    """200,160 × 100,320 pixels, with 8 mm² of tissue at each end."""
    tissue = np.zeros((209, 417), bool)
    tissue[2:14, 2:14] = tissue[-14:-2, -14:-2] = True
    project = one_slide_project(scratch / "giant", write_mosaic(scratch / "giant.svs", data, tissue))
    measure(*HISTOSURV, "run", project)
    print(
        "20 gigapixels:",
        job_costs(project).rename(columns={"s": "seconds", "max_rss": "MB"}).round(),
        sep="\n",
    )
    print("  files:", sum(path.is_file() for path in (project / "results").glob("*/mosaic/**/*")), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public test data")
    parser.add_argument("--slides", type=int, nargs="*", default=[500, 5000])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        giant(scratch, given.data)
        slide = write_mosaic(scratch / "small.svs", given.data, square_layout(0.2)[2:-2, 2:-2])
        template = one_slide_project(scratch / "template", slide)
        measure(*HISTOSURV, "run", template)
        for size in given.slides:
            cohort(template, slide, size)


if __name__ == "__main__":
    main()
