from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydantic import ValidationError

from histosurv.inference.cell_map import cell_points, draw_cell_map
from histosurv.inference.field_grid import FieldGrid
from histosurv.measures.compartments import Compartments
from histosurv.measures.field_settings import GradeSettings
from histosurv.measures.fields import GRADE_COLUMNS, grade_columns, grade_fields, measure_fields, read_fields
from histosurv.measures.palette import CELL_MAP, GRADE_COLORS, GRADE_MAP
from histosurv.measures.settings import TilSettings
from histosurv.slides.store import Facts, Store, create_image, finish_store

# A 40× scan whose map cells are 10 µm, or 40 level-0 pixels, wide.
ORIGIN, CELL_PX = (700, 300), 40


def make_store(folder, tissue):
    facts = Facts(
        slide_mpp=0.25,
        reduction=2,
        origin=ORIGIN,
        cell_px=20,
        preview_px=20,
        shards=[],
        scanner="",
        color_profile="none",
        color=None,
        stain_problem=None,
    )
    with create_image(folder, (tissue.shape[0] * 20, tissue.shape[1] * 20), (256, 256)):
        finish_store(folder, facts, tissue.astype(np.uint8), np.full((*tissue.shape, 3), 200, np.uint8))
    return Store(folder)


def cells_at(places, name="lymphocyte"):
    """`places` are rows and columns of map cells."""
    y, x = (np.reshape(places, (-1, 2)).T + 0.5) * CELL_PX
    return pd.DataFrame({"x": x + ORIGIN[0], "y": y + ORIGIN[1], "class": name})


def measure(folder, tissue, tumor, cells, excluded=None, **settings):
    excluded = np.zeros_like(tissue) if excluded is None else excluded
    parts = Compartments(tumor & tissue & ~excluded, tissue & ~tumor & ~excluded, excluded)
    store = make_store(folder, tissue)
    counts = measure_fields(
        store, parts, cells, None, TilSettings(scale_per_mm2=5000), GradeSettings(**settings), folder
    )
    return counts, read_fields(folder)


@pytest.fixture(scope="module")
def strip(tmp_path_factory):
    """A row of seven 1 mm fields, 70 µm down and 130 µm in. The first three are half tumour."""
    tissue, tumor, excluded = np.zeros((3, 120, 730), bool)
    tissue[7:107, 13:663] = True  # the seventh is exactly half tissue
    tumor[:57, :313] = tumor[:, 413:] = True  # the fourth has no tumour, the fifth no stroma
    excluded[7:107, 513:570] = True  # the sixth is mostly excluded
    # In half a square millimetre, 10% is 557.7 lymphocytes and 40% is 1597.5.
    places = [(60, 13)] * 557 + [(106, 113)] * 558 + [(57, 312)] * 1598 + [(60, 350)] * 2000
    cells = pd.concat([cells_at(places + [(20, 50)] * 5000), cells_at([(60, 50)] * 5000, "stromal")])
    folder = tmp_path_factory.mktemp("strip")
    return folder, *measure(folder, tissue, tumor, cells, excluded)


def test_a_field_is_graded_by_the_lymphocytes_in_its_own_stroma(strip):
    _, _, fields = strip
    assert fields["grade"].tolist() == ["none", "slight", "marked", "", ""]
    assert fields["til_score"][:3].tolist() == pytest.approx([9.982, 10.008, 40.013], abs=1e-3)
    assert fields["til_score"][3:].isna().all()
    assert [note[:9] for note in fields["til_note"]] == ["", "", "", "no tumour", "too littl"]
    assert fields.loc[1, ["left", "top", "right", "bottom"]].tolist() == [5220, 580, 9220, 4580]
    assert set(fields["grade_source"]) == {"rule-derived"}


def test_shares_are_of_the_graded_fields_and_pool_by_count(strip):
    _, counts, _ = strip
    row = grade_columns(counts)
    assert set(row) == set(GRADE_COLUMNS)
    assert (row["fields"], row["graded_fields"], row["grade_source"]) == (5, 3, "rule-derived")
    assert row["grade_marked_share"] == pytest.approx(1 / 3)
    pooled = grade_columns(Counter(counts) + Counter({"fields": 1, "marked": 1, "rule-derived": 1}))
    assert (pooled["grade_marked_share"], pooled["grade_none_share"]) == (0.5, 0.25)


