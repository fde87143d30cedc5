"""The picture of an array: every core with its label, or what the user needs to settle a refusal."""

import textwrap
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageDraw, ImageFont

from histosurv.arrays.assign import Dearrayed
from histosurv.arrays.core_map import CoreMap
from histosurv.arrays.cores import COLOURS
from histosurv.arrays.detect import Overview
from histosurv.arrays.orientation import ORIENTATIONS

_INK = "#1d2530"
_RADIUS_PX, _NARROWEST_PX, _LARGEST_PX, _MARGIN_PX, _LINE_PX = 36, 1300, 3200, 80, 28


def draw_array(overview: Overview, result: Dearrayed, core_map: CoreMap | None) -> Image.Image:
    scan = _scan(overview, result)
    width = max(scan.width, _NARROWEST_PX)
    parts = [_words(result, width), scan]
    if core_map and result.verdicts:
        parts.append(_orientations(core_map, result.verdicts, width))
    picture, top = Image.new("RGB", (width, sum(part.height for part in parts)), "white"), 0
    for part in parts:
        picture.paste(part, (0, top))
        top += part.height
    return picture


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)


def _write(pen: ImageDraw.ImageDraw, x: float, y: float, text: str, size: int, colour: str = _INK) -> None:
    pen.text((x, y), text, colour, _font(size), "mm", 1, "center", stroke_width=2, stroke_fill="white")


def _words(result: Dearrayed, width: int) -> Image.Image:
    text = " ".join(result.notes if result.cores is not None else ["Refused.", *result.notes])
    lines = textwrap.wrap(text, width // 12)
    image = Image.new("RGB", (width, _LINE_PX * (len(lines) + 2)), "white")
    pen = ImageDraw.Draw(image)
    for number, line in enumerate(lines):
        pen.text((16, 10 + number * _LINE_PX), line, _INK, _font(20))
    legend = COLOURS if result.cores is not None else {}
    for number, (status, colour) in enumerate(
        (legend or {"a core, with its x above its y": COLOURS["nobody's"]}).items()
    ):
        pen.text((16 + 150 * number, 14 + len(lines) * _LINE_PX), f"○ {status}", colour, _font(20))
    return image


def _scan(overview: Overview, result: Dearrayed) -> Image.Image:
    """The part of the overview that has cores, between rulers in level-0 pixels."""
    origin = np.array(overview.origin)
    low, high = origin, origin + np.array(overview.pixels.shape[1::-1]) * overview.scale
    tables = [table for table in (result.cores, result.others) if table is not None]
    circles = np.vstack([table[["x", "y", "radius"]].dropna().to_numpy(float) for table in tables])
    zoom = (_NARROWEST_PX - 2 * _MARGIN_PX) / max(high - low)
    if len(circles):
        radius = np.median(circles[:, 2])
        low = np.clip(circles[:, :2].min(axis=0) - 5 * radius, low, high - overview.scale)
        high = np.clip(circles[:, :2].max(axis=0) + 5 * radius, low + overview.scale, high)
        zoom = np.clip(_RADIUS_PX / radius, 900 / max(high - low), _LARGEST_PX / max(high - low))
    size = np.maximum(np.round((high - low) * zoom), 1).astype(int)
    box = np.minimum((np.array([low, high]) - origin) / overview.scale, overview.pixels.shape[1::-1])
    image = Image.new("RGB", tuple(size + 2 * _MARGIN_PX), "white")
    part = Image.fromarray(overview.pixels).resize(tuple(size), Image.Resampling.BILINEAR, tuple(box.ravel()))
    image.paste(part, (_MARGIN_PX, _MARGIN_PX))
    pen, corner = ImageDraw.Draw(image), low - _MARGIN_PX / zoom
    _rulers(pen, low, high, zoom)
    for row in result.others.itertuples():
        _circle(pen, row, corner, zoom, f"{row.x:.0f}\n{row.y:.0f}", COLOURS["nobody's"])
    for row in [] if result.cores is None else result.cores.dropna(subset="x").itertuples():
        _circle(pen, row, corner, zoom, f"{row.core}\n{row.patient_id[-40:]}".strip(), COLOURS[row.status])
    return image


def _rulers(pen: ImageDraw.ImageDraw, low: np.ndarray, high: np.ndarray, zoom: float) -> None:
    for axis in (0, 1):
        for tick in MaxNLocator(10, integer=True).tick_values(low[axis], high[axis]):
            if low[axis] <= tick <= high[axis]:
                at, order = _MARGIN_PX + (tick - low[axis]) * zoom, 1 - 2 * axis
                pen.line([(at, _MARGIN_PX - 8)[::order], (at, _MARGIN_PX)[::order]], _INK)
                x, y = (at, _MARGIN_PX - 22 - 20 * axis)[::order]
                _write(pen, x, y, f"{tick:.0f}", 15)


def _circle(
    pen: ImageDraw.ImageDraw, core: pd.Series, corner: np.ndarray, zoom: float, text: str, colour: str
) -> None:
    x, y = (np.array([core.x, core.y]) - corner) * zoom
    radius = core.radius * zoom
    pen.circle((x, y), core.reach * zoom, outline=colour, width=2)
    size = int(np.clip(3.4 * radius / max(map(len, text.split("\n"))), 8, max(radius / 2, 8)))
    _write(pen, x, y, text, size, colour)


def _orientations(core_map: CoreMap, verdicts: dict[str, str], width: int) -> Image.Image:
    """The map as it would lie on the scan under each value of `tma_orientation`."""
    side, table = min(width // 4, 400), core_map.positions
    image = Image.new("RGB", (width, 2 * (side + 50) + 50), "white")
    pen = ImageDraw.Draw(image)
    title = (
        "The map as each tma_orientation lays it on the scan. Its first row is orange, and controls are blue."
    )
    pen.text((16, 10), title, _INK, _font(20))
    places = table[["column", "row"]].to_numpy(float, copy=True)
    places -= (places.min(axis=0) + places.max(axis=0)) / 2
    step = (side - 90) / (2 * places.max() + 1)
    first = np.where(table["row"] == table["row"].min(), "#e69f00", "#aab2bb")
    colours = np.where(table["patient_id"] == "", COLOURS["control"], first)
    for number, (name, (bottom, right, sideways)) in enumerate(ORIENTATIONS.items()):
        left, top = number % 4 * side, 50 + number // 4 * (side + 50)
        _write(pen, left + side / 2, top + 35, f"{name}\n{verdicts.get(name, '')}", 20)
        turned = (places[:, ::-1] if sideways else places) * (1 - 2 * right, 1 - 2 * bottom)
        points = turned * step + (left + side / 2, top + 30 + side / 2)
        for point, colour in zip(points, colours, strict=True):
            pen.circle(tuple(point), 0.38 * step, str(colour))
        _write(pen, points[0, 0] + (0.4 * step + 16) * (2 * right - 1), points[0, 1], table["core"][0], 16)
    return image
