"""The table of docs/reruns.md: after each change the results are a fresh run's, for the least work."""

import os
import shutil

import pytest
from projects import (
    add_clinical,
    add_slide,
    configure,
    make_project,
    run_here,
    set_row,
    slide_table,
    stored,
    write_outline,
)

from histosurv import bundled
from histosurv.errors import HistosurvError
from histosurv.jobs import infer, measure
from histosurv.models.engine import load_model
from histosurv.runs import run
from histosurv.slides import tiling


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("finished"))
    run_here(root)
    return root


@pytest.fixture
def project(finished, tmp_path):
    """A finished project, in another folder than the one it ran in."""
    return shutil.copytree(finished, tmp_path / "project")


@pytest.fixture
def work(monkeypatch):
    """The slides that are tiled, that go through each network, and that are measured."""
    log = {"tile": "", "regions": "", "cells": "", "measure": ""}

    def spy(module, name, describe):
        real = getattr(module, name)

        def recording(*arguments):
            kind, slide = describe(*arguments)
            log[kind] = "".join(sorted(log[kind] + slide))
            return real(*arguments)

        monkeypatch.setattr(module, name, recording)

    spy(tiling, "tile_slide", lambda path, *_: ("tile", path.stem))
    spy(infer, "write_predictions", lambda store, model, *_: (model.card.task, store.folder.name))
    spy(measure, "measure_slide", lambda store, *_: ("measure", store.folder.name))
    # Float32 on the CPU stands in for another device's slightly different numbers.
    monkeypatch.setattr(
        infer,
        "load_model",
        lambda folder, device: load_model(folder, "cpu", "float32" if device == "cuda" else None),
    )
    return log


def rename(root):
    (root / "scans" / "c.tif").rename(root / "scans" / "d.tif")
    set_row(root, "c", include="no")
    set_row(root, "d", path="scans/d.tif", patient_id="p-c")


def older_copy(root):
    add_slide(root, "b", 7)
    os.utime(root / "scans" / "b.tif", (1e9, 1e9))


def new_model(root):
    card = shutil.copytree(bundled.MODELS / "cells", root / "strict") / "card.yaml"
    card.write_text(
        "".join(line for line in card.read_text().splitlines(True) if "threshold" not in line)
        + "threshold: 0.6"
    )
    configure(root, models={"cells": "strict"})


def annotate(root):
    write_outline(root / "b.geojson", 0, 0, 300, 448)
    set_row(root, "b", annotations="b.geojson")


def corrupt(root):
    (root / "scans" / "b.tif").write_text("not a slide")


def reinstall(root):
    configure(
        root,
        models={
            name: str(shutil.copytree(bundled.MODELS / name, root.parent / name, copy_function=shutil.copy))
            for name in ("cells", "tissue")
        },
    )


def delete(path):
    return lambda root: shutil.rmtree(root / path) if (root / path).is_dir() else (root / path).unlink()


# Each change, and the slides that are then tiled, outlined, searched for cells and measured.
CHANGES = {
    "add a slide": (lambda root: add_slide(root, "d", 3), "d", "d", "d", "d"),
    "remove a slide": (lambda root: set_row(root, "b", include="no"), "", "", "", ""),
    "rename a slide": (rename, "d", "d", "d", "d"),
    "replace a slide": (lambda root: add_slide(root, "b", 5), "b", "b", "b", "b"),
    "put back an older copy": (older_copy, "b", "b", "b", "b"),
    "corrupt a slide": (corrupt, "b", "", "", ""),
    "touch a slide": (lambda root: (root / "scans" / "b.tif").touch(), "b", "", "", ""),
    "change a slide's mpp": (lambda root: set_row(root, "b", mpp="0.45"), "b", "b", "b", "b"),
    "change a slide's patient": (lambda root: set_row(root, "b", patient_id="p-a"), "", "", "", ""),
    "change a slide's stain": (lambda root: set_row(root, "b", stain="CD3"), "", "", "", "b"),
    "annotate a slide": (annotate, "", "", "", "b"),
    "a new model": (new_model, "", "", "abc", "abc"),
    "til": (lambda root: configure(root, til={"margin_um": 40}), "", "", "", "abc"),
    "qc": (lambda root: configure(root, qc={"exclude": ["ink"]}), "", "", "", "abc"),
    "annotation classes": (lambda root: configure(root, annotations={"exclude": ["Fat"]}), "", "", "", ""),
    "another device": (lambda root: configure(root, device="cuda"), "", "abc", "abc", "abc"),
    "the same models elsewhere": (reinstall, "", "", "", ""),
    "delete a store": (delete("results/tiles/b"), "b", "", "", ""),
    "delete predictions": (delete("results/predictions/b/cells/cells.parquet"), "", "", "b", ""),
    "delete an overlay": (delete("results/slides/b/overlay.jpg"), "", "", "", "b"),
    "delete a table": (delete("results/cohort/patients.csv"), "", "", "", ""),
    "delete the report": (delete("results/report"), "", "", "", ""),
}


