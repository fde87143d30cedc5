"""Between the command line's options and the settings that the messages name."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from histosurv.errors import HistosurvError
from histosurv.tables.names import name_key

SPELLED_AS = {
    "id": "--id COL",
    "time": "--time COL[,COL]",
    "event": "--event COL",
    "entry": "--entry COL",
    "time_unit": "--time-unit UNIT",
    "path": "TABLE [TABLE ...]",
    "start": "--set start=COL",
    "sheet": "--set sheet=NAME",
    "other_ids": "--set other_ids=COL",
    "event_values": "--set 'event_values=[VALUE, ...]'",
    "censored_values": "--set 'censored_values=[VALUE, ...]'",
    "competing_values": "--set 'competing_values=[VALUE, ...]'",
    "date_order": "--set date_order=ORDER",
    "decimal": "--set 'decimal=\",\"'",
    "follow_up_rows": "--set follow_up_rows=visits",
    "filter": "--set 'filter={COL: [VALUE, ...]}'",
    "column_types": "--set 'column_types={COL: TYPE}'",
    "missing_values": "--set 'missing_values={COL: [VALUE, ...]}'",
    "real_values": "--set 'real_values={COL: [VALUE, ...]}'",
    "reference_levels": "--set 'reference_levels={COL: LEVEL}'",
    "merge_levels": "--set 'merge_levels={COL: {NEW: [OLD, ...]}}'",
}


def split_names(options: Sequence[str], columns: Sequence[str]) -> list[str]:
    """`a,b` is two names, unless the table has a column of that name, such as `Age, years`."""
    known, names = set(map(name_key, columns)), []
    for option in options:
        parts = option.split(",")
        while parts:
            taken = next((n for n in range(len(parts), 1, -1) if name_key(",".join(parts[:n])) in known), 1)
            names.append(",".join(parts[:taken]).strip())
            parts = parts[taken:]
    return [name for name in names if name]


@contextmanager
def saying_how_to_set() -> Iterator[None]:
    """The messages name settings as a project's config has them. This adds what to type instead."""
    try:
        yield
    except HistosurvError as error:
        spellings = [
            f"--set {shlex.quote(f'{key}={value}')}" if value else SPELLED_AS[key]
            for key, value in re.findall(r"`(?:clinical\.)?(\w+)(?:: ([^`]+))?`", str(error))
            if key in SPELLED_AS
        ]
        if not spellings:
            raise
        raise HistosurvError(f"{error}\nOn the command line: {'  '.join(dict.fromkeys(spellings))}") from None
