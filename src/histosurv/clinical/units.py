"""Units of time, and finding one in a column's name."""

import re

DAYS_IN = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}

_WORDS = {
    "days": "day days tage tagen jours dias días giorni",
    "weeks": "week weeks wk wks wochen semaines semanas",
    "months": "month months mo mos mth mths mon monate monaten mois meses mesi",
    "years": "year years yr yrs jahre jahren ans années años anni",
}
_UNIT_OF = {word: unit for unit, words in _WORDS.items() for word in words.split()}
_LETTERS = {"d": "days", "m": "months", "y": "years"}


def units_in(name: str) -> set[str]:
    """The units that a name mentions: `OS_MONTHS`, `daysToDeath`, `follow-up (y)`, but not `5-year OS`."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    text = re.sub(r"\d[-_ ]?(year|yr|month|mo|week|day)(?![a-z])", " ", text)
    units = {_UNIT_OF[word] for word in re.findall(r"[^\W\d_]+", text) if word in _UNIT_OF}
    units.update(unit for unit in DAYS_IN if text.endswith(unit))
    return units | {_LETTERS[letter] for letter in re.findall(r"[(\[]([dmy])[)\]]", text)}
