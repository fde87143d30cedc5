"""The largest table that is read. Cells are held as text, at about 80 bytes each."""

from pathlib import Path

from histosurv.errors import HistosurvError

MAX_BYTES = 500_000_000
MAX_UNPACKED_BYTES = 1_500_000_000
MAX_ROWS = 1_100_000
MAX_COLUMNS = 20_000
MAX_CELLS = 25_000_000


def check_limit(path: Path, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise HistosurvError(
            f"{path}: the table is over the limit of {limit:,} {unit}. "
            "Save a copy with only the rows and columns that you need."
        )


def check_shape(path: Path, rows: int, columns: int) -> None:
    check_limit(path, rows, MAX_ROWS, "rows")
    check_limit(path, columns, MAX_COLUMNS, "columns")
    check_limit(path, rows * columns, MAX_CELLS, "cells")
