"""Telling the header from the titles, comments and second headers around it."""

import re
from collections.abc import Sequence

from histosurv.tables.names import name_key

Row = list[str]

SEARCHED_ROWS = 200
TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average|median):?")


def filled(row: Row) -> int:
    return len(row) - row.count("")


def count_wanted(rows: Sequence[Row], wanted: Sequence[str]) -> list[int]:
    """For each of the top rows, how many of the wanted names it holds."""
    keys = {name_key(name) for name in wanted}
    return [len(keys.intersection(map(name_key, row))) if keys else 0 for row in rows[:SEARCHED_ROWS]]


def find_header(rows: Sequence[Row], wanted: Sequence[str]) -> int:
    """The position of the row with the most wanted names; failing that, of the first full row."""
    top = rows[:SEARCHED_ROWS]
    hits = count_wanted(top, wanted)
    plain = [position for position, row in enumerate(top) if filled(row) and not row[0].startswith("#")]
    # cBioPortal repeats some names in its `#` rows, so those are the header only as a last resort.
    for candidates in (plain, range(len(top))):
        if any(hits[position] for position in candidates):
            return max(candidates, key=lambda position: (hits[position], _names_in(top[position])))
    widest = max((filled(top[position]) for position in plain), default=0)
    # A header may leave its first cell empty, above row numbers.
    full = (
        position for position in plain if filled(top[position]) + (top[position][0] == "") >= 0.8 * widest
    )
    return next(full, next(position for position, row in enumerate(rows) if filled(row)))


def _names_in(row: Row) -> int:
    """Breaks a tie between the header and a title or a group name that repeats one wanted name."""
    return min(filled(row), 3)


def is_data(row: Row, header: Row, key_column: int) -> bool:
    """False for empty rows, comments, repeated headers and the extra header rows of TCGA's biotab files."""
    if not any(row) or row[0] == "```":
        return False
    if re.match(r"#(?!\d)", row[0]) and (len(row) < len(header) or filled(row) == 1 < filled(header)):
        return False
    key = row[key_column] if key_column < len(row) else ""
    if key and key == header[key_column]:
        # One value may well equal its column's name; two in a row make a header.
        return sum(cell == name != "" for cell, name in zip(row, header, strict=False)) < 2
    return not key.startswith("CDE_ID:")
