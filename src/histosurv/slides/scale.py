"""The scales of a store: its pixels, and the grid that its maps share."""

from math import log2

STORE_MPP = 0.5
CELL_UM = 8.0
# Light microscopes resolve no finer than the first; past the second, no nucleus can be made out.
PLAUSIBLE_MPP = (0.05, 2.2)


def store_reduction(mpp: float) -> int:
    """The power of two that brings `mpp` nearest to the store's scale, without enlarging."""
    return 2 ** max(round(log2(STORE_MPP / mpp)), 0)


def cell_pixels(mpp: float) -> int:
    """How many pixels of `mpp` make the side of a map cell."""
    return 2 ** max(round(log2(CELL_UM / mpp)), 0)
