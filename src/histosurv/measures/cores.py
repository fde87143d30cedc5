"""A microarray's cores, each measured alone on its bounding box."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from histosurv.measures.compartments import NAMES, Compartments
from histosurv.measures.layers import Layers, sum_layers
from histosurv.measures.settings import CoreSettings, TilSettings
from histosurv.measures.sums import Sums

OK, TOO_SMALL = "ok", "too little tissue"
_REASONS = {
    "missing": "no core was found at this position",
    "excluded": "it was excluded by hand",
    "control": "it belongs to no patient",
}


@dataclass(frozen=True)
class Core:
    status: str
    reason: str = ""
    sums: Sums | None = None
    """Of a core that is left out, only the areas."""


def measure_cores(
    layers: Layers,
    cores: pd.DataFrame,
    painted: np.ndarray,
    disc_mm2: float,
    til: TilSettings,
    settings: CoreSettings,
) -> tuple[Compartments, list[Core]]:
    """`painted` has each map cell's row of `cores`, or -1. `disc_mm2` is the area of a usual, whole core."""
    from scipy import ndimage

    whole = defaultdict(lambda: np.zeros(layers.tissue.shape, bool), excluded=layers.tissue.copy())
    boxes = ndimage.find_objects(painted + 1, len(cores)) if len(cores) else []
    measured = []
    for row, (status, note, box) in enumerate(zip(cores["status"], cores["note"], boxes, strict=True)):
        if status != "found":
            measured.append(Core(status, note or _REASONS[status]))
            continue
        box = box or np.s_[0:1, 0:1]
        inside = painted[box] == row
        found, sums = sum_layers(layers.within(box, inside), til)
        share = sums.measured_mm2 / disc_mm2
        if not share or share < settings.min_tissue_share:
            reason = f"usable tissue fills {share:.1%} of a core; {settings.min_tissue_share:.0%} is needed"
            measured.append(Core(TOO_SMALL, reason, Sums(sums.tissue_mm2, sums.measured_mm2)))
            continue
        for name, mask in found.regions().items():
            np.copyto(whole[name][box], mask, where=inside)
        measured.append(Core(OK, note, sums))
    return Compartments(**{name: whole[name] for name in {*NAMES, *whole}}), measured
