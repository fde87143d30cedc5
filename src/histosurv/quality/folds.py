"""Find folds in the section."""

import cv2
import numpy as np

from histosurv.quality.density import Color, densities, in_bands, sample
from histosurv.quality.shapes import odd_cells, opened


def find_folds(
    statistics: np.ndarray, overview: np.ndarray, tissue: np.ndarray, glass: Color, cell_um: float
) -> np.ndarray:
    if not tissue.any():
        return tissue.copy()
    usual = np.percentile(densities(sample(overview, tissue), glass)[1], 75)
    dark = in_bands(
        lambda band: cv2.blur(densities(band, glass)[1], (3, 3)) > max(2 * usual, 0.8), overview, halo=1
    )
    return opened(dark & tissue, odd_cells(40, cell_um))
