"""Learning regions from masks, whole-patch labels or points, where a label may allow several classes."""

from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree

from histosurv.errors import HistosurvError
from histosurv.models.networks.base import Network
from histosurv.models.resample import resample
from histosurv.training.crops import Labelled, random_view, warp_labels, warp_pixels
from histosurv.training.dataset import Dataset, Example
from histosurv.training.recipe import Recipe
from histosurv.training.teacher import Teacher

_NUCLEUS_REACH_UM = 14.0
_NO_NUCLEUS_UM = 20.0
_GLASS_WIDTH_UM = 20.0
_GLASS_LEVEL = 215


class RegionTask:
    """Each pixel's label is a code: 0 for none, else an index into `options`, the classes that it allows."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self._areas: dict[int, np.ndarray] = {}
        self.teacher = Teacher(Path(recipe.teacher), recipe.model) if recipe.teacher else None
        classes = recipe.model.classes
        self.options = [[], *([name] for name in classes), *recipe.labels.values()]
        self.allows = torch.tensor(
            [[name in option or not option for name in classes] for option in self.options]
        )
        self.likeliest = torch.tensor([classes.index(option[0]) if option else 0 for option in self.options])

    def _code(self, label: str) -> int:
        return self.options.index(self.recipe.allowed(label))

    def prepare(self, example: Example, dataset: Dataset) -> Labelled:
        pixels = resample(example.read_pixels(), example.mpp / self.recipe.model.mpp)
        if example.mask:
            mask = cv2.resize(example.read_mask(), pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            if unknown := set(np.unique(mask).tolist()) - set(dataset.mask_labels) - {0}:
                raise HistosurvError(f"{example.mask} has the value {min(unknown)}, which classes.csv lacks.")
            codes: np.ndarray = np.zeros(mask.shape, np.uint8)
            for value, label in dataset.mask_labels.items():
                codes[mask == value] = self._code(label)
        elif example.label:
            codes = np.full(pixels.shape[:2], self._code(example.label), np.uint8)
        elif example.points is not None:
            codes = self._spread_points(example, pixels.shape[:2])
        else:
            raise HistosurvError(f"{example.image} has no mask, label or points.")
        return Labelled(pixels, self._mark_glass(pixels, codes))

    def _spread_points(self, example: Example, shape: tuple[int, ...]) -> np.ndarray:
        """Tissue takes the class on which the nearest three nuclei agree. Far from any, it is no tumour."""
        assert example.points is not None
        known = np.array([*(self._code(label) for label in example.points["class"]), 0], np.uint8)
        tree = KDTree(example.points[["x", "y"]].to_numpy() * example.mpp)
        grid = np.indices(shape)[::-1].transpose(1, 2, 0) * self.recipe.model.mpp
        distance, nearest = tree.query(grid, k=3)
        codes = known[nearest]
        agreed = (codes == codes[..., :1]).all(axis=-1) & (distance[..., 0] < _NUCLEUS_REACH_UM)
        bare = self._code("not_tumor") if "not_tumor" in self.recipe.labels else 0
        return np.where(distance[..., 0] > _NO_NUCLEUS_UM, bare, codes[..., 0] * agreed).astype(np.uint8)

    def _mark_glass(self, pixels: np.ndarray, codes: np.ndarray) -> np.ndarray:
        glass_class = self.recipe.glass_class
        if glass_class is None:
            return codes
        width = round(_GLASS_WIDTH_UM / self.recipe.model.mpp) | 1
        bright = (pixels.min(axis=2) >= _GLASS_LEVEL).astype(np.uint8)
        glass = cv2.morphologyEx(
            bright, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
        )
        may_be = np.array([glass_class in option for option in self.options])
        return np.where((glass > 0) & may_be[codes], self._code(glass_class), codes).astype(np.uint8)

    def require_contrast(self, images: list[Labelled]) -> None:
        """Labels that all allow one class would teach that everything is that class."""
        codes = np.unique(np.concatenate([np.unique(image.labels) for image in images]))
        classes = [
            name for name in self.recipe.model.classes if all(name in self.options[c] for c in codes if c)
        ]
        if classes:
            raise HistosurvError(
                f"The training labels show nothing that is not `{classes[0]}`. Outline at least two kinds of "
                "tissue, such as tumour and stroma."
            )

    def _draw_place(
        self, images: list[Labelled], rng: np.random.Generator
    ) -> tuple[Labelled, np.ndarray | None]:
        if not self.recipe.even_labels:
            return images[rng.integers(len(images))], None
        if id(images) not in self._areas:
            self._areas[id(images)] = np.array(
                [np.bincount(i.labels.ravel(), minlength=len(self.options)) for i in images]
            )
        areas = self._areas[id(images)]
        codes = np.flatnonzero(areas[:, 1:].any(axis=0)) + 1
        if not len(codes):
            return images[rng.integers(len(images))], None
        # Glass marks itself, and needs little teaching.
        glass = np.array([self.options[code] == [self.recipe.glass_class] for code in codes])
        chances = np.where(glass, 0.25, 1)
        code = rng.choice(codes, p=chances / chances.sum())
        image = images[rng.choice(len(images), p=np.sqrt(areas[:, code]) / np.sqrt(areas[:, code]).sum())]
        row, column = divmod(rng.choice(np.flatnonzero(image.labels == code)), image.labels.shape[1])
        return image, np.array([column, row])

    def crop(self, images: list[Labelled], rng: np.random.Generator) -> Labelled:
        """Images much smaller than a crop are laid side by side to fill it."""
        side, stride = self.recipe.crop_px, self.recipe.model.architecture.stride
        image, toward = self._draw_place(images, rng)
        across = max(round(side / min(image.pixels.shape[:2])), 1)
        piece = -(-side // across // stride) * stride
        pixels = np.empty((across * piece, across * piece, 3), np.uint8)
        codes = np.empty((across * piece // stride,) * 2, np.uint8)
        for y, x in np.ndindex(across, across):
            view = random_view(image.pixels.shape, piece, rng, self.recipe.scale_jitter, toward)
            pixels[y * piece : (y + 1) * piece, x * piece : (x + 1) * piece] = warp_pixels(
                image.pixels, view, piece
            )
            step = piece // stride
            codes[y * step : (y + 1) * step, x * step : (x + 1) * step] = warp_labels(
                image.labels, view, piece, stride
            )
            image, toward = self._draw_place(images, rng)
        return Labelled(pixels[:side, :side].copy(), codes[: side // stride, : side // stride])

    def loss(self, network: Network, pixels: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        logits, codes = network(pixels).permute(0, 2, 3, 1), labels.long()
        log_p = logits.log_softmax(-1)
        allowed = log_p.masked_fill(~self.allows.to(codes.device)[codes], -torch.inf).logsumexp(-1)
        likeliest = log_p.gather(-1, self.likeliest.to(codes.device)[codes][..., None])[..., 0]
        per_pixel = -allowed - self.recipe.likeliest_weight * (likeliest - allowed)
        labelled = codes > 0
        loss = (per_pixel * labelled).sum() / (labelled.sum() + 1)
        if not self.teacher:
            return loss
        return torch.lerp(loss, self.teacher.disagreement(logits, pixels), self.recipe.teacher_weight)
