"""What a clinical cell means: when it is missing, and when two spellings are one value."""

import re
from collections.abc import Sequence

import numpy as np

from histosurv.tables.missing import MISSING, is_spreadsheet_error
from histosurv.tables.names import fold

_SYNONYMS = {"true": "yes", "false": "no"}
_NOT_ASSESSED = re.compile(r"(?:[ycpr]{0,2}([tnmgr])|(stage|grade) )x")


def value_key(cell: str) -> str:
    """The same for `Dead` and `dead.`, for `1` and `1.0`, for `TRUE` and `yes`."""
    key = fold(cell)
    if found := re.fullmatch(r"(-?\d+)[.,]00?", key):
        return found[1]
    key = key.removesuffix(".") or key
    return _SYNONYMS.get(key, key)


def find_missing(cells: np.ndarray, also: Sequence[str] = ()) -> np.ndarray:
    # Only Err:502 and its kin end in a digit, which spares wide tables of numbers the look-up.
    words = {cell: fold(cell) for cell in {cell for cell in cells if not cell[-1:].isdigit() or ":" in cell}}
    missing = {cell for cell, word in words.items() if word in MISSING or is_spreadsheet_error(word)}
    if any(re.fullmatch(r"[1-4]?\++", word) for word in words.values()):
        missing -= {"-", "–"}  # a negative stain
    missing.update(cell for cell, word in words.items() if _is_not_assessed(word, cells))
    if also:
        keys = {value_key(value) for value in also}
        missing.update(cell for cell in set(cells) if value_key(cell) in keys)
    if not missing:
        return np.zeros(len(cells), dtype=bool)
    return np.array([cell in missing for cell in cells], dtype=bool)


def _is_not_assessed(word: str, cells: np.ndarray) -> bool:
    """`TX` beside `T2` or `2` is a tumour that could not be assessed. Beside `NY` or `placebo` it is not."""
    found = _NOT_ASSESSED.fullmatch(word)
    if not found:
        return False
    if found[2]:
        return True
    assessed = re.compile(rf"[ycpr]{{0,2}}{found[1]}\d|\d")
    others = {fold(cell) for cell in set(cells)} - MISSING - {word}
    return not others or any(map(assessed.match, others))
