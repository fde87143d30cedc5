"""Patch models learn, are compared, and stop early on data that cannot teach them."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import typer
import yaml
from patch_models import COLOURS, colour_dataset, colour_model
from PIL import Image
from safetensors.torch import load_file, save_file
from typer.testing import CliRunner

from histosurv.commands import models, training
from histosurv.errors import HistosurvError
from histosurv.inference.patches import classify
from histosurv.models.card import find_model, read_card
from histosurv.models.engine import load_model
from histosurv.models.networks.patch import load_backbone
from histosurv.training import patch_precision
from histosurv.training.backbones import with_backbone
from histosurv.training.batches import Batches
from histosurv.training.dataset import Dataset, Example, read_dataset
from histosurv.training.patch_examples import cut_spots, find_spots
from histosurv.training.patch_setup import settle
from histosurv.training.patch_task import PatchTask
from histosurv.training.recipe import read_recipe
from histosurv.training.sources import as_learned
from histosurv.training.train import first_network

APP = typer.Typer()
for command in (training.train, models.evaluate, models.compare):
    APP.command()(command)


def histosurv(*words):
    return CliRunner().invoke(APP, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def data(tmp_path):
    return colour_dataset(tmp_path / "colours")


@pytest.fixture
def recipe(tmp_path):
    model = {"task": "patches", "classes": list(COLOURS), "mpp": 0.5, "patch_px": 32}
    model["architecture"] = {"encoder": "resnet18", "stages": 2}
    settings = {"steps": 40, "checks": 1, "batch": 8, "stain_jitter": 0, "scanner_jitter": False}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump({"model": model} | settings))
    return str(tmp_path / "recipe.yaml")


def test_a_classifier_learns_and_int8_answers_as_float32(data, recipe, tmp_path):
    model = tmp_path / "model"
    histosurv("train", recipe, "--data", data, "--out", model)
    histosurv("evaluate", model, data, "--json", tmp_path / "figures.json")
    figures, card = json.loads((tmp_path / "figures.json").read_text()), read_card(model)
    assert figures["balanced_accuracy"] == figures["f1_green"] == 1
    assert (card.precision, card.measured["colours"]) == ("int8", pytest.approx(figures, abs=1e-3))
    pixels = np.stack([one.read_pixels() for one in read_dataset(data).splits["test"]])
    rounded, exact = (classify(load_model(model, "cpu", kind), pixels) for kind in ("int8", "float32"))
    assert rounded[0] == pytest.approx(exact[0], abs=0.03)
    assert np.corrcoef(rounded[1].ravel(), exact[1].ravel())[0, 1] > 0.99


def test_compare_trains_heads_on_a_local_backbone_and_ranks_on_validation(
    data, recipe, tmp_path, monkeypatch
):
    def refuse(*_):
        raise RuntimeError

    monkeypatch.setattr(patch_precision, "write_int8", refuse)
    torch.manual_seed(0)
    weights = timm.create_model("test_resnet").state_dict()
    (local := tmp_path / "backbone").mkdir()
    save_file(weights, local / "model.safetensors")
    (local / "config.json").write_text('{"architecture": "test_resnet"}')
    swapped = colour_model(tmp_path / "=swapped$", classes=["red", "blue", "green"])
    fewer = colour_model(tmp_path / "fewer", classes=["red", "green", "violet"])
    words = ["compare", data, "--out", tmp_path / "out", "--recipe", recipe, "--backbones", local]
    words += ["--models", f"{swapped},{fewer}", "--set", "patches.frozen_views=2"]
    histosurv(*words, "--set", "learning_rate=0.05", "--set", "steps=150")

    table = pd.read_csv(tmp_path / "out" / "comparison.csv")
    assert table["model"].tolist() == list(map(str, (local, swapped, fewer)))
    assert table["rank"].fillna(0).tolist() == [1, 2, 0]
    assert table["test_accuracy"].tolist() == pytest.approx([1, 1 / 3, 1])
    assert "lacks classes" in table["note"][2]
    assert "=swapped$" in (tmp_path / "out" / "index.html").read_text()
    (model,) = (tmp_path / "out" / "models").iterdir()
    assert (read_card(find_model(str(model))).precision, (model / "int8.onnx").exists()) == ("float32", False)
    kept = load_file(model / "weights.safetensors")
    assert all(
        torch.equal(kept[f"encoder.{k}"].half(), w.half()) for k, w in weights.items() if "fc." not in k
    )


def test_a_timm_folder_is_loaded_whole_and_in_its_own_colours_or_not_at_all(recipe, tmp_path):
    def publish(weights, **config):
        save_file(timm.create_model("test_vit", **weights).state_dict(), tmp_path / "model.safetensors")
        (tmp_path / "config.json").write_text(json.dumps({"architecture": "test_vit"} | config))
        return with_backbone(str(recipe), str(tmp_path), {})

    chosen = publish({}, pretrained_cfg={"mean": [0.7, 0.6, 0.7], "std": [0.2] * 3})
    assert (chosen.model.mean, chosen.model.std) == ([178.5, 153, 178.5], [51] * 3)
    with pytest.raises(HistosurvError, match=r"need `model.mean: \[178.5"):
        first_network(chosen.model_copy(update={"model": chosen.model.model_copy(update={"mean": 128})}))
    with pytest.raises(HistosurvError, match="has `model_args`"):
        publish({}, model_args={"act_layer": "silu"})
    with pytest.raises(HistosurvError, match="no place for 2 of the weights"):
        encoder = timm.create_model("test_vit", depth=1, init_values=None, num_classes=0)
        load_backbone(encoder, timm.create_model("test_vit", depth=1, init_values=1e-5).state_dict())


def test_a_doubted_label_is_left_out_of_training_alone(data, recipe):
    dataset = read_dataset(data)
    splits = {
        name: [replace(one, patient=one.image.stem[-1]) for one in split]
        for name, split in dataset.splits.items()
    }
    dataset, doubted = replace(dataset, splits=splits), {"leave_out": {"red": ["0", "3"]}}
    settled = as_learned(read_recipe(recipe, {"sources": {"colours": doubted}}), dataset)
    gone = {one.image.stem for one in splits["train"]} - {one.image.stem for one in settled.splits["train"]}
    assert gone == {"train-red-0", "train-red-3"}
    assert settled.splits["test"] == dataset.splits["test"]


def test_blended_patches_have_labels_blended_in_the_same_shares(recipe):
    """Answering with the share of each colour then leaves nothing to learn."""
    task, answers = PatchTask(read_recipe(recipe, {"mix": 1}), None), []

    class Shares(torch.nn.Module):
        def forward(self, pixels):
            answers.append((pixels[:, 0, 0] + 1e-6).log().requires_grad_())
            return answers[-1]

    torch.manual_seed(0)
    for _ in range(5):
        task.loss(Shares(), 255 * torch.eye(3, dtype=torch.uint8)[:, None, None], torch.arange(3)).backward()
        assert answers[-1].grad.abs().max() < 1 / 255
    assert min(answer.softmax(1).max() for answer in answers) < 0.9


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("model.classes=[red,green,blue,grey]", "no patch of the class grey; it has 8 of blue"),
        ("model.classes=[red,green]", "`blue` is no class"),
        ("model.architecture.encoder=resnet81", "Did you mean resnet18"),
        ("patches.frozen_views=1", "frozen encoder needs weights"),
    ],
)
def test_a_recipe_that_cannot_work_stops_before_training(data, recipe, tmp_path, change, cause):
    with pytest.raises(HistosurvError, match=cause):
        histosurv("train", recipe, "--data", data, "--out", tmp_path / "model", "--set", change)
    assert not list(tmp_path.glob(".training*"))


def test_the_data_settle_classes_and_scale(recipe, tmp_path):
    data = [read_dataset(colour_dataset(tmp_path / "two", mpp="", names=["red", "blue"]))]
    changes = {
        "patches": {"drop_absent_classes": True},
        "model": {"roles": {"red": "tumor", "green": "immune"}},
    }
    model = settle(read_recipe(recipe, changes), data)[0].model
    assert (model.classes, model.roles, model.has_scale) == (["red", "blue"], {"red": "tumor"}, False)
    changes["patches"]["image_mpp"] = 0.5
    assert settle(read_recipe(recipe, changes), data)[0].model.has_scale


def test_images_without_a_scale_are_measured_at_the_one_given_or_with_a_warning(tmp_path):
    """Three of the image's four patches are red, so it is right as a whole and 75% right in patches."""
    pixels = np.full((64, 64, 3), COLOURS["red"], np.uint8)
    pixels[:32, :32] = COLOURS["blue"]
    (tmp_path / "data/test/red").mkdir(parents=True)
    Image.fromarray(pixels).save(tmp_path / "data/test/red/0.png")
    words = ["evaluate", colour_model(tmp_path / "model"), tmp_path / "data", "--json", tmp_path / "f.json"]
    for more, accuracy in (([], 1), (["--mpp", 0.5], 0.75)):
        assert ("one patch of 16 µm" in histosurv(*words, *more).output) == (not more)
        assert json.loads((tmp_path / "f.json").read_text())["accuracy"] == accuracy


