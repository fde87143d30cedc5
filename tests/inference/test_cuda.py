"""A GPU gives the CPU's float32 answers, for any shape, and within any memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from slide_files import section

from histosurv.inference.patches import classify, cut_boxes, patch_grid
from histosurv.models.card import find_model
from histosurv.models.engine import in_batches, load_model
from histosurv.training.evaluate import Picture
from histosurv.training.fit import fit
from histosurv.training.recipe import Optimiser

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")]


@pytest.mark.parametrize("name", ["cells", "tissue"])
def test_windows_of_many_shapes_at_once_each_get_their_own_answer(name):
    gpu, cpu = load_model(find_model(name), "cuda"), load_model(find_model(name), "cpu", "float32")
    sides = np.random.default_rng(0).integers(10, 20, (24, 2)) * 32
    windows = [section().pixels[n : n + height, n : n + width] for n, (height, width) in enumerate(sides)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(gpu.forward, windows))
    # Near the far edges the two differ in what they pad with.
    rim = 192 // cpu.card.architecture.stride
    for window, answer in zip(windows, answers, strict=True):
        expected = cpu.forward(window)
        assert answer.shape == expected.shape
        assert np.abs(answer - expected)[:, :-rim, :-rim].mean() < 0.02


def test_patches_get_the_same_probabilities_and_embeddings():
    folder, picture = find_model("patch-tissue"), Picture(section().pixels, 0.5)
    gpu, cpu = load_model(folder, "cuda"), load_model(folder, "cpu", "float32")
    patches = cut_boxes(picture, patch_grid(picture, 150), cpu.card.input_px)
    for found, expected in zip(classify(gpu, patches), classify(cpu, patches), strict=True):
        assert found == pytest.approx(expected, abs=0.02, rel=0.02)


def test_a_batch_that_the_gpu_cannot_hold_is_halved():
    third, sizes = torch.cuda.mem_get_info()[0] // 3, []

    def network(batch):
        torch.empty(len(batch) * third, dtype=torch.uint8, device="cuda")
        sizes.append(len(batch))
        return batch * 2

    assert in_batches(network, "cuda")(np.arange(8)).tolist() == list(range(0, 16, 2))
    torch.cuda.empty_cache()
    assert sizes == [2] * 4


def test_batches_that_are_cut_ahead_come_in_order():
    seen = []

    class Numbered:
        def __getitem__(self, number):
            return (np.full((2, 1), number, np.float32),)

        def validation(self):
            return []

        def loss(self, network, numbers):
            seen.append(numbers[0].item())
            return network(numbers).mean()

    fit(torch.nn.Linear(1, 1), Numbered(), Optimiser(steps=30, checks=4), "cuda")
    assert seen == list(range(30))


def test_a_window_that_the_gpu_cannot_hold_gives_the_same_cells():
    model, pixels = (
        load_model(find_model("cells"), "cuda"),
        np.tile(section().pixels[:1024, :1024], (2, 2, 1)),
    )
    torch.cuda.reset_peak_memory_stats()
    whole = model.forward(pixels)
    needed = torch.cuda.max_memory_allocated()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.7 * needed / torch.cuda.mem_get_info()[1])
    try:
        halves = model.forward(pixels)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert np.abs(halves - whole).mean() < 0.02
