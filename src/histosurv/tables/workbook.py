"""The cells of an Excel workbook."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from histosurv.errors import HistosurvError
from histosurv.tables.delimited import trim
from histosurv.tables.header import SEARCHED_ROWS, Row, count_wanted, filled
from histosurv.tables.limits import MAX_UNPACKED_BYTES, check_limit, check_shape
from histosurv.tables.names import fold, suggest
from histosurv.tables.numbers import stored_number
from histosurv.tables.problems import quote, quote_all

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def sheet_names(path: Path) -> list[str]:
    with _open(path) as book:
        return book.sheet_names


def read_workbook(path: Path, sheet: str | None, wanted: Sequence[str]) -> list[Row]:
    with _open(path) as book:
        name = _best_sheet(path, book, wanted) if sheet is None else _named_sheet(path, book, sheet)
        return _rows(path, book, name)


@contextmanager
def _open(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            check_limit(path, unpacked, MAX_UNPACKED_BYTES, "bytes when unpacked")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except (CalamineError, zipfile.BadZipFile) as error:
        raise HistosurvError(
            f"{path} cannot be read as a workbook ({error}). Copy the table into a new .xlsx file, "
            "without a password."
        ) from None


def _named_sheet(path: Path, book: CalamineWorkbook, sheet: str) -> str:
    for name in book.sheet_names:
        if fold(name) == fold(sheet):
            return name
    raise HistosurvError(f"{path} has no sheet {quote(sheet)}. {suggest(sheet, book.sheet_names)}")


def _best_sheet(path: Path, book: CalamineWorkbook, wanted: Sequence[str]) -> str:
    """The one visible sheet with the most wanted columns."""
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if len(names) == 1:
        return names[0]
    tops = {name: _rows(path, book, name, SEARCHED_ROWS) for name in names}
    # A sheet of notes has one cell a row.
    hits = {
        name: (max(count_wanted(top, wanted)), max(map(filled, top)) > 1) for name, top in tops.items() if top
    }
    best = [name for name in hits if hits[name] == max(hits.values())]
    if not best:
        raise HistosurvError(f"{path} is empty.")
    if len(best) > 1 and not _are_extracts(path, book, best[1:], best[0]):
        raise HistosurvError(
            f"{path}: the sheets {quote_all(best)} fit equally well. "
            "Name one with the setting `sheet`, or save it as a file of its own."
        )
    return best[0]


def _are_extracts(path: Path, book: CalamineWorkbook, names: list[str], first: str) -> bool:
    """Whether these sheets only repeat rows of the first, as one in the TCGA-CDR workbook does."""
    whole = set(map(tuple, _rows(path, book, first)))
    return all(whole.issuperset(map(tuple, _rows(path, book, name))) for name in names)


def _rows(path: Path, book: CalamineWorkbook, name: str, count: int | None = None) -> list[Row]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    if sheet.end is None:
        return []
    check_shape(path, sheet.end[0] + 1, sheet.end[1] + 1)
    rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False, nrows=count)]
    # A cell merged downwards speaks for each of its rows. One merged sideways is a title, and stays one cell.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1] if column <= sheet.end[1] else []:
            row[column] = rows[top][column]
    return rows


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # Excel keeps 15 digits; the rest is noise that would turn a computed 3 into 3.0000000000000004.
        return stored_number(f"{cell:.15g}")
    return trim(str(cell))
