"""Whether a tile's three components are RGB or YCbCr. Converters often copy tiles under the wrong tag."""

import cv2
import numpy as np

_NO_CHROMA = 128


def is_ycbcr(components: np.ndarray, stated: bool) -> bool:
    """What the pixels (one a row) show, or what the file states where they leave any doubt.

    The brightest spots of a brightfield picture are nearly white: bright in all of R, G and B, but with Cb
    and Cr near the middle. And stains darken G along with R, while they hardly move Cb along with Y.
    """
    first = components[:, 0]
    # A dark picture may be fluorescence, of which neither holds.
    if len(components) == 0 or np.median(first) < 60:
        return stated
    lit = components[first >= 30].astype(np.float32)
    _, second, third = np.median(lit[lit[:, 0] >= np.quantile(lit[:, 0], 0.98)], axis=0)
    centred = lit - lit.mean(axis=0)
    # The floor keeps the noise of bare glass from making a slope.
    slope = (centred[:, 0] * centred[:, 1]).mean() / max(centred[:, 0].var(), 25)
    if second > 180 or slope > 0.7:
        return False
    if max(abs(second - _NO_CHROMA), abs(third - _NO_CHROMA)) <= 32 and slope < 0.25:
        return True
    return stated


def ycbcr_to_rgb(pixels: np.ndarray) -> np.ndarray:
    red_before_blue = np.empty_like(pixels)
    cv2.mixChannels([pixels], [red_before_blue], [0, 0, 1, 2, 2, 1])
    return cv2.cvtColor(red_before_blue, cv2.COLOR_YCrCb2RGB)
