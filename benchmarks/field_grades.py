"""OralTILs-ViT and its baselines on real images, against rule-derived grades; and what fields cost a slide.

python benchmarks/field_grades.py fields BRCA_M2C OUT   # a dataset for `histosurv train-grades`
python benchmarks/field_grades.py cost
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from histosurv.annotations.rasterize import Masks
from histosurv.inference.cell_map import CELL_COLORS, cell_points, draw_cell_map
from histosurv.inference.field_grid import FieldGrid
from histosurv.inference.grades import FIELD_PX
from histosurv.inference.patches import cut_boxes
from histosurv.inference.regions import map_regions
from histosurv.measures.compartments import Compartments, find_compartments
from histosurv.measures.field_settings import GradeSettings
from histosurv.measures.fields import grade_fields, measure_fields, score_fields
from histosurv.measures.settings import TilSettings
from histosurv.measures.til_scale import til_score
from histosurv.models.card import find_model
from histosurv.models.engine import Model, load_model
from histosurv.slides.store import Facts, Store, create_image, finish_store
from histosurv.training.dataset import Example, read_dataset
from histosurv.training.evaluate import Picture
from histosurv.training.field_dataset import write_fields

# The tiles are about 240 µm wide, so fields are small and overlap by half. A sixth of a field must be stroma.
FIELD_UM, TIL = 112, TilSettings(min_stroma_mm2=0.002, min_focus_mm2=0)
SLIGHT, MARKED = til_score([781.25, 3125], TIL.scale_per_mm2)


def facts_of(mpp: float, cell_px: int, preview_px: int = 1) -> Facts:
    unused = {"shards": [], "scanner": "", "color_profile": "none", "color": None, "stain_problem": None}
    return Facts(slide_mpp=mpp, reduction=1, origin=(0, 0), cell_px=cell_px, preview_px=preview_px, **unused)


def fields_of(example: Example, tissue: Model, pool: Executor) -> Iterator[tuple[dict, np.ndarray]]:
    """The nuclei are the dataset's own, and tumour and stroma are the shipped model's."""
    picture = Picture(example.read_pixels(), example.mpp)
    facts, regions = facts_of(example.mpp, picture.cell_px), map_regions(picture, tissue, pool)
    tumor, stroma = (regions == 1 + tissue.card.classes.index(name) for name in ("tumor", "stroma"))
    found = find_compartments(picture.tissue, tumor, stroma, ~picture.tissue, Masks(), facts.cell_um, TIL)
    cells, points = example.points, cell_points(example.points)
    lymphocytes = cells.loc[cells["class"] == "lymphocyte", ["y", "x"]].to_numpy(int) // picture.cell_px
    lymphocytes = np.minimum(lymphocytes, np.array(regions.shape) - 1)
    side = round(FIELD_UM / facts.cell_um)
    for corner in product(*(range(0, length - side + 1, side // 2) for length in regions.shape)):
        grid = FieldGrid(*corner, side, rows=1, columns=1)
        inside = lymphocytes[((lymphocytes - corner) // side == 0).all(axis=1)]
        scores = score_fields(grid, picture.tissue, found, inside, facts.cell_um, TIL)
        if grade := grade_fields(scores, GradeSettings(slight_from=SLIGHT, marked_from=MARKED), None)[
            "grade"
        ].item():
            box = grid.boxes(np.array([0]), facts)
            cell_map = draw_cell_map(points, box[0], (FIELD_PX, FIELD_PX), example.mpp)
            row = {"rule_grade": grade, "patient": example.patient, "mpp": FIELD_UM / FIELD_PX}
            yield row, np.dstack([cut_boxes(picture, box, FIELD_PX)[0], cell_map])


def fields(source: str, out: str) -> None:
    tissue = load_model(find_model("tissue"), "cpu")
    with ThreadPoolExecutor(1) as pool:
        found = (
            (row | {"split": split}, pixels)
            for split, examples in read_dataset(Path(source)).splits.items()
            for example in examples
            for row, pixels in fields_of(example, tissue, pool)
        )
        index = write_fields(found, Path(out))
    print(
        pd.crosstab(index["split"], index["label"]).assign(
            patients=index.groupby("split")["patient"].nunique()
        )
    )


def cost() -> None:
    """50 mm² of tissue with 350,000 nuclei, on a scan of 16 × 16 mm."""
    rng, (tissue, tumor) = np.random.default_rng(0), np.zeros((2, 2000, 2000), bool)
    tissue[500:1384, 500:1384], tumor[500:1384:2, 500:1384] = True, True
    cells = pd.DataFrame(rng.uniform(500 * 16, 1384 * 16, (350_000, 2)), columns=["x", "y"])
    cells["class"] = pd.Categorical(rng.choice(list(CELL_COLORS), len(cells)))
    found = Compartments(tumor, tissue & ~tumor, np.zeros_like(tissue))
    with tempfile.TemporaryDirectory() as scratch, create_image(Path(scratch), (32000, 32000), (256, 256)):
        folder, preview = Path(scratch), rng.integers(200, 256, (2000, 2000, 3), np.uint8)
        finish_store(folder, facts_of(0.5, 16, 16), tissue.view(np.uint8), preview)
        start = time.process_time()
        counts = measure_fields(Store(folder), found, cells, None, TilSettings(), GradeSettings(), folder)
        print(f"{counts['fields']} fields in {time.process_time() - start:.2f} CPU-seconds")


if __name__ == "__main__":
    {"fields": fields, "cost": cost}[sys.argv[1]](*sys.argv[2:])
