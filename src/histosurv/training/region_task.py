"""Learning regions from masks, whole-patch labels or points, where a label may allow several classes."""

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree

from histosurv.errors import HistosurvError
from histosurv.models.networks.base import Network
from histosurv.models.resample import resample
from histosurv.training.crops import FULL, Labelled, as_bytes, crop_planes, draw_place
from histosurv.training.dataset import Dataset, Example
from histosurv.training.label_planes import allowed_classes, area_planes, with_aims
from histosurv.training.recipe import Recipe
from histosurv.training.teacher import Teacher, settle_labels

_NUCLEUS_REACH_UM = 14.0
_NO_NUCLEUS_UM = 20.0
_GLASS_WIDTH_UM = 20.0
_GLASS_LEVEL = 215


class RegionTask:
    """The labels are a plane for each class: whether it is allowed or, with a teacher, its probability."""

    def __init__(self, recipe: Recipe, teacher: Teacher | None) -> None:
        self.recipe, self.teacher, self.stride = recipe, teacher, recipe.model.architecture.stride
        self._ruled_out = np.zeros(len(recipe.model.classes), bool)
        self._areas: dict[int, np.ndarray] = {}

    def prepare(self, example: Example, dataset: Dataset) -> Labelled:
        pixels = resample(example.read_pixels(), example.mpp / self.recipe.model.mpp)
        shape = (len(pixels) // self.stride, pixels.shape[1] // self.stride)
        if example.mask or example.label:
            planes = area_planes(self.recipe, example, dataset, pixels, self.stride)
        elif example.points is not None:
            planes = self._spread_points(example, shape)
        elif self.teacher:
            planes = np.zeros((*shape, len(self._ruled_out)), np.uint8)
        else:
            raise HistosurvError(f"{example.image} has no mask, label or points.")
        self._mark_glass(pixels, planes)
        self._ruled_out |= (planes[planes.any(axis=-1)] == 0).any(axis=0)
        if self.teacher:
            logits = self.teacher.map_logits(pixels)
            planes = as_bytes(settle_labels(logits, planes > 0, self.recipe.teacher_weight))
        return with_aims(self.recipe, example, dataset, Labelled(pixels, planes))

    def _spread_points(self, example: Example, shape: tuple[int, ...]) -> np.ndarray:
        """Tissue takes the classes on which the nearest three nuclei agree. Far from any, it is no tumour."""
        assert example.points is not None
        bare = "not_tumor" if "tumor" in self.recipe.model.classes else "unlabelled"
        allowed = allowed_classes(self.recipe, [*example.points["class"], bare])
        tree = KDTree(example.points[["x", "y"]].to_numpy() * example.mpp)
        grid = (np.indices(shape)[::-1].transpose(1, 2, 0) + 0.5) * self.stride * self.recipe.model.mpp
        distance, nearest = tree.query(grid, k=3)
        agreed = allowed[nearest].min(axis=2) * (distance[..., :1] < _NUCLEUS_REACH_UM)
        return np.where(distance[..., :1] > _NO_NUCLEUS_UM, allowed[-1], agreed)

    def _mark_glass(self, pixels: np.ndarray, planes: np.ndarray) -> None:
        """Wherever the label leaves a choice."""
        if self.recipe.glass_class is None:
            return
        width = round(_GLASS_WIDTH_UM / self.recipe.model.mpp) | 1
        bright = cv2.inRange(pixels, np.full(3, _GLASS_LEVEL), np.full(3, 255))
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
        glass = cv2.morphologyEx(bright, cv2.MORPH_OPEN, disc)[:: self.stride, :: self.stride]
        undecided = np.count_nonzero(planes, axis=-1) > 1
        glass = undecided & (glass[: len(planes), : planes.shape[1]] > 0)
        planes[glass] = allowed_classes(self.recipe, [self.recipe.glass_class])

    def require_contrast(self) -> None:
        """Labels that all allow one class would teach that everything is that class."""
        if not self._ruled_out.all() and not self.teacher:
            raise HistosurvError(
                "The training labels show nothing that is not "
                f"`{self.recipe.model.classes[self._ruled_out.argmin()]}`. Outline at least two kinds of "
                "tissue, such as tumour and stroma."
            )

    def _draw_place(
        self, images: list[Labelled], rng: np.random.Generator
    ) -> tuple[Labelled, np.ndarray | None]:
        if rng.random() >= self.recipe.even_labels:
            return draw_place(images, rng)
        if id(images) not in self._areas:
            self._areas[id(images)] = np.array([_likeliest(one.labels).sum(axis=(0, 1)) for one in images])
        areas = np.sqrt(self._areas[id(images)])
        if not areas.any():
            return images[rng.integers(len(images))], None
        index = rng.choice(np.flatnonzero(areas.any(axis=0)))
        image = images[rng.choice(len(images), p=areas[:, index] / areas[:, index].sum())]
        place = rng.choice(np.flatnonzero(_likeliest(image.labels[..., index])))
        return image, (np.array(divmod(place, image.labels.shape[1])[::-1]) + 0.5) * self.stride

    def crop(self, images: list[Labelled], rng: np.random.Generator) -> Labelled:
        return crop_planes(lambda: self._draw_place(images, rng), self.recipe, rng)

    def loss(self, network: Network, pixels: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        log_p, planes = network(pixels).float().permute(0, 2, 3, 1).log_softmax(-1), labels / FULL
        if self.teacher:
            return -(planes * log_p).sum() / (planes.sum() + 1)
        labelled, first = planes.max(-1)
        allowed = (log_p - 1e4 * (planes == 0)).logsumexp(-1)
        likeliest = log_p.gather(-1, first[..., None])[..., 0]
        per_pixel = -allowed - self.recipe.likeliest_weight * (likeliest - allowed)
        return (per_pixel * labelled).sum() / (labelled.sum() + 1)


def _likeliest(planes: np.ndarray) -> np.ndarray:
    return planes > FULL // 2
