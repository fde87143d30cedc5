"""One image of a file, with all its resolutions and focal planes."""

from contextlib import suppress
from dataclasses import dataclass, field
from math import log2

import cv2
import numpy as np

from histosurv.errors import SlideError
from histosurv.slides.slide import Box, Level, Slide, covering
from histosurv.slides.stored_level import StoredLevel, detailed_tiles
from histosurv.slides.view import read_level, read_resized

_FOCUS_SAMPLE_PIXELS = 1 << 21
_WINDOW_PX = 256
_WINDOW_SHRINK = 8
_WHOLE_PX = 1024
_NOISE_LEVELS = 4
_SAME_PICTURE = 0.5


@dataclass(eq=False)
class Pyramid:
    planes: list[StoredLevel]
    """The focal planes at full resolution."""
    mpp: tuple[float, float] | None
    reduced: dict[int, list[StoredLevel]] = field(default_factory=dict)
    """The focal planes, in the same order, by downsample."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.planes[0].shape

    def has_proportions_of(self, level: Level) -> bool:
        (height, width), (rows, columns) = self.shape, level.shape
        return abs(rows - columns * height / width) <= 1 + height / width + 0.01 * rows

    def add(self, planes: list[StoredLevel]) -> None:
        """Further planes of this picture, of any size. Only those reduced by a power of two are of use."""
        (height, width), (rows, columns) = self.shape, planes[0].shape
        downsample = 2 ** max(round(log2(width / columns)), 0)
        if (rows, columns) == self.shape:
            self.planes += planes
        elif downsample > 1 and max(abs(height / downsample - rows), abs(width / downsample - columns)) <= 1:
            for plane in planes:
                plane.downsample = downsample
            self.reduced.setdefault(downsample, []).extend(planes)

    def levels(self, plane: int) -> list[Level]:
        """Finest first. A level that lacks some focal planes does not say which it has, and is left out."""
        whole = [planes for _, planes in sorted(self.reduced.items()) if len(planes) == len(self.planes)]
        return [planes[plane] for planes in (self.planes, *whole)]

    def sharpest(self) -> list[Level]:
        """The levels of the plane with the most fine detail, in the same tiles of each."""
        if len(self.planes) == 1:
            return self.levels(0)
        height, width = self.planes[0].tile
        count = max(_FOCUS_SAMPLE_PIXELS // (height * width), 8)
        places = detailed_tiles(np.sum([plane.tile_bytes for plane in self.planes], axis=0), count)
        detail = [sum(_detail(plane, *place) for place in places) for plane in self.planes]
        return self.levels(int(np.argmax(detail)))

    def shows(self, level: StoredLevel) -> bool:
        """Whether the level is this picture again, smaller or in other focus."""
        windows = [_window(level, place) for place in detailed_tiles(level.tile_bytes, 4)]
        alike = self._alike(level, _WINDOW_SHRINK, windows) if windows else None
        if alike is None:
            shrink = 1 << (max(level.shape) // _WHOLE_PX).bit_length()
            whole = (slice(0, level.shape[0]), slice(0, level.shape[1]))
            alike = self._alike(level, shrink, [covering(whole, (shrink, shrink))])
        return alike is not False

    def _alike(self, level: Level, shrink: int, boxes: list[Box]) -> bool | None:
        """By texture, as two pieces of tissue may well have one outline. None if both show bare glass."""
        down, across = np.divide(self.shape, level.shape) * shrink
        own = Slide(self.levels(0), None, "")
        ours = np.concatenate([_texture(read_resized(own, (down, across), box).pixels) for box in boxes])
        theirs = np.concatenate([_texture(read_level(level, shrink, box).pixels) for box in boxes])
        if max(np.count_nonzero(np.abs(each) > _NOISE_LEVELS) for each in (ours, theirs)) < 100:
            return None
        return bool(ours @ theirs > _SAME_PICTURE * np.linalg.norm(ours) * np.linalg.norm(theirs))


def without_overviews(pyramids: list[Pyramid]) -> list[Pyramid]:
    """An overview is coarser than a 10× objective gives, and than the scan itself."""
    finest = min((pyramid.mpp[0] for pyramid in pyramids if pyramid.mpp), default=0.0)
    return [one for one in pyramids if not (one.mpp and one.mpp[0] > max(1.2, 1.5 * finest))]


def _window(level: Level, tile: tuple[int, int]) -> Box:
    """A box about the tile's centre, in the level's pixels after `_WINDOW_SHRINK`."""
    spans = []
    for index, step, side in zip(tile, level.tile, level.shape, strict=True):
        start = max(min(index * step + (step - _WINDOW_PX) // 2, side - _WINDOW_PX), 0)
        spans.append(slice(start, min(start + _WINDOW_PX, side)))
    return covering((spans[0], spans[1]), (_WINDOW_SHRINK, _WINDOW_SHRINK))


def _detail(level: Level, row: int, column: int) -> float:
    with suppress(SlideError):
        # Halving takes out most of the camera's noise, which defocus leaves as it is.
        if (pixels := level.decode(row, column, 2)) is not None:
            return float(cv2.Laplacian(cv2.extractChannel(pixels, 1), cv2.CV_32F).var())
    return 0.0


def _texture(window: np.ndarray) -> np.ndarray:
    green = window[..., 1].astype(np.float32)
    return (green - cv2.medianBlur(green, 5)).clip(-10, 10).ravel()
