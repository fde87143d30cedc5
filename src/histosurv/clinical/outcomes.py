"""One endpoint: each patient's time and event, and who is left out."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from histosurv.clinical.events import COMPETING, doubts_of_censoring, read_events
from histosurv.clinical.records import Column, Records
from histosurv.clinical.settings import EndpointSettings
from histosurv.clinical.times import read_day_numbers, read_durations
from histosurv.errors import HistosurvError
from histosurv.tables.problems import Problems, quote, quote_all

# Leaving out patients of mostly one outcome biases every estimate. This is the largest gap allowed between
# the shares of censored patients and of patients with an event who have no time.
MAX_MISSING_GAP = 0.2
# The share of censored patients who may have an early time in the event's column, as slips in an export.
MAX_SPURIOUS = 0.1
_VISITS_ADVICE = ", or set `follow_up_rows: visits` if each row is a visit"


@dataclass(frozen=True)
class Endpoint:
    name: str
    outcomes: pd.DataFrame
    """Indexed by `patient_id`: `time_days` (0 or more) and `event` (bool); if they are named, also
    `entry_days` and `competing` (bool)."""
    left_out: dict[str, list[str]]
    """Patient ids by reason."""
    patients_read: int = 0
    """Patients before anyone was left out."""
    with_event: list[str] = field(default_factory=list)
    """The ids of those with the event, before anyone was left out."""
    event_values: str = ""
    """The cells that were read as the event."""
    warnings: list[str] = field(default_factory=list)


def read_endpoint(name: str, endpoint: EndpointSettings, records: Records) -> Endpoint:
    problems = Problems()
    with problems.gather():
        status = records.column(endpoint.event or "", "event")
        cell_events = read_events(status, endpoint)
        events = _events_by_patient(status, cell_events, records)
    with problems.gather():
        columns = [records.column(column, "time") for column in endpoint.time]
        entered = records.column(endpoint.entry, "entry") if endpoint.entry else None
        cell_days, start, how = _read_times(columns, entered, endpoint, records)
    problems.raise_any()

    entry = entered.by_patient(cell_days.pop()) - start if entered else None
    if records.settings.follow_up_rows == "visits":
        events, days = _first_ending(columns, cell_days, status, cell_events, events)
    else:
        days = [
            column.by_patient(each, _VISITS_ADVICE) for column, each in zip(columns, cell_days, strict=True)
        ]
    days = [each - start for each in days]
    time = days[0] if len(days) == 1 else _merge_times(name, days, events, endpoint.time, records)
    how += f"; an event is {_words(status, cell_events == 1)}"
    _refuse_lopsided_gaps(time, events, endpoint, records.patient_ids)
    if endpoint.competing_values:
        how += f"; a competing event is {_words(status, cell_events == COMPETING)}"
        as_events = np.select([events == 0, events == COMPETING], [0, 1], np.nan)
        _refuse_lopsided_gaps(time, as_events, endpoint, records.patient_ids)
    records.notes.append(f"{name}: {how}.")
    read = _apply_rules(name, time, events, entry, records.patient_ids)
    return replace(
        read,
        event_values=" ".join(set(status.cells[cell_events == 1])),
        warnings=doubts_of_censoring(status, cell_events),
    )


def _read_times(
    columns: list[Column], entry: Column | None, endpoint: EndpointSettings, records: Records
) -> tuple[list[np.ndarray], np.ndarray | float, str]:
    """The day of each cell, the day on which each patient starts, and how they were read.

    The cells of `entry` come last.
    """
    names = " and ".join(quote(column.name) for column in columns)
    if entry:
        columns, names = [*columns, entry], f"{names}, with entry at {quote(entry.name)}"
    if not endpoint.start:
        days, unit = read_durations(columns, endpoint.time_unit)
        return days, 0.0, f"time is {names}, read in {unit}"
    start = records.column(endpoint.start, "start")
    first, *days = read_day_numbers([start, *columns], records.settings.date_order)
    return days, start.by_patient(first), f"time runs from {quote(start.name)} to {names}"


def _words(status: Column, cells: np.ndarray) -> str:
    return f"{quote_all(sorted(set(status.raw[cells]))) or 'no value'} in {quote(status.name)}"


def _reduce(operation: np.ufunc, column: Column, values: np.ndarray) -> np.ndarray:
    result = np.full(len(column.patient_ids), np.nan)
    operation.at(result, column.patient, values)
    return result


def _events_by_patient(status: Column, cell_events: np.ndarray, records: Records) -> np.ndarray:
    if records.settings.follow_up_rows == "visits":
        return _reduce(np.fmax, status, cell_events)
    return status.by_patient(cell_events, _VISITS_ADVICE)


def _first_day(column: Column, days: np.ndarray, status: Column, reporting: np.ndarray) -> np.ndarray:
    """Each patient's first day among the rows whose cell of `status` is `reporting`."""
    reported = np.zeros(len(days), dtype=bool)
    for source, part in column.parts:
        for status_source, status_part in status.parts:
            if status_source is source:
                reported[part] = reporting[status_part]
    return _reduce(np.fmin, column, np.where(reported, days, np.nan))


