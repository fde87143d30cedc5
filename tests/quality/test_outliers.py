import numpy as np
import pandas as pd
import pytest

from histosurv.quality.outliers import flag_outliers


def cohort(size, spread=4.0):
    colors = np.random.default_rng(0).normal((62, 30, -12), spread, (size, 3))
    slides = pd.DataFrame(colors, columns=["color_l", "color_a", "color_b"], index=np.arange(size) * 2)
    return slides.assign(scanner="Aperio", mpp=np.linspace(0.245, 0.253, size))


@pytest.mark.parametrize(("size", "spread"), [(0, 4), (1, 4), (40, 0), (40, 4), (2000, 4)])
def test_a_uniform_cohort_is_quiet(size, spread):
    assert flag_outliers(cohort(size, spread)).tolist() == [""] * size


def test_each_odd_slide_is_told_how_it_differs():
    slides = cohort(40)
    slides.loc[2, ["color_l", "color_a"]] = 92, 4
    slides.loc[4, ["scanner", "mpp"]] = "Hamamatsu", 0.46
    slides.loc[6] = np.nan, np.nan, np.nan, None, np.nan
    slides.loc[8, "scanner"] = ""
    flags = flag_outliers(slides)
    assert flags[flags != ""].to_dict() == {
        2: "paler than the cohort; less pink than the cohort",
        4: "scanner Hamamatsu is rare in the cohort; 0.46 µm/px is rare in the cohort",
    }


def test_several_outliers_do_not_hide_each_other():
    slides = cohort(40)
    slides.iloc[:6, 2] = -50
    assert flag_outliers(slides).tolist() == ["bluer than the cohort"] * 6 + [""] * 34


def test_tiny_mixed_and_failed_cohorts_have_no_odd_one():
    tiny = cohort(4).assign(color_l=[20, 60, 61, 62], scanner=list("abbb"), mpp=[1, 0.5, 0.5, 0.5])
    mixed = cohort(40).assign(scanner=[f"site {n % 20}" for n in range(40)], mpp=[0.25, 0.5] * 20)
    failed = pd.DataFrame(None, index=range(10), columns=tiny.columns)
    for slides in (tiny, mixed, failed):
        assert set(flag_outliers(slides)) == {""}
