"""Each published trainer learns a small real task. Small networks keep it quick."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import typer
import yaml
from PIL import Image
from projects import add_slide, configure, set_row
from safetensors.torch import load_file
from typer.testing import CliRunner

from histosurv.commands import papers, training
from histosurv.errors import HistosurvError
from histosurv.jobs.entry import Job
from histosurv.jobs.tile import make_store
from histosurv.models.card import WEIGHTS, Card, read_card
from histosurv.models.engine import Model, in_batches, load_model
from histosurv.runs.scheduling import Schedule
from histosurv.training.batches import Batches
from histosurv.training.consistency import class_map
from histosurv.training.dataset import read_dataset
from histosurv.training.evaluate import Picture, evaluate
from histosurv.training.fit import fit
from histosurv.training.pretrained_encoder import require_unseen_tests
from histosurv.training.pretraining import Views, plan_pretraining, pretext_network, pretrain
from histosurv.training.recipe import read_recipe
from histosurv.training.train import first_network
from histosurv.training.unlabelled import open_images

SMALL = {
    "model": {"architecture": {"encoder": "test_resnet", "width": 8}, "halo_px": 32},
    **{"pretrained": None, "crop_px": 64, "batch": 4, "checks": 1, "patience": None, "decay": "cosine"},
    **{"learning_rate": 0.005, "head_factor": 1, "stain_jitter": 0, "scanner_jitter": False},
}

app = typer.Typer()
for command in (training.train, papers.pretrain, papers.label_fractions, papers.self_train):
    app.command()(command)
app.command()(papers.evaluate_masks)
app.command()(papers.consistency)


def histosurv(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def small_recipe(folder, name):
    (folder / "small.yaml").write_text(yaml.safe_dump({"extends": name} | SMALL))
    return folder / "small.yaml"


@pytest.fixture(scope="module")
def pool():
    with ThreadPoolExecutor(1) as threads:
        yield threads


@pytest.fixture(scope="module")
def nuclei(public, tmp_path_factory):
    """A corner of each of CoNSeP's training images, a third of them held out."""
    folder, rows, points = tmp_path_factory.mktemp("nuclei"), [], []
    whole = read_dataset(public / "data" / "labelled" / "consep")
    for number, example in enumerate(whole.splits["train"]):
        image, mask = f"{number}.png", f"{number}-mask.png"
        Image.fromarray(example.read_pixels()[:128, :128]).save(folder / image)
        Image.fromarray(example.read_mask()[:128, :128]).save(folder / mask)
        rows.append({"image": image, "mask": mask, "mpp": 0.5, "split": "train" if number % 3 else "test"})
        points.append(example.points.query("x < 128 and y < 128").assign(image=image))
    pd.DataFrame(rows).to_csv(folder / "index.csv", index=False)
    pd.concat(points).to_csv(folder / "points.csv", index=False)
    pd.Series(whole.mask_labels, name="class").to_csv(folder / "classes.csv", index_label="value")
    return folder


@pytest.fixture(scope="module")
def patches(public):
    """Tumour and stroma, from the slides of Kather's training split."""
    whole = read_dataset(public / "data" / "labelled" / "kather2016")
    chosen = [one for one in whole.splits["train"] if one.label in ("tumor", "stroma")][::7]
    return replace(whole, splits={"train": chosen[::2], "validation": [], "test": chosen[1::2]})


def learned(name, dataset, steps, **card):
    recipe = read_recipe(name, SMALL | {"steps": steps})
    network = first_network(recipe)
    fit(network, Batches(recipe, [dataset]), recipe, "cpu")
    run = in_batches(network, "cpu")
    return Model(Card(name=name, **dict(recipe.model), **card), lambda pixels: run(pixels[None])[0])


@pytest.mark.realdata
def test_deeplab_learns_tumour_from_stroma(patches, pool):
    model = learned("deeplabv3", patches, 50)
    right = {"tumor": [], "stroma": []}
    for example in patches.splits["test"]:
        found = class_map(model, Picture(example.read_pixels()[:64, :64], 0.5), pool)
        right[example.label].append(np.mean(found == 1 + model.card.classes.index(example.label)))
    assert min(map(np.mean, right.values())) > 0.7


