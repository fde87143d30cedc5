"""Find tissue that is out of focus."""

from functools import partial

import cv2
import numpy as np

from histosurv.quality.density import in_bands
from histosurv.quality.shapes import odd_cells, opened

STATISTICS = 2
WINDOW_UM = 170


def cell_statistics(pixels: np.ndarray, cell_px: int, mpp: float) -> np.ndarray:
    """Each cell's fine and coarse detail."""
    rows, columns = pixels.shape[0] // cell_px, pixels.shape[1] // cell_px
    fine = cv2.resize(cv2.extractChannel(pixels, 1), (8 * columns, 8 * rows), interpolation=cv2.INTER_AREA)
    details = [cv2.convertScaleAbs(cv2.Laplacian(each, cv2.CV_16S)) for each in (fine, cv2.pyrDown(fine))]
    return np.dstack([cv2.resize(each, (columns, rows), interpolation=cv2.INTER_AREA) for each in details])


def find_blur(
    statistics: np.ndarray, overview: np.ndarray, tissue: np.ndarray, cell_um: float, mpp: float
) -> np.ndarray:
    side = odd_cells(WINDOW_UM, cell_um)
    return in_bands(partial(_blurred, side=side), statistics, tissue, halo=2 * side)


def _blurred(statistics: np.ndarray, tissue: np.ndarray, side: int) -> np.ndarray:
    fine, coarse = (
        cv2.blur(each * tissue.astype(np.float32), (side, side)) for each in cv2.split(statistics)
    )
    return opened((fine < 0.45 * coarse) & (coarse > 4), side) & tissue
