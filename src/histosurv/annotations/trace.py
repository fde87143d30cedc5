"""Turn a mask into valid polygons that follow the edges of its cells."""

import cv2
import numpy as np

# Where two cells touch only at a corner, their ring would touch itself, which is not a valid polygon.
# It is opened by this share of a cell.
PINCH_GAP = 1 / 64


def count_corners(mask: np.ndarray) -> int:
    """How many vertices `trace` would give."""
    turns = np.diff(np.diff(np.pad(_squeezed(mask)[0], 1).view(np.int8), axis=0), axis=1)
    return int(np.abs(turns, out=turns).sum(dtype=np.int64))


def trace(mask: np.ndarray) -> tuple[np.ndarray, list[list[np.ndarray]]]:
    """The corners (x, y in cells), and each polygon's shell and holes as closed rings of their indices."""
    box, rows, columns = _squeezed(mask)
    if not box.size:
        return np.empty((0, 2)), []
    # OpenCV follows the centres of border pixels. At twice the size, each of those names a corner of a cell.
    doubled = cv2.resize(box.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    x, y = (np.concatenate(contours)[:, 0].T + 1) // 2
    corners = np.column_stack([columns[x], rows[y]])
    sizes = np.array([len(contour) for contour in contours])
    distinct = (corners != corners[_following(sizes)]).any(axis=1)
    corners, sizes = corners[distinct], np.add.reduceat(distinct.astype(int), sizes.cumsum() - sizes)
    following = _following(sizes)
    ends = sizes.cumsum()
    rings = [np.r_[start:end, start] for start, end in zip(ends - sizes, ends, strict=True)]
    parents = tree[0, :, 3].tolist()
    polygons = {index: [rings[index]] for index, parent in enumerate(parents) if parent < 0}
    for ring, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            polygons[parent].append(ring)
    return _unpinched(corners, following), list(polygons.values())


def _squeezed(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mask with each run of empty rows or columns cut to one, and where its rows and columns start."""
    filled = (np.pad(mask.any(axis=axis), 1) for axis in (1, 0))
    rows, columns = (np.flatnonzero(one[1:] | one[:-1]) for one in filled)
    return mask.take(rows[:-1], axis=0).take(columns[:-1], axis=1), rows, columns


def _following(sizes: np.ndarray) -> np.ndarray:
    following = np.arange(1, sizes.sum() + 1)
    following[sizes.cumsum() - 1] -= sizes
    return following


def _unpinched(corners: np.ndarray, following: np.ndarray) -> np.ndarray:
    _, place, visits = np.unique(corners @ (1, 1 << 32), return_inverse=True, return_counts=True)
    leaving = np.sign(corners[following] - corners)
    arriving = np.empty_like(leaving)
    arriving[following] = leaving
    return corners + PINCH_GAP * (leaving - arriving) * (visits[place] > 1)[:, None]
