"""Find marker and margin ink by its hue.

Haematoxylin and eosin both absorb green most, however dense the nuclei. Blue and green inks absorb red
most, and black ink absorbs all three alike.
"""

from functools import partial

import cv2
import numpy as np

from histosurv.quality.density import Color, densities, in_squares, sample
from histosurv.quality.shapes import dilated, odd_cells, opened, pieces
from histosurv.quality.tissue import UNSCANNED_CELLS, unscanned_black

MIN_DENSITY = 0.2
BLACK_DENSITY = 0.55
BLACK_EVENNESS = 0.76
OPAQUE_DENSITY = 0.95
CORE_UM = 24
FRINGE_UM = 100


def find_ink(overview: np.ndarray, glass: Color, cell_um: float, threads: int = 1) -> np.ndarray:
    """The cells under green, blue or black ink, on glass as well as on tissue."""
    core, fringe = odd_cells(CORE_UM, cell_um), odd_cells(2 * FRINGE_UM, cell_um)
    usual = _usual_redness(overview, glass)
    inked = partial(_inked, glass=glass, usual=usual, core=core, fringe=fringe)
    return in_squares(
        inked, overview, _black_surround(overview, threads), halo=core + fringe, threads=threads
    )


def _usual_redness(overview: np.ndarray, glass: Color) -> float:
    """The ratio of red to green density in this slide's stain: about 0.4 in H&E, and 1 in a counterstain."""
    red, green, blue = densities(sample(overview), glass)
    maybe_ink = (red >= np.minimum(1.1 * green, 0.7)) | (np.minimum(red, blue) >= 0.8 * green)
    stained = (green >= 0.08) & ~maybe_ink
    return float(np.median(red[stained] / green[stained])) if stained.any() else 0.0


def _inked(
    overview: np.ndarray, surround: np.ndarray, glass: Color, usual: float, core: int, fringe: int
) -> np.ndarray:
    """Cores of an unmistakable hue, and the fringe around them where thin ink mixes with the stain."""
    red, green, blue = densities(overview, glass)
    if red.max() < MIN_DENSITY:
        return np.zeros_like(surround)
    most, least = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    colored = (least < 0.8 * most) & (red >= MIN_DENSITY) & (red >= max(1.0, usual + 0.35) * green)
    black = (least >= BLACK_DENSITY) & (least >= BLACK_EVENNESS * most)
    # Dark tissue hides the hue of ink above it, but the two together are darker than any nuclei.
    opaque = (least >= OPAQUE_DENSITY) | ((red >= OPAQUE_DENSITY) & (red >= max(0.88, usual + 0.12) * green))
    cores = opened((colored | black | opaque) & ~surround, core)
    if not cores.any():
        return cores
    tinted = (red >= MIN_DENSITY / 2) & (red >= max(0.85, usual + 0.2) * green)
    return (cores | (tinted & dilated(cores, fringe))) & ~surround


def _black_surround(overview: np.ndarray, threads: int) -> np.ndarray:
    """Pure black that reaches the slide's edge: an unscanned area, not a mark."""
    height, width = overview.shape[:2]

    def at_edge(boxes: np.ndarray) -> np.ndarray:
        corner, size = boxes[:, :2], boxes[:, 2 : cv2.CC_STAT_AREA]
        return ((corner == 0) | (corner + size == (width, height))).any(axis=1)

    black = in_squares(unscanned_black, overview, halo=UNSCANNED_CELLS, threads=threads)
    return dilated(pieces(black, at_edge), 3) if black.any() else black
