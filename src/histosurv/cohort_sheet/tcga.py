"""What a TCGA barcode says about a slide."""

import re
from dataclasses import dataclass

_BARCODE = re.compile(
    r"(?<![A-Z0-9])(?P<patient>TCGA-[A-Z0-9]{2}-[A-Z0-9]{4})"
    r"(?:-(?P<sample>\d\d)[A-Z]?(?:-\d\d[A-Z]?)?(?:-(?P<slide>DX|TS|BS|MS)[A-Z0-9]{0,2})?)?(?![A-Z0-9])"
)
_SPECIMENS = {
    "01": "primary",
    "02": "recurrence",
    "05": "new primary",
    "06": "metastasis",
    "07": "metastasis",
}


@dataclass(frozen=True)
class Barcode:
    text: str
    patient_id: str
    specimen: str
    preparation: str


def read_barcode(name: str) -> Barcode | None:
    """The barcode in a file name, in any letter case."""
    found = _BARCODE.search(name.upper())
    if not found:
        return None
    sample, slide = found["sample"] or "", found["slide"]
    other = "normal" if sample.startswith("1") else f"TCGA sample type {sample}"
    specimen = _SPECIMENS.get(sample, other) if sample else ""
    preparation = "" if not slide else "diagnostic" if slide == "DX" else "frozen"
    return Barcode(found[0], found["patient"], specimen, preparation)
