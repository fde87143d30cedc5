"""Writing tables so that a spreadsheet shows users' text and never runs it."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

# Apostrophes before a formula are escaped too, so that reading undoes exactly what writing did.
_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?")


def escape(cell: Any) -> Any:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write the columns, without the index. Text that would be a formula gets a leading apostrophe."""
    safe = table.rename(columns=escape)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            cells = [escape(cell) for cell in table.iloc[:, position]]
            safe.isetitem(position, pd.Series(cells, index=table.index, dtype=object))
    text = safe.to_csv(index=False, lineterminator="\r\n")
    # Excel needs the byte-order mark to show `µ` or `ä`; plain ASCII spares other readers from it.
    path.write_text(text, encoding="ascii" if text.isascii() else "utf-8-sig", newline="")


def write_table(table: pd.DataFrame, stem: Path) -> None:
    """Write `stem.parquet` for programs and `stem.csv` for people."""
    table.to_parquet(stem.with_name(f"{stem.name}.parquet"), index=False)
    write_csv(table, stem.with_name(f"{stem.name}.csv"))
