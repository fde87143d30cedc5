"""MRXS, SCN, BIF, CZI, VMS, VMU and the files of Philips, Sakura and Trestle, through OpenSlide."""

import re
from math import log2
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError

from histosurv.errors import SlideError
from histosurv.slides.slide import CONVERT, Box, Level, Slide, decoding, on_glass, shrink_pixels

_TILE_PX = 512
# OpenSlide has one kind of error. These words mark a sound file of a kind that it does not know.
_UNSUPPORTED = re.compile(
    "unsupported|not supported|unrecognized subblock|nonzero subblock|bad direction|multiple macro|"
    "inconsistent main|can't find main|cannot handle",
    re.IGNORECASE,
)


def open_with_openslide(path: Path) -> Slide:
    if not (vendor := OpenSlide.detect_format(path)):
        raise SlideError(
            "The file cannot be read as a slide: it is in no known format, or the files that belong to it "
            f"are missing. Copy it again, unless it opens elsewhere. {CONVERT}"
        )
    try:
        handle = OpenSlide(path)
    except OpenSlideError as error:
        if not _UNSUPPORTED.search(str(error)):
            raise
        cause = "its tiles overlap in the way of the DP 200 scanner; " if "direction" in str(error) else ""
        raise SlideError(
            f"OpenSlide cannot read this kind of {vendor.title()} file ({cause}{error}). {CONVERT}"
        ) from error
    with handle:
        properties = dict(handle.properties)
        whole = {"x": 0, "y": 0, "width": handle.dimensions[0], "height": handle.dimensions[1]}
        x, y, width, height = (int(properties.get(f"openslide.bounds-{name}", whole[name])) for name in whole)
        levels: dict[int, Level] = {}
        for index, exact in enumerate(handle.level_downsamples):
            downsample = 2 ** round(log2(exact))
            if abs(exact / downsample - 1) < 0.005:
                levels.setdefault(
                    downsample, _OpenSlideLevel(path, index, downsample, (x, y), (height, width))
                )
    across, down = (properties.get(f"openslide.mpp-{axis}") for axis in "xy")
    return Slide(
        levels=list(levels.values()),
        mpp=(float(across), float(down or across)) if across else None,
        scanner=properties.get("openslide.vendor", ""),
        origin=(x, y),
        has_color_profile="openslide.icc-size" in properties,
    )


class _OpenSlideLevel(Level):
    def __init__(
        self, path: Path, index: int, downsample: int, origin: tuple[int, int], bounds: tuple[int, int]
    ) -> None:
        self.path, self.index, self.downsample, self.origin = path, index, downsample, origin
        self.shape = (-(-bounds[0] // downsample), -(-bounds[1] // downsample))
        self.tile = (_TILE_PX, _TILE_PX)
        # One error spoils a handle for good, so no two threads use the same one at a time.
        self.idle: list[OpenSlide] = []

    def holds(self, box: Box) -> bool:
        """By the box's centre alone: most of an MRXS slide is absent, and reading all that would be slow."""
        y, x = ((span.start + span.stop) // 2 for span in box)
        try:
            return bool(self._read(x, y, 1)[0, 0, 3])
        except SlideError:
            return True

    def decode(self, row: int, column: int, shrink: int) -> np.ndarray | None:
        step = _TILE_PX * self.downsample
        pixels = self._read(column * step, row * step, _TILE_PX)
        alpha = pixels[..., 3]
        if not alpha.any():
            return None
        rgb = on_glass(pixels)
        return shrink_pixels(rgb if alpha.all() else np.dstack([rgb, alpha]), shrink)

    def _read(self, x: int, y: int, side: int) -> np.ndarray:
        with decoding("A tile cannot be decoded"):
            try:
                handle = self.idle.pop()
            except IndexError:
                handle = OpenSlide(self.path)
            try:
                region = handle.read_region(
                    (self.origin[0] + x, self.origin[1] + y), self.index, (side, side)
                )
            except OpenSlideError:
                handle.close()
                raise
            self.idle.append(handle)
        return np.asarray(region)
