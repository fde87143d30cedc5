"""Morphology on boolean maps. Sizes are odd numbers of cells, and the edge of a map erodes nothing."""

from collections.abc import Callable

import cv2
import numpy as np

from histosurv.quality.density import in_squares


def odd_cells(length_um: float, cell_um: float) -> int:
    return 2 * int(length_um / cell_um / 2) + 1


def dilated(mask: np.ndarray, side: int) -> np.ndarray:
    return _morphology(mask, cv2.MORPH_DILATE, side)


def eroded(mask: np.ndarray, side: int) -> np.ndarray:
    return _morphology(mask, cv2.MORPH_ERODE, side)


def opened(mask: np.ndarray, side: int) -> np.ndarray:
    return _morphology(mask, cv2.MORPH_OPEN, side)


def closed(mask: np.ndarray, side: int) -> np.ndarray:
    return _morphology(mask, cv2.MORPH_CLOSE, side)


def pieces(mask: np.ndarray, keep: Callable[[np.ndarray], np.ndarray], connectivity: int = 8) -> np.ndarray:
    """The connected pieces that `keep` chooses from their rows of (left, top, width, height, area)."""
    if not mask.any():
        return mask
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=connectivity)
    chosen = keep(boxes)
    chosen[0] = False
    return in_squares(chosen.take, labels)


def _morphology(mask: np.ndarray, operation: int, side: int) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), operation, np.ones((side, side), np.uint8)).view(bool)
