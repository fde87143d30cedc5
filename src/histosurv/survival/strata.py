"""The strata of a table: their codes and names, and the weights that take them out of a curve."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from histosurv.clinical.values import value_key


def stratum_codes(table: pd.DataFrame, columns: Sequence[str]) -> np.ndarray | None:
    """A code for each combination of the columns' levels; None if there are no columns."""
    return table.groupby(list(columns)).ngroup().to_numpy(int) if columns else None


def stratum_names(table: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Each patient's levels as one text; empty if any is missing."""
    cells = table[list(columns)]
    names = [" / ".join(str(cell).removesuffix(".0") for cell in row) for row in cells.to_numpy(object)]
    return np.where(cells.notna().all(axis=1), np.array(names, dtype=object), "")


def stratum_key(name: str) -> tuple[str, ...]:
    """The same for every spelling of a stratum's name."""
    return tuple(map(value_key, name.split(" / ")))


def overlap_weights(groups: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """Weights that give every group the same mix of strata (Li and Li's generalised overlap weights).

    A stratum counts by how well it can compare the groups, and not at all if it lacks one of them.
    """
    rows, columns = (np.unique(codes, return_inverse=True)[1] for codes in (stratum, groups))
    counts = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(counts, (rows, columns), 1)
    with np.errstate(divide="ignore"):
        return 1 / (1 / counts).sum(1)[rows] / counts[rows, columns]
