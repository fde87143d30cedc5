"""From a recipe and datasets to a model folder."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from histosurv.errors import HistosurvError
from histosurv.models.card import INT8, WEIGHTS, Card, Description, read_card, write_card
from histosurv.models.device import Device, find_device
from histosurv.models.engine import Model, load_model
from histosurv.models.network import build_network, load_network
from histosurv.models.networks.base import Network
from histosurv.models.networks.patch import load_backbone
from histosurv.training.batches import Batches
from histosurv.training.calibration import calibrate
from histosurv.training.cell_task import teaches_cells
from histosurv.training.credits import new_card
from histosurv.training.curves import write_curves
from histosurv.training.dataset import Dataset
from histosurv.training.evaluate import evaluate, measurable
from histosurv.training.fit import OnStep, fit
from histosurv.training.patch_head import fit_head
from histosurv.training.patch_precision import choose_precision
from histosurv.training.patch_setup import patch_card, published_weights, require_normalisation, settle
from histosurv.training.quantize import suits_int8, write_int8
from histosurv.training.recipe import Recipe
from histosurv.training.sources import as_learned

_CALIBRATION_CROPS = 192


def train(
    recipe: Recipe,
    datasets: Sequence[Dataset],
    out: Path,
    name: str,
    on_step: OnStep = lambda *_: None,
    device: Device | None = None,
) -> Card:
    """`out` appears only when it is whole. Until then the state lies beside it, and a new call resumes."""
    device = device or find_device()
    datasets = [as_learned(recipe, dataset) for dataset in datasets]
    if recipe.model.task == "patches":
        recipe, datasets = settle(recipe, datasets)
    if tutor := recipe.for_tutor():
        # A fault of the student's must not wait for the tutor's training.
        first_network(recipe)
        recipe = recipe.model_copy(
            update={"teacher": str(_train_tutor(tutor, datasets, out, on_step, device))}
        )
    folder = out.with_suffix(".unfinished")
    batches = _learn(recipe, datasets, folder, name, on_step, device)
    card = finish_model(folder, batches, datasets)
    folder.rename(out)
    return card


def _train_tutor(
    recipe: Recipe, datasets: Sequence[Dataset], student: Path, on_step: OnStep, device: Device
) -> Path:
    """It only ever teaches, so it is neither made int8 nor measured."""
    out = student.with_name(f"tutor-of-{student.name}")
    if not out.exists():
        # Images that say nothing of nuclei are there for the tutor to label.
        marked = [one for one in datasets if recipe.model.task != "cells" or teaches_cells(recipe, one)]
        folder = out.with_suffix(".unfinished")
        _learn(recipe, marked or datasets, folder, "tutor", on_step, device)
        folder.rename(out)
    return out


def _learn(
    recipe: Recipe, datasets: Sequence[Dataset], folder: Path, name: str, on_step: OnStep, device: Device
) -> Batches:
    """Write the weights, the curves and a first card."""
    network, batches = first_network(recipe), Batches(recipe, datasets, device)
    state = folder.with_suffix(".state")
    if recipe.patches.frozen_views:
        checks = fit_head(network, batches, device, on_step, state)
    else:
        checks = fit(network, batches, recipe, device, on_step, state)
    if recipe.start and recipe.blend < 1:
        _blend(network, first_network(recipe), recipe.blend)
    folder.mkdir(exist_ok=True)
    write_weights(network, folder)
    write_curves(checks, folder)
    write_card(folder, (patch_card if recipe.model.task == "patches" else new_card)(recipe, datasets, name))
    return batches


def first_network(recipe: Recipe) -> Network:
    """The network before any training."""
    torch.manual_seed(recipe.seed)
    try:
        local = published_weights(recipe)
        network = build_network(recipe.model, None if recipe.start or local else recipe.pretrained)
        if recipe.start:
            _load_start(network, recipe.model, Path(recipe.start))
        if local:
            require_normalisation(recipe.model, local.parent)
            load_backbone(network.encoder, load_file(local))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise HistosurvError(f"The recipe's network, or its first weights, cannot be had: {error}") from error
    if recipe.encoder_from and not local:
        from histosurv.training.pretrained_encoder import load_encoder

        load_encoder(network, recipe.model, Path(recipe.encoder_from))
    return network


def _load_start(network: Network, model: Description, start: Path) -> None:
    weights = load_file(start / WEIGHTS)
    if model.task == "patches" and read_card(start).classes != model.classes:
        weights |= {name: fresh for name, fresh in network.state_dict().items() if name.startswith("head.")}
    network.load_state_dict(weights)


def _blend(network: Network, start: Network, share: float) -> None:
    for trained, first in zip(network.state_dict().values(), start.state_dict().values(), strict=True):
        if trained.is_floating_point():
            trained.lerp_(first, 1 - share)


def write_weights(network: Network, folder: Path) -> None:
    weights = network.state_dict().items()
    halved = {name: (w.half() if w.is_floating_point() else w).contiguous() for name, w in weights}
    (folder / WEIGHTS).write_bytes(save(halved))


def finish_model(folder: Path, batches: Batches, datasets: Sequence[Dataset]) -> Card:
    """Calibrate int8 on `train`, a cell model on `validation`, and only then measure on `test`."""
    card = read_card(folder)
    calibration = (batches[number][0] for number in range(-(-_CALIBRATION_CROPS // batches.recipe.batch)))
    if card.task == "patches":
        precision = choose_precision(folder, batches, calibration)
    else:
        network = load_network(folder, card)
        # The other kinds are mostly convolutions, even where they have some layer norm.
        precision = "int8" if card.architecture.kind != "pyramid" or suits_int8(network) else "float32"
        if precision == "int8":
            write_int8(network, card, calibration, folder / INT8)
    card = card.model_copy(update={"precision": precision})
    write_card(folder, card)
    model = load_model(folder, "cpu")
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        if card.task == "cells":
            card = calibrate(model, batches.recipe, datasets, pool)
            model = Model(card, model.forward)
        measured = {
            dataset.name: {key: round(value, 3) for key, value in evaluate(model, dataset, pool).items()}
            for dataset in datasets
            if measurable(card.task, dataset, "test")
        }
    card = card.model_copy(update={"measured": measured})
    write_card(folder, card)
    return card
