"""Messages about tables: every problem at once, each short enough to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from histosurv.errors import HistosurvError

MAX_PROBLEMS_SHOWN = 40


class Problems:
    """Collects what is wrong, so that one attempt tells the user everything."""

    def __init__(self, most_shown: int | None = MAX_PROBLEMS_SHOWN) -> None:
        self._messages: list[str] = []
        self._most_shown = most_shown

    def __bool__(self) -> bool:
        return bool(self._messages)

    def add(self, message: str) -> None:
        self._messages.append(message)

    @contextmanager
    def gather(self) -> Iterator[None]:
        """Record a `HistosurvError` of the block and go on after it."""
        try:
            yield
        except HistosurvError as error:
            self.add(str(error))

    def raise_any(self) -> None:
        messages = list(dict.fromkeys(self._messages))
        if self._most_shown and len(messages) > self._most_shown:
            messages[self._most_shown :] = [f"... and {len(messages) - self._most_shown} more problems."]
        if messages:
            raise HistosurvError("\n".join(messages))


def listing(items: Iterable[object], limit: int = 6) -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def quote(text: str) -> str:
    """A user's text on one line, with control characters made visible."""
    return repr(text if len(text) <= 70 else text[:67] + "...")


def quote_all(texts: Iterable[str], limit: int = 12) -> str:
    return listing(map(quote, texts), limit)


def name_rows(rows: Iterable[object]) -> str:
    rows = list(rows)
    return f"{'row' if len(rows) == 1 else 'rows'} {listing(rows)}"
