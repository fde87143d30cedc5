"""Reading follow-up times, from durations or from dates, in days."""

import numpy as np

from histosurv.clinical.placeholders import codes_among_times, placeholder_dates, refuse_placeholders
from histosurv.clinical.records import Column
from histosurv.clinical.settings import TimeUnit
from histosurv.clinical.units import DAYS_IN, units_in
from histosurv.errors import HistosurvError
from histosurv.tables.dates import DateOrder, looks_half_converted, read_dates
from histosurv.tables.problems import quote

MAX_YEARS = 100
# Follow-up that hardly ever passes a year is far more often months or years than days.
MIN_SHARE_OVER_A_YEAR = 0.1


def read_durations(columns: list[Column], stated: TimeUnit | None) -> tuple[list[np.ndarray], str]:
    """Each column's cells in days, and the unit that they were in."""
    values = [_numbers(column) for column in columns]
    named = [_named_unit(column, stated) for column in columns]
    fallback = next((unit for unit in named if unit), None)
    positive = np.concatenate([each[each > 0] for each in values])
    # Not the longest time, or one mistyped value would turn months into days.
    if fallback is None and len(positive) and np.mean(positive > DAYS_IN["years"]) <= MIN_SHARE_OVER_A_YEAR:
        raise HistosurvError(
            f"Half of the times in {quote(columns[0].name)} are {np.median(positive):g} or less, and few or "
            "none are over 365, which looks like months or years rather than days. Set `time_unit` to days, "
            "weeks, months or years."
        )
    units = [unit or fallback or "days" for unit in named]
    days = [each * DAYS_IN[unit] for each, unit in zip(values, units, strict=True)]
    for column, each, unit in zip(columns, days, units, strict=True):
        if (too_long := each > MAX_YEARS * DAYS_IN["years"]).any():
            raise column.problem(
                too_long,
                f"in {unit}, that is over {MAX_YEARS} years. Check `time_unit`. If these are dates, set "
                "`start`; if they are a code for missing, set `missing_values`.",
            )
    return days, " and ".join(dict.fromkeys(units))


def _numbers(column: Column) -> np.ndarray:
    values = column.numbers()
    if (unread := np.isnan(values) & (column.cells != "")).any():
        days, ambiguous = read_dates(list(column.cells[unread]))
        if (ambiguous | ~np.isnan(days)).all():
            message = "dates, not durations. Set `start` to the column of dates on which follow-up starts."
            raise column.problem(unread, message)
        raise column.problem(unread, "not a number. Correct it, or list it in `missing_values`.")
    refuse_placeholders(column, values, codes_among_times(column, values))
    return values


def _named_unit(column: Column, stated: TimeUnit | None) -> str | None:
    """The unit that the column's name, or the row of units below it, gives."""
    units = set().union(*map(units_in, [column.name, *column.subheaders()]))
    if stated and units and stated not in units:
        raise HistosurvError(
            f"`time_unit` is {stated}, but the header of {quote(column.name)} says "
            f"{' or '.join(sorted(units))}. Correct the setting, or the header."
        )
    if not stated and len(units) > 1:
        raise HistosurvError(f"The header of {quote(column.name)} names several units. Set `time_unit`.")
    return stated or next(iter(units), None)


def read_day_numbers(columns: list[Column], order: DateOrder | None) -> list[np.ndarray]:
    """Each column's dates as ordinals. The dates of one file share one order of day and month."""
    days = [np.full(len(column.cells), np.nan) for column in columns]
    doubts = [np.zeros(len(column.cells), dtype=bool) for column in columns]
    by_file: dict[str, list[tuple[int, slice]]] = {}
    for number, column in enumerate(columns):
        for source, part in column.parts:
            by_file.setdefault(source.name, []).append((number, part))
    for file, parts in by_file.items():
        cells = [cell for number, part in parts for cell in columns[number].cells[part]]
        if looks_half_converted(cells):
            raise HistosurvError(
                f"{file}, column {quote(columns[parts[0][0]].name)}: the dates with a day above 12 are "
                "spelled differently from the others, as when a spreadsheet has swapped day and month in "
                "those it could. Export the dates again as YYYY-MM-DD."
            )
        values, ambiguous = read_dates(cells, order)
        end = 0
        for number, part in parts:
            piece = slice(end, end := end + part.stop - part.start)
            days[number][part], doubts[number][part] = values[piece], ambiguous[piece]
    for column, each, doubt in zip(columns, days, doubts, strict=True):
        if doubt.any():
            raise column.problem(doubt, "which part is the day? Set `date_order` to dmy, mdy or ymd.")
        if (unread := np.isnan(each) & (column.cells != "")).any():
            raise column.problem(
                unread,
                "not a whole date, or not in the order of the others (`date_order`). Write it as YYYY-MM-DD, "
                "or list it in `missing_values`. If the column holds durations, leave `start` unset.",
            )
        refuse_placeholders(column, each, placeholder_dates(column, each))
    return days
