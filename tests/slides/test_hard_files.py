"""Files that vary one plain slide of 0.201 mm² of real tissue."""

import pytest
from slide_files import tiled

from histosurv.errors import SlideError
from histosurv.slides.store import Mark

pytestmark = pytest.mark.realdata


@pytest.fixture
def hard(public, tmp_path):
    def tile(name):
        (tmp_path / name).symlink_to(public / "data" / "hard" / "slides" / name)
        return tiled(tmp_path / name)

    return tile


@pytest.mark.parametrize(
    ("name", "scenes"),
    [
        ("bioformats_jpeg2000.ome.tif", 1),
        ("ycbcr_tagged_rgb.tif", 1),
        ("scan_with_overview.ome.tif", 1),
        ("svs_focal_planes.svs", 1),
        ("second_scene_small.ome.tif", 2),
    ],
)
def test_they_give_the_values_of_the_reference(hard, name, scenes):
    store = hard(name)
    assert store.tissue.sum() * store.facts.cell_um**2 / 1e6 == pytest.approx(0.201 * scenes, abs=0.001)
    assert store.facts.color == pytest.approx(hard("reference.tif").facts.color, abs=0.5)
    assert not store.marked(Mark.BLUR).any()


def test_a_qptiff_is_read(hard):
    store = hard("brightfield.qptiff")
    assert (store.mpp, store.facts.scenes, store.facts.stain_problem) == (0.5, 1, None)


@pytest.mark.parametrize(
    ("name", "message"),
    [("left.bif", "DP 200.*bioformats2raw"), ("empty_tile_in_tissue.tif", "0.0164 mm² is unreadable")],
)
def test_those_that_fail_say_why(hard, name, message):
    with pytest.raises(SlideError, match=message):
        hard(name)
