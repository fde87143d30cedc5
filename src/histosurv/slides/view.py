"""A slide at a power-of-two reduction, read in blocks that decode each of its tiles about once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import product
from math import ceil, gcd, log2

import cv2
import numpy as np

from histosurv.errors import SlideError
from histosurv.slides.slide import WHITE, Block, Box, Level, Slide, covering, shrink_pixels

_BLOCK_PX = 2048
_ABSENT_PX = 64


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
        return self._read(len(self.levels) - 1, box)

    def _read(self, index: int, box: Box) -> Block:
        """A coarse level's empty or corrupt tile hides much tissue, so it is rebuilt from a finer level."""
        level = self.levels[index]
        block = read_level(level, self.reduction // level.downsample, box)
        if index == 0 or not (block.absent or block.corrupt):
            return block
        mended = Block(block.pixels, level)
        for gaps, kept in ((block.absent, mended.absent), (block.corrupt, mended.corrupt)):
            for gap in gaps:
                rows, columns = (
                    slice(max(span.start, limit.start), min(span.stop, limit.stop))
                    for span, limit in zip(covering(gap, (self.reduction,) * 2), box, strict=True)
                )
                finer = next((at for at in reversed(range(index)) if self.levels[at].holds(gap)), None)
                if finer is None:
                    kept.append(gap)
                elif rows.start < rows.stop and columns.start < columns.stop:
                    part = self._read(finer, (rows, columns))
                    paste(mended.pixels, part.pixels, rows.start - box[0].start, columns.start - box[1].start)
                    mended.absent += part.absent
                    mended.corrupt += part.corrupt
        return mended


def read_overview(slide: Slide, largest_px: int) -> tuple[np.ndarray, int]:
    """The whole slide, reduced by the least power of two that makes it fit, and that reduction."""
    view = View(slide, 1 << ((max(slide.levels[0].shape) - 1) // largest_px).bit_length())
    pixels = np.empty((*view.shape, 3), np.uint8)
    for box in view.blocks():
        pixels[box] = view.read(box).pixels
    return pixels, view.reduction


def read_resized(slide: Slide, scale: tuple[float, float], box: Box) -> Block:
    """A box of the slide as it is with any number of level-0 pixels, down and across, to each pixel."""
    view = View(slide, 2 ** max(int(log2(min(scale)) + 0.5), 0))
    steps = [each / view.reduction for each in scale]
    rows, columns = (
        slice(min(max(int(span.start * step) - 1, 0), limit - 1), min(ceil(span.stop * step) + 1, limit))
        for span, step, limit in zip(box, steps, view.shape, strict=True)
    )
    if steps == [1, 1] and box[0].stop <= view.shape[0] and box[1].stop <= view.shape[1]:
        return view.read(box)
    block = view.read((rows, columns))
    top, left = (
        (span.start + 0.5) * step - 0.5 - source.start
        for span, step, source in zip(box, steps, (rows, columns), strict=True)
    )
    block.pixels = cv2.warpAffine(
        block.pixels,
        np.array([[steps[1], 0, left], [0, steps[0], top]]),
        (box[1].stop - box[1].start, box[0].stop - box[0].start),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return block


def read_level(level: Level, shrink: int, box: Box) -> Block:
    """A box of the level as it is when `shrink` times smaller."""
    if composed := level.compose(shrink, box):
        return composed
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
    scale = shrink * block.level.downsample

    def note(top: int, left: int, down: int, across: int) -> None:
        missing.append(
            (slice(top * scale, (top + down) * scale), slice(left * scale, (left + across) * scale))
        )

    if tile is None:
        note(y, x, height, width)
        return
    paste(block.pixels, tile[:height, :width, :3], y - corner[0], x - corner[1])
    if tile.shape[2] == 4:
        side = max(_ABSENT_PX // shrink, 1)
        for top, left in np.argwhere(shrink_pixels(tile[..., 3], side) == 0).tolist():
            note(y + top * side, x + left * side, side, side)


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
