"""SimCLR and SwAV: an encoder learns, without labels, to know two views of one field for the same."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
import torch
from pydantic import Field, ValidationError
from torch import nn

from histosurv.errors import HistosurvError
from histosurv.extras import import_extra
from histosurv.models.card import SLIM, Description
from histosurv.models.device import find_device
from histosurv.models.networks.patch import Classifier
from histosurv.models.resample import resample
from histosurv.settings import explain, merged
from histosurv.training.augment import augment
from histosurv.training.credits import new_card
from histosurv.training.curves import write_curves
from histosurv.training.dataset import Dataset, Example
from histosurv.training.fit import OnStep, fit
from histosurv.training.new_folder import require_new
from histosurv.training.pretrained_encoder import EncoderCard, write_encoder_card
from histosurv.training.recipe import Recipe
from histosurv.training.train import first_network, write_weights
from histosurv.training.workshop import workshop

# The shares of a field's area that a large and a small view cover.
_LARGE, _SMALL = (0.2, 1.0), (0.05, 0.2)
_GREY_SHARE = 0.2
_VALIDATION_BATCHES = 2
_KEPT_BYTES = 2**30
_DEFAULTS = {"steps": 20_000, "batch": 128, "crop_px": 224, "learning_rate": 3e-4, "decay": "cosine"}


class Pretraining(Recipe):
    """`model` is that of the recipe which the encoder is for."""

    pretext: Literal["simclr", "swav"]
    field_px: int = Field(default=256, ge=32)
    """The side of the square from which a field's views are cut."""
    small_views: int = Field(default=6, ge=0)
    """SwAV's small views of each field, beside the two of `crop_px`."""
    small_px: int = Field(default=96, gt=0, multiple_of=32)
    prototypes: int = Field(default=256, gt=1)
    temperature: float = Field(default=0.1, gt=0)


def plan_pretraining(pretext: str, recipe: Recipe, changes: dict[str, Any]) -> Pretraining:
    kept = recipe.model_dump(include={"model", "pretrained", "pretrained_credit", "sources"})
    values = kept | _DEFAULTS | {"pretext": pretext}
    try:
        plan = Pretraining.model_validate(merged(values, changes) if changes else values)
    except ValidationError as error:
        raise HistosurvError(f"The pretraining's settings:\n{explain(error)}") from None
    if plan.model.architecture.encoder == SLIM or plan.model.architecture.kind in ("fusion", "supplied"):
        raise HistosurvError("Only a recipe with one encoder from timm or torchvision can be pretrained for.")
    if plan.start or plan.teacher or plan.encoder_from:
        raise HistosurvError("Pretraining starts from `pretrained`, or at random.")
    # It never stops early, but keeps the weights of the lowest validation loss.
    return plan if plan.patience else plan.model_copy(update={"patience": plan.checks + 1})


class _Prototypes(nn.Module):
    def __init__(self, prototypes: Any) -> None:
        super().__init__()
        self.prototypes = prototypes

    def forward(self, embeddings: torch.Tensor) -> torch.Tensor:
        self.prototypes.normalize()
        return self.prototypes(nn.functional.normalize(embeddings))


def pretext_network(plan: Pretraining) -> Classifier:
    """The whole backbone, so that any cut of it can be taken later, under lightly's head."""
    heads = import_extra("lightly.models.modules.heads", "papers")
    backbone = Description.model_validate(
        plan.model.model_dump(include={"mpp", "mean", "std"})
        | {"task": "patches", "classes": ["same", "other"], "patch_px": plan.crop_px}
        | {"architecture": {"encoder": plan.model.architecture.encoder}}
    )
    network = first_network(plan.model_copy(update={"model": backbone}))
    assert isinstance(network, Classifier)
    if plan.pretext == "simclr":
        network.head = heads.SimCLRProjectionHead(network.width, 512, 128)
        return network
    prototypes = _Prototypes(heads.SwaVPrototypes(128, plan.prototypes))
    network.head = nn.Sequential(heads.SwaVProjectionHead(network.width, 512, 128), prototypes)
    try:
        network.eval().encode(torch.zeros((1, *[plan.small_px if plan.small_views else plan.crop_px] * 2, 3)))
    except RuntimeError, AssertionError:
        raise HistosurvError("This encoder takes one size of input only. Set `small_views=0`.") from None
    return network


