"""Find folds: straight bands with two or three times the density of the tissue on both sides, and its hue.

Darkness alone would take lymphocytes and blood. But those change the hue, and a second layer does not.
"""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from histosurv.quality.density import Color, densities, in_squares, sample
from histosurv.quality.shapes import closed, eroded

STEP_UM = 24
LENGTH_UM = 500
FLANKS_UM = (72, 144, 240)
DIRECTIONS = 16
MIN_RATIO, MAX_RATIO = 1.6, 3.2
MIN_DENSITY, GAP_DENSITY = 0.25, 0.06
MAX_HUE_SHIFT = 0.05
# A fold is also darker than most of its slide, unlike a strand of collagen in fat.
USUAL_PERCENTILE, MIN_OVER_USUAL = 75, 1.25


def find_folds(
    statistics: np.ndarray,
    overview: np.ndarray,
    tissue: np.ndarray,
    glass: Color,
    cell_um: float,
    threads: int = 1,
) -> np.ndarray:
    """The tissue that lies in more than one layer. The overview shows that; `statistics` adds nothing."""
    factor = max(round(STEP_UM / cell_um), 1)
    rows, columns = (side // factor for side in tissue.shape)
    folds = np.zeros(tissue.shape, bool)
    if min(rows, columns) == 0:
        return folds
    whole = np.s_[: rows * factor, : columns * factor]
    coarse = cv2.resize(overview[whole], (columns, rows), interpolation=cv2.INTER_AREA)
    solid = cv2.resize(tissue[whole].view(np.uint8), (columns, rows), interpolation=cv2.INTER_AREA) > 0
    if not solid.any():
        return folds
    floor = MIN_OVER_USUAL * float(
        np.percentile(densities(sample(coarse, solid), glass)[1], USUAL_PERCENTILE)
    )
    step_um = factor * cell_um
    bands = partial(_bands, glass=glass, floor=max(floor, MIN_DENSITY), step_um=step_um)
    halo = round((LENGTH_UM + max(FLANKS_UM)) / step_um) + 3
    found = in_squares(bands, coarse, solid, halo=halo, threads=threads)
    for row in np.flatnonzero(found.any(axis=1)).tolist():
        cells = np.s_[row * factor : (row + 1) * factor, whole[1]]
        folds[cells] = tissue[cells] & found[row].repeat(factor)
    return folds


def _bands(coarse: np.ndarray, solid: np.ndarray, glass: Color, floor: float, step_um: float) -> np.ndarray:
    if not solid.any():
        return solid
    margin = round((LENGTH_UM / 2 + max(FLANKS_UM)) / step_um) + 2
    # Glass is NaN, so that a dark edge of the tissue, such as epidermis, has no flank on that side.
    planes = np.stack(densities(coarse, glass))
    planes[:, ~eroded(solid, 3) | (planes[1] < GAP_DENSITY)] = np.nan
    planes = np.pad(planes, ((0, 0), (margin, margin), (margin, margin)), constant_values=np.nan)
    green = np.nan_to_num(planes[1])
    found = np.zeros(green.size, bool)
    dark = np.flatnonzero(green >= floor)
    for line, flanks in _directions(step_um, green.shape[1]):
        # A few cells of the line first: that leaves few places to look at in full.
        centres = dark[_darker_along(green.ravel(), dark, line[2::4], floor)]
        for flank in flanks:
            found[_folded(planes.reshape(3, -1), centres[:, None] + line, flank, floor)] = True
    return closed(found.reshape(green.shape), 3)[margin:-margin, margin:-margin]


def _directions(step_um: float, columns: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each direction, the flat offsets of the cells along a line, and those to its flanks."""
    half = round(LENGTH_UM / 2 / step_um)
    for angle in np.linspace(0, np.pi, DIRECTIONS, endpoint=False):
        along = np.outer(np.arange(-half, half + 1), (np.sin(angle), np.cos(angle)))
        across = np.outer(np.array(FLANKS_UM) / step_um, (np.cos(angle), -np.sin(angle)))
        yield np.rint(along).astype(int) @ (columns, 1), np.rint(across).astype(int) @ (columns, 1)


def _darker_along(green: np.ndarray, centres: np.ndarray, offsets: np.ndarray, floor: float) -> np.ndarray:
    return np.sum([green[centres + offset] >= floor for offset in offsets], axis=0) >= len(offsets) - 1


def _folded(planes: np.ndarray, lines: np.ndarray, flank: int, floor: float) -> np.ndarray:
    """The dark cells of those lines that are folds, judged against the lines `flank` to either side."""
    green = planes[1]
    centre, left, right = green[lines], _mean(green[lines - flank]), _mean(green[lines + flank])
    middle, darker_side = _mean(centre), np.maximum(left, right)
    dark = centre >= 1.3 * darker_side[:, None]
    ridge = (middle >= np.maximum(floor, MIN_RATIO * darker_side)) & (
        middle <= MAX_RATIO * (left + right) / 2
    )
    ridge &= dark.mean(axis=1) >= 0.75
    lines, dark = lines[ridge], dark[ridge]
    inside, outside = _mean(planes[:, lines]), _mean(planes[:, np.hstack([lines - flank, lines + flank])])
    same_hue = np.abs(inside / inside[1] - outside / outside[1]).max(axis=0) <= MAX_HUE_SHIFT
    return lines[dark & same_hue[:, None]]


def _mean(lines: np.ndarray) -> np.ndarray:
    """The mean over the tissue of each line, or NaN if over a quarter of it is glass."""
    counts = np.isfinite(lines).sum(axis=-1)
    return np.nansum(lines, axis=-1) / np.where(counts >= 0.75 * lines.shape[-1], counts, np.nan)
