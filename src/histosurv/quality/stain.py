"""Check that a slide is brightfield H&E, and measure its colour."""

import cv2
import numpy as np

from histosurv.quality.density import Color, densities, sample

# Between the least pink H&E image (0.30) and the pinkest immunostain (0.15) that were measured.
MIN_PINKNESS = 0.22


def is_darkfield(overview: np.ndarray) -> bool:
    """Whether the image is light on a dark ground, as fluorescence is."""
    least, middle, most = np.sort(sample(overview)[:, 0], axis=1).T
    scanned = least < 255
    # Black, a camera's dark grey, or light in one channel alone.
    dark = (most < 30) | ((most < 60) & (most - least < 8)) | (middle < 12)
    if np.count_nonzero(dark) <= 0.3 * np.count_nonzero(scanned):
        return False
    # A brightfield scan may have a black surround, but its glass and its tissue pass light of all colours.
    lit = scanned & (most >= 8)
    clear = scanned & (least >= 60) & (most >= 130)
    return bool(np.count_nonzero(clear) < 0.25 * np.count_nonzero(lit))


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
    cells = sample(overview)[:, 0]
    shaded = cells[(cells[:, 1] < glass[1] - 20) & (cells[:, 1] > 30)]
    # Glass with grey dust has a little colour of its own, which a greyscale file lacks.
    return len(shaded) > 0.01 * len(cells) and bool(np.ptp(cells, axis=1).max() <= 1)


def tissue_color(overview: np.ndarray, tissue: np.ndarray) -> tuple[float, float, float]:
    """The median CIELAB colour of the tissue, or NaNs where there is none."""
    if not tissue.any():
        return np.nan, np.nan, np.nan
    lab = cv2.cvtColor(sample(overview, tissue).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    lightness, a, b = np.median(lab[:, 0], axis=0).tolist()
    return lightness, a, b
