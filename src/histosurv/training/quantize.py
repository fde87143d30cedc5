"""Making the int8 network that the CPU runs."""

import logging
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization

from histosurv.models.card import SLIM, Description
from histosurv.models.networks.base import Network
from histosurv.models.networks.patch import WithEmbedding

_PATCHES_TOGETHER = 16


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[np.ndarray], together: int) -> None:
        images = np.concatenate(list(batches))
        self.images = iter(np.array_split(images, max(len(images) // together, 1)))

    def get_next(self) -> dict[str, np.ndarray] | None:
        pixels = next(self.images, None)
        return None if pixels is None else {"pixels": pixels}


def suits_int8(network: Network) -> bool:
    """Only convolutions are quantized, which costs a transformer or ConvNeXt accuracy and wins no time."""
    return not any(isinstance(layer, torch.nn.LayerNorm) for layer in network.modules())


def write_int8(network: Network, model: Description, calibration: Iterable[np.ndarray], path: Path) -> None:
    graph = _export_patches(network, model) if model.task == "patches" else _export_windows(network, model)
    if model.task != "patches" or model.input_px % 2 == 0:
        _regroup_stem(graph.graph)
    exact = _as_bytes(graph.graph, model)
    convolutions = [node.name for node in graph.graph.node if node.op_type == "Conv"]
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(graph, Path(scratch) / "float.onnx")
        quantization.quant_pre_process(
            Path(scratch) / "float.onnx", Path(scratch) / "fused.onnx", skip_symbolic_shape=True
        )
        quantization.quantize_static(
            Path(scratch) / "fused.onnx",
            path,
            # Ranges are averaged over the runs, and a single patch, of one tissue, spans too little.
            _Calibration(calibration, _PATCHES_TOGETHER if model.task == "patches" else 1),
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool", "Resize"],
            # Rounded logits would make flat-topped peaks, and the head costs next to nothing.
            nodes_to_exclude=[] if model.task == "patches" else convolutions[-1:],
            per_channel=True,
            # Seven-bit weights cannot overflow on processors without VNNI, so all give the same sums.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={
                "CalibMovingAverage": True,
                "CalibMovingAverageConstant": 0.05,
                "TensorQuantOverrides": exact,
            },
        )
    if exact:
        _skip_normalisation(path, *exact)


def _as_bytes(graph: onnx.GraphProto, model: Description) -> dict[str, list[dict[str, Any]]]:
    """With one mean and spread for all colours, the pixels are the first convolution's int8 input already."""
    stem = next(node for node in graph.node if node.op_type == "Conv")
    if model.architecture.encoder != SLIM or isinstance(model.std, list) or model.mean not in range(256):
        return {}
    rounding = {"scale": np.array(1 / model.std, np.float32), "zero_point": np.array(model.mean, np.uint8)}
    return {stem.input[0]: [rounding]}


def _skip_normalisation(path: Path, normalised: str) -> None:
    model = onnx.load(path)
    rounding = next(node for node in model.graph.node if node.input[:1] == [normalised])
    rounding.CopyFrom(onnx.helper.make_node("Transpose", ["pixels"], rounding.output, perm=[0, 3, 1, 2]))
    outputs = [output.name for output in model.graph.output]
    onnx.save(onnx.utils.Extractor(model).extract_model(["pixels"], outputs), path)


def _export_windows(network: Network, model: Description) -> onnx.ModelProto:
    multiple_px = model.architecture.multiple_px
    example = torch.zeros((1, 4 * multiple_px, 6 * multiple_px, 3), dtype=torch.uint8)
    sides = {
        axis: multiple_px * torch.export.Dim(name, min=1) for axis, name in ((1, "rows"), (2, "columns"))
    }
    return _export(network, example, sides)


def _export_patches(network: Network, model: Description) -> onnx.ModelProto:
    example = torch.zeros((2, model.input_px, model.input_px, model.input_channels), dtype=torch.uint8)
    graph = _export(WithEmbedding(network).eval(), example, {0: torch.export.Dim("patches", min=1)})
    _widen_normalisation(graph.graph, model.input_px)
    return graph


def _widen_normalisation(graph: onnx.GraphProto, side_px: int) -> None:
    """Give each colour's mean and spread for a whole row: applied a pixel at a time, they are far slower."""
    names = {node.input[1] for node in graph.node if node.op_type in ("Sub", "Div")}
    for tensor in graph.initializer:
        if tensor.name in names and tensor.name.endswith((".mean", ".std")) and list(tensor.dims) == [3]:
            row = np.tile(onnx.numpy_helper.to_array(tensor), (side_px, 1))
            tensor.CopyFrom(onnx.numpy_helper.from_array(row, tensor.name))
            graph.ClearField("value_info")


def _export(network: torch.nn.Module, example: torch.Tensor, free: dict[int, Any]) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter warns of torch's own internals
        program = torch.onnx.export(
            network,
            (example,),
            input_names=["pixels"],
            dynamic_shapes=(free,),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    # The exporter notes each node's source file, which would put the trainer's folders into the model.
    for part in (
        graph.graph,
        *graph.graph.node,
        *graph.graph.value_info,
        *graph.graph.input,
        *graph.graph.output,
    ):
        part.ClearField("metadata_props")
    return graph


def _regroup_stem(graph: onnx.GraphProto) -> None:
    """Rewrite a 7 × 7, stride-2 convolution of 3 channels as the same sums over 2 × 2 squares of 12.

    The fast int8 kernels need channels in fours. Without them a ResNet's stem takes a third of all the time.
    """
    place, stem = next((place, node) for place, node in enumerate(graph.node) if node.op_type == "Conv")
    tensor = next(tensor for tensor in graph.initializer if tensor.name == stem.input[1])
    weights = onnx.numpy_helper.to_array(tensor)
    settings = {setting.name: list(setting.ints) for setting in stem.attribute}
    if weights.shape[1:] != (3, 7, 7) or settings["strides"] != [2, 2] or settings["pads"] != [3] * 4:
        return
    squares = np.pad(weights, [(0, 0), (0, 0), (1, 0), (1, 0)]).reshape(-1, 3, 4, 2, 4, 2)
    regrouped = squares.transpose(0, 3, 5, 1, 2, 4).reshape(-1, 12, 4, 4)
    tensor.CopyFrom(onnx.numpy_helper.from_array(regrouped, tensor.name))
    graph.ClearField("value_info")
    image, *parameters = stem.input
    stem.CopyFrom(
        onnx.helper.make_node("Conv", ["squares", *parameters], stem.output, stem.name, pads=[2, 2, 1, 1])
    )
    graph.node.insert(
        place, onnx.helper.make_node("SpaceToDepth", [image], ["squares"], "squares", blocksize=2)
    )
