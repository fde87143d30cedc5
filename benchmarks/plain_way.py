"""The baseline: OpenSlide's `read_region` into the same networks, in eager float32 on all cores.

It shares histosurv's tissue detection, windows and scoring, but looks for no artefacts and writes no store,
overlay or report. Prints the TIL density.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from openslide import OpenSlide

from histosurv.annotations.rasterize import Masks
from histosurv.inference.cells import detect_cells
from histosurv.inference.regions import map_regions
from histosurv.measures import til
from histosurv.measures.compartments import find_compartments
from histosurv.measures.settings import TilSettings
from histosurv.models.card import find_model
from histosurv.models.engine import load_model
from histosurv.quality.tissue import find_tissue, glass_color


class PlainSlide:
    mpp, cell_px = 0.5, 16

    def __init__(self, path: str) -> None:
        self.slide = OpenSlide(path)
        self.zoom = round(self.mpp / float(self.slide.properties["openslide.mpp-x"]))
        self.shape = (self.slide.dimensions[1] // self.zoom, self.slide.dimensions[0] // self.zoom)
        overview = np.asarray(self.slide.get_thumbnail([side // self.cell_px for side in self.shape[::-1]]))
        self.tissue = find_tissue(overview, glass_color(overview), self.mpp * self.cell_px)

    def read(self, rows: slice, columns: slice, shrink: int = 1) -> np.ndarray:
        size = (columns.stop - columns.start, rows.stop - rows.start)
        corner = (columns.start * self.zoom, rows.start * self.zoom)
        pixels = np.asarray(
            self.slide.read_region(corner, 0, [side * self.zoom for side in size]).convert("RGB")
        )
        return cv2.resize(pixels, [-(-side // shrink) for side in size], interpolation=cv2.INTER_AREA)


def main() -> None:
    slide, settings = PlainSlide(sys.argv[1]), TilSettings()
    with ThreadPoolExecutor(1) as loop:
        regions = map_regions(slide, load_model(find_model("tissue"), "cpu", "float32"), loop)
        cells = detect_cells(slide, load_model(find_model("cells"), "cpu", "float32"), loop)
    found = find_compartments(slide.tissue, regions == 1, regions == 2, regions == 0, Masks(), 8, settings)
    lymphocytes = cells.loc[cells["class"] == "lymphocyte", ["y", "x"]].to_numpy(int) // slide.cell_px
    print(til.score(til.count(found, lymphocytes, 8), settings)["til_density"])


if __name__ == "__main__":
    main()
