from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from histosurv.inference.maps import write_map
from histosurv.inference.predictions import CONFIDENCE
from histosurv.inference.regions import map_regions
from histosurv.measures.uncertainty import model_uncertainty
from histosurv.models.card import Card
from histosurv.models.engine import Model
from histosurv.training.evaluate import Picture


def test_uncertainty_is_the_chance_that_either_model_is_wrong_where_tissue_is_measured(tmp_path):
    def forward(pixels):
        """The left half is called with a probability of 0.8, and the right with 0.5."""
        odds = np.where(
            pixels[None, ::4, ::4, 0], np.array([[[5]], [[3]], [[2]]]), np.array([[[1]], [[8]], [[1]]])
        )
        return np.log(odds, dtype=np.float32)

    pixels, confidence = np.zeros((64, 128, 3), np.uint8), np.zeros((8, 16), np.uint8)
    pixels[:, 64:] = 255
    model = Model(Card(name="a", task="regions", classes=list("abc"), mpp=1, max_mpp=2), forward)
    with ThreadPoolExecutor(1) as pool:
        left = map_regions(Picture(pixels, 1.0), model, pool, confidence) == 2
    write_map(tmp_path / CONFIDENCE, confidence)
    cells = pd.DataFrame({"confidence": [1.0, 0.5]})

    assert model_uncertainty(tmp_path, cells, left) == pytest.approx(1 - 0.8 * 0.75)
    assert model_uncertainty(tmp_path, cells, left | ~left) == pytest.approx(1 - 0.65 * 0.75)
    assert model_uncertainty(tmp_path, cells.iloc[:0], left) is None
