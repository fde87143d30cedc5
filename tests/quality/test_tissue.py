import cv2
import numpy as np
import pandas as pd
import pytest
from quality.drawing import CELL_UM, COUNTERSTAIN, DAB, INKS, PALE_STROMA, STROMA, box, disc, draw

from histosurv.quality import density
from histosurv.quality.tissue import find_tissue, glass_color

SECTION = disc(100, 100, 70)
GLASSES = [(243, 243, 243), (255, 255, 255), (238, 230, 200), (205, 205, 208), (238, 229, 236)]


def tissue_of(overview, cell_um=CELL_UM):
    return find_tissue(overview, glass_color(overview), cell_um)


def error(found, truth):
    return (found != truth).sum() / truth.sum()


@pytest.mark.parametrize("glass", GLASSES)
def test_tissue_is_found_on_glass_of_any_tint(glass):
    overview = draw([(SECTION, STROMA)], glass=glass)
    assert np.abs(np.subtract(glass_color(overview), glass)).max() <= 1
    assert error(tissue_of(overview), SECTION) < 0.01


@pytest.mark.parametrize("glass", GLASSES)
def test_a_blank_slide_has_no_tissue(glass):
    assert not tissue_of(draw(glass=glass)).any()


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (10, 10), (200, 300)])
def test_fields_of_one_thing(shape):
    assert tissue_of(draw([(np.ones(shape), STROMA)], shape=shape)).all()
    for level in (0, 243, 255):
        assert not tissue_of(np.full((*shape, 3), level, np.uint8)).any()


@pytest.mark.parametrize("pale", [PALE_STROMA, COUNTERSTAIN, (0.05, 0.05, 0.05)])
def test_pale_tissue_beside_strong_dab(pale):
    other = disc(100, 240, 50)
    assert error(tissue_of(draw([(SECTION, DAB), (other, pale)])), SECTION | other) < 0.02


def test_fat_with_torn_walls_is_tissue_and_a_wide_lumen_is_not():
    y, x = np.indices(SECTION.shape)
    walls = ((y % 10 == 0) | (x % 10 == 0)) & ((x + 3 * y) % 7 > 1)
    fat, lumen = box(40, 161, 170, 281), disc(100, 100, 25)
    found = tissue_of(draw([(SECTION & ~lumen, STROMA), (fat & walls, PALE_STROMA)]))
    assert found[fat].mean() > 0.97
    assert found[lumen].mean() < 0.02


@pytest.mark.parametrize("level", [0, 255])
def test_unscanned_areas_are_glass_even_inside_tissue(level):
    overview = draw([(SECTION, STROMA)], glass=(236, 232, 234))
    unscanned = box(0, 200, 150, 300) | box(90, 106, 90, 106)
    overview[unscanned] = level
    assert error(tissue_of(overview), SECTION & ~unscanned) < 0.005
    assert not tissue_of(overview)[unscanned].any()


def test_a_near_white_filler_is_not_taken_for_the_glass():
    overview = draw([(SECTION, STROMA)], glass=(238, 232, 237))
    overview[:, 175:] = 253
    assert error(tissue_of(overview), SECTION) < 0.01


def test_coverslip_edges_dust_and_ink_on_glass_are_not_tissue():
    y, x = np.indices(SECTION.shape)
    edge = np.exp(-(((x - 280 - y / 40) / 5) ** 2)) + box(185, 188, 0, 300)
    shadow = np.exp(-(np.hypot(y - 40, x - 220) ** 2) / 150)
    dust = disc(100, 200, 2) | disc(120, 230, 4) | disc(10, 10, 1)
    dirt = [(edge + shadow / 3 + dust, (0.4, 0.4, 0.39)), (disc(155, 220, 20), INKS["blue"])]
    assert error(tissue_of(draw([(SECTION, STROMA)], dirt)), SECTION) < 0.01


def test_squares_leave_no_seams(monkeypatch):
    rng = np.random.default_rng(1)
    blobs = cv2.GaussianBlur(rng.normal(size=(700, 120)), (0, 0), 6) > 0
    specks = rng.random(blobs.shape) < 0.02
    overview = draw([(blobs, (0.05, 0.05, 0.05)), (specks, STROMA)], shape=blobs.shape)
    whole = tissue_of(overview)
    monkeypatch.setattr(density, "SQUARE_CELLS", 60)
    monkeypatch.setattr(density, "_HALOS", 1)
    assert 0.2 < whole.mean() < 0.9
    assert np.array_equal(tissue_of(overview), whole)


@pytest.mark.realdata
def test_a_real_section_between_tinted_glass_and_absent_tiles(real_slide):
    _, overview = real_slide("tcga-cr-7395-01a-01-ts1.svs", 8)
    assert error(tissue_of(overview), overview[..., 1] < 222) < 0.04


@pytest.mark.realdata
def test_real_fat(public):
    folder = public / "data" / "labelled" / "kather2016"
    index = pd.read_csv(folder / "index.csv").query("split == 'train' and label == 'adipose'")
    tiles = [cv2.imread(str(folder / name), cv2.IMREAD_COLOR_RGB) for name in index.image[:64]]
    pixels = np.vstack([np.hstack(tiles[start : start + 8]) for start in range(0, 64, 8)])
    assert tissue_of(cv2.resize(pixels, (75, 75), interpolation=cv2.INTER_AREA)).mean() > 0.95
