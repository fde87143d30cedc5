"""Hard slides in one cohort: each is measured or explained, and none holds up another."""

import json
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
import shapely
from distributed import LocalCluster
from projects import (
    configure,
    make_project,
    run_here,
    run_to_tables,
    set_row,
    slide_table,
    stored,
    write_outline,
)
from slide_files import section, write_scn, write_tiff

from histosurv.jobs import measure
from histosurv.jobs.entry import Job
from histosurv.runs.scheduling import Schedule

OFFSET = (3000, 5000)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("cohort"), "a")
    pixels = section().pixels
    density = -np.log(pixels[..., 1:2].clip(1, 243) / 243)
    pictures = {
        "plain": pixels,
        "40x": cv2.resize(pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC),
        "blank": np.full_like(pixels, 240),
        "brown": (243 * np.exp(-density * [0.45, 0.8, 1.2])).astype(np.uint8),
        "dark": np.dstack([243 - pixels[..., 1].clip(0, 243), *[np.zeros(pixels.shape[:2], np.uint8)] * 2]),
        "inked": cv2.line(pixels.copy(), (450, 0), (450, 720), (30, 120, 70), 200),
        "blurred": cv2.GaussianBlur(pixels, (0, 0), 7),
        "coarse": pixels,
        "unscaled": pixels,
        "40x-says-20x": cv2.resize(pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC),
        "frozen": pixels,
        "outlined": pixels,
        "misannotated": pixels,
    }
    for name, picture in pictures.items():
        write_tiff(
            root / "scans" / f"{name}.tif",
            picture,
            {"40x": 0.25, "coarse": 2.0, "unscaled": None}.get(name, 0.5),
        )
        set_row(root, name, path=f"scans/{name}.tif", patient_id=name)
    for name in ("bounded", "bounded-outlined"):
        write_scn(root / "scans" / f"{name}.scn", pixels, OFFSET)
        set_row(root, name, path=f"scans/{name}.scn", patient_id=name)
    write_outline(root / "left.geojson", 0, 0, 448, 720, "Region*")
    (root / "broken.geojson").write_text("{")
    for name, file in (("outlined", "left"), ("bounded-outlined", "left"), ("misannotated", "broken")):
        set_row(root, name, annotations=f"{file}.geojson")
    set_row(root, "frozen", preparation="Snap-frozen")
    run_here(root)
    return root


@pytest.mark.parametrize(
    ("name", "status", "column", "cause"),
    [
        ("blank", "ok", "til_note", "no tissue"),
        ("brown", "ok", "til_note", "DAB"),
        ("blurred", "ok", "til_note", "excluded|no tumour"),
        ("dark", "failed", "reason", "fluorescence"),
        ("coarse", "failed", "reason", "At 2 µm per pixel the scan is too coarse"),
        ("unscaled", "failed", "reason", "`mpp` column"),
        ("40x-says-20x", "failed", "reason", "scale seems wrong.*too large. It may be 0.25"),
        ("frozen", "ok", "til_note", "frozen section"),
        ("misannotated", "failed", "reason", "annotations"),
    ],
)
def test_a_slide_without_a_score_says_why(cohort, name, status, column, cause):
    row = slide_table(cohort).loc[[name]]
    assert row["status"].item() == status
    assert row[column].str.contains(cause).item(), row[column].item()
    assert row[["til_score", "til_density", "lymphocytes"]].isna().all(axis=None)


@pytest.mark.parametrize("name", ["plain", "40x", "bounded"])
def test_the_density_is_the_drawn_one(cohort, name):
    truth = section()
    row = slide_table(cohort).loc[name]
    assert row["til_density"] == pytest.approx(
        len(truth.lymphocytes) / (truth.stroma.sum() * 0.25e-6), rel=0.15
    )
    assert row["tumor_mm2"] == pytest.approx(truth.tumor.sum() * 0.25e-6, rel=0.15)


def test_ink_is_measured_and_left_out(cohort):
    inked, plain = (slide_table(cohort).loc[name] for name in ("inked", "plain"))
    assert plain["excluded_mm2"] == 0
    assert inked["excluded_mm2"] >= inked["ink_mm2"] > 0
    under_ink = (section().tumor | section().stroma)[:, 350:550].sum() * 0.25e-6
    lost = sum(plain[area] - inked[area] for area in ("tumor_mm2", "stroma_mm2"))
    assert lost == pytest.approx(under_ink, rel=0.25)


