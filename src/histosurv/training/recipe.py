"""A recipe: what a model is, and how it learns."""

from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import Field, ValidationError, model_validator

from histosurv import bundled
from histosurv.errors import HistosurvError
from histosurv.models.card import Credit, Description, find_model, read_card
from histosurv.settings import Section, explain, merged, read_yaml
from histosurv.training.patch_settings import PatchSettings


class Source(Section):
    """How a dataset is used and credited."""

    share: float = Field(default=1.0, gt=0)
    """Its weight when a training crop is drawn."""
    credit: str = "not stated"
    licence: str = "not stated"
    leave_out: dict[str, list[str]] = {}
    """For a label: the patients whose images of it are not learned. `test` keeps them."""
    images: str = "*"
    """A pattern of file names. Only these images are learned."""
    mpp: float | None = Field(default=None, gt=0)
    """The scale of those of its images that have none."""
    validation: list[str] = []
    """Patients, or images without their ending, that move from `train` to `validation`."""
    model_labels: bool = False
    """Whether to refine a partial label by the model-labelled ones that histosurv ships for this dataset."""
    rename: dict[str, str] = {}
    """New names for labels that mean something else here than in the other datasets."""
    unmarked_nuclei: bool = False
    """Whether its points leave some nuclei out."""


class Optimiser(Section):
    """How weights are moved, whatever is being learned."""

    steps: int = Field(gt=0)
    batch: int = Field(default=8, gt=1)
    method: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    """The encoder's highest rate."""
    head_factor: float = Field(default=5, gt=0)
    """How many times faster all that is not the encoder learns."""
    decay: Literal["linear", "cosine", "none"] = "linear"
    weight_decay: float = Field(default=0.05, ge=0)
    frozen: list[str] = []
    """Patterns of the layers that do not learn, such as `encoder.*`."""
    keep_statistics: bool = False
    """Whether batch norm keeps the statistics that it starts with. Right for few images."""
    checks: int = Field(default=20, gt=0)
    """How many times the validation loss is measured and the state is saved."""
    patience: int | None = Field(default=None, gt=0)
    """Stop after this many checks without a lower validation loss, and keep the best weights."""
    seed: int = Field(default=0, ge=0, lt=2**31)


class Recipe(Optimiser):
    model: Description
    start: str | None = None
    """A model to fine-tune. Its card fills in `model`."""
    pretrained: str | None = None
    """The encoder's published weights, such as timm's `tv_in1k`; without them it starts at random."""
    pretrained_credit: Credit | None = None
    encoder_from: str | None = None
    """The folder of an encoder that `histosurv pretrain` wrote."""
    teacher: str | None = None
    """A model whose output on the same images is learned beside the labels; or `start`."""
    tutor: dict[str, Any] | None = None
    """Changes that make a larger model of this recipe. That one is trained first, and is the `teacher`."""
    teacher_weight: float = Field(default=0.5, ge=0, le=1)
    """Its share against the labels. For cells, it alone teaches where nuclei are not all marked."""
    objective: Literal["standard", "boxes", "nuclei"] = "standard"
    """For cell models: a peak on each point (`standard`), a box on each point, or nucleus masks."""
    labels: dict[str, list[str]] = {}
    """For each label that is not itself a class: the classes that it may be, the likeliest first.

    `not_<class>` needs no entry: it may be any other class.
    """
    likeliest_weight: float = Field(default=0.1, ge=0)
    """How hard a label that allows several classes pulls toward the first."""
    glass_class: str | None = None
    """The class of bare glass, wherever the label allows it."""
    class_weights: dict[str, float] = {}
    sources: dict[str, Source] = {}
    """By the name of the dataset's folder."""
    even_labels: float = Field(default=0, ge=0, le=1)
    """For region models: the share of crops that are centred on each class equally often, however rare."""
    aim_at: list[str] = []
    """For region and cell models: labels of masks on which half of their dataset's crops are centred."""
    blend: float = Field(default=1.0, gt=0, le=1)
    """How far the final weights lie from `start` toward the trained ones. Below 1, it forgets less."""
    refit: bool = False
    """Whether, once measured on a project's held-out patients, it is trained again with their labels too."""
    label_share: float = Field(default=1.0, gt=0, le=1)
    """The share of the training patients whose labels are used."""
    crop_px: int = Field(default=192, gt=0, multiple_of=32)
    scale_jitter: float = Field(default=0.2, ge=0, le=1)
    """For region and cell models: crops are enlarged or shrunk by up to e to this power."""
    mix: float = Field(default=0, ge=0, le=1)
    """The share of crops that are mixed with another: in ragged pieces, or blended for patches."""
    colour_transfer: float = Field(default=0, ge=0, le=1)
    """The share of crops, and of pieces set into them, that take on another crop's colours."""
    stain_jitter: float = Field(default=1.0, ge=0, le=3)
    """How far colours are varied: 1 is the usual spread between laboratories, and 0 leaves them alone."""
    scanner_jitter: bool = True
    """Whether sharpness and JPEG quality are varied."""
    patches: PatchSettings = PatchSettings()

    @model_validator(mode="after")
    def _names_known_classes(self) -> Recipe:
        named = {name for allowed in self.labels.values() for name in allowed} | set(self.class_weights)
        if unknown := (named | ({self.glass_class} if self.glass_class else set())) - set(self.model.classes):
            raise ValueError(f"{', '.join(sorted(unknown))}: not among `model.classes`")
        taught = self.teacher or self.tutor
        if taught and self.objective != "standard":
            raise ValueError("only models of the `standard` objective can have a `teacher` or `tutor`")
        if self.patches.frozen_views and taught:
            raise ValueError("with `patches.frozen_views`, there can be no `teacher` or `tutor`")
        return self

    def for_tutor(self) -> Recipe | None:
        """None if there is no tutor to train. It takes no more steps than its student."""
        if self.teacher or not self.tutor:
            return None
        own = self.model_dump(mode="json") | dict.fromkeys(("tutor", "start", "encoder_from"))
        tutor = Recipe.model_validate(merged(own, self.tutor))
        return tutor.model_copy(update={"steps": min(tutor.steps, self.steps)})

    def allowed(self, label: str) -> list[str]:
        """The classes that a dataset's label may be. None means that it teaches nothing."""
        if label in self.labels:
            return self.labels[label]
        if label in self.model.classes:
            return [label]
        if label.removeprefix("not_") in self.model.classes:
            return [name for name in self.model.classes if f"not_{name}" != label]
        if label == "unlabelled":
            return []
        raise HistosurvError(f"The label `{label}` is no class of the model. Map it under `labels`.")


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled.RECIPES.glob("*.yaml"))}