def test_the_maps_show_each_thing_where_it_is(strip):
    folder, _, _ = strip
    grades, cells = (np.asarray(Image.open(folder / name)).astype(int) for name in (GRADE_MAP, CELL_MAP))
    for column, color in zip((60, 160, 260, 360), [*GRADE_COLORS.values(), (200, 200, 200)], strict=True):
        assert grades[50, column] == pytest.approx(0.6 * np.array(color) + 80, abs=6)
    assert (cells[60, 350].argmax(), cells[60, 50].argmax(), cells[90, 250].max()) == (1, 0, 0)


def test_a_needle_biopsy_has_no_grades_until_the_fields_are_smaller(tmp_path):
    tissue, tumor = np.zeros((2, 60, 400), bool)
    tissue[10:55], tumor[:30] = True, True
    counts, fields = measure(tmp_path / "large", tissue, tumor, cells_at([]))
    row = grade_columns(counts)
    assert fields.empty
    assert row["grade_note"] == "no field is over half tissue"
    assert not [name for name in row if name.endswith("_share")]
    counts, _ = measure(tmp_path / "small", tissue, tumor, cells_at([]), field_um=400)
    assert (counts["fields"], counts["none"]) == (10, 10)


def test_a_blank_slide_has_no_fields(tmp_path):
    nothing = np.zeros((30, 30), bool)
    assert measure(tmp_path, nothing, nothing, cells_at([]))[0]["fields"] == 0


def test_a_model_replaces_the_rule_only_where_there_is_a_score():
    fields = pd.DataFrame({"til_score": [10.0, np.nan, 40.0]}, [2, 4, 7])
    likely = pd.DataFrame({"marked": [0, 0.7, 1, 0.1], "none": [1, 0.2, 0, 0.8], "slight": 0.1}, [1, 2, 4, 7])
    graded = grade_fields(fields, GradeSettings(), likely)
    assert graded["grade"].tolist() == ["marked", "", "none"]
    assert graded["rule_grade"].tolist() == ["slight", "", "marked"]
    assert set(graded["grade_source"]) == {"learned"}


def test_thresholds_must_rise():
    with pytest.raises(ValidationError, match="must be below"):
        GradeSettings(slight_from=50)


@given(st.integers(0, 999), st.integers(1, 30), st.integers(1, 30), st.integers(1, 12), st.floats(0, 1))
def test_every_map_cell_of_tissue_is_in_one_field(seed, height, width, side, share):
    tissue = np.random.default_rng(seed).random((height, width)) < share
    grid = FieldGrid.over(tissue, 1, side)
    by_hand = [
        tissue[grid.top + row * side :, grid.left + column * side :][:side, :side].sum()
        for row in range(grid.rows)
        for column in range(grid.columns)
    ]
    assert grid.area(tissue).tolist() == grid.count(np.argwhere(tissue)).tolist() == by_hand
    assert sum(by_hand) == tissue.sum()


@pytest.mark.parametrize(("mpp", "side"), [(0.25, 224), (0.5, 224), (0.5, 100)])
def test_the_cell_maps_green_is_the_lymphocytes_cover_at_any_scale(mpp, side):
    um = np.random.default_rng(0).uniform(-100, 1100, (720, 2))
    inside = ((um >= 0) & (um < 1000)).all(axis=1).sum()
    cells = pd.DataFrame(um / mpp, columns=["x", "y"]).assign(**{"class": "lymphocyte"})
    cells = pd.concat([cells, cells.assign(**{"class": "other"})])
    picture = draw_cell_map(cell_points(cells), np.array([0, 0, 1000, 1000]) / mpp, (side, side), mpp)
    assert not picture[..., [0, 2]].any()
    assert picture[..., 1].mean() / 255 == pytest.approx(inside * 64 / 1e6, rel=0.1)
