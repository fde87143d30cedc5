"""A microarray's table of cores, and which part of the slide belongs to each."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from histosurv.errors import HistosurvError
from histosurv.tables.write import write_csv

if TYPE_CHECKING:
    from histosurv.slides.store import Facts

PICTURE = "cores.jpg"
COLOURS = {"found": "#007a5a", "control": "#0060b0", "excluded": "#555555", "nobody's": "#d03000"}
NOTES = "notes.txt"
FORMAT = 1
COLUMNS = ("core", "block", "row", "column", "patient_id", "x", "y", "radius", "reach", "status", "note")
USUAL_REACH = 1.15
"""In radii, for a core that is in one piece."""
_TABLE = "cores.parquet"


def write_cores(cores: pd.DataFrame, folder: Path) -> None:
    table = cores[list(COLUMNS)]
    table.attrs = {"format": FORMAT}
    table.to_parquet(folder / _TABLE, index=False)
    write_csv(table, folder / "cores.csv")


def has_cores(folder: Path) -> bool:
    """False for an array that was refused."""
    return (folder / _TABLE).is_file()


def read_cores(folder: Path) -> pd.DataFrame:
    """A row for every position of the map that names a patient or a control.

    Lengths are in level-0 pixels, and NaN where no core was found. `reach` takes in a torn core's pieces.
    """
    cores = pq.read_table(folder / _TABLE).to_pandas()
    if cores.attrs.pop("format", FORMAT) != FORMAT:
        raise HistosurvError(f"{folder} was written by another version of histosurv. Run again.")
    return cores


def paint_cores(cores: pd.DataFrame, facts: Facts, shape: tuple[int, int]) -> np.ndarray:
    """For each map cell, the row of its core, or -1. Where two cores reach, the nearer rim has it."""
    cell = facts.cell_px * facts.reduction
    reaches = cores["reach"] if "reach" in cores else cores["radius"] * USUAL_REACH
    across, down = (cores[axis] - start for axis, start in zip("xy", facts.origin, strict=True))
    circles = np.column_stack([across, down, cores["radius"], reaches]).astype(float) / cell
    owner = np.full(shape, -1, np.int16 if len(cores) < 2**15 else np.int32)
    for number in np.flatnonzero(np.isfinite(circles).all(axis=1)):
        x, y, radius, reach = circles[number]
        top, bottom = np.clip([int(y - reach), int(y + reach) + 1], 0, shape[0])
        left, right = np.clip([int(x - reach), int(x + reach) + 1], 0, shape[1])
        rows, columns = np.arange(top, bottom)[:, None] + 0.5, np.arange(left, right) + 0.5
        window = owner[top:bottom, left:right]
        distance, rival = np.hypot(columns - x, rows - y), circles[window]
        nearer = distance - radius < np.hypot(columns - rival[..., 0], rows - rival[..., 1]) - rival[..., 2]
        window[(distance <= reach) & ((window < 0) | nearer)] = number
    return owner
