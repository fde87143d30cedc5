"""The tumour's border, on shapes whose areas follow from school geometry."""

import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from histosurv.annotations.rasterize import Masks, rasterize
from histosurv.annotations.read import read_annotations
from histosurv.annotations.settings import AnnotationSettings
from histosurv.measures import border, til
from histosurv.measures.compartments import find_compartments
from histosurv.measures.layers import Layers, sum_layers
from histosurv.measures.settings import TilSettings

CELL_UM, SHAPE = 10, (400, 400)
ALL, NONE = np.ones(SHAPE, bool), np.zeros(SHAPE, bool)


def disc(radius_um, x=2000, y=2000):
    rows, columns = (np.indices(SHAPE) + 0.5) * CELL_UM
    return np.hypot(columns - x, rows - y) <= radius_um


def box(left, top, right, bottom):
    mask = NONE.copy()
    mask[top // CELL_UM : bottom // CELL_UM, left // CELL_UM : right // CELL_UM] = True
    return mask


def find(tumor, tissue=ALL, drawn=None, **settings):
    return find_compartments(tissue, tumor, ~tumor, NONE, drawn or Masks(), CELL_UM, TilSettings(**settings))


def measure(tumor, infiltrate=NONE, tissue=ALL, drawn=None, necrosis=None):
    """`infiltrate` has 10,000 lymphocytes per mm²."""
    stroma = ~tumor if necrosis is None else ~tumor & ~necrosis
    cells = np.argwhere(infiltrate)
    layers = Layers(CELL_UM, tissue, NONE, drawn or Masks(), tumor, stroma, cells, necrosis=necrosis)
    return sum_layers(layers, TilSettings())[1].tils


def score(*maps, **more):
    return til.score(measure(*maps, **more), TilSettings())


def test_an_infiltrate_outside_the_border_is_the_margins_and_not_the_scores():
    row = score(disc(800), disc(1100) & ~disc(870))
    assert row["stroma_mm2"] == pytest.approx(np.pi * (0.85**2 - 0.8**2), rel=0.1)
    assert row["til_score"] == 0
    assert row["margin_mm2"] == pytest.approx(np.pi * (1.35**2 - 0.85**2), rel=0.02)
    assert row["margin_til_density"] == pytest.approx(
        1e4 * (1.1**2 - 0.87**2) / (1.35**2 - 0.85**2), rel=0.02
    )


@pytest.mark.parametrize(
    ("gap", "margin_um", "closed"), [(480, 250, True), (520, 250, False), (520, 300, True)]
)
def test_the_border_closes_over_gaps_of_up_to_twice_the_margin(gap, margin_um, closed):
    tumor = box(1000, 1000, 2000 - gap // 2, 3000) | box(2000 + gap // 2, 1000, 3000, 3000)
    assert find(tumor, margin_um=margin_um).stroma[200, 200] == closed


def test_the_stroma_that_a_ring_of_nests_encloses_is_scored():
    nests = [disc(150, 2000 + 1200 * np.cos(a), 2000 + 1200 * np.sin(a)) for a in np.arange(12) * np.pi / 6]
    assert find(np.any(nests, axis=0)).stroma[disc(800)].all()


@pytest.mark.parametrize(
    ("tissue", "reach_um"),
    [
        (disc(300), 250),
        (disc(750), 250),
        (box(0, 1300, 4000, 2700), 250),
        (box(1750, 1750, 2250, 2250), 250),
        (disc(600) | box(0, 0, 4000, 1200), 250),
        (disc(1000), 50),
        (disc(1200) & ~disc(200, 2500, 2000) & ~box(1500, 0, 1540, 4000), 50),
    ],
    ids=["0.6 mm core", "1.5 mm core", "needle", "field", "two pieces", "2 mm core", "holed and torn"],
)
def test_tissue_too_small_to_show_a_border_counts_to_the_margin(tissue, reach_um):
    tumor = disc(150)
    near = CELL_UM * ndimage.distance_transform_edt(~tumor) <= reach_um
    assert np.array_equal(find(tumor, tissue).stroma, near & tissue & ~tumor)


def test_specks_neither_bridge_nests_nor_bring_in_their_stroma():
    tumor = disc(600, 1000, 2000)
    found = find(tumor | disc(20, 1900, 2000) | disc(80, 3200, 2000))
    assert np.array_equal(found.border, find(tumor).border)
    assert np.array_equal(found.tumor, tumor)
    assert find(tumor | disc(80, 1900, 2000)).tumor[200, 190]


@pytest.mark.parametrize(
    ("tumor", "tissue", "scored"),
    [
        (disc(32), box(1770, 1770, 2230, 2230), False),
        (disc(80, 2000, 1000) | disc(80, 2000, 2000), box(1750, 800, 2250, 2200), False),
        (np.any([disc(60, x, y) for x in range(500, 4000, 900) for y in (900, 1800, 2700)], 0), ALL, False),
        (disc(80), disc(300), True),
        (disc(70), box(1750, 1750, 2250, 2250), True),
        (disc(140), ALL, True),
        (np.any([disc(40, x, y) for x in range(1000, 3000, 400) for y in (1600, 2000, 2400)], 0), ALL, True),
    ],
    ids=["mucosa", "skin", "strays", "core", "field", "small focus", "sparse nests"],
)
def test_a_speck_in_much_other_tissue_is_no_tumour(tumor, tissue, scored):
    row = score(tumor, tissue=tissue)
    assert ("til_score" in row, row["til_note"] == "no tumour was found") == (scored, not scored)


def test_necrosis_is_measured_and_not_scored():
    tumor, dead = disc(900) & ~disc(500), disc(400)
    row, unknown = score(tumor, dead, necrosis=dead), score(tumor, dead)
    assert (row["necrosis_mm2"], row["til_score"]) == (pytest.approx(np.pi * 0.4**2, rel=0.01), 0)
    assert unknown["stroma_mm2"] - row["stroma_mm2"] == pytest.approx(row["necrosis_mm2"])
    assert "necrosis_mm2" not in unknown
    assert score(NONE, necrosis=ALL)["necrosis_mm2"] == pytest.approx(16)


def test_margins_and_necrosis_pool_by_area():
    small, large = measure(disc(300), ALL, necrosis=disc(100, 200, 200)), measure(disc(1000), necrosis=NONE)
    row = til.score(til.pool([small, large]), TilSettings())
    inner, outer = 0.85**2 - 0.35**2, 1.55**2 - 1.05**2
    assert row["margin_til_density"] == pytest.approx(1e4 * inner / (inner + outer), rel=0.02)
    assert row["necrosis_mm2"] == pytest.approx(np.pi * 0.1**2, rel=0.02)


@pytest.fixture
def draw(tmp_path):
    def draw(*classed):
        """The coordinates are µm."""
        features = [
            {"type": "Feature", "geometry": shape.__geo_interface__, "properties": {"classification": name}}
            for name, shape in classed
        ]
        (path := tmp_path / "a.geojson").write_text(json.dumps(features))
        return rasterize(read_annotations(path, AnnotationSettings()), SHAPE, CELL_UM, (0, 0))

    return draw


NESTS = [(x, y, x + 400, y + 400) for x in (1200, 1800, 2400) for y in (1200, 1800, 2400)]
NESTED = np.any([box(*nest) for nest in NESTS], axis=0)


def test_outlined_nests_give_what_the_same_predicted_nests_give(draw):
    drawn = draw(*(("Tumor", shapely.box(*nest)) for nest in NESTS))
    plain = score(NESTED, disc(700))
    for predicted in (NESTED, NESTED | disc(300, 400, 400), NONE):
        row = score(predicted, disc(700), drawn=drawn)
        for column in ("tumor_mm2", "stroma_mm2", "til_density"):
            assert row[column] == pytest.approx(plain[column], rel=0.04)
    assert plain["til_density"] > 3000


@pytest.mark.parametrize("as_line", [False, True])
def test_one_outline_overrules_the_predicted_border(draw, as_line):
    outline = shapely.box(500, 1000, 3500, 3000)
    drawn = draw(("Tumor", shapely.LineString(outline.exterior) if as_line else outline))
    found = find(NESTED | disc(200, 300, 300), drawn=drawn)
    assert np.array_equal(found.tumor, NESTED)
    assert np.array_equal(found.stroma, box(500, 1000, 3500, 3000) & ~NESTED)
    assert np.array_equal(found.excluded, ~box(500, 1000, 3500, 3000))
    assert found.margin[50:100, 200].all() and not found.margin[:50].any()


def test_a_large_outline_without_predicted_tumour_has_no_score(draw):
    row = score(NONE, drawn=draw(("Tumor", shapely.box(500, 500, 3500, 3500))))
    assert row["til_note"] == "no tumour was found"


@pytest.mark.parametrize("holed", [False, True])
def test_tumour_outlined_within_stroma_is_tumour(draw, holed):
    nest, around = shapely.box(1200, 1200, 2000, 2000), shapely.box(800, 800, 2400, 2400)
    drawn = draw(("Tumor", nest), ("Stroma", around - nest if holed else around))
    row = score(box(1000, 1000, 2200, 2200), ALL, drawn=drawn)
    assert row["tumor_mm2"] == pytest.approx(0.64)
    assert row["stroma_mm2"] == pytest.approx(4 * 0.8 * 0.05 + np.pi * 0.05**2, rel=0.02)
    assert row["til_density"] == pytest.approx(1e4)


def blobs(seed, shape=(50, 70)):
    rng = np.random.default_rng(seed)
    return ndimage.binary_dilation(rng.random(shape) < rng.uniform(0.001, 0.01), iterations=2)


@given(st.integers(0, 999), st.floats(0.5, 12))
def test_closing_over_is_dilation_then_filling_then_erosion(seed, radius):
    mask, offsets = blobs(seed), np.arange(-12, 13)
    element = np.hypot(offsets[:, None], offsets).astype(np.float32) <= np.float32(radius)
    blocked = ndimage.binary_fill_holes(ndimage.binary_dilation(np.pad(mask, 30), element))
    expected = ndimage.binary_erosion(blocked, element)[30:-30, 30:-30]
    assert np.array_equal(border.closed_over(mask, radius), expected)


@given(st.integers(0, 999), st.floats(20, 600))
def test_the_border_holds_the_tumour_has_no_holes_and_stays_near_its_hull(seed, margin_um):
    tumor = blobs(seed) | np.pad([[True]], ((25, 24), (35, 34)))
    everywhere = np.ones_like(tumor)
    inside = border.predicted_border(tumor, everywhere, 50, margin_um)
    assert inside[ndimage.binary_dilation(tumor)].all()
    assert np.array_equal(ndimage.binary_fill_holes(inside), inside)
    hull = shapely.multipoints(np.argwhere(tumor)).convex_hull
    assert shapely.distance(shapely.points(np.argwhere(inside)), hull).max() <= 2
    assert np.array_equal(border.predicted_border(tumor.T.copy(), everywhere.T, 50, margin_um), inside.T)
    more = tumor | blobs(seed + 1)
    assert border.predicted_border(more, everywhere, 50, margin_um)[inside].all()


@given(st.integers(0, 999))
def test_no_map_cell_is_in_two_compartments(seed):
    tissue, artefacts, tumor = ~blobs(seed), blobs(seed + 1), blobs(seed + 2)
    dead = blobs(seed + 3) & ~tumor
    found = find_compartments(tissue, tumor, ~tumor & ~dead, artefacts, Masks(), 50, TilSettings(), dead)
    parts = np.sum([found.tumor, found.stroma, found.margin, found.necrosis, found.excluded], axis=0)
    assert (parts <= tissue).all()
    assert found.border[found.tumor | found.stroma].all() and not found.border[found.margin].any()
