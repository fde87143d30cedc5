"""Learning nuclei from points: a peak on each, and its class around the peak."""

from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree
from torch.nn import functional

from histosurv.errors import HistosurvError
from histosurv.models.networks.base import Network
from histosurv.models.resample import resample
from histosurv.training.crops import Labelled, random_view, warp_pixels, warp_planes
from histosurv.training.dataset import Dataset, Example
from histosurv.training.recipe import Recipe
from histosurv.training.teacher import Teacher

_PEAK_SIGMA_UM = 1.75
_MARK_WEIGHT = 5


class CellTask:
    """The labels are planes on the output's grid.

    They are 'in the image', the teacher's share, and the marks' share of the peaks: all, then by class.
    """

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.stride = recipe, recipe.model.architecture.stride
        self.weights = torch.tensor([recipe.class_weights.get(name, 1.0) for name in recipe.model.classes])
        self.teacher = Teacher(Path(recipe.teacher), recipe.model) if recipe.teacher else None

    def prepare(self, example: Example, dataset: Dataset) -> Labelled:
        original = example.read_pixels()
        pixels = resample(original, example.mpp / self.recipe.model.mpp)
        shape = tuple(side // self.stride for side in pixels.shape[:2])
        if example.points is None:
            if not self.teacher:
                raise HistosurvError(f"{dataset.name} has no points.csv, so it cannot teach a cell model.")
            marks, taught = np.zeros((*shape, self.recipe.model.channels)), np.ones(shape)
        else:
            scale = np.divide(pixels.shape[1::-1], original.shape[1::-1]) / self.stride
            marks = self._from_points(example, scale, shape)
            taught = np.full(shape, self.recipe.teacher_weight if self.teacher else 0.0)
            if not example.complete:
                if not self.teacher:
                    raise HistosurvError("Only some nuclei are marked, so the recipe needs a `teacher`.")
                # The marks decide around themselves, and a few would be lost among the teacher's many nuclei.
                taught = 1.0 - cv2.dilate((marks[..., 0] > 0.3).view(np.uint8), np.ones((3, 3), np.uint8))
                marks[..., 1:] *= _MARK_WEIGHT
        planes = np.dstack([np.ones(shape), taught, marks * (1 - taught[..., None])])
        return Labelled(pixels, planes.astype(np.float32))

    def _from_points(self, example: Example, scale: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        assert example.points is not None
        classes = self.recipe.model.classes
        xy = (example.points[["x", "y"]].to_numpy() + 0.5) * scale - 0.5
        allowed = [self.recipe.allowed(label) for label in example.points["class"]]
        # The last row is for the pixels that no nucleus is near.
        known = np.array([[names == [name] for name in classes] for names in [*allowed, []]])
        sigma = _PEAK_SIGMA_UM / (self.stride * self.recipe.model.mpp)
        grid = np.indices(shape)[::-1].transpose(1, 2, 0)
        distance, nearest = KDTree(xy).query(grid, distance_upper_bound=4 * sigma)
        peaks = np.exp(-0.5 * (distance / sigma) ** 2)[..., None]
        return np.dstack([peaks, peaks * known[nearest]])

    def crop(self, images: list[Labelled], rng: np.random.Generator) -> Labelled:
        image, side = images[rng.integers(len(images))], self.recipe.crop_px
        view = random_view(image.pixels.shape, side, rng, self.recipe.scale_jitter)
        return Labelled(
            warp_pixels(image.pixels, view, side), warp_planes(image.labels, view, side, self.stride)
        )

    def loss(self, network: Network, pixels: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        logits = network(pixels).permute(0, 2, 3, 1)
        inside, taught, peaks, classes = labels[..., 0], labels[..., 1], labels[..., 2], labels[..., 3:]
        if self.teacher:
            opinion = self.teacher.logits(pixels)
            seen = taught * opinion[..., 0].sigmoid()
            named = (opinion[..., 1:] + opinion.new_tensor(self.teacher.card.offsets)).softmax(-1)
            peaks, classes = peaks + seen, classes + seen[..., None] * named
        detection = functional.binary_cross_entropy_with_logits(logits[..., 0], peaks, weight=inside)
        naming = -(classes * self.weights.to(logits.device) * logits[..., 1:].log_softmax(-1)).sum()
        return 8 * detection + naming / (classes.sum() + 1)
