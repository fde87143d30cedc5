import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from histosurv.annotations.rasterize import Masks
from histosurv.measures import til
from histosurv.measures.columns import BANDS
from histosurv.measures.compartments import find_compartments
from histosurv.measures.settings import TilSettings

CELL_UM = 10.0
SHAPE = (100, 100)


def columns(start, stop):
    mask = np.zeros(SHAPE, bool)
    mask[:, start:stop] = True
    return mask


def measure(tumor, lymphocytes=(), artefacts=None, drawn=None, **settings):
    """One square millimetre, all of it stroma but for `tumor`."""
    artefacts = columns(0, 0) if artefacts is None else artefacts
    chosen = TilSettings(**settings)
    found = find_compartments(columns(0, 100), tumor, ~tumor, artefacts, drawn or Masks(), CELL_UM, chosen)
    return til.score(til.count(found, np.array(lymphocytes, int).reshape(-1, 2), CELL_UM), chosen)


IN_TUMOR, NEAR, FAR = ([(row, column) for row in range(100)] for column in (5, 30, 80))


def test_only_lymphocytes_in_the_tumours_own_stroma_count():
    row = measure(columns(0, 20), IN_TUMOR[:40] + NEAR + FAR)
    assert row["tumor_mm2"] == pytest.approx(0.2)
    assert row["stroma_mm2"] == pytest.approx(0.25)
    assert row["lymphocytes"] == 100
    assert row["til_density"] == pytest.approx(400)
    assert row["til_area_percent"] == pytest.approx(100 * 100 * 64 / 250_000)
    assert row["tumor_til_density"] == pytest.approx(200)
    assert measure(columns(0, 20), NEAR + FAR, margin_um=700)["til_density"] == pytest.approx(200 / 0.7)


def test_each_band_of_distance_has_its_own_area_and_cells():
    """The tumour's left side meets the slide's end, which is no edge."""
    per_column = {2: 30, 17: 20, 22: 100, 27: 50, 40: 15, 60: 25, 75: 99}
    cells = [(row, column) for column, n in per_column.items() for row in range(n)]
    row = measure(columns(0, 20), cells)
    assert {name.removeprefix("til_density_"): row[name] for name in BANDS} == pytest.approx(
        {
            "tumor_over_50um": 30 / 0.15,
            "tumor_0_50um": 20 / 0.05,
            "stroma_0_50um": 100 / 0.05,
            "stroma_50_100um": 50 / 0.05,
            "stroma_100_250um": 15 / 0.15,
            "stroma_250_500um": 25 / 0.25,
        }
    )
    assert row["tumor_stroma_ratio"] == pytest.approx(0.2 / 0.25)
    assert BANDS[-1] not in measure(columns(0, 80), cells)


def test_the_score_saturates_the_area_is_capped_and_the_density_is_neither():
    row = measure(columns(0, 20), NEAR * 50)
    assert (row["til_area_percent"], row["til_density"]) == (100, pytest.approx(20_000))
    assert measure(columns(0, 20), NEAR * 50, scale_per_mm2=5000)["til_score"] == pytest.approx(
        99.966, abs=1e-3
    )
    assert measure(columns(0, 20), NEAR, scale_per_mm2=400)["til_score"] == pytest.approx(63.212, abs=1e-3)


def test_stroma_without_lymphocytes_is_a_true_zero():
    assert measure(columns(0, 20))["til_score"] == 0


@pytest.mark.parametrize(
    ("tumor", "note"),
    [
        (columns(0, 0), "no tumour"),
        (np.pad(np.ones((4, 4), bool), 48), "no tumour"),
        (columns(0, 100), "too little stroma"),
    ],
)
def test_what_cannot_be_scored_is_empty_with_a_note(tumor, note):
    row = measure(tumor, NEAR)
    assert note in row["til_note"]
    assert not {"til_score", "til_density", "tumor_stroma_ratio"} & set(row)


def test_artefacts_and_outlines_take_away_both_area_and_cells():
    for left_out in (
        {"artefacts": columns(28, 33)},
        {"drawn": Masks(exclude=columns(28, 33))},
        {"drawn": Masks(score=~columns(28, 33))},
    ):
        row = measure(columns(0, 20), NEAR, **left_out)
        assert (row["stroma_mm2"], row["lymphocytes"]) == (pytest.approx(0.2), 0)


def test_excluded_tumour_has_no_stroma():
    assert measure(columns(0, 20), NEAR, artefacts=columns(0, 20))["til_note"] == "no tumour was found"


def test_a_corrected_tumour_replaces_the_predicted_one():
    row = measure(columns(0, 20), IN_TUMOR + NEAR, drawn=Masks(tumor=columns(10, 20)))
    assert (row["tumor_mm2"], row["stroma_mm2"], row["lymphocytes"]) == (
        pytest.approx(0.1),
        pytest.approx(0.35),
        200,
    )


@given(seed=st.integers(0, 999), margin_um=st.floats(5, 300))
def test_in_small_tissue_the_margin_is_a_true_distance(seed, margin_um):
    tumor = np.random.default_rng(seed).random((30, 40)) < 0.004
    everywhere = np.ones_like(tumor)
    settings = TilSettings(margin_um=margin_um, min_tumor_mm2=0, min_focus_mm2=0)
    found = find_compartments(everywhere, tumor, ~tumor, ~everywhere, Masks(), CELL_UM, settings)
    distance = (
        cdist(np.argwhere(everywhere), np.argwhere(tumor)).min(axis=1, initial=np.inf).reshape(tumor.shape)
        * CELL_UM
    )
    clear = np.abs(distance - margin_um) > 1e-3
    assert (found.stroma == ((distance <= margin_um) & ~tumor))[clear].all()


def test_the_interval_covers_the_density_that_the_blocks_were_drawn_from():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(200):
        areas = rng.uniform(0.01, 0.06, 60)
        counts = rng.poisson(areas * rng.gamma(2, 1000, 60))
        row = til.score(til.Tally(1, 0, areas.tolist(), counts.tolist()), TilSettings())
        assert row["til_score_low"] < row["til_score"] < row["til_score_high"]
        covered += row["til_density_low"] <= 2000 <= row["til_density_high"]
    assert 0.88 <= covered / 200 <= 0.99
