from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from slide_files import section

from histosurv.inference.cells import detect_cells
from histosurv.inference.stain_density import normalise_stain, nuclear_density
from histosurv.models.card import find_model
from histosurv.models.engine import load_model
from histosurv.training.dataset import read_dataset
from histosurv.training.evaluate import Picture


def stained(pixels, times):
    return np.rint(245 * (pixels / 245) ** times).clip(0, 255).astype(np.uint8)


def test_the_density_is_that_of_the_darkest_nuclei_in_tissue():
    pixels = np.full((500, 700, 3), 200, np.uint8)
    pixels[100:160, 100:160], pixels[:, 640:] = 49, 0
    picture = Picture(pixels, 0.5)
    picture.tissue[:, 640 // picture.cell_px :] = False
    assert nuclear_density(picture) == pytest.approx(np.log(5))
    picture.tissue[:] = False
    assert normalise_stain(picture, 1.5) is picture


@pytest.mark.parametrize("times", [0.55, 1.4])
def test_a_faded_or_dense_section_comes_out_as_the_usual_one(times):
    pixels, whole = section().pixels, np.s_[0:512, 0:512]
    usual, other = (
        normalise_stain(Picture(one, 0.5), 1.5).read(*whole) for one in (pixels, stained(pixels, times))
    )
    assert np.abs(usual.astype(int) - other).mean() < 2


@pytest.mark.realdata
def test_the_lymphocyte_count_does_not_follow_the_stain(public):
    examples = read_dataset(public / "data" / "labelled" / "brca-m2c").splits["validation"][:4]
    pixels, model = (
        np.hstack([one.read_pixels()[:448] for one in examples]),
        load_model(find_model("cells"), "cpu"),
    )
    with ThreadPoolExecutor(1) as pool:
        usual, *others = (
            (detect_cells(Picture(stained(pixels, times), 0.5), model, pool)["class"] == "lymphocyte").sum()
            for times in (1, 0.55, 1.4)
        )
    assert others == pytest.approx([usual] * 2, rel=0.1)
