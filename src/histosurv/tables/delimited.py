"""The cells of a CSV, TSV or text file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from io import BytesIO, TextIOWrapper
from itertools import chain, islice
from pathlib import Path

import chardet

from histosurv.errors import HistosurvError
from histosurv.tables.header import SEARCHED_ROWS, Row, count_wanted
from histosurv.tables.limits import MAX_BYTES, MAX_COLUMNS, check_limit, check_shape
from histosurv.tables.write import unescape

# In order of preference: a semicolon file with decimal commas also splits evenly at its commas.
SEPARATORS = "\t;,|"
# A table has too few words to tell more apart: each further code page gets chosen for some Western tables.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_ENCODINGS += ["gb18030", "cp932", "cp949"]
_SAMPLE_CHARACTERS = 200_000
_PADDING = " \t\r\n\x00\xa0\u200b\u202f\u3000\ufeff"


def trim(cell: str) -> str:
    return cell.strip(_PADDING)


def read_delimited(path: Path, wanted: Sequence[str]) -> tuple[list[Row], str]:
    """The rows, and the separator between their cells."""
    data = path.read_bytes()
    found = chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    try:
        with TextIOWrapper(BytesIO(data), found["encoding"] or "utf-8", newline="") as file:
            top = list(islice(file, SEARCHED_ROWS))
            longest = max(top, key=len, default="")
            check_limit(path, max(map(longest.count, SEPARATORS)), 2 * MAX_COLUMNS, "separators in a row")
            separator = _choose_separator(top, wanted)
            return _split(path, chain(top, file), separator), separator
    except UnicodeError:
        raise HistosurvError(
            f"{path} is no text, or in an encoding that cannot be told. Save it as 'CSV UTF-8' or as an "
            "Excel workbook (.xlsx)."
        ) from None


def _choose_separator(lines: list[str], wanted: Sequence[str]) -> str:
    if lines and (stated := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return stated[1]
    while len(lines) > 10 and sum(map(len, lines)) > _SAMPLE_CHARACTERS:
        lines = lines[: len(lines) // 2]

    def fit(separator: str) -> tuple[int, int]:
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:  # a wide row, taken as one cell, is over the csv module's limit
            return -1, 0
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(count_wanted(rows, wanted), default=0), max(widths.values(), default=0)

    return max(SEPARATORS, key=fit)


def _split(path: Path, lines: Iterable[str], separator: str) -> list[Row]:
    rows: list[Row] = []
    width = 0
    try:
        # Strict, or a quotation mark left open would swallow the patients below it.
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            width = max(width, len(cells))
            check_shape(path, len(rows) + 1, width)
            row = [cell.strip(_PADDING) for cell in cells]
            rows.append([unescape(cell) for cell in row] if "'" in "".join(row) else row)
    except csv.Error as error:
        raise HistosurvError(
            f"{path}, row {len(rows) + 1}: a quotation mark is not closed where its cell ends, or the "
            f"cell is too long ({error}). Mend that row, or save the table again from a spreadsheet."
        ) from None
    return rows
