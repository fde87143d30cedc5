from functools import cache

import cv2
import numpy as np
import pytest

from histosurv.quality.focus import STATISTICS, cell_statistics, find_blur
from histosurv.quality.tissue import find_tissue, glass_color

SIDE_UM = 768


@cache
def nuclei(mpp, count=2500, ground=(225, 150, 190), nucleus=(80, 50, 130)):
    side = round(SIDE_UM / mpp) // 16 * 16
    pixels = np.full((side, side, 3), ground, np.uint8)
    for x, y in np.random.default_rng(0).integers(side, size=(count, 2)).tolist():
        cv2.circle(pixels, (x, y), round(3 / mpp), nucleus, -1)
    return cv2.GaussianBlur(pixels, (0, 0), 0.5 / mpp)


def defocused(pixels, sigma_um, mpp):
    return cv2.GaussianBlur(pixels, (0, 0), sigma_um / mpp)


def blur_of(pixels, mpp, noise=1.5):
    cell_px = 2 ** round(np.log2(8 / mpp))
    grain = noise * np.random.default_rng(1).standard_normal((*pixels.shape[:2], 1), np.float32)
    pixels = cv2.convertScaleAbs(pixels + grain)
    overview = cv2.resize(pixels, None, fx=1 / cell_px, fy=1 / cell_px, interpolation=cv2.INTER_AREA)
    tissue = find_tissue(overview, glass_color(overview), cell_px * mpp)
    return find_blur(cell_statistics(pixels, cell_px, mpp), overview, tissue, cell_px * mpp, mpp), tissue


@pytest.mark.parametrize(
    ("shape", "cell_px"), [((240, 240), 16), ((256, 512), 8), ((16, 48), 16), ((8, 8), 4)]
)
def test_statistics_have_a_value_for_each_cell(shape, cell_px):
    statistics = cell_statistics(nuclei(0.5)[: shape[0], : shape[1]], cell_px, 0.5)
    assert statistics.shape == (shape[0] // cell_px, shape[1] // cell_px, STATISTICS)
    assert statistics.dtype == np.uint8


@pytest.mark.parametrize("mpp", [0.36, 0.5, 0.7, 1.0])
def test_a_wholly_blurred_slide_is_caught_and_a_sharp_one_is_not(mpp):
    assert not blur_of(nuclei(mpp), mpp)[0].any()
    assert blur_of(defocused(nuclei(mpp), 3.5, mpp), mpp)[0].mean() > 0.95


def test_a_blurred_stripe_is_mapped_where_it_lies():
    pixels = nuclei(1.0).copy()
    pixels[:, 240:560] = defocused(pixels, 3, 1.0)[:, 240:560]
    blur, _ = blur_of(pixels, 1.0)
    assert blur[:, 30:70].mean() > 0.8
    assert not blur[:, :27].any() and not blur[:, 73:].any()


def test_a_thin_blurred_biopsy_is_caught():
    pixels = nuclei(1.0).copy()
    pixels[:320] = pixels[440:] = 243
    blur, tissue = blur_of(defocused(pixels, 3, 1.0), 1.0)
    assert blur[tissue].mean() > 0.9
    assert not blur[~tissue].any()


@pytest.mark.parametrize("noise", [0, 1.5])
@pytest.mark.parametrize(
    "look",
    [
        {"count": 0},
        {"count": 40},
        {"count": 600},
        {"count": 20_000},
        {"ground": (70, 25, 60), "nucleus": (40, 12, 45)},
        {"count": 9000, "ground": (190, 50, 50), "nucleus": (175, 38, 40)},
    ],
    ids=["hyaline", "few nuclei", "stroma", "dense lymphocytes", "dark stain", "blood"],
)
def test_sharp_tissue_with_little_contrast_is_not_blurred(look, noise):
    assert not blur_of(nuclei(1.0, **look), 1.0, noise)[0].any()


@pytest.mark.realdata
def test_a_real_slide_sharp_and_defocused(real_slide):
    pixels, _ = real_slide("cmu-1-small-region.svs", 16)
    assert not blur_of(pixels, 0.5, noise=0)[0].any()
    blur, tissue = blur_of(defocused(pixels, 2.5, 0.5), 0.5)
    assert blur[tissue].mean() > 0.9
