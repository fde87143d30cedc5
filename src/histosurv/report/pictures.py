"""Overlays made small enough that the page, with all of them in it, can still be mailed."""

import io
import math
from pathlib import Path

from PIL import Image

BUDGET_BYTES = 12_000_000
LARGEST_PX, THUMBNAIL_PX, SMALLEST_PX = 1200, 320, 32
BYTES_PER_PIXEL = 0.2  # about what tissue takes at this quality
QUALITY = 70


def embedded_overlay(slide_folder: Path, slides: int) -> bytes:
    """The slide's overlay as a JPEG within its even share of the budget."""
    allowance = BUDGET_BYTES / slides
    side = min(LARGEST_PX, int(math.sqrt(allowance / BYTES_PER_PIXEL)))
    with Image.open(slide_folder / ("overlay.jpg" if side > THUMBNAIL_PX else "thumbnail.jpg")) as image:
        while True:
            image.thumbnail((side, side), reducing_gap=1.0)
            jpeg = io.BytesIO()
            image.save(jpeg, "JPEG", quality=QUALITY, optimize=True)
            if jpeg.tell() <= allowance or side <= SMALLEST_PX:
                return jpeg.getvalue()
            side = int(max(image.size) * 0.95 * math.sqrt(allowance / jpeg.tell()))
