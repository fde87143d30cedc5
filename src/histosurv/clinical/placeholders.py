"""Numbers and dates that were typed to say "missing", such as 999 or 2099-12-31."""

import re
from datetime import date

import numpy as np

from histosurv.clinical.records import Column
from histosurv.clinical.units import DAYS_IN
from histosurv.clinical.values import value_key
from histosurv.tables.problems import quote_all

_CODE = re.compile(r"(9{2,}|9{2,}[678]|8{2,}|7{2,})(\.9+)?")
_NEGATIVE_CODE = re.compile(r"-(1|2|9+|8+|7+|9{2,}[678])(\.9+)?")
# The first day of spreadsheets, SAS and Unix, which an empty date becomes on export.
_EPOCHS = [date(year, 1, 1).toordinal() for year in (1960, 1970)]
_FIRST_REAL_DAY, _LAST_REAL_DAY = date(1905, 1, 1).toordinal(), date(2098, 12, 31).toordinal()
_FEWEST_TO_COMPARE = 10
_CHANCE = 0.001


def refuse_placeholders(column: Column, values: np.ndarray, suspects: list[float]) -> None:
    """Ask about the cells whose value is a suspect, unless `real_values` has confirmed them."""
    rows = np.isin(values, suspects)
    rows[rows] = [value_key(cell) not in column.confirmed for cell in column.cells[rows]]
    if rows.any():
        raise column.problem(
            rows,
            f"like a code for missing, and unlike the other values. If so, list "
            f"{quote_all(dict.fromkeys(column.cells[rows]))} in `missing_values`; if not, in `real_values`.",
        )


def codes_among_times(column: Column, times: np.ndarray) -> list[float]:
    """Codes, and any one value that several patients share far beyond all others."""
    known = _once_a_patient(column, times)
    codes = _codes(known, smallest=77)
    distinct, counts = np.unique(known[~np.isin(known, codes)], return_counts=True)
    if len(distinct) > _FEWEST_TO_COMPARE and counts[-1] > 1 and distinct[-1] > 3 * distinct[-2]:
        codes.append(distinct[-1])
    return codes


def codes_among_values(column: Column, values: np.ndarray) -> list[float]:
    """As for times, but 99 may be an age or a percentage, and a negative value is not left out by itself."""
    known = _once_a_patient(column, values)
    distinct = np.unique(known)
    negative = [value for value in distinct[distinct < 0] if _NEGATIVE_CODE.fullmatch(f"{value:.12g}")]
    others = np.setdiff1d(distinct, negative)
    never_negative = len(others) >= _FEWEST_TO_COMPARE and others[0] >= 0
    far = -3 * max(np.abs(others).max(initial=0), 3) if len(others) else -np.inf
    return [*_codes(known, smallest=777), *(value for value in negative if never_negative or value < far)]


def _once_a_patient(column: Column, values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    return np.unique(np.column_stack([column.patient[known], values[known]]), axis=0)[:, 1]


def _codes(values: np.ndarray, smallest: float) -> list[float]:
    """The values spelled like a code that lie beyond all others, or are too frequent for where they lie."""
    spelled = [value for value in np.unique(values[values >= smallest]) if _CODE.fullmatch(f"{value:.12g}")]
    others = values[~np.isin(values, spelled)]
    if not len(others):
        return []

    def is_beyond(value: float) -> bool:
        # Chance makes 88 or 99 the largest value now and then, but hardly ever 999.
        margin = 1 if str(value).startswith("999") else 1.25
        return value > margin * others.max()

    return [v for v in spelled if is_beyond(v) or _is_heaped(v, int((values == v).sum()), others)]


def _is_heaped(value: float, count: int, others: np.ndarray) -> bool:
    """Whether so many patients would hardly share it by chance, given the whole numbers within 25% of it."""
    if count < 2 or value % 1:
        return False
    from scipy.special import pdtrc  # slow to import, and rarely reached

    near = others[(abs(others - value) <= value / 4) & (others % 1 == 0)].astype(int)
    step = np.gcd.reduce([*near, int(value)]) if len(near) else 1  # visits every three months heap too
    expected = (len(near) + 1) * step / (value / 2)
    return pdtrc(count - 1, expected) < _CHANCE


def placeholder_dates(column: Column, days: np.ndarray) -> list[float]:
    """The ends of calendars, a few dates in the future, and a shared date long before the rest."""
    distinct, counts = np.unique(_once_a_patient(column, days), return_counts=True)
    suspect = (distinct < _FIRST_REAL_DAY) | (distinct > _LAST_REAL_DAY) | np.isin(distinct, _EPOCHS)
    future = distinct > date.today().toordinal()
    # Many different ones are no placeholder: dates are shifted to hide who the patients are.
    if future.sum() <= max(3, len(distinct) / 10):
        suspect |= future
    rest = np.flatnonzero(~suspect)
    if len(rest) > _FEWEST_TO_COMPARE and counts[rest[0]] > 1:
        suspect[rest[0]] = distinct[rest[1]] - distinct[rest[0]] > 5 * DAYS_IN["years"]
    return distinct[suspect].tolist()
