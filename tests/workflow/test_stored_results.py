"""Stored results that were damaged, moved to another disk, or joined by the user's own files."""

import errno
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from projects import add_slide, configure, make_project, run_here, run_to_tables, set_row, slide_table, stored
from slide_files import section, write_tiff

from histosurv.config import read_config
from histosurv.runs import damage
from histosurv.runs.check import check_project
from histosurv.runs.gather import gather
from histosurv.runs.hashing import hash_value
from histosurv.runs.run import Run
from histosurv.runs.summary import describe_project
from histosurv.tables.problems import Problems


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("finished"), "ab")
    run_here(root)
    return root


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "project")


def inputs_of(root):
    return gather(root, read_config(root), Problems())


def status(root):
    return "\n".join(describe_project(inputs_of(root)))


def listed(root, words):
    return {
        name
        for line in status(root).splitlines()
        if words in line
        for name in re.findall(r"results/[^,]+", line)
    }


def overwrite(path, start=0, length=None):
    """Zero some or all of it, and keep its size and time."""
    before, content = path.stat(), bytearray(path.read_bytes())
    length = length or len(content)
    content[start : start + length] = bytes(length)
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_only_untouched_results_are_safe_to_delete(project):
    results = project / "results"
    (results / "survival" / "my figures").mkdir(parents=True)
    (results / "survival" / "my figures" / "figure 1.pdf").write_text("mine")
    (results / "slides" / "notes.txt").write_text("mine")
    (results / "predictions" / "from a colleague").mkdir()
    for parent in ("slides", "predictions"):
        shutil.copytree(results / parent / "a", results / parent / "a as submitted")
    assert "No longer" not in status(project)

    set_row(project, "b", include="no")
    everything = {f"results/{parent}/b" for parent in ("tiles", "predictions", "slides")}
    assert listed(project, "safe to delete") == everything

    overwrite(results / "slides" / "b" / "qupath.geojson", 20, 1)
    (results / "predictions" / "b" / "counts.xlsx").write_text("mine")
    assert listed(project, "safe to delete") == {"results/tiles/b"}
    (results / "tiles" / "b" / "slide.zarr" / "mask.png").write_text("mine")
    assert listed(project, "safe to delete") == set()
    assert listed(project, "may hold work of yours") == everything


def test_damaged_files_are_made_again_and_the_damaged_ones_kept(project):
    before, results = stored(project), project / "results"
    names = [
        "tiles/a/slide.zarr/zarr.json",
        "predictions/b/cells/cells.parquet",
        "slides/a/measures.json",
        "cohort/patients.csv",
        "report/index.html",
    ]
    for name in names:
        overwrite(results / name)
    assert "2 out of date" in status(project)
    assert "one of its files is missing or altered" in status(project)

    run_here(project)

    assert stored(project) == before
    (kept,) = (results / "kept").iterdir()
    assert {path.relative_to(kept).as_posix() for path in kept.rglob("*") if path.is_file()} == set(names)


