"""A dataset as a recipe uses it: which images, under which labels, and what is held out."""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path

import cv2
import numpy as np

from histosurv import bundled
from histosurv.errors import HistosurvError
from histosurv.training.dataset import Dataset, Example, open_image
from histosurv.training.recipe import Recipe, Source


def as_learned(recipe: Recipe, dataset: Dataset) -> Dataset:
    """`test` stays as it is, with the labels that people gave."""
    source = recipe.sources.get(dataset.name, Source())
    splits: dict[str, list[Example]] = {"train": [], "validation": [], "test": []}
    tested = dataset.splits["test"]
    for split in ("train", "validation"):
        for example in dataset.splits[split]:
            doubted = example.patient in source.leave_out.get(example.label or "", [])
            if fnmatch(example.image.name, source.images) and not doubted:
                held_out = bool({example.patient, example.image.stem} & set(source.validation))
                splits["validation" if held_out else split].append(example)
    dataset = replace(dataset, splits=splits)
    if source.model_labels:
        dataset = _refine(dataset, bundled.LABELS / f"{dataset.name}.npz")
    return replace(
        dataset,
        splits={name: [_rename(one, source) for one in split] for name, split in dataset.splits.items()}
        | {"test": tested},
        mask_labels={value: source.rename.get(name, name) for value, name in dataset.mask_labels.items()},
    )


def _rename(example: Example, source: Source) -> Example:
    if not (source.rename or source.unmarked_nuclei):
        return example
    return replace(
        example,
        label=source.rename.get(example.label or "", example.label),
        points=None if example.points is None else example.points.replace({"class": source.rename}),
        complete=example.complete and not source.unmarked_nuclei,
    )


@dataclass(frozen=True)
class _Refined(Example):
    """Its mask has the values of a coarse map wherever it had `partial`, and the map is not 0."""

    partial: int = 0
    finer: np.ndarray = field(default_factory=lambda: np.zeros((1, 1), np.uint8))

    def read_mask(self) -> np.ndarray:
        if self.mask == self.image:  # an image that had one label, and no mask
            with open_image(self.image) as image:
                mask = np.full(image.size[::-1], self.partial, np.uint8)
        else:
            mask = super().read_mask()
        finer = cv2.resize(self.finer, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return np.where((mask == self.partial) & (finer > 0), finer, mask)


def _refine(dataset: Dataset, path: Path) -> Dataset:
    """The file's `labels` are the dataset's label that it refines, and then those that it becomes.

    Under an image's name it has indices into them: one for each point, or else a coarse map of the image.
    The map of an image that has a single label refines that one, whichever it is.
    """
    if not path.is_file():
        raise HistosurvError(f"`model_labels`: histosurv has none for a dataset named {dataset.name}.")
    with np.load(path) as stored:
        maps = dict(stored)
    labels = maps.pop("labels")
    whole = sorted({one.label for one in dataset.splits["train"] if one.label and not one.mask})
    own = dataset.mask_labels | dict(enumerate(whole, max(dataset.mask_labels, default=0) + 1))
    values, last = {name: value for value, name in own.items()}, max(own, default=0)

    def refined(example: Example) -> Example:
        if (finer := maps.get(example.image.stem)) is None:
            return example
        if finer.ndim == 2 and (partial := values.get(example.label or labels[0])):
            masked = replace(example, mask=example.mask or example.image, label=None)
            return _Refined(**vars(masked), partial=partial, finer=(finer + last) * (finer > 0))
        if example.points is None or finer.shape != (len(example.points),):
            raise HistosurvError(f"{path} was not made for this copy of {example.image}.")
        names = np.where(example.points["class"] == labels[0], labels[finer], example.points["class"])
        return replace(example, points=example.points.assign(**{"class": names}))

    return replace(
        dataset,
        splits={name: list(map(refined, split)) for name, split in dataset.splits.items()},
        mask_labels=own | dict(enumerate(labels[1:].tolist(), last + 1)),
    )
