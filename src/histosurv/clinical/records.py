"""The clinical files filtered and joined: many rows of text, each belonging to one patient."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from histosurv.clinical.ids import match_ids
from histosurv.clinical.settings import ClinicalSettings
from histosurv.clinical.sources import Source, read_sources
from histosurv.clinical.values import find_missing, value_key
from histosurv.errors import HistosurvError
from histosurv.tables.names import fold, matches, suggest
from histosurv.tables.problems import Problems, listing, name_rows, quote, quote_all


@dataclass(frozen=True)
class Column:
    """One column's cells from every file that has it. The arrays have one entry for each cell."""

    name: str
    raw: np.ndarray
    cells: np.ndarray
    """`raw`, with "" for every way of saying missing."""
    patient: np.ndarray
    """Positions in `patient_ids`."""
    patient_ids: pd.Index
    parts: list[tuple[Source, slice]]
    confirmed: set[str]
    """The `value_key` of each of its `real_values`."""

    def subheaders(self) -> list[str]:
        """Its cell in each row of units below a header."""
        return [
            source.units[position]
            for source, _ in self.parts
            if source.units and (position := source.header.find(self.name)) is not None
        ]

    def problem(self, mask: np.ndarray, message: str) -> HistosurvError:
        """An error that names the file, the column, and the rows of the masked cells with their values."""
        places = []
        for source, part in self.parts:
            if mask[part].any():
                found = zip(source.table.index[mask[part]], self.raw[part][mask[part]], strict=True)
                rows = name_rows(f"{row} ({quote(cell)})" for row, cell in found)
                places.append(f"{source.name}, column {quote(self.name)}, {rows}")
        return HistosurvError(f"{'; '.join(places)}: {message}")

    def numbers(self) -> np.ndarray:
        """NaN where a cell is missing or no number. Each file has its own decimal mark."""
        parsed = [source.numbers.read(self.cells[part]) for source, part in self.parts]
        values, ambiguous = map(np.concatenate, zip(*parsed, strict=True))
        if ambiguous.any():
            message = "the mark could be for decimals or for thousands. Set `decimal` to '.' or ','."
            raise self.problem(ambiguous, message)
        return values

    def by_patient(self, values: np.ndarray, advice: str = "") -> np.ndarray:
        """One of the cells' `values` for each patient. Rows may leave it out, but not disagree."""
        known = ~np.isnan(values)
        result = np.full(len(self.patient_ids), np.nan)
        result[self.patient[known]] = values[known]
        torn = np.unique(self.patient[known & ~np.isclose(result[self.patient], values, rtol=1e-9, atol=0)])
        if len(torn):
            news = ~pd.DataFrame({"patient": self.patient, "value": values}).duplicated().to_numpy()
            raise self.problem(
                known & news & np.isin(self.patient, torn[:3]),
                f"rows of one patient disagree ({quote_all(self.patient_ids[torn], 3)}). Correct them, or "
                f"choose rows with `filter`{advice}.",
            )
        return result


