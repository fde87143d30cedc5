"""The shipped region and cell networks: an encoder under a light feature-pyramid decoder."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from histosurv.models.card import SLIM, Description
from histosurv.models.networks.base import Network, convolution


class _Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(convolution(channels, channels, 3), convolution(channels, channels, 3))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + super().forward(features)


class _Slim(nn.ModuleList):
    """An encoder with a sixth of a ResNet-18's arithmetic: it goes to stride 4 at once, and stays narrow."""

    def __init__(self, channels: list[int]) -> None:
        steps = [
            convolution(3, channels[0], 8, 4),
            *(convolution(*pair, 3, 2) for pair in pairwise(channels)),
        ]
        super().__init__(nn.Sequential(down, _Residual(n)) for down, n in zip(steps, channels, strict=True))

    def forward(self, image: torch.Tensor) -> list[torch.Tensor]:
        levels = [image]
        for stage in self:
            levels.append(stage(levels[-1]))
        return levels[1:]


class Pyramid(Network):
    def __init__(self, model: Description, pretrained: str | None) -> None:
        super().__init__(model)
        shape = model.architecture
        if shape.encoder == SLIM:
            channels = [32 * (stage + 1) for stage in range(shape.stages)]
            self.encoder = _Slim(channels)
        else:
            import timm

            self.encoder = timm.create_model(
                f"{shape.encoder}.{pretrained}" if pretrained else shape.encoder,
                pretrained=bool(pretrained),
                features_only=True,
                # Counted from stride 32, as some encoders begin at stride 2 and some at 4.
                out_indices=tuple(range(-4, shape.stages - 4)),
            )
            channels = self.encoder.feature_info.channels()  # type: ignore[union-attr, operator]
            if shape.blocks:
                self._shorten(shape.blocks)
        # The finest level has the most pixels, so it gets half the channels.
        widths = [shape.width // 2] + [shape.width] * (shape.stages - 1)
        self.lateral = nn.ModuleList(convolution(c, w, 1) for c, w in zip(channels, widths, strict=True))
        self.reduce = nn.ModuleList(convolution(coarse, fine, 3) for fine, coarse in pairwise(widths))
        self.finish = convolution(widths[0], widths[0], 3)
        self.subpixels = 4 // shape.stride
        self.head = nn.Conv2d(widths[0], model.channels * self.subpixels**2, 1)

    def _shorten(self, blocks: int) -> None:
        """Keep the first blocks of each stage. It can still start from the weights of the whole network."""
        dropped: list[str] = []
        for name, stage in self.encoder.named_children():
            if isinstance(stage, nn.Sequential) and name.startswith("layer"):
                dropped += [f"encoder.{name}.{number}." for number in range(blocks, len(stage))]
                del stage[blocks:]

        def leave_out(_: nn.Module, weights: dict[str, torch.Tensor], *__: object) -> None:
            for key in [key for key in weights if key.startswith(tuple(dropped))]:
                del weights[key]

        self.register_load_state_dict_pre_hook(leave_out)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        features = self.encoder(self.normalise(pixels))
        levels = [lateral(level) for lateral, level in zip(self.lateral, features, strict=True)]
        merged = levels.pop()
        for reduce in reversed(self.reduce):
            merged = functional.interpolate(reduce(merged), scale_factor=2.0) + levels.pop()
        logits = self.head(self.finish(merged))
        return functional.pixel_shuffle(logits, self.subpixels) if self.subpixels > 1 else logits
