"""Which map cells are tumour, and which are the tumour's own stroma."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from histosurv.annotations.rasterize import Masks
from histosurv.inference.maps import read_map, write_map
from histosurv.measures.settings import TilSettings
from histosurv.measures.sparse import Box, islands
from histosurv.quality.shapes import pieces

COMPARTMENTS = "compartments.zarr"
NAMES = ("tumor", "stroma", "excluded")
# The outer limits of the bands of distance from the tumour's edge. `columns.BANDS` names them.
RIM_UM, STROMA_BANDS_UM = 50, (50, 100, 250, 500)


@dataclass(frozen=True)
class Compartments:
    tumor: np.ndarray
    stroma: np.ndarray
    excluded: np.ndarray
    """Tissue under an artefact, in an excluded region, outside the outline or in no measured core."""
    bands: np.ndarray | None = None
    """1 deep in tumour, 2 in its rim, from 3 on in the stroma's bands, and 0 elsewhere. It is not stored."""


def usable_tissue(tissue: np.ndarray, artefacts: np.ndarray, drawn: Masks) -> np.ndarray:
    usable = tissue & ~artefacts
    if drawn.score is not None:
        usable &= drawn.score
    if drawn.exclude is not None:
        usable &= ~drawn.exclude
    return usable


def find_compartments(
    tissue: np.ndarray,
    tumor: np.ndarray,
    stroma: np.ndarray,
    artefacts: np.ndarray,
    drawn: Masks,
    cell_um: float,
    settings: TilSettings,
) -> Compartments:
    """Pieces of tissue that lie beyond each other's reach are taken one by one, without the glass between."""
    whole = Compartments(*(np.zeros(tissue.shape, kind) for kind in (bool, bool, bool, np.uint8)))
    for box in islands(tissue, _reach(cell_um, settings.margin_um) // 2 + 1):
        maps = tissue[box], tumor[box], stroma[box], artefacts[box]
        part = _find(*maps, crop(drawn, box), cell_um, settings)
        for name, values in vars(part).items():
            getattr(whole, name)[box] = values
    return whole


def crop(drawn: Masks, box: Box) -> Masks:
    return Masks(**{name: mask[box] for name, mask in vars(drawn).items() if mask is not None})


def _reach(cell_um: float, margin_um: float) -> int:
    """The farthest that tumour has any effect, in map cells."""
    return int(max(margin_um, *STROMA_BANDS_UM) / cell_um) + 1


def _find(
    tissue: np.ndarray,
    tumor: np.ndarray,
    stroma: np.ndarray,
    artefacts: np.ndarray,
    drawn: Masks,
    cell_um: float,
    settings: TilSettings,
) -> Compartments:
    usable = usable_tissue(tissue, artefacts, drawn)
    if drawn.stroma is not None:
        tumor, stroma = tumor & ~drawn.stroma, stroma | drawn.stroma
    fewest = settings.min_tumor_mm2 * 1e6 / cell_um**2
    tumor = pieces(tumor & usable, lambda boxes: boxes[:, cv2.CC_STAT_AREA] >= fewest)
    if drawn.tumor is not None:
        # What the pathologist took out of the tumour is stroma, unless they excluded it.
        corrected = drawn.tumor & usable if drawn.stroma is None else drawn.tumor & usable & ~drawn.stroma
        tumor, stroma = corrected, (stroma | tumor) & ~corrected
    scored, bands = _by_distance(tumor, stroma & usable, cell_um, settings.margin_um)
    return Compartments(tumor, scored, tissue & ~usable, bands)


def _by_distance(
    tumor: np.ndarray, stroma: np.ndarray, cell_um: float, margin_um: float
) -> tuple[np.ndarray, np.ndarray]:
    """The stroma within the margin, and the bands. A tumour's edge is where it meets stroma, not glass."""
    scored, bands = np.zeros_like(tumor), np.zeros(tumor.shape, np.uint8)
    x, y, width, height = cv2.boundingRect(tumor.view(np.uint8))
    if width:
        pad = _reach(cell_um, margin_um)
        box = np.s_[max(y - pad, 0) : y + height + pad, max(x - pad, 0) : x + width + pad]
        tumor, stroma = tumor[box], stroma[box]
        bands[box] = tumor.view(np.uint8) + (tumor & (_distance(stroma) <= RIM_UM / cell_um))
        distance = _distance(tumor)
        scored[box] = stroma & (distance <= margin_um / cell_um)
        for band, limit in reversed(list(enumerate(STROMA_BANDS_UM, 3))):
            np.copyto(bands[box], band, where=stroma & (distance <= limit / cell_um))
    return scored, bands


def _distance(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def write_compartments(compartments: Compartments, folder: Path) -> None:
    numbers = np.zeros(compartments.tumor.shape, np.uint8)
    for number, name in enumerate(NAMES, 1):
        numbers[getattr(compartments, name)] = number
    write_map(folder / COMPARTMENTS, numbers, classes=["", *NAMES])


def read_compartments(folder: Path) -> Compartments:
    """Without TIL models, tumour and stroma are empty."""
    numbers, attributes = read_map(folder / COMPARTMENTS)
    return Compartments(*(numbers == attributes["classes"].index(name) for name in NAMES))
