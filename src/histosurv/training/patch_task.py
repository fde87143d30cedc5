"""Learning one class for each patch."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import torch
from torch.nn import functional

from histosurv.errors import HistosurvError
from histosurv.training.crops import Labelled
from histosurv.training.dataset import Dataset, Example
from histosurv.training.patch_examples import Spot, cut_spots, find_spots
from histosurv.training.recipe import Recipe
from histosurv.training.teacher import Teacher

# Of mixup (Zhang et al. 2018): mostly, one of the two patches prevails.
_BLENDS = torch.distributions.Beta(0.6, 0.6)


@dataclass(frozen=True)
class Source(Labelled):
    """An image's patches and their classes. A lone patch is read only when drawn, to spare memory."""

    example: Example
    spots: list[Spot]


def class_of(recipe: Recipe, label: str) -> str | None:
    """None for a label that teaches nothing."""
    allowed = recipe.allowed(label)
    if len(allowed) > 1:
        raise HistosurvError(f"`labels` gives `{label}` several classes, but a patch has one.")
    return allowed[0] if allowed else None


class PatchTask:
    def __init__(self, recipe: Recipe, teacher: Teacher | None) -> None:
        self.recipe, self.teacher = recipe, teacher
        self.counts = np.zeros(len(recipe.model.classes))
        """Of the training patches."""
        self._training: dict[int, set[int]] = {}
        self._lots: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def prepare(self, example: Example, dataset: Dataset) -> Labelled:
        model = self.recipe.model
        spots = [spot for spot in find_spots(example, dataset, model) if class_of(self.recipe, spot.label)]
        labels = np.array(
            [model.classes.index(self.recipe.allowed(spot.label)[0]) for spot in spots], np.int64
        )
        if id(dataset) not in self._training:
            self._training[id(dataset)] = set(map(id, dataset.splits["train"]))
        if id(example) in self._training[id(dataset)]:
            np.add.at(self.counts, labels, 1)
        large = len(spots) > 1 or (spots and spots[0].box)
        return Source(
            cut_spots(example, spots, model.input_px) if large else np.empty(0), labels, example, spots
        )

    def patch(self, source: Labelled, number: int) -> np.ndarray:
        assert isinstance(source, Source)
        if source.pixels.size:
            return source.pixels[number]
        return cut_spots(source.example, source.spots, self.recipe.model.input_px)[0]

    def chances(self, images: list[Labelled]) -> np.ndarray:
        """Of each patch's being drawn. Balancing also favours the patients who have few of a class."""
        keys = [
            (label, image.example.patient)
            for image in images
            if isinstance(image, Source)
            for label in image.labels.tolist()
        ]
        chances = np.ones(len(keys))
        if self.recipe.patches.balance == "sampling":
            sizes, labels = Counter(keys), np.array([label for label, _ in keys])
            chances = np.array([sizes[key] for key in keys]) ** -0.5
            chances /= np.bincount(labels, chances)[labels]
        return chances / chances.sum()

    def crop(self, images: list[Labelled], rng: np.random.Generator) -> Labelled:
        if id(images) not in self._lots:
            places = [
                (index, number) for index, one in enumerate(images) for number in range(len(one.labels))
            ]
            self._lots[id(images)] = np.array(places), self.chances(images).cumsum()
        lots, limits = self._lots[id(images)]
        index, number = lots[min(int(limits.searchsorted(rng.random())), len(lots) - 1)]
        return Labelled(self.turn(self.patch(images[index], number), rng), images[index].labels[number])

    def turn(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Flipped, turned, rescaled and shifted at random."""
        how, side = self.recipe.patches, len(pixels)
        angle = np.radians(
            rng.uniform(-1, 1) * how.rotation_degrees + 90 * rng.integers(2) * how.right_angles
        )
        scale = np.exp(rng.uniform(-how.zoom, how.zoom))
        linear = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear *= rng.choice([-1, 1], 2)
        middle = (side - 1) / 2
        centre = middle + rng.uniform(-1, 1, 2) * side * abs(1 - 1 / scale) / 2
        view = np.column_stack([linear, middle - linear @ centre])
        return np.dstack(
            [
                cv2.warpAffine(part, view, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
                for part in np.dsplit(pixels, pixels.shape[2] // 3)
            ]
        )

    def loss(self, network: torch.nn.Module, pixels: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        recipe = self.recipe
        weights = np.array([recipe.class_weights.get(name, 1.0) for name in recipe.model.classes])
        if recipe.patches.balance == "loss":
            weights = weights / np.maximum(self.counts, 1)
        hard = partial(
            functional.cross_entropy,
            weight=torch.tensor(weights, dtype=torch.float32, device=labels.device),
            label_smoothing=recipe.patches.label_smoothing,
        )
        other = 0.0
        if network.training and recipe.mix and torch.rand(()) < recipe.mix:
            other = float(_BLENDS.sample())
            blend = pixels.float().lerp(pixels.roll(1, 0).float(), other)
            # A frozen encoder's head is given embeddings, not bytes.
            pixels = blend if pixels.is_floating_point() else blend.round().to(pixels.dtype)
        logits = network(pixels).float()
        loss = hard(logits, labels).lerp(hard(logits, labels.roll(1)), other)
        if not self.teacher:
            return loss
        return loss.lerp(self.teacher.disagreement(logits, pixels), recipe.teacher_weight)
