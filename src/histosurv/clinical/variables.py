"""Typing a clinical column: numbers, or levels with the reference first."""

import json
import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from histosurv.clinical.placeholders import codes_among_values, refuse_placeholders
from histosurv.clinical.records import Column, Records
from histosurv.clinical.values import value_key
from histosurv.errors import HistosurvError
from histosurv.tables.names import is_pattern, matches, suggest, tidy
from histosurv.tables.problems import listing, quote, quote_all

MAX_CODES = 10
FEWEST_STEPS = 5
MAX_UNASKED_LEVELS = 20


def read_variable(
    records: Records, name: str, *, feature: bool, fitting: bool
) -> np.ndarray | pd.Categorical:
    """One value for each patient.

    A `feature` was asked for by a pattern, so its few whole numbers are counts and no codes. Unless
    `fitting`, the table may be a handful of new patients, who need not show every level of the settings.
    """
    settings, column = records.settings, records.column(name)
    kind = _setting(settings.column_types, name)
    reference, merges = _setting(settings.reference_levels, name), _setting(settings.merge_levels, name)
    if reference is not None or merges:
        if kind == "numeric":
            raise HistosurvError(f"{quote(name)} is numeric in `column_types`, so it cannot have levels.")
        kind = "categorical"
    if words := sorted(set(column.raw[column.cells == ""]) - {""}):
        records.notes.append(f"{quote(name)}: read as missing: {quote_all(words)}.")
    if kind != "categorical" and (numbers := _numbers(column, declared=kind == "numeric")) is not None:
        values = column.by_patient(numbers)
        if kind is None and fitting and not feature:
            refuse_placeholders(column, numbers, codes_among_values(column, numbers))
            _refuse_codes(column, values)
        return values
    levels = _levels(column, merges or {}, records.notes, fitting)
    if kind is None:
        _refuse_free_text(column, set(levels.values()))
    order = _order(name, set(levels.values()), reference, fitting)
    position = {level: number for number, level in enumerate(order)}
    codes = column.by_patient(np.array([position[levels[cell]] if cell else np.nan for cell in column.cells]))
    return pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), order)


def _setting[T](by_column: Mapping[str, T], name: str) -> T | None:
    """A column's own entry, or else that of a pattern."""
    if name in by_column:
        return by_column[name]
    keys = sorted((key for key in by_column if matches(name, key)), key=is_pattern)
    return by_column[keys[0]] if keys else None


def _numbers(column: Column, declared: bool) -> np.ndarray | None:
    """The cells as numbers, or None if they are mostly words."""
    numbers = column.numbers()
    unread = np.isnan(numbers) & (column.cells != "")
    if not unread.any():
        return numbers
    if not declared and unread.sum() > np.isfinite(numbers).sum():
        return None
    levels = "" if declared else f" If the values are levels, set {_type_setting(column, 'categorical')}."
    raise column.problem(unread, f"not a number. Correct it, or list it in `missing_values`.{levels}")


def _type_setting(column: Column, kind: str) -> str:
    plain = re.fullmatch(r"\w[\w .()%/-]*", column.name)
    return (
        f"`column_types: {{{column.name if plain else json.dumps(column.name, ensure_ascii=False)}: {kind}}}`"
    )


def _refuse_codes(column: Column, values: np.ndarray) -> None:
    """Ask about whole numbers that may stand for levels. Two values fit alike either way."""
    known = values[~np.isnan(values)]
    distinct = np.unique(known)
    few = 2 < len(distinct) <= min(MAX_CODES, len(known) / 2)
    if few and (distinct % 1 == 0).all() and not _is_percentage(column, distinct):
        raise HistosurvError(
            f"{quote(column.name)} holds only the whole numbers {listing(map(int, distinct), MAX_CODES)}, "
            f"which may be codes. Set {_type_setting(column, 'categorical')} to compare them as groups, "
            "or `numeric` for one effect per step."
        )


def _is_percentage(column: Column, distinct: np.ndarray) -> bool:
    """It says so, or it runs in the steps in which a pathologist estimates one: 1, 5, 10, 20, ..."""
    if any("%" in cell for cell in column.cells):
        return True
    steps = np.isin(distinct, [1, *range(0, 101, 5)]).all()
    return bool(steps and ("%" in column.name or len(distinct) >= FEWEST_STEPS))


def _refuse_free_text(column: Column, levels: set[str]) -> None:
    measured = sum(bool(re.match(r"\W{0,3}\d", level)) for level in levels)
    if measured > MAX_CODES or len(levels) > max(MAX_UNASKED_LEVELS, len(column.patient_ids) / 2):
        raise HistosurvError(
            f"{quote(column.name)} has {len(levels):,} different texts ({quote_all(sorted(levels), 4)}), "
            "like dates, free text or numbers with a unit. Make them plain numbers, group them with "
            f"`merge_levels`, or confirm them with {_type_setting(column, 'categorical')}."
        )


def _levels(column: Column, merges: dict[str, list[str]], notes: list[str], fitting: bool) -> dict[str, str]:
    """The level of each spelling: its commonest form, or what `merge_levels` makes of it."""
    counts = Counter(cell for cell in column.cells if cell)
    spellings: dict[str, list[str]] = {}
    for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
        spellings.setdefault(value_key(cell), []).append(cell)
    names = {key: key if re.fullmatch(r"-?\d+", key) else tidy(cells[0]) for key, cells in spellings.items()}
    for cells in spellings.values():
        if len(cells) > 1:
            notes.append(f"{quote(column.name)}: read as one level: {quote_all(cells)}.")
    merged: dict[str, str] = {}
    for level, members in merges.items():
        for member in members:
            if merged.setdefault(value_key(member), level) != level:
                raise HistosurvError(
                    f"`merge_levels`: {quote(member)} of {quote(column.name)} is in two levels."
                )
        absent = [member for member in members if value_key(member) not in names]
        if fitting and absent:
            message = f"`merge_levels`: {quote(column.name)} has no level {quote_all(absent)}."
            if len(absent) == len(members):
                raise HistosurvError(f"{message} {suggest(absent[0], names.values())}")
            notes.append(message)
    merged = {value_key(level): level for level in merges} | merged
    return {cell: merged.get(key, names[key]) for key, cells in spellings.items() for cell in cells}


def _order(name: str, levels: set[str], reference: str | None, fitting: bool) -> list[str]:
    order = sorted(levels, key=_natural_key)
    if reference is None:
        return order
    if fitting and value_key(reference) not in map(value_key, order):
        raise HistosurvError(
            f"`reference_levels`: {quote(name)} has no level {quote(reference)}. It has {quote_all(order)}."
        )
    return sorted(order, key=lambda level: value_key(level) != value_key(reference))


def _natural_key(level: str) -> tuple[list[tuple[int, str]], str]:
    """Sorts T2 before T10, and `-` before `+`."""
    runs = re.split(r"([0-9]+)", "" if level in ("-", "–") else value_key(level))
    return [(len(run) if position % 2 else 0, run) for position, run in enumerate(runs)], level
