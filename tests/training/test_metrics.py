from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import f1_score

from histosurv.models.card import Card
from histosurv.models.engine import Model
from histosurv.training.calibration import calibrate
from histosurv.training.crops import random_view, to_output, warp_labels, warp_pixels
from histosurv.training.dataset import Dataset, Example, read_dataset
from histosurv.training.evaluate import evaluate
from histosurv.training.metrics import froc, match_points
from histosurv.training.recipe import read_recipe


def test_matching_is_one_to_one_and_the_best_score_goes_first():
    found = np.array([[0.0, 1], [0, 3], [20, 20], [50, 54.1]])
    hits = match_points(found, np.array([0.2, 0.9, 0.5, 0.9]), np.array([[0.0, 0], [20, 24], [50, 50]]), 4)
    assert hits.tolist() == [False, True, True, False]


def test_froc_against_a_curve_worked_out_by_hand():
    # On 0.1 mm² the six rates allow 1, 2, 5, 10, 20 and 30 false positives.
    hits = np.array([1, 0, 1, 0, 1, 0, 0, 0, 0, 1], bool)
    assert froc(hits, np.linspace(1, 0, 10), 5, 0.1) == pytest.approx(np.mean([2, 3, 3, 4, 4, 4]) / 5)


def test_dice_ignores_what_the_labels_do_not_say(tmp_path):
    rng = np.random.default_rng(0)
    predicted, labels = (
        rng.integers(0, top, (8, 8)).repeat(8, 0).repeat(8, 1).astype("u1") for top in (2, 4)
    )
    Image.fromarray(np.dstack([1 - predicted, predicted, predicted]) * 255).save(tmp_path / "a.png")
    Image.fromarray(labels).save(tmp_path / "mask.png")
    (tmp_path / "index.csv").write_text("image,split,mpp,mask\na.png,test,1.0,mask.png\n")
    (tmp_path / "classes.csv").write_text("value,class\n0,unlabelled\n1,tumor\n2,stroma\n3,not_tumor\n")
    card = Card(name="a", task="regions", classes=["tumor", "stroma"], mpp=1, max_mpp=2)
    model = Model(card, lambda pixels: pixels[::4, ::4, :2].transpose(2, 0, 1).astype("f4"))

    figures = evaluate(model, read_dataset(tmp_path), ThreadPoolExecutor(1))

    labelled, exact = labels > 0, (labels == 1) | (labels == 2)
    assert figures["dice_tumor"] == pytest.approx(f1_score(labels[labelled] == 1, predicted[labelled] == 0))
    assert figures["dice_stroma"] == pytest.approx(f1_score(labels[exact] == 2, predicted[exact] == 1))


@given(seed=st.integers(0, 999), side=st.sampled_from([70, 100, 300]), stride=st.sampled_from([1, 2, 4]))
def test_pixels_masks_and_points_stay_together_in_a_crop(seed, side, stride):
    point = np.array([side // 2 + 3, side // 2 - 5])
    spot = (np.hypot(*(np.indices((side, side))[::-1] - point[:, None, None])) < 9).astype(np.uint8)
    view = random_view(spot.shape, 320, np.random.default_rng(seed))
    labels = warp_labels(spot, view, 320, stride)
    assert np.argwhere(labels).mean(axis=0)[::-1] == pytest.approx(
        to_output(view, stride) @ [*point, 1], abs=0.6
    )
    pixels = warp_pixels(spot * 255, view, 320).reshape(320 // stride, stride, -1, stride).mean(axis=(1, 3))
    assert pixels[labels > 0].mean() > 200


def spotted(tmp_path, classes, logits, complete=True):
    """A picture with a nucleus every 16 px, and a model that gives each the lymphocyte logit wanted."""
    side = int(np.ceil(len(classes) ** 0.5))
    xy = np.array([divmod(number, side) for number in range(len(classes))]) * 16 + 8
    Image.new("RGB", (16 * side, 16 * side)).save(tmp_path / "a.png")
    points = pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], "class": classes})
    example = Example(tmp_path / "a.png", 0.5, None, None, points, complete=complete)

    def forward(pixels):
        output = np.zeros((3, *pixels.shape[:2]), np.float32)
        output[0] = -3
        output[:2, xy[:, 1], xy[:, 0]] = [[20] * len(xy), logits]
        return output

    shape = {"architecture": {"stride": 1}, "mpp": 0.5, "max_mpp": 1}
    card = Card(name="a", task="cells", classes=["lymphocyte", "tumor"], **shape)
    return Model(card, forward), Dataset("a", {"train": [], "validation": [example], "test": [example]}, {})


def test_calibration_finds_the_offset_that_parts_lymphocytes_from_the_rest(tmp_path):
    logits = [2.0] * 250 + [0.7] * 100 + [-2.0] * 50
    model, dataset = spotted(tmp_path, ["lymphocyte"] * 250 + ["tumor"] * 150, logits)
    with ThreadPoolExecutor(1) as pool:
        assert evaluate(model, dataset, pool)["count_ratio_lymphocyte"] == 1.4
        card = calibrate(model, read_recipe("cells"), [dataset], pool)
        assert card.class_offsets == {"lymphocyte": -0.8}
        assert evaluate(Model(card, model.forward), dataset, pool)["f1_lymphocyte"] == 1


def test_calibration_takes_a_partial_label_as_neither_right_nor_wrong(tmp_path):
    classes = ["lymphocyte"] * 250 + ["not_tumor"] * 300 + ["tumor"] * 26
    model, dataset = spotted(tmp_path, classes, [2.0] * 200 + [-0.3] * 350 + [-0.7] * 26)
    with ThreadPoolExecutor(1) as pool:
        assert calibrate(model, read_recipe("cells"), [dataset], pool).class_offsets == {"lymphocyte": 0.4}


def test_what_the_marks_do_not_say_is_no_mistake(tmp_path):
    classes, logits = ["lymphocyte", "unlabelled", "tumor", "tumor"], [1, 1, 1, -1]
    with ThreadPoolExecutor(1) as pool:
        assert evaluate(*spotted(tmp_path, classes, logits), pool)["f1_lymphocyte"] == pytest.approx(2 / 3)
        assert evaluate(*spotted(tmp_path, classes, logits), pool)["tumor_called_lymphocyte"] == 0.5
        some = evaluate(*spotted(tmp_path, classes, logits, complete=False), pool)
    assert not [key for key in some if key.startswith("f1")]
    assert some["marked_accuracy"] == pytest.approx(2 / 3)
