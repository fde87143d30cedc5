"""An empty tile is unreadable in tissue and glass elsewhere. In a reduced level it is rebuilt."""

import numpy as np
import pytest
import tifffile
from dicom_files import write_dicom
from slide_files import (
    assert_shows_the_section,
    empty_tiles,
    reduced,
    scale,
    section,
    tiled,
    tiles,
    write_philips,
    write_tiff,
)

from histosurv.errors import SlideError
from histosurv.slides.store import Mark

PIXELS = section().pixels
TISSUE = section().tumor | section().stroma


def write_levels(path, pixels, mpp, factors):
    options = {"tile": (128, 128), "compression": "jpeg", "metadata": None}
    with tifffile.TiffWriter(path) as file:
        for factor in (1, *factors):
            description = f"Aperio Image Library v12.0.0\r\nQ=90|MPP = {mpp}"
            file.write(reduced(pixels, factor), description=description, **options, **scale(mpp))
    return path


def assert_unreadable(store, rows, columns):
    expected = np.zeros_like(store.tissue)
    expected[rows, columns] = True
    assert (store.marked(Mark.UNREADABLE) == expected).all()
    assert not store.tissue[expected].any()


@pytest.mark.parametrize("kind", ["tiff", "dicom", "openslide"])
def test_an_empty_tile_in_tissue_is_unreadable(tmp_path, kind):
    if kind == "dicom":
        path = write_dicom(tmp_path / "a.dcm", PIXELS, only=[index for index in range(48) if index != 19])
    else:
        path = (write_tiff if kind == "tiff" else write_philips)(tmp_path / "a.tif", PIXELS, tile=(128, 128))
        empty_tiles(path, [2 * 8 + 3])
    assert_unreadable(tiled(path), slice(16, 24), slice(24, 32))


@pytest.mark.parametrize("column", [0, 3])
def test_an_empty_tile_at_the_edge_of_a_slide_that_is_all_tissue(tmp_path, column):
    path = write_tiff(tmp_path / "a.tif", np.tile(PIXELS[240:480, 300:600], (3, 3, 1)), tile=(128, 128))
    empty_tiles(path, [column])
    assert_unreadable(tiled(path), slice(0, 8), slice(8 * column, 8 * column + 8))


@pytest.mark.parametrize("indexes", [[19, 27], range(16, 24)])
def test_many_empty_tiles_in_tissue_fail_the_slide(tmp_path, indexes):
    path = write_tiff(tmp_path / "a.tif", PIXELS, tile=(128, 128))
    empty_tiles(path, indexes)
    with pytest.raises(SlideError, match=r"unreadable: its tiles are empty.*more than 5%"):
        tiled(path)


@pytest.mark.parametrize("side", [64, 128])
def test_tiles_left_out_on_glass_and_in_a_lumen_are_glass(tmp_path, side):
    pixels, tissue = PIXELS.copy(), TISSUE.copy()
    pixels[230:410, 360:540], tissue[230:410, 360:540] = 243, False
    path = write_tiff(tmp_path / "a.tif", pixels, tile=(side, side))
    empty_tiles(path, [index for index, tile in enumerate(tiles(tissue[..., None], side)) if not tile.any()])
    store = tiled(path)
    assert not store.marked(Mark.UNREADABLE).any()
    assert store.tissue.sum() * 16**2 == pytest.approx(tissue.sum(), rel=0.1)


@pytest.fixture(scope="module")
def wide():
    """So wide that its overview comes from a reduced level."""
    return np.pad(PIXELS, [(0, 0), (0, 8192 - 900), (0, 0)], constant_values=243)


def test_a_reduced_level_shows_what_an_empty_tile_held(tmp_path, wide):
    path = write_levels(tmp_path / "a.svs", wide, 0.5, [4])
    empty_tiles(path, [2 * 64 + 3, 2 * 64 + 20])
    assert_unreadable(tiled(path), slice(16, 24), slice(24, 32))


@pytest.mark.parametrize("pages", [[2], [1, 2]])
def test_an_empty_tile_of_the_overview_is_rebuilt(tmp_path, wide, pages):
    path = write_levels(tmp_path / "a.svs", wide, 0.5, [2, 4])
    for page in pages:
        empty_tiles(path, [0, 1, 32, 33], page)
    store = tiled(path)
    assert not store.marked(Mark.UNREADABLE).any()
    assert_shows_the_section(store)


def test_an_empty_tile_of_the_level_that_is_stored_is_rebuilt(tmp_path):
    path = write_levels(tmp_path / "a.svs", PIXELS.repeat(2, axis=0).repeat(2, axis=1), 0.25, [2])
    empty_tiles(path, [19, 20, 27], page=1)
    store = tiled(path)
    assert not store.marked(Mark.UNREADABLE).any()
    assert_shows_the_section(store)
