"""What a pupil is pulled toward: by its teacher, by marks, and by varied colours."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import rel_entr, softmax
from slide_files import section

from histosurv.errors import HistosurvError
from histosurv.models.card import find_model, read_card
from histosurv.models.engine import load_model
from histosurv.training.augment import restain
from histosurv.training.cell_task import CellTask
from histosurv.training.dataset import read_dataset
from histosurv.training.recipe import read_recipe
from histosurv.training.teacher import Teacher


def test_disagreement_is_the_divergence_at_twice_the_temperature():
    folder, pixels = find_model("tissue"), section().pixels[300:364, 300:396].copy()
    theirs = load_model(folder, "cpu", "float32").forward(pixels).transpose(1, 2, 0)
    ours = np.random.default_rng(0).normal(size=theirs.shape)
    expected = 4 * rel_entr(softmax(theirs / 2, -1), softmax(ours / 2, -1)).sum(-1).mean()
    found = Teacher(folder, read_card(folder)).disagreement(
        torch.tensor(ours[None]), torch.tensor(pixels[None])
    )
    assert found.item() == pytest.approx(expected, rel=1e-4)


def test_a_teacher_of_another_task_is_refused():
    with pytest.raises(HistosurvError, match="must have the task, classes, scale and stride"):
        Teacher(find_model("tissue"), read_card(find_model("cells")))


def test_a_fault_in_the_tutor_is_named_as_the_tutors():
    with pytest.raises(HistosurvError, match=r"(?s)The `tutor` of the recipe.*did you mean `steps`"):
        read_recipe("deeplabv3", {"tutor": {"step": 3}})


def test_a_few_marks_pull_only_around_themselves(drawn):
    """A pupil that answers as its teacher does has nothing to learn, but for the one mark that differs."""
    dataset, task = read_dataset(drawn), CellTask(read_recipe("adapt-cells"))
    example = dataset.splits["train"][0]
    mark = example.points.iloc[[len(example.points) // 2]].assign(**{"class": "tumor"})
    image = task.prepare(replace(example, points=mark, complete=False), dataset)
    pixels, labels = torch.tensor(image.pixels[None]), torch.tensor(image.labels[None])
    logits = (task.teacher.logits(pixels) + torch.tensor([0, *task.teacher.card.offsets])).requires_grad_()
    task.loss(lambda _: logits.permute(0, 3, 1, 2), pixels, labels).backward()

    x, y = (mark[["x", "y"]].to_numpy()[0] // 2).astype(int)
    pull = -logits.grad[0]
    assert pull[y, x, 1:].argmax() == task.recipe.model.classes.index("tumor")
    strongest = pull.abs().max()
    pull[max(y - 8, 0) : y + 9, max(x - 8, 0) : x + 9] = 0
    assert pull.abs().max() < 1e-4 * strongest


def test_without_spread_the_stains_stay_as_they_are():
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    assert np.abs(restain(pixels, np.random.default_rng(0), 0).astype(int) - pixels).max() <= 1
    assert np.abs(restain(pixels, np.random.default_rng(0), 1).astype(int) - pixels).mean() > 3
