"""Learning nuclei from points: a peak on each, and its class around the peak."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch.nn import functional

from histosurv.errors import HistosurvError
from histosurv.models.resample import resample
from histosurv.training.crops import Labelled, random_view, to_output, warp_labels, warp_pixels
from histosurv.training.dataset import Dataset, Example
from histosurv.training.recipe import Recipe

_PEAK_SIGMA_UM = 1.75


class CellTask:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.weights = torch.tensor([recipe.class_weights.get(name, 1.0) for name in recipe.model.classes])

    def prepare(self, example: Example, dataset: Dataset) -> Labelled:
        """The labels are rows of x, y and class number, which is -1 where the class is not known."""
        if example.points is None:
            raise HistosurvError(f"{dataset.name} has no points.csv, so it cannot teach a cell model.")
        original = example.read_pixels()
        pixels = resample(original, example.mpp / self.recipe.model.mpp)
        scale = np.divide(pixels.shape[1::-1], original.shape[1::-1])
        xy = (example.points[["x", "y"]].to_numpy() + 0.5) * scale - 0.5
        allowed = [self.recipe.allowed(label) for label in example.points["class"]]
        numbers = [self.recipe.model.classes.index(names[0]) if len(names) == 1 else -1 for names in allowed]
        return Labelled(pixels, np.column_stack([xy, numbers]))

    def crop(self, images: list[Labelled], rng: np.random.Generator) -> Labelled:
        """The labels are three planes: peak height, nearest nucleus's class, and 'inside the image'."""
        image = images[rng.integers(len(images))]
        side, stride = self.recipe.crop_px, self.recipe.model.architecture.stride
        view = random_view(image.pixels.shape, side, rng)
        planes = np.zeros((3, side // stride, side // stride), np.float32)
        planes[2] = warp_labels(np.ones(image.pixels.shape[:2], np.uint8), view, side, stride)
        if len(image.labels):
            onto = to_output(view, stride)
            tree = KDTree(image.labels[:, :2] @ onto[:, :2].T + onto[:, 2])
            distance, nearest = tree.query(np.indices(planes.shape[1:])[::-1].transpose(1, 2, 0))
            planes[0] = np.exp(-0.5 * (distance * stride * self.recipe.model.mpp / _PEAK_SIGMA_UM) ** 2)
            planes[1] = image.labels[nearest, 2]
        return Labelled(warp_pixels(image.pixels, view, side), planes)

    def loss(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        peak, number, inside = labels.unbind(1)
        detection = functional.binary_cross_entropy_with_logits(logits[:, 0], peak, weight=inside)
        naming = functional.cross_entropy(
            logits[:, 1:], number.long(), self.weights.to(logits.device), ignore_index=-1, reduction="none"
        )
        near = peak * inside
        return 8 * detection + (naming * near).sum() / (near.sum() + 1)
