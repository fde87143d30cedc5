"""Reading a microarray's map, drawn as a grid or written as a list."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from histosurv.arrays.core_list import (
    COLUMNS,
    MAX_SIDE,
    NO_PATIENT,
    CoreList,
    column_key,
    list_columns,
    read_list,
)
from histosurv.arrays.headings import letters, ordinal, split_grid, without_decimals
from histosurv.errors import HistosurvError
from histosurv.tables.header import SEARCHED_ROWS, Row
from histosurv.tables.limits import check_limit
from histosurv.tables.missing import is_spreadsheet_error
from histosurv.tables.names import fold
from histosurv.tables.problems import quote
from histosurv.tables.read import read_rows

_BLANK = re.compile(r"[-–—./_ ]*|[(\[]?(blank|empty|gap|spacer?|no core|leer)[)\]]?")
# An `x` or `NA` is a marker core in one laboratory and an empty place in the next. As a control, it
# belongs to no patient and is no evidence against any orientation.
_CONTROL = re.compile(
    r"(.*[\W_])?(controls?|ctrl|ctl|kontrolle|marker|orientation)([\W\d_].*)?|x+|\?+|na|n/a|nan|none"
    rf"|missing|lost|{NO_PATIENT}"
    r"|(normal )?(liver|tonsil|placenta|kidney|spleen|appendix|muscle|testis|lymph node|brain|skin|lung"
    r"|colon|pancreas|thyroid|prostate|heart|breast|stomach|leber|tonsille|plazenta|niere|milz)"
)
_HEADER_WORDS = {
    *("id", "sample", "sampleid", "true", "false"),
    *(name for role in ("patient", "row", "column", "core") for name in COLUMNS[role]),
}
_SKIPPED_LETTERS = {"I", "O"}


@dataclass(frozen=True)
class CoreMap:
    positions: pd.DataFrame
    """core, block, row, column, patient_id ("" for a control) and note, for each position in use."""
    row_gaps: frozenset[int]
    """The rows before which the map shows a gap."""
    column_gaps: frozenset[int]
    sure_of_gaps: bool = True
    """False if a gap may be only a letter that the labels skip."""
    sure_of_rows: bool = True
    """False for labels alone: the letter of B3 is the row in one laboratory, and the column in the next."""


def read_map(path: Path, sheet: str | None = None) -> CoreMap:
    try:
        rows, _ = read_rows(path, sheet or None, ())
    except HistosurvError as error:
        raise HistosurvError(str(error).replace("the setting `sheet`", "`tma_sheet` or --sheet")) from None
    columns = next(filter(None, map(list_columns, rows[:SEARCHED_ROWS])), None)
    core_map = (
        _from_list(path, read_list(path, sheet or None, columns)) if columns else _from_grid(path, rows)
    )
    for cell in core_map.positions["patient_id"]:
        if not fold(cell).isprintable():
            raise HistosurvError(f"{path}: the id {quote(cell)} holds an invisible character; retype it.")
        if column_key(cell) in _HEADER_WORDS:
            raise HistosurvError(
                f"{path} has {quote(cell)} where a patient should be. If it is a list, name its columns "
                "`row`, `column` and `patient_id`."
            )
    return core_map


def _from_list(path: Path, listed: CoreList) -> CoreMap:
    """The list as a grid. If it has letters, its cores keep the labels by which the user knows them."""
    patients, lettered, sure_of_rows = listed
    patients = dict(zip(patients, without_decimals(np.array([*patients.values()], object)), strict=True))
    # A program may count from 0.
    start, end = np.min([(1, 1), *patients], axis=0), np.max([(1, 1), *patients], axis=0) + 1
    cells = np.full(end - start, "", dtype=object)
    for position, patient in patients.items():
        cells[tuple(position - start)] = patient
    down, across = (
        [letters(line) if by_letter else str(line) * any(lettered) for line in range(first, stop)]
        for by_letter, first, stop in zip(lettered, start, end, strict=True)
    )
    core_map = _assemble(path, cells, down, across, (set(), set()))
    in_gaps = {down[row - 2] for row in core_map.row_gaps}
    in_gaps |= {across[column - 2] for column in core_map.column_gaps}
    return replace(core_map, sure_of_gaps=not in_gaps & _SKIPPED_LETTERS, sure_of_rows=sure_of_rows)


def _from_grid(path: Path, rows: list[Row]) -> CoreMap:
    height = max((number for number, row in enumerate(rows, 1) if any(row)), default=1)
    width = max((number for row in rows for number, cell in enumerate(row, 1) if cell), default=1)
    check_limit(path, max(height, width), MAX_SIDE, "rows or columns for a map drawn as a grid")
    cells = np.full((height, width), "", dtype=object)
    for line, row in zip(cells, rows, strict=False):
        line[: len(row)] = row[:width]
    cells = without_decimals(cells)
    try:
        down, across = split_grid(cells, lambda cell: _is_blank(cell) or _is_control(cell))
    except HistosurvError as error:
        raise HistosurvError(f"{path}: {error}") from None
    grid = cells[np.ix_(down.lines, across.lines)]
    return _assemble(path, grid, down.names, across.names, (down.breaks, across.breaks))


def _is_blank(cell: str) -> bool:
    return bool(_BLANK.fullmatch(fold(cell)))


def _is_control(cell: str) -> bool:
    return bool(_CONTROL.fullmatch(fold(cell))) or is_spreadsheet_error(cell)


def _assemble(
    path: Path, cells: np.ndarray, down: list[str], across: list[str], breaks: tuple[set[int], set[int]]
) -> CoreMap:
    used = [
        (row, column) for row, column in np.ndindex(cells.shape) if not _is_blank(str(cells[row, column]))
    ]
    texts = [str(cells[position]) for position in used]
    if all(map(_is_control, texts)):
        raise HistosurvError(f"{path} names no patient. Write each core's patient id in its place.")
    rows, columns = np.transpose(used)
    row_gaps, column_gaps = _gaps(rows, breaks[0]), _gaps(columns, breaks[1])
    blocks = number_blocks(
        np.searchsorted(row_gaps, rows, "right"), np.searchsorted(column_gaps, columns, "right")
    )
    positions = pd.DataFrame(
        {
            "core": _labels(used, blocks, down, across),
            "block": blocks,
            "row": rows + 1,
            "column": columns + 1,
            "patient_id": ["" if _is_control(text) else text for text in texts],
            "note": [text if _is_control(text) else "" for text in texts],
        }
    )
    return CoreMap(
        positions, frozenset(gap + 1 for gap in row_gaps), frozenset(gap + 1 for gap in column_gaps)
    )


def _gaps(lines: np.ndarray, breaks: set[int]) -> list[int]:
    used = np.unique(lines).tolist()
    return [line for line in used[1:] if line - 1 not in used or line in breaks]


def number_blocks(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """From 1, in reading order, given the number of gaps above and to the left of each position."""
    return np.unique(np.column_stack([down, across]), axis=0, return_inverse=True)[1].ravel() + 1


def _labels(used: list[tuple[int, int]], blocks: np.ndarray, down: list[str], across: list[str]) -> list[str]:
    """The map's own headings where they tell all positions apart, with the block if need be."""
    if all(down[row] and across[column] for row, column in used):
        own = [_label(down[row], across[column]) for row, column in used]
        for labels in (own, [f"{block}:{label}" for block, label in zip(blocks, own, strict=True)]):
            if len(set(labels)) == len(labels):
                return labels
    return [f"{letters(row + 1)}{column + 1}" for row, column in used]


def _label(row: str, column: str) -> str:
    down, across = ordinal(row) or 0, ordinal(column) or 0
    if row[-1].isdecimal() and not column[-1].isdecimal():
        down, across = across, down
    return f"{letters(down)}{across}"