def test_an_edited_record_vouches_for_nothing(project):
    before, record = stored(project), project / "results" / "slides" / "a" / "done.json"
    record.write_text(record.read_text().replace('"status": "ok"', '"status": "failed"'))
    run_here(project)
    assert stored(project) == before


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("tiles/b/slide.zarr/image/c.0.0.0", "predictions/b"),
        ("predictions/b/cells/cells.parquet", "slides/b"),
        ("slides/b/measures.json", "cohort"),
    ],
)
def test_a_large_file_is_checked_before_it_is_read(project, monkeypatch, name, reader):
    monkeypatch.setattr(damage, "_SMALL_BYTES", 0)
    before, path = stored(project), project / "results" / name
    # Within a JPEG, these decode without an error.
    overwrite(path, path.stat().st_size // 2, 40)
    assert run_here(project) == []
    shutil.rmtree(project / "results" / reader)
    run_here(project)
    assert stored(project) == before


@pytest.mark.parametrize("through_link", [False, True])
def test_another_file_of_the_same_name_size_and_time_is_scored(tmp_path, through_link):
    root, paths = tmp_path / "project", [tmp_path / folder / "a.tif" for folder in ("first", "second")]
    for path, density in zip(paths, (500, 5000), strict=True):
        path.parent.mkdir()
        write_tiff(path, section(448, 512, density).pixels)
    size = max(path.stat().st_size for path in paths)
    root.mkdir()
    configure(root, device="cpu")
    counts = []
    for path in paths:
        os.truncate(path, size)
        os.utime(path, (1e9, 1e9))
        (root / "a.tif").unlink(missing_ok=True)
        (root / "a.tif").symlink_to(path)
        set_row(root, "a", patient_id="p", path="a.tif" if through_link else str(path))
        run_to_tables(root)
        counts.append(slide_table(root).loc["a", "lymphocytes"])
    assert counts[1] > 3 * counts[0]


@pytest.mark.parametrize("content", [b"", bytes(30), b"\xff\xfe", b"[]", b'{"device": null}'])
def test_damaged_bookkeeping_loses_neither_the_device_nor_a_result(project, content):
    for name in ("results/device.json", ".histosurv/current"):
        (project / name).write_bytes(content)
    configure(project, device="auto")
    assert Run.last_unfinished(inputs_of(project)) == {}
    assert run_here(project) == []
    (project / "results" / "provenance" / "provenance.json").write_text('{"device": "cuda"}')
    assert inputs_of(project).device == "cuda"


@pytest.fixture
def other_disk(tmp_path, monkeypatch):
    """A folder into and out of which nothing can be renamed."""
    disk, rename = Path(tempfile.mkdtemp(dir=tmp_path)).resolve(), os.rename

    def within_a_disk(source, target):
        if len({Path(one).parent.resolve().is_relative_to(disk) for one in (source, target)}) > 1:
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        rename(source, target)

    monkeypatch.setattr(os, "rename", within_a_disk)
    return disk


def test_results_may_be_linked_to_another_disk(project, other_disk):
    results, linked = project / "results", ("tiles", "predictions/a", "report")
    for name in linked:
        (results / name).symlink_to(shutil.move(results / name, other_disk / Path(name).name))
    (results / "tiles" / "a" / "notes.txt").write_text("mine")
    add_slide(project, "a", 5)
    count = slide_table(project).loc["a", "lymphocytes"]

    run_here(project)

    assert slide_table(project)["status"].tolist() == ["ok", "ok"]
    assert slide_table(project).loc["a", "lymphocytes"] > count
    assert all((results / name).is_symlink() for name in linked)
    assert [path.read_text() for path in (results / "kept").rglob("notes.txt")] == ["mine"]
    assert not [*other_disk.rglob(".partial*"), *results.rglob(".partial*")]
    assert run_here(project) == []

    other_disk.rename(other_disk.with_name("unmounted"))
    with pytest.raises(SystemExit, match=r"tiles is a link to .* which is not there"):
        run_here(project)


def as_release_0_2_wrote_it(root):
    """Its records name no folder, and its keys no slide's path."""
    for path in (root / "results").rglob("done.json"):
        done = json.loads(path.read_text())
        del done["folder"]
        done["parts"].pop("slide's path", None)
        done["key"] = hash_value(done["parts"])
        path.write_text(json.dumps(done))
    for path in (root / ".histosurv").rglob("plan.json"):
        plan = json.loads(path.read_text())
        del plan["damaged"]
        for slide in plan["inputs"]["slides"]:
            del slide["location"]
        path.write_text(json.dumps(plan))
        (path.parent / "unfinished").mkdir()
        (path.parent / "unfinished" / "0.json").write_text('"The decoder crashed."')


def test_a_project_of_release_0_2_opens_and_loses_nothing(project):
    as_release_0_2_wrote_it(project)
    (project / "config.yaml").write_text(
        "slides: slides.csv\nanalyses: [til]\nsimulated: false\ndevice: auto\n"
        "models:\n  tissue: tissue\n  cells: cells\n"
        "til:\n  margin_um: 250\nqc:\n  exclude: [ink, blur, fold]\n"
        'clinical:\n  path: []\n  id: "patient_id"\n  time:\n  event:\n  time_unit:\n'
        "survival:\n  horizons_years: [1, 3, 5]\n  covariates: []\n"
    )
    results, scores = project / "results", slide_table(project).loc[["a"], "til_score"]
    (results / "tiles" / "a" / "notes.txt").write_text("mine")
    set_row(project, "b", include="no")
    predicted = stored(project)["predictions/a/cells"]

    assert "made by an earlier release" in status(project)
    assert "results/tiles/b" in listed(project, "No longer part of the project")
    assert Run.last_unfinished(inputs_of(project)) == {}
    check_project(project, print)
    run_here(project)

    assert slide_table(project)["til_score"].equals(scores)
    assert stored(project)["predictions/a/cells"] == predicted
    assert [path.read_text() for path in (results / "kept").rglob("*") if path.is_file()] == ["mine"]
    assert (results / "slides" / "b" / "overlay.jpg").exists()
    assert run_here(project) == []
