"""Decoding a TIFF page's own tiles or strips."""

import os
from operator import add
from typing import Any, BinaryIO

import cv2
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPageSeries

from histosurv.errors import SlideError
from histosurv.slides.jpegs import END, decode_reduced, decode_together
from histosurv.slides.slide import Level, decoding, on_glass, shrink_pixels

MAX_SEGMENT_PIXELS = 150_000_000
_RAW_STRIP_ROWS = 32
# Aperio's tiles are RGB but do not say so. Adobe's marker, with no transform, tells every decoder.
_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


class TiffLevel(Level):
    def __init__(self, series: TiffPageSeries, downsample: int, file: BinaryIO) -> None:
        page: Any = series.keyframe
        _require_color(series)
        self.page, self.downsample, self.descriptor = page, downsample, file.fileno()
        self.shape = (page.imagelength, page.imagewidth)
        self.tile = (
            (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)
        )
        self.offsets, self.sizes = (
            np.concatenate([getattr(part, name) for part in series.pages]).astype(np.int64)
            for name in ("dataoffsets", "databytecounts")
        )
        if (self.offsets + self.sizes).max() > os.fstat(self.descriptor).st_size:
            raise SlideError("The file is cut short. Copy the slide again.")
        self.planes = 3 if series.axes in ("SYX", "CYX") else 1
        self.raw = (
            self.planes == 1 and not page.is_tiled and page.is_final and page.photometric == PHOTOMETRIC.RGB
        )
        if self.raw:
            self.tile = (_RAW_STRIP_ROWS, page.imagewidth)
        if self.tile[0] * self.tile[1] > MAX_SEGMENT_PIXELS:
            raise SlideError(
                f"The image is compressed in pieces of {self.tile[1]:,} × {self.tile[0]:,} pixels, "
                f"past the limit of {MAX_SEGMENT_PIXELS:,} a piece. Save it as a tiled TIFF."
            )
        self.across = -(-self.shape[1] // self.tile[1])
        self.per_plane = self.across * -(-self.shape[0] // self.tile[0])
        self.decode_segment = page.decode
        plain = page.is_tiled and page.samplesperpixel == 3 and self.planes == 1
        self.has_jpegs = plain and page.compression == COMPRESSION.JPEG
        self.jpeg_head = _jpeg_head(page) if self.has_jpegs else b""

    def jpegs(self, row: int, columns: range) -> list[bytes] | None:
        start = row * self.across
        if not self.has_jpegs or not (parts := self._read_run(start + columns.start, start + columns.stop)):
            return None
        if self.page.jpegheader:
            # An NDPI level is one JPEG, and its tiles are what lies between restart markers.
            return [b"".join((self.jpeg_head, part[:-2], END)) for part in parts]
        return [self.jpeg_head + part[2:] for part in parts]

    def decode_all(self, rows: range, columns: range, shrink: int) -> np.ndarray | None:
        files = []
        for row in rows:
            if not (found := self.jpegs(row, columns)):
                return None
            files += found
        tiles = decode_together(files, self.tile, shrink) if files else None
        if tiles is None:
            return None
        grid = tiles.reshape(len(rows), len(columns), *tiles.shape[1:])
        return grid.swapaxes(1, 2).reshape(len(rows) * tiles.shape[1], -1, 3)

    def decode(self, row: int, column: int, shrink: int) -> np.ndarray | None:
        with decoding("A tile cannot be decoded"):
            if files := self.jpegs(row, range(column, column + 1)):
                return decode_reduced(files[0], shrink)
            whole = self._raw_strip(row) if self.raw else self._decode_planes(row * self.across + column)
            return None if whole is None else shrink_pixels(on_glass(whole), shrink)

    def _read(self, index: int) -> bytes:
        offset = self.offsets.item(index)
        return os.pread(self.descriptor, self.sizes.item(index), offset) if offset else b""

    def _read_run(self, start: int, stop: int) -> list[memoryview] | None:
        """None if a tile is absent. Neighbours mostly lie side by side in the file, and take one read."""
        offsets, sizes = self.offsets[start:stop].tolist(), self.sizes[start:stop].tolist()
        if len(sizes) < stop - start or min(offsets + sizes, default=0) <= 0:
            return None
        first, last = min(offsets), max(map(add, offsets, sizes, strict=True))
        if last - first > 2 * sum(sizes):
            return [memoryview(self._read(index)) for index in range(start, stop)]
        data = memoryview(os.pread(self.descriptor, last - first, first))
        return [data[offset - first :][:size] for offset, size in zip(offsets, sizes, strict=True)]

    def _raw_strip(self, row: int) -> np.ndarray:
        line = self.shape[1] * self.page.samplesperpixel
        rows = min(self.tile[0], self.shape[0] - row * self.tile[0])
        data = os.pread(self.descriptor, rows * line, self.offsets[0] + row * self.tile[0] * line)
        return np.frombuffer(data, np.uint8).reshape(rows, self.shape[1], -1)

    def _decode_planes(self, index: int) -> np.ndarray | None:
        planes = []
        for plane in range(self.planes):
            if not (data := self._read(plane * self.per_plane + index)):
                return None
            page = self.page
            planes.append(
                self.decode_segment(data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0][0]
            )
        pixels = np.concatenate(planes, axis=2) if self.planes > 1 else planes[0]
        if self.page.compression == COMPRESSION.APERIO_JP2000_YCBC and _has_full_chroma(data):
            return cv2.cvtColor(pixels[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
        return pixels


def _has_full_chroma(codestream: bytes) -> bool:
    """OpenJPEG takes a bare codestream for YCbCr, and converts it, only where its chroma is subsampled."""
    return codestream[:2] == b"\xff\x4f" and codestream[46] == 1


def _jpeg_head(page: Any) -> bytes:
    marker = _RGB_MARKER if page.photometric == PHOTOMETRIC.RGB and not page.is_jfif else b""
    return page.jpegheader or b"\xff\xd8" + marker + (page.jpegtables or b"")[2:-2]


def _require_color(series: TiffPageSeries) -> None:
    page = series.keyframe
    channels = series.shape[-1 if series.axes == "YXS" else 0]
    fits = channels == 3 or (channels == 4 and series.axes == "YXS" and page.photometric == PHOTOMETRIC.RGB)
    if series.axes not in ("YXS", "SYX", "CYX") or series.dtype != np.uint8 or not fits:
        raise SlideError(
            f"The image is {series.dtype} of shape {series.shape} ({series.axes}), "
            "not one 8-bit RGB picture. Only brightfield colour scans can be analysed."
        )
    if page.photometric == PHOTOMETRIC.CIELAB or (
        page.photometric == PHOTOMETRIC.YCBCR and page.compression not in (6, 7, 33003, 33005, 34712)
    ):
        raise SlideError(
            f"The pixels are stored as {PHOTOMETRIC(page.photometric).name}. Save the slide as RGB."
        )
