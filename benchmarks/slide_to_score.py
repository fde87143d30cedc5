"""`histosurv run` against two plain ways, on mosaics of real tiles, and the size of the stores."""

import argparse
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import HISTOSURV, job_costs, measure, one_slide_project
from mosaic import SCANS, write_scan

from histosurv.cores import usable_cores
from histosurv.models.card import find_model
from histosurv.models.engine import load_model

_TILE_PX, _BATCH, _BATCHES = 256, 8, 10


def full_network_rate(path: Path) -> float:
    """mm²/s of OpenSlide into one whole ResNet-18 U-Net in eager float32: a sample, with no halo."""
    import torch
    from openslide import OpenSlide
    from segmentation_models_pytorch import Unet

    slide, network = OpenSlide(path), Unet("resnet18", encoder_weights=None, classes=4).eval()
    side = round(_TILE_PX * 0.5 / float(slide.properties["openslide.mpp-x"]))

    def run(row: int) -> float:
        start = time.perf_counter()
        corners = [((4 + column) * side, (4 + row) * side) for column in range(_BATCH)]
        tiles = [
            slide.read_region(at, 0, (side, side)).convert("RGB").resize((_TILE_PX,) * 2) for at in corners
        ]
        with torch.inference_mode():
            network(torch.from_numpy(np.stack(tiles)).permute(0, 3, 1, 2) / 255)
        return time.perf_counter() - start

    return _BATCH * (_TILE_PX * 0.5 / 1000) ** 2 / statistics.median(map(run, range(_BATCHES)))


def bare_network_rate(name: str) -> float:
    """mm²/s of a network alone, on all cores, with no halo and nothing to decode."""
    model, cores = load_model(find_model(name), "cpu"), usable_cores()
    pixels = np.random.default_rng(0).integers(0, 256, (model.window_px, model.window_px, 3), np.uint8)
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(model.forward, [pixels] * cores))
        start = time.perf_counter()
        windows = len(list(pool.map(model.forward, [pixels] * 4 * cores)))
    return windows * (model.window_px * model.card.mpp / 1000) ** 2 / (time.perf_counter() - start)


def run_ours(slide: Path, cells: str, repeats: int, full_rate: float) -> pd.Series:
    seconds = []
    for repeat in range(repeats):
        project = one_slide_project(slide.with_name(f"{cells}-{repeat}"), slide)
        (project / "config.yaml").write_text(f"device: cpu\nmodels: {{cells: {cells}}}\n")
        seconds.append(measure(*HISTOSURV, "run", project).seconds)
    row = pd.read_parquet(project / "results" / "cohort" / "slides.parquet").iloc[0]
    rate = row["tissue_mm2"] / statistics.median(seconds)
    stored = sum(path.stat().st_size for path in (project / "results" / "tiles").rglob("*") if path.is_file())
    print(f"  {cells}: {row['tissue_mm2']:.1f} mm² at {rate:.2f} mm²/s, {rate / full_rate:.1f}× the U-Net")
    print(f"    TIL density {row['til_density']:.0f}; store {stored / slide.stat().st_size:.2f}× the slide")
    print(f"    {seconds[-1]:.1f} s:", job_costs(project)["s"].round(1).to_dict(), flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public test data")
    parser.add_argument("--scans", nargs="+", choices=SCANS, default=list(SCANS))
    parser.add_argument("--cells", nargs="+", default=["cells"], help="the cell models to time")
    parser.add_argument("--mm2", type=float, default=50)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--same-networks", action="store_true", help="also time plain_way.py")
    given = parser.parse_args()
    for name in ["tissue", *given.cells]:
        print(f"The network of {name} alone: {bare_network_rate(name):.2f} mm²/s")
    with tempfile.TemporaryDirectory() as scratch:
        for scan in given.scans:
            slide = write_scan(Path(scratch) / scan, given.data, scan, given.mm2)
            full_rate = full_network_rate(slide)
            print(f"{scan}: OpenSlide into a ResNet-18 U-Net, {full_rate:.2f} mm²/s")
            rows = [run_ours(slide, cells, given.repeats, full_rate) for cells in given.cells]
            if given.same_networks:
                plain = measure(sys.executable, Path(__file__).with_name("plain_way.py"), slide)
                rate = rows[0]["tissue_mm2"] / plain.seconds
                print(f"  The same networks, plainly: {rate:.2f} mm²/s, density {float(plain.output):.0f}")


if __name__ == "__main__":
    main()
