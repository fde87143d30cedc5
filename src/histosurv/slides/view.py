"""A slide at a power-of-two reduction, read in blocks that decode each of its tiles about once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import product
from math import gcd

import numpy as np

from histosurv.errors import SlideError
from histosurv.slides.slide import WHITE, Level, Slide, shrink_pixels

Box = tuple[slice, slice]
_BLOCK_PX = 2048


@dataclass
class Block:
    """Pixels, and the parts of the slide that are white because they could not be had, in level-0 pixels."""

    pixels: np.ndarray
    level: Level
    absent: list[Box] = field(default_factory=list)
    corrupt: list[Box] = field(default_factory=list)


class View:
    def __init__(self, slide: Slide, reduction: int) -> None:
        self.reduction = reduction
        self.levels = [level for level in slide.levels if level.downsample <= reduction]
        self.level = self.levels[-1]
        self.shrink = reduction // self.level.downsample
        height, width = slide.levels[0].shape
        self.shape = (-(-height // reduction), -(-width // reduction))

    def blocks(self, unit: tuple[int, int] = (1, 1)) -> list[Box]:
        """Boxes that cover the view, with sides that are multiples of `unit`."""
        striped = self.level.tile[1] >= self.level.shape[1]
        spans = []
        for limit, tile, step in zip(self.shape, self.level.tile, unit, strict=True):
            source = tile * max((_BLOCK_PX // 16 if striped else _BLOCK_PX) // tile, 1)
            side = -(-source // (self.shrink * step)) * step
            spans.append([slice(start, min(start + side, limit)) for start in range(0, limit, side)])
        return list(product(*spans))

    def read(self, box: Box) -> Block:
        """A coarse level's corrupt tile hides much tissue, so there a finer level stands in."""
        for level in reversed(self.levels):
            block = read_level(level, self.reduction // level.downsample, box)
            if not block.corrupt:
                break
        return block


def read_level(level: Level, shrink: int, box: Box) -> Block:
    """A box of the level as it is when `shrink` times smaller."""
    # Tiles shrink one by one as far as their sides allow; the assembled block shrinks the rest of the way.
    first = gcd(shrink, *(tile for tile, side in zip(level.tile, level.shape, strict=True) if tile < side))
    rest = shrink // first
    height, width = (-(-tile // first) for tile in level.tile)
    (top, bottom), (left, right) = (
        (span.start * rest, min(span.stop * rest, -(-side // first)))
        for span, side in zip(box, level.shape, strict=True)
    )
    rows, columns = range(top // height, -(-bottom // height)), range(left // width, -(-right // width))
    shape = (max(bottom - top, 1), max(right - left, 1))
    if (tiles := level.decode_all(rows, columns, first)) is not None:
        block = Block(tiles[top % height :, left % width :][: shape[0], : shape[1]], level)
    else:
        block = Block(np.full((*shape, 3), WHITE, np.uint8), level)
        for row, column in product(rows, columns):
            _paste_tile(block, row, column, first, (top, left))
    block.pixels = shrink_pixels(block.pixels, rest)
    # A level whose size was rounded down is a pixel short of the view.
    short = [(0, span.stop - span.start - side) for span, side in zip(box, block.pixels.shape, strict=False)]
    if short != [(0, 0), (0, 0)]:
        block.pixels = np.pad(block.pixels, [*short, (0, 0)], mode="edge")
    return block


def _paste_tile(block: Block, row: int, column: int, shrink: int, corner: tuple[int, int]) -> None:
    height, width = (-(-tile // shrink) for tile in block.level.tile)
    y, x = row * height, column * width
    try:
        tile, missing = block.level.decode(row, column, shrink), block.absent
    except SlideError:
        tile, missing = None, block.corrupt
    if tile is None:
        scale = shrink * block.level.downsample
        missing.append((slice(y * scale, (y + height) * scale), slice(x * scale, (x + width) * scale)))
    else:
        paste(block.pixels, tile[:height, :width], y - corner[0], x - corner[1])


def covering(box: Box, unit: tuple[int, int]) -> Box:
    """The box on a grid of this unit that covers `box`."""
    rows, columns = (
        slice(span.start // side, -(-span.stop // side)) for span, side in zip(box, unit, strict=True)
    )
    return rows, columns


def paste(canvas: np.ndarray, piece: np.ndarray, top: int, left: int) -> None:
    """Copy onto `canvas` as much of `piece` as lies on it."""
    part = piece[max(-top, 0) : max(canvas.shape[0] - top, 0), max(-left, 0) : max(canvas.shape[1] - left, 0)]
    top, left = max(top, 0), max(left, 0)
    canvas[top : top + part.shape[0], left : left + part.shape[1]] = part


def map_blocks[T](function: Callable[[Box], T], boxes: Iterable[Box], threads: int) -> Iterator[T]:
    """Results in order, with only a few made ahead, so that a slow disk cannot fill the memory."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[T]] = deque()
        for box in boxes:
            pending.append(pool.submit(function, box))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
