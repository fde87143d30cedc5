"""What every reader gives: a pyramid of tiles, with a scale."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial

import cv2
import numpy as np

from histosurv.errors import SlideError

WHITE = 255
MAX_SEGMENT_PIXELS = 150_000_000
CUT_SHORT = "The file is cut short. Copy the slide again."
CONVERT = (
    "Export it as an RGB OME-TIFF with the scanner's software or QuPath, or run "
    "`bioformats2raw SLIDE slide.zarr && raw2ometiff --rgb slide.zarr slide.ome.tif`."
)
Box = tuple[slice, slice]


@dataclass
class Block:
    """Pixels, and the parts of the slide that are white because they could not be had, in level-0 pixels."""

    pixels: np.ndarray
    level: Level
    absent: list[Box] = field(default_factory=list)
    corrupt: list[Box] = field(default_factory=list)


class Level:
    """One resolution of a slide. Shapes are (height, width)."""

    downsample: int
    shape: tuple[int, int]
    tile: tuple[int, int]
    has_jpegs = False

    def decode(self, row: int, column: int, shrink: int) -> np.ndarray | None:
        """A tile as RGB, `shrink` times smaller. None if it is absent; SlideError if it is corrupt.

        A tile that is absent in part has a fourth channel, which is 0 there.
        """
        raise NotImplementedError

    def compose(self, shrink: int, box: Box) -> Block | None:
        """A level that is made of other slides gives whole blocks, and has no tiles to decode."""
        return None

    def holds(self, box: Box) -> bool:
        """Whether any tile is present in a box of level-0 pixels. It decodes little or nothing."""
        return True

    def decode_all(self, rows: range, columns: range, shrink: int) -> np.ndarray | None:
        """The tiles as one image, where that is faster than one by one and none is absent or corrupt."""
        return None

    def jpegs(self, row: int, columns: range) -> list[bytes] | None:
        """The tiles as JPEG files that stand alone, where the slide holds them all as such."""
        return None


class Remembered(Level):
    """A level that keeps its decoded tiles, for a codec that has no quicker way to a smaller size."""

    def __init__(self, level: Level) -> None:
        self.downsample, self.shape, self.tile = level.downsample, level.shape, level.tile
        self.level, self.whole = level, cache(partial(level.decode, shrink=1))

    def compose(self, shrink: int, box: Box) -> Block | None:
        return self.level.compose(shrink, box)

    def holds(self, box: Box) -> bool:
        return self.level.holds(box)

    def decode(self, row: int, column: int, shrink: int) -> np.ndarray | None:
        pixels = self.whole(row, column)
        return None if pixels is None else shrink_pixels(pixels, shrink)


@dataclass(frozen=True)
class Slide:
    levels: list[Level]
    """Finest first. Each downsample is a power of two."""
    mpp: tuple[float, float] | None
    scanner: str
    origin: tuple[int, int] = (0, 0)
    """Where the scanned area, which is all that the levels show, starts in level 0: x and y."""
    has_color_profile: bool = False
    scenes: int = 1
    """How many images of the file lie side by side in the levels."""


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Blame the slide for whatever a parser raises on its bytes, but never for a fault of the machine."""
    try:
        yield
    except SlideError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in (None, 22):  # a wild offset is EINVAL
            raise
        raise SlideError(f"{what} ({error}). Copy or scan the slide again.") from error


def covering(box: Box, unit: tuple[int, int]) -> Box:
    """The box on a grid of this unit that covers `box`."""
    rows, columns = (
        slice(span.start // side, -(-span.stop // side)) for span, side in zip(box, unit, strict=True)
    )
    return rows, columns


def shrink_pixels(pixels: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each square of `factor` pixels. Squares that the edge cuts repeat it."""
    if factor == 1:
        return pixels
    below, right = (-side % factor for side in pixels.shape[:2])
    if below or right:
        pixels = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REPLICATE)
    size = (pixels.shape[1] // factor, pixels.shape[0] // factor)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def on_glass(pixels: np.ndarray) -> np.ndarray:
    """RGB from RGB or RGBA. What is transparent was not scanned, and shows white."""
    if pixels.shape[2] == 3:
        return pixels
    rgb = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    if pixels[..., 3].min() == 255:
        return rgb
    return WHITE - cv2.multiply(WHITE - rgb, cv2.merge([pixels[..., 3]] * 3), scale=1 / 255)
