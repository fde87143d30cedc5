import cv2
import numpy as np
import openslide
import pytest


@pytest.fixture(scope="session")
def real_slide(public):
    """Reads a public slide: its pixels (whole cells only) and its overview."""

    def read(name, cell_px):
        slide = openslide.OpenSlide(public / "data" / "slides" / name)
        columns, rows = (side // cell_px for side in slide.dimensions)
        if max(slide.dimensions) > 5000:
            return None, np.array(slide.get_thumbnail((columns, rows)))
        pixels = np.array(slide.read_region((0, 0), 0, (columns * cell_px, rows * cell_px)).convert("RGB"))
        return pixels, cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)

    return read