def test_rare_classes_are_drawn_as_often_and_test_images_never(data, recipe):
    dataset = read_dataset(data)
    for example in dataset.splits["test"]:
        example.image.unlink()
    few = [one for one in dataset.splits["train"] if one.label == "red" or one.image.stem.endswith("0")]
    batches = Batches(
        read_recipe(recipe, {"batch": 600}), [replace(dataset, splits=dataset.splits | {"train": few})]
    )
    pixels, labels = batches[0]
    assert np.bincount(labels) == pytest.approx([200] * 3, abs=35)
    assert np.array_equal(pixels.mean((1, 2)).argmax(1), labels)


def test_a_patch_takes_the_label_that_covers_over_half_of_it(recipe, tmp_path):
    mask = np.zeros((16, 64), np.uint8)
    mask[:, :9], mask[:, 16:24], mask[:, 24:48] = 1, 1, 2
    Image.fromarray(mask).save(tmp_path / "mask.png")
    Image.fromarray(mask * 100).save(tmp_path / "image.png")
    example = Example(tmp_path / "image.png", 1.0, None, tmp_path / "mask.png", None)
    spots = find_spots(example, Dataset("", {}, {1: "red", 2: "blue"}), read_recipe(recipe).model)
    assert spots == [("red", (0, 0, 16)), ("blue", (32, 0, 16))]
    assert (cut_spots(example, spots, 32)[1] == 200).all()


def test_a_fine_tuning_to_other_classes_keeps_the_encoder_alone():
    start = partial(read_recipe, "patch-tissue")
    same = first_network(start({"start": "patch-tissue"}))
    classes = start().model.classes[::-1]
    other = first_network(start({"start": "patch-tissue", "model": {"classes": classes}}))
    assert torch.equal(same.encoder.conv1.weight, other.encoder.conv1.weight)
    assert not torch.equal(same.head.weight, other.head.weight)


@pytest.mark.parametrize("name", ["crossvit", "crossvit-hybrid", "ihc-tissue", "outcome", "patch-head"])
def test_the_recipes_name_weights_that_timm_has(name):
    recipe = read_recipe(name)
    assert f"{recipe.model.architecture.encoder}.{recipe.pretrained}" in timm.list_pretrained()


@pytest.mark.realdata
def test_patch_tissues_card_states_what_is_measured(public, tmp_path):
    histosurv("evaluate", "patch-tissue", public / "data/labelled/kather2016", "--json", tmp_path / "f.json")
    figures = json.loads((tmp_path / "f.json").read_text())
    assert figures == pytest.approx(read_card(find_model("patch-tissue")).measured["kather2016"], abs=0.01)
