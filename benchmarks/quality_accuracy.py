"""How much clean tissue the quality maps flag, and how much of a simulated artefact they find.

Usage: python benchmarks/quality_accuracy.py DATA, where DATA holds labelled/, slides/ and tma/.
No image of a test split is read.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import openslide
import pandas as pd

from histosurv.quality.focus import cell_statistics, find_blur
from histosurv.quality.folds import find_folds
from histosurv.quality.ink import find_ink
from histosurv.quality.stain import stain_problem
from histosurv.quality.tissue import find_tissue, glass_color

SLIDES = {"cmu-1-small-region.svs": 0.499, "tcga-cr-7395-01a-01-ts1.svs": 1.0}
INKS = {"green": (40, 140, 90), "blue": (40, 90, 190), "black": (35, 35, 38)}
DEFOCUS_UM = (1, 2, 3, 5, 8)
# Every image is measured as it is, and every so many with simulated artefacts too.
SIMULATE_EVERY = 4


def read(path: Path) -> np.ndarray:
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def images(data: Path) -> Iterator[tuple[str, np.ndarray, float]]:
    for name in ("brca-m2c", "consep", "bcss", "ocelot", "ebhi"):
        folder = data / "labelled" / name
        for row in pd.read_csv(folder / "index.csv").query("split != 'test'").itertuples():
            yield name, read(folder / row.image), row.mpp
    folder = data / "labelled" / "kather2016"
    index = pd.read_csv(folder / "index.csv").query("split != 'test' and label != 'background'")
    for (label, _), group in index.groupby(["label", "patient"]):
        if (side := min(int(len(group) ** 0.5), 8)) >= 3:
            tiles = np.array([read(folder / image) for image in group.image[: side**2]])
            rows = [np.hstack(row) for row in tiles.reshape(side, side, 150, 150, 3)]
            yield f"kather {label}", np.vstack(rows), 0.495
    for name, mpp in SLIDES.items():
        slide = openslide.OpenSlide(data / "slides" / name)
        yield name[:4], np.array(slide.read_region((0, 0), 0, slide.dimensions).convert("RGB")), mpp


def on_grid(pixels: np.ndarray, mpp: float) -> tuple[np.ndarray, np.ndarray, float]:
    """The overview, the statistics and the side of a cell in µm."""
    cell_px = 2 ** round(np.log2(8 / mpp))
    rows, columns = pixels.shape[0] // cell_px, pixels.shape[1] // cell_px
    whole = pixels[: rows * cell_px, : columns * cell_px]
    overview = cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
    return overview, cell_statistics(whole, cell_px, mpp), cell_px * mpp


def defocused(pixels: np.ndarray, sigma_px: float, rng: np.random.Generator) -> np.ndarray:
    """Gaussian blur, then a camera's noise and JPEG. Only green is read for focus."""
    green = cv2.GaussianBlur(pixels[..., 1].astype(np.float32), (0, 0), sigma_px)
    green += 1.5 * rng.standard_normal(green.shape, np.float32)
    jpeg = cv2.imencode(".jpg", cv2.convertScaleAbs(green), [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


def band(shape: tuple[int, ...], width: float, rng: np.random.Generator) -> np.ndarray:
    y, x = np.indices(shape) - np.array(shape)[:, None, None] / 2
    angle = rng.uniform(0, np.pi)
    return np.abs(x * np.cos(angle) + y * np.sin(angle)) < width / 2


def covered(overview: np.ndarray, where: np.ndarray, layer: np.ndarray, glass: tuple[int, ...]) -> np.ndarray:
    """Light passes through both, so their densities add."""
    return np.where(where[..., None], overview * np.minimum(layer / np.array(glass), 1), overview).astype(
        np.uint8
    )


def measure(pixels: np.ndarray, mpp: float, simulate: bool, rng: np.random.Generator) -> Iterator[tuple]:
    """Rows of (what, cells found, cells in all)."""
    overview, statistics, cell_um = on_grid(pixels, mpp)
    glass = glass_color(overview)
    tissue = find_tissue(overview, glass, cell_um)
    yield "tissue", tissue.sum(), tissue.size
    yield "not H&E", stain_problem(overview, tissue, glass) is not None, 1
    yield "ink", (find_ink(overview, glass, cell_um) & tissue).sum(), tissue.sum()
    yield "blur", find_blur(statistics, overview, tissue, cell_um, mpp).sum(), tissue.sum()
    yield "fold", find_folds(statistics, overview, tissue, glass, cell_um).sum(), tissue.sum()
    if not simulate:
        return
    for sigma_um in DEFOCUS_UM:
        soft, soft_statistics, _ = on_grid(defocused(pixels, sigma_um / mpp, rng), mpp)
        yield (
            f"defocus {sigma_um}",
            find_blur(soft_statistics, soft, tissue, cell_um, mpp).sum(),
            tissue.sum(),
        )
    for name, color in INKS.items():
        where = band(tissue.shape, 150 / cell_um, rng) & tissue
        inked = covered(overview, where, np.array(color), glass)
        yield f"{name} ink", (find_ink(inked, glass, cell_um) & where).sum(), where.sum()
    if min(tissue.shape) * cell_um >= 700:
        for width_um in (60, 120, 240):
            where = band(tissue.shape, width_um / cell_um, rng) & tissue
            folded = covered(overview, where, np.roll(overview, (9, 9), (0, 1)), glass)
            found = find_folds(statistics, folded, tissue, glass, cell_um)
            yield f"fold {width_um}", (found & where).sum(), where.sum()


def microarrays(data: Path) -> None:
    """Pale and DAB-stained cores, from overviews coarser than the map grid."""
    hits, refused = [], []
    for name, cores in pd.read_csv(data / "tma" / "cores.csv").groupby("image"):
        overview = read(data / "tma" / str(name))
        glass = glass_color(overview)
        tissue = find_tissue(overview, glass, 25)
        near = cv2.blur(tissue.astype(np.float32), (21, 21))
        hits.extend(near[cores.y.astype(int), cores.x.astype(int)] > 0.1)
        refused.append(stain_problem(overview, tissue, glass) is not None)
    print(f"IHC: tissue at {sum(hits)} of {len(hits)} cores; {sum(refused)} of {len(refused)} arrays not H&E")


def main(data: Path) -> None:
    rng = np.random.default_rng(0)
    rows = []
    for number, (name, pixels, mpp) in enumerate(images(data)):
        simulate = number % SIMULATE_EVERY == 0 or name in ("cmu-", "tcga")
        rows.extend((name, *row) for row in measure(pixels, mpp, simulate, rng))
    table = pd.DataFrame(rows, columns=["set", "what", "found", "all"]).astype({"found": int})
    sums = pd.concat([table, table.assign(set="all")]).groupby(["set", "what"], sort=False).sum()
    shares = (100 * sums["found"] / sums["all"]).unstack(sort=False)
    shares.insert(0, "images", sums["all"].xs("not H&E", level="what"))
    print(shares.round(2).to_string())
    microarrays(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
