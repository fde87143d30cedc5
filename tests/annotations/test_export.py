import json

import cv2
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import example, given
from hypothesis import strategies as st

from histosurv.annotations import export
from histosurv.annotations.export import write_qupath
from histosurv.annotations.rasterize import rasterize
from histosurv.annotations.read import read_annotations
from histosurv.annotations.settings import EXPORTED, AnnotationSettings
from histosurv.errors import HistosurvError

ORIGIN = (7000, 300)
NO_CELLS = pd.DataFrame({"x": [], "y": [], "class": []})


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("export") / "qupath.geojson"


def features(path):
    return json.loads(path.read_text())["features"]


def read_back(path, shape, cell_px=16, **settings):
    return rasterize(read_annotations(path, AnnotationSettings(**settings)), shape, cell_px, ORIGIN)


def block():
    mask = np.zeros((10, 20), bool)
    mask[2:5, 6:10] = True
    return mask


def drawn(class_name, *bounds):
    geometry = shapely.geometry.mapping(shapely.box(*bounds))
    return {"type": "Feature", "geometry": geometry, "properties": {"classification": {"name": class_name}}}


@given(st.integers(0, 10**6), st.integers(1, 40), st.floats(0.1, 1), st.sampled_from([4, 16, 31.7]))
@example(0, 40, 0.5, 16)
@example(1, 40, 0.7, 8)
def test_any_mask_gives_valid_polygons_of_its_area_and_comes_back(path, seed, rows, share, cell_px):
    tumor = np.random.default_rng(seed).random((rows, 30)) < share
    tumor[0, 0] = True
    write_qupath(path, dict.fromkeys(EXPORTED, tumor) | {"stroma": ~tumor}, NO_CELLS, cell_px, ORIGIN)
    shapes = [shapely.geometry.shape(each["geometry"]) for each in features(path)]
    assert shapely.is_valid(shapes).all()
    assert shapes[0].area == pytest.approx(tumor.sum() * cell_px**2, rel=0.04)
    masks = read_back(path, tumor.shape, cell_px)
    assert np.array_equal(masks.tumor, tumor)
    assert masks.score is masks.exclude is masks.stroma is masks.border is None


def test_regions_and_cells_count_from_the_bounds(path):
    cells = pd.DataFrame({"x": [7100.2], "y": [340.0], "class": ["lymphocyte"]})
    write_qupath(path, {"tumor": block()}, cells, 16, ORIGIN)
    region, points = features(path)
    assert shapely.geometry.shape(region["geometry"]).equals(shapely.box(96, 32, 160, 80))
    assert points["geometry"] == {"type": "MultiPoint", "coordinates": [[100, 40]]}


def test_a_correction_replaces_the_tumour(path):
    write_qupath(path, {"tumor": block(), "stroma": ~block()}, NO_CELLS, 16, ORIGIN)
    added = [drawn("histosurv tumor", 0, 0, 32, 16), drawn("Stroma", 0, 32, 16, 48)]
    path.write_text(json.dumps(features(path) + added))
    masks = read_back(path, (10, 20))
    assert np.argwhere(masks.tumor ^ block()).tolist() == [[0, 0], [0, 1]]
    assert np.argwhere(masks.stroma).tolist() == [[2, 0]]


def test_what_is_drawn_over_exported_tumour_corrects_it(path):
    write_qupath(path, {"tumor": block()}, NO_CELLS, 16, ORIGIN)
    for name, role in (("Stroma", "stroma"), ("Ignore*", "exclude")):
        edited = path.with_name("edited.geojson")
        edited.write_text(json.dumps([*features(path), drawn(name, 0, 0, 320, 160)]))
        assert getattr(read_back(edited, (10, 20)), role).all()


def test_deleting_the_tumour_means_that_there_is_none(path):
    write_qupath(path, {"tumor": block(), "stroma": ~block()}, NO_CELLS, 16, ORIGIN)
    path.write_text(json.dumps(features(path)[:1]))
    assert not read_back(path, (10, 20)).tumor.any()
    assert read_back(path, (10, 20), ignore="histosurv tumor").tumor is None


def test_qupaths_own_tumor_class_in_a_correction_must_be_explained(path):
    write_qupath(path, {"tumor": block()}, NO_CELLS, 16, ORIGIN)
    path.write_text(json.dumps([*features(path), drawn("Tumor", 0, 0, 32, 16)]))
    with pytest.raises(HistosurvError, match="more tumour or its border"):
        read_back(path, (10, 20))
    assert read_back(path, (10, 20), tumor="Tumor").tumor.sum() == 14
    assert read_back(path, (10, 20), border="Tumor").border.sum() == 2


def test_past_the_caps_regions_are_coarser_and_cells_fewer_and_both_say_so(path, monkeypatch):
    monkeypatch.setattr(export, "MAX_VERTICES_PER_REGION", 3000)
    monkeypatch.setattr(export, "MAX_CELLS_PER_CLASS", 100)
    rng = np.random.default_rng(0)
    tumor = cv2.GaussianBlur(rng.normal(size=(301, 299)), (0, 0), 5) > 0
    cells = pd.DataFrame(rng.uniform(0, 4000, (250, 2)) + ORIGIN, columns=["x", "y"]).assign(**{"class": "a"})
    write_qupath(path, {"tumor": tumor}, cells, 16, ORIGIN)
    region, points = features(path)
    shape = shapely.geometry.shape(region["geometry"])
    assert shape.is_valid and shapely.get_num_coordinates(shape) < 3200
    assert shape.area == pytest.approx(tumor.sum() * 256, rel=0.02)
    assert "3 times coarser" in region["properties"]["name"]
    assert len(points["geometry"]["coordinates"]) == 84
    assert points["properties"]["name"] == "1 in 3 of 250 cells"


def test_the_file_does_not_depend_on_the_order_of_its_inputs(path):
    cells = pd.DataFrame({"x": [1, 5, 3], "y": [2, 2, 9], "class": pd.Categorical(list("baa"), list("abc"))})
    write_qupath(path, {"tumor": block(), "stroma": ~block()}, cells, 16, (0, 0))
    first = path.read_bytes()
    write_qupath(path, {"stroma": ~block(), "tumor": block()}, cells[::-1], 16, (0, 0))
    assert path.read_bytes() == first


def test_a_slide_with_nothing_gives_an_empty_collection(path):
    write_qupath(path, {"tumor": np.zeros((3, 3), bool)}, NO_CELLS, 16, ORIGIN)
    assert features(path) == []