def _first_ending(
    columns: list[Column],
    cell_days: list[np.ndarray],
    status: Column,
    cell_events: np.ndarray,
    events: np.ndarray,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Over visits: the kind of event that came first, and its day in each column, or else the last day."""
    pairs = list(zip(columns, cell_days, strict=True))
    own, other = (
        np.array([_first_day(*pair, status, cell_events == kind) for pair in pairs])
        for kind in (1, COMPETING)
    )
    had_it = _reduce(np.fmax, status, (cell_events == 1) * 1.0) == 1
    events = np.where(had_it & ~(np.fmin.reduce(other) < np.fmin.reduce(own)), 1, events)
    first = np.where(events == COMPETING, other, own)
    return events, list(np.where(np.isnan(first), [_reduce(np.fmax, *pair) for pair in pairs], first))


def _merge_times(
    name: str, days: list[np.ndarray], events: np.ndarray, columns: list[str], records: Records
) -> np.ndarray:
    """An event takes its own column's time; a censored patient takes the later of the two."""
    # The event's column is the one that censored patients leave empty, in whichever order they are listed.
    among_censored = [int((each[events == 0] > 0).sum()) for each in days]
    which = int(among_censored[1] < among_censored[0])
    _refuse_entry_as_time(days[which], days[1 - which], events, columns[which], columns[1 - which])
    if among_censored[0] == among_censored[1] > 0:
        _refuse_entry_as_time(days[1], days[0], events, columns[1], columns[0])
    note = f"{name}: the time of an event is taken from {quote(columns[which])}."
    if odd := list(records.patient_ids[(events == 0) & (days[which] > 0)]):
        note += f" {len(odd):,} censored patients have a time there too, and are censored at the later one."
    records.notes.append(note)
    # A competing death may be dated in the event's column, and otherwise ends the follow-up.
    dated = (events == 1) | ((events == COMPETING) & (days[which] > 0))
    return np.where(dated, days[which], np.fmax(*days))


def _refuse_entry_as_time(
    first: np.ndarray, last: np.ndarray, events: np.ndarray, first_name: str, last_name: str
) -> None:
    """`first` would date the events. It cannot if those without one have it too, or if it is mostly 0."""
    censored, earlier = events == 0, first < last
    spurious = earlier & (first > 0) & censored
    if not censored.any():
        spurious, censored = earlier, events == 1
    at_origin = (earlier & (first == 0))[events == 1]
    many = spurious.sum() >= min(3, max(censored.sum(), 1)) and spurious.sum() > MAX_SPURIOUS * censored.sum()
    if many or (at_origin.sum() >= 3 and at_origin.mean() > 0.5):
        raise HistosurvError(
            f"{quote(first_name)} does not look like the time of the event: whatever their outcome, patients "
            f"have an earlier time there than in {quote(last_name)}. Two columns in `time` are the event's "
            f"and the last follow-up's. If {quote(first_name)} is when observation began, set `entry` to it "
            f"and `time` to {quote(last_name)}. Otherwise name one column that holds every patient's time."
        )


def _refuse_lopsided_gaps(
    time: np.ndarray, events: np.ndarray, endpoint: EndpointSettings, ids: pd.Index
) -> None:
    def without(usable: np.ndarray) -> list[np.ndarray]:
        return [~usable & (events == status) for status in (0, 1)]

    totals = [int((events == status).sum()) for status in (0, 1)]
    # Exports write 0 for a follow-up that they lack. But an event in the first day or month is real,
    # unless every event is.
    timed_events = time >= 0 if (time[events == 1] > 0).any() else time > 0
    for worse, lacking in enumerate([without(time > 0), without(timed_events)]):
        shares = [each.sum() / max(total, 1) for each, total in zip(lacking, totals, strict=True)]
        count, gap = int(lacking[worse].sum()), shares[worse] - shares[1 - worse]
        # A few gaps in a small table are chance, and the patient flow shows them.
        if (gap > MAX_MISSING_GAP and count >= 10) or (gap > 0.5 and count >= 3):
            break
    else:
        return
    who, bias, remedy = [
        (
            "censored patients",
            "worse",
            "Add the follow-up table to `path` (the GDC exports it as follow_up.tsv)",
        ),
        ("patients with an event", "better", "Add the times of the events"),
    ][worse]
    raise HistosurvError(
        f"Follow-up is missing for {count:,} of {totals[worse]:,} {who} "
        f"({quote_all(ids[lacking[worse]], 3)}): they have no time above 0 in {quote_all(endpoint.time)}. "
        f"Leaving them out would make survival look {bias} than it is. {remedy}, and list both columns in "
        "`time`: the event's, then the last follow-up's."
    )


def _apply_rules(
    name: str, time: np.ndarray, events: np.ndarray, entry: np.ndarray | None, ids: pd.Index
) -> Endpoint:
    rules = {
        "no event status": np.isnan(events),
        "no follow-up time": np.isnan(time),
        "negative follow-up time": time < 0,
    }
    if entry is not None:
        rules |= {"no entry time": np.isnan(entry), "follow-up ends by entry": (entry > 0) & (time <= entry)}
        if (early := time < entry).mean() > MAX_SPURIOUS:
            raise HistosurvError(
                f"{early.sum():,} patients leave before they enter ({quote_all(ids[early], 3)}). "
                "`time` must count from the same origin as `entry`, and not from entry."
            )
    kept = np.ones(len(ids), dtype=bool)
    left_out = {}
    for reason, broken in rules.items():
        if (kept & broken).any():
            left_out[reason] = list(ids[kept & broken])
        kept &= ~broken
    if not kept.any():
        reasons = ", ".join(f"{reason}: {len(who):,}" for reason, who in left_out.items())
        raise HistosurvError(
            f"No patient has both a time and an event status ({reasons}). Check `time` and `event`."
        )
    outcomes = pd.DataFrame({"time_days": time[kept], "event": events[kept] == 1}, index=ids[kept])
    if entry is not None:
        outcomes["entry_days"] = entry[kept]
    if (events == COMPETING).any():
        outcomes["competing"] = events[kept] == COMPETING
    return Endpoint(name, outcomes, left_out, len(ids), list(ids[events == 1]))
