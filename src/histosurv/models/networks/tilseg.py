"""TILSeg-MobileViT's decoder: transposed and depthwise-separable convolutions, and attention gates."""

from collections.abc import Sequence

import torch
from torch import nn

from histosurv.models.networks.base import convolution


def decoder_widths(finest: int) -> list[int]:
    """The channels of five stages, from stride 16 to stride 1."""
    return [finest << stage for stage in reversed(range(5))]


class AttentionGate(nn.Module):
    """Dims each pixel of a skip as far as the decoder finds it of no use (Oktay et al. 2018)."""

    def __init__(self, guides: int, skips: int) -> None:
        super().__init__()
        self.attend = nn.Sequential(
            convolution(guides + skips, skips // 2, 1), nn.Conv2d(skips // 2, 1, 1), nn.Sigmoid()
        )

    def forward(self, guide: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        return skip * self.attend(torch.cat([guide, skip], dim=1))


class _Stage(nn.Module):
    def __init__(self, inputs: int, skips: int, outputs: int) -> None:
        super().__init__()
        self.enlarge = nn.ConvTranspose2d(inputs, outputs, 3, stride=2, padding=1, output_padding=1)
        self.gate = AttentionGate(outputs, skips) if skips else None
        joined = outputs + skips
        self.depthwise = nn.Conv2d(joined, joined, 3, padding=1, groups=joined, bias=False)
        self.pointwise = convolution(joined, outputs, 1)

    def forward(self, coarse: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        features = self.enlarge(coarse)
        if self.gate is not None:
            features = torch.cat([features, self.gate(features, skip)], dim=1)
        return self.pointwise(self.depthwise(features))


class TilsegDecoder(nn.Module):
    def __init__(self, channels: Sequence[int], width: int) -> None:
        """`channels` are the encoder's at strides 2 to 32."""
        super().__init__()
        deepest, *skips = reversed(channels)
        widths = decoder_widths(width)
        self.blocks = nn.ModuleList(map(_Stage, [deepest, *widths[:-1]], [*skips, 0], widths, strict=True))

    def forward(self, levels: Sequence[torch.Tensor]) -> torch.Tensor:
        """`levels` start with the image, which is no skip."""
        features, *skips = reversed(levels)
        for block, skip in zip(self.blocks, skips, strict=True):
            features = block(features, skip)
        return features
