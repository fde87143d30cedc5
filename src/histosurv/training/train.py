"""From a recipe and datasets to a model folder."""

import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
import yaml
from safetensors.torch import save

from histosurv.errors import HistosurvError
from histosurv.models.card import CARD, INT8, WEIGHTS, Card, Credit, read_card
from histosurv.models.device import find_device
from histosurv.models.engine import Model, load_model
from histosurv.models.network import load_network
from histosurv.training.dataset import Dataset
from histosurv.training.evaluate import evaluate, find_cells, measurable, score_cells
from histosurv.training.fit import Batches, fit
from histosurv.training.quantize import write_int8
from histosurv.training.recipe import Recipe, Source

_CALIBRATION_BATCHES = 24


def train(recipe: Recipe, datasets: Sequence[Dataset], out: Path, on_step: Callable[[float], None]) -> Card:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise HistosurvError(f"{out} exists already. Give --out a new folder, so that no model is lost.")
    out.parent.mkdir(parents=True, exist_ok=True)
    batches = Batches(recipe, datasets)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".training-") as scratch:
        folder = Path(scratch) / "model"
        folder.mkdir()
        weights = fit(batches, find_device(), on_step).state_dict()
        halved = {
            name: (w.half() if w.is_floating_point() else w).contiguous() for name, w in weights.items()
        }
        (folder / WEIGHTS).write_bytes(save(halved))
        _write_card(folder, _new_card(recipe, datasets, out.name))
        card = finish_model(folder, batches, datasets)
        folder.rename(out)
    return card


def finish_model(folder: Path, batches: Batches, datasets: Sequence[Dataset]) -> Card:
    """Calibrate int8 on `train`, set the threshold on `validation`, and only then measure on `test`."""
    card = read_card(folder)
    calibration = (batches[number][0] for number in range(_CALIBRATION_BATCHES))
    write_int8(load_network(folder, card), card.architecture.multiple_px, calibration, folder / INT8)
    forward = load_model(folder, "cpu").forward
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        if card.task == "cells":
            card = card.model_copy(
                update={"threshold": _best_threshold(Model(card, forward), datasets, pool)}
            )
        measured = {
            dataset.name: {
                key: round(value, 3) for key, value in evaluate(Model(card, forward), dataset, pool).items()
            }
            for dataset in datasets
            if measurable(card.task, dataset, "test")
        }
    card = card.model_copy(update={"measured": measured})
    _write_card(folder, card)
    return card


def _best_threshold(model: Model, datasets: Sequence[Dataset], pool: Executor) -> float:
    examples = [one for dataset in datasets for one in measurable("cells", dataset, "validation")]
    examples = examples or [one for dataset in datasets for one in dataset.splits["train"][:16]]
    thresholds = np.arange(0.1, 0.7, 0.025).round(3).tolist()
    eager = Model(model.card.model_copy(update={"threshold": thresholds[0]}), model.forward)
    found = [find_cells(eager, example, pool) for example in examples]
    return max(
        thresholds,
        key=lambda t: score_cells(examples, [c[c["peak"] > t] for c in found], []).get("f1_any", 0),
    )


def _new_card(recipe: Recipe, datasets: Sequence[Dataset], name: str) -> Card:
    sources = {dataset.name: recipe.sources.get(dataset.name, Source()) for dataset in datasets}
    data = [Credit(name=one, credit=source.credit, licence=source.licence) for one, source in sources.items()]
    fields = dict(recipe.model) | {
        "data": data + ([recipe.pretrained_credit] if recipe.pretrained_credit else [])
    }
    if recipe.sources and set(sources) != set(recipe.sources):
        # What the recipe says of licence and limits was written for other data.
        licences = "; ".join(dict.fromkeys(credit.licence for credit in data))
        fields |= {"licence": licences, "commercial_use": False if "-NC" in licences else None, "limits": ""}
    return Card.model_validate(fields | {"name": name})


def _write_card(folder: Path, card: Card) -> None:
    fields = {"format": card.format, "name": card.name} | card.model_dump()
    (folder / CARD).write_text(
        yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=110), "utf-8"
    )
