import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from slide_files import section

from histosurv.measures.nucleus_size import USUAL_UM, nucleus_width


def nuclei(width_um, mpp, stain=1.0):
    """A window of 200 µm."""
    rng, density = np.random.default_rng(0), np.full((1600, 1600), 0.15, np.float32)
    for x, y in np.mgrid[60:1600:130, 60:1600:130].reshape(2, -1).T + rng.integers(-9, 9, (144, 2)):
        cv2.circle(density, (int(x), int(y)), round(4 * width_um), rng.uniform(1, 1.3), cv2.FILLED)
    density = cv2.resize(density, (round(200 / mpp),) * 2, interpolation=cv2.INTER_AREA)
    return np.dstack([(243 * np.exp(-stain * density)).astype(np.uint8)] * 3)


@pytest.mark.parametrize("width_um", [3, 6, 12])
@pytest.mark.parametrize(("mpp", "stain"), [(0.35, 1), (0.5, 0.4), (1.0, 1)])
def test_the_width_is_the_drawn_one(width_um, mpp, stain):
    assert nucleus_width([nuclei(width_um, mpp, stain)], mpp) == pytest.approx(width_um, abs=0.6)


def test_too_few_nuclei_give_no_verdict():
    for windows in ([], [np.full((400, 400, 3), 200, np.uint8)], [nuclei(12, 0.5)[:100, :100]]):
        assert nucleus_width(windows, 0.5) is None


@pytest.mark.parametrize("density", [0, 7000])
def test_drawn_sections_pass(density):
    assert USUAL_UM[0] < nucleus_width([section(density=density).pixels], 0.5) < USUAL_UM[1]


@pytest.mark.realdata
def test_real_nuclei_show_a_scale_that_is_halved_or_doubled(public):
    pixels = tifffile.imread(public / "data/hard/slides/reference.tif")
    halved, true, doubled = (nucleus_width([pixels], mpp) for mpp in (0.25, 0.5, 1.0))
    assert halved < USUAL_UM[0] < true < USUAL_UM[1] < doubled


@pytest.mark.realdata
def test_coarse_regions_pass(public):
    folder = public / "data/labelled/htt"
    for row in pd.read_csv(folder / "index.csv").itertuples():
        width = nucleus_width([cv2.imread(str(folder / row.image), cv2.IMREAD_COLOR_RGB)], row.mpp)
        assert width is None or USUAL_UM[0] < width < USUAL_UM[1]
