"""Whether a marker or feature enters as it is or as a logarithm. Its values decide, never the outcomes."""

import numpy as np
import pandas as pd

from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.terms import has_levels
from histosurv.tables.names import is_pattern, matches, name_key

SKEWED = 1.0
FEWEST_VALUES = 5
# These have a published form: the TIL score is linear, and so are a signature's shares of patches.
_LINEAR = ("til score", "plh ", "bow ")


def _skewness(values: np.ndarray) -> float:
    centred = values - values.mean()
    return float((centred**3).mean() / (centred**2).mean() ** 1.5)


def _offset_for(values: np.ndarray) -> float | None:
    """For a long right tail that a logarithm shortens: a power of ten well below the typical value."""
    if len(np.unique(values)) < FEWEST_VALUES or values.min() < 0 or _skewness(values) <= SKEWED:
        return None
    offset = min(1.0, float(10 ** np.floor(np.log10(np.median(values[values > 0]) / 10))))
    return offset if abs(_skewness(np.log2(values + offset))) < _skewness(values) else None


def stated_offsets(name: str, settings: SurvivalSettings) -> list[float | None]:
    """The entries of `log2` that cover a column, its own first."""
    return [settings.log2[rule] for rule in sorted(settings.log2, key=is_pattern) if matches(name, rule)]


def log2_offset(column: pd.Series, settings: SurvivalSettings) -> float | None:
    name = str(column.name)
    if has_levels(column):
        return None
    if stated := stated_offsets(name, settings):
        return None if (column < 0).any() else stated[0]
    if name_key(name).startswith(_LINEAR):
        return None
    values = column.to_numpy(float)
    return _offset_for(values[~np.isnan(values)])
