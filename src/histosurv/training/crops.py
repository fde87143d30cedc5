"""Random crops of labelled images, turned, flipped and rescaled."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import cv2
import numpy as np

from histosurv.training.recipe import Recipe

FULL = 255
"""Planes of labels are bytes, and this stands for 1."""


@dataclass(frozen=True)
class Labelled:
    """An image at the model's scale, with the task's labels in whatever form its `crop` takes them."""

    pixels: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Aimed(Labelled):
    aims: np.ndarray
    """x and y of the places that have one of the recipe's `aim_at` labels."""


def draw_place(images: list[Labelled], rng: np.random.Generator) -> tuple[Labelled, np.ndarray | None]:
    """An image and, half of the time where any image has aims, one of those."""
    aimed = [image for image in images if isinstance(image, Aimed)]
    if not aimed or rng.random() < 0.5:
        return images[rng.integers(len(images))], None
    chances = np.sqrt([len(image.aims) for image in aimed])
    image = aimed[rng.choice(len(aimed), p=chances / chances.sum())]
    return image, rng.choice(image.aims)


def as_bytes(planes: np.ndarray) -> np.ndarray:
    return np.rint(planes * FULL).astype(np.uint8)


def random_view(
    shape: tuple[int, ...],
    side: int,
    rng: np.random.Generator,
    jitter: float = 0.2,
    toward: np.ndarray | None = None,
    zoom: float = 1.0,
) -> np.ndarray:
    """The affine map from an image to a square crop. An image that barely fills it turns by right angles."""
    size = np.array(shape[1::-1], float)
    scale = zoom * float(np.exp(rng.uniform(-jitter, jitter)))
    roomy = size.min() * scale > 1.5 * side
    angle = rng.uniform(0, 2 * np.pi) if roomy else rng.integers(4) * np.pi / 2
    if not roomy:
        scale = max(scale, min(side / size.min(), 1.2))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = scale * turn * [rng.choice([-1, 1]), 1]
    slack = np.maximum(size - side / scale, 0) / 2
    shift = rng.uniform(-slack, slack) if toward is None else np.clip(toward - (size - 1) / 2, -slack, slack)
    centre = (size - 1) / 2 + shift
    return np.column_stack([linear, (side - 1) / 2 - linear @ centre])


def warp_pixels(pixels: np.ndarray, view: np.ndarray, side: int) -> np.ndarray:
    return cv2.warpAffine(pixels, view, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def warp_labels(labels: np.ndarray, view: np.ndarray, side: int, stride: int) -> np.ndarray:
    """Labels at the centres of the output's pixels; 0 beyond the image."""
    return cv2.warpAffine(labels, to_output(view, stride), (side // stride,) * 2, flags=cv2.INTER_NEAREST)


def warp_planes(planes: np.ndarray, view: np.ndarray, side: int, stride: int) -> np.ndarray:
    """The same for smooth labels that are on the output's grid already."""
    onto = to_output(view, stride) @ [[stride, 0, (stride - 1) / 2], [0, stride, (stride - 1) / 2], [0, 0, 1]]
    return cv2.warpAffine(planes, onto, (side // stride,) * 2)


def to_output(view: np.ndarray, stride: int) -> np.ndarray:
    """The same map, onto the network's coarser output."""
    return (view - [0, 0, (stride - 1) / 2]) / stride


def crop_planes(
    draw: Callable[[], tuple[Labelled, np.ndarray | None]], recipe: Recipe, rng: np.random.Generator
) -> Labelled:
    """`draw` gives an image, and perhaps a point to aim at. Small images are laid side by side."""
    side, stride = recipe.crop_px, recipe.model.architecture.stride
    image, toward = draw()
    zoom = np.exp(rng.uniform(-1, 1) * recipe.scale_jitter)
    across = min(max(ceil(side / (zoom * min(image.pixels.shape[:2])) - 0.15), 1), 4)
    piece = ceil(side / across / stride) * stride
    pixels = np.empty((across, piece, across, piece, 3), np.uint8)
    planes = np.empty((across, piece // stride, across, piece // stride, image.labels.shape[2]), np.uint8)
    for y, x in np.ndindex(across, across):
        if y or x:
            image, toward = draw()
        view = random_view(image.pixels.shape, piece, rng, 0, toward, zoom)
        pixels[y, :, x] = warp_pixels(image.pixels, view, piece)
        planes[y, :, x] = np.atleast_3d(warp_planes(image.labels, view, piece, stride))
    pixels, planes = (one.reshape(across * one.shape[1], -1, one.shape[-1]) for one in (pixels, planes))
    return Labelled(pixels[:side, :side].copy(), planes[: side // stride, : side // stride])


def cutmix(crop: Labelled, other: Labelled, rng: np.random.Generator) -> Labelled:
    """Islands or strands of `other` in `crop`, which teach that tissue is not judged by its surroundings."""
    side, knots = len(crop.pixels), rng.integers(3, 8)
    noise = cv2.resize(
        rng.normal(size=(knots, knots)).astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC
    )
    depth = noise - 0.3 if rng.random() < 0.6 else rng.uniform(0.2, 0.5) - np.abs(noise)
    cover = cv2.GaussianBlur((depth > 0).astype(np.float32), (0, 0), 1.0)
    inside = cv2.resize(cover, crop.labels.shape[1::-1], interpolation=cv2.INTER_AREA) > 0.5
    return Labelled(
        cv2.blendLinear(other.pixels, crop.pixels, cover, 1 - cover),
        np.where(inside[..., None], other.labels, crop.labels),
    )
