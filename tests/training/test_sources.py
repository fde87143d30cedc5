"""A recipe's view of a dataset never reaches its test split."""

import numpy as np
import pytest

from histosurv import bundled
from histosurv.errors import HistosurvError
from histosurv.training.batches import Batches
from histosurv.training.crops import draw_place
from histosurv.training.dataset import Dataset, Example, read_dataset
from histosurv.training.recipe import read_recipe
from histosurv.training.sources import as_learned


def learned(dataset, **source):
    recipe = read_recipe("tissue", {"sources": {dataset.name: source}})
    return as_learned(recipe, dataset)


def names(examples):
    return [one.image.stem for one in examples]


def test_images_are_chosen_held_out_and_renamed_outside_test(drawn):
    dataset = read_dataset(drawn)
    source = {"images": "[0134].png", "validation": ["1", "4"], "rename": {"lymphocyte": "not_tumor"}}
    splits = learned(dataset, unmarked_nuclei=True, **source).splits
    assert (names(splits["train"]), names(splits["validation"])) == (["0"], ["1", "3"])
    assert (set(splits["train"][0].points["class"]), splits["train"][0].complete) == ({"not_tumor"}, False)
    assert splits["test"][0] is dataset.splits["test"][0]


def test_model_labels_refine_one_label_and_never_the_test_split(drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(bundled, "LABELS", tmp_path)
    dataset, right_half = read_dataset(drawn), np.array([[0, 1]], np.uint8)
    np.savez(tmp_path / drawn.name, labels=["stroma", "necrosis"], **{"0": right_half, "4": right_half})
    refined = learned(dataset, model_labels=True)

    before, after = (one.splits["train"][0].read_mask() for one in (dataset, refined))
    expected = np.where((before == 2) & (np.arange(384) >= 192), 3, before)
    assert (after == expected).all()
    assert refined.mask_labels[3] == "necrosis"
    assert (refined.splits["test"][0].read_mask() == dataset.splits["test"][0].read_mask()).all()


def test_a_map_refines_the_one_label_of_a_whole_image(drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(bundled, "LABELS", tmp_path)
    example = Example(drawn / "0.png", 0.5, "benign", None, None)
    np.savez(tmp_path / "set", labels=["benign", "gland"], **{"0": np.array([[0, 1]], np.uint8)})
    refined = learned(
        Dataset("set", {"train": [example], "validation": [], "test": []}, {}), model_labels=True
    )
    row = refined.splits["train"][0].read_mask()[0]
    assert [refined.mask_labels[value] for value in row] == ["benign"] * 192 + ["gland"] * 192


def test_model_labels_of_points_must_fit_them(drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(bundled, "LABELS", tmp_path)
    dataset = read_dataset(drawn)
    first_only = np.arange(len(dataset.splits["train"][0].points)) == 0
    np.savez(tmp_path / drawn.name, labels=["lymphocyte", "stromal"], **{"0": first_only.astype(np.uint8)})
    points = learned(dataset, model_labels=True).splits["train"][0].points
    assert ((points["class"] == "stromal") == first_only).all()

    np.savez(tmp_path / drawn.name, labels=["lymphocyte", "stromal"], **{"0": np.zeros(3, np.uint8)})
    with pytest.raises(HistosurvError, match="was not made for this copy"):
        learned(dataset, model_labels=True)


@pytest.mark.realdata
@pytest.mark.parametrize(
    "name", ["ocelot", "ocelot-cells", "brca-m2c", "panda", "breakhis-benign", "oral-oscc"]
)
def test_no_test_image_is_model_labelled(public, name):
    dataset = read_dataset(public / "data" / "labelled" / name)
    with np.load(bundled.LABELS / f"{name}.npz") as stored:
        labelled = set(stored) - {"labels"}
    assert labelled
    assert labelled <= set(names(dataset.splits["train"] + dataset.splits["validation"]))


def test_half_of_the_crops_centre_on_a_label_that_is_aimed_at(drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(bundled, "LABELS", tmp_path)
    corner = np.zeros((4, 4), np.uint8)
    corner[0, 3] = 1
    np.savez(tmp_path / drawn.name, labels=["stroma", "necrosis"], **{"1": corner})
    recipe = read_recipe("tissue", {"sources": {drawn.name: {"model_labels": True}}, "aim_at": ["necrosis"]})
    (images,) = Batches(recipe, [as_learned(recipe, read_dataset(drawn))]).images
    rng = np.random.default_rng(0)
    aimed = [(image, xy) for image, xy in (draw_place(images, rng) for _ in range(400)) if xy is not None]
    assert len(aimed) == pytest.approx(200, abs=30)
    side = len(images[1].pixels)
    assert all(image is images[1] and x >= 0.74 * side and y <= 0.26 * side for image, (x, y) in aimed)
