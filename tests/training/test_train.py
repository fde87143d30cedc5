"""`histosurv train` learns, and what it writes is a model that `evaluate` and `run` take."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from slide_files import section
from typer.testing import CliRunner

from histosurv.cli import app
from histosurv.errors import HistosurvError
from histosurv.models.card import read_card
from histosurv.models.engine import load_model
from histosurv.training import train
from histosurv.training.batches import Batches
from histosurv.training.dataset import read_dataset


def histosurv(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def write_recipe(path, task, classes, mpp):
    model = {
        "task": task,
        "classes": classes,
        "mpp": mpp,
        "max_mpp": mpp,
        "architecture": {"stages": 2, "stride": 2},
    }
    path.write_text(yaml.safe_dump({"model": model, "steps": 120, "crop_px": 64, "learning_rate": 0.002}))
    return path


@pytest.mark.parametrize(
    ("task", "classes", "mpp", "key"),
    [("cells", ["lymphocyte"], 0.5, "f1_lymphocyte"), ("regions", ["tumor", "stroma"], 1.0, "dice_tumor")],
)
def test_a_network_learns_from_nothing(drawn, tmp_path, task, classes, mpp, key):
    recipe, model = write_recipe(tmp_path / "recipe.yaml", task, classes, mpp), tmp_path / "model"
    histosurv("train", recipe, "--data", drawn, "--out", model)
    histosurv("evaluate", model, drawn, "--json", tmp_path / "figures.json")

    figures = json.loads((tmp_path / "figures.json").read_text())
    assert figures[key] > 0.8
    assert read_card(model).measured[drawn.name] == pytest.approx(figures, abs=1e-3)
    pixels = section().pixels[200:392, 200:456].copy()
    int8, float32 = (load_model(model, "cpu", precision).forward(pixels) for precision in ("int8", "float32"))
    assert np.corrcoef(int8[0].ravel(), float32[0].ravel())[0, 1] > 0.99
    with pytest.raises(HistosurvError, match="exists already"):
        histosurv("train", recipe, "--data", drawn, "--out", model)


def test_each_fold_has_a_tutor_of_its_own_and_a_student_learns_from_that_alone(drawn, tmp_path, monkeypatch):
    lessons = []

    def batches(recipe, datasets, device):
        lessons.append(
            (recipe.model.architecture.width, [one.patient for one in datasets[0].splits["train"]])
        )
        return Batches(recipe, datasets, device)

    monkeypatch.setattr(train, "Batches", batches)
    recipe, model = (
        write_recipe(tmp_path / "recipe.yaml", "regions", ["tumor", "stroma"], 1.0),
        tmp_path / "m",
    )
    changes = ["model.architecture={encoder: slim, width: 16}", "teacher_weight=1", "steps=80", "checks=1"]
    changes += ["tutor={model: {architecture: {width: 32}}, steps: 500}"]
    histosurv(
        "train", recipe, "--data", drawn, "--out", model, "--folds", 2, *(f"--set={c}" for c in changes)
    )

    assert [width for width, _ in lessons] == [32, 16] * 3
    first, second, whole = (patients for _, patients in lessons[::2])
    assert [patients for _, patients in lessons[1::2]] == [first, second, whole]
    assert sorted(first + second) == whole
    assert read_card(model).measured[drawn.name]["dice_tumor"] > 0.8
    assert pd.read_csv(model / "folds.csv")["dice_tumor"].min() > 0.7
    pixels = section().pixels[200:392, 200:456].copy()
    int8, float32 = (load_model(model, "cpu", precision).forward(pixels) for precision in ("int8", "float32"))
    assert np.abs(int8 - float32).mean() < 0.03 * np.abs(float32).mean()


def test_an_unknown_label_stops_training_before_it_starts(drawn, tmp_path):
    recipe = write_recipe(tmp_path / "recipe.yaml", "regions", ["tumor", "other"], 1.0)
    with pytest.raises(HistosurvError, match="`stroma` is no class of the model"):
        histosurv("train", recipe, "--data", drawn, "--out", tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_patient_in_two_splits_is_refused(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.png").touch()
    (tmp_path / "index.csv").write_text("image,patient,split,mpp\na.png,7,train,0.5\nb.png,7,test,0.5\n")
    with pytest.raises(HistosurvError, match="patient 7 is in more than one split"):
        read_dataset(tmp_path)


def test_a_datasets_numbers_are_read_as_in_any_table(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "index.csv").write_text("image;split;mpp\na.png;train;0,5\n")
    (tmp_path / "points.csv").write_text(
        'image,x,y,class\na.png,"1,234.5",7.25,tumor\na.png,"1,500",3,tumor\n'
    )
    (example,) = read_dataset(tmp_path).splits["train"]
    assert (example.mpp, example.points["x"].tolist()) == (0.5, [1234.5, 1500])
