"""A region model's classes on the map grid."""

from concurrent.futures import Executor
from functools import partial

import cv2
import numpy as np

from histosurv.inference.windows import Scene, Window, cut_windows, run_window
from histosurv.models.engine import Model


def map_regions(
    scene: Scene, model: Model, pool: Executor, confidence: np.ndarray | None = None
) -> np.ndarray:
    """For each map cell: 0 off the tissue, else 1 + its index in the card's classes.

    `confidence` is filled with the probability of that class, in percent.
    """
    regions = np.zeros(scene.tissue.shape, np.uint8)
    windows = cut_windows(scene, model.card, model.window_px)
    for window, found in zip(windows, pool.map(partial(_classify, scene, model), windows), strict=True):
        place = window.rows, window.columns
        regions[place] = found[0] * scene.tissue[place]
        if confidence is not None:
            confidence[place] = found[1] * scene.tissue[place]
    return regions


def _classify(scene: Scene, model: Model, window: Window) -> tuple[np.ndarray, np.ndarray]:
    logits = run_window(scene, model, window)
    first_centre = (np.array([window.columns.start, window.rows.start]) + 0.5) * scene.cell_px
    onto_logits = np.column_stack(
        [np.diag(scene.cell_px / logits.step), (first_centre - logits.corner) / logits.step - 0.5]
    )
    size = (window.columns.stop - window.columns.start, window.rows.stop - window.rows.start)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    planes = [
        cv2.warpAffine(plane, onto_logits, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        for plane in logits.values
    ]
    percent = 100 / np.exp(planes - np.max(planes, axis=0)).sum(axis=0)
    return np.argmax(planes, axis=0).astype(np.uint8) + 1, np.rint(percent).astype(np.uint8)