def read_recipe(name: str, changes: dict[str, Any] | None = None, root: Path = Path()) -> Recipe:
    """A shipped recipe by its name, or a YAML file, with `changes` laid over it. Paths start at `root`."""
    values = _read_values(name, root)
    values = merged(values, changes) if changes else values
    if values.get("teacher") == "start":
        values["teacher"] = values.get("start")
    for key in ("start", "teacher"):
        if values.get(key):
            values[key] = str(find_model(str(values[key]), root).absolute())
    if values.get("encoder_from"):
        values["encoder_from"] = str((root / Path(values["encoder_from"]).expanduser()).absolute())
    if values.get("start"):
        described = read_card(Path(values["start"])).model_dump(include=set(Description.model_fields))
        values["model"] = merged(described, values["model"]) if values.get("model") else described
    try:
        recipe = Recipe.model_validate(values)
    except ValidationError as error:
        raise HistosurvError(f"The recipe `{name}`:\n{explain(error)}") from None
    try:
        recipe.for_tutor()
    except ValidationError as error:
        raise HistosurvError(f"The `tutor` of the recipe `{name}`:\n{explain(error)}") from None
    return recipe


def parse_changes(settings: list[str]) -> dict[str, Any]:
    """`--set model.architecture.encoder=resnet34`, as nested settings."""
    changes: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError:
            equals = ""
        if not equals:
            raise HistosurvError(f"`{setting}` is not of the form key=value.")
        for part in reversed(key.split(".")):
            value = {part: value}
        changes = merged(changes, value)
    return changes


def _read_values(name: str, root: Path, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A recipe may say that it `extends` another."""
    shipped = shipped_recipes()
    path = shipped.get(name, root / Path(name).expanduser()).resolve()
    if not path.is_file():
        raise HistosurvError(f"`{name}` is neither a shipped recipe ({', '.join(shipped)}) nor a file.")
    values = read_yaml(path)
    if not isinstance(values, dict) or path in children:
        raise HistosurvError(f"{path} must be a mapping of settings, and must not extend itself.")
    if parent := values.pop("extends", None):
        inherited = _read_values(str(parent), path.parent, (*children, path))
        # Shares and credits are of one mixture of datasets, so they are replaced as a whole.
        if "sources" in values:
            inherited.pop("sources", None)
        return merged(inherited, values) if values else inherited
    return values