class Records:
    """The patients of all files, in order of first appearance, and their columns by name."""

    def __init__(self, settings: ClinicalSettings, root: Path, wanted: Sequence[str]) -> None:
        self.settings = settings
        self.notes: list[str] = []
        self._sources = read_sources(settings, root, [*wanted, *settings.filter], self.notes)
        self._filter()
        self.patient_ids, self._patients = _join(self._sources)
        self._check_overlap()

    def names(self) -> list[str]:
        """Every column but the ids."""
        ids = {source.ids.name for source in self._sources}
        names = dict.fromkeys(name for source in self._sources for name in source.header.names)
        return [name for name in names if name not in ids]

    def has(self, name: str) -> bool:
        return any(name in source.header for source in self._sources)

    def require(self, name: str, setting: str = "") -> None:
        if not self.has(name):
            files = listing(source.name for source in self._sources)
            named_by = f", which `{setting}` names" if setting else ""
            raise HistosurvError(f"{files}: no column {quote(name)}{named_by}. {suggest(name, self.names())}")

    def column(self, name: str, setting: str = "") -> Column:
        self.require(name, setting)
        texts, patients, parts, end = [], [], [], 0
        for source, patient in zip(self._sources, self._patients, strict=True):
            if (position := source.header.find(name)) is not None:
                texts.append(source.table.iloc[:, position].to_numpy())
                patients.append(patient)
                parts.append((source, slice(end, end := end + len(patient))))
        raw = np.concatenate(texts)
        cells = np.where(find_missing(raw, _listed_for(name, self.settings.missing_values)), "", raw)
        confirmed = set(map(value_key, _listed_for(name, self.settings.real_values)))
        return Column(name, raw, cells, np.concatenate(patients), self.patient_ids, parts, confirmed)

    def _filter(self) -> None:
        """Keep the rows that pass, and in files without the column, the patients who passed elsewhere."""
        if not self.settings.filter:
            return
        before = self._count_patients()
        problems = Problems()
        passing = []
        for name, values in self.settings.filter.items():
            with problems.gather():
                passing.append(self._passing_rows(name, values))
        problems.raise_any()
        for rows in passing:
            for position, passed in rows.items():
                self._sources[position].keep(passed[self._sources[position].ids.index])
        for rows in passing:
            patients = [one for position in rows for one in self._sources[position].ids]
            keys = set(map(fold, patients))
            for source in self._sources:
                source.keep(source.ids.map(fold).isin(keys))
        after = self._count_patients()
        rule = "; ".join(f"{name}: {', '.join(values)}" for name, values in self.settings.filter.items())
        if not after:
            raise HistosurvError(f"No patient passes all of `filter` ({rule}).")
        self.notes.append(f"The row filter ({rule}) kept {after:,} of {before:,} patients.")

    def _passing_rows(self, name: str, values: list[str]) -> dict[int, pd.Series]:
        self.require(name, "filter")
        columns = {
            number: source.table.iloc[:, position]
            for number, source in enumerate(self._sources)
            if (position := source.header.find(name)) is not None
        }
        keys = {cell: value_key(cell) for column in columns.values() for cell in column.unique()}
        for value in values:
            if value_key(value) not in keys.values():
                raise HistosurvError(
                    f"`filter`: no row has {quote(value)} in {quote(name)}. {suggest(value, keys)}"
                )
        allowed = set(map(value_key, values))
        return {number: column.map(keys).isin(allowed) for number, column in columns.items()}

    def _count_patients(self) -> int:
        return len({fold(one) for source in self._sources for one in source.ids})

    def _check_overlap(self) -> None:
        """Files with the same columns may hold different patients. Others must share some, to be joined."""
        if len(self._sources) == 1:
            return
        files_of_patient = np.bincount(np.concatenate([np.unique(each) for each in self._patients]))
        for source, patients in zip(self._sources, self._patients, strict=True):
            count = len(np.unique(patients))
            if count < len(self.patient_ids):
                self.notes.append(f"{source.name} has {count:,} of the {len(self.patient_ids):,} patients.")
            others = [other for other in self._sources if other is not source]
            names = [name for name in source.header.names if name != source.ids.name]
            shared = sum(any(name in other.header for other in others) for name in names)
            stacked = shared >= 2 or any(len(other.header.names) == shared + 1 for other in others)
            if count and files_of_patient[patients].max() == 1 and not stacked:
                elsewhere = [one for other in others for one in other.ids[:2]]
                raise HistosurvError(
                    f"{source.name} shares no patient with the other files: its ids are like "
                    f"{quote_all(source.ids[:2])}, theirs like {quote_all(elsewhere)}. "
                    "Check `id` and `other_ids`."
                )


def _listed_for(name: str, by_column: dict[str, list[str]]) -> list[str]:
    return [value for key, values in by_column.items() if matches(name, key) for value in values]


def _join(sources: list[Source]) -> tuple[pd.Index, list[np.ndarray]]:
    """All patient ids, and for each file the position among them of each row's patient."""
    spellings: dict[str, str] = {}
    for source in sources:
        own = {fold(one): one for one in reversed(source.ids.tolist())}
        try:
            match_ids(list(own.values()), list(spellings.values()))
        except HistosurvError as error:
            raise HistosurvError(f"{source.name} and the files before it: {error}") from None
        for one in source.ids:
            spellings.setdefault(fold(one), one)
    position = {key: number for number, key in enumerate(spellings)}
    patients = [np.array([position[fold(one)] for one in source.ids], dtype=int) for source in sources]
    return pd.Index(list(spellings.values()), name="patient_id", dtype=object), patients
