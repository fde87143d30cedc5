"""`histosurv run` against the plain way, on 20× and 40× mosaics, and the size of the stores."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd
from measuring import HISTOSURV, job_costs, measure, one_slide_project
from mosaic import square_layout, write_mosaic


def compare(slide: Path, repeats: int) -> None:
    ours, plain = [], []
    for repeat in range(repeats):
        project = one_slide_project(slide.with_name(f"{slide.stem}-{repeat}"), slide)
        ours.append(measure(*HISTOSURV, "run", project).seconds)
        baseline = measure(sys.executable, Path(__file__).with_name("plain_way.py"), slide)
        plain.append(baseline.seconds)
    row = pd.read_parquet(project / "results" / "cohort" / "slides.parquet").iloc[0]
    rate, plain_rate = (row["tissue_mm2"] / statistics.median(seconds) for seconds in (ours, plain))
    stored = sum(path.stat().st_size for path in (project / "results" / "tiles").rglob("*") if path.is_file())
    print(f"{slide.stem}: {row['tissue_mm2']:.1f} mm² of tissue")
    print(f"  histosurv {rate:.2f} mm²/s, the plain way {plain_rate:.2f} mm²/s: {rate / plain_rate:.2f}×")
    print(f"  TIL density {row['til_density']:.0f} and {float(baseline.output):.0f} per mm²")
    print(f"  store {stored / slide.stat().st_size:.2f}× the slide's {slide.stat().st_size / 1e6:.0f} MB")
    print("  seconds:", job_costs(project)["s"].round(1).to_dict(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public test data")
    parser.add_argument("--mm2", type=float, default=50)
    parser.add_argument("--repeats", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for zoom in (1, 2):
            slide = write_mosaic(
                Path(scratch) / f"{20 * zoom}x.svs", given.data, square_layout(given.mm2), zoom
            )
            compare(slide, given.repeats)


if __name__ == "__main__":
    main()
