"""The shipped region and cell networks: an encoder under a light feature-pyramid decoder."""

from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from histosurv.models.card import SLIM, TRANSFORMER_WINDOW_PX, Description
from histosurv.models.networks.base import Network, convolution


class _Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(convolution(channels, channels, 3), convolution(channels, channels, 3))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + super().forward(features)


class _Slim(nn.ModuleList):
    """An encoder with a sixth of a ResNet-18's arithmetic: it goes to stride 4 at once, and stays narrow."""

    def __init__(self, channels: list[int], blocks: int) -> None:
        steps = [
            convolution(3, channels[0], 8, 4),
            *(convolution(*pair, 3, 2) for pair in pairwise(channels)),
        ]
        super().__init__(
            nn.Sequential(down, *(_Residual(n) for _ in range(blocks if stage else 1)))
            for stage, (down, n) in enumerate(zip(steps, channels, strict=True))
        )

    def forward(self, image: torch.Tensor) -> list[torch.Tensor]:
        levels = [image]
        for stage in self:
            levels.append(stage(levels[-1]))
        return levels[1:]


class _Transformer(nn.Module):
    """A vision transformer on tokens of 8 px, whose blocks are resized to a pyramid (Li et al. 2022)."""

    def __init__(self, name: str, pretrained: bool, stages: int) -> None:
        import timm

        super().__init__()
        transformer: Any = timm.create_model(
            name,
            pretrained,
            patch_size=8,
            img_size=TRANSFORMER_WINDOW_PX,
            dynamic_img_size=True,
            num_classes=0,
        )
        self.transformer, depth, width = transformer, len(transformer.blocks), transformer.embed_dim
        self.taken = [depth // 4 - 1, 2 * depth // 3 - 1, depth - 1]
        self.channels = [width // 4, 2 * width, width, width][:stages]

    def forward(self, image: torch.Tensor) -> list[torch.Tensor]:
        early, middle, last = self.transformer.forward_intermediates(
            image, self.taken, norm=True, intermediates_only=True
        )
        pooled = [functional.avg_pool2d(last, side) for side in (2, 4)[: len(self.channels) - 2]]
        return [functional.pixel_shuffle(early, 2), torch.cat([middle, last], 1), *pooled]


class Pyramid(Network):
    def __init__(self, model: Description, pretrained: str | None) -> None:
        super().__init__(model)
        shape = model.architecture
        name = f"{shape.encoder}.{pretrained}" if pretrained else shape.encoder
        if shape.encoder == SLIM:
            channels = shape.channels or [32 * (stage + 1) for stage in range(shape.stages)]
            self.encoder = _Slim(channels, shape.blocks or 1)
        elif shape.is_transformer:
            self.encoder = _Transformer(name, bool(pretrained), shape.stages)
            channels = self.encoder.channels
        else:
            import timm

            self.encoder = timm.create_model(
                name,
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
