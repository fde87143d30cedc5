"""A cell model's two settings that are chosen after training: its threshold, and its lymphocyte offset."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from hashlib import sha256

import numpy as np

from histosurv.models.card import Card
from histosurv.models.engine import Model
from histosurv.training.dataset import UNLABELLED, Dataset, Example
from histosurv.training.evaluate import find_cells, match_class, measurable, score_cells
from histosurv.training.metrics import overlap
from histosurv.training.recipe import Recipe

_THRESHOLDS = np.arange(0.1, 0.7, 0.025).round(3).tolist()
_OFFSETS = sorted(np.arange(-1.6, 1.7, 0.2).round(1).tolist(), key=abs)
_MOST_IMAGES = 48
_FEWEST_LYMPHOCYTES = 200


def calibrate(model: Model, recipe: Recipe, datasets: Sequence[Dataset], pool: Executor) -> Card:
    """On `validation`. Without one, the threshold is set on `train`, and the classes are left alone."""
    held_out = _fully_marked(datasets, "validation")
    examples = held_out or _fully_marked(datasets, "train")
    if not examples:
        return model.card
    outputs: dict[bytes, np.ndarray] = {}

    def forward(pixels: np.ndarray) -> np.ndarray:
        if (key := sha256(pixels.tobytes()).digest()) not in outputs:
            outputs[key] = model.forward(pixels)
        return outputs[key]

    card = model.card.model_copy(
        update={"threshold": _best_threshold(Model(model.card, forward), examples, pool)}
    )
    if "lymphocyte" in card.classes and len(card.classes) > 1:
        offsets = _best_offset(Model(card, forward), recipe, datasets, pool)
        return card.model_copy(update={"class_offsets": offsets})
    return card


def _fully_marked(datasets: Sequence[Dataset], split: str) -> list[Example]:
    examples = [one for data in datasets for one in measurable("cells", data, split) if one.complete]
    return examples[:: max(-(-len(examples) // _MOST_IMAGES), 1)]


def _best_threshold(model: Model, examples: list[Example], pool: Executor) -> float:
    eager = Model(model.card.model_copy(update={"threshold": _THRESHOLDS[0]}), model.forward)
    found = [find_cells(eager, example, pool) for example in examples]
    # A model of one class is not meant to find the other nuclei.
    own = model.card.classes if len(model.card.classes) == 1 else []
    key = f"f1_{own[0] if own else 'any'}"
    return max(
        _THRESHOLDS, key=lambda t: score_cells(examples, [c[c["peak"] > t] for c in found], own).get(key, 0)
    )


def _best_offset(
    model: Model, recipe: Recipe, datasets: Sequence[Dataset], pool: Executor
) -> dict[str, float]:
    """Of the highest F1 over all validation sets together, as each draws the line in a place of its own."""
    examples = []
    for example in (one for dataset in datasets for one in measurable("cells", dataset, "validation")):
        assert example.points is not None
        allowed = {label: recipe.allowed(label) for label in set(example.points["class"])}
        names = {
            label: "lymphocyte" if classes == ["lymphocyte"] else UNLABELLED
            for label, classes in allowed.items()
            if "lymphocyte" in classes
        }
        examples.append(replace(example, points=example.points.replace({"class": names})))

    def counts(offset: float) -> np.ndarray:
        """Hits, finds, and labelled lymphocytes."""
        tried = Model(model.card.model_copy(update={"class_offsets": {"lymphocyte": offset}}), model.forward)
        matches = (match_class(one, find_cells(tried, one, pool), "lymphocyte") for one in examples)
        return sum((np.array([hits.sum(), len(hits), true]) for hits, _, true in matches), np.zeros(3))

    if counts(0)[2] < _FEWEST_LYMPHOCYTES:
        return {}
    return {"lymphocyte": max(_OFFSETS, key=lambda offset: overlap(*counts(offset)))}
