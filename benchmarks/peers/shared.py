"""What the peers' scripts have in common. They run in the peers' environments, without histosurv."""

import argparse
import os
import socket
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

PATCH_PX, MPP = 224, 0.5
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
ANSWERS = "answers.npz"
Predict = Callable[[argparse.Namespace], tuple[np.ndarray, np.ndarray]]


def _refuse(*_: Any, **__: Any) -> None:
    raise OSError("A benchmark does not go online.")


def stay_offline() -> None:
    connect = socket.socket.connect
    # DataLoader's workers hand over their batches through Unix sockets.
    socket.socket.connect = lambda self, to: (connect if self.family == socket.AF_UNIX else _refuse)(self, to)
    socket.getaddrinfo = _refuse
    os.environ["HF_HUB_OFFLINE"] = "1"


def enter(predict: Predict, readers: list[str], workers: int) -> None:
    """`predict` stores the peer's own files, and returns tiles' corners at `MPP` and their probabilities.

    The first reader and these workers did best on two cores. No peer gained by batches of 32.
    """
    parser = argparse.ArgumentParser()
    parser.add_argument("slide", type=Path, help="alone in its folder")
    parser.add_argument("network", type=Path, help="TorchScript")
    parser.add_argument("output", type=Path)
    parser.add_argument("--workers", type=int, default=workers)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--reader", choices=readers, default=readers[0])
    given = parser.parse_args()
    stay_offline()
    # Otherwise torch's waiting threads spin on the core that the reading worker needs.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    warnings.simplefilter("ignore")
    corners, probabilities = predict(given)
    np.savez(given.output / ANSWERS, corners=corners, probabilities=probabilities)


def load_network(path: Path) -> Callable:
    """RGB bytes (n, height, width, 3) to probabilities. Normalising by the batch costs the least."""
    import torch

    network, mean, std = torch.jit.load(path), 255 * torch.tensor(MEAN), 255 * torch.tensor(STD)
    return lambda pixels: network(pixels.float().sub_(mean).div_(std).permute(0, 3, 1, 2)).softmax(1)
