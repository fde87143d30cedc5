"""A model is a folder: a card, float weights, and the int8 network that the CPU runs."""

from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from histosurv import bundled
from histosurv.errors import HistosurvError, SlideError
from histosurv.models import hub
from histosurv.settings import Section, load_yaml

CARD = "card.yaml"
WEIGHTS = "weights.safetensors"
INT8 = "int8.onnx"

SLIM = "slim"
TORCHVISION = "torchvision:"
TRANSFORMER_WINDOW_PX = 256
"""A vision transformer answers well only at about the size at which it learned."""

_PATCH_KINDS = ("classifier", "hybrid", "fusion", "supplied")
_IMAGENET = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}

_ONLY_FOR = {
    "patches": ("has_scale", "patch_px", "input_px", "roles", "labels", "learned_validation_of"),
    "cells": ("threshold", "class_offsets", "stain_density", "til_scale_per_mm2"),
}

_THREE = Field(min_length=3, max_length=3)

Task = Literal["cells", "regions", "patches"]
Role = Literal["tumor", "stroma", "immune", "necrosis", "other", "background"]


class Architecture(Section):
    """Which network it is."""

    kind: Literal[
        "pyramid",
        "deeplabv3",
        "unet",
        "attention-unet",
        "tilseg",
        "classifier",
        "hybrid",
        "fusion",
        "supplied",
    ] = "pyramid"
    """`pyramid` is the encoder, cut at `stages`, under a light feature-pyramid decoder. Patch models are a
    `classifier` (the encoder under a linear layer), a `hybrid` (with handcrafted features too), a `fusion`
    (with a cell map too), or `supplied`: the user's own `file`."""
    encoder: str = "resnet18"
    """A timm model; `torchvision:NAME` in a patch model; or `slim`, a small encoder of our own."""
    stages: int = Field(default=3, ge=2, le=4)
    """How many of the encoder's stages are kept, from stride 4 on. In a patch model, 4 is all of it."""
    blocks: int | None = Field(default=None, ge=1)
    """For a `pyramid` on a ResNet: how many blocks of each stage are kept. If unset, all. For `slim`: how
    many each stage after the first has."""
    channels: list[PositiveInt] | None = None
    """For `slim`: of each stage. If unset, 32, 64, 96 and 128."""
    width: int = Field(default=64, ge=8)
    """Channels of the decoder."""
    stride: Literal[1, 2, 4] = 4
    """Input pixels for each output pixel."""
    file: str | None = Field(default=None, pattern=r"^[^/\\]+\.(onnx|pt2)$")
    """The name of a `supplied` network, beside the card: an .onnx file, or a .pt2 of `torch.export`."""
    output: Literal["logits", "probabilities"] = "logits"
    """What a `supplied` network gives for each class."""

    @property
    def multiple_px(self) -> int:
        """The sides of an input must be multiples of this."""
        return 2 << self.stages if self.kind == "pyramid" else 32

    @property
    def is_transformer(self) -> bool:
        return self.encoder.startswith("vit_")

    def describe(self) -> str:
        if self.kind == "pyramid":
            blocks = f" of {self.blocks} block{'s' * (self.blocks > 1)}" if self.blocks else ""
            return f"{self.encoder} ({self.stages} stages{blocks}) with a feature-pyramid decoder"
        if self.kind == "supplied":
            return f"the user's own network, {self.file}"
        if self.kind == "classifier":
            return self.encoder + (f" ({self.stages} stages)" if self.stages < 4 else "")
        if self.kind == "hybrid":
            return f"{self.encoder} with handcrafted features"
        return f"{self.kind} on {self.encoder}"


class Credit(Section):
    """A dataset or checkpoint that the weights learned from."""

    name: str
    credit: str = "not stated"
    licence: str = "not stated"


