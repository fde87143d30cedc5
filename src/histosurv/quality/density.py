"""Optical density, in which stains add up and a hue does not depend on how strong the stain is."""

import math
from collections.abc import Callable

import cv2
import numpy as np

Color = tuple[int, int, int]

BAND_CELLS = 1 << 20
SAMPLE_CELLS = 1 << 18


def densities(pixels: np.ndarray, glass: Color) -> list[np.ndarray]:
    """The red, green and blue optical density above that of the glass, as float32 planes."""
    levels = np.arange(1, 257, dtype=np.float32)
    tables = [np.log10(np.float32(level + 1) / levels).clip(min=0) for level in glass]
    return [cv2.LUT(plane, table) for plane, table in zip(cv2.split(pixels), tables, strict=True)]


def in_bands(function: Callable[..., np.ndarray], *maps: np.ndarray, halo: int = 0) -> np.ndarray:
    """Apply a function that looks at most `halo` cells away, band by band, so that its floats stay small."""
    height, width = maps[0].shape[:2]
    rows = max(BAND_CELLS // width, 4 * halo, 1)
    bands = []
    for top in range(0, height, rows):
        start = max(top - halo, 0)
        result = function(*(each[start : top + rows + halo] for each in maps))
        bands.append(result[top - start :][:rows])
    return np.concatenate(bands)


def sample(overview: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
    """Evenly spread cells, from all over or from a mask, as an image of one column."""
    count = overview.shape[0] * overview.shape[1] if where is None else np.count_nonzero(where)
    step = max(math.isqrt(count // SAMPLE_CELLS), 1)
    cells = overview[::step, ::step]
    return (cells if where is None else cells[where[::step, ::step]]).reshape(-1, 1, 3)
