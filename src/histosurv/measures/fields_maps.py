"""A whole slide's cell density map, and its fields coloured by grade."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import simplejpeg

from histosurv.inference.cell_map import cell_points, draw_cell_map
from histosurv.measures.overlay import map_fit
from histosurv.measures.palette import CELL_MAP, GRADE_COLORS, GRADE_MAP
from histosurv.slides.store import Store

# Nuclei cover so little of a section that its map would be too dark to read.
_GAIN = 3
_EDGE = (90, 90, 90)


def write_field_maps(
    store: Store, cells: pd.DataFrame, boxes: np.ndarray, grades: Sequence[str], folder: Path
) -> None:
    """Both have the same size, and cover what the overlay covers."""
    facts, ground = store.facts, store.preview()
    extent = np.array(ground.shape[1::-1]) * facts.preview_px * facts.reduction
    fit = map_fit(ground, facts.preview_px * facts.mpp)
    width, height = (max(round(side * fit), 1) for side in ground.shape[1::-1])
    whole = np.concatenate([facts.origin, facts.origin + extent])
    corners = (boxes.reshape(-1, 2, 2) - facts.origin) / extent * (width, height)
    ground = cv2.resize(ground, (width, height), interpolation=cv2.INTER_AREA)
    pictures = {
        CELL_MAP: draw_cell_map(cell_points(cells), whole, (width, height), facts.slide_mpp, _GAIN),
        GRADE_MAP: _draw_grades(ground, corners.round().astype(int), grades),
    }
    for name, picture in pictures.items():
        (folder / name).write_bytes(simplejpeg.encode_jpeg(picture, 80))


def _draw_grades(ground: np.ndarray, corners: np.ndarray, grades: Sequence[str]) -> np.ndarray:
    grey = cv2.cvtColor(cv2.cvtColor(ground, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    painted = grey.copy()
    for (first, last), grade in zip(corners.tolist(), grades, strict=True):
        if grade:
            cv2.rectangle(painted, first, last, GRADE_COLORS[grade], cv2.FILLED)
    picture = cv2.addWeighted(grey, 0.4, painted, 0.6, 0)
    for first, last in corners.tolist():
        cv2.rectangle(picture, first, last, _EDGE)
    return picture
