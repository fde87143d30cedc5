"""A folder of labelled images: `index.csv`, with masks, labels or `points.csv`."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import isnan
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from histosurv.errors import HistosurvError
from histosurv.models.card import Credit
from histosurv.slides.slide import on_glass
from histosurv.tables.numbers import NumberReader
from histosurv.tables.read import read_table
from histosurv.training.datasets.holdout import usual_splits

UNLABELLED = "unlabelled"
SPLITS = ("train", "validation", "test")
_SPLIT_NAMES = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}


@dataclass(frozen=True)
class Example:
    """One image with whichever labels it has."""

    image: Path
    mpp: float
    """NaN where the dataset does not say. Only patch models take such images."""
    label: str | None
    mask: Path | None
    points: pd.DataFrame | None
    """x, y and class of every nucleus. A pixel's centre has whole coordinates."""
    patient: str = ""
    complete: bool = True
    """Whether `points` has every nucleus of the image."""
    digest: str = ""
    """Stands for the content of the files, where that is known already."""

    @property
    def group(self) -> str:
        """What must stay within one split."""
        return self.patient or str(self.image)

    def fingerprint(self) -> bytes:
        """Changes when the image or its labels do, and not when they are touched, copied or moved."""
        files = self.digest or [file_digest(path) for path in (self.image, self.mask) if path]
        points = None if self.points is None else self.points.to_csv()
        return repr((files, self.mpp, self.label, points, self.patient, self.complete)).encode()

    def read_pixels(self) -> np.ndarray:
        with open_image(self.image) as image:
            return on_glass(np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB")))

    def read_mask(self) -> np.ndarray:
        assert self.mask
        with open_image(self.image) as image:
            size = image.size
        with open_image(self.mask) as mask:
            if mask.size != size or len(mask.getbands()) != 1:
                raise HistosurvError(f"{self.mask} must have one channel and the size of its image.")
            return np.asarray(mask)


@dataclass(frozen=True)
class Dataset:
    name: str
    splits: dict[str, list[Example]]
    mask_labels: dict[int, str]
    credit: Credit | None = None
    notes: tuple[str, ...] = ()
    """What the user should know about how it was read and split."""
    from_project: bool = False
    """Whether it is a project's labels, which are few, and whose split is only histosurv's own."""

    def lacks_scale(self, *splits: str) -> bool:
        """Whether an image of these splits, or else of any, has no scale."""
        return any(isnan(one.mpp) for split in splits or self.splits for one in self.splits[split])


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def with_scale(dataset: Dataset, mpp: float | None) -> Dataset:
    """`mpp` goes to the images that have none."""
    if mpp is None:
        return dataset
    splits = {
        name: [replace(one, mpp=mpp) if isnan(one.mpp) else one for one in split]
        for name, split in dataset.splits.items()
    }
    return replace(dataset, splits=splits)


def tell(dataset: Dataset) -> None:
    for note in dataset.notes:
        print(f"{dataset.name}: {note}", flush=True)


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        if getattr(error, "errno", None):  # a fault of the machine
            raise
        raise HistosurvError(f"{path} cannot be read as an image ({error}). Replace or remove it.") from error


def split_named(name: str) -> str | None:
    split = _SPLIT_NAMES.get(name.lower(), name.lower())
    return split if split in SPLITS else None


def by_split(sides: Iterable[tuple[str, Example]]) -> dict[str, list[Example]]:
    splits: dict[str, list[Example]] = {split: [] for split in SPLITS}
    for split, example in sides:
        splits[split].append(example)
    return splits


def require_separate_patients(folder: Path, sides: Iterable[tuple[str, str]], kind: str = "patient") -> None:
    """`sides` pairs a patient, where known, with a split."""
    first: dict[str, str] = {}
    for patient, split in sides:
        if patient and first.setdefault(patient, split) != split:
            raise HistosurvError(
                f"{folder}: {kind} {patient} is in more than one split, which would flatter the "
                "test figures. Keep each patient in one split."
            )


def read_dataset(folder: Path) -> Dataset:
    index = read_columns(folder / "index.csv", ["image"], numbers=["mpp"])
    notes = _settle_splits(folder, index)
    _check_index(folder, index)
    points = _read_points(folder, index)
    examples = [
        Example(
            folder / row["image"],
            row.get("mpp", np.nan),
            row.get("label") or None,
            folder / row["mask"] if row.get("mask") else None,
            points.get(row["image"]),
            row.get("patient", ""),
        )
        for row in index.to_dict("records")
    ]
    labels = {}
    if "mask" in index:
        classes = read_columns(folder / "classes.csv", ["value", "class"], numbers=["value"])
        labels = dict(zip(classes["value"].astype(int), classes["class"], strict=True))
    splits = by_split(zip(index["split"], examples, strict=True))
    return Dataset(folder.resolve().name, splits, labels, notes=notes)


def read_columns(path: Path, columns: list[str], numbers: list[str]) -> pd.DataFrame:
    """A table that must have `columns`. One of `numbers` that is not among them may be absent or blank."""
    if not path.is_file():
        raise HistosurvError(f"{path} does not exist. A dataset needs it, with columns {', '.join(columns)}.")
    table = read_table(path, wanted=[*columns, *numbers]).rename(columns=str.lower)
    if missing := [column for column in columns if column not in table]:
        raise HistosurvError(f"{path} has no column {', '.join(missing)}.")
    reader = NumberReader(table.copy())
    for column in filter(table.__contains__, numbers):
        needed = (table[column] != "") | (column in columns)
        table[column], _ = reader.read(table[column].to_numpy(object))
        if (unread := table[column].isna() & needed).any():
            raise HistosurvError(
                f"{path}, row {unread.idxmax()}: `{column}` is not a number, or could be either of two."
            )
    return table


def _settle_splits(folder: Path, index: pd.DataFrame) -> tuple[str, ...]:
    if "split" not in index:
        columns = index.reindex(columns=["image", "patient", "label"], fill_value="")
        index["split"], note = usual_splits(*(columns[name].tolist() for name in columns))
        return (note,)
    if unknown := {name for name in set(index["split"]) if not split_named(name)}:
        raise HistosurvError(f"{folder}: `split` must be one of {', '.join(SPLITS)}, not `{min(unknown)}`.")
    index["split"] = index["split"].map(split_named)
    return ()


def _check_index(folder: Path, index: pd.DataFrame) -> None:
    if "mpp" in index and (wrong := index["mpp"] <= 0).any():
        raise HistosurvError(f"{folder / 'index.csv'}, row {wrong.idxmax()}: `mpp` must be above 0.")
    for column in filter(index.__contains__, ("image", "mask")):
        for name in index[column]:
            if (name or column == "image") and not (folder / name).is_file():
                raise HistosurvError(f"{folder / name} is listed in index.csv but does not exist.")
    for column in filter(index.__contains__, ("image", "patient")):
        require_separate_patients(folder, zip(index[column], index["split"], strict=True), column)


def _read_points(folder: Path, index: pd.DataFrame) -> dict[str, pd.DataFrame]:
    if not (folder / "points.csv").is_file():
        return {}
    points = read_columns(folder / "points.csv", ["image", "x", "y", "class"], numbers=["x", "y"])
    if unknown := set(points["image"]) - set(index["image"]):
        raise HistosurvError(f"{folder / 'points.csv'} names {min(unknown)}, which is not in index.csv.")
    return dict.fromkeys(index["image"], points.iloc[:0]) | dict(iter(points.groupby("image")))
