"""What a student is pulled toward: by its teacher, by marks, and by varied colours."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import rel_entr, softmax
from slide_files import section
from torch.nn.functional import avg_pool2d

from histosurv.errors import HistosurvError
from histosurv.models.card import find_model, read_card
from histosurv.models.engine import load_model
from histosurv.models.network import build_network
from histosurv.training.augment import match_colours, stain_augment
from histosurv.training.cell_task import CellTask
from histosurv.training.dataset import read_dataset
from histosurv.training.recipe import read_recipe
from histosurv.training.teacher import Teacher, settle_labels


def test_disagreement_is_the_divergence_at_twice_the_temperature():
    folder, pixels = find_model("patch-tissue"), section().pixels[None, 300:412, 300:412].copy()
    theirs = load_model(folder, "cpu", "float32").forward(pixels)[:, :8]
    ours = np.random.default_rng(0).normal(size=theirs.shape)
    expected = 4 * rel_entr(softmax(theirs / 2, -1), softmax(ours / 2, -1)).sum(-1).mean()
    found = Teacher(folder, read_card(folder)).disagreement(torch.tensor(ours), torch.tensor(pixels))
    assert found.item() == pytest.approx(expected, rel=1e-4)


@given(st.integers(9, 700), st.integers(9, 700))
@settings(max_examples=15)
def test_a_teachers_windows_leave_every_answer_in_its_place(height, width):
    teacher = cell_teacher()
    stride = teacher.card.architecture.stride
    teacher.network = lambda batch: avg_pool2d(batch[..., [0, 1, 2, 0]].permute(0, 3, 1, 2).float(), stride)
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    expected = teacher.network(torch.tensor(pixels[None]))[0].permute(1, 2, 0)
    np.testing.assert_allclose(teacher.map_logits(pixels), expected, atol=0.01)


@cache
def cell_teacher():
    return Teacher(find_model("cells"), read_card(find_model("cells")))


def test_a_teacher_settles_a_partial_label_among_the_classes_that_it_allows():
    logits = np.log([[0.6, 0.3, 0.1]] * 3)
    allowed = np.array([[False, True, True], [False, False, True], [False, False, False]])
    assert settle_labels(logits, allowed, 0) == pytest.approx(
        np.array([[0, 0.75, 0.25], [0, 0, 1], [0.6, 0.3, 0.1]])
    )
    assert settle_labels(logits, allowed, 0.5)[1] == pytest.approx([0.3, 0.15, 0.55])


def test_a_partial_label_costs_nothing_among_its_classes(drawn):
    dataset, recipe = read_dataset(drawn), read_recipe("cells")
    task, example = CellTask(recipe, None), dataset.splits["train"][0]
    image = task.prepare(replace(example, points=example.points.assign(**{"class": "not_tumor"})), dataset)
    labels = torch.tensor(image.labels[None])

    def loss_of(name):
        logits = torch.zeros((1, 4, *image.labels.shape[:2]))
        logits[:, 1 + recipe.model.classes.index(name)] = 20
        return task.loss(lambda _: logits, None, labels).item()

    detection = 8 * np.log(2)
    assert [loss_of("lymphocyte"), loss_of("stromal")] == pytest.approx([detection] * 2)
    assert loss_of("tumor") == pytest.approx(detection + 20 - np.log(2), abs=0.1)


def test_an_unmarked_nucleus_is_not_taught_as_absent(drawn):
    dataset, task = read_dataset(drawn), CellTask(read_recipe("cells"), None)
    example = dataset.splits["train"][0]
    marked, unmarked = example.points.iloc[:1], example.points.iloc[-1]
    labels = torch.tensor(task.prepare(replace(example, points=marked, complete=False), dataset).labels[None])
    logits = torch.zeros((1, 4, *labels.shape[1:3]), requires_grad=True)
    task.loss(lambda _: logits, None, labels).backward()
    assert logits.grad[0, 0, int(marked["y"].iloc[0]) // 2, int(marked["x"].iloc[0]) // 2] < 0
    assert not logits.grad[0, :, int(unmarked["y"]) // 2, int(unmarked["x"]) // 2].any()


def test_a_teacher_of_another_task_is_refused():
    with pytest.raises(HistosurvError, match="must have the task, classes, scale and stride"):
        Teacher(find_model("tissue"), read_card(find_model("cells")))


def test_a_fault_in_the_tutor_is_named_as_the_tutors():
    with pytest.raises(HistosurvError, match=r"(?s)The `tutor` of the recipe.*did you mean `steps`"):
        read_recipe("deeplabv3", {"tutor": {"step": 3}})


def test_a_few_marks_pull_only_around_themselves(drawn):
    """A student that answers as its teacher does has nothing to learn, but for the one mark that differs."""
    recipe = read_recipe("adapt-cells")
    dataset, task = read_dataset(drawn), CellTask(recipe, Teacher(find_model("cells"), recipe.model))
    example = dataset.splits["train"][0]
    mark = example.points.iloc[[len(example.points) // 2]].assign(**{"class": "tumor"})
    image = task.prepare(replace(example, points=mark, complete=False), dataset)
    pixels, labels = torch.tensor(image.pixels[None]), torch.tensor(image.labels[None])
    answer = task.teacher.map_logits(image.pixels) + np.float32([0, *task.teacher.card.offsets])
    logits = torch.tensor(answer[None], requires_grad=True)
    task.loss(lambda _: logits.permute(0, 3, 1, 2), pixels, labels).backward()

    x, y = (mark[["x", "y"]].to_numpy()[0] // 2).astype(int)
    pull = -logits.grad[0]
    assert pull[y, x, 1:].argmax() == task.recipe.model.classes.index("tumor")
    strongest = pull.abs().max()
    pull[max(y - 8, 0) : y + 9, max(x - 8, 0) : x + 9] = 0
    assert pull.abs().max() < 0.03 * strongest


def test_without_spread_the_stains_stay_as_they_are():
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    assert np.abs(stain_augment(pixels, np.random.default_rng(0), 0).astype(int) - pixels).max() <= 1
    assert np.abs(stain_augment(pixels, np.random.default_rng(0), 1).astype(int) - pixels).mean() > 3


def test_a_crop_takes_on_anothers_hue_and_keeps_its_structure():
    pixels = section().pixels[300:428, 300:428].copy()
    other = (pixels * [0.7, 1, 1]).astype(np.uint8)
    matched = match_colours(pixels, other).astype(float)
    assert (matched[..., 0] - matched[..., 2]).mean() == pytest.approx(
        other[..., 0].mean() - other[..., 2].mean(), abs=2
    )
    assert np.corrcoef(matched.sum(axis=2).ravel(), pixels.sum(axis=2).ravel())[0, 1] > 0.99


@pytest.mark.parametrize("name", ["cells-distilled", "tissue-distilled"])
def test_a_transformer_tutor_answers_on_its_students_grid(name):
    student = read_recipe(name, {"tutor": {"model": {"architecture": {"encoder": "vit_tiny_patch16_224"}}}})
    pixels, stride = torch.zeros((1, 64, 96, 3), dtype=torch.uint8), student.model.architecture.stride
    for model in (student.model, student.for_tutor().model):
        assert build_network(model).eval()(pixels).shape == (1, model.channels, 64 // stride, 96 // stride)
