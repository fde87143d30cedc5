"""Grad-CAM (Selvaraju et al. 2017), for convolutional networks and transformers alike.

torch takes seconds to import, and `activation.py` needs only the drawing, so it is imported late.
"""

from collections.abc import Sequence
from math import isqrt
from typing import TYPE_CHECKING

import cv2
import numpy as np

from histosurv.errors import HistosurvError

if TYPE_CHECKING:
    import torch


def grad_cam(network: torch.nn.Module, pixels: np.ndarray, classes: Sequence[int] | np.ndarray) -> np.ndarray:
    """(n, height, width) from 0 to 1: what speaks for each patch's class, in a float32 network in `eval`."""
    import torch
    from torch import nn

    outputs: list[torch.Tensor] = []
    kinds = (nn.Conv2d, nn.BatchNorm2d, nn.LayerNorm, nn.ReLU, nn.Sequential)
    watched = [layer for layer in network.modules() if isinstance(layer, kinds)]
    hooks = [layer.register_forward_hook(lambda _, __, output: outputs.append(output)) for layer in watched]
    maps = np.zeros(pixels.shape[:3], np.float32)
    try:
        # One at a time, as the whole graph is kept.
        for row, (patch, index) in enumerate(zip(pixels, classes, strict=True)):
            outputs.clear()
            with torch.enable_grad():
                logits = network(torch.tensor(patch[None], dtype=torch.float32, requires_grad=True))[0]
                # Evidence that raises all classes alike decides nothing.
                heat = _heat(logits[int(index)] - logits.mean(), outputs)
            maps[row] = spread_over(patch, heat)
    finally:
        for hook in hooks:
            hook.remove()
    return maps


def spread_over(patch: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """A feature map's heat at the patch's size, with 1 for the highest."""
    return cv2.resize(heat / max(heat.max(), 1e-30), patch.shape[1::-1]).clip(0, 1)


def _heat(score: torch.Tensor, outputs: list[torch.Tensor]) -> np.ndarray:
    """From the last map that bears on the score. Of a transformer's last tokens, only the class's does."""
    import torch

    for output in reversed(outputs):
        values = _as_map(output) if isinstance(output, torch.Tensor) and output.requires_grad else None
        if values is None:
            continue
        (gradient,) = torch.autograd.grad(score, output, retain_graph=True, allow_unused=True)
        slopes = None if gradient is None else _as_map(gradient)
        if slopes is not None and slopes.any():
            return (values.detach() @ slopes.mean((0, 1))).relu().numpy()
    raise HistosurvError("This network has no feature map from which Grad-CAM could be drawn.")


def _as_map(tensor: torch.Tensor) -> torch.Tensor | None:
    """(side, side, channels), whether it came with channels first, last, or as tokens after a class token."""
    match tensor.shape:
        case (1, _, height, width) if height == width > 1:
            return tensor[0].permute(1, 2, 0)
        case (1, height, width, _) if height == width > 1:
            return tensor[0]
        case (1, tokens, _) if tokens >= 4:
            side = isqrt(tokens)
            return tensor[0, -side * side :].unflatten(0, (side, side))
    return None


def overlay(pixels: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """The patch, tinted from blue to red as its heat rises. The heat may be of another size."""
    heat = cv2.resize(heat.astype(np.float32), pixels.shape[1::-1])
    colours = cv2.applyColorMap(cv2.convertScaleAbs(heat, alpha=255), cv2.COLORMAP_TURBO)[..., ::-1]
    cover = (0.15 + 0.35 * heat)[..., None]
    return (pixels[..., :3] * (1 - cover) + colours * cover).round().astype(np.uint8)
