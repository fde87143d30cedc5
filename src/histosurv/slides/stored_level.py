"""A level whose tiles lie in the file one by one, as in TIFF and DICOM."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal

import imagecodecs
import numpy as np
import simplejpeg

from histosurv.errors import SlideError
from histosurv.slides.color import is_ycbcr, ycbcr_to_rgb
from histosurv.slides.jpegs import decode_reduced, decode_together, jpeg_head, preamble
from histosurv.slides.slide import Box, Level, covering, decoding, on_glass, shrink_pixels

type Bytes = bytes | memoryview
_COLOR_SAMPLE_PIXELS = 1 << 18


class StoredLevel(Level):
    """It decodes JPEG and JPEG 2000, whose colour space it settles; a subclass decodes the rest."""

    tile_bytes: np.ndarray
    """The size of each tile in the file, by row and column: 0 where it is absent."""
    codec: Literal["jpeg", "jpeg2000"] | None
    tagged_ycbcr: bool
    jpeg_tables = b""

    def read_tiles(self, row: int, columns: range) -> Sequence[Bytes]:
        """As they are in the file. None of them is absent."""
        raise NotImplementedError

    def decode_other(self, row: int, column: int) -> np.ndarray:
        """A tile of any other codec, as RGB or RGBA."""
        raise NotImplementedError

    def holds(self, box: Box) -> bool:
        height, width = (side * self.downsample for side in self.tile)
        return bool(self.tile_bytes[covering(box, (height, width))].any())

    def jpegs(self, row: int, columns: range) -> list[bytes] | None:
        sizes = self.tile_bytes[row, columns.start : columns.stop]
        if self.codec != "jpeg" or len(sizes) < len(columns) or not sizes.all():
            return None
        return self.standalone(self.read_tiles(row, columns))

    def standalone(self, tiles: Sequence[Bytes]) -> list[bytes]:
        """JPEG files that any decoder reads rightly. A tile with other markers, a filler say, keeps them."""
        head, usual = self._jpeg_start
        return [head + tile[len(usual) if tile[: len(usual)] == usual else 2 :] for tile in tiles]

    def decode_all(self, rows: range, columns: range, shrink: int) -> np.ndarray | None:
        files = []
        for row in rows:
            if not (self.has_jpegs and (found := self.jpegs(row, columns))):
                return None
            files += found
        tiles = decode_together(files, self.tile, shrink) if files else None
        if tiles is None:
            return None
        grid = tiles.reshape(len(rows), len(columns), *tiles.shape[1:])
        return grid.swapaxes(1, 2).reshape(len(rows) * tiles.shape[1], -1, 3)

    def decode(self, row: int, column: int, shrink: int) -> np.ndarray | None:
        with decoding("A tile cannot be decoded"):
            if not self.tile_bytes[row, column]:
                return None
            if files := self.jpegs(row, range(column, column + 1)):
                return decode_reduced(files[0], shrink)
            if self.codec == "jpeg2000":
                components = _jpeg2000_components(self.read_tile(row, column))
                return shrink_pixels(ycbcr_to_rgb(components) if self._jpeg2000_ycbcr else components, shrink)
            return shrink_pixels(on_glass(self.decode_other(row, column)), shrink)

    def read_tile(self, row: int, column: int) -> bytes:
        return bytes(self.read_tiles(row, range(column, column + 1))[0])

    @cached_property
    def _jpeg_start(self) -> tuple[bytes, bytes]:
        """A start that states the true colour space, and the tiles' own start that it replaces."""

        def components(tile: bytes) -> np.ndarray:
            return simplejpeg.decode_jpeg(jpeg_head(False, self.jpeg_tables) + tile[len(preamble(tile)) :])

        tile, pixels = self._sample(components)
        if not tile:
            return jpeg_head(self.tagged_ycbcr, self.jpeg_tables), b"\xff\xd8"
        own = imagecodecs.jpeg_info(tile)
        if own["colorspace"] == "RGB":
            ycbcr = is_ycbcr(pixels, False)
        else:
            marked = any(name in preamble(tile) for name in (b"JFIF", b"Adobe"))
            ycbcr = own["subsampling"] != (1, 1) or is_ycbcr(pixels, self.tagged_ycbcr or marked)
        return jpeg_head(ycbcr, self.jpeg_tables), preamble(tile)

    @cached_property
    def _jpeg2000_ycbcr(self) -> bool:
        tile, pixels = self._sample(_jpeg2000_components)
        if not tile:
            return self.tagged_ycbcr
        own = imagecodecs.jpeg2k_info(tile)
        # The decoder itself undoes the codestream's multi-component transform, which DICOM calls YBR too.
        stated = own["colorspace"].name == "SYCC" or (self.tagged_ycbcr and not own["mct"])
        return bool(own["subsampling"]) or is_ycbcr(pixels, stated)

    def _sample(self, components: Callable[[bytes], np.ndarray]) -> tuple[bytes, np.ndarray]:
        """A sound tile if there is one, and pixels from a few, with no conversion of colour."""
        sound, pixels = b"", [np.empty((0, 3), np.uint8)]
        count = min(max(_COLOR_SAMPLE_PIXELS // (self.tile[0] * self.tile[1]), 2), 16)
        for row, column in sorted(
            detailed_tiles(self.tile_bytes, count), key=lambda at: -self.tile_bytes[at]
        ):
            with suppress(SlideError), decoding("A tile cannot be decoded"):
                tile = self.read_tile(row, column)
                height, width = self.shape[0] - row * self.tile[0], self.shape[1] - column * self.tile[1]
                # A filler tile may be of another kind than the scanner's.
                if tile.startswith(sound[:4]):
                    pixels.append(components(tile)[:height:4, :width:4].reshape(-1, 3))
                    sound = sound or tile
        return sound, np.concatenate(pixels)


def detailed_tiles(tile_bytes: np.ndarray, count: int) -> list[tuple[int, int]]:
    """Up to `count` tiles, spread over the tissue: it compresses worse than glass."""
    present = np.flatnonzero(tile_bytes)
    if len(present) > count:
        sizes = tile_bytes.ravel()[present].astype(float)
        weight = np.cumsum((sizes - sizes.min()) ** 2 + 1)
        present = np.unique(present[np.searchsorted(weight, (np.arange(count) + 0.5) / count * weight[-1])])
    return [divmod(index, tile_bytes.shape[1]) for index in present.tolist()]


def _jpeg2000_components(tile: bytes) -> np.ndarray:
    return imagecodecs.jpeg2k_decode(tile, keepcolorspace=True)
