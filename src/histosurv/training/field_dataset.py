"""A dataset of fields: each image has its cell map, under the same name in `cell_maps/`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from histosurv.errors import HistosurvError
from histosurv.inference.field_grid import GRADES
from histosurv.inference.grades import FIELD_PX
from histosurv.models.card import Description
from histosurv.tables.names import name_key
from histosurv.tables.write import write_csv
from histosurv.training.dataset import Dataset, Example, file_digest
from histosurv.training.datasets.holdout import usual_splits

_IMAGES, _CELL_MAPS = "images", "cell_maps"
_SPELLINGS = {name_key(spelling): grade for grade, name in GRADES.items() for spelling in (grade, name)}


@dataclass(frozen=True)
class FieldExample(Example):
    @property
    def cell_map(self) -> Path:
        return self.image.parent.parent / _CELL_MAPS / self.image.name

    def fingerprint(self) -> bytes:
        return super().fingerprint() + file_digest(self.cell_map).encode()

    def read_pixels(self) -> np.ndarray:
        """Six channels: the H&E, then the cell map."""
        pixels = super().read_pixels()
        with Image.open(self.cell_map) as cell_map:
            if not cell_map.size == pixels.shape[1::-1] == (FIELD_PX, FIELD_PX):
                raise HistosurvError(f"{self.image} and its cell map must both be {FIELD_PX} pixels square.")
            return np.dstack([pixels, np.asarray(cell_map.convert("RGB"))])


def field_mpp(dataset: Dataset) -> float:
    scales = [example.mpp for split in dataset.splits.values() for example in split]
    if not scales or not np.allclose(scales, scales[0], rtol=0.01):
        raise HistosurvError(f"{dataset.name} must list fields of one size, each with the same `mpp`.")
    return scales[0]


def with_cell_maps(dataset: Dataset, model: Description) -> Dataset:
    """The dataset as a model with a second input takes it."""
    splits: dict[str, list[Example]] = {
        name: [_field(example) for example in split] for name, split in dataset.splits.items()
    }
    own_um, wanted_um = FIELD_PX * field_mpp(dataset), model.patch_px * model.mpp
    if not np.isclose(own_um, wanted_um, rtol=0.01):
        raise HistosurvError(
            f"The fields of {dataset.name} are {own_um:.4g} µm wide, and the model's {wanted_um:.4g}. Export "
            "them at its size (`grades.field_um`), or train for theirs with `histosurv train-grades`."
        )
    return replace(dataset, splits=splits)


def grade_named(label: str) -> str:
    """`Slight` and `moderate to marked` are grades too. Any other label stays as it is."""
    return _SPELLINGS.get(name_key(label), label)


def _field(example: Example) -> FieldExample:
    field = replace(FieldExample(**vars(example)), label=example.label and grade_named(example.label))
    if not field.cell_map.is_file():
        raise HistosurvError(
            f"{field.cell_map} does not exist. This model needs each image's cell map, as in the datasets "
            "that `histosurv export-fields` writes."
        )
    return field


def write_fields(fields: Iterable[tuple[dict[str, Any], np.ndarray]], folder: Path) -> pd.DataFrame:
    """A field is its row, with `patient`, `rule_grade` and `mpp`, and its pixels. Returns the index."""
    rows = []
    for name in (_IMAGES, _CELL_MAPS):
        (folder / name).mkdir(parents=True)
    for number, (row, pixels) in enumerate(fields, 1):
        for name, picture in zip((_IMAGES, _CELL_MAPS), np.dsplit(pixels, 2), strict=True):
            Image.fromarray(picture).save(folder / name / f"{number:06}.png", compress_level=1)
        rows.append({"image": f"{_IMAGES}/{number:06}.png", "label": row["rule_grade"]} | row)
    index = pd.DataFrame(rows)
    if "split" not in index:
        index["split"], _ = usual_splits(*(index[name].tolist() for name in ("image", "patient", "label")))
    write_csv(index, folder / "index.csv")
    return index
