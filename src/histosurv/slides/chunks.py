"""Filling a store's image: only chunks with tissue, and copied where the scanner's tiles already fit."""

from collections.abc import Iterator

import cv2
import numpy as np
import simplejpeg

from histosurv.quality.focus import FINEST_DETAIL, STATISTICS, cell_statistics
from histosurv.quality.shapes import dilated
from histosurv.slides.gaps import Gaps
from histosurv.slides.shards import ShardWriter
from histosurv.slides.slide import WHITE, Box, covering
from histosurv.slides.view import View, map_blocks, paste, read_level

Chunks = dict[tuple[int, int], bytes]
_USUAL_CHUNK_PX = 256
_RUN_PIXELS = 1 << 19
_JPEG_QUALITY = 90


class Chunker:
    """Works on many chunks at a time: threads share Python's lock, so few large calls beat many small."""

    def __init__(self, view: View, tissue: np.ndarray, cell_px: int, mpp: float) -> None:
        self.view, self.cell_px, self.mpp = view, cell_px, mpp
        tile = view.level.tile
        self.aligned = all(128 <= side <= 1024 and side % cell_px == 0 for side in tile)
        self.chunk = tile if self.aligned else (_USUAL_CHUNK_PX, _USUAL_CHUNK_PX)
        # Networks look a little past the tissue's edge.
        self.wanted = _any_within(dilated(tissue, 5), *(side // cell_px for side in self.chunk))
        self.statistics = np.zeros((*tissue.shape, STATISTICS), np.uint8)

    def write(self, writer: ShardWriter, threads: int) -> Gaps:
        gaps = Gaps()
        for chunks, found in map_blocks(
            self._make, self._runs() if self.aligned else self._blocks(), threads
        ):
            gaps.add(found)
            for position, data in chunks.items():
                writer.add(*position, data)
        return gaps

    def _runs(self) -> Iterator[Box]:
        """Wanted chunks that lie side by side. These boxes, like all that are passed on, count chunks."""
        most = max(_RUN_PIXELS // (self.chunk[0] * self.chunk[1]), 1)
        edges = np.argwhere(np.diff(self.wanted, prepend=False, append=False)).reshape(-1, 4)
        for row, start, _, stop in edges.tolist():
            for left in range(start, stop, most):
                yield slice(row, row + 1), slice(left, min(left + most, stop))

    def _blocks(self) -> Iterator[Box]:
        """Strips and odd tiles reach into several chunks, so their whole block is decoded at once."""
        boxes = (covering(box, self.chunk) for box in self.view.blocks(self.chunk))
        return (box for box in boxes if self.wanted[box].any())

    def _in_pixels(self, box: Box) -> Box:
        rows, columns = (
            slice(span.start * side, min(span.stop * side, limit))
            for span, side, limit in zip(box, self.chunk, self.view.shape, strict=True)
        )
        return rows, columns

    def _make(self, box: Box) -> tuple[Chunks, Gaps]:
        if not (self.aligned and self.view.shrink == 1):
            return self._encode(box)
        if copies := self._copy(box):
            return copies, Gaps()
        rows, columns = box
        if columns.stop - columns.start == 1 or not self.view.level.has_jpegs:
            return self._encode(box)
        # One absent or corrupt tile must not cost its neighbours their copies.
        chunks: Chunks = {}
        gaps = Gaps()
        for column in range(columns.start, columns.stop):
            made, found = self._make((rows, slice(column, column + 1)))
            chunks |= made
            gaps.add(found)
        return chunks, gaps

    def _copy(self, run: Box) -> Chunks | None:
        """The scanner's own tiles if all are sound. They are decoded only as finely as the maps need."""
        level, row, columns = self.view.level, run[0].start, range(run[1].start, run[1].stop)
        if row * self.chunk[0] >= level.shape[0] or columns[-1] * self.chunk[1] >= level.shape[1]:
            return None
        if not (files := level.jpegs(row, columns)):
            return None
        shrink = max(self.cell_px // FINEST_DETAIL, 1)
        block = read_level(level, shrink, covering(self._in_pixels(run), (shrink, shrink)))
        if block.corrupt or any(simplejpeg.decode_jpeg_header(file)[:2] != self.chunk for file in files):
            return None
        self._note(self._filled(block.pixels, shrink), run, shrink)
        return {(row, column): file for column, file in zip(columns, files, strict=True)}

    def _encode(self, box: Box) -> tuple[Chunks, Gaps]:
        block = self.view.read(self._in_pixels(box))
        pixels, (height, width) = self._filled(block.pixels, 1), self.chunk
        self._note(pixels, box, 1)
        subsampling = "444" if self.view.reduction == 1 else "420"
        chunks = {
            (box[0].start + row, box[1].start + column): simplejpeg.encode_jpeg(
                pixels[row * height :, column * width :][:height, :width],
                _JPEG_QUALITY,
                colorsubsampling=subsampling,
            )
            for row, column in np.argwhere(self.wanted[box]).tolist()
        }
        return chunks, Gaps(block.absent, block.corrupt)

    def _filled(self, pixels: np.ndarray, shrink: int) -> np.ndarray:
        """To whole chunks, with white past the slide's edge."""
        below, right = (
            -side % (chunk // shrink) for side, chunk in zip(pixels.shape, self.chunk, strict=False)
        )
        if not (below or right):
            return pixels
        return cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(WHITE,) * 3)

    def _note(self, pixels: np.ndarray, box: Box, shrink: int) -> None:
        top, left = (span.start // self.cell_px for span in self._in_pixels(box))
        paste(self.statistics, cell_statistics(pixels, self.cell_px // shrink, self.mpp * shrink), top, left)


def _any_within(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    bands = np.stack([mask[top : top + height].any(axis=0) for top in range(0, len(mask), height)])
    return np.logical_or.reduceat(bands, range(0, mask.shape[1], width), axis=1)
