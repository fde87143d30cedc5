"""Optical density, in which stains add up and a hue does not depend on how strong the stain is."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import cv2
import numpy as np

Color = tuple[int, int, int]

SQUARE_CELLS = 512
# A square is at least this many times as wide as its halo, which is work done twice.
_HALOS = 8
SAMPLE_CELLS = 1 << 18


def densities(pixels: np.ndarray, glass: Color) -> list[np.ndarray]:
    """The red, green and blue optical density above that of the glass, as float32 planes."""
    levels = np.arange(1, 257, dtype=np.float32)
    tables = [np.log10(np.float32(level + 1) / levels).clip(min=0) for level in glass]
    return [cv2.LUT(plane, table) for plane, table in zip(cv2.split(pixels), tables, strict=True)]


def in_squares(
    function: Callable[..., np.ndarray], *maps: np.ndarray, halo: int = 0, threads: int = 1
) -> np.ndarray:
    """The mask from a function that looks at most `halo` cells away, made square by square.

    So its floats stay small, and it can pass over glass quickly.
    """
    height, width = maps[0].shape[:2]
    mask = np.zeros((height, width), bool)

    def fill(box: tuple[slice, ...]) -> None:
        wider = tuple(slice(max(span.start - halo, 0), span.stop + halo) for span in box)
        inner = tuple(
            slice(span.start - one.start, span.stop - one.start) for span, one in zip(box, wider, strict=True)
        )
        found = function(*(each[wider] for each in maps))[inner]
        # Pages that are never written take no memory.
        if found.any():
            mask[box] = found

    about = max(SQUARE_CELLS, _HALOS * halo)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, product(_spans(height, about), _spans(width, about))))
    return mask


def _spans(length: int, about: int) -> list[slice]:
    edges = np.linspace(0, length, max(round(length / about), 1) + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


def sample(overview: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
    """Evenly spread cells, from all over or from a mask, as an image of one row."""
    count = overview.shape[0] * overview.shape[1] if where is None else np.count_nonzero(where)
    step = max(math.isqrt(count // SAMPLE_CELLS), 1)
    cells = overview[::step, ::step].reshape(1, -1, 3)
    return cells if where is None else cells.compress(where[::step, ::step].ravel(), axis=1)
