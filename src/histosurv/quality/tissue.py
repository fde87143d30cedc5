"""Tell tissue from glass, unscanned areas and dirt.

Thresholds are fixed optical densities. One taken from the slide's histogram would lose pale tissue beside
dark, and would split a slide that is all tissue or all glass.
"""

from functools import partial
from math import ceil

import cv2
import numpy as np

from histosurv.quality.density import Color, densities, in_squares, sample
from histosurv.quality.shapes import closed, dilated, odd_cells, opened, pieces

USUAL_GLASS = (243, 243, 243)
MIN_DENSITY = 0.02
MIN_CHROMA = 0.008
MIN_GRAIN = 0.002
WIDTH_UM = 100
GAP_UM = 24
HOLE_UM2 = 20_000
SPECK_UM2 = 2_500
UNSCANNED_CELLS = 7


def glass_color(overview: np.ndarray) -> Color:
    """The colour of bare glass, or a usual one where the slide shows none."""
    step = max(overview.shape[0] * overview.shape[1] >> 21, 1)
    strips = [overview[top : top + 8] for top in range(0, len(overview), 8 * step)]
    cells = np.concatenate(strips)
    red, green, blue = (plane.astype(np.int16) for plane in cv2.split(cells))
    spread = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    # Pure white may be an absent tile, and black was not scanned.
    scanned = (np.minimum(np.minimum(red, green), blue) < 255) & (green > 40)
    # Old mountant takes out blue, which is allowed. Both stains take out green.
    bright = (
        scanned & (green >= 170) & (np.abs(red - green) <= 20) & (blue - red <= 15) & (green - blue <= 50)
    )
    pinkness = red + blue - 2 * green
    clear, flat = bright & (pinkness <= 12), spread <= 3
    by_preference = [
        # Near-white may be the scanner's filler around the real glass.
        (clear & flat & (green >= 215) & (green < 250), 0.03),
        (clear & flat, 0.005),
        (bright & flat & (green >= 205) & (pinkness <= 24), 0.1),
        (clear & ((spread <= 12) | (green >= 250)), 0.005),
    ]
    for candidates, share in by_preference:
        if np.count_nonzero(candidates) >= max(share * np.count_nonzero(scanned), 16):
            return _brightest_mode(sample(cells, candidates)[0])
    return USUAL_GLASS


def _brightest_mode(colors: np.ndarray) -> Color:
    counts = np.convolve(np.bincount(colors[:, 1], minlength=256), np.ones(5), mode="same")
    brightest = np.flatnonzero(counts >= counts.max() / 3)[-1]
    red, green, blue = np.median(colors[np.abs(colors[:, 1].astype(int) - brightest) <= 6], axis=0)
    return round(red), round(green), round(blue)


def find_tissue(overview: np.ndarray, glass: Color, cell_um: float, threads: int = 1) -> np.ndarray:
    """The cells that hold tissue, with fat and other small gaps inside it."""
    width, gap = odd_cells(WIDTH_UM, cell_um), odd_cells(GAP_UM, cell_um)
    squares = partial(in_squares, threads=threads)
    tissue = squares(
        lambda part: closed(_material(part, glass, width), gap), overview, halo=2 * width + 8 + gap
    )
    # The shares keep both limits sensible on a field that is smaller than they are.
    speck = min(SPECK_UM2 / cell_um**2, tissue.size / 20)
    hole = min(HOLE_UM2 / cell_um**2, tissue.size / 4)
    # A piece of fewer than n cells reaches fewer than n cells away.
    tissue = squares(partial(_filled, hole=hole), tissue, halo=ceil(hole))
    kept = partial(_kept, glass=glass, speck=speck)
    return squares(kept, tissue, overview, halo=ceil(speck) + UNSCANNED_CELLS)


def _filled(tissue: np.ndarray, hole: float) -> np.ndarray:
    if not tissue.any():
        return tissue
    return tissue | pieces(~tissue, lambda boxes: boxes[:, cv2.CC_STAT_AREA] < hole, connectivity=4)


def _kept(tissue: np.ndarray, overview: np.ndarray, glass: Color, speck: float) -> np.ndarray:
    if not tissue.any():
        return tissue
    return pieces(tissue & ~_unscanned(overview, glass), lambda boxes: boxes[:, cv2.CC_STAT_AREA] >= speck)


def unscanned_black(overview: np.ndarray) -> np.ndarray:
    """Blocks of pure black, which no stain gives."""
    return opened(cv2.inRange(overview, (0, 0, 0), (5, 5, 5)) > 0, UNSCANNED_CELLS)


def _unscanned(overview: np.ndarray, glass: Color) -> np.ndarray:
    unscanned = unscanned_black(overview)
    if min(glass) < 250:
        unscanned |= opened(cv2.inRange(overview, (255, 255, 255), (255, 255, 255)) > 0, UNSCANNED_CELLS)
    return unscanned


def _material(overview: np.ndarray, glass: Color, width: int) -> np.ndarray:
    """Cells of a stain's hue, fat, and cells of any other hue that are as wide and as grainy as tissue."""
    red, green, blue = densities(overview, glass)
    most, least = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    present = (most >= MIN_DENSITY) & (least < 1.3)
    if not present.any():
        return present
    colored = most - least >= MIN_CHROMA + 0.12 * most
    pink_to_purple = (green >= 0.95 * red) & (green >= 0.9 * blue)
    brown = (blue > green) & (green > 1.1 * red) & (green >= 0.1)
    stained = present & colored & (pink_to_purple | brown)
    grainy = opened(closed(present & _grainy(green), 5), width)
    return stained | _fat(stained, width) | (present & dilated(grainy, 5))


def _fat(stained: np.ndarray, width: int) -> np.ndarray:
    """A wide mesh of thin walls, which are often torn and so enclose no holes to fill."""
    walls = stained & ~dilated(opened(stained, 5), 3)
    return opened(closed(walls, width), width)


def _grainy(density: np.ndarray) -> np.ndarray:
    """Where most cells differ from their neighbours in every direction, which edges and lines do not."""
    padded = cv2.copyMakeBorder(density, 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    opposite = [
        (padded[1:-1, :-2], padded[1:-1, 2:]),
        (padded[:-2, 1:-1], padded[2:, 1:-1]),
        (padded[:-2, :-2], padded[2:, 2:]),
        (padded[:-2, 2:], padded[2:, :-2]),
    ]
    bend = np.full_like(density, np.inf)
    for before, after in opposite:
        np.minimum(bend, cv2.absdiff(before + after, 2 * density), out=bend)
    rough = (bend >= MIN_GRAIN + 0.02 * density).astype(np.float32)
    return cv2.blur(rough, (7, 7)) >= 0.25
