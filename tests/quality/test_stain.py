import cv2
import numpy as np
import pytest
from quality.drawing import BLOOD, COUNTERSTAIN, DAB, INKS, LYMPHOCYTES, PALE_STROMA, STROMA, box, disc, draw

from histosurv.quality.stain import is_darkfield, stain_problem, tissue_color
from histosurv.quality.tissue import find_tissue, glass_color

SECTION = disc(100, 100, 70)


def problem(overview, cell_um=8.0):
    glass = glass_color(overview)
    return stain_problem(overview, find_tissue(overview, glass, cell_um), glass)


@pytest.mark.parametrize("glass", [(243, 243, 243), (238, 230, 200)])
@pytest.mark.parametrize("stain", [STROMA, PALE_STROMA, LYMPHOCYTES, BLOOD, (0.65, 1.1, 0.7), (0, 0, 0)])
def test_ordinary_shades_and_blank_slides_pass(stain, glass):
    assert problem(draw([(SECTION, stain)], glass=glass)) is None


def test_much_ink_does_not_change_the_stain():
    assert problem(draw([(SECTION, STROMA)], [(box(0, 120, 0, 300), INKS["green"])])) is None


def test_a_black_surround_is_not_fluorescence():
    overview = draw([(SECTION, STROMA)])
    overview[~disc(100, 100, 60)] = 0
    assert not is_darkfield(overview)
    assert problem(overview) is None


def test_immunostains_are_named():
    assert "DAB" in problem(draw([(SECTION, COUNTERSTAIN), (disc(100, 100, 40), DAB)]))
    assert "no eosin" in problem(draw([(SECTION, (0.2, 0.2, 0.14))]))


def test_greyscale_is_named_but_dust_on_a_blank_slide_is_not():
    assert "greyscale" in problem(draw([(SECTION, STROMA)])[..., [1, 1, 1]])
    assert problem(draw(smooth=[(disc(50, 50, 3), (0.3, 0.3, 0.3))])[..., [1, 1, 1]]) is None


@pytest.mark.parametrize("ground", [0, 12, 40])
@pytest.mark.parametrize("light", [(200, 0, 0), (0, 60, 0), (20, 40, 180), (150, 150, 40), (150, 150, 150)])
def test_fluorescence_is_named(light, ground):
    glow = SECTION * np.random.default_rng(0).random(SECTION.shape) ** 2
    overview = (ground + glow[..., None] * light).astype(np.uint8)
    assert is_darkfield(overview)
    assert "fluorescence" in problem(overview)


def test_color_is_that_of_the_tissue_in_cielab():
    overview = draw()
    overview[SECTION] = (255, 0, 255)
    assert tissue_color(overview, SECTION) == pytest.approx((60.32, 98.23, -60.82), abs=0.1)
    assert np.isnan(tissue_color(overview, np.zeros_like(SECTION))).all()


@pytest.mark.realdata
def test_real_slides(real_slide):
    assert "fluorescence" in problem(real_slide("test3-TRITC 2 (560).ndpi", 32)[1])
    assert "needs H&E" in problem(real_slide("1065626.svs", 16)[1])
    assert problem(real_slide("cmu-1-small-region.svs", 16)[1]) is None


@pytest.mark.realdata
def test_real_microarrays(public):
    pictures = [path for path in (public / "data" / "tma").iterdir() if path.suffix in (".png", ".jpg")]
    passed = [path.name for path in pictures if not problem(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), 25)]
    assert len(pictures) == 14
    assert passed == ["he_six_blocks.jpg"]
