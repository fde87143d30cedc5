"""The width of a slide's nuclei, from its pixels alone. It shows a scale that is wrong by a factor of two."""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from histosurv.measures.sparse import block_counts
from histosurv.slides.store import Store

USUAL_UM = (2.9, 8.3)
WINDOW_UM, MOST_WINDOWS = 200, 12
_MPP = 0.5
# Between a window's pale and darkest pixels. A nucleus that stands out is found at several.
_LEVELS = np.linspace(0.2, 0.9, 8)
_FEWEST_IN_A_WINDOW, _FEWEST_IN_ALL = 15, 100


def scale_problem(store: Store, usable: np.ndarray) -> str | None:
    """Why the scale of an H&E slide cannot be right, if its nuclei show that."""
    with store:
        width = nucleus_width(_windows(store, usable), store.mpp)
    if width is None or USUAL_UM[0] <= width <= USUAL_UM[1]:
        return None
    mpp = store.facts.slide_mpp
    size, likely = ("small", 2 * mpp) if width < USUAL_UM[0] else ("large", mpp / 2)
    return (
        f"The scale seems wrong: at {mpp:.3g} µm per pixel the nuclei are {width:.1f} µm wide, which is too "
        f"{size}. It may be {likely:.3g}. Put the true value in the sheet's `mpp` column or, if the scale is "
        "right, list the slide under `qc.trust_scale`."
    )


def _windows(store: Store, usable: np.ndarray) -> Iterator[np.ndarray]:
    """Squares that are mostly usable tissue, from all over the slide."""
    side = round(WINDOW_UM / store.facts.cell_um)
    left, top, width, height = cv2.boundingRect(usable.view(np.uint8))
    blocks = np.argwhere(block_counts(usable[top : top + height, left : left + width], side) > 0.6 * side**2)
    chosen = np.linspace(0, len(blocks) - 1, min(len(blocks), MOST_WINDOWS)).astype(int)
    for corner in blocks[chosen] * side + (top, left):
        start = corner * store.cell_px
        end = np.minimum(start + side * store.cell_px, store.shape)
        rows, columns = map(slice, start.tolist(), end.tolist(), strict=True)
        yield store.read(rows, columns)


def nucleus_width(windows: Iterable[np.ndarray], mpp: float) -> float | None:
    """In µm: the median over windows of a typical larger nucleus. None if there are too few to tell."""
    typical, total = [], 0.0
    for window in windows:
        widths, contrasts = _dark_ovals(window, mpp)
        # Sharp edges tell nuclei from the grain of everything else, and width keeps granules from winning.
        weights = contrasts**4 * widths
        if len(widths) and (count := weights.sum() ** 2 / (weights**2).sum()) >= _FEWEST_IN_A_WINDOW:
            typical.append(np.quantile(widths, [0.5, 0.75], weights=weights, method="inverted_cdf").mean())
            total += count
    return float(np.median(typical)) if total >= _FEWEST_IN_ALL else None


def _dark_ovals(window: np.ndarray, mpp: float) -> tuple[np.ndarray, np.ndarray]:
    """The width in µm, and the contrast along the edge, of each dark shape that is nearly an ellipse."""
    # The red that an H&E section absorbs is nearly all haematoxylin's.
    density = -np.log((window[..., 0] + np.float32(1)) / 256)
    how = cv2.INTER_AREA if mpp < _MPP else cv2.INTER_CUBIC
    density = cv2.resize(density, None, fx=mpp / _MPP, fy=mpp / _MPP, interpolation=how)
    density = cv2.GaussianBlur(density, (0, 0), 0.8)
    pale, dark = np.quantile(density[::2, ::2], [0.25, 0.995]).tolist()
    masks = ((density > pale + level * (dark - pale)).view(np.uint8) for level in _LEVELS.tolist())
    rings = [
        ring
        for mask in masks
        for ring in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        if 6 <= len(ring) < 250
    ]
    if not rings:
        return np.empty(0), np.empty(0)
    moments = map(cv2.moments, rings)
    area, xx, yy, xy = np.array([(m["m00"], m["mu20"], m["mu02"], m["mu11"]) for m in moments]).T
    spread = np.sqrt(np.maximum(xx * yy - xy**2, 0))
    # No shape has more area for its second moments than an ellipse. Its axes may differ about threefold.
    oval = (area >= 3) & (area**2 > 0.93 * 4 * math.pi * spread) & (xx + yy < 3.2 * spread)
    slope = cv2.magnitude(cv2.Sobel(density, -1, 1, 0), cv2.Sobel(density, -1, 0, 1))
    x, y = np.concatenate(rings)[:, 0].T
    lengths = np.array([len(ring) for ring in rings])
    contrasts = np.add.reduceat(slope[y, x], lengths.cumsum() - lengths) / lengths
    # A ring runs through the centres of the edge's pixels, and so is nearly a pixel too narrow.
    return ((np.sqrt(4 * area / math.pi) + 0.9) * _MPP)[oval], contrasts[oval]
