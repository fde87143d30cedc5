"""The one way in which pixels change scale, in training and in use."""

import cv2
import numpy as np

_SAME_SCALE = 0.03


def resample(pixels: np.ndarray, factor: float) -> np.ndarray:
    """`pixels` enlarged by `factor`. Within 3% of 1 they are left alone, as resampling would only blur."""
    if abs(factor - 1) <= _SAME_SCALE:
        return pixels
    height, width = (max(round(side * factor), 1) for side in pixels.shape[:2])
    return cv2.resize(
        pixels, (width, height), interpolation=cv2.INTER_AREA if factor < 0.75 else cv2.INTER_CUBIC
    )
