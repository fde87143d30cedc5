"""Numbers with a decimal point or a decimal comma, and with marks between thousands."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

_EVIDENCE_ROWS = 200
_PLAIN = re.compile(r"[0-9.eE+\-]*")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?P<mark>[{thousands} '’])\d{{3}}(?:(?P=mark)\d{{3}})*"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark with which it is a finite number."""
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
        mark = self._settle(open_cells, options) if open_cells else "."
        values = np.array([_pick(options[cell], mark) for cell in distinct], dtype=float)
        ambiguous = np.isnan(values) & np.array([bool(options[cell]) for cell in distinct], dtype=bool)
        return values[codes], ambiguous[codes]

    def _read_plain(self, cells: np.ndarray) -> np.ndarray | None:
        """The quick way, for a column of digits and decimal points that can be nothing else."""
        text = "".join(cells)
        if not _PLAIN.fullmatch(text):
            return None
        in_doubt = "." in text and (self._decimal == "," or self._separator not in (",", None))
        if in_doubt and not any(list(readings(cell)) == ["."] for cell in cells if "." in cell):
            return None
        try:
            values = np.where(cells == "", "nan", cells).astype(float)
        except ValueError:
            return None
        return np.where(np.isinf(values), np.nan, values)

    def _settle(self, open_cells: list[str], options: dict[str, dict[str, float]]) -> str | None:
        """The decimal mark of the cells that could have either, or None if nothing shows it."""
        if self._decimal:
            return self._decimal
        points = all("." in cell for cell in open_cells)
        marks = _proven_marks(options.values()) or self._table_marks
        if self._separator is None and any("." in cell for cell in open_cells) and "," in marks:
            return None  # a workbook's true numbers have a point, whatever was typed as text beside them
        if len(marks) == 1:
            return next(iter(marks))
        beside_whole_numbers = any(cell.isdigit() and len(cell) > 1 for cell in options)
        if points and not marks and self._separator != ";" and not beside_whole_numbers:
            return "."
        return None

    @cached_property
    def _table_marks(self) -> set[str]:
        cells = set(self._table.iloc[:_EVIDENCE_ROWS].to_numpy().ravel())
        return _proven_marks(readings(cell) for cell in cells if "." in cell or "," in cell)


def _pick(values: dict[str, float], mark: str | None) -> float:
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    return values.get(mark or "", math.nan)
