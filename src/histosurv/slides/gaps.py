"""Tiles that could not be had: which were tissue, and which were glass that the scanner left out."""

from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np

from histosurv.errors import SlideError
from histosurv.quality.density import Color, in_squares
from histosurv.quality.shapes import closed, dilated, odd_cells, opened, pieces
from histosurv.slides.slide import Box, covering

MAX_UNREADABLE_SHARE = 0.05
# An absent area that holds a square of this side, or lies along the image's edge, was never scanned.
UNSCANNED_UM = 2000
_STAINED_LEVELS = 10


@dataclass
class Gaps:
    """Boxes of level 0 that held nothing, and that could not be decoded."""

    absent: list[Box] = field(default_factory=list)
    corrupt: list[Box] = field(default_factory=list)

    def add(self, other: Gaps) -> None:
        self.absent += other.absent
        self.corrupt += other.corrupt


def gap_cells(boxes: list[Box], shape: tuple[int, ...], cell: int) -> np.ndarray:
    cells = np.zeros(shape, bool)
    for box in boxes:
        cells[covering(box, (cell, cell))] = True
    return cells


def lost_tissue(
    absent: np.ndarray, tissue: np.ndarray, overview: np.ndarray, glass: Color, cell_um: float, complete: bool
) -> np.ndarray:
    """The absent cells where a coarser level shows tissue, or that are holes which tissue runs up to.

    Unless `absent` is `complete`, it is known only near tissue.
    """
    width = odd_cells(UNSCANNED_UM, cell_um)
    lost = partial(_lost, glass=glass, width=width, complete=complete)
    return in_squares(lost, absent, tissue, overview, halo=width)


def _lost(
    absent: np.ndarray, tissue: np.ndarray, overview: np.ndarray, glass: Color, width: int, complete: bool
) -> np.ndarray:
    if not (absent.any() and (dilated(tissue, 3) & absent).any()):
        return np.zeros_like(absent)
    # Scanners leave out tiles in fat as they do on glass, so only solid tissue counts.
    pale = cv2.inRange(overview, tuple(level - _STAINED_LEVELS for level in glass), (255, 255, 255)) > 0
    solid = tissue & (cv2.medianBlur((~pale).view(np.uint8), 3) > 0)
    unknown = absent if complete else absent | ~dilated(tissue, 5)
    inside = slice(width, -width)
    narrow = ~opened(np.pad(unknown, width, constant_values=True), width)[inside, inside]
    # A few tiles in the image's corner are not narrow, as the outside counts as absent.
    few = pieces(unknown, lambda boxes: (boxes[:, [3, 2]] < np.minimum(absent.shape, width) / 2).all(axis=1))
    holes = absent & (narrow | few)
    to_tissue, to_glass = (
        cv2.distanceTransform((~seen).view(np.uint8), cv2.DIST_L2, 3) for seen in (solid, ~solid & ~absent)
    )
    return opened(closed(absent & solid | holes & (to_tissue < to_glass), 3), 3) & absent


def require_readable(unreadable: np.ndarray, tissue: np.ndarray, cell_um: float) -> None:
    cells = np.count_nonzero(unreadable)
    if cells > MAX_UNREADABLE_SHARE * (np.count_nonzero(tissue) + cells):
        raise SlideError(
            f"{cells * cell_um**2 / 1e6:.3g} mm² is unreadable: its tiles are empty or cannot be decoded, "
            f"more than {MAX_UNREADABLE_SHARE:.0%} of the tissue. Copy or scan the slide again."
        )
