"""Column names: what counts as the same name, and patterns such as `plh_*`."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase

from histosurv.errors import HistosurvError
from histosurv.tables.problems import quote, quote_all


def fold(text: str) -> str:
    """Text without the differences that a reader does not see or mean: case, spacing, Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def tidy(text: str) -> str:
    """A label on one line, with its accents composed, so that it compares and prints the same everywhere."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(name: str) -> str:
    return fold(name.replace("_", " "))


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def matches(name: str, pattern: str) -> bool:
    """Whether a name fits a pattern. Brackets are literal, as in `size [mm]`."""
    if not is_pattern(pattern):
        return name_key(name) == name_key(pattern)
    return fnmatchcase(fold(name), fold(pattern).replace("[", "[[]"))


class Header:
    """Finds columns by name. The exact spelling wins over one in another case or spacing."""

    def __init__(self, names: Iterable[str], source: str) -> None:
        self.names = list(names)
        self._source = source
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            self._positions.setdefault(name_key(name), []).append(position)

    def __contains__(self, name: str) -> bool:
        return name_key(name) in self._positions

    def find(self, name: str) -> int | None:
        similar = self._positions.get(name_key(name), [])
        found = [position for position in similar if self.names[position] == name] or similar
        if len(found) > 1:
            places = " and ".join(str(position + 1) for position in found)
            raise HistosurvError(
                f"{self._source}: columns {places} are each named {quote(name)}. Rename one."
            )
        return found[0] if found else None


def suggest(name: str, names: Iterable[str]) -> str:
    """The end of a message about a name that was not found."""
    by_key = {name_key(known): known for known in names}
    near = get_close_matches(name_key(name), by_key, n=3)
    if near:
        return f"Did you mean {' or '.join(quote(by_key[key]) for key in near)}?"
    return f"There are: {quote_all(by_key.values(), 20)}."
