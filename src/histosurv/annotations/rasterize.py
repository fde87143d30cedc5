"""Turn outlines into masks on the map grid.

A cell is inside where its centre is. OpenCV's fill also takes every cell that an edge touches, which
inflates small regions, and repairing self-crossing outlines with GEOS takes quadratic time; so the rows
are scanned here.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from histosurv.annotations.outlines import Annotations, Outline
from histosurv.annotations.settings import ROLES
from histosurv.errors import HistosurvError

MAX_CROSSINGS = 10_000_000
# One hole outweighs any number of overlapping shells.
HOLE_WEIGHT = -(1 << 32)
# An outline drawn inside another may stray over its edge.
_INSIDE_SHARE = 0.9


@dataclass(frozen=True)
class Masks:
    """Boolean maps, each None where the file says nothing about it."""

    score: np.ndarray | None = None
    exclude: np.ndarray | None = None
    tumor: np.ndarray | None = None
    stroma: np.ndarray | None = None
    border: np.ndarray | None = None


class Steps(NamedTuple):
    """Changes in depth along the rows. Those of one owner in one row sum to zero."""

    owner: np.ndarray
    position: np.ndarray
    change: np.ndarray


def rasterize(
    annotations: Annotations, shape: tuple[int, int], cell_px: float, origin: tuple[int, int]
) -> Masks:
    """The masks on a grid of `shape` (rows, columns) that starts at `origin` (x, y) of level 0."""
    corner = place(annotations, shape, cell_px, origin)
    masks = {}
    for role, outlines in annotations.outlines.items():
        masks[str(role)] = fill(outlines, corner, shape, cell_px, annotations.source)
    _let_inner_outlines_win(masks, annotations, corner, cell_px)
    return Masks(**masks)


def _let_inner_outlines_win(
    masks: dict[str, np.ndarray], annotations: Annotations, corner: np.ndarray, cell_px: float
) -> None:
    """Stroma and exclusions overrule tumour, so these two masks give way where a smaller outline decides.

    An exclusion gives way only to an outline that lies inside it. Exported tumour is a prediction, which
    whatever was drawn over it corrects.
    """
    passive = {"score", "tumor"} if annotations.exported else {"score"}
    roles = [role for role in ROLES if role in masks and role not in passive]
    if len(roles) < 2:
        return
    contested = np.sum([masks[role] for role in roles], axis=0, dtype=np.uint8) > 1
    shapes = [
        (role, Outline([shell], outline.holes))
        for role in roles
        for outline in annotations.outlines[role]
        for shell in outline.shells
    ]
    winners = np.zeros(contested.shape, np.uint8)
    numbers = {role: number for number, role in enumerate(ROLES, 1)}
    # Of two outlines that are the same, the later wins.
    shapes.sort(key=lambda pair: (-abs(_signed_area(pair[1].shells[0])), pair[0] == "exclude"))
    for role, outline in shapes:
        cells = (outline.shells[0] - corner) / cell_px
        left, top = start = np.floor(cells.min(axis=0)).astype(int).clip(0)
        right, bottom = np.ceil(cells.max(axis=0)).astype(int).clip(0)
        if contested[top:bottom, left:right].any():
            part = winners[top:bottom, left:right]
            own = fill([outline], corner + start * cell_px, part.shape, cell_px, annotations.source)
            excluded = own & (part == numbers["exclude"])
            inside = np.count_nonzero(excluded) >= _INSIDE_SHARE * np.count_nonzero(own)
            part[own if inside else own & ~excluded] = numbers[role]
    for role in roles:
        if role in ("stroma", "exclude"):
            masks[role] &= ~contested | (winners == numbers[role])


def _signed_area(ring: np.ndarray) -> float:
    x, y = ring.T
    return float(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def place(
    annotations: Annotations, shape: tuple[int, int], cell_px: float, origin: tuple[int, int]
) -> np.ndarray:
    """The grid's corner in the file's coordinates. An outline wholly off the grid is refused."""
    corner = np.array((0, 0) if annotations.relative_to_bounds else origin)
    for outlines in annotations.outlines.values():
        refuse_strays(outlines, corner, np.array(shape[::-1]), cell_px, annotations.source)
    return corner


def refuse_strays(
    outlines: list[Outline], corner: np.ndarray, cells: np.ndarray, cell_px: float, source: str
) -> None:
    # The grid may stop up to a cell short of the slide's edge.
    end = corner + (cells + 1) * cell_px
    for shell in (shell for outline in outlines for shell in outline.shells):
        if (shell.min(axis=0) >= end).any() or (shell.max(axis=0) <= corner).any():
            (x, y), (width, height) = shell[0], cells * cell_px
            raise HistosurvError(
                f"{source}: the outline at x {x:.0f}, y {y:.0f} lies off the slide, which is about "
                f"{width:.0f} × {height:.0f} px from x {corner[0]}, y {corner[1]}; "
                "check that the file belongs to this slide"
            )


def fill(
    outlines: list[Outline], corner: np.ndarray, shape: tuple[int, int], cell_px: float, source: str
) -> np.ndarray:
    """The cells whose centre is in an outline, on a grid that starts at `corner`."""
    if not outlines:
        return np.zeros(shape, bool)
    rings = [ring for outline in outlines for ring in outline.shells + outline.holes]
    counts = np.array([(len(outline.shells), len(outline.holes)) for outline in outlines])
    outline_of = np.repeat(np.arange(len(outlines)), counts.sum(axis=1))
    weights = np.repeat(np.tile([1, HOLE_WEIGHT], len(outlines)), counts.ravel())
    # The same sweep three times: edges make rings, rings make outlines, outlines make the mask.
    ring, position, change = _borders(_crossings(rings, corner, shape, cell_px, source), signed=False)
    _, position, change = _borders(Steps(outline_of[ring], position, change * weights[ring]))
    _, position, _ = _borders(Steps(np.zeros_like(position), position, change))
    rows, columns = shape
    runs = np.diff(position, prepend=0, append=rows * (columns + 1))
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(rows, columns + 1)[:, :columns].copy()


def _crossings(
    rings: list[np.ndarray], corner: np.ndarray, shape: tuple[int, int], cell_px: float, source: str
) -> Steps:
    """Where each ring crosses the rows of cell centres, as positions in a grid with one spare column."""
    rows, columns = shape
    sizes = np.array([len(ring) for ring in rings])
    x, y = ((np.concatenate(rings) - corner) / cell_px - 0.5).T
    following = np.arange(1, len(x) + 1)
    following[sizes.cumsum() - 1] -= sizes
    row_at = np.ceil(y).clip(0, rows).astype(np.int64)
    spans = row_at[following] - row_at
    counts = np.abs(spans)
    if counts.sum() > MAX_CROSSINGS:
        raise HistosurvError(
            f"{source}: the outlines run up and down more than the limit of {MAX_CROSSINGS:,} map cells; "
            "simplify or merge them"
        )
    start = np.repeat(np.arange(len(x)), counts)
    end = following[start]
    row = np.arange(len(start)) + (np.minimum(row_at, row_at[following]) - (counts.cumsum() - counts))[start]
    crossing = x[start] + (row - y[start]) / (y[end] - y[start]) * (x[end] - x[start])
    position = row * (columns + 1) + np.ceil(crossing).clip(0, columns).astype(np.int64)
    return Steps(np.repeat(np.arange(len(rings)), sizes)[start], position, np.sign(spans)[start])


def _borders(steps: Steps, signed: bool = True) -> Steps:
    """Where each owner's depth turns positive (or, unsigned, other than zero) and where that ends."""
    order = np.lexsort((steps.position, steps.owner))
    depth = steps.change[order].cumsum()
    change = np.diff((depth > 0 if signed else depth != 0).astype(np.int64), prepend=0)
    kept = order[change != 0]
    return Steps(steps.owner[kept], steps.position[kept], change[change != 0])
