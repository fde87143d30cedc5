"""Reading whether the event happened."""

import re

import numpy as np

from histosurv.clinical.records import Column
from histosurv.clinical.settings import EndpointSettings
from histosurv.clinical.values import value_key
from histosurv.errors import HistosurvError
from histosurv.tables.problems import quote, quote_all

_YES = {"1", "yes", "y", "t", "ja", "oui"}
_NO = {"0", "no", "n", "f", "nein", "non"}
_DEATH = {"dead", "deceased", "died", "death", "expired", "verstorben", "tot"}
_RELAPSE = {
    "recurred",
    "recurrence",
    "relapse",
    "relapsed",
    "progressed",
    "progression",
    "recurred/progressed",
}
_CENSORED = {
    "alive",
    "living",
    "censored",
    "censor",
    "lebt",
    "lebend",
    "lost to follow-up",
    "lost to follow up",
}
_CENSORED |= {"no event", "diseasefree", "disease free", "disease-free", "no recurrence", "no relapse"}
_MEANING = dict.fromkeys(_YES | _DEATH | _RELAPSE | {"event"}, 1.0) | dict.fromkeys(_NO | _CENSORED, 0.0)

_SURVIVAL_WORD = "alive|living|censor|survived|survivor|cnsr|free$"
_EVENT_WORD = "dead|death|died|deceased|event"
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


def _known(key: str) -> float | None:
    """The meaning of a word, or of cBioPortal's `1:DECEASED`, where the word outranks the digit."""
    if found := re.fullmatch(r"(\d) ?[:=-] ?(\D.*)", key):
        return _MEANING.get(found[2], _MEANING.get(found[1]))
    return _MEANING.get(key)


def _plain_meaning(column: Column, present: set[str]) -> dict[str, float]:
    doubt = None
    if present == {"1", "2"}:
        doubt = "either could be the event"
    elif present & (_YES | _NO) and _name_is_reversed(column.name):
        doubt = "by the column's name, yes or 1 may mean that there was no event"
    elif present & _DEATH and present & (_RELAPSE | _YES - {"1"}):
        doubt = "there is more than one kind of event"
    if doubt:
        raise HistosurvError(
            f"The event column {quote(column.name)} holds {_values(column)}: {doubt}. {_ADVICE}"
        )
    return {key: known for key in present if (known := _known(key)) is not None}


def _name_is_reversed(name: str) -> bool:
    text = name.lower()
    if re.search(rf"1 ?[=:] ?({_SURVIVAL_WORD})|0 ?[=:] ?({_EVENT_WORD})", text):
        return True
    return bool(re.search(_SURVIVAL_WORD, text)) and not re.search(rf"1 ?[=:] ?({_EVENT_WORD})", text)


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
    return meaning | {key: other for key in rest if len(rest) == 1 or _known(key) == other}
