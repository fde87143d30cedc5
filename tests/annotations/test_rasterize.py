import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from histosurv.annotations import rasterize as module
from histosurv.annotations.outlines import Annotations, Outline, rectangle
from histosurv.annotations.rasterize import rasterize
from histosurv.errors import HistosurvError


def mask_of(*outlines, shape=(20, 30), cell_px=10.0, origin=(0, 0)):
    return rasterize(Annotations("a.xml", False, {"score": list(outlines)}), shape, cell_px, origin).score


def star(rng, centre):
    """A simple ring around a point, in either direction."""
    angles = (np.arange(9) + rng.random(9)) * 2 * np.pi / 9
    points = centre + rng.uniform(5, 150, (9, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    return points[:: rng.choice([1, -1])]


@given(st.integers(0, 10**6), st.floats(7, 33), st.tuples(st.integers(0, 9999), st.integers(0, 9999)))
def test_cell_centres_agree_with_shapely(seed, cell_px, origin):
    rng = np.random.default_rng(seed)
    y, x = (np.indices((20, 30)) + 0.5) * cell_px + np.array(origin[::-1])[:, None, None]
    outlines, expected = [], np.zeros((20, 30), bool)
    for _ in range(3):
        rings = [star(rng, origin + rng.random(2) * (30 * cell_px, 20 * cell_px)) for _ in range(4)]
        inside = [shapely.contains_xy(shapely.Polygon(ring), x, y) for ring in rings]
        outlines.append(Outline(rings[:2], rings[2:]))
        expected |= (inside[0] | inside[1]) & ~inside[2] & ~inside[3]
    assert np.array_equal(mask_of(*outlines, cell_px=cell_px, origin=origin), expected)


def test_small_regions_are_not_inflated():
    corners = np.indices((40, 40)).reshape(2, -1).T * 50 + np.random.default_rng(0).uniform(0, 20, (1600, 2))
    mask = mask_of(*(Outline([rectangle(np.array([at, at + 23]))]) for at in corners), shape=(200, 200))
    assert mask.sum() * 100 == pytest.approx(1600 * 23**2, rel=0.02)


def test_both_lobes_of_a_figure_of_eight_are_inside():
    mask = mask_of(Outline([np.array([(0, 0), (300, 200), (300, 0), (0, 200)])]))
    assert mask[10, 2] and mask[10, 27] and not mask[2, 15]
    assert mask.mean() == pytest.approx(0.5, abs=0.01)


def test_going_round_twice_makes_no_hole():
    once = rectangle(np.array([(50, 50), (150, 100)]))
    assert mask_of(Outline([np.vstack([once, once])])).sum() == 50


def test_outlines_past_the_edge_are_clipped_and_slivers_hold_no_cell():
    assert mask_of(Outline([rectangle(np.array([(-1e8, -1e8), (1e8, 1e8)]))])).all()
    assert not mask_of(Outline([rectangle(np.array([(1, 1), (200, 2)]))])).any()


@pytest.mark.parametrize("corner", [(400, 50), (50, 300), (-90, 50), (50, -90)])
def test_an_outline_off_the_slide_means_a_wrong_file(corner):
    on, off = (Outline([rectangle(np.array([at, np.add(at, 40)]))]) for at in ((10, 10), corner))
    with pytest.raises(HistosurvError, match="belongs to this slide"):
        mask_of(on, off)


def test_a_scribble_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(module, "MAX_CROSSINGS", 100)
    with pytest.raises(HistosurvError, match="limit"):
        mask_of(Outline([np.random.default_rng(0).uniform(0, 200, (100, 2))]))
