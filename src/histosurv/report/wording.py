"""Numbers and lists as a report prints them."""

import math
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

MISSING = "–"


def text(value: Any) -> str:
    return "" if pd.isna(value) else str(value)


def fixed(value: Any, decimals: int = 2) -> str:
    if pd.isna(value):
        return MISSING
    return f"{value + 0.0:.{decimals}f}" if math.isfinite(value) else ("∞" if value > 0 else "-∞")


def number(value: Any, digits: int = 3) -> str:
    """At least `digits` significant digits, so that a small value never prints as 0."""
    if pd.isna(value) or value == 0 or not math.isfinite(value):
        return fixed(value, 0)
    if not 1e-4 <= abs(value) < 1e7:
        return f"{value:.{digits - 1}e}"
    return fixed(value, max(0, digits - 1 - math.floor(math.log10(abs(value)))))


def ratio(value: Any, decimals: int = 2) -> str:
    return fixed(value, decimals) if 0.05 <= value < 1000 else number(value, 2)


def span(low: str, high: str) -> str:
    return f"{low} to {high}" if "-" in low + high or MISSING in low + high else f"{low}–{high}"


def estimate(value: Any, low: Any, high: Any, decimals: int = 2) -> str:
    if pd.isna(value) or (pd.isna(low) and pd.isna(high)):
        return fixed(value, decimals)
    return f"{fixed(value, decimals)} ({span(fixed(low, decimals), fixed(high, decimals))})"


def hazard_ratio(value: Any, low: Any, high: Any) -> str:
    """With enough decimals to show a narrow interval, as for an effect per day or per cell."""
    if pd.isna(value):
        return MISSING
    width = high - low
    if pd.isna(width):
        return ratio(value)
    decimals = min(7, max(2, math.ceil(-math.log10(width / 3)))) if 0 < width < 1 else 2
    if ratio(1, decimals) in (ratio(low, decimals), ratio(high, decimals)):
        decimals += 1  # shows on which side of 1 the limit lies
    return f"{ratio(value, decimals)} ({span(ratio(low, decimals), ratio(high, decimals))})"


def p_value(p: Any) -> str:
    if not pd.isna(p) and p < 0.001:
        return "<0.001"
    printed = fixed(p, 3 if pd.isna(p) or p < 0.1 else 2)
    return fixed(p, 4) if printed == "0.050" else printed


def p_equals(p: Any, name: str = "p") -> str:
    printed = p_value(p)
    return f"{name}\xa0<\xa0{printed[1:]}" if printed.startswith("<") else f"{name}\xa0=\xa0{printed}"


def percent(share: Any, decimals: int = 0) -> str:
    return MISSING if pd.isna(share) else f"{fixed(100 * share, decimals)}%"


def listing(items: Iterable[Any], most: int = 8) -> str:
    """ "a, b and c"; a long list ends in "and 12 more"."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def message(words: Any) -> str:
    """What another stage wrote for a terminal, with quotation marks for its backticks."""
    return re.sub(r"`([^`]*)`", r"“\1”", text(words))


def sentence(words: str) -> str:
    """A message with a full stop. It may start with a column's name, so the case stays."""
    return message(words if words.endswith((".", "?", "!")) else f"{words}.")


def printable(words: str) -> str:
    """Without the control characters that make an SVG file invalid."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", words)


def file_name(words: str) -> str:
    """A part of a file name that is safe on every system. It need not be unique."""
    return re.sub(r"[^a-z0-9]+", "-", words.lower()).strip("-")[:40] or "x"


def model_name(model: str) -> str:
    return model.replace("_", " ").capitalize()


def cut_value(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:z.4g}"
