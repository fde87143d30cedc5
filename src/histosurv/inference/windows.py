"""Cutting tissue into the windows that a network sees."""

from dataclasses import dataclass
from math import ceil, floor, log2
from typing import Protocol

import cv2
import numpy as np

from histosurv.models.card import Card
from histosurv.models.engine import WINDOW_PX, Model, padded
from histosurv.models.resample import resample


class Scene(Protocol):
    """An image with its tissue marked on the map grid, whose cells are `cell_px` pixels wide."""

    @property
    def mpp(self) -> float: ...
    @property
    def cell_px(self) -> int: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def tissue(self) -> np.ndarray: ...
    def read(self, rows: slice, columns: slice, shrink: int = 1) -> np.ndarray:
        """`shrink` is 1, 2, 4 or 8, and divides the starts."""


@dataclass(frozen=True)
class Window:
    """The map cells that one run of the network answers for. No two windows share a cell."""

    rows: slice
    columns: slice


@dataclass(frozen=True)
class Logits:
    """A network's output for a window and its halo, and where that lies in the scene's pixels."""

    values: np.ndarray
    corner: np.ndarray
    """x and y of the top left corner."""
    step: np.ndarray
    """Width and height of one output pixel."""


def cut_windows(scene: Scene, card: Card, window_px: int = WINDOW_PX) -> list[Window]:
    """A grid of windows, each shrunk to the tissue in it."""
    side = max(round(window_px * card.mpp / (scene.mpp * scene.cell_px)), 1)
    windows = []
    for top in range(0, scene.tissue.shape[0], side):
        for left in range(0, scene.tissue.shape[1], side):
            x, y, width, height = cv2.boundingRect(
                scene.tissue[top : top + side, left : left + side].view(np.uint8)
            )
            if width:
                windows.append(Window(slice(top + y, top + y + height), slice(left + x, left + x + width)))
    return windows


def run_window(scene: Scene, model: Model, window: Window) -> Logits:
    card = model.card
    halo = ceil(card.halo_px * card.mpp / (scene.mpp * scene.cell_px) - 0.1)
    rows, columns = (
        slice(max(cells.start - halo, 0) * scene.cell_px, min((cells.stop + halo) * scene.cell_px, limit))
        for cells, limit in zip((window.rows, window.columns), scene.shape, strict=True)
    )
    shrink = min(2 ** max(floor(log2(card.mpp / scene.mpp) + 0.05), 0), scene.cell_px, 8)
    original = scene.read(rows, columns, shrink)
    pixels = resample(original, scene.mpp * shrink / card.mpp)
    values = model.predict(padded(pixels, card.architecture.multiple_px))
    step = card.architecture.stride * shrink * np.divide(original.shape[1::-1], pixels.shape[1::-1])
    return Logits(values, np.array([columns.start, rows.start]), step)
