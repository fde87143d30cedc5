"""A faded or overstained section, brought to the density of stain that a model expects.

A lymphocyte is known largely by how dark it is, so without this the count follows the stain.
"""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from histosurv.inference.windows import Scene

_GLASS = 245
_DENSITY = np.log(_GLASS / np.arange(256).clip(1, _GLASS))
_SQUARE_CELLS, _MOST_SQUARES = 16, 48
# Tissue nearly always has this share of small, dark nuclei, whatever else it holds.
_DARKEST_SHARE = 0.005
_MOST_GAIN = 3.0


@dataclass(frozen=True)
class _Normalised:
    scene: Scene
    levels: np.ndarray

    def __getattr__(self, name: str) -> object:
        return getattr(self.scene, name)

    def read(self, rows: slice, columns: slice, shrink: int = 1) -> np.ndarray:
        return cv2.LUT(self.scene.read(rows, columns, shrink), self.levels)


def nuclear_density(scene: Scene) -> float | None:
    """The optical density of the darkest nuclei, in red, which eosin and blood let through."""
    places = np.argwhere(scene.tissue[:: _SQUARE_CELLS // 4, :: _SQUARE_CELLS // 4]) // 4
    squares = np.unique(places, axis=0) * _SQUARE_CELLS
    counts = np.zeros(256)
    for top, left in squares[:: max(len(squares) // _MOST_SQUARES, 1)].tolist():
        cells = np.s_[top : top + _SQUARE_CELLS, left : left + _SQUARE_CELLS]
        rows, columns = (
            slice(span.start * scene.cell_px, min(span.stop * scene.cell_px, limit))
            for span, limit in zip(cells, scene.shape, strict=True)
        )
        red = scene.read(rows, columns)[..., 0]
        tissue = scene.tissue[cells].repeat(scene.cell_px, 0).repeat(scene.cell_px, 1)
        counts += np.bincount(red[tissue[: len(red), : red.shape[1]]], minlength=256)
    if not counts.any():
        return None
    return float(_DENSITY[counts.cumsum().searchsorted(_DARKEST_SHARE * counts.sum())])


def normalise_stain(scene: Scene, wanted: float | None) -> Scene:
    found = nuclear_density(scene) if wanted else None
    if not wanted or not found:
        return scene
    gain = np.clip(wanted / found, 1 / _MOST_GAIN, _MOST_GAIN)
    levels = np.where(np.arange(256) < _GLASS, _GLASS * np.exp(-gain * _DENSITY), np.arange(256))
    return cast(Scene, _Normalised(scene, np.rint(levels).astype(np.uint8)))
