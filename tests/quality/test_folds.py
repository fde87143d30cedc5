import numpy as np
import pytest
from quality.drawing import BLOOD, CELL_UM, GLASS, LYMPHOCYTES, STROMA, box, disc, draw

from histosurv.quality import density
from histosurv.quality.folds import find_folds
from histosurv.quality.tissue import find_tissue, glass_color

SECTION = box(10, 190, 10, 290)


def folds_of(overview):
    glass = glass_color(overview)
    statistics = np.zeros((*overview.shape[:2], 2), np.uint8)
    return find_folds(statistics, overview, find_tissue(overview, glass, CELL_UM), glass, CELL_UM)


def band(degrees, width_um, shape=SECTION.shape):
    y, x = np.indices(shape) - np.array(shape)[:, None, None] / 2
    angle = np.radians(degrees)
    return np.abs(x * np.cos(angle) + y * np.sin(angle)) < width_um / CELL_UM / 2


@pytest.mark.parametrize("layers", [2, 3])
@pytest.mark.parametrize(("degrees", "width_um"), [(0, 80), (17, 120), (50, 120), (90, 200), (140, 280)])
def test_a_fold_in_any_direction(degrees, width_um, layers):
    fold = band(degrees, width_um) & SECTION
    found = folds_of(draw([(SECTION, STROMA)] + [(fold, STROMA)] * (layers - 1)))
    assert found[fold].mean() > 0.75
    assert not found[~band(degrees, width_um + 80)].any()


@pytest.mark.parametrize(
    ("where", "stain"),
    [
        (band(30, 120), LYMPHOCYTES),
        (band(30, 120), 0.7 * np.array(LYMPHOCYTES)),
        (band(30, 120), BLOOD),
        (disc(100, 150, 18), 2 * np.array(STROMA)),
        (box(10, 25, 10, 290), 2 * np.array(STROMA)),
        (box(0, 200, 0, 120), 2 * np.array(STROMA)),
        (SECTION, 3 * np.array(STROMA)),
    ],
    ids=["lymphocytes", "fewer lymphocytes", "vessel", "nest", "epidermis", "dark half", "dark slide"],
)
def test_dark_tissue_is_not_a_fold(where, stain):
    assert not folds_of(draw([(SECTION & ~where, STROMA), (SECTION & where, stain)])).any()


@pytest.mark.parametrize("shape", [(1, 1), (10, 10), (200, 300)])
def test_small_and_blank_fields(shape):
    assert not folds_of(np.full((*shape, 3), GLASS, np.uint8)).any()
    assert not folds_of(draw([(np.ones(shape), STROMA)], shape=shape)).any()


def test_squares_leave_no_seams(monkeypatch):
    shape = (1000, 200)
    overview = draw([(1.0 + band(8, 120, shape), STROMA)], shape=shape)
    whole = folds_of(overview)
    monkeypatch.setattr(density, "SQUARE_CELLS", 60)
    monkeypatch.setattr(density, "_HALOS", 1)
    assert whole.any()
    assert np.array_equal(folds_of(overview), whole)


@pytest.mark.realdata
def test_a_real_slide_with_and_without_a_second_layer(real_slide):
    _, overview = real_slide("tcga-cr-7395-01a-01-ts1.svs", 8)
    assert folds_of(overview).mean() < 0.002
    fold = band(70, 120, overview.shape[:2]) & (overview[..., 1] < 200)
    overview[fold] = overview[fold].astype(float) ** 2 / 255
    assert folds_of(overview)[fold].mean() > 0.6
