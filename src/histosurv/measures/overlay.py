"""The pictures that let a pathologist check a slide's measures at a glance."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from histosurv.measures import palette
from histosurv.measures.columns import TISSUES
from histosurv.measures.compartments import Compartments
from histosurv.measures.layers import Layers
from histosurv.measures.sparse import block_counts, islands

_THUMBNAIL_PX = 320
_DOT_UM = 2.5
_MAP_PX, _FINEST_MAP_UM = 1000, 2
# Islands that lie closer than this are cheaper to take together.
_GAP_CELLS = 64


@dataclass(frozen=True)
class _Canvas:
    picture: np.ndarray
    cell_px: float
    """A map cell's side in the picture."""
    cell_um: float

    def enlarge(self, values: np.ndarray, how: int = cv2.INTER_LINEAR) -> np.ndarray:
        if how == cv2.INTER_LINEAR and self.cell_px < 0.5:
            values = _blurred(values, int(1 / self.cell_px) | 1)
        shift = (self.cell_px - 1) / 2
        onto = np.array([[self.cell_px, 0, shift], [0, self.cell_px, shift]])
        size = self.picture.shape[1::-1]
        return cv2.warpAffine(values, onto, size, flags=how, borderMode=cv2.BORDER_REPLICATE)

    def mask(self, cells: np.ndarray) -> np.ndarray:
        levels = np.zeros(cells.shape, np.uint8)
        for box in islands(cells, _GAP_CELLS):
            levels[box] = cells[box] * np.uint8(255)
        return (self.enlarge(levels) > 127).view(np.uint8)

    def tint(self, color: palette.Color, cover: np.ndarray) -> None:
        cover = cover.astype(np.float32, copy=False)
        flat = cv2.merge([np.full(cover.shape, level, np.uint8) for level in color])
        self.picture[:] = cv2.blendLinear(flat, self.picture, cover, 1 - cover)

    def fill(self, numbers: np.ndarray, colors: list[palette.Color], strength: float) -> None:
        """`numbers` is of the picture's size. Its 0 is left alone, and its 1 gets the first colour."""
        if not numbers.any():
            return
        table = np.zeros((256, 1, 3), np.uint8)
        table[1 : len(colors) + 1, 0] = colors
        flat = cv2.applyColorMap(numbers, table)
        if strength < 1:
            cv2.addWeighted(self.picture, 1 - strength, flat, strength, 0, flat)
        cv2.copyTo(flat, numbers, self.picture)

    def outline(self, mask: np.ndarray, color: palette.Color, width: int) -> None:
        inner = cv2.erode(mask, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)), iterations=width)
        self.fill(mask - inner, [color], 1)

    def count(self, points: np.ndarray) -> np.ndarray:
        """How many points lie in each pixel."""
        counts = np.zeros(self.picture.shape[:2], np.float32)
        np.add.at(counts, self._pixels(points), np.float32(1))
        return counts

    def _pixels(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(np.minimum(points * self.cell_px, np.array(self.picture.shape[:2]) - 1).astype(int).T)

    def dots(self, points: np.ndarray, color: palette.Color, radius_um: float = _DOT_UM) -> None:
        radius = radius_um / self.cell_um * self.cell_px
        if (weight := 8 * radius**2) < 1:
            # Where a pixel is wider than a cell, it is as strongly coloured as it is crowded.
            self.tint(color, np.minimum(self.count(points) * weight, 1))
            return
        dots: np.ndarray = np.zeros(self.picture.shape[:2], np.uint8)
        dots[self._pixels(points)] = 1
        if radius >= 1:
            disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)
            dots = cv2.dilate(dots, disc)
        self.fill(dots, [color], 1)


def _blurred(values: np.ndarray, side: int) -> np.ndarray:
    blurred = np.zeros(values.shape, values.dtype)
    for box in islands(values, max(side, _GAP_CELLS)):
        blurred[box] = cv2.blur(values[box], (side, side))
    return blurred


def _draw_tils(canvas: _Canvas, layers: Layers, found: Compartments) -> None:
    assert layers.lymphocytes is not None
    tumor, stroma = canvas.mask(found.tumor), canvas.mask(found.stroma)
    # Red on pink is hard to see, so tumour is also paled inside its outline.
    canvas.fill(tumor, [(255, 255, 255)], 0.38)
    for cells, color, strength in (
        (found.margin, palette.MARGIN, 0.3),
        (found.necrosis, palette.NECROSIS, 0.6),
    ):
        if cells is not None:
            canvas.fill(canvas.mask(cells), [color], strength)
    canvas.dots(layers.lymphocytes, palette.LYMPHOCYTE)
    width = int(np.clip(round(canvas.cell_px / 2), 1, 4))
    canvas.outline(stroma, palette.STROMA, width)
    canvas.outline(tumor, palette.TUMOR, width)
    if found.border is not None:
        canvas.outline(canvas.mask(found.border), palette.BORDER, width + 1)


