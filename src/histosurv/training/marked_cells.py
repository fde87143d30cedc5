"""Measuring a cell model where only some nuclei are marked. A false find cannot be told there."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from histosurv.training.dataset import Example
from histosurv.training.metrics import HIT_RADIUS_UM, match_points


def score_marked(
    examples: Sequence[Example], found: Sequence[pd.DataFrame], classes: list[str]
) -> dict[str, float]:
    """Shares of the marks. A figure that has no mark to go on is absent.

    `marked_recall`: a nucleus was found there. `marked_accuracy`: of those with a class, it has that class.
    `marked_recall_<class>`: of that class's marks, a nucleus of the class was found there.
    """
    if not examples:
        return {}
    marks = pd.concat([at_marks(example, cells) for example, cells in zip(examples, found, strict=True)])
    right = marks["hit"] & (marks["class"] == marks["named"])
    shares = {
        "marked_recall": marks["hit"],
        "marked_accuracy": right[marks["hit"] & marks["class"].isin(classes)],
    }
    shares |= {f"marked_recall_{name}": right[marks["class"] == name] for name in classes}
    return {key: float(values.mean()) for key, values in shares.items() if len(values)}


def at_marks(example: Example, cells: pd.DataFrame) -> pd.DataFrame:
    """One to one, the closest pairs first."""
    assert example.points is not None
    marks, ours = (table[["x", "y"]].to_numpy(float) for table in (example.points, cells))
    distance, nearest = KDTree(ours).query(marks)
    hit = match_points(marks, -distance, ours, HIT_RADIUS_UM / example.mpp)
    named = np.array([*cells["class"], ""], object)[nearest]
    return pd.DataFrame({"class": example.points["class"].to_numpy(object), "named": named, "hit": hit})
