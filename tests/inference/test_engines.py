"""The paths that users get agree with float32, and with what was drawn."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from slide_files import section

from histosurv import bundled
from histosurv.errors import HistosurvError, SlideError
from histosurv.inference.cells import detect_cells
from histosurv.inference.regions import map_regions
from histosurv.models import engine
from histosurv.models.card import find_model, read_card
from histosurv.models.engine import load_model
from histosurv.training.dataset import read_dataset
from histosurv.training.evaluate import Picture, evaluate

POOL = ThreadPoolExecutor(2)
CUDA = torch.cuda.is_available()


def analyse(device, precision):
    picture = Picture(section().pixels, 0.5)
    cells = detect_cells(picture, load_model(find_model("cells"), device, precision), POOL)
    regions = map_regions(picture, load_model(find_model("tissue"), device, precision), POOL)
    return cells[cells["class"] == "lymphocyte"], regions


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param("cuda", marks=[pytest.mark.gpu, pytest.mark.skipif(not CUDA, reason="no CUDA device")]),
    ],
)
def test_the_tuned_path_agrees_with_float32_and_the_drawing(device):
    (lymphocytes, regions), (reference, reference_regions) = analyse(device, None), analyse("cpu", "float32")
    assert len(lymphocytes) == pytest.approx(len(reference), rel=0.03)
    assert (regions == reference_regions).mean() > 0.98

    truth = section()
    distance, nearest = KDTree(truth.lymphocytes + 0.5).query(lymphocytes[["x", "y"]])
    assert len(set(nearest[distance < 4])) > 0.85 * max(len(truth.lymphocytes), len(lymphocytes))
    offset = (lymphocytes[["x", "y"]].to_numpy() - truth.lymphocytes[nearest] - 0.5)[distance < 4].mean(
        axis=0
    )
    assert np.abs(offset).max() < 1
    tumor = truth.tumor[8::16, 8::16]
    assert ((regions[: len(tumor), : tumor.shape[1]] == 1) == tumor).mean() > 0.9


def test_padding_to_a_gpus_few_shapes_moves_no_logit():
    model, shapes = load_model(find_model("cells"), "cpu", "float32"), []

    def run(batch):
        shapes.append(batch.shape)
        return model.forward(batch[0])[None]

    pixels = section().pixels[200:424, 200:488]
    found, expected = engine._in_few_shapes(run, 2, pixels), model.forward(pixels)
    assert (shapes, found.shape) == ([(1, 512, 512, 3)], expected.shape)
    assert found[:, :-64, :-64] == pytest.approx(expected[:, :-64, :-64], abs=1e-3)


def test_a_window_that_runs_out_of_memory_is_split_without_a_seam():
    card, shapes = read_card(find_model("cells")), []
    stride = card.architecture.stride

    def blurred(pixels):
        return cv2.blur(pixels.astype(np.float32), (2 * card.halo_px - 1,) * 2)[::stride, ::stride].transpose(
            2, 0, 1
        )

    def small_gpu(pixels):
        if max(pixels.shape) > 512:
            raise torch.OutOfMemoryError
        shapes.append(pixels.shape)
        return blurred(pixels)

    pixels = np.random.default_rng(0).integers(0, 256, (736, 1312, 3), np.uint8)
    assert engine._split_if_too_large(small_gpu, card, pixels) == pytest.approx(blurred(pixels), abs=1e-3)
    assert len(shapes) == 8


def test_memory_that_no_split_can_find_is_a_fault_of_the_machine():
    def full_gpu(_):
        raise torch.OutOfMemoryError

    with pytest.raises(torch.OutOfMemoryError):
        engine._split_if_too_large(
            full_gpu, read_card(find_model("cells")), np.zeros((1024, 1024, 3), np.uint8)
        )


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(("name", "infer"), [("cells", detect_cells), ("tissue", map_regions)])
def test_a_network_that_gives_no_number_fails_the_slide(name, infer, value):
    sound = load_model(find_model(name), "cpu")

    def overflowing(pixels):
        logits = sound.forward(pixels)
        logits[-1, 5, 5] = value
        return logits

    with pytest.raises(SlideError, match="not a number"):
        infer(Picture(section().pixels[:256, :256], 0.5), replace(sound, forward=overflowing), POOL)


def test_half_precision_does_not_overflow():
    pixels = section().pixels[300:396, 300:396].copy()
    for name in ("cells", "tissue"):
        half, full = (
            load_model(find_model(name), "cpu", kind).forward(pixels) for kind in ("float16", "float32")
        )
        assert np.abs(half - full).max() < 0.1


@pytest.mark.skipif(CUDA, reason="this machine has a CUDA device")
def test_a_job_without_its_device_fails():
    with pytest.raises(HistosurvError, match="has no GPU"):
        load_model(find_model("cells"), "cuda")


def test_the_cpu_path_imports_nothing_heavy_and_turns_telemetry_off():
    code = (
        "import sys, os, histosurv.jobs.infer, histosurv.jobs.tile, histosurv.slides.tiling;"
        "print(sorted({'torch', 'snakemake', 'lifelines', 'sksurv'} & set(sys.modules)),"
        " os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env=environment) == "[] 1\n"


def test_shipped_files_are_small():
    sizes = [path.stat().st_size for path in bundled.MODELS.glob("*/*")]
    assert sizes
    assert max(sizes) < 15e6


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("model", "dataset", "key", "least"),
    [
        ("cells", "consep", "f1_lymphocyte", 0.68),
        ("cells-open", "brca-m2c", "f1_lymphocyte", 0.66),
        ("cells-large", "brca-m2c", "f1_lymphocyte", 0.66),
        ("cells-fast", "brca-m2c", "f1_lymphocyte", 0.6),
        ("tissue", "ocelot", "dice_tumor", 0.82),
        ("tissue-open", "ocelot", "dice_tumor", 0.72),
    ],
)
def test_the_cards_state_what_is_measured(public, model, dataset, key, least):
    folder = find_model(model)
    figures = evaluate(load_model(folder, "cpu"), read_dataset(public / "data" / "labelled" / dataset), POOL)
    assert figures == pytest.approx(read_card(folder).measured[dataset], abs=0.005)
    assert figures[key] >= least
