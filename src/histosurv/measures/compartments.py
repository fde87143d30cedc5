"""Which map cells are tumour, and which are the tumour's own stroma."""

from dataclasses import dataclass

import cv2
import numpy as np

from histosurv.annotations.rasterize import Masks
from histosurv.measures.settings import TilSettings
from histosurv.quality.shapes import pieces


@dataclass(frozen=True)
class Compartments:
    tumor: np.ndarray
    stroma: np.ndarray
    excluded: np.ndarray
    """Tissue under an artefact, in an excluded region or outside the outline."""


def find_compartments(
    tissue: np.ndarray,
    tumor: np.ndarray,
    stroma: np.ndarray,
    artefacts: np.ndarray,
    drawn: Masks,
    cell_um: float,
    settings: TilSettings,
) -> Compartments:
    usable = tissue & ~artefacts
    if drawn.score is not None:
        usable &= drawn.score
    if drawn.exclude is not None:
        usable &= ~drawn.exclude
    if drawn.stroma is not None:
        tumor, stroma = tumor & ~drawn.stroma, stroma | drawn.stroma
    fewest = settings.min_tumor_mm2 * 1e6 / cell_um**2
    tumor = pieces(tumor & usable, lambda boxes: boxes[:, cv2.CC_STAT_AREA] >= fewest)
    if drawn.tumor is not None:
        # What the pathologist took out of the tumour is stroma, unless they excluded it.
        corrected = drawn.tumor & usable if drawn.stroma is None else drawn.tumor & usable & ~drawn.stroma
        tumor, stroma = corrected, (stroma | tumor) & ~corrected
    return Compartments(tumor, stroma & usable & _near(tumor, settings.margin_um / cell_um), tissue & ~usable)


def _near(mask: np.ndarray, reach: float) -> np.ndarray:
    near = np.zeros_like(mask)
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    if width:
        pad = int(reach) + 1
        box = np.s_[max(y - pad, 0) : y + height + pad, max(x - pad, 0) : x + width + pad]
        near[box] = (
            cv2.distanceTransform((~mask[box]).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= reach
        )
    return near
