"""Running a model's network: int8 on the CPU, half precision on CUDA, float32 as the reference."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from histosurv.errors import HistosurvError
from histosurv.models.card import INT8, Card, read_card
from histosurv.models.device import PRECISION, Device

Precision = Literal["int8", "float16", "float32"]
Forward = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Model:
    card: Card
    forward: Forward
    """RGB bytes (height, width, 3) to float32 logits (channels, height, width). Threads may share it."""


def load_model(folder: Path, device: Device, precision: Precision | None = None) -> Model:
    card = read_card(folder)
    precision = precision or PRECISION[device]
    return Model(card, _int8(folder) if precision == "int8" else _torch(folder, card, device, precision))


def _int8(folder: Path) -> Forward:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # A window for each core scales better than all cores on one window.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    session = onnxruntime.InferenceSession(folder / INT8, options, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run(None, {"pixels": pixels[None]})[0][0]


def _torch(folder: Path, card: Card, device: Device, precision: Precision) -> Forward:
    import torch

    from histosurv.models.network import load_network

    if device == "cuda" and not torch.cuda.is_available():
        raise HistosurvError(
            "This project runs on CUDA, but this job has no GPU. Give it one, or set `device: cpu`."
        )
    network = load_network(folder, card).to(
        device, getattr(torch, precision), memory_format=torch.channels_last
    )  # type: ignore[call-overload]

    @torch.inference_mode()
    def forward(pixels: np.ndarray) -> np.ndarray:
        return network(torch.tensor(pixels[None], device=device))[0].float().contiguous().cpu().numpy()

    return forward