@pytest.mark.realdata
def test_a_unet_learns_boxes(nuclei, pool):
    dataset = read_dataset(nuclei)
    for example in (*dataset.splits["train"], *dataset.splits["test"]):
        example.points["class"] = "lymphocyte"
    assert (
        evaluate(learned("unet-lymphocytes", dataset, 70, threshold=0.3), dataset, pool)["f1_lymphocyte"]
        > 0.45
    )


@pytest.mark.realdata
def test_an_attention_unet_learns_nuclei(nuclei, pool):
    dataset = read_dataset(nuclei)
    assert (
        evaluate(learned("attention-unet-nuclei", dataset, 70, threshold=0.25), dataset, pool)["f1_any"]
        > 0.45
    )


@pytest.mark.realdata
def test_tilseg_learns_nuclei_and_then_adapts_its_last_layers_without_labels(nuclei, tmp_path):
    first, adapted, figures = tmp_path / "first", tmp_path / "adapted", tmp_path / "figures.json"
    histosurv("train", small_recipe(tmp_path, "tilseg"), "--data", nuclei, "--out", first, "--steps", 100)
    assert read_card(first).measured[nuclei.name]["f1_any"] > 0.45
    histosurv("evaluate-masks", first, nuclei, "--json", figures)
    assert json.loads(figures.read_text())["dice_tumor"] > 0.3
    pixels = read_dataset(nuclei).splits["test"][0].read_pixels()[:96]
    int8, float32 = (load_model(first, "cpu", precision).forward(pixels) for precision in ("int8", "float32"))
    assert np.corrcoef(int8[0].ravel(), float32[0].ravel())[0, 1] > 0.98

    quick = ["--set", "crop_px=32", "--set", "batch=8", "--set", "checks=3", "--set", "stain_jitter=0"]
    histosurv(
        "self-train", first, "--data", nuclei, "--out", adapted, "--steps", 30, "--confidence", 0.6, *quick
    )
    before, after = (load_file(folder / WEIGHTS) for folder in (first, adapted))
    moved = {
        name.removeprefix("decoder.blocks.").split(".")[0]
        for name in before
        if not torch.equal(before[name], after[name])
    }
    assert moved == {"3", "4", "head"}
    losses = pd.read_csv(adapted / "curves.csv")["train_loss"]
    assert losses.iloc[-1] < losses.iloc[0]
    assert read_card(adapted).measured == {}


def test_a_model_without_masks_is_not_self_trained(tmp_path):
    with pytest.raises(HistosurvError, match="`tissue` draws no nucleus masks"):
        histosurv("self-train", "tissue", "--data", tmp_path, "--out", tmp_path / "out")


def small_plan(pretext, **changes):
    sizes = {"crop_px": 32, "field_px": 64, "small_px": 32, "small_views": 1, "prototypes": 8, "batch": 16}
    return plan_pretraining(pretext, read_recipe("deeplabv3"), SMALL | sizes | changes)


