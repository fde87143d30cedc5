"""What a patch recipe leaves to its data, settled and checked before any long work."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from histosurv.errors import HistosurvError
from histosurv.models.card import Card, Credit, Description, read_card
from histosurv.training.credits import new_card
from histosurv.training.dataset import Dataset, Example, with_scale
from histosurv.training.patch_examples import find_spots
from histosurv.training.patch_task import class_of
from histosurv.training.recipe import Recipe
from histosurv.training.splits import share_of_patients

PUBLISHED_WEIGHTS = "model.safetensors"
_LOG = logging.getLogger(__name__)


def published_weights(recipe: Recipe) -> Path | None:
    """The file of a backbone that `encoder_from` holds as timm publishes them."""
    path = Path(recipe.encoder_from or "") / PUBLISHED_WEIGHTS
    return path if recipe.encoder_from and recipe.model.task == "patches" and path.is_file() else None


def published_normalisation(folder: Path) -> dict[str, list[float]]:
    """The `mean` and `std` in a timm folder's config.json, if it has them."""
    path = folder / "config.json"
    config = json.loads(path.read_bytes()) if path.is_file() else {}
    if config.get("model_args"):
        raise HistosurvError(f"{path} has `model_args`: it is a variant that histosurv cannot build.")
    stated = config.get("pretrained_cfg", config)
    return {key: [round(255 * value, 3) for value in stated[key]] for key in ("mean", "std") if key in stated}


def require_normalisation(model: Description, folder: Path) -> None:
    for key, wanted in published_normalisation(folder).items():
        if not np.allclose(getattr(model, key), wanted, atol=0.5):
            raise HistosurvError(
                f"The weights in {folder} need `model.{key}: {wanted}`. Set that in the recipe."
            )


def settle(recipe: Recipe, datasets: Sequence[Dataset]) -> tuple[Recipe, list[Dataset]]:
    """The recipe with the classes and scale that the data allow, and the images that have a patch."""
    if recipe.patches.frozen_views and not (recipe.pretrained or recipe.start or recipe.encoder_from):
        raise HistosurvError("A frozen encoder needs weights: set `pretrained`, `encoder_from` or `start`.")
    datasets = [with_scale(dataset, recipe.patches.image_mpp) for dataset in datasets]
    if recipe.model.has_scale and any(dataset.lacks_scale("train") for dataset in datasets):
        _LOG.warning(
            "The images have no scale, so the model will take no slide. `patches.image_mpp` gives one."
        )
        recipe = _with_model(recipe, has_scale=False)
    named: set[str] = set()
    taught: Counter[str] = Counter()
    kept = []
    for dataset in datasets:
        classes = {
            id(one): _classes(one, dataset, recipe) for split in dataset.splits.values() for one in split
        }
        named.update(*classes.values())
        splits = {name: [one for one in split if classes[id(one)]] for name, split in dataset.splits.items()}
        if recipe.patches.train_on_validation:
            splits |= {"train": splits["train"] + splits["validation"], "validation": []}
        for example in share_of_patients(splits["train"], recipe.label_share, recipe.seed):
            taught.update(classes[id(example)])
        kept.append(replace(dataset, splits=splits))
    wanted = [
        name for name in recipe.model.classes if name in named or not recipe.patches.drop_absent_classes
    ]
    _require_examples(wanted if len(wanted) > 1 else recipe.model.classes, taught)
    roles = {name: role for name, role in recipe.model.roles.items() if name in wanted}
    return _with_model(recipe, classes=wanted, roles=roles), kept


def _with_model(recipe: Recipe, **changes: object) -> Recipe:
    return recipe.model_copy(update={"model": recipe.model.model_copy(update=changes)})


def _classes(example: Example, dataset: Dataset, recipe: Recipe) -> list[str]:
    try:
        spots = find_spots(example, dataset, recipe.model)
    except OSError as error:
        raise HistosurvError(f"{example.image} cannot be read as an image: {error}") from error
    return [name for spot in spots if (name := class_of(recipe, spot.label))]


def _require_examples(classes: list[str], taught: Counter[str]) -> None:
    if absent := [name for name in classes if not taught[name]]:
        found = ", ".join(f"{count:,} of {name}" for name, count in sorted(taught.items())) or "none at all"
        raise HistosurvError(
            f"The `train` split has no patch of the class {', '.join(absent)}; it has {found}. Add examples, "
            "or take the class out of `model.classes`. An outline must cover over half of a patch."
        )


def patch_card(recipe: Recipe, datasets: Sequence[Dataset], name: str) -> Card:
    if local := published_weights(recipe):
        credit = Credit(name=local.parent.name)
        recipe = recipe.model_copy(
            update={"encoder_from": None, "pretrained": "local", "pretrained_credit": credit}
        )
    elif recipe.pretrained and not recipe.pretrained_credit:
        credit = Credit(name=f"{recipe.model.architecture.encoder}.{recipe.pretrained}")
        recipe = recipe.model_copy(update={"pretrained_credit": credit})
    labels = {label: allowed[0] for label, allowed in recipe.labels.items() if allowed}
    seen = [dataset.name for dataset in datasets if recipe.patches.train_on_validation]
    for parent in filter(None, (recipe.start, recipe.teacher)):
        seen += read_card(Path(parent)).learned_validation_of
    card = new_card(recipe, datasets, name)
    return card.model_copy(update={"labels": labels, "learned_validation_of": list(dict.fromkeys(seen))})
