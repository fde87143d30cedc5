"""On a GPU: one ResNet-18 against a DataLoader and `read_region`, and a store to cells and regions.

Networks are loaded and warmed first, as one job serves many slides. The loop is told where the tissue is and
stores nothing; histosurv finds the tissue, and writes its store and its predictions. Needs neither Snakemake
nor the survival libraries. `--device cpu` only tries the script.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from mosaic import SCANS, write_scan
from openslide import OpenSlide
from peers.resnet import ensure_model
from torch.utils.data import DataLoader, Dataset

from histosurv.annotations.rasterize import Masks
from histosurv.inference.patches import read_patches
from histosurv.inference.predictions import read_cells, read_regions, write_predictions
from histosurv.measures import til
from histosurv.measures.compartments import find_compartments
from histosurv.measures.settings import TilSettings
from histosurv.models.card import find_model, read_card
from histosurv.models.device import Device
from histosurv.models.engine import Model, Precision, load_model
from histosurv.models.network import load_network
from histosurv.slides.store import Store
from histosurv.slides.tiling import tile_slide

_THREADS = len(os.sched_getaffinity(0))
_NOT_ON_A_BARE_MACHINE = {"snakemake", "lifelines", "sksurv"}


class Regions(Dataset):
    """Bytes, as a batch is normalised on the device faster than a tile in a worker."""

    def __init__(self, slide: Path, boxes: np.ndarray, side_px: int) -> None:
        self.slide, self.boxes, self.side_px = slide, boxes, side_px
        self.reader: OpenSlide | None = None

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: int) -> np.ndarray:
        self.reader = self.reader or OpenSlide(self.slide)
        left, top, right, bottom = self.boxes[index].tolist()
        region = np.asarray(self.reader.read_region((left, top), 0, (right - left, bottom - top)))
        pixels = cv2.resize(region, (self.side_px,) * 2, interpolation=cv2.INTER_AREA)
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)


@torch.inference_mode()
def plain_loop(regions: Regions, network: torch.nn.Module, device: Device, batch: int) -> np.ndarray:
    loader = DataLoader(regions, batch, num_workers=_THREADS, pin_memory=device == "cuda")
    logits = torch.cat([network(pixels.to(device, non_blocking=True)) for pixels in loader])
    return logits.float().softmax(1).cpu().numpy()


@contextmanager
def sampling_gpu(device: Device) -> Iterator[list[int]]:
    """Fills the list with the driver's percentage of time in which a kernel ran, ten times a second."""
    samples: list[int] = []
    if device == "cpu":
        yield samples
        return
    which = f"--id=GPU-{torch.cuda.get_device_properties(0).uuid}"
    command = [
        "nvidia-smi",
        which,
        "--query-gpu=utilization.gpu",
        "--format=csv,noheader,nounits",
        "-lms",
        "100",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sampler:
        try:
            yield samples
        finally:
            sampler.terminate()
        samples += [int(word) for word in sampler.communicate()[0].split() if word.isdigit()]


def timed(work: Callable[[], object], given: argparse.Namespace) -> tuple[float, str]:
    """The median seconds, and how busy the GPU was."""
    seconds = []
    with sampling_gpu(given.device) as samples:
        for _ in range(given.repeats):
            start = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - start)
    busy = (
        f"GPU busy {statistics.mean(samples):.0f}% ({len(samples)} samples)" if samples else "GPU not sampled"
    )
    return statistics.median(seconds), busy


def tile(slide: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=slide.parent))
    tile_slide(slide, None, folder, _THREADS)
    return folder


def predict(stored: Path, models: list[Model], pool: Executor) -> Path:
    folder = Path(tempfile.mkdtemp(dir=stored.parent))
    with Store(stored) as store:
        for model in models:
            write_predictions(store, model, pool, folder)
    return folder


