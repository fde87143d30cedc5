"""Running a model's network: int8 on the CPU, half precision on CUDA, float32 as the reference."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np

from histosurv.errors import HistosurvError, SlideError
from histosurv.models.card import INT8, TRANSFORMER_WINDOW_PX, Card, read_card
from histosurv.models.device import PRECISION, Device, cuda_problem

if TYPE_CHECKING:
    import onnxruntime
    import torch

Precision = Literal["int8", "float16", "float32"]
Forward = Callable[[np.ndarray], np.ndarray]

# The pixels of a batch of patches: what a core's cache holds, what several cores share, what fills a GPU.
_ONE_CORE_PX, _ALL_CORES_PX, _CUDA_PX = 100_000, 800_000, 13_000_000
WINDOW_PX = 1024
# Less of a large window is halo, and the shipped kind of network needs little memory for it.
_LIGHT_WINDOW_PX = 1536
# Starting the kernels of a small window would take a GPU longer than running them.
_CUDA_INPUT_PX = 2048
# cuDNN plans anew for every shape, so a GPU is given few.
_CUDA_MULTIPLE_PX = 512


@dataclass(frozen=True)
class Model:
    card: Card
    forward: Forward
    """RGB bytes (height, width, 3) to float32 logits (channels, height, width). Threads may share it.

    For a patch model: patches (n, side, side, 3) to a row for each, of its logits and then its embedding.
    """
    batch: int = 1
    """How many patches to give it at once."""
    window_px: int = WINDOW_PX
    """The side of the windows to give a region or cell model."""

    def predict(self, pixels: np.ndarray) -> np.ndarray:
        """`forward`, checked: NaN would pass for no cells, and for the first class everywhere."""
        output = self.forward(pixels)
        if not np.isfinite(output).all():
            raise SlideError(
                f"The model `{self.card.name}` gave a value that is not a number. Its weights are damaged "
                "or, on a GPU, overflow half precision; `device: cpu` avoids that."
            )
        return output


def load_model(folder: Path, device: Device, precision: Precision | None = None) -> Model:
    card = read_card(folder)
    if card.architecture.kind == "supplied":
        from histosurv.models.supplied import load_supplied

        return load_supplied(folder, card, device)
    precision = precision or (card.precision if device == "cpu" else PRECISION[device])
    run = _int8(folder) if precision == "int8" else _torch(folder, card, device, precision)
    if card.task == "patches":
        return Model(card, run, batch_size(card, device, one_core=precision == "int8"))
    if card.architecture.is_transformer:
        window_px = max(TRANSFORMER_WINDOW_PX - 2 * card.halo_px, TRANSFORMER_WINDOW_PX // 2)
        return Model(card, lambda pixels: run(pixels[None])[0], window_px=window_px)
    if device == "cpu":
        light = (card.architecture.kind, precision) == ("pyramid", "int8")
        window_px = _LIGHT_WINDOW_PX if light else WINDOW_PX
        return Model(card, lambda pixels: run(pixels[None])[0], window_px=window_px)
    window_px = max(_CUDA_INPUT_PX - 2 * card.halo_px - 64, WINDOW_PX)
    forward = partial(_in_few_shapes, run, card.architecture.stride)
    return Model(card, partial(_split_if_too_large, forward, card), window_px=window_px)


def padded(pixels: np.ndarray, multiple_px: int) -> np.ndarray:
    """Mirrored outward, below and to the right."""
    below, right = (-side % multiple_px for side in pixels.shape[:2])
    return cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REFLECT) if below or right else pixels


def _in_few_shapes(run: Forward, stride: int, pixels: np.ndarray) -> np.ndarray:
    logits = run(padded(pixels, _CUDA_MULTIPLE_PX)[None])[0]
    return logits[:, : pixels.shape[0] // stride, : pixels.shape[1] // stride]


def _split_if_too_large(forward: Forward, card: Card, pixels: np.ndarray) -> np.ndarray:
    """A window that the GPU cannot hold is run as two halves, each with a halo from the other."""
    import torch

    try:
        return forward(pixels)
    except torch.OutOfMemoryError:
        if max(pixels.shape[:2]) <= max(_CUDA_MULTIPLE_PX, 4 * card.halo_px):
            raise
    axis, shape = int(np.argmax(pixels.shape[:2])), card.architecture
    middle, halo = (
        ceil(length / shape.multiple_px) * shape.multiple_px
        for length in (pixels.shape[axis] / 2, card.halo_px)
    )
    first = _split_if_too_large(forward, card, np.split(pixels, [middle + halo], axis)[0])
    second = _split_if_too_large(forward, card, np.split(pixels, [middle - halo], axis)[1])
    halves = (
        np.split(first, [middle // shape.stride], axis + 1)[0],
        np.split(second, [halo // shape.stride], axis + 1)[1],
    )
    return np.concatenate(halves, axis + 1)


def batch_size(card: Card, device: Device, one_core: bool) -> int:
    pixels = _CUDA_PX if device == "cuda" else _ONE_CORE_PX if one_core else _ALL_CORES_PX
    return max(pixels // card.input_px**2, 1)


def open_session(path: Path | bytes) -> onnxruntime.InferenceSession:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # A window for each core scales better than all cores on one window.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _int8(folder: Path) -> Forward:
    session = open_session(folder / INT8)
    return lambda pixels: session.run(None, {"pixels": pixels})[0]


def require_device(device: Device) -> None:
    if device == "cuda" and (problem := cuda_problem()):
        raise HistosurvError(f"This project runs on CUDA. {problem} To use the CPU, set `device: cpu`.")


def _torch(folder: Path, card: Card, device: Device, precision: Precision) -> Forward:
    import torch

    from histosurv.models.network import load_network
    from histosurv.models.networks.patch import WithEmbedding

    require_device(device)
    network: torch.nn.Module = load_network(folder, card)
    if card.task == "patches":
        network = WithEmbedding(network)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # Autocast keeps sums and normalisation in float32, where a network cast whole can overflow.
    return in_batches(torch.autocast(device, torch.float16, precision == "float16")(network), device)


def in_batches(network: Callable[[torch.Tensor], torch.Tensor], device: Device) -> Forward:
    """One thread computes, while the callers decode. A batch that the GPU cannot hold is halved.

    With pinned memory that thread never waits for the GPU, and it alone needs cuDNN's plans.
    """
    import torch

    computer, most, gpu = ThreadPoolExecutor(1), 2**31, device == "cuda"

    @torch.inference_mode()
    def start(batch: torch.Tensor) -> tuple[torch.Tensor, torch.cuda.Event | None]:
        nonlocal most
        while True:
            try:
                output = torch.cat(
                    [network(part.to(device, non_blocking=True)) for part in batch.split(most)]
                )
                break
            except torch.OutOfMemoryError:
                if min(most, len(batch)) == 1:
                    raise
                most = min(most, len(batch)) // 2
        output = output.float().contiguous().to("cpu", non_blocking=True)
        if not gpu:
            return output, None
        return output, torch.cuda.current_stream().record_event(torch.cuda.Event(blocking=True))

    def forward(pixels: np.ndarray) -> np.ndarray:
        batch = torch.empty(pixels.shape, dtype=getattr(torch, pixels.dtype.name), pin_memory=gpu)
        batch.numpy()[:] = pixels
        output, copied = computer.submit(start, batch).result()
        if copied:
            copied.synchronize()
        return output.numpy()

    return forward
