"""The pathologists' scale, on which 80% means that 80% of the stroma shows a dense infiltrate."""

import numpy as np
import scipy  # loads its slow `optimize` only when that is used
from numpy.typing import ArrayLike

FORMULA = "100 × (1 − exp(−(density / {constant:,g})^1.5))"
_SEARCHED_PER_MM2 = np.geomspace(100, 100_000, 61)


def til_score(density: ArrayLike, constant: float) -> np.ndarray:
    """Both are lymphocytes per mm². The power keeps scattered cells, which make no infiltrate, near 0."""
    return -100 * np.expm1(-((np.asarray(density, float) / constant) ** 1.5))


def fit_constant(density: ArrayLike, readings: ArrayLike) -> float | None:
    """Of the least absolute error, which one misread slide does not drag, to three digits.

    None if no plausible one fits best, as when all readings are 0.
    """

    def error(constant: float) -> float:
        return float(np.abs(til_score(density, constant) - np.asarray(readings)).sum())

    best = int(np.argmin([error(constant) for constant in _SEARCHED_PER_MM2]))
    if best in (0, len(_SEARCHED_PER_MM2) - 1):
        return None
    found = scipy.optimize.minimize_scalar(error, bounds=_SEARCHED_PER_MM2[[best - 1, best + 1]])
    return float(f"{found.x:.3g}")
