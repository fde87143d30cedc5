"""The training loop, the same for every task."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from histosurv.errors import HistosurvError
from histosurv.models.network import Network
from histosurv.training.augment import augment
from histosurv.training.cell_task import CellTask
from histosurv.training.dataset import Dataset
from histosurv.training.recipe import Recipe, Source
from histosurv.training.region_task import RegionTask


class Batches:
    """Augmented crops of the `train` splits. A batch depends on the seed and its number alone."""

    def __init__(self, recipe: Recipe, datasets: Sequence[Dataset]) -> None:
        self.recipe = recipe
        self.task = CellTask(recipe) if recipe.model.task == "cells" else RegionTask(recipe)
        for dataset in datasets:
            if not dataset.splits["train"]:
                raise HistosurvError(f"{dataset.name} has no image in the `train` split.")
        self.images = [
            [self.task.prepare(example, one) for example in one.splits["train"]] for one in datasets
        ]
        shares = np.array([recipe.sources.get(dataset.name, Source()).share for dataset in datasets])
        self.shares = shares / shares.sum()

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.recipe.seed, number])
        chosen = rng.choice(len(self.images), self.recipe.batch, p=self.shares)
        crops = [self.task.crop(self.images[index], rng) for index in chosen]
        coarsest = self.recipe.model.max_mpp / self.recipe.model.mpp
        pixels = np.stack([augment(crop.pixels, rng, coarsest) for crop in crops])
        return pixels, np.stack([crop.labels for crop in crops])


def fit(batches: Batches, device: str, on_step: Callable[[float], None]) -> Network:
    recipe = batches.recipe
    torch.manual_seed(recipe.seed)
    try:
        network = Network(recipe.model, recipe.pretrained)
    except (OSError, RuntimeError) as error:
        raise HistosurvError(
            f"The recipe's encoder or its pretrained weights cannot be had: {error}"
        ) from error
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if recipe.pretrained:
        # Pretrained first filters are as good as learned ones, and their gradient is the dearest.
        for layer in list(network.encoder.children())[:2]:
            layer.requires_grad_(False)
    encoder = [p for name, p in network.named_parameters() if name.startswith("encoder.") and p.requires_grad]
    decoder = [p for name, p in network.named_parameters() if not name.startswith("encoder.")]
    rates = [recipe.learning_rate, 5 * recipe.learning_rate]
    optimizer = torch.optim.AdamW([{"params": encoder}, {"params": decoder}], weight_decay=0.05, fused=True)
    network.train()
    for step in range(recipe.steps):
        warmth = min((step + 1) / (0.03 * recipe.steps), 1) * (1 - step / recipe.steps)
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * warmth
        pixels, labels = (torch.from_numpy(array).to(device) for array in batches[step])
        loss = batches.task.loss(network(pixels), labels)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(encoder + decoder, 3.0)
        optimizer.step()
        on_step(loss.item())
    return network.cpu().eval()
