"""Reading whether the event happened."""

import numpy as np

from histosurv.clinical.event_words import ANSWERS, DEATH, RELAPSE, STATES, label_of, readable_answers
from histosurv.clinical.records import Column
from histosurv.clinical.settings import EndpointSettings
from histosurv.clinical.values import value_key
from histosurv.errors import HistosurvError
from histosurv.tables.problems import quote, quote_all

COMPETING = 2.0
_ADVICE = "Set `event_values` to the values that mean the event, and `censored_values` to the others."
_COMPETING_ADVICE = (
    "An event that rules it out, such as death from another cause, belongs in `competing_values`"
)


def read_events(column: Column, endpoint: EndpointSettings) -> np.ndarray:
    """For each cell 1 (event), 0 (censored), COMPETING or NaN."""
    keys = {cell: value_key(cell) for cell in dict.fromkeys(column.raw)}
    present = {keys[cell] for cell in set(column.cells) if cell}
    competing = _competing(column, endpoint, present)
    if endpoint.event_values or endpoint.censored_values:
        meaning = _stated_meaning(column, endpoint, present - competing)
    else:
        meaning = _plain_meaning(column, present - competing)
    meaning |= dict.fromkeys(competing, COMPETING)
    events = np.array([meaning.get(keys[cell], np.nan) for cell in column.raw])
    unread = np.isnan(events) & (column.cells != "")
    if unread.any():
        raise column.problem(
            unread, f"is this an event? The column holds {_values(column)}. {_advice(column)}"
        )
    if not (events == 0).any() and (blank := np.isnan(events) & (column.raw == "")).mean() > 0.2:
        raise column.problem(
            blank,
            "no patient is censored, and these cells are empty. If empty means that the event did not "
            'happen, set `censored_values: [""]`; otherwise fill them in.',
        )
    return events


def _values(column: Column) -> str:
    return quote_all(sorted(set(column.cells) - {""}))


def _advice(column: Column) -> str:
    several = len(set(map(value_key, set(column.cells) - {""}))) > 2
    return f"{_ADVICE} {_COMPETING_ADVICE}." if several else _ADVICE


def _competing(column: Column, endpoint: EndpointSettings, present: set[str]) -> set[str]:
    competing = set(map(value_key, endpoint.competing_values))
    if both := competing & set(map(value_key, [*endpoint.event_values, *endpoint.censored_values])):
        raise HistosurvError(f"{quote_all(both)} is in `competing_values`, so it can have no other meaning.")
    if competing and not competing & present:
        raise HistosurvError(
            f"The event column {quote(column.name)} holds {_values(column)}, but none of `competing_values` "
            f"({quote_all(endpoint.competing_values)})."
        )
    return competing


def doubts_of_censoring(column: Column, cell_events: np.ndarray) -> list[str]:
    """A warning if a value that the settings call censored may well be a competing event."""
    censored = set(column.cells[cell_events == 0]) - {""}
    meanings = {cell: (STATES | ANSWERS).get(label_of(value_key(cell))) for cell in censored}
    doubtful = sorted(cell for cell, meaning in meanings.items() if meaning != 0)
    if len(set(map(value_key, censored))) < 2 or not doubtful:
        return []
    return [
        f"{quote_all(doubtful)} in {quote(column.name)} counts as censored, as if the event could still "
        f"follow. {_COMPETING_ADVICE}, or the risks are too high."
    ]


def _known_meaning(column: Column, present: set[str]) -> dict[str, float]:
    """The values that need no setting: states such as `dead`, and the answers that the header settles."""
    known = STATES | readable_answers("; ".join([column.name, *column.subheaders()]))
    return {key: known[label_of(key)] for key in present if label_of(key) in known}


def _plain_meaning(column: Column, present: set[str]) -> dict[str, float]:
    meaning, labels = _known_meaning(column, present), set(map(label_of, present))
    if present == {"1", "2"}:
        doubt = "either could be the event"
    elif any(label_of(key) in ANSWERS for key in present - set(meaning)):
        doubt = "its name leaves open which of them means that the event happened"
    elif labels & DEATH and any(label in RELAPSE or ANSWERS.get(label) for label in labels - {"1"}):
        doubt = "there is more than one kind of event"
    else:
        return meaning
    raise HistosurvError(
        f"The event column {quote(column.name)} holds {_values(column)}: {doubt}. {_advice(column)}"
    )


def _stated_meaning(column: Column, endpoint: EndpointSettings, present: set[str]) -> dict[str, float]:
    events, censored = (
        set(map(value_key, endpoint.event_values)),
        set(map(value_key, endpoint.censored_values)),
    )
    if events & censored:
        raise HistosurvError(
            f"{quote_all(events & censored)} is in both `event_values` and `censored_values`."
        )
    if events and not events & present:
        raise HistosurvError(
            f"The event column {quote(column.name)} holds {_values(column)}, but none of `event_values` "
            f"({quote_all(endpoint.event_values)})."
        )
    meaning = dict.fromkeys(events, 1.0) | dict.fromkeys(censored, 0.0)
    if events and censored:
        return meaning
    # With one side stated, the rest is the other side only if it is a single value or plainly says so.
    other, rest = float(not events), present - set(meaning)
    known = _known_meaning(column, rest)
    return meaning | {key: other for key in rest if len(rest) == 1 or known.get(key) == other}