class Views:
    """A batch is two large views of each field, and for SwAV the small ones: (view, field, side, side, 3)."""

    def __init__(self, plan: Pretraining, datasets: Sequence[Dataset]) -> None:
        self.plan = plan
        self.train, self.held_out = (
            [one for d in datasets for one in d.splits[s]] for s in ("train", "validation")
        )
        if len(self.train) < 2:
            raise HistosurvError("Pretraining needs two images or fields at least, outside any `test` split.")
        losses = import_extra("lightly.loss", "papers")
        self.criterion = (losses.NTXentLoss if plan.pretext == "simclr" else losses.SwaVLoss)(
            plan.temperature
        )
        self.small_views = plan.small_views if plan.pretext == "swav" else 0
        self.kept: dict[int, np.ndarray] = {}
        self.room = _KEPT_BYTES

    def _pixels(self, example: Example) -> np.ndarray:
        if (pixels := self.kept.get(id(example))) is None:
            pixels = resample(example.read_pixels(), example.mpp / self.plan.model.mpp)
            if pixels.nbytes <= self.room:
                self.kept[id(example)], self.room = pixels, self.room - pixels.nbytes
        return pixels

    def _views(self, example: Example, rng: np.random.Generator) -> list[np.ndarray]:
        pixels = self._pixels(example)
        field = _random_square(pixels, min(self.plan.field_px, *pixels.shape[:2]), rng)
        views = []
        for areas, side in [(_LARGE, self.plan.crop_px)] * 2 + [
            (_SMALL, self.plan.small_px)
        ] * self.small_views:
            square = _random_square(field, max(round(len(field) * rng.uniform(*areas) ** 0.5), 1), rng)
            turned = np.rot90(square[:: rng.choice([-1, 1])], int(rng.integers(4)))
            view = augment(cv2.resize(np.ascontiguousarray(turned), (side, side)), rng, self.plan)
            grey = rng.random() < _GREY_SHARE
            views.append(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2) if grey else view)
        return views

    def _batch(self, examples: Sequence[Example], rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        chosen = rng.choice(len(examples), self.plan.batch, replace=len(examples) < self.plan.batch)
        fields = [self._views(examples[index], rng) for index in chosen.tolist()]
        return tuple(map(np.stack, zip(*fields, strict=True)))

    def __getitem__(self, number: int) -> tuple[np.ndarray, ...]:
        return self._batch(self.train, np.random.default_rng([self.plan.seed, number]))

    def validation(self) -> list[tuple[np.ndarray, ...]]:
        rng = np.random.default_rng(0)
        return [self._batch(self.held_out, rng) for _ in range(_VALIDATION_BATCHES if self.held_out else 0)]

    def loss(self, network: Classifier, *views: torch.Tensor) -> torch.Tensor:
        features = [network.encode(torch.cat(alike)) for alike in (views[:2], views[2:]) if alike]
        outputs = network.head(torch.cat(features)).float().chunk(len(views))
        if self.plan.pretext == "simclr":
            return self.criterion(*outputs)
        return self.criterion(outputs[:2], outputs[2:]).sum()


def _random_square(pixels: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    top, left = rng.integers(np.array(pixels.shape[:2]) - side + 1)
    return pixels[top : top + side, left : left + side]


def pretrain(plan: Pretraining, datasets: Sequence[Dataset], out: Path, on_step: OnStep) -> None:
    """Make the encoder folder `out`. A stopped pretraining resumes from its state beside `out`."""
    require_new(out)
    with workshop(out.parent, plan, datasets) as shop:
        views, network = Views(plan, datasets), pretext_network(plan)
        checks = fit(network, views, plan, find_device(), on_step, shop / "encoder.state")
        folder = shop / "encoder"
        folder.mkdir(exist_ok=True)
        write_weights(network.encoder, folder)  # type: ignore[arg-type]
        write_curves(checks, folder)
        card = EncoderCard(
            method=plan.pretext,
            encoder=plan.model.architecture.encoder,
            steps=checks[-1].step,
            data=new_card(plan, datasets, out.name).data,
            **plan.model.model_dump(include={"mpp", "mean", "std"}),
        )
        write_encoder_card(folder, card, datasets)
        folder.replace(out)
