"""Models that the config names by a recipe: trained by the run, once, and again only when they should be."""

import json
import os
import shutil

import numpy as np
import pytest
from patch_models import colour_dataset, colour_model
from projects import configure, make_project, run_here, run_to_tables, set_row, slide_table, write_outline
from slide_files import section, write_tiff

from histosurv import bundled
from histosurv.annotations.trace import trace
from histosurv.commands.models import evaluate
from histosurv.config import read_config
from histosurv.errors import HistosurvError
from histosurv.inference.predictions import read_regions
from histosurv.models.card import read_card
from histosurv.plan import plan
from histosurv.runs.check import check_project
from histosurv.runs.gather import gather
from histosurv.runs.hashing import hash_value
from histosurv.runs.inputs import hash_model
from histosurv.runs.ledger import Verdict, content_hash
from histosurv.runs.roles import chosen_models
from histosurv.slides.store import Store, store_for
from histosurv.slides.tiling import tile_slide
from histosurv.tables.problems import Problems
from histosurv.training import course
from histosurv.training.adaptation import held_out_scores, keep_better, read_adaptation, write_adaptation


def outline(path, regions):
    features = []
    for name, mask in regions.items():
        corners, polygons = trace(np.ascontiguousarray(mask[2::4, 2::4]))
        features += [
            {
                "type": "Feature",
                "geometry": {
                    "type": "Polygon",
                    "coordinates": [(4 * corners[ring]).tolist() for ring in rings],
                },
                "properties": {"objectType": "annotation", "classification": {"name": name}},
            }
            for rings in polygons
        ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def planned(root):
    problems = Problems()
    inputs = gather(root, read_config(root), problems)
    problems.raise_any()
    return plan(inputs)


def test_outlines_fine_tune_the_model_and_every_slide_is_scored_again(tmp_path):
    """The outlines call the drawn stroma tumour, so only a model that learned from them can agree."""
    root = make_project(tmp_path, "abcd")
    run_here(root)
    before, cells = slide_table(root), (root / "results/predictions/d/cells/done.json").stat().st_mtime_ns
    drawn = {name: section(448, 512, 1500 + 1000 * seed, seed) for seed, name in enumerate("abcd")}
    for name in "abc":
        outline(root / f"{name}.geojson", {"Tumor": drawn[name].stroma, "Stroma": drawn[name].tumor})
        set_row(root, name, training_labels=f"{name}.geojson")
    changes = {"steps": 40, "checks": 2, "crop_px": 64, "learning_rate": 0.02, "mix": 0, "blend": 1}
    changes["frozen"] = ["encoder", "lateral", "reduce", "finish"]
    configure(root, models={"tissue": {"recipe": "adapt-tissue", "set": changes}})

    assert run_here(root) == ["train", "infer", "measure", "report"]

    (compared,) = json.loads((root / "results/models/tissue/adaptation.json").read_text())[
        "datasets"
    ].values()
    assert (compared["train"], compared["test"]) == (2, 1)
    assert compared["before"]["dice_tumor"] < 0.3 < 0.8 < compared["after"]["dice_tumor"]
    tumor = read_regions(root / "results/predictions/d/tissue")["tumor"]
    assert tumor[drawn["d"].stroma[8::16, 8::16]].mean() > 0.8
    assert slide_table(root).loc["d", "tumor_mm2"] != before.loc["d", "tumor_mm2"]
    assert (root / "results/predictions/d/cells/done.json").stat().st_mtime_ns == cells
    page = (root / "results/report/index.html").read_text()
    assert f"{compared['after']['dice_tumor']:.3f}" in page
    assert "non-commercial" in page
    assert "so the fine-tuned model was used" in page

    assert not planned(root).report
    with pytest.raises(HistosurvError, match="learned from all the labels"):
        evaluate(str(root / "results/models/tissue"), root)
    configure(root, til={"margin_um": 100})
    assert (planned(root).train, planned(root).shards) == ([], [])
    outline(root / "a.geojson", {"Tumor": drawn["a"].stroma})
    assert (planned(root).train, planned(root).shards, planned(root).tile) == ([0], [[0, 1, 2, 3]], [])


def test_a_fine_tuned_model_that_is_worse_is_not_used(tmp_path):
    """The outlines are right, and the learning rate wrecks the model."""
    root = make_project(tmp_path, "abc")
    run_to_tables(root)
    before = slide_table(root)
    for seed, name in enumerate("abc"):
        drawn = section(448, 512, 1500 + 1000 * seed, seed)
        outline(root / f"{name}.geojson", {"Tumor": drawn.tumor, "Stroma": drawn.stroma})
        set_row(root, name, training_labels=f"{name}.geojson")
    changes = {"steps": 3, "checks": 1, "crop_px": 64, "learning_rate": 0.05, "blend": 1, "refit": False}
    configure(root, models={"tissue": {"recipe": "adapt-tissue", "set": changes}})

    run_here(root)

    model = root / "results/models/tissue"
    record = read_adaptation(model)
    assert record["scores"]["after"] < record["scores"]["before"]
    assert slide_table(root).equals(before)
    assert hash_model(model) == hash_model(bundled.MODELS / "tissue") != hash_model(model / "fine-tuned")
    page = (root / "results/report/index.html").read_text()
    assert "was used as it is, and the fine-tuned model was not" in page
    assert "was fine-tuned for this cohort" not in page
    assert "`tissue` did better" in course.describe_training(model)[-1]


@pytest.mark.parametrize(
    ("before", "after", "scores"),
    [
        ({"dice_tumor": 0.6, "dice_stroma": 0.8}, {"dice_tumor": 0.9, "dice_stroma": 0.7}, (0.7, 0.8)),
        (
            {"f1_any": 0.8, "count_ratio_lymphocyte": 1},
            {"f1_any": 0.7, "count_ratio_lymphocyte": 9},
            (0.8, 0.7),
        ),
        ({"marked_recall_tumor": 0.5}, {"marked_recall_tumor": 0.4, "marked_recall": 1}, (0.5, 0.4)),
    ],
)
def test_models_are_compared_by_their_mean_over_classes(before, after, scores):
    record = {
        "datasets": {"labelled": {"before": before, "after": after}, "untested": {"before": {}, "after": {}}}
    }
    assert tuple(held_out_scores(record).values()) == scores


def test_a_model_of_another_scale_never_stands_in(tmp_path):
    start = bundled.MODELS / "cells"
    write_adaptation(tmp_path, {"datasets": {"own": {"before": {"f1_any": 0.8}, "after": {"f1_any": 0.7}}}})
    keep_better(tmp_path, start, read_card(start).model_copy(update={"mpp": 0.25}))
    assert read_adaptation(tmp_path)["used"] == "fine-tuned"


def as_release_0_2_wrote_it(model):
    """With neither the hash of the data nor their path."""
    done = json.loads((model / "done.json").read_text())
    (model / "training-data.txt").unlink()
    del done["files"]["training-data.txt"], done["parts"]["training data's path"], done["folder"]
    done |= {"key": hash_value(done["parts"]), "content": content_hash(Verdict(), done["files"])}
    (model / "done.json").write_text(json.dumps(done))


@pytest.mark.parametrize("source", ["labels", "dataset"])
def test_a_model_is_trained_again_only_when_its_pixels_or_labels_change(tmp_path, monkeypatch, source):
    root, trainings = make_project(tmp_path / "project", "a"), []

    def pretend_to_train(recipe, datasets, out, *_, **__):
        trainings.append(out)
        shutil.copytree(bundled.MODELS / "tissue", out, dirs_exist_ok=True)

    def trained_after(root):
        def stop(stage):
            if stage != "train":
                raise InterruptedError

        with pytest.raises(InterruptedError):
            run_here(root, stop)
        assert not planned(root).train
        return len(trainings)

    monkeypatch.setattr(course, "run_course", pretend_to_train)
    choice, image = {"recipe": "adapt-tissue"}, "scans/a.tif"
    if source == "labels":
        drawn = section(448, 512, 1500, 0)
        outline(root / "a.geojson", {"Tumor": drawn.tumor, "Stroma": drawn.stroma})
        set_row(root, "a", training_labels="a.geojson")
    else:
        choice, image = choice | {"data": "colours"}, "colours/train-red-0.png"
        colour_dataset(root / "colours")
    configure(root, models={"tissue": choice})
    assert trained_after(root) == 1

    as_release_0_2_wrote_it(root / "results/models/tissue")
    assert trained_after(root) == 1
    os.utime(root / image, (1e9, 1e9))
    assert trained_after(root) == 1
    root = shutil.copytree(root, tmp_path / "copy", copy_function=shutil.copy)
    assert trained_after(root) == 1
    assert hash_model(root / "results/models/tissue") == hash_model(bundled.MODELS / "tissue")

    if source == "labels":
        write_tiff(root / image, drawn.pixels[::-1].copy())
    else:
        shutil.copy(root / "colours/train-red-1.png", root / image)
    assert trained_after(root) == 2


def test_marked_cells_fine_tune_the_cell_model(tmp_path):
    """The marks call the drawn lymphocytes tumour, so only a model that learned from them can agree."""
    root = make_project(tmp_path, "abc")
    for seed, name in enumerate("ab"):
        points = section(448, 512, 1500 + 1000 * seed, seed).lymphocytes.tolist()
        marks = {
            "type": "Feature",
            "geometry": {"type": "MultiPoint", "coordinates": points},
            "properties": {"objectType": "annotation", "classification": {"name": "Tumor"}},
        }
        (root / f"{name}.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [marks]}))
        set_row(root, name, training_labels=f"{name}.geojson")
    changes = {"steps": 20, "checks": 1, "crop_px": 64, "batch": 8, "learning_rate": 0.005, "blend": 1}
    changes["refit"] = False
    configure(root, models={"cells": {"recipe": "adapt-cells", "set": changes}})

    run_to_tables(root)

    adaptation = json.loads((root / "results/models/cells/adaptation.json").read_text())
    (compared,) = adaptation["datasets"].values()
    assert compared["before"]["marked_accuracy"] < 0.3 < 0.7 < compared["after"]["marked_accuracy"]
    assert slide_table(root).loc["c", "lymphocytes"] < 0.3 * len(section(448, 512, 3500, 2).lymphocytes)


@pytest.mark.parametrize(
    ("models", "said"),
    [
        ({"tissue": {"recipe": "adapt-tissue"}}, "models.tissue has nothing to learn from"),
        ({"tissue": {"recipe": "adapt-tissue", "data": "absent"}}, "absent is not a folder"),
        (
            {"tissue": {"recipe": "adapt-cells", "data": "scans"}},
            "but regions with stroma and tumor are needed",
        ),
        ({"tissue": {"recipe": "adapt-tisue"}}, "neither a shipped recipe"),
        ({"tissue": {"recipe": "adapt-tissue", "set": {"step": 3}}}, "did you mean `steps`"),
        ({"tissue": {"recipie": "adapt-tissue", "start": "tissue"}}, "did you mean `recipe`"),
        ({"patches": {"CD33": "patch-tissue"}}, "no slide has the stain `CD33`"),
    ],
)
def test_check_says_what_is_wrong_with_a_model(tmp_path, models, said):
    configure(make_project(tmp_path, "a"), models=models)
    with pytest.raises(HistosurvError, match=said):
        check_project(tmp_path, print)


def test_each_stain_gets_its_own_model(tmp_path):
    patches = {"Ki-67": "ki", "IHC": "any", "H&E": "own"}
    configure(tmp_path, analyses=["til", "ratios"], models={"patches": patches})
    config = read_config(tmp_path)
    named = {
        stain: {role: name for role, (_, name) in chosen_models(config, stain).items()}
        for stain in ("HE", "KI67", "CD3", "PAS")
    }
    assert named == {
        "HE": {"tissue": "tissue", "cells": "cells", "patches": "own"},
        "KI67": {"patches": "ki"},
        "CD3": {"patches": "any"},
        "PAS": {},
    }


def test_a_model_of_finer_pixels_gets_a_second_store(tmp_path):
    pixels = section(1024, 1280).pixels
    write_tiff(tmp_path / "slide.tif", pixels)
    (tmp_path / "store").mkdir()
    tile_slide(tmp_path / "slide.tif", 0.25, tmp_path / "store", 1, finest=0.226)
    with store_for(tmp_path / "store", 0.226) as fine, Store(tmp_path / "store") as usual:
        assert (fine.mpp, usual.mpp, store_for(tmp_path / "store", 0.5).mpp) == (0.25, 0.5, 0.5)
        assert fine.facts.cell_um == usual.facts.cell_um
        assert np.array_equal(fine.tissue, usual.tissue)
        box = np.s_[300:700, 400:900]
        assert np.abs(fine.read(*box).astype(int) - pixels[box]).mean() < 5


def test_other_roles_on_the_same_predictions_are_measured_again(tmp_path):
    configure(make_project(tmp_path, "a"), analyses=["ratios"], models={"patches": "model"})
    areas = []
    for red, blue in (("tumor", "stroma"), ("stroma", "tumor")):
        colour_model(tmp_path / "model", roles={"red": red, "green": "immune", "blue": blue})
        run_to_tables(tmp_path)
        areas.append(slide_table(tmp_path).loc["a", [f"{red}_patch_mm2", f"{blue}_patch_mm2"]].tolist())
    assert areas[0] == areas[1]
    assert areas[0][0] != areas[0][1]


def test_the_signature_follows_a_corrected_outline(tmp_path):
    set_row(make_project(tmp_path, "a"), "a", annotations="a.geojson")
    colour_model(tmp_path / "model")
    pathomics, patches = {"source": "model", "region": "annotated"}, []
    configure(tmp_path, analyses=["pathomics"], models={"patches": "model"}, pathomics=pathomics)
    for right in (200, 400):
        write_outline(tmp_path / "a.geojson", 0, 0, right, 400, "histosurv tumor")
        run_to_tables(tmp_path)
        patches.append(json.loads((tmp_path / "results/pathomics/all/signature.json").read_text())["patches"])
    assert sum(patches[0].values()) < sum(patches[1].values())
