"""What all networks share."""

import torch
from torch import nn

from histosurv.models.card import Description


class Network(nn.Module):
    """RGB bytes (batch, height, width, 3) in, logits out.

    A region or cell network gives (batch, channels, height / stride, width / stride); a patch network gives
    (batch, classes). The part that may be pretrained is called `encoder`.
    """

    encoder: nn.Module

    def __init__(self, model: Description) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(model.mean), persistent=False)
        self.register_buffer("std", torch.tensor(model.std), persistent=False)

    def normalise(self, pixels: torch.Tensor) -> torch.Tensor:
        """To (batch, 3, height, width)."""
        mean, std = self.get_buffer("mean"), self.get_buffer("std")
        return ((pixels.to(mean.dtype) - mean) / std).permute(0, 3, 1, 2)


def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """With batch norm and ReLU. The output is the input's size divided by `stride`."""
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - stride + 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
