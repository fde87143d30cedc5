"""The loop: resuming, stopping early, freezing, and dividing by patient."""

import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from histosurv.errors import HistosurvError
from histosurv.training import fit as fit_module
from histosurv.training.crops import random_view, warp_pixels, warp_planes
from histosurv.training.dataset import Dataset, Example
from histosurv.training.fit import fit
from histosurv.training.recipe import Optimiser, parse_changes, read_recipe, shipped_recipes
from histosurv.training.splits import fold_of, share_of_patients


class Toy(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.encoder = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(0.2))
        self.head = nn.Conv2d(4, 1, 3)


class Brightness:
    """The answer is the mean of the picture, times `held_out_sign` in validation."""

    def __init__(self, held_out_sign=1):
        self.sign = held_out_sign

    def __getitem__(self, number):
        pixels = np.random.default_rng(number).normal(size=(16, 3, 5, 5)).astype(np.float32)
        return pixels, 10 * pixels.mean(axis=(1, 2, 3))

    def validation(self):
        pixels, answers = self[10**6]
        return [(pixels, self.sign * answers)]

    def loss(self, network, pixels, answers):
        return ((network.head(network.encoder(pixels)).flatten() - answers) ** 2).mean()


@pytest.mark.parametrize("method", ["adamw", "sgd"])
def test_a_stopped_fit_goes_on_to_the_same_weights(tmp_path, method):
    how, whole, resumed, seen = Optimiser(steps=40, checks=4, method=method, patience=9), Toy(), Toy(), []
    checks = fit(whole, Brightness(), how, "cpu")

    def stop(done, _):
        if done == 25:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(Toy(), Brightness(), how, "cpu", stop, tmp_path / "fit.state")
    assert (
        fit(resumed, Brightness(), how, "cpu", lambda done, _: seen.append(done), tmp_path / "fit.state")
        == checks
    )
    assert seen == list(range(21, 41))
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_batches_that_are_cut_ahead_come_in_order_and_need_no_pickling(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)

    class Numbered:
        def __getitem__(self, number):
            time.sleep(0.003 * (number % 3))
            return (number,)

    assert list(fit_module._draw(Numbered(), range(5, 40), "cuda")) == [(n,) for n in range(5, 40)]


@pytest.mark.parametrize("capability", [(7, 0), (7, 5), (8, 0), (9, 0)])
def test_bfloat16_is_used_from_ampere_on(monkeypatch, capability):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(major=capability[0]))
    assert fit_module._has_bfloat16("cuda") == (capability >= (8, 0))


def test_a_fit_in_bfloat16_learns_and_keeps_float32_weights(monkeypatch):
    monkeypatch.setattr(fit_module, "_has_bfloat16", lambda _: True)
    network, kinds = Toy(), set()
    network.head.register_forward_hook(lambda _, __, output: kinds.add(output.dtype))
    checks = fit(network, Brightness(), Optimiser(steps=100, checks=4, learning_rate=0.01), "cpu")
    assert (kinds, network.head.weight.dtype) == ({torch.bfloat16}, torch.float32)
    assert checks[-1].train_loss < checks[0].train_loss / 2


def test_early_stopping_keeps_the_best_weights():
    network, lessons = Toy(), Brightness(held_out_sign=-1)
    checks = fit(network, lessons, Optimiser(steps=200, checks=20, patience=2, learning_rate=0.01), "cpu")
    best = min(checks, key=lambda check: check.validation_loss)
    assert checks[-1].step == best.step + 20 < 200
    held_out = map(torch.from_numpy, lessons.validation()[0])
    assert lessons.loss(network, *held_out).item() == pytest.approx(best.validation_loss)


def test_frozen_layers_keep_their_weights_and_statistics():
    network = Toy()
    fit(network, Brightness(), Optimiser(steps=10, frozen=["encoder"]), "cpu")
    torch.testing.assert_close(network.encoder.state_dict(), Toy().encoder.state_dict(), rtol=0, atol=0)
    assert not torch.equal(network.head.weight, Toy().head.weight)
    with pytest.raises(HistosurvError, match="no layer is called `backbone`"):
        fit(network, Brightness(), Optimiser(steps=10, frozen=["backbone"]), "cpu")


@settings(max_examples=30, derandomize=True)
@given(st.lists(st.integers(0, 12), min_size=1, max_size=40), st.integers(2, 5), st.integers(0, 9))
def test_folds_and_shares_keep_patients_whole(patients, folds, seed):
    examples = [Example(Path(f"{n}.png"), 0.5, "a", None, None, f"p{p}") for n, p in enumerate(patients)]
    dataset = Dataset("set", {"train": examples, "validation": [], "test": ["unseen"]}, {})
    few, more = ({one.image for one in share_of_patients(examples, share, seed)} for share in (0.1, 0.5))
    assert few
    assert few <= more
    assert not {e.group for e in examples if e.image in more} & {
        e.group for e in examples if e.image not in more
    }
    if len(set(patients)) < folds:
        with pytest.raises(HistosurvError, match="too few"):
            fold_of(dataset, 0, folds, seed)
        return
    divided = [fold_of(dataset, fold, folds, seed).splits for fold in range(folds)]
    assert sorted(one.image for splits in divided for one in splits["test"]) == sorted(
        e.image for e in examples
    )
    for splits in divided:
        assert not {one.group for one in splits["train"]} & {one.group for one in splits["test"]}


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([1, 2, 4]))
def test_labels_stay_on_their_pixels_in_any_view(seed, stride):
    def spot(step):
        y, x = (np.indices((240 // step,) * 2) + 0.5) * step - 0.5
        return np.exp(-((x - 121.3) ** 2 + (y - 117.6) ** 2) / 50).astype(np.float32)

    def centre(plane, step):
        return ((np.indices(plane.shape) + 0.5) * step * plane).sum(axis=(1, 2)) / plane.sum()

    view = random_view((240, 240), 256, np.random.default_rng(seed))
    pixels, planes = warp_pixels(spot(1), view, 256), warp_planes(spot(stride), view, 256, stride)
    assert centre(planes, stride) == pytest.approx(centre(pixels, 1), abs=0.2)


@pytest.mark.parametrize("name", shipped_recipes())
def test_shipped_recipes_are_valid(name):
    # That one recipe has no model of its own.
    start = {"start": "cells"} if name == "pseudo-masks" else {}
    assert read_recipe(name, {"steps": 7} | start).steps == 7


def test_a_recipe_extends_another_and_takes_changes(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: tissue\nmodel: {mpp: 2}\nsources: {mine: {}}\n")
    recipe = read_recipe("mine.yaml", parse_changes(["model.architecture.width=32", "frozen=[]"]), tmp_path)
    assert (recipe.model.mpp, recipe.model.architecture.width, recipe.frozen) == (2, 32, [])
    assert recipe.model.classes == ["tumor", "stroma", "necrosis", "other"]
    assert list(recipe.sources) == ["mine"]
    (tmp_path / "loop.yaml").write_text("extends: loop.yaml\n")
    with pytest.raises(HistosurvError, match="must not extend itself"):
        read_recipe("loop.yaml", root=tmp_path)
    with pytest.raises(HistosurvError, match="did you mean `steps`"):
        read_recipe("tissue", parse_changes(["step=3"]))
