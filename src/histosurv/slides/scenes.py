"""Several scenes as one slide: side by side on one canvas, the largest at its corner."""

from dataclasses import replace
from math import ceil

import numpy as np

from histosurv.errors import SlideError
from histosurv.slides.slide import WHITE, Block, Box, Level, Slide, covering
from histosurv.slides.view import paste, read_resized

# Corners are multiples of this, so that map cells and tiles fall on each scene as they would on it alone.
_ALIGN_PX = 1024
# Wide enough that no margin around a tumour reaches the next scene.
_GAP_PX = 4096


def join_scenes(scenes: list[Slide]) -> Slide:
    """The canvas has the scale of the first scene."""
    first = scenes[0]
    if len(scenes) == 1:
        return first
    if len({scene.mpp is None for scene in scenes}) > 1:
        raise SlideError(
            "The file holds several images, and not all say their scale. Export each on its own."
        )
    placed, top, left, right = [], 0, 0, 0
    for scene in scenes:
        scale = (
            (first.mpp[1] / scene.mpp[1], first.mpp[0] / scene.mpp[0]) if first.mpp and scene.mpp else (1, 1)
        )
        if np.allclose(scale, 1, rtol=0.001):
            scale = (1, 1)
        height, width = (round(side / step) for side, step in zip(scene.levels[0].shape, scale, strict=True))
        if top and top + height > first.levels[0].shape[0]:
            top, left = 0, _after_gap(right)
        placed.append((scene, scale, (slice(top, top + height), slice(left, left + width))))
        top, right = _after_gap(top + height), max(right, left + width)
    shape = (max(box[0].stop for _, _, box in placed), right)
    return replace(
        first,
        levels=[_Canvas(placed, shape, level) for level in first.levels],
        scenes=len(scenes),
    )


def require_one_scene(scenes: int, what: str) -> None:
    """The canvas is not the glass: positions from any other program mean nothing on it."""
    if scenes > 1:
        raise SlideError(
            f"The file holds {scenes} scenes, and {what} cannot be placed on them. "
            "Export each scene as a slide of its own."
        )


def _after_gap(edge: int) -> int:
    return ceil((edge + _GAP_PX) / _ALIGN_PX) * _ALIGN_PX


class _Canvas(Level):
    def __init__(
        self, placed: list[tuple[Slide, tuple[float, float], Box]], shape: tuple[int, int], like: Level
    ) -> None:
        self.placed, self.downsample = placed, like.downsample
        self.shape = (ceil(shape[0] / like.downsample), ceil(shape[1] / like.downsample))
        self.tile = like.tile

    def holds(self, box: Box) -> bool:
        """Each scene has been through its own finer levels already."""
        return False

    def compose(self, shrink: int, box: Box) -> Block:
        reduction = shrink * self.downsample
        block = Block(np.full((*(span.stop - span.start for span in box), 3), WHITE, np.uint8), self)
        for scene, scale, place in self.placed:
            extent = covering(place, (reduction, reduction))
            rows, columns = (
                slice(max(span.start - own.start, 0), min(span.stop, own.stop) - own.start)
                for span, own in zip(box, extent, strict=True)
            )
            if rows.start >= rows.stop or columns.start >= columns.stop:
                continue
            part = read_resized(scene, (scale[0] * reduction, scale[1] * reduction), (rows, columns))
            top, left = extent[0].start + rows.start, extent[1].start + columns.start
            paste(block.pixels, part.pixels, top - box[0].start, left - box[1].start)
            block.absent += [_on_canvas(gap, scale, place) for gap in part.absent]
            block.corrupt += [_on_canvas(gap, scale, place) for gap in part.corrupt]
        return block


def _on_canvas(box: Box, scale: tuple[float, float], place: Box) -> Box:
    rows, columns = (
        slice(own.start + int(span.start / step), min(own.start + ceil(span.stop / step), own.stop))
        for span, step, own in zip(box, scale, place, strict=True)
    )
    return rows, columns
