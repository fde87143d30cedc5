import cv2
import numpy as np
import pytest
from quality.drawing import (
    BLOOD,
    CELL_UM,
    COUNTERSTAIN,
    DAB,
    GLASS,
    INKS,
    LYMPHOCYTES,
    STROMA,
    box,
    disc,
    draw,
)

from histosurv.quality.ink import find_ink
from histosurv.quality.tissue import glass_color

SECTION, AGGREGATE = box(20, 180, 20, 220), disc(100, 120, 45)
TISSUE = [(SECTION & ~AGGREGATE, STROMA), (AGGREGATE, LYMPHOCYTES)]


@pytest.mark.parametrize("color", INKS)
def test_a_stroke_over_glass_stroma_and_lymphocytes_and_nothing_beside_it(color):
    stroke = box(90, 110, 5, 290)
    ink = find_ink(draw(TISSUE, [(stroke, INKS[color])]), GLASS, CELL_UM)
    for ground in (~SECTION, SECTION & ~AGGREGATE, AGGREGATE):
        assert ink[stroke & ground].mean() > 0.97
    assert not ink[~stroke].any()


@pytest.mark.parametrize("stain", [LYMPHOCYTES, 1.4 * np.array(LYMPHOCYTES), BLOOD, DAB, (0.4, 0.42, 0.2)])
def test_dark_tissue_is_not_ink(stain):
    overview = draw([(SECTION & ~AGGREGATE, STROMA), (AGGREGATE, stain)])
    assert not find_ink(overview, GLASS, CELL_UM).any()


def test_a_blue_counterstain_is_not_ink():
    overview = draw([(SECTION, COUNTERSTAIN), (AGGREGATE, (0.4, 0.36, 0.18))])
    assert not find_ink(overview, GLASS, CELL_UM).any()


def test_a_black_surround_is_not_ink_but_a_black_dot_is():
    overview, dot = draw(TISSUE), box(50, 65, 50, 65)
    overview[:, 240:] = overview[dot] = 0
    assert np.array_equal(find_ink(overview, GLASS, CELL_UM), dot)


@pytest.mark.realdata
def test_the_pen_mark_on_a_real_biopsy(public):
    picture = cv2.imread(str(public / "data" / "slides" / "overview_with_ink.jpg"), cv2.IMREAD_COLOR_RGB)
    overview = cv2.resize(picture, (1400, 250), interpolation=cv2.INTER_AREA)
    ink = find_ink(overview, glass_color(overview), CELL_UM)
    assert ink[195:225, 940:980].mean() > 0.97
    assert not ink[:, :880].any()
