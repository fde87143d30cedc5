"""Which map cells are tumour, which are the tumour's own stroma, and which its outer margin."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from histosurv.annotations.rasterize import Masks
from histosurv.inference.maps import read_map, write_map
from histosurv.measures import border
from histosurv.measures.settings import TilSettings
from histosurv.measures.sparse import Box, islands

COMPARTMENTS = "compartments.zarr"
NAMES = ("tumor", "stroma", "excluded")
# The outer limits of the bands of distance from the tumour's edge. `columns.BANDS` names them.
TUMOR_BAND_UM, STROMA_BANDS_UM = 50, (50, 100, 250, 500)


@dataclass(frozen=True)
class Compartments:
    """Only the first three are stored."""

    tumor: np.ndarray
    stroma: np.ndarray
    """Within the tumour's border."""
    excluded: np.ndarray
    """Tissue under an artefact, in an excluded region, outside an outline or in no measured core."""
    border: np.ndarray | None = None
    """All that the tumour's border encloses."""
    margin: np.ndarray | None = None
    """The stroma just outside the border. Outside a drawn border it is also `excluded`, from all else."""
    necrosis: np.ndarray | None = None
    """None if the region model has no such class."""
    bands: np.ndarray | None = None
    """1 deep in tumour, 2 at its edge, from 3 on in the stroma's bands, and 0 elsewhere."""

    def regions(self) -> dict[str, np.ndarray]:
        return {name: mask for name, mask in vars(self).items() if mask is not None and name != "bands"}


def usable_tissue(tissue: np.ndarray, artefacts: np.ndarray, drawn: Masks) -> np.ndarray:
    usable = tissue & ~artefacts
    if drawn.score is not None:
        usable &= drawn.score
    if drawn.exclude is not None:
        usable &= ~drawn.exclude
    return usable


def find_compartments(
    tissue: np.ndarray,
    tumor: np.ndarray,
    stroma: np.ndarray,
    artefacts: np.ndarray,
    drawn: Masks,
    cell_um: float,
    settings: TilSettings,
    necrosis: np.ndarray | None = None,
) -> Compartments:
    """Pieces of tissue that lie beyond each other's reach are taken one by one, without the glass between."""
    reach = int((settings.margin_um + border.OUTER_MARGIN_UM) / cell_um) + 1
    boxes = list(islands(tissue if drawn.border is None else tissue | drawn.border, reach))
    usable = [usable_tissue(tissue[box], artefacts[box], crop(drawn, box)) for box in boxes]
    usable_mm2 = sum(map(np.count_nonzero, usable)) * cell_um**2 / 1e6
    focus_mm2 = min(settings.min_focus_mm2, border.FOCUS_SHARE * usable_mm2)
    settings = settings.model_copy(update={"min_focus_mm2": focus_mm2})
    whole = {name: np.zeros(tissue.shape, bool) for name in (*NAMES, "border", "margin")}
    whole["bands"] = np.zeros(tissue.shape, np.uint8)
    if necrosis is not None:
        whole["necrosis"] = np.zeros(tissue.shape, bool)
    for box, own in zip(boxes, usable, strict=True):
        dead = None if necrosis is None else necrosis[box]
        part = _find(tissue[box], own, tumor[box], stroma[box], dead, crop(drawn, box), cell_um, settings)
        for name, values in whole.items():
            values[box] = getattr(part, name)
    return Compartments(**whole)


def _find(
    tissue: np.ndarray,
    usable: np.ndarray,
    tumor: np.ndarray,
    stroma: np.ndarray,
    necrosis: np.ndarray | None,
    drawn: Masks,
    cell_um: float,
    settings: TilSettings,
) -> Compartments:
    tumor, stroma = _corrected(tumor, stroma, usable, drawn, cell_um, settings)
    if drawn.border is None:
        shown = tissue if drawn.score is None else tissue & drawn.score
        inside = border.predicted_border(tumor, shown, cell_um, settings.margin_um)
    else:
        # The rim goes around the tumour, not the outlines, so that one drawn with room to spare is kept.
        outlined = border.closed_over(drawn.border, settings.margin_um / cell_um)
        tumor = tumor & outlined
        inside = outlined | border.grown(tumor, border.RIM_UM / cell_um)
        usable = usable & inside
    margin = stroma & ~inside & border.grown(inside, border.OUTER_MARGIN_UM / cell_um)
    if necrosis is not None:
        necrosis = necrosis & usable & ~tumor & ~stroma
    bands = _bands(tumor, stroma, cell_um)
    return Compartments(tumor, stroma & inside, tissue & ~usable, inside, margin, necrosis, bands)


def crop(drawn: Masks, box: Box) -> Masks:
    return Masks(**{name: mask[box] for name, mask in vars(drawn).items() if mask is not None})


def _corrected(
    tumor: np.ndarray,
    stroma: np.ndarray,
    usable: np.ndarray,
    drawn: Masks,
    cell_um: float,
    settings: TilSettings,
) -> tuple[np.ndarray, np.ndarray]:
    """The usable tumour and stroma, as the pathologist corrected them. Specks of tumour are neither."""
    may_be_tumor = usable
    if drawn.stroma is not None:
        may_be_tumor, stroma = usable & ~drawn.stroma, stroma | drawn.stroma
    tumor = border.without_specks(tumor & may_be_tumor, cell_um, settings.min_tumor_mm2)
    if drawn.tumor is not None:
        # What the pathologist took out of the tumour is stroma, unless they excluded it.
        tumor, stroma = drawn.tumor & may_be_tumor, stroma | tumor
    elif drawn.border is not None:
        tumor = tumor | border.missed_nests(drawn.border, tumor, cell_um) & may_be_tumor
    else:
        tumor = border.in_foci(tumor, cell_um, settings.min_focus_mm2)
    return tumor, stroma & usable & ~tumor


def _bands(tumor: np.ndarray, stroma: np.ndarray, cell_um: float) -> np.ndarray:
    """A tumour's edge is where it meets stroma, not glass."""
    bands = np.zeros(tumor.shape, np.uint8)
    for box in islands(tumor, int(max(STROMA_BANDS_UM) / cell_um) + 1):
        at_edge = tumor[box] & (border.distance_to(stroma[box]) <= TUMOR_BAND_UM / cell_um)
        bands[box] = tumor[box].view(np.uint8) + at_edge
        distance = border.distance_to(tumor[box])
        for band, limit in reversed(list(enumerate(STROMA_BANDS_UM, 3))):
            np.copyto(bands[box], band, where=stroma[box] & (distance <= limit / cell_um))
    return bands


def write_compartments(compartments: Compartments, folder: Path) -> None:
    numbers = np.zeros(compartments.tumor.shape, np.uint8)
    for number, name in enumerate(NAMES, 1):
        numbers[getattr(compartments, name)] = number
    write_map(folder / COMPARTMENTS, numbers, classes=["", *NAMES])


def read_compartments(folder: Path) -> Compartments:
    """Without TIL models, tumour and stroma are empty."""
    numbers, attributes = read_map(folder / COMPARTMENTS)
    return Compartments(*(numbers == attributes["classes"].index(name) for name in NAMES))
