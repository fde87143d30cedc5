"""The grid of square fields in which TILs are graded."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import cv2
import numpy as np

if TYPE_CHECKING:
    from histosurv.slides.store import Facts

GRADES = {"none": "none to very less", "slight": "slight", "marked": "moderate to marked"}
"""Each grade's label in tables and datasets, and its full name."""


@dataclass(frozen=True)
class FieldGrid:
    """In map cells. It starts where the tissue does, so the glass around a section does not move it."""

    top: int
    left: int
    side: int
    rows: int
    columns: int

    @classmethod
    def over(cls, tissue: np.ndarray, cell_um: float, field_um: float) -> Self:
        left, top, width, height = cv2.boundingRect(tissue.view(np.uint8))
        side = round(field_um / cell_um)
        return cls(top, left, side, max(-(-height // side), 1), max(-(-width // side), 1))

    def area(self, mask: np.ndarray) -> np.ndarray:
        """How many of each field's map cells are in `mask`, row by row."""
        within = mask[self.top :, self.left : self.left + self.columns * self.side]
        bands = [within[row * self.side : (row + 1) * self.side].sum(axis=0) for row in range(self.rows)]
        return np.add.reduceat(bands, np.arange(self.columns) * self.side, axis=1).ravel()

    def count(self, cells: np.ndarray) -> np.ndarray:
        """How many of `cells`, each the row and column of a map cell in tissue, lie in each field."""
        row, column = ((cells - (self.top, self.left)) // self.side).T
        return np.bincount(row * self.columns + column, minlength=self.rows * self.columns)

    def filled(self, tissue: np.ndarray) -> np.ndarray:
        """The numbers of the fields that are over half tissue. What lies beyond the scan is glass."""
        return np.flatnonzero(2 * self.area(tissue) > self.side**2)

    def boxes(self, numbers: np.ndarray, facts: Facts) -> np.ndarray:
        """Left, top, right and bottom in level-0 pixels."""
        row, column = np.divmod(numbers, self.columns)
        corner = np.column_stack([column, row]) * self.side + (self.left, self.top)
        return np.hstack([corner, corner + self.side]) * facts.cell_px * facts.reduction + np.tile(
            facts.origin, 2
        )
