import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from slide_files import section, tiled, whole, write_svs


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("reduced") / "slide.svs"
    write_svs(path, section().pixels)
    return tiled(path)


@given(
    shrink=st.sampled_from([2, 4, 8]),
    cell=st.tuples(st.integers(8, 25), st.integers(8, 30)),
    size=st.tuples(st.integers(100, 300), st.integers(100, 300)),
)
def test_a_reduced_read_holds_the_means_of_the_pixels(store, shrink, cell, size):
    box = [slice(16 * start, 16 * start + length) for start, length in zip(cell, size, strict=True)]
    rows, columns = (length // shrink for length in size)
    full = whole(store)[tuple(box)][: rows * shrink, : columns * shrink]
    with store:
        reduced = store.read(*box, shrink)
    assert reduced.shape[:2] == tuple(-(-length // shrink) for length in size)
    means = full.reshape(rows, shrink, columns, shrink, 3).mean((1, 3))
    assert np.abs(reduced[:rows, :columns] - means).mean() < 1
