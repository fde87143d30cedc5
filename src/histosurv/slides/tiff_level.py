"""Reading a TIFF page's own tiles or strips."""

import os
from collections.abc import Sequence
from math import ceil
from operator import add
from typing import Any, BinaryIO

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffPageSeries

from histosurv.errors import SlideError
from histosurv.slides.color import ycbcr_to_rgb
from histosurv.slides.jpegs import END
from histosurv.slides.slide import CONVERT, CUT_SHORT, MAX_SEGMENT_PIXELS
from histosurv.slides.stored_level import Bytes, StoredLevel

_RAW_STRIP_ROWS = 32
_JPEG2000 = (33003, 33004, 33005, 34712)
# tifffile's decoder turns these into RGB itself.
_OTHER_JPEG = (6, 7, 33007, 34892)


def color_problem(series: TiffPageSeries) -> str | None:
    """Why the series holds no 8-bit colour pictures, or None."""
    page, sizes = series.keyframe, dict(zip(series.axes, series.shape, strict=True))
    channels = sizes["S"] if sizes.get("S", 1) > 1 else sizes.get("C", 1)
    alpha = channels == 4 and series.axes.endswith("S") and page.photometric == PHOTOMETRIC.RGB
    if series.dtype != np.uint8 or not (channels == 3 or alpha):
        return (
            f"The image is {series.dtype} of shape {series.shape} ({series.axes}), "
            "not one 8-bit RGB picture. Only brightfield colour scans can be analysed; "
            "if this is one, export it as 8-bit RGB."
        )
    if page.photometric == PHOTOMETRIC.CIELAB or (
        page.photometric == PHOTOMETRIC.YCBCR
        and page.is_subsampled
        and page.compression not in (*_OTHER_JPEG, *_JPEG2000)
    ):
        return f"The pixels are stored as {PHOTOMETRIC(page.photometric).name}. Save the slide as RGB."
    return None


