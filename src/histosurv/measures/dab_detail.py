"""A close-up of the DAB marks, as an overlay is too coarse to judge the threshold by."""

from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from histosurv.inference.dab import Dab, deconvolve
from histosurv.measures import palette
from histosurv.slides.store import Store

_DOT_UM = 1.2


def write_detail(store: Store, dab: Dab, cells: np.ndarray | None, usable: np.ndarray, folder: Path) -> None:
    """The field with most DAB, as scanned and as marked. `cells` are rows and columns on the map grid."""
    side = round(palette.DETAIL_UM / store.facts.cell_um)
    # Where nothing is positive, the field with most tissue wins.
    weight = cv2.blur((4 * dab.pixels + 1) * usable, (side, side), borderType=cv2.BORDER_CONSTANT)
    middle = np.array(cv2.minMaxLoc(weight)[3][::-1])
    corner = np.clip(middle - side // 2, 0, np.maximum(np.array(weight.shape) - side, 0)) * store.cell_px
    with store:
        end = np.minimum(corner + side * store.cell_px, store.shape)
        rows, columns = map(slice, corner.tolist(), end.tolist(), strict=True)
        scanned = store.read(rows, columns)
    marked = scanned.copy()
    positive = deconvolve(scanned, dab.glass, dab.threshold)[1]
    marked[positive] = 0.5 * marked[positive] + 0.5 * np.array(palette.DAB_AREA)
    places = np.empty((0, 2)) if cells is None else cells * store.cell_px
    for y, x in (places[((places >= corner) & (places < end)).all(axis=1)] - corner).astype(int).tolist():
        cv2.circle(marked, (x, y), max(round(_DOT_UM / store.mpp), 1), palette.DAB_CELL, cv2.FILLED)
    both = np.hstack([scanned, np.full((len(scanned), 4, 3), 255, np.uint8), marked])
    (folder / palette.DAB_DETAIL).write_bytes(simplejpeg.encode_jpeg(both, 85))
