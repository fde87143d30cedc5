"""The training loop, the same for every task."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from math import cos, isfinite, pi
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from histosurv.errors import HistosurvError
from histosurv.training.checkpoint import Check, Progress, restore, save
from histosurv.training.recipe import Optimiser

_MOST_CORES = 16

OnStep = Callable[[int, float], None]
"""Told how many steps are done, and the last loss."""


class Lessons(Protocol):
    def __getitem__(self, number: int) -> tuple[np.ndarray, ...]: ...
    def validation(self) -> Sequence[tuple[np.ndarray, ...]]: ...
    def loss(self, network: Any, *batch: torch.Tensor) -> torch.Tensor: ...


def fit(
    network: nn.Module,
    lessons: Lessons,
    how: Optimiser,
    device: str,
    on_step: OnStep = lambda *_: None,
    checkpoint: Path | None = None,
) -> list[Check]:
    """Train `network` in place, and leave it on the CPU. With a `checkpoint` file, a stopped fit goes on."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    resting = _freeze(network, how)
    optimizer = _optimizer(network, how)
    learning = [weights for group in optimizer.param_groups for weights in group["params"]]
    progress = restore(checkpoint, network, optimizer) if checkpoint and checkpoint.exists() else Progress()
    validation = lessons.validation()
    batches = _draw(lessons, range(progress.steps, how.steps), device)
    mixed = _has_bfloat16(device)

    def loss_of(batch: Sequence[np.ndarray]) -> torch.Tensor:
        with torch.autocast(device, torch.bfloat16, enabled=mixed):
            return lessons.loss(
                network, *(torch.as_tensor(one).to(device, non_blocking=True) for one in batch)
            )

    while progress.steps < how.steps and not progress.out_of_patience(how.patience):
        network.train()
        for layer in resting:
            layer.training = False
        losses, last = [], min(progress.steps - (-how.steps // how.checks), how.steps)
        for step in range(progress.steps, last):
            torch.manual_seed(how.seed << 32 | step)
            for group, factor in zip(optimizer.param_groups, (1, how.head_factor), strict=True):
                group["lr"] = how.learning_rate * factor * _warmth(step, how)
            loss = loss_of(next(batches))
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(learning, 3.0)
            optimizer.step()
            losses.append(loss.item())
            if not isfinite(losses[-1]):
                raise HistosurvError(f"Training diverged at step {step + 1}. Lower the `learning_rate`.")
            on_step(step + 1, losses[-1])
        network.eval()
        with torch.no_grad():
            held_out = fmean(loss_of(batch).item() for batch in validation) if validation else None
        progress.add(Check(last, fmean(losses), held_out), network if how.patience else None)
        if checkpoint:
            save(checkpoint, network, optimizer, progress)
    if progress.best:
        network.load_state_dict(progress.best)
    network.cpu().eval()
    return progress.checks


def _has_bfloat16(device: str) -> bool:
    """Older cards train in float32: they only emulate bfloat16, and gradients can overflow float16."""
    return device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def _draw(lessons: Lessons, numbers: range, device: str) -> Generator[Sequence[np.ndarray]]:
    """A GPU learns faster than one core can cut crops, so there the other cores cut them ahead.

    They are threads: a process would need its own copy of every image, and a Dask worker may start none.
    """
    if device == "cpu":
        yield from map(lessons.__getitem__, numbers)
        return
    threads = max(min(torch.get_num_threads(), _MOST_CORES) - 1, 1)
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(lessons.__getitem__, numbers, buffersize=2 * threads)


def _warmth(step: int, how: Optimiser) -> float:
    done = step / how.steps
    left = {"linear": 1 - done, "cosine": (1 + cos(pi * done)) / 2, "none": 1}[how.decay]
    return min((step + 1) / (0.03 * how.steps), 1) * left


def _freeze(network: nn.Module, how: Optimiser) -> list[nn.Module]:
    """Returns the layers that behave as in use while the rest learn."""
    layers = dict(network.named_modules())
    resting: list[nn.Module] = [
        one for one in layers.values() if how.keep_statistics and isinstance(one, nn.BatchNorm2d)
    ]
    for pattern in how.frozen:
        matched = [layer for name, layer in layers.items() if fnmatchcase(name, pattern)]
        if not matched:
            parts = ", ".join(name for name in layers if name and name.count(".") < 2)
            raise HistosurvError(f"`frozen`: no layer is called `{pattern}`. The network has {parts}.")
        resting += [part for layer in matched for part in layer.requires_grad_(False).modules()]
    if not any(weights.requires_grad for weights in network.parameters()):
        raise HistosurvError("`frozen` leaves nothing to learn.")
    return resting


def _optimizer(network: nn.Module, how: Optimiser) -> torch.optim.Optimizer:
    encoder: list[nn.Parameter] = []
    rest: list[nn.Parameter] = []
    for name, weights in network.named_parameters():
        if weights.requires_grad:
            (encoder if name.startswith("encoder.") else rest).append(weights)
    groups = [{"params": encoder}, {"params": rest}]
    if how.method == "sgd":
        return torch.optim.SGD(groups, momentum=0.9, weight_decay=how.weight_decay)
    method = torch.optim.AdamW if how.method == "adamw" else torch.optim.Adam
    return method(groups, weight_decay=how.weight_decay, fused=True)