def tiff_planes(series: TiffPageSeries, file: BinaryIO) -> list[TiffLevel]:
    """Each colour picture of a series. A picture may take three pages, and a page hold several."""
    pages: list[Any] = list(series.pages)
    if any(page is None or page.parent is not series.keyframe.parent for page in pages):
        raise SlideError(f"The image is spread over several files. {CONVERT}")
    outer = series.shape[: series.axes.index("Y")]
    numbers = np.arange(np.prod(outer, dtype=int)).reshape(outer)
    color = series.axes.index("S" if series.keyframe.samplesperpixel > 1 else "C")
    pictures = (
        np.moveaxis(numbers, color, -1).reshape(-1, 3) if color < len(outer) else numbers.reshape(-1, 1)
    )
    if numbers.size % len(pages):
        raise SlideError(f"The file does not say where each of its planes lies. {CONVERT}")
    in_a_page = numbers.size // len(pages)
    return [
        TiffLevel([(pages[number // in_a_page], number % in_a_page) for number in picture], file)
        for picture in pictures.tolist()
    ]


class TiffLevel(StoredLevel):
    def __init__(self, parts: list[tuple[Any, int]], file: BinaryIO) -> None:
        """`parts` are one page or three, each with the number of the plane within it."""
        page = self.page = parts[0][0].keyframe
        if page.compression not in TIFF.DECOMPRESSORS:
            raise SlideError(f"TIFF compression {page.compression!r} cannot be decoded. {CONVERT}")
        self.descriptor, self.downsample = file.fileno(), 1
        self.shape = (page.imagelength, page.imagewidth)
        self.tile = (
            (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)
        )
        self.offsets, self.sizes = (self._grids(parts, name) for name in ("dataoffsets", "databytecounts"))
        if (self.offsets + self.sizes).max() > os.fstat(self.descriptor).st_size:
            raise SlideError(CUT_SHORT)
        self.tile_bytes = np.where((self.offsets > 0).all(axis=0), self.sizes.min(axis=0), 0)
        interleaved = len(parts) == 1
        self.raw = interleaved and not page.is_tiled and page.is_final and page.photometric == PHOTOMETRIC.RGB
        if self.raw:
            self.tile = (_RAW_STRIP_ROWS, page.imagewidth)
            self.tile_bytes = np.ones((ceil(self.shape[0] / _RAW_STRIP_ROWS), 1), np.int64)
        if self.tile[0] * self.tile[1] > MAX_SEGMENT_PIXELS:
            raise SlideError(
                f"The image is compressed in pieces of {self.tile[1]:,} × {self.tile[0]:,} pixels, "
                f"past the limit of {MAX_SEGMENT_PIXELS:,} a piece. Save it as a tiled TIFF."
            )
        self.codec = None
        if interleaved and page.samplesperpixel == 3:
            if page.compression == COMPRESSION.JPEG:
                self.codec = "jpeg"
            elif page.compression in _JPEG2000:
                self.codec = "jpeg2000"
        self.has_jpegs = page.is_tiled and self.codec == "jpeg"
        self.tagged_ycbcr = (
            page.photometric == PHOTOMETRIC.YCBCR or page.compression == COMPRESSION.APERIO_JP2000_YCBC
        )
        self.tables = [part.jpegtables or page.jpegtables for part, _ in parts]
        self.jpeg_tables = self.tables[0] or b""
        self.ndpi_header = getattr(parts[0][0], "jpegheader", None)
        self.decode_segment = page.decode

    def _grids(self, parts: list[tuple[Any, int]], name: str) -> np.ndarray:
        """A tag's values by part, row and column. Tiles that it does not list are absent."""
        rows, columns = (ceil(side / step) for side, step in zip(self.shape, self.tile, strict=True))
        count = rows * columns
        grids = np.zeros((len(parts), count), np.int64)
        for grid, (page, plane) in zip(grids, parts, strict=True):
            listed = getattr(page, name)[plane * count : (plane + 1) * count]
            grid[: len(listed)] = listed
        return grids.reshape(len(parts), rows, columns)

    def read_tiles(self, row: int, columns: range) -> Sequence[Bytes]:
        """Neighbours mostly lie side by side in the file, and take one read."""
        offsets, sizes = (
            grid[0, row, columns.start : columns.stop].tolist() for grid in (self.offsets, self.sizes)
        )
        spans = list(zip(offsets, sizes, strict=True))
        first, last = min(offsets), max(map(add, offsets, sizes, strict=True))
        if last - first > 2 * sum(sizes):
            return [os.pread(self.descriptor, size, offset) for offset, size in spans]
        data = memoryview(os.pread(self.descriptor, last - first, first))
        return [data[offset - first :][:size] for offset, size in spans]

    def standalone(self, tiles: Sequence[Bytes]) -> list[bytes]:
        if self.ndpi_header:
            # An NDPI level is one JPEG, and its tiles are what lies between restart markers.
            return [b"".join((self.ndpi_header, tile[:-2], END)) for tile in tiles]
        return super().standalone(tiles)

    def decode_other(self, row: int, column: int) -> np.ndarray:
        if self.raw:
            line = self.shape[1] * self.page.samplesperpixel
            rows = min(self.tile[0], self.shape[0] - row * self.tile[0])
            data = os.pread(self.descriptor, rows * line, self.offsets[0, 0, 0] + row * self.tile[0] * line)
            return np.frombuffer(data, np.uint8).reshape(rows, self.shape[1], -1)
        index = row * self.tile_bytes.shape[1] + column
        planes = [
            self.decode_segment(os.pread(self.descriptor, size, offset), index, jpegtables=tables)[0][0]
            for offset, size, tables in zip(
                self.offsets[:, row, column], self.sizes[:, row, column], self.tables, strict=True
            )
        ]
        if len(planes) > 1:
            pixels, converted = np.concatenate(planes, axis=2), False
        else:
            pixels, converted = planes[0], self.page.compression in _OTHER_JPEG
        return (
            ycbcr_to_rgb(pixels) if self.page.photometric == PHOTOMETRIC.YCBCR and not converted else pixels
        )
