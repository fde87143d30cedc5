"""Grad-CAM from the int8 network, against the one that torch's gradients give."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from slide_files import section

from histosurv.explain.activation import explainer
from histosurv.explain.grad_cam import grad_cam
from histosurv.models.card import INT8, WEIGHTS, find_model, read_card
from histosurv.models.engine import load_model
from histosurv.models.network import load_network

FOLDER = find_model("patch-tissue")
CARD = read_card(FOLDER)


@pytest.fixture(scope="module")
def case():
    """Patches, their likeliest classes, and the heat that gradients give."""
    side = CARD.input_px
    pixels = np.stack([section().pixels[300:, left:][:side, :side] for left in (200, 350, 500)])
    classes = load_model(FOLDER, "cpu").forward(pixels)[:, : len(CARD.classes)].argmax(1).tolist()
    return pixels, classes, grad_cam(load_network(FOLDER, CARD), pixels, classes)


def test_it_differs_only_by_the_rounding_of_int8(case):
    pixels, classes, expected = case
    assert 0 < np.abs(explainer(FOLDER, CARD, "cpu")(pixels, classes) - expected).mean() < 0.05


def test_a_gpus_predictions_are_explained_by_the_float_network(case):
    pixels, classes, expected = case
    assert np.array_equal(explainer(FOLDER, CARD, "cuda")(pixels, classes), expected)


def test_a_head_that_is_not_linear_in_the_mean_gets_gradients(case, tmp_path):
    model = onnx.load(FOLDER / INT8)
    place, head = next((place, node) for place, node in enumerate(model.graph.node) if node.op_type == "Gemm")
    model.graph.node.insert(place, onnx.helper.make_node("Tanh", [head.input[0]], ["bent"]))
    head.input[0] = "bent"
    onnx.save(model, tmp_path / INT8)
    (tmp_path / WEIGHTS).symlink_to(FOLDER / WEIGHTS)
    pixels, classes, expected = case
    assert np.array_equal(explainer(tmp_path, CARD, "cpu")(pixels, classes), expected)


def test_it_imports_no_torch():
    code = (
        "import sys; from histosurv.jobs.explain import explainer, read_card;"
        "from histosurv.models.card import find_model;"
        "folder = find_model('patch-tissue'); explainer(folder, read_card(folder), 'cpu');"
        "print('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
