"""A recipe: what a model is, and how it learns."""

from pathlib import Path

from pydantic import Field, model_validator

from histosurv import bundled
from histosurv.errors import HistosurvError
from histosurv.models.card import Credit, Description
from histosurv.settings import Section, load_yaml


class Source(Section):
    """How a dataset is used and credited."""

    share: float = Field(default=1.0, gt=0)
    """Its weight when a training crop is drawn."""
    credit: str = "not stated"
    licence: str = "not stated"


class Recipe(Section):
    model: Description
    pretrained: str | None = None
    """The encoder's timm weights, such as `tv_in1k`; without them it starts at random."""
    pretrained_credit: Credit | None = None
    labels: dict[str, list[str]] = {}
    """For each label that is not itself a class: the classes that it may be, the likeliest first."""
    likeliest_weight: float = Field(default=0.1, ge=0)
    """How hard a label that allows several classes pulls toward the first."""
    glass_class: str | None = None
    """The class of bare glass, wherever the label allows it."""
    class_weights: dict[str, float] = {}
    sources: dict[str, Source] = {}
    """By the name of the dataset's folder."""
    steps: int = Field(gt=0)
    batch: int = Field(default=8, gt=1)
    crop_px: int = Field(default=192, gt=0, multiple_of=32)
    learning_rate: float = Field(default=1e-3, gt=0)
    seed: int = 0

    @model_validator(mode="after")
    def _names_known_classes(self) -> "Recipe":
        named = {name for allowed in self.labels.values() for name in allowed} | set(self.class_weights)
        if unknown := (named | ({self.glass_class} if self.glass_class else set())) - set(self.model.classes):
            raise ValueError(f"{', '.join(sorted(unknown))}: not among `model.classes`")
        return self

    def allowed(self, label: str) -> list[str]:
        """The classes that a dataset's label may be. None means that it teaches nothing."""
        if label in self.labels:
            return self.labels[label]
        if label in self.model.classes:
            return [label]
        if label == "unlabelled":
            return []
        raise HistosurvError(f"The label `{label}` is no class of the model. Map it under `labels`.")


def read_recipe(name: str) -> Recipe:
    """A shipped recipe by its name, or a YAML file."""
    shipped = {path.stem: path for path in bundled.RECIPES.glob("*.yaml")}
    if name not in shipped and not Path(name).is_file():
        raise HistosurvError(
            f"`{name}` is neither a shipped recipe ({', '.join(sorted(shipped))}) nor a file."
        )
    return load_yaml(Recipe, shipped.get(name, Path(name)))
