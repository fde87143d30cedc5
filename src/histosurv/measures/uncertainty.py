"""How unsure the tissue and cell models are of a slide, so that people know which to look at first."""

from pathlib import Path

import numpy as np
import pandas as pd

from histosurv.inference.maps import read_map
from histosurv.inference.predictions import CONFIDENCE


def model_uncertainty(regions: Path, cells: pd.DataFrame, measured: np.ndarray) -> float | None:
    """The chance, by the models' own probabilities, that a place or a nucleus has the wrong class."""
    if not measured.any() or not len(cells):
        return None
    of_places = read_map(regions / CONFIDENCE)[0][measured].mean() / 100
    return float(1 - of_places * cells["confidence"].mean())
