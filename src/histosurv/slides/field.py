"""A PNG or JPEG of one field."""

import warnings
from typing import BinaryIO

import numpy as np
from PIL import Image

from histosurv.errors import SlideError
from histosurv.slides.slide import Level, Slide, on_glass, shrink_pixels

MAX_FIELD_PIXELS = 150_000_000
_TILE_PX = 256


def open_field(file: BinaryIO) -> Slide:
    """A field has no scale: the dots per inch in such files describe paper."""
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            image = Image.open(file, formats=["PNG", "JPEG"])
        except Image.DecompressionBombError:
            image = None
    if image is None or image.width * image.height > MAX_FIELD_PIXELS:
        raise SlideError(
            f"A PNG or JPEG may have up to {MAX_FIELD_PIXELS:,} pixels. Save it as a tiled TIFF."
        )
    pixels = on_glass(np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB")))
    return Slide([_Field(pixels)], None, "", has_color_profile="icc_profile" in image.info)


class _Field(Level):
    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels, self.downsample = pixels, 1
        self.shape, self.tile = (pixels.shape[0], pixels.shape[1]), (_TILE_PX, _TILE_PX)

    def decode(self, row: int, column: int, shrink: int) -> np.ndarray:
        top, left = row * _TILE_PX, column * _TILE_PX
        return shrink_pixels(self.pixels[top : top + _TILE_PX, left : left + _TILE_PX], shrink)
