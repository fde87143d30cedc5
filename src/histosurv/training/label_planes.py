"""A dataset's labels as the classes that they allow."""

from collections.abc import Iterable

import cv2
import numpy as np

from histosurv.errors import HistosurvError
from histosurv.training.crops import FULL, Aimed, Labelled
from histosurv.training.dataset import UNLABELLED, Dataset, Example
from histosurv.training.recipe import Recipe

_AIM_STEP_PX = 8


def allowed_classes(recipe: Recipe, labels: Iterable[str]) -> np.ndarray:
    """(labels, classes): FULL for a label's likeliest class, half for the others that it allows, else 0."""
    rows = [
        [
            0 if name not in allowed else FULL // (1 if name == allowed[0] else 2)
            for name in recipe.model.classes
        ]
        for allowed in map(recipe.allowed, labels)
    ]
    return np.array(rows, np.uint8).reshape(-1, len(recipe.model.classes))


def area_planes(
    recipe: Recipe, example: Example, dataset: Dataset, pixels: np.ndarray, stride: int
) -> np.ndarray:
    """What an image's mask or label allows, on the output grid of its resampled `pixels`."""
    if not example.mask:
        allowed = allowed_classes(recipe, [example.label or UNLABELLED])
        return np.tile(allowed, (len(pixels) // stride, pixels.shape[1] // stride, 1))
    mask: np.ndarray = cv2.resize(
        example.read_mask(), pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )
    centres = mask[stride // 2 :: stride, stride // 2 :: stride][
        : len(mask) // stride, : mask.shape[1] // stride
    ]
    counts = np.bincount(centres.ravel())
    labels = {0: UNLABELLED} | dataset.mask_labels
    if unknown := set(np.flatnonzero(counts).tolist()) - set(labels):
        raise HistosurvError(f"{example.mask} has the value {min(unknown)}, which classes.csv lacks.")
    present = (labels[value] if count else UNLABELLED for value, count in enumerate(counts))
    return allowed_classes(recipe, present)[centres]


def with_aims(recipe: Recipe, example: Example, dataset: Dataset, image: Labelled) -> Labelled:
    values = [value for value, label in dataset.mask_labels.items() if label in recipe.aim_at]
    if not values or not example.mask:
        return image
    mask = example.read_mask()
    places = np.argwhere(np.isin(mask[::_AIM_STEP_PX, ::_AIM_STEP_PX], values))[:, ::-1]
    aims = places * _AIM_STEP_PX * len(image.pixels) / len(mask)
    return Aimed(image.pixels, image.labels, aims) if len(aims) else image