@pytest.mark.realdata
@pytest.mark.parametrize("pretext", ["simclr", "swav"])
def test_pretraining_brings_the_views_of_unseen_patches_together(patches, pretext):
    plan = small_plan(pretext, steps=40, learning_rate=0.002)
    views = Views(plan, [replace(patches, splits=patches.splits | {"validation": patches.splits["test"]})])
    network = pretext_network(plan)

    def held_out_loss():
        with torch.no_grad():
            return np.mean(
                [views.loss(network.train(), *map(torch.tensor, one)) for one in views.validation()]
            )

    before = held_out_loss()
    fit(network, views, plan, "cpu")
    assert held_out_loss() < 0.85 * before


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Three slides, tiled; one is no longer H&E in the sheet."""
    root = tmp_path_factory.mktemp("project")
    for seed, name in enumerate("abc"):
        add_slide(root, name, seed)
    configure(root, device="cpu")
    schedule = Schedule(root, {}, True)
    schedule.start()
    for number in range(3):
        make_store(Job(schedule.run, number))
    schedule.finish(succeeded=True)
    for name, stain in zip("abc", ["HE", "HE", "CD8"], strict=True):
        set_row(root, name, stain=stain)
    return root


def test_pretraining_on_tile_stores_resumes_and_fills_any_matching_encoder(project, tmp_path):
    plan = small_plan("swav", steps=4, checks=2, batch=4)
    done = []

    def stop_at_three(step, _):
        if step == 3:
            raise KeyboardInterrupt

    with open_images([project], plan.model, 32) as datasets:
        assert {one.patient for one in datasets[0].splits["train"]} == {"p-a", "p-b"}
        pretrain(plan, datasets, tmp_path / "whole", lambda *_: None)
        with pytest.raises(KeyboardInterrupt):
            pretrain(plan, datasets, tmp_path / "resumed", stop_at_three)
        pretrain(plan, datasets, tmp_path / "resumed", lambda step, _: done.append(step))
    assert done == [3, 4]
    assert (tmp_path / "whole" / WEIGHTS).read_bytes() == (tmp_path / "resumed" / WEIGHTS).read_bytes()

    def network(**model):
        changes = SMALL | {"encoder_from": str(tmp_path / "whole"), "labels": {}}
        changes["model"] = {"mean": 128, "std": 64} | model
        return first_network(read_recipe("deeplabv3", changes))

    stored = load_file(tmp_path / "whole" / WEIGHTS)
    for task, kind in (("regions", "deeplabv3"), ("regions", "pyramid"), ("patches", "classifier")):
        taken = network(task=task, architecture={"kind": kind, "encoder": "test_resnet", "width": 8}).encoder
        for name, weights in taken.state_dict().items():
            assert torch.equal(weights.float(), stored[name.removeprefix("model.")].float())
    with pytest.raises(HistosurvError, match="holds a `test_resnet`"):
        network(architecture={"kind": "pyramid", "encoder": "resnet10t"})
    with pytest.raises(HistosurvError, match=r"Set `model\.mean` to 128"):
        network(architecture={"kind": "pyramid", "encoder": "test_resnet"}, mean=0)


def test_images_need_a_scale_and_a_project_its_stores(tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "a.png")
    with pytest.raises(HistosurvError, match="--mpp"):
        histosurv("pretrain", "simclr", "--data", tmp_path, "--out", tmp_path / "out")
    add_slide(tmp_path, "a", 0)
    configure(tmp_path, device="cpu")
    with pytest.raises(HistosurvError, match="`histosurv run` first"):
        histosurv("pretrain", "simclr", "--data", tmp_path, "--out", tmp_path / "out")


@pytest.mark.realdata
def test_the_comparison_has_every_start_and_refuses_an_encoder_that_saw_the_test_images(nuclei, tmp_path):
    recipe, encoder, out = small_recipe(tmp_path, "unet-nuclei"), tmp_path / "simclr", tmp_path / "out"
    quick = ["--data", nuclei, "--steps", 1, "--set", "batch=2", "--set", "crop_px=32"]
    histosurv("pretrain", "simclr", "--for", recipe, "--out", encoder, *quick)
    quick += ["--set", "model.architecture={kind: pyramid, stages: 2, stride: 4}"]
    histosurv(
        "label-fractions",
        recipe,
        "--encoder",
        encoder,
        "--percent",
        10,
        "--out",
        out,
        *quick,
    )
    table = pd.read_csv(out / "label_fractions.csv")
    assert table.groupby(["start", "encoder"])["training_images"].agg(list).to_dict() == {
        (start, mode): [2] for start in ("random", "simclr") for mode in ("frozen", "fine-tuned")
    }
    assert (out / "label_fractions.png").read_bytes().startswith(b"\x89PNG")
    dataset = read_dataset(nuclei)
    with pytest.raises(HistosurvError, match="in the test split"):
        require_unseen_tests(encoder, [replace(dataset, splits={"test": dataset.splits["train"][:1]})])


@pytest.mark.realdata
def test_the_shipped_cells_pass_the_checks_on_real_images(nuclei, tmp_path):
    said = histosurv("consistency", "cells", nuclei, "--fields", 4, "--json", tmp_path / "checks.json")
    figures = json.loads((tmp_path / "checks.json").read_text())
    assert 0.3 < figures["flip_iou"] < 1
    assert "Regions: not measured" in said
    assert "region_agreement" not in figures