def same_model(slide: Path, stored: Path, pool: Executor, given: argparse.Namespace) -> None:
    model, card = load_model(given.model, given.device), read_card(given.model)
    patches = read_patches(predict(stored, [model], pool))
    ours, our_gpu = timed(lambda: predict(tile(slide), [model], pool), given)
    inferring, inferring_gpu = timed(partial(predict, stored, [model], pool), given)

    precision = torch.float16 if given.device == "cuda" else torch.float32
    network = load_network(given.model, card).to(given.device, precision, memory_format=torch.channels_last)
    loop = partial(
        plain_loop, Regions(slide, patches.boxes, card.input_px), network, given.device, given.batch
    )
    same = (loop().argmax(axis=1) == patches.probabilities.argmax(axis=1)).mean()
    plain, plain_gpu = timed(loop, given)

    tiles = len(patches.boxes)
    print(f"  Same model, {tiles} tiles: {plain / ours:.2f}× the loop, and the same class on {same:.1%}")
    print(f"    histosurv {tiles / ours:.0f} tiles/s, {our_gpu}")
    print(f"    from its store {tiles / inferring:.0f} tiles/s, {plain / inferring:.2f}×, {inferring_gpu}")
    print(f"    the loop  {tiles / plain:.0f} tiles/s, {plain_gpu}", flush=True)


def til_density(store: Store, folder: Path) -> float:
    cells, facts, settings = read_cells(folder), store.facts, TilSettings()
    tumor, stroma, *_ = read_regions(folder).values()
    found = find_compartments(store.tissue, tumor, stroma, ~store.tissue, Masks(), facts.cell_um, settings)
    points = cells.loc[cells["class"] == "lymphocyte", ["y", "x"]].to_numpy() - facts.origin[::-1]
    lymphocytes = (points // (facts.cell_px * facts.reduction)).astype(int)
    return float(til.score(til.count(found, lymphocytes, facts.cell_um), settings).get("til_density", np.nan))


def cells_and_regions(stored: Path, names: list[str], pool: Executor, given: argparse.Namespace) -> None:
    def load(precision: Precision | None) -> list[Model]:
        return [load_model(find_model(name), given.device, precision) for name in names]

    store, models = Store(stored), load(None)
    density = til_density(store, predict(stored, models, pool))
    seconds, busy = timed(partial(predict, stored, models, pool), given)
    # With TF32 the reference would round as half precision does.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        reference = til_density(store, predict(stored, load("float32"), pool))
    area_mm2 = store.tissue.sum() * store.facts.cell_um**2 / 1e6
    print(f"  Store to {' and '.join(names)}, {area_mm2:.1f} mm²: {area_mm2 / seconds:.2f} mm²/s, {busy}")
    print(f"    TIL density {density:.1f}, and {reference:.1f} in float32: {density / reference - 1:+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public test data")
    parser.add_argument(
        "model", type=Path, help="where the ResNet-18 is kept; making it downloads its weights"
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--scans", nargs="+", choices=SCANS, default=["20x", "40x"])
    parser.add_argument("--cells", nargs="+", default=["cells"], help="the cell models to time")
    parser.add_argument("--mm2", type=float, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--batch", type=int, default=128, help="of the loop")
    given = parser.parse_args()
    if given.device == "cuda" and not torch.cuda.is_available():
        parser.error("this machine has no CUDA device")
    ensure_model(given.model, given.data)
    name = torch.cuda.get_device_name() if given.device == "cuda" else "no GPU"
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(_THREADS) as pool:
        for scan in given.scans:
            slide = write_scan(Path(scratch) / scan, given.data, scan, given.mm2)
            print(f"{scan}: {name}, {_THREADS} cores", flush=True)
            stored = tile(slide)
            same_model(slide, stored, pool, given)
            for cells in given.cells:
                cells_and_regions(stored, ["tissue", cells], pool, given)
    if imported := _NOT_ON_A_BARE_MACHINE & set(sys.modules):
        sys.exit(f"Tiling and inference imported {', '.join(sorted(imported))}.")


if __name__ == "__main__":
    main()
