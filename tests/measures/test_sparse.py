"""Skipping the glass changes no answer."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from histosurv.annotations.rasterize import Masks
from histosurv.measures.compartments import find_compartments
from histosurv.measures.settings import TilSettings
from histosurv.measures.sparse import block_counts, islands

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40), fill=st.just(False))
QUICK = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@QUICK
@given(MASKS, st.integers(0, 5))
def test_islands_hold_each_cell_and_its_margin_once(mask, margin):
    cover = np.zeros(mask.shape, int)
    for box in islands(mask, margin):
        assert mask[box].any()
        cover[box] += 1
    assert cover.max() <= 1
    assert cover[ndimage.maximum_filter(mask, 2 * margin + 1, mode="constant")].all()


@QUICK
@given(MASKS, st.integers(1, 50))
def test_block_counts(mask, side):
    expected = np.zeros(-(-np.array(mask.shape) // side), int)
    np.add.at(expected, tuple((np.argwhere(mask) // side).T), 1)
    assert np.array_equal(block_counts(mask, side), expected)


def test_stroma_across_glass_is_scored_by_its_distance_alone():
    for gap in range(40, 80):
        tumor, stroma = np.zeros((2, 20, 200), bool)
        tumor[5:15, 10:20], stroma[5:15, 20 + gap : 30 + gap] = True, True
        til = TilSettings(margin_um=500, min_tumor_mm2=0)
        found = find_compartments(tumor | stroma, tumor, stroma, np.zeros_like(tumor), Masks(), 8, til)
        assert np.array_equal(found.stroma, stroma & (8 * ndimage.distance_transform_edt(~tumor) <= 500))
