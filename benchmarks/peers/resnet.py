"""The one network that every tool runs: ImageNet's ResNet-18 under a linear head.

The head names the commonest nucleus of a patch. It is fitted only so that its answers vary over the tissue as
a real model's do; it is no model for use.
"""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image

from histosurv.models.card import CARD, INT8, WEIGHTS, Card, write_card

if TYPE_CHECKING:
    import torch

TORCHSCRIPT = "torchscript.pt"
PATCH_PX = 224
_CALIBRATION_PATCHES = 64
_CARD = Card(
    name="resnet18",
    task="patches",
    mpp=0.5,
    patch_px=PATCH_PX,
    classes=["lymphocyte", "stromal", "tumor"],
    roles={"lymphocyte": "immune", "stromal": "stroma", "tumor": "tumor"},
)


def ensure_model(folder: Path, data: Path) -> Path:
    """A histosurv model folder, with the same weights as TorchScript beside it. Made once."""
    if (folder / CARD).is_file():
        return folder
    import torch
    from safetensors.torch import save_file

    from histosurv.models.network import build_network
    from histosurv.training.quantize import write_int8

    folder.mkdir(parents=True, exist_ok=True)
    patches, labels = _labelled_patches(data / "data" / "labelled" / "brca-m2c")
    network = build_network(_CARD, "tv_in1k").eval().requires_grad_(False)
    embeddings = torch.cat([network.embed(batch) for batch in torch.tensor(patches).split(8)])
    network.head.load_state_dict(_fit_head(embeddings, labels))
    save_file(network.state_dict(), folder / WEIGHTS)
    write_int8(network, _CARD, [patches[:_CALIBRATION_PATCHES]], folder / INT8)
    # On a CPU, frozen channels-last is as fast as `optimize_for_inference`, which is WSInfer's `speedup`.
    plain = torch.nn.Sequential(network.encoder, network.head).eval().to(memory_format=torch.channels_last)
    with warnings.catch_warnings(
        action="ignore"
    ):  # TorchScript is deprecated, but WSInfer takes nothing else
        traced = torch.jit.trace(plain, torch.zeros(2, 3, PATCH_PX, PATCH_PX))
        torch.jit.freeze(traced).save(folder / TORCHSCRIPT)
    write_card(folder, _CARD)
    return folder


def _labelled_patches(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The corner of each training image, and the index of its commonest class."""
    index, points = pd.read_csv(folder / "index.csv"), pd.read_csv(folder / "points.csv")
    points = points[points["image"].isin(index.loc[index["split"] == "train", "image"])]
    points = points[(points["x"] < PATCH_PX) & (points["y"] < PATCH_PX)]
    counts = pd.crosstab(points["image"], points["class"])[_CARD.classes]
    patches = [np.asarray(Image.open(folder / name))[:PATCH_PX, :PATCH_PX] for name in counts.index]
    return np.stack(patches), counts.to_numpy().argmax(axis=1)


def _fit_head(embeddings: torch.Tensor, labels: np.ndarray) -> dict[str, torch.Tensor]:
    """Ridge regression in closed form, which needs no scikit-learn on a bare GPU machine."""
    import torch

    mean = embeddings.mean(0)
    centred = embeddings - mean
    targets = 8 * torch.eye(len(_CARD.classes))[labels]
    gram = centred @ centred.T
    ridge = gram.diagonal().mean() * torch.eye(len(gram))
    weight = torch.linalg.solve(gram + ridge, targets - targets.mean(0)).T @ centred
    return {"weight": weight, "bias": targets.mean(0) - weight @ mean}
