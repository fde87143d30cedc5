"""A first slide sheet from the names of the files in a folder."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd

from histosurv.cohort_sheet.files import SlideFile, find_slides
from histosurv.cohort_sheet.sheet import MAX_ID_BYTES, OPTIONAL, REQUIRED
from histosurv.cohort_sheet.tcga import read_barcode
from histosurv.errors import HistosurvError
from histosurv.slides.files import READ_SUFFIXES
from histosurv.tables.names import fold
from histosurv.tables.problems import quote, quote_all

_GROUPS = ("patient_id", "slide_id", "stain", "specimen", "preparation")


def discover(folder: Path, pattern: str | None = None) -> pd.DataFrame:
    """The sheet's columns, as text, for every slide below `folder`.

    `pattern` is a regular expression whose named groups fill the columns of those names. It is searched in
    the file's name without the suffix, then in its path below `folder`.
    """
    folder = folder.absolute()
    regex = _compile(pattern) if pattern else None
    files = find_slides(folder)
    if not files:
        raise HistosurvError(f"{folder} holds no slide ({', '.join(READ_SUFFIXES)}), nor do its subfolders.")
    if garbled := [str(file.path) for file in files if re.search("[\ud800-\udfff\r\n]", str(file.path))]:
        raise HistosurvError(
            f"These names are not UTF-8 or hold a line break; rename them: {quote_all(garbled, 5)}."
        )
    rows = [_row(file) for file in files]
    if regex:
        _apply(regex, files, rows, folder)
    slide_ids = _distinct([row["slide_id"] for row in rows], files, folder)
    for row, slide_id in zip(rows, slide_ids, strict=True):
        # Nothing shows that two files of one name are one patient, so each stays a patient of its own.
        row.update(slide_id=slide_id, patient_id=row["patient_id"] or slide_id)
    return pd.DataFrame(rows, columns=[*REQUIRED, *OPTIONAL], dtype=object)


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise HistosurvError(f"The pattern {quote(pattern)} is no regular expression: {error}.") from None
    if "patient_id" not in regex.groupindex or not set(regex.groupindex) <= set(_GROUPS):
        raise HistosurvError(
            "The pattern needs the group `patient_id`, as in '(?P<patient_id>[^_]+)_', and may also have "
            f"{', '.join(_GROUPS[1:])}."
        )
    return regex


def _row(file: SlideFile) -> dict[str, str]:
    row = dict.fromkeys((*REQUIRED, *OPTIONAL), "")
    row.update(
        slide_id=file.name, path=str(file.path), include="yes", annotations=str(file.annotations or "")
    )
    if barcode := read_barcode(file.name):
        row.update(patient_id=barcode.patient_id, specimen=barcode.specimen, preparation=barcode.preparation)
    return row


def _apply(regex: re.Pattern[str], files: list[SlideFile], rows: list[dict[str, str]], folder: Path) -> None:
    unmatched = []
    for file, row in zip(files, rows, strict=True):
        below = file.path.relative_to(folder).as_posix()
        found = regex.search(file.name) or regex.search(file.path.name) or regex.search(below)
        if found and found["patient_id"]:
            row.update({name: text.strip() for name, text in found.groupdict().items() if text})
        else:
            unmatched.append(below)
    if unmatched:
        raise HistosurvError(
            f"The pattern finds no patient in {len(unmatched):,} of {len(files):,} names: "
            f"{quote_all(unmatched, 5)}. Widen it, or move those files."
        )


def _distinct(names: list[str], files: list[SlideFile], folder: Path) -> list[str]:
    """Where names collide, add what tells them apart: the subfolder, then the suffix, then a number."""
    ids = [_safe(name) for name in names]
    subfolders = ["_".join(file.path.parent.relative_to(folder).parts) for file in files]
    suffixes = [file.path.suffix[1:].lower() for file in files]
    for marks, form in ((subfolders, "{mark}_{id}"), (suffixes, "{id}_{mark}")):
        marks_of: dict[str, set[str]] = {}
        for one, mark in zip(ids, marks, strict=True):
            marks_of.setdefault(fold(one), set()).add(mark)
        ids = [
            _safe(form.format(id=one, mark=mark)) if mark and len(marks_of[fold(one)]) > 1 else one
            for one, mark in zip(ids, marks, strict=True)
        ]
    taken, seen = set(map(fold, ids)), Counter[str]()
    for position, one in enumerate(ids):
        seen[fold(one)] += 1
        if seen[fold(one)] > 1:
            while fold(f"{one}_{seen[fold(one)]}") in taken:
                seen[fold(one)] += 1
            ids[position] = f"{one}_{seen[fold(one)]}"
            taken.add(fold(ids[position]))
    return ids


def _safe(name: str) -> str:
    """The name as far as it can be a slide id, with room left for a number."""
    text = "".join(each if each.isprintable() and each not in "/\\" else "_" for each in name)
    text = text.encode()[: MAX_ID_BYTES - 10].decode(errors="ignore")
    return text.lstrip(".# ").rstrip(". ") or "slide"
