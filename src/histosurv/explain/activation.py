"""Grad-CAM without gradients, and so without torch, from the int8 network that the CPU runs.

Under a head that is linear in the mean of the last feature map, the gradient is the head's weights.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from histosurv.explain.grad_cam import grad_cam, spread_over
from histosurv.models.card import INT8, Card
from histosurv.models.device import Device
from histosurv.models.engine import open_session

Explainer = Callable[[np.ndarray, Sequence[int]], np.ndarray]
"""Patches and a class for each, to what `grad_cam` gives."""


def explainer(folder: Path, card: Card, device: Device) -> Explainer:
    """The int8 network is explained only where it made the predictions."""
    plain_int8 = (card.architecture.kind, card.precision, device) == ("classifier", "int8", "cpu")
    if plain_int8 and (quick := _from_activations(folder, card)):
        return quick
    from histosurv.models.network import load_network

    return partial(grad_cam, load_network(folder, card))


def _from_activations(folder: Path, card: Card) -> Explainer | None:
    """None unless the head's weights on the mean of the last pooled map give the network's own logits."""
    import onnx

    model = onnx.load(folder / INT8)
    pooled = [
        node.input[0] for node in model.graph.node if node.op_type in ("ReduceMean", "GlobalAveragePool")
    ]
    head = {
        tensor.name.removeprefix("network.head."): onnx.numpy_helper.to_array(tensor)
        for tensor in model.graph.initializer
        if tensor.name.startswith("network.head.")
    }
    if not pooled or "weight" not in head:
        return None
    model.graph.output.add(name=pooled[-1])
    session = open_session(model.SerializeToString())
    weights = head["weight"]
    noise = np.random.default_rng(0).integers(0, 256, (1, card.input_px, card.input_px, 3), np.uint8)
    rows, maps = session.run(None, {"pixels": noise})
    if maps.ndim != 4 or maps.shape[1] != weights.shape[1] or maps.shape[2] == 1:
        return None
    logits = weights @ maps[0].mean((1, 2)) + head.get("bias", 0)
    if not np.allclose(logits, rows[0, : len(weights)], rtol=1e-4, atol=1e-4):
        return None
    # Evidence that raises all classes alike decides nothing.
    slopes = weights - weights.mean(0)

    def explain(pixels: np.ndarray, classes: Sequence[int]) -> np.ndarray:
        heats = np.einsum("nchw,nc->nhw", session.run(None, {"pixels": pixels})[1], slopes[list(classes)])
        return np.stack(list(map(spread_over, pixels, heats.clip(min=0), strict=True)))

    return explain
