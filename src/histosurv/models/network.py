"""The network of region and cell models."""

from pathlib import Path

import timm
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from histosurv.models.card import WEIGHTS, Description


def _block(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Network(nn.Module):
    """RGB bytes (batch, height, width, 3) in; logits (batch, channels, height, width) / stride out."""

    def __init__(self, model: Description, pretrained: str | None = None) -> None:
        super().__init__()
        shape = model.architecture
        self.mean, self.std = model.mean, model.std
        self.encoder = timm.create_model(
            f"{shape.encoder}.{pretrained}" if pretrained else shape.encoder,
            pretrained=bool(pretrained),
            features_only=True,
            out_indices=tuple(range(1, shape.stages + 1)),
        )
        channels = self.encoder.feature_info.channels()  # type: ignore[union-attr, operator]
        # The finest level has the most pixels, so it gets half the channels.
        widths = [shape.width // 2] + [shape.width] * (shape.stages - 1)
        self.lateral = nn.ModuleList(_block(c, w, 1) for c, w in zip(channels, widths, strict=True))
        self.reduce = nn.ModuleList(_block(widths[i + 1], widths[i], 3) for i in range(shape.stages - 1))
        self.finish = _block(widths[0], widths[0], 3)
        self.subpixels = 4 // shape.stride
        self.head = nn.Conv2d(widths[0], model.channels * self.subpixels**2, 1)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        image = ((pixels.to(self.head.weight.dtype) - self.mean) / self.std).permute(0, 3, 1, 2)
        levels = [lateral(level) for lateral, level in zip(self.lateral, self.encoder(image), strict=True)]
        merged = levels.pop()
        for reduce in reversed(self.reduce):
            merged = functional.interpolate(reduce(merged), scale_factor=2.0) + levels.pop()
        logits = self.head(self.finish(merged))
        return functional.pixel_shuffle(logits, self.subpixels) if self.subpixels > 1 else logits


def load_network(folder: Path, model: Description) -> Network:
    network = Network(model)
    network.load_state_dict(load_file(folder / WEIGHTS))
    return network.eval()
