"""How much each start for the encoder is worth, frozen or fine-tuned, at each share of the labels."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure

from histosurv.errors import HistosurvError
from histosurv.models.card import WEIGHTS
from histosurv.models.device import find_device
from histosurv.models.engine import Model, in_batches
from histosurv.runs.hashing import hash_file, hash_value
from histosurv.tables.write import write_csv
from histosurv.training.batches import Batches
from histosurv.training.calibration import calibrate
from histosurv.training.credits import new_card
from histosurv.training.dataset import Dataset
from histosurv.training.evaluate import evaluate, measurable
from histosurv.training.fit import OnStep, fit
from histosurv.training.new_folder import require_new
from histosurv.training.pretrained_encoder import require_match, require_unseen_tests
from histosurv.training.recipe import Recipe
from histosurv.training.splits import share_of_patients
from histosurv.training.train import first_network
from histosurv.training.workshop import workshop

TABLE, PLOT = "label_fractions.csv", "label_fractions.png"
_MODES = {"frozen": ["encoder"], "fine-tuned": []}


def compare_starts(
    recipe: Recipe,
    datasets: Sequence[Dataset],
    encoders: Sequence[Path],
    percents: Sequence[int],
    out: Path,
    on_step: OnStep,
) -> pd.DataFrame:
    """Train once for each start, mode and share, and write the test figures. A stopped comparison resumes."""
    require_new(out)
    starts = _starts(recipe, datasets, encoders)
    rows = []
    with workshop(out.parent, recipe, datasets) as shop:
        for percent in sorted(set(percents)):
            shared = recipe.model_copy(update={"label_share": percent / 100})
            batches = Batches(shared, datasets)
            used = [
                share_of_patients(one.splits["train"], shared.label_share, recipe.seed) for one in datasets
            ]
            facts = {"labels_percent": percent, "training_images": sum(map(len, used))}
            for start, mode in product(starts, _MODES):
                trial = shared.model_copy(update=starts[start] | {"frozen": _MODES[mode]})
                measured = _remembered(trial, batches, datasets, shop, on_step)
                rows += [
                    {"dataset": name, "start": start, "encoder": mode} | facts | figures
                    for name, figures in measured.items()
                ]
        table = pd.DataFrame(rows)
        out.mkdir(exist_ok=True)
        write_csv(table, out / TABLE)
        _plot(table).savefig(out / PLOT, dpi=130, metadata={"Software": None})
    return table


def _starts(
    recipe: Recipe, datasets: Sequence[Dataset], encoders: Sequence[Path]
) -> dict[str, dict[str, Any]]:
    if recipe.model.task == "patches" or recipe.start or recipe.teacher or recipe.tutor:
        raise HistosurvError(
            "The comparison takes a region or cell recipe that has no `start`, `teacher` or `tutor`."
        )
    if not any(measurable(recipe.model.task, dataset, "test") for dataset in datasets):
        raise HistosurvError("No dataset has labelled `test` images, so there is nothing to compare on.")
    starts: dict[str, dict[str, Any]] = {"random": {"pretrained": None, "encoder_from": None}}
    if recipe.pretrained:
        starts["ImageNet"] = {"encoder_from": None}
    for folder in encoders:
        require_match(folder, recipe.model)
        require_unseen_tests(folder, datasets)
        if (name := folder.resolve().name) in starts:
            raise HistosurvError(f"Two starts would be called {name}. Give {folder} another name.")
        starts[name] = {"pretrained": None, "encoder_from": str(folder)}
    return starts


def _remembered(
    recipe: Recipe, batches: Batches, datasets: Sequence[Dataset], shop: Path, on_step: OnStep
) -> dict[str, dict[str, float]]:
    weights = recipe.encoder_from and hash_file(Path(recipe.encoder_from) / WEIGHTS)
    state = shop / f"{hash_value([recipe.model_dump_json(), weights])[:16]}.state"
    result = state.with_suffix(".figures.state")
    if not result.exists():
        state.with_suffix(".partial").write_text(
            json.dumps(_trial(recipe, batches, datasets, state, on_step))
        )
        state.with_suffix(".partial").replace(result)
        state.unlink()
    return json.loads(result.read_text())


def _trial(
    recipe: Recipe, batches: Batches, datasets: Sequence[Dataset], state: Path, on_step: OnStep
) -> dict[str, dict[str, float]]:
    """The network is measured as it was trained, in float32: it is never kept, so it needs no int8."""
    network, device = first_network(recipe), find_device()
    fit(network, batches, recipe, device, on_step, state)
    run = in_batches(network.to(device), device)
    model = Model(new_card(recipe, datasets, "trial"), lambda pixels: run(pixels[None])[0])
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        if recipe.model.task == "cells":
            model = Model(calibrate(model, recipe, datasets, pool), model.forward)
        return {
            dataset.name: {key: round(value, 3) for key, value in evaluate(model, dataset, pool).items()}
            for dataset in datasets
            if measurable(recipe.model.task, dataset, "test")
        }


def headline(table: pd.DataFrame) -> pd.Series:
    """One dataset's main figure: the mean Dice of tumour and stroma, FROC, or the nearest it has."""
    figures = table.dropna(axis=1, how="all")
    for pattern in ("^dice_(tumor|stroma)$", "^dice_", "^froc$", "^f1_any$"):
        if len(columns := figures.filter(regex=pattern).columns):
            return (
                figures[columns]
                .mean(axis=1)
                .rename(("mean of " if len(columns) > 1 else "") + ", ".join(columns))
            )
    return pd.Series(float("nan"), table.index, name="not measured")


def _plot(table: pd.DataFrame) -> Figure:
    sets = list(table.groupby("dataset", sort=False))
    figure = Figure(figsize=(8, 3.2 * len(sets)), layout="constrained")
    for row, (name, part) in zip(
        figure.subplots(len(sets), 2, sharey="row", squeeze=False), sets, strict=True
    ):
        values = headline(part)
        for axes, mode in zip(row, _MODES, strict=True):
            lines = [
                axes.plot(one["labels_percent"], values[one.index], "o-")[0]
                for _, one in part[part["encoder"] == mode].groupby("start", sort=False)
            ]
            axes.set_title(f"{name}, {mode} encoder", parse_math=False)
            axes.set(xlabel="Training patients with labels (%)", xticks=part["labels_percent"].unique())
            axes.spines[["top", "right"]].set_visible(False)
        row[0].set_ylabel(f"Test {values.name}", parse_math=False)
    legend = figure.legend(lines, list(table["start"].unique()), loc="outside right center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
