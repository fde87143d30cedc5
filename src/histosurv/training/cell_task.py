"""Learning nuclei from points: a peak on each, and its class around the peak."""

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.special import expit
from torch.nn import functional

from histosurv.errors import HistosurvError
from histosurv.inference.stain_density import normalise_stain
from histosurv.models.networks.base import Network
from histosurv.models.resample import resample
from histosurv.training.crops import FULL, Labelled, as_bytes, crop_planes, draw_place
from histosurv.training.dataset import UNLABELLED, Dataset, Example
from histosurv.training.evaluate import Picture
from histosurv.training.label_planes import allowed_classes, area_planes, with_aims
from histosurv.training.recipe import Recipe
from histosurv.training.teacher import Teacher, settle_labels

_PEAK_SIGMA_UM = 1.75
# A user's few marks would be lost among the teacher's many nuclei.
_MARK_WEIGHT = 5


def teaches_cells(recipe: Recipe, dataset: Dataset) -> bool:
    """By points; or by the label of a region, such as necrosis, that limits the classes of its nuclei."""
    return any(label in recipe.labels for label in dataset.mask_labels.values()) or any(
        one.points is not None or one.label in recipe.labels for one in dataset.splits["train"]
    )


class CellTask:
    """The labels are planes on the output's grid: where the peaks are known, the peaks, and the classes.

    A class's plane says whether it is allowed or, with a teacher, its probability times a weight.
    """

    def __init__(self, recipe: Recipe, teacher: Teacher | None) -> None:
        self.recipe, self.teacher, self.stride = recipe, teacher, recipe.model.architecture.stride
        self.weights = torch.tensor([recipe.class_weights.get(name, 1.0) for name in recipe.model.classes])

    def prepare(self, example: Example, dataset: Dataset) -> Labelled:
        return with_aims(self.recipe, example, dataset, self._with_planes(example, dataset))

    def _with_planes(self, example: Example, dataset: Dataset) -> Labelled:
        picture = normalise_stain(
            Picture(example.read_pixels(), example.mpp), self.recipe.model.stain_density
        )
        original = picture.read(slice(0, picture.shape[0]), slice(0, picture.shape[1]))
        pixels = resample(original, example.mpp / self.recipe.model.mpp)
        shape = (len(pixels) // self.stride, pixels.shape[1] // self.stride)
        known, peaks = np.zeros((2, *shape, 1), np.float32)
        if example.points is not None:
            scale = np.divide(pixels.shape[1::-1], original.shape[1::-1]) / self.stride
            known, peaks, allowed = self._from_points(example, scale, shape)
        elif teaches_cells(self.recipe, dataset):
            allowed = area_planes(self.recipe, example, dataset, pixels, self.stride) > 0
        elif self.teacher:
            allowed = np.zeros((*shape, len(self.weights)), bool)
        else:
            raise HistosurvError(f"{dataset.name} has no points.csv, so it cannot teach a cell model.")
        if not self.teacher:
            return Labelled(pixels, as_bytes(np.dstack([known, peaks, allowed])))
        logits, share = self.teacher.map_logits(pixels), self.recipe.teacher_weight
        peaks += (1 - known * (1 - share)) * (expit(logits[..., :1]) - peaks)
        classes = settle_labels(logits[..., 1:] + np.float32(self.teacher.card.offsets), allowed, share)
        weight = 1 + (_MARK_WEIGHT - 1) * known * (dataset.from_project and not example.complete)
        planes = [np.ones_like(known), peaks, classes * peaks * weight / _MARK_WEIGHT]
        return Labelled(pixels, as_bytes(np.dstack(planes)))

    def _from_points(
        self, example: Example, scale: np.ndarray, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        assert example.points is not None
        xy = (example.points[["x", "y"]].to_numpy() + 0.5) * scale - 0.5
        # The last row is for the pixels that no nucleus is near.
        allowed = allowed_classes(self.recipe, [*example.points["class"], UNLABELLED]) > 0
        sigma = _PEAK_SIGMA_UM / (self.stride * self.recipe.model.mpp)
        grid = np.indices(shape)[::-1].transpose(1, 2, 0)
        distance, nearest = KDTree(xy).query(grid, distance_upper_bound=4 * sigma)
        peaks = np.exp(-0.5 * (distance / sigma) ** 2).astype(np.float32)
        # Where nuclei are left unmarked, the marks decide only around themselves.
        known = cv2.dilate((example.complete | (peaks > 0.3)).view(np.uint8), np.ones((3, 3), np.uint8))
        known = known[..., None]
        return known.astype(np.float32), peaks[..., None], allowed[nearest] & (known > 0)

    def crop(self, images: list[Labelled], rng: np.random.Generator) -> Labelled:
        return crop_planes(lambda: draw_place(images, rng), self.recipe, rng)

    def loss(self, network: Network, pixels: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        logits, planes = network(pixels).float().permute(0, 2, 3, 1), labels / FULL
        known, peaks, classes = planes[..., 0], planes[..., 1], planes[..., 2:]
        detection = functional.binary_cross_entropy_with_logits(logits[..., 0], peaks, weight=known)
        log_p, weights = logits[..., 1:].log_softmax(-1), self.weights.to(logits.device)
        if self.teacher:
            return 8 * detection - (classes * weights * log_p).sum() / (classes.sum() + 1)
        # Where no one marked the nuclei, they are where the network itself sees them.
        nuclei = torch.lerp(logits[..., 0].detach().sigmoid(), peaks, known) * classes.amax(-1)
        allowed = (log_p - 1e4 * (classes < 0.5)).logsumexp(-1) * (classes.amax(-1) >= 0.5)
        return 8 * detection - (nuclei * (classes * weights).amax(-1) * allowed).sum() / (nuclei.sum() + 1)
