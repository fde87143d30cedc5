"""All that is known of a slide on the map grid, and what it sums to in the whole slide or in one core."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from histosurv.annotations.rasterize import Masks
from histosurv.measures import ratios, til
from histosurv.measures.compartments import Compartments, crop, find_compartments
from histosurv.measures.settings import TilSettings
from histosurv.measures.sparse import Box
from histosurv.measures.sums import Sums

_MAPS = ("artefacts", "tumor", "stroma", "necrosis", "patches", "positive_px")
_POINTS = ("lymphocytes", "positive_cells")


@dataclass(frozen=True)
class Layers:
    """What was not predicted is None. Points are rows and columns, in map cells and their fractions."""

    cell_um: float
    tissue: np.ndarray
    artefacts: np.ndarray
    drawn: Masks = field(default_factory=Masks)
    tumor: np.ndarray | None = None
    stroma: np.ndarray | None = None
    lymphocytes: np.ndarray | None = None
    patches: np.ndarray | None = None
    """Each map cell's number from `ratios.tissue_numbers`."""
    known_tissues: np.ndarray | None = None
    """The numbers that the patch model can give."""
    positive_px: np.ndarray | None = None
    pixel_mm2: float = 0
    positive_cells: np.ndarray | None = None
    necrosis: np.ndarray | None = None

    def within(self, box: Box, inside: np.ndarray) -> Self:
        """Only the tissue of `box` that is `inside`: nothing around it has any effect on its measures."""
        parts: dict[str, Any] = {
            name: whole[box] for name in _MAPS if (whole := getattr(self, name)) is not None
        }
        corner, end = np.array([(span.start, span.stop) for span in box]).T
        for name in _POINTS:
            if (points := getattr(self, name)) is not None:
                points = points[(points[:, 0] >= corner[0]) & (points[:, 0] < end[0])]
                parts[name] = points[(points[:, 1] >= corner[1]) & (points[:, 1] < end[1])] - corner
        return replace(self, tissue=self.tissue[box] & inside, drawn=crop(self.drawn, box), **parts)


def sum_layers(layers: Layers, settings: TilSettings) -> tuple[Compartments, Sums]:
    if layers.tumor is None or layers.stroma is None:
        tumor = stroma = np.zeros(layers.tissue.shape, bool)
        drawn = replace(layers.drawn, tumor=tumor, stroma=None)
    else:
        tumor, stroma, drawn = layers.tumor, layers.stroma, layers.drawn
    found = find_compartments(
        layers.tissue, tumor, stroma, layers.artefacts, drawn, layers.cell_um, settings, layers.necrosis
    )
    usable, cell_mm2 = layers.tissue & ~found.excluded, layers.cell_um**2 / 1e6
    sums = Sums(int(np.count_nonzero(layers.tissue)) * cell_mm2, int(np.count_nonzero(usable)) * cell_mm2)
    if not sums.measured_mm2:
        return found, sums
    if layers.lymphocytes is not None:
        sums = replace(sums, tils=til.count(found, layers.lymphocytes.astype(int), layers.cell_um))
    if layers.patches is not None and layers.known_tissues is not None:
        sums = replace(sums, patch_mm2=ratios.count(layers.patches[usable], layers.known_tissues, cell_mm2))
    if layers.positive_px is not None:
        dab = {"positive_mm2": int(layers.positive_px[usable].sum(dtype=np.int64)) * layers.pixel_mm2}
        if layers.positive_cells is not None:
            cells = int(usable[tuple(layers.positive_cells.astype(int).T)].sum())
            dab |= {"cells": cells, "searched_mm2": sums.measured_mm2}
        sums = replace(sums, dab=dab)
    return found, sums
