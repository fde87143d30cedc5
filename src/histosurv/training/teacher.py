"""Distillation: what a trained model says of the images that another model is learning from."""

from itertools import product
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional

from histosurv.errors import HistosurvError
from histosurv.models.card import TRANSFORMER_WINDOW_PX, Description, read_card
from histosurv.models.network import load_network

# Softening shows which classes the teacher finds alike, where it is sure of its answer.
_TEMPERATURE = 2.0
_WINDOW_STEP_PX = 192
_WINDOWS_AT_ONCE = 32


class Teacher:
    def __init__(self, folder: Path, student: Description, device: str = "cpu") -> None:
        self.card, self.device = read_card(folder), device
        if _view_of(student) != _view_of(self.card):
            raise HistosurvError(
                f"The teacher `{self.card.name}` must have the task, classes, scale and "
                f"{'patch size' if student.task == 'patches' else 'stride'} of its student."
            )
        self.network = load_network(folder, self.card)
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def map_logits(self, pixels: np.ndarray) -> np.ndarray:
        """(height / stride, width / stride, channels) for a whole image, in its own colours.

        The student sees it faded, blurred and in other stains, and so learns that these change nothing.
        """
        stride, side = self.card.architecture.stride, TRANSFORMER_WINDOW_PX
        below, right = (max(side - length, -length % stride) for length in pixels.shape[:2])
        image = torch.as_tensor(cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REFLECT))
        image = image.to(self.device)
        logits = (self._in_windows(image) + self._in_windows(image.flip(0, 1)).flip(0, 1)) / 2
        return logits[: len(pixels) // stride, : pixels.shape[1] // stride].cpu().numpy()

    def _in_windows(self, image: torch.Tensor) -> torch.Tensor:
        """Overlapping windows, each of which counts most at its middle."""
        stride, side = self.card.architecture.stride, TRANSFORMER_WINDOW_PX
        starts = ([*range(0, length - side, _WINDOW_STEP_PX), length - side] for length in image.shape[:2])
        corners = list(product(*starts))
        taper = torch.hann_window(side // stride + 2, False, device=self.device)[1:-1]
        weight = torch.outer(taper, taper)[..., None]
        total = weight.new_zeros((len(image) // stride, image.shape[1] // stride, self.card.channels))
        weights = torch.zeros_like(total[..., :1])
        for first in range(0, len(corners), _WINDOWS_AT_ONCE):
            some = corners[first : first + _WINDOWS_AT_ONCE]
            with torch.autocast("cuda", torch.float16, enabled=self.device == "cuda"):
                logits = self.network(torch.stack([image[y : y + side, x : x + side] for y, x in some]))
            for (y, x), window in zip(some, logits.movedim(1, -1), strict=True):
                place = np.s_[y // stride : (y + side) // stride, x // stride : (x + side) // stride]
                total[place] += weight * window
                weights[place] += weight
        return total / weights

    def disagreement(self, logits: torch.Tensor, patches: torch.Tensor) -> torch.Tensor:
        """For patch models: the mean Kullback–Leibler divergence of a student's logits."""
        if patches.shape[1] != self.card.input_px:
            planes = patches.permute(0, 3, 1, 2).float()
            patches = functional.interpolate(planes, self.card.input_px, mode="bicubic").permute(0, 2, 3, 1)
        with torch.no_grad():
            wanted = self.network(patches)
        ours, theirs = ((one.float() / _TEMPERATURE).log_softmax(-1) for one in (logits, wanted))
        return _TEMPERATURE**2 * (theirs.exp() * (theirs - ours)).sum(-1).mean()


def settle_labels(logits: np.ndarray, allowed: np.ndarray, teacher_weight: float) -> np.ndarray:
    """Class probabilities: the teacher's among the allowed classes, blended with its own unbound ones."""
    odds = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -30))
    bound = np.where(allowed.any(axis=-1, keepdims=True), odds * allowed, odds)
    bound, free = (one / one.sum(axis=-1, keepdims=True) for one in (bound, odds))
    return bound + teacher_weight * (free - bound)


def _view_of(model: Description) -> tuple[object, ...]:
    grid = model.patch_px if model.task == "patches" else model.architecture.stride
    return model.task, model.classes, model.mpp, grid
