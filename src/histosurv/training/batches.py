"""Batches of crops from labelled images, for whichever task the recipe names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from histosurv.errors import HistosurvError
from histosurv.models.networks.base import Network
from histosurv.training.augment import augment, match_colours
from histosurv.training.cell_task import CellTask
from histosurv.training.crops import Labelled, cutmix
from histosurv.training.dataset import Dataset, Example
from histosurv.training.recipe import Recipe, Source
from histosurv.training.region_task import RegionTask
from histosurv.training.splits import share_of_patients
from histosurv.training.teacher import Teacher

_VALIDATION_CROPS = 128


class Task(Protocol):
    def prepare(self, example: Example, dataset: Dataset) -> Labelled: ...
    def crop(self, images: list[Labelled], rng: np.random.Generator) -> Labelled: ...
    def loss(self, network: Network, pixels: torch.Tensor, labels: torch.Tensor) -> torch.Tensor: ...


def make_task(recipe: Recipe, device: str) -> Task:
    teacher = Teacher(Path(recipe.teacher), recipe.model, device) if recipe.teacher else None
    match recipe.model.task, recipe.objective:
        case "patches", _:
            from histosurv.training.patch_task import PatchTask

            return PatchTask(recipe, teacher)
        case "regions", _:
            return RegionTask(recipe, teacher)
        case _, "boxes":
            from histosurv.training.box_task import BoxTask

            return BoxTask(recipe)
        case _, "nuclei":
            from histosurv.training.nucleus_task import NucleusTask

            return NucleusTask(recipe)
    return CellTask(recipe, teacher)


class Batches:
    """Augmented crops of the `train` splits. A batch depends on the seed and its number alone."""

    def __init__(self, recipe: Recipe, datasets: Sequence[Dataset], device: str = "cpu") -> None:
        self.recipe, self.task = recipe, make_task(recipe, device)
        for dataset in datasets:
            if not dataset.splits["train"]:
                raise HistosurvError(f"{dataset.name} has no image in the `train` split.")
        self.images = [
            self._prepare(share_of_patients(one.splits["train"], recipe.label_share, recipe.seed), one)
            for one in datasets
        ]
        if isinstance(self.task, RegionTask):
            self.task.require_contrast()
        self.held_out = [self._prepare(one.splits["validation"], one) for one in datasets]
        self.shares = np.array([recipe.sources.get(dataset.name, Source()).share for dataset in datasets])

    def _prepare(self, examples: Sequence[Example], dataset: Dataset) -> list[Labelled]:
        return [self.task.prepare(example, dataset) for example in examples]

    def _draw(self, sets: list[list[Labelled]], rng: np.random.Generator) -> list[Labelled]:
        shares = self.shares * [bool(images) for images in sets]
        chosen = rng.choice(len(sets), self.recipe.batch, p=shares / shares.sum())
        return [self.task.crop(sets[index], rng) for index in chosen]

    def _in_colours_of(self, crop: Labelled, other: Labelled, rng: np.random.Generator) -> Labelled:
        if rng.random() >= self.recipe.colour_transfer:
            return crop
        return Labelled(match_colours(crop.pixels, other.pixels), crop.labels)

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.recipe.seed, number])
        crops = self._draw(self.images, rng)
        if self.recipe.colour_transfer:
            crops = [self._in_colours_of(crop, crops[rng.integers(len(crops))], rng) for crop in crops]
        if self.recipe.mix and isinstance(self.task, RegionTask | CellTask):
            crops = [
                cutmix(crop, self._in_colours_of(other, crop, rng), rng)
                if rng.random() < self.recipe.mix
                else crop
                for crop, other in zip(crops, [*crops[1:], crops[0]], strict=True)
            ]
        pixels = np.stack([crop.pixels for crop in crops])
        # Channels after the third are a second input, such as a cell map, and not a picture of stain.
        for picture in pixels:
            picture[..., :3] = augment(np.ascontiguousarray(picture[..., :3]), rng, self.recipe)
        return pixels, np.stack([crop.labels for crop in crops])

    def validation(self) -> list[tuple[np.ndarray, ...]]:
        """The same crops of the `validation` splits every time, in their own colours."""
        if not any(self.held_out):
            return []
        rng = np.random.default_rng(0)
        drawn = (self._draw(self.held_out, rng) for _ in range(-(-_VALIDATION_CROPS // self.recipe.batch)))
        return [(np.stack([c.pixels for c in crops]), np.stack([c.labels for c in crops])) for crops in drawn]

    def loss(self, network: Network, *batch: torch.Tensor) -> torch.Tensor:
        return self.task.loss(network, *batch)
