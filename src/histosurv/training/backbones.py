"""One recipe, with another backbone in it."""

import json
from pathlib import Path
from typing import Any

from histosurv.errors import HistosurvError
from histosurv.models.card import TORCHVISION
from histosurv.models.networks.patch import DEFAULT_WEIGHTS
from histosurv.settings import merged
from histosurv.training.patch_setup import PUBLISHED_WEIGHTS, published_normalisation
from histosurv.training.recipe import Recipe, read_recipe


def with_backbone(recipe: str, backbone: str, changes: dict[str, Any]) -> Recipe:
    """`backbone` is NAME, NAME.WEIGHTS or a folder. What the recipe says of its own backbone is dropped."""
    base = read_recipe(recipe, changes)
    if base.model.task != "patches" or base.start:
        raise HistosurvError(f"`{recipe}` must be the recipe of a patch model, and have no `start`.")
    folder = Path(backbone).expanduser()
    if (folder / PUBLISHED_WEIGHTS).is_file():
        encoder, weights = _architecture_in(folder), {"pretrained": None, "encoder_from": str(folder)}
    else:
        encoder, _, tag = backbone.partition(".")
        if "/" in backbone:
            raise HistosurvError(
                f"{backbone} is no folder with a {PUBLISHED_WEIGHTS}, and no backbone's name."
            )
        weights = {"pretrained": tag or (DEFAULT_WEIGHTS if base.pretrained else None), "encoder_from": None}
    model = {
        "architecture": {"encoder": encoder, "stages": 4},
        "licence": "not stated",
        "commercial_use": None,
    }
    stated = published_normalisation(folder) if weights["encoder_from"] else {}
    own = {
        "model": model | _normalisation(encoder, weights["pretrained"]) | stated,
        "pretrained_credit": None,
        "tutor": None,
        "frozen": [pattern for pattern in base.frozen if pattern in ("encoder", "encoder.*")],
        "patches": {"train_on_validation": False},
    }
    return read_recipe(recipe, merged(merged(own, changes) if changes else own, weights))


def _architecture_in(folder: Path) -> str:
    try:
        return str(json.loads((folder / "config.json").read_bytes())["architecture"])
    except OSError, ValueError, LookupError, TypeError:
        raise HistosurvError(f"{folder} needs timm's config.json, which names the `architecture`.") from None


def _normalisation(encoder: str, tag: str | None) -> dict[str, list[float]]:
    """The one with which timm's weights were trained."""
    import timm

    name = encoder if tag in (None, DEFAULT_WEIGHTS) else f"{encoder}.{tag}"
    try:
        settings = None if encoder.startswith(TORCHVISION) else timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise HistosurvError(f"`{name}`: {error}") from None
    if settings is None:
        return {}
    return {key: [round(255 * value, 3) for value in getattr(settings, key)] for key in ("mean", "std")}
