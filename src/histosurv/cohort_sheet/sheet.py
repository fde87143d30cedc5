"""Reading `slides.csv`. No slide file is touched, so that planning stays quick on a slow mount."""

import os
import re
import unicodedata
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from histosurv.arrays.orientation import CHOICES, orientation_name
from histosurv.cohort_sheet.row import SlideRow, stain_key
from histosurv.errors import HistosurvError
from histosurv.tables.header import TOTAL
from histosurv.tables.missing import is_spreadsheet_error, why_no_id
from histosurv.tables.names import fold, name_key, suggest, tidy
from histosurv.tables.numbers import readings
from histosurv.tables.problems import Problems, name_rows, quote
from histosurv.tables.read import read_table

REQUIRED = ("slide_id", "patient_id", "path")
OPTIONAL = ("include", "stain", "mpp", "specimen", "preparation", "annotations", "training_labels")
_MICROARRAY = ("tma_map", "tma_sheet", "tma_orientation", "tma_edits")
_FILES = ("annotations", "training_labels", "tma_map", "tma_edits")
_KNOWN = (*REQUIRED, *OPTIONAL, *_MICROARRAY)
_OTHER_NAMES = {"exclude": "include", "excluded": "include", "staining": "stain", "microns per pixel": "mpp"}

# File systems allow 255 bytes; the rest is room for the suffixes of logs and unfinished folders.
MAX_ID_BYTES = 200
MPP_RANGE = (0.05, 20.0)

_EMPTY = {"", "na", "n/a", "nan", "-", "#n/a"}
_INCLUDE = dict.fromkeys(("", "yes", "y", "true", "1", "1.0", "ja", "wahr", "oui", "vrai"), True)
_INCLUDE |= dict.fromkeys(("no", "n", "false", "0", "0.0", "nein", "falsch", "non", "faux"), False)


def read_sheet(path: Path) -> list[SlideRow]:
    """The included slides, with absolute paths. One error lists every problem."""
    table = read_table(path, wanted=_KNOWN)
    problems = Problems()
    _check_header(path, table, problems)
    if any(name not in table for name in _required(table)):
        problems.raise_any()
    folder = path.absolute().parent
    columns = {name: table[name].to_numpy() if name in table else np.full(len(table), "") for name in _KNOWN}
    slides: dict[int, SlideRow] = {}
    stains: dict[str, str] = {}
    for position, number in enumerate(table.index):
        cells = {name: str(column[position]) for name, column in columns.items()}
        if _is_no_slide(cells):
            continue
        if faults := _faults(cells):
            problems.add(f"{path.name}, row {number}: {' '.join(faults)}")
        elif _include(cells["include"]):
            slides[number] = _slide(cells, folder, stains)
    _check_distinct(path, slides, problems)
    problems.raise_any()
    if not slides:
        raise HistosurvError(f"{path.name} includes no slide. Add a row, or set `include` to yes in one.")
    return list(slides.values())


def id_fault(slide_id: str) -> str | None:
    """Why this id cannot be the name of a folder, if it cannot."""
    if not slide_id:
        return "is empty"
    if slide_id[0] in ".#" or slide_id.endswith("."):
        return "starts with '.' or '#', or ends with '.'"
    if any(character in "/\\" or unicodedata.category(character)[0] == "C" for character in slide_id):
        return "holds a slash or an invisible character"
    if len(slide_id.encode()) > MAX_ID_BYTES:
        return f"is longer than {MAX_ID_BYTES} bytes"
    return None


def _required(table: pd.DataFrame) -> list[str]:
    return [name for name in REQUIRED if name != "patient_id" or "tma_map" not in table]


def _check_header(path: Path, table: pd.DataFrame, problems: Problems) -> None:
    for name in _required(table):
        if name not in table:
            problems.add(f"{path.name} has no column `{name}`. {suggest(name, table.columns)}")
    # A misspelt `include` or `mpp` would otherwise be ignored without a word.
    absent = [name for name in (*OPTIONAL, *_MICROARRAY) if name not in table]
    for name in table.columns.difference(_KNOWN):
        key = re.sub(r" ?[(\[].*", "", name_key(name))
        near = [_OTHER_NAMES[key]] if key in _OTHER_NAMES else get_close_matches(key, absent, n=1, cutoff=0.8)
        if near and near[0] in absent:
            problems.add(
                f"{path.name}: the column {quote(name)} would be ignored. If it is meant as `{near[0]}`, "
                "name and fill it so; if it is your own, give it a less similar name."
            )


def _is_no_slide(cells: dict[str, str]) -> bool:
    """A row of units or totals, or one into which only `include` or `stain` was filled down."""
    named = cells["slide_id"] and not TOTAL.fullmatch(fold(cells["slide_id"]))
    return not named and not any(cells[name] for name in ("patient_id", "path", *_FILES))


def _include(cell: str) -> bool | None:
    return _INCLUDE.get(fold(cell).removesuffix("."))


def _optional(cell: str) -> str:
    return "" if cell.lower() in _EMPTY else cell


def _mpp(cell: str) -> float | None:
    # The range leaves one reading of `1,008`.
    return next((value for value in readings(cell).values() if MPP_RANGE[0] <= value <= MPP_RANGE[1]), None)


