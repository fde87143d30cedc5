"""Dates in the spellings of spreadsheets and hospital exports, as day numbers."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Literal

import numpy as np

from histosurv.tables.names import fold

DateOrder = Literal["dmy", "mdy", "ymd"]
ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

# Spelled out, because strptime's month names follow the machine's locale.
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), start=1)
    for spelling in (name, name[:3], name[:4])
}
_TIME_OF_DAY = re.compile(r"[ t]\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d:?\d\d)?$")
_DIGITS = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})\.?", re.ASCII)
_DAY_THEN_NAME = re.compile(r"(\d{1,2})(?:st|nd|rd|th)?[-/. ]*([a-z]+)[-/., ]*(\d\d|\d{4})", re.ASCII)
_NAME_THEN_DAY = re.compile(r"([a-z]+)[-/. ]*(\d{1,2})(?:st|nd|rd|th)?[-/., ]+(\d\d|\d{4})", re.ASCII)
_EXCEL_DAY_ZERO = date(1899, 12, 30).toordinal()


def read_date(cell: str, order: DateOrder) -> float:
    """The date's ordinal, or NaN. `order` matters only where the spelling leaves it open."""
    text = _TIME_OF_DAY.sub("", fold(cell))
    if re.fullmatch(r"[1-6]\d{4}([.,]\d+)?", text, re.ASCII):
        return _EXCEL_DAY_ZERO + int(text[:5])
    if found := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text, re.ASCII):
        return _ordinal(found[1], int(found[2]), found[3])
    if found := _DAY_THEN_NAME.fullmatch(text):
        return _ordinal(found[3], _MONTH_NUMBERS.get(found[2], 0), found[1])
    if found := _NAME_THEN_DAY.fullmatch(text):
        return _ordinal(found[3], _MONTH_NUMBERS.get(found[1], 0), found[2])
    if found := _DIGITS.fullmatch(text):
        parts = dict(zip("ymd" if len(found[1]) == 4 else order, found.group(1, 3, 4), strict=True))
        return _ordinal(parts["y"], int(parts["m"]), parts["d"])
    return np.nan


def _ordinal(year: str, month: int, day: str) -> float:
    number = int(year)
    if len(year) == 2:
        number += 2000 if number < 69 else 1900  # the POSIX rule
    if not 1900 <= number <= 2100 or len(day) > 2:
        return np.nan
    try:
        return date(number, month, int(day)).toordinal()
    except ValueError:
        return np.nan


def read_dates(cells: Sequence[str], order: DateOrder | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Ordinals, NaN where a cell is no date; and which cells stay ambiguous.

    One order holds for all cells: the one that reads the most. Where several do, the cells on which they
    differ are ambiguous.
    """
    distinct = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
    by_order = np.array([[read_date(cell, each) for cell in distinct] for each in _orders(cells, order)])
    unread = np.isnan(by_order).sum(axis=1)
    best = by_order[unread == unread.min()]
    ambiguous = (np.nan_to_num(best) != np.nan_to_num(best[0])).any(axis=0)
    positions = [distinct[cell] for cell in cells]
    return np.where(ambiguous, np.nan, best[0])[positions], ambiguous[positions]


def _orders(cells: Sequence[str], order: DateOrder | None) -> tuple[DateOrder, ...]:
    if order:
        return (order,)
    # No locale writes 01.02.2024 with the month first.
    dotted = all(re.match(r"\d\d?\. ?\d\d?\. ?\d{4}", cell) for cell in cells if cell)
    return ("dmy",) if dotted else ORDERS


def looks_half_converted(cells: Sequence[str]) -> bool:
    """Whether a spreadsheet in another locale took 03/04/2020 for a date and left 25/04/2020 as text.

    It then swapped day and month in all that it took, and none of those has a day above 12.
    """
    taken = [int(found[1]) for cell in cells if (found := re.match(r"\d{4}-\d\d-(\d\d)", cell))]
    left = [found for cell in cells if (found := re.match(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d", cell))]
    if len(taken) < 3 or len(left) < 3:
        return False
    return max(taken) <= 12 and all(max(int(found[1]), int(found[2])) > 12 for found in left)
