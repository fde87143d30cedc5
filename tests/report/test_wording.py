import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from histosurv.report import wording
from histosurv.report.plots.canvas import fit, inches


@pytest.mark.parametrize(
    ("values", "printed"),
    [
        ((0.6712, 0.5, 0.9), "0.67 (0.50–0.90)"),
        ((0.99962, 0.99941, 0.99983), "0.9996 (0.9994–0.9998)"),
        ((0.7, 0.49, 0.9981), "0.700 (0.490–0.998)"),
        ((0.004, 0.0002, 0.08), "0.0040 (0.00020–0.08)"),
        ((3.0, 0.0, math.inf), "3.00 (0–∞)"),
        ((0.5, math.nan, math.nan), "0.50"),
        ((math.nan, math.nan, math.nan), "–"),
    ],
)
def test_hazard_ratios_keep_the_digits_that_matter(values, printed):
    assert wording.hazard_ratio(*values) == printed


@pytest.mark.parametrize(
    ("p", "printed"), [(0, "<0.001"), (0.001, "0.001"), (0.0496, "0.0496"), (0.5, "0.50"), (None, "–")]
)
def test_p_values(p, printed):
    assert wording.p_value(p) == printed


def test_a_limit_just_below_zero_keeps_its_sign():
    assert wording.estimate(0.02, -0.0002, 0.04, 3) == "0.020 (-0.000 to 0.040)"


@given(st.floats(-1e30, 1e30, allow_subnormal=False))
def test_a_printed_number_is_within_half_a_percent(value):
    assert float(wording.number(value)) == pytest.approx(value, rel=0.0051, abs=0)


@given(st.text(max_size=300))
def test_any_label_fits_its_room(text):
    assert inches(fit(text, 1.0)) <= 1.0
