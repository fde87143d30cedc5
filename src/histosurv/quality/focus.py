"""Find tissue that is out of focus.

Defocus removes fine detail before coarse. Their ratio does not depend on how dark the stain is, and tissue
that is merely smooth lacks both.
"""

from functools import partial

import cv2
import numpy as np

from histosurv.quality.density import in_squares
from histosurv.quality.shapes import closed, dilated, eroded, odd_cells, opened

STATISTICS = 2
# How many pixels along a cell's side the statistics need.
FINEST_DETAIL = 4
WINDOW_UM = 130
# In grey levels: the fine detail that a camera's noise gives alone, and the least that says anything.
NOISE = 2.1
MIN_DETAIL = 8.0
# A sharp edge gives 1/2 and 1/4, and sharp tissue about 0.85 for both.
MAX_FINE_TO_MEDIUM = 0.42
MAX_FINE_TO_COARSE = 0.19
CALIBRATED_CELL_UM = 8.0


def cell_statistics(pixels: np.ndarray, cell_px: int, mpp: float) -> np.ndarray:
    """The detail in each cell of a tile, at a quarter and at half of a cell's side, whatever `mpp` is."""
    rows, columns = pixels.shape[0] // cell_px, pixels.shape[1] // cell_px
    fine = _reduced(cv2.extractChannel(pixels, 1), FINEST_DETAIL * columns, FINEST_DETAIL * rows)
    medium = _reduced(fine, 2 * columns, 2 * rows)
    return cv2.merge([_reduced(_detail(each), columns, rows) for each in (fine, medium)])


def find_blur(
    statistics: np.ndarray,
    overview: np.ndarray,
    tissue: np.ndarray,
    cell_um: float,
    mpp: float,
    threads: int = 1,
) -> np.ndarray:
    """The tissue in which nuclei are smeared. No part of the slide need be sharp to compare with."""
    side = odd_cells(WINDOW_UM, cell_um)
    # Smaller cells come nearer to what the optics resolve, where sharp tissue has less fine detail too.
    leniency = min(cell_um / CALIBRATED_CELL_UM, 1.0)
    blurred = partial(_blurred, side=side, leniency=leniency)
    return in_squares(blurred, statistics, overview, tissue, halo=4 * side, threads=threads)


def _blurred(
    statistics: np.ndarray, overview: np.ndarray, tissue: np.ndarray, side: int, leniency: float
) -> np.ndarray:
    if not tissue.any():
        return tissue
    inner = eroded(tissue, 3)
    share = cv2.boxFilter(inner.view(np.uint8), cv2.CV_32F, (side, side))
    details = [*cv2.split(statistics), _detail(cv2.extractChannel(overview, 1))]
    # Powers, because that of noise can be subtracted without wiping out a few sharp nuclei in smooth stroma.
    fine, medium, coarse = (
        cv2.sqrBoxFilter(each * inner, cv2.CV_32F, (side, side)) / np.maximum(share, 0.01) for each in details
    )
    slightly = fine < leniency * MAX_FINE_TO_MEDIUM**2 * medium
    # Strong defocus leaves only noise at both finer scales.
    strongly = fine - NOISE**2 < leniency * MAX_FINE_TO_COARSE**2 * coarse
    soft = (share >= 0.2) & (coarse >= MIN_DETAIL**2) & (slightly | strongly)
    # Glass neither supports nor contradicts its neighbours, so a thin biopsy can be blurred too.
    wide = opened(closed(soft, side // 2 | 1) | (share < 0.2), side) & soft
    # A window that takes in any sharp tissue passes, which leaves a rim to give back.
    return dilated(closed(wide, side), side // 2 + 2 | 1) & tissue


def _detail(image: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.Laplacian(image, cv2.CV_16S))


def _reduced(image: np.ndarray, width: int, height: int) -> np.ndarray:
    # OpenCV halves several times faster than it reduces by any other factor.
    while image.shape[1] % (4 * width) == 0:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
