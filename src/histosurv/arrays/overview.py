"""An overview of any slide file or picture. Its scale need not be known."""

from pathlib import Path

from histosurv.arrays.detect import Overview
from histosurv.errors import SlideError
from histosurv.slides import view
from histosurv.slides.open import MAX_PIXELS, open_slide
from histosurv.slides.scenes import require_one_scene

LARGEST_PX = 2400


def read_overview(path: Path) -> Overview:
    with open_slide(path) as slide:
        require_one_scene(slide.scenes, "a core map")
        height, width = slide.levels[0].shape
        if height * width > MAX_PIXELS:
            raise SlideError(f"{path} is past the limit of {MAX_PIXELS:,} pixels. Split it.")
        pixels, reduction = view.read_overview(slide, LARGEST_PX)
    return Overview(pixels, reduction, slide.origin)
