"""From an overview to the cores on it and their grid. Nothing here knows of a map."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from histosurv.arrays.cores import USUAL_REACH
from histosurv.arrays.lattice import OFF_LINE, Lattice, fit_lattice
from histosurv.arrays.settings import ArraySettings
from histosurv.arrays.spots import FRAGMENT_FILL, FULL_FILL, Stain, find_spots, read_stain

WHOLE_FILL = 0.45
MAX_CORES = 3000


@dataclass(frozen=True)
class Overview:
    pixels: np.ndarray
    scale: float = 1
    """Level-0 pixels for each of these."""
    origin: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Found:
    cores: pd.DataFrame
    """x, y, radius and reach in level-0 pixels; whole; on_grid; row and column as positions in `lines`."""
    lines: tuple[np.ndarray, np.ndarray]
    tilt: float


def find_cores(overview: Overview, settings: ArraySettings) -> Found | None:
    """None if the picture shows no array."""
    stain = read_stain(overview.pixels)
    if stain is None or not 0 < np.sum((spots := find_spots(stain))[:, 2] >= WHOLE_FILL) <= MAX_CORES:
        return None
    if settings.method == "sam":
        from histosurv.arrays.sam import outline_spots

        spots = outline_spots(stain, spots)
    if np.sum(spots[:, 2] >= WHOLE_FILL) < 2:
        return None
    spots = _join_pieces(spots, _lattice(spots, stain.radius).pitch)
    found, pitch = place_spots(spots, stain.radius)
    cores = found.cores
    cores["reach"] = _reaches(stain, cores[["x", "y"]].to_numpy(), pitch)
    cores[["x", "y", "radius", "reach"]] *= stain.scale * overview.scale
    cores[["x", "y"]] += list(overview.origin)
    return found


def place_spots(spots: np.ndarray, radius: float) -> tuple[Found, float]:
    """The spots that are cores, and the grid's pitch."""
    spots = spots[np.argsort(-spots[:, 2], kind="stable")]
    lattice = _lattice(spots, radius)
    cores = pd.DataFrame(
        {"x": spots[:, 0], "y": spots[:, 1], "radius": radius, "reach": USUAL_REACH * radius}
    )
    cores[["row", "column"]] = lattice.nearest
    cores["whole"] = spots[:, 2] >= WHOLE_FILL
    cores["on_grid"] = (lattice.offset <= OFF_LINE) & ~lattice.slipped
    cores = cores[_are_cores(cores, spots[:, 2], lattice.pitch)]
    place = ["row", "column", "on_grid"]
    cores = cores[cores["whole"] | ~cores.duplicated(place)].copy()
    # Of two cores in one place, either may be the neighbour's.
    cores["on_grid"] &= ~cores.duplicated(place, keep=False)
    return Found(
        cores.sort_values(["row", "column", "x"], ignore_index=True), lattice.lines, lattice.tilt
    ), lattice.pitch


def _are_cores(spots: pd.DataFrame, fill: np.ndarray, pitch: float) -> np.ndarray:
    """A full disc is a core anywhere near the array; anything less, only where the grid has a place."""
    points, whole = spots[["x", "y"]].to_numpy(), spots["whole"].to_numpy()
    distances, _ = KDTree(points[whole]).query(points, 2)
    apart = np.where(whole, distances[:, 1], distances[:, 0]) / pitch
    in_line = [spots.groupby(name)["whole"].transform("sum") - whole > 0 for name in ("row", "column")]
    placed = (spots["on_grid"] & in_line[0] & in_line[1]).to_numpy() & (apart < np.where(whole, 3.5, 1.6))
    # What lies beside the grid shows how large this slide's dirt is.
    dirt = fill[~placed & ~whole]
    least = min(np.percentile(dirt, 90), FRAGMENT_FILL - 0.01) if len(dirt) >= 5 else 0
    return ((fill >= FULL_FILL) & (apart < 4.5)) | (placed & (fill > least))


def _lattice(spots: np.ndarray, radius: float) -> Lattice:
    return fit_lattice(spots[:, :2], spots[:, 2] >= WHOLE_FILL, radius)


def _join_pieces(spots: np.ndarray, pitch: float) -> np.ndarray:
    """Two spots too close for two places, with the tissue of one core between them, are a torn core."""
    spots = spots.copy()
    for one, other in sorted(KDTree(spots[:, :2]).query_pairs(0.62 * pitch)):
        fills = spots[[one, other], 2]
        if fills.all() and (fills.sum() <= 1.15 or fills.min() < 0.3):
            spots[one] = *np.average(spots[[one, other], :2], axis=0, weights=fills), min(fills.sum(), 1)
            spots[other, 2] = 0
    return spots[spots[:, 2] > 0]


def _reaches(stain: Stain, centres: np.ndarray, pitch: float) -> np.ndarray:
    """How far from each centre the pieces of tissue extend that lie around it."""
    reach = np.full(len(centres), USUAL_REACH * stain.radius)
    _, labels, boxes, middles = cv2.connectedComponentsWithStats((stain.tissue > 0.7).view(np.uint8))
    distance, owner = KDTree(centres).query(middles)
    share = boxes[:, cv2.CC_STAT_AREA] / (np.pi * stain.radius**2)
    for piece in np.flatnonzero((distance < 0.6 * pitch) & (share > 0.03) & (share < 1.5)):
        left, top, width, height = boxes[piece, :4]
        inside = np.argwhere(labels[top : top + height, left : left + width] == piece)[:, ::-1]
        farthest = np.hypot(*(inside + np.array([left, top]) + 0.5 - centres[owner[piece]]).T).max() + 1
        reach[owner[piece]] = max(reach[owner[piece]], min(farthest, 0.7 * pitch))
    return reach
