"""A patch model's answers on a grid over the tissue, and their files."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import chain
from math import ceil, sqrt
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from histosurv.errors import HistosurvError, SlideError
from histosurv.inference.windows import Scene
from histosurv.models.engine import Model
from histosurv.slides.slide import WHITE
from histosurv.slides.store import Facts, Store

PATCHES = "patches.parquet"
EMBEDDINGS = "embeddings.npy"

_SIDES = ["left", "top", "right", "bottom"]
_PROBABILITY = "p_"
# Stored chunks on a block's edge are decoded twice, so blocks are large; but every thread holds one.
_BLOCK_PX, _LARGEST_BLOCK_PX = 2048, 6144


@dataclass(frozen=True)
class Patches:
    boxes: np.ndarray
    """(n, 4): left, top, right and bottom in level-0 pixels, on a regular grid, row by row."""
    classes: list[str]
    probabilities: np.ndarray
    """(n, classes), float32."""


def classify(model: Model, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities and embeddings of patches of the input's size. An embedding may have no columns."""
    starts = range(0, len(pixels), model.batch)
    rows = np.concatenate([model.predict(pixels[start : start + model.batch]) for start in starts])
    logits, embeddings = np.hsplit(rows, [len(model.card.classes)])
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True), embeddings


def resize_patch(pixels: np.ndarray, side_px: int) -> np.ndarray:
    """The one way in which a patch becomes an input, in training and in use."""
    if pixels.shape[:2] == (side_px, side_px):
        return pixels
    if pixels.shape[2] > 3:
        return np.dstack([resize_patch(part, side_px) for part in np.dsplit(pixels, [3])])
    # Halving is several times faster than a general reduction.
    while min(pixels.shape[:2]) >= 2 * side_px:
        half = (pixels.shape[1] // 2, pixels.shape[0] // 2)
        pixels = cv2.resize(pixels, half, interpolation=cv2.INTER_AREA)
    how = cv2.INTER_CUBIC if max(pixels.shape[:2]) < side_px else cv2.INTER_LINEAR
    return cv2.resize(pixels, (side_px, side_px), interpolation=how)


def patch_grid(scene: Scene, side: int) -> np.ndarray:
    """The boxes of a grid from the scene's corner that hold the centre of a map cell of tissue."""
    if side < scene.cell_px:
        raise SlideError("The model's patches are smaller than the 8 µm cells of the tissue map.")
    tissue = scene.tissue
    for axis in (0, 1):
        owners = (2 * np.arange(tissue.shape[axis]) + 1) * scene.cell_px // (2 * side)
        tissue = np.logical_or.reduceat(tissue, np.unique(owners, return_index=True)[1], axis)
    corners = np.argwhere(tissue)[:, ::-1] * side
    return np.hstack([corners, corners + side])


def cut_boxes(scene: Scene, boxes: np.ndarray, side_px: int) -> np.ndarray:
    """Boxes that lie close together, from one read of the scene. Beyond the scene is glass."""
    corner, end = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    within = np.clip([corner, end], 0, scene.shape[::-1])
    block = scene.read(slice(*within[:, 1].tolist()), slice(*within[:, 0].tolist()))
    if block.shape[1::-1] != tuple(end - corner):
        part, block = block, np.full((*(end - corner)[::-1], 3), WHITE, np.uint8)
        x, y = np.maximum(within[0] - corner, 0)
        block[y : y + part.shape[0], x : x + part.shape[1]] = part
    places = (boxes - np.tile(corner, 2)).tolist()
    return np.stack(
        [resize_patch(block[top:bottom, left:right], side_px) for left, top, right, bottom in places]
    )


def _blocks(boxes: np.ndarray, block_px: int) -> list[np.ndarray]:
    """The rows of the boxes that start in each square of a coarse grid."""
    column, row = (boxes[:, :2] // block_px).T
    order = np.lexsort((column, row))
    return (
        np.split(order, np.flatnonzero(np.diff(column[order]) | np.diff(row[order])) + 1)
        if len(order)
        else []
    )


def classify_boxes(
    scene: Scene, model: Model, boxes: np.ndarray, pool: Executor
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Block by block: which rows of `boxes`, their probabilities, and their embeddings."""

    def run(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return rows, *classify(model, cut_boxes(scene, boxes[rows], model.card.input_px))

    side = int(boxes[0, 2] - boxes[0, 0])
    across = max(_BLOCK_PX // side, min(ceil(sqrt(model.batch)), _LARGEST_BLOCK_PX // side), 1)
    return pool.map(run, _blocks(boxes, across * side))


def write_patches(store: Store, model: Model, pool: Executor, folder: Path) -> None:
    card = model.card
    boxes = patch_grid(store, round(card.patch_px * card.mpp / store.mpp))
    probabilities = np.empty((len(boxes), len(card.classes)), np.float32)
    blocks = classify_boxes(store, model, boxes, pool) if len(boxes) else iter([])
    # A slide without tissue still says how wide the model's embeddings are.
    glass = np.full((1, card.input_px, card.input_px, 3), WHITE, np.uint8)
    first = next(blocks, None) or (np.empty(0, int), *(part[:0] for part in classify(model, glass)))
    shape = (len(boxes), first[2].shape[1])
    stored = np.lib.format.open_memmap(folder / EMBEDDINGS, "w+", np.float16, shape) if shape[1] else None
    limit = np.finfo(np.float16).max
    for rows, found, embeddings in chain([first], blocks):
        probabilities[rows] = found
        if stored is not None:
            stored[rows] = embeddings.clip(-limit, limit)
    if stored is not None:
        stored.flush()
    table = pd.DataFrame(boxes * store.facts.reduction + np.tile(store.facts.origin, 2), columns=_SIDES)
    table[[_PROBABILITY + name for name in card.classes]] = probabilities
    table.attrs["format"] = 1
    table.to_parquet(folder / PATCHES, index=False, compression="zstd")


def read_patches(folder: Path) -> Patches:
    table = pd.read_parquet(folder / PATCHES)
    if table.attrs.get("format") != 1:
        raise HistosurvError(f"{folder} is of another version of histosurv. Delete it, and it is made again.")
    found = table.drop(columns=_SIDES)
    classes = [name.removeprefix(_PROBABILITY) for name in found.columns]
    return Patches(table[_SIDES].to_numpy(), classes, found.to_numpy(np.float32))


def read_embeddings(folder: Path) -> np.ndarray | None:
    """(n, width), float16, in the patches' order and read as it is used. None if the model gives none."""
    return np.load(folder / EMBEDDINGS, mmap_mode="r") if (folder / EMBEDDINGS).is_file() else None


def paint(patches: Patches, facts: Facts, shape: tuple[int, int]) -> np.ndarray:
    """For each map cell: the row of the patch over its centre, or -1."""
    if not len(patches.boxes):
        return np.full(shape, -1, np.int32)
    start, side = patches.boxes[:, :2].min(axis=0), patches.boxes[0, 2:] - patches.boxes[0, :2]
    places = (patches.boxes[:, :2] - start) // side
    # The last row and column stand for all that lies outside the grid.
    grid = np.full(places.max(axis=0)[::-1] + 2, -1, np.int32)
    grid[places[:, 1], places[:, 0]] = np.arange(len(places))
    indices = []
    for axis, cells, limit in zip((1, 0), shape, grid.shape, strict=True):
        centres = (np.arange(cells) + 0.5) * facts.cell_px * facts.reduction + facts.origin[axis]
        indices.append(((centres - start[axis]) // side[axis]).astype(int).clip(-1, limit - 1))
    return grid[np.ix_(*indices)]


def cut_patches(store: Store, boxes: np.ndarray, side_px: int) -> np.ndarray:
    """(n, side, side, 3): the pixels of boxes in level-0 pixels, as a network is given them."""
    own = np.rint((boxes - np.tile(store.facts.origin, 2)) / store.facts.reduction).astype(int)
    pixels = np.empty((len(boxes), side_px, side_px, 3), np.uint8)
    for rows in _blocks(own, _BLOCK_PX // 2):
        pixels[rows] = cut_boxes(store, own[rows], side_px)
    return pixels
