"""Images for the methods that need no labels: a project's tile stores, a folder of images, or any dataset."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from math import isnan
from pathlib import Path

import numpy as np

from histosurv.config import CONFIG, read_config
from histosurv.errors import HistosurvError
from histosurv.models.card import Description
from histosurv.runs.gather import gather
from histosurv.runs.ledger import Ledger
from histosurv.runs.steps import slide_steps
from histosurv.slides.store import Mark, Store, store_for
from histosurv.tables.problems import Problems, listing
from histosurv.training.dataset import Dataset, Example, by_split
from histosurv.training.datasets.class_folders import has_class_folders, read_class_folders
from histosurv.training.datasets.listing import image_names
from histosurv.training.datasets.open import open_datasets

_FIELDS_A_SLIDE = 1000
_VALIDATION_ONE_IN = 10


@dataclass(frozen=True)
class StoreField(Example):
    """A square of the store in the folder `image`."""

    box: tuple[int, int, int] = (0, 0, 0)
    """Top, left and side, in the store's pixels."""

    def read_pixels(self) -> np.ndarray:
        top, left, side = self.box
        with Store(self.image) as store:
            return store.read(slice(top, top + side), slice(left, left + side))


@contextmanager
def open_images(
    folders: Sequence[Path], model: Description, field_um: float, mpp: float | None = None, stain: str = "HE"
) -> Iterator[list[Dataset]]:
    """A dataset keeps its splits; other images get no `test`. Slides are cut into squares of `field_um`."""
    with ExitStack() as stack:
        datasets = []
        for folder in folders:
            name, indexed = folder.resolve().name, (folder / "index.csv").is_file()
            if (folder / CONFIG).is_file():
                dataset = _hold_out(name, _project_fields(folder, model, field_um, stain))
            elif folder.is_dir() and not indexed and mpp and has_class_folders(folder):
                dataset = read_class_folders(folder)
            elif folder.is_dir() and not indexed and (names := image_names(folder)):
                dataset = _hold_out(name, [Example(folder / one, np.nan, None, None, None) for one in names])
            else:
                (dataset,) = stack.enter_context(open_datasets([folder], model))
            datasets.append(_with_scale(dataset, model, mpp))
        yield datasets


def _with_scale(dataset: Dataset, model: Description, mpp: float | None) -> Dataset:
    def scaled(example: Example) -> Example:
        scale = (mpp if isnan(example.mpp) else example.mpp) if model.has_scale else model.mpp
        if not scale:
            raise HistosurvError(f"{dataset.name} does not give its images' scale. Give it with --mpp.")
        if scale > model.max_mpp:
            raise HistosurvError(
                f"At {scale:.3g} µm per pixel, {example.image} is too coarse for a model that needs "
                f"{model.max_mpp:g} or finer."
            )
        return replace(example, mpp=scale)

    return replace(dataset, splits={split: list(map(scaled, ones)) for split, ones in dataset.splits.items()})


def _hold_out(name: str, examples: Sequence[Example]) -> Dataset:
    groups = list(dict.fromkeys(example.group for example in examples))
    held = set(groups[_VALIDATION_ONE_IN - 1 :: _VALIDATION_ONE_IN])
    return Dataset(
        name, by_split(("validation" if one.group in held else "train", one) for one in examples), {}
    )


def _project_fields(root: Path, model: Description, field_um: float, stain: str) -> list[Example]:
    problems = Problems()
    inputs = gather(root, read_config(root), problems)
    ledger, fields, left_out = Ledger(inputs.results), [], []
    for slide in (one for one in inputs.slides if one.stain.lower() == stain.lower()):
        step = slide_steps(inputs, slide).tile
        done, boxes = ledger.current(step), []
        if done and done.status == "ok":
            store = store_for(inputs.results / step.folder, model.mpp)
            trusted = slide.stain != "HE" or slide.slide_id in inputs.config.qc.trust_stain
            if store.mpp <= model.max_mpp and (trusted or not store.facts.stain_problem):
                boxes = clean_squares(store.marks, store.cell_px, round(field_um / store.facts.cell_um))
            whole = StoreField(store.folder, store.mpp, None, None, None, slide.patient_id)
            fields += [replace(whole, box=box, digest=f"{done.content}{box}") for box in boxes]
        if not boxes:
            left_out.append(slide.slide_id)
    why = f"not tiled yet, too coarse, of a doubtful stain, or without {field_um:.0f} µm of clean tissue"
    if not fields:
        problems.add(
            f"{root} has no slide of stain {stain} that can be used. Each is {why}. "
            "Use `histosurv run` first."
        )
        problems.raise_any()
    if left_out:
        print(f"{root}: left out, as {why}: {listing(left_out)}.")
    return list(fields)


def clean_squares(marks: np.ndarray, cell_px: int, cells: int) -> list[tuple[int, int, int]]:
    """The squares of a grid that are over half tissue without artefacts; of very many, an even sample."""
    cells = max(cells, 1)
    down, across = (side // cells for side in marks.shape)
    clean = marks[: down * cells, : across * cells] == Mark.TISSUE
    places = np.argwhere(clean.reshape(down, cells, across, cells).sum(axis=(1, 3)) > cells**2 / 2)
    side = cells * cell_px
    return [
        (row * side, column * side, side)
        for row, column in places[:: len(places) // _FIELDS_A_SLIDE + 1].tolist()
    ]


def shuffled(examples: Sequence[Example], seed: int = 0) -> list[Example]:
    return [examples[index] for index in np.random.default_rng(seed).permutation(len(examples)).tolist()]
