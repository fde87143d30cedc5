"""Check that a slide is brightfield H&E, and measure its colour."""

import cv2
import numpy as np

from histosurv.quality.density import Color, densities, sample

# Between the least pink H&E image (0.30) and the pinkest immunostain (0.15) that were measured.
MIN_PINKNESS = 0.22


def is_darkfield(overview: np.ndarray) -> bool:
    """Whether the image is light on a dark ground, as fluorescence is."""
    least, middle, most = _ranked(sample(overview))
    scanned = least < 255
    # Black, a camera's dark grey, or light in one channel alone.
    dark = (most < 30) | ((most < 60) & (most - least < 8)) | (middle < 12)
    if np.count_nonzero(dark) <= 0.3 * np.count_nonzero(scanned):
        return False
    # A brightfield scan may have a black surround, but its glass and its tissue pass light of all colours.
    lit = scanned & (most >= 8)
    clear = scanned & (least >= 60) & (most >= 130)
    return bool(np.count_nonzero(clear) < 0.25 * np.count_nonzero(lit))


def discolored_glass(overview: np.ndarray, absent: np.ndarray) -> Color | None:
    """The colour of the glass, if it is far from neutral. Glass is flat, as no tissue is at this scale."""
    step = max(overview.shape[0] * overview.shape[1] >> 19, 1)
    rows = np.arange(len(overview)) // 16 % step == 0
    cells = overview[rows]
    least, _, most = _ranked(cells)
    scanned = ~absent[rows] & (most >= 100)
    flat = _ranked(cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)))[2] <= 4
    red, green, blue = (plane.astype(np.int16) for plane in cv2.split(cells))
    # Old mountant is yellow, so blue may fall further than the others.
    colored = (np.abs(red - green) > 40) | (blue - green > 40) | (green - blue > 75)
    suspect = cells[scanned & flat & colored]
    # Ink and colloid are flat and coloured too, but leave neutral glass beside them.
    neutral = scanned & ~colored & (flat | (least >= 170))
    if len(suspect) < max(0.03 * np.count_nonzero(scanned), 2 * np.count_nonzero(neutral), 64):
        return None
    color = np.median(suspect, axis=0).round().astype(int)
    # Glass is bright in some channel however it is decoded, and smooth tissue is not.
    return tuple(color.tolist()) if color.max() >= 200 else None


def _ranked(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's darkest, middle and brightest channel. NumPy sorts along so short an axis slowly."""
    red, green, blue = cv2.split(cells)
    low, high = np.minimum(red, green), np.maximum(red, green)
    return np.minimum(low, blue), blue.clip(low, high), np.maximum(high, blue)


def stain_problem(overview: np.ndarray, tissue: np.ndarray, glass: Color) -> str | None:
    """Why the slide cannot be scored as H&E, or None. A blank slide has no stain to object to."""
    if is_darkfield(overview):
        return "the background is dark, as in a fluorescence scan; the TIL score needs brightfield H&E"
    if _is_greyscale(overview, glass):
        return "the image is greyscale; the TIL score needs H&E scanned in colour"
    if not tissue.any():
        return None
    red, green, blue = densities(sample(overview, tissue), glass)
    most = np.maximum(np.maximum(red, green), blue)
    # Ink, and the gaps in fat, say nothing about the stain.
    stained = (most >= 0.04) & ~((red > 1.2 * green) & (red > 0.3))
    if not stained.any():
        return None
    pinkness = (green - (red + blue) / 2)[stained] / most[stained]
    brown = (blue > 1.1 * green)[stained]
    if np.median(np.where(brown, 0, pinkness)) >= MIN_PINKNESS:
        return None
    looks = "brown, as with DAB immunohistochemistry" if brown.mean() > 0.1 else "blue or grey, with no eosin"
    return (
        f"the tissue is {looks}, and the TIL score needs H&E; "
        "if this is another stain, name it in the `stain` column of slides.csv"
    )


def _is_greyscale(overview: np.ndarray, glass: Color) -> bool:
    cells = sample(overview)
    shaded = np.count_nonzero((cells[..., 1] < glass[1] - 20) & (cells[..., 1] > 30))
    least, _, most = _ranked(cells)
    # Glass with grey dust has a little colour of its own, which a greyscale file lacks.
    return bool(shaded > 0.01 * most.size and (most - least).max() <= 1)


def tissue_color(overview: np.ndarray, tissue: np.ndarray) -> tuple[float, float, float]:
    """The median CIELAB colour of the tissue, or NaNs where there is none."""
    if not tissue.any():
        return np.nan, np.nan, np.nan
    lab = cv2.cvtColor(sample(overview, tissue).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    lightness, a, b = (float(np.median(plane)) for plane in cv2.split(lab))
    return lightness, a, b
