"""What stands in a cell that has no value: words for missing, and a spreadsheet's errors."""

import re

from histosurv.tables.names import fold

# "None" and "no" are answers, as for a therapy, so they are not here.
MISSING = {"", "-", "--", "---", "–", "—", ".", "?", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null"}
MISSING |= {"missing", "unknown", "unk", "not assessed", "not allowed to collect"}
MISSING |= {"n.d.", "n/d", "not done", "not determined", "not tested", "not known"}
MISSING |= {"not available", "not applicable", "not reported", "not evaluated"}
MISSING |= {"k.a.", "unbekannt", "inconnu", "desconocido", "\\n", "(blank)"}
MISSING |= {f"[{word}]" for word in MISSING if word} | {"[discrepancy]", "[completed]", "[pending]"}
_NO_IDS = MISSING - {"", "na"} | {"none"}  # NA may be initials

# Each language has its own: #N/A, #NV, #Н/Д, #¡VALOR!, #DIV/0!. LibreOffice also writes Err:502.
_ERROR = re.compile(r"#[^\d#]{2,}(0!)?|(err|fehler):\d{3}", re.IGNORECASE)
_ROUNDED = re.compile(r"\d([.,]\d+)?e\+\d\d", re.IGNORECASE)


def is_spreadsheet_error(cell: str) -> bool:
    return bool(_ERROR.fullmatch(cell))


def why_no_id(cell: str) -> str | None:
    """Why this text cannot be a patient's id, if it cannot. Patients who shared it would become one."""
    if is_spreadsheet_error(cell) or set(cell) == {"#"}:
        return "a spreadsheet's error"
    if _ROUNDED.fullmatch(cell):
        return "a long number that a spreadsheet has rounded"
    return "a word for missing" if fold(cell) in _NO_IDS else None
