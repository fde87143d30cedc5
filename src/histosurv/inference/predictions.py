"""One model's output on one slide, as files."""

from concurrent.futures import Executor
from pathlib import Path

import numpy as np
import pandas as pd

from histosurv.inference.cells import detect_cells
from histosurv.inference.maps import read_map, write_map
from histosurv.inference.patches import write_patches
from histosurv.inference.regions import map_regions
from histosurv.models.engine import Model
from histosurv.slides.store import Store

CELLS = "cells.parquet"
REGIONS = "regions.zarr"
CONFIDENCE = "confidence.zarr"


def write_predictions(store: Store, model: Model, pool: Executor, folder: Path) -> None:
    model.card.require_scale(store.mpp)
    if model.card.task == "cells":
        cells = detect_cells(store, model, pool)
        cells["confidence"] = cells["score"] / cells.pop("peak")
        for axis, start in zip("xy", store.facts.origin, strict=True):
            cells[axis] = cells[axis] * store.facts.reduction + start
        cells.to_parquet(folder / CELLS, index=False, compression="zstd")
    elif model.card.task == "patches":
        write_patches(store, model, pool, folder)
    else:
        confidence = np.zeros(store.tissue.shape, np.uint8)
        regions = map_regions(store, model, pool, confidence)
        write_map(folder / REGIONS, regions, classes=["", *model.card.classes], cell_um=store.facts.cell_um)
        write_map(folder / CONFIDENCE, confidence)


def read_cells(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / CELLS)


def read_regions(folder: Path) -> dict[str, np.ndarray]:
    """A mask on the map grid for each class that is measured. Not every region model knows necrosis."""
    numbers, attributes = read_map(folder / REGIONS)
    return {
        name: numbers == number
        for number, name in enumerate(attributes["classes"])
        if name in ("tumor", "stroma", "necrosis")
    }
