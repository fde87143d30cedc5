"""Each clinical file, cut down to the rows that are patients."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from histosurv.clinical.settings import ClinicalSettings
from histosurv.clinical.units import units_in
from histosurv.errors import HistosurvError
from histosurv.tables import workbook
from histosurv.tables.header import TOTAL
from histosurv.tables.missing import why_no_id
from histosurv.tables.names import Header, fold, suggest, tidy
from histosurv.tables.numbers import NumberReader
from histosurv.tables.problems import Problems, name_rows, quote
from histosurv.tables.read import read_table

_STATISTIC = re.compile(r"(sd|min|max|count|n):?")
_BRACKETED = re.compile(r"[(\[].*[)\]]|-|")


@dataclass
class Source:
    """One file or sheet. `table` and `ids` are indexed by the row numbers that the user sees."""

    name: str
    table: pd.DataFrame
    header: Header
    ids: pd.Series
    numbers: NumberReader
    units: list[str] = field(default_factory=list)
    """The row of units below the header, if there is one."""

    def keep(self, rows: pd.Series) -> None:
        if not rows.all():
            self.table, self.ids = self.table[rows], self.ids[rows]


def read_sources(
    settings: ClinicalSettings, root: Path, wanted: Sequence[str], notes: list[str]
) -> list[Source]:
    if not settings.path:
        raise HistosurvError("No clinical table is named. Set `clinical.path`.")
    problems, sources = Problems(), []
    for name, path, sheet in _places(settings, root):
        with problems.gather():
            table = read_table(path, sheet=sheet, wanted=[settings.id, *settings.other_ids, *wanted])
            source = _identify(name, table, settings)
            _drop_other_rows(source, wanted, notes)
            sources.append(source)
    problems.raise_any()
    return sources


def _places(settings: ClinicalSettings, root: Path) -> list[tuple[str, Path, str | None]]:
    """The name, file and sheet of every table to read."""
    places: list[tuple[str, Path, str | None]] = []
    for name in dict.fromkeys(settings.path):
        path = root / Path(name).expanduser()
        # Notes reach the report, which is passed on: it should not show the user's folders.
        label = path.name if [Path(other).name for other in settings.path].count(path.name) == 1 else name
        if not (settings.sheet and path.suffix.lower() in workbook.SUFFIXES and path.is_file()):
            places.append((label, path, None))
            continue
        present = {fold(sheet) for sheet in workbook.sheet_names(path)}
        sheets = [sheet for sheet in settings.sheet if fold(sheet) in present] or settings.sheet[:1]
        places += [(f"{label} (sheet {sheet})", path, sheet) for sheet in sheets]
    found = {sheet for _, _, sheet in places} - {None}
    if found and (absent := [sheet for sheet in settings.sheet if sheet not in found]):
        raise HistosurvError(f"No workbook has the sheet {quote(absent[0])} that `sheet` names.")
    return places


def _identify(name: str, table: pd.DataFrame, settings: ClinicalSettings) -> Source:
    header = Header(table.columns, name)
    for id_name in (settings.id, *settings.other_ids):
        if (position := header.find(id_name)) is not None:
            ids = table.iloc[:, position].map(tidy)
            if all(re.fullmatch(r"(\d+\.0)?", one) for one in ids):  # exported from a column of floats
                ids = ids.map(lambda one: one.removesuffix(".0"))
            return Source(name, table, header, ids, NumberReader(table, settings.decimal))
    setting = "`id`" if len(settings.path) == 1 else "`id`, or `other_ids` if the files differ"
    raise HistosurvError(
        f"{name} has no id column {quote(settings.id)} (set {setting}). {suggest(settings.id, header.names)}"
    )


def _drop_other_rows(source: Source, wanted: Sequence[str], notes: list[str]) -> None:
    """Take out a row of units, totals and footnotes. Data without an id is refused, not dropped."""
    rows = list(source.table.index)
    dropped = []
    if rows and _is_units_row(list(source.table.iloc[0]), source.ids.iloc[0]):
        source.units = list(source.table.iloc[0])
        dropped.append(rows.pop(0))
    numbered = bool(rows) and bool(re.search(r"\d", source.ids[rows[0]]))
    while rows and _is_footer(list(source.table.loc[rows[-1]]), source.ids[rows[-1]], numbered):
        dropped.append(rows.pop())
    if dropped:
        notes.append(f"{source.name}, {name_rows(sorted(dropped))}: not read, as units, totals or footnotes.")
        source.keep(source.ids.index.to_series().isin(rows))

    _refuse_false_ids(source)
    used = [position for name in wanted if (position := source.header.find(name)) is not None]
    nameless = source.table[source.ids == ""].iloc[:, used]
    if len(orphans := nameless.index[(nameless != "").any(axis=1)]):
        raise HistosurvError(
            f"{source.name}, {name_rows(orphans)}: values but no patient id in {quote(source.ids.name)}. "
            "Fill in the id, or delete the row if it holds units or totals."
        )
    source.keep(source.ids != "")
    if source.table.empty:
        raise HistosurvError(f"{source.name} has a header but no patients.")
    hashed = source.ids.str.startswith("#")
    if hashed.any() and not hashed.all():
        raise HistosurvError(
            f"{source.name}, {name_rows(hashed.index[hashed])}: the id starts with '#', so this may be a "
            "patient or a comment. Delete the row, or the '#'."
        )


def _refuse_false_ids(source: Source) -> None:
    for one in source.ids.unique():
        if why := why_no_id(one):
            raise HistosurvError(
                f"{source.name}, {name_rows(source.ids.index[source.ids == one])}: {quote(one)} in "
                f"{quote(source.ids.name)} is {why}, and no patient id. Fill in the id, or delete the row."
            )


def _is_units_row(cells: list[str], patient_id: str) -> bool:
    loose = [cell for cell in cells if not _BRACKETED.fullmatch(cell)]
    if not loose:
        return True
    no_id = patient_id not in loose or fold(patient_id) in ("id", "text", "unit", "units")
    return no_id and not re.search(r"\d", "".join(loose)) and any(map(units_in, cells))


def _is_footer(cells: list[str], patient_id: str, numbered: bool) -> bool:
    """Where ids have no digits (`numbered` is false), `SD` or `Max` may be a patient."""
    texts = [cell for cell in cells if cell]
    label = fold(patient_id or texts[0])
    if TOTAL.fullmatch(label) or (numbered and _STATISTIC.fullmatch(label)):
        return True
    return len(texts) == 1 < len(cells) and len(texts[0].split()) > 2
