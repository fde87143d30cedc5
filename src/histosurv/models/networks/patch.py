"""Patch networks: any timm or torchvision backbone under a light head."""

from collections.abc import Mapping
from difflib import get_close_matches

import torch
from torch import nn

from histosurv.errors import HistosurvError
from histosurv.models.card import TORCHVISION, Description
from histosurv.models.networks.base import Network

DEFAULT_WEIGHTS = "default"


class Classifier(Network):
    head: nn.Module

    def __init__(self, model: Description, pretrained: str | None) -> None:
        super().__init__(model)
        torchvision = model.architecture.encoder.startswith(TORCHVISION)
        self.encoder = (_from_torchvision if torchvision else _from_timm)(model, pretrained)
        self.width = self._measure_width(model)
        self.head = nn.Linear(self.width, len(model.classes))

    def _measure_width(self, model: Description) -> int:
        blank = torch.zeros((1, model.input_px, model.input_px, 3), dtype=torch.uint8)
        self.encoder.eval()
        try:
            with torch.no_grad():
                return self.encode(blank).shape[1]
        except (RuntimeError, AssertionError) as error:
            raise HistosurvError(
                f"`{model.architecture.encoder}` cannot take an `input_px` of {model.input_px}: {error}"
            ) from error
        finally:
            self.encoder.train()

    def encode(self, pixels: torch.Tensor) -> torch.Tensor:
        features = self.encoder(self.normalise(pixels))
        # An encoder that was cut short gives its last map, not a vector.
        return features[0].mean((2, 3)) if isinstance(features, list) else features

    def embed(self, pixels: torch.Tensor) -> torch.Tensor:
        """(batch, width): all that the head sees."""
        return self.encode(pixels)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.head(self.embed(pixels))


class WithEmbedding(nn.Module):
    """A patch network's logits and its embedding, side by side."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        embedding = self.network.embed(pixels)  # type: ignore[operator]
        logits = (
            self.network.head(embedding) if isinstance(self.network, Classifier) else self.network(pixels)
        )
        return torch.cat([logits, embedding], 1)


def build_classifier(model: Description, pretrained: str | None) -> Network:
    match model.architecture.kind:
        case "fusion":
            from histosurv.models.networks.fusion import build_fusion

            return build_fusion(model, pretrained)
        case "hybrid":
            from histosurv.models.networks.patch_hybrid import Hybrid

            return Hybrid(model, pretrained)
        case "supplied":
            raise HistosurvError(
                f"{model.architecture.file} is run as it was supplied, and cannot be trained."
            )
    return Classifier(model, pretrained)


def _unknown(name: str, known: list[str], library: str) -> HistosurvError:
    near = get_close_matches(name, known, n=3)
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    return HistosurvError(f"{library} has no backbone called `{name}`.{hint}")


def _from_timm(model: Description, pretrained: str | None) -> nn.Module:
    import timm

    shape = model.architecture
    if not timm.is_model(shape.encoder):
        raise _unknown(shape.encoder, timm.list_models(), "timm")
    options: dict[str, object] = {"num_classes": 0}
    if shape.stages < 4:
        options = {"features_only": True, "out_indices": (shape.stages - 5,)}
    settings = timm.models.get_pretrained_cfg(shape.encoder)
    if settings and settings.fixed_input_size and settings.input_size[1] != model.input_px:
        options["img_size"] = model.input_px
    name = shape.encoder if pretrained in (None, DEFAULT_WEIGHTS) else f"{shape.encoder}.{pretrained}"
    try:
        encoder = timm.create_model(name, pretrained=bool(pretrained), **options)  # type: ignore[arg-type]
    except (TypeError, AssertionError, IndexError) as error:
        raise HistosurvError(
            f"`{name}` cannot have {shape.stages} `stages` with an `input_px` of {model.input_px}: {error}"
        ) from error
    if shape.stages < 4 and getattr(encoder, "output_fmt", "NCHW") != "NCHW":
        raise HistosurvError(f"`{shape.encoder}` cannot be cut short. Set `stages` to 4.")
    return encoder


def _from_torchvision(model: Description, pretrained: str | None) -> nn.Module:
    from torchvision import models

    name = model.architecture.encoder.removeprefix(TORCHVISION)
    if name not in models.list_models(models):
        raise _unknown(name, models.list_models(models), "torchvision")
    if model.architecture.stages < 4:
        raise HistosurvError("Only timm's backbones can be cut short. Set `stages` to 4.")
    inception = {"aux_logits": False, "transform_input": True, "init_weights": False}
    encoder = models.get_model(name, **(inception if name in ("googlenet", "inception_v3") else {}))
    if pretrained:
        try:
            weights = models.get_model_weights(name)[pretrained.upper()]
        except KeyError:
            raise HistosurvError(f"torchvision has no weights `{pretrained}` for {name}.") from None
        load_backbone(encoder, weights.get_state_dict(weights_only=True))
    last = [path for path, layer in encoder.named_modules() if isinstance(layer, nn.Linear)][-1:]
    for path in last:
        encoder.set_submodule(path, nn.Identity())
    return encoder


def load_backbone(encoder: nn.Module, weights: Mapping[str, torch.Tensor]) -> None:
    """Published weights hold more than an encoder needs, such as ImageNet's head, but only whole layers."""
    own = encoder.state_dict()
    # timm flattens the names of an encoder that was cut short: `stages.0` becomes `stages_0`.
    flat = {name.replace(".", "_", 1): tensor for name, tensor in weights.items()}
    found = {name: weights.get(name, flat.get(name)) for name in own}
    if missing := [name for name, one in found.items() if one is None and "num_batches" not in name]:
        raise HistosurvError(
            f"The weights lack {len(missing)} of the backbone's, such as `{missing[0]}`. "
            "Is `model.architecture.encoder` the network that they are for?"
        )
    layers = {".".join(name.split(".")[:2]) for name in own}
    if spare := [
        name for name in weights.keys() - own if "." not in name or ".".join(name.split(".")[:2]) in layers
    ]:
        raise HistosurvError(
            f"The backbone has no place for {len(spare)} of the weights, such as `{min(spare)}`. "
            "They are for a variant of it, which histosurv cannot build."
        )
    encoder.load_state_dict({name: one for name, one in found.items() if one is not None}, strict=False)
