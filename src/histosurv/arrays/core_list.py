"""A microarray's map written as a list of cores, by hand or by QuPath."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from histosurv.arrays.headings import is_aside, ordinal
from histosurv.errors import HistosurvError
from histosurv.tables.header import Row
from histosurv.tables.names import fold
from histosurv.tables.numbers import NumberReader
from histosurv.tables.problems import Problems, name_rows, quote, quote_all
from histosurv.tables.read import read_table

MAX_SIDE = 200
NO_PATIENT = "core without a patient"
# Spelled as `column_key` gives them, the likeliest first. From `missing` on they are QuPath's.
COLUMNS = {
    "patient": ("patientid", "patient", "caseid", "case", "uniqueid"),
    "row": ("row",),
    "column": ("column", "col"),
    "core": ("position", "core", "coreid", "corename", "tmacore", "label", "name"),
    "missing": ("missing", "missingcore"),
    "present": ("present",),
    "kind": ("objecttype",),
    "image": ("image",),
    "x": ("centroidxμm", "centroidxpx", "x"),
    "y": ("centroidyμm", "centroidypx", "y"),
}
_LABEL = re.compile(r"([a-z]{1,2}|\d+(?!\d))[ _-]*(\d+|(?<![a-z])[a-z]{1,2})")


class CoreList(NamedTuple):
    patients: dict[tuple[int, int], str]
    """By row and column."""
    lettered: list[bool]
    """Whether the rows are named by letters, and whether the columns are."""
    sure_of_rows: bool


def column_key(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name))


def list_columns(row: Row) -> dict[str, str] | None:
    """The names that this row gives to a list's columns, if it is the header of one."""
    cells = {column_key(cell): cell for cell in row}
    found = {
        role: next(cells[name] for name in names if name in cells)
        for role, names in COLUMNS.items()
        if any(name in cells for name in names)
    }
    labelled = "core" in found and ("patient" in found or _from_qupath(found))
    return found if labelled or {"row", "column"} <= found.keys() else None


def _from_qupath(names: dict[str, str]) -> bool:
    named = column_key(names["core"]) in ("name", "corename", "tmacore")
    return named and not names.keys().isdisjoint({"missing", "present", "kind", "image"})


def read_list(path: Path, sheet: str | None, names: dict[str, str]) -> CoreList:
    """`sheet` also names the image, in a table of several."""
    if "patient" not in names:
        raise HistosurvError(
            f"{path} lists positions, but has no column `patient_id`. Name one so, or in QuPath give each "
            "core its Case ID."
        )
    place = ["row", "column"] if {"row", "column"} <= names.keys() else ["core"]
    wanted = {role: names[role] for role in (*place, *names)}
    table = read_table(path, sheet=sheet, wanted=list(wanted.values()))
    table = _own_cores(path, table[list(wanted.values())].set_axis(list(wanted), axis=1), sheet)
    parts = pd.DataFrame(map(_parts, table[place].to_numpy()), table.index, ["row", "column"])
    # A row of units, sums or remarks has neither a position nor a patient.
    unplaced = parts.map(ordinal).isna().any(axis=1)
    aside = unplaced & (table["patient"].isin(["", "-"]) | table.map(is_aside).any(axis=1))
    table, parts = table[~aside], parts[~aside]
    rows_first = len(place) == 2 or (_rows_first(table, parts) if _from_qupath(names) else None)
    if rows_first is False:
        parts[["row", "column"]] = parts[["column", "row"]].to_numpy()
    problems, listed = Problems(), dict[tuple[int, int], list[int]]()
    for number, texts in zip(table.index, parts.to_numpy(), strict=True):
        row, column = map(ordinal, texts)
        if row is not None and column is not None and max(row, column) <= MAX_SIDE:
            listed.setdefault((row, column), []).append(number)
        else:
            problems.add(
                f"{path.name}, row {number}: {quote(' '.join(table.loc[number, place]))} is no position. "
                f"Write a row and a column as letters or numbers up to {MAX_SIDE}, or a core as B3."
            )
    for numbers in listed.values():
        if table.loc[numbers, "patient"].nunique() > 1:
            problems.add(
                f"{path.name}, {name_rows(numbers)}: one position has several patients. Give each array a "
                "map of its own. Draw several blocks as a grid, or number on, skipping one at each gap."
            )
    problems.raise_any()
    patients = table["patient"].mask((table["patient"] == "") & _present(table), NO_PATIENT)
    return CoreList(
        {position: patients[numbers[0]] for position, numbers in listed.items()},
        [not any(text[-1].isdecimal() for text in parts[axis]) for axis in parts],
        rows_first is not None,
    )


def _own_cores(path: Path, table: pd.DataFrame, image: str | None) -> pd.DataFrame:
    """QuPath can export other objects, and a whole project's images, in one table."""
    if "kind" in table:
        table = table[~table["kind"].map(fold).isin(["annotation", "detection", "cell", "tile"])]
    if "image" not in table or "core" not in table or table["image"].nunique() < 2:
        return table
    if image and (own := table["image"].map(fold) == fold(image)).any():
        return table[own]
    if (table.groupby("core")["patient"].nunique() > 1).any():
        raise HistosurvError(
            f"{path} holds the cores of several arrays ({quote_all(table['image'].unique(), 5)}). Name this "
            "one's image in `tma_sheet` or --sheet."
        )
    return table.drop_duplicates("core")


def _present(table: pd.DataFrame) -> pd.Series | bool:
    """Where QuPath saw a core."""
    for column, word in (("present", "true"), ("missing", "false")):
        if column in table:
            return table[column].map(fold) == word
    return False


def _parts(cells: np.ndarray) -> list[str]:
    if len(cells) == 2:
        return [re.sub(r"[.,]0+$", "", cell) for cell in cells]
    found = _LABEL.fullmatch(re.sub("[‐-―]", "-", fold(cells[0])))
    return list(found.groups()) if found else ["", ""]


def _rows_first(table: pd.DataFrame, parts: pd.DataFrame) -> bool | None:
    """Whether a QuPath label starts with its row, which is the user's choice there. None if nothing tells."""
    first, second = parts["row"], parts["column"]
    if {"x", "y"} <= set(table):
        reader = NumberReader(table)
        xy = pd.DataFrame({axis: reader.read(table[axis].to_numpy(object))[0] for axis in "xy"}, table.index)
        across, down = xy.groupby(first).std().median()
        if (xy.nunique() > 1).all() and max(across, down) > 3 * min(across, down):
            return bool(across > down)
    # Unless it was sorted since, the table runs row by row, so that each row's cores stand together.
    together = [(part != part.shift()).sum() == part.nunique() for part in (first, second)]
    return bool(together[0]) if together[0] != together[1] else None