def assert_equals_a_fresh_run(root):
    fresh = shutil.copytree(
        root, root.with_name("fresh"), ignore=shutil.ignore_patterns("results", ".histosurv")
    )
    run_here(fresh)
    expected, found = stored(fresh), stored(root)
    assert {folder: found.get(folder) for folder in expected} == expected
    assert run_here(root) == []


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_redoes_only_what_it_affects(project, work, name):
    change, *expected = CHANGES[name]
    change(project)
    assert run_here(project)
    assert list(work.values()) == expected
    assert_equals_a_fresh_run(project)


def test_an_edited_annotation_or_class_list_measures_only_its_slide(project, work):
    annotate(project)
    run_here(project)
    write_outline(project / "b.geojson", 0, 0, 200, 448)
    run_here(project)
    configure(project, annotations={"exclude": ["Tumor"]})
    run_here(project)
    assert work == {"tile": "", "regions": "", "cells": "", "measure": "bbb"}
    assert_equals_a_fresh_run(project)


def test_what_decides_no_result_redoes_nothing(project, monkeypatch):
    configure(project, shards=3, device="auto", til={"margin_um": 250.0})
    shutil.rmtree(project / ".histosurv")
    monkeypatch.setattr(run, "versions", lambda stage: {"histosurv": "99"})
    assert run_here(project) == []


def test_auto_keeps_the_device_that_the_project_ran_on(project, work):
    configure(project, device="cuda")
    run_here(project)
    configure(project, device="auto")
    assert run_here(project) == []


def test_a_setting_changed_and_changed_back(project, work):
    before, area = stored(project), slide_table(project)["stroma_mm2"]
    configure(project, til={"margin_um": 30})
    run_here(project)
    assert (slide_table(project)["stroma_mm2"] < area).all()
    configure(project, til={})
    run_here(project)
    assert stored(project) == before
    assert work["regions"] == work["cells"] == ""


def test_the_number_of_shards_changes_no_result(project):
    before = stored(project)
    shutil.rmtree(project / "results" / "predictions")
    configure(project, shards=2)
    assert run_here(project).count("infer") == 2
    assert stored(project) == before


def test_the_clinical_table_and_its_settings_rerun_only_survival(project):
    add_clinical(project)
    assert run_here(project) == ["folds", "survival", "report"]
    for change in (
        lambda: add_clinical(project, first_time=500),
        lambda: configure(
            project, clinical={"path": "clinical.csv", "time": "days", "event": "dead", "time_unit": "days"}
        ),
        lambda: configure(project, survival={"horizons_years": [2]}),
    ):
        change()
        assert run_here(project) == ["folds", "survival", "report"]
    assert_equals_a_fresh_run(project)


def test_config_edited_during_a_run_waits_for_the_next(project):
    before = stored(project)
    shutil.rmtree(project / "results" / "slides")
    run_here(project, lambda stage: configure(project, til={"margin_um": 30}))
    assert stored(project) == before
    assert "measure" in run_here(project)
    assert_equals_a_fresh_run(project)


@pytest.mark.parametrize(
    ("stage", "prepare", "change"),
    [
        ("tile", lambda root: add_slide(root, "b", 5), older_copy),
        (
            "infer",
            new_model,
            lambda root: (root / "strict" / "card.yaml").write_text(
                (bundled.MODELS / "cells" / "card.yaml").read_text()
            ),
        ),
        ("measure", annotate, lambda root: write_outline(root / "b.geojson", 0, 0, 200, 448)),
        ("folds", add_clinical, lambda root: add_clinical(root, 900)),
    ],
)
def test_an_input_replaced_during_a_run_is_never_stored_under_the_old_key(project, stage, prepare, change):
    prepare(project)
    with pytest.raises(HistosurvError, match="changed during the run"):
        run_here(project, lambda now: now == stage and change(project))
    run_here(project)
    assert_equals_a_fresh_run(project)
