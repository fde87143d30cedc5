"""How well predicted points and regions agree with labelled ones."""

import numpy as np
from scipy.spatial import KDTree

type Count = float | np.integer

HIT_RADIUS_UM = 4.0
FROC_FALSE_PER_MM2 = (10, 20, 50, 100, 200, 300)


def match_points(found: np.ndarray, scores: np.ndarray, truth: np.ndarray, radius: float) -> np.ndarray:
    """Which found points are hits. From the best score down, each takes the nearest free true point."""
    hits = np.zeros(len(found), bool)
    taken: set[int] = set()
    near = KDTree(truth).query_ball_point(found, radius)
    for index in np.argsort(-scores, kind="stable"):
        if free := [candidate for candidate in near[index] if candidate not in taken]:
            taken.add(free[np.linalg.norm(truth[free] - found[index], axis=1).argmin()])
            hits[index] = True
    return hits


def overlap(both: Count, found: Count, true: Count) -> float:
    """F1 of counts, which is Dice of areas."""
    return float(2 * both / (found + true))


def froc(hits: np.ndarray, scores: np.ndarray, true: int, area_mm2: float) -> float:
    """The mean sensitivity at six rates of false positives per mm²."""
    ranked = hits[np.argsort(-scores, kind="stable")]
    sensitivity = np.concatenate([[0], np.cumsum(ranked) / true])
    within = np.searchsorted(np.cumsum(~ranked) / area_mm2, FROC_FALSE_PER_MM2, side="right")
    return float(sensitivity[within].mean())