@pytest.mark.parametrize(
    ("name", "corner", "zoom"), [("plain", (0, 0), 1), ("40x", (0, 0), 2), ("bounded", OFFSET, 1)]
)
def test_cells_are_in_level_0_pixels_and_qupath_counts_from_the_bounds(cohort, name, corner, zoom):
    drawn = shapely.multipoints((section().lymphocytes + 0.5) * zoom)
    cells = pd.read_parquet(cohort / "results" / "predictions" / name / "cells" / "cells.parquet")
    xy = cells.loc[cells["class"] == "lymphocyte", ["x", "y"]].to_numpy()
    assert np.median(shapely.distance(shapely.points(xy - corner), drawn)) < 2 * zoom

    exported = json.loads((cohort / "results" / "slides" / name / "qupath.geojson").read_text())["features"]
    shapes = {
        (one["properties"]["classification"]["name"], one["geometry"]["type"]): one["geometry"]
        for one in exported
    }
    points = next(
        shape for (label, kind), shape in shapes.items() if "lymphocyte" in label and "Point" in kind
    )
    assert np.median(shapely.distance(shapely.points(points["coordinates"]), drawn)) < 2 * zoom


def test_an_outline_scores_the_same_tissue_whatever_the_bounds(cohort):
    plain, outlined, bounded = (
        slide_table(cohort).loc[name] for name in ("plain", "outlined", "bounded-outlined")
    )
    right_half = (section().tumor | section().stroma)[:, 448:].sum() * 0.25e-6
    assert outlined["excluded_mm2"] == pytest.approx(right_half, rel=0.07)
    assert bounded["excluded_mm2"] == pytest.approx(outlined["excluded_mm2"], rel=0.02)
    assert outlined["lymphocytes"] < plain["lymphocytes"]


def test_a_slide_leaves_few_files(cohort):
    assert sum(len(files) for folder, files in stored(cohort).items() if "/plain" in folder) < 30


def test_a_frozen_section_and_a_doubted_scale_are_scored_when_asked(tmp_path):
    root = make_project(tmp_path, "a")
    write_tiff(root / "scans/b.tif", section().pixels, 0.5)
    set_row(root, "b", path="scans/b.tif", patient_id="b", mpp="1.0")
    run_to_tables(root)
    assert slide_table(root)["til_score"].notna().tolist() == [True, False]
    set_row(root, "a", preparation="frozen")
    run_to_tables(root)
    assert slide_table(root)["til_score"].isna().all()
    configure(root, til={"score_frozen": True}, qc={"trust_scale": ["b"]})
    run_to_tables(root)
    assert slide_table(root)["measured_mm2"].notna().all()
    assert slide_table(root).loc["a", "til_score"] > 0


def test_an_exception_in_scoring_is_an_empty_score_and_is_tried_again(tmp_path, monkeypatch):
    root, real = make_project(tmp_path, "ab"), measure.measure_slide
    with monkeypatch.context() as patch:
        patch.setattr(
            measure,
            "measure_slide",
            lambda store, *rest: real(store, *rest) if store.folder.name == "a" else 1 / 0,
        )
        with pytest.raises(SystemExit, match="unfinished"):
            run_here(root)
    table = slide_table(root)
    assert table["status"].tolist() == ["ok", "unfinished"]
    assert table["til_score"].isna().tolist() == [False, True]
    assert "ZeroDivisionError" in table.loc["b", "reason"]
    assert table.loc["b", "til_note"]
    assert run_here(root) == ["measure", "report"]
    assert slide_table(root)["til_score"].notna().all()


def test_an_existing_dask_scheduler_gives_the_same_measures(tmp_path):
    root = make_project(tmp_path, "ab")
    run_here(root)
    before = stored(root)
    shutil.rmtree(root / "results" / "slides")
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        configure(root, dask_scheduler=cluster.scheduler_address)
        run_here(root)
        assert cluster.scheduler.n_tasks == 2
    assert stored(root) == before


def test_local_processes_give_the_same_measures(tmp_path, monkeypatch):
    root = make_project(tmp_path, "ab")
    run_to_tables(root)
    before = stored(root)
    shutil.rmtree(root / "results" / "slides")
    monkeypatch.setattr(measure, "_SLIDES_A_PROCESS", 1)
    # Only a process of its own still has this function.
    monkeypatch.setattr(measure, "measure_slide", None)
    schedule = Schedule(root, {}, True)
    schedule.start()
    measure.measure(Job(schedule.run, 0, threads=2))
    schedule.finish(succeeded=True)
    assert stored(root) == before
