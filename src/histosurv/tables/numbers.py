"""Numbers with a decimal point or a decimal comma, and with marks between thousands."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

_EVIDENCE_CELLS = 50_000
_PLAIN = re.compile(r"[0-9.eE+\-\n]*")
_PROVEN_POINT = re.compile(r"^(?![+-]?[1-9]\d{0,2}\.\d{3}$).*\.", re.MULTILINE)


class _Stored(str):
    """The text of a true number, whose point is a decimal point whatever the locale."""

    __slots__ = ()


def stored_number(text: str) -> str:
    """Mark the text of a number that a workbook or a Parquet file stores as a number."""
    return _Stored(text) if text[-4:-3] == "." else text


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?P<mark>[{thousands} '’])\d{{3}}(?:(?P=mark)\d{{3}})*"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark with which it is a finite number."""
    if isinstance(cell, _Stored):
        return {".": float(cell)}
    text = unicodedata.normalize("NFKC", cell).replace("−", "-")
    # NFKC would also turn the footnote in `12²` into a digit.
    if any(unicodedata.category(character) == "No" for character in cell):
        return {}
    values = {}
    for decimal, pattern in _PATTERNS.items():
        if found := pattern.fullmatch(text):
            digits = text.replace(found["mark"], "") if found["mark"] else text
            values[decimal] = float(digits.replace(",", "."))
    return {decimal: value for decimal, value in values.items() if math.isfinite(value)}


def _proven_marks(all_readings: Iterable[dict[str, float]]) -> set[str]:
    return {mark for values in all_readings if len(values) == 1 for mark in values}


class NumberReader:
    """Reads the columns of one table. `1,234` and `1.234` are settled by the numbers around them."""

    def __init__(self, table: pd.DataFrame, decimal: str | None = None) -> None:
        self._table = table
        self._decimal = decimal
        self._separator = table.attrs.get("separator")

    def read(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values, NaN where a cell is no number; and which cells stay ambiguous (NaN as well)."""
        plain = self._read_plain(cells)
        if plain is not None:
            return plain, np.zeros(len(cells), dtype=bool)
        codes, distinct = pd.factorize(cells)
        # A percent sign is a unit only if the whole column has it: 0.4 beside 40% is not 0.4%.
        if all(cell.endswith("%") for cell in distinct if cell):
            distinct = [cell.removesuffix("%").rstrip() for cell in distinct]
        options = {cell: readings(cell) for cell in distinct}
        open_cells = [cell for cell, values in options.items() if len(set(values.values())) > 1]
        points = all("." in cell for cell in open_cells)
        mark = self._settle(cells, _proven_marks(options.values()), points) if open_cells else None
        values = np.array([_pick(options[cell], mark) for cell in distinct], dtype=float)
        ambiguous = np.isnan(values) & np.array([bool(options[cell]) for cell in distinct], dtype=bool)
        return values[codes], ambiguous[codes]

    def _read_plain(self, cells: np.ndarray) -> np.ndarray | None:
        """The quick way, for a column of digits and decimal points."""
        text = "\n".join(cells)
        if not _PLAIN.fullmatch(text):
            return None
        if "." in text and not _PROVEN_POINT.search(text):
            stored = any(isinstance(cell, _Stored) for cell in cells)
            if not stored and self._settle(cells, set(), points=True) != ".":
                return None
        try:
            values = np.where(cells == "", "nan", cells).astype(float)
        except ValueError:
            return None
        return np.where(np.isinf(values), np.nan, values)

    def _settle(self, cells: np.ndarray, column_marks: set[str], points: bool) -> str | None:
        """The decimal mark of the cells that could have either, or None if nothing shows it.

        `points` says that those cells are all like `1.234`, and none like `1,234`.
        """
        if len(column_marks) == 1:
            return next(iter(column_marks))
        if points and self._separator == "," and "," not in self._table_marks:
            return "."
        if self._decimal or column_marks:
            return self._decimal
        marks = self._table_marks
        if self._separator is None and marks == {"."}:
            marks = set()  # a workbook's true numbers say nothing of how its text was typed
        if len(marks) == 1:
            return next(iter(marks))
        # `1.545` beside `412` is more likely a count than the only value with decimals.
        if points and not marks and self._separator != ";" and not any(map(str.isdigit, cells)):
            return "."
        return None

    @cached_property
    def _table_marks(self) -> set[str]:
        top = self._table.iloc[: 1 + _EVIDENCE_CELLS // self._table.shape[1]]
        cells = dict.fromkeys(top.to_numpy().ravel())
        return _proven_marks(readings(cell) for cell in cells if "." in cell or "," in cell)


def _pick(values: dict[str, float], mark: str | None) -> float:
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    return values.get(mark or "", math.nan)
