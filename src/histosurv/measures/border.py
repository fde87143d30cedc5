"""The invasive tumour's border, on the map grid. See docs/til-score.md."""

import math

import cv2
import numpy as np

from histosurv.measures.sparse import block_counts, islands
from histosurv.quality.shapes import pieces

RIM_UM = 50
OUTER_MARGIN_UM = 500
# Between the usual punches of 1.5 and 2 mm, so that an array's cores are all treated alike.
NARROWEST_TISSUE_UM = 1750
FOCUS_GAP_UM = 500
FOCUS_SHARE = 0.05
LARGEST_NEST_MM2 = 1
# Whole foci and pieces of tissue are told apart on blocks of this size, which also bridge small tears.
_BLOCK_UM = 64


def predicted_border(tumor: np.ndarray, tissue: np.ndarray, cell_um: float, margin_um: float) -> np.ndarray:
    """Tissue too small to show a border has `margin_um` around its tumour instead."""
    if not tumor.any():
        return tumor
    in_wide = tumor & _wide_pieces(tissue, cell_um)
    enclosed = _filled(grown(closed_over(in_wide, margin_um / cell_um), RIM_UM / cell_um))
    return enclosed | grown(tumor & ~in_wide, margin_um / cell_um)


def missed_nests(outlined: np.ndarray, tumor: np.ndarray, cell_um: float) -> np.ndarray:
    """The outlines that hold no predicted tumour, and are small enough to be taken for tumour throughout."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(outlined.view(np.uint8))
    missed = boxes[:, cv2.CC_STAT_AREA] * cell_um**2 / 1e6 <= LARGEST_NEST_MM2
    missed[labels[tumor]] = missed[0] = False
    return missed[np.asarray(labels, np.int32)]


def without_specks(tumor: np.ndarray, cell_um: float, least_mm2: float) -> np.ndarray:
    fewest = least_mm2 * 1e6 / cell_um**2
    return pieces(tumor, lambda boxes: boxes[:, cv2.CC_STAT_AREA] >= fewest)


def in_foci(tumor: np.ndarray, cell_um: float, least_mm2: float) -> np.ndarray:
    """The nests of those foci that have enough tumour. Nests within `FOCUS_GAP_UM` make one focus."""
    side = round(_BLOCK_UM / cell_um)
    cells = block_counts(tumor, side)
    linked = grown(cells > 0, FOCUS_GAP_UM / 2 / (side * cell_um))
    foci = np.asarray(cv2.connectedComponents(linked.view(np.uint8))[1], np.int32)
    enough = np.bincount(foci.ravel(), cells.ravel()) * cell_um**2 / 1e6 >= least_mm2
    return tumor & _enlarged(enough[foci], side, tumor.shape)


def grown(mask: np.ndarray, radius: float) -> np.ndarray:
    """All within `radius` map cells of the mask."""
    near = np.zeros(mask.shape, bool)
    for box in islands(mask, math.ceil(radius)):
        near[box] = distance_to(mask[box]) <= radius
    return near


def closed_over(mask: np.ndarray, radius: float) -> np.ndarray:
    """All that a disc of `radius` map cells cannot reach from outside without touching the mask."""
    closed, pad = np.zeros(mask.shape, bool), math.ceil(radius) + 1
    for box in islands(mask, pad):
        # The disc may also roll beyond the map's edge.
        x, y, width, height = cv2.boundingRect(mask[box].view(np.uint8))
        tight = np.s_[y : y + height, x : x + width]
        blocked = _filled(distance_to(np.pad(mask[box][tight], pad)) <= radius)
        closed[box][tight] = (distance_to(~blocked) > radius)[pad:-pad, pad:-pad]
    return closed | mask


def distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def _filled(mask: np.ndarray) -> np.ndarray:
    """With its holes."""
    levels = np.pad(mask, 1).view(np.uint8)
    cv2.floodFill(levels, None, (0, 0), (2,))
    return levels[1:-1, 1:-1] != 2


def _wide_pieces(tissue: np.ndarray, cell_um: float) -> np.ndarray:
    """The pieces of tissue, holes included, that have room for a disc `NARROWEST_TISSUE_UM` across."""
    side = round(_BLOCK_UM / cell_um)
    solid = _filled(block_counts(tissue, side) > 0)
    depth_um = distance_to(~np.pad(solid, 1))[1:-1, 1:-1] * side * cell_um
    _, labels = cv2.connectedComponents(solid.view(np.uint8))
    # A block counts as tissue if it has any, and distances run between centres: each adds half a block.
    wide = np.isin(labels, labels[depth_um - side * cell_um >= NARROWEST_TISSUE_UM / 2])
    return _enlarged(wide, side, tissue.shape)


def _enlarged(blocks: np.ndarray, side: int, shape: tuple[int, ...]) -> np.ndarray:
    return blocks.repeat(side, axis=1).repeat(side, axis=0)[: shape[0], : shape[1]]
