"""Telling a grid map's positions from the headings, titles and legends around them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from histosurv.errors import HistosurvError
from histosurv.tables.names import fold

_HEADING = re.compile(r"(?:(?:row|col|column|zeile|reihe|spalte)[ _.]*|[rc](?=\d))?([a-z]{1,2}|\d{1,3})")
_ASIDE = re.compile(r"(total|sum|count|summe|gesamt|remarks?|notes?|comments?|bemerkung(en)?):?")


@dataclass(frozen=True)
class Axis:
    """The sheet's rows, or its columns."""

    lines: list[int]
    """Those that hold positions or are left empty between them."""
    names: list[str]
    """The heading of each, or ""."""
    breaks: set[int]
    """The places in `lines` before which a title or a repeated heading stood."""


def ordinal(cell: str) -> int | None:
    """3 for `3`, `C` or `Row 3`."""
    found = _HEADING.fullmatch(fold(cell))
    if not found:
        return None
    if found[1].isdecimal():
        return int(found[1])
    return sum((ord(letter) - 96) * 26**power for power, letter in enumerate(reversed(found[1])))


def letters(number: int) -> str:
    return (letters((number - 1) // 26) if number > 26 else "") + chr(65 + (number - 1) % 26)


def is_aside(cell: str) -> bool:
    """Whether the cell heads a row or column of sums or remarks."""
    return bool(_ASIDE.fullmatch(fold(cell)))


def without_decimals(cells: np.ndarray) -> np.ndarray:
    """Programs write 12 as 12.0 in a column with gaps. Beside an id such as 12.1, it is an id too."""
    decimals = [cell for cell in cells.ravel() if re.fullmatch(r"\d+[.,]\d+", cell)]
    whole = {cell: cell[:-2] for cell in decimals if re.search(r"[.,]0$", cell)}
    if len(whole) < len(set(decimals)):
        return cells
    return np.vectorize(lambda cell: whole.get(cell, cell), [object])(cells)


def split_grid(cells: np.ndarray, is_word: Callable[[str], bool]) -> tuple[Axis, Axis]:
    """The rows and columns that make the grid. `is_word` knows the cells that are positions but no ids."""
    cells = _without_asides(_counted_from_one(cells))
    top, left = _corner(cells)
    if top is None:
        top, left = _lone_heading(cells, "row"), _lone_heading(cells.T, "column")
        if top is None and left is not None:
            top = _mistyped_heading(cells, left)
    body = cells.copy()
    heading_rows, heading_columns = _repeats(cells, top, left), _repeats(cells.T, left, top)
    body[heading_rows] = body[:, heading_columns] = ""
    rows = _axis(body, heading_rows, None if left is None else cells[:, left], is_word)
    body[np.setdiff1d(np.arange(len(body)), rows.lines)] = ""
    return rows, _axis(body.T, heading_columns, None if top is None else cells[top], is_word)


def _counted_from_one(cells: np.ndarray) -> np.ndarray:
    """A program may number both the rows and the columns from 0."""
    cells = cells.copy()
    headings = cells[0, 1:], cells[1:, 0]
    if not cells[0, 0] and all(list(line) == list(map(str, range(len(line)))) for line in headings):
        for line in headings:
            line[:] = [str(number + 1) for number in range(len(line))]
    return cells


def _without_asides(cells: np.ndarray) -> np.ndarray:
    rows, columns = (
        [is_aside(next(filter(None, line), "")) and not _counts(_short(line)) for line in lines]
        for lines in (cells, cells.T)
    )
    return np.where(np.logical_or.outer(rows, columns), "", cells)


def _mistyped_heading(cells: np.ndarray, left: int) -> int | None:
    """The row above the first that has a heading, if at least half of it still counts the columns."""
    top = next(number for number, cell in enumerate(cells[:, left]) if ordinal(cell)) - 1
    right = [ordinal(cell) == place for place, cell in enumerate(cells[top, left + 1 :], 1) if cell]
    return top if top >= 0 and sum(right) >= max(len(right) / 2, 2) else None


def _counts(line: np.ndarray) -> bool:
    """Whether the cells count up from 1 or A, or down to it, starting again for each block or not."""
    values = [ordinal(cell) or 0 for cell in line if cell]
    if len(values) < 2 or not all(values):
        return False
    # Lettering often leaves out I and O, and numbering the gap between two blocks.
    return any(
        run[:2] == [1, 2] and all(after - before in (1, 2) or after == 1 for before, after in pairwise(run))
        for run in (values, values[::-1])
    )


def _corner(cells: np.ndarray) -> tuple[int, int] | tuple[None, None]:
    """Where a row and a column of headings meet."""
    for top, left in np.ndindex(min(len(cells), 30), min(cells.shape[1], 10)):
        across, down = cells[top, left + 1 :], cells[top + 1 :, left]
        corner = str(cells[top, left])
        headed = all(
            _counts(line) or (ordinal(corner) is None and _counts_on(line))
            for line in map(_short, (across, down))
        )
        if headed and not _is_first(corner, across):
            return top, left
    return None, None


def _counts_on(line: np.ndarray) -> bool:
    """Whether the cells count up from anywhere, as those of a block's second half do."""
    values = [ordinal(cell) or 0 for cell in line if cell]
    steps = np.diff(values)
    return len(values) > 2 and all(values) and set(steps) <= {1, 2} and bool(np.mean(steps == 1) >= 0.5)


def _short(line: np.ndarray) -> np.ndarray:
    """Without the titles and notes that stand in line with headings, if these are few."""
    kept = np.array([cell if ordinal(cell) else "" for cell in line], dtype=object)
    return kept if np.count_nonzero(kept) > 0.6 * np.count_nonzero(line) else line


def _is_first(corner: str, across: np.ndarray) -> bool:
    return ordinal(corner) is not None and _counts(np.array([corner, *across], dtype=object))


def _lone_heading(cells: np.ndarray, what: str) -> int | None:
    """The first full line, if it counts and the other cells do not go on counting."""
    filled = np.count_nonzero(cells, axis=1)
    first = int(np.argmax(filled > filled.max() / 2))
    line = cells[first]
    if not _counts(line) or any(cell.startswith("0") for cell in line):
        return None
    form = {_form(cell) for cell in line if cell}
    rest = [cell for other in cells[first + 1 :] if any(other != line) for cell in other if cell]
    alike = {ordinal(cell) for cell in rest if _form(cell) in form and not cell.startswith("0")} - {None}
    if not alike:
        return first
    if max(ordinal(cell) or 0 for cell in line) + 1 in alike:
        return None
    raise HistosurvError(
        f"its first {what} counts 1, 2, 3 or A, B, C, which may be headings or patients. Give the grid "
        "headings both above and to its left."
    )


def _repeats(cells: np.ndarray, first: int | None, across: int | None) -> list[int]:
    """The line of headings, all before it, and its copies over later blocks."""
    if first is None:
        return []
    headed = np.array([ordinal(cell) is not None for cell in cells[first]])
    copies = [
        number
        for number, line in enumerate(cells[first + 1 :], first + 1)
        if np.count_nonzero(line[headed]) > 1
        and all((line == cells[first])[headed & (line != "")])
        and (across is None or ordinal(line[across]) is None)
    ]
    return [*range(first + 1), *copies]


def _form(cell: str) -> str:
    text = fold(cell)
    return "a" if len(text) == 1 and text.isalpha() else re.sub(r"\d+", "0", text)


def _axis(
    body: np.ndarray, dropped: list[int], headings: np.ndarray | None, is_word: Callable[[str], bool]
) -> Axis:
    """A short line without a heading is a title or a note, unless it holds something like the other ids."""
    names = [cell if ordinal(cell) else "" for cell in ([""] * len(body) if headings is None else headings)]
    filled = np.count_nonzero(body, axis=1)
    sure = [bool(name) or count > filled.max() / 2 for name, count in zip(names, filled, strict=True)]
    forms = {_form(cell) for cell in body[sure].ravel() if cell}
    kept = [
        number
        for number, line in enumerate(body)
        if number not in dropped and (sure[number] or not any(line) or _holds_positions(line, forms, is_word))
    ]
    used = [number for number in kept if filled[number] or names[number]]
    lines = [number for number in kept if used and used[0] <= number <= used[-1]]
    breaks = {place for place, (before, after) in enumerate(pairwise(lines), 1) if after > before + 1}
    return Axis(lines, [names[number] for number in lines], breaks)


def _holds_positions(line: np.ndarray, forms: set[str], is_word: Callable[[str], bool]) -> bool:
    cells = [cell for cell in line if cell]
    return any(_form(cell) in forms and not is_word(cell) for cell in cells) or all(map(is_word, cells))
