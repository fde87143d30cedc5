"""A trained model's opinion of the very crops that another model is learning from."""

from pathlib import Path

import torch
from torch.nn import functional

from histosurv.errors import HistosurvError
from histosurv.models.card import Description, read_card
from histosurv.models.network import load_network

# Softening shows which classes the teacher finds alike, where it is sure of its answer.
_TEMPERATURE = 2.0


class Teacher:
    def __init__(self, folder: Path, pupil: Description) -> None:
        self.card = read_card(folder)
        if _view_of(pupil) != _view_of(self.card):
            raise HistosurvError(
                f"The teacher `{self.card.name}` must have the task, classes, scale and "
                f"{'patch size' if pupil.task == 'patches' else 'stride'} of its pupil."
            )
        self.network = load_network(folder, self.card)
        self.device: torch.device | None = None

    @torch.no_grad()
    def logits(self, pixels: torch.Tensor) -> torch.Tensor:
        """With the classes last, and in float32."""
        if self.device != pixels.device:
            self.device = pixels.device
            self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if self.card.task == "patches" and pixels.shape[1] != self.card.input_px:
            planes = pixels.permute(0, 3, 1, 2).float()
            pixels = functional.interpolate(planes, self.card.input_px, mode="bicubic").permute(0, 2, 3, 1)
        return self.network(pixels).float().movedim(1, -1)

    def disagreement(self, logits: torch.Tensor, pixels: torch.Tensor) -> torch.Tensor:
        """The mean Kullback–Leibler divergence of a pupil's logits, which have the classes last."""
        ours, theirs = ((one / _TEMPERATURE).log_softmax(-1) for one in (logits.float(), self.logits(pixels)))
        return _TEMPERATURE**2 * (theirs.exp() * (theirs - ours)).sum(-1).mean()


def _view_of(model: Description) -> tuple[object, ...]:
    grid = model.patch_px if model.task == "patches" else model.architecture.stride
    return model.task, model.classes, model.mpp, grid
