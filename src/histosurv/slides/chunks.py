"""Filling a store's image: only chunks with tissue, and copied where the scanner's tiles already fit."""

from dataclasses import dataclass, field
from itertools import product

import cv2
import numpy as np
import simplejpeg

from histosurv.quality.focus import STATISTICS, cell_statistics
from histosurv.slides.codec import encode_chunk
from histosurv.slides.shards import ShardWriter
from histosurv.slides.slide import WHITE
from histosurv.slides.view import Block, Box, View, map_blocks, paste

_USUAL_CHUNK_PX = 256


@dataclass
class Gaps:
    """Boxes of level 0 that held nothing, and that could not be decoded."""

    absent: list[Box] = field(default_factory=list)
    corrupt: list[Box] = field(default_factory=list)

    def add(self, other: "Block | Gaps") -> None:
        self.absent += other.absent
        self.corrupt += other.corrupt


class Chunker:
    def __init__(self, view: View, tissue: np.ndarray, cell_px: int, mpp: float) -> None:
        self.view, self.cell_px, self.mpp = view, cell_px, mpp
        tile = view.level.tile
        self.aligned = all(128 <= side <= 1024 and side % cell_px == 0 for side in tile)
        self.chunk = tile if self.aligned else (_USUAL_CHUNK_PX, _USUAL_CHUNK_PX)
        # Networks look a little past the tissue's edge.
        self.wanted = cv2.dilate(tissue.view(np.uint8), np.ones((5, 5), np.uint8))
        self.statistics = np.zeros((*tissue.shape, STATISTICS), np.uint8)

    def write(self, writer: ShardWriter, threads: int) -> Gaps:
        gaps = Gaps()
        for chunks, found in map_blocks(self._encode_block, self.view.blocks(self.chunk), threads):
            gaps.add(found)
            for position, data in chunks.items():
                writer.add(*position, data)
        return gaps

    def _box(self, row: int, column: int, unit: int = 1) -> Box:
        rows, columns = (
            slice(index * side // unit, -(-min((index + 1) * side, limit) // unit))
            for index, side, limit in zip((row, column), self.chunk, self.view.shape, strict=True)
        )
        return rows, columns

    def _encode_block(self, box: Box) -> tuple[dict[tuple[int, int], bytes], Gaps]:
        spans = (
            range(span.start // side, -(-span.stop // side))
            for span, side in zip(box, self.chunk, strict=True)
        )
        wanted = [
            (row, column)
            for row, column in product(*spans)
            if self.wanted[self._box(row, column, self.cell_px)].any()
        ]
        chunks, gaps = {}, Gaps()
        # Strips and odd tiles reach into several chunks, so their whole block is decoded at once.
        shared = self.view.read(box) if wanted and not self.aligned else None
        if shared:
            gaps.add(shared)
        for row, column in wanted:
            rows, columns = self._box(row, column)
            if shared:
                top, left = rows.start - box[0].start, columns.start - box[1].start
                pixels, copy = shared.pixels[top : top + self.chunk[0], left : left + self.chunk[1]], None
            else:
                block = self.view.read((rows, columns))
                gaps.add(block)
                pixels, copy = block.pixels, self._copy(block, row, column)
            if pixels.shape[:2] != self.chunk:
                part, pixels = pixels, np.full((*self.chunk, 3), WHITE, np.uint8)
                paste(pixels, part, 0, 0)
            cells = self._box(row, column, self.cell_px)
            paste(
                self.statistics,
                cell_statistics(pixels, self.cell_px, self.mpp),
                cells[0].start,
                cells[1].start,
            )
            chunks[row, column] = copy or encode_chunk(pixels, "444" if self.view.reduction == 1 else "420")
        return chunks, gaps

    def _copy(self, block: Block, row: int, column: int) -> bytes | None:
        if self.view.shrink > 1 or block.level is not self.view.level or block.corrupt or block.absent:
            return None
        rows, columns = self._box(row, column)
        if rows.start >= block.level.shape[0] or columns.start >= block.level.shape[1]:
            return None
        data = block.level.jpeg(row, column)
        return data if data and simplejpeg.decode_jpeg_header(data)[:2] == self.chunk else None
