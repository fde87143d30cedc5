"""Nuclei are the peaks of a cell model's first channel."""

from concurrent.futures import Executor
from functools import partial

import cv2
import numpy as np
import pandas as pd
import scipy  # loads its slow `spatial` only when that is used, which measuring never does

from histosurv.inference.stain_density import normalise_stain
from histosurv.inference.windows import Scene, Window, cut_windows, run_window
from histosurv.models.engine import Model

_SAME_NUCLEUS_UM = 3.0
# Two windows may put a nucleus on their shared edge a pixel apart, so each looks this far past it.
_OVERLAP_UM = 1.5


def detect_cells(scene: Scene, model: Model, pool: Executor) -> pd.DataFrame:
    """Each nucleus in tissue, once: `x, y` from the scene's top left corner, `class` and `score`.

    `peak` is how sure the model is of a nucleus; `score` is that times how sure it is of the class.
    """
    scene = normalise_stain(scene, model.card.stain_density)
    found = list(pool.map(partial(_search, scene, model), cut_windows(scene, model.card, model.window_px)))
    nothing = (np.empty((0, 5), np.float32), np.empty(0, bool), np.empty(0, bool))
    peaks, kept, shared = map(np.concatenate, zip(nothing, *found, strict=True))
    kept[shared] &= keep_highest(peaks[shared, :2], peaks[shared, 2], _SAME_NUCLEUS_UM / scene.mpp)
    peaks = peaks[kept]
    cells = pd.DataFrame(peaks, columns=["x", "y", "peak", "class", "score"])
    cells["class"] = pd.Categorical.from_codes(peaks[:, 3].astype(int), pd.Index(model.card.classes))
    return cells


def _search(scene: Scene, model: Model, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The peaks, which of them no other of the window outdoes, and which another window's still might."""
    peaks = _find_peaks(scene, model, window)
    low, high = _corners(scene, window, -(_SAME_NUCLEUS_UM + _OVERLAP_UM))
    shared = np.logical_or(*((peaks[:, :2] <= low) | (peaks[:, :2] >= high)).T)
    return peaks, keep_highest(peaks[:, :2], peaks[:, 2], _SAME_NUCLEUS_UM / scene.mpp), shared


def _corners(scene: Scene, window: Window, margin_um: float) -> tuple[np.ndarray, np.ndarray]:
    margin = margin_um / scene.mpp
    return (
        np.array([window.columns.start, window.rows.start]) * scene.cell_px - margin,
        np.array([window.columns.stop, window.rows.stop]) * scene.cell_px + margin,
    )


def _find_peaks(scene: Scene, model: Model, window: Window) -> np.ndarray:
    logits = run_window(scene, model, window)
    height = cv2.GaussianBlur(logits.values[0], (3, 3), 0.7)
    threshold = np.log(model.card.threshold / (1 - model.card.threshold))
    tops = (height > threshold) & (height == cv2.dilate(height, np.ones((3, 3), np.uint8)))
    row, column = np.divmod(np.flatnonzero(tops), tops.shape[1])
    xy = logits.corner + (np.column_stack([column, row]) + 0.5) * logits.step

    low, high = _corners(scene, window, _OVERLAP_UM)
    keep = ((xy >= low) & (xy < np.minimum(high, scene.shape[::-1]))).all(axis=1)
    cell = (xy[keep] // scene.cell_px).astype(int)
    keep[keep] = scene.tissue[cell[:, 1], cell[:, 0]]
    row, column, xy = row[keep], column[keep], xy[keep]

    peak = 1 / (1 + np.exp(-height[row, column]))
    naming = logits.values[1:, row, column] + np.array(model.card.offsets, np.float32)[:, None]
    certainty = 1 / np.exp(naming - naming.max(axis=0)).sum(axis=0)
    return np.column_stack([xy, peak, naming.argmax(axis=0), peak * certainty]).astype(np.float32)


def keep_highest(xy: np.ndarray, heights: np.ndarray, radius: float) -> np.ndarray:
    """Which points have no higher one within `radius`. Of equals, the first stays."""
    tree = scipy.spatial.KDTree(xy, balanced_tree=False)
    first, second = tree.query_pairs(radius, output_type="ndarray").T
    keep = np.ones(len(xy), bool)
    keep[np.where(heights[first] >= heights[second], second, first)] = False
    return keep
