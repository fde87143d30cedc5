"""Write a slide's regions and cells as GeoJSON for QuPath."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from histosurv.annotations.settings import EXPORTED
from histosurv.annotations.trace import count_corners, trace

FORMAT = 1
MAX_VERTICES_PER_REGION = 500_000
MAX_CELLS_PER_CLASS = 200_000
CELLS_PER_OBJECT = 10_000

REGION_COLORS = {
    "tumor": (215, 25, 28),
    "stroma": (44, 123, 182),
    "excluded": (128, 128, 128),
    "border": (0, 0, 0),
    "margin": (255, 208, 0),
    "necrosis": (107, 58, 12),
}
CELL_COLORS = {"lymphocyte": (0, 200, 83), "tumor": (215, 25, 28)}
OTHER_CELL_COLOR = (255, 200, 0)

Feature = dict[str, Any]


def write_qupath(
    path: Path, regions: dict[str, np.ndarray], cells: pd.DataFrame, cell_px: float, origin: tuple[int, int]
) -> None:
    """Write maps that start at the slide's bounds `origin`, and cells placed on the whole of level 0.

    QuPath counts from the bounds, so the cells are moved and the maps are not.
    """
    features = [_region(name, regions[name], cell_px) for name in sorted(regions) if regions[name].any()]
    points = cells[["x", "y"]].to_numpy(np.float64) - origin
    for name, rows in sorted(cells.groupby("class", observed=True).indices.items()):
        features.extend(_cells(str(name), points[rows]))
    collection = {"type": "FeatureCollection", "histosurv_format": FORMAT, "features": features}
    path.write_text(json.dumps(collection, separators=(",", ":"), allow_nan=False), encoding="ascii")


def _region(name: str, mask: np.ndarray, cell_px: float) -> Feature:
    # The middle cell of a block stands for it, which favours neither side of an edge.
    step, coarse = 1, np.ascontiguousarray(mask, dtype=bool)
    while count_corners(coarse) > MAX_VERTICES_PER_REGION:
        step += 2
        coarse = np.ascontiguousarray(mask[step // 2 :: step, step // 2 :: step], dtype=bool)
    corners, polygons = trace(coarse)
    vertices = (np.minimum(corners * step, mask.shape[::-1]) * cell_px).round(2)
    geometry = {
        "type": "MultiPolygon",
        "coordinates": [[vertices[ring].tolist() for ring in polygon] for polygon in polygons],
    }
    remark = f"{name}, {step} times coarser than measured" if step > 1 else None
    return _feature("annotation", geometry, EXPORTED[name], REGION_COLORS[name], remark)


def _cells(name: str, points: np.ndarray) -> Iterator[Feature]:
    """Strips of points, so that QuPath draws only those in view."""
    step = math.ceil(len(points) / MAX_CELLS_PER_CLASS)
    shown = np.rint(points[np.lexsort(points.T)][::step]).astype(np.int64)
    remark = f"1 in {step} of {len(points)} cells" if step > 1 else None
    for start in range(0, len(shown), CELLS_PER_OBJECT):
        geometry = {"type": "MultiPoint", "coordinates": shown[start : start + CELLS_PER_OBJECT].tolist()}
        color = CELL_COLORS.get(name, OTHER_CELL_COLOR)
        yield _feature("detection", geometry, f"histosurv {name} cells", color, remark)


def _feature(
    kind: str, geometry: dict[str, Any], class_name: str, color: tuple[int, int, int], remark: str | None
) -> Feature:
    properties = {"objectType": kind, "classification": {"name": class_name, "color": color}}
    return {
        "type": "Feature",
        "geometry": geometry,
        "properties": properties | ({"name": remark} if remark else {}),
    }