def _draw_tissues(canvas: _Canvas, layers: Layers, found: Compartments) -> None:
    assert layers.patches is not None
    numbers = canvas.enlarge(layers.patches * (layers.tissue & ~found.excluded), cv2.INTER_NEAREST)
    canvas.fill(numbers, [palette.TISSUES[name] for name in TISSUES], 0.5)


def _draw_dab(canvas: _Canvas, layers: Layers, found: Compartments) -> None:
    assert layers.positive_px is not None
    usable = layers.tissue & ~found.excluded
    levels = cv2.convertScaleAbs(layers.positive_px, alpha=255e6 * layers.pixel_mm2 / layers.cell_um**2)
    # The root keeps scattered cells visible where a pixel spans many.
    canvas.tint(palette.DAB_AREA, 0.7 * np.sqrt(canvas.enlarge(levels * usable) / np.float32(255)))
    if layers.positive_cells is not None and canvas.cell_px >= canvas.cell_um / _DOT_UM:
        counted = usable[tuple(layers.positive_cells.astype(int).T)]
        canvas.dots(layers.positive_cells[counted], palette.DAB_CELL, 1.5)


def _draw_heat(canvas: _Canvas, layers: Layers, found: Compartments) -> None:
    """Tumour and stroma are smoothed apart, so that a dense rim of stroma does not colour a bare nest."""
    assert layers.lymphocytes is not None
    canvas.fill(np.ones(canvas.picture.shape[:2], np.uint8), [(255, 255, 255)], 0.5)
    sigma, pixel_mm2 = palette.HEAT_SIGMA_UM / canvas.cell_um, canvas.cell_um**2 / 1e6
    # The grid need be no finer than a third of sigma, nor than the picture.
    step = max(int(sigma / 3), int(1 / canvas.cell_px), 1)
    size = [-(-side // step) for side in layers.tissue.shape]
    coarse = _Canvas(np.empty((*size, 0)), 1 / step, canvas.cell_um)
    enlarged = _Canvas(canvas.picture, canvas.cell_px * step, canvas.cell_um * step)
    for mask in (found.tumor, found.stroma):
        points = layers.lymphocytes[mask[tuple(layers.lymphocytes.astype(int).T)]]
        cells, area = (
            cv2.GaussianBlur(plane, (0, 0), sigma / step, borderType=cv2.BORDER_CONSTANT)
            for plane in (coarse.count(points), block_counts(mask, step).astype(np.float32) * pixel_mm2)
        )
        density = enlarged.enlarge(cells / np.maximum(area, 1e-12))
        numbers = np.sum([density >= least for least in palette.HEAT], axis=0, dtype=np.uint8)
        canvas.fill(numbers * canvas.mask(mask), list(palette.HEAT.values()), 0.85)


_Draw = Callable[[_Canvas, Layers, Compartments], None]


def map_fit(preview: np.ndarray, pixel_um: float) -> float:
    """The scale at which maps of densities and grades are drawn, which hold nothing finer than a nucleus."""
    return min(_MAP_PX / max(preview.shape), pixel_um / _FINEST_MAP_UM, 1)


def write_overlays(
    preview: np.ndarray, cell_px: float, layers: Layers, found: Compartments, folder: Path
) -> str:
    """A picture for each kind of measure. Returns the kind that overlay.jpg shows, if any.

    `cell_px` is a map cell's side in the preview.
    """

    def write(name: str, draw: _Draw | None, fit: float = 1) -> None:
        size = [max(round(side * fit), 1) for side in preview.shape[1::-1]]
        canvas = _Canvas(
            cv2.resize(preview, size, interpolation=cv2.INTER_AREA), cell_px * fit, layers.cell_um
        )
        canvas.fill(canvas.mask(found.excluded), [(110, 110, 110)], 0.65)
        if draw:
            draw(canvas, layers, found)
        (folder / name).write_bytes(simplejpeg.encode_jpeg(canvas.picture, 80))

    kinds: dict[str, tuple[np.ndarray | None, _Draw]] = {
        "til": (layers.lymphocytes, _draw_tils),
        "dab": (layers.positive_px, _draw_dab),
        "ratios": (layers.patches, _draw_tissues),
    }
    draws = {kind: draw for kind, (layer, draw) in kinds.items() if layer is not None}
    first = next(iter(draws), "")
    write("overlay.jpg", draws.get(first))
    # It is drawn anew, as outlines would vanish if the overlay were shrunk.
    write("thumbnail.jpg", draws.get(first), min(_THUMBNAIL_PX / max(preview.shape), 1))
    for kind in list(draws)[1:]:
        write(palette.overlay_name(kind, first), draws[kind])
    if "til" in draws:
        write(palette.HEAT_MAP, _draw_heat, map_fit(preview, layers.cell_um / cell_px))
    return first
