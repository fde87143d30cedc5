"""A user's own patch network, as an ONNX file or a `torch.export` archive, run as it was supplied."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from histosurv.errors import HistosurvError
from histosurv.models.card import Card
from histosurv.models.device import Device
from histosurv.models.engine import Model, batch_size, open_session

if TYPE_CHECKING:
    import onnx

_AS_SUPPLIED = "as-saved"
_ONNX_TYPES = {"float": "float32", "double": "float64"}


@dataclass(frozen=True)
class Supplied:
    shape: Sequence[int | None]
    """Of its one input. None is an axis of any length."""
    dtype: str
    run: Callable[[np.ndarray], Sequence[np.ndarray]]
    most: int | None = None
    """The largest batch that it takes, where that is not fixed."""


def _onnx_tensors(path: Path) -> list[onnx.TensorProto]:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        graph = onnx.load(path, load_external_data=False).graph
    except DecodeError:
        raise HistosurvError(f"{path} is not an ONNX file, or is damaged.") from None
    return [*graph.initializer, *(setting.t for node in graph.node for setting in node.attribute)]


def supplied_precision(path: Path) -> str:
    """Of an ONNX file, the type of most of its weights."""
    if path.suffix != ".onnx":
        return _AS_SUPPLIED
    from onnx.helper import tensor_dtype_to_np_dtype

    counts = Counter[str]()
    for tensor in _onnx_tensors(path):
        # Shapes and axes are int64.
        if tensor.data_type and (name := tensor_dtype_to_np_dtype(tensor.data_type).name) != "int64":
            counts[name] += prod(tensor.dims)
    return max(counts, key=counts.__getitem__, default=_AS_SUPPLIED)


def weight_files(path: Path) -> list[Path]:
    """The files beside an ONNX graph in which it keeps weights."""
    tensors = _onnx_tensors(path)
    names = sorted({one.value for tensor in tensors for one in tensor.external_data if one.key == "location"})
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in names):
        raise HistosurvError(f"{path} keeps weights outside its folder. Export it again, into that folder.")
    return [path.parent / name for name in names]


def load_supplied(folder: Path, card: Card, device: Device) -> Model:
    """Tries the network at once, so that one which does not fit its card never reaches a slide."""
    path = folder / str(card.architecture.file)
    try:
        if path.suffix == ".onnx":
            network, batch = _open_onnx(path), batch_size(card, "cpu", one_core=True)
        else:
            from histosurv.models.exported import open_exported

            network, batch = open_exported(path, device), batch_size(card, device, one_core=False)
        run = _on_patches(network, card, path)
        _check_output(run(_trial_patches(card.input_px)), card, path)
    except HistosurvError:
        raise
    except Exception as error:  # the runtimes' errors share no base class
        raise HistosurvError(f"{path} cannot be run on patches of {card.input_px} px: {error}") from error

    def forward(pixels: np.ndarray) -> np.ndarray:
        scores, *embedding = (output.astype(np.float32) for output in run(pixels))
        if card.architecture.output == "probabilities":
            scores = np.log(np.maximum(scores, 1e-30))
        return np.hstack([scores, *embedding])

    return Model(card, forward, network.shape[0] or min(batch, network.most or batch))


def _open_onnx(path: Path) -> Supplied:
    session = open_session(path)
    inputs = session.get_inputs()
    if len(inputs) != 1:
        raise HistosurvError(f"{path} has {len(inputs)} inputs, but must have one: the patches.")
    dtype = inputs[0].type.removeprefix("tensor(").removesuffix(")")
    return Supplied(
        [length if isinstance(length, int) else None for length in inputs[0].shape],
        _ONNX_TYPES.get(dtype, dtype),
        lambda batch: session.run(None, {inputs[0].name: batch}),
    )


def _on_patches(network: Supplied, card: Card, path: Path) -> Callable[[np.ndarray], list[np.ndarray]]:
    """From any number of RGB patches to the network's outputs, whatever its own layout and batch."""
    shape = list(network.shape)
    channels_last = shape[-1:] == [3]
    wanted = [card.input_px] * 2 + [3] if channels_last else [3] + [card.input_px] * 2
    if len(shape) != 4 or any(has not in (None, wants) for has, wants in zip(shape[1:], wanted, strict=True)):
        takes = " × ".join(str(length or "any") for length in shape)
        raise HistosurvError(f"{path} takes {takes}, but its card says RGB patches of {card.input_px} px.")
    mean, std = np.array(card.mean, np.float32), np.array(card.std, np.float32)
    if not network.dtype.startswith("float") and (network.dtype != "uint8" or mean.any() or (std != 1).any()):
        raise HistosurvError(
            f"{path} takes {network.dtype}. It must take floats, or bytes with mean 0 and std 1."
        )
    if network.dtype != "uint8" and mean.any() and mean.max() <= 1 and std.max() < 1:
        raise HistosurvError(
            f"The card of {path}: `mean` and `std` are of pixels from 0 to 255. Multiply by 255."
        )

    def run_batch(pixels: np.ndarray) -> list[np.ndarray]:
        # An export with a fixed batch takes no other, and one with a free batch may refuse a batch of 1.
        filled = np.resize(pixels, (shape[0] or max(len(pixels), 2), *pixels.shape[1:]))
        values = (filled - mean) / std
        batch = np.ascontiguousarray(values if channels_last else values.transpose(0, 3, 1, 2), network.dtype)
        outputs = [np.asarray(output) for output in network.run(batch)]
        if not 0 < len(outputs) < 3 or any(
            one.shape[:1] != batch.shape[:1] or one.squeeze().ndim > 2 for one in outputs
        ):
            raise HistosurvError(
                f"{path} gives {', '.join(str(one.shape) for one in outputs)} for {len(batch)} patches. "
                "It must give a row of class scores for each, and may give an embedding as a second output."
            )
        return [output.reshape(len(batch), -1)[: len(pixels)] for output in outputs]

    def run(pixels: np.ndarray) -> list[np.ndarray]:
        step = shape[0] or network.most or len(pixels)
        parts = [run_batch(pixels[start : start + step]) for start in range(0, len(pixels), step)]
        return [np.concatenate(output) for output in zip(*parts, strict=True)]

    return run


def _trial_patches(side: int) -> np.ndarray:
    """Grainy glass, eosin and haematoxylin."""
    colours = np.array([[235, 235, 235], [220, 140, 180], [90, 50, 140]])[:, None, None]
    return (colours + np.random.default_rng(0).integers(-20, 20, (3, side, side, 3))).astype(np.uint8)


def _check_output(outputs: Sequence[np.ndarray], card: Card, path: Path) -> None:
    scores = outputs[0]
    if scores.shape[1] != len(card.classes):
        raise HistosurvError(
            f"{path} gives {scores.shape[1]} values for a patch, but its card names {len(card.classes)} "
            f"classes: {', '.join(card.classes)}."
        )
    if not all(np.isfinite(output).all() for output in outputs):
        raise HistosurvError(f"{path} gives values that are not numbers. Check the card's `mean` and `std`.")
    shares = (scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=0.01)
    if shares != (card.architecture.output == "probabilities"):
        found, right = ("do", "probabilities") if shares else ("do not", "logits")
        raise HistosurvError(
            f"The card of {path} says that it gives {card.architecture.output}, but they {found} lie "
            f"between 0 and 1 and add up to 1. If they are {right}, set `architecture.output: {right}`."
        )
