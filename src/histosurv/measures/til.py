"""The stromal TIL score, from counts and areas that add up over blocks, slides and patients."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from histosurv.measures.columns import BANDS
from histosurv.measures.settings import TilSettings
from histosurv.measures.sparse import block_counts
from histosurv.measures.til_scale import til_score

if TYPE_CHECKING:
    from histosurv.measures.compartments import Compartments

# The largest blocks that are still many enough: the larger they are, the less neighbours resemble each other.
_BLOCKS_UM = (1000, 500, 250, 125)
_ENOUGH_BLOCKS = 20
_FEWEST_BLOCKS = 5
_RESAMPLES = 1000


@dataclass(frozen=True)
class Tally:
    tumor_mm2: float
    tumor_lymphocytes: int
    block_mm2: list[float]
    """The scored stroma in each block that has any."""
    block_lymphocytes: list[int]
    band_mm2: list[float] = field(default_factory=list)
    """The area of each of `BANDS`."""
    band_lymphocytes: list[int] = field(default_factory=list)
    margin_mm2: float = 0
    margin_lymphocytes: int = 0
    necrosis_mm2: float | None = None
    """None if the region model has no such class."""


def count(compartments: Compartments, lymphocytes: np.ndarray, cell_um: float) -> Tally:
    """`lymphocytes` has a row for each: the row and column of its map cell."""
    cell_mm2 = cell_um**2 / 1e6
    where = tuple(lymphocytes.T)
    bands, margin, necrosis = compartments.bands, compartments.margin, compartments.necrosis
    assert bands is not None and margin is not None
    for block_um in _BLOCKS_UM:
        side = round(block_um / cell_um)
        cells = block_counts(compartments.stroma, side)
        if np.count_nonzero(cells) >= _ENOUGH_BLOCKS:
            break
    counts = np.zeros_like(cells)
    np.add.at(counts, tuple((lymphocytes[compartments.stroma[where]] // side).T), 1)
    banded = bands[bands > 0]
    return Tally(
        tumor_mm2=int(np.count_nonzero(compartments.tumor)) * cell_mm2,
        tumor_lymphocytes=int(compartments.tumor[where].sum()),
        block_mm2=(cells[cells > 0] * cell_mm2).tolist(),
        block_lymphocytes=counts[cells > 0].tolist(),
        band_mm2=[int(np.count_nonzero(banded == number)) * cell_mm2 for number in range(1, len(BANDS) + 1)],
        band_lymphocytes=np.bincount(bands[where], minlength=len(BANDS) + 1)[1:].tolist(),
        margin_mm2=int(np.count_nonzero(margin)) * cell_mm2,
        margin_lymphocytes=int(margin[where].sum()),
        necrosis_mm2=None if necrosis is None else int(np.count_nonzero(necrosis)) * cell_mm2,
    )


def pool(tallies: Sequence[Tally]) -> Tally:
    necrosis = [tally.necrosis_mm2 for tally in tallies if tally.necrosis_mm2 is not None]
    return Tally(
        sum(tally.tumor_mm2 for tally in tallies),
        sum(tally.tumor_lymphocytes for tally in tallies),
        [area for tally in tallies for area in tally.block_mm2],
        [number for tally in tallies for number in tally.block_lymphocytes],
        [sum(areas) for areas in zip(*(tally.band_mm2 for tally in tallies), strict=True)],
        [sum(numbers) for numbers in zip(*(tally.band_lymphocytes for tally in tallies), strict=True)],
        sum(tally.margin_mm2 for tally in tallies),
        sum(tally.margin_lymphocytes for tally in tallies),
        sum(necrosis) if necrosis else None,
    )


def score(tally: Tally, settings: TilSettings) -> dict[str, float | str]:
    """The TIL columns of a slide, a core or a patient. `til_note` says why any is left out."""
    areas, counts = np.array(tally.block_mm2), np.array(tally.block_lymphocytes)
    stroma_mm2, lymphocytes = float(areas.sum()), int(counts.sum())
    row: dict[str, float | str] = {"tumor_mm2": tally.tumor_mm2, "stroma_mm2": stroma_mm2, "til_note": ""}
    if tally.necrosis_mm2 is not None:
        row["necrosis_mm2"] = tally.necrosis_mm2
    if not tally.tumor_mm2:
        return row | {"til_note": "no tumour was found"}
    row |= {
        "lymphocytes": lymphocytes,
        "tumor_lymphocytes": tally.tumor_lymphocytes,
        "tumor_til_density": tally.tumor_lymphocytes / tally.tumor_mm2,
        "margin_mm2": tally.margin_mm2,
        "margin_lymphocytes": tally.margin_lymphocytes,
    }
    if tally.margin_mm2 >= settings.min_stroma_mm2:
        row["margin_til_density"] = tally.margin_lymphocytes / tally.margin_mm2
    for name, area, number in zip(BANDS, tally.band_mm2, tally.band_lymphocytes, strict=False):
        if area >= settings.min_stroma_mm2:
            row[name] = number / area
    if stroma_mm2 < settings.min_stroma_mm2:
        return row | {
            "til_note": f"too little stroma: {stroma_mm2:.2g} of the {settings.min_stroma_mm2:g} mm² needed"
        }
    density = lymphocytes / stroma_mm2
    row |= _on_both_scales(density, settings) | {
        "til_area_percent": min(100 * density * settings.lymphocyte_um2 / 1e6, 100.0),
        "tumor_stroma_ratio": tally.tumor_mm2 / stroma_mm2,
    }
    if len(areas) < _FEWEST_BLOCKS:
        return row | {"til_note": "the stroma lies in too few blocks for an interval"}
    draws = np.random.default_rng(0).integers(len(areas), size=(_RESAMPLES, len(areas)), dtype=np.int32)
    low, high = np.quantile(counts[draws].sum(axis=1) / areas[draws].sum(axis=1), [0.025, 0.975])
    return row | _on_both_scales(low, settings, "_low") | _on_both_scales(high, settings, "_high")


def _on_both_scales(density: float, settings: TilSettings, ending: str = "") -> dict[str, float | str]:
    return {
        f"til_density{ending}": float(density),
        f"til_score{ending}": float(til_score(density, settings.scale_per_mm2)),
    }
