"""CPU time and extra memory of the quality maps and the QuPath file, on the largest map grid.

Usage: python benchmarks/quality_speed.py SLIDE, where SLIDE is a small H&E slide at 1 µm/px to repeat.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
import openslide
import pandas as pd

from histosurv.annotations.export import write_qupath
from histosurv.annotations.rasterize import rasterize
from histosurv.annotations.read import read_annotations
from histosurv.annotations.settings import AnnotationSettings
from histosurv.quality.focus import cell_statistics, find_blur
from histosurv.quality.folds import find_folds
from histosurv.quality.ink import find_ink
from histosurv.quality.stain import stain_problem
from histosurv.quality.tissue import find_tissue, glass_color

ROWS, COLUMNS = 6250, 12500
CELLS = 2_000_000


def measured(function: Callable[..., Any], *arguments: Any) -> Any:
    """Tracing slows Python down, so time and memory come from separate calls."""
    start = time.process_time()
    function(*arguments)
    seconds = time.process_time() - start
    tracemalloc.start()
    result = function(*arguments)
    print(f"{function.__name__:18}{seconds:6.2f} s{tracemalloc.get_traced_memory()[1] / 1e6:6.0f} MB")
    tracemalloc.stop()
    return result


def repeated(grid: np.ndarray) -> np.ndarray:
    return np.pad(grid, ((0, ROWS - grid.shape[0]), (0, COLUMNS - grid.shape[1]), (0, 0)), mode="wrap")


def gigapixel_of_tiles(tile: np.ndarray) -> None:
    for _ in range(10**9 // 256**2):
        cell_statistics(tile, 8, 1.0)


def main(path: Path) -> None:
    cv2.setNumThreads(1)
    slide = openslide.OpenSlide(path)
    columns, rows = (side // 8 for side in slide.dimensions)
    pixels = np.array(slide.read_region((0, 0), 0, (columns * 8, rows * 8)).convert("RGB"))
    measured(gigapixel_of_tiles, pixels[1024:1280, 1024:1280].copy())
    overview = repeated(cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA))
    statistics = repeated(cell_statistics(pixels, 8, 1.0))
    glass = measured(glass_color, overview)
    tissue = measured(find_tissue, overview, glass, 8)
    measured(stain_problem, overview, tissue, glass)
    measured(find_ink, overview, glass, 8)
    measured(find_blur, statistics, overview, tissue, 8, 1.0)
    measured(find_folds, statistics, overview, tissue, glass, 8)
    dark = cv2.blur(overview[..., 1], (9, 9)) < 100
    cells = pd.DataFrame(
        np.random.default_rng(0).random((CELLS, 2)) * (COLUMNS, ROWS) * 16, columns=["x", "y"]
    )
    cells["class"] = pd.Categorical.from_codes(np.arange(CELLS) % 3, ["lymphocyte", "tumor", "other"])
    with TemporaryDirectory() as folder:
        file = Path(folder) / "qupath.geojson"
        measured(write_qupath, file, {"tumor": dark, "stroma": tissue & ~dark}, cells, 16, (0, 0))
        print(f"{file.stat().st_size / 1e6:.0f} MB written")
        annotations = measured(read_annotations, file, AnnotationSettings())
    measured(rasterize, annotations, tissue.shape, 16, (0, 0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