class Description(Section):
    """What a recipe says of its model, and the card repeats."""

    task: Task
    classes: list[str] = Field(min_length=1)
    mpp: float = Field(gt=0)
    """The scale at which the network sees tissue, in µm per pixel."""
    max_mpp: float = Field(gt=0)
    """The coarsest scan that the model accepts."""
    has_scale: bool = True
    """False for a patch model of images of unknown scale: `mpp` means nothing, and it takes no slide."""
    patch_px: int = Field(default=224, ge=16, le=8192)
    """For patch models: a patch's side at `mpp`."""
    input_px: int = Field(default=224, ge=16, le=2048)
    """For patch models: the side to which a patch is resized for the network. If unset, `patch_px`."""
    halo_px: int = Field(default=32, ge=0)
    """Context that each window gets on every side, in the network's pixels."""
    architecture: Architecture = Architecture()
    mean: float | Annotated[list[float], _THREE] = 128.0
    std: PositiveFloat | Annotated[list[PositiveFloat], _THREE] = 64.0
    """The network sees (pixel - mean) / std, of pixels from 0 to 255: one number, or red, green and blue.
    A patch model that is trained here has ImageNet's by default."""
    roles: dict[str, Role] = {}
    """For patch models: what each class is in the tissue ratios. A class without an entry is `other`."""
    stain_density: PositiveFloat | None = None
    """For cell models: the optical density to which a slide's darkest nuclei are first brought."""
    til_scale_per_mm2: PositiveFloat | None = None
    """For cell models: the constant that puts its densities on the pathologists' scale, if one was fitted."""
    licence: str = "not stated"
    commercial_use: bool | None = None
    limits: str = ""

    @model_validator(mode="before")
    @classmethod
    def _fill_in_patch_defaults(cls, values: Any) -> Any:
        if not isinstance(values, dict) or values.get("task") != "patches":
            return values
        shape = values.get("architecture", {})
        if isinstance(shape, Architecture):
            shape = shape.model_dump(exclude_unset=True)
        if not isinstance(shape, dict):
            return values
        shape = {"kind": "supplied" if shape.get("file") else "classifier", "stages": 4} | shape
        # A guess at these would give wrong numbers with no error.
        unstated = [key for key in ("patch_px", "mean", "std") if key not in values]
        if shape["kind"] == "supplied" and unstated:
            raise ValueError(f"the card of your own network must state its {', '.join(unstated)}")
        defaults: dict[str, Any] = _IMAGENET | {"input_px": values.get("patch_px", 224)}
        if values.get("has_scale") is False:
            defaults |= {"mpp": 1, "max_mpp": 1}
        elif isinstance(values.get("mpp"), int | float):
            defaults["max_mpp"] = 2 * values["mpp"]
        return defaults | values | {"architecture": shape}

    @model_validator(mode="after")
    def _is_consistent(self) -> Description:
        shape, patches = self.architecture, self.task == "patches"
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("`classes` names a class twice")
        if (shape.kind in _PATCH_KINDS) != patches or not (patches or self.has_scale):
            raise ValueError(
                f"the task `{self.task}` cannot have the kind `{shape.kind}`, or be without a scale"
            )
        if (shape.kind == "supplied") != bool(shape.file):
            raise ValueError("the kind `supplied` and `architecture.file` go together")
        if shape.channels and len(shape.channels) != shape.stages:
            raise ValueError("`architecture.channels` needs a number for each of the `stages`")
        if patches and len(self.classes) < 2:
            raise ValueError("a patch model needs two classes or more")
        # Spare roles are harmless, unless one is the misspelling of a class that then has none.
        if (spare := set(self.roles) - set(self.classes)) and set(self.classes) - set(self.roles):
            raise ValueError(
                f"`roles` names {', '.join(sorted(spare))}, not among `classes`. Give each class its role, "
                "or clear them with `roles: {}`"
            )
        # Whoever asks which roles the model knows must not find those of classes that it lacks.
        for name in spare:
            del self.roles[name]
        return self

    @property
    def input_channels(self) -> int:
        """Red, green and blue; then those of the cell map, if there is one."""
        return 6 if self.architecture.kind == "fusion" else 3

    @property
    def channels(self) -> int:
        """A logit for each class; a cell model has one for 'a nucleus is here' before them."""
        return len(self.classes) + (self.task == "cells")


class Card(Description):
    format: Literal[1] = 1
    name: str
    threshold: float = Field(default=0.5, gt=0, lt=1)
    """For cell models: the least height of a peak that is a nucleus."""
    class_offsets: dict[str, float] = {}
    """For cell models: what is added to a class's logit, so that its count is right on average."""
    precision: Literal["int8", "float32"] = "int8"
    """What the CPU runs. Training keeps a model in float32 where int8 would change its answers."""
    labels: dict[str, str] = {}
    """For patch models: the class as which a dataset's label was learned, where they differ."""
    data: list[Credit] = []
    learned_validation_of: list[str] = []
    """The datasets whose `validation` split it learned from, and so cannot be judged on."""
    learned_test_of: list[str] = []
    """The same for `test`: the projects from all of whose labels it learned."""
    measured: dict[str, dict[str, float]] = {}
    """Figures on each dataset's test split, through the path that the CPU runs."""

    @property
    def offsets(self) -> list[float]:
        return [self.class_offsets.get(name, 0.0) for name in self.classes]

    def require_scale(self, mpp: float) -> None:
        if not self.has_scale:
            raise SlideError(
                f"The model `{self.name}` learned from images of unknown scale, so it takes no slide. "
                "Train it again with their µm per pixel: in the column `mpp` of the dataset's index.csv, or "
                "with `--set patches.image_mpp=...`."
            )
        if mpp > self.max_mpp:
            raise SlideError(
                f"At {mpp:.3g} µm per pixel the scan is too coarse for the model `{self.name}`, which needs "
                f"{self.max_mpp:g} or finer. Scan it at 20× or 40×."
            )


def find_model(name: str, root: Path = Path()) -> Path:
    """The folder of a shipped model's name, of one on the Hub, or of a path that starts at `root`."""
    if name.startswith(hub.PREFIX):
        return hub.fetch(name, _missing_files, root)
    shipped = sorted(card.parent.name for card in bundled.MODELS.glob(f"*/{CARD}"))
    folder = bundled.MODELS / name if name in shipped else root / Path(name).expanduser()
    if missing := _missing_files(folder):
        raise HistosurvError(
            f"`{name}` is neither a shipped model ({', '.join(shipped)}) nor a model folder: "
            f"{folder} has no {', '.join(missing)}."
        )
    return folder


def model_files(folder: Path) -> list[Path]:
    """The files that decide what the model does."""
    card = read_card(folder)
    if not card.architecture.file:
        return [folder / name for name in (CARD, WEIGHTS, INT8)[: 3 if card.precision == "int8" else 2]]
    network = folder / card.architecture.file
    if network.suffix != ".onnx" or not network.is_file():
        return [folder / CARD, network]
    from histosurv.models.supplied import weight_files

    return [folder / CARD, network, *weight_files(network)]


def _missing_files(folder: Path) -> list[str]:
    wanted = model_files(folder) if (folder / CARD).is_file() else [folder / CARD]
    return [path.relative_to(folder).as_posix() for path in wanted if not path.is_file()]


def write_card(folder: Path, card: Card) -> None:
    idle = {key for task, keys in _ONLY_FOR.items() if task != card.task for key in keys}
    fields = {"format": card.format, "name": card.name} | card.model_dump(
        mode="json", exclude=idle, exclude_none=True
    )
    text = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=110)
    (folder / CARD).write_text(text, "utf-8")


def read_card(folder: Path) -> Card:
    return load_yaml(Card, folder / CARD)
