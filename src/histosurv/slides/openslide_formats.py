"""MRXS, DICOM, SCN, BIF and Philips TIFF, through OpenSlide."""

from math import log2
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError

from histosurv.slides.slide import Level, Slide, decoding, on_glass, shrink_pixels

_TILE_PX = 512


def open_with_openslide(path: Path) -> Slide:
    with OpenSlide(path) as handle:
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

    def decode(self, row: int, column: int, shrink: int) -> np.ndarray | None:
        step = _TILE_PX * self.downsample
        corner = (self.origin[0] + column * step, self.origin[1] + row * step)
        with decoding("A tile cannot be decoded"):
            try:
                handle = self.idle.pop()
            except IndexError:
                handle = OpenSlide(self.path)
            try:
                pixels = np.asarray(handle.read_region(corner, self.index, self.tile))
            except OpenSlideError:
                handle.close()
                raise
            self.idle.append(handle)
        return shrink_pixels(on_glass(pixels), shrink) if pixels[..., 3].any() else None