def _faults(cells: dict[str, str]) -> list[str]:
    included = _include(cells["include"])
    if included is None:
        return [f"`include` is {quote(cells['include'])}; write yes or no."]
    if not included:
        return []
    needed = [name for name in REQUIRED if name != "patient_id" or not _optional(cells["tma_map"])]
    faults = [f"`{name}` is empty; fill it in." for name in needed if not cells[name]]
    faults += _stand_in_faults(cells, needed)
    faults += _microarray_faults(cells)
    if cells["slide_id"] and (fault := id_fault(cells["slide_id"])):
        faults.append(
            f"`slide_id` {quote(cells['slide_id'])} {fault}, but it becomes a folder name; change it, "
            "or set `include` to no."
        )
    if not fold(cells["patient_id"]).isprintable():
        faults.append(f"`patient_id` {quote(cells['patient_id'])} holds an invisible character; retype it.")
    if _optional(cells["mpp"]) and _mpp(cells["mpp"]) is None:
        faults.append(
            f"`mpp` is {quote(cells['mpp'])}; write the micrometres per pixel, from {MPP_RANGE[0]:g} to "
            f"{MPP_RANGE[1]:g} (about 0.25 at 40×, 0.5 at 20×)."
        )
    for name in ("path", *_FILES):
        if re.search(r"^[A-Za-z]:[\\/]|^\\\\|^\w+://|[\x00\r\n]", cells[name]):
            faults.append(
                f"`{name}` {quote(cells[name])} is no path on this machine; write where it is mounted."
            )
    return faults


def _stand_in_faults(cells: dict[str, str], needed: list[str]) -> list[str]:
    """What a failed look-up or an export has left in place of a value."""
    # An optional `#N/A` is a look-up that found nothing, and so is empty.
    given = [name for name in cells if name != "mpp" and (name in needed or _optional(cells[name]))]
    why = {name: "a spreadsheet's error" for name in given if is_spreadsheet_error(cells[name])}
    # `init` makes `unknown.svs` a patient of its own, whom no other slide can share.
    if "patient_id" in needed and cells["patient_id"] != cells["slide_id"]:
        why["patient_id"] = why_no_id(cells["patient_id"]) or ""
    return [f"`{name}` {quote(cells[name])} is {why[name]}; fill it in." for name in why if why[name]]


def _microarray_faults(cells: dict[str, str]) -> list[str]:
    if not _optional(cells["tma_map"]):
        given = [name for name in _MICROARRAY if _optional(cells[name])]
        return [f"`{name}` is for microarrays; fill in `tma_map`, or empty it." for name in given]
    faults = []
    # `init` makes each slide a patient of its own, and that id means nothing once there is a map.
    if _optional(cells["patient_id"]) not in ("", cells["slide_id"]):
        faults.append("a microarray's patients are those of its `tma_map`; empty `patient_id`.")
    if _optional(cells["tma_orientation"]) and not orientation_name(cells["tma_orientation"]):
        faults.append(f"`tma_orientation` is {quote(cells['tma_orientation'])}. {CHOICES}")
    return faults


def _slide(cells: dict[str, str], folder: Path, stains: dict[str, str]) -> SlideRow:
    """`stains` holds the first spelling of each stain, which the later rows take."""
    stain = tidy(_optional(cells["stain"]))
    files = {name: _locate(cells[name], folder) for name in _FILES if _optional(cells[name])}
    if stain_key(stain) == "he":
        stain = "HE"
    return SlideRow(
        slide_id=cells["slide_id"],
        patient_id="" if "tma_map" in files else cells["patient_id"],
        path=_locate(cells["path"], folder),
        stain=stains.setdefault(stain_key(stain), stain),
        mpp=_mpp(cells["mpp"]) if cells["mpp"] else None,
        specimen=tidy(_optional(cells["specimen"])).removesuffix("."),
        preparation=tidy(_optional(cells["preparation"])).removesuffix("."),
        annotations=files.get("annotations"),
        training_labels=files.get("training_labels"),
        tma_map=files.get("tma_map"),
        tma_orientation=orientation_name(cells["tma_orientation"]) or "",
        tma_edits=files.get("tma_edits"),
        tma_sheet=_optional(cells["tma_sheet"]),
    )


def _locate(cell: str, folder: Path) -> Path:
    if cell.startswith("~/"):
        return Path(cell).expanduser()
    # A relative path typed on Windows has only backslashes.
    return folder / (cell if "/" in cell else cell.replace("\\", "/"))


def _check_distinct(path: Path, slides: dict[int, SlideRow], problems: Problems) -> None:
    def groups(key: Callable[[SlideRow], str]) -> list[list[int]]:
        rows: dict[str, list[int]] = {}
        for number, slide in slides.items():
            rows.setdefault(key(slide), []).append(number)
        return [numbers for numbers in rows.values() if len(numbers) > 1]

    for rows in groups(lambda slide: fold(slide.slide_id)):
        problems.add(
            f"{path.name}, {name_rows(rows)}: the same `slide_id` {quote(slides[rows[0]].slide_id)}, "
            "letter case and the encoding of accents aside. Give each slide its own."
        )
    for rows in groups(lambda slide: os.path.normpath(slide.path)):
        problems.add(
            f"{path.name}, {name_rows(rows)}: the same file {quote(slides[rows[0]].path.name)}, which would "
            "count twice. Keep one row."
        )
    for rows in groups(lambda slide: fold(slide.patient_id)):
        if fold(slides[rows[0]].patient_id) == "na":
            problems.add(
                f"{path.name}, {name_rows(rows)}: `patient_id` is NA, which R writes for missing, and these "
                "slides would be pooled. Fill in the ids; if it is one patient's, give that patient another."
            )
        elif len({slides[number].patient_id for number in rows}) > 1:
            problems.add(
                f"{path.name}, {name_rows(rows)}: `patient_id` {quote(slides[rows[0]].patient_id)} is "
                "spelled in more than one way. Use one spelling for one patient, and distinct ids for two."
            )
