"""Overlays made small enough that the page, with all of them in it, can still be mailed."""

import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image

BUDGET_BYTES = 12_000_000
LARGEST_PX, THUMBNAIL_PX, SMALLEST_PX = 1200, 320, 32
BYTES_PER_PIXEL = 0.2  # about what tissue takes at this quality
QUALITY = 70
PRINT_DPI = 300


def embedded_overlay(slide_folder: Path, slides: int) -> bytes:
    """The slide's overlay as a JPEG within its even share of the budget."""
    allowance = BUDGET_BYTES / slides
    side = min(LARGEST_PX, int(math.sqrt(allowance / BYTES_PER_PIXEL)))
    # A thumbnail that is nearly large enough spares decoding the overlay.
    name = "overlay.jpg" if side > 1.25 * THUMBNAIL_PX else "thumbnail.jpg"
    with Image.open(slide_folder / name) as image:
        while len(jpeg := _shrink(image, side)) > allowance and side > SMALLEST_PX:
            side = max(SMALLEST_PX, int(max(image.size) * 0.95 * math.sqrt(allowance / len(jpeg))))
    return jpeg


def embedded(path: Path, side: int = 600) -> bytes:
    """A picture as a JPEG of at most `side` pixels, for an `Images` block."""
    with Image.open(path) as image:
        return _shrink(image.convert("RGB"), side)


def for_print(jpeg: bytes, side_pt: float) -> bytes:
    with Image.open(io.BytesIO(jpeg)) as image:
        return _shrink(image, round(side_pt / 72 * PRINT_DPI))


def _shrink(image: Image.Image, side: int) -> bytes:
    image.thumbnail((side, side), reducing_gap=1.0)
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=QUALITY, optimize=True)
    return jpeg.getvalue()


def swatches(colours: Mapping[str, Sequence[int]]) -> list[tuple[str, str]]:
    """A picture's legend, from each meaning's red, green and blue."""
    return [(f"#{bytes(colour).hex().upper()}", meaning) for meaning, colour in colours.items()]
