"""Reading whether the event happened."""

import numpy as np

from histosurv.clinical.event_words import ANSWERS, DEATH, RELAPSE, STATES, label_of, readable_answers
from histosurv.clinical.records import Column
from histosurv.clinical.settings import EndpointSettings
from histosurv.clinical.values import value_key
from histosurv.errors import HistosurvError
from histosurv.tables.problems import quote, quote_all

_ADVICE = "Set `event_values` to the values that mean the event, and `censored_values` to the others."


def read_events(column: Column, endpoint: EndpointSettings) -> np.ndarray:
    """For each cell 1 (event), 0 (censored) or NaN."""
    keys = {cell: value_key(cell) for cell in dict.fromkeys(column.raw)}
    present = {keys[cell] for cell in set(column.cells) if cell}
    if endpoint.event_values or endpoint.censored_values:
        meaning = _stated_meaning(column, endpoint, present)
    else:
        meaning = _plain_meaning(column, present)
    events = np.array([meaning.get(keys[cell], np.nan) for cell in column.raw])
    unread = np.isnan(events) & (column.cells != "")
    if unread.any():
        raise column.problem(unread, f"is this an event? The column holds {_values(column)}. {_ADVICE}")
    if not (events == 0).any() and (blank := np.isnan(events) & (column.raw == "")).mean() > 0.2:
        raise column.problem(
            blank,
            "no patient is censored, and these cells are empty. If empty means that the event did not "
            'happen, set `censored_values: [""]`; otherwise fill them in.',
        )
    return events


def _values(column: Column) -> str:
    return quote_all(sorted(set(column.cells) - {""}))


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
    raise HistosurvError(f"The event column {quote(column.name)} holds {_values(column)}: {doubt}. {_ADVICE}")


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
