"""Flag slides whose colour, scanner or scale stands apart from their cohort."""

import numpy as np
import pandas as pd

MIN_SLIDES = 8
RARE_SHARE = 0.1
COMMON_SHARE = 0.5
MAX_DEVIATIONS = 4.0
# In CIELAB units. Without a floor, a uniform cohort would have differences flagged that no eye can see.
MIN_SPREAD = 3.0
SAME_SCALE = 1.2

COLOR_WORDS = {
    "color_l": ("darker", "paler"),
    "color_a": ("less pink", "pinker"),
    "color_b": ("bluer", "yellower"),
}


def flag_outliers(slides: pd.DataFrame) -> pd.Series:
    """For each slide, how it differs from the rest, or an empty text."""
    flags = [_color_flags(slides[column], *words) for column, words in COLOR_WORDS.items()]
    flags += [_scanner_flags(slides["scanner"]), _scale_flags(slides["mpp"])]
    joined = ["; ".join(filter(None, row)) for row in zip(*flags, strict=True)]
    return pd.Series(joined, index=slides.index, dtype=object)


def _color_flags(column: pd.Series, below: str, above: str) -> list[str]:
    values = column.astype(float)
    if values.count() < MIN_SLIDES:
        return [""] * len(values)
    offsets = values - values.median()
    limit = MAX_DEVIATIONS * max(1.4826 * offsets.abs().median(), MIN_SPREAD)
    return [
        f"{above if each > 0 else below} than the cohort" if abs(each) > limit else "" for each in offsets
    ]


def _scanner_flags(column: pd.Series) -> list[str]:
    names = column.astype("string").fillna("")
    counts = names[names != ""].value_counts()
    total = counts.sum()
    # Where no scanner dominates, as in a study of many sites, none is the odd one.
    if total < MIN_SLIDES or counts.max() < COMMON_SHARE * total:
        return [""] * len(names)
    rare = set(counts.index[counts <= max(RARE_SHARE * total, 1)])
    return [f"scanner {name} is rare in the cohort" if name in rare else "" for name in names]


def _scale_flags(column: pd.Series) -> list[str]:
    scales = column.astype(float).to_numpy()
    known = np.sort(scales[np.isfinite(scales)])
    if len(known) < MIN_SLIDES:
        return [""] * len(scales)
    alike = np.searchsorted(known, scales * SAME_SCALE) - np.searchsorted(known, scales / SAME_SCALE)
    rare = np.isfinite(scales) & (alike <= max(RARE_SHARE * len(known), 1))
    return [
        f"{mpp:.2f} µm/px is rare in the cohort" if odd else "" for mpp, odd in zip(scales, rare, strict=True)
    ]
