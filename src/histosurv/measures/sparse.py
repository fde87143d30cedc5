"""Most of a scan can be glass. These let the work on a map follow the cells that are set."""

from collections.abc import Iterator

import numpy as np

Box = tuple[slice, slice]


def islands(mask: np.ndarray, margin: int) -> Iterator[Box]:
    """Boxes that do not overlap, and hold each set cell with `margin` cells around it, or the map's edge."""
    for rows in _runs(mask, 0, margin):
        for columns in _runs(mask[rows], 1, margin):
            yield rows, columns


def _runs(mask: np.ndarray, axis: int, margin: int) -> Iterator[slice]:
    places = np.flatnonzero(mask.any(axis=1 - axis))
    if len(places):
        for run in np.split(places, np.flatnonzero(np.diff(places) > 2 * margin + 1) + 1):
            yield slice(max(int(run[0]) - margin, 0), min(int(run[-1]) + margin + 1, mask.shape[axis]))


def block_counts(mask: np.ndarray, side: int) -> np.ndarray:
    """How many cells are set in each square block, counted from the top left corner."""
    lefts = np.arange(0, mask.shape[1], side)
    counts = np.zeros((-(-len(mask) // side), len(lefts)), np.int64)
    for row in np.unique(np.flatnonzero(mask.any(axis=1)) // side):
        counts[row] = np.add.reduceat(mask[row * side : (row + 1) * side].sum(axis=0, dtype=np.int32), lefts)
    return counts
